"""The report as people read it: one finding for each cause, and the worst first.

IDs, comments, baselines and confirmation work on the sites, which `Report.by_site` gives back.
"""

import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Final, final

from msgspec.structs import replace

from fold.model.finding import SEVERITIES, Finding, Location, Report
from fold.model.paths import is_auxiliary

_UNCHECKED: Final = ("unchecked-alloc", "null-deref")


@final
class Layout:
    """Tells a project's product from its tests and examples, wherever it is checked out."""

    def __init__(self, units: Iterable[str], directory: str = "") -> None:
        self._directory = directory or os.getcwd()
        paths = list(units)
        folders = [self._parts(path)[:-1] for path in paths]
        self._root = folders[0] if folders else ()
        for folder in folders:
            self._root = self._root[: _shared(self._root, folder)]
        # Whoever scans only `test.c` means it.
        self._has_product = not all(map(self._is_named_auxiliary, paths))

    def _parts(self, path: str) -> tuple[str, ...]:
        return PurePath(os.path.normpath(os.path.join(self._directory, path))).parts

    def is_auxiliary(self, path: str) -> bool:
        return self._has_product and self._is_named_auxiliary(path)

    def _is_named_auxiliary(self, path: str) -> bool:
        parts = self._parts(path)
        return is_auxiliary("/".join(parts[_shared(parts, self._root) :]))

    def place_to_fix(self, finding: Finding) -> Location:
        """A test that hands the product a result which it has not checked is at fault itself.

        So is a function whose own check of a limit is too weak for the helper that it calls.
        """
        if finding.trace and (finding.detector, finding.evidence.ground) == (
            "oob",
            "contradiction",
        ):
            last = max(
                (at for at, it in enumerate(finding.trace) if it.kind == "origin"), default=0
            )
            caller = finding.trace[last].function
            calls = [
                it for it in finding.trace[last:] if it.kind == "call" and it.function == caller
            ]
            return (
                calls[-1].place
                if calls and caller != finding.location.function
                else finding.location
            )
        if finding.detector not in _UNCHECKED or finding.evidence.ground != "fallible-call":
            return finding.location
        origin = next((it for it in finding.trace if it.kind == "origin"), None)
        if origin is None or not self.is_auxiliary(finding.trace[0].path):
            return finding.location
        later = finding.trace[finding.trace.index(origin) :]
        calls = [it for it in later if it.kind == "call" and self.is_auxiliary(it.path)]
        if not calls or self.is_auxiliary(finding.location.path):
            return finding.location
        return calls[-1].place


def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    pairs = zip(first, second, strict=False)
    return len(list(itertools.takewhile(lambda it: it[0] == it[1], pairs)))


def grouped(report: Report) -> Report:
    report = report.by_site()
    layout = Layout(report.scanned, report.directory)

    def rank(finding: Finding) -> tuple[object, ...]:
        place, state = finding.location, (finding.confirmation or {}).get("state")
        harm = -SEVERITIES.index(finding.severity), layout.is_auxiliary(place.path)
        doubt = state != "concrete-witness", state == "refuted"
        return *harm, *doubt, place.path, place.line, place.column

    def merged(findings: list[Finding]) -> list[Finding]:
        moved = (_moved(it, layout.place_to_fix(it)) for it in findings)
        groups = [[it] for it in sorted(moved, key=rank)]
        return [_as_one(it) for it in _gather(_gather(groups, _cause_of), _line_of)]

    return replace(report, findings=merged(report.findings), baselined=merged(report.baselined))


def _moved(finding: Finding, place: Location) -> Finding:
    if place == finding.location:
        return finding
    evidence = replace(finding.evidence, fault=finding.location)
    return replace(finding, location=place, evidence=evidence)


def _cause_of(finding: Finding) -> object:
    return finding.evidence.group


def _line_of(finding: Finding) -> object:
    """Copies and suspects stay apart, and so do the lanes, whose agreement is evidence."""
    place, evidence = finding.location, finding.evidence
    if not place.line or evidence.bodies or evidence.suppressed_by:
        return None
    program = evidence.binary.path if evidence.binary else ""
    return finding.detector, finding.backend, program, place.path, place.line


def _gather(groups: list[list[Finding]], key: Callable[[Finding], object]) -> list[list[Finding]]:
    """Joins the groups whose first findings have one key. No key joins nothing."""
    joined: dict[object, list[Finding]] = defaultdict(list)
    for index, group in enumerate(groups):
        joined[key(group[0]) or index] += group
    return list(joined.values())


def _as_one(group: list[Finding]) -> Finding:
    first, *others = group
    if not others:
        return first
    sites = [_site_of(it, first.location) for it in others]
    return replace(first, related=first.related + sites, merged=others)


def _site_of(finding: Finding, shown: Location) -> Location:
    """Its own place or, if that is the one shown already, where its way there starts."""
    place = finding.location
    is_shown = (place.path, place.line) == (shown.path, shown.line)
    return finding.trace[0].place if is_shown and finding.trace else place
