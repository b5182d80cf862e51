"""AFL++: fuzzes the same harness, with the same sanitizers."""

import shutil
from pathlib import Path
from typing import Final

from fold.confirm.build import Compiler, sanitized
from fold.confirm.model import Unsupported
from fold.confirm.seeds import flipped_seeds
from fold.confirm.trial import Trial

_COMPILER: Final = Compiler("afl-clang-fast", "afl-clang-fast++", True, (("AFL_QUIET", "1"),))
_SETTINGS: Final = dict.fromkeys(
    ("AFL_NO_UI", "AFL_NO_AFFINITY", "AFL_SKIP_CPUFREQ", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES"),
    "1",
)
_ROUND_SECONDS: Final = 3
_GRACE_SECONDS: Final = 20


def check() -> None:
    if not (shutil.which("afl-fuzz") and shutil.which(_COMPILER.c)):
        raise Unsupported("AFL++ is not installed; on Debian, install afl++ and libclang-rt-dev")


def search(trial: Trial) -> None:
    seeds = trial.scratch / "seeds"
    seeds.mkdir()
    # AFL++ does not start from an input that crashes.
    for number, seed in enumerate([*trial.seeds(), *flipped_seeds(trial.task)]):
        if trial.attempt(seed):
            (seeds / str(number)).write_bytes(seed)
    if not any(seeds.iterdir()):
        raise Unsupported("every seed crashes somewhere else, so AFL++ cannot start")
    program = trial.build(sanitized(trial.task, _COMPILER)).program
    trial.restart_clock()
    output = trial.scratch / "afl"
    start: str | Path = seeds
    while trial.seconds_left > 0:
        environment = trial.environment(symbolize=False) | _SETTINGS
        environment["ASAN_OPTIONS"] += ":abort_on_error=1"
        environment["MSAN_OPTIONS"] += ":abort_on_error=1:exit_code=86"
        command: list[str | Path] = [
            "afl-fuzz",
            "-i",
            start,
            "-o",
            output,
            "-m",
            "none",
            "-t",
            "1000",
        ]
        command += [
            "-x",
            trial.folder / trial.task.artifact("dictionary"),
            "-V",
            str(_ROUND_SECONDS),
        ]
        limit = _ROUND_SECONDS + _GRACE_SECONDS
        done = trial.sandbox.run(
            [*command, "--", program, "@@"], limit, environment, is_sanitized=True
        )
        if done.status and not done.timed_out:
            raise Unsupported(f"AFL++ does not run: {done.last_words}")
        trial.propose([path.read_bytes() for path in sorted(output.glob("*/crashes/id:*"))])
        start = "-"  # resume
