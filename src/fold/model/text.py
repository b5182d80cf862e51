"""Text as people really type and save it, and small helpers for it."""

import codecs
import difflib
import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Final

UTF16_MARKS: Final = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE


def decode_text(data: bytes, errors: str = "replace") -> str:
    """By its byte-order mark, else as UTF-8, else as Latin-1. `errors` is for damaged UTF-16."""
    if data.startswith(UTF16_MARKS):
        return data.decode("utf-16", errors)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("latin-1")


def decode_lines(data: bytes) -> str:
    """With every kind of line end as `\\n`."""
    return decode_text(data).replace("\r\n", "\n").replace("\r", "\n")


def words_of(name: str) -> str:
    """`requireAuth` and `require_auth` are both `require auth`."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+\d*", name)).lower()


def suggestion(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """The remedy for a word that may be misspelt."""
    names = sorted(known)
    close = difflib.get_close_matches(word, names, n=1)
    return (
        f"did you mean `{close[0]}`?" if close else otherwise or f"choose from {', '.join(names)}"
    )


def words(*lines: str) -> frozenset[str]:
    """For tables, which read better without a pair of quotes around each entry."""
    return frozenset(word for line in lines for word in line.split())


def entropy(data: str | bytes) -> float:
    """In bits for each character."""
    shares = [count / len(data) for count in Counter(data).values()]
    return -sum(share * math.log2(share) for share in shares)
