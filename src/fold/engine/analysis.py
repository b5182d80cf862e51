"""Analyses one function: a pure function of the program, its callees' summaries and the options."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Final, Protocol, final

from msgspec import Struct, field

from fold.engine import events, terms
from fold.engine.calls import Calls
from fold.engine.contents import LONGEST_STRING, Unknown, fresh
from fold.engine.events import Event
from fold.engine.executor import Executor
from fold.engine.library import inputs
from fold.engine.library.table import Library
from fold.engine.machine import TYPE_NUMBER, Machine
from fold.engine.policy import Policy
from fold.engine.proofs.study import Clue, Student, Study
from fold.engine.proofs.walker import TooHard
from fold.engine.reporting import Observation, Reporter
from fold.engine.solver import Solver
from fold.engine.state import merge
from fold.engine.summarize import ObligationLog, Summarizer
from fold.engine.summary import Summary
from fold.engine.terms import Term
from fold.ir.cfg import Graph
from fold.ir.program import Function, Program
from fold.ir.types import scalar
from fold.model.options import AnalysisOptions, UserModel
from fold.model.profile import Profile

INTERNAL_ERROR: Final = "internal error"

_MOST_GRAPHS: Final = 1000
_STEPS_PER_INSTRUCTION: Final = 12
_LEAST_STEPS: Final = 40_000
_FUZZ_ENTRY: Final = UserModel("LLVMFuzzerTestOneInput", "entry", argument=1, length=2)


class Listener(Protocol):
    """A detector. It hears the events for which it has a method `on_KIND`."""

    name: str


class Outcome(Struct, array_like=True):
    symbol: str
    summary: Summary
    observations: list[Observation]
    cut_short: str = ""  # why, if it was
    unknown_calls: int = 0
    solver_unknown: int = 0
    clues: dict[str, list[Clue]] = field(default_factory=dict)  # per rule


@final
class Analyser:
    def __init__(
        self,
        program: Program,
        options: AnalysisOptions,
        detectors: Sequence[Callable[[Reporter], Listener]],
        is_profiled: bool = False,
        students: Sequence[Student] = (),
    ) -> None:
        self.students = students
        self.program = program
        self.options = options
        self.detectors = detectors
        self.is_profiled = is_profiled
        self._library = Library(options.models)
        self._graphs: dict[str, Graph] = {}

    def analyse(self, symbol: str, summaries: Mapping[str, Summary], profile: Profile) -> Outcome:
        function = self.program.functions[symbol]
        outcome = Outcome(symbol, Summary(0, is_complete=False), [])
        given_up = profile.solver.get("unknown", 0)
        if self.detectors:
            outcome = self._execute(function, summaries, profile)
        if self.students:
            self._study(function, outcome, profile)
        outcome.solver_unknown = profile.solver.get("unknown", 0) - given_up
        if len(self._graphs) > _MOST_GRAPHS:
            self._graphs.clear()
        return outcome

    def _study(self, function: Function, outcome: Outcome, profile: Profile) -> None:
        terms.start_afresh()
        solver = Solver(self.options.per_query_ms)
        study = Study(self.program, function, solver, self.options.detectors)
        for student in self.students:
            started = time.process_time() - solver.seconds
            try:
                if clues := student.clues(study):
                    outcome.clues[student.name] = clues
            except TooHard as obstacle:
                outcome.cut_short = outcome.cut_short or f"for `{student.name}`, {obstacle}"
            except Exception as error:  # shown to the user; the other rules still run
                outcome.cut_short = f"{INTERNAL_ERROR}: {type(error).__name__}: {error}"
            spent = time.process_time() - solver.seconds - started
            profile.absorb(Profile(detectors={student.name: spent}))
        solver.close()
        profile.absorb(Profile(phases={"solver": solver.seconds}, solver=dict(solver.counts)))

    def _execute(
        self, function: Function, summaries: Mapping[str, Summary], profile: Profile
    ) -> Outcome:
        started, charged = time.process_time(), sum(profile.detectors.values())
        terms.start_afresh()
        machine = Machine(self.program, function)
        machine.unrolled_turns = self.options.unrolled_turns
        machine.inlined_depth = self.options.inlined_depth
        size = sum(len(block.instructions) + 1 for block in function.body.blocks)
        steps = _LEAST_STEPS + _STEPS_PER_INSTRUCTION * size + self.options.extra_steps
        executor = Executor(machine, self._graphs, steps)
        calls = Calls(executor, self._library, summaries)
        solver = Solver(self.options.per_query_ms)
        policy = Policy(machine, solver, self.options.include_latent)
        reporter = Reporter(machine, policy, calls.reported_by_callees)
        executor.checkpoints.append(reporter.checkpoint)
        for make in self.detectors:
            self._subscribe(make(reporter), machine, solver, profile)
        log = ObligationLog(machine)
        outcome = Outcome(function.symbol, Summary(0, is_complete=False), reporter.observations)
        try:
            parameters = machine.parameters = self._parameters(machine, function)
            finished = executor.run(machine.frame, parameters, [])
            for state in finished.throws:
                machine.state = state
                machine.announce(
                    events.UNWIND, (machine.load(machine.exception_type, TYPE_NUMBER),)
                )
            final = merge(finished.returns, [0]) if finished.returns else None
            summarizer = Summarizer(machine, parameters, executor.work)
            outcome.summary = summarizer.finish(final, bool(function.body.result), log)
            outcome.summary.may_throw = calls.may_throw or machine.globals_changed
            if policy.ran_out:
                outcome.cut_short = "it needs too many solver queries"
        except terms.OutOfSteps:
            outcome.cut_short = "it needs too many steps"
        except Exception as error:  # shown to the user; the other functions are still analysed
            outcome.cut_short = f"{INTERNAL_ERROR}: {type(error).__name__}: {error}"
        finally:
            solver.close()
            executor.close()
        own = [
            (found.detector, found.chain)
            for found in reporter.observations
            if found.ground != "latent"
        ]
        outcome.summary.reported = sorted({*own, *calls.reported_by_callees})
        outcome.unknown_calls = len(calls.unknown_calls)
        in_detectors = sum(profile.detectors.values()) - charged
        profile.absorb(Profile(phases={"solver": solver.seconds}, solver=dict(solver.counts)))
        profile.charge("summaries", time.process_time() - started - solver.seconds - in_detectors)
        return outcome

    def _subscribe(
        self, detector: Listener, machine: Machine, solver: Solver, profile: Profile
    ) -> None:
        for kind in events.KINDS:
            handler = getattr(detector, f"on_{kind}", None)
            if handler is not None:
                if self.is_profiled:
                    handler = _timed(handler, detector.name, solver, profile)
                machine.listeners[kind].append(handler)

    def _parameters(self, machine: Machine, function: Function) -> list[Term]:
        values = []
        for parameter in function.body.parameters:
            value = fresh(scalar(parameter.type), terms.PARAMETER)
            value.name = parameter.name
            if parameter.role != "value":
                value.low = terms.LOWEST_ADDRESS
            if parameter.role == "result":
                machine.result_place = value
            values.append(value)
        if function.name == "main":
            for value, kind in zip(
                values[1:], (inputs.ARGUMENTS, inputs.ENVIRONMENT), strict=False
            ):
                _untrust(machine, value, kind)
        written = [
            v
            for v, p in zip(values, function.body.parameters, strict=True)
            if p.role not in ("this", "result")
        ]
        for model in (_FUZZ_ENTRY, *self.options.models):
            if model.role == "entry" and model.function == function.name:
                _enter(machine, model, written)
        return values


def _untrust(machine: Machine, value: Term, kind: str) -> None:
    source = machine.origin(f"`{value.name}` is untrusted input from {kind}", detail=kind)
    if value.is_pointer:
        owner = machine.objects.behind(value)
        owner.initial = Unknown(terms.UNTRUSTED, owner.holds, source=source)
        owner.origin = source
    else:
        value.origin, value.info, value.is_veiled = terms.UNTRUSTED, source, False


def _enter(machine: Machine, model: UserModel, parameters: list[Term]) -> None:
    """Without `argument`, every parameter of an entry point is untrusted."""
    chosen = (
        parameters if model.argument is None else parameters[model.argument - 1 : model.argument]
    )
    for value in chosen:
        _untrust(machine, value, inputs.DECLARED)
    if chosen and model.length is not None and model.length <= len(parameters):
        length = parameters[model.length - 1]
        length.low, length.high = 0, min(length.high, LONGEST_STRING)
        _untrust(machine, length, inputs.DECLARED)
        machine.objects.behind(chosen[0]).extent = length


def _timed(
    handler: Callable[[Event], None], name: str, solver: Solver, profile: Profile
) -> Callable[[Event], None]:
    def run(event: Event) -> None:
        started, solving = time.process_time(), solver.seconds
        handler(event)
        spent = time.process_time() - started - (solver.seconds - solving)
        profile.detectors[name] = profile.detectors.get(name, 0.0) + spent

    return run
