"""Reports as one HTML file that needs no network.

Findings and source go in as JSON, and the script in `page/` shows them only as text nodes.
"""

import base64
import hashlib
import json
from collections.abc import Callable
from importlib.resources import files
from string import Template
from typing import Any, Final

from fold.model.finding import Finding, Report
from fold.model.manual import Manual
from fold.model.version import VERSION
from fold.report.excerpts import Excerpts
from fold.report.masking import LineReader, is_about_a_secret
from fold.report.wording import (
    evidence_notes,
    gap_groups,
    printable,
    remarks,
    state_of,
    steps_of,
    subject_of,
    totals,
    worst_first,
)

_CONTEXT: Final = 3  # lines on each side of a step


def render_html(
    report: Report, rules: list[Manual], read_line: LineReader, line_count: Callable[[str], int]
) -> str:
    """`line_count` is zero for a file that is missing, or has changed since the scan."""
    excerpts = Excerpts(read_line, line_count)
    data = {
        "version": VERSION,
        "findings": [_finding(it, excerpts) for it in worst_first(report.findings)],
        "sources": excerpts.finish(),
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
        for name in ("page.html", "page.css", "source.js", "detail.js", "filters.js", "list.js")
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


def _finding(finding: Finding, excerpts: Excerpts) -> dict[str, Any]:
    # What stands near one secret is likely to be another.
    context = 0 if is_about_a_secret(finding) else _CONTEXT
    members = finding.places if finding.related else []
    return {
        "id": finding.id,
        "detector": printable(finding.detector),
        "cwe": finding.cwe,
        "severity": finding.severity,
        "confidence": finding.confidence,
        "lane": printable(finding.lane),
        "confirmation": printable(state_of(finding)),
        "message": printable(finding.message),
        "notes": list(map(printable, evidence_notes(finding))),
        "place": excerpts.place(finding.location, 0),
        "steps": [
            excerpts.place(step, context, message=printable(step.message))
            for step in steps_of(finding)
        ],
        "members": [excerpts.place(it, 0) for it in members],
        "bodies": [list(map(excerpts.body, copy)) for copy in finding.evidence.bodies],
    }
