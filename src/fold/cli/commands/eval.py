"""`fold eval`."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from fold.cli.flags import Detectors, ExcludeRegex, PathRegex, Scopes
from fold.cli.output import progress_bar, write_result
from fold.model.errors import FoldError


def eval(
    context: typer.Context,
    out_dir: Annotated[Path, Option(help="For summary.json, summary.md and the run artifacts.")],
    manifest: Annotated[
        Path | None, Argument(help="What to run. Flags win over it, or stand in for it.")
    ] = None,
    project_root: Annotated[
        Path | None, Option(help="The folder that is scanned.", show_default=".")
    ] = None,
    lane: Annotated[
        Literal["source", "rust", "binary"] | None,
        Option(help="`rust` starts Cargo.", show_default="source, or binary with --binary"),
    ] = None,
    compile_db: Annotated[Path | None, Option(help="compile_commands.json, or its folder.")] = None,
    binary: Annotated[list[Path] | None, Option(help="A program; may be repeated.")] = None,
    scope: Scopes = None,
    detectors: Detectors = None,
    path_regex: PathRegex = None,
    exclude_regex: ExcludeRegex = None,
    max_tus: Annotated[int | None, Option(min=0, help="Only the first N units, by path.")] = None,
    budget_seconds: Annotated[float | None, Option(min=0, help="As for `fold scan`.")] = None,
    per_query_ms: Annotated[int | None, Option(min=0, help="As for `fold scan`.")] = None,
    processes: Annotated[
        int | None,
        Option(min=1, help="Of the parallel runs; 1 leaves them out.", show_default="one per core"),
    ] = None,
    repeats: Annotated[
        int | None, Option(min=1, help="Serial runs, and as many parallel ones.", show_default="3")
    ] = None,
    gold: Annotated[Path | None, Option(help="The findings that are known to be right.")] = None,
    dispositions: Annotated[Path | None, Option(help="A file from `fold baseline`.")] = None,
    baseline: Annotated[Path | None, Option(help="The summary.json of an earlier run.")] = None,
    wall_regression_pct: Annotated[
        float | None, Option(min=0, help="How much slower than the baseline.", show_default="10")
    ] = None,
    rss_regression_pct: Annotated[
        float | None, Option(min=0, help="How much more memory than it.", show_default="10")
    ] = None,
    z3_timeout_budget: Annotated[
        int | None, Option(min=0, help="Questions that Z3 may give up on.", show_default="0")
    ] = None,
    allow_finding_drift: Annotated[
        bool, Option("--allow-finding-drift", help="Report differing findings without failing.")
    ] = False,
    max_report_tokens: Annotated[
        int | None, Option(min=0, help="Of the SARIF report.", show_default="no limit")
    ] = None,
    timeout_seconds: Annotated[float, Option(min=0, help="Stop a scan after this.")] = 3600,
) -> int:
    """Scan a project repeatedly, and gate on stability, new findings, time and memory."""
    from msgspec.structs import replace

    from fold.evaluate.manifest import Corpus, Manifest, read_manifest
    from fold.evaluate.markdown import headline
    from fold.evaluate.project import MARKDOWN, Policy, evaluate
    from fold.evaluate.summary import EXIT_CODES
    from fold.report.wording import as_text

    def given(**flags: object) -> dict[str, object]:
        return {
            name: os.path.abspath(value) if isinstance(value, Path) else value
            for name, value in flags.items()
            if value is not None
        }

    if manifest is not None:
        plan = read_manifest(manifest)
    elif project_root or compile_db or binary:
        name = Path(project_root or ".").resolve().name
        plan = Manifest(1, name, "binary" if binary else "source", Corpus())
    else:
        raise FoldError("nothing to evaluate; give a manifest, --project-root or --compile-db")
    plan.lane = lane or plan.lane
    binaries = [os.path.abspath(path) for path in binary] if binary else None
    plan.corpus = replace(
        plan.corpus, **given(path=project_root, compile_db=compile_db, binaries=binaries)
    )
    analysis = plan.analysis
    if scope or detectors:
        analysis.scopes, analysis.detectors = scope or [], detectors.split(",") if detectors else []
    if context.obj:
        analysis.extra_args += ["--"] * ("--" not in analysis.extra_args) + context.obj
    plan.analysis = replace(
        analysis,
        **given(path_regex=path_regex, exclude_regex=exclude_regex, max_tus=max_tus),
        **given(processes=processes, budget_seconds=budget_seconds, per_query_ms=per_query_ms),
    )
    plan.evaluation = replace(
        plan.evaluation,
        **given(repeats=repeats, gold=gold, dispositions=dispositions, baseline=baseline),
        **given(wall_regression_pct=wall_regression_pct, rss_regression_pct=rss_regression_pct),
        **given(z3_timeout_budget=z3_timeout_budget),
    )
    policy = Policy(allow_finding_drift, max_report_tokens, timeout_seconds)
    with progress_bar() as progress:
        summary = evaluate(plan, manifest, out_dir, policy, progress)
    if summary.runs and summary.runs[0].outcome == "refused":
        raise FoldError(summary.runs[0].problem)
    lines = [f"{summary.project} {headline(summary)}"]
    lines += [f"  {'ok    ' if g.passed else 'FAILED'} {g.name}: {g.detail}" for g in summary.gates]
    lines.append(f"See {out_dir / MARKDOWN}.")
    write_result(as_text(lines), None)
    return EXIT_CODES[summary.status]
