"""What a binary's code comes to: plain data, which needs none of the libraries that read it."""

import bisect
from typing import NamedTuple

from msgspec import Struct, field

from fold.ir.program import Unit


class CallSite(NamedTuple):
    function: int
    address: int
    callee: str
    literals: tuple[bytes | None, ...]  # per argument, if it is a constant string


class Code(Struct):
    """`Function.line` is a function's address, and an operation's line counts bytes from there."""

    unit: Unit
    calls: list[CallSite] = field(default_factory=list)  # of imports
    protected: set[int] = field(default_factory=set)  # functions with a stack protector
    unoptimized: set[int] = field(default_factory=set)
    typed: set[int] = field(default_factory=set)  # functions whose variables DWARF describes
    skipped: dict[int, str] = field(default_factory=dict)  # why, per function
    branches: dict[int, tuple[int, int]] = field(default_factory=dict)  # if false, and if true


class Place(NamedTuple):
    path: str
    line: int
    column: int


class Lines(Struct):
    """Where in the source each address is, if DWARF says."""

    rows: list[tuple[int, Place | None]] = field(default_factory=list)
    inlined: list[tuple[int, int, str]] = field(default_factory=list)  # each before those inside it

    def inlined_at(self, address: int) -> str:
        """The innermost function that was inlined there, if any."""
        names = (name for start, end, name in reversed(self.inlined) if start <= address < end)
        return next(names, "")

    def place(self, address: int) -> Place | None:
        index = bisect.bisect_right(self.rows, address, key=lambda row: row[0])
        return self.rows[index - 1][1] if index else None
