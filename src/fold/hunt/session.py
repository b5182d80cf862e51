"""A whole hunt: scan, choose entries, build, search, and report."""

import glob
import os
import tempfile
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.confirm.formats import starters
from fold.confirm.project import Project
from fold.confirm.sandbox import announcement, require_isolation
from fold.hunt import seeds
from fold.hunt.commands import takes_arguments
from fold.hunt.entries import Chooser, Entry
from fold.hunt.grammars import keywords_of
from fold.hunt.library import FUZZ_TARGET, Library, is_beside, name_below
from fold.hunt.preparing import completed
from fold.hunt.program import HARNESSES, Program
from fold.hunt.record import RECORD, HuntRecord, earlier_misuses, record_of
from fold.hunt.reporting import add_crashes
from fold.hunt.reproducers import earlier_crashes
from fold.hunt.samples import find_literals, find_samples
from fold.hunt.schedule import affordable
from fold.hunt.search import Search
from fold.hunt.settings import Settings
from fold.hunt.templates import GENERATED
from fold.hunt.toolchain import find_toolchain
from fold.hunt.triage import Triage
from fold.model.errors import FoldError
from fold.model.finding import Gap, Report
from fold.model.paths import is_test
from fold.pipeline.inputs.walk import project_root
from fold.pipeline.lanes.source.units import SourceExtractor
from fold.pipeline.results.baseline import apply_baseline
from fold.pipeline.results.baseline_file import read_baseline, settings_of
from fold.pipeline.scan import Scan
from fold.pipeline.session import Run
from fold.system.sources import read_bytes, shown_path
from fold.system.writing import make_folder, write_json

_MOST_USERS: Final = 6  # tests and examples that are parsed past the budget


def hunt(settings: Settings) -> tuple[Report, HuntRecord]:
    """All but the report is written to the folder."""
    toolchain, options = find_toolchain(), settings.options
    if settings.is_isolated:
        require_isolation(", or give --no-sandbox")
    given_seeds, misuses = seeds.read_seeds(settings.seeds), earlier_misuses(settings.folder)
    baseline = read_baseline(Path(options.baseline)) if options.baseline else None
    settings.say(announcement(settings.is_isolated))
    settings = completed(settings)
    report, run = _scan(settings)
    report.settings = settings_of(options)
    common = os.path.commonpath([os.path.dirname(unit.path) for unit in report.units])
    root = str(project_root(Path(common)))
    whole = _with_whole_library(report, run, root)
    project = Project(report, whole)
    library = Library(project, whole, root)
    chooser = Chooser(library, report.findings)
    entries = chooser.choose(settings.entries, settings.goal, settings.is_isolated)
    with tempfile.TemporaryDirectory(prefix="fold-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        program = Program(library, toolchain, settings, make_folder(scratch / "build"))
        program.banned.update(it.avoided for it in misuses)
        _build(program, entries, library, settings)
        triage = Triage(library, program)
        search = Search(program, triage, settings, scratch)
        solved = seeds.solved_inputs(program.entries, project, whole)
        samples, literals = list[Path](), list[Path]()
        if not given_seeds:
            samples = search.keep(find_samples(root, settings.folder)) + search.keep(starters())
            literals = search.keep(find_literals(root, settings.folder))
        keywords = keywords_of(settings.grammars)
        for rank, entry in enumerate(program.entries):
            known = chooser.habits.texts.get(entry.harness.data_slot if entry.harness else "", ())
            words = keywords * entry.reads_files + seeds.words_for(entry, project.program)
            given = seeds.share_of(given_seeds, rank)
            offered = literals + samples * entry.reads_files
            search.add(entry, words, [*solved[entry.name], *known], given, offered)
        search.run()
        if all(it.problem for it in search.campaigns):
            first = search.campaigns[0]
            raise FoldError(f"`{first.entry.function}` cannot be hunted: {first.problem}")
        finders = add_crashes(report, run, triage, program, settings)
        record = record_of(entries, program, search, triage, finders)
    record.misuses[:0] = misuses
    report.coverage.cut_short += [
        Gap(shown_path(entry.path), f"it was not hunted: {it.reason}", entry.function)
        for entry, it in zip(entries, record.entries, strict=True)
        if it.state == "not-built"
    ]
    report.coverage.cut_short += [
        Gap(shown_path(entry.path), f"it was hunted only in part: {entry.lack}", entry.function)
        for entry in program.entries
        if entry.lack
    ]
    if baseline is not None:
        apply_baseline(report, baseline, Path(str(options.baseline)))
    write_json(settings.folder / RECORD, record)
    return report, record


def _scan(settings: Settings) -> tuple[Report, Run]:
    """With all its doubts, since a crash may promote any of them."""
    options, runs = settings.options, dict[str, Run]()
    own = [glob.escape(str(settings.folder / it)) for it in (HARNESSES, GENERATED)]
    eager = replace(options, include_suspects=True, min_confidence="syntactic", baseline=None)
    eager = replace(eager, mode="source", exclude=[*options.exclude, *own])
    try:
        report = Scan(eager, None, settings.progress).run(runs.__setitem__)
    except FoldError:
        if not (runs and runs["source"].coverage.out_of_time):
            raise
        report = runs["source"].report  # with no finding, and with that gap
        report.directory = os.getcwd()
    if not runs or not (runs["source"].units or runs["source"].coverage.out_of_time):
        raise FoldError("there is no C or C++ code to hunt in; give the library's source folder")
    return report, runs["source"]


def _with_whole_library(report: Report, run: Run, root: str) -> Run:
    """The budget limits the scan. What it has left unparsed of the library is still needed."""
    parsed = {unit.path for unit in run.units}
    if not run.coverage.out_of_time or len(parsed) == len(report.units):
        return run
    homes = [*map(os.path.abspath, run.options.paths), root]
    own = {it.path for it in report.units if not is_beside(name_below(it.path, homes))}
    targets = {it.path for it in report.units if FUZZ_TARGET.encode() in read_bytes(it.path)}
    whole = Run(run.options, Report(), run.sources, run.progress, None, False)
    extractor = SourceExtractor(os.path.commonpath(homes[:-1] or homes), run.options)
    users = sorted({it.path for it in report.units} - own - parsed, key=_as_example)
    programs = [it for it in users if takes_arguments(read_bytes(it))]
    needed = parsed | own | targets | {*users[:_MOST_USERS], *programs[:_MOST_USERS]}
    wanted = [it for it in report.units if it.path in needed]
    whole.extract(extractor, wanted, extractor.recipe)
    return whole


def _as_example(path: str) -> tuple[bool, int]:
    """Short examples show best how a library is used."""
    return is_test(path), len(read_bytes(path))


def _build(program: Program, entries: list[Entry], library: Library, settings: Settings) -> None:
    chosen = [it for it in entries if not it.obstacle]
    if not settings.entries:
        crashed, first = earlier_crashes(settings.folder), affordable(chosen, settings.seconds)
        chosen = [it for it in chosen if it in first or it.name in crashed]
    elif refused := [it for it in entries if it.obstacle]:
        is_left = {it.function for it in refused} <= {it.function for it in chosen}  # an overload
        chosen = chosen if is_left else []
        entries = refused
    for entry in chosen:
        entry.is_chosen = True
    if chosen:
        program.compile_library()
        program.build(chosen)
        others = [it for it in entries if not (it.obstacle or it.is_chosen or settings.entries)]
        if others and 2 * len(program.entries) <= len(chosen):
            chosen += (more := affordable(others, settings.seconds))
            for entry in more:
                entry.is_chosen = True
            program.build([*program.entries, *more])
    if not program.entries:
        raise FoldError(_why_none(chosen or entries, library))
    for name in sorted(program.edited):
        settings.say(f"kept your harness {name}; Fold's own is beside it, ending in .new")


def _why_none(entries: list[Entry], library: Library) -> str:
    own_target = "write an `LLVMFuzzerTestOneInput`"
    if entries:
        first = entries[0]
        more = f" (nor can {len(entries) - 1:,} more)" * (len(entries) > 1)
        remedy = "" if "; " in first.obstacle else f"; {own_target}"
        return f"`{first.function}` cannot be hunted{more}: {first.obstacle}{remedy}"
    own = {shown_path(it.path) for it in library.units}
    coverage = library.project.report.coverage
    broken = [it for it in coverage.failed + coverage.degraded if it.path in own or not own]
    if gaps := library.unreadable + broken:
        remedy = "give --compile-db, or compiler flags after `--`"
        return f"no entry was found: {gaps[0].path}: {gaps[0].reason}; {remedy}"
    cause = "no public function takes a buffer, a string, a stream or a path"
    return f"no entry was found: {cause}; name one with --entry, or {own_target}"
