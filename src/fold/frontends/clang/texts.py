"""The text of the project's files, for what the preprocessor leaves no trace of."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Final, final

from fold.frontends.clang.library import SourceLocation, contents_of
from fold.frontends.clang.nodes import Node, expansion_offset, file_position
from fold.frontends.clang.symbols import Symbols
from fold.ir.outline import Spot, token

_LEXEME: Final = re.compile(
    rb"""//(?:\\\r?\n|[^\n])*|/\*.*?\*/"""
    rb"""|(?P<literal>(?:u8|[uUL])?(?:R"(?P<fence>[^(\s]*)\(.*?\)(?P=fence)"|"(?:\\.|[^"\\\n])*"|"""
    rb"""'(?:\\.|[^'\\\n])*')|\.?\d(?:[eEpP][-+]|[\w.]|'\w)*)"""
    rb"""|(?P<name>[\w$\x80-\xff]+)"""
    rb"""|(?P<mark>->|::|\+\+|--|&&|\|\||(?:<<|>>|[-+*/%&|^<>=!])=|<<|[^\s\\])""",
    re.DOTALL,
)
_KEYWORDS: Final = frozenset(
    b"if else for while do switch case default break continue return goto sizeof "
    b"new delete throw try catch co_await co_return co_yield static".split()
)
_NAMED_LITERALS: Final = frozenset({b"true", b"false", b"nullptr", b"NULL"})
_NAME: Final = token("name")
_LITERAL: Final = token("literal")
_SCOPE: Final = token("::")
CONDITIONAL_DIRECTIVE: Final = re.compile(rb"^[ \t]*#[ \t]*(if|el|endif)", re.MULTILINE)


def names_in(text: bytes) -> Iterator[tuple[bytes, int]]:
    """Each identifier, and each string, with its offset."""
    for found in _LEXEME.finditer(text):
        if found.lastgroup in ("name", "literal"):
            yield found[0].strip(b'"'), found.start()


def normalized(text: bytes) -> list[int]:
    """All names are alike, however many words a type or a qualified name takes."""
    tokens: list[int] = []
    for literal, _, name, mark in _LEXEME.findall(text):
        if literal or name in _NAMED_LITERALS:
            if tokens[-1:] != [_LITERAL]:
                tokens.append(_LITERAL)
        elif mark or name in _KEYWORDS:
            tokens.append(token((mark or name).decode("latin-1")))
        elif name and tokens[-2:] == [_NAME, _SCOPE]:
            tokens.pop()
        elif name and tokens[-2:] != [_NAME, _NAME]:
            tokens.append(_NAME)
    return tokens


@final
class Texts:
    def __init__(self, parsed: int, symbols: Symbols, directory: str) -> None:
        self.parsed = parsed
        self.symbols = symbols
        self._directory = directory
        self._contents: dict[int, bytes] = {}
        self._mentions: dict[int, dict[bytes, list[int]]] = {}
        self.lowered_names: dict[int, set[int]] = defaultdict(set)  # per file, their offsets

    def mentions(self, declaration: Node) -> list[int]:
        """The offsets at which its own file spells its name."""
        file = file_position(declaration.location)[0]
        if file not in self._mentions:
            self._mentions[file] = defaultdict(list)
            for name, offset in names_in(self.of_file(file)):
                self._mentions[file][name].append(offset)
        return self._mentions[file][declaration.spelling.encode(errors="surrogateescape")]

    def of_file(self, file: int) -> bytes:
        if file not in self._contents:
            self._contents[file] = contents_of(self.parsed, file)
        return self._contents[file]

    def between(self, start: SourceLocation, end: SourceLocation) -> bytes:
        file = file_position(start)[0]
        return self.of_file(file)[expansion_offset(start) : expansion_offset(end)] if file else b""

    def spot(self, node: Node, function: str, at: SourceLocation | None = None) -> Spot:
        file, line, column = file_position(at or node.location)
        path = os.path.normpath(os.path.join(self._directory, self.symbols.path_of(file)))
        return Spot(path, line, column, function)
