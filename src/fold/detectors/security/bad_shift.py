from fold.detectors.base import quoted
from fold.detectors.ranges import RangeWatcher, cause_of
from fold.engine.events import Event
from fold.engine.rewriting import evaluate
from fold.ir.types import scalar


class BadShift(RangeWatcher):
    """A shift count is negative, or not less than the width of the shifted type.

        for (int bit = 0; bit <= 32; bit++)
            mask |= 1u << bit;

    Not reported: a left shift of a signed value into or past its sign bit, which compilers define.
    """

    name = "bad-shift"
    cwe = 1335

    def on_shift(self, event: Event) -> None:
        count, bits = event.terms[0], scalar(event.detail).bits
        verdict = self.above(count, bits - 1) or self.below(count, 0)
        if verdict is not None:
            example = evaluate(count, verdict.model)
            subject = quoted(event.name if event.name != str(example) else "", "the count")
            message = f"a {bits}-bit value is shifted when {subject} is {example}"
            self.reporter.report(self.name, message, verdict, event.name, cause_of(verdict))
