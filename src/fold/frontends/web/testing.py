"""The tests in a file: what each one mentions, and whether it can fail."""

import re
from collections.abc import Iterator
from typing import Final, final

from fold.frontends.web.scopes import bound_names
from fold.ir.outline import Spot
from fold.ir.web import Module, Node, TestCase, dotted, walk

NO_ASSERTION: Final = "asserts nothing"

_SCRIPT_TEST: Final = re.compile(r"(?:it|test|specify)(?:\.(?:only|concurrent|each\(\)))*")
_CHECK: Final = re.compile(
    r"(?i)(?:^|\.)_*(?:assert|expect|should|must|verify|check|raises|warns|fail\b|snapshot)"
    r"|^t\.(?!test|log|end)|\.(?:get|find)(?:All)?By|^cy\.|waitFor"
)
_PATCH: Final = re.compile(r"(?:^|\.)(?:patch|patch\.object|setattr|spyOn|stub)$")
_MODULE_MOCK: Final = re.compile(r"(?:jest|vi)\.(?:mock|doMock)")
_LITERALS: Final = frozenset({"text", "number", "word"})


def mentions_of(root: Node) -> list[str]:
    found: set[str] = set()
    for node in walk(root):
        if node.kind in ("name", "member"):
            found.add(node.text)
        elif node.kind in ("text", "concat"):
            pieces = [it.text if it.kind == "text" else "0" for it in node.parts or [node]]
            path = re.match(r"(?:0|https?://[^/]+)?(/[^\s?#]*)", "".join(pieces))
            found.update(path.groups() if path else filter(str.isidentifier, pieces[:1]))
    return sorted(found)


def tests_of(path: str, module: Module) -> list[TestCase]:
    return list(_Reader(path, module).tests())


def _callee(node: Node) -> str:
    return dotted(node.parts[0]) if node.kind == "call" else ""


@final
class _Reader:
    def __init__(self, path: str, module: Module) -> None:
        self._path = path
        self._is_python = module.language == "python"
        self._nodes = list(walk(module.body))
        self._helpers = {it.text: it for it in self._nodes if it.kind == "function" and it.text}
        self._origins = {  # of imported names
            name: inner.text
            for node in self._nodes
            if node.kind == "declare" and node.parts[1].kind in ("module", "member")
            for inner in walk(node.parts[1])
            if inner.kind == "module"
            for name in bound_names(node.parts[0])
        }
        self._mocked_modules = {
            it.parts[1].text
            for it in self._nodes
            if _MODULE_MOCK.fullmatch(_callee(it))
            and len(it.parts) > 1
            and not any(re.search("Actual|Original", inner.text) for inner in walk(it))
        }

    def tests(self) -> Iterator[TestCase]:
        for node in self._nodes:
            if self._is_python and node.kind == "function" and node.text.startswith("test"):
                if not any(
                    "fixture" in dotted(it) or "skip" in dotted(it) for it in node.decorators
                ):
                    yield self._case(node, node.text, node)
            elif not self._is_python and _SCRIPT_TEST.fullmatch(_callee(node)):
                for function in (it for it in node.parts[2:] if it.kind == "function"):
                    yield self._case(node, node.parts[1].text[:80] or "test", function)

    def _case(self, at: Node, name: str, function: Node) -> TestCase:
        nodes = list(walk(function))
        weakness = self._mock_of_subject(nodes) if self._can_fail(nodes, 0) else NO_ASSERTION
        spot = Spot(self._path, at.line, at.column, name)
        return TestCase(spot, function.last_line, weakness, mentions_of(function))

    def _can_fail(self, nodes: list[Node], depth: int) -> bool:
        chained = {id(it.parts[0].parts[0]) for it in nodes if _callee(it) and it.parts[0].parts}
        for node in nodes:
            name = _callee(node)
            if node.kind == "raise" or (node.kind == "member" and node.text == "should"):
                return True
            if node.kind == "assert" or (_CHECK.search(name) and id(node) not in chained):
                if not _is_tautology(node):
                    return True
            elif name and _CHECK.search(name.rpartition(".")[2]) and "." in name:
                return True  # in the middle of a chain, as supertest's `.expect(200)`
            elif name and depth < 2:
                helper = self._helpers.get(node.parts[0].text)
                if helper and self._can_fail(list(walk(helper)), depth + 1):
                    return True
        return False

    def _mock_of_subject(self, nodes: list[Node]) -> str:
        """It calls what it has replaced by a mock, and none of the project's real code."""
        calls = [node for node in nodes if node.kind == "call"]
        patched: set[str] = set()
        for call in calls:
            if _PATCH.search(_callee(call)) and (self._is_python or _is_faked(call, calls)):
                texts = [it.text for it in call.parts[1:3] if it.kind == "text"]
                patched.update(text.rpartition(".")[2] for text in texts[:1])
        mocked, real = [], []
        for call in calls:
            name = _callee(call)
            root, last = name.partition(".")[0].removesuffix("()"), name.rpartition(".")[2]
            origin = self._origins.get(root)
            if re.search(r"(?i)mock|patch|assert|expect|^(?:vi|jest|sinon|pytest)\.", name):
                continue
            if last in patched or origin in self._mocked_modules:
                mocked.append(last)
            elif (origin is not None or "." in name or name in self._helpers) and not last[
                :1
            ].isupper():
                real.append(last)
        return f"mocks `{mocked[0]}`, the code that it tests" if mocked and not real else ""


def _is_faked(spy: Node, calls: list[Node]) -> bool:
    """A spy alone still runs the real function."""
    return _callee(spy).endswith("stub") or any(
        it.parts[0].kind == "member" and it.parts[0].parts[0] is spy for it in calls
    )


def _is_tautology(check: Node) -> bool:
    """It compares literals, or a thing with itself."""
    operands = check.parts[:1] if check.kind == "assert" else check.parts[1:]
    inner = check
    while check.kind == "call" and inner.parts and inner.kind in ("call", "member"):
        inner = inner.parts[0]
        operands = [*operands, *inner.parts[1:]] if inner.kind == "call" else operands
    if len(operands) == 1 and operands[0].kind == "binary" and operands[0].text == "==":
        operands = operands[0].parts
    name = _callee(check)
    is_plain = not name or bool(re.fullmatch(r"(?:self\.)?assert(?:\.?\w+)?|expect\(\)\..*", name))
    if not is_plain or not operands or re.search("Raises|called|Called|Queries|Logs", name):
        return False
    if all(it.kind in _LITERALS for it in operands):
        return operands[0].text not in ("false", "0") or len(operands) > 1
    return len(operands) == 2 and all(
        it.kind == "name" and it.text == operands[0].text for it in operands
    )
