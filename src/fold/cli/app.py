"""The commands."""

from typing import Annotated

import typer

from fold.cli.benchmark import benchmark
from fold.cli.output import write_result
from fold.cli.scan import scan
from fold.model.errors import FoldError

app = typer.Typer(
    help="Fold finds real bugs in C and C++, and shows why each is real.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(scan)
app.command()(benchmark)


@app.command()
def explain(
    detector: Annotated[str | None, typer.Argument(help="A detector's name.")] = None,
) -> int:
    """Print a detector's documentation, or list the detectors."""
    from fold import api
    from fold.detectors.registry import all_detectors, headline

    rows = [f"{name:18} {d.scope():9} {headline(d)}\n" for name, d in all_detectors().items()]
    write_result(api.explain(detector) if detector else "".join(rows), None)
    return 0


def run(arguments: list[str]) -> int:
    """Everything after `--` is for the compiler."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    try:
        status = app(
            arguments[:split] or ["--help"],
            "fold",
            standalone_mode=False,
            obj=arguments[split + 1 :],
        )
    except typer.Abort as abort:
        raise KeyboardInterrupt from abort
    except Exception as error:
        # Typer has no public base class for usage errors that holds across its versions.
        if not hasattr(error, "format_message"):
            raise
        raise FoldError(f"{error.format_message().rstrip('.')}; see `fold --help`") from error
    return int(status or 0)
