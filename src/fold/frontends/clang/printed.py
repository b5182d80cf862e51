"""Answers that cursors do not give, read from Clang's own print of the enclosing function.

The nth keyword of the print belongs to the nth such cursor in preorder.
"""

import re
from typing import Final, final

from fold.frontends.clang import kinds
from fold.frontends.clang.nodes import Node

_TOKEN: Final = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|::|\S)""")
_NAMELESS: Final = re.compile(r"\((?:anonymous|unnamed|lambda at) [^()]*\)")  # in a type's name
_KEYWORDS: Final = {
    kinds.FOR: "for",
    kinds.RANGE_FOR: "for",
    kinds.IF: "if",
    kinds.SWITCH: "switch",
    kinds.NEW: "new",
    kinds.DELETE: "delete",
}
_OPENING: Final = {"(", "[", "{"}
_CLOSING: Final = {")", "]", "}"}


@final
class PrintedFunction:
    def __init__(self, function: Node) -> None:
        self._function = function
        self._tokens: list[str] = []
        self._positions: dict[int, int] | None = None  # until it is first asked

    def _read(self) -> dict[int, int]:
        """For each node with a keyword, the index of the token after it."""
        self._tokens = _TOKEN.findall(_NAMELESS.sub("nameless", self._function.printed()))
        nodes: dict[str, list[int]] = {keyword: [] for keyword in _KEYWORDS.values()}
        for node in self._function.walk():
            if node.kind in _KEYWORDS:
                nodes[_KEYWORDS[node.kind]].append(node.identity)
        printed: dict[str, list[int]] = {keyword: [] for keyword in nodes}
        for index, token in enumerate(self._tokens):
            if token in printed and self._tokens[index - 1] != "operator":
                printed[token].append(index + 1)
        positions: dict[int, int] = {}
        for keyword, identities in nodes.items():
            if len(identities) == len(printed[keyword]):
                positions.update(zip(identities, printed[keyword], strict=True))
        return positions

    def _after(self, node: Node) -> list[str] | None:
        if self._positions is None:
            self._positions = self._read()
        position = self._positions.get(node.identity)
        if position is not None:
            return self._tokens[position : position + 2000]
        # Local classes and default arguments upset the pairing; the source is the next best.
        written = node.tokens(2000)
        keyword = _KEYWORDS[node.kind]
        return written[written.index(keyword) + 1 :] if keyword in written[:2] else None

    def header_parts(self, node: Node) -> list[bool] | None:
        """For each `;`-separated part in the parentheses of a statement, whether it is there."""
        tokens = self._after(node)
        if tokens is None or "(" not in tokens[:2]:
            return None
        parts, depth = [False], 0
        for token in tokens[tokens.index("(") + 1 :]:
            depth += (token in _OPENING) - (token in _CLOSING)
            if depth < 0:
                return parts
            if token == ";" and depth == 0:
                parts.append(False)
            else:
                parts[-1] = True
        return None

    def deletes_array(self, node: Node) -> bool | None:
        tokens = self._after(node)
        return None if tokens is None else tokens[:2] == ["[", "]"]

    def new_shape(self, node: Node) -> tuple[bool, bool, bool] | None:
        """Whether a `new` has placement arguments, an array size, and a written initializer."""
        tokens = self._after(node)
        if not tokens:
            return None
        index = _past_group(tokens, 0) if tokens[0] == "(" else 0
        placed = 0 < index < len(tokens) and (
            tokens[index][0].isalpha() or tokens[index][0] in "_:"
        )
        if not placed:
            index = 0
        is_array, angles = False, 0
        while index < len(tokens):
            token = tokens[index]
            if token == "<":
                angles += 1
            elif angles:
                angles -= token == ">"
            elif token == "[":
                is_array = True
                index = _past_group(tokens, index) - 1
            elif token in ("(", "{"):
                return placed, is_array, True
            elif not (token[0].isalpha() or token[0] == "_" or token in ("::", "*")):
                break
            index += 1
        return placed, is_array, False


def _past_group(tokens: list[str], start: int) -> int:
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index] in _OPENING) - (tokens[index] in _CLOSING)
        if depth == 0:
            return index + 1
    return len(tokens)
