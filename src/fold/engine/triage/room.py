"""The claims that a test for room does not compute what the access needs."""

from typing import Final, final

from fold.engine.facts import names
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ZERO, Term
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.feasibility import Feasibility
from fold.engine.triage.guards import (
    Guard,
    contradicted,
    guards_of,
    is_loop_test,
    is_sign_test,
    shown_by,
)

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
        message = "this test for room leaves out the length"
        return shown_by(here, guard.decision, message, bad)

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


@final
class Miscounted(Claim):
    """The code compares the parts of `excess`, but with a wrong sign or unit, or one left out."""

    def __init__(self, excess: Term) -> None:
        self.excess = arithmetic.unwrapped(excess, 32)

    def judge(self, here: Feasibility) -> Verdict | None:
        excess, journal = self.excess, here.journal
        parts = _parts_of(excess)
        if len(parts) < 2 or any(it.op != terms.SYMBOL or it.is_pointer for it in parts):
            return None
        tests = [it for it in journal.decisions if it.condition.symbols & excess.symbols]
        related = [it for it in tests if it.condition.symbols.bit_count() > 1]
        if len(related) != 1 or here.path.bounds(excess)[1] <= 0:
            return None
        relation = logic.relation_of(related[0].condition)
        holds = here.path.decide(relation)
        if relation.op != terms.AT_MOST or relation not in journal.comparisons or holds is None:
            return None
        tested = _parts_of(arithmetic.unwrapped(relation.arguments[0], 32))
        message = _mistake(
            parts, {it: factor if holds else -factor for it, factor in tested.items()}
        )
        if not message:
            return None
        if excess.sources & (terms.IMPRECISE | terms.COUNTER):
            here.refuse(rules.LOST_VALUE)
        if journal.passed & excess.symbols:
            here.refuse(rules.VALIDATED_INPUT)
        ordinary = [logic.at_most(ZERO, it) for it in parts]
        bad = logic.all_of([logic.less(terms.constant(_LONG), excess), *ordinary])
        return shown_by(here, related[0], message, bad)


def _parts_of(total: Term) -> dict[Term, int]:
    is_sum = total.op == terms.SUM
    return dict(zip(total.arguments, total.coefficients, strict=True)) if is_sum else {}


def _mistake(needed: dict[Term, int], tested: dict[Term, int]) -> str:
    """Of a test that keeps the sum `tested` small, where that of `needed` must be."""
    limit = [it for it, factor in needed.items() if factor < 0]
    if len(limit) != 1 or tested.get(limit[0], 0) != -1 or not tested.keys() <= needed.keys():
        return ""
    unit = -needed[limit[0]]
    for part, factor in needed.items():
        if part not in tested and names.is_position(part.name):
            return f"this test for room leaves out `{part.name}`"
        if tested.get(part, factor) * factor < 0:
            return f"this test for room has the wrong sign for `{part.name}`"
        if part in tested and 0 < tested[part] * unit < factor:
            return f"this test for room counts `{part.name}` in too small a unit"
    return ""


@final
class JustPast(Claim):
    """The function's own tests keep `excess` within one element of zero, and admit that one."""

    def __init__(self, excess: Term) -> None:
        self.excess = excess

    def judge(self, here: Feasibility) -> Verdict | None:
        excess, journal = self.excess, here.journal
        bounds = [it for it in journal.decisions if it.condition.symbols & excess.symbols]
        related = excess.symbols | terms.mask_of(it.condition for it in bounds)
        unknowns = [it for it in terms.symbols_in(related) if it.sources & terms.OPAQUE]
        tests = [
            it
            for it in journal.decisions
            if it.condition.symbols & related and not it.site.frame.depth
            if logic.relation_of(it.condition).op == terms.AT_MOST
            if logic.relation_of(it.condition).value > 1 and it.condition.symbols.bit_count() == 1
        ]
        if not tests or here.memory.position.call_path is not None:
            return None
        if any(it.sources & terms.IMPRECISE for it in unknowns):
            here.refuse(rules.LOST_VALUE)
        if len(unknowns) > 1:
            here.refuse(rules.OTHER_GUARD)
        bad = logic.less(ZERO, excess)
        model = here.feasible(bad)
        if model is None:
            return None
        return contradicted(here, tests[-1], "this test admits one too many", model, bad)
