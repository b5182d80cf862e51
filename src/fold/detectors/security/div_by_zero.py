from fold.detectors.base import Detector, quoted
from fold.detectors.ranges import cause_of
from fold.detectors.zeros import ZeroTests
from fold.engine import logic, terms
from fold.engine.events import Event
from fold.engine.origins import marked_cases
from fold.engine.policy import Verdict
from fold.engine.reporting import Reporter
from fold.engine.terms import Term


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

    def __init__(self, reporter: Reporter) -> None:
        super().__init__(reporter)
        self._tests = ZeroTests(reporter)

    def on_test(self, event: Event) -> None:
        if not (event.terms[0].is_pointer or event.terms[1].is_pointer):
            self._tests.note(event, "zero")

    def on_divide(self, event: Event) -> None:
        if event.detail[0] != "f":
            self.check(event, event.terms[0])

    def check(self, event: Event, divisor: Term) -> None:
        is_zero = logic.is_zero(divisor)
        if self.machine.state.path.decide(is_zero) is False or not self.reporter.is_open(self.name):
            return
        verdict = (
            self._made_zero(divisor)
            or self._tests.admitted(divisor, event.name)
            or self.policy.bad_number(divisor, logic.is_zero)
            or self.policy.latent(is_zero)
        )
        if verdict is not None and self.reporter.is_open(self.name, cause_of(verdict)):
            state = "is" if verdict.ground == "definite" else "may be"
            message = f"{quoted(event.name, 'the divisor')} {state} zero in this division"
            needed = f"{event.name or 'divisor'} != 0" if verdict.ground == "latent" else None
            self.reporter.report(
                self.name, message, verdict, event.name, cause_of(verdict), precondition=needed
            )

    def _made_zero(self, divisor: Term) -> Verdict | None:
        for condition, mark in marked_cases(divisor, self.machine.state.path, terms.ZERO_LEAF):
            verdict = self.policy.program_made(condition, mark.info, is_result=True)
            if verdict is not None:
                return verdict
        return None
