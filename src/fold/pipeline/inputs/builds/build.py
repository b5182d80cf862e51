"""What is known of a build, whichever tool it is for."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from msgspec import Struct, field

from fold.model.paths import LARGEST_FILE
from fold.model.text import decode_text
from fold.system.sources import read_bytes

_DEFINITION: Final = re.compile(r"[A-Za-z_]\w*(?:=(?:(?!\$[<{(])[^\n\0])*)?", re.ASCII)


class Build(Struct):
    """Paths are absolute, but for those of `headers`, which start at the build folder."""

    macros: list[str] = field(default_factory=list)  # as flags, for a source that no target lists
    macros_by_source: dict[str, list[str]] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)  # that configuring would write
    elsewhere: set[str] = field(default_factory=set)  # files and folders for other systems only


def as_flags(definitions: Iterable[str]) -> list[str]:
    """Of `NAME` or `NAME=VALUE`. One that only running the build would give a value is dropped."""
    valid = filter(_DEFINITION.fullmatch, (it.removeprefix("-D") for it in definitions))
    return [f"-D{it}" for it in dict.fromkeys(valid) if it.partition("=")[0] != "NDEBUG"]


def is_below(root: str, path: str) -> bool:
    return "\0" not in path and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def text_below(root: str, path: str) -> str:
    """Empty unless it is a plain file of the project."""
    is_own = is_below(root, path) and os.path.isfile(path)
    if not is_own or os.path.getsize(path) > LARGEST_FILE:
        return ""
    return decode_text(read_bytes(path)).replace("\r\n", "\n").replace("\0", "")
