"""Compiled programs and libraries, through LIEF and P-Code."""

import os
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.engine.records import Observation
from fold.engine.trace import BRANCH
from fold.frontends.binary.code import Code
from fold.frontends.binary.magic import is_compiled_file
from fold.ir.program import Program
from fold.model.errors import FoldError
from fold.model.exposure import DEFAULT_DEPTH
from fold.model.finding import OUT_OF_TIME, Finding, Gap
from fold.pipeline.lanes.binary.doubts import doubt_of
from fold.pipeline.lanes.binary.findings import LiftedFindings, Notes, Places
from fold.pipeline.lanes.binary.hybrid import link_findings
from fold.pipeline.lanes.binary.tasks import Extracted, Extractor, assess_file, require_libraries
from fold.pipeline.session import Run
from fold.pipeline.storage.cache import open_cache
from fold.pipeline.tasks.workers import Lost
from fold.system.sources import shown_path

_HARDENING, _DANGEROUS, _REUSE = "hardening", "dangerous-call", "rop-reachable"
# The others need what a compiler drops: types, scopes, and which wraps were meant.
_OF_THE_ENGINE: Final = (
    "div-by-zero",
    "double-free",
    "leak",
    "null-deref",
    "oob",
    "overflow",
    "taint-sink",
    "uaf",
    "unchecked-alloc",
    "uninit",
    _REUSE,
)
_OBJECT_SUFFIXES: Final = (".o", ".obj", ".ko", ".dwo", ".debug")


def claims(path: Path) -> bool:
    """Never a folder: what a source tree holds is build output."""
    return is_compiled_file(path) or (path.suffix == ".a" and path.is_file())


def _files(paths: list[str]) -> list[str]:
    found: dict[str, str] = {}
    for given in paths:
        if not os.path.exists(given):
            raise FoldError(f"{given} does not exist; give a program or a library")
        inside = [
            str(path)
            for path in (sorted(Path(given).rglob("*")) if os.path.isdir(given) else ())
            if not path.is_symlink()
            and path.suffix not in _OBJECT_SUFFIXES
            and is_compiled_file(path)
        ]
        if os.path.isdir(given) and not inside:
            raise FoldError(f"{given} holds no ELF, PE or Mach-O file; give a program or a library")
        for path in inside or [given]:
            found.setdefault(os.path.realpath(path), os.path.abspath(path))
    return list(found.values())


def scan(run: Run, paths: list[str]) -> list[Finding]:
    require_libraries()
    files, coverage = _files(paths), run.coverage
    reads_code, cache = bool(run.selected((*_OF_THE_ENGINE, _DANGEROUS))), open_cache(run.options)
    extractor = Extractor(reads_code, run.options.unit_timeout_seconds, cache)
    results: dict[int, Extracted | Lost] = {}
    run.progress("lifting", 0, len(files))
    with run.pool(extractor) as pool:
        for index, result in pool.map(files, run.until):
            results[index] = result
            if cache is not None and isinstance(result, Extracted) and result.key:
                cache.save(result.key, (result.image, result.lines, result.code))
            run.progress("lifting", len(results), len(files))
    if cache is not None:
        cache.tidy()
    coverage.units += len(files)
    run.report.scanned += map(shown_path, files)
    findings: list[Finding] = []
    for index, path in enumerate(files):
        extracted = results.pop(index, None)
        if extracted is None:
            coverage.out_of_time = True
            coverage.left_out.append(Gap(shown_path(path), OUT_OF_TIME))
        elif isinstance(extracted, Lost):
            coverage.failed.append(Gap(shown_path(path), _with_remedy(extracted)))
        else:
            findings += _scan_one(run, extracted)
    if (
        coverage.failed
        and not run.has_analysed
        and not any(lane.analyzed for lane in run.report.lanes.values())
    ):
        raise FoldError(
            f"nothing could be analysed: {coverage.failed[0].path}: {coverage.failed[0].reason}"
        )
    if run.report.findings:
        run.profile.count("linked_findings", link_findings(run.report.findings, findings))
    return findings


def _with_remedy(lost: Lost) -> str:
    if not (lost.is_late or "memory" in lost.reason):
        return lost.reason
    flag = "--unit-timeout-seconds" if lost.is_late else "--unit-memory-mib"
    return f"{lost.reason}; raise {flag}, or read no code with `--detectors hardening`"


def _scan_one(run: Run, extracted: Extracted) -> list[Finding]:
    image, code, coverage = extracted.image, extracted.code, run.coverage
    places = Places(extracted)
    run.profile.absorb(extracted.profile)
    run.has_analysed = True
    coverage.analyzed += 1
    coverage.units_from_cache += extracted.is_from_cache
    if image.problems:
        coverage.degraded.append(Gap(places.path, "; ".join(image.problems)))
    findings: list[Finding] = []
    detectors = run.selected(_OF_THE_ENGINE)
    if code is not None and detectors:
        for address, reason in sorted(code.skipped.items()):
            coverage.cut_short.append(Gap(places.path, reason, image.name_of(address)))
        coverage.functions += len(code.skipped)
        program = run.link([code.unit], with_beliefs=bool(code.typed))
        outcomes = run.analyse(program, {*detectors, *(["oob"] if _REUSE in detectors else [])})
        seen = _triaged(run, run.observations(outcomes), program, code)
        seen = [found for found in seen if found.detector != _REUSE] + _exposed(
            run, extracted, seen
        )
        with run.profile.phase("report"):
            maker = LiftedFindings(program, run.sources, run.options.severities, places)
            findings = maker.make([found for found in seen if found.detector in detectors])
    with run.profile.phase("heuristics"):
        notes = Notes(extracted, run.options.severities, places)
        findings += notes.dangerous_calls() if run.selected([_DANGEROUS]) else []
        findings += notes.hardening() if run.selected([_HARDENING]) else []
    return findings


def _triaged(run: Run, seen: list[Observation], program: Program, code: Code) -> list[Observation]:
    kept = []
    for found in seen:
        # An optimizer drops the asserts and types that rule a case out, and copies blocks for it.
        is_plain = found.ground == "untrusted-input" or found.detector == "unchecked-alloc"
        is_plain &= found.detector != "oob"  # the extents of its objects are guesses
        root = program.heads[found.root].line
        is_plain |= root in code.unoptimized and (root in code.typed or found.ground != "definite")
        is_direct = all(it.kind != BRANCH for it in found.trace)
        found = replace(found, is_proved=found.is_proved and is_plain and is_direct)
        doubt = None if found.suppressed_by else doubt_of(found, program, code)
        if doubt is not None:
            run.coverage.suspects[doubt.name] = run.coverage.suspects.get(doubt.name, 0) + 1
            message = f"{found.message}; not reported, since {doubt.reason}"
            found = replace(found, message=message, suppressed_by=doubt.name, is_proved=False)
        if doubt is None or run.options.include_suspects:
            kept.append(found)
    return kept


def _exposed(run: Run, extracted: Extracted, seen: list[Observation]) -> list[Observation]:
    """The stack overwrites that also have no protector and a plan."""
    seen = [found for found in seen if not found.suppressed_by]
    overruns = {(found.fault.function, found.fault.at) for found in seen if found.detector == "oob"}
    protected = extracted.code.protected if extracted.code else set()
    candidates = [
        found
        for found in seen
        if found.detector == _REUSE
        and int(found.subject) not in protected
        and (found.fault.function, found.fault.at) in overruns
    ]
    if not candidates:
        return []
    path = extracted.image.path
    with run.pool(assess_file) as pool:
        answers = [answer for _, answer in pool.map([(path, True, DEFAULT_DEPTH)], run.until)]
    if not answers or isinstance(answers[0], Lost):
        reason = answers[0].reason if answers else OUT_OF_TIME
        run.coverage.degraded.append(
            Gap(shown_path(path), f"its gadgets were not counted: {reason}")
        )
        return []
    for found in candidates:
        found.is_proved = False
        found.values["gadgets_in_plan"] = str(len(answers[0].plan.steps))
    return candidates if answers[0].plan.exists else []
