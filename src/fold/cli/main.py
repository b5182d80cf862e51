"""The entry point. It imports as little as it can before it knows what is asked."""

import gc
import os
import sys

from fold.model.errors import USAGE_ERROR, FoldError
from fold.model.version import VERSION

COMPLETION_VARIABLE = "_FOLD_COMPLETE"

_POSIX_OPTIONS = ("-w", "-s", "-b", "-c", "--width", "--spaces", "--bytes", "--characters")
_INTERRUPTED = 130


def main() -> None:
    arguments = sys.argv[1:]
    _replace_closed_streams()
    if arguments == ["--version"]:
        print(f"fold {VERSION}")
        return
    if os.environ.get(COMPLETION_VARIABLE):
        from fold.cli.app import complete

        complete(COMPLETION_VARIABLE)
    if os.path.basename(sys.argv[0]) == "fold" and _is_for_the_text_tool(arguments):
        _hand_over(arguments)
    gc.set_threshold(500_000, 100, 100)  # what is imported and linked stays until the end
    try:
        from fold.cli.app import run

        status = run(arguments)
        sys.stdout.flush()
    except FoldError as error:
        from fold.cli.output import say

        say(f"error: {' '.join(str(error).splitlines())}")
        status = USAGE_ERROR
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:  # of the help; results and messages bear a reader that has gone
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()  # or the interpreter spends its last moments collecting
    sys.exit(status)


def _replace_closed_streams() -> None:
    """Or the next file that is opened takes their number, and gets what is printed."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r"))


def _is_for_the_text_tool(arguments: list[str]) -> bool:
    """POSIX has a `fold` that wraps lines, and scripts must keep finding it."""
    if not arguments:
        return sys.stdin is not None and not sys.stdin.isatty()
    first = arguments[0]
    if os.path.isfile(first):
        from fold.cli.app import command_names

        return first not in command_names()
    return first.startswith(_POSIX_OPTIONS) or first in ("-", "--") or first[1:].isdigit()


def _hand_over(arguments: list[str]) -> None:
    for folder in os.get_exec_path():
        candidate = os.path.join(folder, "fold")
        if os.access(candidate, os.X_OK) and os.path.isfile(candidate) and not _is_ours(candidate):
            os.execv(candidate, [candidate, *arguments])


def _is_ours(program: str) -> bool:
    """Any installation of Fold, or a link or shim to one. The text tool is never a script."""
    try:
        with open(program, "rb") as file:
            start = file.read(1024)
    except OSError:
        return False
    return start.startswith(b"#!") and b"--coreutils-prog" not in start and b"busybox" not in start
