"""Reads `compile_commands.json` into the flags that libclang needs."""

import itertools
import json
import os
import re
import shlex
from pathlib import Path
from typing import Final

from fold.model.errors import FoldError
from fold.model.finding import CompileUnit
from fold.model.text import decode_text

DATABASE_NAME: Final = "compile_commands.json"
C_SUFFIXES: Final = frozenset({".c"})
CXX_SUFFIXES: Final = frozenset({".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CPP"})
SOURCE_SUFFIXES: Final = C_SUFFIXES | CXX_SUFFIXES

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
# Only flags that change what the source means are kept. So nothing that writes a file, loads a
# plugin or belongs to another compiler ever reaches libclang.
_WITH_VALUE: Final = frozenset(
    "-I -D -U -x -isystem -iquote -idirafter -include -imacros -isysroot --sysroot -target "  # noqa: SIM905
    "-iframework -F -arch".split()
)
_DROPPED_WITH_VALUE: Final = frozenset(
    "-o -MF -MT -MQ -MJ -include-pch -Xlinker -Xassembler --param -mllvm -L -l".split()  # noqa: SIM905
)
_KEPT: Final = re.compile(
    r"-(?:[IDUF]|x|isystem|iquote|idirafter|isysroot|-sysroot=|-?std=|stdlib=|-target=).+"
    r"|-(?:ansi|pthread|nostdinc|nostdinc\+\+|trigraphs|undef|m32|m64|mx32|mthumb)"
    r"|-m(?:arch|cpu|abi|fpu|float-abi)=.+|-m(?:no-)?(?:sse|ssse|avx|bmi|aes|pclmul|popcnt|fma|sha|f16c|lzcnt).*"
    r"|-f(?:no-)?(?:(?:un)?signed-char|short-enums|short-wchar|ms-extensions|ms-compatibility|exceptions"
    r"|rtti|builtin|char8_t|blocks|declspec|gnu89-inline|gnu-keywords|operator-names|sized-deallocation"
    r"|pack-struct.*|freestanding|coroutines|access-control|PIC|pic)"
)
_TRIPLE: Final = re.compile(
    r"((?:\w+-){1,3}\w+)-(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-[\d.]+)?"
)
_TARGET_FOLDER: Final = re.compile(r"([^/]+)\.(?:dir|p)/")  # CMake's and Meson's
_DEEPEST_RESPONSE: Final = 8


def find_database(folder: Path) -> Path | None:
    for pattern in _BUILD_FOLDERS:
        found = sorted(folder.glob(f"{pattern}/{DATABASE_NAME}".lstrip("/")))
        if found:
            return found[0]
    return None


def read_database(path: Path) -> list[CompileUnit]:
    """The first entry of each C or C++ file."""
    remedy = "generate it again, for example with `cmake -DCMAKE_EXPORT_COMPILE_COMMANDS=ON`"
    try:
        entries = json.loads(decode_text(path.read_bytes()))
    except OSError as error:
        raise FoldError(f"cannot read {path}: {error.strerror}; check --compile-db") from error
    except ValueError as error:
        raise FoldError(f"{path} is not valid JSON ({error}); {remedy}") from error
    if not isinstance(entries, list) or not entries:
        raise FoldError(f"{path} holds no list of compile commands; {remedy}")
    units: dict[str, CompileUnit] = {}
    for number, entry in enumerate(entries, 1):
        try:
            unit = _read_entry(entry, path.absolute().parent)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            problem = f"lacks {error}" if isinstance(error, KeyError) else f"is malformed ({error})"
            raise FoldError(f"entry {number} of {path} {problem}; {remedy}") from error
        if unit is not None:
            units.setdefault(unit.path, unit)
    if not units:
        raise FoldError(f"{path} has no entry for a C or C++ file; {remedy}")
    return list(units.values())


def _read_entry(entry: dict[str, object], home: Path) -> CompileUnit | None:
    directory = os.path.normpath(os.path.join(home, _text(entry.get("directory", "."))))
    path = os.path.normpath(os.path.join(directory, _text(entry["file"])))
    words = entry["arguments"] if "arguments" in entry else shlex.split(_text(entry["command"]))
    if not isinstance(words, list) or not words:
        raise ValueError("its command is empty or not a list")
    words = _expand_responses([_text(word) for word in words], directory, _DEEPEST_RESPONSE)
    while len(words) > 1 and (Path(words[0]).stem in _WRAPPERS or re.match(r"\w+=", words[0])):
        words.pop(0)
    compiler = os.path.basename(words[0])
    flags = _meaningful(words[1:], directory)
    language = next((b for a, b in itertools.pairwise(flags) if a == "-x"), "")
    language = language or next((flag[2:] for flag in flags if flag.startswith("-x")), "")
    suffix = os.path.splitext(path)[1]
    if language not in ("c", "c++") and (language or suffix not in SOURCE_SUFFIXES):
        return None
    if "++" in compiler and suffix in C_SUFFIXES and not language:
        flags = ["-x", "c++", *flags]
    triple = _TRIPLE.fullmatch(compiler)
    if triple and not triple[1].startswith(os.uname().machine if hasattr(os, "uname") else "?"):
        flags = [f"--target={triple[1]}", *flags]
    output = next((b for a, b in itertools.pairwise(words) if a == "-o"), "")
    target = _TARGET_FOLDER.search(_text(entry.get("output", output)))
    return CompileUnit(path, directory, tuple(flags), target[1] if target else "")


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} is not a string")
    return value


def _expand_responses(words: list[str], directory: str, depth: int) -> list[str]:
    """A response file that the build has yet to write is left out; missing headers will show."""
    expanded: list[str] = []
    for word in words:
        response = Path(directory, word[1:])
        if not word.startswith("@"):
            expanded.append(word)
        elif depth and response.is_file():
            inner = shlex.split(decode_text(response.read_bytes()))
            expanded += _expand_responses(inner, directory, depth - 1)
    return expanded


def _meaningful(words: list[str], directory: str) -> list[str]:
    unwrapped: list[str] = []
    for word in words:
        if word.startswith("-Wp,"):
            unwrapped += word.split(",")[1:]
        elif word not in ("-Xclang", "-Xpreprocessor"):
            unwrapped.append(word)
    flags: list[str] = []
    remaining = iter(unwrapped)
    for word in remaining:
        if word in _DROPPED_WITH_VALUE:
            next(remaining, None)
        elif word == "-include":
            flags += _forced_include(next(remaining, ""), directory)
        elif word in _WITH_VALUE:
            flags += (word, next(remaining, ""))
        elif _KEPT.fullmatch(word):
            flags.append(word)
    return flags


def _forced_include(header: str, directory: str) -> list[str]:
    """Clang's driver would pick up another compiler's precompiled form of the header."""
    is_precompiled = any(Path(directory, header + suffix).exists() for suffix in (".gch", ".pch"))
    return ["-Xclang", "-include", "-Xclang", header] if is_precompiled else ["-include", header]
