"""`fold review`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from fold.cli.flags import NoCache, Output, Processes
from fold.cli.output import progress_bar, wants_colour, write_result
from fold.model.errors import GATE_FAILED, INCOMPLETE
from fold.model.review import LEVELS, Level


def review(
    context: typer.Context,
    base: Annotated[
        str | None,
        Option(help="The change starts at the merge base with this.", show_default="the main line"),
    ] = None,
    head: Annotated[
        str | None, Option(help="The change ends here.", show_default="the working tree")
    ] = None,
    format: Annotated[
        Literal["text", "json", "markdown", "sarif"], Option(help="Of the review.")
    ] = "text",
    output: Output = None,
    fail_on: Annotated[
        Level | None, Option(help="Exit with 1 at this level or above.", show_default="no gate")
    ] = None,
    allow_build: Annotated[
        bool, Option("--allow-build", help="Let Cargo run the change's build scripts and macros.")
    ] = False,
    config: Annotated[
        Path | None, Option(help="Settings and models.", show_default="the fold.toml of the base")
    ] = None,
    compile_db: Annotated[
        str | None,
        Option(help="compile_commands.json, or its folder.", show_default="found in the checkout"),
    ] = None,
    processes: Processes = None,
    cache_dir: Annotated[
        str | None, Option(help="Where results are kept.", show_default="that of `fold scan`")
    ] = None,
    no_cache: NoCache = False,
) -> int:
    """Say how risky a change is, and why. Flags after `--` go to the C or C++ compiler."""
    from fold import api
    from fold.cli.overwriting import check_outputs
    from fold.cli.scanning import say_why_incomplete

    check_outputs([output], [config, compile_db])
    flags = {
        "allow_build": allow_build,
        "config": config,
        "compile_db": compile_db,
        "compiler_flags": context.obj,
        "processes": processes,
        "cache_dir": cache_dir,
        "no_cache": no_cache,
    }
    given = {name: value for name, value in flags.items() if value}
    with progress_bar() as progress:
        found = api.review_change(base=base, head=head, progress=progress, **given)
    write_result(api.render_review(found, format, wants_colour(output)), output)
    if fail_on is None:
        return 0
    if LEVELS.index(found.level) >= LEVELS.index(fail_on):
        return GATE_FAILED
    if found.coverage.why_incomplete:
        say_why_incomplete(found.coverage.why_incomplete)
        return INCOMPLETE
    return 0
