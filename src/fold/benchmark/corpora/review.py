"""The packaged corpus of changes. Each case is made in a real repository and reviewed there."""

import os
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct, field

from fold.benchmark.corpora import Request, Result
from fold.model.errors import FoldError
from fold.model.progress import Progress, no_progress
from fold.model.review import Level, Review
from fold.model.text import decode_text
from fold.report.wording import counted
from fold.review.review import review

CASES_VERSION: Final = 1
PACKAGED: Final = Path(__file__).parent / "review_cases"
_LIMITATIONS: Final = [
    "the cases were written with Fold: they guard against regressions and do not estimate recall",
    "only C, C++, Rust, JavaScript, TypeScript and Python are analysed",
    "Rust is read as syntax only, since Cargo is not started",
]


class Edit(Struct, forbid_unknown_fields=True):
    """Without `old`, `new` is added to the end of the file, which is made if need be."""

    path: str
    new: str
    old: str = ""


class Planted(Struct, forbid_unknown_fields=True):
    kind: str  # a detector, or a kind of reason
    path: str
    at: str  # text that only its line holds


class Change(Struct, forbid_unknown_fields=True):
    intent: str
    level: Level
    score: tuple[int, int]
    edits: list[Edit]
    reasons: list[str] = field(default_factory=list)  # kinds that it must have


class Case(Change, kw_only=True):
    name: str
    planted: list[Planted] = field(default_factory=list)
    decoy: Change | None = None


class CaseFile(Struct, forbid_unknown_fields=True):
    version: int
    files: dict[str, str]  # the project that each of its cases starts from
    cases: list[Case]


class Outcome(Struct):
    name: str
    role: str  # calibration, planted or decoy
    intent: str
    level: Level
    score: int
    expected_level: Level
    expected_score: tuple[int, int]
    planted: int = 0
    found: int = 0
    false_alarms: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    skipped_files: list[str] = field(default_factory=list)


class Summary(Struct):
    schema_version: int
    passed: bool
    planted: int
    found: int
    recall: float
    decoys: int
    false_alarms: int
    false_alarms_per_decoy: float
    levels_in_range: int
    skipped_files: list[str]
    limitations: list[str]
    duration_seconds: float
    cases: list[Outcome]
    cost_usd: int = 0  # Fold has no code that calls a model or sends anything
    model_calls: int = 0
    telemetry: bool = False


def read_cases(folder: Path) -> list[CaseFile]:
    files = []
    for path in sorted(folder.glob("*.toml")):
        try:
            file = msgspec.convert(tomllib.loads(decode_text(path.read_bytes())), CaseFile)
        except (OSError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            raise FoldError(f"{path} is not a file of cases: {error}; correct it") from error
        if file.version != CASES_VERSION:
            raise FoldError(
                f"{path} has version {file.version}, and this Fold reads 1; upgrade Fold"
            )
        for case in (it for it in file.cases if it.planted and it.decoy is None):
            raise FoldError(f"{path}: `{case.name}` plants an issue and has no decoy; add one")
        files.append(file)
    if not any(file.cases for file in files):
        raise FoldError(f"{folder} holds no cases; give a folder of `.toml` files")
    return files


def run(request: Request, progress: Progress) -> Result:
    started = time.monotonic()
    files = read_cases(request.folder() if request.path else PACKAGED)
    total = sum(1 + bool(case.decoy) for file in files for case in file.cases)
    outcomes: list[Outcome] = []
    for outcome in (it for file in files for it in _outcomes(file, request.processes or 1)):
        outcomes.append(outcome)
        progress("reviewing", len(outcomes), total)
    planted, found = sum(it.planted for it in outcomes), sum(it.found for it in outcomes)
    decoys, alarms = (
        sum(it.role == "decoy" for it in outcomes),
        sum(len(it.false_alarms) for it in outcomes),
    )
    summary = Summary(
        schema_version=1,
        passed=not any(it.problems for it in outcomes),
        planted=planted,
        found=found,
        recall=found / max(planted, 1),
        decoys=decoys,
        false_alarms=alarms,
        false_alarms_per_decoy=alarms / max(decoys, 1),
        levels_in_range=sum(map(_is_in_range, outcomes)),
        skipped_files=[f"{it.name}: {file}" for it in outcomes for file in it.skipped_files],
        limitations=_LIMITATIONS,
        duration_seconds=round(time.monotonic() - started, 1),
        cases=outcomes,
    )
    return Result(summary, _text(summary), summary.passed)


def _git(folder: Path, *arguments: str) -> None:
    """Without the user's configuration, which may sign commits or run hooks."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment = kept | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=Fold", "-c", "user.email=fold@example.com", *arguments]
    try:
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise FoldError(f"cannot make a repository: {error}; install git") from error


def _commit(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        if not (folder / name).resolve().is_relative_to(folder) or ".git" in Path(name).parts:
            raise FoldError(f"`{name}` is outside its project; correct the case")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    _git(folder, "add", "--all")
    _git(folder, "commit", "--allow-empty", "--message", "Change")


def _edited(files: dict[str, str], edits: list[Edit]) -> dict[str, str]:
    files = dict(files)
    for edit in edits:
        text = files.get(edit.path, "")
        if edit.old and text.count(edit.old) != 1:
            raise FoldError(f"{edit.path} does not hold {edit.old!r} once; correct the case")
        files[edit.path] = text.replace(edit.old, edit.new) if edit.old else text + edit.new
    return files


def _outcomes(file: CaseFile, processes: int) -> Iterator[Outcome]:
    with tempfile.TemporaryDirectory(prefix="fold-cases-") as scratch:
        folder = Path(scratch, "project").resolve()
        folder.mkdir()
        _git(folder, "init")
        _commit(folder, file.files)
        for case in file.cases:
            for change in filter(None, (case, case.decoy)):
                files = _edited(file.files, change.edits)
                _commit(folder, files)
                flags = {"processes": processes, "cache_dir": f"{scratch}/cache"}
                yield _judge(
                    case, change, files, review(folder, "HEAD~1", "HEAD", flags, no_progress)
                )
                _git(folder, "reset", "--hard", "HEAD~1")


def _is_in_range(outcome: Outcome) -> bool:
    least, most = outcome.expected_score
    return outcome.level == outcome.expected_level and least <= outcome.score <= most


def _judge(case: Case, change: Change, files: dict[str, str], found: Review) -> Outcome:
    role = "decoy" if change is not case else "planted" if case.planted else "calibration"
    outcome = Outcome(
        case.name, role, change.intent, found.level, found.score, change.level, change.score
    )
    outcome.skipped_files = [f"{it.path} ({it.note})" for it in found.files if it.note]
    findings = {(it.detector, it.location.path, it.location.line) for it in found.findings}
    reasons = {(it.kind, at.path, at.line) for it in found.reasons for at in it.evidence}
    if role == "decoy":
        alarms = findings | {
            it for it in reasons if it[0] in {planted.kind for planted in case.planted}
        }
        outcome.false_alarms = [f"{kind} at {path}:{line}" for kind, path, line in sorted(alarms)]
        outcome.problems += [f"false alarm: {alarm}" for alarm in outcome.false_alarms]
    for planted in case.planted if role == "planted" else ():
        lines = [
            n for n, it in enumerate(files.get(planted.path, "").split("\n"), 1) if planted.at in it
        ]
        if len(lines) != 1:
            raise FoldError(f"{planted.path} does not hold {planted.at!r} once; correct the case")
        is_found = (planted.kind, planted.path, lines[0]) in findings | reasons
        outcome.planted += 1
        outcome.found += is_found
        outcome.problems += (
            [] if is_found else [f"missed: {planted.kind} at {planted.path}:{lines[0]}"]
        )
    kinds = [reason.kind for reason in found.reasons]
    outcome.problems += [f"lacks the reason {kind}" for kind in change.reasons if kind not in kinds]
    if not _is_in_range(outcome):
        least, most = change.score
        outcome.problems.append(
            f"expected {change.level}, {least} to {most}; has {', '.join(kinds)}"
        )
    return outcome


def _text(summary: Summary) -> str:
    lines = []
    for it in summary.cases:
        verdict = "FAILED" if it.problems else "ok"
        lines.append(f"{it.name:26} {it.role:12} {it.level:7}{it.score:4}  {verdict}")
        lines += [f"    {problem}" for problem in it.problems]
    lines += [
        "",
        f"Recall: {summary.recall:.0%} ({summary.found} of {summary.planted} planted issues)",
        f"False alarms per decoy: {summary.false_alarms_per_decoy:.2f} "
        f"({summary.false_alarms} in {counted(summary.decoys, 'decoy')})",
        f"Levels in range: {summary.levels_in_range} of {len(summary.cases)}",
        f"Skipped files: {len(summary.skipped_files)}",
        *(f"  {file}" for file in summary.skipped_files),
        "Limitations:",
        *(f"  {limitation}" for limitation in summary.limitations),
        f"Duration: {summary.duration_seconds:.1f} s",
        "Cost: $0",
        "Model calls: none",
        "Telemetry: none",
    ]
    return "\n".join(lines) + "\n"
