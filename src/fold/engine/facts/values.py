"""Where the values of one function come from, by one pass in the order of its text.

It ignores paths and aliases, and so gives beliefs and no proofs. A *slot* names a place that
values pass through: a member as `Record.member`, a parameter as `symbol#0`, a result as `symbol#`.
"""

from typing import Final, NamedTuple, final

from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.facts import RANGE_TESTED, ZERO_TESTED
from fold.ir.program import Declaration, Function, Program
from fold.ir.types import scalar

CONSTANT: Final = 0
PARAMETER: Final = 1
MEMBER: Final = 2  # loaded from the struct `parts[0]`
ELEMENT: Final = 3  # loaded through the pointer `parts[0]`
RESULT: Final = 4
OUTPUT: Final = 5  # what a call left in a local, whose address `parts[0]` it was given
LOCAL: Final = 6  # the address of one
MOVED: Final = 7  # `parts[0] + parts[1] * number`
COMPUTED: Final = 8
OTHER: Final = 9

ZERO_ONLY: Final = 4  # beside the kinds of test: it is tested for being zero, as a terminator is
SOMEHOW_TESTED: Final = 8
_MIRRORED: Final = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_SMALL: Final = 32
_MOST_LEAVES: Final = 8
_WHOLE_BYTES: Final = ("shl", 8), ("shl", 16), ("shl", 24), ("mul", 256)


def parameter_slot(symbol: str, index: int) -> str:
    return f"{symbol}#{index}"


def pointer_symbol(name: str) -> str:
    """Stands for whatever is called through a variable of that name."""
    return f"({name})"


def result_slot(symbol: str) -> str:
    return f"{symbol}#"


@final
class Value:
    __slots__ = (
        "bits",
        "call",
        "is_difference",
        "is_scaled",
        "kind",
        "leaves",
        "number",
        "operator",
        "parts",
        "slot",
        "tests",
        "type",
    )

    def __init__(
        self,
        kind: int,
        type_: str = "",
        slot: str = "",
        parts: "tuple[Value, ...]" = (),
        number: int = 0,
    ) -> None:
        self.kind = kind
        self.type = type_
        self.slot = slot
        self.parts = parts
        self.number = number  # a constant, a member's offset, an argument's index or a scale
        self.bits = scalar(type_).bits if type_ else 0  # that it may need
        self.tests = 0
        self.operator = ""  # that computed it
        self.is_difference = False
        self.is_scaled = False  # it is more than a sum of its leaves
        self.call: Invocation | None = None
        self.leaves: tuple[Value, ...] = () if kind == CONSTANT else (self,)  # it is computed from

    @property
    def base(self) -> "Value":
        """The pointer without its offsets."""
        value = self
        while value.kind == MOVED:
            value = value.parts[0]
        return value


class Invocation(NamedTuple):
    step: ir.Call
    block: int
    symbol: str  # or the member that is called through
    name: str
    declaration: Declaration | None
    arguments: list[Value]
    has_body: bool


class Write(NamedTuple):
    step: ir.Store
    address: Value
    value: Value


@final
class Values:
    def __init__(self, function: Function, program: Program) -> None:
        self.function = function
        self.parameters = [
            Value(PARAMETER, it.type, parameter_slot(function.symbol, index), number=index)
            for index, it in enumerate(function.body.parameters)
        ]
        self.calls: list[Invocation] = []
        self.writes: list[Write] = []  # but for those to a local variable
        self.loads: list[Value] = []
        self.cleared: set[Value] = set()  # read from a place that is then given a constant
        self.moves: list[tuple[ir.Offset, Value]] = []
        self.comparisons: list[tuple[ir.Compare, Value, Value]] = []
        self.differences: list[tuple[int, Value, Value]] = []  # with their places
        self.shifted: list[Value] = []  # by whole bytes, as to put a number together
        self.has_digits = False  # `a * 256 + b * 16 + c` puts digits together, and no bytes
        self.results: list[Value] = []
        self.outputs: list[Value] = []
        self.earlier: dict[Value, Value] = {}  # what a variable held before a call's result
        self.copied: list[Value] = []  # pointers to what is copied whole
        self.escaped: list[Value] = []  # into a construct that is not modelled
        self.referenced: list[tuple[Value, Invocation, int]] = []  # pointers passed by reference
        self.returns: list[tuple[int, Value]] = []
        self._program = program
        self._registers = dict(enumerate(self.parameters))
        self._memory: dict[tuple[Value, int], Value] = {}
        self._stepped = _stepped(function)
        for index, block in enumerate(function.body.blocks):
            for step in block.instructions:
                self._follow(step, index)
            end = block.terminator
            if type(end) is ir.Return and end.values:
                self.returns.append((end.at, self._value(end.values[0])))
            elif type(end) is ir.Switch:
                _note_test(self._value(end.value), ZERO_TESTED | RANGE_TESTED | SOMEHOW_TESTED)

    def _value(self, operand: int) -> Value:
        found = self._registers.get(operand)
        if found is None:
            known = self.function.body.constant_of(operand)
            if type(known) is ir.SlotAddress:
                found = Value(LOCAL, slot=f"{self.function.symbol}&{known.slot}")
            elif type(known) is ir.Integer or type(known) is ir.Null:
                found = Value(CONSTANT, number=known.value if type(known) is ir.Integer else 0)
                found.bits = found.number.bit_length()
            else:
                found = Value(OTHER)
            self._registers[operand] = found
        return found

    def _follow(self, step: ir.Instruction, block: int) -> None:
        registers = self._registers
        if type(step) is ir.Load:
            registers[step.dest] = self._load(step)
        elif type(step) is ir.Copy or type(step) is ir.Convert:
            value, old = self._value(step.source), registers.get(step.dest)
            if value.kind == CONSTANT and step.dest in self._stepped:
                value = Value(OTHER, self.function.body.variables.get(step.dest, ""))
            if (
                old is not None
                and old is not value
                and old.type[:1] == "p"
                and value.call is not None
            ):
                self.earlier.setdefault(value, old)
            # `p = NULL` after a release or a failure says nothing of what `p` is elsewhere.
            if old is None or old.type[:1] != "p" or value.kind != CONSTANT:
                registers[step.dest] = value
        elif type(step) is ir.Offset:
            parts = self._value(step.base), self._value(step.index)
            registers[step.dest] = Value(MOVED, parts[0].type, "", parts, step.scale)
            self.moves.append((step, registers[step.dest]))
        elif type(step) is ir.Binary:
            registers[step.dest] = self._binary(step)
        elif type(step) is ir.Compare:
            self._compare(step)
        elif type(step) is ir.Store:
            address, value = self._value(step.address), self._value(step.value)
            if value.kind == CONSTANT and (old := self._memory.get((address, step.offset))):
                self.cleared.add(old)
            self._memory[address, step.offset] = value
            if address.kind != LOCAL or step.field:
                self.writes.append(Write(step, address, value))
        elif type(step) is ir.CopyBytes:
            self.copied.append(self._value(step.source))
        elif type(step) is ir.Call:
            self._call(step, block)
        elif type(step) is ir.Opaque:
            touched = [self._value(it) for it in step.touches]
            self.escaped += [self._memory.get((it, 0), it) for it in touched]

    def _load(self, step: ir.Load) -> Value:
        address, offset = self._value(step.address), step.offset
        if address.kind == MOVED and address.parts[1].kind == CONSTANT:
            address, offset = address.parts[0], offset + address.parts[1].number * address.number
        found = self._memory.get((address, offset))
        if found is not None and not step.field:
            return found
        is_alias = found is not None and found.kind == MEMBER and found.parts[0] is address
        if found is not None and is_alias and found.slot != step.field:
            found = None  # another member of a union
        if found is None or found.kind != MEMBER:
            earlier = found
            kind, slot = (MEMBER, step.field) if step.field else (ELEMENT, "")
            found = Value(
                kind, step.type, slot, (address, earlier) if earlier else (address,), offset
            )
            self._memory[address, offset] = found
            self.loads.append(found)
        return found

    def _binary(self, step: ir.Binary) -> Value:
        left, right = self._value(step.left), self._value(step.right)
        value = Value(COMPUTED, step.type, parts=(left, right))
        value.operator = step.operator
        value.leaves = tuple(dict.fromkeys(left.leaves + right.leaves))[:_MOST_LEAVES]
        value.is_difference = step.operator == "sub" or (
            step.operator == "add" and right.number < 0
        )
        value.is_scaled = step.operator not in ("add", "sub") or left.is_scaled or right.is_scaled
        value.bits = min(value.bits, _bits(step.operator, left, right))
        if step.operator == "sub" and left.type[:1] == right.type[:1] == "p":
            self.differences.append((step.at, left, right))
        if right.kind == CONSTANT and (step.operator, right.number) in _WHOLE_BYTES:
            self.shifted.append(left)
        self.has_digits |= step.operator == "mul" and left.kind == ELEMENT and right.number == 16
        return value

    def _compare(self, step: ir.Compare) -> None:
        left, right = self._value(step.left), self._value(step.right)
        self.comparisons.append((step, left, right))
        sides = (
            (left, step.operator, right, step.right),
            (right, _MIRRORED[step.operator], left, step.left),
        )
        for value, operator, other, operand in sides:
            if operand not in self._stepped:  # a loop up to a number does not validate it
                _note_test(value, _kind_of_test(operator, other))
            if operator in ("eq", "ne") and value.kind == ELEMENT and not other.leaves:
                value.tests |= ZERO_ONLY * (not other.number)

    def _call(self, step: ir.Call, block: int) -> None:
        program = self._program
        symbol = self.function.body.function_named(step.callee)
        declaration = program.declarations.get(symbol)
        symbol = symbol or self._value(step.callee).slot
        name = (
            declaration.name if declaration else self.function.body.name_of(step.callee) or symbol
        )
        symbol = symbol or pointer_symbol(name)
        arguments = [self._value(operand) for operand in step.arguments]
        if name == intrinsics.COMPLETE_OBJECT:
            self._registers[step.dest] = arguments[0]
            return
        has_body = symbol in program.heads and not step.virtual
        call = Invocation(step, block, symbol, name, declaration, arguments, has_body)
        self.calls.append(call)
        self.results.append(result := Value(RESULT, step.type, result_slot(symbol)))
        self._registers[step.dest] = result
        result.call = call
        for index, argument in enumerate(arguments):
            held = self._memory.get((argument, 0)) if argument.kind == LOCAL else None
            if held is not None and held.kind != OUTPUT and held.type[:1] == "p":
                self.referenced.append((held, call, index))
            if argument.kind == LOCAL and not (
                declaration and declaration.access[index : index + 1] == "r"
            ):
                constant = self.function.body.constant_of(step.arguments[index])
                type_ = (
                    self.function.body.slots[constant.slot].type
                    if type(constant) is ir.SlotAddress
                    else ""
                )
                output = Value(OUTPUT, type_, parameter_slot(symbol, index), (argument,), index)
                output.call = call
                self.outputs.append(output)
                self._memory[argument, 0] = output


def stored_in(value: Value) -> Value:
    """For a member that the function has just set, what it was set to."""
    return value.parts[1] if value.kind == MEMBER and len(value.parts) > 1 else value


def _kind_of_test(operator: str, other: Value) -> int:
    """What comparing a value with `other` may rule out. A small minimum is no upper bound."""
    if other.kind != CONSTANT:
        return RANGE_TESTED | SOMEHOW_TESTED | ZERO_TESTED * (operator in ("eq", "ne"))
    if operator in ("eq", "ne"):
        return ZERO_TESTED | SOMEHOW_TESTED | RANGE_TESTED * bool(other.number)
    least = other.number + (operator in ("le", "gt"))  # of the greater side
    is_minimum = least <= 1 or (least <= _SMALL and operator in ("lt", "le"))
    return SOMEHOW_TESTED | (ZERO_TESTED * (least > 0) if is_minimum else RANGE_TESTED)


def _note_test(value: Value, tests: int) -> None:
    value.tests |= tests
    for leaf in value.leaves:
        leaf.tests |= tests
        stored = stored_in(leaf)
        stored.tests |= tests


def _stepped(function: Function) -> set[int]:
    """The variables that are stepped, as by `i += n`, and their conversions."""
    steps = function.body.instructions()
    stepped = {it.dest: it.left for it in steps if type(it) is ir.Binary}
    found = {it.dest for it in steps if type(it) is ir.Copy and stepped.get(it.source) == it.dest}
    return found | {it.dest for it in steps if type(it) is ir.Convert and it.source in found}


def _bits(operator: str, left: Value, right: Value) -> int:
    by = right.number if right.kind == CONSTANT else 0
    if operator == "shl":
        return left.bits + (by or 64)
    if operator in ("shr", "div"):
        return max(left.bits - (by if operator == "shr" else max(by.bit_length() - 1, 0)), 1)
    if operator in ("and", "rem"):
        return min(left.bits, right.bits)
    return left.bits + right.bits if operator == "mul" else max(left.bits, right.bits)
