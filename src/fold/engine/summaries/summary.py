"""What callers need to know of a function. Terms are indexes into `nodes`."""

from typing import Final

from msgspec import Struct, field

from fold.engine.records import Chain, TraceStep

# Kinds of node beyond the operators of terms.
ARGUMENT: Final = 100  # number `value`
LOADED: Final = (
    101  # from the caller's memory at arguments[0], as type `text`; `value`: a buffer's byte
)
LENGTH: Final = 102  # of the string at arguments[0], in characters of `value` bytes
STATIC: Final = 103  # the address of global or function `text`
LITERAL: Final = 104  # the address of string `text`
NEW: Final = 105  # a block of arguments[0] bytes (if known) from allocator family `text`
FRESH: Final = 106  # a symbol of origin `value`

# What a `NEW` block holds at first, in its `value`.
UNSET: Final = 0
ZEROED: Final = 1
OPAQUE: Final = 2

Reported = tuple[str, Chain]  # with its detector


class Belief(Struct, array_like=True, gc=False):
    """Why a value is taken for input."""

    trace: tuple[TraceStep, ...]
    detail: str
    tests: int
    bits: int


class Node(Struct, array_like=True, omit_defaults=True, gc=False):
    op: int
    arguments: tuple[int, ...] = ()
    value: int = 0
    numbers: tuple[int, ...] = ()  # coefficients, or the bounds of a symbol
    text: str = ""
    trace: tuple[TraceStep, ...] = ()
    belief: Belief | None = None


class Stretch(Struct, array_like=True):
    start: int
    end: int
    input: tuple[TraceStep, ...] = ()  # set if it holds untrusted input
    input_kind: str = ""


class Write(Struct, array_like=True):
    base: int
    cells: list[tuple[int, str, int]]  # offset, type, value
    ranges: list[tuple[int, int]]  # hold unknown bytes
    replaced: bool  # unknown code may have changed it, and all that it reaches
    spans: list[Stretch]  # like `ranges`, where the caller can work out the bounds


class Release(Struct, array_like=True):
    base: int
    condition: int
    trace: tuple[TraceStep, ...]


class Precondition(Struct, array_like=True):
    """An event whose verdict depends on what the caller passes."""

    kind: str
    terms: list[int]
    guard: int
    name: str
    detail: str
    callee: str
    trace: tuple[TraceStep, ...]  # the calls that lead to it, then its own place


class Summary(Struct, array_like=True):
    cost: int  # steps that the analysis took
    nodes: list[Node] = field(default_factory=list)
    returns: int | None = None  # the condition that it returns; None if it never does
    result: int | None = None
    writes: list[Write] = field(default_factory=list)
    releases: list[Release] = field(default_factory=list)
    escapes: list[int] = field(default_factory=list)
    preconditions: list[Precondition] = field(default_factory=list)
    changes_world: bool = False  # it calls unknown code on a path that returns
    changes_arguments: bool = False  # it writes where the summary could not follow
    loses_arguments: bool = False  # it may keep any pointer that it is given
    may_throw: bool = False
    exits: list[int] = field(default_factory=list)  # when it calls code that may not return
    is_complete: bool = True  # false if the analysis was cut short
    read_globals: list[str] = field(default_factory=list)
    reported: list[Reported] = field(default_factory=list)  # here, or in what it calls
