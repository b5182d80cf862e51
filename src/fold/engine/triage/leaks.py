"""The claim that a block is lost when the function leaves."""

from typing import final

from fold.engine.memory.journal import Drop
from fold.engine.memory.marks import marked_cases
from fold.engine.memory.objects import MemoryObject
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.rewriting import Assignment, evaluate
from fold.engine.symbolic.terms import TRUE, ZERO, Term
from fold.engine.trace import Provenance
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.explanation import was_taken
from fold.engine.triage.feasibility import Feasibility, picked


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
            if not (is_unconditional or here.must_arrive(source.path, made, model, free)):
                here.refuse(rules.TWO_DECISIONS)
            return
        if block.kept_by_callee:
            here.refuse(rules.CALLEE_MAY_KEEP)
        ends = marked_cases(here.memory.state.released.get(block, ZERO), here.path)
        is_paired = ends and all(source.path in set(mark.info.path.lineage()) for _, mark in ends)
        if not (is_unconditional or is_paired):
            here.refuse(rules.TWO_DECISIONS)

    def _last_drop(self, here: Feasibility, model: Assignment) -> Drop | None:
        for drop in reversed(here.journal.drops):
            value = drop.pointer()
            if value.symbols & self.block.base.symbols and was_taken(drop.path, model):
                for condition, obj, _, _ in here.memory.objects.all_targets(value):
                    if obj is self.block and evaluate(condition, model):
                        return drop
        return None
