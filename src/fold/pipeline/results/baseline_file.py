"""The one format of baselines and dispositions."""

import hashlib
import json
from pathlib import Path
from typing import Any, Final, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from fold.detectors.registry import all_detectors
from fold.model.finding import GapKind, Report
from fold.model.options import ScanOptions
from fold.system.documents import Document, open_document
from fold.system.writing import replace_file

BASELINE_SCHEMA_VERSION: Final = 2

_REMEDY: Final = "write it with `fold baseline create`"
Disposition = Literal["unreviewed", "accepted-risk", "actionable", "false-positive"]

_GAINED: Final = frozenset({"format", "ignored-result", "lock", "race", "suspicious"})

# The options, besides detectors and units, that decide which findings a report holds.
_SETTINGS: Final = (
    *("report_scope", "complexity_threshold", "min_body_stmts", "clone_type", "clone_min_score"),
    *(
        "include_latent",
        "include_suspects",
        "min_confidence",
        "per_query_ms",
        "models",
        "changed_since",
    ),
    *("exclude", "vendored"),
    *("features", "all_features", "no_default_features", "all_functions"),
)


class Entry(Struct, forbid_unknown_fields=True):
    id: str
    detector: str
    path: str
    function: str = ""
    disposition: Disposition = "unreviewed"
    rationale: str = ""
    signature: str = ""  # what is left of the ID when the file is renamed
    # The rest is empty in version 1. Each but `files` is fingerprints with spaces between.
    causes: str = ""
    context: str = ""
    macros: str = ""  # that its units were compiled with
    files: list[str] = field(default_factory=list)  # the others that its trace touches


class AcceptedGap(Struct, frozen=True, order=True, forbid_unknown_fields=True):
    path: str
    kind: GapKind
    function: str = ""


class Baseline(Struct, kw_only=True, forbid_unknown_fields=True):
    schema_version: Literal[1, 2]
    labels: str = ""  # who or what gave the dispositions
    project: str = ""
    revision: str | None = ""
    unit_set_fingerprint: str = ""
    configuration_fingerprint: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    findings: list[Entry]
    gaps: list[AcceptedGap] = field(default_factory=list)
    units: list[str] = field(default_factory=list)


def read_baseline(path: Path, needs_rationales: bool = False) -> Baseline:
    return baseline_in(open_document(path, _REMEDY), needs_rationales)


def baseline_in(document: Document, needs_rationales: bool = False) -> Baseline:
    baseline = document.decode(Baseline, "findings", BASELINE_SCHEMA_VERSION, _REMEDY)
    for index, entry in enumerate(baseline.findings):
        entry.path = document.portable(f"findings[{index}].path", entry.path)
        if needs_rationales and entry.disposition != "unreviewed" and not entry.rationale.strip():
            problem = f"`{entry.disposition}` needs a rationale; say why"
            raise document.error(f"findings[{index}].rationale", problem)
    baseline.gaps = [
        replace(gap, path=document.portable(f"gaps[{index}].path", gap.path))
        for index, gap in enumerate(baseline.gaps)
    ]
    baseline.units = [
        document.portable(f"units[{index}]", unit) for index, unit in enumerate(baseline.units)
    ]
    return baseline


def write_baseline(path: Path, baseline: Baseline) -> None:
    """In an order that moved lines do not change, so that its diffs stay small."""
    baseline.findings.sort(key=lambda entry: (entry.path, entry.function, entry.detector, entry.id))
    baseline.schema_version, baseline.gaps = BASELINE_SCHEMA_VERSION, sorted(set(baseline.gaps))
    content = {key: value for key, value in msgspec.to_builtins(baseline).items() if value != ""}
    replace_file(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def settings_of(options: ScanOptions) -> dict[str, Any]:
    """Only those that differ from the defaults, so that a new option changes no fingerprint."""
    given, usual = (json.loads(msgspec.json.encode(it)) for it in (options, ScanOptions()))
    return {name: given[name] for name in _SETTINGS if given.get(name) != usual.get(name)}


def configuration_fingerprint(report: Report) -> str:
    """Detectors that belong to a lane which did not run are no part of it.

    Nor are those that a scope has gained, so that the same options keep their fingerprint.
    """
    idle = {n for n, rule in all_detectors().items() if rule.lane() not in ("", *report.lanes)}
    if _GAINED.issubset(report.detectors):
        quality = {n for n, it in all_detectors().items() if it.scope() == "quality"} - idle
        borrowed = {n for n, it in all_detectors().items() if it.is_default}
        idle |= _GAINED | (borrowed if quality & {*report.detectors} == borrowed else set())
    names = [name for name in report.detectors if name not in idle]
    return fingerprint([names, report.settings] if report.settings else names)
