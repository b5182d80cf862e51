"""Finds the separate debug file of a stripped ELF file, where a debugger would look."""

import os
import zlib
from pathlib import Path
from typing import Any, Final

import lief

SYSTEM_FOLDER: Final = Path("/usr/lib/debug")
_NOTE_HEADER: Final = 16  # three words, and "GNU"


def _contents(binary: Any, name: str) -> bytes:
    return bytes(binary.get_section(name).content) if binary.has_section(name) else b""


def _build_id(binary: Any) -> str:
    return _contents(binary, ".note.gnu.build-id")[_NOTE_HEADER:].hex()


def bundle_of(path: str) -> str:
    """Where a Mach-O file has its DWARF."""
    return f"{path}.dSYM/Contents/Resources/DWARF/{os.path.basename(path)}"


def debug_file_of(path: str, binary: Any) -> tuple[str, Any] | None:
    """Its path, and the file as LIEF reads it. One of another build would give wrong names."""
    identity, link = _build_id(binary), _contents(binary, ".gnu_debuglink")
    folder = Path(path).resolve().parent
    places = [SYSTEM_FOLDER / ".build-id" / identity[:2] / f"{identity[2:]}.debug"]
    if name := os.path.basename(os.fsdecode(link.partition(b"\0")[0])):
        mirrored = SYSTEM_FOLDER / folder.relative_to(folder.anchor)
        places += [it / name for it in (folder, folder / ".debug", mirrored)]
    for place in places:
        is_readable = os.path.isfile(place) and os.access(place, os.R_OK)
        holder = lief.ELF.parse(str(place)) if is_readable and not place.samefile(path) else None
        if holder is None:
            continue
        if identity:
            is_same = _build_id(holder) == identity
        else:
            is_same = zlib.crc32(place.read_bytes()) == int.from_bytes(link[-4:], "little")
        if is_same:
            return str(place), holder
    return None
