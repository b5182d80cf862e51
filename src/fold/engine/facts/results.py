"""The functions whose failure nearly every caller passes on, and the calls that drop it."""

from typing import Final, final

from fold.engine.facts.evidence import StatusResultEvidence
from fold.ir import instructions as ir
from fold.ir.facts import DroppedResult
from fold.ir.program import Body, Function

_LEAST_TESTS: Final = 4
_TESTS_PER_SLIP: Final = 25  # beyond the first
_FARTHEST: Final = 6  # blocks without a branch


@final
class StatusResults:
    def __init__(self, seen: StatusResultEvidence) -> None:
        self._seen = seen

    def scan(self, function: Function) -> None:
        body = function.body
        for index, block in enumerate(body.blocks):
            for at, call in enumerate(block.instructions):
                if type(call) is not ir.Call or call.type not in ("i32", "u32", "u1"):
                    continue
                callee, place = body.function_named(call.callee), (function.symbol, call.at)
                if not call.is_discarded:
                    if _is_passed_on(body, index, at, call):
                        self._seen.passed_on[callee].append(place)
                    else:
                        self._seen.others[callee] += 1
                elif call.is_waived:
                    self._seen.others[callee] += 1
                elif not body.result or _is_giving_up(body, index):
                    self._seen.others[callee] += 1
                    self._seen.excused[callee].append(place)
                else:
                    self._seen.dropped[callee].append(place)

    def dropped(self) -> dict[str, DroppedResult]:
        found = {}
        for callee in self._seen.dropped | self._seen.excused:
            places, tests = self._seen.dropped.get(callee, []), self._seen.passed_on.get(callee, [])
            needed = _LEAST_TESTS + _TESTS_PER_SLIP * max(len(places) - 1, 0)
            if callee and len(tests) >= max(needed, 4 * self._seen.others[callee]):
                excused = self._seen.excused.get(callee, [])
                found[callee] = DroppedResult(places, tests[0], len(tests), excused)
        return found


def _straight_on(body: Body, index: int) -> list[int]:
    """The block, and those that follow it without a decision."""
    found = [index]
    end = body.blocks[index].terminator
    while type(end) is ir.Jump and len(found) < _FARTHEST:
        found.append(end.target)
        end = body.blocks[end.target].terminator
    return found


def _is_passed_on(body: Body, index: int, at: int, call: ir.Call) -> bool:
    """Whether the result is returned, or a test of it at once leads out of the function."""
    blocks = [body.blocks[it] for it in _straight_on(body, index)]
    holders = {call.dest}
    later = [step for block in blocks for step in block.instructions][at + 1 :]
    for step in later:
        if (isinstance(step, ir.Copy | ir.Convert) and step.source in holders) or (
            type(step) is ir.Compare and max(step.left, step.right) in holders
        ):
            holders.add(step.dest)
    end = blocks[-1].terminator
    if type(end) is ir.Return:
        return not holders.isdisjoint(end.values)
    if type(end) is not ir.Branch or end.condition not in holders:
        return False
    ends = [
        body.blocks[_straight_on(body, it)[-1]].terminator for it in (end.if_true, end.if_false)
    ]
    return any(type(it) is ir.Unreachable or (type(it) is ir.Return and it.values) for it in ends)


def _is_giving_up(body: Body, index: int) -> bool:
    """On the way to a failure of the function's own, one more changes nothing."""
    end = body.blocks[_straight_on(body, index)[-1]].terminator
    if type(end) is not ir.Return or not end.values:
        return type(end) is ir.Unreachable
    result = body.constant_of(end.values[0])
    if type(result) is ir.Integer:
        return result.value == 0 if body.result == "u1" else result.value < 0
    return result is None or type(result) is ir.Null
