"""What each P-Code operation that only computes does to values."""

from collections.abc import Callable
from typing import Final

from fold.frontends.binary.pcode import Operation
from fold.frontends.binary.storage import Storage
from fold.frontends.binary.values import Value, Values, quotient

SYSTEM_CALLS: Final = ("syscall", "sysenter", "swi", "CallSupervisor", "software_int", "ecall")

_BINARY: Final[dict[str, Callable[[Values, Value, Value], Value]]] = {
    "INT_ADD": Values.add,
    "INT_SUB": Values.subtract,
    "INT_MULT": Values.multiply,
    "INT_AND": lambda v, a, b: v.bitwise("and", a, b),
    "INT_OR": lambda v, a, b: v.bitwise("or", a, b),
    "INT_XOR": lambda v, a, b: v.bitwise("xor", a, b),
    "INT_LEFT": lambda v, a, b: v.shift("shl", a, b),
    "INT_RIGHT": lambda v, a, b: v.shift("shr", a, b),
    "INT_SRIGHT": lambda v, a, b: v.shift("sar", a, b),
    "INT_EQUAL": Values.equal,
    "INT_NOTEQUAL": lambda v, a, b: v.negate(v.equal(a, b)),
    "INT_LESS": lambda v, a, b: v.less("ult", a, b),
    "INT_SLESS": lambda v, a, b: v.less("slt", a, b),
    "INT_LESSEQUAL": lambda v, a, b: v.negate(v.less("ult", b, a)),
    "INT_SLESSEQUAL": lambda v, a, b: v.negate(v.less("slt", b, a)),
    "INT_CARRY": Values.carry,
    "INT_SCARRY": lambda v, a, b: v.overflows("scarry", a, b),
    "INT_SBORROW": lambda v, a, b: v.overflows("sborrow", a, b),
    "BOOL_AND": Values.both,
    "BOOL_OR": Values.either,
    "BOOL_XOR": lambda v, a, b: v.negate(v.equal(a, b)),
    "PIECE": Values.concat,
}
_UNARY: Final[dict[str, Callable[[Values, Value, int], Value]]] = {
    "COPY": lambda _v, a, _size: a,
    "INT_ZEXT": lambda v, a, size: v.extend("zext", a, size),
    "INT_SEXT": lambda v, a, size: v.extend("sext", a, size),
    "INT_2COMP": lambda v, a, size: v.subtract(v.const(0, size), a),
    "INT_NEGATE": lambda v, a, size: v.subtract(v.const(-1, size), a),
    "BOOL_NEGATE": lambda v, a, _size: v.negate(a),
    "POPCOUNT": lambda v, a, size: v.extend("zext", v.make("popcount", 4, (a,)), size),
    "LZCOUNT": lambda v, a, size: v.extend("zext", v.make("clz", 4, (a,)), size),
}
_FLOATS: Final = {
    "FLOAT_ADD": "fadd",
    "FLOAT_SUB": "fsub",
    "FLOAT_MULT": "fmul",
    "FLOAT_DIV": "fdiv",
    "FLOAT_EQUAL": "feq",
    "FLOAT_LESS": "flt",
    "FLOAT_LESSEQUAL": "fle",
    "FLOAT_INT2FLOAT": "i2f",
    "FLOAT_FLOAT2FLOAT": "f2f",
    "FLOAT_TRUNC": "f2i",
}
_DIVISIONS: Final = {"INT_DIV": "udiv", "INT_SDIV": "sdiv", "INT_REM": "urem", "INT_SREM": "srem"}


def compute(storage: Storage, operation: Operation) -> None:
    name, output, inputs = operation
    values, read = storage.values, storage.read
    if name in _UNARY:
        result = _UNARY[name](values, read(inputs[0]), output[2])
    elif name in _BINARY:
        result = _BINARY[name](values, read(inputs[0]), read(inputs[1]))
    elif name == "LOAD":
        result = storage.load(values.extend("zext", read(inputs[1]), storage.word), output[2])
    elif name == "STORE":
        storage.store(values.extend("zext", read(inputs[1]), storage.word), read(inputs[2]))
        return
    elif name == "SUBPIECE":
        whole = read(inputs[0])
        result = values.extract(whole, inputs[1][1], min(output[2], whole.size - inputs[1][1]))
    elif name in _DIVISIONS:
        result = divide(storage, _DIVISIONS[name], read(inputs[0]), read(inputs[1]))
    elif output is None:
        return  # a hint, a barrier or a change of mode
    elif name.startswith("FLOAT_"):
        result = _float(values, name, tuple(map(read, inputs)), output[2])
    else:
        reason = inputs[0] if name == "UNKNOWN" else "an instruction that SLEIGH does not describe"
        result = Value("unknown", output[2], (), reason)
    storage.write(output, result)


def divide(storage: Storage, op: str, a: Value, b: Value) -> Value:
    values, size = storage.values, a.size
    if a.op == b.op == "const" and b.detail:
        return values.const(quotient(op, a, b), size)
    a, b = values.narrowed_operands(op, a, b)
    if storage.architecture.link:
        # These processors do not trap, so compilers divide first and discard the result later.
        result = Value(op, a.size, (a, b), at=storage.at)
    else:
        result = storage.effect(op, a.size, (a, b))
    return values.extend("sext" if op[0] == "s" else "zext", result, size)


def _float(values: Values, name: str, operands: tuple[Value, ...], size: int) -> Value:
    first = operands[0]
    sign = 1 << (8 * first.size - 1)
    if name == "FLOAT_NEG":
        return values.bitwise("xor", first, values.const(sign, size))
    if name == "FLOAT_ABS":
        return values.bitwise("and", first, values.const(sign - 1, size))
    if first.size in (4, 8) and size in (1, 4, 8):
        if name in _FLOATS:
            return values.make(_FLOATS[name], size, operands)
        if name in ("FLOAT_NAN", "FLOAT_NOTEQUAL"):
            return values.negate(values.make("feq", 1, (first, operands[-1])))
    return Value("unknown", size, (), "rounding, a square root or an extended float")
