"""The fuzzing of one entry from one start: its corpus, and each way to run the program on it."""

import hashlib
import re
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Final, NamedTuple, final

from fold.confirm.sandbox import MEMORY_MIB, Finished, Sandbox
from fold.confirm.trial import LIBFUZZER_FLAGS
from fold.hunt.entries import Entry
from fold.hunt.program import Program
from fold.hunt.seeds import LARGEST_SEED
from fold.hunt.toolchain import with_usual_names

_LARGEST_BLOCK_MIB: Final = 256
_COMMON: Final = (
    f"allocator_may_return_null=1:max_allocation_size_mb={_LARGEST_BLOCK_MIB}"
    ":detect_odr_violation=0:detect_container_overflow=0:handle_abort=1:handle_sigill=1"
)
REPLAY_OPTIONS: Final = {"ASAN_OPTIONS": _COMMON, "UBSAN_OPTIONS": "print_stacktrace=1"}
REPLAY_FLAGS: Final = (*LIBFUZZER_FLAGS, "-timeout=20", "-close_fd_mask=1")

_GOING_ON: Final = (
    f"{_COMMON}:symbolize=0:detect_leaks=0:halt_on_error=0:suppress_equal_pcs=0:print_legend=0"
    f":quarantine_size_mb=16:hard_rss_limit_mb={2 * MEMORY_MIB}"
)
# The pass over the corpus, and the replays, make up for what this leaves out.
_FAST: Final = ":malloc_context_size=0:detect_stack_use_after_return=0"
_GRACE_SECONDS: Final = 25
_SURVEY_SECONDS: Final = 20
_SHRINK_SECONDS: Final = 0.5


class Found(NamedTuple):
    name: str  # the driver's, for the fault
    data: bytes


def read_inputs(folder: Path) -> dict[str, bytes]:
    """The code under test may have put anything there."""
    files = [it for it in sorted(folder.glob("*")) if it.is_file() and not it.is_symlink()]
    return {it.name: it.read_bytes() for it in files if it.stat().st_size <= 2 * LARGEST_SEED}


def _name(data: bytes) -> str:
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
        self.edges = 0
        self.slow_inputs = 0
        self.rounds = 0
        self.dry_rounds = 0  # in a row, without a new edge
        self.problem = ""  # why it does not run
        self._program = program
        self._folder = folder
        self._corpus = folder / "corpus"
        self._words = folder.with_name(f"{folder.name}.dict")
        self._sandbox = Sandbox(folder, is_isolated)
        self._corpus.mkdir(parents=True)
        self._words.write_bytes(words)

    def add(self, inputs: Iterable[bytes]) -> None:
        for data in inputs:
            (self._corpus / _name(data)).write_bytes(data)

    def corpus(self) -> dict[str, bytes]:
        return read_inputs(self._corpus)

    def fuzz(self, seconds: float) -> list[Found]:
        self.rounds += 1
        flags = [f"-dict={self._words}", "-len_control=20", "-reload=0"]
        flags += ["-entropic_scale_per_exec_time=1"]  # large samples are slow
        # Values find magic numbers, but swamp the corpus. So they wait until edges stop coming.
        flags += ["-use_value_profile=1"] * (self.dry_rounds % 2)
        started = time.monotonic()
        done = self._run("fuzz", seconds, *flags, self._corpus)
        self.seconds += time.monotonic() - started
        counts = re.findall(r"^#(\d+)\s.* cov: (\d+)", done.output, re.MULTILINE)
        runs, edges = map(int, counts[-1]) if counts else (0, 0)
        self.runs += int(self._take("runs") or runs)
        self.dry_rounds = 0 if edges > self.edges else self.dry_rounds + 1
        self.edges = max(self.edges, edges)
        if "INFO: Seed:" not in done.output:
            self.problem = f"its program does not start: {done.last_words}"
        return self._found()

    def survey(self) -> tuple[list[Found], bytes]:
        """Runs the corpus once. Gives what may leak, and a byte per edge: 1 if it was reached."""
        self._run("survey", _SURVEY_SECONDS, "-runs=0", self._corpus)
        self._take("runs")
        return self._found(), self._take("edges")

    def starve(self, seconds: float) -> list[Found]:
        """Runs the corpus with allocations that fail."""
        self._run("starve", seconds, "-runs=0", self._corpus)
        self._take("runs")
        return self._found()

    def shrink(self, found: Found) -> bytes:
        fault = found.name.partition("-")[2]
        self._run("shrink", _SHRINK_SECONDS, self._input(found.data), FOLD_FAULT=fault)
        return self._take("shrunk") or found.data

    def replay(self, data: bytes) -> str:
        """What the sanitizers say in a process of its own."""
        command: list[str | Path] = [self._program.path, *REPLAY_FLAGS, self._input(data)]
        symbolizer = {"ASAN_SYMBOLIZER_PATH": self._program.toolchain.symbolizer}
        return with_usual_names(self._start(command, 0, REPLAY_OPTIONS | symbolizer).output)

    def _run(self, mode: str, seconds: float, *arguments: str | Path, **more: str) -> Finished:
        shutil.rmtree(self._folder / "found", ignore_errors=True)
        (self._folder / "found").mkdir(exist_ok=True)
        self._corpus.mkdir(exist_ok=True)
        flags = *LIBFUZZER_FLAGS, "-close_fd_mask=3", "-artifact_prefix=found/ended-"
        variables = {
            "ASAN_OPTIONS": _GOING_ON + _FAST * (mode == "fuzz"),
            "UBSAN_OPTIONS": "symbolize=0",
            "FOLD_MODE": mode,
            "FOLD_MILLISECONDS": str(round(seconds * 1000)),
        }
        return self._start([self._program.path, *flags, *arguments], seconds, variables | more)

    def _start(
        self, command: list[str | Path], seconds: float, variables: dict[str, str]
    ) -> Finished:
        variables = variables | {"FOLD_HARNESS": str(self._program.entries.index(self.entry))}
        return self._sandbox.run(command, seconds + _GRACE_SECONDS, variables, is_sanitized=True)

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
                self.slow_inputs += "timeout" in name
                (self._corpus / _name(data)).unlink(missing_ok=True)
            else:
                found.append(Found(name, data))
        return sorted(found, key=lambda it: len(it.data))
