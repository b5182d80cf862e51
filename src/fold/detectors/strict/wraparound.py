from fold.detectors.base import Candidates, quoted
from fold.detectors.ranges import OPERATIONS, TypeWatcher, type_of
from fold.engine.events import Event
from fold.engine.symbolic.terms import Term


class Wraparound(TypeWatcher):
    """Unsigned arithmetic wraps around, or an implicit conversion to a narrower type loses bits.

    Both are legal, and hashes and checksums rely on them, which is why this is in the `strict`
    scope. The grounds are those of `overflow`.

        unsigned char level = getchar();
        level += 10;

    Not reported: explicit casts, shifts, and arithmetic on a negated unsigned value.
    """

    name = "wraparound"
    cwe = 190

    def on_arithmetic(self, event: Event) -> Candidates | None:
        subject = quoted(event.name, f"this {OPERATIONS[event.detail.split()[0]]}")
        return None if type_of(event).signed else self.misfits(event, f"{subject} wraps around")

    def on_narrow(self, event: Event) -> Candidates:
        return self.misfits(event, f"{quoted(event.name, 'the value')} is cut down")

    def fault_narrow(self, event: Event) -> Term:
        return self.fault_arithmetic(event)
