"""Faults in the lifetimes of C++ objects that one function's text shows.

A run loses these, where unknown code may have changed a local or the container is not modelled.
"""

from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips.tree import (
    Fault,
    Faults,
    Tree,
    constructs,
    library_name,
    local,
    names,
    own_member,
    receiver,
    unconverted,
)
from fold.frontends.clang.types import CType
from fold.ir.outline import DANGLING, OWNED_TWICE

_EMPLACES: Final = ("emplace_back", "emplace_front", "emplace")
_LOOKS: Final = ("get", "operator->", "operator*", "operator bool")
_ELEMENTS: Final = ("operator->", "operator*", "operator[]", "front", "back", "top", "at")


def deleted_too(tree: Tree) -> Faults:
    for block in tree.of(kinds.COMPOUND) if tree.of(kinds.DELETE) else []:
        for index, statement in enumerate(block.children):
            if statement.kind == kinds.DECLARATIONS:
                yield from _deleted_too(tree, statement.children[-1], block.children[index:])


def second_owners(tree: Tree) -> Faults:
    for call in tree.calls(*_EMPLACES):
        yield from _second_owner(tree, call)
    for call in tree.calls("shared_ptr"):
        is_this = [it.stripped().kind for it in call.arguments] == [kinds.THIS]
        if is_this and constructs(call) and tree.function.kind != kinds.CONSTRUCTOR:
            message = "this `shared_ptr` starts a count of its own, and will delete the object"
            yield Fault(call, message, OWNED_TWICE)


def adopted_twice(tree: Tree) -> Faults:
    """One plain pointer is given to two smart pointers, on one way through the function."""
    if tree.calls("release"):
        return
    first: dict[int, Node] = {}
    for call in tree.calls("unique_ptr", "shared_ptr", "reset", *_EMPLACES):
        pointer = local(call.arguments[0]) if len(call.arguments) == 1 else None
        if pointer is None or not tree.type_of(pointer).is_pointer or not _adopts(tree, call):
            continue
        earlier = first.setdefault(pointer.identity, call)
        one, other = (earlier, call) if tree.follows(call, earlier) else (call, earlier)
        is_fixed = all(
            tree.is_read(it) or tree.user(it).spelling in _EMPLACES for it in tree.mentions(pointer)
        )
        if is_fixed and tree.follows(other, one) and tree.leads_to(one, other):
            message = f"`{pointer.spelling}` gets a second owner, and each will delete it"
            yield Fault(other, message, OWNED_TWICE, ((one, "the first takes it over here"),))
    for node in tree.of(kinds.DELETE):
        lent = node.children[-1].stripped()
        owner = receiver(lent) if (lent.kind, lent.spelling) == (kinds.CALL, "get") else None
        if owner is not None and _is_owner(tree, tree.type_of(owner)):
            message = "the object is deleted here, and its smart pointer will delete it again"
            yield Fault(node, message, OWNED_TWICE)


def _is_owner(tree: Tree, ctype: CType) -> bool:
    name = tree.class_name(ctype)
    return tree.deletes_its_object(ctype) or name in ("std::shared_ptr", "std::__shared_ptr")


def _adopts(tree: Tree, call: Node) -> bool:
    holder = call if constructs(call) else receiver(call)
    if holder is None or not library_name(call):
        return False
    ctype = tree.type_of(holder)
    owners = ctype.template_arguments[:1] if call.spelling in _EMPLACES else [ctype]
    return any(_is_owner(tree, it) for it in owners)


def destroyed_by_name(tree: Tree) -> Faults:
    """A variable or a member, which the compiler destroys too, and nothing builds anew."""
    for call in tree.of(kinds.CALL):
        holder = receiver(call) if call.spelling.startswith("~") else None
        if holder is not None and _is_owned_part(tree, holder):
            yield Fault(call, "this object is destroyed here, and again by its owner", DANGLING)
        declared = holder and (local(holder) or own_member(holder))
        record = tree.record(tree.type_of(declared)) if declared else None
        if declared is None or record is None or not record.needs_destruction:
            continue
        owner = declared.parent
        is_rebuilt = any(
            tree.around(it, kinds.NEW) or tree.user(it).kind == kinds.UNARY
            for it in tree.mentions_after(declared, call)
        )
        if not is_rebuilt and not (owner is not None and owner.kind == kinds.UNION):
            message = f"`{declared.spelling}` is destroyed here, and again at the end of its life"
            yield Fault(call, message, DANGLING)


def _is_owned_part(tree: Tree, part: Node) -> bool:
    """An element of a container, or the object of a smart pointer."""
    owner = receiver(part) if part.kind == kinds.CALL and part.spelling in _ELEMENTS else None
    if owner is None or not library_name(part) or tree.of(kinds.NEW):
        return False
    ctype = tree.type_of(part)
    is_owned = not ctype.is_pointer and tree.class_of(owner) in ("std::vector", "std::deque")
    record = tree.record(tree.object_type(part))
    return (
        (is_owned or tree.deletes_its_object(tree.type_of(owner)))
        and record is not None
        and record.needs_destruction
        and not tree.calls("release", "construct_at")
    )


def _deleted_too(tree: Tree, guard: Node, scope: list[Node]) -> Faults:
    """`unique_ptr<T> guard(p); … delete p;`, where nothing may change `guard` or `p`."""
    initializer = guard.initializer if guard.kind == kinds.VARIABLE else None
    if initializer is None or not tree.deletes_its_object(tree.type_of(guard)):
        return
    pointer = local(unconverted(initializer))
    if pointer is None or not tree.type_of(pointer).is_pointer:
        return
    nodes = [it for statement in scope for it in statement.walk()]
    # A value is read through an implicit conversion. Any other mention may write.
    reads = {it.children[0].identity for it in nodes if it.kind == kinds.WRAPPER and it.children}
    looks = [receiver(it) for it in nodes if it.kind == kinds.CALL and it.spelling in _LOOKS]
    harmless = {it.identity for it in looks if it is not None}
    if any(
        (names(it, guard) and it.identity not in harmless)
        or (names(it, pointer) and it.identity not in reads)
        for it in nodes
    ):
        return
    for node in nodes:
        if node.kind == kinds.DELETE and names(node.children[-1].stripped(), pointer):
            message = f"`{pointer.spelling}` is deleted here, and again by `{guard.spelling}`"
            yield Fault(
                node, message, OWNED_TWICE, ((guard, f"`{guard.spelling}` takes it over here"),)
            )


def _second_owner(tree: Tree, call: Node) -> Faults:
    """`owners.emplace_back(p.get())`, with no `release` to follow."""
    holder, lent = receiver(call), [it.stripped() for it in call.arguments]
    if holder is None or len(lent) != 1 or (lent[0].kind, lent[0].spelling) != (kinds.CALL, "get"):
        return
    owner, container = receiver(lent[0]), tree.object_type(holder)
    if owner is None or not tree.class_name(container).startswith("std::"):
        return
    if all(
        any(_is_owner(tree, it) for it in candidates)
        for candidates in ([tree.type_of(owner)], container.template_arguments[:1])
    ) and not tree.calls("release"):
        subject = f"the object of `{owner.spelling}`" if owner.spelling else "the object"
        yield Fault(call, f"{subject} gets a second owner, and each will delete it", OWNED_TWICE)
