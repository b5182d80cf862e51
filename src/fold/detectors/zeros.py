"""What the detectors of null pointers and zero divisors share."""

import functools
from collections.abc import Iterator

from fold.detectors.base import Candidates, Detector
from fold.engine import events
from fold.engine.checker import Candidate, CheckContext, Contradiction, ProgramMade, suppressions
from fold.engine.events import Event
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import Term


class NullWatcher(Detector):
    def nulls(self, event: Event) -> Iterator[tuple[Candidate, str]]:
        """The nulls that an access may use, still without a message, and what failed for each."""
        context, (pointer, size) = self.context, event.terms
        is_used = logic.less(terms.ZERO, size)
        may_be_empty = size.sources & terms.OPAQUE and context.path.decide(is_used) is None
        for condition, obj, _, leaf in context.targets(pointer):
            if obj is None and leaf.op == terms.MARK:
                failure = context.failure_behind(leaf.info)
                is_doubtful = may_be_empty and not (failure or condition.sources & terms.FAILURE)
                used = condition if may_be_empty and failure else logic.both(condition, is_used)
                claim = ProgramMade(used, leaf.info, is_result=True)
                is_empty = failure == "allocation" and self._asked_for_nothing(condition)
                doubt = suppressions.SIZE_MAY_BE_ZERO if is_doubtful or is_empty else None
                yield Candidate(claim, "", event.name, leaf.info, doubt=doubt), failure

    def _asked_for_nothing(self, failed: Term) -> bool:
        """Whether a wrapper lets the failure through only for some size, which is zero."""
        literals = self.context.path.literals()
        return any(
            it.symbols & block.created.symbols and it.symbols & block.extent.symbols
            for block in self.context.allocations
            if block.extent is not None and block.created.symbols & failed.symbols
            for it in literals
        )

    def fault_access(self, event: Event) -> Term:
        """Null with an offset passes a test for null, and may be one of several choices."""

        @functools.cache
        def is_null(pointer: Term) -> Term:
            base = self.context.without_offset(pointer)
            if base.op != terms.ITE:
                return logic.is_zero(base)
            condition, first, second = base.arguments
            return logic.choose(condition, is_null(first), is_null(second))

        return is_null(event.terms[0])

    def fault_empty(self, event: Event) -> Term:
        return logic.is_zero(event.terms[0])


def may_use_null(event: Event) -> bool:
    return bool(event.terms[0].leaves & terms.NULL_LEAF) and event.detail != events.PASS


class ZeroTests:
    """The values that the function itself compares with zero."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._tests: dict[Term, list[tuple[Contradiction, str]]] = {}  # in a loop, with the name

    def note(self, event: Event, word: str) -> None:
        context, (left, right, outcome) = self._context, event.terms
        value = right if left.low == left.high else left
        if value.low == value.high or not value.sources & (terms.OPAQUE | terms.REPORTABLE):
            return
        is_zero = logic.is_zero(value)
        # `if (n < 0) fail;` says what the function takes for valid, and lets zero through.
        is_sign_test = (
            not value.is_pointer and event.detail == "lt" and right.low == right.high == 0
        )
        if is_sign_test and context.is_parsed_for_callers(value):
            return  # each of them can tell more: where the zero comes from
        if (is_sign_test or outcome in (is_zero, is_zero.negation)) and context.path.decide(
            is_zero
        ) is None:
            subject = f"`{event.name}`" if event.name else "it"
            claim = Contradiction(
                is_zero,
                context.here(
                    f"{subject} is tested for {'its sign only' if is_sign_test else word} here"
                ),
            )
            self._tests.setdefault(value, []).append(
                (claim, event.name if context.iteration else "")
            )

    def admitted(self, value: Term, name: str) -> Candidates:
        """For the tests that may let a zero through to this point, still without a message."""
        yield from self._admitted_among(value, name)
        tests = self._tests.get(value, [])
        is_habit = len({claim.test.site.at for claim, _ in tests}) > 1 and value.is_pointer
        # The last ones may lie in a loop's symbolic iteration, which does not lead out of it.
        tests = tests[:1] + tests[1:][-2:] if is_habit else tests[-2:]
        has_moved = len({claim.test.iteration for claim, _ in tests}) == 1
        for claim, cursor in tests:
            # `for (p = head; p; …)` tests for the end, and says nothing of `head`.
            is_over = has_moved and not self._context.is_running(claim.test.iteration)
            is_cursor = cursor and self._context.ends_a_loop(claim.bad)
            doubt = (
                suppressions.LOOP_CURSOR_TEST if is_cursor and (cursor != name or is_over) else None
            )
            claim.is_habit = is_habit
            yield Candidate(claim, "", name, doubt=doubt)

    def _admitted_among(self, value: Term, name: str) -> Candidates:
        """After `while (p && !matches(p)) p = p->next`, a node that was tested may be null."""
        if value.op == terms.ITE and value.is_pointer and value not in self._tests:
            for condition, _, _, leaf in self._context.targets(value):
                for claim, cursor in self._tests.get(leaf, [])[-1:]:
                    if cursor == name:
                        bad = logic.both(condition, claim.bad)
                        yield Candidate(Contradiction(bad, claim.test), "", name)
