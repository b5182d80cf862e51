"""Analyses one function: a pure function of the program, its callees' summaries and the options."""

import functools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Final, final

from fold.engine import events, limits
from fold.engine.checker import CheckContext
from fold.engine.events import Event
from fold.engine.execution.calls import Calls
from fold.engine.execution.entry import enter
from fold.engine.execution.executor import Executor
from fold.engine.execution.loops import run_loop
from fold.engine.memory.statics import TYPE_NUMBER
from fold.engine.memory.store import Memory
from fold.engine.models.table import Library
from fold.engine.outcome import Outcome
from fold.engine.proofs.queries import Queries, QueryRule
from fold.engine.proofs.walker import TooHard
from fold.engine.summaries.build import Summarizer
from fold.engine.summaries.preconditions import PreconditionLog
from fold.engine.summaries.summary import Summary
from fold.engine.symbolic import terms
from fold.engine.symbolic.merging import merge
from fold.engine.symbolic.solver import Solver
from fold.engine.triage.candidates import Candidate
from fold.engine.triage.decisions import Triage
from fold.ir.cfg import Graph
from fold.ir.program import Function, Program
from fold.model.options import AnalysisOptions
from fold.model.profile import Profile

INTERNAL_ERROR: Final = "internal error"

_MOST_GRAPHS: Final = 1000

_Handler = Callable[[Event], Iterable[Candidate] | None]


@final
class Analyser:
    """A detector is a class with a `name`, which is made from a `CheckContext`. Its method
    `on_KIND` hears the events of that kind, and yields candidates.

    `observer` is shown the memory and the triage of each function before it runs.
    """

    def __init__(
        self,
        program: Program,
        options: AnalysisOptions,
        detectors: Sequence[Any],
        is_profiled: bool = False,
        rules: Sequence[QueryRule] = (),
        observer: Callable[[Memory, Triage], None] | None = None,
    ) -> None:
        self.rules = rules
        self.program = program
        self.options = options
        self.detectors = detectors
        self.is_profiled = is_profiled
        self._observer = observer
        self._library = Library(options.models)
        self._graphs: dict[str, Graph] = {}

    def analyse(self, symbol: str, summaries: Mapping[str, Summary], profile: Profile) -> Outcome:
        function = self.program.functions[symbol]
        outcome = Outcome(symbol, Summary(0, is_complete=False), [])
        given_up = profile.solver.get("unknown", 0)
        if self.detectors or self._observer:
            outcome = self._execute(function, summaries, profile)
        if self.rules:
            self._query(function, outcome, profile)
        outcome.solver_unknown = profile.solver.get("unknown", 0) - given_up
        if len(self._graphs) > _MOST_GRAPHS:
            self._graphs.clear()
        return outcome

    def _query(self, function: Function, outcome: Outcome, profile: Profile) -> None:
        terms.start_afresh()
        solver = Solver(self.options.per_query_ms)
        queries = Queries(self.program, function, solver, self.options.detectors)
        for rule in self.rules:
            started = time.process_time() - solver.seconds
            try:
                if results := rule.results(queries):
                    outcome.results[rule.name] = results
            except TooHard as obstacle:
                outcome.cut_short = outcome.cut_short or f"for `{rule.name}`, {obstacle}"
            except Exception as error:  # shown to the user; the other rules still run
                outcome.cut_short = f"{INTERNAL_ERROR}: {type(error).__name__}: {error}"
            spent = time.process_time() - solver.seconds - started
            profile.absorb(Profile(detectors={rule.name: spent}))
        solver.close()
        for name, hits in limits.METER.hits.items():
            outcome.limits[name] = outcome.limits.get(name, 0) + hits
        profile.absorb(Profile(phases={"solver": solver.seconds}, solver=dict(solver.counts)))

    def _execute(
        self, function: Function, summaries: Mapping[str, Summary], profile: Profile
    ) -> Outcome:
        started, charged = time.process_time(), sum(profile.detectors.values())
        terms.start_afresh()
        options, memory = self.options, Memory(self.program, function)
        size = sum(len(block.instructions) + 1 for block in function.body.blocks)
        steps = limits.METER.allow(size, options.extra_steps)
        calls = Calls(memory, self._library, summaries, options)
        on_loop = functools.partial(run_loop, forced=options.unrolled_iterations)
        executor = Executor(memory, self._graphs, steps, on_loop, calls.perform)
        solver = Solver(options.per_query_ms)
        triage = Triage(memory, solver, options, calls.reported_by_callees)
        if self._observer is not None:
            self._observer(memory, triage)
        for detector in self.detectors:
            self._subscribe(detector, memory, triage, profile)
        journal = memory.journal
        outcome = Outcome(function.symbol, Summary(0, is_complete=False), journal.observations)
        try:
            outcome.summary = self._summary_of_run(executor)
            outcome.summary.may_throw = calls.may_throw or memory.statics.have_changed
            if triage.here.ran_out:
                outcome.cut_short = "it needs too many solver queries"
        except limits.OutOfSteps:
            outcome.cut_short = "it needs too many steps"
        except Exception as error:  # shown to the user; the other functions are still analysed
            outcome.cut_short = f"{INTERNAL_ERROR}: {type(error).__name__}: {error}"
        finally:
            triage.close()
            executor.close()
            outcome.limits = limits.METER.stop()
        own = [(it.detector, it.chain) for it in journal.observations if it.ground != "latent"]
        outcome.summary.reported = sorted({*own, *calls.reported_by_callees})
        outcome.unknown_calls, outcome.suspects = len(calls.unknown_calls), journal.suspects
        in_detectors = sum(profile.detectors.values()) - charged
        profile.absorb(Profile(phases={"solver": solver.seconds}, solver=dict(solver.counts)))
        profile.charge("summaries", time.process_time() - started - solver.seconds - in_detectors)
        return outcome

    def _summary_of_run(self, executor: Executor) -> Summary:
        memory = executor.memory
        log, parameters = PreconditionLog(memory), enter(memory, self.options.models)
        finished = executor.run(memory.position.frame, parameters, [])
        for state in finished.throws:
            memory.state = state
            memory.events.emit(
                events.UNWIND, (memory.load(memory.statics.exception_type, TYPE_NUMBER),)
            )
        final = merge(finished.returns, [0]) if finished.returns else None
        has_result = bool(memory.position.root.body.result)
        return Summarizer(memory, parameters, executor.work).finish(final, has_result, log)

    def _subscribe(self, make: Any, memory: Memory, triage: Triage, profile: Profile) -> None:
        detector = make(CheckContext(memory, triage, make.name))
        for kind in _kinds_heard_by(make):
            listener = _triaged(getattr(detector, f"on_{kind}"), make.name, triage)
            if self.is_profiled:
                listener = _timed(listener, make.name, triage.here.solver, profile)
            memory.events.listen(kind, listener)


@functools.cache
def _kinds_heard_by(detector: type) -> list[str]:
    return [kind for kind in events.KINDS if getattr(detector, f"on_{kind}", None)]


def _triaged(handler: _Handler, name: str, triage: Triage) -> Callable[[Event], None]:
    def run(event: Event) -> None:
        for candidate in handler(event) or ():
            triage.decide(name, candidate)

    return run


def _timed(
    handler: Callable[[Event], None], name: str, solver: Solver, profile: Profile
) -> Callable[[Event], None]:
    def run(event: Event) -> None:
        started, solving = time.process_time(), solver.seconds
        handler(event)
        spent = time.process_time() - started - (solver.seconds - solving)
        profile.detectors[name] = profile.detectors.get(name, 0.0) + spent

    return run
