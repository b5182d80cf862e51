from fold.detectors.base import Candidates
from fold.detectors.security.div_by_zero import DivisionByZero
from fold.engine.events import Event
from fold.engine.symbolic import floats


class FloatDivisionByZero(DivisionByZero):
    """A floating-point number is divided by zero.

    The result is an infinity or NaN, which is legal and sometimes meant, so this is in the
    `strict` scope. The grounds are those of `div-by-zero`.

        double rate = atof(argv[1]);
        return distance / rate;

    Not reported: divisors that are the result of floating-point arithmetic.
    """

    name = "float-div-by-zero"
    cwe = 369

    def on_divide(self, event: Event) -> Candidates:
        divisor = event.terms[0]
        if event.detail[0] == "f":
            is_converted = type(divisor.info) is floats.Converted
            yield from self.check(event, divisor.info.integer if is_converted else divisor)
