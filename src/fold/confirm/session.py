"""What the commands do: from a report to tasks, and from tasks to results."""

import importlib
import re
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Final, NamedTuple, final

from msgspec.structs import replace

from fold.confirm import bounded, documents
from fold.confirm.binaries import BinaryTrial, obstacle_to_running
from fold.confirm.build import Builder
from fold.confirm.ledger import OTHER_CRASHES, REPRODUCER, Confirmed
from fold.confirm.model import (
    Adapter,
    FindingConfirmationResult,
    FindingConfirmationTask,
    State,
    Unsupported,
)
from fold.confirm.prepare import MOST_ENTRIES, Preparer, bare_task
from fold.confirm.probe import Depth, has_fault_condition
from fold.confirm.project import Project, options_of
from fold.confirm.sandbox import Sandbox, announcement, require_isolation
from fold.confirm.trial import Trial
from fold.model.errors import FoldError
from fold.model.finding import Finding, Report
from fold.model.progress import Progress
from fold.pipeline.session import Run
from fold.pipeline.tasks.workers import Lost, core_count
from fold.report.masking import without_secret_flags
from fold.system.sources import Sources
from fold.system.writing import write_json

BINARY_ADAPTERS: Final = ("angr", "triton")

_SAFE_ID: Final = re.compile(r"\w[\w.-]{0,99}")  # it names a folder
_FOREIGN_ID: Final = "its id is not one that Fold gives"
_PREPARING_SECONDS: Final = 120
_GRACE_SECONDS: Final = 20  # the bounded check stops by itself, and keeps what it has decided

Outcome = tuple[FindingConfirmationTask, FindingConfirmationResult | None]


class Settings(NamedTuple):
    say: Callable[[str], None]
    progress: Progress
    processes: int | None = None
    seconds: float = 10  # for each finding
    libraries: tuple[str, ...] = ()
    is_isolated: bool = True


@final
class _Worker:
    def __init__(self, project: Project, folder: Path, depth: Depth | None, seconds: float) -> None:
        self._project = project
        self._preparer = Preparer(project, folder)
        self._depth = depth
        self._seconds = seconds

    def __call__(self, finding: Finding) -> Outcome:
        try:
            if self._depth is None:
                return self._preparer.prepare(finding), None
            task = self._preparer.describe(finding)
            return task, bounded.check(self._project, finding, self._depth, self._seconds)
        except Unsupported as problem:
            return _obstructed(self._project.report, finding, str(problem))


def _obstructed(report: Report, finding: Finding, obstacle: str) -> Outcome:
    return replace(bare_task(report, finding), obstacle=obstacle), None


def _stale(report: Report, findings: list[Finding], settings: Settings) -> dict[str, str]:
    """Per finding whose own files have changed, why it cannot be confirmed."""
    changed = documents.changed_files(report)
    reasons = {}
    for finding in findings:
        paths = finding.paths
        paths.add(finding.evidence.binary.path if finding.evidence.binary else "")
        own = [path for path in changed if path in paths]
        if own:
            reasons[finding.id] = f"{own[0]} has changed since the scan; scan again"
    if findings and len(reasons) == len(findings):
        raise FoldError(reasons[findings[0].id])
    if changed:
        settings.say(f"warning: changed since the scan: {', '.join(changed[:5])}")
    return reasons


def _obstacle(report: Report, finding: Finding) -> str:
    if not _SAFE_ID.fullmatch(finding.id):
        return _FOREIGN_ID
    if not has_fault_condition(finding.detector):
        return f"`{finding.detector}` is no fault that a run could show"
    if finding.evidence.binary is not None:
        path = documents.absolute(report, finding.evidence.binary.path)
        return obstacle_to_running(path, finding.detector)
    if finding.lane != "clang":
        return f"no adapter takes findings of the lane `{finding.lane}`"
    return "" if report.units else "the report does not say how its sources are compiled"


def _analyse(
    report: Report, findings: list[Finding], folder: Path, depth: Depth | None, settings: Settings
) -> list[Outcome]:
    """With a depth, the bounded check; without, harnesses."""
    stale = _stale(report, findings, settings)
    outcomes: dict[int, Outcome] = {}
    for index, finding in enumerate(findings):
        obstacle = stale.get(finding.id) or _obstacle(report, finding)
        if obstacle:
            outcomes[index] = _obstructed(report, finding, obstacle)
        elif finding.evidence.binary is not None:
            reason = "the bounded check is for sources; use `--adapter angr` or `--adapter triton`"
            task = bare_task(report, finding)
            outcomes[index] = task, _unsupported(task, "bounded", reason)
    waiting = [index for index in range(len(findings)) if index not in outcomes]
    if waiting:
        options = options_of(report, settings.processes)
        run = Run(options, Report(), Sources(), settings.progress, None, False)
        project = Project(report, run)
        for gap in run.coverage.failed:
            settings.say(f"warning: {gap.path}: {gap.reason}")
        chosen = [findings[index].as_compiled() for index in waiting]
        project.summarize(run, _entries(project, chosen), {f.detector for f in chosen})
        limit = settings.seconds + _GRACE_SECONDS if depth else _PREPARING_SECONDS
        run.options = replace(options, unit_timeout_seconds=limit)
        with run.pool(_Worker(project, folder, depth, settings.seconds)) as pool:
            for done, (number, outcome) in enumerate(pool.map(chosen), 1):
                settings.progress("checking" if depth else "writing harnesses", done, len(chosen))
                if isinstance(outcome, Lost):
                    outcome = _lost(report, chosen[number], outcome, limit)
                outcomes[waiting[number]] = outcome
        run.finish()
    return [outcomes[index] for index in range(len(findings))]


def _lost(report: Report, finding: Finding, lost: Lost, seconds: float) -> Outcome:
    state: State = "timeout" if lost.is_late else "unsupported"
    reason = lost.reason
    result = FindingConfirmationResult(finding.id, "bounded", state, reason, {"seconds": seconds})
    return _obstructed(report, finding, reason)[0], result


def _entries(project: Project, findings: list[Finding]) -> list[str]:
    entries = []
    for finding in findings:
        try:
            roots = [root.symbol for root in project.roots_of(finding)]
        except Unsupported:
            continue  # its worker meets the same problem, and reports it
        entries += roots
        if finding.evidence.ground in ("contradiction", "latent", None):
            entries += project.outermost_callers(roots[0])[:MOST_ENTRIES]
    return entries


def _unsupported(
    task: FindingConfirmationTask, adapter: Adapter, reason: object
) -> FindingConfirmationResult:
    return FindingConfirmationResult(task.finding_id, adapter, "unsupported", str(reason))


def check_deeply(
    report: Report, findings: list[Finding], folder: Path, depth: Depth, settings: Settings
) -> tuple[list[FindingConfirmationTask], list[FindingConfirmationResult]]:
    outcomes = _analyse(report, findings, folder, depth, settings)
    results = [result or _unsupported(task, "bounded", task.obstacle) for task, result in outcomes]
    return [task for task, _ in outcomes], results


def prepare(
    report: Report, findings: list[Finding], folder: Path, settings: Settings
) -> list[FindingConfirmationTask]:
    report.units = list(map(without_secret_flags, report.units))
    tasks = [task for task, _ in _analyse(report, findings, folder, None, settings)]
    for artifact in (it for task in tasks for it in task.artifacts):
        if (fresh := documents.fresh_beside(folder / artifact.path)).exists():
            settings.say(
                f"kept your {folder / artifact.path}; Fold's own is {fresh.name} beside it"
            )
    # What earlier runs showed may be of other sources, unless the report itself says so.
    (folder / documents.RESULTS).unlink(missing_ok=True)
    for finding in findings:
        if finding.confidence != "concrete-witness" and _SAFE_ID.fullmatch(finding.id):
            shutil.rmtree(folder / finding.id / REPRODUCER, ignore_errors=True)
    write_json(folder / documents.PREDICTED, report)
    documents.write_tasks(folder, tasks)
    return tasks


def run_tasks(
    report: Report,
    tasks: list[FindingConfirmationTask],
    folder: Path,
    adapter: Adapter | None,
    settings: Settings,
) -> list[FindingConfirmationResult]:
    """Without an adapter, each task gets the one that it suggests."""
    ids = {task.finding_id for task in tasks}
    stale = _stale(report, [f for f in report.findings if f.id in ids], settings)
    if any(not task.obstacle for task in tasks):
        if settings.is_isolated:
            require_isolation(", or give --no-sandbox")
        settings.say(announcement(settings.is_isolated))
    results, earlier = [], documents.earlier_witnesses(folder)
    with tempfile.TemporaryDirectory(prefix="fold-") as scratch:
        shared = Path(scratch).resolve()
        builder = Builder(
            report.units, folder, shared, list(settings.libraries), settings.is_isolated
        )

        def attempt(task: FindingConfirmationTask) -> FindingConfirmationResult:
            chosen = adapter or task.suggested_adapter
            obstacle = stale.get(task.finding_id) or task.obstacle
            if obstacle or not _SAFE_ID.fullmatch(task.finding_id):
                return _unsupported(task, chosen, obstacle or _FOREIGN_ID)
            with tempfile.TemporaryDirectory(dir=shared, ignore_cleanup_errors=True) as own:
                try:
                    result = _run(task, chosen, folder, Path(own), builder, settings.seconds)
                except (Unsupported, OSError, FoldError) as problem:
                    result = _unsupported(task, chosen, problem)
            if result.state != "concrete-witness" and task.finding_id in earlier:
                return replace(earlier[task.finding_id], other_crashes=result.other_crashes)
            return result

        pool = ThreadPoolExecutor(settings.processes or core_count())
        try:
            settings.progress("running", 0, len(tasks))
            for result in pool.map(attempt, tasks):
                results.append(result)
                settings.progress("running", len(results), len(tasks))
        finally:
            builder.is_interrupted = True
            pool.shutdown(cancel_futures=True)
    return results


def _run(
    task: FindingConfirmationTask,
    adapter: Adapter,
    folder: Path,
    scratch: Path,
    builder: Builder,
    seconds: float,
) -> FindingConfirmationResult:
    is_binary = task.harness is None
    if (adapter in BINARY_ADAPTERS) != is_binary or adapter == "bounded":
        kind = "binary" if is_binary else "source"
        raise Unsupported(
            f"`{adapter}` does not run {kind} findings; use `{task.suggested_adapter}`"
        )
    tool = importlib.import_module(f"fold.confirm.adapters.{adapter}")
    tool.check()
    shutil.rmtree(folder / task.finding_id / OTHER_CRASHES, ignore_errors=True)
    trial = (
        BinaryTrial(task, adapter, folder, Sandbox(scratch, builder.is_isolated), seconds)
        if is_binary
        else Trial(task, adapter, folder, scratch, builder, seconds)
    )
    try:
        tool.search(trial)
    except Confirmed:
        return trial.witness()
    except Unsupported as problem:
        return trial.result("unsupported", str(problem))
    return trial.result("timeout", f"no input failed as predicted within {seconds:g} seconds")
