"""Extraction through the cache: a unit is used again while all that it came from is the same."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Final, NamedTuple, final

import msgspec

from fold.ir.program import Unit
from fold.model.ids import digest
from fold.model.profile import Profile
from fold.pipeline.storage.cache import Cache
from fold.pipeline.storage.spool import pack
from fold.pipeline.tasks.workers import Lost

Extractor = Callable[[Any], tuple[Unit, Profile] | Lost]

_EARLIER: Final = b"earlier"  # with other headers, as on the other side of a review


class Recipe(NamedTuple):
    """How the tasks of a lane are named in the cache."""

    checkout: str  # paths below it are kept relative, so that it may move
    describe: Callable[[Any], list[str]]  # all that a task says, but for the files that it reads
    is_foreign: Callable[[str], bool] = lambda _path: False


class Packed(NamedTuple):
    unit: Unit
    bodies: bytes


class _Entry(NamedTuple):
    checkout: str
    files: list[str]
    folders: list[str]
    names: list[str]
    fingerprint: bytes
    unit: bytes
    bodies: bytes


@final
class PackingExtractor:
    """Bodies leave a worker as bytes, which the driver only passes on."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor

    def __call__(self, task: object) -> tuple[Packed, Profile] | Lost:
        result = self._extractor(task)
        if isinstance(result, Lost):
            return result
        unit, profile = result
        with profile.phase("store"):
            return Packed(unit, pack(unit)), profile


@final
class UnitCache:
    def __init__(self, cache: Cache, recipe: Recipe) -> None:
        self._cache = cache
        self._recipe = recipe
        self._prefix = os.path.join(recipe.checkout, "")
        self._contents: dict[str, bytes] = {}
        self._listings: dict[str, frozenset[str]] = {}
        self._exists = functools.cache(os.path.exists)
        self._state = functools.cache(self._state_of)
        self.fingerprints: list[bytes] = []  # of each unit that was loaded or saved

    def _portable(self, text: str) -> str:
        return "\0" if text == self._recipe.checkout else text.replace(self._prefix, "\0/")

    def _local(self, path: str) -> str:
        return path.replace("\0", self._recipe.checkout)

    def _key(self, task: Any) -> bytes:
        return digest(self._content(task.path), *map(self._portable, self._recipe.describe(task)))

    def _content(self, path: str) -> bytes:
        if path not in self._contents:
            try:
                with open(path, "rb") as file:
                    self._contents[path] = digest(file.read())
            except OSError:
                self._contents[path] = b""
        return self._contents[path]

    def _listing(self, folder: str) -> frozenset[str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = frozenset([*os.listdir(folder), "", ".", ".."])
            except OSError:
                self._listings[folder] = frozenset()
        return self._listings[folder]

    def _fingerprint(self, files: list[str], folders: list[str], names: list[str]) -> bytes:
        """Also of where each name could be found: a new file may hide the one that was read."""
        by_start: dict[str, list[str]] = defaultdict(list)
        for name in names:
            by_start[name.partition("/")[0]].append(name)
        present = [
            (index, name)
            for index, folder in enumerate(map(self._local, folders))
            for start in sorted(self._listing(folder).intersection(by_start))
            for name in by_start[start]
            if start == name or self._exists(os.path.join(folder, name))
        ]
        return digest(b"".join(map(self._state, files)), present)

    def _state_of(self, path: str) -> bytes:
        local = self._local(path)
        is_foreign = path[0] == "\0" and self._recipe.is_foreign(local)
        return digest(self._content(local), is_foreign)

    def load(self, task: Any) -> Packed | None:
        key = self._key(task)
        entries = (self._cache.load(it, _Entry) for it in (key, key + _EARLIER))
        valid = (it for it in entries if it and it.fingerprint == self._fingerprint(*it[1:4]))
        entry = next(valid, None)
        if entry is None:
            return None
        if entry.checkout == self._recipe.checkout:
            unit = msgspec.msgpack.decode(entry.unit, type=Unit)
        else:
            plain = msgspec.msgpack.decode(entry.unit)
            unit = msgspec.convert(
                _moved(plain, os.path.join(entry.checkout, ""), self._prefix), Unit
            )
        self.fingerprints.append(key + entry.fingerprint)
        return Packed(unit, entry.bodies)

    def save(self, task: Any, packed: Packed) -> None:
        """Not if a file has changed since it was read."""
        unit, inputs = packed.unit, packed.unit.inputs
        unit.inputs = None
        if inputs is None or any(self._content(it) != seen for it, seen in inputs.files.items()):
            return
        files, folders = (list(map(self._portable, it)) for it in (inputs.files, inputs.folders))
        key, fingerprint = self._key(task), self._fingerprint(files, folders, inputs.names)
        try:
            index = msgspec.msgpack.encode(unit)
        except UnicodeError:
            return
        checkout = self._recipe.checkout
        if (earlier := self._cache.load(key, _Entry)) is not None:
            self._cache.save(key + _EARLIER, earlier)
        self._cache.save(
            key, _Entry(checkout, files, folders, inputs.names, fingerprint, index, packed.bodies)
        )
        self.fingerprints.append(key + fingerprint)


def _moved(value: object, old: str, new: str) -> object:
    if isinstance(value, str):
        return new + value.removeprefix(old) if value.startswith(old) else value
    if isinstance(value, list):
        return [_moved(part, old, new) for part in value]
    if isinstance(value, dict):
        return {key: _moved(part, old, new) for key, part in value.items()}
    return value
