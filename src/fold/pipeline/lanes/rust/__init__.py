"""Cargo projects and Rust files, through the MIR of the user's `rustc`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Final, final

from msgspec.structs import astuple

from fold.detectors.base import Remark
from fold.detectors.security.rust.unsafe_api import UnsafeApi, broken_promises
from fold.ir.outline import Spot
from fold.ir.program import Program, Unit
from fold.model.finding import Finding, Gap
from fold.model.ids import digest
from fold.model.profile import Profile
from fold.pipeline.inputs.walk import rust_files
from fold.pipeline.results.compare import compare, findings_of
from fold.pipeline.results.findings import FindingMaker, by_place
from fold.pipeline.session import Run
from fold.pipeline.tasks.units import Recipe
from fold.pipeline.tasks.workers import Lost
from fold.system.sources import shown_path

if TYPE_CHECKING:
    from fold.frontends.rust.extract import CrateTask, Request

_ON_THE_ENGINE: Final = (
    *("unsafe-api", "unchecked-index", "panic-safety"),
    *("uaf", "double-free", "div-by-zero", "overflow", "taint-sink"),
)
_ON_OUTLINES: Final = ("clone", "complexity")
_TOO_LARGE: Final = "it is very long, and has no unsafe code or input; --all-functions analyses it"
_SYNTAX: Final = "rust", "tree-sitter"


@final
class _Extractor:
    def __init__(self, request: "Request") -> None:
        self._request = request

    def __call__(self, task: "CrateTask") -> tuple[Unit, Profile] | Lost:
        from fold.frontends.rust.extract import extract

        profile = Profile()
        try:
            return extract(task, self._request, profile), profile
        except OSError as error:
            return Lost(f"cannot read {error.filename}: {error.strerror}")


@final
class _RustFindings(FindingMaker):
    backend = "rust"
    lane = "rust-mir"
    counts_bytes = False


def claims(path: Path) -> bool:
    return path.name == "Cargo.toml" or any(rust_files(path))


def scan(run: Run, paths: list[str]) -> list[Finding]:
    from fold.frontends.rust.extract import Request
    from fold.pipeline.lanes.rust.crates import CrateFinder, build_folder

    options, detectors = run.options, run.selected(_ON_THE_ENGINE)
    request = Request(
        bool(run.selected(_ON_OUTLINES)),
        bool(detectors),
        options.all_functions,
        tuple(options.models),
    )
    with build_folder() as scratch:
        finder = CrateFinder(run, scratch, request.with_code)
        started = sum(os.times()[2:4])
        with run.profile.phase("inputs"):
            tasks = finder.tasks(paths)
        run.profile.charge("compile", sum(os.times()[2:4]) - started)
        units = run.extract(_Extractor(request), tasks, _recipe(tasks, request, scratch))
    spent = sum(run.profile.phases.get(phase, 0.0) for phase in ("compile", "parse", "lower"))
    run.profile.count("frontend_extraction_ms", round(1000 * spent))
    passed_over = [spot for unit in units for spot in unit.syntax.passed_over]
    run.coverage.cut_short += [Gap(shown_path(s.path), _TOO_LARGE, s.function) for s in passed_over]
    run.coverage.functions_cut_short = len(passed_over)
    run.has_analysed |= bool(units)
    findings = [*run.remembered(units, lambda: _analyse(run, units, detectors))]
    if UnsafeApi.name in detectors:
        findings += findings_of(run, UnsafeApi.name, _thread_remarks(units), _SYNTAX)
    wanted = set(map(shown_path, finder.wanted))
    return by_place(it for it in findings if any(place.path in wanted for place in it.places))


def _recipe(tasks: list["CrateTask"], request: "Request", scratch: Path) -> Recipe:
    """The MIR stands for the compiler, the features, the dependencies and the build scripts."""
    folders = {os.path.dirname(file) for task in tasks for file in task.files}
    checkout = os.path.commonpath(folders) if folders else ""

    def describe(task: "CrateTask") -> list[str]:
        mir = Path(task.mir).read_bytes() if task.mir else b""
        for folder in (scratch, checkout):
            mir = mir.replace(os.fsencode(folder), b"\0")
        own = task.path, task.name, task.problem, repr(task.siblings), repr(request)
        return [*own, *task.files, digest(mir).hex()]

    return Recipe(checkout, describe)


def _analyse(run: Run, units: list[Unit], detectors: tuple[str, ...]) -> list[Finding]:
    program = run.link(units)
    outcomes = run.analyse(program, detectors) if program.functions else {}
    with run.profile.phase("report"):
        run.coverage.unknown_calls += _count_unknown_calls(program)
        maker = _RustFindings(program, run.sources, run.options.severities)
        observations = run.observations(outcomes)
        findings = _one_per_fault(maker.make(observations))
    return findings + compare(run, _ON_OUTLINES, units, _SYNTAX)


def _thread_remarks(units: list[Unit]) -> list[Remark]:
    promises = [promise for unit in units for promise in unit.syntax.promises]
    return [
        Remark(
            Spot(promise.path, promise.line, promise.column, promise.type), message, promise.trait
        )
        for promise, message in broken_promises(promises)
    ]


def _one_per_fault(findings: list[Finding]) -> list[Finding]:
    """An unchecked argument is also an unchecked index, and a broken invariant a double drop."""

    def places(detector: str) -> set[tuple[object, ...]]:
        return {astuple(f.location) for f in findings if f.detector == detector}

    unchecked = places("unsafe-api")
    unwinding = {(path, function) for path, _, _, function, _ in places("panic-safety")}
    kept: dict[tuple[object, ...], Finding] = {}
    for finding in findings:
        place = finding.location
        if finding.detector == "unchecked-index" and astuple(place) in unchecked:
            continue
        if finding.detector in ("double-free", "uaf") and (place.path, place.function) in unwinding:
            continue
        kept.setdefault((finding.detector, place.path, place.line), finding)
    return list(kept.values())


def _count_unknown_calls(program: Program) -> int:
    """Of other crates, and of the crate's own functions that were not lowered."""
    unknown = {s for s, known in program.declarations.items() if not known.system} - {
        *program.functions
    }
    bodies = (function.body for function in program.functions.values())
    return sum(callee in unknown for body in bodies for _, callee in body.direct_calls())
