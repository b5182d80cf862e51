"""Which of a review's gaps stop its gate: those in the code that the change touches."""

import os
from pathlib import Path

from fold.model.finding import EVIDENCE, Report
from fold.model.paths import DIALECTS, TOO_LARGE, suffix_of
from fold.pipeline.inputs.selection import is_selected
from fold.pipeline.results.baseline import Match
from fold.pipeline.results.baseline_file import Baseline, baseline_in
from fold.review.change import FileChange
from fold.review.context import Context
from fold.system.documents import document_of


def accept_gaps(context: Context) -> None:
    for gap in context.coverage.gaps():
        change = context.by_path.get(gap.path)
        if gap.accepted_by or gap.path == ".":
            continue
        if not is_selected(gap.path, context.options):
            gap.accepted_by = "exclude"
        elif not context.is_own(gap.path):
            gap.accepted_by = EVIDENCE
        elif change is not None and not _is_code(change):
            gap.accepted_by = "score"
        elif change is None and (gap.path, gap.function) in context.gaps_of_base:
            gap.accepted_by = "base"
    if (baseline := _baseline_of_base(context)) is not None:
        report = Report(coverage=context.coverage, directory=str(context.root))
        Match(baseline, report, Path(str(context.options.baseline))).accept_gaps()


def _is_code(change: FileChange) -> bool:
    """Written by hand, in a language that Fold is expected to read, and still there."""
    is_read = bool(change.language) or suffix_of(change.path) in DIALECTS
    is_made = change.skipped not in ("", "a link", TOO_LARGE) and change.was_skipped
    is_new_bundle = (change.status, change.skipped) == ("added", "minified")
    return is_read and change.status != "deleted" and not (is_made or is_new_bundle)


def _baseline_of_base(context: Context) -> Baseline | None:
    """Not of the head, so that a change cannot accept its own gaps."""
    path = Path(os.path.relpath(context.options.baseline or ".", context.root)).as_posix()
    if path not in context.base.files:
        return None
    return baseline_in(document_of(Path(path), context.base.read(path)))
