"""What `fold confirm` and `fold fuzz` share."""

import os
import sys
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

import fold
from fold.cli.output import wants_colour, write_result
from fold.confirm import documents
from fold.confirm.model import FindingConfirmationResult
from fold.model.finding import Report

Ids = Annotated[
    list[str] | None,
    Option("--id", help="Only this finding; a prefix will do. Repeatable.", show_default="all"),
]
OutDir = Annotated[Path, Option(help="The folder to write to. It is made if need be.")]
Processes = Annotated[
    int | None, Option(min=1, help="Findings at a time.", show_default="one per core")
]
Format = Annotated[str, Option(help="Of the report on standard output, as for `fold scan`.")]


def say(message: str) -> None:
    print(f"fold: {message}", file=sys.stderr)


def check_format(format: str) -> None:
    """Before the work, so that a mistyped name does not lose it."""
    fold.render(Report(), format)


def finish(
    folder: Path, report: Report, results: list[FindingConfirmationResult], format: str
) -> None:
    documents.write_results(folder, report, results)
    with chdir(report.directory) if os.path.isdir(report.directory) else nullcontext():
        text = fold.render(report, format, wants_colour(None))
    write_result(text, None)
    others = sum(len(result.other_crashes) for result in results)
    if others:
        say(f"other crashes than the predicted ones: {others}; see {folder / documents.RESULTS}")
