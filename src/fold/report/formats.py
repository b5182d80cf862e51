"""The formats of a report, and what writers know of a detector."""

from typing import Final, Literal, NamedTuple, get_args

Format = Literal["text", "json", "sarif", "html", "markdown", "gitlab", "gcc"]
FORMATS: Final[tuple[str, ...]] = get_args(Format)


class Rule(NamedTuple):
    name: str
    headline: str
    manual: str
    cwe: int
    scope: str
