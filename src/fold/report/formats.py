"""The formats of a report."""

from typing import Final, Literal, get_args

Format = Literal["text", "json", "sarif", "html", "markdown", "gitlab", "gcc"]
FORMATS: Final[tuple[str, ...]] = get_args(Format)
