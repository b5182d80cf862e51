"""Compile commands, reduced to the flags that change what the source means.

So nothing that writes a file, loads a plugin or belongs to another compiler ever reaches libclang.
"""

import itertools
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Final

from fold.model import text

_WITH_PATH: Final = (
    *("-I", "-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot", "-iframework", "-F"),
)
_FORCING: Final = ("-include", "-imacros")  # their file may also lie in an include folder
_WITH_VALUE: Final = frozenset({*_WITH_PATH, *_FORCING, "-D", "-U", "-x", "-target", "-arch"})
_DROPPED_WITH_VALUE: Final = text.words(
    "-o -MF -MT -MQ -MJ -include-pch -Xlinker -Xassembler --param -mllvm -L -l"
)
_KEPT: Final = re.compile(
    r"-(?:[IDUF]|x|isystem|iquote|idirafter|isysroot|-sysroot=|-?std=|stdlib=|-target=).+"
    r"|-(?:ansi|pthread|nostdinc|nostdinc\+\+|nostdlibinc|trigraphs|undef|E[BL])"
    r"|-m(?:16|31|32|64|x32|thumb|arm|cmse|big-endian|little-endian|int8|short|large|ms-bitfields"
    r"|align-double|long-double-\d+|(?:long-)?double=\d+)|-f(?:sso-struct=.+|plan9-extensions)"
    r"|-m(?:arch|cpu|mcu|abi|fpu|float-abi)=.+|-m(?:no-)?(?:sse|ssse|avx|bmi|aes|pclmul|popcnt|fma|sha|f16c|lzcnt).*"
    r"|-f(?:no-)?(?:(?:un)?signed-char|short-enums|short-wchar|ms-extensions|ms-compatibility|exceptions"
    r"|rtti|builtin|char8_t|blocks|declspec|gnu89-inline|gnu-keywords|operator-names|sized-deallocation"
    r"|pack-struct.*|freestanding|coroutines|access-control|PIC|pic|wrapv|strict-overflow)"
)
_JOINED_PATH: Final = re.compile(r"(-I|-F|-isystem|-iquote|-idirafter|-isysroot|--sysroot=)(.+)")
_JOINED_FILE: Final = re.compile(r"-(?:-(include|imacros)=|(include|imacros)(?!-pch$))(.+)")
_LONG_NAMES: Final = {"--include": "-include", "--imacros": "-imacros"}
_PREFIXED: Final = {"-iwithprefix": "-idirafter", "-iwithprefixbefore": "-I"}
# libclang hides the code under an OpenMP pragma. Without the flag it is read as one thread runs it.
_OPENMP: Final = "-D_OPENMP=201511"

# Microsoft's options that take a value, joined or as the next word, and those that stand alone.
_CL_WITH_VALUE: Final = {
    "I": "-I",
    "D": "-D",
    "U": "-U",
    "FI": "-include",
    "external:I": "-isystem",
    "imsvc": "-isystem",
}
_CL_ALONE: Final = {
    "TP": ("-x", "c++"),
    "TC": ("-x", "c"),
    "J": ("-funsigned-char",),
    "GR-": ("-fno-rtti",),
    "std:c++latest": ("-std=c++23",),
    "std:clatest": ("-std=c23",),
    "arch:AVX": ("-mavx",),
    "arch:AVX2": ("-mavx2",),
    "X": ("-nostdinc",),
    "openmp": ("-fopenmp",),
}
_WINDOWS_PIECE: Final = re.compile(r'(\\*)"|(\s)|(\\+|[^\s"\\]+)')


def split_command(command: str, on_windows: bool) -> list[str]:
    """On Windows a backslash is a plain character, except before a quote."""
    if not on_windows:
        return shlex.split(command)
    words, is_quoted = [""], False
    for slashes, space, plain in _WINDOWS_PIECE.findall(command):
        if space and not is_quoted:
            words.append("")
        elif space or plain:
            words[-1] += space or plain
        else:
            words[-1] += slashes[: len(slashes) // 2] + '"' * (len(slashes) % 2)
            is_quoted ^= len(slashes) % 2 == 0
    return [word for word in words if word]


def from_cl(words: list[str]) -> list[str]:
    """The options of `cl.exe` and `clang-cl`, as Clang's own."""
    flags = ["-fms-extensions"]
    remaining = iter(words)
    for word in remaining:
        option = word[1:] if word[:1] in "/-" else ""
        name = next((name for name in _CL_WITH_VALUE if option.startswith(name)), None)
        if word in ("--", "/link", "-link"):
            break
        if option in _CL_ALONE:
            flags += _CL_ALONE[option]
        elif name is not None:
            value = option.removeprefix(name) or next(remaining, "")
            flags += _CL_WITH_VALUE[name], re.sub(r"^(\w+)#", r"\1=", value)
        elif found := re.fullmatch(r"std:(c(?:\+\+)?\d+)(?:preview)?", option):
            flags.append(f"-std={found[1]}")
        elif found := re.fullmatch(r"Zp(\d*)", option):
            flags.append(f"-fpack-struct={found[1] or 1}")
        elif option.startswith("clang:") or word.startswith(("--target=", "-m32", "-m64")):
            flags.append(option.removeprefix("clang:") if "clang:" in option else word)
    return flags


def respelt(words: list[str]) -> list[str]:
    """GCC has several spellings for some flags. Each gets the one that Fold reads."""
    flags: list[str] = []
    remaining, prefix = iter(words), ""
    for word in remaining:
        if word in _WITH_VALUE or word in _DROPPED_WITH_VALUE or word in _LONG_NAMES:
            flags += _LONG_NAMES.get(word, word), *itertools.islice(remaining, 1)
        elif word == "--std" or word.startswith("--std="):
            flags.append(f"-std={word[6:] or next(remaining, '')}")
        elif joined := _JOINED_FILE.fullmatch(word):
            flags += f"-{joined[1] or joined[2]}", joined[3]
        elif word.startswith("-iprefix"):
            prefix = word.removeprefix("-iprefix") or next(remaining, "")
        elif name := max(filter(word.startswith, _PREFIXED), key=len, default=""):
            flags += _PREFIXED[name], prefix + (word.removeprefix(name) or next(remaining, ""))
        else:
            flags.append(_OPENMP if word.partition("=")[0] == "-fopenmp" else word)
    return flags


def meaningful(words: list[str]) -> list[str]:
    unwrapped: list[str] = []
    for word in words:
        if word.startswith("-Wp,"):
            unwrapped += word.split(",")[1:]
        elif word not in ("-Xclang", "-Xpreprocessor"):
            unwrapped.append(word)
    flags: list[str] = []
    remaining = iter(respelt(unwrapped))
    for word in remaining:
        if word in _DROPPED_WITH_VALUE:
            next(remaining, None)
        elif word in _WITH_VALUE:
            # Such a value could become a flag, or a file of flags, if an earlier word is dropped.
            value = next(remaining, "")
            flags += () if value[:1] in ("", "-", "@") else (word, value)
        elif _KEPT.fullmatch(word):
            flags.append(word)
    return flags


def _pairs(flags: list[str]) -> Iterator[tuple[str, ...]]:
    remaining = iter(flags)
    for flag in remaining:
        if joined := _JOINED_PATH.fullmatch(flag):
            yield joined[1].rstrip("="), joined[2]
        else:
            yield (flag, next(remaining, "")) if flag in _WITH_VALUE else (flag,)


def with_paths(flags: list[str], place: Callable[[str], str]) -> list[str]:
    """`place` gives the path that stands for each one."""
    found: list[str] = []
    for flag, *value in _pairs(flags):
        is_folder = flag in _WITH_PATH and not value[0].startswith("=")  # `=` means the sysroot
        is_file = flag in _FORCING and os.path.exists(place(value[0]))
        found += (flag, place(value[0])) if is_folder or is_file else (flag, *value)
    return found


def without_foreign_precompiled(flags: list[str], directory: str) -> list[str]:
    """Clang's driver would pick up another compiler's precompiled form of a forced header."""
    found: list[str] = []
    for flag, value in zip(["", *flags], flags, strict=False):
        if flag == "-include" and any(
            Path(directory, value + s).exists() for s in (".gch", ".pch")
        ):
            found[-1:] = "-Xclang", flag, "-Xclang"
        found.append(value)
    return found


def macros_of(flags: Sequence[str]) -> tuple[str, ...]:
    """The flags that set macros, in one spelling and order."""
    spelt = ("".join(pair) for pair in _pairs(list(flags)))
    return tuple(sorted({it for it in spelt if it.startswith(("-D", "-U"))} - {"-DNDEBUG"}))
