"""What every format says in the same words: totals, gaps, and the notes below a finding."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Final, NamedTuple

from fold.model.finding import SEVERITIES, Finding, Gap, Location, Report, Severity, Step

ALL_IN_JSON: Final = "--format json lists all"

_GROUNDS: Final = {
    "definite": "it fails whenever this point is reached",
    "program-made": "the program itself makes the bad value",
    "contradiction": "the code's own tests or habits say that it can happen",
    "untrusted-input": "untrusted input controls the value",
    "fallible-call": "a result that can signal failure is not checked",
    "latent": "only a caller could supply the bad value",
}
_TAB: Final = 4


class GapGroup(NamedTuple):
    title: str
    noun: str
    severity: Severity
    gaps: list[Gap]

    @property
    def heading(self) -> str:
        return f"{self.title}: {counted(len(self.gaps), self.noun)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Source text must not be able to send commands to a terminal, or reorder what is shown."""
    return text if text.isprintable() else "".join(map(_shown, text)).expandtabs(_TAB)


def _shown(character: str) -> str:
    is_space = character == "\t" or unicodedata.category(character) == "Zs"
    return character if is_space or character.isprintable() else "?"


def as_text(lines: Iterable[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)


def totals(report: Report) -> str:
    coverage = report.coverage
    counts = Counter(finding.severity for finding in report.findings)
    parts = [counted(counts[level], level) for level in reversed(SEVERITIES) if counts[level]]
    if not parts and not coverage.functions and coverage.analyzed <= len(coverage.degraded):
        return (
            "Nothing was analysed." if coverage.gaps() else "No findings, and no code to analyse."
        )
    found = f"{counted(counts.total(), 'finding')} ({', '.join(parts)})" if parts else "No findings"
    scope = f"{counted(coverage.functions, 'function')} of {counted(coverage.analyzed, 'unit')}"
    return f"{found} in {scope}."


def gap_groups(report: Report) -> list[GapGroup]:
    coverage = report.coverage
    groups = (
        GapGroup("Failed", "unit", "error", coverage.failed),
        GapGroup("Degraded", "unit", "warning", coverage.degraded),
        GapGroup("Cut short", "function", "note", coverage.cut_short),
        GapGroup("Left out", "file", "note", coverage.left_out),
        GapGroup("Stale suppressions", "comment", "note", coverage.stale_suppressions),
    )
    return [group for group in groups if group.gaps]


def subject_of(gap: Gap) -> str:
    return f"{gap.path}, {gap.function}" if gap.function else gap.path


def reason_of(gap: Gap) -> str:
    return f"{gap.function}: {gap.reason}" if gap.function else gap.reason


def remarks(report: Report) -> list[str]:
    """The sentences that end a report."""
    coverage = report.coverage
    states = Counter(filter(None, map(state_of, report.findings)))
    tally = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
    limits = [
        (coverage.functions_skipped, "function", "skipped for errors in the source"),
        (coverage.unknown_calls, "call", "into code that was not followed"),
        (coverage.imprecise_operations, "operation", f"of {coverage.operations:,} not modelled"),
        (coverage.solver_unknown, "question", "that the solver gave up on"),
    ]
    parts = [f"{counted(count, noun)} {what}" for count, noun, what in limits if count]
    sentences = (
        (tally, f"Confirmation: {tally}."),
        (coverage.out_of_time, "The time budget ran out, so this report is partial."),
        (parts, f"Not seen into: {'; '.join(parts)}."),
        (
            coverage.suppressed,
            f"Suppressed by comments: {counted(coverage.suppressed, 'finding')}.",
        ),
        (
            known := sum(gap.accepted_by == "baseline" for gap in coverage.gaps()),
            f"Accepted by the baseline: {counted(known, 'gap')}.",
        ),
        (report.baselined, f"Known to the baseline: {counted(len(report.baselined), 'finding')}."),
    )
    hints = [f"Hint: {hint}." for hint in coverage.hints]
    return [sentence for applies, sentence in sentences if applies] + hints


def worst_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: -SEVERITIES.index(finding.severity))


def steps_of(finding: Finding) -> list[Step]:
    return finding.trace or [finding.location.as_step(finding.message, "fault")]


def position(place: Location | Step) -> str:
    """In a binary without DWARF there is an address at best."""
    if place.line:
        return f"{place.path}:{place.line}:{place.column}"
    return place.path if place.address is None else f"{place.path} at {place.address:#x}"


def other_sites(finding: Finding) -> list[tuple[Location, str]]:
    """With the message of the finding that was merged there if it says more."""
    own = len(finding.related) - len(finding.merged)
    messages = (_news(it.message, finding.message) for it in finding.merged)
    sites = zip(finding.related[own:], messages, strict=False)
    distinct = {(position(place), text): (place, text) for place, text in sites}
    return [*((place, "") for place in finding.related[:own]), *distinct.values()]


def _news(message: str, shown: str) -> str:
    return "" if message == shown else message.removeprefix(shown.partition(": ")[0] + ": ")


def state_of(finding: Finding) -> str:
    return str(finding.confirmation.get("state")) if finding.confirmation else ""


def message_with_state(finding: Finding) -> str:
    state = state_of(finding)
    return f"{finding.message} (confirmation: {state})" if state else finding.message


def evidence_notes(finding: Finding) -> list[str]:
    place, evidence = finding.location, finding.evidence
    notes = []
    if evidence.binary and place.line:
        notes.append(f"at {place.address or 0:#x} in {evidence.binary.path}")
    if evidence.fault:
        notes.append(f"it fails at {position(evidence.fault)}, and the test is missing here")
    if evidence.generated:
        notes.append(f"generated as {position(evidence.generated[-1])}")
    if evidence.agrees_with:
        notes.append(f"another lane agrees (id {', '.join(evidence.agrees_with)})")
    if evidence.values:
        values = ", ".join(f"{name} = {value}" for name, value in evidence.values.items())
        notes.append(f"example: {values}" if evidence.ground else values)
    if evidence.precondition:
        notes.append(f"callers must ensure: {evidence.precondition}")
    reason = f": {_GROUNDS[evidence.ground]}" if evidence.ground else ""
    notes.append(f"{finding.confidence}{reason} (id {finding.id})")
    if found := finding.confirmation:
        notes.append(f"confirmation: {found.get('state')}: {found.get('reason', '')}")
        if found.get("assumptions"):
            notes.append(f"assuming: {'; '.join(found['assumptions'])}")
        if found.get("reproducer"):
            notes.append(f"reproduce: sh {found['reproducer']}")
    return notes
