"""What `fold confirm` and `fold fuzz` share."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fold
from fold.cli.output import say, wants_colour, write_result
from fold.confirm import documents
from fold.confirm.model import FindingConfirmationResult
from fold.model.finding import Report
from fold.pipeline.results.groups import grouped

Ids = Annotated[
    list[str] | None,
    Option("--id", help="Only this finding; a prefix will do. Repeatable.", show_default="all"),
]
NoSandbox = Annotated[
    bool, Option("--no-sandbox", help="Run your code without bubblewrap, with your own rights.")
]


def finish(
    folder: Path, report: Report, results: list[FindingConfirmationResult], format: str
) -> None:
    documents.write_results(folder, report, results)
    write_result(fold.render(grouped(report), format, wants_colour(None)), None)
    others = sum(len(result.other_crashes) for result in results)
    if others:
        say(f"other crashes than the predicted ones: {others}; see {folder / documents.RESULTS}")
