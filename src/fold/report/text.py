"""Reports for a terminal, in the manner of rustc."""

import unicodedata
from collections import Counter
from collections.abc import Callable
from typing import Final, final

from fold.model.finding import SEVERITIES, Coverage, Finding, Gap, Location, Report, Step
from fold.model.secrets import MASK, masked

LineReader = Callable[[str, int], str]

_COLOURS: Final = {"error": "1;31", "warning": "1;33", "note": "1;32", "frame": "1;34", "bold": "1"}
_GROUNDS: Final = {
    "definite": "it fails whenever this point is reached",
    "program-made": "the program itself makes the bad value",
    "contradiction": "the function's own test admits the bad value",
    "untrusted-input": "untrusted input controls the value",
    "fallible-call": "a result that can signal failure is not checked",
    "latent": "only a caller could supply the bad value",
}
_MOST_GAPS: Final = 5
_WIDEST_EXCERPT: Final = 160
_TAB: Final = 4


def render_text(report: Report, read_line: LineReader, colour: bool) -> str:
    writer = Writer(without_secrets(read_line, report.findings), colour)
    for finding in report.findings:
        writer.finding(finding)
    writer.summary(report)
    return "\n".join(writer.lines) + "\n"


def without_secrets(read_line: LineReader, findings: list[Finding]) -> LineReader:
    """Every writer that shows source lines reads them through this."""
    places = {
        (finding.location.path, finding.location.line): finding.location.column
        for finding in findings
        if finding.detector == "hardcoded-secret"
        or finding.evidence.values.get("rule", "").endswith("secret")
    }

    def read(path: str, line: int) -> str:
        text, column = read_line(path, line), places.get((path, line))
        if column is not None and "PRIVATE KEY" in text:
            return text[: column - 1] + MASK
        return masked(text, has_secret=column is not None)

    return read


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _confirmation_notes(finding: Finding) -> list[str]:
    found = finding.confirmation
    if not found:
        return []
    notes = [f"confirmation: {found.get('state')}: {found.get('reason', '')}"]
    notes += [f"assuming: {'; '.join(found['assumptions'])}"] if found.get("assumptions") else []
    return notes + ([f"reproduce: sh {found['reproducer']}"] if found.get("reproducer") else [])


def _place(place: Location) -> str:
    """In a binary without DWARF there is an address at best."""
    where = f":{place.line}:{place.column}" if place.line else ""
    if not place.line and place.address is not None:
        where = f" at {place.address:#x}"
    return f"{place.path}{where} in {place.function}" if place.function else place.path + where


def printable(text: str) -> str:
    """Source text must not be able to send commands to the terminal."""
    return "".join(c if c.isprintable() else "?" for c in text.replace("\t", " " * _TAB))


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in printable(text))


@final
class Writer:
    def __init__(self, read_line: LineReader, colour: bool) -> None:
        self.lines: list[str] = []
        self._read_line = read_line
        self._colour = colour

    def _paint(self, style: str, text: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if self._colour else text

    def finding(self, finding: Finding) -> None:
        place, evidence = finding.location, finding.evidence
        fault = Step(place.path, place.line, place.column, place.function, finding.message)
        steps = finding.trace or [fault]
        margin = " " * len(str(max(step.line for step in steps)))
        title = self._paint(finding.severity, f"{finding.severity}[{finding.detector}]")
        self.lines.append(title + self._paint("bold", f": {printable(finding.message)}"))
        arrow = self._paint("frame", f"{margin}-->")
        self.lines.append(f"{arrow} {printable(_place(place))}")
        bar = self._paint("frame", f"{margin} |")
        self.lines.append(bar)
        shown = place.path, place.function, 0
        for number, step in enumerate(steps, 1):
            if not step.line:
                if len(steps) > 1:
                    text = f"{number}. {step.address or 0:#x} in {step.function}: {step.message}"
                    self.lines.append(f"{bar} {printable(text)}")
                continue
            if (step.path, step.function) != shown[:2]:
                marker = self._paint("frame", f"{margin}:::")
                where = f"{step.path}:{step.line} in {step.function}"
                self.lines.append(f"{marker} {printable(where)}")
            label = f"{number}. {step.message}" if len(steps) > 1 else ""
            style = finding.severity if number == len(steps) else "frame"
            self._excerpt(
                step, margin, label, style, (step.path, step.function, step.line) != shown
            )
            shown = step.path, step.function, step.line
        if self.lines[-1] != bar:
            self.lines.append(bar)
        notes = [f"also {it.path}:{it.line}:{it.column} in {it.function}" for it in finding.related]
        if evidence.binary and place.line:
            notes.append(f"at {place.address or 0:#x} in {evidence.binary.path}")
        if evidence.agrees_with:
            notes.append(f"another lane agrees (id {', '.join(evidence.agrees_with)})")
        if evidence.values:
            values = ", ".join(f"{name} = {value}" for name, value in evidence.values.items())
            notes.append(f"example: {values}" if evidence.ground else values)
        if evidence.precondition:
            notes.append(f"callers must ensure: {evidence.precondition}")
        reason = f": {_GROUNDS[evidence.ground]}" if evidence.ground else ""
        notes.append(f"{finding.confidence}{reason} (id {finding.id})")
        notes += _confirmation_notes(finding)
        self.lines += [f"{self._paint('frame', f'{margin} =')} {printable(note)}" for note in notes]
        self.lines.append("")

    def _excerpt(self, step: Step, margin: str, label: str, style: str, with_source: bool) -> None:
        source = self._read_line(step.path, step.line).rstrip()
        start = (
            max(step.column - 1 - _WIDEST_EXCERPT // 2, 0) if len(source) > _WIDEST_EXCERPT else 0
        )
        if with_source:
            number = self._paint("frame", f"{step.line:>{len(margin)}} |")
            self.lines.append(f"{number} {printable(source[start : start + _WIDEST_EXCERPT])}")
        indent = " " * _width(source[start : step.column - 1])
        pointer = self._paint(
            style, f"{'-' if style == 'frame' else '^'} {printable(label)}".rstrip()
        )
        self.lines.append(f"{self._paint('frame', f'{margin} |')} {indent}{pointer}")

    def summary(self, report: Report) -> None:
        coverage = report.coverage
        counts = Counter(finding.severity for finding in report.findings)
        parts = [counted(counts[level], level) for level in reversed(SEVERITIES) if counts[level]]
        found = (
            f"{counted(len(report.findings), 'finding')} ({', '.join(parts)})"
            if parts
            else "No findings"
        )
        scope = f"{counted(coverage.functions, 'function')} of {counted(coverage.analyzed, 'unit')}"
        self.lines.append(self._paint("bold", f"{found} in {scope}."))
        states = Counter(f.confirmation.get("state") for f in report.findings if f.confirmation)
        if states:
            tally = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
            self.lines.append(f"Confirmation: {tally}.")
        self._gaps("Failed", "unit", coverage.failed)
        self._gaps("Degraded", "unit", coverage.degraded)
        self._gaps("Cut short", "function", coverage.cut_short)
        self._gaps("Left out", "file", coverage.left_out)
        self._gaps("Stale suppressions", "comment", coverage.stale_suppressions)
        self.lines += _limits(coverage)
        if report.baselined:
            known = counted(len(report.baselined), "finding")
            self.lines.append(f"Known to the baseline: {known}.")
        self.lines += [f"Hint: {printable(hint)}." for hint in coverage.hints]

    def _gaps(self, title: str, noun: str, gaps: list[Gap]) -> None:
        if not gaps:
            return
        self.lines.append(self._paint("warning", f"{title}: {counted(len(gaps), noun)}"))
        for gap in gaps[:_MOST_GAPS]:
            subject = f"{gap.path}, {gap.function}" if gap.function else gap.path
            self.lines.append(f"  {printable(subject)}: {printable(gap.reason)}")
        if len(gaps) > _MOST_GAPS:
            self.lines.append(f"  and {len(gaps) - _MOST_GAPS:,} more; --format json lists all")


def _limits(coverage: Coverage) -> list[str]:
    limits = [
        (coverage.functions_skipped, "function", "skipped for errors in the source"),
        (coverage.unknown_calls, "call", "into code that was not followed"),
        (coverage.imprecise_operations, "operation", f"of {coverage.operations:,} not modelled"),
        (coverage.solver_unknown, "question", "that the solver gave up on"),
    ]
    parts = [f"{counted(count, noun)} {what}" for count, noun, what in limits if count]
    lines = [f"Not seen into: {'; '.join(parts)}."] if parts else []
    if coverage.suppressed:
        lines.append(f"Suppressed by comments: {counted(coverage.suppressed, 'finding')}.")
    return lines
