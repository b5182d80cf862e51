"""Lambdas that are kept, or run later, with references to variables that end before."""

from typing import Final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.objects import captures_of
from fold.frontends.clang.slips.tree import (
    INSERTS,
    LOOPS,
    Fault,
    Faults,
    Tree,
    assignment,
    constructs,
    library_name,
    local,
    own_member,
    receiver,
)
from fold.ir.outline import DANGLING
from fold.model.text import words, words_of

_DEFERS: Final = words("post schedule enqueue defer")
_SIGNALS: Final = words("notify signal broadcast unlock lock")


def kept_closures(tree: Tree) -> Faults:
    for closure in tree.of(kinds.LAMBDA):
        for taker, keeper in _keepers(tree, closure):
            for field, mention in captures_of(tree.symbols, closure):
                is_reference = field.type.category == types.REFERENCE
                named = mention.referenced if mention and is_reference else None
                if named is not None and _ends_unawaited(tree, named, taker):
                    message = f"{keeper} refers to `{named.spelling}`, which may end before it runs"
                    yield Fault(closure, message, DANGLING)


def _keepers(tree: Tree, value: Node) -> list[tuple[Node, str]]:
    """The calls that take a closure beyond the function, each with what holds it then."""
    user = tree.user(value)
    if user.kind == kinds.VARIABLE:
        uses = tree.mentions(user)
        is_plain = len(uses) == 1 or all(tree.method_on(it) != "join" for it in uses)
        return _keepers(tree, uses[0]) if uses and is_plain and local(uses[0]) else []
    call = tree.call_on(value)
    if call is not None:
        is_let_go = library_name(call) == "std::thread::detach"
        return [(call, "the detached thread")] if is_let_go else []
    is_wrapped = constructs(user) or user.spelling in ("move", "make_pair")
    is_elided = user.kind == kinds.CALL and user.referenced is None and len(user.children) == 1
    if user.kind == kinds.FUNCTIONAL_CAST or is_elided or (is_wrapped and library_name(user)):
        return _keepers(tree, user)
    if user.kind != kinds.CALL:
        return []
    sides = assignment(user)
    holder = sides[0] if sides else receiver(user) if user.spelling in INSERTS else None
    if holder is not None and holder.spelling == "operator[]":
        holder = receiver(holder)
    if holder is not None and own_member(holder) and library_name(user):
        return [(user, f"the lambda in `{holder.spelling}`")]
    name = words_of(user.spelling).split()
    is_deferred = not _DEFERS.isdisjoint(name[:1]) and "wait" not in name and "sync" not in name
    if is_deferred and tree.is_statement(user):
        return [(user, f"the lambda that `{user.spelling}` takes")]
    return []


def _ends_unawaited(tree: Tree, variable: Node, taker: Node) -> bool:
    """Whether it is the function's own, and nothing in the rest of its scope can wait."""
    scope = tree.around(variable, kinds.COMPOUND, *LOOPS, kinds.LAMBDA) or tree.function
    own = tree.of(kinds.VARIABLE, kinds.PARAMETER)
    if all(it.identity != variable.identity for it in own) or scope.kind == kinds.LAMBDA:
        return False
    mentions = tree.mentions(variable)
    if tree.type_of(variable).category == types.REFERENCE or not (mentions and local(mentions[0])):
        return False
    for node in tree.of(kinds.CALL, kinds.WHILE, kinds.DO, kinds.GOTO, kinds.DELETE):
        is_later = tree.follows(node, taker) and tree.is_inside(node, scope)
        if is_later and _SIGNALS.isdisjoint(words_of(node.spelling).split()):
            return False
    records = [tree.record(tree.type_of(it)) for it in own if tree.is_inside(it, scope)]
    return not any(
        it and it.needs_destruction and not it.is_library and "Lock" not in it.name
        for it in records
    )
