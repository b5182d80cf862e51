"""What has changed since the findings were last reviewed."""

import re
from pathlib import Path
from typing import get_args

from msgspec import Struct, field

from fold.evaluate.stability import count_lines
from fold.model.finding import Finding, Report
from fold.pipeline.results.baseline import Match
from fold.pipeline.results.baseline_file import Baseline, Disposition, Entry
from fold.system.git import changed_below


class Brief(Struct, omit_defaults=True):
    """A finding in one line."""

    id: str
    detector: str
    path: str
    function: str
    line: int = 0
    message: str = ""
    disposition: str = ""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        what = self.message or self.function
        return f"{place} [{self.detector}] {what} ({self.id})"


class Trend(Struct):
    recorded: int
    persisting: int
    resolved: int


class ChangedFiles(Struct):
    """Since the revision of the dispositions. A finding is in a file that its trace touches."""

    files: int
    findings: int
    new_ids: list[str]


class Review(Struct):
    revision: str
    labels: str
    made_for: list[str]  # another unit set or configuration; then nothing is compared
    new: list[Brief] = field(default_factory=list)
    persisting: list[Brief] = field(default_factory=list)
    resolved: list[Brief] = field(default_factory=list)
    unseen: list[Brief] = field(default_factory=list)  # their code was not analysed this time
    trends: dict[str, Trend] = field(default_factory=dict)
    changed_files: ChangedFiles | None = None
    review_coverage: float | None = None
    kloc: float | None = None
    alerts_per_kloc: float | None = None
    new_alerts_per_kloc: float | None = None


def brief(finding: Finding, disposition: str = "") -> Brief:
    at = finding.location
    return Brief(
        finding.id, finding.detector, at.path, at.function, at.line, finding.message, disposition
    )


def recalled(entry: Entry) -> Brief:
    return Brief(entry.id, entry.detector, entry.path, entry.function, 0, "", entry.disposition)


def review(baseline: Baseline, report: Report, location: Path) -> Review:
    match = Match(baseline, report, location)
    result = Review(baseline.revision or "", baseline.labels, match.differences())
    if result.made_for:
        return result
    result.new = [brief(finding) for finding in match.new]
    result.persisting = [brief(finding, entry.disposition) for finding, entry in match.known]
    result.resolved = [recalled(entry) for entry in match.resolved]
    result.unseen = [recalled(entry) for entry in match.unseen]
    for kind in get_args(Disposition):
        result.trends[kind] = Trend(
            sum(entry.disposition == kind for entry in baseline.findings),
            sum(found.disposition == kind for found in result.persisting),
            sum(found.disposition == kind for found in result.resolved),
        )
    findings, root = [*report.findings, *report.baselined], Path(report.directory)
    reviewed = len(result.persisting) - result.trends["unreviewed"].persisting
    result.review_coverage = reviewed / len(findings) if findings else 1.0
    result.changed_files = _changed_files(root, result.revision, findings, match.new)
    files = {*report.scanned, *(finding.location.path for finding in findings)}
    lines = 0 if "binary" in report.lanes else sum(count_lines(root / file) for file in files)
    if lines:
        result.kloc = lines / 1000
        result.alerts_per_kloc = len(findings) / result.kloc
        result.new_alerts_per_kloc = len(match.new) / result.kloc
    return result


def _changed_files(
    root: Path, revision: str, findings: list[Finding], new: list[Finding]
) -> ChangedFiles | None:
    if not re.fullmatch(r"\w[\w./-]*", revision):
        return None
    changed = changed_below(root, revision)
    if changed is None:
        return None

    def touches(finding: Finding) -> bool:
        return not changed.isdisjoint(finding.paths)

    return ChangedFiles(
        len(changed), sum(map(touches, findings)), [f.id for f in new if touches(f)]
    )
