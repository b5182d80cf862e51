"""Arithmetic that is done in another type than its author meant."""

from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.nodes import Node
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
)

_LARGE_FACTOR: Final = 1_000_000  # a few thousand times this does not fit in 32 bits
_UNIT_SHIFTS: Final = (20, 30)  # others place bits
_ROUNDINGS: Final = ("ceil", "ceilf", "round", "roundf", "lround", "llround")


def lost_fractions(tree: Tree) -> Faults:
    for node in tree.binaries("/"):
        if tree.type_of(node).scalar[:1] in ("i", "u") and _wants_fraction(tree, node):
            message = "this division is of integers, so the fraction is lost before it is used"
            yield Fault(node, message)


def _wants_fraction(tree: Tree, division: Node) -> bool:
    """A quotient by a constant is often meant to be whole, as half a width in pixels is."""
    user, whole = tree.user(division), tree.outermost(division)
    if user.kind == kinds.CALL and user.spelling in _ROUNDINGS:
        return not division.in_macro and bool(library_name(user))
    converted = user if user.kind in kinds.CASTS else whole
    if tree.type_of(converted).scalar[:1] != "f" or division.in_macro:
        return False
    dividend, divisor = [it.evaluate() for it in division.children]
    if dividend is not None and divisor is not None:
        return 0 < dividend < divisor
    if user.kind == kinds.BINARY and user.operator in COMPARISONS:
        limits = [it.evaluate() for it in user.children if not is_same(it, whole)]
        if any(it is not None and it % 1 for it in limits):
            return True
    by = meaning(division.children[1])
    return divisor is None and all(meaning(it.children[1]) != by for it in tree.binaries("%"))


def widened_products(tree: Tree) -> Faults:
    """As in `size_t bytes = megabytes * 1024 * 1024`."""
    for product in tree.binaries("*", "<<"):
        ctype = tree.type_of(product)
        if ctype.size != 4 or ctype.scalar[:1] == "f":
            continue
        if tree.type_of(tree.outermost(product)).scalar not in ("i64", "u64"):
            continue
        user = tree.user(product)
        if user.kind == kinds.BINARY and user.operator == "|":
            continue  # a field among others, whose place says how wide it is
        factor, variables = 1.0, []
        if product.operator == "<<":
            factor = float(_LARGE_FACTOR * (product.children[1].evaluate() in _UNIT_SHIFTS))
        for part in chain(product.children[0] if product.operator == "<<" else product, "*"):
            value = part.evaluate()
            factor *= 1 if value is None else value
            variables += [part.stripped()] if value is None else []
        if factor >= _LARGE_FACTOR and any(
            it.kind in (kinds.NAME, kinds.MEMBER, kinds.CALL) and tree.type_of(it).size == 4
            for it in variables
        ):
            message = "this product is computed in 32 bits, and may wrap before it is widened"
            yield Fault(product, message)


def never_negative(tree: Tree) -> Faults:
    """Only where a negative value is expected. `index < 0 || index > last` does no harm."""
    for test in tree.binaries("<", ">="):
        value, limit = [it.stripped() for it in test.children]
        if limit.kind != kinds.INTEGER_LITERAL or limit.evaluate() != 0 or limit.in_macro:
            continue
        if tree.type_of(value).scalar[:1] != "u" or tree.type_of(value).is_enum:
            continue
        if _counts_down(tree, test):
            yield Fault(test, "an unsigned counter is never below zero, so this test ends no loop")
        elif not _has_upper_test(tree, test) and _may_be_meant_negative(tree, test, value):
            yield Fault(test, f"`{tree.written(value)}` is unsigned, and so never below zero")


def _counts_down(tree: Tree, test: Node) -> bool:
    loop = tree.parent(test)
    if loop.kind != kinds.FOR or len(loop.children) < 3 or not is_same(test, loop.children[-3]):
        return False
    step = loop.children[-2]
    return test.operator == ">=" and step.kind == kinds.UNARY and step.operator in ("x--", "--x")


def _has_upper_test(tree: Tree, test: Node) -> bool:
    """That one catches what has wrapped."""
    user, value = tree.user(test), meaning(test.children[0])
    if user.kind != kinds.BINARY or user.operator not in ("&&", "||"):
        return False
    return any(
        it.kind == kinds.BINARY
        and it.operator in COMPARISONS
        and not is_same(it, test)
        and value in [meaning(side) for side in it.children]
        for it in user.walk()
    )


def _may_be_meant_negative(tree: Tree, test: Node, value: Node) -> bool:
    if tree.type_of(test.children[0]).scalar[:1] != "u" and local(value) is None:
        return False  # it is promoted to `int`
    source = _last_value(tree, value, test)
    if source.kind == kinds.BINARY:
        return source.operator == "-"
    is_signed = tree.type_of(source).scalar[:1] == "i"
    return source.kind == kinds.CALL and (is_signed or "find" in library_name(source))


def _last_value(tree: Tree, value: Node, before: Node) -> Node:
    """What was last stored in a variable, as the source reads; any other expression itself."""
    variable, stored = local(value), assignment(value)
    if variable is None:
        return value if stored is None else stored[1].stripped()
    found = variable.initializer if variable.kind == kinds.VARIABLE else None
    for mention in tree.mentions(variable):
        stored = assignment(tree.user(mention))
        if stored and is_same(stored[0], mention) and tree.follows(before, mention):
            found = stored[1]
    return value if found is None else found.stripped()


def narrow_sums(tree: Tree) -> Faults:
    for call in tree.calls("accumulate", "reduce"):
        if len(call.arguments) != 3 or not library_name(call):
            continue
        start, total = tree.type_of(call.arguments[0]), tree.type_of(call)
        if start.template_arguments and not start.is_pointer:
            start = start.template_arguments[0]
        element = start.target if start.is_pointer else start
        kinds_ = element.scalar[:1], total.scalar[:1]
        is_cut = kinds_ in (("f", "i"), ("f", "u")) or element.size > total.size
        if is_cut and "" not in kinds_ and "p" not in kinds_:
            message = (
                f"the sum has the type of its first value, `{total.spelling}`, "
                f"which cannot hold a `{element.unqualified.spelling}`"
            )
            yield Fault(call.arguments[2], message)
