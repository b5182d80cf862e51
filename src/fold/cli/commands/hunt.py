"""`fold hunt`."""

import inspect
from pathlib import Path
from typing import Annotated, Any, Final

from typer import Context, Option

from fold.cli.commands.scan import scan
from fold.cli.confirming import NoSandbox
from fold.cli.flags import OutDir
from fold.model.text import words

_OF_SCAN: Final = words(
    "paths compile_db config scope detectors path_regex exclude_regex exclude vendored",
    "query_driver changed_since max_tus report_scope include_latent include_suspects",
    "min_confidence budget_seconds per_query_ms processes unit_timeout_seconds unit_memory_mib",
    "cache_dir cache_mib no_cache format output baseline fail_on",
)


def hunt(
    context: Context,
    *,
    out_dir: OutDir,
    seconds: Annotated[
        float, Option(min=0, max=1e7, help="The time to fuzz, for all entries together.")
    ] = 120,
    entry: Annotated[
        list[str] | None,
        Option(
            help="Start only at this function; may be repeated.", show_default="the public ones"
        ),
    ] = None,
    reaching: Annotated[
        str, Option(help="Start only where this function can be reached.", show_default=False)
    ] = "",
    seeds: Annotated[
        list[Path] | None, Option(help="A sample input, or a folder of them; may be repeated.")
    ] = None,
    no_sandbox: NoSandbox = False,
    **flags: Any,
) -> int:
    """Find inputs that crash a library. This builds and runs its code.

    Flags after `--` go to the compiler and the linker.
    """
    from fold.api import render
    from fold.cli import scanning
    from fold.cli.output import progress_bar, say, wants_colour, write_result
    from fold.cli.overwriting import check_outputs
    from fold.confirm.documents import FINDINGS
    from fold.hunt import session
    from fold.hunt.record import RECORD, summary
    from fold.hunt.settings import Settings
    from fold.hunt.toolchain import split_flags
    from fold.pipeline.results.groups import grouped
    from fold.system.writing import make_folder

    config, output, format = (flags.pop(name) for name in ("config", "output", "format"))
    compiler_flags, linker_flags = split_flags(context.obj)
    options = scanning.scan_options(config, flags, compiler_flags)
    folder = make_folder(out_dir)
    inputs = config, options.baseline, options.compile_db, *options.paths
    check_outputs((output, out_dir / FINDINGS), inputs)
    with progress_bar() as progress:
        settings = Settings(
            options,
            folder,
            say,
            progress,
            seconds,
            entry or (),
            seeds or (),
            linker_flags,
            not no_sandbox,
            reaching,
        )
        report, record = session.hunt(settings)
    report = grouped(report)
    write_result(render(report, "json"), folder / FINDINGS)
    write_result(render(report, format, wants_colour(output)), output)
    if output is not None or format not in ("text", "gcc"):
        scanning.warn_of_gaps(report)
    for line in summary(record, out_dir / RECORD):
        say(line)
    if record.is_interrupted:
        raise KeyboardInterrupt  # no gate passes on half a hunt
    return scanning.exit_status(report, options.fail_on)


def _with_flags_of_scan() -> inspect.Signature:
    """Typer reads a command's flags from its signature."""
    context, *own, _ = inspect.signature(hunt).parameters.values()
    paths, *shared = (
        it for it in inspect.signature(scan).parameters.values() if it.name in _OF_SCAN
    )
    flags = (it.replace(kind=it.KEYWORD_ONLY) for it in (paths, *own, *shared))
    return inspect.Signature([context, *flags])


hunt.__signature__ = _with_flags_of_scan()  # type: ignore[attr-defined]
