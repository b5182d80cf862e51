"""Locks and waits that protect nothing."""

from typing import Final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips.tree import (
    LOOPS,
    Fault,
    Faults,
    Tree,
    constructs,
    local,
    receiver,
)
from fold.ir.outline import LOCKING
from fold.model.text import words_of

_WAITS: Final = ("pthread_cond_wait", "cnd_wait")
_METHODS: Final = ("wait", "Wait")


def single_waits(tree: Tree) -> Faults:
    """`if (queue.empty()) ready.wait(lock);`, with nothing else in the branch."""
    for call in tree.calls(*_WAITS, *_METHODS):
        if call.spelling in _METHODS and not _waits_blindly(tree, call):
            continue
        branch = tree.user(call)
        if branch.kind == kinds.COMPOUND and len(branch.children) == 1:
            branch = tree.user(branch)
        is_guarded = branch.kind == kinds.IF and len(branch.children) == 2
        if is_guarded and tree.is_inside(call, branch.children[1]) and _goes_on(tree, branch):
            message = "a wait may end early, and this condition is not tested again"
            yield Fault(branch, message, LOCKING)


def _waits_blindly(tree: Tree, call: Node) -> bool:
    """On a condition variable, and with no predicate."""
    holder = receiver(call)
    if holder is None or len(call.arguments) > 1:
        return False
    name = tree.class_name(tree.object_type(holder)).rpartition("::")[2]
    return words_of(name).startswith("cond")


def _goes_on(tree: Tree, branch: Node) -> bool:
    """To the work that it has waited for. In a loop, that work may test again or be harmless."""
    loop = tree.around(branch, *LOOPS)
    if loop is None:
        return True
    tested = {it.spelling for it in branch.children[0].walk() if it.kind == kinds.MEMBER}
    later = [it for it in tree.calls("front", "back", "top") if tree.follows(it, branch)]
    asked = [it for it in tree.of(kinds.IF, *LOOPS) if tree.follows(it, branch)]
    return "empty" in tested and any(
        all(tree.follows(it, use) for it in asked) for use in later[:1]
    )


def private_mutexes(tree: Tree) -> Faults:
    """A mutex that each call makes for itself, and only locks."""
    for variable in tree.of(kinds.VARIABLE):
        if not tree.class_of(variable).lower().endswith("mutex"):
            continue
        mentions = tree.mentions(variable)
        is_local = bool(mentions) and local(mentions[0]) is not None
        if is_local and all(_only_locks(tree, it) for it in mentions):
            message = f"each call has its own `{variable.spelling}`, so it keeps no thread out"
            yield Fault(mentions[0], message, LOCKING, ((variable, "it is a local variable"),))


def _only_locks(tree: Tree, mention: Node) -> bool:
    """By a guard that nothing else uses, as a wait would."""
    if tree.around(mention, kinds.LAMBDA):
        return False
    call = tree.user(mention)
    call = tree.user(call) if call.kind == kinds.UNARY else call
    guard = tree.user(call)
    if not constructs(call) or guard.kind != kinds.VARIABLE or tree.mentions(guard):
        return False
    is_guard = words_of(tree.class_of(guard)).endswith(("lock", "guard", "locker"))
    return is_guard and tree.type_of(guard).category == types.RECORD
