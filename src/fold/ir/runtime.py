"""The intrinsics, and enough of libc for the interpreter to run test programs."""

import re
from typing import Final, NoReturn

from fold.ir import intrinsics
from fold.ir.interpreter import Interpreter, Library, Thrown, Value
from fold.ir.types import scalar

_CONVERSION: Final = re.compile(rb"%([-+ #0-9.]*)(hh|h|ll|l|z|j|t|)([a-zA-Z%])")
_LENGTH_BITS: Final = {b"hh": 8, b"h": 16, b"": 32}


def _printf(machine: Interpreter, arguments: list[Value]) -> int:
    values = iter(arguments[1:])

    def convert(match: re.Match[bytes]) -> bytes:
        flags, length, letter = match.groups()
        if letter == b"%":
            return b"%"
        value = next(values)
        if letter == b"s":
            value = machine.string(value)
        elif letter in b"diuxXoc":
            value = scalar(f"{'i' if letter in b'di' else 'u'}{_LENGTH_BITS.get(length, 64)}").wrap(
                value
            )
        text: bytes = (b"%" + flags + letter) % value
        return text

    text = _CONVERSION.sub(convert, machine.string(arguments[0]))
    machine.output += text
    return len(text)


def _puts(machine: Interpreter, arguments: list[Value]) -> int:
    machine.output += machine.string(arguments[0]) + b"\n"
    return 1


def _copy(machine: Interpreter, arguments: list[Value]) -> Value:
    machine.write(arguments[0], machine.read(arguments[1], arguments[2]))
    return arguments[0]


def _fill(machine: Interpreter, arguments: list[Value]) -> Value:
    machine.read(arguments[0], arguments[2])  # before so many bytes are made
    machine.write(arguments[0], bytes([arguments[1] & 0xFF]) * arguments[2])
    return arguments[0]


def _compare_strings(machine: Interpreter, arguments: list[Value]) -> int:
    left, right = map(machine.string, arguments)
    return (left > right) - (left < right)


def _allocate(machine: Interpreter, arguments: list[Value]) -> int:
    return machine.allocate(arguments[0])


def _nothing(_machine: Interpreter, _arguments: list[Value]) -> int:
    return 0


def _throw(machine: Interpreter, arguments: list[Value]) -> NoReturn:
    if arguments:
        names = machine.string(arguments[1]).split(intrinsics.TYPE_SEPARATOR)
        machine.exception = arguments[0], names
    raise Thrown


def _dynamic_cast(machine: Interpreter, arguments: list[Value]) -> Value:
    pointer = arguments[0]
    if not pointer:
        return 0
    symbol = machine.symbol_at(machine.load(machine.program.pointer_type, pointer))
    table = machine.program.tables[symbol]
    wanted = machine.string(arguments[1]).decode() if arguments[1:] else ""
    offset = table.classes.get(wanted) if wanted else 0
    return 0 if offset is None else pointer - table.offset + offset


LIBRARY: Final[Library] = {
    "printf": _printf,
    "puts": _puts,
    "memcpy": _copy,
    "memmove": _copy,
    "memset": _fill,
    "strcmp": _compare_strings,
    "strlen": lambda machine, arguments: len(machine.string(arguments[0])),
    "fabs": lambda _, arguments: abs(arguments[0]),
    "malloc": _allocate,
    "calloc": lambda machine, arguments: machine.allocate(arguments[0] * arguments[1]),
    "alloca": _allocate,
    "free": _nothing,
    intrinsics.NEW: _allocate,
    intrinsics.NEW_ARRAY: _allocate,
    intrinsics.NEW_NOTHROW: _allocate,
    intrinsics.NEW_ARRAY_NOTHROW: _allocate,
    intrinsics.VARIABLE_ARRAY: _allocate,
    intrinsics.EXCEPTION_STORAGE: _allocate,
    intrinsics.DELETE: _nothing,
    intrinsics.DELETE_ARRAY: _nothing,
    **dict.fromkeys(intrinsics.INERT, _nothing),
    intrinsics.ARRAY_BYTES: lambda machine, arguments: machine.block_sizes[arguments[0]],
    intrinsics.COMPLETE_OBJECT: _dynamic_cast,
    intrinsics.DYNAMIC_CAST: _dynamic_cast,
    intrinsics.VIRTUAL_BASE: _dynamic_cast,
    intrinsics.THROW: _throw,
    intrinsics.RETHROW: _throw,
    intrinsics.EXCEPTION: lambda machine, _: machine.exception[0],
    intrinsics.CATCHES: lambda machine, arguments: int(
        machine.string(arguments[0]) in machine.exception[1]
    ),
}
