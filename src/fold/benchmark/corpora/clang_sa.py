"""Where Fold and Clang's analyzer agree, on divisions and null pointers.

Clang is evidence and never ground truth: only Fold's verdict against the case's own label can fail.
"""

from functools import partial
from typing import Final

from fold.benchmark.corpora import Request, Result
from fold.benchmark.outcomes import FAILED, Judged, tabulate
from fold.benchmark.programs import FIXED, Program, folder_of, load_programs, mismatch
from fold.benchmark.running import in_parallel
from fold.benchmark.tools import installed_peers
from fold.model.errors import FoldError
from fold.model.progress import Progress

_DETECTORS: Final = ("div-by-zero", "null-deref")
_AGREEMENT: Final = {
    (True, True): "both report",
    (False, False): "neither",
    (True, False): "only fold",
    (False, True): "only clang",
}


def _judge(program: Program, is_fixed: bool) -> Judged:
    flags = [FIXED] * is_fixed
    own = program.scan(flags)
    theirs = installed_peers()["clang"](list(program.texts), flags)
    agreement = _AGREEMENT[
        any(mark.detector == program.detector for mark in own),
        any(alarm.detector == program.detector for alarm in theirs),
    ]
    problem = mismatch([] if is_fixed else program.expected, own)
    return Judged(
        f"{program.name}, {'fixed' if is_fixed else 'faulty'}",
        program.detector,
        [agreement] + [FAILED] * bool(problem),
        problem or (agreement if agreement.startswith("only") else ""),
    )


def run(request: Request, progress: Progress) -> Result:
    if "clang" not in installed_peers():
        raise FoldError("this corpus compares with `clang --analyze`; install Clang")
    jobs = [
        partial(_judge, program, is_fixed)
        for program in load_programs(folder_of(request, "programs"))
        if program.detector in _DETECTORS
        for is_fixed in (False, True)
    ]
    cases = in_parallel("clang-sa", jobs, request, progress)
    return tabulate("clang-sa", (*_AGREEMENT.values(), FAILED), cases)
