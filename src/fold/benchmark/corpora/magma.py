"""Magma's planted bugs: which Fold reports, and which fuzzers reached and triggered."""

import csv
import re
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Final

from fold.benchmark.corpora import Request, Result
from fold.benchmark.outcomes import NOT_RUN, Judged, tabulate
from fold.benchmark.running import in_parallel
from fold.benchmark.tools import scan_some
from fold.model.errors import FoldError
from fold.model.finding import Finding, Report
from fold.model.progress import Progress
from fold.model.text import decode_text

_FIXES: Final = "-DMAGMA_ENABLE_FIXES"
_REPORTED, _REACHED, _TRIGGERED = "reported", "reached", "triggered"
_PATCHED_FILE: Final = re.compile(r"^\+\+\+ [^/\n]*/(\S+)", re.MULTILINE)

_Span = tuple[Path, range]


def _functions_of(patch: Path, repository: Path) -> Iterator[_Span]:
    """Around each of the bug's canaries, between braces at the start of a line."""
    for name in _PATCHED_FILE.findall(decode_text(patch.read_bytes())):
        path = repository / name
        lines = decode_text(path.read_bytes()).split("\n") if path.is_file() else []
        ends = [0, *(n for n, line in enumerate(lines, 1) if line.startswith("}")), len(lines)]
        for number, line in enumerate(lines, 1):
            if f'"{patch.stem}"' in line:
                start = max(end for end in ends if end < number)
                yield path, range(start + 1, min(end for end in ends if end >= number) + 1)


def _touches(finding: Finding, spans: list[_Span]) -> bool:
    return any(
        step.line in lines and Path(step.path).resolve() == path
        for step in finding.trace
        for path, lines in spans
    )


def _unseen(report: Report, spans: list[_Span]) -> str:
    coverage = report.coverage
    gaps = (*coverage.failed, *coverage.degraded, *coverage.left_out)
    files = {path for path, _ in spans}
    return next((f"{g.path}: {g.reason}" for g in gaps if Path(g.path).resolve() in files), "")


def _judge(target: Path, flags: list[str]) -> list[Judged]:
    repository = (target / "repo").resolve()
    patches = sorted(target.glob("patches/bugs/*.patch"))
    bugs = {patch.stem: list(_functions_of(patch, repository)) for patch in patches}
    try:
        if not any(bugs.values()):
            raise FoldError("its patches are not applied; run Magma's apply_patches.sh")
        faulty = scan_some([repository], flags)
        is_touched = any(_touches(f, spans) for f in faulty.findings for spans in bugs.values())
        fixed = scan_some([repository], [*flags, _FIXES]) if is_touched else faulty
    except FoldError as error:
        return [Judged(bug, target.name, [NOT_RUN], str(error)) for bug in bugs]
    remaining = {finding.id for finding in fixed.findings}
    cases = []
    for bug, spans in bugs.items():
        gone = [f for f in faulty.findings if f.id not in remaining and _touches(f, spans)]
        problem = (_unseen(faulty, spans) or _unseen(fixed, spans)) if spans else "it has no canary"
        outcomes = [NOT_RUN] if problem else [_REPORTED] * bool(gone)
        cases.append(
            Judged(bug, target.name, outcomes, problem or "".join(f.message for f in gone[:1]))
        )
    return cases


def _monitor_logs(workdir: Path) -> Iterator[bytes]:
    for path in workdir.rglob("monitor/[0-9]*"):
        yield path.read_bytes()
    for path in workdir.rglob("ball.tar"):
        with tarfile.open(path) as archive:
            for member in archive:
                is_log = member.isfile() and PurePosixPath(member.name).match("monitor/[0-9]*")
                if is_log and (file := archive.extractfile(member)):
                    yield file.read()


def _counted_by_campaigns(workdir: Path) -> set[str]:
    """The counters that ever rose, such as `PNG001_R` for reached and `PNG001_T` for triggered."""
    risen: set[str] | None = None
    try:
        for log in _monitor_logs(workdir):
            rows = csv.DictReader(decode_text(log).splitlines(), restval="0")
            names = {name for row in rows for name, count in row.items() if count not in ("", "0")}
            risen = names.union(risen or ())
    except (OSError, UnicodeError, tarfile.TarError, csv.Error) as error:
        raise FoldError(f"cannot read the campaigns in {workdir}: {error}; check them") from error
    if risen is None:
        raise FoldError(f"{workdir} holds no monitor logs; give the `workdir` of Magma's captain")
    return risen


def run(request: Request, progress: Progress) -> Result:
    targets = sorted(path.parent for path in request.folder().glob("targets/*/repo"))
    if not targets:
        raise FoldError(f"{request.path} has no targets/NAME/repo; run a target's fetch.sh")
    risen = _counted_by_campaigns(request.manifest) if request.manifest else set()
    jobs = [partial(_judge, target, list(request.compiler_flags)) for target in targets]
    cases = [case for cases in in_parallel("magma", jobs, request, progress) for case in cases]
    for case in cases:
        case.outcomes += [_REACHED] * (f"{case.case}_R" in risen)
        case.outcomes += [_TRIGGERED] * (f"{case.case}_T" in risen)
    measured = (_REACHED, _TRIGGERED) if request.manifest else ()
    return tabulate("magma", (_REPORTED, *measured, NOT_RUN), cases)
