"""Declarations of local variables, and the places of global ones."""

import re

from fold.frontends.clang import kinds, types
from fold.frontends.clang.context import STATEMENT_RULES, Lowering, Place, rule
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.records import Field, Record
from fold.frontends.clang.types import CType
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.types import BOOL

_CLEANUP = re.compile(r"\b_*cleanup_*\((\w+)\)")


def global_place(lowering: Lowering, declaration: Node) -> Place:
    symbol = lowering.symbols.variable(declaration)
    ctype = lowering.types.of(declaration.definition or declaration)
    address = lowering.code.constant(ir.GlobalAddress(symbol))
    return Place(address, 0, ctype, declaration.spelling)


@rule(STATEMENT_RULES, kinds.DECLARATIONS)
def _declarations(lowering: Lowering, node: Node) -> None:
    for declaration in node.children:
        if declaration.kind == kinds.TYPEDEF:
            measure_arrays(lowering, declaration, lowering.types.of(declaration))
        elif declaration.kind == kinds.VARIABLE or is_decomposition(declaration):
            if api.Cursor_hasVarDeclGlobalStorage(declaration.cursor) == 1:
                _declare_static(lowering, declaration)
            else:
                declare(lowering, declaration)


def is_decomposition(declaration: Node) -> bool:
    return declaration.kind == kinds.UNEXPOSED_DECL and declaration.spelling.startswith("[")


def _declare_static(lowering: Lowering, declaration: Node) -> None:
    place = global_place(lowering, declaration)
    initializer = declaration.initializer
    if initializer is None or not runs_on_first_pass(lowering.symbols.is_cxx, declaration):
        return
    code = lowering.code
    done = code.constant(ir.GlobalAddress(lowering.symbols.anonymous_global("guard", 1).symbol))
    first, after = code.new_block(), code.new_block()
    code.branch(code.load(BOOL, done), after, first)
    code.current = first
    with lowering.scopes.scope():
        lowering.initialize(initializer, place)
    if place.type.category == types.REFERENCE:  # a temporary that it binds lives as long as it
        kept = code.opaque(lowering.pointer, "static reference")
        code.store(lowering.pointer, place.address, kept, place.offset)
    code.store(BOOL, done, code.integer(1))
    code.fall_into(after)


def runs_on_first_pass(is_cxx: bool, variable: Node) -> bool:
    """Whether a static local is initialized when control first passes it, not at start-up."""
    initializer, owner = variable.initializer, variable.parent
    if not is_cxx or initializer is None or owner is None or owner.kind not in kinds.FUNCTIONS:
        return False
    for node in initializer.walk():
        if node.kind in (kinds.CALL, kinds.NEW, kinds.THIS, kinds.LAMBDA):
            return True
        named = node.referenced if node.kind == kinds.NAME else None
        if named is not None and api.Cursor_hasVarDeclGlobalStorage(named.cursor) == 0:
            return True
    return False


def measure_arrays(lowering: Lowering, declaration: Node, ctype: CType) -> None:
    """Evaluate the bounds of variable-length arrays where they are declared."""
    layers: list[CType] = []
    while ctype.category == types.ARRAY or ctype.is_pointer:
        if ctype.category == types.ARRAY:
            layers.append(ctype)
        ctype = ctype.target
    if not any(layer.is_variable_array for layer in layers):
        return
    initializer = declaration.initializer
    bounds = [
        bound
        for bound in declaration.operands
        if initializer is None or bound.identity != initializer.identity
    ]
    code = lowering.code
    for layer, bound in zip(reversed(layers), bounds, strict=False):
        if layer.size < 0 and layer.unqualified not in lowering.array_sizes:
            kind = lowering.types.of(bound).scalar
            count = code.convert(lowering.value(bound), kind, lowering.size_type)
            size = code.register()
            element = lowering.size_of(layer.target)
            code.copy(size, code.binary("mul", lowering.size_type, count, element, wraps=True))
            lowering.array_sizes[layer.unqualified] = size


def allocate(lowering: Lowering, declaration: Node) -> Place:
    """Give a variable its storage, without initializing it."""
    ctype = lowering.types.of(declaration)
    lowering.locate(declaration)
    measure_arrays(lowering, declaration, ctype)
    name = declaration.spelling
    if declaration.identity == lowering.returned_variable and lowering.result_place is not None:
        place = lowering.result_place._replace(name=name)
    elif ctype.category == types.ARRAY and ctype.size < 0:
        size = lowering.size_of(ctype), lowering.size_type
        address = lowering.call_named(intrinsics.VARIABLE_ARRAY, lowering.pointer, size)
        lowering.code.names[address] = name
        place = Place(address, 0, ctype, name)
    elif ctype.category == types.REFERENCE:
        slot = lowering.code.slot(name, lowering.types.pointer_size, ctype.scalar)
        place = Place(slot, 0, ctype, name)
    else:
        place = lowering.temporary(ctype, name)
    lowering.variables[declaration.identity] = place
    return place


def declare(lowering: Lowering, declaration: Node) -> Place:
    place = allocate(lowering, declaration)
    initializer = declaration.initializer
    if initializer is not None:
        _initialize(lowering, declaration, initializer, place)
    lowering.destroy_later(place, only_on_throw=declaration.identity == lowering.returned_variable)
    if "cleanup" in declaration.attributes:
        _schedule_cleanup(lowering, declaration, place)
    if is_decomposition(declaration):
        _bind_names(lowering, declaration, lowering.dereferenced(place))
    return place


def _initialize(lowering: Lowering, declaration: Node, initializer: Node, place: Place) -> None:
    scopes, lowering.full_expression = lowering.scopes, initializer
    referent = place.type.referent
    is_reference = place.type.category == types.REFERENCE
    inner = initializer.stripped()
    if lowering.symbols.is_cxx and (
        (is_reference and inner.kind == kinds.CONDITIONAL)
        or (inner.kind == kinds.INIT_LIST and _holds_references(lowering, referent))
    ):
        lowering.initialize(initializer, place)  # every temporary may be one whose life extends
    elif is_reference:
        outer = scopes.top
        bound = lowering.referred(initializer, referent)
        lowering.store(place, lowering.address(bound))
        scopes.close_except(outer, bound.address)
    else:
        with scopes.scope():
            lowering.initialize(initializer, place)
            if place.type.category == types.SCALAR:
                lowering.note_store(declaration, ir.INITIALIZER)


def _holds_references(lowering: Lowering, ctype: CType) -> bool:
    if ctype.category != types.RECORD:
        return False
    record = lowering.records.of(ctype)
    return record.template_name == "std::initializer_list" or any(
        field.type.category == types.REFERENCE for field in record.fields
    )


def _schedule_cleanup(lowering: Lowering, declaration: Node, place: Place) -> None:
    named = _CLEANUP.search(declaration.printed())
    if named is None:
        lowering.code.opaque("", "cleanup attribute", [place.address])
        return
    symbol = lowering.symbols.function_named(named[1])

    def run() -> None:
        lowering.call_named(symbol, "", (place.address, lowering.pointer))

    lowering.scopes.on_exit(run)


def _bind_names(lowering: Lowering, declaration: Node, whole: Place) -> None:
    """Structured bindings, by position. The `get` calls of a class like a tuple are hidden."""
    names = [child for child in declaration.children if child.kind == kinds.UNEXPOSED_DECL]
    record = lowering.records.of(whole.type) if whole.type.category == types.RECORD else None
    fields = _bound_fields(record) if record else []
    is_array = record is None or record.template_name == "std::array"
    for index, name in enumerate(names):
        ctype = lowering.types.of(name).referent
        if is_array:
            part = whole.part(index * ctype.size, ctype)
        elif len(fields) == len(names):
            part = whole.member(fields[index])
        else:
            pointer = lowering.code.opaque(
                lowering.pointer, "tuple-like binding", [lowering.address(whole)]
            )
            part = lowering.at_pointer(pointer, ctype)
        lowering.variables[name.identity] = part._replace(name=name.spelling)


def _bound_fields(record: Record) -> list[Field]:
    if record.is_library:
        return record.elements
    return [
        field._replace(bit_offset=field.bit_offset + offset * 8)
        for part, offset in record.subobjects()
        for field in part.fields
    ]
