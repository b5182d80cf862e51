"""Parses the system headers of C++ units ahead of them, without the bodies of their functions.

Those bodies are never lowered, yet instantiating them is most of what parsing costs. Units with
the same flags share the result in layers, from the headers that most of them include to the rarest.
Whatever could make this differ from a plain parse, such as a macro that configures a header, or
any error, leads to a plain parse.
"""

import contextlib
import functools
import itertools
import operator
import os
import re
import shutil
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final, NamedTuple, final

import msgspec

from fold.frontends.clang.includes import (
    PROJECT_FOLDER_FLAGS,
    Files,
    files_of,
    project_includes,
    search_folders,
)
from fold.frontends.clang.library import api
from fold.frontends.clang.parsing import accepts, errors_of, parse
from fold.frontends.clang.prefix import Directive, Prefix, Setting
from fold.model.finding import CompileUnit
from fold.model.ids import digest
from fold.system.writing import replacing

_AS_HEADER: Final = 0x02 | 0x10 | 0x40  # incomplete, for serialization, without function bodies
_MOST_BYTES: Final = 600 << 20  # of headers kept for later units
_MOST_LAYERS: Final = 8  # each is searched for every name
_MOST_SAMPLED: Final = 200  # units, that show which headers are usual
_WORD: Final = re.compile(rb"(?<![#\w])[A-Za-z_]\w*")
_BLANKING: Final = re.sub(rb"\W", b" ", bytes(range(256)))  # all but the characters of names
_FORCING_FLAGS: Final = ("-include", "-imacros", "-x", "-fmodule", "-I-")
_PLACELESS_FLAG: Final = re.compile(r"-(?:[DUOfgm]|W(?!p,)|std=|pthread|pedantic|isystem)")


class Parsed(NamedTuple):
    parsed: int
    files: Files  # those in the precompiled header


class _Layer(NamedTuple):
    headers: frozenset[bytes]  # with those of the layers below it
    paths: list[str]  # of their precompiled headers, and then its own. Empty if it has errors


_NOTHING: Final = _Layer(frozenset(), [])


@final
class HeaderStore:
    """In a folder of the scan's own, which its workers share. Each set of flags has one in it."""

    def __init__(self, folder: str, sources: Sequence[CompileUnit]) -> None:
        self._folder = folder
        self._sample = sources[:: len(sources) // _MOST_SAMPLED + 1]
        self._outlines: dict[str, list[Directive]] = {}
        self._usual: set[str] = set()  # the project's headers that earlier units have read
        self._unusual: set[str] = set()  # those that one was wrongly presumed to read

    def parse(self, index: int, source: CompileUnit) -> Parsed | None:
        if any(flag.startswith(_FORCING_FLAGS) for flag in source.arguments):
            return None
        try:
            prefix = Prefix(source, self._outlines, self._usual)
            headers = list(prefix.headers)
            layer = self._layer(index, _without_project(source), headers) if headers else _NOTHING
            if not layer.paths or _may_differ(source, prefix, layer):
                return None
            files = _files_of(layer)
        except (OSError, UnicodeError, RecursionError):
            return None
        parsed = parse(index, source, _flags(source, layer))
        if parsed is None:
            return None
        read = set(project_includes(parsed, source))
        self._unusual |= prefix.presumed - read
        self._usual = (self._usual | read) - self._unusual
        if prefix.presumed <= read and not errors_of(parsed):
            return Parsed(parsed, files)
        api.disposeTranslationUnit(parsed)
        return None if prefix.presumed <= read else self.parse(index, source)

    @functools.cached_property
    def _users(self) -> dict[bytes, set[int]]:
        """Per header, the units of the sample that may include it."""
        users: dict[bytes, set[int]] = defaultdict(set)
        for number, source in enumerate(self._sample):
            with contextlib.suppress(OSError, UnicodeError, RecursionError):
                for header in Prefix(source, self._outlines, set()).possible:
                    users[header].add(number)
        return users

    def _shared_parts(self, headers: list[bytes]) -> Iterator[frozenset[bytes]]:
        """Ever larger parts of them, each all that some other units have in common with these."""
        ranked = sorted(headers, key=lambda it: (-len(self._users[it]), it))
        sharers = list(itertools.accumulate((self._users[it] for it in ranked), operator.and_))
        for count, (before, after) in enumerate(itertools.pairwise(sharers), 1):
            if len(before) > len(after):
                yield frozenset(ranked[:count])

    def _layer(self, index: int, source: CompileUnit, headers: list[bytes]) -> _Layer:
        """One with just these headers, on top of as many as it can share with other units."""
        folder = Path(self._folder, _name_of_flags(source))
        known, wanted = [_layer_in(it) for it in folder.glob("*.layer")], frozenset(headers)
        if same := [it for it in known if it.headers == wanted]:
            return same[0]
        self._make_room(folder)
        parts = [it for it in known if it.headers < wanted and 0 < len(it.paths) < _MOST_LAYERS]
        base = max(parts, key=lambda it: len(_files_of(it)), default=_NOTHING)
        tried = {it.headers for it in known}
        for shared in self._shared_parts(headers):
            joined = shared | base.headers
            if joined not in (wanted, base.headers, *tried) and len(base.paths) + 1 < _MOST_LAYERS:
                middle = _build(index, source, folder, base, [it for it in headers if it in shared])
                base = middle if middle.paths else base
        return _build(index, source, folder, base, headers)

    def _make_room(self, folder: Path) -> None:
        """Layers rest on each other, so all those of one set of flags go together."""
        with contextlib.suppress(OSError):
            total = 0
            for kept in sorted(Path(self._folder).iterdir(), key=os.path.getmtime, reverse=True):
                total += sum(map(os.path.getsize, kept.glob("*.pch")))
                if total > _MOST_BYTES:
                    shutil.rmtree(kept)
        folder.mkdir(exist_ok=True)


def _without_project(source: CompileUnit) -> CompileUnit:
    """Units differ most often in the project's folders, which seldom bear on system headers."""
    kept = [
        flag
        for before, flag in itertools.pairwise(("", *source.arguments))
        if before not in PROJECT_FOLDER_FLAGS and not flag.startswith(PROJECT_FOLDER_FLAGS)
    ]
    return msgspec.structs.replace(source, arguments=tuple(kept))


def _name_of_flags(source: CompileUnit) -> str:
    """The unit's own folder has no bearing, unless a flag may name something relative to it."""
    is_placeless = all(_PLACELESS_FLAG.match(it) or os.path.isabs(it) for it in source.arguments)
    place = search_folders(source) if is_placeless else source.directory
    return digest(source.arguments, place, source.gcc_version).hex()


def _flags(source: CompileUnit, layer: _Layer) -> list[str]:
    return [*source.arguments, *(("-include-pch", layer.paths[-1]) if layer.paths else ())]


def _build(
    index: int, source: CompileUnit, folder: Path, base: _Layer, headers: list[bytes]
) -> _Layer:
    own = folder / uuid.uuid4().hex  # another worker may be building the same
    added = [header for header in headers if header not in base.headers]
    own.with_suffix(".hpp").write_bytes(b"".join(b"#include <%s>\n" % it for it in added))
    header, pch = msgspec.structs.replace(source, path=f"{own}.hpp"), f"{own}.pch"
    parsed = parse(index, header, [*_flags(source, base), "-xc++-header"], _AS_HEADER)
    paths: list[str] = []
    if parsed is not None:
        if not errors_of(parsed):
            files = files_of(parsed, source, {})
            files = {path: it for path, it in files.items() if not path.startswith(str(folder))}
            if not files:
                paths = base.paths  # the layers below have included them all
            elif not api.saveTranslationUnit(parsed, os.fsencode(pch), 0):
                Path(f"{pch}.files").write_bytes(msgspec.msgpack.encode(files))
                paths = [*base.paths, pch]
        api.disposeTranslationUnit(parsed)
    layer = _Layer(base.headers.union(added), paths)
    with replacing(f"{own}.layer") as file:
        file.write(msgspec.msgpack.encode(layer))
    return layer


@functools.lru_cache(maxsize=4096)
def _layer_in(path: Path) -> _Layer:
    return msgspec.msgpack.decode(path.read_bytes(), type=_Layer)


@functools.lru_cache(maxsize=64)
def _files_in(pch: str) -> Files:
    return msgspec.msgpack.decode(Path(f"{pch}.files").read_bytes(), type=Files)


def _files_of(layer: _Layer) -> Files:
    return {path: it for pch in layer.paths for path, it in _files_in(pch).items()}


@functools.lru_cache(maxsize=_MOST_LAYERS)
def _text_in(pch: str) -> bytes:
    return b"\n".join([Path(path).read_bytes() for path in _files_in(pch)])


@functools.lru_cache(maxsize=256)
def _words_in(pch: str) -> frozenset[bytes]:
    return frozenset(_text_in(pch).translate(_BLANKING).split())


@functools.lru_cache(maxsize=256)
def _macros_in(pch: str) -> frozenset[bytes]:
    return frozenset(re.findall(rb"define\s+(\w+)", _text_in(pch)))


@functools.lru_cache(maxsize=1 << 16)
def _is_hidden_by(pch: str, folder: str) -> bool:
    names = {name for _, sought in _files_in(pch).values() for name in sought}
    return any(os.path.isfile(os.path.join(folder, name)) for name in names)


def _may_differ(source: CompileUnit, prefix: Prefix, layer: _Layer) -> bool:
    """Whether its headers might be read otherwise with the unit's macros and `-I` folders."""

    def is_defined(macro: bytes) -> bool:
        return any(macro in _macros_in(pch) for pch in layer.paths)

    def may_bear(setting: Setting) -> bool:
        """An `#undef` matters only to a header that has the `#define`."""
        if setting.is_definition:
            return any(setting.macro in _words_in(pch) for pch in layer.paths)
        return is_defined(setting.macro)

    def is_switched_off(setting: Setting) -> bool:
        """By the compiler's own macros and the flags alone, as under `#ifdef _WIN32`."""
        tested = set(_WORD.findall(b"\n".join(setting.conditions)))
        set_here = (it.macro for it in prefix.settings if it is not setting)
        is_fixed = tested.isdisjoint(set_here) and not any(map(is_defined, tested))
        return is_fixed and _never_holds(setting.conditions, source.arguments, source.gcc_version)

    folders = search_folders(source, ("-I",))
    return any(_is_hidden_by(pch, it) for pch in layer.paths for it in folders) or any(
        may_bear(it) and not is_switched_off(it) for it in prefix.settings
    )


@functools.lru_cache(maxsize=1024)
def _never_holds(conditions: tuple[bytes, ...], flags: tuple[str, ...], gcc_version: str) -> bool:
    text = b"\n".join([*conditions, b"#error", *[b"#endif"] * len(conditions), b""])
    return b"__has_include" not in text and accepts(list(flags), True, text, gcc_version)
