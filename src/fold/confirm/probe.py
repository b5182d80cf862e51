"""Runs the engine on one entry, and records all that happens at a finding's place."""

import math
import time
from collections.abc import Callable
from typing import Final, NamedTuple, final

from fold.confirm.documents import absolute
from fold.confirm.hazards import HAZARDS, NEED_EVERY_STEP
from fold.confirm.project import Project
from fold.detectors.base import Detector
from fold.detectors.registry import detector_named
from fold.engine import events, terms
from fold.engine.analysis import Analyser, Listener
from fold.engine.events import Event
from fold.engine.machine import Machine
from fold.engine.notes import Note
from fold.engine.policy import Verdict
from fold.engine.reporting import Observation, Reporter
from fold.engine.rewriting import Model, evaluate
from fold.engine.sites import ORIGIN
from fold.engine.solver import Solver
from fold.engine.terms import Term
from fold.ir import instructions as ir
from fold.model.finding import Finding
from fold.model.options import AnalysisOptions
from fold.model.profile import Profile

_EXTRA_STEPS: Final = 60_000
_QUERY_FACTOR: Final = 8  # a confirmation may ask harder questions than a scan


class Depth(NamedTuple):
    turns: int = 0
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
    model: Model | None = None
    observation: Observation | None = None  # if the detector reports it

    @property
    def conditions(self) -> list[Term]:
        return [*self.assumed, *self.branches, self.fault]


@final
class Probe:
    """Its terms are valid until the next one is made."""

    name = "confirm"

    def __init__(self, project: Project, finding: Finding, entry: str, depth: Depth) -> None:
        self.project = project
        self.finding = finding
        self.entry = project.program.functions[entry]
        self.machine: Machine
        self.solver = Solver(project.per_query_ms * _QUERY_FACTOR)
        self._place = absolute(project.report, finding.location.path), finding.location.line
        self._possible: list[Arrival] = []
        self._reported: list[Arrival] = []
        self._event: Event | None = None
        self._until = depth.until
        options = AnalysisOptions(
            include_latent=finding.evidence.ground == "latent",
            per_query_ms=project.per_query_ms,
            models=project.models,
            unrolled_turns=depth.turns,
            inlined_depth=depth.calls,
            extra_steps=_EXTRA_STEPS if depth.calls else 0,
        )
        rule = detector_named(finding.detector)
        listeners: list[Callable[[Reporter], Listener]] = [self._attach]
        listeners += [rule] if issubclass(rule, Detector) else []
        analyser = Analyser(project.program, options, listeners)
        outcome = analyser.analyse(entry, project.summaries, Profile())
        self.cut_short = "" if outcome.summary.is_complete else outcome.cut_short
        self.reported = self._best_report(outcome.observations)

    def __enter__(self) -> "Probe":
        return self

    def __exit__(self, *_error: object) -> None:
        self.solver.close()

    def _attach(self, reporter: Reporter) -> "Probe":
        self.machine = reporter.machine
        reporter.watchers.append(self._on_report)
        for kind in HAZARDS[self.finding.detector]:
            self.machine.listeners[kind].append(self._on_event)
        self.machine.listeners[events.ACCESS].append(self._mind_the_clock)
        return self

    def _mind_the_clock(self, _event: Event | None = None) -> None:
        if time.monotonic() > self._until:
            raise OutOfTime

    def place_of(self, note: Note) -> tuple[str, int]:
        function = self.project.program.functions[note.function]
        return function.path, function.place_of(note.at)[0]

    def _arrival(self, fault: Term) -> Arrival:
        path = self.machine.state.path
        ancestors = set(path.lineage())
        assumed = [condition for where, condition in self.machine.assumptions if where in ancestors]
        return Arrival(fault, path.literals(), assumed, self._event)

    def _on_event(self, event: Event) -> None:
        self._event = event
        detector, site = self.finding.detector, self.machine.site
        here = site.inner[-1] if site.inner else site.note("", "")
        if detector == "leak" or self.place_of(here) == self._place:
            fault = HAZARDS[detector][event.kind](self.machine, event)
            if self.machine.state.path.decide(fault) is not False:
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
        """One place can have several causes. A loop's turn that was run again does not stand."""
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
        unfollowed = self.machine.unfollowed
        symbols = {home.symbol for home in homes}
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
        if self.finding.detector in NEED_EVERY_STEP:
            if unfollowed:
                return "a call was not followed, and may bear on it"
            if any(symbol.origin == terms.COUNTER for symbol in terms.TABLE.symbols):
                return "a loop runs for more turns than were unrolled"
        return ""


def is_at_return(arrival: Arrival | None) -> bool:
    return bool(arrival and arrival.event and arrival.event.kind == events.RETURN)


def rests_on_caller(arrival: Arrival) -> bool:
    """Whether the fault needs a value that only a caller could supply."""
    observation = arrival.observation
    if observation is None:  # then nothing says that callers may pick the way there as they like
        outside = terms.INPUT | terms.PRESUMED
        return any(part.origin & outside for part in (arrival.fault, *arrival.branches))
    is_own = observation.ground not in ("contradiction", "latent")
    return not is_own and bool(arrival.fault.origin & terms.INPUT)
