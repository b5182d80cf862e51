"""Results that may be nothing by their type, in a function that never asks.

A run passes over these behind any test that it cannot see into, which may have told the answer.
"""

from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips.tree import (
    Fault,
    Faults,
    Tree,
    chain,
    constructs,
    library_name,
    meaning,
    receiver,
)
from fold.ir.outline import OVERRUN, UNCHECKED

_DEREFERENCES: Final = ("operator*", "operator->")
_ENDS: Final = ("front", "back", "top")
_DECISIONS: Final = (kinds.IF, kinds.SWITCH, kinds.CONDITIONAL, kinds.WHILE)


def unasked_results(tree: Tree) -> Faults:
    casts = [it for it in tree.of(kinds.DYNAMIC_CAST) if tree.type_of(it).is_pointer]
    for cast in casts + tree.calls("dynamic_pointer_cast"):
        use = _blind_use(tree, cast)
        if use is not None and not _was_asked_about(tree, cast):
            message = "the cast gives null for another type, and its result is never tested"
            yield Fault(use, message, UNCHECKED, ((cast, "the cast is here"),))
    for call in tree.of(kinds.CALL) if tree.calls(*_DEREFERENCES) else []:
        if tree.class_of(call) != "std::optional" or constructs(call) or library_name(call):
            continue
        called = call.referenced
        is_made = called is not None and tree.record(tree.type_of(called).result) is not None
        use = _blind_use(tree, call) if is_made else None
        if use is not None and not _was_asked_about(tree, call):
            message = f"`{call.spelling}` may give an empty optional, which is never tested"
            yield Fault(use, message, UNCHECKED, ((call, "it is called here"),))


def _blind_use(tree: Tree, result: Node) -> Node | None:
    """Its first dereference, if that is all that the function does with it."""
    holder = tree.user(result)
    uses = tree.mentions(holder) if holder.kind == kinds.VARIABLE else [result]
    return uses[0] if uses and all(_is_dereferenced(tree, it) for it in uses) else None


def _is_dereferenced(tree: Tree, value: Node) -> bool:
    user = tree.user(value)
    if not tree.type_of(value).is_pointer:
        return tree.method_on(value) in _DEREFERENCES
    return user.kind == kinds.MEMBER or (user.kind == kinds.UNARY and user.operator == "*")


def _was_asked_about(tree: Tree, result: Node) -> bool:
    """Whether an earlier decision names one of its operands, or a value that was made of one."""
    parts = [it for it in result.walk() if it.kind in (kinds.NAME, kinds.MEMBER)]
    named = {it.spelling for it in parts if it.spelling != result.spelling}
    tests = [it.children[0] for it in tree.of(*_DECISIONS) if tree.follows(result, it.children[0])]
    if result.in_macro:
        return True
    if not named or (result.kind == kinds.CALL and _is_own_method(result)):
        return any(it.kind in (kinds.CALL, kinds.MEMBER) for test in tests for it in test.walk())
    for variable in tree.of(kinds.VARIABLE):
        made = [it.spelling for it in variable.walk() if it.is_expression]
        if tree.follows(result, variable) and variable.spelling in named:
            named.update(made)
        elif tree.follows(result, variable) and not named.isdisjoint(made):
            named.add(variable.spelling)
    named.discard("")
    return any(part.spelling in named for test in tests for part in test.walk())


def _is_own_method(call: Node) -> bool:
    """Then any member may have told what it gives."""
    callee = call.children[0].stripped() if call.children else call
    return callee.kind == kinds.MEMBER and all(
        it.stripped().kind == kinds.THIS for it in callee.operands
    )


def late_tests(tree: Tree) -> Faults:
    """`list.back() == x && !list.empty()`."""
    for test in tree.calls("empty"):
        holder, whole = receiver(test), tree.user(test)
        is_negated = whole.kind == kinds.UNARY and whole.operator == "!"
        whole = tree.user(whole) if is_negated else whole
        if holder is None or whole.kind != kinds.BINARY or not library_name(test):
            continue
        if whole.operator != ("&&" if is_negated else "||"):
            continue
        first = chain(whole, whole.operator)[0]
        for use in [it for it in tree.calls(*_ENDS) if tree.is_inside(it, first)]:
            if tree.follows(test, first) and meaning(receiver(use) or use) == meaning(holder):
                name = tree.written(holder)
                message = f"`{use.spelling}` is called on `{name}` before the test for `empty`"
                yield Fault(use, message, OVERRUN)
