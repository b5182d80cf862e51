"""Calls of the C++ library that compile, and cannot do what their author meant."""

import re
from collections.abc import Iterator
from typing import Final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.symbols import Symbols
from fold.ir.outline import DROPPED, SUSPICIOUS
from fold.model.text import words

_REMOVERS: Final = ("std::remove", "std::remove_if", "std::unique")
_QUERIES: Final = words("substr find rfind compare count size length empty c_str")
_GUARD: Final = re.compile(r"(?:[lL]ock|[gG]uard|[lL]ocker)$")
_STARTS: Final = ("begin", "cbegin", "find", "lower_bound", "upper_bound")
_ENDS: Final = ("end", "cend")

Misuse = tuple[Node, str, str]  # with its kind and its message


def misuses_in(symbols: Symbols, function: Node) -> Iterator[Misuse]:
    for node in function.walk():
        if node.kind == kinds.COMPOUND:
            for statement in node.operands:
                yield from _discarded(symbols, _value_of(statement))
        elif node.kind == kinds.CALL and node.spelling == "erase" and len(node.arguments) == 1:
            if _library_name(_value_of(node.arguments[0])) in _REMOVERS:
                yield node, SUSPICIOUS, "`erase` is given no end, so it erases one element only"
        elif node.kind == kinds.CALL and len(node.children) > 2:
            yield from _mismatched(symbols, function, node)


def _value_of(node: Node) -> Node:
    """Without the conversions and copies around it."""
    node = node.stripped()
    while node.kind == kinds.FUNCTIONAL_CAST or _is_iterator_copy(node):
        node = (node.arguments[0] if node.kind == kinds.CALL else node.children[-1]).stripped()
    return node


def _is_iterator_copy(node: Node) -> bool:
    if node.kind != kinds.CALL or len(node.arguments) != 1:
        return False
    called = node.referenced
    return called is None or (called.kind == kinds.CONSTRUCTOR and "iter" in called.spelling)


def _library_name(node: Node) -> str:
    called = node.referenced if node.kind == kinds.CALL else None
    return called.qualified_name() if called is not None and called.in_system_header else ""


def _discarded(symbols: Symbols, node: Node) -> Iterator[Misuse]:
    called = node.referenced if node.kind == kinds.CALL else None
    if called is None or node.in_macro:
        return
    name, ctype = _library_name(node), symbols.types.of(node)
    if name in _REMOVERS and len(node.arguments) > 1:
        yield node, DROPPED, f"`{name}` only moves elements, and its result says where to `erase`"
    elif name and called.spelling in _QUERIES and api.CXXMethod_isConst(called.cursor):
        yield node, DROPPED, f"`{called.spelling}` changes nothing, and its result is dropped"
    elif called.kind == kinds.CONSTRUCTOR and ctype.category == types.RECORD:
        record = symbols.records.of(ctype)
        name = record.template_name.rpartition("::")[2]
        if any(part.template_name == "std::exception" for part, _ in record.subobjects()):
            yield node, SUSPICIOUS, f"this `{name}` is made, but not thrown"
        elif _GUARD.search(name) and record.needs_destruction:
            yield node, SUSPICIOUS, f"this `{name}` has no name, so it ends with the statement"


def _mismatched(symbols: Symbols, function: Node, call: Node) -> Iterator[Misuse]:
    """A position in one container is compared with the end of another, or forms a range with it."""
    arguments = [_value_of(it) for it in call.arguments[:2]]
    end = _container(symbols, arguments[1], _ENDS) if len(arguments) == 2 else None
    if end is None or _library_name(call).rpartition("::")[2] in ("", "pair", "make_pair"):
        return
    start = _container(symbols, _only_value(function, arguments[0]), _STARTS)
    if start is not None and start.identity != end.identity:
        message = f"a position in `{start.spelling}` meets the end of `{end.spelling}`"
        yield arguments[1], SUSPICIOUS, message


def _container(symbols: Symbols, call: Node, methods: tuple[str, ...]) -> Node | None:
    """The variable, or the member of `this`, on which one of these is called."""
    if call.kind != kinds.CALL or call.spelling not in methods or not call.children:
        return None
    holders = [it.stripped() for it in call.children[0].stripped().operands]
    if (
        len(holders) != 1
        or holders[0].kind not in (kinds.NAME, kinds.MEMBER)
        or holders[0].operands
    ):
        return None
    declared = holders[0].referenced
    ctype = symbols.types.of(declared) if declared else None
    if declared is None or ctype is None:
        return None
    # A local reference is another name. Two parameters are meant to be two containers.
    ctype = ctype.referent if declared.kind == kinds.PARAMETER else ctype
    record = symbols.records.of(ctype) if ctype.category == types.RECORD else None
    is_owner = record is not None and record.is_library and record.needs_destruction
    return declared if is_owner else None


def _only_value(function: Node, node: Node) -> Node:
    """The initializer of a local that is never assigned; any other expression itself."""
    variable = node.referenced if node.kind == kinds.NAME else None
    initializer = variable.initializer if variable and variable.kind == kinds.VARIABLE else None
    if variable is None or initializer is None:
        return node
    for it in function.walk():
        if it.kind == kinds.CALL and it.spelling in ("operator=", "swap", "splice", "move", "tie"):
            names = [use.referenced for use in it.walk() if use.kind == kinds.NAME]
            is_assigned = any(name and name.identity == variable.identity for name in names[:2])
            if is_assigned or it.spelling != "operator=":
                return node
    return _value_of(initializer)
