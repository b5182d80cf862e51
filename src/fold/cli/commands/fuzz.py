"""`fold fuzz prep` and `fold fuzz run`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Context, Option, Typer

from fold.cli.confirming import Ids, NoSandbox, finish
from fold.cli.flags import Findings, Format, OutDir, Processes
from fold.cli.output import progress_bar, say, write_result
from fold.confirm import documents
from fold.report.wording import counted, printable
from fold.system.documents import read_report
from fold.system.writing import make_folder

fuzz = Typer(help="Confirm findings by running them, with harnesses that Fold writes.")


@fuzz.command()
def prep(
    findings: Findings,
    out_dir: OutDir,
    id: Ids = None,
    processes: Processes = None,
) -> int:
    """Write a task, a harness and a first seed for each finding. This runs none of your code."""
    from fold.confirm import session

    report = read_report(findings).by_site()
    chosen = documents.choose(report, id or [])
    folder = make_folder(out_dir)
    with progress_bar() as progress:
        tasks = session.prepare(report, chosen, folder, session.Settings(say, progress, processes))
    lines = [printable(f"{it.finding_id}: {it.obstacle}") for it in tasks if it.obstacle]
    ready = f"{len(tasks) - len(lines):,} of {counted(len(tasks), 'finding')}"
    write_result("\n".join([*lines, f"{ready} can be run: fold fuzz run {out_dir}\n"]), None)
    return 0


@fuzz.command()
def run(
    context: Context,
    folder: Annotated[Path, Argument(help="What `fold fuzz prep` has written.", metavar="DIR")],
    seconds: Annotated[float, Option(min=0, help="The time to search, for each finding.")] = 10,
    adapter: Annotated[
        Literal["libfuzzer", "afl", "klee", "symcc", "angr", "triton"] | None,
        Option(help="What searches for inputs.", show_default="what each task suggests"),
    ] = None,
    processes: Processes = None,
    format: Format = "text",
    no_sandbox: NoSandbox = False,
) -> int:
    """Build and run your code until it fails as predicted. Flags after `--` go to the linker."""
    from fold.confirm import session

    tasks = documents.read_tasks(folder)
    report = read_report(folder / documents.PREDICTED).by_site()
    folder = folder.resolve()
    with progress_bar() as progress:
        settings = session.Settings(
            say, progress, processes, seconds, tuple(context.obj), not no_sandbox
        )
        results = session.run_tasks(report, tasks, folder, adapter, settings)
    finish(folder, report, results, format)
    return 0
