"""The Cyber Grand Challenge's programs, as `cb-multios` builds them: NAME and NAME_patched."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Final

from fold.benchmark.corpora import Request, Result
from fold.benchmark.outcomes import NOT_RUN, Judged, tabulate
from fold.benchmark.running import in_parallel
from fold.benchmark.tools import scan_whole
from fold.model.errors import FoldError
from fold.model.options import UserModel
from fold.model.progress import Progress

_SUFFIX: Final = "_patched"
_SECONDS: Final = 600
# Hardening and dangerous calls describe a build, and are no faults of it.
_DETECTORS: Final = [
    *("div-by-zero", "double-free", "null-deref", "oob", "overflow", "taint-sink", "uaf"),
    "unchecked-alloc",
]
_SYSTEM_CALLS: Final = [
    UserModel("cgc_receive", "source", argument=2, length=3),
    UserModel("cgc__terminate", "no-return"),
]
_TOLD_APART, _SILENT, _NOISY = "told apart", "no finding", "findings in patched"


def _findings(program: Path) -> Counter[tuple[str, str]]:
    """By detector and function: addresses, and the names made from them, move with a patch."""
    report = scan_whole(
        [],
        [],
        binary=[str(program)],
        detectors=_DETECTORS,
        models=_SYSTEM_CALLS,
        budget_seconds=_SECONDS,
    )
    names = ((found.detector, found.location.function) for found in report.findings)
    return Counter((rule, "" if name.startswith("sub_") else name) for rule, name in names)


def _judge(patched: Path) -> Judged:
    unpatched = patched.with_stem(patched.stem.removesuffix(_SUFFIX))
    try:
        before, after = _findings(unpatched), _findings(patched)
    except FoldError as error:
        return Judged(unpatched.stem, "challenges", [NOT_RUN], str(error))
    gone = ", ".join(f"{rule} in {name or 'a function'}" for rule, name in sorted(before - after))
    outcomes = [_TOLD_APART] * bool(gone) + [_SILENT] * (not before) + [_NOISY] * bool(after)
    return Judged(unpatched.stem, "challenges", outcomes, gone and f"the patch removes {gone}")


def run(request: Request, progress: Progress) -> Result:
    found = (path for end in ("", ".exe") for path in request.folder().rglob(f"*{_SUFFIX}{end}"))
    jobs = [partial(_judge, path) for path in sorted(found) if path.is_file()]
    cases = in_parallel("cgc", jobs[: request.per_class], request, progress)
    return tabulate("cgc", (_TOLD_APART, _SILENT, _NOISY, NOT_RUN), cases)
