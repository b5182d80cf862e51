"""`fold quality`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fold.cli.flags import AllowBuild, TextOrJson
from fold.cli.output import progress_bar, write_result
from fold.model.errors import FoldError

_USUAL_FOLDER = Path(".fold-quality")


def quality(
    config: Annotated[
        Path | None, Option(help="With the steps.", show_default="the nearest fold.toml")
    ] = None,
    out_dir: Annotated[Path, Option(help="For the summary, logs and artifacts.")] = _USUAL_FOLDER,
    allow_build: AllowBuild = False,
    format: TextOrJson = "text",
) -> int:
    """Run the project's checks, and sum up only what is new, resolved or failing."""
    from fold.evaluate.quality import QualityRun, render_quality
    from fold.evaluate.summary import EXIT_CODES
    from fold.model.json import render_json
    from fold.pipeline.inputs.config import find_config
    from fold.system.writing import replace_file

    # A checkout could ship this folder with links in it, to have other files overwritten.
    is_usual = out_dir == _USUAL_FOLDER
    if is_usual and any(path.is_symlink() for path in (out_dir, *out_dir.rglob("*"))):
        raise FoldError(f"{out_dir} holds a symbolic link; remove it, or give --out-dir")
    run = QualityRun(config or find_config([]), out_dir, allow_build)
    if is_usual:
        replace_file(out_dir / ".gitignore", "*\n")
    with progress_bar() as progress:
        result = run.run(progress)
    write_result(render_json(result) if format == "json" else render_quality(result, out_dir), None)
    return EXIT_CODES[result.status]
