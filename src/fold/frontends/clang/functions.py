"""Lowers whole functions: parameters, what constructors and destructors do unasked, and bodies."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from fold.frontends.clang import (  # noqa: F401  (importing a module registers its rules)
    conversions,
    coroutines,
    kinds,
    operators,
    range_for,
    types,
)
from fold.frontends.clang.context import Lowering, Place
from fold.frontends.clang.initializers import copy_initialize, default_initialize
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.objects import THIS_CAPTURE
from fold.frontends.clang.records import Base, Record, is_copy_or_move, is_defaulted
from fold.frontends.clang.symbols import Symbols, has_this, is_internal
from fold.frontends.clang.variables import measure_arrays
from fold.ir import instructions as ir
from fold.ir.program import Function
from fold.ir.simplify import simplify

_BODIES = (kinds.COMPOUND, kinds.TRY, kinds.UNEXPOSED_STATEMENT)


def finish(lowering: Lowering, name: str, internal: bool, variadic: bool = False) -> Function:
    code, result = lowering.code, lowering.result_type
    lowering.scopes.leave_to(None)
    code.end(ir.Return(code.at, [code.integer(0)] if lowering.symbol == "main" else []))
    lowering.scopes.resolve_gotos(lowering.symbols.label_numbers)
    body = simplify(code.finish(result.scalar if result else "", variadic))
    body.is_big_endian = lowering.types.is_big_endian
    path = lowering.symbols.path_of(lowering.file)
    return Function(lowering.symbol, name, path, lowering.first_line, internal, body)


def lower_function(symbols: Symbols, symbol: str, node: Node) -> Function | None:
    """None for a definition without code, such as a deleted function."""
    lowering = Lowering(symbols, node, symbol)
    owner = symbols.records.owner(node) if has_this(node) else None
    body = next((child for child in reversed(node.children) if child.kind in _BODIES), None)
    special = owner is not None and node.kind in (kinds.CONSTRUCTOR, kinds.DESTRUCTOR)
    if body is None and not special:
        return None
    lowering.locate(node)
    _receive_arguments(lowering, node, owner)
    if owner is not None and node.kind == kinds.CONSTRUCTOR:
        _begin_constructor(lowering, node, owner)
    elif owner is not None and node.kind == kinds.DESTRUCTOR:
        _begin_destructor(lowering, owner)
    # Clang gives an implicit member an empty body only if some other body that it read uses it.
    if body is not None and (body.children or not is_defaulted(node)):
        if body.kind == kinds.UNEXPOSED_STATEMENT:
            coroutines.begin(lowering, body)
        _find_returned_variable(lowering, body)
        lowering.statement(body)
    signature = symbols.types.of(node)
    variadic = bool(signature.parameters) and bool(api.isFunctionTypeVariadic(signature.handle))
    return finish(lowering, symbols.unit.declarations[symbol].name, is_internal(node), variadic)


def make_special_member(symbols: Symbols, symbol: str, action: str, record: Record) -> Function:
    lowering = Lowering(symbols, record.node, symbol)
    lowering.this = lowering.code.parameter("this", lowering.pointer, "this")
    lowering.this_class = record
    source = None
    if action == "copy":
        source = Place(lowering.code.parameter("", lowering.pointer, "reference"), 0, record.type)
    lowering.locate(record.node)
    if action == "destroy":
        _begin_destructor(lowering, record)
    else:
        _construct_parts(lowering, record, {}, source)
    return finish(lowering, record.special_name(action), is_internal(record.node))


def _receive_arguments(lowering: Lowering, node: Node, owner: Record | None) -> None:
    code = lowering.code
    result = lowering.result_type = lowering.types.of(node).result
    if result.is_aggregate:
        lowering.result_place = Place(code.parameter("", lowering.pointer, "result"), 0, result)
    if has_this(node):
        lowering.this = code.parameter("this", lowering.pointer, "this")
        lowering.this_class = owner
    arrivals = []
    for parameter in node.arguments:
        ctype = lowering.types.of(parameter)
        role = "aggregate" if ctype.is_aggregate else "value"
        role = "reference" if ctype.category == types.REFERENCE else role
        register = code.parameter(parameter.spelling, lowering.scalar_of(ctype), role)
        if ctype.is_pointer or ctype.category == types.ARRAY:
            received, target = code.parameters[-1], ctype.target
            received.element = target.size if target.category in (types.SCALAR, types.VOID) else 0
            received.is_read_only = target.is_const
        arrivals.append((parameter, ctype, register))
    for parameter, ctype, register in arrivals:
        name = parameter.spelling
        place = Place(register, 0, ctype, name)
        if not ctype.is_aggregate:
            size = lowering.types.pointer_size if ctype.scalar[:1] == "p" else ctype.size
            place = Place(code.slot(name, size, ctype.scalar), 0, ctype, name)
            lowering.scopes.begin(place.address)
            lowering.store(place, register)
        lowering.variables[parameter.identity] = place
        if ctype.is_pointer:
            measure_arrays(lowering, parameter, ctype)
    if owner in lowering.symbols.captures:
        assert owner is not None
        _receive_captures(lowering, owner)


def _receive_captures(lowering: Lowering, closure: Record) -> None:
    assert lowering.this is not None
    whole = Place(lowering.this, 0, closure.type)
    for location, field in lowering.symbols.captures[closure].items():
        member = whole.member(field, field.name or "this")
        if location != THIS_CAPTURE:
            lowering.captures[location] = member
        elif field.type.is_pointer:
            lowering.this = lowering.load(member._replace(name="this"))
            lowering.this_class = lowering.records.of(field.type.target)
        else:
            lowering.this = lowering.address(member)
            lowering.this_class = lowering.records.of(field.type)


def _find_returned_variable(lowering: Lowering, body: Node) -> None:
    """Compilers construct a local in the caller's storage if every `return` names it."""
    result = lowering.result_place
    if result is None or not lowering.symbols.is_cxx:
        return
    returned: set[int] = set()
    for node in body.walk(into_lambdas=False):
        if node.kind != kinds.RETURN or not node.children:
            continue
        value = node.children[0].stripped()
        called = value.referenced if value.kind == kinds.CALL else None
        if called is None or called.kind != kinds.CONSTRUCTOR or not is_copy_or_move(called):
            return
        source = value.arguments[0].stripped()
        variable = source.referenced if source.kind == kinds.NAME else None
        if (
            variable is None
            or variable.kind != kinds.VARIABLE
            or api.Cursor_hasVarDeclGlobalStorage(variable.cursor)
            or lowering.types.of(variable).unqualified is not result.type.unqualified
            or variable.location.raw in lowering.captures
        ):
            return
        returned.add(variable.identity)
    if len(returned) == 1:
        lowering.returned_variable = returned.pop()


def _begin_constructor(lowering: Lowering, node: Node, record: Record) -> None:
    assert lowering.this is not None
    whole = Place(lowering.this, 0, record.type)
    written: dict[object, Node] = {}
    children = node.children
    for before, child in itertools.pairwise(children):
        if not child.is_expression:
            continue
        member = before.referenced if before.kind == kinds.MEMBER_REF else None
        ctype = lowering.types.of(child)
        if member is not None:
            written[member.identity] = child
        elif ctype.category == types.RECORD:
            written[lowering.records.of(ctype)] = child
    if record in written:
        with lowering.scopes.scope():
            lowering.initialize(written[record], whole._replace(is_base=True))  # it delegates
        return
    source = None
    if is_defaulted(node) and is_copy_or_move(node):
        source = lowering.dereferenced(lowering.variables[node.arguments[0].identity])
    elif node.spelling.partition("<")[0] != record.node.spelling.partition("<")[0]:
        _inherit_constructor(lowering, node, record, written)
    moves = bool(api.CXXConstructor_isMoveConstructor(node.cursor))
    _construct_parts(lowering, record, written, source, moves)


def _inherit_constructor(
    lowering: Lowering, node: Node, record: Record, written: dict[object, Node]
) -> None:
    assert lowering.this is not None
    wanted = lowering.types.of(node).parameters
    code = lowering.code
    for base in record.bases:
        for method in base.record.methods:
            if method.kind == kinds.CONSTRUCTOR and lowering.types.of(method).parameters == wanted:
                passed = [(code.displace(lowering.this, base.offset), lowering.pointer)]
                passed += [(index, p.type) for index, p in enumerate(code.parameters)][1:]
                lowering.call(lowering.function_address(method), "", passed, may_throw=True)
                written[base.record] = node
                return
    code.opaque("", "inherited constructor", [lowering.this])


def _construct_parts(
    lowering: Lowering,
    record: Record,
    written: dict[object, Node],
    source: Place | None,
    moves: bool = False,
) -> None:
    """Bases, then the virtual tables, then members. Each is destroyed if a later one throws."""
    assert lowering.this is not None
    whole = Place(lowering.this, 0, record.type)

    def build(part: Place, origin: Place | None, initializer: Node | None) -> None:
        with lowering.scopes.scope():
            if origin is not None:
                copy_initialize(lowering, part, origin, moves)
            elif initializer is None:
                default_initialize(lowering, part)
            elif initializer.is_expression:
                lowering.locate(initializer)
                lowering.full_expression = initializer
                lowering.initialize(initializer, part)
        if lowering.records.needs_destruction(part.type):
            lowering.scopes.on_exit(partial(lowering.destroy, part), only_on_throw=True)

    def build_base(base: Base, tables: dict[int, int]) -> None:
        origin = lowering.as_base(source, base.record.type) if source else None
        part = whole.part(base.offset, base.record.type)._replace(is_base=True)
        _set_tables(lowering, tables)  # an earlier base has put its own there
        build(part, origin, written.get(base.record))

    tables: dict[int, int] = {}
    if record.virtual_bases:
        with _if_complete(lowering, record), lowering.scopes.scope():
            for base in record.virtual_bases:
                build_base(base, _own_tables(lowering, record))
            _set_tables(lowering, _own_tables(lowering, record))
        # Only the complete object's tables tell where its virtual bases are.
        for at in sorted({at for part, at in record.fixed_subobjects() if part.has_table}):
            tables[at] = lowering.code.load(lowering.pointer, lowering.this, at, raw=True)
    for base in record.bases:
        if not base.is_virtual:
            build_base(base, tables)
    _set_tables(lowering, tables or _own_tables(lowering, record))
    if record.is_union and source is not None:
        lowering.copy_bytes(whole, source)
        return
    for field in record.fields:
        initializer = written.get(field.node.identity) or record.default_value(field)
        if initializer is not None or not record.is_union:
            origin = source.member(field) if source else None
            build(whole.member(field, field.name), origin, initializer)
        if not field.name and field.type.category == types.RECORD:
            _construct_anonymous(lowering, whole.member(field), written)


def _construct_anonymous(lowering: Lowering, holder: Place, written: dict[object, Node]) -> None:
    for field in lowering.records.of(holder.type).fields:
        if field.node.identity in written:
            with lowering.scopes.scope():
                lowering.initialize(written[field.node.identity], holder.member(field, field.name))
        elif not field.name and field.type.category == types.RECORD:
            _construct_anonymous(lowering, holder.member(field), written)


def _own_tables(lowering: Lowering, record: Record) -> dict[int, int]:
    offsets = sorted({at for part, at in record.subobjects() if part.has_table})
    return {at: lowering.table_of(record, at) for at in offsets}


def _set_tables(lowering: Lowering, tables: dict[int, int]) -> None:
    assert lowering.this is not None
    for offset, table in tables.items():
        lowering.code.store(lowering.pointer, lowering.this, table, offset)


@contextmanager
def _if_complete(lowering: Lowering, record: Record, table: int | None = None) -> Iterator[None]:
    """Around code that runs unless the object is a base of another."""
    assert lowering.this is not None
    code, own = lowering.code, lowering.table_of(record)
    table = code.load(lowering.pointer, lowering.this, raw=True) if table is None else table
    inside, after = code.new_block(), code.new_block()
    code.branch(code.compare("eq", lowering.pointer, table, own), inside, after)
    code.current = inside
    yield
    code.fall_into(after)


def _begin_destructor(lowering: Lowering, record: Record) -> None:
    """Members and bases are destroyed, in reverse, on every way out of the body."""
    assert lowering.this is not None
    whole = Place(lowering.this, 0, record.type)
    shared = [it for it in record.virtual_bases if it.record.needs_destruction]
    if shared:
        table = lowering.code.load(lowering.pointer, lowering.this, raw=True)

        def destroy_shared() -> None:
            with _if_complete(lowering, record, table):
                for base in reversed(shared):
                    lowering.destroy(whole.part(base.offset, base.record.type))

        lowering.scopes.on_exit(destroy_shared)
    elif not record.virtual_bases:
        _set_tables(lowering, _own_tables(lowering, record))
    for base in record.bases:
        if not base.is_virtual:
            lowering.destroy_later(whole.part(base.offset, base.record.type))
    for field in () if record.is_union else record.fields:
        lowering.destroy_later(whole.member(field, field.name))
