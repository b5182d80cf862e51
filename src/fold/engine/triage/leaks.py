"""The claims that a resource is lost when the function leaves."""

from itertools import dropwhile
from typing import final

from fold.engine import limits
from fold.engine.memory.journal import Arrival, Drop, Holding
from fold.engine.memory.marks import marked_cases
from fold.engine.memory.objects import MemoryObject
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.rewriting import Assignment, evaluate
from fold.engine.symbolic.terms import TRUE, ZERO, Term
from fold.engine.trace import Provenance
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.explanation import was_taken
from fold.engine.triage.feasibility import Feasibility, picked
from fold.engine.triage.suppressions import Suppressed
from fold.ir import instructions as ir


@final
class Lost(Claim):
    """`source` made the block, and it is released or within reach if `kept` holds."""

    def __init__(self, block: MemoryObject, source: Provenance, kept: Term, given: Term) -> None:
        self.block = block
        self.source = source
        self.kept = kept
        self.given = given

    def judge(self, here: Feasibility) -> Verdict | None:
        source, kept = self.source, self.kept
        made = logic.both(source.path.relative_to(here.path), self.block.created)
        narrowed = here.path.assume(made)
        if narrowed is None or narrowed.decide(kept):
            return None
        lost = logic.both(made, logic.negate(kept))
        is_certain = narrowed.decide(kept) is False
        if not is_certain and kept.sources & terms.IMPRECISE:
            here.refuse(rules.LOST_HOLDER)
        # A block that was settled long ago gives this same question at each later exit.
        if not is_certain and here.is_contradictory(lost):
            return None
        model = here.feasible(logic.both(lost, self.given))
        if model is None:
            return None
        self._require_lone_decision(here, made, TRUE if is_certain else lost, model)
        drop = self._last_drop(here, model)
        is_in_member = source.is_from_callee and not (drop and drop.from_variable)
        if is_in_member and not here.holds_for_all_unknowns(made, model, here.free_sources):
            here.refuse(rules.MADE_BY_CALLEE)
        is_proved = not lost.sources & terms.IMPRECISE
        return Verdict(
            "program-made", model, lost, is_proved, (source,), drop.site if drop else None
        )

    def _require_lone_decision(
        self, here: Feasibility, made: Term, lost: Term, model: Assignment
    ) -> None:
        """At most one opaque decision may stand between the allocation and the loss."""
        block, source, free = self.block, self.source, here.free_sources
        is_unconditional = here.holds_for_all_unknowns(made, model, free)
        if lost is TRUE or here.follows(lost, here.path, made, *picked(model, lost, free)):
            if not (
                is_unconditional
                or here.must_arrive(source.path, made, model, free)
                or self._is_made_in_each_iteration(here)
            ):
                here.refuse(rules.TWO_DECISIONS)
            return
        if block.kept_by_callee:
            here.refuse(rules.CALLEE_MAY_KEEP)
        ends = marked_cases(here.memory.state.released.get(block, ZERO), here.path)
        is_paired = ends and all(source.path in set(mark.info.path.lineage()) for _, mark in ends)
        if not (is_unconditional or is_paired):
            here.refuse(rules.TWO_DECISIONS)

    def _is_made_in_each_iteration(self, here: Feasibility) -> bool:
        """One `return` joins a loop's iterations, and which of them it ends is no decision."""
        chain = self.source.site.chain()
        ways = [
            it.provenance.path.relative_to(here.path)
            for it in here.journal.allocations
            if it.provenance and it.provenance.site.chain() == chain
        ]
        return len(ways) > 1 and here.follows(logic.any_of(ways), here.path)

    def _last_drop(self, here: Feasibility, model: Assignment) -> Drop | None:
        for drop in reversed(here.journal.drops):
            value = drop.pointer()
            if value.symbols & self.block.base.symbols and was_taken(drop.path, model):
                for condition, obj, _, _ in here.memory.objects.all_targets(value):
                    if obj is self.block and evaluate(condition, model):
                        return drop
        return None


@final
class Abandoned(Claim):
    """On one way to this exit, the function neither releases its holding nor hands it on."""

    def __init__(self, holding: Holding, held: Term, throw: Provenance | None = None) -> None:
        self.throw = throw  # by which the function is left
        self.holding = holding
        self.held = held

    def judge(self, here: Feasibility) -> Verdict | None:
        if self.throw is not None:
            return self._judge_way(here, Arrival(self.throw.path, self.throw.site, {}, set()))
        number = self.holding.number
        exit_ = Arrival(here.path, here.memory.position.site, {}, set())
        later = [it for it in here.journal.arrivals if it.held.get(number) is TRUE]
        later.sort(key=lambda it: (self._passes_every_handover(here, it), -len(it.ahead)))
        for arrival in [exit_, *limits.ARRIVALS.cut(later[::-1])]:
            try:
                verdict = self._judge_way(here, arrival)
            except Suppressed:
                continue
            if verdict is not None:
                return verdict
        return None

    def _judge_way(self, here: Feasibility, arrival: Arrival) -> Verdict | None:
        holding, source = self.holding, self.holding.source
        made = logic.both(source.path.relative_to(here.path), logic.truth(holding.pointer))
        way = logic.both(made, arrival.path.relative_to(here.path))
        narrowed = here.path.assume(way)
        if narrowed is None or not (
            narrowed.decide(self.held) or self._passes_every_handover(here, arrival)
        ):
            return None
        if self._is_used_and_never_handed_on(here):
            return self._verdict(here, way, arrival)
        onward = here.path.literals(here.path.fork_from(arrival.path))
        if any(it.sources & terms.IMPRECISE for it in onward) and not self._passes_every_handover(
            here, arrival
        ):
            here.refuse(rules.LOST_CONDITION)
        fork = arrival.path.fork_from(source.path)
        tests = arrival.path.literals(fork)
        last = tests[-1] if tests else TRUE
        if (
            fork is not source.path
            and not last.symbols & here.journal.results & ~holding.pointer.symbols
        ):
            here.refuse(rules.TWO_DECISIONS)
        status = holding.status
        used = here.journal.notes.get((Holding, holding.number))
        is_used = used is not None and arrival.path.fork_from(used) is used
        # Where its variable reads as null after a later call, nothing was made.
        reread = here.journal.notes.get((Term, holding.number), ())
        failed = here.journal.notes.get((Arrival, holding.number), terms.FALSE)
        is_made = logic.all_of([logic.negate(failed), *map(logic.truth, reread)])
        if is_made is not TRUE and rules.OWN_FAILURE not in here.switched_off:
            if narrowed.assume(is_made) is None:
                here.refuse(rules.OWN_FAILURE)
            way = logic.both(way, is_made)
        if status is None and holding.is_output and (len(tests) < 2 or not is_used):
            here.refuse(rules.OWN_FAILURE)  # the tests may be of a status object
        if status is not None and (
            not tests
            or not last.symbols & ~status.symbols
            or narrowed.bounds(status)[1] < (status.low == 0 and status.high == 1)
        ):
            here.refuse(rules.OWN_FAILURE)
        # One test may serve several calls that make it, each on its own branch.
        if (
            status
            and last.symbols & status.symbols
            and here.follows(logic.truth(status), here.path, way)
        ):
            here.refuse(rules.OWN_FAILURE)
        if (
            last.symbols & holding.pointer.symbols
            and holding.pointer.depends_on_unknown
            and len(tests) == 1
        ):
            here.refuse(rules.OWN_FAILURE)  # as in `if (IS_ERR(pointer))`
        return self._verdict(here, way, arrival)

    def _verdict(self, here: Feasibility, way: Term, arrival: Arrival) -> Verdict | None:
        source, way = self.holding.source, logic.both(way, self._is_no_other_pointer(here))
        model = here.feasible(logic.both(way, self.held))
        if model is None and here.was_too_hard:
            # The whole path is too hard, and what came before the call is left to the intervals.
            since = here.path.fork_from(source.path)
            model = here.feasible(
                logic.all_of([way, *here.path.literals(since)]), since, is_local=True
            )
        if model is None and here.was_too_hard and self._passes_every_handover(here, arrival):
            made = logic.truth(self.holding.pointer)
            model = here.feasible(made, arrival.path, is_local=True)  # its simple tests alone
        if model is None:
            return None
        return Verdict("program-made", model, way, False, (source,), arrival.site)

    def _is_no_other_pointer(self, here: Feasibility) -> Term:
        """In `if (text != room) free(text)`, what equals another pointer is no new block."""
        pointer = self.holding.pointer
        relations = (logic.relation_of(it.condition) for it in here.journal.decisions)
        return logic.all_of(
            logic.negate(it)
            for it in relations
            if it.op == terms.EQUALS and arithmetic.coefficient_of(it.arguments[0], pointer)
        )

    def _is_used_and_never_handed_on(self, here: Feasibility) -> bool:
        """Blocks run in their order, and those after this exit call and store nothing."""
        number, position = self.holding.number, here.memory.position
        if (Holding, number) not in here.journal.notes:
            return False
        blocks = position.root.body.blocks
        rest = list(dropwhile(lambda it: it.terminator.at != position.at, blocks))
        return (
            bool(rest)
            and all(it != number for it, _ in here.journal.handovers)
            and not any(
                type(it) in (ir.Call, ir.Store) for each in rest[1:] for it in each.instructions
            )
        )

    def _passes_every_handover(self, here: Feasibility, arrival: Arrival) -> bool:
        """Whether none lies ahead. This needs no look into the merged condition."""
        return bool(arrival.held) and not any(
            number == self.holding.number and block in arrival.ahead
            for number, block in here.journal.handovers
        )
