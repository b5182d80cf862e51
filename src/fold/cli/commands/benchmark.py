"""`fold benchmark`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fold.cli.output import progress_bar, write_result


def benchmark(
    corpus: Annotated[Literal["juliet", "pairs", "mutants"], Argument(help="What to measure on.")],
    path: Annotated[
        Path,
        Argument(
            help="The Juliet checkout, or a folder of checkouts named after their repositories."
        ),
    ],
    salt: Annotated[str, Option(help="Draws another sample of cases or mutants.")] = "",
    per_class: Annotated[
        int | None,
        Option(min=1, help="Cases of each class.", show_default="25 for juliet, 10 for mutants"),
    ] = None,
    manifest: Annotated[
        Path | None,
        Option(help="Your own table of pairs or projects.", show_default="the built-in one"),
    ] = None,
    compare: Annotated[
        bool, Option("--compare", help="Also run the peers that are installed.")
    ] = False,
    processes: Annotated[
        int | None, Option(min=1, help="Cases at a time.", show_default="one per core")
    ] = None,
    format: Annotated[Literal["text", "json"], Option(help="Of the result.")] = "text",
) -> int:
    """Measure what Fold finds, and its false alarms, on a corpus that you supply."""
    from fold.evaluate.benchmark import Request, run_benchmark
    from fold.evaluate.scores import render_scores
    from fold.report.json import render_json

    request = Request(path, salt, per_class, manifest, compare, processes)
    with progress_bar() as progress:
        scores = run_benchmark(corpus, request, progress)
    write_result(render_json(scores) if format == "json" else render_scores(scores), None)
    return 0
