"""Runs the IR on concrete values. Comparing its output with a compiler's checks the lowering."""

import bisect
from collections.abc import Callable
from typing import Any, Final, final

from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.arithmetic import (
    COMPARISONS,
    float_bytes,
    float_from_bytes,
    float_result,
    integer_result,
    round_to,
)
from fold.ir.program import Body, Program
from fold.ir.types import scalar

Value = Any  # an int or a float, as the instruction's type says
Library = dict[str, Callable[["Interpreter", list[Value]], Value]]

_NULL_PAGE: Final = 4096
_ALIGNMENT: Final = 16
_MOST_STRICT_BYTES: Final = 1 << 22


class Trap(Exception):
    """The program did something undefined, or something that the IR does not model."""


class Thrown(Exception):
    """An exception of the interpreted program is in flight."""


@final
class Interpreter:
    """A strict one traps at any access outside an object, and allocates little."""

    def __init__(
        self,
        program: Program,
        library: Library,
        step_limit: int = 50_000_000,
        is_strict: bool = False,
    ) -> None:
        self._starts: list[int] | None = [] if is_strict else None
        self._first_values: dict[str, bytes] = {}
        self.program = program
        self.library = library
        self.steps_left = step_limit
        self.memory = bytearray(_NULL_PAGE)
        self.output = bytearray()
        self.block_sizes: dict[int, int] = {}
        self.exception: tuple[int, list[bytes]] = (0, [])
        self.variadic: list[tuple[Value, str]] = []
        self._addresses: dict[object, int] = {}
        self._symbols: dict[int, str] = {}
        self._spare_slots: dict[int, list[int]] = {}

    def run(self, entry: str = "main") -> int:
        for variable in self.program.globals.values():
            if variable.initializer:
                self.call(variable.initializer, [], [])
        count = len(self.program.functions[entry].body.parameters)
        return int(self.call(entry, [1, 0][:count], []) or 0)

    def allocate(self, size: int) -> int:
        address = len(self.memory)
        if self._starts is not None:
            if not 0 <= size <= _MOST_STRICT_BYTES - address:
                raise Trap("out of memory")
            self._starts.append(address)
        self.memory += bytes(size + _ALIGNMENT - size % _ALIGNMENT)
        self.block_sizes[address] = size
        return address

    def read(self, address: int, size: int) -> bytes:
        if address < _NULL_PAGE or address + size > len(self.memory):
            raise Trap(f"access to address {address:#x}")
        if self._starts:
            start = self._starts[bisect.bisect(self._starts, address) - 1]
            if address + size > start + self.block_sizes[start]:
                raise Trap(f"access past the object at {start:#x}")
        return bytes(self.memory[address : address + size])

    def changed_globals(self) -> dict[str, bytes]:
        now = {
            symbol: self.read(self._addresses[symbol], len(first))
            for symbol, first in self._first_values.items()
        }
        return {symbol: data for symbol, data in now.items() if data != self._first_values[symbol]}

    def literal_at(self, address: int) -> str:
        texts = [key for key, at in self._addresses.items() if at == address]
        return repr(texts[0][:-1])[1:] if texts and isinstance(texts[0], bytes) else ""

    def write(self, address: int, data: bytes) -> None:
        self.read(address, len(data))
        self.memory[address : address + len(data)] = data

    def string(self, address: int) -> bytes:
        return self.read(address, self.memory.index(0, address) - address)

    def load(self, type_name: str, address: int) -> Value:
        kind = scalar(type_name)
        data = self.read(address, kind.size)
        if kind.is_float:
            return float_from_bytes(kind, data)
        return kind.wrap(int.from_bytes(data, "little"))

    def store(self, type_name: str, address: int, value: Value) -> None:
        kind = scalar(type_name)
        if kind.is_float:
            self.write(address, float_bytes(kind, value))
        else:
            self.write(address, (value % (1 << 8 * kind.size)).to_bytes(kind.size, "little"))

    def symbol_at(self, address: int) -> str:
        if address not in self._symbols:
            raise Trap(f"no function or table at {address:#x}")
        return self._symbols[address]

    def _constant(self, constant: ir.Constant) -> Value:
        match constant:
            case ir.Integer(value) | ir.Real(value):
                return value
            case ir.GlobalAddress(symbol, offset):
                return self._static(symbol) + offset
            case ir.FunctionAddress(symbol):
                return self._static(symbol)
            case ir.StringAddress(data):
                if data not in self._addresses:
                    self._addresses[data] = self.allocate(len(data))
                    self.write(self._addresses[data], data)
                return self._addresses[data]
        return 0

    def _static(self, symbol: str) -> int:
        if symbol not in self._addresses:
            variable = self.program.globals.get(symbol)
            address = self.allocate(max(variable.size, 1) if variable else 1)
            self._addresses[symbol], self._symbols[address] = address, symbol
            for offset, text in variable.texts if variable else ():
                self.write(address + offset, text)
            for offset, kind, value in variable.cells if variable else ():
                self.store(kind, address + offset, self._constant(value))
            self._first_values[symbol] = self.read(address, self.block_sizes[address])
        return self._addresses[symbol]

    def call(self, symbol: str, arguments: list[Value], types: list[str]) -> Value:
        function = self.program.functions.get(symbol)
        if function is None:
            declaration = self.program.declarations.get(symbol)
            name = (declaration.name if declaration else symbol).removeprefix("__builtin_")
            if name not in self.library:
                raise Trap(f"call of unknown function {name}")
            return self.library[name](self, arguments)
        body = function.body
        count = len(body.parameters)
        slots: list[int] = []
        pool: list[Value] = []
        for constant in body.constants:
            if type(constant) is ir.SlotAddress:
                size = body.slots[constant.slot].size
                spare = self._spare_slots.get(size)
                slots.append(spare.pop() if spare else self.allocate(size))
            pool.append(slots[-1] if type(constant) is ir.SlotAddress else self._constant(constant))
        registers = (arguments[:count] + [0] * len(body.names))[: len(body.names)] + pool[::-1]
        outer, self.variadic = self.variadic, list(zip(arguments, types, strict=False))[count:]
        try:
            return self._execute(body, registers)
        finally:
            self.variadic = outer
            for address in slots:
                self._spare_slots.setdefault(self.block_sizes[address], []).append(address)

    def _execute(self, body: Body, registers: list[Value]) -> Value:
        index = 0
        while True:
            block = body.blocks[index]
            self.steps_left -= len(block.instructions) + 1
            if self.steps_left < 0:
                raise Trap("out of steps")
            try:
                for instruction in block.instructions:
                    self._step(instruction, registers)
            except Thrown:
                assert type(instruction) is ir.Call
                if instruction.unwind == ir.NO_BLOCK:
                    raise
                index = instruction.unwind
                continue
            end = block.terminator
            if type(end) is ir.Jump:
                index = end.target
            elif type(end) is ir.Branch:
                index = end.if_true if registers[end.condition] else end.if_false
            elif type(end) is ir.Switch:
                value = registers[end.value]
                index = next((to for lo, hi, to in end.cases if lo <= value <= hi), end.default)
            elif type(end) is ir.Return:
                return registers[end.values[0]] if end.values else 0
            elif type(end) is ir.Unwind:
                raise Thrown
            else:
                raise Trap("reached unreachable code")

    def _step(self, step: ir.Instruction, registers: list[Value]) -> None:
        if type(step) is ir.Copy:
            registers[step.dest] = registers[step.source]
        elif type(step) is ir.Load:
            registers[step.dest] = self.load(step.type, registers[step.address] + step.offset)
        elif type(step) is ir.Store:
            self.store(step.type, registers[step.address] + step.offset, registers[step.value])
        elif type(step) is ir.Compare:
            holds = COMPARISONS[step.operator](registers[step.left], registers[step.right])
            registers[step.dest] = int(holds)
        elif type(step) is ir.Binary:
            registers[step.dest] = _binary(step, registers[step.left], registers[step.right])
        elif type(step) is ir.Convert:
            kind, value = scalar(step.type), registers[step.source]
            converted = round_to(kind, float(value)) if kind.is_float else kind.wrap(int(value))
            registers[step.dest] = converted
        elif type(step) is ir.Offset:
            address = registers[step.base] + registers[step.index] * step.scale
            registers[step.dest] = scalar(self.program.pointer_type).wrap(address)
        elif type(step) is ir.CopyBytes:
            data = self.read(registers[step.source], registers[step.size])
            self.write(registers[step.target], data)
        elif type(step) is ir.ZeroBytes:
            self.write(registers[step.target], bytes(registers[step.size]))
        elif type(step) is ir.Call:
            registers[step.dest] = self._dispatch(step, registers)
        elif type(step) is ir.Opaque:
            raise Trap(f"not modelled: {step.reason}")

    def _dispatch(self, call: ir.Call, registers: list[Value]) -> Value:
        symbol = self.symbol_at(registers[call.callee])
        arguments = [registers[operand] for operand in call.arguments]
        if call.virtual:
            table = self.symbol_at(self.load(self.program.pointer_type, arguments[call.receiver]))
            symbol, shift = self.program.tables[table].methods[symbol]
            arguments[call.receiver] += shift
        if symbol == intrinsics.VARIADIC_AREA:
            area = self.allocate(intrinsics.VARIADIC_STRIDE * len(self.variadic))
            for number, (value, kind) in enumerate(self.variadic):
                self.store(kind, area + number * intrinsics.VARIADIC_STRIDE, value)
            return area
        return self.call(symbol, arguments, call.argument_types)


def _binary(step: ir.Binary, left: Value, right: Value) -> Value:
    kind = scalar(step.type)
    if kind.is_float:
        return float_result(step.operator, kind, left, right)
    result = integer_result(step.operator, kind, left, right, step.wraps)
    if result is None:
        raise Trap(f"undefined: {left} {step.operator} {right} as {step.type}")
    return result
