"""Emits the IR that computes a value, in the type that its user wants."""

import contextlib
from collections.abc import Iterator
from typing import Final, final

from fold.frontends.binary.calls import SIZE
from fold.frontends.binary.flow import START
from fold.frontends.binary.frames import StackObject
from fold.frontends.binary.image import Image, Region
from fold.frontends.binary.kinds import Kinds
from fold.frontends.binary.lifted import Lifted
from fold.frontends.binary.liveness import bases
from fold.frontends.binary.spelling import Spelling, Subscript
from fold.frontends.binary.values import Value, Values
from fold.ir import instructions as ir
from fold.ir.arithmetic import float_from_bytes
from fold.ir.program import Block, Global, Slot
from fold.ir.types import BOOL, scalar

Typed = tuple[int, str]  # an operand and its type

_NULL_PAGE: Final = 4096
_LONGEST_TABLE: Final = 32
_COMPARISONS: Final = {"eq": "eq", "ult": "lt", "slt": "lt", "feq": "eq", "flt": "lt", "fle": "le"}
_OPPOSITES: Final = {"eq": "ne", "lt": "ge"}
_BIT_COUNTS: Final = {"popcount": "popcountll", "clz": "clzll"}


def segment_symbol(image: Image, segment: Region) -> str:
    return f"segment.{segment.start - image.slide:#x}"


def function_symbol(image: Image, address: int) -> str:
    return f"{address - image.slide:#x}"


@final
class Expressions:
    """It has no `ir.Builder`: that leaves spare blocks for `simplify`, which lifted code skips."""

    def __init__(self, lifted: Lifted, image: Image, kinds: Kinds, spelling: Spelling) -> None:
        self.blocks: list[Block] = []
        self.constants: list[ir.Constant] = []
        self.slots: list[Slot] = []
        self.variables: dict[int, str] = {}
        self.tables: list[Global] = []
        self.register_count = self.current = self.at = 0
        self.pointer = f"p{8 * image.word}"
        self.needed = {operand.real() for value in lifted.live for operand in value.arguments}
        self.needed.update(s.operand.real() for s in lifted.segments.values() if s.operand)
        self._lifted = lifted
        self._image = image
        self._kinds = kinds
        self._spelling = spelling
        self.names: dict[int, str] = {}
        self._values = Values()
        self._pool: dict[object, int] = {}
        self._defined: dict[Value, Typed] = {}
        self._computed: dict[object, Typed] = {}  # in the blocks that every way here passes
        self._computed_by: dict[int, dict[object, Typed]] = {}
        self._signed_sizes = _signed_sizes(lifted)

    def register(self) -> int:
        self.register_count += 1
        return self.register_count - 1

    def new_block(self) -> int:
        self.blocks.append(Block([], ir.Unreachable(0)))
        return len(self.blocks) - 1

    def emit(self, instruction: ir.Instruction) -> None:
        self.blocks[self.current].instructions.append(instruction)

    def end(self, terminator: ir.Terminator) -> None:
        self.blocks[self.current].terminator = terminator

    def enter(self, block: int, point: int) -> None:
        self.current = block
        earlier = [
            self._computed_by[p] for p in self._lifted.predecessors[point] if p in self._computed_by
        ]
        is_reentered = len(earlier) < len(self._lifted.predecessors[point])
        shared = earlier[0] if point != START and not is_reentered else {}
        for other in earlier[1:]:
            shared = dict(shared.items() & other.items())
        self._computed = self._computed_by[point] = shared.copy()

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """For code that runs on only one way out of the block."""
        computed = self._computed
        self._computed = computed.copy()
        yield
        self._computed = computed

    def define(self, value: Value, register: int, type_: str, is_variable: bool = False) -> None:
        self._defined[value] = register, type_
        self.names.setdefault(register, self._spelling.name_of(value))
        if is_variable:
            self.variables[register] = type_

    def constant(self, value: ir.Constant) -> int:
        key = type(value), repr(value) if type(value) is ir.Real else value
        if key not in self._pool:
            self._pool[key] = ~len(self.constants)
            self.constants.append(value)
        return self._pool[key]

    def _integer(self, number: int) -> int:
        """The pool holds 64 bits; a vector's worth is put together from halves."""
        if -(1 << 63) <= number < 1 << 64:
            return self.constant(ir.Integer(number))
        type_ = f"{'i' if number < 0 else 'u'}{(number.bit_length() // 128 + 1) * 128}"
        high = self._binary("shl", type_, self._integer(number >> 64), self._integer(64))[0]
        return self._binary("add", type_, high, self._integer(number % (1 << 64)))[0]

    def _slot(self, key: object, name: str, size: int, type_: str = "") -> int:
        if key not in self._pool:
            self._pool[key] = self.constant(ir.SlotAddress(len(self.slots)))
            self.slots.append(Slot(name, size, type_))
        return self._pool[key]

    def low_part(self, value: Value, size: int) -> Value:
        if value.op in ("zext", "const", "concat"):
            return self._values.extract(value, 0, size).real()
        return value

    def address(self, pointer: Value) -> tuple[int, int]:
        """The operand and the constant offset of an access."""
        if pointer.op == "const" and pointer.detail < _NULL_PAGE:
            null = self.register()
            self.emit(ir.Copy(self.at, null, self.constant(ir.Null())))
            return null, pointer.detail
        if pointer.op == "frame":
            return self._in_frame(pointer.detail)
        if pointer.op == "add":
            base, distance = pointer.arguments
            if distance.op == "const" and not self._kinds.is_pointer(distance):
                return self.value(base.real(), self.pointer, True), distance.signed
        return self.value(pointer, self.pointer, True), 0

    def table_entry(self, pointer: Value, type_: str) -> int | None:
        """The address of an entry of a short read-only table, made an object of its own.

        The engine then knows each entry, and so what a test of one says about the index.
        """
        parts = [it.real() for it in pointer.arguments] if pointer.op == "add" else []
        if len(parts) != 2 or parts[1].op != "const" or type_[0] not in "iu":
            return None
        (index, start), kind = parts, scalar(type_)
        is_scaled = index.op == "mul" and index.arguments[1].is_number(kind.size)
        count = _upper_bound(index.arguments[0].real() if is_scaled else index) + 1
        if count > _LONGEST_TABLE or not (is_scaled or kind.size == 1):
            return None
        offsets = range(0, count * kind.size, kind.size)
        entries = [self._image.constant(start.detail + it, kind.size) for it in offsets]
        if None in entries:
            return None
        symbol = f"table.{start.detail - self._image.slide:#x}.{count}.{type_}"
        table = Global(symbol, "a table", count * kind.size, True, True, True)
        table.cells = [
            (at, type_, ir.Integer(kind.wrap(it or 0)))
            for at, it in zip(offsets, entries, strict=True)
        ]
        self.tables.append(table)
        return self._moved(self.constant(ir.GlobalAddress(symbol)), self._modular(index))[0]

    def subscripted(self, subscript: Subscript) -> tuple[int, int]:
        """As `address`, by way of the start of a declared array, whose length then binds."""
        root, start, index, scale, count, rest, name = subscript
        base = self._in_frame(start) if root.op == "frame" else None
        if root.op == "const":
            base = self.value(self._values.const(start, root.size), self.pointer), 0
        operand, offset = base or (self.value(root, self.pointer, True), start)
        array, dest = self._moved(operand, self._integer(offset))[0], self.register()
        self.emit(ir.Offset(self.at, dest, array, self._modular(index), scale, count, True))
        self.names[dest] = name
        return dest, rest

    def _in_frame(self, offset: int, near: int | None = None) -> tuple[int, int]:
        layout = self._lifted.layout
        home: StackObject | None = layout.home(offset if near is None else near)
        if home is None or offset >= layout.arguments_from:
            if "arguments" not in self._pool:
                self._pool["arguments"] = dest = self.register()
                reason = "a pointer to arguments on the stack"
                self.blocks[0].instructions.insert(0, ir.Opaque(0, dest, self.pointer, reason, []))
            return self._pool["arguments"], offset
        name = home.name or f"stack[{home.start:#x}]"
        type_ = self._spelling.scalar_in_frame(home)
        return self._slot(home, name, home.end - home.start, type_), offset - home.start

    def _moved(self, base: int, distance: int) -> Typed:
        if distance == self._integer(0):
            return base, self.pointer
        dest = self.register()
        self.emit(ir.Offset(self.at, dest, base, distance))
        return dest, self.pointer

    def value(self, value: Value, type_: str, may_be_null: bool = False) -> int:
        """`may_be_null` says that a zero here is certainly meant as a pointer."""
        if value.op == "const":
            return self._literal(value, type_, may_be_null)
        if value.op == "undefined":
            return self._undefined(type_)
        operand, own = self.natural(value)
        if own == type_ or (own == BOOL and type_[0] in "iu"):
            return operand
        key = value, type_
        if key not in self._computed:
            self._computed[key] = self._converted(operand, own, type_), type_
            self.names[self._computed[key][0]] = self.names.get(operand, "")
        return self._computed[key][0]

    def _converted(self, operand: int, own: str, wanted: str) -> int:
        dest = self.register()
        if "f" not in (own[0], wanted[0]):
            self.emit(ir.Convert(self.at, dest, own, wanted, operand))
            return dest
        scratch = self._slot("bits", "", 16)
        self.emit(ir.Store(self.at, own if own != BOOL else "u64", scratch, operand))
        self.emit(ir.Load(self.at, dest, wanted, scratch, raw=True))
        return dest

    def _undefined(self, type_: str) -> int:
        dest = self.register()
        self.variables[dest] = type_
        self.emit(ir.Undefine(self.at, dest))
        return dest

    def _literal(self, value: Value, type_: str, may_be_null: bool) -> int:
        kind, number, image = scalar(type_), value.detail, self._image
        if kind.is_float:
            return self.constant(ir.Real(float_from_bytes(kind, number.to_bytes(16, "little"))))
        if kind.is_pointer and not number and may_be_null:
            return self.constant(ir.Null())
        # A number as large as the slide is an address, whatever it is used as.
        is_address = kind.is_pointer or (image.slide and kind.size == 8)
        segment = image.segment_at(number) if is_address else None
        if segment is None:
            return self._integer(kind.wrap(number))
        if number in image.functions:
            return self.constant(ir.FunctionAddress(function_symbol(image, number)))
        return self.constant(
            ir.GlobalAddress(segment_symbol(image, segment), number - segment.start)
        )

    def natural(self, value: Value) -> Typed:
        value = value.real()
        found = self._defined.get(value) or self._computed.get(value)
        if found is None:
            found = self._compute(value)
            if found[0] >= 0:
                self._computed[value] = found
                self.names.setdefault(found[0], self._spelling.name_of(value))
        return found

    def _number_type(self, value: Value) -> str:
        name = self._kinds.type_of(value)
        return name if name[0] in "iu" else f"u{8 * value.size}"

    def _binary(self, operator: str, type_: str, *operands: int, wraps: bool = True) -> Typed:
        left, right = operands
        dest = self.register()
        self.emit(ir.Binary(self.at, dest, operator, type_, left, right, wraps))
        return dest, type_

    def _modular(self, value: Value) -> int:
        """An operand of a sum or product, where signed and unsigned come to the same."""
        if value.op == "const":
            return self._integer(value.signed)
        operand, own = self.natural(value)
        return self.value(value, f"u{8 * value.size}") if own[0] == "f" else operand

    def _compute(self, value: Value) -> Typed:
        op, bits = value.op, 8 * value.size
        operands = [operand.real() for operand in value.arguments]
        if op == "const":
            type_ = self._kinds.type_of(value)
            return self._literal(value, type_, False), type_
        if op in ("frame", "anchor"):
            base, offset = self._in_frame(value.detail)
            return self._moved(base, self._integer(offset))
        if op == "import":
            is_data = value.detail in self._image.imported_data
            named = ir.GlobalAddress(value.detail) if is_data else ir.FunctionAddress(value.detail)
            return self.constant(named), self.pointer
        if op in ("add", "sub", "mul"):
            return self._arithmetic(value, *operands)
        if op in ("and", "or", "xor"):
            type_ = self._number_type(value)
            if op == "and" and operands[1].op == "const" and operands[1].signed > 0:
                return self._binary(op, type_, *map(self._modular, operands))
            return self._binary(op, type_, *(self.value(operand, type_) for operand in operands))
        if op in ("shl", "shr", "sar"):
            return self._shift(op, *operands)
        if op in ("udiv", "sdiv", "urem", "srem"):
            type_, dest = f"{'i' if op[0] == 's' else 'u'}{bits}", self.register()
            left, right = (self.value(operand, type_) for operand in operands)
            at = ir.position(value.at - self._lifted.entry, 0)
            self.emit(ir.Binary(at, dest, op[1:], type_, left, right, True))
            return dest, type_
        if op in ("zext", "sext"):
            sign = "u" if op == "zext" else "i"
            narrow = self.value(operands[0], f"{sign}{8 * operands[0].size}")
            return narrow, f"{sign}{bits}"
        if op == "extract":
            return self._extract(value, operands[0])
        if op == "concat":
            high, low = (self.value(operand, f"u{8 * operand.size}") for operand in operands)
            shifted = self._binary(
                "mul", f"u{bits}", high, self._integer(1 << 8 * operands[1].size)
            )
            return self._binary("add", f"u{bits}", shifted[0], low)
        if op in _COMPARISONS:
            return self._compare(value, False)
        if op == "not" and operands[0].op in ("eq", "ult", "slt"):
            return self._compare(operands[0], True)
        if op in ("not", "any", "select"):
            return self._choice(value, operands)
        return self._rare(value, operands)

    def _arithmetic(self, value: Value, left: Value, right: Value) -> Typed:
        op, kinds = value.op, self._kinds
        if op == "add" and kinds.is_pointer(right) and not kinds.is_pointer(left):
            left, right = right, left
        if op == "sub" and "frame" in (left.op, right.op) and bases(right, in_frame=True):
            return self._binary(op, f"i{8 * value.size}", *self._pair(left, right, self.pointer))
        moves = op == "add" or (op == "sub" and not kinds.is_pointer(right))
        if moves and self.pointer == kinds.type_of(left) == kinds.type_of(value):
            base, dest, scale = self.value(left, self.pointer), self.register(), 1
            if self._spelling.is_known and right.op == "mul" and right.arguments[1].op == "const":
                right, scale = right.arguments[0].real(), right.arguments[1].signed
            index, is_accessed = self._modular(right), value in self._spelling.accessed
            scale *= 1 if op == "add" else -1
            self.emit(ir.Offset(self.at, dest, base, index, scale, accessed=is_accessed))
            return dest, self.pointer
        is_size = value in self._signed_sizes
        type_ = f"i{8 * value.size}" if is_size else self._number_type(value)
        if is_size or (op == "sub" and kinds.is_pointer(left) and left.op == "const"):
            own = type_ if is_size else self.pointer
            return self._binary(
                op, type_, self.value(left, own), self.value(right, own), wraps=not is_size
            )
        if op == "sub" and right.op == "const" and kinds.is_pointer(right):
            return self._binary(op, type_, self._modular(left), self.value(right, self.pointer))
        if op == "mul" and type_[0] == "u" and self._is_declared_signed(left):
            return self._binary(op, type_, self.value(left, type_), self._modular(right))
        return self._binary(op, type_, self._modular(left), self._modular(right))

    def _is_declared_signed(self, value: Value) -> bool:
        declared = (
            value.detail.result if value.op == "call" else self._spelling.scalars.get(value, "")
        )
        return declared[:1] == "i"

    def _shift(self, op: str, subject: Value, count: Value) -> Typed:
        bits = 8 * subject.size
        type_ = f"{'i' if op == 'sar' else 'u'}{bits}"
        operand, distance = self.value(subject, type_), self.value(count, f"u{8 * count.size}")
        operator = "shl" if op == "shl" else "shr"
        if _upper_bound(count) < bits:
            return self._binary(operator, type_, operand, distance)
        # P-Code may shift by any count, and the IR only by less than the width.
        dest, test = self.register(), self.register()
        near, far, after = self.new_block(), self.new_block(), self.new_block()
        self.emit(ir.Compare(self.at, test, "lt", "u64", distance, self._integer(bits)))
        self.end(ir.Branch(self.at, test, near, far))
        beyond = operand if op == "sar" else self._integer(0)
        for block, left, right in (
            (near, operand, distance),
            (far, beyond, self._integer(bits - 1)),
        ):
            self.current = block
            self.emit(ir.Binary(self.at, dest, operator, type_, left, right, True))
            self.end(ir.Jump(self.at, after))
        self.current = after
        return dest, type_

    def _extract(self, value: Value, whole: Value) -> Typed:
        operand, own = self.natural(whole)
        if not value.detail and scalar(own).size == value.size:
            return operand, own  # a parameter of which only this much is used
        if own[0] == "f" or (value.detail and own[0] == "p"):
            own = f"u{8 * whole.size}"
            operand = self.value(whole, own)
        if value.detail:
            operand, _ = self._binary("shr", own, operand, self._integer(8 * value.detail))
        type_ = self._number_type(value)
        return self._converted(operand, own, type_), type_

    def _pair(self, left: Value, right: Value, type_: str) -> list[int]:
        """An address in the frame that is only compared belongs to the other side's object."""
        found = []
        for side, other in ((left, right), (right, left)):
            homes = bases(other, in_frame=True) if side.op == "frame" else []
            if homes and other.op != "frame":
                base, offset = self._in_frame(side.detail, homes[0][0].detail)
                found.append(self._moved(base, self._integer(offset))[0])
            else:
                found.append(self.value(side, type_))
        return found

    def _compare(self, value: Value, is_negated: bool) -> Typed:
        left, right = (operand.real() for operand in value.arguments)
        subject, bits = right if left.op == "const" else left, 8 * left.size
        own = self._kinds.type_of(subject) if subject.op == "frame" else self.natural(subject)[1]
        if value.op[0] == "f":
            type_ = f"f{bits}"
        elif value.op == "eq" and own[0] != "f" and own != BOOL:
            type_ = f"{own[0]}{bits}"
        else:
            type_ = f"{'i' if value.op == 'slt' else 'p' if own[0] == 'p' else 'u'}{bits}"
        operator, dest = _COMPARISONS[value.op], self.register()
        operator = _OPPOSITES[operator] if is_negated else operator
        is_written = self._is_written(value.op, right)
        first, second = self._pair(left, right, type_)
        self.emit(ir.Compare(self.at, dest, operator, type_, first, second, is_written))
        return dest, BOOL

    def _is_written(self, op: str, right: Value) -> bool:
        """Whether a test says what the function's author had in mind."""
        is_own = self._spelling.is_own_test(self._lifted.entry + ir.line_and_column(self.at)[0])
        if self._lifted.is_unoptimized:
            return op == "eq" if is_own is None else is_own
        # An optimizer ends a loop with `!=` where the source has `<`.
        return bool(is_own) and (op != "eq" or right.op == "const")

    def branch(self, condition: Value, if_true: int, if_false: int) -> None:
        condition = condition.real()
        op, operands = condition.op, condition.arguments
        if op == "const":
            self.end(ir.Jump(self.at, if_true if condition.detail else if_false))
        elif op == "not":
            self.branch(operands[0], if_false, if_true)
        elif op == "any" or (op == "select" and condition.is_truth):
            arms = [self.new_block() for _ in operands[1:]]
            self.branch(operands[0], *([if_true, *arms] if op == "any" else arms))
            for self.current, operand in zip(arms, operands[1:], strict=True):
                with self.aside():
                    self.branch(operand, if_true, if_false)
        else:
            tested = self.value(condition, "u8")
            self.end(ir.Branch(self.at, tested, if_true, if_false))

    def _choice(self, value: Value, operands: list[Value]) -> Typed:
        is_select = value.op == "select"
        type_ = self._kinds.type_of(value) if is_select else BOOL
        arms = operands[1:] if is_select else [self._values.const(n, 1) for n in (1, 0)]
        dest, blocks, after = (
            self.register(),
            (self.new_block(), self.new_block()),
            self.new_block(),
        )
        self.branch(operands[0] if is_select else value, *blocks)
        for self.current, arm in zip(blocks, arms, strict=True):
            with self.aside():
                source = self.value(arm, type_, self._kinds.is_pointer(value))
                self.emit(ir.Copy(self.at, dest, source))
                self.end(ir.Jump(self.at, after))
        self.current = after
        return dest, type_

    def _rare(self, value: Value, operands: list[Value]) -> Typed:
        op, bits, dest = value.op, 8 * value.size, self.register()
        if op in ("fadd", "fsub", "fmul", "fdiv"):
            return self._binary(op[1:], f"f{bits}", *(self.value(o, f"f{bits}") for o in operands))
        if op in ("i2f", "f2f", "f2i"):
            before, after = f"{op[0]}{8 * operands[0].size}", f"{op[2]}{bits}"
            source = self.value(operands[0], before)
            self.emit(ir.Convert(self.at, dest, before, after, source))
            return dest, after
        if op in _BIT_COUNTS and operands[0].size <= 8:
            width = 8 * operands[0].size
            counter = self.constant(ir.FunctionAddress(_BIT_COUNTS[op]))
            subject = self.value(operands[0], f"u{width}")
            self.emit(ir.Call(self.at, dest, "i32", counter, [subject], ["u64"]))
            return self._binary("sub", "i32", dest, self._integer(64 - width if op == "clz" else 0))
        type_ = self._kinds.type_of(value)
        if op in ("undefined", "guard"):
            return self._undefined(type_), type_
        reason = value.detail if op == "unknown" else "thread-local storage or a caller's register"
        self.emit(ir.Opaque(self.at, dest, type_, reason, []))
        return dest, type_


def _upper_bound(count: Value) -> int:
    if count.op == "zext":
        return _upper_bound(count.arguments[0].real())
    if count.op == "shr" and count.arguments[1].op == "const":
        return _upper_bound(count.arguments[0].real()) >> int(count.arguments[1].detail)
    limit = count.arguments[1] if count.op == "and" else count
    return int(limit.detail) if limit.op == "const" else (1 << 8 * count.size) - 1


def _signed_sizes(lifted: Lifted) -> set[Value]:
    """Arithmetic on `int` whose result becomes a size. Elsewhere, wrapping may be meant."""
    pending = [
        argument.real().arguments[0].real()
        for call in lifted.live
        if call.op == "call"
        for argument, parameter in zip(call.arguments, call.detail.parameters, strict=True)
        if parameter.type == SIZE and argument.real().op == "sext"
    ]
    return {value for value in pending if value.op in ("add", "mul")}
