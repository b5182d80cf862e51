"""What `fold confirm` and `fold fuzz` share."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import fold
from fold.cli.output import wants_colour, write_result
from fold.confirm import documents
from fold.confirm.model import FindingConfirmationResult
from fold.model.finding import Report
from fold.report import formats
from fold.report.wording import printable

Ids = Annotated[
    list[str] | None,
    Option("--id", help="Only this finding; a prefix will do. Repeatable.", show_default="all"),
]
OutDir = Annotated[Path, Option(help="The folder to write to. It is made if need be.")]
Processes = Annotated[
    int | None, Option(min=1, help="Findings at a time.", show_default="one per core")
]
Format = Annotated[formats.Format, Option(help="Of the report on standard output.")]


def say(message: str) -> None:
    print(f"fold: {printable(message)}", file=sys.stderr)


def finish(
    folder: Path, report: Report, results: list[FindingConfirmationResult], format: str
) -> None:
    documents.write_results(folder, report, results)
    write_result(fold.render(report, format, wants_colour(None)), None)
    others = sum(len(result.other_crashes) for result in results)
    if others:
        say(f"other crashes than the predicted ones: {others}; see {folder / documents.RESULTS}")
