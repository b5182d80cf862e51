"""Rules for lvalues: names, members, subscripts and literals."""

from fold.frontends.clang import kinds, types
from fold.frontends.clang.context import PLACE_RULES, VALUE_RULES, Lowering, Place, rule
from fold.frontends.clang.library import api
from fold.frontends.clang.literals import decode_literal
from fold.frontends.clang.nodes import Node, spelling_file
from fold.frontends.clang.variables import declare, global_place
from fold.ir import instructions as ir


def constant_operand(lowering: Lowering, node: Node) -> int | None:
    """What Clang evaluates a scalar to. It ignores side effects, so ask only where none can be."""
    value = node.evaluate()
    if value is None:
        return None
    if isinstance(value, float):
        return lowering.code.constant(ir.Real(value))
    if lowering.types.of(node).is_pointer and value == 0:
        return lowering.code.zero(lowering.pointer)
    return lowering.code.integer(
        value, lowering.symbols.with_syntax and _is_setting(lowering, node)
    )


def _is_setting(lowering: Lowering, node: Node) -> bool:
    if node.kind in (kinds.INTEGER_LITERAL, kinds.CHARACTER_LITERAL, kinds.BOOL_LITERAL):
        spelled_in = lowering.symbols.path_of(spelling_file(node.location))
        return node.in_macro and not spelled_in.endswith("stdbool.h")
    named = node.referenced if node.kind == kinds.NAME else None
    return named is None or named.kind != kinds.ENUMERATOR


@rule(
    VALUE_RULES,
    kinds.INTEGER_LITERAL,
    kinds.FLOAT_LITERAL,
    kinds.CHARACTER_LITERAL,
    kinds.BOOL_LITERAL,
    kinds.SIZEOF_PACK,
    kinds.CONCEPT,
    kinds.REQUIRES,
)
def _literal(lowering: Lowering, node: Node) -> int:
    known = constant_operand(lowering, node)
    return lowering.unsupported(node) if known is None else known


@rule(VALUE_RULES, kinds.NULLPTR, kinds.GNU_NULL)
def _null(lowering: Lowering, node: Node) -> int:
    return lowering.code.zero(lowering.types.of(node).scalar)


@rule(VALUE_RULES, kinds.THIS)
def _this(lowering: Lowering, node: Node) -> int:
    return lowering.unsupported(node) if lowering.this is None else lowering.this


def _names_a_value(declaration: Node | None) -> bool:
    return declaration is None or declaration.kind in (kinds.ENUMERATOR, kinds.TEMPLATE_VALUE)


@rule(VALUE_RULES, kinds.NAME)
def _name_value(lowering: Lowering, node: Node) -> int:
    declaration = node.referenced
    if declaration is None or declaration.identity not in lowering.variables:
        ctype = lowering.types.of(node)
        if _names_a_value(declaration) or (ctype.is_const and not ctype.is_volatile):
            known = constant_operand(lowering, node)
            if known is not None:
                return known
    place = _declared_place(lowering, node, declaration)
    if place is None:
        return lowering.unsupported(node, reason="unresolved name")
    if lowering.symbols.with_syntax and place.type.is_const and node.evaluate() is not None:
        lowering.code.unsure.add(place.name)  # a constant is there to be changed
    lowering.locate(node)
    return lowering.load(place)


@rule(PLACE_RULES, kinds.NAME)
def _name_place(lowering: Lowering, node: Node) -> Place | None:
    return _declared_place(lowering, node, node.referenced)


def _declared_place(lowering: Lowering, node: Node, declaration: Node | None) -> Place | None:
    if declaration is None or _names_a_value(declaration):
        return None
    known = lowering.variables.get(declaration.identity)
    if known is None and lowering.captures:
        known = lowering.captures.get(declaration.location.raw)
    if known is not None:
        return lowering.dereferenced(known)
    if declaration.kind in kinds.FUNCTIONS:
        return Place(lowering.function_address(declaration), 0, lowering.types.of(declaration))
    if declaration.kind == kinds.VARIABLE:
        if api.Cursor_hasVarDeclGlobalStorage(declaration.cursor) == 1:
            return lowering.dereferenced(global_place(lowering, declaration))
        owner = declaration.parent
        if owner is not None and owner.identity == lowering.node.identity:
            # libclang hides the declarations in the heads of `switch` and range-for.
            return lowering.dereferenced(declare(lowering, declaration))
    return lowering.unknown_place(node, "unresolved name")


def _is_object(lowering: Lowering, node: Node) -> bool:
    """False for the template arguments of a member or of its qualifier."""
    ctype = lowering.types.of(node) if node.is_expression else None
    return ctype is not None and (ctype.category != types.SCALAR or ctype.is_pointer)


def member_base(lowering: Lowering, node: Node) -> tuple[Place, str] | None:
    """The object of a member expression, and how to spell its members."""
    operands = node.children[:1]
    if not operands or not _is_object(lowering, operands[0]):
        if lowering.this is None or lowering.this_class is None:
            return None
        return lowering.at_pointer(lowering.this, lowering.this_class.type, "*this"), ""
    base = operands[0]
    ctype = lowering.types.of(base)
    if ctype.is_pointer:
        pointer = lowering.value(base)
        name = lowering.code.name_of(pointer)
        return lowering.at_pointer(pointer, ctype.target, name and f"*{name}"), name and f"{name}->"
    place = lowering.place(base)
    return place, place.name and f"{place.name}."


@rule(PLACE_RULES, kinds.MEMBER)
def _member(lowering: Lowering, node: Node) -> Place | None:
    declaration = node.referenced
    if declaration is None:
        operands = node.operands
        if len(operands) == 1 and not node.spelling:
            return _anonymous_member(lowering, node)
        return lowering.unknown_place(node, "unresolved member")
    if declaration.kind == kinds.ENUMERATOR:
        temporary = lowering.temporary(lowering.types.of(node))
        lowering.store(temporary, _literal(lowering, node))
        return temporary
    if declaration.kind != kinds.FIELD:
        return _declared_place(lowering, node, declaration)
    found = member_base(lowering, node)
    if found is None or found[0].type.category != types.RECORD:
        return lowering.unknown_place(node, "unresolved member")
    base, prefix = found
    record = lowering.records.of(base.type)
    for shared in record.virtual_bases:
        if shared.record.find(declaration) is not None:
            base, record = lowering.as_base(base, shared.record.type), shared.record
            break
    field = record.find(declaration)
    if field is None:
        return lowering.unknown_place(node, "unresolved member")
    lowering.require_life(base)
    return lowering.dereferenced(base.member(field, prefix + field.name or base.name))


def member_pointer(lowering: Lowering, node: Node) -> int:
    """The value of `&Class::member`."""
    ctype, member = lowering.types.of(node), node.children[0].stripped().referenced
    if member is not None and member.kind == kinds.FIELD:
        field = lowering.records.of(ctype.holder).find(member)
        if field is not None:
            return lowering.code.integer(field.bit_offset // 8 + 1)
    elif member is not None and member.kind in kinds.METHODS:
        address = lowering.function_address(member)
        if not api.CXXMethod_isVirtual(member.cursor):
            return address
    return lowering.code.opaque(ctype.scalar, "pointer to a virtual method")


def member_holder(lowering: Lowering, node: Node) -> Place:
    """The object on the left of `.*` or `->*`."""
    left, right = node.children
    if node.operator == ".*":
        place = lowering.place(left)
    else:
        pointer = lowering.value(left)
        name = lowering.code.name_of(pointer)
        place = lowering.at_pointer(pointer, lowering.types.of(left).target, name and f"*{name}")
    return lowering.as_base(place, lowering.types.of(right).holder)


def _anonymous_member(lowering: Lowering, node: Node) -> Place:
    found = member_base(lowering, node)
    wanted = lowering.types.of(node).unqualified
    if found is not None and found[0].type.category == types.RECORD:
        for field in lowering.records.of(found[0].type).fields:
            if field.type.unqualified is wanted:
                return found[0].member(field, found[0].name)
    return lowering.unknown_place(node, "unresolved member")


def _decayed_array(lowering: Lowering, node: Node) -> Node | None:
    """The array that a pointer operand is written as."""
    while node.kind in (kinds.WRAPPER, kinds.PARENTHESES) and len(node.children) == 1:
        node = node.children[0]
        if lowering.types.of(node).category == types.ARRAY:
            return node
    return None


def pointer_with_extent(lowering: Lowering, node: Node) -> tuple[int, int]:
    """A pointer's value and, if it is written as a member, its entry in `Call.extents`."""
    if node.kind == kinds.UNARY and node.operator == "&" and node.children[0].kind == kinds.MEMBER:
        place = lowering.place(node.children[0])
        size = max(place.type.size, 0) if place.offset else 0
        return lowering.address(place), -size
    array = _decayed_array(lowering, node)
    if array is None or array.stripped().kind != kinds.MEMBER:
        return lowering.value(node), 0
    place = lowering.place(array)
    return lowering.address(place), 0 if place.may_extend else max(place.type.size, 0)


@rule(PLACE_RULES, kinds.SUBSCRIPT)
def _subscript(lowering: Lowering, node: Node) -> Place:
    base, position = node.children[-2:]
    if not lowering.types.of(base).is_pointer:
        base, position = position, base
    if not lowering.types.of(base).is_pointer:
        return lowering.unknown_place(node, "vector element")
    code = lowering.code
    element = lowering.types.of(node)
    array = _decayed_array(lowering, base)
    whole = lowering.place(array) if array else None
    pointer = lowering.address(whole) if whole else lowering.value(base)
    index = lowering.value(position)
    lowering.locate(node)
    base_name = whole.name if whole else code.name_of(pointer)
    name = base_name and f"{base_name}[{code.name_of(index) or '…'}]"
    if element.size < 0:
        signed = lowering.types.difference_type
        distance = code.binary("mul", signed, index, lowering.size_of(element), wraps=True)
        return lowering.at_pointer(code.offset(pointer, distance), element, name)
    count = whole.type.count if whole and not (whole.may_extend and whole.field) else 0
    hint = whole.field if whole else ""
    known = code.integer_of(index)
    if known is not None and abs(known) < 1 << 31 and (count <= 0 or 0 <= known < count):
        return Place(pointer, known * element.size, element, name, hint, through_pointer=not whole)
    step = ir.Offset(
        code.at, code.register(base_name), pointer, index, element.size, max(count, 0), True
    )
    code.emit(step)
    return Place(
        step.dest, 0, element, name, hint, through_pointer=not whole, may_extend=not whole
    )._replace(element=step)


def string_bytes(lowering: Lowering, node: Node) -> bytes:
    """With the terminator."""
    size = lowering.types.of(node).target.size
    return decode_literal(node.spelling, size, lowering.types.is_big_endian) + bytes(size)


@rule(PLACE_RULES, kinds.STRING_LITERAL)
def _string(lowering: Lowering, node: Node) -> Place:
    address = lowering.code.constant(ir.StringAddress(string_bytes(lowering, node)))
    return Place(address, 0, lowering.types.of(node))


@rule(PLACE_RULES, kinds.COMPOUND_LITERAL)
def _compound_literal(lowering: Lowering, node: Node) -> Place:
    ctype = lowering.types.of(node)
    if lowering.node.kind == kinds.VARIABLE:
        symbol = lowering.symbols.anonymous_global("literal", ctype.size).symbol
        place = Place(lowering.code.constant(ir.GlobalAddress(symbol)), 0, ctype)
    else:
        # It lives to the end of its block; never ending it only forgoes a finding.
        place = Place(lowering.code.slot("", max(ctype.size, 1)), 0, ctype)
        lowering.code.emit(ir.Begin(lowering.code.at, place.address))
    lowering.initialize(node.children[-1], place)
    return place


@rule(PLACE_RULES, kinds.TYPEID)
def _typeid(lowering: Lowering, node: Node) -> Place:
    return lowering.unknown_place(node, "typeid")
