"""Functions as they are written, in any language: what clones and complexity are judged on."""

import zlib

from msgspec import Struct


class Outline(Struct, array_like=True):
    name: str
    path: str
    line: int
    column: int
    last_line: int
    statements: int  # in the source; a block is none
    complexity: int  # McCabe's number: one more than the decisions that are written out
    tokens: list[int]  # the body in source order, from `token`; all names alike, all literals alike


def token(kind: str) -> int:
    """The same number in every process, for a kind of node, an operator or a keyword."""
    return zlib.crc32(kind.encode()) & 0xFFFF
