"""Slips that compile, and that Clang has no warning for."""

import itertools
import re
from collections.abc import Iterator
from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node, expansion_offset, file_offset, file_position
from fold.frontends.clang.records import is_copy_or_move
from fold.frontends.clang.texts import CONDITIONAL_DIRECTIVE, Texts

_COMPARISONS: Final = frozenset({"==", "!=", "<", ">", "<=", ">="})
_COMPARERS: Final = frozenset({"memcmp", "strcmp", "strncmp", "strcasecmp", "strncasecmp"})
_PLAIN: Final = frozenset(
    {kinds.WRAPPER, kinds.PARENTHESES, kinds.NAME, kinds.MEMBER, kinds.SUBSCRIPT, kinds.THIS}
    | {kinds.BINARY, kinds.UNARY, kinds.C_CAST, kinds.TYPE_REF, kinds.SIZEOF, kinds.NULLPTR}
    | {kinds.INTEGER_LITERAL, kinds.CHARACTER_LITERAL, kinds.STRING_LITERAL, kinds.GNU_NULL}
)
_WRITES: Final = frozenset({"=", "x++", "x--", "++x", "--x"})
_SPACE: Final = re.compile(rb"\s+")
_LARGE_FACTOR: Final = 1_000_000  # a few thousand times this does not fit in 32 bits


def slips_in(texts: Texts, function: Node) -> Iterator[tuple[Node, str]]:
    """Each with its message."""
    chained: set[int] = set()
    for node in function.walk():
        kind = node.kind
        if kind == kinds.BINARY and node.identity not in chained:
            operator = node.operator
            if operator in ("&&", "||"):
                yield from _repeated(texts, _operands(node, operator, chained), "is tested twice")
            elif operator in _COMPARISONS and _is_exact_part(texts, node.children[0]):
                yield from _repeated(texts, node.children, "is compared with itself")
        elif kind == kinds.IF and node.identity not in chained:
            fate = "was already tested, so this branch is never taken"
            yield from _repeated(texts, _conditions(node, chained), fate)
        elif kind == kinds.CALL and len(node.children) > 2 and node.spelling in _COMPARERS:
            yield from _repeated(texts, node.arguments[:2], "is compared with itself")
        elif kind == kinds.CALL and len(node.children) > 2:
            yield from _sizes_of_pointers(texts, node)
        elif kind == kinds.FOR and len(node.children) > 2 and _never_ends(texts, node):
            yield node, "an unsigned counter is never below zero, so this test ends no loop"
        elif kind == kinds.WRAPPER and len(node.children) == 1 and _is_widened_product(texts, node):
            yield node, "this product is computed in 32 bits, and may wrap before it is widened"


def _sizes_of_pointers(texts: Texts, call: Node) -> Iterator[tuple[Node, str]]:
    """As in `fgets(line, sizeof line, file)`, where `line` is a pointer to bytes."""
    for buffer, size in itertools.pairwise(call.children[1:]):
        size = size.stripped()
        measured = (
            size.children[0].stripped() if size.kind == kinds.SIZEOF and size.children else size
        )
        if measured is not size and measured.kind in (kinds.NAME, kinds.MEMBER):
            ctype = texts.symbols.types.of(measured)
            is_bytes = ctype.is_pointer and ctype.target.size == 1 and not size.in_macro
            if is_bytes and _meaning(buffer.stripped()) == _meaning(measured):
                yield (
                    size,
                    f"this is the size of the pointer `{measured.spelling}`, not of its buffer",
                )


def _never_ends(texts: Texts, loop: Node) -> bool:
    """`for (…; i >= 0; i--)` with an unsigned `i`."""
    test, step = loop.children[-3:-1]
    if test.kind != kinds.BINARY or step.kind != kinds.UNARY or test.operator != ">=":
        return False
    counter, limit = (it.stripped() for it in test.children)
    return (
        step.operator in ("x--", "--x")
        and limit.kind == kinds.INTEGER_LITERAL
        and limit.evaluate() == 0
        and not limit.in_macro
        and texts.symbols.types.of(counter).scalar[:1] == "u"
    )


def _is_exact_part(texts: Texts, node: Node) -> bool:
    """Clang warns of a plain variable that is compared with itself. A float is tested for NaN."""
    is_part = node.stripped().kind in (kinds.MEMBER, kinds.SUBSCRIPT, kinds.CALL)
    return is_part and texts.symbols.types.of(node).scalar[:1] != "f"


def _operands(node: Node, operator: str, chained: set[int]) -> list[Node]:
    found, pending = [], [node]
    while pending:
        part = pending.pop()
        if part.kind == kinds.BINARY and part.operator == operator:
            chained.add(part.identity)
            pending += reversed(part.children)
        else:
            found.append(part)
    return found


def _conditions(node: Node, chained: set[int]) -> list[Node]:
    found = []
    while node.kind == kinds.IF and node.children and node.children[0].is_expression:
        chained.add(node.identity)
        found.append(node.children[0])
        if len(node.children) != 3:
            break
        node = node.children[2]
    return found


def _shape(node: Node) -> tuple[int, int]:
    inner = node.stripped()
    return inner.kind, len(inner.children)


def _repeated(texts: Texts, parts: list[Node], fate: str) -> Iterator[tuple[Node, str]]:
    """The parts that are written as an earlier one is, with nothing between that has an effect."""
    shapes = [_shape(part) for part in parts]
    if len(set(shapes)) == len(shapes):
        return
    seen: dict[bytes, int] = {}
    for index, part in enumerate(parts):
        written = _written(texts, part)
        first = seen.setdefault(written, index)
        if first == index or not written:
            continue
        is_apart = expansion_offset(parts[first].end) < expansion_offset(part.start)
        if (
            is_apart
            and all(_is_pure(texts, it) for it in parts[first : index + 1])
            and _meaning(part) == _meaning(parts[first])
            and part.evaluate() is None
            and not CONDITIONAL_DIRECTIVE.search(texts.between(parts[first].start, part.end))
        ):
            yield part, f"`{written.decode(errors='replace')}` {fate}"


def _written(texts: Texts, node: Node) -> bytes:
    """Its end may lie inside the argument of a macro."""
    file, end = file_position(node.start)[0], node.end
    last = max(expansion_offset(end), file_offset(end))
    text = texts.of_file(file)[expansion_offset(node.start) : last] if file else b""
    return _SPACE.sub(b" ", text) + b")" * (text.count(b"(") - text.count(b")"))


def _meaning(node: Node) -> list[tuple[int, str]]:
    return [
        (it.kind, str(it.evaluate()) if not it.children and not it.spelling else it.spelling)
        for it in node.walk()
    ]


def _is_pure(texts: Texts, node: Node) -> bool:
    for part in node.walk():
        if part.kind == kinds.CALL:
            if not (part.spelling in _COMPARERS or _only_reads(texts, part)):
                return False
        elif part.kind not in _PLAIN or (
            part.kind in (kinds.BINARY, kinds.UNARY) and part.operator in _WRITES
        ):
            return False
        if part.is_expression and texts.symbols.types.of(part).is_volatile:
            return False
    return True


def _only_reads(texts: Texts, call: Node) -> bool:
    """A getter, an overloaded comparison, or the conversion of a literal for one."""
    callee, arguments = call.referenced, call.arguments
    if callee is None:
        return False
    if callee.kind == kinds.CONSTRUCTOR:
        is_copy = (
            is_copy_or_move(callee) and texts.symbols.shape(texts.symbols.types.of(call)).trivial
        )
        return is_copy or any(it.stripped().kind == kinds.STRING_LITERAL for it in arguments[:1])
    is_getter = not arguments and bool(api.CXXMethod_isConst(callee.cursor))
    return is_getter or callee.spelling.removeprefix("operator") in _COMPARISONS


def _is_widened_product(texts: Texts, conversion: Node) -> bool:
    """As in `size_t bytes = megabytes * 1024 * 1024`."""
    product, types = conversion.children[0], texts.symbols.types
    while product.kind == kinds.PARENTHESES:
        product = product.children[0]
    if product.kind != kinds.BINARY or product.operator != "*":
        return False
    if types.of(conversion).scalar not in ("i64", "u64") or types.of(product).size != 4:
        return False
    factor, variables = 1.0, []
    for part in _operands(product, "*", set()):
        value = part.evaluate()
        factor *= 1 if value is None else value
        variables += [part.stripped()] if value is None else []
    return (
        factor >= _LARGE_FACTOR
        and any(
            it.kind in (kinds.NAME, kinds.MEMBER, kinds.CALL) and types.of(it).size == 4
            for it in variables
        )
        and types.of(product).scalar[0] != "f"
    )
