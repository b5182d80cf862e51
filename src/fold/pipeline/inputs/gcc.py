"""What GCC takes for granted and Clang does not, as flags."""

import glob
import os
import re
from collections.abc import Sequence
from typing import Final

_NAME: Final = re.compile(r"(?:(.+)-)?(?:gcc|g\+\+)(?:-(\d[\d.]*))?(?:-posix|-win32)?(?:\.exe)?")
# The first version with each default standard. `gnu2x` is C23 to older compilers too.
_STANDARDS: Final = {
    "c": ((15, "gnu2x"), (8, ""), (5, "gnu11"), (0, "gnu89")),
    "c++": ((16, "gnu++20"), (11, ""), (6, "gnu++14"), (0, "gnu++98")),
}
_BARE_ARM: Final = re.compile(r"(?:arm|thumb)\w*-(?!.*(?:linux|bsd)).*eabi(?:hf)?")
_BARE_RISCV: Final = re.compile(r"riscv32-.*(?:elf|embed)")
# Without an operating system `int32_t` is a `long`, on which overloads and formats depend.
_BARE_TYPES: Final = {
    "INT32": "long",
    "INT_LEAST32": "long",
    "INT_FAST8": "int",
    "INT_FAST16": "int",
}


def is_gcc(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def version_of(name: str, program: str) -> str:
    """From its name, or from the folder of its own files. Empty if it is not known to be GCC."""
    real = os.path.realpath(program) if program else name
    named = _NAME.fullmatch(os.path.basename(real)) or _NAME.fullmatch(name)
    if named is None or "clang" in os.path.basename(real):
        return ""
    prefix = glob.escape(os.path.dirname(os.path.dirname(real)))
    pattern = os.path.join(prefix, "lib*", "gcc*", named[1] or "*", f"{named[2] or '[0-9]'}*")
    found = map(os.path.basename, glob.glob(pattern) if program else ())
    versions = [it[0] for name in found if (it := re.match(r"\d+(?:\.\d+){0,2}", name))]
    return max(versions, key=_major, default=(named[2] or "").strip("."))


def _major(version: str) -> int:
    return int(version.partition(".")[0])


def default_standard(version: str, language: str, flags: Sequence[str]) -> list[str]:
    if not version or any(flag.startswith(("-std=", "-ansi")) for flag in flags):
        return []
    standards = _STANDARDS["c" if language == "c" else "c++"]
    standard = next(name for first, name in standards if _major(version) >= first)
    return [f"-std={standard}"] if standard else []


def default_types(target: str, flags: Sequence[str]) -> list[str]:
    is_arm = bool(_BARE_ARM.fullmatch(target))
    if not (is_arm or _BARE_RISCV.fullmatch(target)):
        return []
    found = ["-fshort-enums"] if is_arm and "-mabi=aapcs-linux" not in flags else []
    for name, kind in _BARE_TYPES.items():
        found += f"-D__{name}_TYPE__={kind}", f"-D__U{name}_TYPE__=unsigned {kind}"
    return found
