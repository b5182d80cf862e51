"""One task's time with the running code. Adapters propose inputs, and only this judges them."""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path
from typing import Final, final

from fold.confirm import crashes
from fold.confirm.build import (
    INSTALL_CLANG,
    RUNTIME,
    Builder,
    Built,
    Flavour,
    find_compiler,
    reproducer_script,
    sanitized,
    with_libfuzzer,
)
from fold.confirm.crashes import Crash
from fold.confirm.ledger import Confirmed, Ledger
from fold.confirm.model import (
    Adapter,
    Bounds,
    FindingConfirmationResult,
    FindingConfirmationTask,
    OtherCrash,
    State,
    Unsupported,
)
from fold.confirm.sandbox import MEMORY_MIB, Finished, Sandbox
from fold.confirm.seeds import first_seeds, words_in
from fold.confirm.symbols import named, short_name
from fold.system.sources import Sources, read_bytes
from fold.system.writing import make_folder

_REPLAY_SECONDS: Final = 20
_SECONDS_PER_INPUT: Final = 2
_LEAST_REPLAYS: Final = 20
_CRASH_NAME: Final = re.compile(r"Fold: this crash is (\[\w+\])")
# The sanitizers print better reports than libFuzzer does, and still let it save the input.
LIBFUZZER_FLAGS: Final = (
    *(f"-handle_{signal}=0" for signal in ("abrt", "segv", "bus", "ill", "fpe")),
    *("-detect_leaks=0", f"-timeout={_SECONDS_PER_INPUT}", f"-rss_limit_mb={MEMORY_MIB}"),
    f"-malloc_limit_mb={1 << 30}",
)


@final
class Trial:
    def __init__(
        self,
        task: FindingConfirmationTask,
        adapter: Adapter,
        folder: Path,
        scratch: Path,
        builder: Builder,
        seconds: float,
    ) -> None:
        compiler = find_compiler()
        if compiler is None:
            raise Unsupported(f"no compiler was found; {INSTALL_CLANG}")
        assert task.harness is not None
        self.task = task
        self.plan = task.harness
        self.folder = folder
        self.scratch = scratch
        self.builder = builder
        self.sandbox = Sandbox(scratch, builder.is_isolated)
        bounds: Bounds = {"entry": task.target.entry, "seconds": seconds, "replays": 0}
        self.ledger = Ledger(task, adapter, folder, bounds | {"compiler": Path(compiler.c).name})
        self.known: set[str] = set()
        self.can_fuzz = compiler.is_clang
        self._flavour = sanitized(task, compiler)
        has_fuzzer = self._has_fuzzer = compiler.is_clang and adapter == "libfuzzer"
        self.built = self.build(with_libfuzzer(self._flavour) if has_fuzzer else self._flavour)
        self._seconds = seconds
        self._until = time.monotonic() + seconds
        self._tried: set[bytes] = set()
        self._kinds: set[str] = set()  # of the other crashes of this build
        self._near_misses: set[bytes] = set()  # they crash at the target, and do not count
        self._witness: tuple[bytes, Crash] | None = None

    def build(self, flavour: Flavour) -> Built:
        return self.builder.build(self.task, self.folder, flavour, self.scratch)

    @property
    def is_half_over(self) -> bool:
        return self.seconds_left <= self._seconds / 2

    @property
    def has_met_undefined(self) -> bool:
        """Whether a run has ended at a function or a variable that the link lacked."""
        return not self._kinds.isdisjoint((crashes.MISSING, crashes.UNBUILT))

    def link_unscanned(self) -> bool:
        """Builds the fuzzer again with the other sources and libraries that have what it lacks."""
        if not self.builder.may_define(self.built.definitions, self._flavour.compiler):
            return False
        left, flavour = self.seconds_left, with_libfuzzer(self._flavour)
        with contextlib.suppress(Unsupported):  # then the search goes on with what it had
            place = make_folder(self.scratch / "whole")
            self.built = self.builder.build(self.task, self.folder, flavour, place, True)
        self._until = time.monotonic() + left
        self._tried.clear()
        self._kinds.clear()
        self.known.clear()  # names are made of addresses
        return True

    def restart_clock(self) -> None:
        """Building does not count against the time to search."""
        self._until = time.monotonic() + self._seconds

    @property
    def seconds_left(self) -> float:
        return 0 if self.builder.is_interrupted else max(self._until - time.monotonic(), 0)

    def seeds(self) -> list[bytes]:
        """The file comes first, since the user may have replaced it."""
        path = self.folder / self.task.artifact("seed")
        stored = [path.read_bytes()] if path.is_file() else []
        return list(dict.fromkeys(stored + first_seeds(self.task, self.words())))

    def words(self) -> list[bytes]:
        return words_in(read_bytes(str(self.folder / self.task.artifact("dictionary"))))

    @property
    def _options(self) -> str:
        # The harness's blocks come from `calloc`, whichever way the project releases them.
        strict = int(self.task.hazard == "bad-free")
        return f"alloc_dealloc_mismatch={strict}:new_delete_type_mismatch={strict}"

    def environment(self, symbolize: bool) -> dict[str, str]:
        options = f"symbolize={int(symbolize)}:hard_rss_limit_mb={MEMORY_MIB}"
        options += f":max_allocation_size_mb={MEMORY_MIB}"
        return {
            "ASAN_OPTIONS": f"{options}:{self._options}",
            "MSAN_OPTIONS": options,
            "UBSAN_OPTIONS": f"symbolize={int(symbolize)}",
            "FOLD_KNOWN": "".join(sorted(self.known)),
        }

    def _replay(self, data: bytes, **variables: str) -> Finished:
        path = self.scratch / "input.bin"
        path.write_bytes(data)
        self.ledger.count("replays")
        return self.sandbox.run(
            [self.built.program, *(LIBFUZZER_FLAGS if self._has_fuzzer else ()), path],
            _REPLAY_SECONDS,
            self.environment(symbolize=True) | variables,
            is_sanitized=True,
            discards_stdout=True,
        )

    def attempt(self, data: bytes) -> bool:
        """Raises `Confirmed` if the input fails as predicted. True if it runs to its end."""
        if data in self._tried:
            return False
        self._tried.add(data)
        done = self._replay(data)
        for crash in crashes.read_crashes(done.output):
            if crashes.is_predicted(self.task, crash) and not self._is_harness_null(data, crash):
                self._witness = data, crash
                raise Confirmed
            self._note(data, crash)
            if crashes.is_at_target(self.task, crash.place):
                self._near_misses.add(data)
            is_blind = self.can_fuzz and not any(frame.path for frame in crash.stack)
            if is_blind and not shutil.which("llvm-symbolizer"):
                raise Unsupported("crashes show no lines; install llvm-symbolizer (Debian: llvm)")
        if "Fold: unbuilt memory" not in done.output and data and not done.timed_out:
            raise Unsupported(f"the harness does not start: {done.last_words}")
        return done.status == 0

    def pass_from_now_on(self, data: bytes, output: str) -> None:
        """Has the fuzzer go on past the crash in its output, unless that is at the target."""
        if data in self._tried and data not in self._near_misses:
            self.known.update(_CRASH_NAME.findall(output))

    def propose(self, inputs: list[bytes]) -> None:
        """What a tool has found. Replaying may outlast the search, but only for a few inputs."""
        fresh = [data for data in dict.fromkeys(inputs) if data not in self._tried]
        self.ledger.count("proposed", len(fresh))
        for number, data in enumerate(fresh):
            if number < _LEAST_REPLAYS or self.seconds_left > 0:
                self.attempt(data)

    def _is_harness_null(self, data: bytes, crash: Crash) -> bool:
        """With other values in the pointers that it did not build, its own null shows."""
        harness = (self.folder / self.task.artifact("harness")).read_bytes()
        if crash.kind != crashes.NULL or b"fold_cut_off" not in harness:
            return False
        again = crashes.read_crashes(self._replay(data, FOLD_MARK_CUT_OFFS="1").output)
        kinds = {other.kind for other in again if crashes.is_at_target(self.task, other.place)}
        return bool(kinds) and crashes.NULL not in kinds

    def _note(self, data: bytes, crash: Crash) -> None:
        if crash.name:
            self.known.add(crash.name)
        self._kinds.add(crash.kind)
        path, line = crash.place[1:3] if crash.place else ("", 0)
        self.ledger.keep_other(crash.kind, path, line, {".bin": data, ".txt": crash.text + "\n"})

    def result(self, state: State, reason: str) -> FindingConfirmationResult:
        result = self.ledger.result(state, reason)
        result.assumptions = self.plan.assumptions + [
            f"`{name}` is not defined, and may give any result"
            for name, value in self.built.definitions.items()
            if value == self.plan.stand_ins.get(name)
        ]
        ends = [other for other in result.other_crashes if other.kind == crashes.MISSING]
        if ends and crashes.MISSING in self._kinds and not self._witness:
            result.reason += (
                f"; runs ended at {named(self._missing_at(ends))}, which no scanned unit defines: "
                "scan its source too, or name its library after `--`"
            )
        return result

    def _missing_at(self, calls: list[OtherCrash]) -> list[str]:
        """All undefined functions share one address, so the calling lines say which it was."""
        missing = [it for it, value in self.built.definitions.items() if value == "fold_missing"]
        words = re.findall(r"\w+", " ".join(Sources().line(it.path, it.line) for it in calls))
        return [it for it in missing if short_name(it) in words] or missing or ["a callback"]

    def witness(self) -> FindingConfirmationResult:
        assert self._witness is not None
        data, crash = self._witness
        task, target = self.task, self.task.target
        script = reproducer_script(
            task, self._flavour, self.built, self.builder.libraries, self._options
        )
        sources = [*RUNTIME.glob("*.[ch]"), self.folder / task.artifact("harness")]
        files: dict[str, str | bytes] = {source.name: source.read_bytes() for source in sources}
        files |= {"input.bin": data, "report.txt": crash.text + "\n"}
        listed = {"input": "input.bin", "report": "report.txt"}
        self.ledger.keep_reproducer(os.fsencode(script), files, listed)
        place = f"{os.path.basename(target.path)}:{target.line}"
        if self.plan.allocation:
            made = self.plan.allocation[0]
            place = f"what {os.path.basename(made.path)}:{made.line} acquires"
        is_later = crashes.DESTROYING in crash.text
        place = f"what {place} releases" if is_later else place
        joint = "of" if self.plan.allocation or is_later else "at"
        return self.result(
            "concrete-witness", f"a run from `{target.entry}` shows {crash.kind} {joint} {place}"
        )


def signature_of(output: str) -> str:
    """The same for crashes that need no second look. Only the program's own addresses are fixed."""
    report = re.split(r"ERROR: |WARNING: Mem", output, maxsplit=1)[-1]
    kind = re.sub(r"0x\w+|\d+", "", report.partition("\n")[0])
    near_null = bool(re.search(r"unknown address 0x0{8}", report))
    addresses = re.findall(r"#\d+ 0x0*([0-9a-f]{1,8})\b", report)[:24]
    undefined = sorted(set(re.findall(r"\S+(?=: runtime error)", output)))
    return repr((kind, near_null, "bytes before" in report, addresses, undefined))
