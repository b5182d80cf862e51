"""Whether callers look at the bytes that they pass, and so may keep bad ones from a function."""

from fold.confirm.project import Project
from fold.engine.facts.values import CONSTANT, ELEMENT, MOVED, PARAMETER, Invocation, Value, Values


def is_examined_by_callers(project: Project, symbol: str) -> bool:
    """A caller that only passes on its own parameter is followed to its callers."""
    callees = [symbol]
    for callee in callees:
        for caller in project.callers[callee]:
            values = Values(project.program.functions[caller], project.program)
            for call in (it for it in values.calls if it.symbol == callee):
                pointers = [it for it in call.arguments if it.type[:1] == "p"]
                if any(_is_examined(it, call, values) for it in pointers):
                    return True
                if caller not in callees and any(it.base.kind == PARAMETER for it in pointers):
                    callees.append(caller)
    return False


def _is_examined(pointer: Value, call: Invocation, values: Values) -> bool:
    """Before the call, by a comparison or by another function."""
    start, at = _start_of(pointer), call.step.at
    compared = [
        leaf.parts[0]
        for step, *sides in values.comparisons
        if step.at < at
        for side in sides
        for leaf in side.leaves
        if leaf.kind == ELEMENT
    ]
    earlier = (it for it in values.calls if it.step.at < at and it.symbol != call.symbol)
    shown = [argument for it in earlier if it.name != "strlen" for argument in it.arguments]
    return any(_start_of(it) is start for it in (*compared, *shown))


def _start_of(pointer: Value) -> Value:
    """Of the array that it indexes. What a cursor has stepped over lies behind it."""
    is_indexed = pointer.kind == MOVED and pointer.parts[1].kind != CONSTANT
    return pointer.parts[0] if is_indexed else pointer
