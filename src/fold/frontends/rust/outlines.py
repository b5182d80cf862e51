"""Functions as they are written, for clones and complexity."""

from typing import Final

from tree_sitter import Node

from fold.frontends.rust.syntax import Item, SourceFile, bare_name, field_text
from fold.ir.outline import Outline, token

_DECISIONS: Final = frozenset({"if_expression", "while_expression", "for_expression", "&&", "||"})
_SKIPPED: Final = frozenset({"line_comment", "block_comment", "attribute_item", "function_item"})
_PUNCTUATION: Final = frozenset({"(", ")", "{", "}", "[", "]", ",", ";", ":", "::", "."})
_NAMES: Final = frozenset({"self", "primitive_type", "lifetime", "scoped_identifier"})


def name_of(function: Item) -> str:
    holder = function.scope.holder
    if holder is None:
        return "::".join((*function.scope.modules, function.name))
    return f"{bare_name(field_text(holder, 'type') or field_text(holder, 'name'))}::{function.name}"


def outlines_of(file: SourceFile) -> list[Outline]:
    found = []
    for function in file.functions:
        body, name = (function.node.child_by_field_name(part) for part in ("body", "name"))
        if body is not None and name is not None:
            row, column = name.start_point
            outline = Outline(name_of(function), file.path, row + 1, column + 1, 0, 0, 1, [])
            outline.last_line = body.end_point[0] + 1
            _walk(body, outline)
            found.append(outline)
    return found


def _walk(body: Node, outline: Outline) -> None:
    pending = [(body, "")]
    while pending:
        node, parent = pending.pop()
        kind = node.type
        if kind in _SKIPPED or kind in _PUNCTUATION:
            continue
        outline.statements += parent == "block" and node.is_named
        outline.complexity += _decisions(node, kind, parent)
        if kind.endswith("identifier") or kind in _NAMES:
            outline.tokens.append(token("name"))
        elif kind.endswith("_literal"):
            outline.tokens.append(token("literal"))
        else:
            outline.tokens.append(token(kind))
            pending += [(child, kind) for child in reversed(node.children)]


def _decisions(node: Node, kind: str, parent: str) -> int:
    """`?` is none: like an exception, it adds no case for the reader to follow."""
    if kind == "match_block":
        return max(sum(arm.type == "match_arm" for arm in node.named_children) - 1, 0)
    if kind in ("&&", "||"):
        return parent in ("binary_expression", "let_chain")
    is_guard = kind == "if" and parent == "match_pattern"
    return kind in _DECISIONS or is_guard or (kind == "else" and parent == "let_declaration")
