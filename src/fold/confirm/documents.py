"""The files that the commands read and write, and whether a report still fits its sources."""

import hashlib
import os
from pathlib import Path
from typing import Any, Final

from fold.confirm.model import (
    SCHEMA_VERSION,
    FindingConfirmationResult,
    FindingConfirmationTask,
    Results,
    Tasks,
)
from fold.detectors.registry import all_detectors
from fold.model.errors import FoldError
from fold.model.finding import Finding, Report
from fold.pipeline.results.groups import grouped
from fold.system.documents import read_generated
from fold.system.sources import file_digest, read_bytes
from fold.system.writing import replace_files, write_json

FINDINGS: Final = "findings.json"
PREDICTED: Final = "findings.predicted.json"
TASKS: Final = "confirmation.tasks.json"
RESULTS: Final = "confirmation.results.json"


def read_tasks(folder: Path) -> list[FindingConfirmationTask]:
    remedy = "name a folder that `fold fuzz prep` has written"
    return read_generated(folder / TASKS, Tasks, "tasks", SCHEMA_VERSION, remedy).tasks


def earlier_witnesses(folder: Path) -> dict[str, FindingConfirmationResult]:
    if not (folder / RESULTS).exists():
        return {}
    known = read_generated(folder / RESULTS, Results, "results", SCHEMA_VERSION, "delete it")
    return {it.finding_id: it for it in known.results if it.state == "concrete-witness"}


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


def fresh_beside(edited: Path) -> Path:
    return edited.with_name(f"{edited.name}.new")


def write_unless_edited(path: Path, data: bytes) -> bool:
    """A file that is not as Fold last wrote it stays, and the new one is put beside it."""
    record, written = path.with_name(f".{path.name}.sha256"), hashlib.sha256(data).hexdigest()
    if file_digest(str(path)) not in ("", written, read_bytes(str(record)).decode("latin-1")):
        replace_files({fresh_beside(path): data})
        return False
    replace_files({path: data, record: written})
    fresh_beside(path).unlink(missing_ok=True)
    return True


def write_tasks(folder: Path, tasks: list[FindingConfirmationTask]) -> None:
    write_json(folder / TASKS, Tasks(SCHEMA_VERSION, tasks))


def write_results(folder: Path, report: Report, results: list[FindingConfirmationResult]) -> None:
    by_id = {result.finding_id: result for result in results}
    for finding in report.findings:
        if finding.id in by_id:
            apply_result(finding, by_id[finding.id], folder)
    write_json(folder / RESULTS, Results(SCHEMA_VERSION, results))
    write_json(folder / FINDINGS, grouped(report))


def apply_result(finding: Finding, result: FindingConfirmationResult, folder: Path) -> None:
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
