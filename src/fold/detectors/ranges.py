"""What the detectors of numbers that leave their range share."""

from collections.abc import Callable, Iterable, Iterator

from fold.detectors.base import Candidates, Detector
from fold.engine.checker import (
    BadNumber,
    Candidate,
    CheckContext,
    Claim,
    Contradiction,
    JustPast,
    Provenance,
    Verdict,
)
from fold.engine.events import Event
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term, constant
from fold.ir.types import Scalar, scalar

SLACK = 64  # bytes, by which a test of a length may be off and still be meant for the access
OPERATIONS = {
    "add": "addition",
    "sub": "subtraction",
    "mul": "multiplication",
    "div": "division",
    "shift": "shift count",
}


def actor_of(event: Event) -> str:
    return f"`{event.callee}` {event.detail}s" if event.callee else f"this {event.detail}s"


def in_bytes(count: int) -> str:
    return "1 byte" if count == 1 else f"{count} bytes"


def as_written(value: int) -> int:
    """No index or size is this large, unless a negative number was converted to it."""
    return value - (1 << 64) if value >> 63 == 1 else value


def is_positive(term: Term) -> Term:
    return logic.less(terms.ZERO, term)


def is_outside(value: Term, lowest: int, highest: Term) -> Term:
    return logic.either(logic.less(value, constant(lowest)), logic.less(highest, value))


def above(value: Term, highest: Term, given: Term = terms.TRUE) -> Iterator[Claim]:
    excess = arithmetic.subtract(value, highest)
    if excess.high > 0:
        yield BadNumber(excess, is_positive, 1, given)


def below(value: Term, lowest: int, given: Term = terms.TRUE) -> Iterator[Claim]:
    return above(arithmetic.scale(value, -1), constant(-lowest), given)


def outside(value: Term, lowest: int, highest: Term) -> Iterator[Claim]:
    yield from above(value, highest)
    yield from below(value, lowest)


def proposed(
    claims: Iterable[Claim], message: str | Callable[[Verdict], str], event: Event
) -> Candidates:
    """One input that is not checked gives one finding."""
    for claim in claims:
        yield Candidate(claim, message, event.name, is_per_origin=True)


class TypeWatcher(Detector):
    """For events whose detail ends in the type that their value must fit."""

    def misfits(self, event: Event, start: str) -> Candidates:
        value, kind = event.terms[0], type_of(event)

        def message(verdict: Verdict) -> str:
            name = f"{'a signed' if kind.signed else 'an unsigned'} {kind.bits}-bit integer"
            return f"{start}: {verdict.example(value)} does not fit {name}"

        return proposed(outside(value, kind.low, constant(kind.high)), message, event)

    def fault_arithmetic(self, event: Event) -> Term:
        return is_outside(event.terms[0], type_of(event).low, constant(type_of(event).high))


def type_of(event: Event) -> Scalar:
    return scalar(event.detail.split()[-1])


class LimitTests:
    """The function's own comparisons with a limit."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._tests: dict[Term, Provenance] = {}

    def note(self, test: Event) -> bool:
        """False if it is another kind of test."""
        relation = logic.relation_of(test.terms[2])
        if relation.op == terms.AT_MOST:
            self._tests[relation] = self._context.here("this test admits one too many")
        return relation.op == terms.AT_MOST

    def off_by_one(self, excess: Term, unit: int) -> Iterator[Claim]:
        """One of them, as in `i <= length`, admits exactly one element too many."""
        if self._tests and self._context.bounds(excess)[1] == unit:
            admitted = logic.at_most(excess, constant(unit))
            test = self._tests.get(logic.relation_of(admitted))
            if test is not None and admitted in self._context.path.literals():
                yield Contradiction(is_positive(excess), test)
            else:
                yield JustPast(excess)
