"""Runs the rules that look across functions, and turns their remarks into findings."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import final

from msgspec.structs import astuple

from fold.detectors.base import Comparison, Links, Remark, Survey
from fold.detectors.registry import detector_named
from fold.engine.outcome import Outcome
from fold.engine.triage.suppressions import RULES
from fold.ir.outline import Outline, Spot, Syntax
from fold.ir.program import Program, Unit
from fold.model.finding import OUT_OF_TIME, Coverage, Evidence, Extent, Finding, Gap, Location, Step
from fold.model.ids import fact_id, stable_id
from fold.model.options import ScanOptions
from fold.model.profile import Profile
from fold.pipeline.session import Run
from fold.pipeline.tasks.workers import Lost
from fold.system.sources import shown_path


def _comparison_of(name: str) -> type[Comparison] | None:
    rule = detector_named(name)
    return rule if issubclass(rule, Comparison) else rule.companion


@final
class _Comparer:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def __call__(self, name: str) -> tuple[list[Remark], Profile, Counter[str]]:
        rule, profile = _comparison_of(name), Profile()
        assert rule is not None
        comparison = rule()
        with profile.phase(name):
            remarks = sorted(comparison.remarks(self._survey), key=lambda it: (it.doubt, it))
        return remarks, Profile(detectors=profile.phases), +comparison.limits


def compare(
    run: Run,
    detectors: Iterable[str],
    units: list[Unit],
    provenance: tuple[str, str],
    program: Program | None = None,
    outcomes: Mapping[str, Outcome] | None = None,
) -> list[Finding]:
    """`provenance` is the backend and the lane. Only `clone` and `complexity` need no program."""
    selected = run.selected(detectors)
    names = [name for name in selected if _comparison_of(name) is not None]
    if not names:
        return []
    units = sorted(units, key=lambda unit: unit.path)
    outlines = {(it.path, it.line, it.column): it for unit in units for it in unit.outlines}
    syntax = Syntax(
        *(
            sorted({found for unit in units for found in getattr(unit.syntax, name)})
            for name in Syntax.__struct_fields__
        )
    )
    ordered = [outlines[place] for place in sorted(outlines)]
    program = program or Program()
    survey = Survey(run.options, selected, ordered, syntax, program, outcomes or {}, Links(program))
    with run.pool(_Comparer(survey)) as pool:
        results = dict(pool.map(names, run.until))
    findings: list[Finding] = []
    for index, name in enumerate(names):
        result = results.get(index, Lost(OUT_OF_TIME))
        if isinstance(result, Lost):
            run.coverage.out_of_time |= index not in results
            run.coverage.failed.append(Gap(".", f"`{name}` did not finish: {result.reason}"))
        else:
            run.profile.absorb(result[1])
            run.coverage.absorb(Coverage(limits=result[2]))
            shown = triaged(run, result[0])
            with run.profile.phase("report"):
                made = findings_of(run, name, shown, provenance)
                for remark, finding in zip(shown, made, strict=True):
                    finding.evidence.bodies = [
                        [_extent(outlines[it.path, it.line, it.column]) for it in copy]
                        for copy in remark.bodies
                    ]
                    findings.append(finding)
    return findings


def triaged(run: Run, remarks: list[Remark]) -> list[Remark]:
    """Those to show. The suspects are counted."""
    run.coverage.absorb(Coverage(suspects=Counter(it.doubt for it in remarks if it.doubt)))
    return [it for it in remarks if run.options.include_suspects or not it.doubt]


def _extent(outline: Outline) -> Extent:
    first = min(outline.first_line or outline.line, outline.line)
    return Extent(shown_path(outline.path), first, outline.last_line, outline.name)


def findings_of(
    run: Run, name: str, remarks: list[Remark], provenance: tuple[str, str]
) -> Iterable[Finding]:
    def location(spot: Spot) -> Location:
        column = run.sources.column(spot.path, spot.line, spot.column)
        return Location(shown_path(spot.path), spot.line, column, spot.function)

    return findings_from(name, remarks, provenance, run.options, location)


def findings_from(
    name: str,
    remarks: Iterable[Remark],
    provenance: tuple[str, str],
    options: ScanOptions,
    location: Callable[[Spot], Location] = lambda spot: Location(*astuple(spot)),
) -> Iterable[Finding]:
    def step(spot: Spot, message: str, kind: str) -> Step:
        return location(spot).as_step(message, kind)

    rule = detector_named(name)
    seen: Counter[tuple[str, ...]] = Counter()
    for remark in remarks:
        # A group has no first member that would survive the moving of lines.
        members = sorted(
            f"{os.path.basename(spot.path)}:{spot.function}"
            for spot in (remark.spot, *remark.related)
        )
        identity = name, remark.subject, *members
        seen[identity] += 1
        trace = [step(spot, message, "origin") for spot, message in remark.steps]
        message, severity = remark.message, options.severities.get(name)
        if remark.doubt:
            message, severity = (
                f"{message}; not reported, since {RULES[remark.doubt].reason}",
                "note",
            )
        yield Finding(
            stable_id(*identity, seen[identity]),
            name,
            rule.cwe,
            severity or rule.severity("proved" if remark.is_sure else remark.confidence),
            remark.confidence,
            *provenance,
            message,
            location(remark.spot),
            [*trace, step(remark.spot, remark.message, "fault")],
            [location(spot) for spot in remark.related],
            Evidence(
                values=dict(remark.values),
                cross_tu=any(spot.path != remark.spot.path for spot in remark.related),
                facts=[fact_id("function", member) for member in members],
                suppressed_by=remark.doubt or None,
                rests_on=[remark.doubt] if remark.doubt else [],
            ),
        )
