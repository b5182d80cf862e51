"""`fold report`."""

from fold.cli.flags import Findings, Format, Output


def report(
    findings: Findings,
    format: Format = "text",
    output: Output = None,
) -> int:
    """Write a saved report in another format, without scanning again."""
    from fold import api
    from fold.cli.output import wants_colour, write_result
    from fold.cli.overwriting import check_outputs

    check_outputs([output], [findings])
    write_result(api.render(api.read_report(findings), format, wants_colour(output)), output)
    return 0
