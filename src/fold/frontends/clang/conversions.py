"""Rules for casts, and for the many constructs that libclang shows as a bare wrapper."""

from typing import Final

from fold.frontends.clang import coroutines, kinds, types
from fold.frontends.clang.builtins import lower_atomic, next_variadic
from fold.frontends.clang.context import (
    INIT_RULES,
    PLACE_RULES,
    VALUE_RULES,
    Lowering,
    Place,
    rule,
)
from fold.frontends.clang.initializers import value_initialize
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.places import constant_operand
from fold.frontends.clang.types import CType
from fold.ir import intrinsics

_TRANSPARENT: Final = (kinds.WRAPPER, kinds.PARENTHESES, kinds.GENERIC_SELECTION, *kinds.CASTS)


def _operand(lowering: Lowering, node: Node) -> Node | None:
    """The one expression that a node passes on, perhaps converted."""
    children = node.children
    if node.kind == kinds.GENERIC_SELECTION:
        return _selected(lowering, node)
    if node.kind != kinds.WRAPPER:
        return children[-1] if children and children[-1].is_expression else None
    if len(children) == 1 and children[0].is_expression:
        return None if _is_va_arg(lowering, node) else children[0]
    if len(children) == 3 and node.token == "__builtin_choose_expr":
        return children[1] if children[0].evaluate() else children[2]
    if len(children) == 2 and not children[0].is_expression and children[1].is_expression:
        # A template parameter with the argument that stands for it.
        return None if _is_va_arg(lowering, node) else children[1]
    return None


def _is_va_arg(lowering: Lowering, node: Node) -> bool:
    """Only a wrapper that starts before its operand can be more than a conversion."""
    operand = node.children[-1]
    if not operand.is_expression or lowering.types.of(operand).scalar[:1] not in ("p", ""):
        return False
    return node.location.raw != operand.location.raw and node.token == "__builtin_va_arg"


def _selected(lowering: Lowering, node: Node) -> Node | None:
    ctype = lowering.types.of(node)
    arms = [arm for arm in node.operands[1:] if lowering.types.of(arm) is ctype]
    if len(arms) > 1:
        value = node.evaluate()
        arms = [arm for arm in arms if value is not None and arm.evaluate() == value][:1]
    return arms[0] if arms else None


def _convert_pointer(lowering: Lowering, pointer: int, source: CType, target: CType) -> int:
    """Between base and derived classes the address may change, but null stays null."""
    code = lowering.code
    start = Place(pointer, 0, source.target)
    is_virtual = lowering.is_virtual_base(source.target, target.target)
    moved = start if is_virtual else lowering.as_base(start, target.target)
    if not is_virtual and (moved.offset == 0 or pointer == lowering.this):
        return lowering.address(moved)
    result = code.register(code.name_of(pointer))
    code.copy(result, pointer)
    shift, after = code.new_block(), code.new_block()
    lowering.branch_on_pointer(pointer, shift, after)
    code.current = shift
    code.copy(result, lowering.address(lowering.as_base(start, target.target)))
    code.fall_into(after)
    return result


def _convert_member_pointer(lowering: Lowering, value: int, source: CType, target: CType) -> int:
    """It stays as it is if both classes start at one address."""
    start = Place(value, 0, source.holder)
    if not lowering.as_base(start, target.holder).offset:
        return value
    return lowering.code.opaque(target.scalar, "pointer to a member of a second base")


@rule(VALUE_RULES, *_TRANSPARENT)
def _converted_value(lowering: Lowering, node: Node) -> int:
    return _conversion(lowering, node, node.kind == kinds.WRAPPER)


def _conversion(lowering: Lowering, node: Node, is_implicit: bool) -> int:
    operand = _operand(lowering, node)
    if operand is None:
        return _special_value(lowering, node)
    target, source = lowering.types.of(node), lowering.types.of(operand)
    if target.category == types.VOID:
        lowering.waived = operand.stripped().identity
        lowering.discard(operand)
        return lowering.code.integer(0)
    if (
        source is target
        and target.category == types.SCALAR
        and node.kind in kinds.CASTS
        and operand.kind == kinds.WRAPPER
    ):
        # In C++, Clang puts the work of a written cast into an implicit conversion below it.
        return _conversion(lowering, operand, is_implicit=False)
    if source is target or node.kind == kinds.PARENTHESES:
        return lowering.value(operand)
    if source.category in (types.OTHER, types.RECORD, types.VOID):
        if node.kind != kinds.WRAPPER and source.category == types.RECORD:
            return lowering.load(lowering.place(operand)._replace(type=target))
        known = constant_operand(lowering, node) if node.kind == kinds.WRAPPER else None
        return lowering.unsupported(node, reason="conversion") if known is None else known
    if _reinterprets_lvalue(lowering, node, operand):
        return lowering.load(lowering.place(operand)._replace(type=target))
    value = lowering.value(operand)
    if source.is_member_pointer and target.is_member_pointer:
        return _convert_member_pointer(lowering, value, source, target)
    if source.is_pointer and target.is_pointer:
        if lowering.symbols.is_cxx and node.kind != kinds.REINTERPRET_CAST:
            return _convert_pointer(lowering, value, source, target)
        return value
    if value >= 0 and source.scalar != target.scalar:
        lowering.locate(node)
    return lowering.convert(value, source, target, is_implicit)


def _reinterprets_lvalue(lowering: Lowering, node: Node, operand: Node) -> bool:
    """`reinterpret_cast<int &>(x)`: the operand of a cast to a value would be loaded first."""
    if not lowering.symbols.is_cxx or node.kind not in (kinds.REINTERPRET_CAST, kinds.C_CAST):
        return False
    if lowering.types.of(operand).category in (types.RECORD, types.ARRAY):
        return lowering.types.of(node).category == types.SCALAR
    while operand.kind == kinds.PARENTHESES:
        operand = operand.children[0]
    if operand.kind in (kinds.NAME, kinds.MEMBER):
        named = operand.referenced
        return named is not None and named.kind in (kinds.VARIABLE, kinds.PARAMETER, kinds.FIELD)
    return operand.kind == kinds.SUBSCRIPT or (
        operand.kind == kinds.UNARY and operand.operator == "*"
    )


def _special_value(lowering: Lowering, node: Node) -> int:
    ctype = lowering.types.of(node)
    if node.is_elvis:
        return _elvis(lowering, node)
    if coroutines.is_suspension(node):
        result = coroutines.suspend(lowering, node)
        is_place = coroutines.gives_reference(lowering, node)
        return lowering.load(Place(result, 0, ctype)) if is_place else result
    if node.children and _is_va_arg(lowering, node):
        return lowering.load(next_variadic(lowering, node.children[-1], ctype))
    token = node.token
    if token.startswith(("__atomic", "__c11_atomic")):
        return lower_atomic(lowering, node, token)
    known = constant_operand(lowering, node)
    if known is not None:
        return known
    if ctype.scalar and not node.operands:
        return lowering.code.zero(ctype.scalar)  # `T()`
    return lowering.unsupported(node, reason="unexposed expression")


def _elvis(lowering: Lowering, node: Node) -> int:
    code = lowering.code
    first, last = node.children[0], node.children[3]
    ctype = lowering.types.of(node)
    kind = lowering.scalar_of(ctype)
    result = code.register()
    code.copy(result, lowering.value_as(first, ctype))
    otherwise, after = code.new_block(), code.new_block()
    code.branch(code.compare("ne", kind, result, code.zero(kind)), after, otherwise)
    code.current = otherwise
    code.copy(result, lowering.value_as(last, ctype))
    code.fall_into(after)
    return result


def _is_list_of_array(lowering: Lowering, target: CType, source: CType) -> bool:
    return (
        source.category == types.ARRAY
        and target.category == types.RECORD
        and lowering.records.of(target).template_name == "std::initializer_list"
    )


@rule(PLACE_RULES, *_TRANSPARENT)
def _converted_place(lowering: Lowering, node: Node) -> Place | None:
    operand = _operand(lowering, node)
    target = lowering.types.of(node)
    if operand is None:
        if node.kind == kinds.WRAPPER and node.children and _is_va_arg(lowering, node):
            return next_variadic(lowering, node.children[-1], target)
        if coroutines.is_suspension(node) and coroutines.gives_reference(lowering, node):
            return Place(coroutines.suspend(lowering, node), 0, target)
        return None
    source = lowering.types.of(operand)
    if _reinterprets_lvalue(lowering, node, operand):
        return lowering.place(operand)._replace(type=target)
    if source.category != target.category or source.scalar != target.scalar:
        return None
    if target.is_pointer and source.unqualified is not target.unqualified:
        return None
    if target.category == types.RECORD and node.kind != kinds.REINTERPRET_CAST:
        return lowering.as_base(lowering.place(operand), target)._replace(type=target)
    place = lowering.place(operand)
    return place if source is target or place.bit_width else place._replace(type=target)


@rule(INIT_RULES, *_TRANSPARENT)
def _converted_init(lowering: Lowering, node: Node, target: Place) -> bool:
    operand = _operand(lowering, node)
    ctype = lowering.types.of(node)
    if operand is None:
        if coroutines.is_suspension(node) and not coroutines.gives_reference(lowering, node):
            coroutines.suspend(lowering, node, target)
            return True
        if node.operands:
            return False
        value_initialize(lowering, target)
        return True
    source = lowering.types.of(operand)
    if _is_list_of_array(lowering, ctype, source):
        first, length = lowering.records.of(ctype).fields
        lowering.store(target.member(first), lowering.address(lowering.place(operand)))
        lowering.store(target.member(length), lowering.code.integer(source.count))
    elif (
        source.unqualified is ctype.unqualified or source.category == ctype.category == types.ARRAY
    ):
        lowering.initialize(operand, target)
    elif ctype.category == types.RECORD and lowering.records.of(ctype).is_union:
        lowering.initialize(operand, target._replace(type=source))
    else:
        return False
    return True


def _dynamic_cast(lowering: Lowering, pointer: int, wanted: CType) -> int:
    name = lowering.records.of(wanted).name if wanted.category == types.RECORD else ""
    arguments = (pointer, lowering.pointer), (lowering.string(name.encode()), lowering.pointer)
    return lowering.call_named(intrinsics.DYNAMIC_CAST, lowering.pointer, *arguments)


@rule(VALUE_RULES, kinds.DYNAMIC_CAST)
def _dynamic_cast_value(lowering: Lowering, node: Node) -> int:
    pointer = lowering.value(node.children[-1])
    return _dynamic_cast(lowering, pointer, lowering.types.of(node).target)


@rule(PLACE_RULES, kinds.DYNAMIC_CAST)
def _dynamic_cast_place(lowering: Lowering, node: Node) -> Place | None:
    ctype = lowering.types.of(node)
    if ctype.category != types.RECORD:
        return None
    code = lowering.code
    pointer = _dynamic_cast(lowering, lowering.value(node.children[-1]), ctype)
    failed, after = code.new_block(), code.new_block()
    lowering.branch_on_pointer(pointer, after, failed)
    code.current = failed
    null = code.zero(lowering.pointer)
    thrown = (null, lowering.pointer), (lowering.string(b"std::bad_cast"), lowering.pointer)
    lowering.call_named(intrinsics.THROW, "", *thrown, may_throw=True)
    code.current = after
    return lowering.at_pointer(pointer, ctype)


@rule(PLACE_RULES, kinds.BIT_CAST)
def _bit_cast(lowering: Lowering, node: Node) -> Place:
    return lowering.place(node.children[-1])._replace(type=lowering.types.of(node))
