"""`fold scan`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from fold.cli.flags import (
    AllowBuild,
    Detectors,
    ExcludeRegex,
    Format,
    NoCache,
    Output,
    PathRegex,
    Processes,
    Scopes,
)
from fold.model.finding import Confidence, Severity
from fold.model.options import Mode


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
    allow_build: AllowBuild = False,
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
    scope: Scopes = None,
    detectors: Detectors = None,
    path_regex: PathRegex = None,
    exclude_regex: ExcludeRegex = None,
    exclude: Annotated[
        list[str] | None, Option(help="Files or folders to leave out, as a glob; may be repeated.")
    ] = None,
    vendored: Annotated[
        list[str] | None,
        Option(help="The same, for code of others: not even its inline functions are analysed."),
    ] = None,
    query_driver: Annotated[
        list[str] | None,
        Option(help="Compilers of the database that may be run to find their headers, as a glob."),
    ] = None,
    changed_since: Annotated[
        str | None,
        Option(help="Show only findings that touch a file changed since this git revision."),
    ] = None,
    tracked_only: Annotated[
        bool, Option("--tracked-only", help="Leave out the files that git does not track.")
    ] = False,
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
    include_suspects: Annotated[
        bool,
        Option("--include-suspects", help="Also show, as notes, what a rule of triage suppressed."),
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
    processes: Processes = None,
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
    no_cache: NoCache = False,
    format: Format = "text",
    output: Output = None,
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
    """Analyse sources and binaries. Flags after `--` go to the C and C++ compiler."""
    flags = dict(locals())
    from fold.cli.scanning import run_scan

    return run_scan(flags, flags.pop("context").obj)
