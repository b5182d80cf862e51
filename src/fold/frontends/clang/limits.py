"""Sizes far beyond those of real code, past which Fold refuses quickly."""

import os
import re
from typing import Final

from fold.frontends.clang.nodes import Node, expansion_offset

LONGEST_TABLE: Final = 1 << 16  # numbers; a longer one keeps its size, and its values are unknown
_LARGEST_SOURCE_MIB: Final = 32
_DEEPEST: Final = 5_000
_MOST_NODES: Final = 250_000
_PIECE: Final = re.compile(
    rb'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|([{}]|\b(?:else\s+)?if\b)', re.S
)


def excess_of_file(path: str) -> str:
    """What would keep Clang itself busy: its time grows with the square of a chain of `else if`."""
    if os.path.getsize(path) > _LARGEST_SOURCE_MIB << 20:
        return f"is larger than {_LARGEST_SOURCE_MIB} MiB"
    with open(path, "rb") as file:
        text = file.read()
    chains = [0]  # per open brace
    for piece in filter(None, _PIECE.findall(text)) if text.count(b"else") > _DEEPEST else ():
        if piece == b"{":
            chains.append(0)
        elif piece == b"}":
            del chains[max(len(chains) - 1, 1) :]
        else:
            chains[-1] = 0 if piece == b"if" else chains[-1] + 1
            if chains[-1] > _DEEPEST:
                return f"has a chain of more than {_DEEPEST:,} `else if`"
    return ""


def excess_of(function: Node) -> str:
    """Which limit a definition passes, if any."""
    if 0 <= expansion_offset(function.end) - expansion_offset(function.start) < _DEEPEST:
        return ""
    level, count = [function], 0
    for _ in range(_DEEPEST):
        below: list[Node] = []
        for node in level:
            below += node.distinct_children
            if count + len(below) > _MOST_NODES:
                return f"has more than {_MOST_NODES:,} syntax nodes"
        if not below:
            return ""
        level, count = below, count + len(below)
    return f"is nested more than {_DEEPEST:,} levels deep"
