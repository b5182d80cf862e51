"""Where the strings in memory end."""

from collections.abc import Callable
from typing import Final, NamedTuple

from fold.engine import limits
from fold.engine.memory.contents import (
    LONGEST_STRING,
    Cells,
    Contents,
    Element,
    Filled,
    Joined,
    Read,
    Span,
    Text,
    Uninitialized,
    Unknown,
)
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.terms import FALSE, TRUE, Term, constant
from fold.ir.types import unsigned_of_size

NEVER: Final = 1 << 40  # the end of a string that has no terminator


class Measured(NamedTuple):
    """Says of a symbol that it is the length of a string in the caller's memory."""

    base: Term
    offset: Term
    width: int


def end_of_string(contents: Contents, start: Term, width: int) -> Term:
    """The offset of the first zero character at or after `start`."""
    key, ends = (start, width), contents.ends
    if ends is None:
        ends = contents.ends = {}
    end = ends.get(key)
    if end is None:
        end = _find_end(contents, start, width)
        ends[key] = end = (
            end if limits.STRING_END_DEPTH.allows(end.depth) else _somewhere(start, width)
        )
    return end


def _somewhere(start: Term, width: int, origin: int = terms.IMPRECISE, info: object = None) -> Term:
    return arithmetic.add(start, terms.symbol(0, LONGEST_STRING, origin, info), width)


def _pick(condition: Term, if_true: Term, otherwise: Callable[[], Term]) -> Term:
    return if_true if condition is TRUE else logic.choose(condition, if_true, otherwise())


def _find_end(contents: Contents, start: Term, width: int) -> Term:
    if type(contents) is Joined:
        first = end_of_string(contents.if_true, start, width)
        second = end_of_string(contents.if_false, start, width)
        return logic.choose(contents.condition, first, second)
    if type(contents) is Uninitialized:
        return constant(NEVER)
    if type(contents) is Filled:
        if contents.value.low != contents.value.high and width != contents.size:
            return _somewhere(start, width)
        return logic.choose(logic.is_zero(contents.value), start, constant(NEVER))
    if type(contents) is Text:
        return _end_in_text(contents.data, start, width)
    if type(contents) is Unknown:
        return _end_in_unknown(contents, start, width)
    if type(contents) is Cells:
        return _end_in_cells(contents, start, width)
    if type(contents) is Element:
        where = contents.where
        if where.kind.size != width:
            return _somewhere(start, width)
        after = plus(where.offset, width)
        inner: Contents = Filled(contents.value, width)
        return _end_across(contents.below, where.offset, after, inner, terms.ZERO, start, width)
    if type(contents) is not Span:
        return _somewhere(start, width, terms.UNKNOWN)
    return _end_across(
        contents.below, contents.start, contents.end, contents.source, contents.shift, start, width
    )


def _end_in_text(data: bytes, start: Term, width: int) -> Term:
    is_known = start.low == start.high
    first = -(-max(start.low, 0) // width) * width if is_known else 0
    end = _next_zero(data, first, width)
    if is_known or (end != NEVER and _next_zero(data, end + width, width) == NEVER):
        return constant(end)
    return _somewhere(start, width)


def _next_zero(data: bytes, first: int, width: int) -> int:
    for at in range(first, len(data), width):
        if not any(data[at : at + width]):
            return at
    return NEVER


def _end_in_unknown(contents: Unknown, start: Term, width: int) -> Term:
    if contents.text_end is not None:
        return contents.text_end
    if contents.sources != terms.UNTRUSTED:
        info = None if contents.base is None else Measured(contents.base, start, width)
        return _somewhere(start, width, contents.sources, info)
    if start is not terms.ZERO and start.op == terms.CONSTANT and start.value > 0:
        return logic.maximum(end_of_string(contents, terms.ZERO, width), start)
    if start is not terms.ZERO:
        return _somewhere(start, width, terms.UNKNOWN)
    return untrusted_end(contents, start, width, LONGEST_STRING)


def untrusted_end(contents: Unknown, start: Term, width: int, longest: int) -> Term:
    """Tied to the first character, since testing that is how programs rule out an empty string."""
    if longest < 1:
        return start
    first = contents.read(Read(start, unsigned_of_size(width), start.low, start.high))
    length = terms.symbol(1, longest, terms.UNTRUSTED, contents.source)
    return arithmetic.add(start, logic.choose(logic.is_zero(first), terms.ZERO, length), width)


def _end_across(
    below: Contents, first: Term, last: Term, source: Contents, shift: Term, start: Term, width: int
) -> Term:
    """The end of a string in `below`, when `first` to `last` was overwritten from `source`."""

    def from_inside(position: Term) -> Term:
        found = end_of_string(source, arithmetic.add(position, shift), width)
        found = _shift_end(found, shift)
        return _pick(logic.less(found, last), found, lambda: end_of_string(below, last, width))

    def from_before() -> Term:
        early = end_of_string(below, start, width)
        return _pick(logic.less(early, first), early, lambda: from_inside(first))

    is_past = logic.at_most(last, start)
    if is_past is TRUE:
        return end_of_string(below, start, width)
    inside = logic.at_most(first, start)
    if inside is TRUE:
        return _pick(
            logic.negate(is_past), from_inside(start), lambda: end_of_string(below, start, width)
        )
    if inside is FALSE or start.low == start.high == 0:
        return from_before()
    return _somewhere(start, width)


def _shift_end(end: Term, shift: Term) -> Term:
    if end.high < NEVER // 2 or shift is terms.ZERO:
        return arithmetic.subtract(end, shift)
    if end.op == terms.ITE:
        condition, if_true, if_false = end.arguments
        return logic.choose(condition, _shift_end(if_true, shift), _shift_end(if_false, shift))
    return end if end.low == NEVER else arithmetic.subtract(end, shift)


def _end_in_cells(contents: Cells, start: Term, width: int) -> Term:
    offsets = sorted(contents.overlapping(start.low, NEVER))
    if not offsets:
        return end_of_string(contents.below, start, width)
    if start.low != start.high:
        return _somewhere(start, width)
    kind = unsigned_of_size(width)
    outcomes: list[tuple[Term, Term]] = []
    position = start.low
    for offset in offsets:
        if offset > position:
            early = end_of_string(contents.below, constant(position), width)
            outcomes.append((logic.less(early, constant(offset)), early))
            position = offset
        while position < offset + contents.cells[offset][0].size:
            here = constant(position)
            outcomes.append(
                (logic.is_zero(contents.read(Read(here, kind, position, position))), here)
            )
            position += width
        outcomes = [outcome for outcome in outcomes if outcome[0] is not FALSE]
        if limits.STRING_ENDS.is_passed_by(len(outcomes)):
            return _somewhere(start, width)
        if any(condition is TRUE for condition, _ in outcomes):
            break
    end = end_of_string(contents.below, constant(position), width)
    for condition, found in reversed(outcomes):
        end = logic.choose(condition, found, end)
    return end
