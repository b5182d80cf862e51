from fold.detectors.base import quoted
from fold.detectors.ranges import OPERATIONS, RangeWatcher, cause_of, type_name
from fold.engine.events import Event
from fold.ir.types import Scalar, scalar


class Wraparound(RangeWatcher):
    """Unsigned arithmetic wraps around, or an implicit conversion to a narrower type loses bits.

    Both are legal, and hashes and checksums rely on them, which is why this is in the `strict`
    scope. The grounds are those of `overflow`.

        unsigned char level = getchar();
        level += 10;

    Not reported: explicit casts, shifts, and arithmetic on a negated unsigned value.
    """

    name = "wraparound"
    cwe = 190

    def on_arithmetic(self, event: Event) -> None:
        operator, type_ = event.detail.split()
        if not scalar(type_).signed:
            self._check(event, scalar(type_), f"this {OPERATIONS[operator]}", "wraps around")

    def on_narrow(self, event: Event) -> None:
        self._check(event, scalar(event.detail), "the value", "is cut down")

    def _check(self, event: Event, kind: Scalar, otherwise: str, what: str) -> None:
        found = self.outside(event.terms[0], kind)
        if found is not None:
            verdict, example = found
            subject = quoted(event.name, otherwise)
            message = f"{subject} {what}: {example} does not fit {type_name(kind)}"
            self.reporter.report(self.name, message, verdict, event.name, cause_of(verdict))
