"""`fold report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fold.report.formats import Format


def report(
    findings: Annotated[Path, Argument(help="A report from `fold scan --format json`.")],
    format: Annotated[Format, Option(help="Of the report.")] = "text",
    output: Annotated[
        Path | None, Option(help="Write the report here.", show_default="standard output")
    ] = None,
) -> int:
    """Write a saved report in another format, without scanning again."""
    from fold import api
    from fold.cli.output import check_writable, wants_colour, write_result

    check_writable(output)
    write_result(api.render(api.read_report(findings), format, wants_colour(output)), output)
    return 0
