"""Floating-point values as integers that sort the same way, so intervals and comparisons work.

NaN is not represented, which can hide a bug but not invent one.
"""

import math
import struct
from typing import Final, NamedTuple

from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.intervals import Interval
from fold.engine.symbolic.terms import TABLE, Term, constant
from fold.ir.arithmetic import float_result, round_to
from fold.ir.types import Scalar

INFINITY: Final = 0x7FF << 52
_MIRRORED: Final = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


class Converted(NamedTuple):
    """Marks a symbol as the floating-point form of an integer."""

    integer: Term


def key_of(value: float) -> int:
    bits: int = struct.unpack("<q", struct.pack("<d", abs(value)))[0]
    return -bits if value < 0 else bits


def value_of(key: int) -> float:
    magnitude: float = struct.unpack("<d", struct.pack("<Q", min(abs(key), INFINITY)))[0]
    return -magnitude if key < 0 else magnitude


def number(value: float, kind: Scalar) -> Term:
    if math.isnan(value):
        return terms.symbol(kind.low, kind.high, terms.IMPRECISE)
    return constant(key_of(value))


def _once(key: object, low: int, high: int, origin: int, info: object = None) -> Term:
    """The symbol for `key`, made on first use, so that equal computations are equal terms."""
    found = TABLE.terms.get(key)
    if found is None:
        found = TABLE.terms[key] = terms.symbol(low, high, origin, info)
    return found


def from_integer(term: Term, kind: Scalar) -> Term:
    if term.low == term.high:
        return number(round_to(kind, float(term.low)), kind)
    low, high = key_of(float(term.low)), key_of(float(term.high))
    origin = terms.UNTRUSTED if term.sources == terms.UNTRUSTED else terms.UNKNOWN
    return _once(("float", term), low, high, origin, Converted(term))


def to_integer(term: Term, bounds: Interval, kind: Scalar) -> Term:
    if type(term.info) is Converted and kind.low <= term.info.integer.low:
        return arithmetic.wrap(term.info.integer, kind)
    low, high = (int(min(max(value_of(key), kind.low), kind.high)) for key in bounds)
    if low == high:
        return constant(low)
    origin = terms.UNTRUSTED if term.sources == terms.UNTRUSTED else terms.UNKNOWN
    return _once(("integer", term, low, high), low, high, origin)


def resize(term: Term, kind: Scalar) -> Term:
    if term.op == terms.CONSTANT:
        return number(round_to(kind, value_of(term.value)), kind)
    return term


def binary(operator: str, kind: Scalar, left: Term, right: Term) -> Term:
    if left.low == left.high and right.low == right.high:
        return number(float_result(operator, kind, value_of(left.low), value_of(right.low)), kind)
    if operator == "mul" and right.low == right.high == key_of(-1.0):
        return _negated(left, kind)
    return _once((operator, left, right), kind.low, kind.high, terms.UNKNOWN)


def _negated(term: Term, kind: Scalar) -> Term:
    if type(term.info) is Converted:
        return from_integer(arithmetic.scale(term.info.integer, -1), kind)
    return arithmetic.scale(term, -1)


def absolute(term: Term, kind: Scalar) -> Term:
    return logic.choose(compare("lt", term, terms.ZERO), _negated(term, kind), term)


def compare(operator: str, left: Term, right: Term) -> Term:
    if left.low == left.high and right.low != right.high:
        operator, left, right = _MIRRORED[operator], right, left
    if right.low == right.high:
        if left.op == terms.ITE and left.depth < 12:
            condition, if_true, if_false = left.arguments
            outcomes = compare(operator, if_true, right), compare(operator, if_false, right)
            return logic.choose(condition, *outcomes)
        bound = value_of(right.low)
        if type(left.info) is Converted and math.isfinite(bound):
            # Doubling both sides keeps a fractional bound between its two neighbours.
            doubled = constant(math.floor(bound) + math.ceil(bound))
            return logic.compare(operator, arithmetic.scale(left.info.integer, 2), doubled)
    return logic.compare(operator, left, right)
