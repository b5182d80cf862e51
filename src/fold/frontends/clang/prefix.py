"""Which system headers of a C++ unit may be parsed ahead of it, as its text alone shows."""

import os
import re
from collections.abc import Set
from typing import Final, NamedTuple, final

from fold.frontends.clang.includes import PROJECT_FOLDER_FLAGS, search_folders
from fold.model.finding import CompileUnit

_PIECE: Final = re.compile(
    rb"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|([{}]|extern\s*"C"\s*\{)"""
    rb"""|^[ \t]*\#[ \t]*(\w+)[ \t]*(([<"][^>"\n]+|\w*)(?:\\\r?\n|[^\n])*)""",
    re.DOTALL | re.MULTILINE,
)
_COMMENT: Final = re.compile(rb"//.*|/\*.*?(?:\*/|$)", re.DOTALL)
_HARMLESS_PRAGMAS: Final = frozenset(
    {b"once", b"GCC", b"clang", b"warning", b"region", b"endregion", b"comment", b"message"}
)


class Directive(NamedTuple):
    brace: bytes  # that it stands in
    name: bytes
    word: bytes  # its first
    rest: bytes  # all after the name, without comments


class Setting(NamedTuple):
    """A `#define` or `#undef` that stands before a system header."""

    macro: bytes
    is_definition: bool
    conditions: tuple[bytes, ...]  # around it: for each, the directives up to its branch


@final
class Prefix:
    """The system headers that a unit includes at file scope, if it reads all those `presumed`.

    A header of the project that a condition guards is presumed if it is among the `usual`.
    """

    def __init__(
        self, source: CompileUnit, outlines: dict[str, list[Directive]], usual: Set[str]
    ) -> None:
        self.presumed: set[str] = set()
        self._usual = usual
        self.headers: dict[bytes, None] = {}
        self.possible: set[bytes] = set()  # also those that a condition guards
        self.settings: list[Setting] = []
        self._pending: list[Setting] = []
        self._of_c: set[bytes] = set()  # headers that `extern "C"` gives their linkage
        self._folders = search_folders(source, PROJECT_FOLDER_FLAGS)
        self._outlines = outlines
        self._seen: set[str] = set()
        self._has_ended = False
        self._conditions: list[bytes] = []  # that are open, in any file
        self._follow(source.path, is_certain=True, is_c=False)

    def _read(self, path: str) -> list[Directive]:
        if path not in self._outlines:
            with open(path, "rb") as file:
                self._outlines[path] = _outline(file.read())
        return self._outlines[path]

    def _follow(self, path: str, is_certain: bool, is_c: bool) -> None:
        self._seen.add(path)
        directives, conditions = self._read(path), self._conditions
        start = [(it.name, it.word) for it in directives[:3] if it.word != b"once"][:2]
        guard = start[0][1] if start[1:] and start[0] == (b"ifndef", start[1][1]) else None
        outer = len(conditions)
        for brace, name, word, rest in directives:
            if name.startswith(b"if"):
                conditions.append(b"#if 1" if word == guard else b"#%s %s" % (name, rest))
            elif name.startswith(b"el") and len(conditions) > outer:
                conditions[-1] += b"\n#%s %s" % (name, rest)
            elif name == b"endif":
                del conditions[max(len(conditions) - 1, outer) :]
            elif name in (b"define", b"undef"):
                own = [b"#ifndef " + word] * (word == guard and name == b"define")
                self._pending.append(Setting(word, name == b"define", (*conditions, *own)))
            elif name == b"pragma" and word not in _HARMLESS_PRAGMAS:
                self._has_ended = True
            elif name == b"include":
                self._has_ended |= brace == b"{" or word[:1] not in (b"<", b'"')
                is_plain = len(conditions) <= outer + (guard is not None)
                self._include(path, word, is_certain and is_plain, is_c or bool(brace))
            if self._has_ended:
                return
        del conditions[outer:]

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
        self.possible.add(name)
        if is_c:
            self._of_c.add(name)
        elif is_certain and name not in self.headers and name not in self._of_c:
            self.headers[name] = None
            self.settings += self._pending
            self._pending = []


def _outline(text: bytes) -> list[Directive]:
    """A plain brace hides an `extern "C" {` inside it."""
    directives, opened = [], [b""]
    for found in _PIECE.finditer(text):
        brace, name, rest, word = found.groups()
        if name:
            directives.append(Directive(opened[-1], name, word, _COMMENT.sub(b" ", rest)))
        elif brace == b"}":
            opened = opened[:-1] or [b"{"]  # after one too many, no place is known to be outside
        elif brace:
            opened.append(b"{" if opened[-1] == b"{" else brace)
    return directives
