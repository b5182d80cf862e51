"""The target, the defaults and the system headers of the compiler that a database names."""

import fnmatch
import functools
import glob
import os
import platform
import re
import shutil
import subprocess
from typing import Final, NamedTuple

from fold.frontends.clang.toolchain import target_of
from fold.model.errors import FoldError
from fold.pipeline.inputs import gcc

_TRIPLE: Final = re.compile(
    r"((?:[\w.]+-){0,3}[\w.]+)-(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-[\d.]+)?(?:-posix|-win32)?"
)
# So that a wrapper such as `my-own-gcc` names no target.
_SYSTEM: Final = re.compile(
    r"-(?:elf|eabi|none|unknown|linux|w64|mingw|apple|\w+bsd|rtems|wrs|nto|pc)|^(?:avr|msp430)$"
)
_ARM_COMPILERS: Final = ("armcc", "armcl", "iccarm", "tiarmclang")
# For chips that Clang has no target for. Their name stands for it, and Clang refuses that.
_OTHER_COMPILERS: Final = re.compile(
    r"(sdcc|xc8|xc16|xc32|cl2000|cl6x|icc(?:8051|rl78|rx|stm8)|cc(?:rh|rl|rx))(?:-g?cc|-g\+\+)?"
)
_SHAPING: Final = re.compile(r"-m\w.*|--?std=.*|-stdlib=.*|--(?:target|sysroot)=.*|-nostdinc.*")
_SHAPING_WITH_VALUE: Final = ("--sysroot", "-isysroot", "-target", "-arch")
_SEARCH_LIST: Final = re.compile(r"<\.\.\.> search starts here:\n(.*?)^End of", re.S | re.M)
_LIBRARY_PLACES: Final = ("{}", "lib/{}", "{}/libc/usr", "{}/sysroot/usr", "lib/picolibc/{}")
_SECONDS: Final = 30


class Driver(NamedTuple):
    target: str = ""  # empty for this machine's own
    headers: tuple[str, ...] = ()  # flags
    gcc_version: str = ""


def program_name(word: str) -> str:
    return re.split(r"[/\\]", word)[-1].lower().removesuffix(".exe")


def with_driver(
    compiler: str, flags: list[str], language: str, directory: str, allowed: list[str]
) -> tuple[list[str], str]:
    """The flags with those that the compiler implies, and its version if it is GCC.

    A compiler is run only if its absolute path matches one of the `allowed` patterns.
    """
    name = program_name(compiler)
    program = _located(os.path.join(directory, compiler) if os.path.dirname(compiler) else compiler)
    if program and any(fnmatch.fnmatch(program, pattern) for pattern in allowed):
        shaping = [
            flag
            for before, flag in zip(["", *flags], flags, strict=False)
            if before in _SHAPING_WITH_VALUE
            or flag in _SHAPING_WITH_VALUE
            or _SHAPING.fullmatch(flag)
        ]
        safe = tuple(flag for flag in shaping if not flag.startswith("@"))
        driver = _asked(program, safe, language)
    else:
        driver = _guessed(name, program, language, target_of(flags))
    target = _as_clang_spells_it(driver.target, flags)
    defaults = [f"--target={target}"] if target and not target_of(flags) else []
    if driver.gcc_version or gcc.is_gcc(name):
        defaults += gcc.default_standard(driver.gcc_version, language, flags)
        defaults += gcc.default_types(target, flags)
    has_own_headers = "-nostdinc" in flags
    return [*defaults, *flags, *(() if has_own_headers else driver.headers)], driver.gcc_version


def _as_clang_spells_it(target: str, flags: list[str]) -> str:
    """One GCC serves both widths of RISC-V, whatever its name says."""
    widths = [flag[9:11] for flag in flags if flag.startswith(("-march=rv32", "-march=rv64"))]
    target = re.sub(r"^riscv-", "riscv32-", target)
    return re.sub(r"^riscv\d+", f"riscv{widths[-1]}", target) if widths else target


@functools.cache
def _located(compiler: str) -> str:
    found = shutil.which(compiler)
    return os.path.abspath(found) if found else ""


def _named_target(name: str) -> str:
    if other := _OTHER_COMPILERS.fullmatch(name):
        return other[1]
    named = _TRIPLE.fullmatch(name)
    if named is None or not _SYSTEM.search(named[1]):
        return "arm-none-eabi" if name in _ARM_COMPILERS else ""
    is_own = named[1].startswith(platform.machine()) and platform.system().lower() in named[1]
    return "" if is_own else named[1]


@functools.cache
def _guessed(name: str, program: str, language: str, given_target: str) -> Driver:
    """From its name, and from where toolchains keep their libraries."""
    target, version = given_target or _named_target(name), gcc.version_of(name, program)
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(program))) if program else "/usr"
    starts = [prefix, "/usr"] if "clang" in name else [prefix]  # Clang brings no library
    places = [place.format(target) for place in _LIBRARY_PLACES]
    folders = [os.path.join(start, place, "include") for start in starts for place in places]
    found = [it for it in folders if target and os.path.isfile(os.path.join(it, "stdio.h"))][:1]
    if found and language != "c":
        for library in sorted(glob.glob(os.path.join(glob.escape(found[0]), "c++", "*")))[-1:]:
            found[:0] = library, os.path.join(library, target), os.path.join(library, "backward")
    return Driver(target, _header_flags(found), version)


def _header_flags(folders: list[str]) -> tuple[str, ...]:
    """The C++ library wraps Clang's headers, and those wrap the C library's."""
    pairs = [("-isystem" if "c++" in it.split(os.sep) else "-idirafter", it) for it in folders]
    return tuple(word for pair in pairs if os.path.isdir(pair[1]) for word in pair)


@functools.cache
def _asked(program: str, flags: tuple[str, ...], language: str) -> Driver:
    remedy = "leave it out of --query-driver"
    try:
        done = subprocess.run(
            [program, *flags, "-E", "-v", "-x", language, "-"],
            input="",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            cwd=os.sep,
            env=os.environ | {"LC_ALL": "C"},
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FoldError(f"cannot ask {program} for its headers: {error}; {remedy}") from error
    listed, target, version = (
        _SEARCH_LIST.search(done.stderr),
        re.search(r"^Target: (\S+)", done.stderr, re.M),
        re.search(r"^gcc version (\d+(?:\.\d+){0,2})", done.stderr, re.M),
    )
    if listed is None or target is None:
        said = "".join(done.stderr.strip().splitlines()[-1:])
        raise FoldError(f"{program} did not list its headers ({said}); {remedy}")
    folders = [os.path.normpath(line.strip()) for line in listed[1].splitlines()]
    # A compiler's own headers use its own builtins, so Clang's take their place.
    own = re.compile(r"/(?:gcc[\w-]*|clang)/[^/]+/(?:[^/]+/)?include(?:-fixed)?$")
    library = [it for it in folders if not own.search(it.replace(os.sep, "/"))]
    headers = "-nostdlibinc", *_header_flags(library)
    return Driver(target[1], headers, version[1] if version else "")
