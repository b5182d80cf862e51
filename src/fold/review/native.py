"""What a change to C, C++ or Rust does to findings and interfaces."""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.model.errors import FoldError
from fold.model.finding import Coverage, Finding, Gap
from fold.pipeline.inputs.collect import is_unbuilt
from fold.pipeline.lanes import lane_named
from fold.pipeline.session import Run
from fold.review import interfaces
from fold.review.context import Context
from fold.review.edits import EditedFile
from fold.review.exported import export_c
from fold.review.kinds import language_of
from fold.review.proofs import Prover

_ONLY_HERE: Final = re.compile(r"missing header|not found|undeclared identifier '[A-Z_\d]+'")


@contextlib.contextmanager
def _scratch() -> Iterator[tuple[Path, Path]]:
    with tempfile.TemporaryDirectory(prefix="fold-review-", ignore_cleanup_errors=True) as scratch:
        folders = Path(scratch, "base").resolve(), Path(scratch, "head").resolve()
        for folder in folders:
            folder.mkdir()
        yield folders


def _scan(run: Run, lane: str) -> list[Finding]:
    """From inside an export, so that paths are those of the repository."""
    module = lane_named(lane)
    try:
        found = module.scan(run, run.options.paths) if module.claims(Path.cwd()) else []
    except FoldError as error:  # one side may well be broken, and the rest can still be reviewed
        run.coverage.failed.append(Gap(".", str(error)))
        found = []
    run.finish()
    return found


def _compare_findings(context: Context, found: list[list[Finding]], runs: list[Run]) -> None:
    """A finding is not resolved just because the head was not analysed there."""

    def blind(coverage: Coverage) -> set[tuple[str, str | None]]:
        return {(gap.path, gap.function) for gap in (*coverage.failed, *coverage.cut_short)}

    unseen = blind(runs[1].coverage)

    def was_looked_for(finding: Finding) -> bool:
        place = finding.location
        return unseen.isdisjoint({(".", None), (place.path, None), (place.path, place.function)})

    # A function that is cut short may still have findings, and those need their old selves.
    context.compare(found[0], found[1], was_looked_for)
    context.failed_in_base(it for it in runs[0].coverage.failed if (it.path, None) not in unseen)
    context.gaps_of_base.update((it.path, it.function) for it in runs[0].coverage.gaps())
    _review_build(context, runs)
    coverage = runs[1].coverage
    coverage.left_out = [
        gap for gap in coverage.left_out if gap.path in context.by_path or not is_unbuilt(gap)
    ]
    context.coverage.absorb(coverage)


def _review_build(context: Context, runs: list[Run]) -> None:
    """A header that is not installed here, or a macro that the build defines, breaks nothing."""
    whole = set(runs[0].report.scanned) - {
        it.path for it in runs[0].coverage.gaps() if not it.function
    }
    for gap in runs[1].coverage.degraded:
        change = context.by_path.get(gap.path)
        if (change.old_path if change else gap.path) in whole and not _ONLY_HERE.search(gap.reason):
            context.signals.add("broken-build", gap.path, 0, gap.reason.partition("; ")[0])


def review_rust(context: Context, changed: set[str]) -> None:
    sides = context.base, context.head
    interfaces.compare_interfaces(
        context, *(interfaces.crate_interface(it, changed) for it in sides)
    )
    options = replace(context.options, paths=["."], offline=True)
    runs, found = [context.run(options) for _ in sides], []
    with _scratch() as folders:
        for snapshot, folder, run in zip(sides, folders, runs, strict=True):
            needed = [
                it
                for it in snapshot.files
                if language_of(it) == "rust" or it.endswith("Cargo.toml")
            ]
            snapshot.export(list(snapshot.files) if options.allow_build else needed, folder)
            with contextlib.chdir(folder):
                found.append(_scan(run, "rust"))
    _compare_findings(context, found, runs)


def review_c(context: Context, files: list[EditedFile], changed: set[str]) -> None:
    """Edits that are proved harmless are taken out of `files`."""
    runs, found, declared = [], [], []
    with _scratch() as folders:
        for snapshot, folder in zip((context.base, context.head), folders, strict=True):
            options = export_c(context, snapshot, folder, changed)
            headers = interfaces.affected_headers(context, snapshot, changed)
            runs.append(context.run(options))
            with contextlib.chdir(folder):
                found.append(_scan(runs[-1], "source"))
                declared.append(
                    interfaces.header_interface(context, headers, options.compiler_flags)
                )
    _compare_findings(context, found, runs)
    interfaces.compare_interfaces(context, *declared)
    if any(edit.old and edit.new for file in files for edit in file.edits):
        old, new = (run.program or run.link(run.units) for run in runs)
        Prover(context, (old, new), folders).prove(files)
