"""Source lines, for columns, excerpts and suppression comments."""

import codecs
import hashlib
import os
import re
from pathlib import Path
from typing import final

from fold.model.text import decode_text


def shown_path(path: str) -> str:
    """Relative to the working directory, with forward slashes."""
    try:
        return Path(os.path.relpath(path)).as_posix()
    except ValueError:
        return path  # on another drive


def file_digest(path: str) -> str:
    """SHA-256, or nothing if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


@final
class Sources:
    def __init__(self) -> None:
        self._files: dict[str, list[bytes]] = {}

    def _raw(self, path: str, line: int) -> bytes:
        if path not in self._files:
            self._files[path] = _read(path).splitlines()
        lines = self._files[path]
        return lines[line - 1] if 0 < line <= len(lines) else b""

    def line(self, path: str, line: int) -> str:
        return decode_text(self._raw(path, line))

    def column(self, path: str, line: int, byte_column: int) -> int:
        """Clang counts bytes, and a byte-order mark among them; editors count characters."""
        raw = self._raw(path, line)
        if raw.isascii():
            return max(byte_column, 1)
        return len(decode_text(raw[: max(byte_column - 1, 0)].removeprefix(codecs.BOM_UTF8))) + 1

    def lines_with(self, path: str, pattern: re.Pattern[bytes]) -> list[tuple[int, bytes]]:
        data = _read(path)
        lines = data.splitlines() if pattern.search(data) else []
        return [(number, line) for number, line in enumerate(lines, 1) if pattern.search(line)]


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes() if os.path.isfile(path) else b""
    except OSError:
        return b""  # it was there a moment ago; the finding still stands
