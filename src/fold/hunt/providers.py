"""Finds what defines the symbols that the scanned library lacks: other sources, or a library."""

import os
import re
import subprocess
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Final, final

from msgspec.structs import replace

from fold.confirm.objects import CompileError, Objects
from fold.hunt.toolchain import Toolchain
from fold.model.errors import FoldError
from fold.model.finding import CompileUnit
from fold.model.options import ScanOptions
from fold.model.paths import is_source, is_test
from fold.pipeline.inputs.collect import collect_inputs
from fold.pipeline.inputs.walk import walk
from fold.system.sources import read_bytes

_MOST_TRIES: Final = 3  # sources, for one symbol
_LARGEST_LIBRARY: Final = 16 << 20
_MAIN: Final = re.compile(rb"^(?:int\s+)?main\s*\(|LLVMFuzzerTestOneInput", re.MULTILINE)


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, errors="replace").stdout


def _defined_in(path: str, *options: str) -> set[str]:
    lines = _output("nm", "--defined-only", "--extern-only", "--portability", *options, path)
    return {re.split("[ @]", line)[0] for line in lines.splitlines()}


def demangled(symbol: str) -> str:
    return _output("c++filt", "--no-params", "--", symbol).strip() or symbol


@final
class Providers:
    def __init__(
        self, root: str, options: ScanOptions, toolchain: Toolchain, objects: Objects
    ) -> None:
        self._root = root
        self._options = options
        self._toolchain = toolchain
        self._objects = objects
        self._tried: set[str] = set()

    @cached_property
    def _sources(self) -> dict[str, bytes]:
        """Vendored ones too, and those of tests last."""
        listed = [it for it in walk(Path(self._root), with_others=True) if is_source(it.name)]
        listed.sort(key=lambda it: is_test(it.name))
        return {it.path: read_bytes(it.path) for it in listed}

    def sources_for(self, symbols: set[str], known: set[str]) -> Iterator[tuple[CompileUnit, str]]:
        """Units of the project's tree, each with its object. `symbols` loses what they define."""
        self._tried |= known
        for symbol in sorted(symbols):
            for path in self._likely_homes(symbol)[:_MOST_TRIES] if symbol in symbols else ():
                self._tried.add(path)
                try:
                    alone = replace(self._options, paths=[path], path_regex=None, max_tus=None)
                    alone = replace(alone, exclude=[], vendored=[], exclude_regex=None)
                    unit = collect_inputs(alone).units[0]
                    made = self._objects.make(self._toolchain.compile(unit), unit.directory)
                except (CompileError, FoldError):
                    continue
                if found := symbols & _defined_in(made):
                    symbols -= found
                    yield unit, made
                if symbol not in symbols:
                    break

    def _likely_homes(self, symbol: str) -> list[str]:
        name = os.fsencode("::".join(demangled(symbol).split(" ")[-1].split("::")[-1:]))
        # A definition starts its line, or follows a type that does.
        definition = re.compile(
            rb"^(?:\w[^\n;(=]*[\s*&:])?%s\s*(?:\([^;{]*\{|(?:\[[^\n;]*)?[=;])" % re.escape(name),
            re.M,
        )
        found = [
            path
            for path, text in self._sources.items()
            if path not in self._tried and name in text and definition.search(text)
        ]
        return sorted(found, key=lambda path: bool(_MAIN.search(self._sources[path])))

    def libraries_for(self, symbols: set[str]) -> Iterator[str]:
        """Flags for installed libraries, the smallest first. `symbols` loses what they define."""
        listed = self._toolchain.ask("-print-search-dirs").rpartition("libraries: =")[2]
        folders = {Path(it).resolve() for it in listed.split(":")}
        files = [it for folder in folders for it in folder.glob("lib*.so") if it.is_file()]
        for size, path in sorted((it.stat().st_size, it) for it in files):
            data = read_bytes(str(path)) if symbols and size <= _LARGEST_LIBRARY else b""
            is_likely = any(os.fsencode(it) + b"\0" in data for it in symbols)
            if is_likely and (found := symbols & _defined_in(str(path), "--dynamic")):
                symbols -= found
                yield f"-l{path.stem.removeprefix('lib')}"
