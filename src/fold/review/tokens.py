"""The tokens of C, C++ and Rust: the leaves of tree-sitter's tree, without comments.

Only leaves are used, since macros and `#ifdef` leave errors in the trees of most real files.
"""

import functools
from collections.abc import Iterator
from typing import Final, NamedTuple

import tree_sitter

END_OF_DIRECTIVE: Final = "\n"

_COMMENTS: Final = frozenset({"comment", "line_comment", "block_comment"})
_LITERALS: Final = frozenset({"string_literal", "raw_string_literal", "char_literal"})
_WHOLE: Final = _COMMENTS | _LITERALS
# Text that the grammar does not look into, such as the body of a macro.
_UNPARSED: Final = frozenset(
    {"preproc_arg", "system_lib_string", "string_content", "raw_string_content"}
)
# One token or two, by what the parser expects there.
_PAIRS: Final = frozenset({"()", "[]", "[[", "]]", ">>"})


class _Leaf(NamedTuple):
    kind: str
    start: int  # in bytes
    end: int


def tokens_of(text: str, is_rust: bool) -> tuple[list[str], list[int]]:
    """The tokens, and the offset of each. Versions that differ only in layout have the same."""
    source = text.encode(errors="replace")
    words: list[str] = []
    starts: list[int] = []
    in_directive = False
    done = offset = 0  # the end of the last leaf, in bytes and in characters
    for kind, start, end in _leaves_in_order(source, is_rust):
        gap, word = source[done:start].decode(), source[start:end].decode(errors="replace")
        if in_directive and (not word or "\n" in gap.replace("\\\n", "")):
            words.append(END_OF_DIRECTIVE)
            starts.append(offset)
            in_directive = False
        at = offset + len(gap)
        done, offset = end, at + len(word)
        if kind in _COMMENTS or not word:
            continue
        if in_directive and word == "(" and words[-2:-1] == ["define"] and text[at - 1].isspace():
            word = " ("  # the macro has no parameters
        elif is_rust and word in ")]}" and words[-1:] == [","]:
            del words[-1], starts[-1]  # rustfmt adds and drops these
        in_directive |= not is_rust and word == "#"
        words.append(word)
        starts.append(at)
    return words, starts


@functools.cache
def _parser(is_rust: bool) -> tree_sitter.Parser:
    if is_rust:
        from tree_sitter_rust import language
    else:
        from tree_sitter_cpp import language
    return tree_sitter.Parser(tree_sitter.Language(language()))


def _leaves(source: bytes, start: int, end: int, is_rust: bool) -> Iterator[_Leaf]:
    """Those of one stretch of the source, parsed alone."""
    cursor = _parser(is_rust).parse(source[start:end]).walk()
    while node := cursor.node:
        kind = node.type
        is_whole = kind in _COMMENTS or (kind in _LITERALS and not node.has_error)
        if not is_whole and cursor.goto_first_child():
            continue
        yield _Leaf(kind, start + node.start_byte, start + node.end_byte)
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                return


def _leaves_in_order(source: bytes, is_rust: bool) -> Iterator[_Leaf]:
    """Leaves that cover all but white space, and an empty one at the end.

    What the parser skipped, left unparsed or misread after an error is parsed again alone.
    """
    pending = [_Leaf("", len(source), len(source))]
    pending += reversed(list(_leaves(source, 0, len(source), is_rust)))
    parsed = {(0, len(source))}
    done = 0
    while pending:
        kind, start, end = leaf = pending.pop()
        if start > done and source[done:start].replace(b"\\\n", b"").strip():
            pending.append(leaf)
            kind, start, end = leaf = _Leaf("", done, start)
        if end <= max(start, done):
            continue
        if start < done or not kind or kind in _UNPARSED:
            kind, start, end = leaf = _Leaf("", max(start, done), end)
            if (start, end) not in parsed:
                parsed.add((start, end))
                pending += reversed(list(_leaves(source, start, end, is_rust)))
                continue
        elif kind[-1] == '"' or (kind[-1] == "'" and not is_rust):
            leaf = _literal_at(source, start, is_rust) or leaf
        if leaf.kind in _WHOLE:
            yield leaf
        else:
            yield from _split(source, leaf)
        done = leaf.end
    yield _Leaf("", len(source), len(source))


def _literal_at(source: bytes, start: int, is_rust: bool) -> _Leaf | None:
    """The literal that a stray quote opens. Read as code, it would lose its spaces."""
    end = source.find(b"\n", start)
    while end > 0 and source[end - 1 : end] == b"\\":
        end = source.find(b"\n", end + 1)
    first = next(_leaves(source, start, end if end > 0 else len(source), is_rust))
    return first if first.kind in _LITERALS and first.start == start else None


def _split(source: bytes, leaf: _Leaf) -> Iterator[_Leaf]:
    """The words of a leaf. The grammar joins `# if` and `-1`, whose spacing means nothing."""
    kind, start, end = leaf
    signs = b"+-" if kind == "number_literal" else b"([]>" if kind in _PAIRS else b"#"
    unspliced = source[start : end + 1].replace(b"\\\n", b"  ")  # a leaf may end inside one
    for word in unspliced[: end - start].split():
        start = source.index(word, start)
        stop = start + len(word)
        while start < stop - 1 and source[start] in signs:
            yield _Leaf(kind, start, start + 1)
            start += 1
        yield _Leaf(kind, start, stop)
        start = stop
