"""Text as editors really save it, and the words of a name."""

import codecs
import re


def decode_text(data: bytes, errors: str = "replace") -> str:
    """By its byte-order mark, else as UTF-8, else as Latin-1. `errors` is for damaged UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("latin-1")


def words_of(name: str) -> str:
    """`requireAuth` and `require_auth` are both `require auth`."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+\d*", name)).lower()
