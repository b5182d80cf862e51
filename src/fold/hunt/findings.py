"""Turns witnesses into findings, or into the confirmation of what the scan has found."""

import itertools
import os
from collections import Counter
from collections.abc import Callable
from typing import Final, final

from msgspec.structs import replace

from fold.confirm.crashes import Frame
from fold.confirm.prepare import statement_around
from fold.detectors.registry import all_detectors
from fold.hunt.faults import ABORT, CRASH, STACK_OVERFLOW, UNDEFINED, bare
from fold.hunt.triage import Witness
from fold.model.finding import Evidence, Finding, Location, Severity, Step
from fold.model.ids import fact_id, stable_id
from fold.pipeline.results.fingerprints import add_fingerprints
from fold.system.sources import Sources, shown_path

_CONSEQUENCES: Final = {
    "oob": "makes this {access} go out of bounds",
    "uaf": "makes this {access} use memory that was released",
    "double-free": "has a block released a second time here",
    "bad-free": "has a block released here in a way that it was not allocated",
    "null-deref": "makes this {access} go through a null pointer",
    "unchecked-alloc": "makes a large allocation fail, and its null result is used here",
    "div-by-zero": "makes this divisor zero",
    "overflow": "makes this signed arithmetic overflow",
    "uninit": "makes this use a value that was never set",
    "leak": "leaks the block that is allocated here",
    ABORT: "makes the program abort here",
    STACK_OVERFLOW: "makes this recursion exhaust the stack",
}
_CWES: Final = {ABORT: 617, STACK_OVERFLOW: 674, UNDEFINED: 758}
_LESS_HARMFUL: Final = ("leak", "unchecked-alloc", CRASH)
_SAME_FAULT: Final = {"unchecked-alloc": "null-deref", "double-free": "uaf"}
_MOST_CALLS: Final = 12


@final
class FindingMaker:
    def __init__(self, is_own: Callable[[str], bool], severities: dict[str, Severity]) -> None:
        self._is_own = is_own
        self._severities = severities
        self._sources = Sources()
        self._seen: Counter[str] = Counter()

    def make(self, witness: Witness, user: str) -> Finding:
        """Its ID rests on nothing that depends on the input or the entry."""
        fault, place = witness.fault, self._location(witness.frames[0])
        rule = all_detectors().get(fault.detector)
        subject = "".join(self._sources.line(place.path, place.line).split())
        identity = stable_id(fault.detector, os.path.basename(place.path), place.function, subject)
        self._seen[identity + user] += 1
        usual: Severity = "warning" if fault.detector in _LESS_HARMFUL else "error"
        consequence = _consequence(witness)
        finding = Finding(
            stable_id(identity, user, self._seen[identity + user]),
            fault.detector,
            rule.cwe if rule else _CWES.get(fault.kind, _CWES.get(fault.detector)),
            self._severities.get(fault.detector) or fault.severity or usual,
            "concrete-witness",
            "source",
            "clang",
            f"some input {consequence}",
            place,
            [*self._steps(witness), place.as_step(f"the input {consequence}", "fault")],
            evidence=Evidence(facts=[fact_id("operation", identity, user)]),
        )
        add_fingerprints(finding, self._sources)
        return finding

    def _location(self, frame: Frame) -> Location:
        column = self._sources.column(frame.path, frame.line, frame.column)
        return Location(shown_path(frame.path), frame.line, column, bare(frame.function))

    def _steps(self, witness: Witness) -> list[Step]:
        steps = []
        for message, stack in witness.fault.origins.items():
            own = [it for it in stack if self._is_own(it.path)]
            steps += [self._location(it).as_step(message, "step") for it in own[:1]]
        frames = list(dict.fromkeys(witness.frames))[: _MOST_CALLS + 1]
        calls = [
            self._location(outer).as_step(f"`{bare(inner.function)}` is called here", "call")
            for inner, outer in itertools.pairwise(frames)
        ]
        return steps + calls[::-1] * (witness.fault.kind != STACK_OVERFLOW)


def _consequence(witness: Witness) -> str:
    fault = witness.fault
    if fault.starved and fault.detector == "unchecked-alloc":
        return "has the null result of a failed allocation used here"
    if fault.kind == ABORT and fault.detail:
        return f"makes the assertion `{fault.detail}` fail"
    text = _CONSEQUENCES.get(fault.detector) or _CONSEQUENCES.get(fault.kind)
    return text.format(access=fault.detail or "access") if text else f"leads to this: {fault.kind}"


def predicted(crash: Finding, witness: Witness, scanned: list[Finding]) -> Finding | None:
    """The scan's finding of the same fault, else its suspect."""
    same = [
        it
        for it in scanned
        if _SAME_FAULT.get(it.detector, it.detector)
        == _SAME_FAULT.get(crash.detector, crash.detector)
        if (
            _is_same_leak(it, witness)
            if it.detector == "leak"
            else _is_same_place(it, crash, witness)
        )
    ]
    return min(same, key=lambda it: it.evidence.suppressed_by is not None, default=None)


def _is_same_place(finding: Finding, crash: Finding, witness: Witness) -> bool:
    """In a helper, the fault that one caller leads to says nothing of another's."""
    callers = {bare(it.function).rpartition("::")[2] for it in witness.fault.stack}
    for call in (it for it in finding.trace[-2:-1] if it.kind == "call"):
        if call.function.rpartition("::")[2] not in callers:
            return False
    if finding.location.path != crash.location.path:
        return False
    first, last = statement_around(finding.location.path, finding.location.line)
    return first <= crash.location.line <= last


def _is_same_leak(finding: Finding, witness: Witness) -> bool:
    """The block is acquired by the same call, on the way through the function that loses it."""
    places = {(shown_path(it.path), it.line) for it in witness.fault.stack if it.path}
    origin = next((it for it in finding.trace if it.kind == "origin"), None)
    steps = itertools.takewhile(lambda it: it is not origin, finding.trace)
    way = [*(it for it in steps if it.kind == "call"), origin] if origin else []
    return bool(way) and all((it.path, it.line) in places for it in way)


def promoted(suspect: Finding, crash: Finding) -> Finding:
    """A suspect gives its trace, if it has one. All else must not depend on the scan's doubts."""
    return replace(crash, trace=suspect.trace if suspect.trace[1:] else crash.trace)
