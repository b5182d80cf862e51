"""What callers do with the pointers that calls give them."""

from collections import defaultdict

from fold.ir import instructions as ir
from fold.ir.cfg import closure
from fold.ir.facts import PointerCall
from fold.ir.program import Function, Program


def pointer_calls_in(function: Function, program: Program) -> list[tuple[str, PointerCall]]:
    """Each with its callee's symbol, or with how the source spells the pointer to that.

    Paths are ignored, so a test anywhere in the function counts.
    """
    body = function.body
    steps = body.instructions()
    calls = [it for it in steps if type(it) is ir.Call and it.type[:1] == "p"]
    sources: dict[object, list[object]] = defaultdict(list)
    tested: set[object] = set()
    used: set[object] = set()
    may_give_up = False
    for step in steps if calls else []:
        if type(step) is ir.Copy or type(step) is ir.Convert:
            sources[step.dest].append(step.source)
        elif type(step) is ir.Store:
            sources[_cell(step)].append(step.value)
            used.add(step.address)
        elif type(step) is ir.Load:
            sources[step.dest].append(_cell(step))
            used.add(step.address)
        elif type(step) is ir.Offset:
            used.add(step.base)
        elif type(step) is ir.Compare:
            if type(body.constant_of(min(step.left, step.right))) is ir.Null:
                tested.add(max(step.left, step.right))
        elif type(step) is ir.Call:
            used.update(step.arguments)
            declared = program.declarations.get(body.function_named(step.callee))
            may_give_up |= declared is not None and declared.no_return
    ends = [block.terminator for block in body.blocks]
    returned: set[object] = {it for end in ends if type(end) is ir.Return for it in end.values}
    tested, returned, used = [closure(it, sources) for it in (tested, returned, used)]
    found = []
    for call in calls:
        if callee := body.function_named(call.callee) or body.name_of(call.callee):
            fates = call.dest in tested, call.dest in returned, call.dest in used
            found.append((callee, PointerCall(function.symbol, call.at, *fates, may_give_up)))
    return found


def _cell(access: ir.Load | ir.Store) -> object:
    return access.field or (access.address, access.offset)
