"""How long work tells of its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # phase, done, total


def no_progress(_phase: str, _done: int, _total: int) -> None:
    """For callers that show none."""
