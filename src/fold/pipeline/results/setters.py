"""Adds to the trace of an unset value the call that was given it to fill in."""

import bisect

from msgspec.structs import replace

from fold.detectors.security.uninit import Uninitialized
from fold.engine.records import Observation, TraceStep
from fold.engine.trace import BRANCH
from fold.ir import instructions as ir
from fold.ir.cfg import Graph
from fold.ir.program import Body, Program


def with_setter(found: Observation, program: Program) -> Observation:
    """The last such call before the use, unless the trace already goes into it."""
    declared = found.cause
    if found.detector != Uninitialized.name or declared not in found.trace:
        return found
    own = [it for it in (*found.trace, found.fault) if it.function == declared.function]
    body, use = program.functions[declared.function].body, own[-1].at
    calls = [
        call
        for call in _calls_before(body, use)
        if declared.at < call.at < use and _may_set(call, body, declared, program)
    ]
    call = max(calls, key=lambda it: it.at, default=None)
    if call is None or any(it.at == call.at for it in own):
        return found
    callee = program.declarations[body.function_named(call.callee)].name
    step = TraceStep(declared.function, call.at, f"assuming `{callee}` leaves it unset", BRANCH)
    later = own[bisect.bisect([it.at for it in own], call.at, hi=len(own) - 1)]
    index = (*found.trace, found.fault).index(later)
    return replace(found, trace=[*found.trace[:index], step, *found.trace[index:]])


def _calls_before(body: Body, use: int) -> list[ir.Call]:
    """Those that every way to the operation at `use` makes."""
    graph = Graph(body)
    blocks = [(number, body.blocks[number]) for number in graph.order]
    ends = [number for number, block in blocks if any(it.at == use for it in block.operations())]
    passed = (block for number, block in blocks if any(graph.dominates(number, it) for it in ends))
    return [it for block in passed for it in block.instructions if type(it) is ir.Call]


def _may_set(call: ir.Call, body: Body, declared: TraceStep, program: Program) -> bool:
    prototype = program.declarations.get(body.function_named(call.callee))
    return prototype is not None and any(
        access == "w"
        and type(body.constant_of(argument)) is ir.SlotAddress
        and declared.message.startswith(f"`{body.name_of(argument)}`")
        for access, argument in zip(prototype.access, call.arguments, strict=False)
    )
