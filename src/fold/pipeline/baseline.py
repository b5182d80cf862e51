"""Tells the findings that a baseline knows from new ones, and keeps the baseline up to date."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Final, final

from msgspec.structs import replace

from fold.model.finding import Finding, Report
from fold.model.ids import stable_id
from fold.pipeline.baseline_file import Baseline, Entry, configuration_fingerprint, fingerprint
from fold.pipeline.git import revision_of

_LAYOUT: Final = re.compile(r"[\s\d]+")


def signature(finding: Finding) -> str:
    """Like an ID, but with no file name in it."""
    operations = [fact for fact in finding.evidence.facts if fact.startswith("operation:")]
    functions = sorted(place.function for place in finding.places)
    subject = "" if finding.related else _LAYOUT.sub("", finding.message)
    return stable_id(finding.detector, operations or subject, *functions)


@final
class Match:
    """Pairs each entry with at most one finding.

    Entries that are left over are `resolved` if this scan would have shown them, else `unseen`.
    """

    def __init__(self, baseline: Baseline, report: Report, location: Path) -> None:
        self.baseline, self.report = baseline, report
        self.root = _root_of(baseline, Path(report.directory), location)
        self.units = sorted(map(self.path_of, report.scanned or [u.path for u in report.units]))
        self.known: list[tuple[Finding, Entry]] = []
        self.new = [*report.findings, *report.baselined]
        self._left = list(baseline.findings)
        self._is_gone: dict[tuple[str, str], bool] = {}
        self._pair_all()
        self._absent = [
            unit for unit in set(baseline.units) - set(self.units) if (self.root / unit).exists()
        ]
        coverage = report.coverage
        gaps = (*coverage.failed, *coverage.degraded, *coverage.cut_short)
        self._gaps = {(self.path_of(gap.path), gap.function) for gap in gaps}
        self.resolved: list[Entry] = []
        self.unseen: list[Entry] = []
        for entry in self._left:
            (self.resolved if self._was_in_sight(entry) else self.unseen).append(entry)

    def path_of(self, shown: str) -> str:
        return Path(os.path.relpath(Path(self.report.directory, shown), self.root)).as_posix()

    def _pair_all(self) -> None:
        def place(finding: Finding) -> str:
            return self.path_of(finding.location.path)

        def has_moved(finding: Finding, entry: Entry) -> bool:
            # The name of any file of a group is part of the group's ID.
            return bool(finding.related) or place(finding) == entry.path or self._has_left(entry)

        self._pair(lambda f: (f.id, place(f)), lambda e: (e.id, e.path))
        self._pair(lambda f: (signature(f), place(f)), lambda e: (e.signature, e.path))
        self._pair(lambda f: f.id, lambda e: e.id, has_moved)
        self._pair(signature, lambda e: e.signature, has_moved)
        self._pair(
            lambda f: (f.detector, f.location.function, ""),
            lambda e: (e.detector, e.function, e.signature),
            lambda _, entry: self._has_left(entry),
        )

    def _pair(
        self,
        key_of_finding: Callable[[Finding], object],
        key_of_entry: Callable[[Entry], object],
        fits: Callable[[Finding, Entry], bool] = lambda _finding, _entry: True,
    ) -> None:
        waiting: dict[object, list[Entry]] = defaultdict(list)
        for entry in self._left:
            waiting[key_of_entry(entry)].append(entry)
        findings, self.new = self.new, []
        for finding in findings:
            entries = waiting[key_of_finding(finding)]
            index = next((i for i, entry in enumerate(entries) if fits(finding, entry)), None)
            if index is None:
                self.new.append(finding)
            else:
                self.known.append((finding, entries.pop(index)))
        self._left = [entry for entries in waiting.values() for entry in entries]

    def _has_left(self, entry: Entry) -> bool:
        """Its file is gone or no longer names its function, so a twin elsewhere is the same one."""
        key = entry.path, entry.function
        if key not in self._is_gone:
            file, name = self.root / entry.path, entry.function.rpartition("::")[2]
            word = re.match(r"[A-Za-z_]\w*", name)
            try:
                text = file.read_bytes() if file.is_file() else None
            except OSError:
                return False
            self._is_gone[key] = text is None or bool(word and word[0].encode() not in text)
        return self._is_gone[key]

    def _was_in_sight(self, entry: Entry) -> bool:
        coverage = self.report.coverage
        if entry.detector not in self.report.detectors or coverage.out_of_time:
            return False
        if self.report.settings != self.baseline.settings or (".", None) in self._gaps:
            return False
        if {(entry.path, None), (entry.path, entry.function)} & self._gaps:
            return False
        if entry.path in self.units:
            return True
        is_whole = not self._absent and not coverage.failed
        if not self.baseline.units:
            is_whole &= fingerprint(self.units) == self.baseline.unit_set_fingerprint
        return is_whole or not (self.root / entry.path).exists()

    def differences(self) -> list[str]:
        """How the scan that the baseline was made for differs from this one."""
        old, found = self.baseline, []
        if old.unit_set_fingerprint not in ("", fingerprint(self.units)):
            changed = sorted(set(old.units) ^ set(self.units)) if old.units else []
            more = f" and {len(changed) - 1} more" if len(changed) > 1 else ""
            found.append("another unit set" + (f" ({changed[0]}{more})" if changed else ""))
        return found + ([self.other_configuration()] if self.other_configuration() else [])

    def other_configuration(self) -> str:
        old, new = self.baseline.settings, self.report.settings
        if self.baseline.configuration_fingerprint in ("", configuration_fingerprint(self.report)):
            return ""
        changed = sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))
        return f"another configuration ({', '.join(changed) or 'the detectors'})"

    def rewritten(self, adds_new: bool, kept: list[Entry]) -> Baseline:
        """The known findings under their present names, with the `kept` entries."""
        blank = Entry("", "", "")
        pairs = [*self.known, *((finding, blank) for finding in self.new if adds_new)]
        entries = [
            replace(
                entry,
                id=finding.id,
                detector=finding.detector,
                path=self.path_of(finding.location.path),
                function=finding.location.function,
                signature=signature(finding),
            )
            for finding, entry in pairs
        ]
        revision = revision_of(self.root) or self.baseline.revision
        return replace(self.baseline, findings=entries + kept, revision=revision)

    def pinned(self, baseline: Baseline, is_fresh: bool) -> Baseline:
        """A narrower scan does not narrow the pins, or a second `prune` would lose entries."""
        units = sorted(self.units + ([] if is_fresh else self._absent))
        if is_fresh or not self.unseen or baseline.units:
            baseline = replace(baseline, units=units, unit_set_fingerprint=fingerprint(units))
        if is_fresh or not self.unseen:
            baseline.settings = self.report.settings
            baseline.configuration_fingerprint = configuration_fingerprint(self.report)
        return baseline


def _root_of(baseline: Baseline, directory: Path, location: Path) -> Path:
    """Paths start where the first scan ran, which may not be where this one did."""
    paths = sorted({entry.path for entry in baseline.findings}.union(baseline.units))[:50]
    home = location.absolute().parent
    candidates = directory, *directory.parents, home, *home.parents
    return max(candidates, key=lambda root: sum(os.path.exists(root / path) for path in paths))


def apply_baseline(report: Report, baseline: Baseline, location: Path) -> None:
    """Known findings leave `findings`, and so neither show nor gate."""
    match = Match(baseline, report, location)
    report.findings, report.baselined = match.new, [finding for finding, _ in match.known]
    hints = report.coverage.hints
    if match.other_configuration():
        hints.append(f"{location} was made for {match.other_configuration()}")
    if match.resolved:
        hints.append(
            f"{len(match.resolved)} of the findings in {location} no longer occur; "
            "`fold baseline prune` removes them"
        )
