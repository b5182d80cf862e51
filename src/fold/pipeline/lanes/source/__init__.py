"""C and C++ sources, through libclang."""

import os
import tempfile
from collections import Counter, defaultdict
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.detectors.registry import all_detectors
from fold.frontends.clang.parsing import is_cxx
from fold.ir.program import Unit
from fold.model.finding import Finding
from fold.model.ids import stable_id
from fold.model.paths import C_FAMILY_SUFFIXES, suffix_of
from fold.pipeline.inputs.collect import Inputs, collect_inputs
from fold.pipeline.inputs.tree import Tree
from fold.pipeline.inputs.walk import project_root
from fold.pipeline.lanes.source.units import SourceExtractor
from fold.pipeline.results.compare import compare
from fold.pipeline.results.findings import FindingMaker, by_place, without_explained
from fold.pipeline.results.generated import Origins
from fold.pipeline.session import Run
from fold.system.sources import shown_path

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


def claims(path: Path) -> bool:
    if path.is_dir():
        return bool(Tree(path).sources)
    return suffix_of(path) in C_FAMILY_SUFFIXES


def scan(run: Run, paths: list[str]) -> list[Finding]:
    with run.profile.phase("inputs"):
        inputs = collect_inputs(replace(run.options, paths=paths))
    run.report.units += inputs.units
    rules = {name: rule for name, rule in all_detectors().items() if not rule.lane()}
    detectors = run.selected(rules)
    with_syntax = any(rules[name].scope() in ("quality", "redundancy") for name in detectors)
    # A cluster's workers need not share a temporary folder.
    shares_headers = run.options.scheduler is None and not os.environ.get("FOLD_PLAIN_PARSE")
    with _scratch(shares_headers and any(map(is_cxx, inputs.units))) as scratch:
        extractor = SourceExtractor(inputs.root, run.options, with_syntax, scratch)
        units = run.extract(extractor, inputs.units, extractor.recipe)
    units = run.units = _without_repeats(units)
    included = {os.path.realpath(path) for unit in units for path in unit.includes}
    run.coverage.left_out += [
        gap
        for gap in inputs.left_out
        if gap.accepted_by or os.path.realpath(gap.path) not in included
    ]
    missing = {header for unit in units for header in unit.missing_headers}
    run.coverage.hints += [_hint_for(missing, inputs)] if missing else []
    if ignored := sorted({flag for unit in units for flag in unit.ignored_flags}):
        run.coverage.hints.append(
            f"Clang does not know {' '.join(ignored)}, so any macros that follow from that are "
            "not defined; give those after `--` if the code tests them"
        )
    findings = run.remembered(units, lambda: _analyse_each_target(run, inputs, units, detectors))
    origins = Origins(units, inputs.units, project_root(Path(inputs.root)), run.sources)
    for finding in findings:
        origins.relocate(finding)
    return by_place(findings)


def _without_repeats(units: list[Unit]) -> list[Unit]:
    """A file that is compiled twice, as for a static and a shared library, often means the same."""
    distinct: dict[object, Unit] = {}
    twice = {path for path, count in Counter(unit.path for unit in units).items() if count > 1}
    for unit in units:
        code = [(it.symbol, it.stored and it.stored.digest) for it in unit.functions]
        distinct.setdefault((unit.path, unit.path in twice and repr((code, unit.globals))), unit)
    return list(distinct.values())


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


def _analyse_each_target(
    run: Run, inputs: Inputs, units: list[Unit], detectors: tuple[str, ...]
) -> list[Finding]:
    """Firmware and the tools that its build runs are two programs, with pointers of two sizes."""
    groups: dict[str, list[Unit]] = defaultdict(list)
    for unit in units:
        groups[unit.pointer_type].append(unit)
    findings: dict[str, Finding] = {}
    for group in sorted(groups.values(), key=len) or [[]]:  # the largest stays as `run.program`
        for finding in _analyse(run, inputs, group, detectors):
            if findings.get(finding.id, finding).location != finding.location:
                finding.id = stable_id(finding.id, group[0].pointer_type)
            findings[finding.id] = finding
    return list(findings.values())


def _analyse(
    run: Run, inputs: Inputs, units: list[Unit], detectors: tuple[str, ...]
) -> list[Finding]:
    program = run.link(units, with_beliefs=True)
    outcomes = run.analyse(program, detectors)
    with run.profile.phase("report"):
        maker = FindingMaker(program, run.sources, run.options.severities)
        findings = maker.make(run.observations(outcomes))
    findings += compare(run, detectors, units, ("source", "clang"), program, outcomes)
    findings = by_place(without_explained(findings))
    if run.options.report_scope == "project":
        return findings
    main_files = {shown_path(unit.path) for unit in inputs.units}
    return [
        finding for finding in findings if any(place.path in main_files for place in finding.places)
    ]
