"""Compiler built-ins that are not ordinary calls: variadic arguments, hints and atomics."""

import re
from typing import Final

from fold.frontends.clang import types
from fold.frontends.clang.context import Lowering, Place
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.types import CType
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.types import scalar

_PASS_THROUGH: Final = frozenset(
    {"expect", "expect_with_probability", "assume_aligned", "unpredictable", "launder"}
)
_OVERFLOW: Final = re.compile(r"[su]?(add|sub|mul)l{0,2}_overflow")
_FETCH: Final = re.compile(r"(fetch_)?(add|sub|and|or|xor)(_fetch)?")


def _cursor_of(lowering: Lowering, argument_list: Node) -> int:
    """The address of a `va_list`. Whatever the target makes of it, Fold keeps a pointer there."""
    written = argument_list.stripped()
    ctype = lowering.types.of(written)
    is_array = ctype.category == types.ARRAY or (
        ctype.is_pointer and ctype.target.category == types.RECORD
    )
    return lowering.value(written) if is_array else lowering.address(lowering.place(written))


def next_variadic(lowering: Lowering, argument_list: Node, ctype: CType) -> Place:
    code = lowering.code
    cursor = _cursor_of(lowering, argument_list)
    current = code.load(lowering.pointer, cursor)
    code.store(lowering.pointer, cursor, code.displace(current, intrinsics.VARIADIC_STRIDE))
    return Place(code.load(lowering.pointer, current) if ctype.is_aggregate else current, 0, ctype)


def lower_builtin(lowering: Lowering, node: Node, name: str) -> int | None:
    """None for the built-ins that are library functions under another name."""
    code = lowering.code
    arguments = node.arguments
    nothing = code.integer(0)
    if name in _PASS_THROUGH:
        return lowering.value(arguments[0])
    if name in ("va_start", "c23_va_start"):
        area = lowering.call_named(intrinsics.VARIADIC_AREA, lowering.pointer)
        code.store(lowering.pointer, _cursor_of(lowering, arguments[0]), area)
        return nothing
    if name == "va_copy":
        current = code.load(lowering.pointer, _cursor_of(lowering, arguments[1]))
        code.store(lowering.pointer, _cursor_of(lowering, arguments[0]), current)
        return nothing
    if name in ("va_end", "prefetch", "is_constant_evaluated"):
        return nothing
    if name == "constant_p":
        return code.integer(int(node.evaluate() or 0))
    if name in ("object_size", "dynamic_object_size"):
        return code.integer(scalar(lowering.size_type).high)
    if name == "addressof":
        return lowering.address(lowering.place(arguments[0]))
    if name == "assume":
        holds = code.new_block()
        lowering.test(arguments[0], holds, code.new_block())
        code.current = holds
        return nothing
    if name in ("unreachable", "trap"):
        code.end(ir.Unreachable(code.at))
        return nothing
    checked = _OVERFLOW.fullmatch(name)
    return _checked_arithmetic(lowering, checked[1], arguments) if checked else None


def _checked_arithmetic(lowering: Lowering, operator: str, arguments: list[Node]) -> int:
    code = lowering.code
    wide = "i136"  # holds any product of two 64-bit numbers
    left, right, pointer = (lowering.value(argument) for argument in arguments)
    kind = lowering.types.of(arguments[2]).target.scalar
    exact = code.binary(operator, wide, left, right, wraps=True)
    stored = code.convert(exact, wide, kind)
    code.store(kind, pointer, stored)
    return code.compare("ne", wide, exact, stored)


def lower_atomic(lowering: Lowering, node: Node, token: str) -> int:
    """One thread's view. Children are: pointer, order, value, failure order, second value."""
    code = lowering.code
    operation = token.partition("atomic_")[2]
    children = node.operands
    ctype = lowering.types.of(children[0]).target
    by_value = token.startswith("__c11") or operation.endswith("_n")
    operation = operation.removesuffix("_n")
    fetch = _FETCH.fullmatch(operation)
    if ctype.category != types.SCALAR or not (by_value or fetch):
        return lowering.unsupported(node, lowering.value(children[0]), reason="atomic operation")
    place = lowering.at_pointer(lowering.value(children[0]), ctype)._replace(is_atomic=True)
    if operation == "init":
        return lowering.store(place, lowering.value(children[1]))
    if operation == "load":
        return lowering.load(place)
    if operation == "store":
        return lowering.store(place, lowering.value(children[2]))
    if operation == "exchange" or (fetch and not ctype.is_pointer):
        value = lowering.value(children[2])
        old = lowering.load(place)
        new = code.binary(fetch[2], ctype.scalar, old, value, wraps=True) if fetch else value
        lowering.store(place, new)
        return new if fetch and fetch[3] else old
    return lowering.unsupported(node, place.address, reason="atomic operation")
