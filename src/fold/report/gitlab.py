"""Reports as GitLab Code Quality."""

from collections import Counter
from typing import Any, Final

from fold.model.finding import Finding, Gap, Report
from fold.model.ids import stable_id
from fold.model.json import render_json
from fold.report.wording import (
    GapGroup,
    gap_groups,
    message_with_state,
    printable,
    reason_of,
    state_of,
)

_SEVERITIES: Final = {"error": "critical", "warning": "major", "note": "minor"}
_GAP_SEVERITIES: Final = {"error": "major", "warning": "minor", "note": "info"}
_MOST_GAPS: Final = 100  # of a kind


def render_gitlab(report: Report) -> str:
    """The format has no place for a summary, so each gap in the scan is an entry too."""
    entries = list(map(_of_finding, report.findings))
    for group in gap_groups(report):
        entries += [_of_gap(group, gap) for gap in group.gaps[:_MOST_GAPS]]
        if rest := group.gaps[_MOST_GAPS:]:
            entries.append(_of_gap(group, Gap(rest[0].path, f"this and {len(rest) - 1:,} more")))
    seen: Counter[str] = Counter()
    for entry in entries:  # GitLab keeps one entry per fingerprint
        seen[entry["fingerprint"]] += 1
        if (count := seen[entry["fingerprint"]]) > 1:
            entry["fingerprint"] += f"-{count}"
    return render_json(entries)


def _of_finding(finding: Finding) -> dict[str, Any]:
    is_witnessed = finding.severity == "error" and state_of(finding) == "concrete-witness"
    return {
        "description": printable(message_with_state(finding)),
        "check_name": finding.detector,
        "fingerprint": finding.id,
        "severity": "blocker" if is_witnessed else _SEVERITIES[finding.severity],
        "location": _location(finding.location.path, finding.location.line),
    }


def _of_gap(group: GapGroup, gap: Gap) -> dict[str, Any]:
    name = group.title.lower().replace(" ", "-")
    return {
        "description": printable(f"{group.title}: {reason_of(gap)}"),
        "check_name": f"coverage/{name}",
        "fingerprint": stable_id(name, gap.path, gap.function),
        "severity": _GAP_SEVERITIES[group.severity],
        "location": _location(gap.path, 1),
    }


def _location(path: str, line: int) -> dict[str, Any]:
    # GitLab's parser refuses the lone surrogates that stand for the bytes of a name not in UTF-8.
    return {"path": path.encode(errors="replace").decode(), "lines": {"begin": line or 1}}
