from collections.abc import Iterator

from fold.detectors.base import Comparison, Remark, Survey

_BARRIERS = {
    "if": "this condition is a literal",
    "else": "every branch of this `if` leaves",
    "try": "this `try` and all its handlers leave",
    "switch": "this `switch` jumps straight to a label",
    "case": "every case of this `switch` leaves",
    "while": "this loop has no way out",
}
_JUMPS = ("return", "break", "continue", "goto", "throw")


class DeadStatement(Comparison):
    """Control never flows to a statement.

    It follows a jump, a call that is declared not to return, a loop without a way out, or a
    literal `if (0)`. A run of such statements is one finding.

        return total;
        log_total(total);

    Not reported: code that a macro, `#if`, `if constexpr` or a named constant switches off; and
    a defensive `break`, `return`, `throw` or `abort()`.
    """

    name = "dead-statement"
    cwe = 561

    def remarks(self, survey: Survey) -> Iterator[Remark]:
        for found in survey.syntax.unreached:
            kind = found.barrier_kind
            fate = "leaves here" if kind in _JUMPS else "never returns"
            steps = ((found.barrier, _BARRIERS.get(kind, f"`{kind}` {fate}")),)
            yield Remark(found.spot, "this statement is never reached", kind, steps=steps)
