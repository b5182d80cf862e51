import functools

from fold.detectors.base import Candidates, quoted
from fold.detectors.ranges import OPERATIONS, TypeWatcher, above, proposed, type_of
from fold.detectors.wrapping_tests import WrappingTests
from fold.engine.checker import CheckContext, Verdict, suppressions
from fold.engine.events import Event
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import Term, constant


class Overflow(TypeWatcher):
    """Signed arithmetic overflows, or a size wraps around in an allocation, a copy or a test.

    Reported when the overflow is certain, when the program's own constants cause it, and when
    untrusted input controls the operands despite the guards on the way. That includes a number
    that gathers digits, or other input, in a loop which the input keeps running. In Rust, unsigned
    arithmetic counts too, since it panics or wraps depending on the build.

        unsigned count = read_count(file);
        struct item *items = malloc(count * 24u);

    Not reported: arithmetic that mixes input with values that Fold knows nothing about, and
    unsigned arithmetic that is not used as a size (see `wraparound`).
    """

    name = "overflow"
    cwe = 190

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._tests = WrappingTests(context)

    def on_test(self, event: Event) -> None:
        self._tests.note(event)

    def on_access(self, event: Event) -> Candidates | None:
        pointer, size = event.terms
        is_driven = (pointer.sources | size.sources) & terms.UNTRUSTED
        return self._tests.at_use(pointer.symbols | size.symbols) if is_driven else None

    on_span = on_access

    def on_return(self, _event: Event) -> Candidates:
        return self._tests.at_exit()

    def on_arithmetic(self, event: Event) -> Candidates | None:
        return self.on_checked(event) if type_of(event).signed else None

    def on_checked(self, event: Event) -> Candidates:
        subject = quoted(event.name, f"this {OPERATIONS[event.detail.split()[0]]}")
        for candidate in self.misfits(event, f"{subject} overflows"):
            yield candidate._replace(doubt_if_stored=suppressions.STORED_INPUT)

    def on_size(self, event: Event) -> Candidates:
        for part in _wrapped_parts(event.terms[0]):
            exact = part.arguments[0]
            if part.value or part.coefficients[0] < 32 or not exact.sources & terms.UNTRUSTED:
                continue
            is_narrowed = exact.op in (terms.SYMBOL, terms.ITE)
            is_tested = is_narrowed and self.context.bounds(part)[1] < part.high
            doubt = suppressions.NARROWED_THEN_TESTED if is_tested else None
            message = functools.partial(_wraps, event, part)
            for candidate in proposed(above(exact, constant(part.high)), message, event):
                yield candidate._replace(doubt=doubt)

    def fault_size(self, event: Event) -> Term:
        parts = _wrapped_parts(event.terms[0])
        return logic.any_of([logic.negate(logic.equal(part, part.arguments[0])) for part in parts])


def _wrapped_parts(size: Term) -> list[Term]:
    return [
        it for it in (size.arguments if size.op == terms.SUM else (size,)) if it.op == terms.WRAP
    ]


def _wraps(event: Event, part: Term, verdict: Verdict) -> str:
    wanted, given = verdict.example(part.arguments[0]), verdict.example(part)
    return (
        f"{quoted(event.name, 'the size')} wraps around from {wanted} to {given} "
        f"before it reaches `{event.callee}`"
    )
