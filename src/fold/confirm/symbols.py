"""Which source or object defines a symbol that a link lacks."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Final, TypeVar

from fold.confirm.model import Unsupported
from fold.model.paths import is_source, is_test
from fold.pipeline.inputs.walk import walk
from fold.system.sources import read_bytes

Made = TypeVar("Made")

_UNDEFINED: Final = re.compile(
    r"undefined reference to (?:symbol )?[`']([^\s@]+)\S*'|undefined symbol: (\S+)"
)
_PROGRAM: Final = re.compile(rb"^(?:int\s+)?main\s*\(|LLVMFuzzerTestOneInput", re.MULTILINE)
# A definition starts its line, or follows a type that does. Then comes a body or a value.
_DEFINITION: Final = rb"^(?:\w[^\n;(=]*[\s*&:])?%s\s*(?:\([^;{]*\{|::~?\w+\s*\(|(?:\[[^\n;]*)?[=;])"
_MOST_TRIES: Final = 3  # sources, for one symbol
_MOST_NAMED: Final = 3
_LARGEST_LIBRARY: Final = 16 << 20


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, errors="replace").stdout


def undefined_in(output: str) -> set[str]:
    """The symbols that a linker, told not to demangle them, says it lacks."""
    return {first or second for first, second in _UNDEFINED.findall(output)}


def defined_in(path: str, *options: str) -> set[str]:
    lines = _output("nm", "--defined-only", "--extern-only", "--portability", *options, path)
    return {re.split("[ @]", line)[0] for line in lines.splitlines()}


def functions_by_address(path: str) -> dict[int, str]:
    """With demangled names."""
    listed = re.findall(r"^(\w+) [tTwW] (.+)", _output("nm", "--demangle", path), re.MULTILINE)
    return {int(address, 16): name for address, name in listed}


def demangled(symbol: str) -> str:
    return _output("c++filt", "--no-params", "--", symbol).strip() or symbol


def short_name(symbol: str) -> str:
    return demangled(symbol).split(" ")[-1].split("::")[-1]


def named(symbols: list[str]) -> str:
    more = f" and {len(symbols) - _MOST_NAMED} more" * (len(symbols) > _MOST_NAMED)
    return ", ".join(f"`{demangled(it)}`" for it in symbols[:_MOST_NAMED]) + more


def sources_below(root: Path) -> dict[str, bytes]:
    """Their texts by their paths: vendored ones too, and those of tests last."""
    listed = [it for it in walk(root, with_others=True) if is_source(it.name)]
    listed.sort(key=lambda it: is_test(it.name))
    return {it.path: read_bytes(it.path) for it in listed}


def providers_of(
    symbols: set[str], sources: Mapping[str, bytes], make: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    """Sources by their paths, each with the object that `make` gives for it.

    `symbols` loses what they define. Only a source whose text looks right is compiled.
    """
    tried: set[str] = set()
    for symbol in sorted(symbols):
        homes = likely_homes(symbol, sources) if symbol in symbols else []
        for path in [it for it in homes if it not in tried][:_MOST_TRIES]:
            tried.add(path)
            try:
                made = make(path)
            except Unsupported:
                continue
            if found := symbols & defined_in(made):
                symbols -= found
                yield path, made
            if symbol not in symbols:
                break


def likely_homes(symbol: str, sources: Mapping[str, bytes]) -> list[str]:
    """Those that name its class too come first, and programs last."""
    *owner, name = map(os.fsencode, demangled(symbol).split(" ")[-1].split("::"))
    definition = re.compile(_DEFINITION % re.escape(name), re.MULTILINE)
    found = [path for path, text in sources.items() if name in text and definition.search(text)]
    # A macro may spell the definition, in a file that is named as its functions are.
    found = found or [it for it in sources if name.startswith(os.fsencode(f"{Path(it).stem}_"))]
    qualified = b"::".join([*owner[-1:], name])
    return sorted(
        found, key=lambda it: (qualified not in sources[it], bool(_PROGRAM.search(sources[it])))
    )


def wrapped_by(runtime: str) -> list[str]:
    """The functions whose place an object of Fold's takes."""
    own = (it.partition("__wrap_") for it in defined_in(runtime))
    return sorted(name for before, _, name in own if not before)


def libraries_for(symbols: set[str], compiler: str) -> Iterator[str]:
    """Flags for installed libraries, the smallest first. `symbols` loses what they define."""
    asked = subprocess.run([compiler, "-print-search-dirs"], capture_output=True, text=True)
    listed = asked.stdout.strip().rpartition("libraries: =")[2]
    folders = {Path(it).resolve() for it in listed.split(":")}
    files = [it for folder in folders for it in folder.glob("lib*.so") if it.is_file()]
    for size, path in sorted((it.stat().st_size, it) for it in files):
        data = read_bytes(str(path)) if symbols and size <= _LARGEST_LIBRARY else b""
        is_likely = any(os.fsencode(it) + b"\0" in data for it in symbols)
        if is_likely and (found := symbols & defined_in(str(path), "--dynamic")):
            symbols -= found
            yield f"-l{path.stem.removeprefix('lib')}"
