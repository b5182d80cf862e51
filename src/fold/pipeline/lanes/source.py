"""C and C++ sources, through libclang."""

import functools
import glob
import os
import tempfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Final, final

from msgspec.structs import astuple, replace

from fold.detectors.registry import all_detectors
from fold.frontends.clang.extract import extract
from fold.frontends.clang.includes import FOLDER_VARIABLES
from fold.frontends.clang.library import library_path
from fold.frontends.clang.parsing import ExtractionError, is_cxx
from fold.frontends.clang.precompiled import HeaderStore
from fold.ir.program import Unit
from fold.model.finding import CompileUnit, Finding
from fold.model.options import ScanOptions
from fold.model.profile import Profile
from fold.pipeline.compare import compare
from fold.pipeline.database import SOURCE_SUFFIXES
from fold.pipeline.findings import FindingMaker, without_explained
from fold.pipeline.inputs import Inputs, collect_inputs
from fold.pipeline.run import Run
from fold.pipeline.selection import matches_glob
from fold.pipeline.sources import shown_path
from fold.pipeline.tree import HEADER_SUFFIXES, Tree, is_vendored
from fold.pipeline.units import Recipe
from fold.pipeline.workers import Lost

_VARIABLES: Final = (*FOLDER_VARIABLES, "SDKROOT", "FOLD_LIBCLANG")
_HEADER_HINTS: Final = (
    (
        {"stdio.h", "stdlib.h", "string.h", "assert.h", "errno.h", "math.h", "unistd.h"},
        "the C library's headers are missing; install libc6-dev, glibc-devel or, on macOS, the "
        "Xcode command line tools",
    ),
    (
        {"vector", "string", "memory", "iostream", "cstdio", "cstdlib", "cstdint", "algorithm"},
        "the C++ library's headers are missing; install g++ or libstdc++-devel",
    ),
)


@final
class _Extractor:
    def __init__(
        self, inputs: Inputs, options: ScanOptions, with_syntax: bool, scratch: str
    ) -> None:
        self._vendored = options.vendored
        self._root = inputs.root
        self._with_syntax = with_syntax
        self._is_cached = not options.no_cache
        self._headers = HeaderStore(scratch) if scratch else None
        self.checkout = _checkout(inputs)

    def __call__(self, source: CompileUnit) -> tuple[Unit, Profile] | Lost:
        if not (os.path.isfile(source.path) and os.access(source.path, os.R_OK)):
            return Lost("the file is missing or cannot be read")
        profile = Profile()

        def is_foreign(path: str) -> bool:
            is_other = is_vendored(path, self._root) or matches_glob(path, self._vendored)
            return is_other and path != source.path

        # `__FILE__` must not change when the checkout moves.
        mapping = f"-fmacro-prefix-map={os.path.join(self.checkout, '')}="
        source = replace(source, arguments=(*source.arguments, mapping))
        try:
            unit = extract(
                source, is_foreign, profile, self._with_syntax, self._headers, self._is_cached
            )
        except ExtractionError as error:
            return Lost(str(error))
        return unit, profile

    def describe(self, source: CompileUnit) -> list[str]:
        own = source.path, source.directory, source.target, self._root, str(self._with_syntax)
        return [*own, *source.arguments, *map(os.path.abspath, self._vendored), *_toolchain()]


def _checkout(inputs: Inputs) -> str:
    """The folder that moves as a whole."""
    root = Path(inputs.root)
    for folder in (root, *root.parents):
        if (folder / ".git").exists() or (folder == Path.cwd() and folder.name):
            return str(folder)
    return inputs.root


@functools.cache
def _toolchain() -> list[str]:
    """What decides, beside the flags, which headers Clang reads and what it makes of them."""
    library = library_path()
    found = [str(library.stat().st_size if library.exists() else library), os.uname().machine]
    found += [os.environ.get(name, "") for name in _VARIABLES]
    return found + sorted(glob.glob("/usr/lib/gcc/*/*") + glob.glob("/usr/include/c++/*"))


def claims(path: Path) -> bool:
    if path.is_dir():
        return bool(Tree(path).sources)
    return path.suffix in SOURCE_SUFFIXES | HEADER_SUFFIXES


def scan(run: Run, paths: list[str]) -> list[Finding]:
    with run.profile.phase("inputs"):
        inputs = collect_inputs(replace(run.options, paths=paths))
    run.report.units += inputs.units
    run.coverage.left_out += inputs.left_out
    rules = {name: rule for name, rule in all_detectors().items() if not rule.lane()}
    detectors = run.selected(rules)
    with_syntax = any(rules[name].scope() in ("quality", "redundancy") for name in detectors)
    # A cluster's workers need not share a temporary folder.
    shares_headers = run.options.scheduler is None and not os.environ.get("FOLD_PLAIN_PARSE")
    with _scratch(shares_headers and any(map(is_cxx, inputs.units))) as scratch:
        extractor = _Extractor(inputs, run.options, with_syntax, scratch)
        units = run.extract(extractor, inputs.units, Recipe(extractor.checkout, extractor.describe))
    missing = {header for unit in units for header in unit.missing_headers}
    run.coverage.hints += [_hint_for(missing, inputs)] if missing else []
    return run.remembered(units, lambda: _analyse(run, inputs, units, detectors))


def _hint_for(missing: set[str], inputs: Inputs) -> str:
    standard = [hint for headers, hint in _HEADER_HINTS if headers & missing]
    if standard and any(
        word.startswith("--target=") for it in inputs.units for word in it.arguments
    ):
        return "the target's own headers are missing; name its compiler with --query-driver"
    return next(
        iter(standard),
        f"`{min(missing)}` was not found. If the build generates it, build once and scan again; "
        "otherwise install it, or give its folder after `--`, as in `-- -Iinclude`",
    )


def _scratch(is_needed: bool) -> AbstractContextManager[str]:
    if not is_needed:
        return nullcontext("")
    return tempfile.TemporaryDirectory(prefix="fold-headers-", ignore_cleanup_errors=True)


def _analyse(
    run: Run, inputs: Inputs, units: list[Unit], detectors: tuple[str, ...]
) -> list[Finding]:
    program = run.link(units)
    outcomes = run.analyse(program, detectors)
    with run.profile.phase("report"):
        maker = FindingMaker(program, run.sources, run.options.severities)
        findings = maker.make([found for done in outcomes.values() for found in done.observations])
    findings += compare(run, detectors, units, ("source", "clang"), program, outcomes)
    findings = without_explained(findings)
    findings.sort(key=lambda finding: astuple(finding.location)[:3])
    if run.options.report_scope == "project":
        return findings
    main_files = {shown_path(unit.path) for unit in inputs.units}
    return [
        finding
        for finding in findings
        if any(place.path in main_files for place in (finding.location, *finding.related))
    ]
