"""Parses the system headers of C++ units ahead of them, without the bodies of their functions.

Those bodies are never lowered, yet instantiating them is most of what parsing costs. Units with
the same flags and system headers share the result. Whatever could make this differ from a plain
parse, such as a macro that configures a header, or any error, leads to a plain parse.
"""

import contextlib
import os
import re
from typing import Final, NamedTuple, final

import msgspec

from fold.frontends.clang.includes import (
    PROJECT_FOLDER_FLAGS,
    Files,
    files_of,
    included_files,
    search_folders,
)
from fold.frontends.clang.library import api, contents_of
from fold.frontends.clang.parsing import errors_of, parse
from fold.model.finding import CompileUnit
from fold.model.ids import digest
from fold.system.writing import replacing

_AS_HEADER: Final = 0x02 | 0x10 | 0x40  # incomplete, for serialization, without function bodies
_MOST_BYTES: Final = 600 << 20  # of headers kept for later units
_PIECE: Final = re.compile(
    rb"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|([{}])"""
    rb"""|^[ \t]*\#[ \t]*(\w+)[ \t]*([<"][^>"\n]+|\w*)(?:\\\r?\n|[^\n])*""",
    re.DOTALL | re.MULTILINE,
)
_HARMLESS_PRAGMAS: Final = (b"once", b"GCC", b"clang", b"warning", b"region", b"endregion")
_FORCING_FLAGS: Final = ("-include", "-imacros", "-x", "-fmodule", "-I-")

Piece = tuple[bytes, bytes, bytes]  # a brace; or a directive, and its first word


class Parsed(NamedTuple):
    parsed: int
    files: Files  # those in the precompiled header


@final
class _Prefix:
    """The system headers that a unit is certain to include, at file scope."""

    def __init__(self, source: CompileUnit, pieces: dict[str, list[Piece]]) -> None:
        self.headers: dict[bytes, None] = {}
        self.macros: set[bytes] = set()  # patterns, for those that are set before the last of them
        self._pending: set[bytes] = set()
        self._folders = search_folders(source, PROJECT_FOLDER_FLAGS)
        self._pieces = pieces
        self._seen: set[str] = set()
        self._has_ended = False
        self._follow(source.path, is_certain=True)

    def _read(self, path: str) -> list[Piece]:
        if path not in self._pieces:
            with open(path, "rb") as file:
                self._pieces[path] = [it for it in _PIECE.findall(file.read()) if any(it)]
        return self._pieces[path]

    def _follow(self, path: str, is_certain: bool) -> None:
        self._seen.add(path)
        pieces = self._read(path)
        start = [piece[1:] for piece in pieces if piece[2] != b"once"][:2]
        guard = start[0][1] if start[1:] and start[0] == (b"ifndef", start[1][1]) else None
        braces, conditions = 0, -(guard is not None)
        for brace, directive, word in pieces:
            braces += (brace == b"{") - (brace == b"}")
            conditions += directive.startswith(b"if") - (directive == b"endif")
            if directive in (b"define", b"undef") and word != guard:
                # An `#undef` matters only to a header that has the `#define`.
                self._pending.add(word if directive == b"define" else rb"define\s+%s\b" % word)
            elif directive == b"pragma" and word not in _HARMLESS_PRAGMAS:
                self._has_ended = True
            elif directive == b"include":
                self._has_ended |= braces != 0 or word[:1] not in (b"<", b'"')
                self._include(path, word, is_certain and conditions <= 0)
            if self._has_ended:
                return

    def _include(self, includer: str, word: bytes, is_certain: bool) -> None:
        if self._has_ended:
            return
        beside = [os.path.dirname(includer)] if word[:1] == b'"' else []
        for folder in beside + self._folders:
            path = os.path.normpath(os.path.join(folder, os.fsdecode(word[1:])))
            if os.path.isfile(path):
                if path not in self._seen:
                    self._follow(path, is_certain)
                return
        if is_certain and word[1:] not in self.headers:
            self.headers[word[1:]] = None
            self.macros |= self._pending


@final
class HeaderStore:
    """In a folder of the scan's own, which its workers share."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._pieces: dict[str, list[Piece]] = {}

    def parse(self, index: int, source: CompileUnit) -> Parsed | None:
        if any(flag.startswith(_FORCING_FLAGS) for flag in source.arguments):
            return None
        try:
            prefix = _Prefix(source, self._pieces)
            command = source.arguments, source.directory, source.gcc_version
            name = digest(*command, sorted(prefix.headers)).hex()
            path = os.path.join(self._folder, name + digest(sorted(prefix.macros)).hex()[:8])
            if not prefix.headers:
                return None
            if not os.path.exists(f"{path}.files"):
                self._build(index, source, prefix, path)
            with open(f"{path}.files", "rb") as file:
                files = msgspec.msgpack.decode(file.read(), type=Files)
        except (OSError, UnicodeError, RecursionError):
            return None
        flags = [*source.arguments, "-include-pch", f"{path}.pch"]
        parsed = parse(index, source, flags) if files else None
        if parsed is not None and errors_of(parsed):
            api.disposeTranslationUnit(parsed)
            return None
        return None if parsed is None else Parsed(parsed, files)

    def _build(self, index: int, source: CompileUnit, prefix: _Prefix, path: str) -> None:
        """No files in its list mean that it cannot be used."""
        self._make_room()
        own = f"{path}.{os.getpid()}"
        with open(f"{own}.hpp", "wb") as file:
            file.writelines(b"#include <%s>\n" % header for header in prefix.headers)
        header = msgspec.structs.replace(source, path=f"{own}.hpp")
        parsed = parse(index, header, [*source.arguments, "-xc++-header"], _AS_HEADER)
        files: Files = {}
        if parsed is not None:
            is_usable = not errors_of(parsed) and not _mentions(parsed, prefix.macros)
            if is_usable and not api.saveTranslationUnit(parsed, os.fsencode(f"{path}.pch"), 0):
                files = files_of(parsed, source, {})
                del files[header.path]
            api.disposeTranslationUnit(parsed)
        with replacing(f"{path}.files") as file:
            file.write(msgspec.msgpack.encode(files))

    def _make_room(self) -> None:
        with contextlib.suppress(OSError), os.scandir(self._folder) as entries:
            kept = [(it.stat(), it.path) for it in entries if it.name.endswith(".pch")]
            total = 0
            for status, path in sorted(kept, key=lambda it: -it[0].st_mtime):
                total += status.st_size
                if total > _MOST_BYTES:
                    os.remove(path.removesuffix(".pch") + ".files")
                    os.remove(path)


def _mentions(parsed: int, macros: set[bytes]) -> bool:
    text = b"\n".join(
        [contents_of(parsed, file) for file in included_files(parsed)] if macros else []
    )
    return any(re.search(macro, text) for macro in macros)
