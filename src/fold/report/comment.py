"""Reports as Markdown that fits in a comment on a pull request."""

from collections import Counter
from collections.abc import Iterator
from typing import Final

from fold.model.finding import Finding, Report
from fold.report.markdown import LONGEST_COMMENT, block, code, plain, prose
from fold.report.masking import LineReader
from fold.report.text import Writer
from fold.report.wording import (
    counted,
    gap_groups,
    position,
    remarks,
    state_of,
    subject_of,
    totals,
    worst_first,
)

_MOST_GAPS: Final = 10  # of a kind
_MOST_REMARKS: Final = 12
_LONGEST_LINE: Final = 300
_LONGEST_TRACE: Final = 60  # lines


def render_markdown(report: Report, read_line: LineReader) -> str:
    """Findings are what gives way to the limit; the gaps in the scan never do."""
    text = "\n\n".join(["## Fold", totals(report), *_table(report), *_coverage(report)])
    findings = worst_first(report.findings)
    text += "\n\n### Findings" * bool(findings)
    for number, finding in enumerate(findings):
        section = "\n\n" + "\n".join(_finding(finding, read_line))
        if len(text) + len(section) > LONGEST_COMMENT:
            rest = counted(len(findings) - number, "more finding")
            return f"{text}\n\nThere is no room for {rest}; `--format html` has all.\n"
        text += section
    return text + "\n"


def _table(report: Report) -> Iterator[str]:
    counts = Counter((it.severity, it.detector) for it in worst_first(report.findings))
    rows = [f"| {level} | {plain(name)} | {count:,} |" for (level, name), count in counts.items()]
    if rows:
        yield "\n".join(["| severity | detector | findings |", "| --- | --- | ---: |", *rows])


def _coverage(report: Report) -> Iterator[str]:
    yield from (prose(it[:_LONGEST_LINE]) for it in remarks(report)[:_MOST_REMARKS])
    for group in gap_groups(report):
        lines = [
            f"- {code(subject_of(gap)[:_LONGEST_LINE])}: {prose(gap.reason[:_LONGEST_LINE])}"
            for gap in group.gaps[:_MOST_GAPS]
        ]
        if len(group.gaps) > _MOST_GAPS:
            lines.append(f"- and {len(group.gaps) - _MOST_GAPS:,} more")
        yield "\n".join([f"**{group.heading}**", "", *lines])


def _finding(finding: Finding, read_line: LineReader) -> list[str]:
    writer = Writer(read_line, colour=False)
    writer.finding(finding)
    trace = [line[:_LONGEST_LINE] for line in writer.lines[1:-1]]
    if len(trace) > _LONGEST_TRACE:
        trace[_LONGEST_TRACE // 3 : -2 * _LONGEST_TRACE // 3] = ["..."]
    state = f" (confirmation: **{plain(state_of(finding))}**)" if finding.confirmation else ""
    title = (
        f"**{finding.severity}: {plain(finding.detector)}** at {code(position(finding.location))}"
    )
    return [
        f"{title}: {prose(finding.message[:_LONGEST_LINE])}{state}",
        "",
        "<details><summary>Why</summary>",
        "",
        *block(trace),
        "",
        "</details>",
    ]
