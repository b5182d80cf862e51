"""Tests for room that input passes by making their sum wrap around."""

import functools
from typing import NamedTuple

from fold.detectors.base import Candidates, quoted
from fold.engine.checker import Candidate, CheckContext, Site, Verdict, WrapsInTest
from fold.engine.events import Event
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import Term

_NARROWEST_SIZE = 32  # bits
_UPPER_BOUNDS = {"lt": 0, "le": 0, "gt": 1, "ge": 1}  # the side that is small if the test holds


class _Test(NamedTuple):
    fits: Term
    name: str
    site: Site
    moment: int  # how many decisions came before it


class WrappingTests:
    """Each is judged where the code relies on it, since a later test may catch the wrap."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._tests: dict[Term, _Test] = {}

    def note(self, test: Event) -> None:
        context, small = self._context, _UPPER_BOUNDS.get(test.detail)
        for side in (0, 1) if small is not None else ():
            total, limit = test.terms[side], test.terms[1 - side]
            if _may_wrap(total) and not limit.symbols & total.symbols and limit.high > 1:
                fits = test.terms[2] if side == small else logic.negate(test.terms[2])
                name = "" if side else test.name
                self._tests[total] = _Test(fits, name, context.site, len(context.decisions))

    def at_use(self, symbols: int) -> Candidates:
        for total in [it for it in self._tests if it.symbols & symbols]:
            yield from self._if_passed(total)

    def at_exit(self) -> Candidates:
        for total, test in list(self._tests.items()):
            later = self._context.decisions[test.moment + 1 :]
            if not any(it.condition.symbols & total.symbols for it in later):
                yield from self._if_passed(total)

    def _if_passed(self, total: Term) -> Candidates:
        if self._context.path.decide(self._tests[total].fits):
            test = self._tests.pop(total)
            message = functools.partial(_message, test.name, total)
            yield Candidate(WrapsInTest(total), message, test.name, site=test.site)


def _may_wrap(total: Term) -> bool:
    if total.op != terms.WRAP or total.value or total.coefficients[0] < _NARROWEST_SIZE:
        return False
    exact = total.arguments[0]
    is_computed = exact.op == terms.MULTIPLY or (
        exact.op == terms.SUM and min(exact.coefficients) > 0 and exact.value >= 0
    )
    return is_computed and bool(exact.sources & terms.UNTRUSTED) and exact.high > total.high


def _message(name: str, total: Term, verdict: Verdict) -> str:
    wanted, given = verdict.example(total.arguments[0]), verdict.example(total)
    return f"{quoted(name, 'the size')} wraps around from {wanted} to {given}, and passes this test"
