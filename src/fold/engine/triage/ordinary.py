"""The values that a finding may assume of opaque numbers. Only input may drive them further."""

from typing import Final

from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import OPAQUE, TRUE, UNTRUSTED, ZERO, Term, constant

_NARROWEST_COUNT: Final = 32  # bits
_DEEPEST_CHOICE: Final = 8


def ordinary_values(conditions: list[Term]) -> list[Term]:
    """The counts and sizes that a program keeps do not wrap, and are not negative."""
    found: list[Term] = []
    seen: set[Term] = set()
    pending = conditions[:]
    while pending:
        term = pending.pop()
        if term in seen or not term.sources & OPAQUE:
            continue
        seen.add(term)
        pending += term.arguments
        if term.sources & UNTRUSTED and not _is_beyond_input(term):
            continue
        if term.op == terms.WRAP and term.coefficients[0] >= _NARROWEST_COUNT:
            found += _does_not_wrap(term)
        elif _is_total(term):
            found += [logic.at_most(ZERO, part) for part in term.arguments]
    return found


def _is_beyond_input(term: Term) -> bool:
    """Whether it is a wide sum to which input adds too little to make it wrap."""
    if term.op != terms.WRAP or term.arguments[0].op != terms.SUM or term.arguments[0].low < 0:
        return False
    parts = zip(term.arguments[0].arguments, term.arguments[0].coefficients, strict=True)
    added = sum(it.high * abs(factor) for it, factor in parts if it.sources & UNTRUSTED)
    return added < term.high >> _NARROWEST_COUNT // 2


def _does_not_wrap(wrapped: Term) -> list[Term]:
    inner = wrapped.arguments[0]
    if inner.op == terms.SUM and inner.value > wrapped.high // 2:
        return []  # it subtracts
    fits = logic.at_most(inner, constant(wrapped.high))
    return [fits] if wrapped.low < 0 else [fits, _is_size(inner, _DEEPEST_CHOICE)]


def _is_size(term: Term, depth: int) -> Term:
    """A signed number is converted to unsigned. The program's own -1 is left as it is."""
    if term.low >= 0 or not depth:
        return TRUE
    if term.op == terms.ITE:
        condition, if_true, if_false = term.arguments
        return logic.choose(condition, _is_size(if_true, depth - 1), _is_size(if_false, depth - 1))
    is_signed = term.op != terms.SUM or any(it.low < 0 or it.is_pointer for it in term.arguments)
    return logic.at_most(ZERO, term) if term.depends_on_unknown and is_signed else TRUE


def _is_total(term: Term) -> bool:
    return (
        term.op == terms.SUM
        and len(term.arguments) > 1
        and min(term.coefficients) > 0
        and all(part.op == terms.SYMBOL and part.depends_on_unknown for part in term.arguments)
        and not term.is_pointer
    )
