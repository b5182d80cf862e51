"""Emits one function body, folding constants on the way."""

from fold.ir import instructions as ir
from fold.ir.arithmetic import COMPARISONS, integer_result, round_to
from fold.ir.program import Block, Body, Parameter, Slot, operand_name
from fold.ir.types import BOOL, scalar

_SMALLEST = -(1 << 63)
_LARGEST = (1 << 64) - 1


class Builder:
    def __init__(self) -> None:
        self.at = 0
        self.parameters: list[Parameter] = []
        self.blocks: list[Block] = []
        self.constants: list[ir.Constant] = []
        self.slots: list[Slot] = []
        self.names: list[str] = []
        self.unsure: set[str] = set()
        self._pool: dict[object, int] = {}
        self.current = self.new_block()

    def finish(self, result: str, variadic: bool = False) -> Body:
        return Body(
            self.parameters,
            result,
            self.blocks,
            self.constants,
            self.slots,
            self.names,
            {},
            variadic,
            unsure=sorted(self.unsure),
        )

    def register(self, name: str = "") -> int:
        self.names.append(name)
        return len(self.names) - 1

    def parameter(self, name: str, kind: str, role: str = "value") -> int:
        """Parameters must be made before any other register."""
        self.parameters.append(Parameter(name, kind, role))
        return self.register(name)

    def constant(self, value: ir.Constant) -> int:
        # 0.0 and -0.0 are equal, but are different constants.
        key = repr(value) if type(value) is ir.Real else value
        operand = self._pool.get(key)
        if operand is None:
            operand = self._pool[key] = ~len(self.constants)
            self.constants.append(value)
        return operand

    def integer(self, value: int, is_setting: bool = False) -> int:
        if _SMALLEST <= value <= _LARGEST:
            return self.constant(ir.Integer(int(value), is_setting))  # a `bool` would not decode
        # The serialized form holds 64 bits, so a wider constant is computed.
        kind = "i128" if value < 0 else "u128"
        high, whole = self.register(), self.register()
        self.emit(
            ir.Binary(self.at, high, "shl", kind, self.integer(value >> 64), self.integer(64))
        )
        self.emit(ir.Binary(self.at, whole, "or", kind, high, self.integer(value & _LARGEST)))
        return whole

    def zero(self, kind: str) -> int:
        if kind[0] == "f":
            return self.constant(ir.Real(0.0))
        return self.constant(ir.Null()) if kind[0] == "p" else self.integer(0)

    def slot(self, name: str, size: int, kind: str = "") -> int:
        self.slots.append(Slot(name, size, kind))
        return self.constant(ir.SlotAddress(len(self.slots) - 1))

    def constant_of(self, operand: int) -> ir.Constant | None:
        return self.constants[~operand] if operand < 0 else None

    def integer_of(self, operand: int) -> int | None:
        value = self.constant_of(operand)
        return value.value if type(value) is ir.Integer else None

    def _folded(self, value: int, *operands: int) -> int:
        parts = [self.constants[~operand] for operand in operands]
        return self.integer(value, any(type(it) is ir.Integer and it.is_setting for it in parts))

    def name_of(self, operand: int) -> str:
        return operand_name(operand, self.names, self.constants, self.slots)

    def new_block(self) -> int:
        self.blocks.append(Block([], ir.Unreachable(self.at)))
        return len(self.blocks) - 1

    def emit(self, instruction: ir.Instruction) -> None:
        self.blocks[self.current].instructions.append(instruction)

    def end(self, terminator: ir.Terminator) -> None:
        """Close the block. What is emitted next is unreachable until another block is entered."""
        self.blocks[self.current].terminator = terminator
        self.current = self.new_block()

    def jump(self, target: int) -> None:
        self.end(ir.Jump(self.at, target))

    def fall_into(self, target: int) -> None:
        self.blocks[self.current].terminator = ir.Jump(self.at, target)
        self.current = target

    def branch(self, condition: int, if_true: int, if_false: int, written: bool = False) -> None:
        known = self.integer_of(condition)
        if known is None:
            self.end(ir.Branch(self.at, condition, if_true, if_false, written))
        else:
            self.jump(if_true if known else if_false)

    def copy(self, dest: int, source: int) -> None:
        self.emit(ir.Copy(self.at, dest, source))

    def binary(self, operator: str, kind: str, left: int, right: int, wraps: bool = False) -> int:
        if left < 0 and right < 0:
            first, second = self.integer_of(left), self.integer_of(right)
            if first is not None and second is not None:
                result = integer_result(operator, scalar(kind), first, second, wraps)
                if result is not None:
                    return self._folded(result, left, right)
        dest = self.register()
        self.emit(ir.Binary(self.at, dest, operator, kind, left, right, wraps))
        return dest

    def compare(
        self, operator: str, kind: str, left: int, right: int, written: bool = False
    ) -> int:
        if left < 0 and right < 0:
            first, second = self.integer_of(left), self.integer_of(right)
            if first is not None and second is not None:
                return self._folded(int(COMPARISONS[operator](first, second)), left, right)
        dest = self.register()
        self.emit(ir.Compare(self.at, dest, operator, kind, left, right, written))
        return dest

    def convert(self, source: int, source_type: str, kind: str, implicit: bool = False) -> int:
        if source_type == kind:
            return source
        if kind == BOOL:
            return self.compare("ne", source_type, source, self.zero(source_type))
        before, after = scalar(source_type), scalar(kind)
        known = self.constant_of(source)
        if type(known) is ir.Null:
            return self.zero(kind)
        if type(known) is ir.Integer or (type(known) is ir.Real and after.is_float):
            if after.is_float:
                return self.constant(ir.Real(round_to(after, float(known.value))))
            if after.is_pointer and known.value == 0:
                return self.zero(kind)
            return self._folded(after.wrap(int(known.value)), source)
        if before.name[0] in "iu" and after.name[0] in "iu" and after.covers(before):
            return source  # values are numbers, not bit patterns, so widening changes nothing
        dest = self.register(self.name_of(source))
        self.emit(ir.Convert(self.at, dest, source_type, kind, source, implicit))
        return dest

    def displace(self, base: int, offset: int, name: str = "") -> int:
        if offset == 0:
            return base
        known = self.constant_of(base)
        if type(known) is ir.GlobalAddress:
            return self.constant(ir.GlobalAddress(known.symbol, known.offset + offset))
        dest = self.register(name or self.name_of(base))
        self.emit(ir.Offset(self.at, dest, base, self.integer(offset)))
        return dest

    def offset(self, base: int, index: int, scale: int = 1) -> int:
        known = self.integer_of(index)
        if known is not None and abs(known * scale) < 1 << 62:
            return self.displace(base, known * scale)
        dest = self.register(self.name_of(base))
        self.emit(ir.Offset(self.at, dest, base, index, scale))
        return dest

    def load(self, kind: str, address: int, offset: int = 0, raw: bool = False) -> int:
        dest = self.register()
        self.emit(ir.Load(self.at, dest, kind, address, offset, "", raw))
        return dest

    def store(self, kind: str, address: int, value: int, offset: int = 0) -> None:
        self.emit(ir.Store(self.at, kind, address, value, offset))

    def opaque(self, kind: str, reason: str, touches: list[int] | None = None) -> int:
        dest = self.register()
        self.emit(ir.Opaque(self.at, dest, kind, reason, touches or []))
        return dest
