from fold.detectors.base import quoted
from fold.detectors.ranges import OPERATIONS, RangeWatcher, cause_of, type_name
from fold.engine import terms
from fold.engine.events import Event
from fold.engine.rewriting import evaluate
from fold.ir.types import scalar


class Overflow(RangeWatcher):
    """Signed arithmetic overflows, or the size of an allocation or copy wraps around.

    Reported when the overflow is certain, when the program's own constants cause it, and when
    untrusted input controls the operands despite the guards on the way. That includes a number
    that accumulates input in a loop which the input keeps running. In Rust, unsigned
    arithmetic counts too, since it panics or wraps depending on the build.

        unsigned count = read_count(file);
        struct item *items = malloc(count * 24u);

    Not reported: arithmetic that mixes input with values that Fold knows nothing about, and
    unsigned arithmetic that is not used as a size (see `wraparound`).
    """

    name = "overflow"
    cwe = 190

    def on_arithmetic(self, event: Event) -> None:
        if scalar(event.detail.split()[1]).signed:
            self.on_checked(event)

    def on_checked(self, event: Event) -> None:
        operator, type_ = event.detail.split()
        kind = scalar(type_)
        found = self.outside(event.terms[0], kind)
        if found is not None:
            verdict, example = found
            subject = quoted(event.name, f"this {OPERATIONS[operator]}")
            message = f"{subject} overflows: {example} does not fit {type_name(kind)}"
            self.reporter.report(self.name, message, verdict, event.name, cause_of(verdict))

    def on_size(self, event: Event) -> None:
        size = event.terms[0]
        for part in size.arguments if size.op == terms.SUM else (size,):
            if part.op != terms.WRAP or part.value or part.coefficients[0] < 32:
                continue
            exact = part.arguments[0]
            if (
                exact.op in (terms.SYMBOL, terms.CHOICE)
                and self.machine.bounds(part)[1] < part.high
            ):
                continue  # it was narrowed first, and then tested
            verdict = self.above(exact, part.high) if exact.origin & terms.UNTRUSTED else None
            if verdict is not None:
                wanted, given = evaluate(exact, verdict.model), evaluate(part, verdict.model)
                message = (
                    f"{quoted(event.name, 'the size')} wraps around from {wanted} to {given} "
                    f"before it reaches `{event.callee}`"
                )
                self.reporter.report(self.name, message, verdict, event.name, cause_of(verdict))
