"""Calls of the C++ library that compile, and cannot do what their author meant."""

from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips.tree import (
    STRING,
    Fault,
    Faults,
    Tree,
    library_name,
    written_arguments,
)
from fold.ir.outline import FORMAT

REMOVERS: Final = ("std::remove", "std::remove_if", "std::unique")
_STARTS: Final = ("begin", "cbegin", "find", "lower_bound", "upper_bound")
_ENDS: Final = ("end", "cend")


def ranges(tree: Tree) -> Faults:
    for call in tree.calls("erase"):
        if len(call.arguments) == 1 and library_name(value_of(call.arguments[0])) in REMOVERS:
            yield Fault(call, "`erase` is given no end, so it erases one element only")
    for call in tree.of(kinds.CALL) if tree.calls(*_ENDS) else []:
        if len(call.children) > 2:
            yield from _mismatched(tree, call)


def texts(tree: Tree) -> Faults:
    for node in tree.binaries("+"):
        literal, user = node.children[0].stripped(), tree.user(node)
        if literal.kind == kinds.STRING_LITERAL and user.kind == kinds.CALL:
            is_counted = user.spelling == "basic_string" and len(written_arguments(user)) > 1
            if tree.class_of(user) == STRING and not is_counted and not node.in_macro:
                yield Fault(node, "this moves the pointer to the literal, and appends nothing")
    for call in tree.calls("basic_string", "append", "assign"):
        given = [it.stripped() for it in written_arguments(call)]
        is_filled = len(given) == 2 and given[0].kind == kinds.CHARACTER_LITERAL
        if is_filled and tree.type_of(given[1]).size > 1 and library_name(call):
            yield Fault(call, "the count comes first, and the character second")
    for literal in tree.of(kinds.STRING_LITERAL):
        if "%" in literal.spelling:
            yield from _objects_for_format(tree, tree.user(literal), literal)


def _objects_for_format(tree: Tree, call: Node, literal: Node) -> Faults:
    called = call.referenced if call.kind == kinds.CALL else None
    if called is None or called.kind not in kinds.FUNCTIONS:
        return
    signature = tree.type_of(called)
    if api.isFunctionTypeVariadic(signature.handle) and signature.parameters:
        named = len(signature.parameters)
        is_format = call.arguments[named - 1].stripped().identity == literal.identity
        for argument in call.arguments[named:] if is_format else []:
            if name := tree.class_of(argument):
                message = f"a format cannot print an object of the class `{name}`"
                yield Fault(argument, message, FORMAT)


def objects_as_bytes(tree: Tree) -> Faults:
    """Outside a constructor or placement `new`, where raw storage is moved about."""
    for call in tree.calls("memset", "memcpy"):
        target = call.arguments[0].stripped() if call.arguments else call
        ctype = tree.type_of(target)
        record = tree.record(ctype.target) if ctype.is_pointer else None
        if record is None or tree.of(kinds.NEW) or len(call.arguments) != 3:
            continue
        if call.arguments[2].evaluate() != record.type.size:
            continue  # it may cover the plain members only
        parts = [record]
        for part in parts:
            parts += [] if part.is_library else part.parts
        owner = next((it for it in parts if it.is_library and it.needs_destruction), None)
        if owner is not None and owner.template_name == STRING:
            yield Fault(call, f"`{call.spelling}` overwrites a `std::string` byte by byte")


def thrown_pointers(tree: Tree) -> Faults:
    for node in tree.of(kinds.THROW):
        made = node.children[0].stripped() if node.children else node
        record = tree.record(tree.type_of(made).target) if made.kind == kinds.NEW else None
        if record and any(it.template_name == "std::exception" for it, _ in record.subobjects()):
            yield Fault(node, "this throws a pointer, which no handler of the class catches")


def value_of(node: Node) -> Node:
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


def _mismatched(tree: Tree, call: Node) -> Faults:
    """A position in one container is compared with the end of another, or forms a range with it."""
    arguments = [value_of(it) for it in call.arguments[:2]]
    end = _container(tree, arguments[1], _ENDS) if len(arguments) == 2 else None
    if end is None or library_name(call).rpartition("::")[2] in ("", "pair", "make_pair"):
        return
    start = _container(tree, _only_value(tree.function, arguments[0]), _STARTS)
    if start is not None and start.identity != end.identity:
        message = f"a position in `{start.spelling}` meets the end of `{end.spelling}`"
        yield Fault(arguments[1], message)


def _container(tree: Tree, call: Node, methods: tuple[str, ...]) -> Node | None:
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
    ctype = tree.type_of(declared) if declared else None
    if declared is None or ctype is None:
        return None
    # A local reference is another name. Two parameters are meant to be two containers.
    ctype = ctype.referent if declared.kind == kinds.PARAMETER else ctype
    record = tree.record(ctype)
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
    return value_of(initializer)
