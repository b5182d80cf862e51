"""The claim that a test for room leaves out how much is about to be read or written."""

from typing import Final, final

from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ZERO, Term
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.feasibility import Feasibility
from fold.engine.triage.guards import Guard, contradicted, guards_of, is_loop_test, is_sign_test

_LONG: Final = 0xFF  # bytes; a margin may be meant for any length that is shorter


@final
class LengthLeftOut(Claim):
    """`start` is how far past the limit an access begins. The code tests it without `length`."""

    def __init__(self, start: Term, length: Term, slack: int, is_write: bool) -> None:
        self.start = arithmetic.unwrapped(start, 32)
        self.length = arithmetic.unwrapped(length, 32)
        self.slack = slack
        self.is_write = is_write

    def judge(self, here: Feasibility) -> Verdict | None:
        start, length, journal = self.start, self.length, here.journal
        if start.symbols & length.symbols or here.path.bounds(length)[1] < _LONG:
            return None
        guard = self._guard(here)
        if guard is None:
            return None
        if length.sources & (terms.IMPRECISE | terms.COUNTER):
            here.refuse(rules.LOST_VALUE)
        for other in (it.condition for it in journal.decisions):
            if other.symbols & length.symbols and other.symbols & ~length.symbols:
                here.refuse(rules.OTHER_GUARD)
        if journal.passed & (start.symbols | length.symbols):
            here.refuse(rules.VALIDATED_INPUT)
        if length.sources & terms.CALLER_MEMORY or (
            length.sources & terms.PARAMETER and not here.free_sources & terms.PARAMETER
        ):
            here.refuse(rules.CALLER_VALIDATES)
        bad = logic.less(ZERO, arithmetic.add(start, length))
        model = here.feasible(bad)
        if model is None:
            return None
        here.require_callee_to_agree(bad, model)
        message = "this test for room leaves out the length"
        return contradicted(here, guard.decision, message, model, bad)

    def _guard(self, here: Feasibility) -> Guard | None:
        """A loop that reads tests only that something is left."""
        for guard in guards_of(here, self.start):
            relation = logic.relation_of(guard.within)
            if (
                -self.slack <= guard.admits <= 0
                and relation.op == terms.AT_MOST
                and relation in here.journal.comparisons
                and not is_sign_test(relation)
                and (self.is_write or not is_loop_test(here, guard))
                and here.path.decide(guard.within)
            ):
                return guard
        return None
