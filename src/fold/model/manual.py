"""What the writers of reports know of a detector."""

from typing import NamedTuple


class Manual(NamedTuple):
    name: str
    headline: str
    text: str
    cwe: int
    scope: str
