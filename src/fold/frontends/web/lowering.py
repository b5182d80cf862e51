"""What the lowerings of the two languages share."""

import re
from collections.abc import Iterable
from typing import ClassVar, Final

from tree_sitter import Node as Syntax

from fold.ir.web import Module, Node

_DEEPEST: Final = 150
_ESCAPE: Final = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED: Final = {"n": "\n", "t": "\t", "r": "\r", "\n": "", **{it: it for it in "\\'\"`/"}}


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda it: _ESCAPED.get(it[1], it[0]), text) if "\\" in text else text


def children(syntax: Syntax | None) -> list[Syntax]:
    return [it for it in syntax.named_children if not it.is_extra] if syntax else []


class Lowering:
    """A method `on_TYPE` lowers the nodes of that type. Those without one become `other`."""

    language: ClassVar[str]
    same_parts: ClassVar[dict[str, str]]  # types whose children are simply the parts of a kind
    transparent: ClassVar[frozenset[str]]  # types that stand for their first child
    ignored: ClassVar[frozenset[str]]

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._is_ascii = source.isascii()
        self._depth = 0
        self.imports: dict[str, None] = {}
        self.reassigned: set[str] = set()
        self.problems: dict[str, None] = {}

    def module(self, root: Syntax) -> Module:
        body = self.make("block", root, "", self.all(children(root)))
        if root.has_error:
            broken = root
            while inner := next((it for it in broken.children if it.has_error), None):
                broken = inner
            self.problems[f"syntax error at line {broken.start_point[0] + 1}"] = None
        return Module(
            self.language, body, list(self.imports), sorted(self.reassigned), list(self.problems)
        )

    def text(self, syntax: Syntax | None) -> str:
        if syntax is None:
            return ""
        return self._source[syntax.start_byte : syntax.end_byte].decode(errors="replace")

    def make(self, kind: str, at: Syntax, text: str = "", parts: Iterable[Node] = ()) -> Node:
        row, column = at.start_point
        if not self._is_ascii:
            before = self._source[at.start_byte - column : at.start_byte]
            column = len(before.decode(errors="replace"))
        return Node(kind, text, list(parts), row + 1, column + 1)

    def all(self, syntaxes: Iterable[Syntax]) -> list[Node]:
        return [self.lower(syntax) for syntax in syntaxes]

    def field(self, syntax: Syntax, name: str) -> Node:
        child = syntax.child_by_field_name(name)
        return self.lower(child) if child else self.make("other", syntax)

    def fields(self, kind: str, syntax: Syntax, *names: str, text: str = "") -> Node:
        return self.make(kind, syntax, text, [self.field(syntax, name) for name in names])

    def field_text(self, syntax: Syntax, name: str) -> str:
        return self.text(syntax.child_by_field_name(name))

    def template(self, at: Syntax, parts: list[Node]) -> Node:
        if all(part.kind == "text" for part in parts):
            return self.make("text", at, "".join(part.text for part in parts))
        return self.make("concat", at, "", parts)

    def imported(self, at: Syntax, name: str) -> Node:
        self.imports[name] = None
        return self.make("module", at, name)

    def declare(self, at: Syntax, name: str, value: Node) -> Node:
        return self.make("declare", at, "", [self.make("name", at, name), value])

    def function(
        self, at: Syntax, name: str, parameters: list[Node], body: Node, decorators: list[Node]
    ) -> Node:
        groups = [self.make("list", at, "", parts) for parts in (parameters, decorators)]
        node = self.make("function", at, name, [groups[0], body, groups[1]])
        node.last_line = at.end_point[0] + 1
        return node

    def lower(self, syntax: Syntax) -> Node:
        kind = syntax.type
        if kind == "identifier":
            return self.make("name", syntax, self.text(syntax))
        if kind in self.ignored:
            return self.make("other", syntax)
        if self._depth > _DEEPEST:
            self.problems["some of its code is nested too deeply to follow"] = None
            return self.make("other", syntax)
        self._depth += 1
        method = getattr(self, f"on_{kind}", None)
        if method is not None:
            node: Node = method(syntax)
        elif kind in self.transparent and (inner := children(syntax)):
            node = self.lower(inner[0])
        else:
            node = self.make(
                self.same_parts.get(kind, "other"), syntax, "", self.all(children(syntax))
            )
        self._depth -= 1
        return node

    def binary(self, syntax: Syntax) -> Node:
        """A chain of `+` is one node, however long."""
        operator = self.field_text(syntax, "operator")
        operands: list[Syntax | None] = []
        left: Syntax | None = syntax
        while left and left.type == syntax.type and self.field_text(left, "operator") == "+":
            operands.append(left.child_by_field_name("right"))
            left = left.child_by_field_name("left")
        if operands:
            return self.make("binary", syntax, "+", self.all(filter(None, [left, *operands[::-1]])))
        return self.fields("binary", syntax, "left", "right", text=operator)

    def augmented(self, syntax: Syntax) -> Node:
        operator = self.field_text(syntax, "operator").removesuffix("=")
        value = self.fields("binary", syntax, "left", "right", text=operator)
        return self.make("assign", syntax, "", [value.parts[0], value])

    def on_true(self, syntax: Syntax) -> Node:
        return self.make("word", syntax, "true")

    def on_false(self, syntax: Syntax) -> Node:
        return self.make("word", syntax, "false")
