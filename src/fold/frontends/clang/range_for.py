"""Range-based `for`. libclang shows only `*__begin`, so `end`, `!=` and `++` are supplied here."""

from collections.abc import Callable

from fold.frontends.clang import kinds, types
from fold.frontends.clang.context import STATEMENT_RULES, Lowering, Place, rule
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.statements import loop_body, note_hidden_statement
from fold.frontends.clang.variables import declare
from fold.ir.types import BOOL

Steps = tuple[Callable[[], int], Callable[[], object]]  # test for another turn; advance


def _hidden_variable(declaration: Node | None, prefix: str) -> Node | None:
    initializer = declaration.initializer if declaration else None
    for node in initializer.walk() if initializer else ():
        if node.kind == kinds.NAME and node.spelling.startswith(prefix):
            return node.referenced
    return None


@rule(STATEMENT_RULES, kinds.RANGE_FOR)
def _range_for(lowering: Lowering, node: Node) -> None:
    code, scopes = lowering.code, lowering.scopes
    variable, body = node.children[0], node.children[-1]
    begin = _hidden_variable(variable, "__begin")
    whole = _hidden_variable(begin, "__range")
    if begin is None or whole is None:
        lowering.unsupported(node, reason="range-based for")
        return
    with scopes.scope():
        note_hidden_statement(lowering, node, node.children[-2])
        sequence = lowering.dereferenced(declare(lowering, whole))
        cursor = declare(lowering, begin)
        more, advance = _steps(lowering, begin, sequence, cursor)
        head, stay, again, after = (code.new_block() for _ in range(4))
        exit_ = after, scopes.top
        code.fall_into(head)
        code.branch(more(), stay, after)
        code.current = stay
        with scopes.scope():
            declare(lowering, variable)
            loop_body(lowering, body, again, exit_)
        lowering.locate(node)
        advance()
        code.jump(head)
        code.current = after


def _method(
    lowering: Lowering, place: Place, name: str, arity: int, like: Node | None = None
) -> tuple[Node, int] | None:
    """A method, as constant as `like`, with the address to call it on."""
    if place.type.category != types.RECORD:
        return None
    for record, offset in lowering.records.of(place.type).subobjects():
        for method in record.methods:
            if method.spelling != name or len(method.arguments) != arity:
                continue
            if like and api.CXXMethod_isConst(like.cursor) != api.CXXMethod_isConst(method.cursor):
                continue
            return method, lowering.address(place.part(offset, record.type))
    return None


def _invoke(
    lowering: Lowering, found: tuple[Node, int], *arguments: int, result: Place | None = None
) -> int:
    method, this = found
    returned = lowering.types.of(method).result
    if returned.is_aggregate and result is None:
        result = lowering.temporary(returned)
    addresses = [result.address] * returned.is_aggregate if result else []
    passed = [(address, lowering.pointer) for address in (*addresses, this, *arguments)]
    return lowering.call(lowering.function_address(method), returned.scalar, passed).dest


def _begin_function(begin: Node) -> Node | None:
    """Before C++17 its call lies inside a copy of the iterator, which the compiler elides."""
    for node in begin.initializer.walk() if begin.initializer else ():
        called = node.referenced if node.kind == kinds.CALL else None
        if called is not None and called.spelling == "begin":
            return called
    return None


def _steps(lowering: Lowering, begin: Node, sequence: Place, cursor: Place) -> Steps:
    code = lowering.code
    if sequence.type.category == types.ARRAY:
        last = code.offset(lowering.address(sequence), lowering.size_of(sequence.type))
        return _pointer_steps(lowering, cursor, last, cursor.type.target.size)
    end = _method(lowering, sequence, "end", 0, _begin_function(begin))
    if end is not None and cursor.type.is_pointer:
        return _pointer_steps(lowering, cursor, _invoke(lowering, end), cursor.type.target.size)
    if end is not None and lowering.types.of(end[0]).result.category == types.RECORD:
        limit = lowering.temporary(lowering.types.of(end[0]).result)
        _invoke(lowering, end, result=limit)
        lowering.destroy_later(limit)
        increment = _method(lowering, cursor, "operator++", 0)
        more = _comparison(lowering, cursor, limit)
        if increment is not None and more is not None:
            return more, lambda: _invoke(lowering, increment)
    return (
        lambda: code.opaque(BOOL, "end of a range"),
        lambda: code.opaque("", "step of a range", [cursor.address]),
    )


def _pointer_steps(lowering: Lowering, cursor: Place, last: int, size: int) -> Steps:
    code = lowering.code
    return (
        lambda: code.compare("ne", lowering.pointer, lowering.load(cursor), last),
        lambda: lowering.store(cursor, code.displace(lowering.load(cursor), size)),
    )


def _comparison(lowering: Lowering, cursor: Place, limit: Place) -> Callable[[], int] | None:
    code = lowering.code
    is_library = (
        cursor.type.category == types.RECORD and lowering.records.of(cursor.type).is_library
    )
    if is_library and min(cursor.type.size, limit.type.size) >= lowering.types.pointer_size:
        # The library's iterators start with the pointer that says where they are.
        return lambda: code.compare(
            "ne",
            lowering.pointer,
            code.load(lowering.pointer, cursor.address, raw=True),
            code.load(lowering.pointer, limit.address, raw=True),
        )
    differs = _method(lowering, cursor, "operator!=", 1)
    if differs is not None:
        return lambda: _invoke(lowering, differs, limit.address)
    equals = _method(lowering, cursor, "operator==", 1)
    if equals is not None:
        zero = code.integer(0)
        return lambda: code.compare("eq", BOOL, _invoke(lowering, equals, limit.address), zero)
    return None
