"""Finds plain contradictions with intervals and unit propagation, long before Z3 would."""

from fold.engine.limits import METER
from fold.engine.symbolic.logic import negate
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import AND, NOT, TABLE, Term


def is_refuted(conditions: list[Term]) -> bool:
    """True only if they cannot all hold. Like Z3's, this work is no part of the budget."""
    spent, count = METER.pause(), TABLE.count
    is_impossible = _propagates_to_conflict(conditions)
    METER.resume(spent, TABLE.count - count)
    return is_impossible


def _propagates_to_conflict(facts: list[Term]) -> bool:
    """A *denial* is some conditions that do not all hold, so the last open one must fail."""
    path, denials = PathCondition(None, None), list[list[Term]]()
    while facts:
        for fact in facts:
            narrowed = path.assume(fact)
            if narrowed is None:
                return True
            path = narrowed
        remaining = _undecided(path, denials + _denials_in(facts))
        if not all(remaining):
            return True
        facts = [negate(it[0]) for it in remaining if len(it) == 1]
        denials = [it for it in remaining if len(it) > 1]
    return False


def _denials_in(facts: list[Term]) -> list[list[Term]]:
    pending, seen, found = facts[:], set(facts), []
    for fact in pending:
        if fact.op == AND:
            pending += [it for it in fact.arguments if it not in seen]
            seen.update(fact.arguments)
        elif fact.op == NOT and fact.arguments[0].op == AND:
            found.append(list(fact.arguments[0].arguments))
    return found


def _undecided(path: PathCondition, denials: list[list[Term]]) -> list[list[Term]]:
    """Those that are not met yet, without their parts that hold."""
    return [
        [it for it in denial if path.decide(it) is None]
        for denial in denials
        if all(path.decide(it) is not False for it in denial)
    ]
