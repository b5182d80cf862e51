"""Reads `compile_commands.json` into the flags that libclang needs."""

import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final, NamedTuple

from fold.model.errors import FoldError
from fold.model.finding import CompileUnit
from fold.model.paths import C_SUFFIXES, SOURCE_SUFFIXES, suffix_of
from fold.model.text import decode_text
from fold.pipeline.inputs.drivers import program_name, with_driver
from fold.pipeline.inputs.flags import (
    from_cl,
    macros_of,
    meaningful,
    split_command,
    with_paths,
    without_foreign_precompiled,
)
from fold.pipeline.inputs.relocation import Move, find_moves, is_windows_path, joined, moved
from fold.system.documents import open_document

DATABASE_NAME: Final = "compile_commands.json"
_BUILD_FOLDERS: Final = (
    "",
    "build",
    "builddir",
    "_build",
    "out",
    "cmake-build-*",
    "build-*",
    "build/*",
    "out/*",
    "out/build/*",
)
_WRAPPERS: Final = frozenset({"ccache", "sccache", "distcc", "icecc", "buildcache", "env", "time"})
_TARGET_FOLDER: Final = re.compile(r"([^/\\]+)\.(?:dir|p)[/\\]")  # CMake's and Meson's
_UNITY_FILE: Final = re.compile(r".*/Unity/unity_[^/]*|.*-unity\d*\.\w+")  # the same two
_MEMBER: Final = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
_DEEPEST_RESPONSE: Final = 8
_MOST_WORDS: Final = 100_000
_REMEDY: Final = "generate it again, for example with `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`"


class _Entry(NamedTuple):
    """With its paths as they were when it was written."""

    directory: str
    path: str
    words: list[str]
    output: str
    on_windows: bool


def find_database(folder: Path) -> Path | None:
    for pattern in _BUILD_FOLDERS:
        found = sorted(folder.glob(f"{pattern}/{DATABASE_NAME}".lstrip("/")))
        if found:
            return found[0]
    return None


def read_database(path: Path, allowed_drivers: list[str]) -> list[CompileUnit]:
    """The C and C++ entries. A file has one for each set of macros that it is compiled with."""
    document, home = open_document(path, "check --compile-db"), path.absolute().parent
    listed = document.content(_REMEDY)
    if not isinstance(listed, list) or not listed:
        raise FoldError(f"{path} holds no list of compile commands; {_REMEDY}")
    entries: list[_Entry] = []
    units: dict[object, CompileUnit] = {}
    number = 0
    try:
        for number, entry in enumerate(listed):  # noqa: B007
            entries.append(_read_entry(entry, home))
        moves = find_moves(home, [it.directory for it in entries], [it.path for it in entries])
        for number, entry in enumerate(entries):  # noqa: B007
            for unit in _units_of(entry, moves, allowed_drivers):
                units.setdefault((unit.path, macros_of(unit.arguments)), unit)
    except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
        problem = f"lacks {error}" if isinstance(error, KeyError) else f"is malformed ({error})"
        raise document.error(f"[{number}]", f"this entry {problem}; {_REMEDY}") from error
    if not units:
        raise FoldError(f"{path} has no entry for a C or C++ file; {_REMEDY}")
    return list(units.values())


def _read_entry(entry: dict[str, Any], home: Path) -> _Entry:
    written, file = _path(entry.get("directory", ".")), _path(entry["file"])
    on_windows = is_windows_path(written) or is_windows_path(file)
    if "arguments" in entry:
        words = entry["arguments"]
    else:
        on_windows |= bool(re.match(r'(?:"[^"]*|\S*)\.exe\b', _text(entry["command"]), re.I))
        words = split_command(entry["command"], on_windows)
    if not isinstance(words, list) or not words:
        raise ValueError("its command is empty or not a list")
    directory, output = joined(str(home), written), _text(entry.get("output", ""))
    return _Entry(directory, joined(directory, file), list(map(_text, words)), output, on_windows)


def _text(value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise TypeError(f"{value!r} is not a string")
    os.fsencode(value)  # JSON can spell half of a surrogate pair, which no program can be given
    return value


def _path(value: object) -> str:
    path = _text(value)
    if any(character < " " for character in path):
        raise ValueError(f"a single backslash starts an escape in {path!r}")
    return path


def _units_of(entry: _Entry, moves: list[Move], allowed_drivers: list[str]) -> list[CompileUnit]:
    def place(path: str) -> str:
        return moved(joined(entry.directory, path), moves)

    directory, path = place("."), place(entry.path)
    words = _expand_responses(entry.words, place, entry.on_windows, _DEEPEST_RESPONSE)
    while len(words) > 1 and (program_name(words[0]) in _WRAPPERS or re.match(r"\w+=", words[0])):
        words.pop(0)
    compiler = program_name(words[0]) if words else ""
    is_cl = re.fullmatch(r"(?:clang-)?cl(?:-\d+)?", compiler) or "--driver-mode=cl" in words
    flags = meaningful(from_cl(words[1:]) if is_cl else words[1:])
    if moves or entry.on_windows:
        flags = with_paths(flags, place)
    language = next((b for a, b in itertools.pairwise(flags) if a == "-x"), "")
    language = language or next((flag[2:] for flag in flags if flag.startswith("-x")), "")
    suffix = suffix_of(path)
    if language not in ("c", "c++", "c++-module") and (language or suffix not in SOURCE_SUFFIXES):
        return []
    if "++" in compiler and suffix in C_SUFFIXES and not language:
        language, flags = "c++", ["-x", "c++", *flags]
    language = language or ("c" if suffix in C_SUFFIXES else "c++")
    flags, version = without_foreign_precompiled(flags, directory), ""
    if not is_cl:
        flags, version = with_driver(words[0], flags, language, directory, allowed_drivers)
    target = _TARGET_FOLDER.search(entry.output or " ".join(_outputs(words)))
    if not os.path.isdir(directory):  # such as a subfolder that the build has yet to make
        flags, directory = with_paths(flags, place) if not moves else flags, os.path.dirname(path)
    return [
        CompileUnit(member, directory, tuple(flags), target[1] if target else "", version)
        for member in _members(path, entry.path, moves)
    ]


def _outputs(words: list[str]) -> list[str]:
    return [b for a, b in itertools.pairwise(words) if a == "-o" or b[1:3] == "Fo"]


def _members(path: str, old_path: str, moves: list[Move]) -> list[str]:
    """A unity file that the build system made only bundles sources that also compile alone."""
    if not _UNITY_FILE.fullmatch(path) or not os.path.isfile(path):
        return [path]
    names = _MEMBER.findall(decode_text(Path(path).read_bytes()))
    members = [moved(joined(os.path.dirname(old_path), name), moves) for name in names]
    return members if members and all(map(os.path.isfile, members)) else [path]


def _expand_responses(
    words: list[str], place: Callable[[str], str], on_windows: bool, depth: int
) -> list[str]:
    """A response file that the build has yet to write is left out; missing headers will show."""
    expanded: list[str] = []
    for word in words:
        if not word.startswith("@"):
            expanded.append(word)
        elif depth and os.path.isfile(response := place(word[1:])):
            inner = split_command(decode_text(Path(response).read_bytes()), on_windows)
            inner = list(map(_text, inner))
            expanded += _expand_responses(inner, place, on_windows, depth - 1)
            if len(expanded) > _MOST_WORDS:
                raise ValueError("its response files include each other without end")
    return expanded
