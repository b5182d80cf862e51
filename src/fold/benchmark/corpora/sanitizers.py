"""Faulty and fixed programs: Fold must report what UBSan and ASan see, where they see it.

`// arguments: …` gives the command line that sets the fault off.
"""

import tempfile
from functools import partial
from pathlib import Path
from typing import Final

from fold.benchmark.corpora import Request, Result
from fold.benchmark.outcomes import FAILED, PASSED, Judged, checked, tabulate
from fold.benchmark.programs import FIXED, Program, folder_of, load_programs, mismatch
from fold.benchmark.running import in_parallel
from fold.confirm.build import INSTALL_CLANG, Compiler, find_compiler
from fold.confirm.crashes import EXPECTED, read_crashes
from fold.confirm.sandbox import MEMORY_MIB, Sandbox, require_isolation
from fold.model.errors import FoldError
from fold.model.progress import Progress

_REPLAYS: Final = 2
_SECONDS: Final = 120
_FLAGS: Final = ("-g", "-O0", "-w", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
# The leak check needs `ptrace`, which containers often deny.
_ENVIRONMENT: Final = {"ASAN_OPTIONS": f"detect_leaks=0:hard_rss_limit_mb={MEMORY_MIB}"}


def _misbehaviour(program: Program, flags: list[str], compiler: Compiler) -> str:
    """How the runs differ from the program's label, or from each other."""
    require_isolation()
    with tempfile.TemporaryDirectory() as scratch:
        sandbox, executable = Sandbox(Path(scratch)), Path(scratch, "program")
        driver = compiler.c if all(path.suffix == ".c" for path in program.texts) else compiler.cxx
        built = sandbox.run([driver, *_FLAGS, *flags, *program.texts, "-o", executable], _SECONDS)
        if built.status:
            return f"it does not build: {built.last_words}"
        command = [str(executable), *program.setting("arguments")]
        runs = [
            sandbox.run(command, _SECONDS, _ENVIRONMENT, is_sanitized=True) for _ in range(_REPLAYS)
        ]
    seen = {
        tuple((crash.kind, crash.place and crash.place[1:3]) for crash in read_crashes(run.output))
        for run in runs
    }
    if len(seen) > 1:
        return "two runs differ"
    if any(run.timed_out for run in runs):
        return "it does not end"
    crashes = seen.pop()
    if not crashes:
        if not flags:
            return "the sanitizers see no fault"
        return f"it fails: {runs[0].last_words}" if runs[0].status else ""
    kind, place = crashes[0]
    is_labelled = not flags and any(
        kind in EXPECTED.get(mark.detector, ()) and place == (str(mark.path), mark.line)
        for mark in program.expected
    )
    return "" if is_labelled else f"the sanitizers see {kind} at line {place and place[1]}"


def _judge(program: Program, is_fixed: bool, compiler: Compiler) -> Judged:
    flags = [FIXED] * is_fixed
    own = mismatch([] if is_fixed else program.expected, program.scan(flags))
    problems = _misbehaviour(program, flags, compiler), own and f"Fold gives {own}"
    name = f"{program.name}, {'fixed' if is_fixed else 'faulty'}"
    return checked(name, program.detector, "; ".join(filter(None, problems)))


def run(request: Request, progress: Progress) -> Result:
    compiler = find_compiler()
    if compiler is None:
        raise FoldError(f"this corpus runs its programs; {INSTALL_CLANG}")
    jobs = [
        partial(_judge, program, is_fixed, compiler)
        for program in load_programs(folder_of(request, "programs"))
        for is_fixed in (False, True)
    ]
    return tabulate(
        "sanitizers", (PASSED, FAILED), in_parallel("sanitizers", jobs, request, progress)
    )
