"""Results of earlier scans, each in a file that is named by a hash of all that it depends on.

Nothing in it is ever executed. An entry that is missing, damaged or cannot be written only costs
time: each carries a checksum, and appears under its name whole or not at all.
"""

import contextlib
import functools
import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import Final, TypeVar, final

import msgspec

from fold.model.errors import FoldError
from fold.model.ids import DIGEST_SIZE, digest
from fold.model.options import ScanOptions
from fold.system.writing import replacing

Value = TypeVar("Value")

_BLOCK: Final = 4096
_PRIVATE: Final = 0o700  # entries hold the strings of the scanned code
_LEDGER: Final = "sizes"  # a line per scan, of how much it added
_ENTRY: Final = re.compile(r"[0-9a-f]{30}(\.\d+)?")
FOLDER_TAG: Final = "Signature: 8a477f597d28d172789f06886806bc55\n"  # backup tools pass over it


@functools.cache
def own_version() -> bytes:
    """Of Fold's code and of the solver."""
    package = Path(__file__).parents[2]
    parts: list[object] = [sys.version_info[:2]]
    for folder, _, names in sorted(os.walk(package)):
        for name in sorted(name for name in names if name.endswith(".py")):
            with open(os.path.join(folder, name), "rb") as file:
                parts += name, file.read()
    solver = importlib.util.find_spec("z3")
    for location in (solver.submodule_search_locations if solver else None) or ():
        with contextlib.suppress(OSError), os.scandir(os.path.join(location, "lib")) as entries:
            parts += sorted((entry.name, entry.stat().st_size) for entry in entries)
    return digest(*parts)


def default_folder() -> str:
    home = os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache")
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or home
    return os.environ.get("FOLD_CACHE_DIR") or os.path.join(base, "fold")


def _open_privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def open_cache(options: ScanOptions) -> "Cache | None":
    if options.no_cache and options.cache_dir:
        raise FoldError("--cache-dir and --no-cache contradict each other; give one of them")
    folder = options.cache_dir or default_folder()
    if options.no_cache or (not options.cache_dir and folder.startswith("~")):  # with no home
        return None
    return Cache(os.path.abspath(folder), options.cache_mib << 20)


@final
class Cache:
    def __init__(self, folder: str, most_bytes: int) -> None:
        self.folder = os.path.join(folder, "entries")
        self.added = 0  # bytes, not yet in the ledger
        self.problem = ""  # why something could not be written
        self._most_bytes = most_bytes
        self._version = own_version()
        with contextlib.suppress(OSError):
            os.chmod(self.folder, _PRIVATE)

    def _path(self, key: bytes) -> str:
        name = digest(self._version, key).hex()
        return os.path.join(self.folder, name[:2], name[2:])

    def get(self, key: bytes) -> bytes | None:
        path = self._path(key)
        try:
            with open(path, "rb") as file:
                checksum, data = file.read(DIGEST_SIZE), file.read()
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)  # what was used last is kept longest
        return data if checksum == digest(key, data) else None

    def load(self, key: bytes, kind: type[Value]) -> Value | None:
        data = self.get(key)
        try:
            return None if data is None else msgspec.msgpack.decode(data, type=kind)
        except (msgspec.MsgspecError, UnicodeError):
            return None

    def save(self, key: bytes, value: object) -> None:
        try:
            data = msgspec.msgpack.encode(value)
        except (UnicodeError, OverflowError):
            return  # as for a path that is not valid text
        path = self._path(key)
        try:
            os.makedirs(self.folder, _PRIVATE, exist_ok=True)
            os.makedirs(os.path.dirname(path), _PRIVATE, exist_ok=True)
            with replacing(path, 0o600) as file:
                file.write(digest(key, data) + data)
            self.added += len(data) + _BLOCK
        except OSError as error:
            self.problem = error.strerror or str(error)

    def tidy(self) -> None:
        """Walk the folder only when the ledger says that it may have outgrown its limit."""
        if not self.added:
            return
        ledger = os.path.join(self.folder, _LEDGER)
        with contextlib.suppress(OSError), open(ledger, "a+b", opener=_open_privately) as file:
            file.seek(0)
            sizes = file.read().split()
            file.write(b"%d\n" % self.added)
            is_sound = bool(sizes) and len(sizes) < 1000 and all(map(bytes.isdigit, sizes))
            if not is_sound or sum(map(int, sizes)) + self.added > self._most_bytes:
                file.truncate(0)
                file.write(b"%d\n" % self._evict())
                with open(os.path.join(self.folder, "CACHEDIR.TAG"), "w") as tag:
                    tag.write(FOLDER_TAG)
        self.added = 0

    def _evict(self) -> int:
        """The least recently used entries, and nothing else that may be there."""
        entries = []
        for folder, _, names in os.walk(self.folder):
            for name in filter(_ENTRY.fullmatch, names):
                with contextlib.suppress(OSError):
                    status = os.stat(path := os.path.join(folder, name))
                    entries.append((status.st_mtime, status.st_size + _BLOCK, path))
        total = sum(size for _, size, _ in entries)
        goal = self._most_bytes * 3 // 4 if total > self._most_bytes else total
        for _, size, path in sorted(entries):
            if total <= goal:
                break
            total -= size
            with contextlib.suppress(OSError):
                os.remove(path)
        return total
