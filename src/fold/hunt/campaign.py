"""The fuzzing of one entry from one start: its corpus, and each way to run the program on it."""

import contextlib
import hashlib
import os
import shutil
import struct
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Final, NamedTuple, final

from fold.confirm.sandbox import MEMORY_MIB, Finished, Sandbox
from fold.confirm.trial import LIBFUZZER_FLAGS
from fold.hunt.edges import EdgeSet
from fold.hunt.entries import Entry
from fold.hunt.program import Program
from fold.hunt.seeds import LARGEST_SEED
from fold.hunt.toolchain import with_usual_names
from fold.system.sources import read_bytes

_REPLAY_SECONDS: Final = 10
_LARGEST_BLOCK_MIB: Final = 256
_COMMON: Final = (
    f"allocator_may_return_null=1:max_allocation_size_mb={_LARGEST_BLOCK_MIB}"
    ":detect_odr_violation=0:detect_container_overflow=0:handle_abort=1:handle_sigill=1"
)
REPLAY_OPTIONS: Final = {"ASAN_OPTIONS": _COMMON, "UBSAN_OPTIONS": "print_stacktrace=1"}
REPLAY_FLAGS: Final = (*LIBFUZZER_FLAGS, f"-timeout={_REPLAY_SECONDS}", "-close_fd_mask=1")

_GOING_ON: Final = (
    f"{_COMMON}:symbolize=0:detect_leaks=0:halt_on_error=0:suppress_equal_pcs=0:print_legend=0"
    f":quarantine_size_mb=16:hard_rss_limit_mb={2 * MEMORY_MIB}"
)
# The pass over the corpus, and the replays, make up for what this leaves out.
_FAST: Final = ":malloc_context_size=0:detect_stack_use_after_return=0"
_GRACE_SECONDS: Final = 8
_SURVEY_SECONDS: Final = 10
_SHRINK_SECONDS: Final = 0.3
_LONGEST_INPUT: Final = LARGEST_SEED + (1 << 12)
_IN_MEMORY: Final = "/dev/shm"  # each sandbox has its own, which starts empty
_FOLDERS: Final = ("corpus", "found", "made", "useful")
_COUNTS: Final = struct.Struct("QQ")  # as the state in search.c starts


class Found(NamedTuple):
    name: str  # the driver's, for the fault
    data: bytes


def read_inputs(folder: Path) -> dict[str, bytes]:
    files = [it for it in sorted(folder.glob("*")) if it.is_file() and not it.is_symlink()]
    return {it.name: it.read_bytes() for it in files if it.stat().st_size <= 2 * LARGEST_SEED}


def _tidy(folder: Path) -> None:
    """Leaves only plain files, and the usual folders with such. A run may have put a link there."""
    for home in (folder, *(folder / it for it in _FOLDERS)):
        home.mkdir(exist_ok=True)
        home.chmod(0o700)
        for it in list(os.scandir(home)):
            is_usual = home == folder and it.name in _FOLDERS
            if it.is_dir(follow_symlinks=False):
                if not is_usual:
                    shutil.rmtree(it.path, ignore_errors=True)
            elif is_usual or not it.is_file(follow_symlinks=False):
                os.unlink(it.path)


def _empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(exist_ok=True)


def name_of(data: bytes) -> str:
    """As libFuzzer names its own."""
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


@final
class Campaign:
    """Only its own folder can be written by what it runs."""

    def __init__(
        self, entry: Entry, program: Program, folder: Path, words: bytes, is_isolated: bool
    ) -> None:
        self.entry = entry
        self.seconds = 0.0
        self.runs = 0
        self.inputs = 0  # in its corpus
        self.edges: EdgeSet = 0
        self.long_runs = 0
        self.timeouts = 0
        self.offered: list[Path] = []  # samples, of which it keeps those that reach something new
        self.rounds = 0
        self.dry_rounds = 0  # in a row, without a new edge
        self.problem = ""  # why it does not run
        self._program = program
        self._folder = folder
        self._corpus = folder / "corpus"
        self._words = folder.with_name(f"{folder.name}.dict")
        self._sandbox = Sandbox(folder, is_isolated)
        self._home = _IN_MEMORY if is_isolated else str(folder)
        self._offers = folder.with_name(f"{folder.name}.offers")
        _tidy(folder)
        self._words.write_bytes(words)

    @property
    def choices(self) -> int:
        return self.entry.harness.choices if self.entry.harness else 0

    def add(self, inputs: Iterable[bytes]) -> None:
        for data in inputs:
            (self._corpus / name_of(data)).write_bytes(data)

    def corpus(self) -> dict[str, bytes]:
        return read_inputs(self._corpus)

    def fuzz(self, seconds: float) -> list[Found]:
        self.rounds += 1
        self._offers.write_bytes(b"\n".join(map(bytes, self.offered)))
        flags = [f"-dict={self._words}", f"-max_len={_LONGEST_INPUT}", "-reload=0"]
        flags += ["-entropic_scale_per_exec_time=1"]  # large samples are slow
        useful = self._folder / "useful"  # it gets a file for each such input
        flags += [f"-features_dir={useful}", "-timeout=1"]
        started, before = time.monotonic(), self.edges
        done = self._run("fuzz", seconds, *flags, self._corpus)
        self.seconds += time.monotonic() - started
        if "INITED" in done.output:
            for name in set(os.listdir(self._corpus)) - set(os.listdir(useful)):
                with contextlib.suppress(OSError):  # a folder that could not be removed
                    (self._corpus / name).unlink()
        self.inputs = len(os.listdir(self._corpus))
        _empty(useful)
        counts = read_bytes(str(self._folder / "state")).ljust(_COUNTS.size, b"\0")
        self.runs, self.long_runs = _COUNTS.unpack_from(counts)
        self.dry_rounds = 0 if self.edges != before else self.dry_rounds + 1
        if "INFO: Seed:" not in done.output:
            self.problem = f"its program does not start: {done.last_words}"
        return self._found()

    def outputs(self) -> list[bytes]:
        """The files that its runs have written since it was last asked."""
        made = read_inputs(self._folder / "made")
        _empty(self._folder / "made")
        return list(filter(None, made.values()))

    def survey(self) -> list[Found]:
        """Runs the corpus once, and gives what may leak."""
        self._run("survey", _SURVEY_SECONDS, "-runs=0", self._corpus)
        return self._found()

    def starve(self, seconds: float) -> list[Found]:
        """Runs the corpus with allocations that fail."""
        self._run("starve", seconds, "-runs=0", self._corpus)
        return self._found()

    def shrink(self, found: Found) -> bytes:
        fault = found.name.partition("-")[2]
        self._run("shrink", _SHRINK_SECONDS, self._input(found.data), FOLD_FAULT=fault)
        return self._take("shrunk") or found.data

    def replay(self, data: bytes) -> str:
        """What the sanitizers say in a process of its own."""
        command: list[str | Path] = [*REPLAY_FLAGS, self._input(data)]
        symbolizer = {"ASAN_SYMBOLIZER_PATH": self._program.toolchain.symbolizer}
        return with_usual_names(
            self._start(command, _REPLAY_SECONDS, REPLAY_OPTIONS | symbolizer).output
        )

    def _run(self, mode: str, seconds: float, *arguments: str | Path, **more: str) -> Finished:
        _empty(self._folder / "found")
        flags = (
            *LIBFUZZER_FLAGS,
            "-close_fd_mask=3",
            f"-artifact_prefix={self._folder}/found/ended-",
        )
        variables = {
            "ASAN_OPTIONS": _GOING_ON + _FAST * (mode == "fuzz"),
            "UBSAN_OPTIONS": "symbolize=0",
            "FOLD_MODE": mode,
            "FOLD_MILLISECONDS": str(round(seconds * 1000)),
            "FOLD_CHOICES": str(self.choices),
            "FOLD_WORDS": str(self._words),
            "FOLD_OFFERS": str(self._offers),
            "FOLD_WORK": f"{self._home}/work",
        }
        done = self._start([*flags, *arguments], seconds, variables | more)
        numbers = self._program.executable_of(self.entry).edges
        self.edges |= self._program.edges.set_of(self._take("edges"), numbers)
        return done

    def _start(
        self, command: list[str | Path], seconds: float, variables: dict[str, str]
    ) -> Finished:
        executable = self._program.executable_of(self.entry)
        command = [executable.path, *command]
        variables = variables | {"FOLD_HARNESS": str(executable.entries.index(self.entry))}
        start = "" if "FOLD_MODE" in variables else self._home  # else the search goes there itself
        try:
            return self._sandbox.run(command, seconds + _GRACE_SECONDS, variables, start, True)
        finally:
            _tidy(self._folder)

    def _input(self, data: bytes) -> Path:
        path = self._folder / "input.bin"
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        return path

    def _take(self, name: str) -> bytes:
        path = self._folder / name
        data = path.read_bytes() if path.is_file() else b""
        path.unlink(missing_ok=True)
        return data

    def _found(self) -> list[Found]:
        """An input that ends the process leaves the corpus, or no later round would get past it."""
        found = []
        for name, data in read_inputs(self._folder / "found").items():
            if name.startswith("ended-"):
                self.timeouts += "timeout" in name
                (self._corpus / name_of(data)).unlink(missing_ok=True)
            else:
                found.append(Found(name, data))
        return sorted(found, key=lambda it: len(it.data))
