"""Runs the engine on one entry, and records all that happens at a finding's place."""

import math
import time
from typing import Final, NamedTuple, final

from fold.confirm.documents import absolute
from fold.confirm.project import Project
from fold.detectors.base import Detector
from fold.detectors.registry import all_detectors, detector_named
from fold.engine import events
from fold.engine.analyze import Analyser
from fold.engine.checker import CheckContext
from fold.engine.events import Event
from fold.engine.facts import names
from fold.engine.memory.contents import Loaded
from fold.engine.memory.store import Memory
from fold.engine.records import Observation, TraceStep
from fold.engine.symbolic import terms
from fold.engine.symbolic.rewriting import Assignment, evaluate
from fold.engine.symbolic.solver import Solver
from fold.engine.symbolic.terms import Term
from fold.engine.trace import ORIGIN
from fold.engine.triage.candidates import Verdict
from fold.engine.triage.decisions import Triage
from fold.ir import instructions as ir
from fold.model.finding import Finding
from fold.model.options import AnalysisOptions
from fold.model.profile import Profile

_EXTRA_STEPS: Final = 60_000
_QUERY_FACTOR: Final = 8  # a confirmation may ask harder questions than a scan


class Depth(NamedTuple):
    iterations: int = 0
    calls: int = 0
    until: float = math.inf  # on the monotonic clock


class OutOfTime(BaseException):
    """No `Exception`, which the engine would take for a fault of its own."""


AS_SCANNED: Final = Depth()


class Arrival(NamedTuple):
    """One way to reach the place with the fault."""

    fault: Term
    branches: list[Term]
    assumed: list[Term]  # that earlier operations did not fail
    event: Event | None
    model: Assignment | None = None
    observation: Observation | None = None  # if the detector reports it

    @property
    def conditions(self) -> list[Term]:
        return [*self.assumed, *self.branches, self.fault]


@final
class Probe:
    """Its terms are valid until the next one is made."""

    def __init__(self, project: Project, finding: Finding, entry: str, depth: Depth) -> None:
        self.project = project
        self.finding = finding
        self.entry = project.program.functions[entry]
        self.memory: Memory
        self.solver = Solver(project.per_query_ms * _QUERY_FACTOR)
        self._place = absolute(project.report, finding.location.path), finding.location.line
        self._possible: list[Arrival] = []
        self._reported: list[Arrival] = []
        self._event: Event | None = None
        self._until = depth.until
        # Each `fread`: how many symbols there were before it, and the bytes that it asks for.
        self.item_reads: list[tuple[int, Term]] = []
        options = AnalysisOptions(
            include_latent=finding.evidence.ground == "latent",
            per_query_ms=project.per_query_ms,
            models=project.models,
            unrolled_iterations=depth.iterations,
            inlined_depth=depth.calls,
            extra_steps=_EXTRA_STEPS if depth.calls else 0,
        )
        rule = detector_named(finding.detector)
        self._detector = _fault_detector(finding.detector)
        detectors = [rule] if issubclass(rule, Detector) else []
        analyser = Analyser(project.program, options, detectors, observer=self._attach)
        outcome = analyser.analyse(entry, project.summaries, Profile())
        self.cut_short = "" if outcome.summary.is_complete else outcome.cut_short
        self.reported = self._best_report(outcome.observations)

    def __enter__(self) -> "Probe":
        return self

    def __exit__(self, *_error: object) -> None:
        self.solver.close()

    def _attach(self, memory: Memory, triage: Triage) -> None:
        self.memory = memory
        triage.watchers.append(self._on_report)
        self._faults = self._detector(CheckContext(memory, triage, self._detector.name))
        for kind in _faulty_events(self._detector):
            memory.events.listen(kind, self._on_event)
        memory.events.listen(events.ACCESS, self._on_access)

    def _on_access(self, event: Event) -> None:
        self._mind_the_clock()
        if event.callee.startswith("fread") and event.detail == events.WRITE:
            self.item_reads.append((len(terms.TABLE.symbols), event.terms[1]))

    def _mind_the_clock(self) -> None:
        if time.monotonic() > self._until:
            raise OutOfTime

    def place_of(self, note: TraceStep) -> tuple[str, int]:
        function = self.project.program.functions[note.function]
        return function.path, function.place_of(note.at)[0]

    def _arrival(self, fault: Term) -> Arrival:
        path = self.memory.state.path
        ancestors = set(path.lineage())
        assumed = [
            condition for where, condition in self.memory.journal.assumptions if where in ancestors
        ]
        return Arrival(fault, path.literals(), assumed, self._event)

    def _on_event(self, event: Event) -> None:
        self._event = event
        detector, site = self.finding.detector, self.memory.position.site
        here = site.inner[-1] if site.inner else site.step("", "")
        if detector == "leak" or self.place_of(here) == self._place:
            fault = getattr(self._faults, f"fault_{event.kind}")(event)
            if self.memory.state.path.decide(fault) is not False:
                self._possible.append(self._arrival(fault))

    def _on_report(self, observation: Observation, verdict: Verdict) -> None:
        if self.place_of(observation.fault) == self._place:
            arrival = self._arrival(verdict.condition)
            model = verdict.model
            # A use that is tested too late lies before the assumptions that followed from it.
            self._reported.append(
                arrival._replace(
                    branches=[branch for branch in arrival.branches if evaluate(branch, model)],
                    assumed=[known for known in arrival.assumed if evaluate(known, model)],
                    model=model,
                    observation=observation,
                )
            )

    def _best_report(self, standing: list[Observation]) -> Arrival | None:
        """One place can have several causes. An iteration that was run again does not stand."""
        report = self.project.report
        origins = [step for step in self.finding.trace if step.kind == ORIGIN][:1]
        causes = [(absolute(report, step.path), step.line) for step in origins]
        found = [a for a in self._reported if any(a.observation is kept for kept in standing)]
        same = [a for a in found if a.observation and self.place_of(a.observation.cause) in causes]
        return next(iter(same or found), None)

    def feasible(self) -> tuple[Arrival | None, bool]:
        """A way to the fault, if there is one, and whether the solver gave up on any."""
        gave_up = False
        # Those first that a harness could cause, so that it is not made to.
        for arrival in sorted(self._possible, key=rests_on_caller, reverse=True):
            self._mind_the_clock()
            answer = self.solver.solve(arrival.conditions)
            if answer.model is not None:
                return arrival._replace(model=answer.model), gave_up
            gave_up |= not answer.impossible
        return None, gave_up

    @property
    def is_hazard_blind(self) -> bool:
        """The detector reports what the hazard's condition excludes, so that refutes nothing."""
        return self.reported is not None and self.feasible() == (None, False)

    def blind_spot(self) -> str:
        """Why the fault could be there although no way to it was seen."""
        project, place = self.project, self.finding.location
        homes = project.functions_at(place.path, place.line, place.function)
        unfollowed = self.memory.journal.unfollowed
        symbols = {home.symbol for home in homes}
        if self._detector.companion is not None and self.finding.evidence.ground is None:
            return "the fault lies in the shape of the code, and no run need show it on this line"
        if self.cut_short:
            return f"the analysis was cut short: {self.cut_short}"
        if symbols.intersection(project.reachable(unfollowed - {self.entry.symbol})):
            return f"a call on the way to `{place.function}` was not followed"
        if not symbols.intersection(project.reachable([self.entry.symbol])):
            return f"no call in sight leads from `{self.entry.name}` to `{place.function}`"
        if "" in unfollowed and self.entry.symbol not in symbols:
            return "a call through a pointer was not followed"
        for home in homes:
            for step in home.body.instructions():
                if type(step) is ir.Opaque and home.place_of(step.at)[0] == place.line:
                    return f"the line holds something that is not modelled: {step.reason}"
        if self._detector.needs_every_step:
            if unfollowed:
                return "a call was not followed, and may bear on it"
            if any(symbol.sources == terms.COUNTER for symbol in terms.TABLE.symbols):
                return "a loop runs for more iterations than were unrolled"
        return ""


def _fault_detector(name: str) -> type[Detector]:
    detector = detector_named(detector_named(name).confirmed_as or name)
    return detector if issubclass(detector, Detector) else Detector


def _faulty_events(detector: type[Detector]) -> list[str]:
    return [kind for kind in events.KINDS if hasattr(detector, f"fault_{kind}")]


def has_fault_condition(name: str) -> bool:
    return name in all_detectors() and bool(_faulty_events(_fault_detector(name)))


def is_at_return(arrival: Arrival | None) -> bool:
    return bool(arrival and arrival.event and arrival.event.kind == events.RETURN)


def rests_on_caller(arrival: Arrival) -> bool:
    """Whether the fault needs a value that only a caller could supply."""
    observation = arrival.observation
    if observation is None:  # then nothing says that callers may pick the way there as they like
        outside = terms.FROM_CALLER | terms.PRESUMED
        return any(part.sources & outside for part in (arrival.fault, *arrival.branches))
    is_own = observation.ground not in ("contradiction", "latent")
    return not is_own and bool(arrival.fault.sources & terms.FROM_CALLER)


def admits_bad_bytes(arrival: Arrival | None) -> bool:
    """Whether the function's own test admits a bad value that is made of a buffer's bytes."""
    if arrival is None or arrival.observation is None:
        return False
    symbols = terms.symbols_in(arrival.fault.symbols)
    has_bytes = any(
        type(it.info) is Loaded and it.info.kind.size == 1 and names.is_element(it.name)
        for it in symbols
    )
    is_admitted = arrival.observation.ground == "contradiction"
    return is_admitted and has_bytes and not any(it.is_pointer for it in symbols)
