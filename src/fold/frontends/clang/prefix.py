"""Which system headers of a C++ unit may be parsed ahead of it, as its text alone shows."""

import os
import re
from collections.abc import Set
from typing import Final, final

from fold.frontends.clang.includes import PROJECT_FOLDER_FLAGS, search_folders
from fold.model.finding import CompileUnit

_PIECE: Final = re.compile(
    rb"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|([{}]|extern\s*"C"\s*\{)"""
    rb"""|^[ \t]*\#[ \t]*(\w+)[ \t]*([<"][^>"\n]+|\w*)(?:\\\r?\n|[^\n])*""",
    re.DOTALL | re.MULTILINE,
)
_HARMLESS_PRAGMAS: Final = frozenset(
    {b"once", b"GCC", b"clang", b"warning", b"region", b"endregion", b"comment", b"message"}
)

Piece = tuple[bytes, bytes, bytes]  # a brace, a directive, and its first word


@final
class Prefix:
    """The system headers that a unit includes at file scope, if it reads all those `presumed`.

    A header of the project that a condition guards is presumed if it is among the `usual`.
    """

    def __init__(
        self, source: CompileUnit, pieces: dict[str, list[Piece]], usual: Set[str]
    ) -> None:
        self.presumed: set[str] = set()
        self._usual = usual
        self.headers: dict[bytes, None] = {}
        self.macros: set[bytes] = set()  # patterns, for those that are set before the last of them
        self._pending: set[bytes] = set()
        self._of_c: set[bytes] = set()  # headers that `extern "C"` gives their linkage
        self._folders = search_folders(source, PROJECT_FOLDER_FLAGS)
        self._pieces = pieces
        self._seen: set[str] = set()
        self._has_ended = False
        self._follow(source.path, is_certain=True, is_c=False)

    def _read(self, path: str) -> list[Piece]:
        if path not in self._pieces:
            with open(path, "rb") as file:
                self._pieces[path] = _outline(_PIECE.findall(file.read()))
        return self._pieces[path]

    def _follow(self, path: str, is_certain: bool, is_c: bool) -> None:
        self._seen.add(path)
        pieces = self._read(path)
        start = [piece[1:] for piece in pieces[:3] if piece[2] != b"once"][:2]
        guard = start[0][1] if start[1:] and start[0] == (b"ifndef", start[1][1]) else None
        conditions = -(guard is not None)
        for brace, directive, word in pieces:
            conditions += directive.startswith(b"if") - (directive == b"endif")
            if directive in (b"define", b"undef") and word != guard:
                self._pending.add(_pattern(directive, re.escape(word)))
            elif directive == b"pragma" and word not in _HARMLESS_PRAGMAS:
                self._has_ended = True
            elif directive == b"include":
                self._has_ended |= brace == b"{" or word[:1] not in (b"<", b'"')
                self._include(path, word, is_certain and conditions <= 0, is_c or bool(brace))
            if self._has_ended:
                return

    def _include(self, includer: str, word: bytes, is_certain: bool, is_c: bool) -> None:
        if self._has_ended:
            return
        beside, name = [os.path.dirname(includer)] if word[:1] == b'"' else [], word[1:]
        for folder in beside + self._folders:
            path = os.path.normpath(os.path.join(folder, os.fsdecode(name)))
            if os.path.isfile(path):
                if path not in self._seen:
                    if not is_certain and path in self._usual:
                        self.presumed.add(path)
                    self._follow(path, is_certain or path in self._usual, is_c)
                return
        if is_c:
            self._of_c.add(name)
        elif is_certain and name not in self.headers and name not in self._of_c:
            self.headers[name] = None
            self.macros |= self._pending


def _outline(found: list[Piece]) -> list[Piece]:
    """The directives, each with the brace that it stands in. A plain one hides `extern "C" {`."""
    directives, opened = [], [b""]
    for brace, directive, word in found:
        if directive:
            directives.append((opened[-1], directive, word))
        elif brace == b"}":
            opened = opened[:-1] or [b"{"]  # after one too many, no place is known to be outside
        elif brace:
            opened.append(b"{" if opened[-1] == b"{" else brace)
    return directives


def _pattern(directive: bytes, name: bytes) -> bytes:
    """An `#undef` matters only to a header that has the `#define`."""
    return rb"%s\b(?<!\w%s)" % (name, name) if directive == b"define" else rb"define\s+%s\b" % name
