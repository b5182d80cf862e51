"""Results go to standard output or a file; progress goes to standard error."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fold.model.errors import FoldError
from fold.model.progress import no_progress
from fold.report.wording import printable
from fold.system.writing import replace_file


def wants_colour(output: Path | None) -> bool:
    is_unwanted = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return output is None and sys.stdout.isatty() and not is_unwanted


def say(message: str) -> None:
    """A reader that has gone must not change the exit code."""
    try:
        print(f"fold: {printable(message)}", file=sys.stderr, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def write_result(text: str, path: Path | None) -> None:
    if path is not None:
        replace_file(path, text)
        return
    try:
        sys.stdout.buffer.write(text.encode(sys.stdout.encoding or "utf-8", "backslashreplace"))
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exiting tries again
        # A reader such as `head` has seen enough, but a gate must still give its verdict.
        if not isinstance(error, BrokenPipeError):
            problem = f"cannot write the output: {error.strerror}; send it elsewhere"
            raise FoldError(problem) from error


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    # No refreshing thread: workers are forked while the bar is shown.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False
    ) as bar:
        task = bar.add_task("")
        shown = -1.0

        def update(phase: str, done: int, total: int) -> None:
            nonlocal shown
            is_due = bar.get_time() - shown > 0.1
            shown = bar.get_time() if is_due else shown
            bar.update(task, description=phase, completed=done, total=total, refresh=is_due)

        yield update
