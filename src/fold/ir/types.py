"""Scalar types. The IR names them by strings: `i32`, `u8`, `u1` (bool), `p64`, `f64`."""

from typing import Final, final

BOOL: Final = "u1"
VOID: Final = ""


@final
class Scalar:
    """What a type name means. For a float, `low` and `high` bound its order-preserving key."""

    __slots__ = (
        "bits",
        "high",
        "is_float",
        "is_pointer",
        "low",
        "name",
        "number",
        "signed",
        "size",
    )

    def __init__(self, name: str, number: int) -> None:
        self.name = name
        self.number = number  # tells it from the others in this process
        self.bits = int(name[1:])
        self.size = (self.bits + 7) // 8
        self.signed = name[0] == "i"
        self.is_pointer = name[0] == "p"
        self.is_float = name[0] == "f"
        if self.is_float:
            self.high = 0x7FF << 52
            self.low = -self.high
        else:
            self.low = -(1 << (self.bits - 1)) if self.signed else 0
            self.high = self.low + (1 << self.bits) - 1

    def wrap(self, value: int) -> int:
        return ((value - self.low) & ((1 << self.bits) - 1)) + self.low

    def covers(self, other: "Scalar") -> bool:
        return self.low <= other.low and other.high <= self.high

    def __repr__(self) -> str:
        return self.name


_SCALARS: Final[dict[str, Scalar]] = {}


def scalar(name: str) -> Scalar:
    found = _SCALARS.get(name)
    if found is None:
        found = _SCALARS[name] = Scalar(name, len(_SCALARS))
    return found


def unsigned_of_size(size: int) -> Scalar:
    return scalar(f"u{size * 8}")
