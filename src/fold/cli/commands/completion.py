"""`fold completion`."""

from typing import Annotated, Literal

from typer import Argument
from typer import completion as scripts

from fold.cli.main import COMPLETION_VARIABLE


def completion(shell: Annotated[Literal["bash", "zsh", "fish"], Argument()]) -> int:
    """Print the script that completes commands, flags and their values in a shell."""
    for name in ("fold", "fold-analyzer"):
        make = scripts.get_completion_script  # type: ignore[attr-defined]
        print(make(prog_name=name, complete_var=COMPLETION_VARIABLE, shell=shell))
    return 0
