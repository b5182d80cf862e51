"""C and C++ sources, through libclang."""

import os
import tempfile
from collections import Counter, defaultdict
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from msgspec.structs import replace

from fold.detectors.registry import all_detectors
from fold.detectors.security.unchecked_alloc import UncheckedAllocation
from fold.frontends.clang.parsing import is_cxx
from fold.frontends.clang.precompiled import HeaderStore
from fold.ir.program import Unit
from fold.model.finding import Finding
from fold.model.ids import stable_id
from fold.model.paths import C_FAMILY_SUFFIXES, suffix_of
from fold.pipeline.inputs.collect import Inputs, collect_inputs
from fold.pipeline.inputs.tree import Tree
from fold.pipeline.inputs.walk import project_root
from fold.pipeline.lanes.source.hints import hints_for
from fold.pipeline.lanes.source.units import SourceExtractor
from fold.pipeline.results.auxiliary import lower_auxiliary
from fold.pipeline.results.compare import compare
from fold.pipeline.results.findings import (
    FindingMaker,
    by_place,
    doubt_about,
    without_explained,
)
from fold.pipeline.results.generated import Origins
from fold.pipeline.results.groups import Layout
from fold.pipeline.results.habits import judge_allocations
from fold.pipeline.results.repeats import group_repeats
from fold.pipeline.results.setters import with_setter
from fold.pipeline.session import Run
from fold.system.sources import shown_path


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
    with_syntax = any(
        rules[name].scope() in ("quality", "redundancy") and not rules[name].is_default
        for name in detectors
    )
    # A cluster's workers need not share a temporary folder.
    shares_headers = run.options.scheduler is None and not os.environ.get("FOLD_PLAIN_PARSE")
    in_cxx = list(filter(is_cxx, inputs.units)) if shares_headers else []
    with _scratch(bool(in_cxx)) as scratch:
        headers = HeaderStore(scratch, in_cxx) if scratch else None
        extractor = SourceExtractor(inputs.root, run.options, with_syntax, headers)
        units = run.extract(extractor, inputs.units, extractor.recipe)
    units = run.units = _without_repeats(units)
    included = set(map(os.path.realpath, {path for unit in units for path in unit.includes}))
    run.coverage.left_out += [
        gap
        for gap in inputs.left_out
        if gap.accepted_by or os.path.realpath(gap.path) not in included
    ]
    run.coverage.hints += hints_for(units, inputs)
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
        degraded = {unit.path for unit in units if unit.problems}
        observations = [with_setter(it, program) for it in run.observations(outcomes)]
        for found in observations:
            found.is_proved &= not (found.is_up_to_callers or doubt_about(found, program, degraded))
        findings = maker.make(observations)
        layout = Layout(unit.path for unit in inputs.units)
        may_lower = UncheckedAllocation.name not in run.options.severities
        judge_allocations(findings, program, layout, may_lower)
    remarks = compare(run, detectors, units, ("source", "clang"), program, outcomes)
    if degraded:
        includes = {it for unit in units if not unit.problems for it in unit.includes}
        whole = set(map(shown_path, includes))
        for finding in remarks:
            if finding.confidence == "proved" and not finding.paths <= whole:
                finding.confidence = "heuristic"
    findings += remarks
    lower_auxiliary(findings, layout, run.options.severities)
    group_repeats(findings)
    findings = by_place(without_explained(findings))
    if run.options.report_scope == "project":
        return findings
    main_files = {shown_path(unit.path) for unit in inputs.units}
    return [
        finding for finding in findings if any(place.path in main_files for place in finding.places)
    ]
