"""`fold confirm`."""

from typing import Annotated

from typer import Context, Option

from fold.cli.confirming import Ids, NoSandbox, finish
from fold.cli.flags import Findings, Format, OutDir, Processes
from fold.cli.output import progress_bar, say
from fold.confirm import documents
from fold.confirm.model import Adapter
from fold.system.documents import read_report
from fold.system.writing import make_folder


def confirm(
    context: Context,
    findings: Findings,
    out_dir: OutDir,
    id: Ids = None,
    adapter: Annotated[
        Adapter, Option(help="`bounded` only reasons. The others build and run your code.")
    ] = "bounded",
    witness: Annotated[
        bool, Option("--witness", help="Write SV-COMP violation witnesses, GraphML and YAML.")
    ] = False,
    unroll: Annotated[int, Option(min=0, help="Turns of each loop, for `bounded`.")] = 32,
    inline: Annotated[int, Option(min=0, help="Depth of calls, for `bounded`.")] = 12,
    seconds: Annotated[float, Option(min=0.1, help="The time for each finding.")] = 60,
    processes: Processes = None,
    format: Format = "text",
    no_sandbox: NoSandbox = False,
) -> int:
    """Prove or refute findings by a deeper check, or confirm them by running the code."""
    from fold.confirm import session
    from fold.confirm.probe import Depth
    from fold.confirm.witnesses import write_witnesses

    report = read_report(findings).by_site()
    chosen = documents.choose(report, id or [])
    folder = make_folder(out_dir)
    with progress_bar() as progress:
        settings = session.Settings(
            say, progress, processes, seconds, tuple(context.obj), not no_sandbox
        )
        if adapter == "bounded":
            depth = Depth(unroll, inline)
            tasks, results = session.check_deeply(report, chosen, folder, depth, settings)
            documents.write_tasks(folder, tasks)
        else:
            tasks = session.prepare(report, chosen, folder, settings)
            results = session.run_tasks(report, tasks, folder, adapter, settings)
    if witness:
        for problem in write_witnesses(report, tasks, results, folder):
            say(problem)
    finish(folder, report, results, format)
    return 0
