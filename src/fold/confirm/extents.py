"""Which parameters or members say where the buffers beside them end."""

import re
from typing import Final, NamedTuple

from fold.engine.facts import names
from fold.frontends.clang.signatures import Member, Shape
from fold.ir.facts import ProgramFacts

_LENGTH_NAME: Final = re.compile(
    r"n|nb|nmemb|(?:.*_)?(?:sz|cnt|num|cap)|num_?\w+|n_\w+|\w*(?:len|length|size|count|capacity|bytes)_?",
    re.IGNORECASE,
)


class Extents(NamedTuple):
    """By the positions of buffers, those of their limits. Several cursors may share an end."""

    lengths: dict[int, int]
    ends: dict[int, int]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return [*self.lengths.items(), *self.ends.items()]


def is_plain(shape: Shape) -> bool:
    return shape.kind in ("integer", "real", "void") and shape.scalar != "u1"


def is_data(member: Member) -> bool:
    return member.shape.kind == "pointer" and member.shape.target.kind != "function"


def is_buffer(member: Member) -> bool:
    return member.shape.kind == "pointer" and is_plain(member.shape.target)


def _is_number(member: Member) -> bool:
    return member.shape.kind == "integer" and member.shape.size > 1


def _is_end_of(end: Member, buffer: Member) -> bool:
    is_alike = is_buffer(end) and end.shape.target.size == buffer.shape.target.size
    return is_alike and names.is_end(end.name) and not names.is_end(buffer.name)


def extents_among(members: list[Member], facts: ProgramFacts) -> Extents:
    """By how the code uses them; else the one after a buffer, or before it, by its name."""
    found = Extents({}, {})
    positions = {member.name: index for index, member in enumerate(members)}
    buffers = [(index, member) for index, member in enumerate(members) if is_buffer(member)]

    def add_length(buffer: int, length: int) -> None:
        if _is_number(members[length]) and length not in found.lengths.values():
            found.lengths.setdefault(buffer, length)

    for index, buffer in buffers:
        for limit in facts.limits.get(buffer.hint, ()):
            other = positions.get(limit.name) if limit.name else None
            if other is not None and _is_end_of(members[other], buffer):
                found.ends.setdefault(index, other)
            elif other is not None and limit.scale == max(buffer.shape.target.size, 1):
                add_length(index, other)
        if members[index + 1 :] and _is_end_of(members[index + 1], buffer):
            found.ends.setdefault(index, index + 1)
    for step in (1, -1):
        for index in (index for index, _ in buffers if index not in found.ends.values()):
            other = index + step
            if 0 <= other < len(members) and _LENGTH_NAME.fullmatch(members[other].name):
                add_length(index, other)
    return found
