"""What the fields of any instruction say. Unlike the instructions' own module, this is compiled."""

from typing import Final, Protocol

NO_REGISTER: Final = -1
_COLUMN_BITS: Final = 16


class _Reading(Protocol):
    @property
    def READS(self) -> tuple[str, ...]: ...


def position(line_offset: int, column: int) -> int:
    """Pack a place in the source, counting lines from the start of its function."""
    return (line_offset << _COLUMN_BITS) | min(column, (1 << _COLUMN_BITS) - 1)


def line_and_column(at: int) -> tuple[int, int]:
    return at >> _COLUMN_BITS, at & ((1 << _COLUMN_BITS) - 1)


def operands(operation: _Reading) -> list[int]:
    found: list[int] = []
    for name in operation.READS:
        value = getattr(operation, name)
        if isinstance(value, list):
            found.extend(value)
        else:
            found.append(value)
    return found


def replace_operands(operation: _Reading, replacements: dict[int, int]) -> None:
    for name in operation.READS:
        value = getattr(operation, name)
        if isinstance(value, list):
            setattr(operation, name, [replacements.get(item, item) for item in value])
        elif value in replacements:
            setattr(operation, name, replacements[value])


def destination(operation: _Reading) -> int:
    register: int = getattr(operation, "dest", NO_REGISTER)
    return register
