"""Puts names, messages and code into Markdown so that they stay text.

Nothing that passes through here can become markup, HTML, a link, a mention or a reference.
"""

import re
from typing import Final

from fold.report.wording import printable

LONGEST_COMMENT: Final = 60_000  # GitHub takes 65,536 characters

_PUNCTUATION: Final = re.compile(r"[\\`*_{}\[\]()<>#+!|~&$=^]|^[-\d]+\.?")
# Hosts link these after they have rendered the Markdown, so a backslash does not stop them.
_LINKED: Final = re.compile(r"(?i)(?:@|#|!|:|\bwww|\bGH-)(?=[\w/.])")
_NO_WIDTH: Final = "&#8203;"


def plain(text: str) -> str:
    """Within a line."""
    marked = _LINKED.sub("\\g<0>\0", printable(text))
    escaped = _PUNCTUATION.sub(lambda it: re.sub(r"\D", r"\\\g<0>", it[0]), marked)
    return escaped.replace("\0", _NO_WIDTH)


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str, in_table: bool = False) -> str:
    """A span, whatever backticks it holds."""
    text = printable(text).strip() or " "
    fence, pad = _fence(text, 1), " " * ("`" in text)
    span = f"{fence}{pad}{text}{pad}{fence}"
    return span.replace("|", "\\|") if in_table else span


def prose(message: str, in_table: bool = False) -> str:
    """A message of Fold's, in which names stand between backticks. A name may hold some too."""
    parts = re.split(r"(?<![^\s(])`([^`]+)`(?![^\s.,:;)])", message)
    return "".join(code(it, in_table) if n % 2 else plain(it) for n, it in enumerate(parts))


def block(lines: list[str], indent: str = "") -> list[str]:
    """A fenced block, which none of its lines can close."""
    shown = [printable(line) for line in lines]
    fence = _fence("\n".join(shown), 3)
    return [indent + line for line in (f"{fence}text", *shown, fence)]
