"""Tells the findings that a baseline knows from new ones, and keeps the baseline up to date."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Final, final

from msgspec.structs import replace

from fold.model.finding import OUT_OF_TIME, Finding, Gap, GapKind, Report
from fold.model.ids import stable_id
from fold.pipeline.inputs.flags import macros_of
from fold.pipeline.results.baseline_file import (
    AcceptedGap,
    Baseline,
    Entry,
    configuration_fingerprint,
    fingerprint,
)
from fold.system.git import revision_of
from fold.system.sources import read_bytes

_LAYOUT: Final = re.compile(r"[\s\d]+")
_CONDITIONAL: Final = re.compile(rb"^[ \t]*#[ \t]*if", re.MULTILINE)


def signature(finding: Finding) -> str:
    """Like an ID, but with no file name in it."""
    operations = [fact for fact in finding.evidence.facts if fact.startswith("operation:")]
    functions = sorted(it.function for it in ([finding.location] if operations else finding.places))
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
        self._macros: dict[str, set[str]] = defaultdict(set)
        for unit in report.units:
            self._macros[self.path_of(unit.path)].update(macros_of(unit.arguments))
        self._pair_all()
        self._accepted = set(baseline.gaps)
        self.gaps = {
            entry
            for kind, gap in report.coverage.gaps_by_kind()
            if gap.accepted_by in ("", "baseline") and OUT_OF_TIME not in gap.reason
            for entry in self._entries_of(kind, gap)
        }
        self._absent = [
            unit for unit in set(baseline.units) - set(self.units) if (self.root / unit).exists()
        ]
        coverage = report.coverage
        self._blind = {(self.path_of(gap.path), gap.function) for gap in coverage.gaps()}
        self.resolved: list[Entry] = []
        self.unseen: list[Entry] = []
        for entry in self._left:
            (self.resolved if self._was_in_sight(entry) else self.unseen).append(entry)

    def path_of(self, shown: str) -> str:
        return Path(os.path.relpath(Path(self.report.directory, shown), self.root)).as_posix()

    def _entries_of(self, kind: GapKind, gap: Gap) -> set[AcceptedGap]:
        """A function that a degraded unit has newly lost is a new gap."""
        names = (gap.function or "", *gap.skipped)
        return {AcceptedGap(self.path_of(gap.path), kind, name) for name in names}

    def accept_gaps(self) -> None:
        for kind, gap in self.report.coverage.gaps_by_kind():
            if not gap.accepted_by and self._entries_of(kind, gap) <= self._accepted:
                gap.accepted_by = "baseline"

    def _macros_of(self, paths: list[str]) -> str:
        """Those of the units among `paths`; for a fault in headers alone, those of all units."""
        units = [it for it in paths if it in self._macros] or self._macros
        return stable_id(*sorted({macro for unit in units for macro in self._macros[unit]}))[:8]

    def _pair_all(self) -> None:
        def place(finding: Finding) -> str:
            return self.path_of(finding.location.path)

        def has_moved(finding: Finding, entry: Entry) -> bool:
            # The name of any file of a group is part of the group's ID.
            is_group = bool(finding.related) and finding.evidence.ground is None
            return is_group or place(finding) == entry.path or self._has_left(entry)

        # IDs number alike faults in their order, which changes when one of them is fixed.
        for wanted in range(
            len(max((it.context.split() for it in self._left), key=len, default=[])), 0, -1
        ):
            self._pair(
                lambda f: (signature(f), place(f)),
                lambda e: (e.signature, e.path),
                partial(_shares_lines, wanted),
            )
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
            fitting = (
                i for i, it in enumerate(entries) if _has_causes(it, finding) and fits(finding, it)
            )
            index = next(fitting, None)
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
        if self.report.settings != self.baseline.settings or (".", None) in self._blind:
            return False
        if not (self.root / entry.path).exists():
            return True
        paths = [entry.path, *entry.files]
        if any(
            path in paths
            and (path != entry.path or function in (None, entry.function) or entry.files)
            for path, function in self._blind
        ):
            return False
        if not self._has_same_macros(entry, paths):
            return False
        # Any unit may hold the caller, or the callee, that the fault needs.
        is_whole = not self._absent and self.gaps <= self._accepted
        if not self.baseline.units:
            return is_whole and fingerprint(self.units) == self.baseline.unit_set_fingerprint
        return is_whole

    def _has_same_macros(self, entry: Entry, paths: list[str]) -> bool:
        """Version 1 does not say, so a reviewed entry stays if macros may switch it off."""
        if entry.macros:
            return entry.macros == self._macros_of(paths)
        is_conditional = _CONDITIONAL.search(read_bytes(str(self.root / entry.path)))
        return not (entry.rationale and is_conditional)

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
                causes=" ".join(finding.evidence.causes),
                context=" ".join(finding.evidence.context),
                files=sorted(map(self.path_of, finding.paths - {finding.location.path})),
                macros=self._macros_of(list(map(self.path_of, finding.paths))),
            )
            for finding, entry in pairs
        ]
        revision = revision_of(self.root) or self.baseline.revision
        return replace(self.baseline, findings=entries + kept, revision=revision)

    def gaps_left(self) -> set[AcceptedGap]:
        """The accepted gaps that are still there, or that this scan could not have shown."""
        is_alike = not self.other_configuration() and not self.report.coverage.out_of_time
        is_whole = is_alike and not self._absent
        return self._accepted & self.gaps if is_whole else self._accepted

    def pinned(self, baseline: Baseline, is_fresh: bool) -> Baseline:
        """A narrower scan does not narrow the pins, or a second `prune` would lose entries."""
        units = sorted(self.units + ([] if is_fresh else self._absent))
        if is_fresh or not self.unseen or baseline.units:
            baseline = replace(baseline, units=units, unit_set_fingerprint=fingerprint(units))
        if is_fresh or not self.unseen:
            baseline.settings = self.report.settings
            baseline.configuration_fingerprint = configuration_fingerprint(self.report)
        return baseline


def _has_causes(entry: Entry, finding: Finding) -> bool:
    """Whether each way in which the fault comes about is known. Version 1 names none."""
    return not entry.causes or Counter(finding.evidence.causes) <= Counter(entry.causes.split())


def _shares_lines(least: int, finding: Finding, entry: Entry) -> bool:
    pairs = zip(finding.evidence.context, entry.context.split(), strict=False)
    return sum(own == known for own, known in pairs) >= least


def _root_of(baseline: Baseline, directory: Path, location: Path) -> Path:
    """Paths start where the first scan ran, which may not be where this one did."""
    paths = sorted({entry.path for entry in baseline.findings}.union(baseline.units))[:50]
    home = location.absolute().parent
    candidates = directory, *directory.parents, home, *home.parents
    return max(candidates, key=lambda root: sum(os.path.exists(root / path) for path in paths))


def apply_baseline(report: Report, baseline: Baseline, location: Path) -> None:
    """Known findings leave `findings`, and so neither show nor gate. Known gaps only show."""
    match = Match(baseline, report, location)
    report.findings, report.baselined = match.new, [finding for finding, _ in match.known]
    match.accept_gaps()
    hints = report.coverage.hints
    if match.other_configuration():
        hints.append(f"{location} was made for {match.other_configuration()}")
    if match.resolved:
        hints.append(
            f"{len(match.resolved)} of the findings in {location} no longer occur; "
            "`fold baseline prune` removes them"
        )
