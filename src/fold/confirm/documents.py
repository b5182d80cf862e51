"""The files that the commands read and write, and whether a report still fits its sources."""

import json
import os
from pathlib import Path
from typing import Any, Final, TypeVar

import msgspec

from fold.confirm.model import (
    SCHEMA_VERSION,
    FindingConfirmationResult,
    FindingConfirmationTask,
    Results,
    Tasks,
)
from fold.detectors.registry import all_detectors
from fold.model.errors import FoldError
from fold.model.finding import REPORT_SCHEMA_VERSION, Finding, Report
from fold.model.text import decode_text
from fold.pipeline.sources import file_digest
from fold.report.json import render_json

FINDINGS: Final = "findings.json"
PREDICTED: Final = "findings.predicted.json"
TASKS: Final = "confirmation.tasks.json"
RESULTS: Final = "confirmation.results.json"

_Document = TypeVar("_Document")


def _read(path: Path, kind: type[_Document], key: str, version: int, remedy: str) -> _Document:
    try:
        document = json.loads(decode_text(path.read_bytes()))
    except OSError as error:
        raise FoldError(f"cannot read {path}: {error.strerror}; {remedy}") from error
    except ValueError as error:
        raise FoldError(f"{path} is not valid JSON: {error}; {remedy}") from error
    if not isinstance(document, dict) or key not in document:
        raise FoldError(f"{path} holds no `{key}`; {remedy}")
    found = document.get("schema_version", version)
    if isinstance(found, int) and found > version:
        raise FoldError(f"{path} has version {found}, and this Fold reads {version}; upgrade Fold")
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise FoldError(f"{path} is damaged: {error}; {remedy}") from error


def read_report(path: Path) -> Report:
    remedy = "write it with `fold scan --format json --output FILE`"
    report = _read(path, Report, "findings", REPORT_SCHEMA_VERSION, remedy)
    report.directory = report.directory or os.getcwd()
    return report


def read_tasks(folder: Path) -> list[FindingConfirmationTask]:
    remedy = "name a folder that `fold fuzz prep` has written"
    return _read(folder / TASKS, Tasks, "tasks", SCHEMA_VERSION, remedy).tasks


def choose(report: Report, ids: list[str]) -> list[Finding]:
    """All findings, or those whose IDs start as given."""
    for wanted in ids:
        if not any(finding.id.startswith(wanted) for finding in report.findings):
            raise FoldError(f"no finding has the id `{wanted}`; see the `id` fields of the report")
    return [f for f in report.findings if not ids or f.id.startswith(tuple(ids))]


def absolute(report: Report, path: str) -> str:
    return os.path.normpath(os.path.join(report.directory, path))


def changed_files(report: Report) -> list[str]:
    return [
        path
        for path, digest in report.digests.items()
        if file_digest(absolute(report, path)) != digest
    ]


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FoldError(f"cannot make {folder}: {error.strerror}; name another folder") from error
    return folder.resolve()


def write(path: Path, document: object) -> None:
    try:
        path.write_text(render_json(document))
    except OSError as error:
        raise FoldError(f"cannot write {path}: {error.strerror}; name another folder") from error


def write_tasks(folder: Path, tasks: list[FindingConfirmationTask]) -> None:
    write(folder / TASKS, Tasks(SCHEMA_VERSION, tasks))


def write_results(folder: Path, report: Report, results: list[FindingConfirmationResult]) -> None:
    by_id = {result.finding_id: result for result in results}
    for finding in report.findings:
        if finding.id in by_id:
            _apply(finding, by_id[finding.id], folder)
    write(folder / RESULTS, Results(SCHEMA_VERSION, results))
    write(folder / FINDINGS, report)


def _apply(finding: Finding, result: FindingConfirmationResult, folder: Path) -> None:
    """A run that failed stays a fact, whatever a later attempt finds."""
    if finding.confidence == "concrete-witness" and result.state != "concrete-witness":
        return
    confirmation: dict[str, Any] = {
        "state": result.state,
        "adapter": result.adapter,
        "reason": result.reason,
        "bounds": result.bounds,
        "assumptions": result.assumptions,
    }
    for artifact in result.artifacts:
        if artifact.kind == "reproducer":
            confirmation["reproducer"] = str(folder / artifact.path)
    finding.confirmation = confirmation
    before = finding.confidence
    if result.state == "proved" or result.state == "concrete-witness":
        finding.confidence = result.state
    elif result.state == "refuted" and before == "proved":
        finding.confidence = "heuristic"
    rule = all_detectors().get(finding.detector)
    if rule and finding.severity == rule.severity(before):  # else the user has configured it
        finding.severity = rule.severity(finding.confidence)
