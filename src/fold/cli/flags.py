"""Flags and arguments that mean the same in several commands."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fold.report import formats

AllowBuild = Annotated[
    bool, Option("--allow-build", help="Let Cargo run the project's build scripts and macros.")
]
Detectors = Annotated[
    str | None, Option(help="Names with commas between; `fold explain` lists them.")
]
ExcludeRegex = Annotated[str | None, Option(help="Leave out the units whose path matches.")]
Findings = Annotated[Path, Argument(help="A report from `fold scan --format json`.")]
Format = Annotated[formats.Format, Option(help="Of the report.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the cache.")]
OutDir = Annotated[Path, Option(help="The folder to write to. It is made if need be.")]
Output = Annotated[
    Path | None, Option(help="Write the result here.", show_default="standard output")
]
PathRegex = Annotated[str | None, Option(help="Scan only the units whose path matches.")]
Processes = Annotated[
    int | None, Option(min=1, help="Worker processes.", show_default="one per core")
]
Scopes = Annotated[
    list[str] | None,
    Option(
        help="security, strict, quality, redundancy or all; may be repeated.",
        show_default="security",
    ),
]
TextOrJson = Annotated[Literal["text", "json"], Option(help="Of the result.")]
