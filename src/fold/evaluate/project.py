"""Runs a manifest: the scans, what is measured on them, and the gates."""

import os
from pathlib import Path
from typing import Final, NamedTuple, final

from fold.evaluate import performance
from fold.evaluate.artifacts import SARIF, Recorded, estimated_tokens, record_scan
from fold.evaluate.dispositions import Brief, brief, review
from fold.evaluate.gold import Gold, read_gold, score_against
from fold.evaluate.manifest import Manifest
from fold.evaluate.markdown import render_summary
from fold.evaluate.stability import measure_stability, without_location, without_provenance
from fold.evaluate.summary import (
    AgainstBaseline,
    Gate,
    Reliability,
    ReportSize,
    RunResult,
    Summary,
    read_summary,
)
from fold.model.errors import FoldError
from fold.model.finding import Report
from fold.model.progress import Progress
from fold.pipeline.results.baseline import Match
from fold.pipeline.results.baseline_file import (
    Baseline,
    configuration_fingerprint,
    fingerprint,
    read_baseline,
)
from fold.pipeline.tasks.workers import core_count
from fold.report.wording import counted
from fold.system.git import revision_of
from fold.system.writing import make_folder, replace_file, write_json

SUMMARY: Final = "summary.json"
MARKDOWN: Final = "summary.md"
SCAN_SECONDS: Final = 3600.0


class Policy(NamedTuple):
    allow_finding_drift: bool = False
    max_report_tokens: int | None = None
    timeout_seconds: float = SCAN_SECONDS


def difference(before: list[Brief], after: list[Brief]) -> tuple[list[Brief], list[Brief]]:
    """What was added, and what was removed."""
    old, new = {found.id for found in before}, {found.id for found in after}
    return [f for f in after if f.id not in old], [f for f in before if f.id not in new]


def evaluate(
    manifest: Manifest,
    source: Path | None,
    out_dir: Path,
    policy: Policy,
    progress: Progress,
) -> Summary:
    """`source` is the file that the manifest came from."""
    summary = Summary(project=manifest.project, lane=manifest.lane, gates=[])
    if missing := manifest.missing():
        if manifest.corpus.missing_corpus == "fail":
            raise FoldError(f"{missing} does not exist; check the corpus out, or correct the path")
        summary.status, summary.reason = "skipped", f"{missing} does not exist"
    else:
        _Evaluation(manifest, source, summary, policy).run(out_dir, progress)
    write_json(make_folder(out_dir) / SUMMARY, summary)
    replace_file(out_dir / MARKDOWN, render_summary(summary))
    return summary


@final
class _Evaluation:
    def __init__(
        self, manifest: Manifest, source: Path | None, summary: Summary, policy: Policy
    ) -> None:
        """Reads every file first, so that a faulty one costs no scan."""
        self._manifest, self._summary, self._policy = manifest, summary, policy
        self._wanted = wanted = manifest.evaluation
        self._gold = read_gold(Path(wanted.gold)) if wanted.gold else None
        self._dispositions = (
            read_baseline(Path(wanted.dispositions), needs_rationales=True)
            if wanted.dispositions
            else None
        )
        self._baseline = read_summary(Path(wanted.baseline)) if wanted.baseline else None
        files = source, wanted.gold, wanted.dispositions, wanted.baseline, *manifest.inputs()
        self._inputs = [os.path.abspath(file) for file in files if file]

    def run(self, out_dir: Path, progress: Progress) -> None:
        summary, manifest = self._summary, self._manifest
        workers = manifest.analysis.processes or max(core_count(), 2)
        modes = {"serial": 1} | ({"parallel": workers} if workers > 1 else {})
        # In turns, so that a spell of noise on the machine does not fall on one mode alone.
        order = [*modes] * self._wanted.repeats
        runs: dict[str, list[Recorded]] = {mode: [] for mode in modes}
        for done, mode in enumerate(order):
            progress(manifest.project, done, len(order))
            arguments = ["--no-cache", f"--processes={modes[mode]}", *manifest.scan_arguments()]
            seconds = self._policy.timeout_seconds
            run = record_scan(arguments, manifest.root, self._inputs, out_dir, seconds)
            record, folder = run.record, f"artifacts/{run.folder.name}"
            summary.runs.append(
                RunResult(mode, folder, record.outcome, record.exit_status, record.problem)
            )
            if run.report is not None:
                runs[mode].append(run)
            elif record.outcome == "refused":
                break
        summary.performance = {
            mode: performance.measure(modes[mode], runs[mode]) for mode in modes if runs[mode]
        }
        lost = [f"a {r.mode} run {r.outcome}: {r.problem}" for r in summary.runs if r.problem]
        completed = [run for mode in modes for run in runs[mode]]
        detail = "; ".join([f"{len(completed)} of {len(order)} completed", *lost[:1]])
        self._gate("runs", len(completed) == len(order), detail)
        if completed:
            self._judge(completed)
        if not all(gate.passed for gate in summary.gates):
            summary.status = "failed"
        elif summary.reason:
            summary.status = "incomplete"

    def _gate(self, name: str, passed: bool, detail: str) -> None:
        self._summary.gates.append(Gate(name, passed, detail))

    def _drift_gate(self, name: str, has_drifted: bool, detail: str) -> None:
        is_allowed = has_drifted and self._policy.allow_finding_drift
        self._gate(name, is_allowed or not has_drifted, detail + " (allowed)" * is_allowed)

    def _judge(self, runs: list[Recorded]) -> None:
        summary, first = self._summary, runs[0]
        assert first.report is not None
        summary.revision = revision_of(self._manifest.root)
        summary.units = sorted(first.report.scanned)
        summary.unit_set_fingerprint = fingerprint(summary.units)
        summary.configuration_fingerprint = configuration_fingerprint(first.report)
        summary.findings = [brief(finding) for finding in first.findings]
        summary.stability = stability = measure_stability([run.findings for run in runs])
        detail = "one run shows nothing of it"
        if stability.min_jaccard is not None:
            detail = f"least Jaccard {stability.min_jaccard:.3f}, churn {stability.churn}"
        self._drift_gate("stability", stability.churn > 0, detail)
        self._judge_reliability(runs)
        self._judge_size(first)
        if self._gold is not None:
            self._judge_gold(self._gold, first)
        if self._dispositions is not None:
            self._judge_dispositions(self._dispositions, first.report)
        if self._baseline is not None:
            self._judge_baseline(self._baseline)

    def _judge_reliability(self, runs: list[Recorded]) -> None:
        coverages = [run.report.coverage for run in runs if run.report]
        findings = [finding for run in runs for finding in run.findings]
        self._summary.reliability = found = Reliability(
            sorted({f"{gap.path}: {gap.reason}" for it in coverages for gap in it.failed}),
            sorted({f"{gap.path}: {gap.reason}" for it in coverages for gap in it.degraded}),
            any(coverage.out_of_time for coverage in coverages),
            max(coverage.solver_unknown for coverage in coverages),
            sorted(set(without_location(findings, self._manifest.root))),
            sorted(set(without_provenance(findings, self._manifest.lane))),
        )
        for name, lacking in (
            ("location", found.without_location),
            ("provenance", found.without_provenance),
        ):
            self._gate(name, not lacking, f"{counted(len(lacking), 'finding')} without")
        budget = self._wanted.z3_timeout_budget
        detail = f"{found.z3_timeouts} of a budget of {budget}"
        self._gate("z3-timeouts", found.z3_timeouts <= budget, detail)
        for report in (run.report for run in runs if run.report):
            self._accept_gaps(report)
        reasons = (run.report.why_incomplete for run in runs if run.report)
        self._summary.reason = next(filter(None, reasons), "")

    def _accept_gaps(self, report: Report) -> None:
        """Those of the dispositions, and those of the run that this one is compared with."""
        if self._dispositions is not None:
            Match(self._dispositions, report, Path(str(self._wanted.dispositions))).accept_gaps()
        old, new = self._baseline and self._baseline.reliability, self._summary.reliability
        assert new is not None
        for kind, gap in report.coverage.gaps_by_kind():
            names = {f"{kind} {gap.path} {it}".strip() for it in (gap.function or "", *gap.skipped)}
            new.gaps = sorted(names.union(new.gaps))
            if old and names.issubset(old.gaps):
                gap.accepted_by = gap.accepted_by or "baseline"

    def _judge_size(self, run: Recorded) -> None:
        size = (run.folder / SARIF).stat().st_size
        tokens, most = estimated_tokens(size), self._policy.max_report_tokens
        self._summary.report_size = ReportSize(size, tokens, 1000 * len(run.findings) / tokens)
        if most is not None:
            self._gate("report-size", tokens <= most, f"{tokens:,} tokens of at most {most:,}")

    def _judge_gold(self, gold: Gold, run: Recorded) -> None:
        self._summary.gold = score = score_against(gold, run.findings)
        lost = sum(not expected.known_miss for expected in score.missed)
        detail = (
            f"{score.true_positives} found, {lost} lost, {len(score.unexpected_ids)} unexpected"
        )
        self._gate("gold", not lost and not score.unexpected_ids, detail)

    def _judge_dispositions(self, dispositions: Baseline, report: Report) -> None:
        location = Path(str(self._wanted.dispositions))
        self._summary.dispositions = found = review(dispositions, report, location)
        counts = len(found.new), len(found.persisting), len(found.resolved)
        detail = "{} new, {} persisting, {} resolved".format(*counts)
        if found.made_for:
            detail = (
                f"{location.name} was made for {' and '.join(found.made_for)}, and is not compared;"
                " pin it again with `fold baseline` and a run's report.json"
            )
        self._gate("dispositions", not found.new and not found.made_for, detail)

    def _judge_baseline(self, old: Summary) -> None:
        new = self._summary
        pins = {
            "another lane": old.lane != new.lane,
            "another unit set": old.unit_set_fingerprint != new.unit_set_fingerprint,
            "another configuration": old.configuration_fingerprint != new.configuration_fingerprint,
        }
        differing = [name for name, differs in pins.items() if differs]
        new.baseline = found = AgainstBaseline(
            differing if old.performance else ["a run that measured nothing"]
        )
        if found.made_for:
            detail = f"it was made for {' and '.join(found.made_for)}, and is not compared"
            self._gate("baseline", False, detail)
            return
        found.added, found.removed = difference(old.findings, new.findings)
        detail = f"{len(found.added)} added, {len(found.removed)} removed"
        self._drift_gate("drift", bool(found.added or found.removed), detail)
        for mode, now in new.performance.items():
            before = old.performance.get(mode)
            if before is None or before.processes != now.processes:
                continue
            found.performance[mode] = changes = performance.compare_all(before, now)
            for name, change, budget in (
                ("time", changes["wall_seconds"], self._wanted.wall_regression_pct),
                ("memory", changes["peak_memory_mib"], self._wanted.rss_regression_pct),
            ):
                percent = change.change_pct or 0.0
                detail = f"{percent:+.1f}% of a budget of {budget:g}% ({change.method})"
                self._gate(f"{mode}-{name}", percent <= budget, detail)
