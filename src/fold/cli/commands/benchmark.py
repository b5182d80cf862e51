"""`fold benchmark`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from fold.benchmark.corpora import DEFAULT, Request, corpus_named, corpus_names
from fold.cli.flags import Processes, TextOrJson
from fold.cli.output import progress_bar, write_result
from fold.model.errors import GATE_FAILED


def benchmark(
    context: Context,
    corpus: Annotated[
        str | None, Argument(help=f"One of {', '.join(corpus_names())}.", show_default=DEFAULT)
    ] = None,
    path: Annotated[
        Path | None,
        Argument(help="The corpus, or a folder of checkouts named after their repositories."),
    ] = None,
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
    processes: Processes = None,
    base: Annotated[
        str | None,
        Option(help="For `diff`: the Fold to compare with, as a revision or a folder."),
    ] = None,
    scope: Annotated[
        list[str] | None, Option(help="For `speed`: as for a scan.", show_default="security")
    ] = None,
    peer: Annotated[
        list[str] | None,
        Option(help="Compare only with this peer; may be repeated.", show_default="all installed"),
    ] = None,
    format: TextOrJson = "text",
) -> int:
    """Measure what Fold finds, and its false alarms. A guard that fails exits with 1."""
    from fold.model.json import render_json

    request = Request(path, salt, per_class, manifest, compare, processes, tuple(context.obj), base)
    request = request._replace(scope=tuple(scope or ()), peers=tuple(peer or ()))
    with progress_bar() as progress:
        result = corpus_named(corpus).run(request, progress)
    write_result(render_json(result.document) if format == "json" else result.text, None)
    return 0 if result.passed else GATE_FAILED
