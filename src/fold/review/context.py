"""What the parts of a review share."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import final

from fold.detectors.base import Remark
from fold.model.finding import Coverage, Finding, Gap, Report
from fold.model.options import ScanOptions
from fold.model.progress import Progress
from fold.pipeline.inputs.selection import is_selected
from fold.pipeline.lanes.web.project import PROVENANCE
from fold.pipeline.results.baseline import signature
from fold.pipeline.results.compare import findings_from
from fold.pipeline.results.suppressions import comments_in
from fold.pipeline.session import Run
from fold.pipeline.storage.cache import open_cache
from fold.review.change import changes
from fold.review.score import Signals
from fold.review.snapshot import Snapshot
from fold.system.sources import Sources


@final
class Context:
    def __init__(
        self,
        root: Path,
        sides: tuple[Snapshot, Snapshot],
        options: ScanOptions,
        detectors: Iterable[str],
        progress: Progress,
    ) -> None:
        self.root = root
        self.base, self.head = sides
        self.options = options
        self.detectors = list(detectors)
        self.cache = open_cache(options)
        self.changes = changes(*sides)
        self.by_path = {change.path: change for change in self.changes}
        self.signals = Signals()
        self.coverage = Coverage()
        self.gaps_of_base: set[tuple[str, str | None]] = set()
        self.introduced: list[Finding] = []
        self.resolved: list[Finding] = []
        self._progress = progress

    def is_own(self, path: str) -> bool:
        """A licence or a marker that the change adds does not hide the code beside it."""
        was_there = bool(self.base.version(f"{posixpath.dirname(path)}/"))
        return (self.base if was_there else self.head).is_own(path)

    def is_wanted(self, path: str) -> bool:
        return self.is_own(path) and is_selected(path, self.options)

    def run(self, options: ScanOptions | None = None) -> Run:
        report = Report(detectors=self.detectors)
        return Run(options or self.options, report, Sources(), self._progress, None, False)

    def findings(self, name: str, remarks: Iterable[Remark]) -> list[Finding]:
        return list(
            findings_from(name, (it for it in remarks if not it.doubt), PROVENANCE, self.options)
        )

    def compare(
        self,
        old: list[Finding],
        new: list[Finding],
        may_be_resolved: Callable[[Finding], bool] = bool,
    ) -> None:
        """Findings are the same if they stand on a kept line, or else say the same of like code."""

        def place_before(finding: Finding) -> object:
            place = finding.location
            change = self.by_path.get(place.path)
            return (
                (change.old_path, change.kept.get(place.line))
                if change
                else (place.path, place.line)
            )

        def text(snapshot: Snapshot, finding: Finding) -> object:
            return "".join(snapshot.line(finding.location.path, finding.location.line).split())

        def path_before(finding: Finding) -> str:
            change = self.by_path.get(finding.location.path)
            return change.old_path if change else finding.location.path

        def is_edited(finding: Finding, how: str) -> bool:
            path = finding.location.path
            edited = (it for it in self.changes if path in (it.path, it.old_path))
            return any(finding.location.line in getattr(it, how) for it in edited)

        ways: list[tuple[Callable[[Finding], object], Callable[[Finding], object]]] = [
            (lambda it: (it.location.path, it.location.line), place_before),
            (
                lambda it: (signature(it), text(self.base, it)),
                lambda it: (signature(it), text(self.head, it)),
            ),
            (
                lambda it: (signature(it), it.location.path),
                lambda it: (signature(it), path_before(it)),
            ),
            # Its line has moved, alone or with its function, and what leads to it may have changed.
            (
                lambda it: text(self.base, it) if is_edited(it, "removed") else it.id + "-",
                lambda it: text(self.head, it) if is_edited(it, "added") else it.id + "+",
            ),
        ]
        for of_old, of_new in ways:
            waiting: dict[object, list[Finding]] = defaultdict(list)
            for finding in old:
                waiting[finding.detector, of_old(finding)].append(finding)
            unmatched = []
            for finding in new:
                twins = waiting[finding.detector, of_new(finding)]
                if twins:
                    twins.remove(next((it for it in twins if it.id == finding.id), twins[0]))
                else:
                    unmatched.append(finding)
            old, new = [it for twins in waiting.values() for it in twins], unmatched
        self.introduce(new)
        self.resolved += [
            it for it in old if may_be_resolved(it) and not _is_suppressed(self.base, it)
        ]

    def failed_in_base(self, gaps: Iterable[Gap]) -> None:
        self.coverage.degraded += [
            Gap(
                it.path,
                f"it failed in the base, so its findings may not be new: {it.reason}",
                None,
                "base",
            )
            for it in gaps
        ]

    def introduce(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if not _is_suppressed(self.head, finding):
                self.introduced.append(finding)
                continue
            self.coverage.suppressed += 1
            if finding.severity != "note":
                place = finding.location
                message = f"a comment suppresses `{finding.detector}`: {finding.message}"
                self.signals.add("suppression", place.path, place.line, message)


def _is_suppressed(snapshot: Snapshot, finding: Finding) -> bool:
    comments = comments_in(enumerate(snapshot.lines(finding.location.path), 1))
    return any(
        finding.location.line in it.covers and it.silences(finding.detector) for it in comments
    )
