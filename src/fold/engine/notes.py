"""The steps of a trace, as they are stored."""

from msgspec import Struct


class Note(Struct, array_like=True, frozen=True):
    """A step of a trace, placed relative to its function so that it survives moved lines."""

    function: str
    at: int
    message: str
    kind: str
