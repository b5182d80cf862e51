"""Builds conditions and choices, in forms canonical enough that complements are recognised."""

from collections.abc import Callable, Iterable
from math import gcd
from typing import Any, Final

from fold.engine import limits
from fold.engine.symbolic import terms
from fold.engine.symbolic.arithmetic import gather, linear, plus, subtract, sum_of
from fold.engine.symbolic.terms import (
    AND,
    AT_MOST,
    EQUALS,
    FALSE,
    ITE,
    NOT,
    TABLE,
    TRUE,
    VARIABLE_LEAF,
    Term,
)

_WIDEST_FLATTENED: Final = 12


def negate(condition: Term) -> Term:
    opposite = condition.negation
    if opposite is None:
        opposite = condition.negation = Term(NOT, (condition,), (), 0, 0, 1)
        opposite.negation = condition
    return opposite


def relation_of(condition: Term) -> Term:
    """`condition` without its negation, so the same for a condition and its opposite."""
    return condition.arguments[0] if condition.op == NOT else condition


def all_of(conditions: Iterable[Term]) -> Term:
    given: list[Term] = []
    for condition in conditions:
        if condition is FALSE:
            return FALSE
        given.append(condition)
    return _conjunction(given)


def _conjunction(conditions: list[Term]) -> Term:
    """Its members are told by a stamp, which costs far less than a set of them."""
    stamp = TABLE.stamp = TABLE.stamp + 1
    members: list[Term] = []
    for condition in conditions:
        if condition is FALSE:
            return FALSE
        if condition.op == AND and len(condition.arguments) <= _WIDEST_FLATTENED:
            for part in condition.arguments:
                _gather(members, part, stamp)
        elif condition is not TRUE:
            _gather(members, condition, stamp)
    if len(members) <= 1:
        return members[0] if members else TRUE
    if any(it.negation is not None and it.negation.stamp == stamp for it in members):
        return FALSE
    for member in members:
        if member.op == NOT and member.arguments[0].op == AND:
            denied = member.arguments[0].arguments
            if any(part.negation is not None and part.negation.stamp == stamp for part in denied):
                return _conjunction([other for other in members if other is not member])
            if any(part.stamp == stamp for part in denied):
                rest = negate(_conjunction([part for part in denied if part.stamp != stamp]))
                return _conjunction([*[other for other in members if other is not member], rest])
    return _of_members(terms.in_order(members))


def _of_members(arguments: tuple[Term, ...]) -> Term:
    term = TABLE.conjunctions.get(arguments)
    if term is None:
        term = TABLE.conjunctions[arguments] = Term(AND, arguments, (), 0, 0, 1)
    return term


def _gather(members: list[Term], condition: Term, stamp: int) -> None:
    if condition.stamp != stamp:
        condition.stamp = stamp
        members.append(condition)


def both(left: Term, right: Term) -> Term:
    if left is TRUE or left is right:
        return right
    if right is TRUE:
        return left
    if not (_is_literal(left) and _is_literal(right)):
        return _conjunction([left, right])
    if left.negation is right:
        return FALSE
    return _of_members((left, right) if left.number < right.number else (right, left))


def _is_literal(condition: Term) -> bool:
    op = relation_of(condition).op
    return op in (AT_MOST, EQUALS)


def any_of(conditions: Iterable[Term]) -> Term:
    return negate(_conjunction([negate(condition) for condition in conditions]))


def either(left: Term, right: Term) -> Term:
    return negate(both(negate(left), negate(right)))


def _is_truth_value(term: Term) -> bool:
    return term is TRUE or term is FALSE or AT_MOST <= term.op <= AND


def choose(condition: Term, if_true: Term, if_false: Term) -> Term:
    if if_true is if_false or condition is TRUE:
        return if_true
    if condition is FALSE:
        return if_false
    if condition.op == NOT:
        condition, if_true, if_false = condition.arguments[0], if_false, if_true
    if _is_truth_value(if_true) and _is_truth_value(if_false):
        if if_true is TRUE:
            return either(condition, if_false)
        if if_false is TRUE:
            return either(negate(condition), if_true)
        return either(both(condition, if_true), both(negate(condition), if_false))
    if if_true.op == ITE and if_true.arguments[0] is condition:
        return choose(condition, if_true.arguments[1], if_false)
    if if_false.op == ITE and if_false.arguments[0] is condition:
        return choose(condition, if_true, if_false.arguments[2])
    low, high = min(if_true.low, if_false.low), max(if_true.high, if_false.high)
    if condition.op == AT_MOST:
        first, second = _range_if(condition, if_true, True), _range_if(condition, if_false, False)
        low, high = min(first[0], second[0]), max(first[1], second[1])
    leaves = if_true.leaves | if_false.leaves
    is_pointer = if_true.is_pointer or if_false.is_pointer
    if low == high == 0 and not is_pointer:
        return if_true
    arguments: tuple[Term, ...] = condition, if_true, if_false
    term = TABLE.choices.get(arguments)
    if term is None:
        term = TABLE.choices[arguments] = Term(ITE, arguments, (), 0, low, high)
    term.leaves, term.is_pointer = leaves, is_pointer
    return term


def _range_if(relation: Term, value: Term, holds: bool) -> tuple[int, int]:
    """A clamp's arm is bounded by its test."""
    subject, factor, shift = value, 1, 0
    if value.op == terms.SUM and len(value.arguments) == 1:
        subject, factor, shift = value.arguments[0], value.coefficients[0], value.value
    if subject is not relation.arguments[0]:
        return value.low, value.high
    ends = (subject.low, relation.value) if holds else (relation.value + 1, subject.high)
    first, last = factor * ends[0] + shift, factor * ends[1] + shift
    return max(min(first, last), value.low), min(max(first, last), value.high)


def merged(condition: Term, if_true: Term, if_false: Term) -> Term:
    """`choose` for a join, which keeps terms from growing where that gains nothing."""
    term = choose(condition, if_true, if_false)
    if term is if_true or term.is_pointer or not terms.is_worth_abstracting(term):
        return term
    # A deep condition alone is cheap to carry, and relates the values that it selects.
    return (
        terms.abstracted(term)
        if limits.MERGED_VALUES.is_passed_by(_count_arms(term, limits.MERGED_VALUES.value))
        else term
    )


def _count_arms(term: Term, limit: int) -> int:
    if term.op != ITE or limit <= 0:
        return 1 + (term.depth > 3)
    first = _count_arms(term.arguments[1], limit - 1)
    return first + _count_arms(term.arguments[2], limit - first)


def truth(term: Term) -> Term:
    return term if _is_truth_value(term) else negate(is_zero(term))


def is_zero(term: Term) -> Term:
    if term.low > 0 or term.high < 0:
        return FALSE
    if term.low == term.high:
        return TRUE
    found = term.zero_test
    if found is None:
        found = term.zero_test = _normal_relation(EQUALS, term)
    return found


def at_most_zero(term: Term) -> Term:
    if term.high <= 0:
        return TRUE
    if term.low > 0:
        return FALSE
    found = term.sign_test
    if found is None:
        found = term.sign_test = _normal_relation(AT_MOST, term)
    return found


def equal(left: Term, right: Term) -> Term:
    return is_zero(subtract(left, right))


def at_most(left: Term, right: Term) -> Term:
    return at_most_zero(subtract(left, right))


def less(left: Term, right: Term) -> Term:
    return at_most_zero(plus(subtract(left, right), 1))


def minimum(left: Term, right: Term) -> Term:
    return choose(at_most(left, right), left, right)


def maximum(left: Term, right: Term) -> Term:
    return choose(at_most(left, right), right, left)


def compare(operator: str, left: Term, right: Term) -> Term:
    if operator == "eq":
        return equal(left, right)
    if operator == "ne":
        return negate(equal(left, right))
    if operator == "lt":
        return less(left, right)
    if operator == "le":
        return at_most(left, right)
    return less(right, left) if operator == "gt" else at_most(right, left)


def _normal_relation(op: int, difference: Term) -> Term:
    """`difference` against zero, as a canonical sum against a constant."""
    lone, shift = difference, 0
    if lone.op == terms.SUM and len(lone.arguments) == 1 and lone.coefficients[0] == 1:
        lone, shift = lone.arguments[0], lone.value
    if lone.op == terms.SYMBOL and lone.low != lone.high:  # the commonest case by far
        return _equals(lone, -shift) if op == EQUALS else _at_most(lone, -shift)
    parts: dict[Term, int] = {}
    bound = -gather(parts, difference, 1)
    for atom in [atom for atom in parts if atom.low == atom.high]:
        bound -= parts.pop(atom) * atom.low
    test = is_zero if op == EQUALS else at_most_zero
    variable = [atom for atom in parts if atom.op != terms.SYMBOL or atom.sources != terms.ADDRESS]
    if len(variable) == 1 and (
        variable[0].is_condition
        or (variable[0].op == ITE and not variable[0].leaves & VARIABLE_LEAF)
    ):
        return _split(variable[0], parts, bound, test)
    if op == EQUALS and len(variable) == 2:
        for atom in variable:
            if (
                atom.op == ITE
                and atom.sources & terms.ADDRESS
                and atom.is_pointer
                and atom.depth < 8
            ):
                return _split(atom, parts, bound, test)
    if op == EQUALS and len(parts) == 2 and _are_distinct_objects(parts):
        return FALSE
    core, divisor = core_of(linear(parts, 0))
    if op == EQUALS:
        return FALSE if bound % divisor else _equals(core, bound // divisor)
    if divisor > 0:
        return _at_most(core, bound // divisor)
    return negate(_at_most(core, -(bound // -divisor) - 1))


def _split(atom: Term, parts: dict[Term, int], bound: int, test: Callable[[Term], Term]) -> Term:
    """`test` of the sum for each arm of the choice `atom`, joined by the choice's condition."""
    factor = parts.pop(atom)
    condition, *arms = atom.arguments if atom.op == ITE else (atom, TRUE, FALSE)
    outcomes = []
    for arm in arms:
        rest = dict(parts)
        outcomes.append(test(linear(rest, gather(rest, arm, factor) - bound)))
    return choose(condition, outcomes[0], outcomes[1])


def core_of(term: Term) -> tuple[Term, int]:
    """The canonical sum that facts are kept for, and its factor in `term`."""
    if term.op != terms.SUM:
        return term, 1
    if term.info is None:
        divisor = gcd(*term.coefficients) * (1 if term.coefficients[0] > 0 else -1)
        factors = tuple([factor // divisor for factor in term.coefficients])
        term.info = sum_of(term.arguments, factors, 0), divisor
    core: tuple[Term, int] = term.info
    return core


def _are_distinct_objects(parts: dict[Term, int]) -> bool:
    first, second = parts
    if parts[first] != -parts[second] or first.op != terms.SYMBOL or second.op != terms.SYMBOL:
        return False
    if first.sources != terms.ADDRESS:
        first, second = second, first
    if first.sources != terms.ADDRESS:
        return False
    if second.sources == terms.ADDRESS:
        return True
    # What this call creates is not what its caller passed in, nor what others hold unless told.
    if second.sources == terms.UNKNOWN:
        return first.info.kind == "heap" and not first.info.is_shared
    return bool(second.sources & (terms.FROM_CALLER | terms.PRESUMED) and first.info.is_new)


def _at_most(core: Term, bound: int) -> Term:
    if core.high <= bound:
        return TRUE
    return FALSE if core.low > bound else _relation(TABLE.bounds, AT_MOST, core, bound)


def _equals(core: Term, value: int) -> Term:
    if not core.low <= value <= core.high:
        return FALSE
    # At the end of an interval, `x == 0` and `x <= 0` must be one term.
    if value == core.low:
        return _at_most(core, value)
    if value == core.high:
        return negate(_at_most(core, value - 1))
    return _relation(TABLE.equalities, EQUALS, core, value)


def _relation(known: dict[int, Term], op: int, core: Term, value: int) -> Term:
    key: Any = terms.pair_key(core, value)  # compiled, a number is boxed at each use
    term = known.get(key)
    if term is None:
        term = known[key] = Term(op, (core,), (), value, 0, 1)
    return term
