"""Faults in the lifetimes of C++ objects that one function's text shows.

A run loses these, where unknown code may have changed a local or the container is not modelled.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

from fold.frontends.clang import kinds, types
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.objects import captures_of
from fold.frontends.clang.records import Record
from fold.frontends.clang.symbols import Symbols
from fold.frontends.clang.types import CType
from fold.ir.outline import DANGLING, OWNED_TWICE

_EMPLACES: Final = ("emplace_back", "emplace_front", "emplace")
_KEYED_INSERTS: Final = ("emplace", "try_emplace", "insert_or_assign", "insert")
_LOOKS: Final = ("get", "operator->", "operator*", "operator bool")
_MAY_WAIT: Final = (kinds.CALL, kinds.WHILE, kinds.DO, kinds.FOR, kinds.GOTO, kinds.DELETE)


class Fault(NamedTuple):
    node: Node
    kind: str
    message: str
    steps: tuple[tuple[Node, str], ...] = ()


def lifetime_faults_in(symbols: Symbols, function: Node) -> Iterator[Fault]:
    for node in function.walk():
        if node.kind == kinds.COMPOUND:
            for index, statement in enumerate(node.children):
                value = statement.stripped()
                if statement.kind == kinds.DECLARATIONS:
                    yield from _deleted_too(symbols, statement.children[-1], node.children[index:])
                elif value.kind == kinds.CALL and value.spelling == "detach":
                    yield from _detached(symbols, function, node, index)
                else:
                    yield from _view_as_key(symbols, function, value)
        elif node.kind == kinds.CALL and node.spelling in _EMPLACES:
            yield from _second_owner(symbols, function, node)


def _record(symbols: Symbols, ctype: CType) -> Record | None:
    is_complete = ctype.category == types.RECORD and ctype.size >= 0
    return symbols.records.of(ctype) if is_complete else None


def _class_name(symbols: Symbols, ctype: CType) -> str:
    record = _record(symbols, ctype)
    return record.template_name if record else ""


def _receiver(call: Node) -> Node | None:
    if call.spelling.startswith("operator") and call.arguments:
        return call.arguments[0].stripped()
    holders = call.children[0].stripped().operands if call.children else []
    return holders[0].stripped() if len(holders) == 1 else None


def _local(node: Node) -> Node | None:
    """The automatic variable or parameter that an expression names."""
    named = node.stripped().referenced if node.stripped().kind == kinds.NAME else None
    if named is None or named.kind not in (kinds.VARIABLE, kinds.PARAMETER):
        return None
    return None if api.Cursor_hasVarDeclGlobalStorage(named.cursor) == 1 else named


def _names(node: Node, declared: Node) -> bool:
    named = node.referenced if node.kind in (kinds.NAME, kinds.MEMBER) else None
    return named is not None and named.identity == declared.identity


def _unconverted(node: Node) -> Node:
    """The operand of the constructors and conversions of one argument that stand around it."""
    node = node.stripped()
    while node.kind in (kinds.CALL, kinds.FUNCTIONAL_CAST):
        called, inner = node.referenced, None
        if node.kind == kinds.FUNCTIONAL_CAST:
            inner = node.children[-1]
        elif called is not None and called.kind == kinds.CONVERSION:
            inner = _receiver(node)
        elif len(node.arguments) == 1 and (called is None or called.kind == kinds.CONSTRUCTOR):
            inner = node.arguments[0]
        if inner is None:
            break
        node = inner.stripped()
    return node


def _deletes_its_object(symbols: Symbols, ctype: CType) -> bool:
    return _class_name(symbols, ctype) == "std::unique_ptr" and (
        _class_name(symbols, ctype.template_arguments[-1]) == "std::default_delete"
    )


def _deleted_too(symbols: Symbols, guard: Node, scope: list[Node]) -> Iterator[Fault]:
    """`unique_ptr<T> guard(p); … delete p;`, where nothing may change `guard` or `p`."""
    initializer = guard.initializer if guard.kind == kinds.VARIABLE else None
    if initializer is None or not _deletes_its_object(symbols, symbols.types.of(guard)):
        return
    pointer = _local(_unconverted(initializer))
    if pointer is None or not symbols.types.of(pointer).is_pointer:
        return
    nodes = [it for statement in scope for it in statement.walk()]
    # A value is read through an implicit conversion. Any other mention may write.
    reads = {it.children[0].identity for it in nodes if it.kind == kinds.WRAPPER and it.children}
    looks = [_receiver(it) for it in nodes if it.kind == kinds.CALL and it.spelling in _LOOKS]
    harmless = {it.identity for it in looks if it is not None}
    if any(
        (_names(it, guard) and it.identity not in harmless)
        or (_names(it, pointer) and it.identity not in reads)
        for it in nodes
    ):
        return
    for node in nodes:
        if node.kind == kinds.DELETE and _names(node.children[-1].stripped(), pointer):
            message = f"`{pointer.spelling}` is deleted here, and again by `{guard.spelling}`"
            yield Fault(
                node, OWNED_TWICE, message, ((guard, f"`{guard.spelling}` takes it over here"),)
            )


def _second_owner(symbols: Symbols, function: Node, call: Node) -> Iterator[Fault]:
    """`owners.emplace_back(p.get())`, with no `release` to follow."""
    holder, lent = _receiver(call), [it.stripped() for it in call.arguments]
    if holder is None or len(lent) != 1 or (lent[0].kind, lent[0].spelling) != (kinds.CALL, "get"):
        return
    owner, container = _receiver(lent[0]), symbols.types.of(holder)
    container = container.target if container.is_pointer else container
    if owner is None or not _class_name(symbols, container).startswith("std::"):
        return
    if all(
        any(
            _deletes_its_object(symbols, it) or _class_name(symbols, it) == "std::shared_ptr"
            for it in candidates
        )
        for candidates in ([symbols.types.of(owner)], container.template_arguments[:1])
    ) and not any(it.kind == kinds.CALL and it.spelling == "release" for it in function.walk()):
        subject = f"the object of `{owner.spelling}`" if owner.spelling else "the object"
        yield Fault(call, OWNED_TWICE, f"{subject} gets a second owner, and each will delete it")


def _detached(symbols: Symbols, function: Node, block: Node, index: int) -> Iterator[Fault]:
    """A thread is let go with references to variables that end before anything can wait for it."""
    statements, thread = block.children, _receiver(block.children[index].stripped())
    if thread is None or _class_name(symbols, symbols.types.of(thread)) != "std::thread":
        return
    variables = [
        it for each in statements if each.kind == kinds.DECLARATIONS for it in each.children
    ]
    ending = [it for it in variables if it.kind == kinds.VARIABLE]
    ending += function.arguments if block.identity == function.children[-1].identity else []
    later, variable = statements[index + 1 :], _local(thread)
    if variable is not None:
        declared = statements[index - 1].children[-1:] if index else []
        if [it.identity for it in declared] != [variable.identity]:
            return
        thread = variable.initializer or thread
    closure = _unconverted(thread)
    records = [_record(symbols, symbols.types.of(it)) for it in ending]
    if (
        closure.kind != kinds.LAMBDA
        or any(it.kind in _MAY_WAIT for statement in later for it in statement.walk())
        or any(it and it.needs_destruction and not it.is_library for it in records)
    ):
        return
    owned = {it.identity for it in ending if symbols.types.of(it).category != types.REFERENCE}
    for field, mention in captures_of(symbols, closure):
        named = mention.referenced if mention and field.type.category == types.REFERENCE else None
        if named is not None and named.identity in owned:
            message = f"the detached thread refers to `{named.spelling}`, which may end before it"
            yield Fault(closure, DANGLING, message)


def _view_as_key(symbols: Symbols, function: Node, statement: Node) -> Iterator[Fault]:
    """`member[text] = …`, where the keys are views and `text` is the function's own string."""
    call, is_assignment = statement, statement.kind == kinds.BINARY and statement.operator == "="
    if is_assignment or (statement.kind == kinds.CALL and statement.spelling == "operator="):
        call = statement.children[0].stripped()
        given = (
            call.arguments[1:] if call.kind == kinds.CALL and call.spelling == "operator[]" else []
        )
    else:
        given = (
            call.arguments if call.kind == kinds.CALL and call.spelling in _KEYED_INSERTS else []
        )
    holder = _receiver(call) if given else None
    text = _local(_unconverted(given[0])) if given else None
    if holder is None or text is None or holder.kind != kinds.MEMBER:
        return
    member, container = holder.referenced, symbols.types.of(holder)
    if (
        member is not None
        and all(it.stripped().kind == kinds.THIS for it in holder.operands)
        and _class_name(symbols, symbols.types.of(text)) == "std::basic_string"
        and _class_name(symbols, container).lower().endswith(("map", "set"))
        and any(_is_view(symbols, it) for it in container.template_arguments[:1])
        and sum(_names(it, member) for it in function.walk()) == 1  # it is not looked up or erased
    ):
        message = (
            f"`{holder.spelling}` keeps a view of `{text.spelling}` as a key, "
            "and outlives that string"
        )
        yield Fault(call, DANGLING, message)


def _is_view(symbols: Symbols, ctype: CType) -> bool:
    """`string_view`, or a class whose constructor only keeps the address of a string's text."""
    record = _record(symbols, ctype)
    if record is None or record.is_library or not record.copies_as_bytes:
        return record is not None and record.template_name == "std::basic_string_view"
    for method in record.methods:
        taken = [_class_name(symbols, it.referent) for it in symbols.types.of(method).parameters]
        definition = method.definition
        if method.kind == kinds.CONSTRUCTOR and taken == ["std::basic_string"] and definition:
            called = {it.spelling for it in definition.walk() if it.kind == kinds.CALL}
            return called - {"size", "length"} in ({"data"}, {"c_str"}) and not any(
                it.type.category == types.ARRAY for it in record.fields
            )
    return False
