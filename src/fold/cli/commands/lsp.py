"""`fold lsp`."""

import os
from typing import Annotated

import typer
from typer import Option


def lsp(
    context: typer.Context,
    config: Annotated[
        str | None, Option(help="Settings and models.", show_default="the nearest fold.toml")
    ] = None,
    compile_db: Annotated[str | None, Option(help="compile_commands.json, or its folder.")] = None,
    baseline: Annotated[
        str | None,
        Option(
            help="The findings to leave out.", show_default="fold.toml's, or fold-baseline.json"
        ),
    ] = None,
    query_driver: Annotated[
        list[str] | None,
        Option(help="Compilers of the database that may be run to find their headers, as a glob."),
    ] = None,
    stdio: Annotated[bool, Option("--stdio", hidden=True)] = False,  # some editors always give it
) -> int:
    """Show findings in an editor, by the Language Server Protocol on standard input and output."""
    from fold.lsp.server import serve

    files = {"config": config, "compile_db": compile_db, "baseline": baseline}
    lists = {"query_driver": query_driver, "compiler_flags": context.obj}
    serve(
        {name: os.path.abspath(path) for name, path in files.items() if path}
        | {name: values for name, values in lists.items() if values}
    )
    return 0
