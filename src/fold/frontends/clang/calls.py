"""Rules for calls of functions, methods, operators and constructors."""

from typing import Final

from fold.frontends.clang import fortified, kinds, types
from fold.frontends.clang.builtins import lower_builtin
from fold.frontends.clang.context import (
    INIT_RULES,
    PLACE_RULES,
    VALUE_RULES,
    Lowering,
    Place,
    rule,
)
from fold.frontends.clang.forwarding import accessor_for, constructor_for, is_library, made_by
from fold.frontends.clang.initializers import default_initialize, pass_argument, value_initialize
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.places import (
    constant_operand,
    member_base,
    member_holder,
    pointer_with_extent,
)
from fold.frontends.clang.records import is_copy_or_move, is_defaulted
from fold.frontends.clang.symbols import has_this
from fold.frontends.clang.types import CType
from fold.ir import instructions as ir
from fold.ir import intrinsics

# Casts that the library spells as functions.
_REFERENCE_CASTS: Final = frozenset(
    {"std::move", "std::forward", "std::move_if_noexcept", "std::as_const"}
)
_BUILTIN: Final = "__builtin_"
_TESTS: Final = frozenset(
    {f"operator{it}" for it in (" bool", "!", "==", "!=", "<", ">", "<=", ">=")}
)


def _function(node: Node) -> Node | None:
    """The function that a call names directly."""
    declaration = node.referenced
    if declaration is None or declaration.kind not in kinds.FUNCTIONS:
        return None
    first = node.children[0].stripped() if node.children else None
    if declaration.kind == kinds.FUNCTION and first is not None and first.kind == kinds.CALL:
        # In `pick()(1)` libclang names `pick`; in `f(1) + g` the first child is an operand.
        return declaration if declaration.spelling.startswith("operator") else None
    return declaration


def _bound_method(call: Node) -> Node | None:
    """The `object.*method` that is called."""
    callee = call.operands[0]
    while callee.kind == kinds.PARENTHESES:
        callee = callee.children[0]
    return callee if callee.kind == kinds.BINARY and callee.operator in (".*", "->*") else None


def _callee(call: Node) -> Node:
    """The expression that gives the function's address."""
    bound = _bound_method(call)
    return call.operands[0] if bound is None else bound.children[1]


def _signature(lowering: Lowering, node: Node, function: Node | None) -> CType | None:
    if function is not None:
        return lowering.types.of(function)
    operands = node.operands
    if len(operands) <= len(node.arguments):
        return None
    callee = lowering.types.of(_callee(node))
    callee = callee.target if callee.is_pointer else callee
    return callee if callee.category == types.FUNCTION else None


def _reference_cast(lowering: Lowering, node: Node, function: Node | None) -> Place | None:
    if function is None or not lowering.symbols.is_cxx or len(node.arguments) != 1:
        return None
    if function.spelling in ("move", "forward", "move_if_noexcept", "as_const") and (
        function.qualified_name() in _REFERENCE_CASTS
    ):
        return lowering.place(node.arguments[0])
    return _tuple_element(lowering, function, node.arguments[0])


def _tuple_element(lowering: Lowering, function: Node, argument: Node) -> Place | None:
    """What `std::get` gives, by index or by type."""
    whole = lowering.types.of(argument)
    if not is_library(function, "get") or whole.category != types.RECORD:
        return None
    elements = lowering.records.of(whole).elements
    wanted = api.Cursor_getTemplateArgumentType(function.cursor, 0)
    if wanted.kind:
        elements = [it for it in elements if it.type is lowering.types.of_handle(wanted)]
    elif elements:
        elements = elements[api.Cursor_getTemplateArgumentUnsignedValue(function.cursor, 0) :]
    if not elements:
        return None
    place = lowering.place(argument)
    return lowering.dereferenced(place.member(elements[0], place.name and f"get({place.name})"))


def _is_byte_assignment(lowering: Lowering, function: Node) -> bool:
    if function.kind != kinds.METHOD or not is_defaulted(function):
        return False
    owner = lowering.records.owner(function)
    return owner is not None and owner.copies_as_bytes and is_copy_or_move(function)


def _receiver(lowering: Lowering, node: Node, method: Node, arguments: list[Node]) -> Place:
    """The object of a method call. With operator syntax it is taken off the arguments."""
    owner = lowering.records.owner(method)
    callee = node.children[0].stripped() if node.children else node
    if len(arguments) > len(method.arguments) and method.spelling.startswith("operator"):
        place = lowering.place(arguments.pop(0))
    else:
        found = member_base(lowering, callee) if callee.kind == kinds.MEMBER else None
        place = found[0] if found else lowering.unknown_place(callee, "unresolved receiver")
    if owner is None:
        return place
    if place.through_pointer and place.address != lowering.this and place.name.startswith("*"):
        lowering.locate(callee)
        lowering.call_named(intrinsics.BIND, "", (place.address, lowering.pointer))
    lowering.require_life(place)
    return lowering.as_base(place, owner.type)


def _emit(
    lowering: Lowering,
    node: Node,
    function: Node | None,
    signature: CType,
    hidden: list[int],
    arguments: list[Node],
) -> int:
    """`hidden` holds the addresses of the result and of `this`, where there are such."""
    members = [lowering.take_member(address) for address in reversed(hidden)][::-1]
    if function is not None:
        callee = lowering.function_address(function)
    else:
        callee = lowering.value(_callee(node))
    passed = [(address, lowering.pointer) for address in hidden]
    extents = [0] * len(hidden)
    moves = []
    parameters = signature.parameters
    added = fortified.added_arguments(function.spelling) if function is not None else ()
    for index, argument in enumerate(arguments):
        if index in added:
            continue
        ctype = parameters[index] if index < len(parameters) else lowering.types.of(argument)
        if function is not None and argument.kind == kinds.WRAPPER and not argument.children:
            argument = _default_argument(function, index) or argument
        if function is not None and (member := _in_transparent_union(lowering, function, argument)):
            argument, ctype = member, lowering.types.of(member)
        extent = 0
        if ctype.is_rvalue_reference and _is_moved(lowering, argument):
            whole = lowering.full_expression
            ends = lowering.position(whole.start), lowering.position(whole.end)
            moves.append(ir.Move(len(passed), *ends))
        if ctype.is_pointer and lowering.types.of(argument).is_pointer:
            value, extent = pointer_with_extent(lowering, argument)
            passed.append((value, ctype.scalar))
        else:
            passed.append(pass_argument(lowering, argument, ctype))
        extents.append(extent)
        members.append(lowering.take_member(passed[-1][0]))
    lowering.locate(node)
    may_throw = lowering.symbols.is_cxx
    if function is not None:
        declarations = lowering.symbols.unit.declarations
        may_throw = not declarations[lowering.symbols.function(function)].no_throw
    call = lowering.call(callee, signature.result.scalar, passed, may_throw)
    call.extents = extents if any(extents) else None
    call.moves = moves or None
    call.members = members if any(members) else None
    call.is_waived = lowering.waived == node.identity
    if function is not None:
        name = fortified.plain_name(function.spelling) or function.spelling
        lowering.code.names[call.dest] = f"{name}({'…' if arguments else ''})"
        if name == "operator->" and node.arguments and node.arguments[0].stripped().spelling:
            lowering.code.names[call.dest] = node.arguments[0].stripped().spelling
        elif name == "get" and function.in_system_header and (owner := _holder_name(node)):
            lowering.code.names[call.dest] = owner
        elif name in _TESTS:
            lowering.code.names[call.dest] = _written_test(node, name)
        if function.kind in kinds.METHODS and api.CXXMethod_isVirtual(function.cursor):
            by_operator = len(node.arguments) > len(arguments)
            call.virtual = by_operator or bool(api.Cursor_isDynamicCall(node.cursor))
            call.receiver = len(hidden) - 1
    return call.dest


def _holder_name(call: Node) -> str:
    """Of the variable or member whose method is called."""
    holders = [it.stripped() for each in call.children[:1] for it in each.stripped().operands]
    return next((it.spelling for it in holders if it.kind in (kinds.NAME, kinds.MEMBER)), "")


def _written_test(call: Node, name: str) -> str:
    """An overloaded test as the program spells it, or nothing if an operand has no simple name."""
    operands = call.arguments or [
        it for each in call.children[:1] for it in each.stripped().operands
    ]
    words = [_written_operand(it) for it in operands]
    if not words or not all(words):
        return ""
    sign = name.removeprefix("operator")
    return f" {sign} ".join(words) if len(words) > 1 else "!" * (sign == "!") + words[0]


def _written_operand(node: Node) -> str:
    node = node.stripped()
    if node.kind != kinds.CALL:
        return (
            node.spelling if node.kind in (kinds.NAME, kinds.MEMBER, kinds.STRING_LITERAL) else ""
        )
    called = node.referenced
    if called is None or called.kind == kinds.CONSTRUCTOR:
        return _written_operand(node.arguments[0]) if node.arguments else ""
    is_named = not called.spelling.startswith("operator")
    return f"{called.spelling}({'…' if node.arguments else ''})" if is_named else ""


def _in_transparent_union(lowering: Lowering, function: Node, argument: Node) -> Node | None:
    """glibc takes socket addresses so. Clang wraps the pointer in a literal that nobody wrote."""
    if argument.kind != kinds.COMPOUND_LITERAL or not function.in_system_header:
        return None
    members = argument.children[-1].children
    is_implicit = len(members) == 1 and (
        lowering.position(members[0].start) == lowering.position(argument.start)
    )
    return members[0] if is_implicit and lowering.types.of(members[0]).is_pointer else None


def _is_moved(lowering: Lowering, argument: Node) -> bool:
    inner = argument.stripped()
    if inner.kind != kinds.CALL or inner.spelling not in ("move", "forward"):
        return False
    function = _function(inner)
    return function is not None and function.qualified_name() in _REFERENCE_CASTS


def _default_argument(function: Node, index: int) -> Node | None:
    parameters = function.arguments
    return parameters[index].initializer if index < len(parameters) else None


def _call(lowering: Lowering, node: Node, function: Node | None, result: Place | None) -> int:
    signature = _signature(lowering, node, function)
    if signature is None:
        touched = [lowering.address(result)] if result else []
        return lowering.unsupported(node, *touched, reason="call of an unresolved function")
    arguments = node.arguments
    hidden = [lowering.address(result)] if result else []
    if function is not None and has_this(function):
        if _is_byte_assignment(lowering, function):
            source = lowering.place(arguments[-1])
            target = _receiver(lowering, node, function, arguments)
            lowering.locate(node)
            lowering.copy_bytes(target, source)
            return lowering.address(target)
        receiver = _receiver(lowering, node, function, arguments)
        hidden.append(lowering.address(receiver))
        if function.kind == kinds.DESTRUCTOR:
            value = _emit(lowering, node, function, signature, hidden, arguments)
            _end_life(lowering, hidden[-1], receiver.type)
            return value
    elif function is None and (bound := _bound_method(node)) is not None:
        hidden.append(lowering.address(member_holder(lowering, bound)))
    elif function is not None and is_library(function, "destroy_at") and len(arguments) == 1:
        return _destroy_at(lowering, node)
    elif function is not None and (method := accessor_for(lowering, function, arguments)):
        hidden.append(lowering.address(lowering.place(arguments[0])))
        return _emit(lowering, node, method, lowering.types.of(method), hidden, [])
    return _emit(lowering, node, function, signature, hidden, arguments)


def _destroy_at(lowering: Lowering, call: Node) -> int:
    ctype = lowering.types.of(call.arguments[0]).target
    pointer = lowering.value(call.arguments[0])
    lowering.locate(call)
    is_virtual = (
        ctype.category == types.RECORD and lowering.records.of(ctype).has_virtual_destructor
    )
    lowering.destroy(Place(pointer, 0, ctype), virtual=is_virtual)
    _end_life(lowering, pointer, ctype)
    return pointer


def _end_life(lowering: Lowering, pointer: int, ctype: CType) -> None:
    """An empty class may share its address, and a trivial destructor leaves all as it was."""
    if (
        lowering.records.needs_destruction(ctype)
        and not lowering.records.of(ctype.innermost).is_empty
    ):
        lowering.call_named(intrinsics.END_LIFE, "", (pointer, lowering.pointer))
        lowering.ended.update(
            it.type for it, _ in lowering.records.of(ctype.innermost).subobjects()
        )


@rule(VALUE_RULES, kinds.CALL)
def _call_value(lowering: Lowering, node: Node) -> int:
    function = _function(node)
    if function is not None and function.spelling.startswith(_BUILTIN):
        lowered = lower_builtin(lowering, node, function.spelling.removeprefix(_BUILTIN))
        if lowered is not None:
            return lowered
    if function is not None and _may_be_constant(lowering, node, function):
        known = constant_operand(lowering, node)
        if known is not None:
            return known
    place = _returned_reference(lowering, node, function)
    if place is not None:
        lowering.locate(node)
        return lowering.load(place)
    return _call(lowering, node, function, None)


def _may_be_constant(lowering: Lowering, node: Node, function: Node) -> bool:
    """Such as `numeric_limits<int>::max()`, `std::size(table)` and `__builtin_inf()`."""
    if function.spelling in ("size", "ssize") and function.in_system_header:
        return [argument.stripped().kind for argument in node.arguments] == [kinds.NAME]
    if node.arguments or has_this(function):
        return False
    return function.spelling.startswith(_BUILTIN) or (
        lowering.symbols.is_cxx and function.in_system_header
    )


def _returned_reference(lowering: Lowering, node: Node, function: Node | None) -> Place | None:
    signature = _signature(lowering, node, function)
    if signature is None or signature.result.category != types.REFERENCE:
        return None
    cast = _reference_cast(lowering, node, function)
    if cast is not None:
        return cast
    pointer = _call(lowering, node, function, None)
    name = lowering.code.name_of(pointer)
    if function is not None and function.spelling in ("operator*", "operator[]"):
        subject = node.arguments[0].stripped().spelling if node.arguments else ""
        name = subject and (f"*{subject}" if function.spelling[-1] == "*" else f"{subject}[…]")
        if pointer >= 0:
            lowering.code.names[pointer] = subject
    return Place(pointer, 0, signature.result.target, name, through_pointer=False, may_extend=True)


@rule(PLACE_RULES, kinds.CALL)
def _call_place(lowering: Lowering, node: Node) -> Place | None:
    return _returned_reference(lowering, node, _function(node))


@rule(INIT_RULES, kinds.CALL)
def _call_init(lowering: Lowering, node: Node, target: Place) -> bool:
    function = _function(node)
    if function is not None and function.kind == kinds.CONSTRUCTOR:
        construct(lowering, node, function, target)
        return True
    signature = _signature(lowering, node, function)
    if signature is None and len(node.operands) == len(node.arguments) == 1:
        lowering.initialize(node.arguments[0], target)  # a copy that the compiler elides
        return True
    if signature is not None and signature.result.category == types.REFERENCE:
        return False
    if function is None or not _make_owned(lowering, node, function, target):
        _call(lowering, node, function, target)
    return True


def _make_owned(lowering: Lowering, node: Node, function: Node, target: Place) -> bool:
    """`make_unique` and `make_shared` as `new`, so that the constructor is run."""
    record, arguments = made_by(lowering, function), node.arguments
    if record is None or record.has_own_allocator:
        return False
    constructor = constructor_for(lowering, record, arguments)
    is_implicit = not arguments and all(
        is_defaulted(it) for it in record.methods if it.kind == kinds.CONSTRUCTOR
    )
    if constructor is None and not is_implicit:
        return False
    lowering.locate(node)
    size = lowering.code.integer(record.type.size), lowering.size_type
    made = Place(lowering.call_named(intrinsics.NEW, lowering.pointer, size), 0, record.type)
    lowering.zero_bytes(target)
    with lowering.building(made.address):
        if constructor is None:
            value_initialize(lowering, made)
        else:
            lowering.prepare(made)
            signature = lowering.types.of(constructor)
            _emit(lowering, node, constructor, signature, [made.address], arguments)
    lowering.code.store(lowering.pointer, target.address, made.address, target.offset)
    return True


def construct(
    lowering: Lowering, node: Node, constructor: Node, target: Place, count: int | None = None
) -> None:
    """Construct an object, each element of an array, or `count` objects."""
    arguments = node.arguments
    element = target.type.innermost
    if element.category != types.RECORD:
        lowering.unsupported(node, lowering.address(target), reason="constructor")
        return
    record = lowering.records.of(element)
    if is_defaulted(constructor):
        if not arguments:
            if _is_value_initialization(node):
                lowering.zero_bytes(target)
            if not record.needs_construction or count is not None or element is not target.type:
                default_initialize(lowering, target, count)
                return
        elif record.copies_as_bytes and is_copy_or_move(constructor):
            source = lowering.as_base(lowering.place(arguments[0]), element)
            lowering.locate(node)
            lowering.copy_bytes(target, source)
            return
    signature = lowering.types.of(constructor)
    if target.type.category == types.ARRAY and count is None:
        count = lowering.code.integer(target.type.element_count)
    if count is None:
        lowering.prepare(target)
        _emit(lowering, node, constructor, signature, [lowering.address(target)], arguments)
        return
    with lowering.each_element(lowering.address(target), count, element) as place:
        lowering.prepare(place)
        _emit(lowering, node, constructor, signature, [place.address], arguments)


def _is_value_initialization(node: Node) -> bool:
    """`T()` and `t{}` zero the object first; `T t;` does not. Only the extent tells them apart."""
    return bool(node.children) or node.last_token in (")", "}")
