import functools
from collections.abc import Iterator
from typing import Final

from fold.detectors.base import Candidates, Detector, quoted
from fold.detectors.ranges import (
    LimitTests,
    above,
    proposed,
)
from fold.engine import events
from fold.engine.checker import (
    CallerChosen,
    Candidate,
    CheckContext,
    Claim,
    Latent,
    Possible,
    Provenance,
    Verdict,
)
from fold.engine.events import Event
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term

_MOST: Final = 2**64 - 1


class UncheckedIndex(Detector):
    """Rust: an index, a range or a pointer offset lies outside its slice.

    `get_unchecked`, `add`, `offset`, `from_raw_parts`, `ptr::copy` and reads through raw pointers
    are reported when the tests on the way let a caller of a safe public function pass the end.
    They, and indexing that panics, are also reported when the fault is certain, when input controls
    it, and when the function's own test or loop admits one too many.

        if i <= values.len() { unsafe { *values.get_unchecked(i) } } else { 0 }

    Sums and products of arguments wrap, as in a release build. Private fields have the values that
    a safe public constructor can give them.

    Not reported: positions that other values of private fields or unknown calls decide, since an
    invariant may hold them in range, and indexing that only an unseen caller could make panic (see
    `--include-latent`). An argument that nothing tests is an `unsafe-api` finding.
    """

    name = "unchecked-index"
    cwe = 129

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._limits = LimitTests(context)
        self._may_wrap: dict[Term, Provenance] = {}  # sums and products of arguments

    def on_checked(self, event: Event) -> None:
        exact, context = event.terms[0], self.context
        is_chosen = exact.sources & terms.PARAMETER and not context.function.internal
        # Not `i + 1`: its test could not be told from a test of `i`.
        if is_chosen and event.detail in ("add u64", "mul u64") and exact.high > _MOST + 2**32:
            self._may_wrap.setdefault(exact, context.here("this wraps in a release build"))

    def on_test(self, event: Event) -> None:
        self._limits.note(event)

    def on_bound(self, event: Event) -> Candidates:
        if event.detail != events.INVALID:
            needed = f"{event.name or 'the position'} is in range"
            for candidate in proposed(
                self._claims(event), functools.partial(_message, event), event
            ):
                yield candidate._replace(precondition=needed)
        if event.detail in (events.UNCHECKED, events.OFFSET):
            yield from self._past_wrapped_check(event)

    def _past_wrapped_check(self, event: Event) -> Candidates:
        """A test of a result that wrapped says nothing of its operands, so it is left out."""
        (end, limit), path = event.terms, self.context.path
        for exact, source in self._may_wrap.items():
            others = [it for it in path.literals() if not _compares(it, exact)]
            is_operand = end.symbols & exact.symbols and arithmetic.subtract(end, exact).symbols
            if is_operand and len(others) < len(path.literals()):
                bad = logic.less(terms.constant(_MOST), exact), logic.less(limit, end)
                # The solver is slow to find factors; these two wrap to zero.
                factors = exact.arguments if exact.op == terms.MULTIPLY else ()
                pins = [logic.equal(it, terms.constant(2**32)) for it in factors]
                whole = logic.all_of([*bad, *others, *pins])
                claim = Possible(
                    "untrusted-input", whole, source, path=source.path, shown=terms.TRUE
                )
                message = f"`{event.callee}` goes out of bounds if its check wraps"
                yield Candidate(claim, message, event.name)

    def _claims(self, event: Event) -> Iterator[Claim]:
        end, limit = event.terms
        is_bounded = event.detail != events.UNBOUNDED
        if is_bounded or end.sources & terms.UNTRUSTED:
            yield from above(end, limit)
        if is_bounded:
            yield from self._limits.off_by_one(arithmetic.subtract(end, limit), 1)
        if event.detail != events.PANICS:
            yield CallerChosen(event)
        if is_bounded:
            yield Latent(logic.less(limit, end))


def _compares(test: Term, value: Term) -> bool:
    """Whether the value is one side of the test."""
    if test.op == terms.NOT:
        return _compares(test.arguments[0], value)
    return test.op in (terms.AT_MOST, terms.EQUALS) and any(
        not arithmetic.add(test.arguments[0], value, sign).symbols & value.symbols
        for sign in (1, -1)
    )


def _message(event: Event, verdict: Verdict) -> str:
    end, limit = map(verdict.example, event.terms)
    actor = f"`{event.callee}`" if event.callee.isidentifier() else event.callee
    cause = f" with {quoted(event.name, '')}" if event.name and not event.name.isdigit() else ""
    if event.detail == events.UNBOUNDED:
        return f"{actor}{cause} reaches as far from its pointer as input says"
    if event.detail == events.BEFORE_START:
        return f"{actor}{cause} moves the pointer {end} before the start"
    outcome = "panics" if event.detail == events.PANICS else "goes out of bounds"
    return f"{actor}{cause} {outcome}: it needs a length of {end}, but the length is {limit}"
