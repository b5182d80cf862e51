"""Rules for the built-in operators."""

from collections.abc import Callable
from typing import Final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.context import (
    INIT_RULES,
    PLACE_RULES,
    VALUE_RULES,
    Lowering,
    Place,
    rule,
)
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.places import constant_operand, member_holder, member_pointer
from fold.frontends.clang.types import CType
from fold.ir import instructions as ir
from fold.ir.types import BOOL, scalar

_ARITHMETIC: Final = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
    "%": "rem",
    "<<": "shl",
    ">>": "shr",
    "&": "and",
    "|": "or",
    "^": "xor",
}
_COMPARISONS: Final = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_STEPS: Final = frozenset({"x++", "x--", "++x", "--x"})
_INT: Final = "i32"


def _promoted(kind: str) -> str:
    return _INT if kind[0] in "iu" and scalar(kind).bits < 32 else kind


def _truth_value(lowering: Lowering, node: Node) -> int:
    code = lowering.code
    result = code.register()
    if_true, if_false, after = code.new_block(), code.new_block(), code.new_block()
    lowering.test(node, if_true, if_false)
    for block, value in ((if_true, 1), (if_false, 0)):
        code.current = block
        code.copy(result, code.integer(value))
        code.jump(after)
    code.current = after
    return result


def _move_pointer(lowering: Lowering, pointer: int, ctype: CType, index: int, sign: int) -> int:
    size = ctype.target.size
    if size >= 0:
        return lowering.code.offset(pointer, index, sign * size)
    signed = lowering.types.difference_type
    distance = lowering.code.binary("mul", signed, index, lowering.size_of(ctype.target), True)
    return lowering.code.offset(pointer, distance, sign)


def _named(lowering: Lowering, result: int, left: int, operator: str, right: int) -> int:
    names = lowering.code.name_of(left), lowering.code.name_of(right)
    if result >= 0 and result != left and all(name and " " not in name for name in names):
        lowering.code.names[result] = f"{names[0]} {operator} {names[1]}"
    return result


@rule(VALUE_RULES, kinds.BINARY)
def _binary(lowering: Lowering, node: Node) -> int:
    operator = node.operator
    left, right = node.children
    if operator == "=":
        return _assign(lowering, node)[1]
    if operator == ",":
        lowering.discard(left)
        return lowering.value(right)
    if operator in ("&&", "||"):
        return _truth_value(lowering, node)
    if operator in (".*", "->*"):
        place = lowering.place(node)
        lowering.locate(node)
        return lowering.load(place)
    left_type, right_type = lowering.types.of(left), lowering.types.of(right)
    if not (left_type.scalar and right_type.scalar) or operator == "<=>":
        return lowering.unsupported(node, reason="operator on a complex number or a vector")
    code = lowering.code
    first, second = lowering.value(left), lowering.value(right)
    lowering.locate(node)
    if operator in _COMPARISONS:
        tested = right if first < 0 else left
        kind = left_type.scalar
        # An operator between two macros, or a macro and a number, stands in the source.
        is_written = not tested.in_macro or left.expanded_at != right.expanded_at
        return code.compare(_COMPARISONS[operator], kind, first, second, is_written)
    kind = lowering.types.of(node).scalar
    if left_type.is_pointer and right_type.is_pointer:
        distance = code.binary("sub", kind, first, second, wraps=True)
        if left_type.target.size == 1:
            return distance
        return code.binary("div", kind, distance, lowering.size_of(left_type.target), wraps=True)
    if left_type.is_pointer:
        return _move_pointer(lowering, first, left_type, second, -1 if operator == "-" else 1)
    if right_type.is_pointer:
        return _move_pointer(lowering, second, right_type, first, 1)
    # Whoever negates an unsigned number means modular arithmetic.
    inner = left.stripped()
    modular = kind[0] == "u" and inner.kind == kinds.UNARY and inner.operator == "-"
    result = code.binary(_ARITHMETIC[operator], kind, first, second, modular)
    return _named(lowering, result, first, operator, second)


def _assign(lowering: Lowering, node: Node) -> tuple[Place, int]:
    left, right = node.children
    if lowering.types.of(left).category != types.SCALAR:
        source = lowering.place(right)
        target = lowering.place(left)
        lowering.locate(left)
        lowering.copy_bytes(target, source)
        return target, target.address
    value = lowering.value(right)
    target = lowering.place(left)
    lowering.locate(left)
    stored = lowering.store(target, value)
    lowering.note_store(node, ir.ASSIGNMENT)
    return target, stored


@rule(PLACE_RULES, kinds.BINARY)
def _binary_place(lowering: Lowering, node: Node) -> Place | None:
    operator = node.operator
    if operator == "=":
        return _assign(lowering, node)[0]
    if operator == ",":
        lowering.discard(node.children[0])
        return lowering.place(node.children[1])
    if operator in (".*", "->*"):
        holder = member_holder(lowering, node)
        pointer = lowering.code.offset(lowering.address(holder), lowering.value(node.children[1]))
        return Place(pointer, -1, lowering.types.of(node), through_pointer=holder.through_pointer)
    return None


@rule(INIT_RULES, kinds.BINARY)
def _binary_init(lowering: Lowering, node: Node, target: Place) -> bool:
    if node.operator != ",":
        return False
    lowering.discard(node.children[0])
    lowering.initialize(node.children[1], target)
    return True


def _update(lowering: Lowering, node: Node) -> tuple[Place, int]:
    left, right = node.children
    operator = node.operator[:-1]
    ctype, right_type = lowering.types.of(left), lowering.types.of(right)
    if not (ctype.scalar and right_type.scalar):
        target = lowering.place(left)
        return target, lowering.unsupported(node, lowering.address(target))
    code = lowering.code
    operand = lowering.value(right)
    target = lowering.place(left)
    lowering.locate(left)
    old = lowering.load(target)
    if ctype.is_pointer:
        new = _move_pointer(lowering, old, ctype, operand, -1 if operator == "-" else 1)
    else:
        kind = _promoted(ctype.scalar) if operator in ("<<", ">>") else right_type.scalar
        widened = code.convert(old, ctype.scalar, kind)
        result = code.binary(_ARITHMETIC[operator], kind, widened, operand)
        _named(lowering, result, old, operator, operand)
        new = code.convert(result, kind, ctype.scalar, implicit=True)
    stored = lowering.store(target, new)
    lowering.note_store(node, ir.ASSIGNMENT)
    return target, stored


@rule(VALUE_RULES, kinds.COMPOUND_ASSIGNMENT)
def _update_value(lowering: Lowering, node: Node) -> int:
    return _update(lowering, node)[1]


@rule(PLACE_RULES, kinds.COMPOUND_ASSIGNMENT)
def _update_place(lowering: Lowering, node: Node) -> Place:
    return _update(lowering, node)[0]


def _step(lowering: Lowering, node: Node, operator: str) -> tuple[Place, int]:
    code = lowering.code
    target = lowering.place(node.children[0])
    ctype = target.type
    lowering.locate(node)
    old = lowering.load(target)
    sign = "+" if "+" in operator else "-"
    if ctype.is_pointer:
        new = _move_pointer(lowering, old, ctype, code.integer(1), 1 if sign == "+" else -1)
    else:
        kind = _promoted(lowering.scalar_of(ctype))
        one = code.convert(code.integer(1), _INT, kind)
        result = _named(lowering, code.binary(_ARITHMETIC[sign], kind, old, one), old, sign, one)
        new = code.convert(result, kind, lowering.scalar_of(ctype), implicit=True)
    stored = lowering.store(target, new)
    return target, old if operator[0] == "x" else stored


@rule(VALUE_RULES, kinds.UNARY)
def _unary(lowering: Lowering, node: Node) -> int:
    operator = node.operator
    operand = node.children[0]
    code = lowering.code
    if operator in _STEPS:
        return _step(lowering, node, operator)[1]
    if operator == "*":
        place = _dereference(lowering, node)
        lowering.locate(node)
        return lowering.load(place)
    if operator == "&" and lowering.types.of(node).is_member_pointer:
        return member_pointer(lowering, node)
    if operator == "&":
        place = lowering.place(operand)
        if place.element is not None:
            place.element.accessed = False
        return lowering.address(place)
    if operator == "!":
        return code.compare("eq", BOOL, lowering.truth(operand), code.integer(0))
    if operator in ("+", "__extension__"):
        return lowering.value(operand)
    if operator not in ("-", "~"):
        return lowering.unsupported(node, reason=f"operator {operator}")
    value = lowering.value(operand)
    lowering.locate(node)
    kind = scalar(lowering.types.of(node).scalar)
    if operator == "~":
        return code.binary("xor", kind.name, value, code.integer(kind.wrap(-1)))
    if kind.is_float:
        known = code.constant_of(value)
        if type(known) is ir.Real:
            return code.constant(ir.Real(-known.value))
        return code.binary("mul", kind.name, value, code.constant(ir.Real(-1.0)))
    return code.binary("sub", kind.name, code.integer(0), value, wraps=not kind.signed)


def _dereference(lowering: Lowering, node: Node) -> Place:
    pointer = lowering.value(node.children[0])
    name = lowering.code.name_of(pointer)
    return lowering.at_pointer(pointer, lowering.types.of(node), name and f"*{name}")


@rule(PLACE_RULES, kinds.UNARY)
def _unary_place(lowering: Lowering, node: Node) -> Place | None:
    operator = node.operator
    if operator == "*":
        return _dereference(lowering, node)
    if operator in ("++x", "--x"):
        return _step(lowering, node, operator)[0]
    if operator == "__extension__":
        return lowering.place(node.children[0])
    if operator in ("__real", "__imag", "co_await"):
        lowering.unsupported(node, reason=f"operator {operator}")
        return lowering.unknown_place(node, f"operator {operator}")
    return None


def _choose(lowering: Lowering, node: Node, arm: Callable[[Node], None]) -> None:
    code = lowering.code
    condition, *arms = node.children
    blocks = code.new_block(), code.new_block()
    after = code.new_block()
    lowering.test(condition, *blocks)
    for block, branch in zip(blocks, arms, strict=True):
        code.current = block
        with lowering.scopes.conditional():
            if branch.stripped().kind == kinds.THROW:
                lowering.discard(branch)
            else:
                arm(branch)
        code.jump(after)
    code.current = after


@rule(VALUE_RULES, kinds.CONDITIONAL)
def _conditional(lowering: Lowering, node: Node) -> int:
    result = lowering.code.register()
    if lowering.types.of(node).category == types.VOID:
        _choose(lowering, node, lowering.discard)
    else:
        _choose(lowering, node, lambda arm: lowering.code.copy(result, lowering.value(arm)))
    return result


@rule(PLACE_RULES, kinds.CONDITIONAL)
def _conditional_place(lowering: Lowering, node: Node) -> Place:
    result = lowering.code.register()
    ctype = lowering.types.of(node)
    _choose(lowering, node, lambda arm: lowering.code.copy(result, lowering.bind(arm, ctype)))
    return lowering.at_pointer(result, ctype)


@rule(INIT_RULES, kinds.CONDITIONAL)
def _conditional_init(lowering: Lowering, node: Node, target: Place) -> bool:
    _choose(lowering, node, lambda arm: lowering.initialize(arm, target))
    return True


@rule(VALUE_RULES, kinds.SIZEOF)
def _sizeof(lowering: Lowering, node: Node) -> int:
    known = constant_operand(lowering, node)
    if known is not None:
        return known
    operands = node.operands
    if len(operands) == 1 and lowering.types.of(operands[0]).category == types.ARRAY:
        return lowering.size_of(lowering.types.of(operands[0]))
    return lowering.code.opaque(lowering.size_type, "size of a variable-length type")


@rule(VALUE_RULES, kinds.LABEL_ADDRESS)
def _label_address(lowering: Lowering, node: Node) -> int:
    """Labels are numbered, and a computed `goto` switches over the numbers."""
    labels = lowering.symbols.label_numbers
    return lowering.code.integer(labels.setdefault(node.children[0].spelling, len(labels) + 1))
