"""Runs one function on made-up arguments, to see cheaply that two functions differ."""

import functools
import random
import struct
from collections.abc import Iterator
from typing import Final, NamedTuple

from fold.ir import instructions as ir
from fold.ir.interpreter import Interpreter, Thrown, Trap, Value
from fold.ir.program import Body, Program
from fold.ir.runtime import LIBRARY
from fold.ir.types import scalar

_BUFFER: Final = 1024  # bytes behind each pointer
_LAST_CELL: Final = _BUFFER - 16
_MOST_STEPS: Final = 4000
_COMMON: Final = 8
_MOST_CONSTANTS: Final = 16
_NUMBERS: Final = (3, -7, 0, 1, 12, 65, -1, 5, 2, 100, 9, -40, 6)


class Sample(NamedTuple):
    """A pointer argument is null, or names a buffer: equal numbers name the same one."""

    arguments: tuple[int, ...]
    cells: tuple[tuple[int, int, str, int], ...]  # argument, offset, type, value
    seed: int  # for the rest of each buffer; 0 leaves it zero

    def described(self, body: Body) -> dict[str, str]:
        shown = {}
        for index, parameter in enumerate(body.parameters):
            name, value = parameter.name or f"argument {index + 1}", self.arguments[index]
            first = self.arguments.index(value)
            if parameter.type[0] != "p":
                shown[name] = str(_number(parameter.type, value))
            elif value and first < index and body.parameters[first].type[0] == "p":
                shown[name] = body.parameters[first].name
            elif parameter.role != "result":
                start = _contents(self.seed, index)[:12].hex(" ")
                shown[name] = "null" if not value else f"bytes {start} …" if self.seed else "zeros"
            cells = [it for it in self.cells if it[0] == index and 0 <= it[1] <= _LAST_CELL]
            if cells and shown.get(name, "null") != "null":
                if shown[name] == "zeros":
                    del shown[name]
                for _, offset, kind, number in cells:
                    shown[_part_name(body, index, name, offset, kind)] = str(number)
        return shown


def _part_name(body: Body, index: int, name: str, offset: int, kind: str) -> str:
    """What the source calls the bytes at that offset from a pointer parameter."""
    own = {index, *(register for register, it in enumerate(body.names) if it == name)}
    for step in (it for block in body.blocks for it in block.instructions):
        if type(step) is ir.Load and step.field and step.offset == offset and step.address in own:
            return f"{name}->{step.field.rpartition('.')[2]}"
    size = scalar(kind).size
    if size == body.parameters[index].element and not offset % size:
        return f"{name}[{offset // size}]"
    return f"byte {offset} of {name}"


class Behaviour(NamedTuple):
    result: str
    output: bytes
    memory: tuple[tuple[str, bytes], ...]  # the arguments' buffers, and the globals that changed

    def described(self, other: "Behaviour") -> str:
        """What sets it apart from the other."""
        if self.result != other.result:
            return self.result
        if self.output != other.output:
            return f"prints {self.output.decode(errors='replace')[:80]!r}"
        mine, theirs = dict(self.memory), dict(other.memory)
        name = next(name for name in mine | theirs if mine.get(name) != theirs.get(name))
        if name not in mine:
            return f"leaves {name} as it was"
        unlike = theirs.get(name, b"")
        at = next((i for i, byte in enumerate(unlike) if mine[name][i : i + 1] != bytes([byte])), 0)
        return f"leaves {mine[name][at : at + 4].hex(' ')} at byte {at} of {name}"


def _number(kind: str, value: int) -> Value:
    return value / 2 if kind[0] == "f" else scalar(kind).wrap(value)


@functools.lru_cache(maxsize=256)
def _contents(seed: int, index: int) -> bytes:
    """Small integers, or text."""
    if not seed:
        return bytes(_BUFFER)
    chance = random.Random(seed * 64 + index)
    if seed % 2:
        return struct.pack("<256i", *[chance.randrange(-3, 9) for _ in range(_BUFFER // 4)])
    return bytes(chance.choices(b"abzAZ 019,\0\0", k=_BUFFER))


def common_samples(body: Body) -> list[Sample]:
    """The same for all functions with one signature."""
    return [_sample(body, seed, None) for seed in range(1, _COMMON + 1)]


def samples_for(bodies: list[Body]) -> Iterator[Sample]:
    """Also the values next to the functions' own constants, where their cases meet."""
    yield from common_samples(bodies[0])
    pools = [{it.value for it in body.constants if type(it) is ir.Integer} for body in bodies]
    shared = set.intersection(*pools)
    values = sorted(set.union(*pools), key=lambda value: (value in shared, abs(value), value))
    for index, parameter in enumerate(bodies[0].parameters):
        if parameter.type[0] != "p":
            for value in values[:_MOST_CONSTANTS]:
                for near in (value, value + 1, value - 1):
                    yield _sample(bodies[0], 1 + near % _COMMON, (index, near))


def _sample(body: Body, seed: int, pinned: tuple[int, int] | None) -> Sample:
    arguments = [
        (index + 1) << 32
        if parameter.type[0] == "p"
        else _NUMBERS[(seed + index * (seed + 2)) % len(_NUMBERS)]
        for index, parameter in enumerate(body.parameters)
    ]
    if pinned is not None:
        arguments[pinned[0]] = pinned[1]
    return Sample(tuple(arguments), (), seed)


def behaviour(program: Program, symbol: str, sample: Sample) -> Behaviour | None:
    """None if the run is undefined, too long, or needs code that is not there."""
    body = program.functions[symbol].body
    machine = Interpreter(program, LIBRARY, _MOST_STEPS, is_strict=True)
    buffers: dict[int, int] = {0: 0}
    arguments: list[Value] = []
    names: dict[int, str] = {}
    for index, (parameter, value) in enumerate(zip(body.parameters, sample.arguments, strict=True)):
        if parameter.type[0] == "p" and value not in buffers:
            buffers[value] = machine.allocate(_BUFFER)
            machine.write(buffers[value], _contents(sample.seed, index))
            if parameter.role != "aggregate":  # which is the callee's own copy
                names[buffers[value]] = f"what argument {index + 1} points to"
        arguments.append(
            buffers[value] if parameter.type[0] == "p" else _number(parameter.type, value)
        )
    for index, offset, kind, value in sample.cells:
        if body.parameters[index].type[0] == "p" and arguments[index] and 0 <= offset <= _LAST_CELL:
            machine.store(kind, arguments[index] + offset, value)
    own = len(machine.memory)
    try:
        result = _result(machine, body, machine.call(symbol, arguments, []), own)
    except Thrown:
        result = "throws"
    except (Trap, ArithmeticError, LookupError, ValueError, TypeError, StopIteration):
        return None  # as from a format that does not fit its arguments
    memory = [(name, machine.read(address, _BUFFER)) for address, name in names.items()]
    memory += sorted((f"`{name}`", data) for name, data in machine.changed_globals().items())
    hidden = [(name, _without_addresses(machine, data, own)) for name, data in memory]
    return Behaviour(result, bytes(machine.output), tuple(hidden))


def _result(machine: Interpreter, body: Body, value: Value, own: int) -> str:
    if body.result[:1] != "p" or not value:
        return f"returns {value}" if body.result else "returns"
    if value < own:
        return f"returns a pointer into its arguments ({value})"
    return f"returns {machine.literal_at(value) or 'a pointer to other memory'}"


def _without_addresses(machine: Interpreter, data: bytes, own: int) -> bytes:
    """Where a function's own objects lie is no part of what it does."""
    size = scalar(machine.program.pointer_type).size
    for address in machine.block_sizes:
        if address >= own:
            data = data.replace(address.to_bytes(size, "little"), b"\xff" * size)
    return data
