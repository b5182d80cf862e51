"""Turns each candidate into an observation, a suspect, or nothing."""

from collections.abc import Callable, Set
from functools import partial
from typing import final

from fold.engine.limits import METER
from fold.engine.memory import taint
from fold.engine.memory.store import Memory
from fold.engine.records import Observation, Suspect, TraceStep
from fold.engine.summaries.summary import Reported
from fold.engine.symbolic import terms
from fold.engine.symbolic.solver import Solver
from fold.engine.trace import FAULT, Site
from fold.engine.triage import explanation
from fold.engine.triage.candidates import Candidate, Verdict
from fold.engine.triage.feasibility import Feasibility
from fold.engine.triage.suppressions import RULES, Suppressed, Suppression
from fold.ir.instructions import line_and_column
from fold.model.options import AnalysisOptions


@final
class Triage:
    def __init__(
        self, memory: Memory, solver: Solver, options: AnalysisOptions, known: set[Reported]
    ) -> None:
        self.here = Feasibility(memory, solver, options.include_latent)
        self.watchers: list[Callable[[Observation, Verdict], None]] = []
        self._memory = memory
        self._journal = memory.journal
        self._options = options
        # For suspects: it has its own budget, so that asking for them changes no finding.
        self._second = Feasibility(memory, Solver(options.per_query_ms), options.include_latent)
        self._known_from_callees = known

    def close(self) -> None:
        self.here.solver.close()
        self._second.solver.close()

    def is_open(self, detector: str, cause: object = None, site: Site | None = None) -> bool:
        """False if this place, or this cause, already has its finding."""
        if not self._journal.observations and not self._known_from_callees:
            return True
        chain = (site or self._memory.position.site).chain()
        return not (
            self.is_settled(detector, chain)
            or self.is_settled(detector, cause)
            or any((detector, chain[at:]) in self._known_from_callees for at in range(len(chain)))
        )

    def is_settled(self, detector: str, cause: object) -> bool:
        return cause is not None and (Observation, detector, cause) in self._journal.notes

    def has_finding_in(self, detector: str, function: str) -> bool:
        return any(
            name == detector and chain[-1][0] == function
            for name, chain in self._known_from_callees
        )

    def decide(self, detector: str, candidate: Candidate) -> None:
        if candidate.exit is None and not self.is_open(detector, candidate.cause, candidate.site):
            return
        verdict = self._judge(self.here, candidate)
        if verdict is not None:
            self._accept(detector, candidate, verdict)
        elif self.here.applied:
            self._suspect(detector, candidate, list(dict.fromkeys(self.here.applied)))

    def _judge(self, here: Feasibility, candidate: Candidate) -> Verdict | None:
        here.path, here.applied = candidate.path or self._memory.state.path, []
        here.is_way_unchecked = False
        if candidate.doubt is not None and here.refuses(candidate.doubt):
            return None
        try:
            verdict = candidate.claim.judge(here)
        except Suppressed:
            return None
        is_believed = candidate.is_belief or (
            verdict and any(it.is_belief for it in verdict.causes)
        )
        if verdict is not None and (here.is_way_unchecked or is_believed):
            verdict = verdict._replace(is_proved=False)
        is_stored = verdict and any(it.detail == taint.MEMBER for it in verdict.causes)
        if is_stored and candidate.doubt_if_stored and here.refuses(candidate.doubt_if_stored):
            return None
        doubt = candidate.doubt_if_unproved
        return (
            None if verdict and doubt and not verdict.is_proved and here.refuses(doubt) else verdict
        )

    def _accept(self, detector: str, candidate: Candidate, verdict: Verdict) -> None:
        journal, cause = self._journal, verdict.cause or candidate.cause
        site = candidate.site or verdict.site or self._memory.position.site
        origins = verdict.causes if candidate.is_per_origin else ()
        line = site.frame.chain, line_and_column(site.at)[0]
        is_known = (bool(origins) or not verdict.is_proved) and self.is_settled(detector, line)
        if self.is_open(detector, cause, site) and not is_known:
            found = self._observation(detector, candidate, verdict, site)
            journal.observations.append(found)
            found.leader = candidate.leader.trace()[-1] if candidate.leader else None
            if origins and all(self.is_settled(detector, it) for it in origins):
                first = journal.notes[Observation, detector, origins[0]]
                found.leader = first.leader = first.leader or first.fault
            for key in (found.chain, line, cause, *origins):
                journal.note((Observation, detector, key), found)
            for watcher in self.watchers:
                watcher(found, verdict)
        if candidate.exit is not None and self.is_settled(detector, cause):
            exits = journal.notes[Observation, detector, cause].exits
            step = candidate.exit.trace("", FAULT)[0]
            if all(step != known for known, _ in exits):
                exits.append((step, explanation.last_test(journal, self.here.path)))
        if candidate.on_accept is not None:
            candidate.on_accept()

    def _observation(
        self, detector: str, candidate: Candidate, verdict: Verdict, site: Site
    ) -> Observation:
        message = (
            candidate.message if isinstance(candidate.message, str) else candidate.message(verdict)
        )
        causes = (*candidate.before, *verdict.causes, *candidate.after)
        told = verdict._replace(causes=tuple(cause for cause in causes if cause.message))
        *calls, fault = site.trace(message, FAULT)
        is_called = self._memory.position.root.symbol in self._memory.program.facts.called
        is_modelled = partial(explanation.is_modelled, self._journal, self.here.path, verdict)
        trace = explanation.trace_of(self._journal, self.here.path, told)
        return Observation(
            detector,
            message,
            candidate.subject or verdict.subject,
            verdict.ground,
            verdict.is_proved,
            TraceStep(fault.function, fault.at, message, FAULT),
            list(dict.fromkeys([*trace, *calls])),
            explanation.values_of(verdict),
            site.chain(),
            self._memory.position.root.symbol,
            candidate.precondition if verdict.ground == "latent" else None,
            is_way_modelled=is_modelled(False),
            is_up_to_callers=is_called and not is_modelled(True),
        )

    def _suspect(self, detector: str, candidate: Candidate, applied: list[Suppression]) -> None:
        journal, site = self._journal, candidate.site or self._memory.position.site
        step = site.inner[-1] if site.inner else None
        place = (step.function, step.at) if step else (site.frame.function.symbol, site.at)
        key = Suspect, detector, place, applied[0]
        is_new = key not in journal.notes
        if is_new:
            journal.note(key, Suspect(detector, applied[0].name, *place))
            journal.suspects.append(journal.notes[key])
        if self._options.include_suspects and is_new and not self._second.ran_out:
            self._describe(journal.notes[key], candidate, applied, site)

    def _describe(
        self, suspect: Suspect, candidate: Candidate, applied: list[Suppression], site: Site
    ) -> None:
        """Judges it again with each rule off. That work is no part of the function's budget."""
        spent, count = METER.pause(), terms.TABLE.count
        again = self._second

        def without(rules: Set[Suppression]) -> Verdict | None:
            again.switched_off = rules
            return self._judge(again, candidate)

        verdicts = [(rule.name, without({rule})) for rule in applied]
        suspect.rests_on = [name for name, verdict in verdicts if verdict is not None]
        verdict = next((it for _, it in verdicts if it is not None), None)
        if verdict is None and suspect.observation is None:
            verdict = without(set(RULES.values()))
        if verdict is not None:
            suspect.observation = self._observation(suspect.detector, candidate, verdict, site)
        METER.resume(spent, terms.TABLE.count - count)
