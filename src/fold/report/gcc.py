"""Reports as a compiler's diagnostics, which editors and CI logs turn into links."""

from collections.abc import Iterator

from fold.model.finding import Location, Report, Step
from fold.report.wording import (
    as_text,
    gap_groups,
    message_with_state,
    other_sites,
    reason_of,
    remarks,
    steps_of,
    totals,
)


def render_gcc(report: Report) -> str:
    return as_text(_lines(report))


def _lines(report: Report) -> Iterator[str]:
    for finding in report.findings:
        text = f"{message_with_state(finding)} [{finding.detector}]"
        yield _diagnostic(finding.location, finding.severity, text)
        yield from (_diagnostic(step, "note", step.message) for step in steps_of(finding)[:-1])
        for place, said in other_sites(finding):
            yield _diagnostic(place, "note", f"also `{place.function}`{said and ': '}{said}")
    for group in gap_groups(report):
        for gap in group.gaps:
            yield f"{gap.path}: {group.severity}: {group.title.lower()}: {reason_of(gap)}"
    yield from (f"fold: {sentence}" for sentence in (totals(report), *remarks(report)))


def _diagnostic(place: Location | Step, severity: str, text: str) -> str:
    if place.line:
        return f"{place.path}:{place.line}:{place.column}: {severity}: {text}"
    address = "" if place.address is None else f"at {place.address:#x} in {place.function}: "
    return f"{place.path}: {severity}: {address}{text}"
