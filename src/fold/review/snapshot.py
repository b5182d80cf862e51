"""The files of a commit or of the working tree, under git's names for their contents."""

import functools
import os
import posixpath
import stat
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Final, final

from fold.model.errors import FoldError
from fold.model.paths import LARGEST_FILE
from fold.model.text import decode_lines
from fold.pipeline.inputs.ownership import Owners
from fold.review.git import EXECUTABLE, PLAIN, SUBMODULE, SYMLINK, Entry, Repository
from fold.system.git import blob_name

_LARGEST_READ: Final = 16 * LARGEST_FILE
_TOO_LARGE: Final = b"\n" * (LARGEST_FILE + 1)  # stands for a file that is not read


@final
class Snapshot:
    def __init__(
        self, repository: Repository, entries: dict[str, Entry], blobs: dict[str, bytes]
    ) -> None:
        """The two sides of a change share their `blobs`."""
        self.entries = entries
        self.files = {p: e.blob for p, e in entries.items() if e.mode not in (SUBMODULE, SYMLINK)}
        self._repository = repository
        self._blobs = blobs

    @functools.cached_property
    def _folders(self) -> set[str]:
        found: set[str] = set()
        for path in self.files:
            while (path := posixpath.dirname(path)) and f"{path}/" not in found:
                found.add(f"{path}/")
        return found

    @functools.cached_property
    def owners(self) -> Owners:
        names: dict[str, set[str]] = defaultdict(set)
        for path in self.files:
            folder, name = posixpath.split(path)
            names[folder].add(name)
        return Owners(names.__getitem__, self.read)

    def is_own(self, path: str) -> bool:
        return self.owners.is_own(path)

    def version(self, path: str) -> str:
        return "+" * (path in self._folders) if path.endswith("/") else self.files.get(path, "")

    def prefetch(self, paths: Iterable[str]) -> None:
        names = sorted(
            {self.files[path] for path in paths if path in self.files} - set(self._blobs)
        )
        for name, data in self._repository.blobs(names, _LARGEST_READ) if names else ():
            self._blobs[name] = _TOO_LARGE if data is None else data

    def read(self, path: str) -> bytes:
        """Empty for what is not a file."""
        if path in self.files and self.files[path] not in self._blobs:
            self.prefetch([path])
        return self._blobs[self.files[path]] if path in self.files else b""

    def lines(self, path: str) -> list[str]:
        data = self.read(path)
        text = decode_lines(data)
        return text.removesuffix("\n").split("\n") if data else []

    def line(self, path: str, number: int) -> str:
        return "".join(self.lines(path)[max(number - 1, 0) : number])

    def export(self, paths: list[str], folder: Path) -> None:
        """Plain files only, and none outside the folder, whatever the tree says."""
        self.prefetch(paths)
        for path in paths:
            if {"..", ".git", ""}.isdisjoint(path.lower().split("/")):
                try:
                    (folder / path).parent.mkdir(parents=True, exist_ok=True)
                    (folder / path).write_bytes(self.read(path))
                except OSError as error:
                    raise FoldError(
                        f"cannot write in {folder}: {error.strerror}; set TMPDIR"
                    ) from error


def snapshots(
    repository: Repository, base: str | None, head: str | None
) -> tuple[Snapshot, Snapshot]:
    blobs: dict[str, bytes] = {}
    old = repository.tree(base) if base else {}
    new = repository.tree(head) if head else _working_tree(repository, blobs)
    return Snapshot(repository, old, blobs), Snapshot(repository, new, blobs)


def _working_tree(repository: Repository, blobs: dict[str, bytes]) -> dict[str, Entry]:
    def name_of(data: bytes) -> str:
        return blob_name(data, repository.hash_name)

    entries, modes = repository.index(), repository.touched()
    for path in {*modes, *repository.untracked()}:
        known, file = entries.pop(path, None), repository.root / path
        try:
            status = file.lstat()
            if stat.S_ISLNK(status.st_mode):
                entries[path] = Entry(SYMLINK, name_of(os.fsencode(os.readlink(file))))
            elif known and known.mode == SUBMODULE:
                entries[path] = Entry(SUBMODULE, repository.submodule_head(path) or known.blob)
            # An empty file that git does not know may be where the shell sends this review.
            elif stat.S_ISREG(status.st_mode) and (known or status.st_size):
                data = file.read_bytes() if status.st_size <= _LARGEST_READ else _TOO_LARGE
                mode = modes.get(path) or (EXECUTABLE if status.st_mode & stat.S_IXUSR else PLAIN)
                if known and known.blob == name_of(data.replace(b"\r\n", b"\n")):
                    entries[path] = Entry(mode, known.blob)
                else:
                    entries[path] = Entry(mode, name_of(data))
                    blobs[entries[path].blob] = data
        except (FileNotFoundError, NotADirectoryError):
            continue  # deleted
        except OSError as error:
            raise FoldError(
                f"cannot read {path}: {error.strerror}; check its permissions"
            ) from error
    return entries
