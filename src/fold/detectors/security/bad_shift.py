from fold.detectors.base import Candidates, Detector, quoted
from fold.detectors.ranges import is_outside, outside, proposed, type_of
from fold.engine.checker import PastLimit, Verdict
from fold.engine.events import Event
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.terms import Term, constant


class BadShift(Detector):
    """A shift count is negative, or not less than the width of the shifted type.

        for (int bit = 0; bit <= 32; bit++)
            mask |= 1u << bit;

    Not reported: a left shift of a signed value into or past its sign bit, which compilers define.
    """

    name = "bad-shift"
    cwe = 1335

    def on_shift(self, event: Event) -> Candidates:
        count, bits = event.terms[0], type_of(event).bits

        def message(verdict: Verdict) -> str:
            example = verdict.example(count)
            subject = quoted(event.name if event.name != str(example) else "", "the count")
            return f"a {bits}-bit value is shifted when {subject} is {example}"

        admitted = [PastLimit(plus(count, 1 - bits), 1)] if count.depends_on_unknown else []
        return proposed([*outside(count, 0, constant(bits - 1)), *admitted], message, event)

    def fault_shift(self, event: Event) -> Term:
        return is_outside(event.terms[0], 0, constant(type_of(event).bits - 1))
