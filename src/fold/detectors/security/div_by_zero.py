from fold.detectors.base import Candidates, Detector, quoted
from fold.detectors.ranges import proposed
from fold.detectors.zeros import ZeroTests
from fold.engine.checker import BadNumber, Candidate, CheckContext, Latent, ProgramMade, Verdict
from fold.engine.events import Event
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import Term


class DivisionByZero(Detector):
    """An integer is divided by zero, or its remainder by zero is taken.

    Reported when the program's own zero reaches the divisor, when untrusted input or a random
    number controls it, and when the function's own test admits zero.

        int step = atoi(argv[1]);
        return total / step;

    Not reported: a divisor that only a caller out of sight could make zero (see
    `--include-latent`), and floating-point division (see `float-div-by-zero`).
    """

    name = "div-by-zero"
    cwe = 369

    def __init__(self, context: CheckContext) -> None:
        super().__init__(context)
        self._tests = ZeroTests(context)

    def on_test(self, event: Event) -> None:
        if not (event.terms[0].is_pointer or event.terms[1].is_pointer):
            self._tests.note(event, "zero")

    def on_divide(self, event: Event) -> Candidates:
        if event.detail[0] != "f":
            yield from self.check(event, event.terms[0])

    def check(self, event: Event, divisor: Term) -> Candidates:
        is_zero = logic.is_zero(divisor)
        if self.context.path.decide(is_zero) is False:
            return

        def message(verdict: Verdict) -> str:
            state = "is" if verdict.ground == "definite" else "may be"
            return f"{quoted(event.name, 'the divisor')} {state} zero in this division"

        zeros = self.context.marks_in(divisor, terms.ZERO_LEAF)
        yield from proposed(
            (ProgramMade(it, mark.info, True) for it, mark in zeros), message, event
        )
        yield from proposed([BadNumber(divisor, logic.is_zero)], message, event)
        for candidate in self._tests.admitted(divisor, event.name):
            yield candidate._replace(message=message, is_per_origin=True)
        needed = f"{event.name or 'divisor'} != 0"
        yield Candidate(Latent(is_zero), message, event.name, precondition=needed)

    def fault_divide(self, event: Event) -> Term:
        return logic.is_zero(event.terms[0])
