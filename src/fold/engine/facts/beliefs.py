"""What a program believes of its own functions, judged by how nearly all its code uses them."""

from typing import Final, final

from fold.engine.facts.evidence import NullResultEvidence, OptionalParameterEvidence
from fold.engine.facts.values import CONSTANT, PARAMETER, Values, parameter_slot
from fold.ir import instructions as ir
from fold.ir.facts import Place
from fold.ir.program import Body

_MOST_SLIPS: Final = 2  # if more callers use a result untested, they know when it cannot be null
_LONGEST_GUARDED: Final = 3  # blocks


@final
class NullResults:
    def __init__(self, seen: NullResultEvidence) -> None:
        self._seen = seen

    def scan(self, body: Body, instructions: list[ir.Instruction]) -> None:
        """Count the calls whose pointer result is, and is not, compared with null."""
        # `delete p` tests it too, as a macro that frees it may, and expects nothing by that.
        copied = {it.dest: it.source for it in instructions if type(it) is ir.Copy}
        passed = {
            (it.at, copied.get(one, one))
            for it in instructions
            if type(it) is ir.Call
            for one in it.arguments
        }
        compared = {
            operand
            for step in instructions
            if type(step) is ir.Compare and step.type[0] == "p"
            if type(body.constant_of(min(step.left, step.right))) is ir.Null
            if step.written or (step.at, max(step.left, step.right)) not in passed
            for operand in (step.left, step.right)
        }
        kept = {step.source: step.dest for step in instructions if type(step) is ir.Copy}
        for step in instructions:
            if type(step) is ir.Call and step.type[:1] == "p":
                is_tested = step.dest in compared or kept.get(step.dest) in compared
                (self._seen.tested if is_tested else self._seen.untested)[
                    body.function_named(step.callee)
                ] += 1

    def usually_tested(self) -> set[str]:
        return {
            symbol
            for symbol, count in self._seen.tested.items()
            if count >= 2 * max(self._seen.untested[symbol], 1)
            and self._seen.untested[symbol] <= _MOST_SLIPS
        }


@final
class OptionalParameters:
    """A pointer that is handed down a chain of calls, and tested for null before its uses there."""

    def __init__(self, seen: OptionalParameterEvidence) -> None:
        self._seen = seen

    def scan(self, values: Values) -> None:
        symbol, body = values.function.symbol, values.function.body
        # `if (p) use(p);` goes on either way, which a defensive `if (!p) return;` does not.
        tests = {step.dest for step, left, _ in values.comparisons if left.kind == PARAMETER}
        guards = {
            end.condition
            for end in (block.terminator for block in body.blocks)
            if type(end) is ir.Branch and end.condition in tests and _rejoins(body, end)
        }
        for step, left, right in values.comparisons:
            is_null_test = step.written and step.type[0] == "p" and right.kind == CONSTANT
            if (
                is_null_test
                and left.kind == PARAMETER
                and step.operator == "ne"
                and step.dest in guards
            ):
                self._seen.tests[left.slot].append((symbol, step.at))
        for call in values.calls:
            for index, argument in enumerate(call.arguments) if call.has_body else ():
                if argument.kind == PARAMETER and argument.type[0] == "p":
                    self._seen.passed[argument.slot].add(parameter_slot(call.symbol, index))

    def optional(self) -> dict[str, Place]:
        """Those that both a function and its callee test. A callee alone serves other callers."""
        return {
            slot: places[0]
            for slot, places in self._seen.tests.items()
            if not self._seen.tests.keys().isdisjoint(self._seen.passed.get(slot, set()) - {slot})
        }


def _rejoins(body: Body, branch: ir.Branch) -> bool:
    """Whether the first way soon leads to where the second goes at once."""
    other = body.blocks[branch.if_false]
    is_empty = not other.instructions and type(other.terminator) is ir.Jump
    join, reached = other.successors()[0] if is_empty else branch.if_false, {branch.if_true}
    for _ in range(_LONGEST_GUARDED):
        reached = {it for block in reached for it in body.blocks[block].successors()}
        if join in reached:
            return True
    return False
