"""From a file's bytes to its tree. The grammars are loaded only when a file needs them."""

import functools
import hashlib
import posixpath
from typing import TYPE_CHECKING, Final

from fold.ir.web import Module
from fold.model.text import decode_lines

if TYPE_CHECKING:
    import tree_sitter

_GRAMMARS: Final = {
    **dict.fromkeys((".py", ".pyw", ".wsgi"), "python"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
}
SUFFIXES: Final = frozenset(_GRAMMARS)
_LAYOUT: Final = frozenset(
    {"comment", "html_comment", "line_continuation", "empty_statement", "string_end"}
    | {"(", ")", ";", ",", "'", '"'}
)
_TRANSPARENT: Final = frozenset(
    {"parenthesized_expression", "formal_parameters", "required_parameter"}
)
_SAME_KIND: Final = {"expression_list": "tuple", "pattern_list": "tuple_pattern"}


@functools.cache
def _parser(grammar: str) -> "tree_sitter.Parser":
    import tree_sitter

    if grammar == "python":
        from tree_sitter_python import language
    elif grammar == "javascript":
        from tree_sitter_javascript import language
    elif grammar == "typescript":
        from tree_sitter_typescript import language_typescript as language
    else:
        from tree_sitter_typescript import language_tsx as language
    return tree_sitter.Parser(tree_sitter.Language(language()))


def _parse(path: str, data: bytes) -> tuple[str, bytes, "tree_sitter.Node"]:
    grammar = _GRAMMARS[posixpath.splitext(path)[1]]
    source = decode_lines(data).encode(errors="replace")
    return grammar, source, _parser(grammar).parse(source).root_node


def read_module(path: str, data: bytes) -> Module:
    from fold.frontends.web.javascript import JavaScriptLowering
    from fold.frontends.web.python import PythonLowering

    grammar, source, root = _parse(path, data)
    return (PythonLowering if grammar == "python" else JavaScriptLowering)(source).module(root)


def essence(path: str, data: bytes) -> bytes:
    """Equal for two versions that differ only in comments, docstrings, quotes and layout."""
    _, source, root = _parse(path, data)
    digest = hashlib.sha256()
    pending: list[tree_sitter.Node | None] = [root]
    while pending:
        node = pending.pop()
        if node is None:
            digest.update(b")")
            continue
        kind, children = node.type, node.children
        if kind in _LAYOUT or (kind == "expression_statement" and _is_docstring(node)):
            continue
        text = source[node.start_byte : node.end_byte]
        if kind == "string_start":
            digest.update(text.rstrip(b"'\"").lower().replace(b"u", b""))
        elif kind == "jsx_text":
            digest.update(b"".join(text.split()))
        elif kind == "string_content" or not children:
            digest.update(text + b"\0")
        elif kind in _TRANSPARENT:
            pending += reversed(children)
        else:
            digest.update(_SAME_KIND.get(kind, kind).encode() + b"(")
            pending += [None, *reversed(children)]
    return digest.digest()


def _is_docstring(statement: "tree_sitter.Node") -> bool:
    """A JavaScript directive, such as "use strict", has no `string_start`."""
    string = statement.children[0]
    kinds = {part.type for part in string.children} if string.type == "string" else set()
    return statement.child_count == 1 and "string_start" in kinds and "interpolation" not in kinds
