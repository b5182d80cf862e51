"""Turns what the detectors observed into findings with places, IDs and evidence."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Final

from fold.detectors.registry import detector_named
from fold.engine.records import Observation, TraceStep
from fold.ir.program import Program
from fold.model.finding import Confidence, Evidence, Finding, Location, Severity, Step
from fold.model.ids import fact_id, stable_id
from fold.system.sources import Sources, shown_path

# Where both are found at one place, they are one fault, and the first says more.
_OUTRANKS: Final = {"null-deref": "unchecked-alloc", "double-free": "uaf", "oob": "uninit"}


def by_place(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda it: (it.location.path, it.location.line, it.location.column))


def without_explained(findings: list[Finding]) -> list[Finding]:
    """One fault gives one finding, that of the detector which says most about it."""
    explained = {
        (name, finding.location.path, finding.location.line)
        for finding in findings
        for name in detector_named(finding.detector).explains
    }
    return [
        it for it in findings if (it.detector, it.location.path, it.location.line) not in explained
    ]


def doubt_about(found: Observation, program: Program, degraded: Collection[str]) -> str:
    """Why a fault in C or C++ is not proved, though the solver has found a path to it."""
    if any(all(it in degraded for it in program.units[symbol]) for symbol in found.functions):
        return "its path runs through a unit with errors; mend those first"
    if not found.is_way_modelled:
        return "the way to it depends on code or memory out of sight; try `fold fuzz`"
    return ""


class FindingMaker:
    """Other lanes subclass it, with their own provenance and places."""

    backend = "source"
    lane = "clang"
    counts_bytes = True  # in its columns

    def __init__(self, program: Program, sources: Sources, severities: dict[str, Severity]) -> None:
        self._program = program
        self._sources = sources
        self._severities = severities

    def make(self, observations: list[Observation]) -> list[Finding]:
        findings: list[Finding] = []
        seen: Counter[tuple[str, ...]] = Counter()
        suspects = sorted((it for it in observations if it.suppressed_by), key=self._order)
        for observation in (
            self._distinct([it for it in observations if not it.suppressed_by]) + suspects
        ):
            finding = self._finding(observation)
            cause = self._program.heads[observation.cause.function]
            place = os.path.basename(finding.location.path), finding.location.function
            identity = finding.detector, *place, observation.subject, cause.name
            seen[identity] += 1
            finding.id = stable_id(*identity, seen[identity])
            findings.append(finding)
        return findings

    def _place(self, note: TraceStep) -> tuple[str, int, int]:
        function = self._program.heads[note.function]
        return function.path, *function.place_of(note.at)

    def _order(self, found: Observation) -> tuple[object, ...]:
        place, cause = self._place(found.fault), self._place(found.cause)
        return place, found.detector, cause, not found.is_proved, len(found.trace), found.root

    def _distinct(self, observations: list[Observation]) -> list[Observation]:
        """In order of place. Of those with one fault and one cause, the shortest trace is kept."""
        real = {(self._place(o.fault), o.detector) for o in observations if o.ground != "latent"}
        outranked = {(place, _OUTRANKS.get(detector)) for place, detector in real}
        kept: dict[object, Observation] = {}
        for found in sorted(observations, key=self._order):
            key = self._place(found.fault), found.detector
            if key not in outranked and (found.ground != "latent" or key not in real):
                kept.setdefault((key, self._place(found.cause)), found)
        return list(kept.values())

    def _step(self, note: TraceStep) -> Step:
        path, line, column = self._place(note)
        name = self._program.heads[note.function].name
        column = self._sources.column(path, line, column) if self.counts_bytes else max(column, 1)
        return Step(shown_path(path), line, column, name, note.message, note.kind)

    def _finding(self, found: Observation) -> Finding:
        detector = detector_named(found.detector)
        confidence: Confidence = (
            "proved" if found.is_proved and found.ground != "latent" else "heuristic"
        )
        trace = [self._step(note) for note in (*found.trace, found.fault)]
        fault, exits = trace[-1], [self._step(note) for note, _ in found.exits]
        shared_units = set.intersection(*(set(self._program.units[it]) for it in found.functions))
        facts = [fact_id(step.kind, step.function, step.message) for step in trace[:-1]]
        facts.append(fact_id("operation", fault.function, found.detector, found.subject))
        leader = self._step(found.leader) if found.leader else None
        severity = self._severities.get(found.detector) or detector.severity(confidence)
        return Finding(
            id="",
            detector=found.detector,
            cwe=detector.cwe,
            severity="note" if found.suppressed_by else severity,
            confidence=confidence,
            backend=self.backend,
            lane=self.lane,
            message=found.message,
            location=Location(fault.path, fault.line, fault.column, fault.function),
            trace=trace,
            related=[Location(it.path, it.line, it.column, it.function) for it in exits[1:]],
            evidence=Evidence(
                found.ground,
                found.values,
                not shared_units,
                list(dict.fromkeys(facts)),
                found.precondition,
                causes=[test for _, test in found.exits],
                suppressed_by=found.suppressed_by,
                rests_on=found.rests_on,
                group=stable_id(found.detector, leader.place) if leader else None,
            ),
        )
