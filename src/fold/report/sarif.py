"""Reports as SARIF 2.1.0."""

from typing import Any, Final, NamedTuple
from urllib.parse import quote

import msgspec

from fold.model.finding import Coverage, Finding, Location, Report, Step
from fold.model.version import VERSION
from fold.report.json import render_json

_SCHEMA: Final = "https://json.schemastore.org/sarif-2.1.0.json"
_LONGEST_DESCRIPTION: Final = 1024


class Rule(NamedTuple):
    name: str
    headline: str
    manual: str
    cwe: int
    scope: str


def render_sarif(
    report: Report, rules: list[Rule], properties: dict[str, Any] | None = None
) -> str:
    indexes = {rule.name: index for index, rule in enumerate(rules)}
    run = {
        "tool": {
            "driver": {"name": "Fold", "version": VERSION, "rules": [_rule(r) for r in rules]}
        },
        "columnKind": "unicodeCodePoints",
        "invocations": [_invocation(report.coverage)],
        "results": [_result(finding, indexes[finding.detector]) for finding in report.findings],
    }
    run |= {"properties": properties} if properties else {}
    return render_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _rule(rule: Rule) -> dict[str, Any]:
    properties: dict[str, Any] = {"tags": [rule.scope, f"external/cwe/cwe-{rule.cwe}"]}
    if rule.scope == "security":
        properties["security-severity"] = "7.5"
    prose = " ".join(" ".join(rule.manual.split("\n\n")[:2]).split())
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.headline},
        "fullDescription": {"text": prose[:_LONGEST_DESCRIPTION]},
        "help": {"text": rule.manual, "markdown": rule.manual},
        "properties": properties,
    }


def _artifact(path: str) -> dict[str, str]:
    return {"uri": quote(path, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}


def _location(place: Location | Step) -> dict[str, Any]:
    # GitHub wants a line even where a binary has none.
    region = {"startLine": place.line or 1, "startColumn": place.column or 1}
    physical: dict[str, Any] = {"artifactLocation": _artifact(place.path), "region": region}
    if place.address is not None:
        physical["address"] = {"absoluteAddress": place.address}
    return {
        "physicalLocation": physical,
        "logicalLocations": [{"fullyQualifiedName": place.function, "kind": "function"}],
    }


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": finding.detector,
        "ruleIndex": rule_index,
        "level": finding.severity,
        "message": {"text": finding.message},
        "locations": [_location(finding.location)],
        "partialFingerprints": {"primaryLocationLineHash": finding.id},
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
        result["message"]["text"] += f" (confirmation: {finding.confirmation.get('state')})"
    steps = [{"location": _location(s) | {"message": {"text": s.message}}} for s in finding.trace]
    if steps:
        result["codeFlows"] = [{"threadFlows": [{"locations": steps}]}]
    if finding.related:
        result["relatedLocations"] = [_location(place) for place in finding.related]
    return result


def _invocation(coverage: Coverage) -> dict[str, Any]:
    groups = (
        ("error", coverage.failed),
        ("warning", coverage.degraded),
        ("note", coverage.cut_short),
    )
    notifications = [
        {
            "level": level,
            "message": {"text": f"{gap.function}: {gap.reason}" if gap.function else gap.reason},
            "locations": [{"physicalLocation": {"artifactLocation": _artifact(gap.path)}}],
        }
        for level, gaps in groups
        for gap in gaps
    ]
    return {
        "executionSuccessful": not (coverage.failed or coverage.out_of_time),
        "toolExecutionNotifications": notifications,
    }
