"""C and C++ sources, through libclang."""

import os
from pathlib import Path
from typing import Final, final

from msgspec.structs import astuple, replace

from fold.detectors.registry import all_detectors
from fold.frontends.clang.extract import ExtractionError, extract
from fold.frontends.clang.library import api
from fold.ir.program import Unit
from fold.model.finding import CompileUnit, Finding
from fold.model.profile import Profile
from fold.pipeline.compare import compare
from fold.pipeline.database import SOURCE_SUFFIXES
from fold.pipeline.findings import FindingMaker, without_explained
from fold.pipeline.inputs import collect_inputs
from fold.pipeline.run import Run
from fold.pipeline.sources import shown_path
from fold.pipeline.tree import HEADER_SUFFIXES, Tree, is_vendored
from fold.pipeline.workers import Lost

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
    def __init__(self, root: str, with_syntax: bool) -> None:
        self._root = root
        self._with_syntax = with_syntax

    def __call__(self, source: CompileUnit) -> tuple[Unit, Profile] | Lost:
        if not os.access(source.path, os.R_OK):
            return Lost("the file is missing or cannot be read")
        profile = Profile()

        def is_foreign(path: str) -> bool:
            return path != source.path and is_vendored(path, self._root)

        try:
            return extract(source, is_foreign, profile, self._with_syntax), profile
        except ExtractionError as error:
            return Lost(str(error))


def claims(path: Path) -> bool:
    if path.is_dir():
        return bool(Tree(path).sources)
    return path.suffix in SOURCE_SUFFIXES | HEADER_SUFFIXES


def scan(run: Run, paths: list[str]) -> list[Finding]:
    with run.profile.phase("inputs"):
        inputs = collect_inputs(replace(run.options, paths=paths))
        api.load()
    run.report.units += inputs.units
    run.coverage.left_out += inputs.left_out
    rules = {name: rule for name, rule in all_detectors().items() if not rule.lane()}
    detectors = run.selected(rules)
    with_syntax = any(rules[name].scope() in ("quality", "redundancy") for name in detectors)
    units = run.extract(_Extractor(inputs.root, with_syntax), inputs.units)
    missing = {header for unit in units for header in unit.missing_headers}
    run.coverage.hints += [hint for headers, hint in _HEADER_HINTS if headers & missing][:1]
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
