"""`fold scan`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from fold.cli.output import check_writable, progress_bar, wants_colour, write_result
from fold.model.finding import SEVERITIES, Confidence, Report, Severity
from fold.model.options import Mode
from fold.model.profile import Profile

_GATE_FAILED = 1
_INCOMPLETE = 3


def scan(
    context: typer.Context,
    paths: Annotated[
        list[str] | None, typer.Argument(help="Files, headers or folders.", show_default=".")
    ] = None,
    compile_db: Annotated[
        str | None,
        Option(
            help="compile_commands.json, or its folder.",
            show_default="found in the usual build folders",
        ),
    ] = None,
    config: Annotated[
        Path | None, Option(help="Settings and models.", show_default="the nearest fold.toml")
    ] = None,
    binary: Annotated[
        list[str] | None, Option(help="A compiled program or library; may be repeated.")
    ] = None,
    mode: Annotated[Mode | None, Option(help="The kind of input.", show_default="auto")] = None,
    allow_build: Annotated[
        bool, Option("--allow-build", help="Let Cargo run the project's build scripts and macros.")
    ] = False,
    features: Annotated[
        list[str] | None, Option(help="Cargo features to turn on; may be repeated.")
    ] = None,
    all_features: Annotated[
        bool, Option("--all-features", help="Turn on every Cargo feature.")
    ] = False,
    no_default_features: Annotated[
        bool, Option("--no-default-features", help="Turn off the default Cargo features.")
    ] = False,
    offline: Annotated[bool, Option("--offline", help="Keep Cargo off the network.")] = False,
    all_functions: Annotated[
        bool, Option("--all-functions", help="Analyse every Rust function, not only the suspects.")
    ] = False,
    scope: Annotated[
        list[str] | None,
        Option(
            help="security, strict, quality, redundancy or all; may be repeated.",
            show_default="security",
        ),
    ] = None,
    detectors: Annotated[
        str | None, Option(help="Names with commas between; `fold explain` lists them.")
    ] = None,
    path_regex: Annotated[
        str | None, Option(help="Scan only the units whose path matches.")
    ] = None,
    exclude_regex: Annotated[
        str | None, Option(help="Leave out the units whose path matches.")
    ] = None,
    max_tus: Annotated[
        int | None, Option(min=1, help="Scan only the first N units, by path.")
    ] = None,
    report_scope: Annotated[
        Literal["main-file", "project"] | None,
        Option(help="Whether findings in project headers are shown.", show_default="project"),
    ] = None,
    complexity_threshold: Annotated[
        int | None, Option(min=1, help="The least complexity that is reported.", show_default="20")
    ] = None,
    min_body_stmts: Annotated[
        int | None, Option(min=1, help="The fewest statements of a clone.", show_default="6")
    ] = None,
    clone_type: Annotated[
        int | None,
        Option(min=2, max=3, help="2: only renamed copies. 3: edited ones too.", show_default="3"),
    ] = None,
    clone_min_score: Annotated[
        float | None,
        Option(min=0, max=1, help="How alike edited copies must be.", show_default="0.85"),
    ] = None,
    include_latent: Annotated[
        bool,
        Option("--include-latent", help="Also report what only an unseen caller could trigger."),
    ] = False,
    min_confidence: Annotated[
        Confidence | None, Option(help="Hide findings below this.", show_default="syntactic")
    ] = None,
    budget_seconds: Annotated[
        float | None,
        Option(min=0, help="Stop then, with a partial report.", show_default="no limit"),
    ] = None,
    per_query_ms: Annotated[
        int | None, Option(min=1, help="Solver work for one question.", show_default="250")
    ] = None,
    processes: Annotated[
        int | None, Option(min=1, help="Worker processes.", show_default="one per core")
    ] = None,
    unit_timeout_seconds: Annotated[
        float | None,
        Option(min=0, help="Give up on a unit or function after this.", show_default="600"),
    ] = None,
    unit_memory_mib: Annotated[
        int | None, Option(min=1, help="Memory for one worker, on Linux.", show_default="8192")
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="The address of a Dask scheduler to run the tasks on.")
    ] = None,
    cache_dir: Annotated[
        str | None, Option(help="Results of earlier scans.", show_default="~/.cache/fold")
    ] = None,
    cache_mib: Annotated[
        int | None, Option(min=1, help="The most that the cache may hold.", show_default="1024")
    ] = None,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Neither read nor write the cache.")
    ] = False,
    format: Annotated[Literal["text", "json", "sarif"], Option(help="Of the report.")] = "text",
    output: Annotated[
        Path | None, Option(help="Write the report here.", show_default="standard output")
    ] = None,
    profile: Annotated[
        Path | None, Option(help="Write time and memory figures here, as JSON.")
    ] = None,
    baseline: Annotated[
        str | None, Option(help="Leave out the findings that this file knows; see `fold baseline`.")
    ] = None,
    fail_on: Annotated[
        Severity | None,
        Option(help="Exit with 1 on a finding this severe.", show_default="no gate"),
    ] = None,
) -> int:
    """Analyse C and C++ sources together. Flags after `--` go to the compiler."""
    from fold.api import render
    from fold.pipeline.config import find_config, load_options
    from fold.pipeline.scan import Scan
    from fold.report.json import render_json

    check_writable(output)
    check_writable(profile)
    flags = {
        "paths": paths or None,
        "compile_db": compile_db,
        "binary": binary or None,
        "mode": mode,
        "allow_build": allow_build or None,
        "features": features or None,
        "all_features": all_features or None,
        "no_default_features": no_default_features or None,
        "offline": offline or None,
        "all_functions": all_functions or None,
        "compiler_flags": context.obj or None,
        "scope": scope or None,
        "detectors": None if detectors is None else [name.strip() for name in detectors.split(",")],
        "path_regex": path_regex,
        "exclude_regex": exclude_regex,
        "max_tus": max_tus,
        "report_scope": report_scope,
        "complexity_threshold": complexity_threshold,
        "min_body_stmts": min_body_stmts,
        "clone_type": clone_type,
        "clone_min_score": clone_min_score,
        "include_latent": include_latent or None,
        "min_confidence": min_confidence,
        "budget_seconds": budget_seconds,
        "per_query_ms": per_query_ms,
        "processes": processes,
        "scheduler": scheduler,
        "cache_dir": cache_dir,
        "cache_mib": cache_mib,
        "no_cache": no_cache or None,
        "unit_timeout_seconds": unit_timeout_seconds,
        "unit_memory_mib": unit_memory_mib,
        "baseline": baseline,
        "fail_on": fail_on,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    options = load_options(config or find_config(paths or []), given)
    figures = Profile() if profile else None
    with progress_bar() as progress:
        report = Scan(options, figures, progress).run()
    write_result(render(report, format, wants_colour(output)), output)
    if output is not None or format != "text":
        _warn_of_gaps(report)
    if profile is not None:
        write_result(render_json(figures), profile)
    return _exit_status(report, options.fail_on)


def _warn_of_gaps(report: Report) -> None:
    coverage = report.coverage
    for word, gaps in (("failed", coverage.failed), ("degraded", coverage.degraded)):
        if gaps:
            more = f" (and {len(gaps) - 1} more)" if len(gaps) > 1 else ""
            typer.echo(f"fold: warning: {gaps[0].path} {word}: {gaps[0].reason}{more}", err=True)
    for hint in coverage.hints:
        typer.echo(f"fold: hint: {hint}", err=True)


def _exit_status(report: Report, gate: Severity | None) -> int:
    if gate is None:
        return 0
    if any(SEVERITIES.index(found.severity) >= SEVERITIES.index(gate) for found in report.findings):
        return _GATE_FAILED
    return _INCOMPLETE if report.coverage.failed or report.coverage.out_of_time else 0
