"""Conditions that do not ask what they seem to."""

import itertools
from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips.purity import COMPARERS, is_pure
from fold.frontends.clang.slips.tree import (
    COMPARISONS,
    STRING,
    Fault,
    Faults,
    Tree,
    chain,
    library_name,
    meaning,
    unconverted,
)

_SEARCHES: Final = ("find", "rfind", "find_first_of", "find_last_of", "find_first_not_of")
_SORTS: Final = ("sort", "stable_sort", "partial_sort", "nth_element")
_OPENERS: Final = ("open", "openat", "creat", "socket", "accept", "dup")
_VALUES: Final = (kinds.NAME, kinds.MEMBER, kinds.INTEGER_LITERAL, kinds.CHARACTER_LITERAL)


def assignments(tree: Tree) -> Faults:
    for node in tree.binaries("="):
        if tree.parent(node).kind == kinds.COMPOUND or not tree.is_condition(node):
            continue
        target, value = node.children[0], node.children[1].stripped()
        ctype, name = tree.type_of(target), tree.written(target)
        if node.in_macro or ctype.is_pointer:
            continue
        if value.kind in {*_VALUES, kinds.BOOL_LITERAL}:
            if tree.parent(node).kind != kinds.PARENTHESES:
                yield Fault(node, f"this condition assigns to `{name}`, and does not compare it")
        elif ctype.scalar != "u1" and _compares_result(node.children[1]):
            message = f"`{name}` gets the result of the comparison, not that of the call"
            yield Fault(node, message)


def _compares_result(node: Node) -> bool:
    """`call() < 0`, with no parentheses that would show it to be meant."""
    while node.kind == kinds.WRAPPER and len(node.children) == 1:
        node = node.children[0]
    if node.kind != kinds.BINARY or node.operator not in COMPARISONS:
        return False
    limit = node.children[1].evaluate()
    is_failure = limit == -1 or (limit == 0 and node.operator != "==")
    return node.children[0].stripped().kind == kinds.CALL and is_failure


def misread_results(tree: Tree) -> Faults:
    for call in tree.calls(*_SEARCHES):
        if library_name(call).startswith(STRING) and tree.is_condition(call):
            user = tree.user(call)
            if user.kind != kinds.UNARY:  # `!text.find(prefix)` asks whether it starts so
                message = f"`{call.spelling}` gives `npos` if it finds nothing, and that is true"
                yield Fault(call, message)
    for call in tree.calls(*sorted(COMPARERS), "compare"):
        user = tree.user(call)
        if user.kind == kinds.BINARY and user.operator in ("==", "!=") and library_name(call):
            value = user.children[1].evaluate()
            if value in (1, -1) and not user.in_macro:
                message = f"`{call.spelling}` may give any number of that sign, not only {value}"
                yield Fault(user, message)
    for variable in tree.of(kinds.VARIABLE) if tree.calls(*_OPENERS) else []:
        made = variable.initializer
        if made is not None and library_name(made.stripped()) in _OPENERS:
            uses = tree.mentions(variable)[:1]
            if uses and tree.is_condition(uses[0]):
                message = f"`{made.stripped().spelling}` gives -1 if it fails, and that is true"
                yield Fault(uses[0], message)


def always_unequal(tree: Tree) -> Faults:
    """`text != "a" || text != "b"`. Clang warns of that for numbers."""
    for operator, test, fate in (("||", "operator!=", "true"), ("&&", "operator==", "false")):
        for node in tree.binaries(operator) if tree.calls("operator==", test) else []:
            parts = [_text_test(tree, it, test) for it in chain(node, operator)]
            for one, other in itertools.pairwise(parts):
                if one and other and meaning(one[0]) == meaning(other[0]) and one[1] != other[1]:
                    subject = tree.written(one[0])
                    yield Fault(node, f"`{subject}` cannot be both texts, so this is always {fate}")


def _text_test(tree: Tree, node: Node, test: str) -> tuple[Node, str] | None:
    """The string and the literal that it is compared with."""
    call, found = node.stripped(), ""
    if call.kind == kinds.UNARY and call.operator == "!":  # as C++20 rewrites `!=`
        call = call.children[0].stripped()
        found = "operator!=" if call.spelling == "operator==" else "none"
    if call.kind != kinds.CALL or (found or call.spelling) != test or len(call.arguments) != 2:
        return None
    subject, literal = [unconverted(it) for it in call.arguments]
    is_text = literal.kind == kinds.STRING_LITERAL and tree.class_of(subject).startswith(STRING)
    return (subject, literal.spelling) if is_text and is_pure(tree, subject) else None


def loose_orders(tree: Tree) -> Faults:
    for call in tree.calls(*_SORTS):
        closure = unconverted(call.arguments[-1]) if call.arguments else call
        if closure.kind != kinds.LAMBDA or not library_name(call):
            continue
        last = closure.children[-1].children[-1:]
        values = [it.stripped() for end in last if end.kind == kinds.RETURN for it in end.children]
        for value in values:
            operator = value.operator if value.kind == kinds.BINARY else value.spelling
            if operator.removeprefix("operator") in ("<=", ">="):
                message = (
                    f"this order holds for equal elements, so `{call.spelling}` may leave its range"
                )
                yield Fault(value, message)
