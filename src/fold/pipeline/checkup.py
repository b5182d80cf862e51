"""What `fold doctor` checks: the installation, the optional tools, and a project."""

import importlib.util
import os
import platform
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Final, Literal

from msgspec import Struct
from msgspec.structs import replace

from fold.model.errors import FoldError
from fold.model.finding import Report
from fold.model.options import ScanOptions
from fold.model.version import VERSION, is_compiled
from fold.pipeline.inputs.builds.reading import database_command
from fold.pipeline.inputs.collect import collect_inputs
from fold.pipeline.inputs.config import find_config, load_options
from fold.pipeline.lanes import route
from fold.pipeline.lanes.binary.tasks import LIBRARIES
from fold.pipeline.scan import Scan
from fold.pipeline.storage.cache import default_folder
from fold.system.sources import shown_path

_SAMPLED_UNITS: Final = 3
# The solver has to find the zero in each.
_FAULT: Final = "int f(void) { int a = getchar(), b = getchar(); return 1 / (a + 2 * b - 99); }"
_SAMPLES: Final = {"C": ("c", "stdio.h"), "C++": ("cpp", "cstdio")}
_EXTRAS: Final = {
    "binary": LIBRARIES,
    "cluster": ("distributed",),
}
_TOOLS: Final = {
    "git": ("`fold review` and --changed-since", "git"),
    "cargo": ("Rust projects", "Rust, with rustup or your system's package"),
    "clang": ("`fold fuzz run`", "clang, libclang-rt-dev and llvm"),
    "bwrap": ("isolating `fold fuzz run`", "bubblewrap"),
    "afl-fuzz": ("--adapter afl", "afl++"),
    "radare2": ("binaries that Fold cannot lift", "radare2"),
}


class Check(Struct):
    """Only a `problem` keeps a scan from working."""

    state: Literal["ok", "note", "problem"]
    subject: str
    finding: str
    remedy: str = ""


class Checkup(Struct):
    installation: list[Check]
    tools: list[Check]
    project: list[Check]
    next_step: str
    schema_version: int = 1


def check_up(path: Path, compiler_flags: list[str]) -> Checkup:
    installation, project = list(_installation()), list(_project(path, compiler_flags))
    due = [it for it in installation if it.state == "problem"] + [it for it in project if it.remedy]
    return Checkup(installation, list(_tools()), project, due[0].remedy)


def _installation() -> Iterator[Check]:
    yield Check("ok", "Fold", f"{VERSION}, on Python {platform.python_version()}")
    if is_compiled():
        yield Check("ok", "engine", "compiled")
    else:
        remedy = "install a C compiler and Python's headers, then install Fold again, not editable"
        yield Check("note", "engine", "plain Python, which takes about twice as long", remedy)
    for language, (suffix, header) in _SAMPLES.items():
        yield _self_test(language, suffix, header)
    folder = Path(default_folder())
    if os.access(next(it for it in (folder, *folder.parents) if os.path.exists(it)), os.W_OK):
        yield Check("ok", "cache", str(folder))
    else:
        yield Check("note", "cache", f"{folder} cannot be written", "set FOLD_CACHE_DIR")


def _self_test(language: str, suffix: str, header: str) -> Check:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, f"sample.{suffix}")
        source.write_text(f"#include <{header}>\n{_FAULT}\n")
        options = ScanOptions(paths=[str(source)], detectors=["div-by-zero"], no_cache=True)
        try:
            report = Scan(options, None, None).run()
        except FoldError as error:
            return Check("problem", language, *_cause_and_remedy(error))
    if report.findings:
        return Check("ok", language, "a planted bug is found")
    gaps = report.coverage.degraded + report.coverage.cut_short
    return Check(
        "problem", language, gaps[0].reason if gaps else "a planted bug is missed", _hint(report)
    )


def _cause_and_remedy(error: FoldError) -> tuple[str, str]:
    cause, _, remedy = str(error).rpartition("; ")
    return cause or remedy, remedy


def _hint(report: Report) -> str:
    return next(iter(report.coverage.hints), "give --compile-db, or compiler flags after `--`")


def _tools() -> Iterator[Check]:
    for extra, modules in _EXTRAS.items():
        if all(map(importlib.util.find_spec, modules)):
            yield Check("ok", f"[{extra}]", "installed")
        else:
            remedy = f"run `pip install '.[{extra}]'` in Fold's clone"
            yield Check("note", f"[{extra}]", "this extra is not installed", remedy)
    for name, (purpose, package) in _TOOLS.items():
        versions = [f"{name}-{number}" for number in range(30, 10, -1)]
        found = next(filter(None, map(shutil.which, [*versions, name])), None)
        yield (
            Check("ok", name, found)
            if found
            else Check("note", name, f"missing; it is for {purpose}", f"install {package}")
        )


def _project(path: Path, compiler_flags: list[str]) -> Iterator[Check]:
    """The last check has the command to run, unless a problem comes first."""
    flags = {"paths": [str(path)]} | ({"compiler_flags": compiler_flags} if compiler_flags else {})
    try:
        config = find_config([str(path)])
        options = load_options(config, flags)
        yield Check("ok", "settings", shown_path(str(config)) if config else "the defaults")
        lanes = route(options)
        if "source" in lanes:
            yield from _sources(path, replace(options, paths=lanes["source"]))
    except FoldError as error:
        yield Check("problem", "project", *_cause_and_remedy(error))
        return
    command = f"run `fold scan {path}{' --allow-build' * ('rust' in lanes)}`"
    caution = ", which runs the project's build scripts" * ("rust" in lanes)
    yield Check("ok", "lanes", ", ".join(lanes), command + caution)


def _sources(path: Path, options: ScanOptions) -> Iterator[Check]:
    inputs = collect_inputs(options)
    count = f"{len(inputs.units):,} to scan, {len(inputs.left_out):,} left out"
    if inputs.databases:
        yield Check("ok", "units", f"{count}, by {shown_path(inputs.databases[0])}")
    else:
        command = database_command(path)
        remedy = f"run `{command}`, so that Fold knows your flags" if command else ""
        yield Check("note", "units", f"{count}; their flags are inferred", remedy)
    sample = inputs.units[:: len(inputs.units) // _SAMPLED_UNITS + 1]
    pattern = "|".join(f"^{re.escape(unit.path)}$" for unit in sample)
    trial = replace(options, mode="source", path_regex=pattern, baseline=None, changed_since=None)
    report = Scan(replace(trial, scope=[], detectors=["dead-statement"]), None, None).run()
    gaps = report.coverage.failed + report.coverage.degraded
    if gaps:
        yield Check("note", "parsing", f"{gaps[0].path}: {gaps[0].reason}", _hint(report))
    else:
        yield Check("ok", "parsing", f"a sample of {len(sample)} parses without errors")
