"""C++ modules. libclang shows nothing of what an `export` declaration holds."""

import re
from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.nodes import Node

_INTERFACE: Final = re.compile(rb"\bexport\s+module\b")
_EXPORT: Final = re.compile(
    rb"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    rb"|(\bexport\b)(?!\s+(?:module|import)\b)(?=(\s*\{)?)",
    re.DOTALL,
)


def without_exports(text: bytes) -> bytes | None:
    """A module's interface with the same declarations, none exported. None for any other file."""

    def blanked(found: re.Match[bytes]) -> bytes:
        return b'extern"C++"' if found[2] else b" " * len(found[0]) if found[1] else found[0]

    return _EXPORT.sub(blanked, text) if _INTERFACE.search(text) else None


def is_export(node: Node) -> bool:
    """One that is left, since a macro or a header spells it."""
    is_blank = node.kind == kinds.UNEXPOSED_DECL and not (node.spelling or node.children)
    return is_blank and node.last_token == "}" and not node.printed()
