"""Source lines, for columns, excerpts and suppression comments."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import final

from fold.model.paths import is_binary
from fold.model.text import decode, decode_text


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
    def __init__(self, folder: str = "", digests: Mapping[str, str] | None = None) -> None:
        """A file that no longer has its digest counts as empty: its lines would be wrong ones."""
        self._files: dict[str, list[bytes]] = {}
        self._folder = folder
        self._digests = digests or {}

    def _lines(self, path: str) -> list[bytes]:
        if path not in self._files:
            data, digest = read_bytes(os.path.join(self._folder, path)), self._digests.get(path)
            if digest and digest != hashlib.sha256(data).hexdigest():
                data = b""
            elif (decoded := decode(data)).is_wide:
                data = decoded.text.encode()  # lines are kept as bytes, which Clang counts
            self._files[path] = data.splitlines()
        return self._files[path]

    def text(self, path: str) -> str:
        """Empty for a compiled file."""
        data = b"\n".join(self._lines(path))
        return "" if is_binary(data) else decode_text(data)

    def line_count(self, path: str) -> int:
        return len(self._lines(path))

    def _raw(self, path: str, line: int) -> bytes:
        lines = self._lines(path)
        return lines[line - 1] if 0 < line <= len(lines) else b""

    def line(self, path: str, line: int) -> str:
        return decode_text(self._raw(path, line))

    def column(self, path: str, line: int, byte_column: int) -> int:
        """Clang counts bytes, and a byte-order mark among them; editors count characters."""
        raw = self._raw(path, line)
        if raw.isascii():
            return max(byte_column, 1)
        return len(decode_text(raw[: max(byte_column - 1, 0)])) + 1

    def lines_with(self, path: str, pattern: re.Pattern[bytes]) -> list[tuple[int, bytes]]:
        data = read_bytes(path)
        lines = data.splitlines() if pattern.search(data) else []
        return [(number, line) for number, line in enumerate(lines, 1) if pattern.search(line)]


def read_bytes(path: str) -> bytes:
    """Empty if it cannot be read. Whatever parses the file names the problem."""
    try:
        return Path(path).read_bytes() if os.path.isfile(path) else b""
    except OSError:
        return b""
