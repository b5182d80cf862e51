"""Tells a compiled program from other files, without any of the lane's libraries."""

from pathlib import Path
from typing import Final

_MACH_O: Final = (
    b"\xcf\xfa\xed\xfe",
    b"\xce\xfa\xed\xfe",
    b"\xfe\xed\xfa\xcf",
    b"\xfe\xed\xfa\xce",
)
_UNIVERSAL: Final = b"\xca\xfe\xba\xbe"
_MOST_SLICES: Final = 20  # a Java class starts alike, and has its version here


def format_of(head: bytes) -> str:
    if head.startswith(b"\x7fELF"):
        return "ELF"
    if head.startswith(b"MZ") and b"\0" in head:
        return "PE"
    is_universal = head.startswith(_UNIVERSAL) and int.from_bytes(head[4:8]) <= _MOST_SLICES
    return "Mach-O" if is_universal or head.startswith(_MACH_O) else ""


def is_compiled_file(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return bool(format_of(file.read(64)))
    except OSError:
        return False
