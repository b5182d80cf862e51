"""Machine values in single-assignment form, simplified as they are built.

The rules undo what a compiler did to fit a processor: flags become comparisons again, and
arithmetic returns to the width that the source had.
"""

from collections.abc import Callable
from typing import Any, Final, final

from fold.ir.arithmetic import truncated_quotient, truncated_remainder
from fold.ir.intrinsics import VARIABLE_ARRAY

_TRUTHS: Final = frozenset(
    {"eq", "ult", "slt", "not", "any", "sborrow", "scarry", "feq", "flt", "fle"}
)
_WIDTH_BLIND: Final = frozenset({"add", "sub", "mul", "and", "or", "xor"})
_EXTENSIONS: Final = ("zext", "sext")


@final
class Value:
    """`detail` is a constant's number, a frame offset, an extracted offset, a cell or a name."""

    __slots__ = ("arguments", "at", "detail", "is_truth", "op", "same", "size")

    def __init__(
        self, op: str, size: int, arguments: "tuple[Value, ...]" = (), detail: Any = 0, at: int = 0
    ) -> None:
        self.op = op
        self.size = size
        self.arguments = arguments
        self.detail = detail
        self.at = at  # of an effect: the address of its instruction
        self.is_truth = op in _TRUTHS
        self.same: Value | None = None  # what a phi turned out to be

    @property
    def signed(self) -> int:
        number: int = self.detail
        return number - (number >> (8 * self.size - 1) << 8 * self.size)

    def real(self) -> "Value":
        value = self
        while value.same is not None:
            value = value.same
        return value

    def is_number(self, number: int) -> bool:
        return self.op == "const" and self.signed == number

    def without_mode(self) -> "Value":
        """Of a jump's target. ARM keeps the mode in the lowest bit, and masks that off."""
        return self.arguments[0] if self.op == "and" and self.arguments[1].is_number(-2) else self


@final
class Values:
    def __init__(self, aligned_offset: int = 0) -> None:
        self._aligned_offset = aligned_offset  # a place in the frame that is aligned for anything
        self._table: dict[object, Value] = {}

    def make(self, op: str, size: int, arguments: tuple[Value, ...] = (), detail: Any = 0) -> Value:
        key = op, size, arguments, detail
        value = self._table.get(key)
        if value is None:
            value = self._table[key] = Value(op, size, arguments, detail)
        return value

    def const(self, number: int, size: int) -> Value:
        value = self.make("const", size, (), number & ((1 << 8 * size) - 1))
        value.is_truth = size == 1 and value.detail <= 1
        return value

    def undefined(self, size: int) -> Value:
        return self.make("undefined", size)

    def frame(self, offset: int, size: int) -> Value:
        """An address, counted from the stack pointer on entry."""
        return self.make("frame", size, (), offset)

    def add(self, a: Value, b: Value) -> Value:
        size = a.size
        if a.op == "const" or (_is_in_frame(b) and not _is_in_frame(a)):
            a, b = b, a
        if b.op == "const":
            if a.op == "const":
                return self.const(a.detail + b.detail, size)
            if a.op == "frame":
                return self.frame(a.detail + b.signed, size)
            if a.op == "add" and a.arguments[1].op == "const":
                return self.add(a.arguments[0], self.add(a.arguments[1], b))
            if a.op == "add" and a.arguments[0].op == "frame":
                return self.add(self.add(a.arguments[0], b), a.arguments[1])
            return self.make("add", size, (a, b)) if b.detail else a
        if a is b:
            return self.multiply(a, self.const(2, size))
        for product, other in ((a, b), (b, a)):
            if (
                product.op == "mul"
                and product.arguments[0] is other
                and product.arguments[1].op == "const"
            ):
                return self.multiply(other, self.const(product.arguments[1].detail + 1, size))
        if a.op == "add" and a.arguments[0].op == "frame":
            return self.add(a.arguments[0], self.add(a.arguments[1], b))
        for sum_, other in ((a, b), (b, a)) if a.op != "frame" else ():
            if sum_.op == "add" and sum_.arguments[1].op == "const":
                pair = (sum_.arguments[0], other) if sum_ is a else (other, sum_.arguments[0])
                return self.add(self.add(*pair), sum_.arguments[1])
        return self.make("add", size, (a, b))

    def subtract(self, a: Value, b: Value) -> Value:
        if b.op == "const":
            return self.add(a, self.const(-b.detail, a.size))
        if a is b:
            return self.const(0, a.size)
        if a.op == b.op == "frame":
            return self.const(a.detail - b.detail, a.size)
        return self.make("sub", a.size, (a, b))

    def multiply(self, a: Value, b: Value) -> Value:
        if a.op == "const":
            a, b = b, a
        if b.op == "const":
            if a.op == "const":
                return self.const(a.detail * b.detail, a.size)
            if b.detail <= 1:
                return a if b.detail else b
            if a.op == "mul" and a.arguments[1].op == "const":
                return self.multiply(a.arguments[0], self.multiply(a.arguments[1], b))
        return self.make("mul", a.size, (a, b))

    def bitwise(self, op: str, a: Value, b: Value) -> Value:
        size = a.size
        if a.op == "const":
            a, b = b, a
        if a is b:
            return self.const(0, size) if op == "xor" else a
        if a.is_truth and b.is_truth:
            if op == "xor":
                return self.negate(self.equal(a, b))
            return self.either(a, b) if op == "or" else self.both(a, b)
        if b.op == "const":
            folded = self._bitwise_with_constant(op, a, b)
            if folded is not None:
                return folded
        if op == "or" and a.op == "mul" and b.op == "zext" and 2 * b.arguments[0].size == size:
            high, factor = a.arguments
            if factor.is_number(1 << 4 * size):
                return self.concat(self.extract(high, 0, size // 2), b.arguments[0])
        if size > 8:
            low = self.bitwise(op, self.extract(a, 0, 8), self.extract(b, 0, 8))
            rest = self.extract(a, 8, size - 8), self.extract(b, 8, size - 8)
            return self.concat(self.bitwise(op, *rest), low)
        if a.op == b.op == "zext" and a.arguments[0].size == b.arguments[0].size:
            return self.extend("zext", self.bitwise(op, a.arguments[0], b.arguments[0]), size)
        return self.make(op, size, (a, b))

    def _bitwise_with_constant(self, op: str, a: Value, b: Value) -> Value | None:
        size, number = a.size, b.detail
        if a.op == "const":
            results = {"and": a.detail & number, "or": a.detail | number, "xor": a.detail ^ number}
            return self.const(results[op], size)
        if not number:
            return b if op == "and" else a
        if b.signed == -1:
            return self.subtract(b, a) if op == "xor" else a if op == "and" else b
        if op == "and" and b.signed < 0 and (aligned := self._aligned(a, b.signed)):
            return aligned
        if op == "and" and number in (0xFF, 0xFFFF, 0xFFFF_FFFF):
            return self.extend("zext", self.extract(a, 0, number.bit_length() // 8), size)
        if op == "and" and a.op == "concat" and number >> 8 * a.arguments[1].size == 0:
            # What an instruction left in the rest of a register is masked off.
            return self.bitwise(op, self.extend("zext", a.arguments[1], size), b)
        if op == "and" and a.is_truth:
            return a if number & 1 else self.const(0, 1)
        if a.op == "zext" and (op == "and" or number >> 8 * a.arguments[0].size == 0):
            inner = a.arguments[0]
            return self.extend(
                "zext", self.bitwise(op, inner, self.const(number, inner.size)), size
            )
        return None

    def _aligned(self, pointer: Value, mask: int) -> Value | None:
        """Rounding an address on the stack must not hide where it points."""
        base, offset = pointer, 0
        if pointer.op == "add" and pointer.arguments[1].op == "const":
            base, offset = pointer.arguments[0], pointer.arguments[1].signed
        if base.op in ("frame", "anchor"):
            place = (base.detail + offset - self._aligned_offset & mask) + self._aligned_offset
            return self.make(base.op, base.size, (), place)
        if base.op == "call" and base.detail.symbol == VARIABLE_ARRAY:
            return self.add(base, self.const(offset & mask, base.size))
        return None

    def shift(self, op: str, a: Value, count: Value) -> Value:
        size = a.size
        if count.op != "const":
            return self.make(op, size, (a, count))
        bits = min(count.detail, 8 * size - (op == "sar"))
        if op == "shl" and a.op == "shr" and a.arguments[1].is_number(bits):
            return self.bitwise("and", a.arguments[0], self.const(-1 << bits, size))
        if op == "shl" or bits == 8 * size:
            return self.multiply(a, self.const(1 << bits, size))
        if a.op == "const":
            return self.const((a.signed if op == "sar" else a.detail) >> bits, size)
        if bits and bits % 8 == 0 and (a.op == "concat" or size > 8):
            high = self.extract(a, bits // 8, size - bits // 8)
            return self.extend("sext" if op == "sar" else "zext", high, size)
        return self.make(op, size, (a, self.const(bits, 2))) if bits else a

    def extend(self, op: str, a: Value, size: int) -> Value:
        if a.size >= size:
            return self.extract(a, 0, size)
        if a.op == "const":
            return self.const(a.signed if op == "sext" else a.detail, size)
        if a.op in ("zext", op):
            return self.extend(a.op, a.arguments[0], size)
        return self.undefined(size) if a.op == "undefined" else self.make(op, size, (a,))

    def extract(self, a: Value, offset: int, size: int) -> Value:
        if size == a.size:
            return a
        key = a, offset, size
        value = self._table.get(key)
        if value is None:
            value = self._table[key] = self._extract(a, offset, size)
        return value

    def _extract(self, a: Value, offset: int, size: int) -> Value:
        op, parts = a.op, a.arguments
        if op == "const":
            return self.const(a.detail >> 8 * offset, size)
        if op == "undefined":
            return self.undefined(size)
        if op == "extract":
            return self.extract(parts[0], a.detail + offset, size)
        if op == "phi":
            block, cell, start = a.detail
            return self.make("phi", size, (), (block, cell, start + offset))
        if op == "select":
            return self.select(parts[0], *[self.extract(arm, offset, size) for arm in parts[1:]])
        if op in _EXTENSIONS and offset < parts[0].size:
            inside = min(size, parts[0].size - offset)
            return self.extend(op, self.extract(parts[0], offset, inside), size)
        if op == "zext":
            return self.const(0, size)
        if op == "concat":
            high, low = parts
            if offset >= low.size:
                return self.extract(high, offset - low.size, size)
            inside = min(size, low.size - offset)
            piece = self.extract(low, offset, inside)
            return (
                piece
                if inside == size
                else self.concat(self.extract(high, 0, size - inside), piece)
            )
        if op in _WIDTH_BLIND and not offset:
            return self.binary(op, self.extract(parts[0], 0, size), self.extract(parts[1], 0, size))
        return self.make("extract", size, (a,), offset)

    def concat(self, high: Value, low: Value) -> Value:
        size = high.size + low.size
        if high.op == low.op == "const":
            return self.const(high.detail << 8 * low.size | low.detail, size)
        if high.op == "undefined" or high.is_number(0):
            return self.extend("zext", low, size)
        if high.op == "extract" and high.detail >= low.size:
            whole, start = high.arguments[0], high.detail - low.size
            if self.extract(whole, start, low.size) is low:
                return self.extract(whole, start, size)
        if high.op == low.op == "phi" and high.detail == (
            *low.detail[:2],
            low.detail[2] + low.size,
        ):
            return self.make("phi", size, (), low.detail)
        if high.size == low.size and high is self.extract(
            self.extend("sext", low, size), low.size, low.size
        ):
            return self.extend("sext", low, size)
        if (
            high.op == "sar"
            and high.arguments[0] is low
            and high.arguments[1].is_number(8 * low.size - 1)
        ):
            return self.extend("sext", low, size)
        return self.make("concat", size, (high, low))

    def insert(self, whole: Value, offset: int, part: Value) -> Value:
        end = offset + part.size
        if offset:
            part = self.concat(part, self.extract(whole, 0, offset))
        return (
            self.concat(self.extract(whole, end, whole.size - end), part)
            if end < whole.size
            else part
        )

    def binary(self, op: str, a: Value, b: Value) -> Value:
        if op in ("and", "or", "xor"):
            return self.bitwise(op, a, b)
        return {"add": self.add, "sub": self.subtract, "mul": self.multiply}[op](a, b)

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        if condition.op == "const" or if_true is if_false:
            return if_true if condition.detail else if_false
        if condition.op == "not":
            return self.select(condition.arguments[0], if_false, if_true)
        size = if_true.size
        arms = if_true, if_false
        narrow = [arm.arguments[0].size for arm in arms if arm.op == "zext"]
        if narrow and all(fits(arm, max(narrow)) for arm in arms):
            chosen = self.select(condition, *[self.extract(arm, 0, max(narrow)) for arm in arms])
            return self.extend("zext", chosen, size)
        if condition.is_truth and {arm.detail if arm.op == "const" else -1 for arm in arms} == {
            0,
            1,
        }:
            return self.extend(
                "zext", condition if if_true.detail else self.negate(condition), size
            )
        value = self.make("select", size, (condition, if_true, if_false))
        value.is_truth = if_true.is_truth and if_false.is_truth
        return value

    def _under_select(
        self, combine: Callable[[Value, Value], Value], a: Value, b: Value
    ) -> Value | None:
        """A conditional compare sets several flags under one condition."""
        if a.op == b.op == "select" and a.arguments[0] is b.arguments[0] and a.is_truth:
            return self.select(a.arguments[0], *map(combine, a.arguments[1:], b.arguments[1:]))
        return None

    def negate(self, a: Value) -> Value:
        if a.op == "const":
            return self.const(not a.detail, 1)
        if a.op == "select" and a.is_truth:
            return self.select(a.arguments[0], *map(self.negate, a.arguments[1:]))
        return a.arguments[0] if a.op == "not" else self.make("not", 1, (a,))

    def both(self, a: Value, b: Value) -> Value:
        return self.negate(self.either(self.negate(a), self.negate(b)))

    def either(self, a: Value, b: Value) -> Value:
        for first, second in ((a, b), (b, a)):
            if first.op == "const":
                return first if first.detail else second
            if first.op in ("ult", "slt") and second is self.equal(*first.arguments):
                return self.negate(self.less(first.op, *first.arguments[::-1]))
        return a if a is b else self._under_select(self.either, a, b) or self.make("any", 1, (a, b))

    def equal(self, a: Value, b: Value) -> Value:
        if a.op == "const":
            a, b = b, a
        if a is b or a.op == "const":
            return self.const(a is b, 1)
        if b.op == "const":
            return self._equal_to_constant(a, b)
        for overflow, sign in ((a, b), (b, a)):
            if overflow.op == "sborrow":
                left, right = overflow.arguments
                if sign is self.less("slt", self.subtract(left, right), self.const(0, left.size)):
                    return self.negate(self.less("slt", left, right))
        return self._under_select(self.equal, a, b) or self.make("eq", 1, (a, b))

    def _equal_to_constant(self, a: Value, b: Value) -> Value:
        if a.is_truth and b.is_truth:
            return a if b.detail else self.negate(a)
        if a.op == "add" and a.arguments[1].op == "const":
            return self.equal(a.arguments[0], self.subtract(b, a.arguments[1]))
        if a.op in ("sub", "xor") and not b.detail:
            return self.equal(*a.arguments)
        if a.op == "or" and not b.detail:
            return self.both(*[self.equal(part, b) for part in a.arguments])
        if a.op in _EXTENSIONS:
            narrow = self.extract(b, 0, a.arguments[0].size)
            is_in_range = self.extend(a.op, narrow, a.size) is b
            return self.equal(a.arguments[0], narrow) if is_in_range else self.const(0, 1)
        return self.make("eq", 1, (a, b))

    def less(self, op: str, a: Value, b: Value) -> Value:
        if a.op == b.op == "const":
            return self.const(a.signed < b.signed if op == "slt" else a.detail < b.detail, 1)
        if a is b or (b.is_number(0) and (op == "ult" or a.op == "zext")):
            return self.const(0, 1)
        if op == "ult" and b.is_number(1):
            return self.equal(a, self.const(0, a.size))
        if op == "ult" and a.is_number(0):
            return self.negate(self.equal(a, b))
        return self.make(op, 1, (a, b))

    def carry(self, a: Value, b: Value) -> Value:
        return self.less("ult", self.subtract(self.const(-1, b.size), b), a)

    def overflows(self, op: str, a: Value, b: Value) -> Value:
        """`sborrow` or `scarry`."""
        limit = 1 << (8 * a.size - 1)
        if b.op == "const" and op == "scarry" and b.signed != -limit:
            op, b = "sborrow", self.const(-b.detail, b.size)
        if a.op == b.op == "const":
            exact = a.signed - b.signed if op == "sborrow" else a.signed + b.signed
            return self.const(not -limit <= exact < limit, 1)
        if b.is_number(0) or (a is b and op == "sborrow"):
            return self.const(0, 1)
        return self.make(op, 1, (a, b))

    def spelled_out(self, overflow: Value) -> Value:
        """An overflow flag that no comparison absorbed."""
        a, b = overflow.arguments
        zero = self.const(0, a.size)
        if overflow.op == "sborrow":
            signs = self.less("slt", a, b), self.less("slt", self.subtract(a, b), zero)
        else:
            signs = self.less("slt", self.add(a, b), a), self.less("slt", b, zero)
        return self.negate(self.make("eq", 1, signs))

    def narrowed_operands(self, op: str, a: Value, b: Value) -> tuple[Value, Value]:
        """A processor divides a pair of registers, where the source divided one."""
        half, kind = a.size // 2, "sext" if op[0] == "s" else "zext"
        narrow = self.extract(a, 0, half), self.extract(b, 0, half)
        is_exact = all(
            self.extend(kind, n, a.size) is w for n, w in zip(narrow, (a, b), strict=True)
        )
        return narrow if half and is_exact else (a, b)


def quotient(op: str, a: Value, b: Value) -> int:
    left, right = (a.signed, b.signed) if op[0] == "s" else (a.detail, b.detail)
    return (truncated_quotient if op.endswith("div") else truncated_remainder)(left, right)


def fits(value: Value, size: int) -> bool:
    """Whether it is certainly zero above its lowest `size` bytes."""
    if value.op == "const":
        return not value.detail >> 8 * size
    return value.op == "zext" and value.arguments[0].size <= size


def _is_in_frame(value: Value) -> bool:
    return (value.arguments[0] if value.op == "add" else value).op == "frame"
