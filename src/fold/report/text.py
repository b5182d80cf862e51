"""Reports for a terminal, in the manner of rustc."""

import unicodedata
from typing import Final, final

from fold.model.finding import Finding, Report, Step
from fold.report.masking import LineReader
from fold.report.wording import (
    ALL_IN_JSON,
    evidence_notes,
    gap_groups,
    other_sites,
    position,
    printable,
    remarks,
    steps_of,
    subject_of,
    totals,
)

_COLOURS: Final = {"error": "1;31", "warning": "1;33", "note": "1;32", "frame": "1;34", "bold": "1"}
_MOST_GAPS: Final = 5
_MOST_SITES: Final = 10
_WIDEST_EXCERPT: Final = 160


def render_text(report: Report, read_line: LineReader, colour: bool) -> str:
    writer = Writer(read_line, colour)
    for finding in report.findings:
        writer.finding(finding)
    writer.summary(report)
    return "\n".join(writer.lines) + "\n"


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
        place, steps = finding.location, steps_of(finding)
        margin = " " * len(str(max(step.line for step in steps)))
        title = self._paint(finding.severity, f"{finding.severity}[{printable(finding.detector)}]")
        self.lines.append(title + self._paint("bold", f": {printable(finding.message)}"))
        arrow = self._paint("frame", f"{margin}-->")
        where = f"{position(place)} in {place.function}" if place.function else position(place)
        self.lines.append(f"{arrow} {printable(where)}")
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
        notes = [
            f"also {it.path}:{it.line}:{it.column} in {it.function}{text and ': '}{text}"
            for it, text in other_sites(finding)
        ]
        if finding.merged and notes[_MOST_SITES:]:
            notes[_MOST_SITES:] = [f"and {len(notes) - _MOST_SITES:,} more; {ALL_IN_JSON}"]
        notes += evidence_notes(finding)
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
        self.lines.append(self._paint("bold", totals(report)))
        for group in gap_groups(report):
            self.lines.append(self._paint("warning", group.heading))
            for gap in group.gaps[:_MOST_GAPS]:
                self.lines.append(printable(f"  {subject_of(gap)}: {gap.reason}"))
            if len(group.gaps) > _MOST_GAPS:
                self.lines.append(f"  and {len(group.gaps) - _MOST_GAPS:,} more; {ALL_IN_JSON}")
        self.lines += map(printable, remarks(report))
