"""What the IR's operators mean on concrete values."""

import math
import operator
import struct
from collections.abc import Callable
from typing import Final

from fold.ir.types import Scalar


def truncated_quotient(left: int, right: int) -> int:
    quotient = abs(left) // abs(right)
    return quotient if (left < 0) == (right < 0) else -quotient


def truncated_remainder(left: int, right: int) -> int:
    return left - right * truncated_quotient(left, right)


INTEGER_OPERATORS: Final[dict[str, Callable[[int, int], int]]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": truncated_quotient,
    "rem": truncated_remainder,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}

COMPARISONS: Final[dict[str, Callable[[float, float], bool]]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


def integer_result(name: str, kind: Scalar, left: int, right: int, wraps: bool) -> int | None:
    """None where the operation is a fault."""
    if name in ("div", "rem") and right == 0:
        return None
    if name in ("shl", "shr") and not 0 <= right < kind.bits:
        return None
    exact = INTEGER_OPERATORS[name](left, right)
    wrapped = kind.wrap(exact)
    if wrapped != exact and kind.signed and not wraps and name != "shl":
        return None
    return wrapped


def round_to(kind: Scalar, value: float) -> float:
    """Types wider than a double are computed as doubles."""
    if kind.bits != 32:
        return value
    try:
        rounded: float = struct.unpack("f", struct.pack("f", value))[0]
    except OverflowError:
        return math.copysign(math.inf, value)
    return rounded


def float_result(name: str, kind: Scalar, left: float, right: float) -> float:
    if name == "add":
        return round_to(kind, left + right)
    if name == "sub":
        return round_to(kind, left - right)
    if name == "mul":
        return round_to(kind, left * right)
    if right == 0:
        return left * math.copysign(math.inf, right)
    return round_to(kind, left / right)


def float_bytes(kind: Scalar, value: float) -> bytes:
    return struct.pack("<f" if kind.bits == 32 else "<d", value).ljust(kind.size, b"\0")


def float_from_bytes(kind: Scalar, data: bytes) -> float:
    value: float = struct.unpack_from("<f" if kind.bits == 32 else "<d", data)[0]
    return value
