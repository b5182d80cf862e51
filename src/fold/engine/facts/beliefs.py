"""What a program believes of its own functions, judged by how nearly all its code uses them."""

from collections import Counter
from typing import Final, final

from fold.ir import instructions as ir
from fold.ir.program import Body

_MOST_SLIPS: Final = 2  # if more callers use a result untested, they know when it cannot be null


@final
class NullResults:
    def __init__(self) -> None:
        self.tested: Counter[str] = Counter()
        self.untested: Counter[str] = Counter()

    def scan(self, body: Body, instructions: list[ir.Instruction]) -> None:
        """Count the calls whose pointer result is, and is not, compared with null."""
        compared = {
            operand
            for step in instructions
            if type(step) is ir.Compare and step.type[0] == "p" and min(step.left, step.right) < 0
            for operand in (step.left, step.right)
        }
        kept = {step.source: step.dest for step in instructions if type(step) is ir.Copy}
        for step in instructions:
            if type(step) is ir.Call and step.type[:1] == "p":
                is_tested = step.dest in compared or kept.get(step.dest) in compared
                (self.tested if is_tested else self.untested)[body.function_named(step.callee)] += 1

    def usually_tested(self) -> set[str]:
        return {
            symbol
            for symbol, count in self.tested.items()
            if count >= 3 * max(self.untested[symbol], 1) and self.untested[symbol] <= _MOST_SLIPS
        }
