"""Intervals of the non-linear operators."""

from fold.engine.symbolic import terms
from fold.ir.arithmetic import truncated_quotient

Interval = tuple[int, int]


def of_operator(op: int, left: Interval, right: Interval) -> Interval:
    a, b = left
    c, d = right
    if op == terms.MULTIPLY:
        corners = (a * c, a * d, b * c, b * d)
    elif op == terms.SHIFT_LEFT:
        c, d = max(c, 0), max(d, 0)
        corners = (a << c, a << d, b << c, b << d)
    elif op == terms.SHIFT_RIGHT:
        c, d = max(c, 0), max(d, 0)
        corners = (a >> c, a >> d, b >> c, b >> d)
    elif op == terms.DIVIDE:
        if c <= 0 <= d:
            largest = max(abs(a), abs(b))
            return (0 if a >= 0 and c >= 0 else -largest), largest
        quotient = truncated_quotient
        corners = (quotient(a, c), quotient(a, d), quotient(b, c), quotient(b, d))
    elif op == terms.REMAINDER:
        largest = max(abs(c), abs(d), 1) - 1
        return max(min(a, 0), -largest), min(max(b, 0), largest)
    else:
        return _bitwise(op, left, right)
    return min(corners), max(corners)


def _bitwise(op: int, left: Interval, right: Interval) -> Interval:
    a, b = left
    c, d = right
    if op == terms.BIT_AND and (a >= 0 or c >= 0):
        return 0, min(high for low, high in (left, right) if low >= 0)
    reach = 1 << max(b, d, ~a, ~c, 0).bit_length()
    if a >= 0 and c >= 0:
        return (max(a, c) if op == terms.BIT_OR else 0), reach - 1
    return -reach, reach - 1


def wrapped(interval: Interval, first: int, bits: int) -> Interval:
    low, high = interval
    iterations = (low - first) >> bits
    if iterations == (high - first) >> bits:
        return low - (iterations << bits), high - (iterations << bits)
    return first, first + (1 << bits) - 1
