"""Text as people really type and save it, and small helpers for it."""

import codecs
import difflib
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Final, NamedTuple

UTF16_MARKS: Final = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE

# It warns of replaced characters whenever the text is empty.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


class Decoded(NamedTuple):
    text: str  # without a byte-order mark
    encoding: str

    @property
    def is_wide(self) -> bool:
        """Whether even an ASCII character took several bytes."""
        return self.encoding.startswith(("utf-16", "utf-32"))


def decode(data: bytes) -> Decoded:
    """The text by its byte-order mark, else as UTF-8, else as Latin-1.

    Latin-1 accepts any bytes, so the library never goes on to guess.
    """
    from bs4.dammit import UnicodeDammit  # slow to import

    found = UnicodeDammit(data, user_encodings=["utf-8", "latin-1"])
    assert found.unicode_markup is not None and found.original_encoding is not None
    return Decoded(found.unicode_markup, found.original_encoding)


def decode_text(data: bytes) -> str:
    return decode(data).text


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
