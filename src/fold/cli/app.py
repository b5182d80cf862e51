"""The commands."""

import importlib
import pkgutil
from typing import TYPE_CHECKING

import fold.cli.commands
from fold.model.errors import FoldError

if TYPE_CHECKING:
    import typer


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(fold.cli.commands.__path__)]


def _app(first_argument: str) -> "typer.Typer":
    """Only the command that is asked for is imported, which keeps start-up short."""
    import typer

    app = typer.Typer(
        help="Fold finds real bugs in C, C++, Rust and binaries, and shows why each is real.",
        callback=lambda: None,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    names = command_names()
    for name in [first_argument] if first_argument in names else names:
        command = getattr(importlib.import_module(f"fold.cli.commands.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def complete(variable: str) -> None:
    """Answer the script of `fold completion`, and exit."""
    from typer import completion

    completion.completion_init()  # type: ignore[attr-defined]
    _app("")([], "fold", complete_var=variable)


def run(arguments: list[str]) -> int:
    """Everything after `--` is for the compiler."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    own, compiler_flags = arguments[:split], arguments[split + 1 :]
    if own[:1] == ["scan"]:
        from fold.cli.scanning import plain_flags, run_scan

        if (flags := plain_flags(own[1:])) is not None:
            return run_scan(flags, compiler_flags)
    return run_command(own, compiler_flags)


def run_command(arguments: list[str], compiler_flags: list[str]) -> int:
    import typer

    try:
        status = _app(arguments[0] if arguments else "")(
            arguments or ["--help"], "fold", standalone_mode=False, obj=compiler_flags
        )
    except typer.Abort as abort:
        raise KeyboardInterrupt from abort
    except Exception as error:
        # Typer has no public base class for usage errors that holds across its versions.
        if not hasattr(error, "format_message"):
            raise
        raise FoldError(f"{error.format_message().rstrip('.')}; see `fold --help`") from error
    return int(status or 0)
