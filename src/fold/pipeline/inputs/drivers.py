"""The target and the system headers of a cross compiler."""

import fnmatch
import functools
import os
import re
import shutil
import subprocess
from typing import Final

from fold.model.errors import FoldError

_TRIPLE: Final = re.compile(
    r"((?:\w+-){0,3}\w+)-(?:gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-[\d.]+)?(?:-posix|-win32)?"
)
_SHAPING: Final = re.compile(r"-m\w.*|--?std=.*|-stdlib=.*|--(?:target|sysroot)=.*|-nostdinc.*")
_SHAPING_WITH_VALUE: Final = ("--sysroot", "-isysroot", "-target", "-arch")
_SEARCH_LIST: Final = re.compile(r"<\.\.\.> search starts here:\n(.*?)^End of", re.S | re.M)
_LIBRARY_PLACES: Final = ("{}", "lib/{}", "{}/libc/usr", "{}/sysroot/usr")
_SECONDS: Final = 30


def driver_flags(
    compiler: str, flags: list[str], language: str, directory: str, allowed: list[str]
) -> list[str]:
    """A compiler is run only if its absolute path matches one of the `allowed` patterns."""
    program = _located(os.path.join(directory, compiler) if os.sep in compiler else compiler)
    if program and any(fnmatch.fnmatch(program, pattern) for pattern in allowed):
        shaping = [
            flag
            for before, flag in zip(["", *flags], flags, strict=False)
            if before in _SHAPING_WITH_VALUE
            or flag in _SHAPING_WITH_VALUE
            or _SHAPING.fullmatch(flag)
        ]
        safe = tuple(flag for flag in shaping if not flag.startswith("@"))
        return list(_asked(program, safe, language))
    return list(_guessed(os.path.basename(compiler).removesuffix(".exe"), program))


@functools.cache
def _located(compiler: str) -> str:
    found = shutil.which(compiler)
    return os.path.abspath(found) if found else ""


@functools.cache
def _guessed(name: str, program: str) -> tuple[str, ...]:
    """From its name, and from where toolchains keep their C library."""
    named = _TRIPLE.fullmatch(name)
    if named is None or ("-" not in named[1] and named[1] not in ("avr", "msp430")):
        return ()
    triple = named[1]
    if triple.startswith(os.uname().machine) and "linux" in triple:
        return ()
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(program))) if program else "/usr"
    folders = [os.path.join(prefix, place.format(triple), "include") for place in _LIBRARY_PLACES]
    headers = [it for it in folders if os.path.isfile(os.path.join(it, "stdio.h"))][:1]
    return f"--target={triple}", *(word for it in headers for word in ("-idirafter", it))


@functools.cache
def _asked(program: str, flags: tuple[str, ...], language: str) -> tuple[str, ...]:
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
    listed, target = (
        _SEARCH_LIST.search(done.stderr),
        re.search(r"^Target: (\S+)", done.stderr, re.M),
    )
    if listed is None or target is None:
        said = "".join(done.stderr.strip().splitlines()[-1:])
        raise FoldError(f"{program} did not list its headers ({said}); {remedy}")
    folders = [os.path.normpath(line.strip()) for line in listed[1].splitlines()]
    # A compiler's own headers use its own builtins, so Clang's take their place.
    library = [
        it
        for it in folders
        if os.path.isdir(it) and not re.search(r"/(?:gcc[\w-]*|clang)/.*/include(?:-fixed)?$", it)
    ]
    # The C++ library wraps Clang's headers, and those wrap the C library's.
    searched = [("-isystem" if "/c++/" in f"{it}/" else "-idirafter", it) for it in library]
    return f"--target={target[1]}", "-nostdlibinc", *(word for pair in searched for word in pair)
