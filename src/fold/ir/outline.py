"""Functions as they are written, in any language: what clones and complexity are judged on."""

import zlib
from typing import Final

from msgspec import Struct, field

from fold.ir.rust import ThreadPromise

# The kinds of `Slip`.
FORMAT: Final = "format"
SUSPICIOUS: Final = "suspicious"
DROPPED: Final = "dropped"  # a result that is declared to matter
UNHEEDED: Final = "unheeded"  # a failure that matters, unless it is dropped by habit
UNGUARDED: Final = "unguarded"  # against a thread-safety attribute, as the next is
LOCKING: Final = "locking"
DANGLING: Final = "dangling"
BAD_DELETE: Final = "bad delete"
OWNED_TWICE: Final = "owned twice"
OVERRUN: Final = "overrun"
UNCHECKED: Final = "unchecked"  # a result that may be null or empty
UNSET: Final = "unset"


class Outline(Struct, array_like=True):
    name: str
    path: str
    line: int
    column: int
    last_line: int
    statements: int  # in the source; a block is none
    complexity: int  # McCabe's number: one more than the decisions that are written out
    tokens: list[int]  # the body in source order, from `token`; all names alike, all literals alike
    first_line: int = 0  # as in `Function.line`
    signature: str = ""  # its type, where the language gives one
    owner: str = ""  # the class of a method


class Spot(Struct, array_like=True, frozen=True, order=True):
    path: str
    line: int
    column: int
    function: str


class Unreached(Struct, array_like=True, frozen=True, order=True):
    """The first of a run of statements that control never flows to."""

    spot: Spot
    barrier: Spot  # the statement or condition that stands in the way
    barrier_kind: str  # a keyword, or the name of a function that never returns


class Slip(Struct, array_like=True, frozen=True, order=True):
    """A fault that one expression shows, by its form or its types."""

    spot: Spot
    kind: str
    message: str
    steps: tuple[tuple[Spot, str], ...] = ()


class Syntax(Struct, array_like=True):
    """What only the source shows, since the IR has lost it."""

    unreached: list[Unreached] = field(default_factory=list)
    unused: list[Spot] = field(default_factory=list)  # functions private to their file
    sealed: list[Spot] = field(default_factory=list)  # those whose every use was lowered
    literal_conditions: list[tuple[Spot, bool]] = field(default_factory=list)
    passed_over: list[Spot] = field(default_factory=list)  # functions that would cost too much
    promises: list[ThreadPromise] = field(default_factory=list)
    slips: list[Slip] = field(default_factory=list)


def token(kind: str) -> int:
    """The same number in every process, for a kind of node, an operator or a keyword."""
    return zlib.crc32(kind.encode()) & 0xFFFF
