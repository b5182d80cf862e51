"""`fold doctor`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from fold.cli.flags import TextOrJson
from fold.cli.output import write_result


def doctor(
    context: Context,
    path: Annotated[Path, Argument(help="The project.")] = Path("."),
    format: TextOrJson = "text",
) -> int:
    """Check the installation, the optional tools and a project, and say what to do next."""
    from fold.model.json import render_json
    from fold.pipeline.checkup import check_up
    from fold.report.wording import as_text

    result = check_up(path, context.obj)
    sections = {
        "Installation": result.installation,
        "Tools": result.tools,
        "Project": result.project,
    }
    lines = []
    for title, checks in sections.items():
        lines.append(title)
        for check in checks:
            lines.append(f"  {check.state:8} {check.subject:10} {check.finding}")
            lines += [f"{'':22}{check.remedy}"] if check.remedy and check.state != "ok" else []
    lines += ["", f"Next: {result.next_step}."]
    text = render_json(result) if format == "json" else as_text(lines)
    write_result(text, None)
    return int(any(check.state == "problem" for check in result.installation))
