"""What the analysis of a function has read, so that it runs again only if some of that changes."""

from collections.abc import Iterator, Mapping
from collections.abc import Set as AbstractSet
from typing import Any, Final, final

import msgspec
from msgspec.structs import asdict, replace

from fold.engine.summaries.summary import Summary
from fold.ir.facts import ProgramFacts
from fold.ir.program import Program
from fold.model.ids import digest

_TABLES: Final = ("functions", "globals", "declarations", "tables", "needs")
_FACTS: Final = ProgramFacts.__struct_fields__
_SUMMARIES: Final = "summaries"
_MISSING: Final = object()
_NOTHING: Final = digest(None)  # most look-ups find nothing

Reads = dict[str, list[str]]  # per part of the program, the keys that were looked up


@final
class _WatchedTable(Mapping[str, Any]):
    def __init__(self, table: Mapping[str, Any]) -> None:
        self._table = table
        self.seen: dict[str, Any] = {}

    def get(self, key: str, default: Any = None) -> Any:
        if key not in self.seen:
            self.seen[key] = self._table.get(key, _MISSING)
        value = self.seen[key]
        return default if value is _MISSING else value

    def __getitem__(self, key: str) -> Any:
        value = self.get(key, _MISSING)
        if value is _MISSING:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[str]:
        raise TypeError("the analysis of one function may only look things up by name")

    def __len__(self) -> int:
        return len(self._table)


@final
class _WatchedSet(AbstractSet[str]):
    def __init__(self, members: AbstractSet[str]) -> None:
        self._members = members
        self.seen: dict[str, Any] = {}

    def __contains__(self, key: object) -> bool:
        self.seen[str(key)] = None
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        raise TypeError("the analysis of one function may only look things up by name")

    def __len__(self) -> int:
        return len(self._members)


@final
class Watch:
    """A program and summaries that note each look-up, also one that finds nothing."""

    def __init__(self, program: Program, summaries: Mapping[str, Summary]) -> None:
        parts: dict[str, Any] = {name: _WatchedTable(getattr(program, name)) for name in _TABLES}
        facts: dict[str, Any] = {
            name: _WatchedTable(it) if isinstance(it, Mapping) else _WatchedSet(it)
            for name, it in asdict(program.facts).items()
        }
        self.program = replace(program, heads={}, units={}, facts=ProgramFacts(**facts), **parts)
        self.summaries = _WatchedTable(summaries)
        self._parts = parts | facts | {_SUMMARIES: self.summaries}

    def take(self) -> Reads:
        reads = {name: list(part.seen) for name, part in self._parts.items() if part.seen}
        for part in self._parts.values():
            part.seen.clear()
        return reads


@final
class Fingerprints:
    """Of the things that may be read. None depends on where a function stands, or in which file."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._known: dict[str, dict[str, bytes]] = {name: {} for name in (*_TABLES, *_FACTS)}
        self.summaries: dict[str, bytes] = {}

    def of_function(self, symbol: str) -> bytes:
        return self._of("functions", symbol)

    def of_reads(self, reads: Reads) -> bytes:
        parts = []
        for name, keys in reads.items():
            known = self._known.get(name, self.summaries)
            parts += [known.get(key) or self._of(name, key) for key in keys]
        return digest(b"".join(parts))

    def _of(self, name: str, key: str) -> bytes:
        if name not in self._known:
            return _NOTHING  # a summary that is not there
        if key not in self._known[name]:
            value: object
            if name == "functions":
                it = self._program.heads.get(key)
                value = it and it.stored and (it.name, it.internal, it.stored.digest, it.body)
            else:
                table = getattr(self._program.facts if name in _FACTS else self._program, name)
                value = table.get(key) if isinstance(table, Mapping) else key in table
            is_there = value is not None and value is not False
            self._known[name][key] = digest(msgspec.msgpack.encode(value)) if is_there else _NOTHING
        return self._known[name][key]
