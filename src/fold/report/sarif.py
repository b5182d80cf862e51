"""Reports as SARIF 2.1.0, within the limits of GitHub's code scanning."""

import re
import zlib
from typing import Any, Final
from urllib.parse import quote

import msgspec

from fold.model.finding import Finding, Location, Report, Step
from fold.model.json import render_json
from fold.model.manual import Manual
from fold.model.version import VERSION
from fold.report.wording import (
    ALL_IN_JSON,
    counted,
    gap_groups,
    message_with_state,
    printable,
    reason_of,
    remarks,
    worst_first,
)

_SCHEMA: Final = "https://json.schemastore.org/sarif-2.1.0.json"
_LONGEST_DESCRIPTION: Final = 1024
_MOST_RESULTS: Final = 25_000
_MOST_LOCATIONS: Final = 1000  # of a result, and of its code flow
_MOST_GAPS: Final = 1000  # of a kind
_MOST_BYTES: Final = 10_000_000  # after gzip


def render_sarif(
    report: Report, rules: list[Manual], properties: dict[str, Any] | None = None
) -> str:
    room = _MOST_RESULTS
    while True:
        text = render_json(_log(report, rules, properties, room))
        if not room or len(text) < _MOST_BYTES:
            return text
        size = len(zlib.compress(text.encode(), 1))  # GitHub's gzip packs tighter than this
        if size < _MOST_BYTES:
            return text
        room = int(min(room, len(report.findings)) * 0.9 * _MOST_BYTES / size)


def _log(
    report: Report, rules: list[Manual], properties: dict[str, Any] | None, room: int
) -> dict[str, Any]:
    indexes = {rule.name: index for index, rule in enumerate(rules)}
    beyond = max(len(report.findings) - room, 0)
    findings = worst_first(report.findings)[:room] if beyond else report.findings
    run = {
        "tool": {
            "driver": {"name": "Fold", "version": VERSION, "rules": [_rule(r) for r in rules]}
        },
        "columnKind": "unicodeCodePoints",
        "invocations": [_invocation(report, beyond)],
        "results": [_result(finding, indexes.get(finding.detector, -1)) for finding in findings],
    }
    run |= {"properties": properties} if properties else {}
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: Manual) -> dict[str, Any]:
    """Without a `security-severity`, which GitHub would put in place of each result's level."""
    prose = " ".join(" ".join(rule.text.split("\n\n")[:2]).split())
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.headline},
        "fullDescription": {"text": prose[:_LONGEST_DESCRIPTION]},
        "help": {"text": rule.text, "markdown": rule.text},
        "properties": {"tags": [rule.scope, f"external/cwe/cwe-{rule.cwe}"]},
    }


def _message(text: str) -> dict[str, str]:
    """Even in plain text, `{0}` is a placeholder and `[a](b)` a link."""
    text = re.sub(r"[{}]", r"\g<0>\g<0>", printable(text))
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text}


def _artifact(path: str) -> dict[str, str]:
    return {"uri": quote(path, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}


def _location(place: Location | Step) -> dict[str, Any]:
    # GitHub wants a line even where a binary has none.
    region = {"startLine": place.line or 1, "startColumn": place.column or 1}
    physical: dict[str, Any] = {"artifactLocation": _artifact(place.path), "region": region}
    if place.address is not None:
        physical["address"] = {"absoluteAddress": place.address}
    function = {"fullyQualifiedName": printable(place.function), "kind": "function"}
    return {"physicalLocation": physical, "logicalLocations": [function] if place.function else []}


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": finding.detector,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": _message(message_with_state(finding)),
        "locations": [_location(finding.location)],
        # GitHub's upload adds `primaryLocationLineHash`, and warns of any value but its own.
        "partialFingerprints": {"foldId/v1": finding.id},
        "properties": {
            "id": finding.id,
            "confidence": finding.confidence,
            "backend": finding.backend,
            "lane": finding.lane,
            "evidence": msgspec.to_builtins(finding.evidence),
        },
    }
    if finding.confirmation:
        result["properties"]["confirmation"] = finding.confirmation
    trace = finding.trace[:1] + finding.trace[1:][1 - _MOST_LOCATIONS :]  # the cause and the end
    steps = [{"location": _location(it) | {"message": _message(it.message)}} for it in trace]
    if steps:
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    if finding.related:
        related = enumerate(finding.related[: _MOST_LOCATIONS - 1], 1)
        result["relatedLocations"] = [{"id": number} | _location(it) for number, it in related]
    return result


def _invocation(report: Report, beyond: int) -> dict[str, Any]:
    notifications: list[dict[str, Any]] = []

    def notify(level: str, text: str, *paths: str) -> None:
        places = [{"physicalLocation": {"artifactLocation": _artifact(path)}} for path in paths]
        notifications.append({"level": level, "message": _message(text), "locations": places})

    for group in gap_groups(report):
        for gap in group.gaps[:_MOST_GAPS]:
            notify(group.severity, reason_of(gap), gap.path)
        if len(group.gaps) > _MOST_GAPS:
            notify(group.severity, f"{group.heading}; {ALL_IN_JSON}.")
    for sentence in remarks(report):
        notify("note", sentence)
    if beyond:
        lost = counted(beyond, "finding")
        notify("warning", f"GitHub's limits leave no room for {lost}; {ALL_IN_JSON}.")
    coverage = report.coverage
    return {
        "executionSuccessful": not (coverage.failed or coverage.out_of_time),
        "toolExecutionNotifications": notifications,
    }
