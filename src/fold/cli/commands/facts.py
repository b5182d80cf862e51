"""`fold facts`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from fold.cli.flags import AllowBuild, Detectors, NoCache, OutDir, Processes, Scopes


def facts(
    context: Context,
    out_dir: OutDir,
    paths: Annotated[
        list[str] | None, Argument(help="As for `fold scan`.", show_default=".")
    ] = None,
    compile_db: Annotated[
        str | None,
        Option(help="compile_commands.json, or its folder.", show_default="as for `fold scan`"),
    ] = None,
    config: Annotated[
        Path | None, Option(help="All other settings.", show_default="the nearest fold.toml")
    ] = None,
    scope: Scopes = None,
    detectors: Detectors = None,
    allow_build: AllowBuild = False,
    all_functions: Annotated[
        bool, Option("--all-functions", help="Export every Rust function, not only the suspects.")
    ] = False,
    processes: Processes = None,
    no_cache: NoCache = False,
) -> int:
    """Export functions, calls and findings as tab-separated relations for Soufflé."""
    flags = dict(locals())
    from fold.cli.output import progress_bar, write_result
    from fold.cli.scanning import scan_options, warn_of_gaps
    from fold.pipeline.results.relations import add_program
    from fold.pipeline.scan import Scan
    from fold.report.facts import Relations
    from fold.report.wording import counted, printable
    from fold.system.writing import make_folder, replace_files

    del flags["context"], flags["out_dir"], flags["config"]
    options, relations = scan_options(config, flags, context.obj), Relations()
    folder = make_folder(out_dir)
    with progress_bar() as progress:
        scan = Scan(options, None, progress)
        report = scan.run(lambda backend, run: add_program(relations, backend, run))
    relations.add_report(report)
    replace_files({folder / name: text for name, text in relations.files().items()})
    warn_of_gaps(report)
    sizes = (counted(len(relations.rows[it]), it) for it in ("function", "call", "finding"))
    write_result(printable(f"Wrote {', '.join(sizes)} to {out_dir}.") + "\n", None)
    return 0
