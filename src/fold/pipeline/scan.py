"""A whole scan: each lane in turn, then one report."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import final

from msgspec.structs import replace

from fold.detectors.registry import all_detectors, detector_named, select
from fold.detectors.security.web.hardcoded_secret import HardcodedSecret
from fold.frontends.binary.magic import is_compiled_file
from fold.model.errors import FoldError, NothingSelectedError
from fold.model.finding import CONFIDENCES, OUT_OF_TIME, Coverage, Finding, Gap, Report
from fold.model.options import ScanOptions
from fold.model.profile import MAXRSS_PER_MIB, Profile
from fold.model.progress import Progress, no_progress
from fold.pipeline.coverage import accept_gaps, unread_code
from fold.pipeline.inputs.selection import changed_files, is_excluded, untracked_patterns
from fold.pipeline.lanes import lane_named, route
from fold.pipeline.results.baseline import apply_baseline
from fold.pipeline.results.baseline_file import read_baseline, settings_of
from fold.pipeline.results.changes import Reach
from fold.pipeline.results.fingerprints import add_fingerprints
from fold.pipeline.results.groups import Layout
from fold.pipeline.results.suppressions import Suppressions
from fold.pipeline.secrets import search_secrets
from fold.pipeline.session import Run
from fold.system.sources import Sources, file_digest, shown_path


@final
class Scan:
    def __init__(
        self,
        options: ScanOptions,
        profile: Profile | None,
        progress: Progress | None,
        is_draft: bool = False,
    ) -> None:
        """A draft analyses only the edited functions, and `has_stale` if others are due."""
        self.has_stale = False
        self._is_draft = is_draft
        self.options = options
        self.is_profiled = profile is not None
        self.profile = profile or Profile()
        self.progress: Progress = progress or no_progress
        self._sources = Sources()
        self._suppressions = Suppressions(self._sources)
        self._reach: Reach | None = None
        self._started = time.monotonic()
        self._cpu_before = sum(os.times()[:4]) - self.profile.phases.get("startup", 0)
        budget = options.budget_seconds
        self._until = None if budget is None else self._started + budget

    def run(self, after_lane: Callable[[str, Run], None] = lambda _name, _run: None) -> Report:
        options = self.options
        with self.profile.phase("startup"):
            report = Report(detectors=list(select(options.scope, options.detectors)))
            lanes = {} if report.detectors == [HardcodedSecret.name] else route(options)
        for name in options.severities:
            detector_named(name)
        report.settings = settings_of(options)
        baseline = read_baseline(Path(options.baseline)) if options.baseline else None
        if options.changed_since is not None:
            self._reach = Reach(changed_files(options.changed_since, Path(*options.paths[:1])))
        if options.tracked_only:
            untracked = untracked_patterns(Path(*options.paths[:1]))
            options = self.options = replace(options, exclude=options.exclude + untracked)
        has_analysed = not lanes
        read: set[str] = set()
        unselected: NothingSelectedError | None = None
        for name, paths in lanes.items():
            run = Run(options, report, self._sources, self.progress, self._until, self.is_profiled)
            run.is_draft = self._is_draft
            try:
                found = lane_named(name).scan(run, paths)
            except NothingSelectedError as error:
                unselected = error
                continue
            if self._reach is not None:
                self._reach.extend(run.units)
            read.update(path for unit in run.units for path in unit.includes)
            after_lane(name, run)
            run.finish()
            report.findings += self._wanted(found, run)
            report.lanes[name] = run.coverage
            report.coverage.absorb(run.coverage)
            self.profile.lanes[name] = run.profile
            self.profile.absorb(run.profile)
            has_analysed |= run.has_analysed
            self.has_stale |= run.has_stale
        if HardcodedSecret.name in report.detectors and options.mode != "binary":
            run = Run(options, report, self._sources, self.progress, self._until, self.is_profiled)
            is_default = not (options.compile_db or options.binary)
            found = search_secrets(run, options.paths or ["."] * is_default)
            report.findings += self._wanted(found, run)
            report.coverage.absorb(run.coverage)
            self.profile.absorb(run.profile)
        if unselected is not None and not report.scanned:
            raise unselected
        if not has_analysed:
            raise FoldError(f"nothing could be analysed: {_why_nothing(report.coverage)}")
        if report.detectors != [HardcodedSecret.name]:
            read = set(map(os.path.realpath, (*read, *report.scanned)))
            report.coverage.left_out += unread_code(options, read)
        report.coverage.left_out = _once_each(report.coverage.left_out)
        accept_gaps(report.coverage, options, self._reach.files if self._reach else None)
        self._list_stale(report)
        _record_sources(report)
        if baseline is not None:
            apply_baseline(report, baseline, Path(str(options.baseline)))
        self._measure()
        return report

    def _wanted(self, findings: list[Finding], run: Run) -> list[Finding]:
        layout = Layout(run.report.scanned)
        least = CONFIDENCES.index(self.options.min_confidence)
        kept = []
        for finding in findings:
            if all(is_excluded(place.path, self.options) for place in finding.places):
                continue
            if self._suppressions.silence(finding, layout.place_to_fix(finding)):
                run.coverage.suppressed += 1
            elif CONFIDENCES.index(finding.confidence) >= least and self._touches_change(finding):
                add_fingerprints(finding, self._sources)
                kept.append(finding)
        return kept

    def _touches_change(self, finding: Finding) -> bool:
        return self._reach is None or self._reach.touches(finding)

    def _list_stale(self, report: Report) -> None:
        """Not where a gap in the scan may be why the finding is gone."""
        coverage = report.coverage
        partial = {gap.path for gap in coverage.failed + coverage.degraded + coverage.cut_short}
        whole = [
            it for it in report.scanned if it not in partial and not is_compiled_file(Path(it))
        ]
        selected = [] if coverage.out_of_time else report.detectors
        with self.profile.phase("report"):
            coverage.stale_suppressions += self._suppressions.stale(
                whole, selected, all_detectors()
            )

    def _measure(self) -> None:
        profile = self.profile
        profile.wall_seconds = time.monotonic() - self._started
        profile.cpu_seconds = sum(os.times()[:4]) - self._cpu_before
        if sys.platform != "win32":
            import resource

            peak = max(
                resource.getrusage(who).ru_maxrss
                for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
            )
            profile.peak_memory_mib = peak / MAXRSS_PER_MIB


def _once_each(gaps: list[Gap]) -> list[Gap]:
    """Several lanes may walk the same folders."""
    return list({(gap.path, gap.reason): gap for gap in gaps}.values())


def _record_sources(report: Report) -> None:
    """So that a later command can find the files, and tell whether they have changed."""
    report.directory = os.getcwd()
    paths = {path for finding in report.findings for path in finding.paths}
    paths.update(f.evidence.binary.path for f in report.findings if f.evidence.binary)
    paths.update(shown_path(unit.path) for unit in report.units if report.findings)
    report.digests = {path: file_digest(path) for path in sorted(paths)}


def _why_nothing(coverage: Coverage) -> str:
    gaps = coverage.failed + coverage.degraded
    if coverage.out_of_time:
        return f"{OUT_OF_TIME}; raise --budget-seconds"
    if gaps:
        remedy = "give --compile-db, or compiler flags after `--`"
        remedy = "split it, or scan other files" if "limit" in gaps[0].reason else remedy
        return f"{gaps[0].path}: {gaps[0].reason}; {next(iter(coverage.hints), remedy)}"
    return "the files define no function; check the paths, and any `-D` flags they need"
