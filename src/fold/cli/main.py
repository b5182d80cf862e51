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
    if arguments == ["--version"]:
        print(f"fold {VERSION}")
        return
    if os.environ.get(COMPLETION_VARIABLE):
        from fold.cli.app import complete

        complete(COMPLETION_VARIABLE)
    if os.path.basename(sys.argv[0]) == "fold" and _is_for_the_text_tool(arguments):
        _hand_over(arguments)
    gc.set_threshold(50_000, 20, 100)  # what is imported and linked stays until the end
    try:
        from fold.cli.app import run

        status = run(arguments)
        sys.stdout.flush()
    except FoldError as error:
        from fold.report.wording import printable

        print(f"fold: error: {printable(' '.join(str(error).splitlines()))}", file=sys.stderr)
        status = USAGE_ERROR
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()  # or the interpreter spends its last moments collecting
    sys.exit(status)


def _is_for_the_text_tool(arguments: list[str]) -> bool:
    """POSIX has a `fold` that wraps lines, and scripts must keep finding it."""
    if not arguments:
        return sys.stdin is not None and not sys.stdin.isatty()
    first = arguments[0]
    if os.path.isfile(first):
        from fold.cli.app import command_names

        return first not in command_names()
    return first.startswith(_POSIX_OPTIONS) or first == "-" or first[1:].isdigit()


def _hand_over(arguments: list[str]) -> None:
    for folder in os.get_exec_path():
        candidate = os.path.join(folder, "fold")
        is_ours = os.path.exists(os.path.join(folder, "fold-analyzer"))
        if os.access(candidate, os.X_OK) and os.path.isfile(candidate) and not is_ours:
            os.execv(candidate, [candidate, *arguments])
