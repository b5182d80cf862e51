"""What libclang must be told so that it reads a unit as the build's own compiler would."""

import contextlib
import functools
import itertools
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from importlib.resources import files
from typing import Final

from fold.frontends.clang.library import resource_folder
from fold.model.finding import CompileUnit

_OWN_HEADERS: Final = str(files("fold.frontends.clang") / "include")
_APPLE: Final = re.compile(r"apple|darwin|macos")
# For these, Clang knows where the headers are. For any other it would take this machine's.
_HOSTED: Final = re.compile(r"linux|windows|mingw|cygwin|wasi")
# Firmware defines functions of these names, which on ARM are Clang's own.
_NOT_BUILT_INTO_GCC: Final = "__dmb __dsb __isb __sev __sevl __wfe __wfi __yield"
_SECONDS: Final = 30


def target_of(flags: Sequence[str]) -> str:
    """Empty for this machine's own."""
    named = [
        following if flag == "-target" else flag.removeprefix("--target=")
        for flag, following in itertools.pairwise((*flags, ""))
        if flag == "-target" or flag.startswith("--target=")
    ]
    return named[-1] if named else ""


def implied_flags(source: CompileUnit) -> list[str]:
    """They go before the unit's own, which may overrule them."""
    flags, target = [], target_of(source.arguments)
    if not any(flag.startswith(("--sysroot", "-isysroot")) for flag in source.arguments):
        if sys.platform == "darwin" and (not target or _APPLE.search(target)):
            flags += ["-isysroot", apple_sdk()] if apple_sdk() else []
        elif target and not _HOSTED.search(target):
            flags.append("-nostdlibinc")
    if target and (resources := resource_folder()) and "-nostdinc" not in source.arguments:
        flags += "-idirafter", str(resources / "include")  # for some targets Clang forgets it
    if source.gcc_version:
        flags.append(f"-fgnuc-version={source.gcc_version}")
        if "linux" in (target or sys.platform):
            flags += "-isystem", os.path.join(_OWN_HEADERS, "gcc")
        if target.startswith(("arm", "thumb", "aarch64")):
            flags += (f"-D{name}={name}_" for name in _NOT_BUILT_INTO_GCC.split())
    if any(flag.startswith("-D_OPENMP=") for flag in source.arguments):
        flags += "-idirafter", os.path.join(_OWN_HEADERS, "openmp")
    return flags


@functools.cache
def apple_sdk() -> str:
    """macOS has no `/usr/include`. `xcrun` follows `SDKROOT` and `xcode-select`."""
    if sys.platform == "darwin":
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(
                ["xcrun", "--show-sdk-path"], capture_output=True, check=True, timeout=_SECONDS
            )
            return os.fsdecode(done.stdout).strip()
    return ""
