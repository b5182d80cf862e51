"""Adds a hunt's results to the scan's report, under the same filters."""

import os
from pathlib import Path

from fold.confirm.documents import apply_result
from fold.confirm.model import Artifact, FindingConfirmationResult
from fold.hunt.findings import FindingMaker, predicted, promoted
from fold.hunt.program import Program
from fold.hunt.reproducers import write_reproducer
from fold.hunt.settings import Settings
from fold.hunt.triage import Triage, Witness
from fold.model.finding import CONFIDENCES, Finding, Report
from fold.model.options import ScanOptions
from fold.pipeline.inputs.selection import changed_files, is_excluded
from fold.pipeline.results.changes import Reach
from fold.pipeline.results.findings import by_place
from fold.pipeline.results.suppressions import Suppressions
from fold.pipeline.session import Run
from fold.report.wording import counted
from fold.system.sources import Sources, file_digest, shown_path


def add_crashes(
    report: Report, run: Run, triage: Triage, program: Program, settings: Settings
) -> dict[str, str]:
    """Gives the entry of each finding that has a witness, by the finding's ID."""
    options, entries = settings.options, {}
    maker, comments = FindingMaker(triage.is_own, options.severities), Suppressions(Sources())
    scanned, change = list(report.findings), _change(run, options)
    for key, witness in sorted(triage.witnesses.items()):
        finding = crash = maker.make(witness, key[3])
        known = predicted(crash, witness, scanned)
        if known is not None and not known.evidence.suppressed_by:
            finding = known
        elif not _is_wanted(crash, report, options) or (change and not change.touches(crash)):
            continue
        elif comments.silence(crash):
            report.coverage.suppressed += 1
            continue
        else:
            finding = promoted(known, crash) if known else crash
            report.findings = [*(it for it in report.findings if it is not known), finding]
        if finding.id not in entries:
            entries[finding.id] = witness.entry.name
            _confirm(finding, witness, program, settings)
    least = CONFIDENCES.index(options.min_confidence)
    report.findings = by_place(
        it
        for it in report.findings
        if CONFIDENCES.index(it.confidence) >= least
        if options.include_suspects or not it.evidence.suppressed_by
    )
    paths = {path for finding in report.findings for path in finding.paths}
    paths.update(shown_path(unit.path) for unit in report.units if report.findings)
    report.digests = {path: report.digests.get(path) or file_digest(path) for path in sorted(paths)}
    return entries


def _is_wanted(crash: Finding, report: Report, options: ScanOptions) -> bool:
    is_selected = crash.detector in report.detectors or not options.detectors
    return is_selected and not is_excluded(crash.location.path, options)


def _confirm(finding: Finding, witness: Witness, program: Program, settings: Settings) -> None:
    script = write_reproducer(settings.folder, finding.id, witness, program)
    place = f"{os.path.basename(witness.frames[0].path)}:{witness.frames[0].line}"
    entry = (
        witness.entry.name if witness.entry.unit or witness.entry.main else witness.entry.function
    )
    reason = (
        f"a run from `{entry}` on {counted(len(witness.data), 'byte')} "
        f"shows {witness.fault.kind} at {place}"
        f"{', once an allocation has failed' * bool(witness.fault.starved)}"
    )
    result = FindingConfirmationResult(finding.id, "libfuzzer", "concrete-witness", reason)
    result.bounds = {"entry": entry, "seconds": settings.seconds}
    result.artifacts = [Artifact("reproducer", script)]
    severity, is_new = finding.severity, finding.confidence == "concrete-witness"
    apply_result(finding, result, settings.folder)
    finding.severity = severity if is_new else finding.severity


def _change(run: Run, options: ScanOptions) -> Reach | None:
    if options.changed_since is None:
        return None
    reach = Reach(changed_files(options.changed_since, Path(*options.paths[:1])))
    reach.extend(run.units)
    return reach
