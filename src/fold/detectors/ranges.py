"""What the detectors of numbers that leave their range share."""

from fold.detectors.base import Detector
from fold.engine import arithmetic, logic, terms
from fold.engine.events import Event
from fold.engine.policy import Verdict
from fold.engine.reporting import Reporter
from fold.engine.rewriting import evaluate
from fold.engine.sites import Origin
from fold.engine.terms import Term
from fold.ir.types import Scalar

OPERATIONS = {
    "add": "addition",
    "sub": "subtraction",
    "mul": "multiplication",
    "div": "division",
    "shift": "shift count",
}


def is_positive(term: Term) -> Term:
    return logic.less(terms.ZERO, term)


def cause_of(verdict: Verdict) -> object:
    """One input that is not checked gives one finding."""
    return verdict.causes[0] if verdict.causes else None


class RangeWatcher(Detector):
    def above(self, value: Term, highest: Term | int, given: Term = terms.TRUE) -> Verdict | None:
        limit = terms.constant(highest) if isinstance(highest, int) else highest
        excess = arithmetic.subtract(value, limit)
        return self._fresh(excess, given)

    def below(self, value: Term, lowest: int) -> Verdict | None:
        return self._fresh(arithmetic.plus(arithmetic.scale(value, -1), lowest))

    def _fresh(self, excess: Term, given: Term = terms.TRUE) -> Verdict | None:
        if excess.high <= 0 or not self.reporter.is_open(self.name):
            return None
        verdict = self.policy.bad_number(excess, is_positive, 1, given)
        return verdict if verdict and self.reporter.is_open(self.name, cause_of(verdict)) else None

    def outside(self, value: Term, kind: Scalar) -> tuple[Verdict, int] | None:
        """With an example of the value."""
        verdict = self.above(value, kind.high) or self.below(value, kind.low)
        return verdict and (verdict, evaluate(value, verdict.model))


class LimitTests:
    """The function's own comparisons with a limit."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._tests: dict[Term, Origin] = {}

    def note(self, test: Event) -> bool:
        """False if it is another kind of test."""
        relation = logic.relation_of(test.terms[2])
        if relation.op == terms.AT_MOST:
            self._tests[relation] = self._reporter.machine.origin("this test admits one too many")
        return relation.op == terms.AT_MOST

    def off_by_one(self, excess: Term, unit: int) -> Verdict | None:
        """One of them, as in `i <= length`, admits exactly one element too many."""
        machine = self._reporter.machine
        if not self._tests or machine.bounds(excess)[1] != unit:
            return None
        admitted = logic.at_most(excess, terms.constant(unit))
        test = self._tests.get(logic.relation_of(admitted))
        if test is None or admitted not in machine.state.path.literals():
            return None
        return self._reporter.policy.contradiction(is_positive(excess), test)


def type_name(kind: Scalar) -> str:
    return f"{'a signed' if kind.signed else 'an unsigned'} {kind.bits}-bit integer"
