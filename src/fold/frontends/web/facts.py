"""What one file says by itself: its functions, routes and tests."""

import re
from collections.abc import Iterator
from typing import Final

from fold.frontends.web.routes import routes_of
from fold.frontends.web.testing import mentions_of, tests_of
from fold.ir.outline import Outline, token
from fold.ir.web import Definition, Facts, Module, Node, walk
from fold.model.ids import stable_id
from fold.model.paths import is_test

_DECISIONS: Final = frozenset({"if", "while", "for", "each", "choice"})
_RENDERS: Final = re.compile("render|TemplateResponse")
_OPERATORS: Final = frozenset({"binary", "unary"})


def facts_of(path: str, module: Module) -> Facts:
    has_markup = any(node.kind == "element" for node in walk(module.body))
    facts = Facts(module.imports, problems=module.problems, has_markup=has_markup)
    exported = {
        name
        for node in walk(module.body)
        if node.kind == "declare" and node.text == "export"
        for part in (node.parts[0], node.parts[1], *_members(node.parts[1]))
        for name in [part.text.removeprefix("exports.")]
    }
    for function, name, is_top in _functions(module.body, "", True):
        definition = _definition(path, function, name)
        is_visible = not any(it.startswith("_") and it != "__init__" for it in name.split("."))
        definition.is_exported = (
            is_top
            and is_visible
            and (module.language == "python" or name.partition(".")[0] in exported)
        )
        facts.definitions.append(definition)
    facts.holdings = dict(_holdings(module.body))
    facts.tests = tests_of(path, module) if is_test(path) else []
    facts.routes, facts.scopes = routes_of(path, module)
    facts.renders = any(
        it.kind == "call" and _RENDERS.search(it.parts[0].text) for it in walk(module.body)
    )
    return facts


def _holdings(block: Node) -> Iterator[tuple[str, list[str]]]:
    """A table of functions leads to them, and a class to the methods that a framework calls."""
    for node in block.parts:
        value = node.parts[1] if node.kind == "declare" else node
        if node.kind == "block":
            yield from _holdings(node)
        elif value.kind == "class":
            members = [it.parts[1] for it in value.parts[1].parts if it.kind == "declare"]
            hooks = [it.text for it in members if it.kind == "function" and it.decorators]
            data = [name for it in members if it.kind != "function" for name in mentions_of(it)]
            yield value.text, [*mentions_of(value.parts[0]), *hooks, *data]
        elif value is not node and value.kind in ("table", "list", "call", "name"):
            yield node.parts[0].text.removeprefix("exports."), mentions_of(value)


def _members(value: Node) -> list[Node]:
    return [it.parts[1] for it in value.parts if it.kind == "pair"] if value.kind == "table" else []


def _functions(node: Node, owner: str, is_top: bool) -> Iterator[tuple[Node, str, bool]]:
    """A function without a name is part of the one around it."""
    for part in node.parts:
        is_function = part.kind == "function"
        if is_function and part.text:
            yield part, f"{owner}{part.text}", is_top
        inner = f"{part.text}." if part.kind == "class" else "" if is_function else owner
        if part.parts:
            yield from _functions(part, inner, is_top and not is_function)


def _definition(path: str, function: Node, name: str) -> Definition:
    outline = Outline(name, path, function.line, function.column, function.last_line, 0, 1, [])
    spelling: list[object] = []
    pending = [(part, part is function.parts[1]) for part in reversed(function.parts)]
    while pending:
        node, is_body = pending.pop()
        kind = node.kind
        spelling += kind, node.text, len(node.parts)
        if kind == "function" and node.text:
            continue
        pending += [(part, is_body) for part in reversed(node.parts)]
        if is_body:
            outline.tokens.append(token(node.text if kind in _OPERATORS else kind))
            outline.statements += sum(it.kind != "block" for it in node.parts) * (kind == "block")
            outline.complexity += _decisions(node)
    parameters = [
        (it.parts[0].text or "…") + "?" * (len(it.parts) > 1 or it.parts[0].kind == "spread")
        for it in function.parameters
    ]
    return Definition(outline, stable_id(*spelling), mentions_of(function), parameters)


def _decisions(node: Node) -> int:
    if node.kind == "try":
        return len(node.parts) - 2
    if node.kind == "case":
        return len(node.parts) > 1
    return node.kind in _DECISIONS or (node.kind == "binary" and node.text in ("&&", "||"))
