"""`fold gadgets`."""

from typing import Annotated

import typer
from typer import Option

from fold.cli.flags import Output, TextOrJson
from fold.cli.output import write_result
from fold.model.exposure import DEFAULT_DEPTH


def gadgets(
    binary: Annotated[str, typer.Argument(help="A compiled program or library.")],
    plan: Annotated[
        bool, Option("--plan", help="Say whether a chain sets the arguments of a call.")
    ] = False,
    depth: Annotated[
        int, Option(min=1, max=64, help="Start positions before each final instruction.")
    ] = DEFAULT_DEPTH,
    format: TextOrJson = "text",
    output: Output = None,
) -> int:
    """Count and classify a binary's gadgets, to judge how much a hardening gap matters."""
    from fold.cli.overwriting import check_outputs
    from fold.model.json import render_json
    from fold.pipeline.lanes.binary.tasks import exposure_of
    from fold.report.exposure import render_exposure

    check_outputs([output], [binary])
    found = exposure_of(binary, plan, depth)
    write_result(render_json(found) if format == "json" else render_exposure(found), output)
    return 0
