"""`fold baseline`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from fold.cli.flags import Findings
from fold.cli.output import write_result
from fold.cli.overwriting import check_place
from fold.model.errors import FoldError


def _tell(line: str) -> None:
    write_result(f"{line}\n", None)


def baseline(
    action: Annotated[
        Literal["create", "update", "prune"],
        Argument(
            help="create: exactly these findings. update: add the new ones. "
            "prune: remove those that no longer occur."
        ),
    ],
    findings: Findings,
    output: Annotated[Path, Option(help="The baseline, which is also read if it exists.")],
    force: Annotated[
        bool, Option("--force", help="Let `create` drop entries that have been reviewed.")
    ] = False,
) -> int:
    """Record known findings, so that only new ones show and gate. Rationales are kept."""
    from fold.pipeline.results.baseline import Match
    from fold.pipeline.results.baseline_file import Baseline, read_baseline, write_baseline
    from fold.report.wording import counted
    from fold.system.documents import read_report

    check_place(output)
    report = read_report(findings).by_site()
    is_fresh = action == "create"
    is_blank = is_fresh and not (output.is_file() and output.stat().st_size)
    old = Baseline(schema_version=1, findings=[]) if is_blank else read_baseline(output)
    match = Match(old, report, output)
    left = match.resolved + match.unseen
    reviewed = sum(bool(entry.rationale or entry.disposition != "unreviewed") for entry in left)
    if is_fresh and reviewed and not force:
        raise FoldError(
            f"{output} has {counted(reviewed, 'reviewed finding')} that the report lacks; "
            "use `fold baseline update`, or drop them with --force"
        )
    kept = {"create": [], "update": left, "prune": match.unseen}[action]
    new = match.pinned(match.rewritten(action != "prune", kept), is_fresh)
    gaps = {"create": match.gaps, "update": {*old.gaps, *match.gaps}, "prune": match.gaps_left()}
    new.gaps = list(gaps[action])
    write_baseline(output, new)
    added, removed = 0 if action == "prune" else len(match.new), len(left) - len(kept)
    _tell(
        f"{output} holds {counted(len(new.findings), 'finding')}: {added} added, {removed} removed."
    )
    if new.gaps:
        more = len(set(new.gaps) - set(old.gaps))
        _tell(f"It accepts {counted(len(new.gaps), 'gap')} in what is analysed: {more} added.")
    if action == "update" and match.resolved:
        _tell(f"{len(match.resolved)} no longer occur; `fold baseline prune` removes them.")
    if match.unseen and not is_fresh:
        why = " and ".join(match.differences())
        why = (
            f"the baseline was made for {why}"
            if why
            else "their code was not analysed in full, or with the same macros"
        )
        _tell(f"{len(match.unseen)} were kept that this scan could not have shown: {why}.")
    return 0
