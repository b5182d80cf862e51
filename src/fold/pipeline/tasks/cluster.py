"""Runs tasks on the workers of a Dask scheduler, which must see the driver's files."""

import contextlib
import logging
import os
import pickle
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from typing import Any, Final, final

from fold.model.errors import FoldError
from fold.model.options import ScanOptions
from fold.pipeline.storage.cache import own_version
from fold.pipeline.tasks.workers import Handler, Lost, Workers, attempt, on_deep_stack, too_late

_CONNECTING_SECONDS: Final = 4
_LONELY_SECONDS: Final = 20  # with no worker at all
_POLL_SECONDS: Final = 2.0

_ONE_AT_A_TIME: Final = threading.Lock()  # the engine's terms belong to the process
_handlers: dict[str, Handler] = {}


def _run_task(handler_file: str, version: bytes, task: bytes) -> object:
    """On a worker. The handler lies in a file, so a worker that joins late can still load it."""
    if version != own_version():
        return FoldError("a worker has another version of Fold or Z3; install the same on all")
    results: list[object] = []
    with _ONE_AT_A_TIME:
        if handler_file not in _handlers:
            _handlers.clear()
            try:
                with open(handler_file, "rb") as file:
                    _handlers[handler_file] = pickle.load(file)
            except OSError as error:
                folder = os.path.dirname(handler_file)
                return FoldError(f"a worker cannot read {folder} ({error.strerror}); share it")
        on_deep_stack(lambda: results.append(attempt(_handlers[handler_file], pickle.loads(task))))
    return results[0]


@final
class Cluster(Workers):
    """Dask runs the tasks of a worker that dies again on another."""

    def __init__(self, handler: Handler, options: ScanOptions, beside: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise FoldError("--scheduler needs Dask; install Fold's extra `cluster`") from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self._dask: Any = distributed
        self._address = options.scheduler
        self._timeout = options.unit_timeout_seconds
        try:
            self._client = self._dask.Client(
                self._address, timeout=_CONNECTING_SECONDS, set_as_default=False
            )
        except (OSError, ValueError, TypeError) as error:
            raise self._unreachable(error) from error
        self._running: dict[Any, tuple[object, float]] = {}
        self._seen_workers = time.monotonic()
        self._size = self._count_workers()
        # The pickle is this scan's own, in a file that only its user can read or change.
        self._handler_file = f"{beside}.{uuid.uuid4().hex}"
        with open(
            os.open(self._handler_file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
        ) as file:
            pickle.dump(handler, file)

    def _unreachable(self, error: BaseException) -> FoldError:
        return FoldError(
            f"cannot reach the scheduler at {self._address}: {error}; check --scheduler"
        )

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            os.remove(self._handler_file)
        with contextlib.suppress(OSError):
            self._client.close(timeout=_CONNECTING_SECONDS)

    def _count_workers(self) -> int:
        try:
            count = len(self._client.nthreads())
        except Exception as error:  # Dask has no class of its own for a client that has closed
            raise self._unreachable(error) from error
        if count:
            self._seen_workers = time.monotonic()
        elif time.monotonic() - self._seen_workers > _LONELY_SECONDS:
            raise FoldError(f"the scheduler at {self._address} has no workers; start some")
        return count

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    @property
    def has_room(self) -> bool:
        return len(self._running) < 2 * max(self._size, 1)

    def submit(self, label: object, task: object) -> None:
        future = self._client.submit(
            _run_task, self._handler_file, own_version(), pickle.dumps(task), pure=False
        )
        self._running[future] = label, time.monotonic() + 2 * self._timeout  # it may have to wait

    def results(self, until: float | None = None) -> Iterator[tuple[Any, Any]]:
        patience = min(_POLL_SECONDS, max((until or float("inf")) - time.monotonic(), 0.01))
        try:
            with self._client.as_current():
                self._dask.wait(list(self._running), patience, return_when="FIRST_COMPLETED")
        except TimeoutError:
            self._size = self._count_workers()
        except CancelledError as error:
            raise self._unreachable(error) from error
        for future, (label, deadline) in list(self._running.items()):
            if future.done() or time.monotonic() > deadline:
                del self._running[future]
                yield label, self._result(future)

    def _result(self, future: Any) -> object:
        if not future.done():
            future.cancel()
            return too_late(self._timeout)
        try:
            result = future.result()
        except self._dask.KilledWorker:
            return Lost("it crashed each worker that tried it")
        except Exception as error:
            raise FoldError(f"a task failed on the cluster: {error}; check its workers") from error
        if isinstance(result, FoldError):
            raise result
        return result
