"""Sizes that are those of something else, and room that is not there."""

import itertools
from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.slips.tree import (
    COMPARISONS,
    LOOPS,
    STRING,
    Fault,
    Faults,
    Tree,
    chain,
    constructs,
    is_same,
    library_name,
    local,
    meaning,
    own_member,
    receiver,
    unconverted,
    written_arguments,
)
from fold.ir.outline import OVERRUN
from fold.model.text import words

_BYTE_FUNCTIONS: Final = ("memcpy", "memmove", "memset", "memcmp")
_SEQUENCES: Final = (STRING, "std::vector")
# Per algorithm, the argument through which it writes as many elements as it is told or given.
_TARGETS: Final = {
    **dict.fromkeys(words("fill_n generate_n memcpy memmove memset fread strcpy strncpy"), 0),
    **dict.fromkeys(words("sprintf snprintf vsnprintf"), 0),
    **dict.fromkeys(words("read pread recv"), 1),
    **dict.fromkeys(words("copy copy_n copy_if move transform reverse_copy unique_copy"), 2),
    **dict.fromkeys(words("remove_copy remove_copy_if partial_sum"), 2),
    **dict.fromkeys(words("merge set_union set_difference set_intersection"), 4),
}
_BLOCKS: Final = ("malloc", "vector", "make_unique")
_KEEP_SIZE: Final = words("size length empty capacity reserve clear end")
_ELEMENTS: Final = words("operator[] at front back")


def _measured(size: Node) -> Node | None:
    """The variable or member in `sizeof x`."""
    size = size.stripped()
    inner = size.children[0].stripped() if size.kind == kinds.SIZEOF and size.children else size
    is_named = inner is not size and inner.kind in (kinds.NAME, kinds.MEMBER)
    return inner if is_named and not size.in_macro else None


def sizes_of_pointers(tree: Tree) -> Faults:
    """As in `fgets(line, sizeof line, file)` and `memcpy(to, from, count * sizeof to)`."""
    for size in tree.of(kinds.SIZEOF):
        pointer = _measured(size)
        if pointer is None or not tree.type_of(pointer).is_pointer:
            continue
        call, element = tree.user(size), tree.type_of(pointer).target.size
        if call.kind == kinds.BINARY and call.operator == "*":
            call = tree.user(call)
            is_other = call.spelling in _BYTE_FUNCTIONS and element != tree.type_of(pointer).size
            buffers = call.arguments[:2] if is_other and call.kind == kinds.CALL else []
        else:
            pairs = itertools.pairwise(call.children[1:] if call.kind == kinds.CALL else [])
            buffers = [it for it, then in pairs if element == 1 and is_same(size, then.stripped())]
        if any(meaning(it) == meaning(pointer) for it in buffers):
            message = f"this is the size of the pointer `{pointer.spelling}`, not of its buffer"
            yield Fault(size, message)


def sizes_of_containers(tree: Tree) -> Faults:
    """Beside its `data()`, or as the limit of a loop. Alone, it may count the memory in use."""
    for size in tree.of(kinds.SIZEOF):
        whole = _measured(size)
        if whole is None or tree.class_of(whole) not in {*_SEQUENCES, f"{STRING}_view"}:
            continue
        user = tree.user(size)
        beside = [it.stripped() for it in user.arguments] if user.kind == kinds.CALL else []
        holders = [receiver(it) for it in beside if it.spelling in ("data", "c_str")]
        is_limit = user.kind == kinds.BINARY and user.operator in COMPARISONS
        if (is_limit and tree.user(user).kind in LOOPS) or any(
            it is not None and meaning(it) == meaning(whole) for it in holders
        ):
            message = f"this is the size of the object `{whole.spelling}`, not of its elements"
            yield Fault(size, message)


def misplaced_terminators(tree: Tree) -> Faults:
    """`malloc(strlen(text + 1))`."""
    for call in tree.calls("strlen"):
        user, text = tree.user(call), call.arguments[-1].stripped() if call.arguments else call
        is_size = user.kind == kinds.NEW or (
            user.kind == kinds.CALL and user.spelling.endswith(("malloc", "alloca"))
        )
        if is_size and text.kind == kinds.BINARY and chain(text, "+")[-1].evaluate() == 1:
            message = "the 1 is added to the pointer, so the block is too short for the text"
            yield Fault(call, message, OVERRUN)


def single_elements(tree: Tree) -> Faults:
    """`new char(length)`."""
    for node in tree.of(kinds.NEW):
        element, given = tree.type_of(node).target, node.operands
        if element.scalar not in ("i8", "u8") or len(given) != 1 or node.last_token != ")":
            continue
        count = given[0].stripped()
        is_converted = tree.type_of(given[0]).size == 1 and tree.type_of(count).size >= 4
        if is_converted and count.evaluate() is None:
            yield Fault(node, "this makes one byte with that value, and no array of that length")


def only_reserved(tree: Tree) -> Faults:
    """An empty container gets room by `reserve`, and is then used as if it had elements."""
    for call in tree.calls("reserve"):
        holder = receiver(call)
        variable = holder and (local(holder) or own_member(holder))
        if holder is None or variable is None or tree.class_of(holder) not in _SEQUENCES:
            continue
        before = [it for it in tree.mentions(variable) if tree.follows(holder, it)]
        later = tree.mentions_after(variable, call)
        later = [it for it in later if tree.method_on(it) not in _KEEP_SIZE]
        if not later or not _is_empty(tree, variable, before, call):
            continue
        use, loop = tree.call_on(later[0]), tree.around(later[0], *LOOPS)
        if use is None or not _needs_elements(tree, use):
            continue
        uses = {tree.method_on(it) for it in tree.mentions_after(variable, call)}
        if use.spelling == "data" and uses <= {"data", "capacity"}:
            continue  # it serves as plain memory
        repeated = [it for it in later if loop is not None and tree.is_inside(it, loop)]
        if all(tree.method_on(it) in {*_ELEMENTS, "begin", "data"} for it in repeated):
            message = f"`{variable.spelling}` is still empty, since `reserve` adds no elements"
            yield Fault(use, message, OVERRUN, ((call, "it only gets room here"),))


def never_sized(tree: Tree) -> Faults:
    """An algorithm writes from the `begin()` of a container that was just made empty."""
    for start in tree.calls("begin"):
        holder = receiver(start)
        variable = local(holder) if holder and tree.class_of(holder) in _SEQUENCES else None
        if variable is None or not _needs_elements(tree, start):
            continue
        is_first = is_same(tree.mentions(variable)[0], holder) and not tree.around(start, *LOOPS)
        if is_first and _is_empty(tree, variable, [], start):
            message = f"`{variable.spelling}` is empty, and writing through `begin()` adds nothing"
            yield Fault(start, message, OVERRUN)


def strings_without_terminator(tree: Tree) -> Faults:
    """`strcpy` of `text.c_str()` into a buffer that was made with `text.size()`."""
    for call in [it for it in tree.calls("strcpy") if len(it.arguments) == 2]:
        target, source = [it.stripped() for it in call.arguments]
        text = receiver(source) if source.spelling in ("c_str", "data") else None
        buffer = local((receiver(target) or target) if target.kind == kinds.CALL else target)
        made = buffer.initializer if buffer and buffer.kind == kinds.VARIABLE else None
        if text is None or buffer is None or made is None or tree.class_of(text) != STRING:
            continue
        parts = list(made.walk())
        sizes = [receiver(it) for it in parts if it.spelling in ("size", "length")]
        is_exact = all(it.kind not in (kinds.BINARY, kinds.CONDITIONAL) for it in parts)
        is_block = any(it.kind == kinds.NEW or it.spelling in _BLOCKS for it in parts)
        is_first = tree.is_inside(tree.mentions(buffer)[0], call)
        is_its_size = any(it is not None and meaning(it) == meaning(text) for it in sizes)
        if is_exact and is_block and is_first and is_its_size:
            message = f"`{buffer.spelling}` has no room for the terminator that `strcpy` writes"
            yield Fault(call, message, OVERRUN)


def _is_empty(tree: Tree, variable: Node, before: list[Node], call: Node) -> bool:
    if before:
        cleared = tree.call_on(before[-1])
        is_cleared = cleared is not None and cleared.spelling == "clear"
        return is_cleared and is_same(tree.user(cleared or call), tree.user(call))
    if variable.kind == kinds.FIELD:
        return tree.function.kind == kinds.CONSTRUCTOR and _starts_empty(tree, variable)
    made = variable.initializer if variable.kind == kinds.VARIABLE else None
    return made is not None and constructs(made) and not written_arguments(made)


def _starts_empty(tree: Tree, member: Node) -> bool:
    """No initializer names it, and no method has run that could fill it."""
    is_named = any(is_same(member, it.referenced) for it in tree.of(kinds.MEMBER_REF))
    is_alone = all(library_name(it) for it in tree.of(kinds.CALL))
    return is_alone and not is_named and not member.operands


def _needs_elements(tree: Tree, use: Node) -> bool:
    if use.spelling not in _ELEMENTS and use.spelling not in ("begin", "data"):
        return False
    value = tree.user(use)
    if use.spelling in _ELEMENTS and not (value.kind == kinds.UNARY and value.operator == "&"):
        return True
    start = value if use.spelling in _ELEMENTS else use
    for call in tree.ancestors(start)[:3]:
        index = _TARGETS.get(call.spelling, -1) if call.kind == kinds.CALL else -1
        if 0 <= index < len(call.arguments) and library_name(call):
            is_binary = call.spelling == "transform" and len(call.arguments) == 5
            return is_same(start, unconverted(call.arguments[index + is_binary]))
    return False
