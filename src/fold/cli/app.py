"""The commands."""

import importlib
import pkgutil

import typer

import fold.cli.commands
from fold.model.errors import FoldError


def command_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(fold.cli.commands.__path__)]


def _app(first_argument: str) -> typer.Typer:
    """Only the command that is asked for is imported, which keeps start-up short."""
    app = typer.Typer(
        help="Fold finds real bugs in C and C++, and shows why each is real.",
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


def run(arguments: list[str]) -> int:
    """Everything after `--` is for the compiler."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    try:
        status = _app(arguments[0] if arguments else "")(
            arguments[:split] or ["--help"],
            "fold",
            standalone_mode=False,
            obj=arguments[split + 1 :],
        )
    except typer.Abort as abort:
        raise KeyboardInterrupt from abort
    except Exception as error:
        # Typer has no public base class for usage errors that holds across its versions.
        if not hasattr(error, "format_message"):
            raise
        raise FoldError(f"{error.format_message().rstrip('.')}; see `fold --help`") from error
    return int(status or 0)
