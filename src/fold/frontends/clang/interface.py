"""What a header promises to the code that includes it: signatures, layouts and constants."""

import os
import re
from collections.abc import Iterator
from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.library import api, text_of
from fold.frontends.clang.nodes import Node, file_position
from fold.frontends.clang.parsing import syntax_tree
from fold.model.finding import CompileUnit

_CONTAINERS: Final = frozenset(
    {kinds.NAMESPACE, kinds.LINKAGE_SPEC, kinds.UNEXPOSED_DECL, kinds.ENUM}
)
_CLASSES: Final = kinds.RECORDS | {kinds.CLASS_TEMPLATE}
_HIDDEN: Final = frozenset({"detail", "details", "internal", "impl"})
_PLACE: Final = re.compile(r"\((?:unnamed|anonymous|lambda)[^)]*\)")
_PRIVATE: Final = 3


def interface_of(header: CompileUnit) -> list[tuple[str, str, int]]:
    """The name, description and line of each of its own declarations."""
    with syntax_tree(header) as root:
        return [
            it for child in root.children if _is_in(child, header.path) for it in _described(child)
        ]


def _is_in(node: Node, path: str) -> bool:
    file = 0 if node.in_system_header else file_position(node.location)[0]
    return bool(file) and os.path.normpath(text_of(api.getFileName(file))) == path


def _spelled(kind: object) -> str:
    return _PLACE.sub("(unnamed)", text_of(api.getTypeSpelling(api.getCanonicalType(kind))))


def _described(node: Node) -> Iterator[tuple[str, str, int]]:
    kind, cursor = node.kind, node.cursor
    name, line = _PLACE.sub("", node.qualified_name()), file_position(node.location)[1]
    if api.getCXXAccessSpecifier(cursor) == _PRIVATE:
        return
    if kind in kinds.FUNCTIONS or kind in (kinds.FUNCTION_TEMPLATE, kinds.VARIABLE):
        yield name, _spelled(api.getCursorType(cursor)), line
    elif kind == kinds.TYPEDEF:
        yield name, _spelled(api.getTypedefDeclUnderlyingType(cursor)), line
    elif kind == kinds.ENUMERATOR:
        yield name, str(api.getEnumConstantDeclValue(cursor)), line
    elif kind in _CLASSES and api.isCursorDefinition(cursor):
        is_named = bool(node.spelling) and not _PLACE.search(node.spelling)
        yield name if is_named else f"{name}::(unnamed)", _layout(node), line
    if kind in _CLASSES or (kind in _CONTAINERS and node.spelling not in _HIDDEN):
        for child in node.children:
            yield from _described(child)


def _layout(record: Node) -> str:
    """Private members count only through the size and the offsets of the others."""
    parts = []
    for member in record.children:
        if member.kind == kinds.FIELD and api.getCXXAccessSpecifier(member.cursor) != _PRIVATE:
            bits = api.Cursor_getOffsetOfField(member.cursor)
            place = f" at {bits / 8:g}" if bits >= 0 else ""
            parts.append(f"{_spelled(api.getCursorType(member.cursor))} {member.spelling}{place}")
        elif member.kind in kinds.METHODS and api.CXXMethod_isVirtual(member.cursor):
            parts.append(f"virtual {member.spelling}")
    size = api.Type_getSizeOf(api.getCursorType(record.cursor))
    return "{" + "; ".join(parts) + "}" + (f" of {size} bytes" if size >= 0 else "")
