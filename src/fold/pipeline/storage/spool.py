"""Keeps a scan's bodies and summaries on disk, so that no process holds the whole program."""

import contextlib
import os
import sys
import tempfile
import weakref
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Final, final

import msgspec
from msgspec.structs import replace

from fold.engine.facts.call_graph import way_out
from fold.engine.summaries.summary import Summary
from fold.ir import instructions as ir
from fold.ir.program import Body, Function, Stored, Unit
from fold.model.errors import FoldError
from fold.model.ids import digest

Extent = tuple[int, int]  # offset and size

_KEPT_BYTES: Final = 8 << 20  # encoded; decoded they take several times that
_BODY: Final = msgspec.msgpack.Decoder(Body)
_SUMMARY: Final = msgspec.json.Decoder(Summary)  # MessagePack has no integers past 64 bits
_NEWS: Final = msgspec.msgpack.Decoder(tuple[Extent | None, dict[str, Extent]])


@final
class Spool:
    """A file that the driver adds to and workers read. It belongs to one scan alone.

    Where workers are forked it has no name, so not even a killed scan leaves it behind.
    """

    def __init__(self, folder: str | None, is_named: bool) -> None:
        self._size = 0
        try:
            if folder is not None:
                os.makedirs(folder, exist_ok=True)
            self._file, self.path = tempfile.mkstemp(prefix="fold-", dir=folder)
            if not is_named:
                os.remove(self.path)
        except OSError as error:
            raise FoldError(f"cannot make a temporary file: {error}; set TMPDIR") from error
        weakref.finalize(self, _close, self._file, self.path if is_named else "", os.getpid())

    def __getstate__(self) -> str:
        return self.path

    def __setstate__(self, path: str) -> None:
        file = open(path, "rb", buffering=0)  # noqa: SIM115
        self.path, self._file = path, file.fileno()
        weakref.finalize(self, file.close)

    def add(self, data: bytes) -> Extent:
        start, rest = self._size, memoryview(data)
        try:
            os.lseek(self._file, start, os.SEEK_SET)
            while rest:
                rest = rest[os.write(self._file, rest) :]
        except OSError as error:
            folder = os.path.dirname(self.path)
            raise FoldError(f"cannot write in {folder}: {error.strerror}; set TMPDIR") from error
        self._size += len(data)
        return start, len(data)

    def read(self, extent: Extent) -> bytes:
        if sys.platform == "win32":  # where no other process shares the file's position
            os.lseek(self._file, extent[0], os.SEEK_SET)
            return os.read(self._file, extent[1])
        return os.pread(self._file, extent[1], extent[0])


def _close(file: int, path: str, owner: int) -> None:
    os.close(file)
    if path and os.getpid() == owner:
        with contextlib.suppress(OSError):
            os.remove(path)


def _is_reference(value: ir.Constant) -> bool:
    return type(value) is ir.GlobalAddress or type(value) is ir.FunctionAddress


def pack(unit: Unit) -> bytes:
    """Takes the bodies out of a unit. Each leaves behind what linking needs: its references."""
    packed = bytearray()
    for function in unit.functions:
        body, data = function.body, msgspec.msgpack.encode(function.body)
        steps = body.instructions()
        imprecise = [step.reason for step in steps if type(step) is ir.Opaque]
        operations = len(steps) + len(body.blocks)
        references = [~at for at, it in enumerate(body.constants) if _is_reference(it)]
        called = way_out(body)
        way = called and [at for at, it in enumerate(references) if it in called]
        function.stored = Stored(
            len(packed), len(data), digest(data), operations, imprecise, _members_in(steps), way
        )
        function.body = Body([], "", [], [body.constants[~it] for it in references], [], [], {})
        packed += data
    return bytes(packed)


def _members_in(steps: list[ir.Instruction]) -> str:
    found = {it.field for it in steps if type(it) is ir.Load or type(it) is ir.Store}
    found.update(name for it in steps if type(it) is ir.Call for name in it.members or ())
    return "\n".join(sorted(found))


def spill(unit: Unit, bodies: bytes, spool: Spool) -> None:
    start = spool.add(bodies)[0]
    for function in unit.functions:
        assert function.stored is not None
        function.stored.offset += start


@final
class StoredFunctions(Mapping[str, Function]):
    """A function stays one object for as long as anything holds it."""

    def __init__(self, heads: dict[str, Function], spool: Spool) -> None:
        self._heads = heads
        self._spool = spool
        self._alive: weakref.WeakValueDictionary[str, Function] = weakref.WeakValueDictionary()
        self._kept: deque[tuple[Function, int]] = deque()
        self._kept_bytes = 0

    def __reduce__(self) -> tuple[object, ...]:
        return StoredFunctions, (self._heads, self._spool)

    def __getitem__(self, symbol: str) -> Function:
        function = self._alive.get(symbol)
        if function is None:
            head = self._heads[symbol]
            assert head.stored is not None
            body = _BODY.decode(self._spool.read((head.stored.offset, head.stored.size)))
            linked = iter(head.body.constants)
            body.constants = [next(linked) if _is_reference(it) else it for it in body.constants]
            function = self._alive[symbol] = replace(head, body=body)
            self._kept.append((function, head.stored.size))
            self._kept_bytes += head.stored.size
            while self._kept_bytes > _KEPT_BYTES:
                self._kept_bytes -= self._kept.popleft()[1]
        return function

    def __contains__(self, symbol: object) -> bool:
        return symbol in self._heads

    def __iter__(self) -> Iterator[str]:
        return iter(self._heads)

    def __len__(self) -> int:
        return len(self._heads)


def packed_summary(summary: Summary) -> bytes:
    """Its traces repeat each other, and would otherwise be most of the cache."""
    return zlib.compress(msgspec.json.encode(summary), 1)


@final
class StoredSummaries(Mapping[str, Summary]):
    """The driver adds and publishes them. A worker catches up from the extent in its task."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._extents: dict[str, Extent] = {}
        self._unpublished: dict[str, Extent] = {}
        self._latest: Extent | None = None
        self._kept: dict[str, Summary] = {}
        self._kept_bytes = 0

    def add(self, symbol: str, data: bytes) -> None:
        self._extents[symbol] = self._unpublished[symbol] = self._spool.add(data)

    def publish(self) -> Extent | None:
        if self._unpublished:
            self._latest = self._spool.add(
                msgspec.msgpack.encode((self._latest, self._unpublished))
            )
            self._unpublished = {}
        return self._latest

    def catch_up(self, latest: Extent | None) -> None:
        known, news = self._latest or (-1, 0), latest
        while news is not None and news > known:
            news, extents = _NEWS.decode(self._spool.read(news))
            self._extents.update(extents)
        self._latest = max(latest or known, known)

    def __getitem__(self, symbol: str) -> Summary:
        summary = self._kept.get(symbol)
        if summary is None:
            extent = self._extents[symbol]
            if self._kept_bytes > _KEPT_BYTES:
                self._kept, self._kept_bytes = {}, 0
            data = zlib.decompress(self._spool.read(extent))
            summary = self._kept[symbol] = _SUMMARY.decode(data)
            self._kept_bytes += len(data)
        return summary

    def __iter__(self) -> Iterator[str]:
        return iter(self._extents)

    def __len__(self) -> int:
        return len(self._extents)
