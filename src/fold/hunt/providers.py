"""Finds what defines the symbols that the scanned library lacks: other sources, or a library."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import final

from msgspec.structs import replace

from fold.confirm.objects import Objects
from fold.confirm.symbols import providers_of, sources_below
from fold.hunt.toolchain import Toolchain
from fold.model.finding import CompileUnit
from fold.model.options import ScanOptions
from fold.pipeline.inputs.collect import collect_inputs


@final
class Providers:
    def __init__(
        self, root: str, options: ScanOptions, toolchain: Toolchain, objects: Objects
    ) -> None:
        self._root = root
        self._options = options
        self._toolchain = toolchain
        self._objects = objects

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        return sources_below(Path(self._root))

    def sources_for(
        self, symbols: set[str], known: set[str], nearness: Callable[[str], int]
    ) -> dict[CompileUnit, str]:
        """Units of the project's tree, each with its object. `symbols` loses what they define."""
        paths = sorted(self._sources, key=nearness, reverse=True)
        others = {path: self._sources[path] for path in paths if path not in known}
        return {self._unit(path): made for path, made in providers_of(symbols, others, self._make)}

    def _unit(self, path: str) -> CompileUnit:
        """With the flags that a scan of it alone would have."""
        given = self._options
        alone = ScanOptions(
            paths=[path], compile_db=given.compile_db, query_driver=given.query_driver
        )
        return collect_inputs(replace(alone, compiler_flags=given.compiler_flags)).units[0]

    def _make(self, path: str) -> str:
        unit = self._unit(path)
        return self._objects.make(self._toolchain.compile(unit), unit.directory)
