import functools
from collections.abc import Iterator

from fold.detectors.base import Candidates, Detector, quoted
from fold.detectors.ranges import (
    LimitTests,
    above,
    proposed,
)
from fold.engine import events
from fold.engine.checker import CallerChosen, CheckContext, Claim, Latent, Verdict
from fold.engine.events import Event
from fold.engine.symbolic import arithmetic, logic, terms


class UncheckedIndex(Detector):
    """Rust: an index, a range or a pointer offset lies outside its slice.

    `get_unchecked`, `add`, `offset`, `from_raw_parts`, `ptr::copy` and reads through raw pointers
    are reported when the tests on the way let a caller of a safe public function pass the end.
    They, and indexing that panics, are also reported when the fault is certain, when input controls
    it, and when the function's own test or loop admits one too many.

        if i <= values.len() { unsafe { *values.get_unchecked(i) } } else { 0 }

    Not reported: positions that private fields or unknown calls decide, since an invariant may
    hold them in range, and indexing that only an unseen caller could make panic (see
    `--include-latent`). An argument that nothing tests is an `unsafe-api` finding.
    """

    name = "unchecked-index"
    cwe = 129

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._limits = LimitTests(context)

    def on_test(self, event: Event) -> None:
        self._limits.note(event)

    def on_bound(self, event: Event) -> Candidates:
        if event.detail != events.INVALID:
            needed = f"{event.name or 'the position'} is in range"
            for candidate in proposed(
                self._claims(event), functools.partial(_message, event), event
            ):
                yield candidate._replace(precondition=needed)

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
