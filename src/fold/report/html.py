"""Reports as one HTML file that needs no network.

Findings and source go in as JSON, and the script in `page/` shows them only as text nodes.
"""

import base64
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable
from importlib.resources import files
from string import Template
from typing import Any, Final, final

from fold.model.finding import Finding, Location, Report, Step
from fold.model.manual import Manual
from fold.model.version import VERSION
from fold.report.masking import LineReader, is_about_a_secret
from fold.report.wording import (
    evidence_notes,
    gap_groups,
    position,
    printable,
    remarks,
    state_of,
    steps_of,
    subject_of,
    totals,
    worst_first,
)

_CONTEXT: Final = 3  # lines on each side of a step
_WIDEST_LINE: Final = 400
_LONGEST_FUNCTION: Final = 150  # lines that are shown of it
_MOST_BODIES: Final = 12  # of a group
_NOT_CODE: Final = re.compile(r"\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])'|//.*|/\*.*?\*/")


def render_html(
    report: Report, rules: list[Manual], read_line: LineReader, line_count: Callable[[str], int]
) -> str:
    """`line_count` is zero for a file that is missing, or has changed since the scan."""
    excerpts = _Excerpts(read_line, line_count)
    data = {
        "version": VERSION,
        "findings": [_finding(it, excerpts) for it in worst_first(report.findings)],
        "sources": excerpts.files,
        "rules": {rule.name: rule._asdict() for rule in rules},
        "remarks": list(map(printable, remarks(report))),
        "gaps": [
            {
                "heading": group.heading,
                "severity": group.severity,
                "entries": [[printable(subject_of(it)), printable(it.reason)] for it in group.gaps],
            }
            for group in gap_groups(report)
        ],
    }
    folder = files("fold.report") / "page"
    page, style, *scripts = (
        (folder / name).read_text("utf-8")
        for name in ("page.html", "page.css", "source.js", "detail.js", "list.js")
    )
    script = "\n".join(scripts)
    return Template(page).substitute(
        totals=totals(report),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_pinned(style)}; script-src {_pinned(script)}",
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _pinned(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@final
class _Excerpts:
    """The lines that findings show. Each is kept once."""

    def __init__(self, read_line: LineReader, line_count: Callable[[str], int]) -> None:
        self.files: dict[str, dict[int, str]] = defaultdict(dict)
        self._read_line = read_line
        self._line_count = line_count

    def place(self, at: Location | Step, before: int, after: int) -> dict[str, Any]:
        """With the range of lines to show, which is empty where there is no source."""
        first = max(at.line - before, 1)
        last = min(at.line + after, self._line_count(at.path)) if at.line else 0
        is_shown = 0 < at.line <= last
        path, lead = printable(at.path), ""
        if is_shown:
            lines = self.files[path]
            for line in range(first, last + 1):
                if line not in lines:
                    text = self._read_line(at.path, line).rstrip()
                    lines[line] = printable(text[:_WIDEST_LINE]) + "…" * (len(text) > _WIDEST_LINE)
            lead = self._read_line(at.path, at.line)[: max(min(at.column - 1, _WIDEST_LINE), 0)]
        return {
            "path": path,
            "position": printable(position(at)),
            "function": printable(at.function),
            "line": at.line,
            "offset": len(printable(lead).encode("utf-16-le")) // 2,  # as JavaScript counts
            "range": [first, last] if is_shown else None,
        }

    def body_length(self, at: Location) -> int:
        """The lines after a function's first. Findings know only that one, so layout must tell."""
        most = min(_LONGEST_FUNCTION, self._line_count(at.path) - at.line)
        indent, depth, last = _indent(self._read_line(at.path, at.line)), 0, 0
        for number in range(most + 1):
            text = _NOT_CODE.sub("", self._read_line(at.path, at.line + number))
            if at.path.endswith((".py", ".pyi")):
                if number and text.strip()[:1] not in ("", ")") and _indent(text) <= indent:
                    return last
            else:
                depth += text.count("{") - text.count("}")
                if "}" in text and depth <= 0 and not text.rstrip().endswith((",", ")")):
                    return number
            last = number if text.strip() else last
        return last


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _finding(finding: Finding, excerpts: _Excerpts) -> dict[str, Any]:
    # What stands near one secret is likely to be another.
    context = 0 if is_about_a_secret(finding) else _CONTEXT
    members = finding.places if finding.related else []
    has_bodies = finding.detector in ("clone", "equiv", "class-dup")
    return {
        "id": finding.id,
        "detector": printable(finding.detector),
        "severity": finding.severity,
        "confidence": finding.confidence,
        "lane": printable(finding.lane),
        "confirmation": printable(state_of(finding)),
        "message": printable(finding.message),
        "notes": list(map(printable, evidence_notes(finding))),
        "place": excerpts.place(finding.location, 0, 0),
        "steps": [
            excerpts.place(step, context, context) | {"message": printable(step.message)}
            for step in steps_of(finding)
        ],
        "compares": has_bodies and bool(members),
        "members": [
            excerpts.place(
                it, 0, excerpts.body_length(it) if has_bodies and n < _MOST_BODIES else 0
            )
            for n, it in enumerate(members)
        ],
    }
