"""Findings in a binary: each has an address, and a source line too where DWARF gives one."""

import os
from collections import Counter
from typing import Final, final

from fold.detectors.registry import detector_named
from fold.detectors.security.binary.dangerous_call import DangerousCall
from fold.detectors.security.binary.hardening import Hardening
from fold.engine.records import Observation, TraceStep
from fold.engine.trace import BRANCH
from fold.ir.program import Program
from fold.model.finding import BinaryPlace, Confidence, Evidence, Finding, Location, Severity, Step
from fold.model.ids import fact_id, stable_id
from fold.pipeline.lanes.binary.tasks import Extracted
from fold.pipeline.results.findings import FindingMaker
from fold.system.sources import Sources, shown_path

BACKEND: Final = "binary"
LIFTED, METADATA, RADARE = "ghidra-pcode", "lief-metadata", "r2-heuristic"


@final
class Places:
    """Also gives IDs. An address moves with every build, so it is no part of one."""

    def __init__(self, extracted: Extracted) -> None:
        self._image, self._lines = extracted.image, extracted.lines
        self._branches = extracted.code.branches if extracted.code else {}
        self.path = shown_path(self._image.path)
        self._seen: Counter[tuple[str, ...]] = Counter()

    def location(self, address: int, function: str) -> Location:
        place = self._lines.place(address + self._image.slide)
        function = self._lines.inlined_at(address + self._image.slide) or function
        # The binary chooses this path, and a device or a pipe would never end if it were read.
        if place is None or (os.path.exists(place.path) and not os.path.isfile(place.path)):
            return Location(self.path, 0, 0, function, address)
        return Location(shown_path(place.path), place.line, place.column or 1, function, address)

    def branch(self, function: int, address: int, holds: bool) -> str:
        """What a step says of a decision, since the code has no text for its condition."""
        from fold.frontends.binary.encodings import instructions_before

        code = "; ".join(instructions_before(self._image, function, address))
        subject, ways = f"`{code}`" if code else "this instruction", self._branches.get(address)
        if ways is None or address in ways:
            return f"the outcome of {subject} matters here"
        return f"assuming {subject} goes on at {ways[holds]:#x}"

    def name(self, function: int) -> str:
        return self._image.name_of(function + self._image.slide)

    def evidence(self, function: int | None, address: int | None) -> BinaryPlace:
        return BinaryPlace(self.path, self._image.format, self._image.machine, function, address)

    def identify(self, finding: Finding, subject: str = "") -> Finding:
        holder = finding.evidence.binary and finding.evidence.binary.function_address
        is_inlined = self._lines.inlined_at((finding.location.address or 0) + self._image.slide)
        is_lifted = holder and (is_inlined or finding.lane == LIFTED)
        name = self.name(holder) if holder and is_lifted else finding.location.function
        named = "" if name.startswith(("sub_", "fcn.")) else name
        identity = finding.detector, BACKEND, os.path.basename(self.path), named, subject
        self._seen[identity] += 1
        finding.id = stable_id(*identity, self._seen[identity])
        return finding


@final
class LiftedFindings(FindingMaker):
    backend = BACKEND
    lane = LIFTED

    def __init__(
        self, program: Program, sources: Sources, severities: dict[str, Severity], places: Places
    ) -> None:
        super().__init__(program, sources, severities)
        self._places = places

    def make(self, observations: list[Observation]) -> list[Finding]:
        """An optimizer copies code, so the ways from one function to a fault are one finding."""
        kept: dict[object, Finding] = {}
        for finding in super().make(observations):
            start, fault = finding.trace[0], finding.trace[-1]
            rule = finding.detector, finding.evidence.suppressed_by
            # Blocks that are lost share the way out, and each is a fault of its own.
            cause = start.line or start.address if finding.detector == "leak" else start.function
            kept.setdefault((rule, fault.path, fault.line or fault.address, cause), finding)
        return [self._places.identify(finding) for finding in kept.values()]

    def _step(self, note: TraceStep) -> Step:
        function, address, message = (
            self._program.heads[note.function],
            self._place(note)[1],
            note.message,
        )
        if note.kind == BRANCH:
            message = self._places.branch(function.line, address, message.endswith("true"))
        return self._places.location(address, function.name).as_step(message, note.kind)

    def _finding(self, found: Observation) -> Finding:
        finding = super()._finding(found)
        finding.location.address = address = finding.trace[-1].address
        function = self._program.functions[found.fault.function]
        finding.evidence.binary = self._places.evidence(function.line, address)
        return finding


@final
class Notes:
    """Findings that need no engine."""

    def __init__(
        self, extracted: Extracted, severities: dict[str, Severity], places: Places
    ) -> None:
        self._extracted = extracted
        self._severities = severities
        self._places = places

    def _note(
        self, name: str, lane: str, message: str, place: Location, evidence: Evidence
    ) -> Finding:
        rule, subject = detector_named(name), "".join(evidence.values.values())
        confidence: Confidence = "heuristic" if lane == RADARE else "syntactic"
        severity = self._severities.get(name) or rule.severity(confidence)
        evidence.facts = [fact_id("operation", place.function, name, subject)]
        finding = Finding(
            "",
            name,
            rule.cwe,
            severity,
            confidence,
            BACKEND,
            lane,
            message,
            place,
            evidence=evidence,
        )
        return self._places.identify(finding, subject)

    def hardening(self) -> list[Finding]:
        image, places = self._extracted.image, self._places
        return [
            self._note(
                Hardening.name,
                METADATA,
                Hardening.message(image.format, mitigation),
                Location(places.path, 0, 0, ""),
                Evidence(values={"mitigation": mitigation}, binary=places.evidence(None, None)),
            )
            for mitigation, is_present in image.mitigations.items()
            if not is_present
        ]

    def dangerous_calls(self) -> list[Finding]:
        code, survey, places = self._extracted.code, self._extracted.survey, self._places
        sites = {
            site.address: (
                LIFTED,
                site.function,
                places.name(site.function),
                site.callee,
                site.literals,
            )
            for site in (code.calls if code else ())
        }
        for function, address, callee, text in survey.calls if survey else ():
            if survey and (code is None or function + self._extracted.image.slide in code.skipped):
                # The string may be any argument: enough for a format, not to clear a call.
                literals: tuple[bytes | None, ...] = (text, text) if "scanf" in callee else ()
                name = survey.functions.get(function, "")
                sites.setdefault(address, (RADARE, function, name, callee, literals))
        found = []
        for address, (lane, function, name, callee, literals) in sorted(sites.items()):
            message = DangerousCall.message(callee, literals)
            if message is not None:
                evidence = Evidence(
                    values={"callee": callee}, binary=places.evidence(function, address)
                )
                place = places.location(address, name)
                found.append(self._note(DangerousCall.name, lane, message, place, evidence))
        return found
