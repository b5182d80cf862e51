"""`fold explain`."""

from typing import Annotated

from typer import Argument, Option

from fold.cli.output import write_result


def _names() -> list[str]:
    from fold.detectors.registry import all_detectors

    return list(all_detectors())


def explain(
    detector: Annotated[
        str | None, Argument(help="A detector's name.", autocompletion=_names)
    ] = None,
    markdown: Annotated[
        bool, Option("--markdown", help="Print the manuals of all, as one page.")
    ] = False,
) -> int:
    """Print a detector's documentation, or list the detectors."""
    from fold import api
    from fold.detectors.registry import manuals

    if markdown and not detector:
        write_result(api.detector_reference(), None)
        return 0
    rows = [f"{it.name:22} {it.scope:10} {it.headline}\n" for it in manuals(_names())]
    write_result(api.explain(detector) if detector else "".join(rows), None)
    return 0
