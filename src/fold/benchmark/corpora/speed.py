"""What Fold and the installed peers cost on the same sources, one after the other."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from fold.benchmark.corpora import Request, Result
from fold.benchmark.running import chosen_peers
from fold.benchmark.scores import aligned
from fold.benchmark.tools import FOLD, flags_for, peer_commands
from fold.evaluate.artifacts import fold_command
from fold.model.errors import FoldError
from fold.model.finding import CompileUnit, Report
from fold.model.profile import MAXRSS_PER_MIB
from fold.model.progress import Progress
from fold.model.version import is_compiled


class Cost(Struct):
    """Each ratio is Fold's figure over this tool's."""

    cpu_seconds: float
    wall_seconds: float
    peak_memory_mib: float  # of the largest process
    failed_units: int = 0
    cpu_ratio: float = 1.0
    wall_ratio: float = 1.0
    memory_ratio: float = 1.0


class Speeds(Struct):
    units: int
    processes: int
    compiled: bool
    tools: dict[str, Cost]
    schema_version: int = 1


class _Job(NamedTuple):
    command: list[str]
    directory: str


def _measure(jobs: list[_Job], at_a_time: int, errors: int = subprocess.DEVNULL) -> Cost:
    def run_one(job: _Job) -> tuple[float, float, bool]:
        if sys.platform == "win32":
            raise FoldError("the time of a process tree cannot be measured on Windows; use WSL")
        process = subprocess.Popen(
            job.command, cwd=job.directory, stdout=subprocess.DEVNULL, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / MAXRSS_PER_MIB, bool(status)

    started = time.monotonic()
    with ThreadPoolExecutor(at_a_time) as pool:
        seconds, peaks, failures = zip(*pool.map(run_one, jobs), strict=True)
    return Cost(sum(seconds), time.monotonic() - started, max(peaks), sum(failures))


def _scan(request: Request, processes: int) -> tuple[Cost, list[CompileUnit]]:
    if request.path is None:
        raise FoldError("give the sources to time, as in `fold benchmark speed src`")
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as errors:
        output = Path(scratch, "report.json")
        words = ["scan", str(request.path), "--mode=source", "--no-cache", "--format=json"]
        words += [f"--output={output}", f"--processes={processes}"]
        words += [f"--scope={scope}" for scope in request.scope]
        job = _Job([*fold_command(), *words, "--", *request.compiler_flags], os.getcwd())
        cost = _measure([job], 1, errors.fileno())
        if cost.failed_units:
            errors.seek(0)
            raise FoldError(errors.read().decode(errors="replace").removeprefix("fold: error: "))
        report = msgspec.json.decode(output.read_bytes(), type=Report)
    cost.failed_units = len(report.coverage.failed) + len(report.coverage.degraded)
    return cost, report.units


def run(request: Request, progress: Progress) -> Result:
    processes = request.processes or 1
    peers = peer_commands()
    if "clang" in peers:
        peers = {"clang -fsyntax-only": [peers["clang"][0], "-fsyntax-only"], **peers}
    peers.pop("clang+alpha", None)
    peers = {name: peers[name] for name in chosen_peers(peers, request)}
    progress(FOLD, 0, len(peers) + 1)
    own, units = _scan(request, processes)
    speeds = Speeds(len(units), processes, is_compiled(), {FOLD: own})
    for name, command in peers.items():
        progress(name, len(speeds.tools), len(peers) + 1)
        jobs = [
            _Job([*command, *flags_for(name, list(unit.arguments)), unit.path], unit.directory)
            for unit in units
        ]
        cost = speeds.tools[name] = _measure(jobs, processes)
        cost.cpu_ratio = own.cpu_seconds / cost.cpu_seconds
        cost.wall_ratio = own.wall_seconds / cost.wall_seconds
        cost.memory_ratio = own.peak_memory_mib / cost.peak_memory_mib
    return Result(speeds, _render(speeds))


def _render(speeds: Speeds) -> str:
    table = [["", "CPU s", "Fold/it", "wall s", "Fold/it", "peak MiB", "Fold/it", "failed units"]]
    table += [
        [
            name,
            *(f"{it.cpu_seconds:.2f}", f"{it.cpu_ratio:.2f}"),
            *(f"{it.wall_seconds:.2f}", f"{it.wall_ratio:.2f}"),
            *(f"{it.peak_memory_mib:.0f}", f"{it.memory_ratio:.2f}", str(it.failed_units)),
        ]
        for name, it in speeds.tools.items()
    ]
    build = "compiled" if speeds.compiled else "plain Python"
    setting = f"units: {speeds.units}; at a time: {speeds.processes}; no cache; Fold is {build}"
    return "\n".join([*aligned(table), setting, ""])
