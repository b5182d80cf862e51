"""Finds where an indirect jump can go, by working its target out for each index."""

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from fold.frontends.binary.image import Image
from fold.frontends.binary.values import Value, Values

_MOST_CASES: Final = 2048
_DEEPEST: Final = 12
_ARITHMETIC: Final = ("add", "sub", "mul", "and", "or", "xor")
_COMPUTED: Final = (*_ARITHMETIC, "shl", "shr", "sar", "zext", "sext", "extract", "load")


class Table(NamedTuple):
    index_value: Value
    targets: list[int]


def _variables(value: Value, depth: int = _DEEPEST) -> Iterator[Value]:
    """The one chain of values that a target depends on, outermost first."""
    yield value
    operands = [a.real() for a in value.arguments if a.real().op != "const"]
    if len(operands) == 1 and depth and value.op not in ("phi", "call"):
        yield from _variables(operands[0], depth - 1)


def _evaluate(
    values: Values, image: Image, value: Value, index: Value, number: int
) -> Value | None:
    value = value.real()
    if value is index:
        return values.const(number, value.size)
    if value.op == "const":
        return value
    if value.op not in _COMPUTED:
        return None
    known = []
    for operand in value.arguments:
        part = _evaluate(values, image, operand, index, number)
        if part is None:
            return None
        known.append(part)
    if value.op == "load":
        slot = image.slots.get(known[0].detail)
        stored = slot if isinstance(slot, int) else image.constant(known[0].detail, value.size)
        return None if stored is None else values.const(stored, value.size)
    if value.op in ("zext", "sext"):
        return values.extend(value.op, known[0], value.size)
    if value.op == "extract":
        return values.extract(known[0], value.detail, value.size)
    if value.op in _ARITHMETIC:
        return values.binary(value.op, *known)
    return values.shift(value.op, *known)


def _count(guard: Value) -> int:
    """How many indexes a condition that holds admits, or 0."""
    comparison = guard.arguments[0] if guard.op == "not" else guard
    if comparison.op != "ult":
        return 0
    limit = comparison.arguments[guard is comparison]
    return limit.detail + (guard is not comparison) if limit.op == "const" else 0


def find_table(
    values: Values,
    image: Image,
    target: Value,
    guard: Value | None,
    is_inside: Callable[[int], bool],
) -> Table | None:
    """Without a guard or a mask, a table ends at the first entry that leaves the function."""
    first = values.const(0, 4)
    fixed = _evaluate(values, image, target, first, 0)
    if fixed is not None:  # so far: the loop around a state machine's jump is not yet known
        return Table(first, [fixed.detail]) if is_inside(fixed.detail) else None
    chain = list(_variables(target.real()))
    loads = [position for position, value in enumerate(chain) if value.op == "load"]
    if not loads:
        return None
    # The table's address is the first constant that is added on the way to the load.
    rest = chain[loads[0] + 1 :]
    if len(rest) < 2 or rest[0].op != "add":
        return None
    index = rest[2] if rest[1].op == "mul" and len(rest) > 2 else rest[1]
    count = _count(guard) if guard is not None else 0
    masked = index.arguments[0].real() if index.op == "zext" else index
    if masked.op == "and" and masked.arguments[1].op == "const":
        count = min(count or _MOST_CASES, masked.arguments[1].detail + 1)
    targets = []
    for number in range(min(count or _MOST_CASES, _MOST_CASES)):
        found = _evaluate(values, image, target, index, number)
        if found is None or not (image.is_code(found.detail) if count else is_inside(found.detail)):
            break
        targets.append(found.detail)
    return Table(index, targets) if targets else None
