"""Coroutines. The written body is lowered; the promise, and what runs in between, are unknown."""

from typing import Final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.context import Lowering, Place
from fold.frontends.clang.nodes import Node
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.types import BOOL

_PARTS: Final = 5  # operand, awaiter, and the calls of `await_ready`, `_suspend` and `_resume`


def begin(lowering: Lowering, body: Node) -> None:
    """The caller gets its result at the first suspension, when none of the body may have run."""
    code = lowering.code
    promise = next((it.referenced for it in body.walk() if it.spelling == "__promise"), None)
    if promise is None:
        return
    result = [lowering.result_place.address] if lowering.result_place else []
    frame = code.opaque(lowering.pointer, "coroutine frame", result)
    lowering.variables[promise.identity] = Place(frame, 0, lowering.types.of(promise))
    waits, runs = code.new_block(), code.new_block()
    code.branch(lowering.call_named(intrinsics.STARTS_LATER, BOOL), waits, runs)
    code.current = waits
    kept = [index for index, it in enumerate(code.parameters) if it.type == lowering.pointer]
    code.opaque("", "coroutine frame", kept)
    code.end(ir.Return(code.at, []))
    code.current = runs


def is_suspension(node: Node) -> bool:
    """`co_await` or `co_yield`."""
    return (
        node.kind == kinds.WRAPPER
        and len(node.children) == _PARTS
        and node.children[-1].stripped().spelling == "await_resume"
    )


def suspend(lowering: Lowering, node: Node, result: Place | None = None) -> int:
    """Returns what `await_resume` does. libclang repeats the awaiter in each of the three calls."""
    awaiter = lowering.address(lowering.place(node.children[1])), lowering.pointer
    resume = node.children[-1].stripped().referenced
    assert resume is not None
    lowering.locate(node)
    lowering.call_named(intrinsics.SUSPEND, "", awaiter)
    returned = lowering.types.of(resume).result
    hidden = [(lowering.address(result), lowering.pointer)] if result else []
    callee = lowering.function_address(resume)
    return lowering.call(callee, returned.scalar, [*hidden, awaiter], may_throw=True).dest


def gives_reference(lowering: Lowering, node: Node) -> bool:
    resume = node.children[-1].stripped().referenced
    return resume is not None and lowering.types.of(resume).result.category == types.REFERENCE
