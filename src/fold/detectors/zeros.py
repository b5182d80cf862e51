"""What the detectors of null pointers and zero divisors share."""

from collections.abc import Iterator

from fold.detectors.base import Detector
from fold.engine import events, logic, terms
from fold.engine.events import Event
from fold.engine.origins import failure_behind
from fold.engine.policy import Verdict
from fold.engine.reporting import Reporter
from fold.engine.sites import Origin
from fold.engine.terms import Term


class NullWatcher(Detector):
    def nulls(self, event: Event) -> Iterator[tuple[Term, Origin, str]]:
        """The nulls that an access may use: condition, origin, and what failed to make each."""
        pointer, size = event.terms
        machine = self.machine
        if not pointer.leaves & terms.NULL_LEAF or event.detail == events.PASS:
            return
        is_used = logic.less(terms.ZERO, size)
        may_be_empty = size.origin & terms.OPAQUE and machine.state.path.decide(is_used) is None
        for condition, owner, _, leaf in machine.targets(pointer):
            if owner is None and leaf.op == terms.MARK:
                failure = failure_behind(leaf.info, machine.failures)
                if may_be_empty and failure:
                    yield condition, leaf.info, failure
                elif not may_be_empty or condition.origin & terms.FAILURE:
                    yield logic.both(condition, is_used), leaf.info, failure


class ZeroTests:
    """The values that the function itself compares with zero."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._tests: dict[Term, list[tuple[Origin, str]]] = {}  # in a loop, with the name

    def note(self, event: Event, word: str) -> None:
        left, right, outcome = event.terms
        value = right if left.low == left.high else left
        if value.low == value.high or not value.origin & terms.OPAQUE:
            return
        is_zero = logic.is_zero(value)
        if outcome is is_zero or outcome is is_zero.negation:
            machine = self._reporter.machine
            if machine.state.path.decide(is_zero) is None:
                subject = f"`{event.name}`" if event.name else "it"
                test = machine.origin(f"{subject} is tested for {word} here")
                self._tests.setdefault(value, []).append((test, event.name if machine.turn else ""))

    def admitted(self, value: Term, name: str) -> Verdict | None:
        """A verdict if one of the tests lets a zero through to this point."""
        tests, running = self._tests.get(value, [])[-2:], self._reporter.machine.running_turns
        has_moved = len({test.turn for test, _ in tests}) == 1  # no other turn tested this value
        for test, cursor in tests:
            if cursor and (cursor != name or (has_moved and test.turn not in running)):
                continue  # `for (p = head; p; …)` tests for the end, and says nothing of `head`
            verdict = self._reporter.policy.contradiction(logic.is_zero(value), test)
            if verdict is not None:
                return verdict
        return None
