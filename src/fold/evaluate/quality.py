"""The steps that a project sets under `[quality]`, and one short summary of them."""

import re
import tomllib
from pathlib import Path
from typing import Final, final

import msgspec
from msgspec import Struct, field

from fold.evaluate.artifacts import SARIF, STDERR, STDOUT, estimated_tokens, record_scan
from fold.evaluate.dispositions import Brief, brief, recalled
from fold.evaluate.manifest import Manifest, read_manifest
from fold.evaluate.markdown import headline
from fold.evaluate.project import MARKDOWN, SCAN_SECONDS, SUMMARY, Policy, evaluate
from fold.evaluate.stability import count_lines
from fold.evaluate.summary import Status
from fold.model.errors import FoldError
from fold.model.json import render_json
from fold.model.options import Count
from fold.model.progress import Progress
from fold.model.text import decode_text
from fold.pipeline.inputs.config import load_options
from fold.pipeline.results.baseline import Match
from fold.pipeline.results.baseline_file import Baseline, read_baseline
from fold.report.wording import as_text, counted
from fold.system.documents import explain_invalid
from fold.system.writing import make_folder, replace_file, write_json

QUALITY_SCHEMA_VERSION: Final = 1

_MOST_FINDINGS: Final = 10  # of each kind, in a step
_TAIL_LINES: Final = 10
_LONGEST_LINE: Final = 240
_WORST_FIRST: Final[tuple[Status, ...]] = ("failed", "incomplete", "passed", "skipped")


class FileSize(Struct, forbid_unknown_fields=True):
    paths: list[str]
    max_lines: Count = 1000
    exceptions: dict[str, Count] = field(default_factory=dict)


class Steps(Struct, forbid_unknown_fields=True):
    scan: bool = True
    manifests: list[str] = field(default_factory=list)
    file_size: FileSize | None = None


class _Configuration(Struct):
    quality: Steps = field(default_factory=Steps)


class Step(Struct, omit_defaults=True):
    name: str
    status: Status
    detail: str
    log: str = ""  # paths start at the folder of the summary
    log_tail: list[str] = field(default_factory=list)  # unless it passed
    artifacts: list[str] = field(default_factory=list)
    new: list[Brief] = field(default_factory=list)
    new_omitted: int = 0
    resolved: list[Brief] = field(default_factory=list)
    resolved_omitted: int = 0


class Quality(Struct):
    schema_version: int
    status: Status
    steps: list[Step]
    estimated_tokens: dict[str, int] = field(default_factory=dict)


def read_steps(config: Path | None) -> Steps:
    """`load_options` has already refused a file that is not TOML."""
    if config is None:
        return Steps()
    try:
        document = tomllib.loads(decode_text(config.read_bytes()))
        return msgspec.convert(document, _Configuration).quality
    except msgspec.ValidationError as error:
        name, problem = explain_invalid(error, _Configuration)
        raise FoldError(f"{config}: `{name}`: {problem}") from error


@final
class QualityRun:
    def __init__(self, config: Path | None, out_dir: Path, allow_build: bool) -> None:
        """Reads every file first, so that a faulty one costs no scan."""
        self._config, self._allow_build = config and config.absolute(), allow_build
        self._root = self._config.parent if self._config else Path.cwd()
        self._baseline = load_options(self._config, {}).baseline
        self._steps = steps = read_steps(config)
        self._manifests = {path: read_manifest(path) for path in self._files(steps.manifests)}
        self._sized = self._files(steps.file_size.paths if steps.file_size else [])
        if not (steps.scan or steps.manifests or steps.file_size):
            raise FoldError(f"{config} leaves no step to run; add one under [quality]")
        for path, manifest in self._manifests.items():
            if manifest.starts_programs() and not allow_build:
                raise FoldError(f"{path} would run the project's build; give --allow-build")
            if not allow_build:
                manifest.drop_active_flags()
        self._out = make_folder(out_dir)
        self._written: list[Path] = []

    def _files(self, patterns: list[str]) -> list[Path]:
        found: set[Path] = set()
        for pattern in patterns:
            try:
                matches = self._root.glob(re.sub(r"\*\*$", "**/*", pattern.replace("\\", "/")))
                files = {path for path in matches if path.is_file()}
            except (ValueError, NotImplementedError) as error:
                raise FoldError(f"{self._config}: `{pattern}`: {error}; correct it") from error
            if not files:
                raise FoldError(f"{self._config}: `{pattern}` matches no file; correct it")
            found |= files
        return sorted(found)

    def run(self, progress: Progress) -> Quality:
        steps = [self._scan()] if self._steps.scan else []
        for number, (path, manifest) in enumerate(self._manifests.items(), 1):
            steps.append(self._evaluate(f"{number}-{path.stem}", path, manifest, progress))
        if self._steps.file_size:
            steps.append(self._file_sizes(self._steps.file_size))
        status = min((step.status for step in steps), key=_WORST_FIRST.index)
        result = Quality(QUALITY_SCHEMA_VERSION, status, steps)
        result.estimated_tokens = {
            "summary": estimated_tokens(len(render_json(result).encode())),
            "full_artifacts": estimated_tokens(sum(file.stat().st_size for file in self._written)),
        }
        write_json(self._out / SUMMARY, result)
        return result

    def _finished(self, step: Step, log: str, artifacts: list[Path]) -> Step:
        step.log = f"logs/{step.name}.log"
        make_folder(self._out / "logs")
        replace_file(self._out / step.log, log)
        if step.status in ("failed", "incomplete"):
            step.log_tail = [line[:_LONGEST_LINE] for line in log.splitlines()[-_TAIL_LINES:]]
        step.artifacts = [path.relative_to(self._out).as_posix() for path in artifacts]
        self._written.append(self._out / step.log)
        step.new, step.new_omitted = step.new[:_MOST_FINDINGS], len(step.new[_MOST_FINDINGS:])
        step.resolved_omitted = len(step.resolved[_MOST_FINDINGS:])
        step.resolved = step.resolved[:_MOST_FINDINGS]
        return step

    def _logs_of(self, folder: Path) -> str:
        self._written += folder.iterdir()
        return "".join((folder / name).read_text(errors="replace") for name in (STDOUT, STDERR))

    def _scan(self) -> Step:
        location = Path(self._baseline or self._root)
        known = (
            read_baseline(location) if self._baseline else Baseline(schema_version=1, findings=[])
        )
        arguments = [f"--config={self._config}"] if self._config else []
        arguments += ["--allow-build"] * self._allow_build
        run = record_scan(arguments, self._root, [str(location)], self._out, SCAN_SECONDS)
        log = self._logs_of(run.folder)
        if run.report is None:
            step = Step("scan", "failed", f"{run.record.outcome}: {run.record.problem}")
            return self._finished(step, log, [run.folder])
        match = Match(known, run.report, location)
        status: Status = "incomplete" if run.report.why_incomplete else "passed"
        detail = f"{len(match.new)} new, {len(match.known)} known, {len(match.resolved)} resolved"
        if not self._baseline:
            detail += "; no `baseline` is set under [scan]"
        elif match.other_configuration():
            detail += f"; the baseline was made for {match.other_configuration()}"
        step = Step("scan", "failed" if match.new else status, detail)
        step.new, step.resolved = list(map(brief, match.new)), list(map(recalled, match.resolved))
        return self._finished(step, log, [run.folder / SARIF])

    def _evaluate(self, name: str, path: Path, manifest: Manifest, progress: Progress) -> Step:
        folder = self._out / "manifests" / name
        try:
            summary = evaluate(manifest, path, folder, Policy(), progress)
        except FoldError as error:
            return self._finished(Step(name, "failed", str(error)), f"{error}\n", [])
        log = "".join(self._logs_of(folder / run.artifact) for run in summary.runs)
        for gate in sorted(summary.gates, key=lambda gate: not gate.passed):
            log += f"{gate.name} {'passed' if gate.passed else 'FAILED'}: {gate.detail}\n"
        step = Step(name, summary.status, headline(summary).partition(": ")[2])
        if summary.dispositions:
            step.new, step.resolved = summary.dispositions.new, summary.dispositions.resolved
        elif summary.baseline:
            step.new, step.resolved = summary.baseline.added, summary.baseline.removed
        self._written += folder / SUMMARY, folder / MARKDOWN
        return self._finished(step, log, self._written[-2:])

    def _file_sizes(self, limits: FileSize) -> Step:
        """A file over the limit needs an exception, and may not grow past that."""
        allowed = {name.replace("\\", "/"): lines for name, lines in limits.exceptions.items()}
        sizes = {path.relative_to(self._root).as_posix(): count_lines(path) for path in self._sized}
        advice = [
            f"{name} has {sizes.get(name, 0)} lines; lower or remove its exception of {most}"
            for name, most in allowed.items()
            if sizes.get(name, 0) < most
        ]
        over = [
            f"{name} has {size} lines, and may have {allowed.get(name, limits.max_lines)}"
            for name, size in sizes.items()
            if size > allowed.get(name, limits.max_lines)
        ]
        detail = f"{len(over)} of {counted(len(sizes), 'file')} too long"
        detail += f"; {counted(len(advice), 'exception')} can be lowered" if advice else ""
        step = Step("file-size", "failed" if over else "passed", detail)
        return self._finished(step, "".join(f"{line}\n" for line in advice + over), [])


def render_quality(result: Quality, out_dir: Path) -> str:
    lines = []
    for step in result.steps:
        lines.append(f"{step.name} {step.status}: {step.detail}")
        for sign, listed, omitted in (
            ("+", step.new, step.new_omitted),
            ("-", step.resolved, step.resolved_omitted),
        ):
            lines += [f"  {sign} {found}"[:_LONGEST_LINE] for found in listed]
            lines += [f"  {sign} and {omitted:,} more"] if omitted else []
        lines += [f"  | {line}" for line in step.log_tail]
    tokens = result.estimated_tokens
    lines.append(
        f"Quality {result.status}. See {out_dir / SUMMARY} (about {tokens['summary']:,} tokens; "
        f"the full artifacts have {tokens['full_artifacts']:,})."
    )
    return as_text(lines)
