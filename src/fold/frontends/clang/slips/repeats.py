"""Copies in which a name was meant to change: the same test, operand or store twice."""

import itertools
from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.nodes import Node, expansion_offset
from fold.frontends.clang.slips.purity import COMPARERS, is_pure
from fold.frontends.clang.slips.tree import (
    COMPARISONS,
    Fault,
    Faults,
    Tree,
    assignment,
    chain,
    is_same,
    library_name,
    local,
    meaning,
    receiver,
)
from fold.frontends.clang.texts import CONDITIONAL_DIRECTIVE

_OVERLOADED: Final = tuple([f"operator{it}" for it in sorted(COMPARISONS)])
_COMPARING_METHODS: Final = ("compare", "Compare", "equals", "Equals", "starts_with", "ends_with")
_LEAST_ALIKE: Final = 2
_WITH_ITSELF: Final = "is compared with itself"
_BOTH_OPERANDS: Final = "stands on both sides"


def repeated_tests(tree: Tree) -> Faults:
    for node in tree.binaries("&&", "||"):
        outer = tree.parent(node)
        if outer.kind != kinds.BINARY or outer.operator != node.operator:
            yield from _repeated(tree, chain(node, node.operator), "is tested twice")
    chained: set[int] = set()
    for node in tree.of(kinds.IF):
        if node.identity not in chained:
            fate = "was already tested, so this branch is never taken"
            yield from _repeated(tree, _conditions(node, chained), fate)


def same_operands(tree: Tree) -> Faults:
    for node in tree.of(kinds.BINARY):
        if node.operator in COMPARISONS and _is_exact_part(tree, node.children[0]):
            yield from _repeated(tree, node.children, _WITH_ITSELF)
        elif node.operator in ("-", "/", "%", "^", "&", "|") and _is_exact(tree, node.children[0]):
            yield from _repeated(tree, node.children, _BOTH_OPERANDS)
    for node in tree.of(kinds.CONDITIONAL):
        yield from _repeated(tree, node.children[1:], "is the result either way")
    for call in tree.calls(*sorted(COMPARERS), *_OVERLOADED):
        yield from _repeated(tree, call.arguments[:2], _WITH_ITSELF)
    for call in tree.calls(*_COMPARING_METHODS):
        parts, holder = call.arguments, receiver(call)
        parts = [holder, *parts] if holder is not None and len(parts) == 1 else parts
        if len(parts) == 2:
            yield from _repeated(tree, parts, _WITH_ITSELF)
    for call in tree.calls("min", "max", "swap"):
        if len(call.arguments) == 2 and library_name(call):
            yield from _repeated(tree, call.arguments, f"is both arguments of `{call.spelling}`")


def repeated_stores(tree: Tree) -> Faults:
    for node in tree.binaries("="):
        target, value = node.children[0], node.children[1].stripped()
        if target.spelling != value.spelling or not target.spelling:
            continue
        if target.kind == kinds.MEMBER or _hides_member(tree, target):
            yield from _repeated(tree, node.children, "is assigned to itself")
    for block in tree.of(kinds.COMPOUND):
        for earlier, later in itertools.pairwise(block.children):
            if earlier.kind == later.kind == kinds.BINARY and _overwrites(tree, later, earlier):
                target = later.children[0]
                message = f"`{tree.written(target)}` is assigned twice in a row"
                yield Fault(later, message, steps=((earlier, "this value is lost"),))


def unchanged_members(tree: Tree) -> Faults:
    """`a.x = b.x; a.y = b.x; a.z = b.z;`, and the same among the comparisons of one condition."""
    rows = [it.children for it in tree.of(kinds.COMPOUND) if len(it.children) > 2]
    rows += [chain(it, it.operator) for it in tree.binaries("&&", "||")]
    for row in rows:
        pairs = [it for it in [_members_of(it.stripped()) for it in row] if it is not None]
        odd = [it for it in pairs if it[0].spelling != it[1].spelling]
        if len(odd) != 1 or len(pairs) <= _LEAST_ALIKE:
            continue
        left, right = odd[0]
        holders = meaning(left.operands[0]), meaning(right.operands[0])
        alike = [
            it[0].spelling
            for it in pairs
            if it[0] is not left
            and (meaning(it[0].operands[0]), meaning(it[1].operands[0])) == holders
        ]
        is_copied = right.spelling in alike and left.spelling not in alike
        owners = [it.parent for it in (left.referenced, right.referenced) if it is not None]
        is_one_type = len(owners) == 2 and owners[0] is not None and is_same(owners[0], owners[1])
        if is_copied and is_one_type and len(alike) >= _LEAST_ALIKE and not right.in_macro:
            message = (
                f"`{left.spelling}` meets `{right.spelling}` here, but each other member its own"
            )
            yield Fault(right, message)


def _members_of(node: Node) -> tuple[Node, Node] | None:
    if node.kind == kinds.BINARY and node.operator in ("=", "==", "!="):
        left, right = node.children[0].stripped(), node.children[1].stripped()
        if left.kind == right.kind == kinds.MEMBER and left.operands and right.operands:
            return left, right
    return None


def _hides_member(tree: Tree, name: Node) -> bool:
    """Elsewhere, `unused = unused` only silences a compiler."""
    owner = tree.symbols.records.owner(tree.function) if local(name) else None
    return owner is not None and any(it.name == name.spelling for it in owner.fields)


def _overwrites(tree: Tree, later: Node, earlier: Node) -> bool:
    """One member gets two computed values. A constant may be a default, or a signal."""
    first, second = assignment(earlier), assignment(later)
    if first is None or second is None or first[0].kind != kinds.MEMBER:
        return False
    name = first[0].spelling
    return (
        name == second[0].spelling
        and meaning(first[0]) == meaning(second[0])
        and meaning(first[1]) != meaning(second[1])
        and not (later.in_macro or earlier.in_macro)
        and all(is_pure(tree, it) for it in (*first, second[1]))
        and first[1].evaluate() is None
        and not any(it.spelling == name or it.kind == kinds.CALL for it in second[1].walk())
        and not CONDITIONAL_DIRECTIVE.search(tree.texts.between(earlier.start, later.end))
    )


def _is_exact(tree: Tree, node: Node) -> bool:
    """A float is compared with itself, or subtracted from itself, to find or make a NaN."""
    return tree.type_of(node).scalar[:1] != "f"


def _is_exact_part(tree: Tree, node: Node) -> bool:
    """Clang warns of a plain variable that is compared with itself."""
    is_part = node.stripped().kind in (kinds.MEMBER, kinds.SUBSCRIPT, kinds.CALL)
    return is_part and _is_exact(tree, node)


def _conditions(node: Node, chained: set[int]) -> list[Node]:
    found = []
    while node.kind == kinds.IF and node.children and node.children[0].is_expression:
        chained.add(node.identity)
        found.append(node.children[0])
        if len(node.children) != 3:
            break
        node = node.children[2]
    return found


def _shape(node: Node) -> tuple[int, int, str]:
    inner = node.stripped()
    return inner.kind, len(inner.children), inner.spelling


def _repeated(tree: Tree, parts: list[Node], fate: str) -> Faults:
    """The parts that are written as an earlier one is, with nothing between that has an effect."""
    shapes = [_shape(part) for part in parts]
    if len(set(shapes)) == len(shapes):
        return
    seen: dict[str, int] = {}
    for index, part in enumerate(parts):
        written = tree.written(part)
        first = seen.setdefault(written, index)
        if is_same(part, parts[first]) or not written:
            continue
        is_apart = expansion_offset(parts[first].end) < expansion_offset(part.start)
        if (
            is_apart
            and all(is_pure(tree, it) for it in parts[first : index + 1])
            and meaning(part) == meaning(parts[first])
            and part.evaluate() is None
            and not CONDITIONAL_DIRECTIVE.search(tree.texts.between(parts[first].start, part.end))
        ):
            yield Fault(part, f"`{written}` {fate}")
