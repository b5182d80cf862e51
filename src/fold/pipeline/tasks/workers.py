"""Runs tasks in worker processes, so that a crash, a hang or a lack of memory costs one task."""

import contextlib
import gc
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any, Final, NamedTuple, Self, final

from fold.model.errors import FoldError
from fold.model.profile import Profile

# Deeply nested code needs it, in Clang and in Python. On Windows it must be below 256 MiB.
_STACK_BYTES: Final = (255 if sys.platform == "win32" else 512) << 20
_MOST_ON_WINDOWS: Final = 60  # workers: it cannot wait for many more pipes at once
_RECURSION_LIMIT: Final = 100_000
_COLLECTING: Final = 400_000, 50, 1000  # seldom: most of what a task makes lives until it ends
_TASKS_PER_FULL_COLLECTION: Final = 200

Handler = Callable[[Any], Any]


class Lost(NamedTuple):
    """What a task gives in place of its result when its worker could not finish it."""

    reason: str
    is_late: bool = False


def too_late(seconds: float) -> Lost:
    return Lost(f"it did not finish in {seconds:g} seconds", is_late=True)


def core_count() -> int:
    """Of those that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def on_deep_stack(action: Callable[[], None]) -> None:
    os.environ["LIBCLANG_NOTHREADS"] = "1"  # or it parses on a small stack of its own
    sys.setrecursionlimit(_RECURSION_LIMIT)
    threading.stack_size(_STACK_BYTES)
    thread = threading.Thread(target=action, daemon=True)
    thread.start()
    thread.join()


def _limit_memory(mebibytes: int) -> None:
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        wanted = (mebibytes << 20) + _STACK_BYTES
        soft = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """A new worker inherits this, so Ctrl-C cannot reach it before it has begun to ignore it."""
    if sys.platform == "win32":
        yield
    else:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(connection: Connection, others: list[Connection], handler: Handler, memory: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the driver ends its workers itself
    for other in others:
        other.close()  # so that this one sees the end of its pipe if the driver is killed
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # libclang prints when it crashes
    _limit_memory(memory)
    gc.freeze()
    gc.set_threshold(*_COLLECTING)

    def loop() -> None:
        with contextlib.suppress(EOFError, OSError):
            finished = 0.0
            for count in itertools.count(1):
                task = connection.recv()
                between = time.process_time() - finished
                result = attempt(handler, task)
                finished = time.process_time()
                if type(result) is tuple and isinstance(result[-1], Profile):
                    result[-1].charge("workers", between)  # pipes, and freeing what a task made
                connection.send(result)
                del result
                # What was alive at a collection in the middle of a task has grown old by now.
                gc.collect(1 if count % _TASKS_PER_FULL_COLLECTION else 2)

    on_deep_stack(loop)


def attempt(handler: Handler, task: object) -> object:
    try:
        return handler(task)
    except FoldError as error:
        return error
    except MemoryError:
        return Lost("it ran out of memory")
    except Exception as error:
        return Lost(f"internal error: {type(error).__name__}: {error}")


@final
class Worker:
    def __init__(self, handler: Handler, others: list[Connection], memory: int) -> None:
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self.connection, theirs = context.Pipe()
        inherited = [*others, self.connection] if sys.platform == "linux" else []
        self.process = context.Process(
            target=_serve, args=(theirs, inherited, handler, memory), daemon=True
        )
        self.process.start()
        theirs.close()
        self.label: Any = None  # of the running task
        self.deadline = 0.0

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


class Workers:
    """Somewhere to run tasks. A task's label comes back with its result."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        raise NotImplementedError

    @property
    def is_busy(self) -> bool:
        raise NotImplementedError

    @property
    def has_room(self) -> bool:
        raise NotImplementedError

    def submit(self, label: object, task: object) -> None:
        raise NotImplementedError

    def results(self, until: float | None = None) -> Iterator[tuple[Any, Any]]:
        """Wait for at least one task to end, or for the time `until`."""
        raise NotImplementedError

    def map(self, tasks: list[Any], until: float | None = None) -> Iterator[tuple[int, Any]]:
        """Each result with the index of its task, as they come. It stops early at `until`."""
        waiting = list(enumerate(tasks))[::-1]
        while (waiting or self.is_busy) and (until is None or time.monotonic() < until):
            while waiting and self.has_room:
                self.submit(*waiting.pop())
            yield from self.results(until)


@final
class Pool(Workers):
    """Workers start when they are needed. Each keeps its own copy of the handler."""

    def __init__(
        self, handler: Handler, size: int, timeout_seconds: float, memory_mib: int
    ) -> None:
        self._handler = handler
        self._size = min(size, _MOST_ON_WINDOWS) if sys.platform == "win32" else size
        self._timeout = timeout_seconds
        self._memory = memory_mib
        self._workers: list[Worker] = []

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.stop()

    @property
    def is_busy(self) -> bool:
        return any(worker.label is not None for worker in self._workers)

    @property
    def has_room(self) -> bool:
        return sum(worker.label is not None for worker in self._workers) < self._size

    def submit(self, label: object, task: object) -> None:
        worker = next((worker for worker in self._workers if worker.label is None), None)
        if worker is None:
            others = [worker.connection for worker in self._workers]
            with _interrupts_held():
                self._workers.append(worker := Worker(self._handler, others, self._memory))
        worker.label, worker.deadline = label, time.monotonic() + self._timeout
        with contextlib.suppress(OSError):  # a dead worker shows when its result is read
            worker.connection.send(task)

    def results(self, until: float | None = None) -> Iterator[tuple[Any, Any]]:
        busy = [worker for worker in self._workers if worker.label is not None]
        deadline = min([worker.deadline for worker in busy] + ([until] if until else []))
        ready = wait([worker.connection for worker in busy], max(deadline - time.monotonic(), 0))
        for worker in busy:
            if worker.connection in ready:
                result = self._receive(worker)
            elif time.monotonic() >= worker.deadline:
                result = self._discard(worker, too_late(self._timeout))
            else:
                continue
            label, worker.label = worker.label, None
            if isinstance(result, FoldError):
                raise result
            yield label, result

    def _receive(self, worker: Worker) -> object:
        try:
            return worker.connection.recv()
        except (EOFError, OSError):
            worker.process.join(1)
            code = worker.process.exitcode or 0
            how = f"signal {signal.Signals(-code).name}" if code < 0 else f"status {code}"
            return self._discard(worker, Lost(f"it crashed or ran out of memory ({how})"))

    def _discard(self, worker: Worker, lost: Lost) -> Lost:
        worker.stop()
        self._workers.remove(worker)
        return lost
