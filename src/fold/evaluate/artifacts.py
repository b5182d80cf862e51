"""Runs one scan in a process of its own, and files all about it under the hash of that record."""

import functools
import hashlib
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Final, Literal, NamedTuple

from msgspec import Struct

from fold.detectors.registry import manuals
from fold.model.errors import USAGE_ERROR, FoldError
from fold.model.finding import Finding, Report
from fold.model.json import render_json
from fold.model.profile import PROFILE_SCHEMA_VERSION, Profile
from fold.model.secrets import without_secret_value
from fold.model.version import VERSION
from fold.report.sarif import render_sarif
from fold.system.documents import read_generated, read_report
from fold.system.processes import kill_group
from fold.system.sources import file_digest
from fold.system.writing import make_folder, replace_file

ARTIFACT_SCHEMA_VERSION: Final = 1
RECORD: Final = "artifact.json"
REPORT: Final = "report.json"
SARIF: Final = "report.sarif"
PROFILE: Final = "profile.json"
STDOUT: Final = "stdout.log"
STDERR: Final = "stderr.log"

Outcome = Literal["completed", "refused", "crashed", "timed-out", "not-launched"]

_LIBRARIES: Final = ("libclang-ng", "z3-solver", "tree-sitter", "lief", "pypcode")


class RunArtifact(Struct, kw_only=True):
    schema_version: int = ARTIFACT_SCHEMA_VERSION
    command: list[str]
    directory: str
    inputs: dict[str, str]  # SHA-256 by path
    outputs: dict[str, str]  # the same, of the files beside this record
    tools: dict[str, str]
    measurements: dict[str, float]
    outcome: Outcome
    exit_status: int | None
    problem: str


class Recorded(NamedTuple):
    folder: Path
    record: RunArtifact
    report: Report | None
    profile: Profile | None

    @property
    def findings(self) -> list[Finding]:
        """Also those that a baseline in the project's `fold.toml` hides."""
        return [*self.report.findings, *self.report.baselined] if self.report else []


def estimated_tokens(size_in_bytes: int) -> int:
    return -(-size_in_bytes // 4)


def fold_command() -> list[str]:
    # Without -P, a module in the scanned folder could take the place of one of ours.
    return [sys.executable, "-P", "-m", "fold"]


@functools.cache
def _tools(uses_rust: bool) -> dict[str, str]:
    tools = {"fold": VERSION, "python": platform.python_version(), "system": platform.platform()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            tools[name] = metadata.version(name)
    if uses_rust and shutil.which("rustc"):
        done = subprocess.run(["rustc", "--version"], capture_output=True, text=True)
        tools["rustc"] = done.stdout.strip()
    return tools


def _execute(
    command: list[str], directory: Path, logs: Path, seconds: float, source: Path | None
) -> tuple[Outcome, int | None, str]:
    search = [str(source or ""), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(os.path.abspath(part) for part in search if part)
    }
    with (logs / STDOUT).open("wb") as stdout, (logs / STDERR).open("wb") as stderr:
        try:
            process = subprocess.Popen(
                command,
                cwd=directory,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return "not-launched", None, str(error)
        # The scan has a session of its own, so it would outlive a job that CI cancels.
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            return "timed-out", None, f"it was stopped after {seconds:g} seconds"
        finally:
            kill_group(process.pid)  # with its workers
            process.wait()
            signal.signal(signal.SIGTERM, usual)
    if status >= 0 and status != USAGE_ERROR and (logs / PROFILE).exists():
        return "completed", status, ""
    last_words = "".join((logs / STDERR).read_text(errors="replace").strip().splitlines()[-1:])
    if status == USAGE_ERROR:
        return "refused", status, last_words.removeprefix("fold: error: ")
    ending = f"signal {-status}" if status < 0 else f"status {status}"
    return "crashed", status, f"it ended with {ending}" + (last_words and f": {last_words}")


def record_scan(
    arguments: list[str],
    directory: Path,
    inputs: list[str],
    out_dir: Path,
    seconds: float,
    source: Path | None = None,
) -> Recorded:
    """`source` is the folder that holds another `fold` package to run in place of this one."""
    artifacts = make_folder(out_dir / "artifacts")
    try:
        with tempfile.TemporaryDirectory(prefix=".running-", dir=artifacts) as scratch:
            folder = make_folder(Path(scratch, "run"))
            files = "--format=json", f"--output={folder / REPORT}", f"--profile={folder / PROFILE}"
            command = [*fold_command(), "scan", *files, *arguments]
            return _filed(_run(command, directory, inputs, folder, seconds, source), artifacts)
    except OSError as error:
        raise FoldError(f"cannot write {artifacts}: {error.strerror}; check --out-dir") from error


def _run(
    command: list[str],
    directory: Path,
    inputs: list[str],
    folder: Path,
    seconds: float,
    source: Path | None,
) -> Recorded:
    started = time.monotonic()
    outcome, status, problem = _execute(command, directory, folder, seconds, source)
    measurements = {"wall_seconds": time.monotonic() - started}
    report = profile = None
    if outcome == "completed":
        try:
            report = read_report(folder / REPORT).by_site()
            profile = read_generated(
                folder / PROFILE, Profile, "phases", PROFILE_SCHEMA_VERSION, "report this"
            )
        except FoldError as error:
            outcome, problem, report = "crashed", str(error), None
    if report is not None and profile is not None:
        measurements["cpu_seconds"] = profile.cpu_seconds
        measurements["peak_memory_mib"] = profile.peak_memory_mib
        inputs = [*inputs, *(os.path.normpath(directory / unit) for unit in report.scanned)]
        if source is None:  # another Fold may have detectors that this one lacks
            replace_file(folder / SARIF, render_sarif(report, manuals(report.detectors)))
    record = RunArtifact(
        command=list(map(without_secret_value, command)),
        directory=str(directory),
        inputs={path: file_digest(path) for path in inputs if os.path.isfile(path)},
        outputs={file.name: file_digest(str(file)) for file in sorted(folder.iterdir())},
        tools=_tools("--mode=rust" in command) | ({"fold": str(source)} if source else {}),
        measurements=measurements,
        outcome=outcome,
        exit_status=status,
        problem=problem,
    )
    return Recorded(folder, record, report, profile)


def _filed(run: Recorded, artifacts: Path) -> Recorded:
    text = render_json(run.record)
    replace_file(run.folder / RECORD, text)
    for file in run.folder.iterdir():
        file.chmod(0o444)
    home = artifacts / hashlib.sha256(text.encode()).hexdigest()
    if not home.exists():
        run.folder.rename(home)
    return run._replace(folder=home)
