"""Runs a body over terms, merging at joins. Subclasses say what calls and loops mean."""

from typing import Final, final

from fold.engine import limits
from fold.engine.execution.driver import Activation, Driver
from fold.engine.proofs.history import (
    Havocked,
    Joined,
    Moment,
    Reader,
    Symbols,
    Written,
    as_type,
)
from fold.engine.symbolic import arithmetic, logic, path_conditions, terms
from fold.engine.symbolic.arithmetic import OPERATORS, add, plus
from fold.engine.symbolic.merging import Mergeable, PathEnded, merge
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import TRUE, ZERO, Term, constant
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.arithmetic import float_bytes
from fold.ir.cfg import Graph, Loop
from fold.ir.program import Body, Declaration, Program
from fold.ir.types import BOOL, Scalar, scalar, unsigned_of_size

_MIRRORED: Final = {"gt": "lt", "ge": "le"}


class TooHard(Exception):
    """The walk cannot be finished; the message says why."""


@final
class Point(Mergeable):
    """The state for all the paths that reach one place. `marks` are zero where nothing set them."""

    def __init__(
        self, path: PathCondition, registers: list[Term], memory: Moment, marks: dict[object, Term]
    ) -> None:
        super().__init__(path, registers)
        self.memory = memory
        self.marks = marks

    def fork(self, path: PathCondition) -> "Point":
        return Point(path, self.registers[:], self.memory, self.marks.copy())

    @property
    def guard(self) -> Term:
        return logic.all_of(self.path.literals())

    def absorb(self, other: "Point", live: list[int]) -> None:
        self.path, selector = path_conditions.join(self.path, other.path)
        for register in live:
            values = self.registers[register], other.registers[register]
            self.registers[register] = logic.choose(selector, values[0], values[1])
        if self.memory is not other.memory:
            self.memory = Joined(selector, self.memory, other.memory)
        for key in self.marks | other.marks:
            values = self.marks.get(key, ZERO), other.marks.get(key, ZERO)
            self.marks[key] = logic.choose(selector, values[0], values[1])


def number(name: str) -> Scalar:
    """The scalar type of that name. A float is an unsigned integer: only its bits are followed."""
    return scalar("u" + name[1:] if name[0] == "f" else name)


class Walker(Driver[Point]):
    """Over-approximates every run: calls may do anything, and one iteration stands for all."""

    def __init__(self, program: Program, symbols: Symbols, aliases: str, most_steps: int) -> None:
        super().__init__()
        self.program = program
        self.symbols = symbols
        self.reader = Reader(symbols, aliases)
        self.pointer = scalar(program.pointer_type)
        self.point = Point(PathCondition(None, None), [], Moment(), {})
        self.slots: list[Term] = []
        self.at = 0
        self.steps_left = most_steps
        self._graphs: dict[int, Graph] = {}

    def parameters(self, body: Body) -> list[Term]:
        return [
            self.symbols.named(("parameter", index), number(parameter.type), terms.PARAMETER)
            for index, parameter in enumerate(body.parameters)
        ]

    def run(self, body: Body, arguments: list[Term]) -> Activation[Point]:
        if id(body) not in self._graphs:
            self._graphs[id(body)] = Graph(body)
        active: Activation[Point] = Activation(self._graphs[id(body)], len(self.activations))
        pool = [self.constant(body, value) for value in body.constants]
        self.point.registers = arguments + [ZERO] * (len(body.names) - len(arguments)) + pool[::-1]
        self.drive(active, self.point)
        return active

    def constant(self, body: Body, value: ir.Constant) -> Term:
        symbols = self.symbols
        if type(value) is ir.Integer:
            return constant(value.value)
        if type(value) is ir.SlotAddress:
            size = body.slots[value.slot].size
            earlier = sum(symbols.slots[slot] == size for slot in self.slots)
            self.slots.append(symbols.address(("slot", size, earlier), self.pointer, max(size, 0)))
            return self.slots[-1]
        if type(value) is ir.GlobalAddress:
            return plus(self.static(value.symbol), value.offset)
        if type(value) is ir.FunctionAddress:
            return self.static(value.symbol)
        if type(value) is ir.StringAddress:
            return symbols.address(value.data, self.pointer)
        return ZERO  # a `Real` gets its bits from the type that it is used as

    def static(self, symbol: str) -> Term:
        return self.symbols.address(symbol, self.pointer)

    def value(self, operand: int, kind: str = "") -> Term:
        if operand < 0:
            known = self.active.body.constants[~operand]
            if type(known) is ir.Real:
                exact = scalar(kind if kind[:1] == "f" else "f64")
                if kind[:1] != "f":
                    return self.symbols.applied(repr(known.value), number(exact.name))
                return constant(int.from_bytes(float_bytes(exact, known.value), "little"))
        return self.point.registers[operand]

    def assign(self, register: int, value: Term) -> None:
        self.point.registers[register] = value

    def run_loop(self, loop: Loop) -> None:
        """One iteration, from a state in which all that the loop changes is unknown."""
        active = self.active
        entries = sorted(
            {loop.header, *(block for block in loop.blocks if block in active.pending)}
        )
        live = sorted({register for block in entries for register in self.live(block)})
        self.point = merge([it for block in entries for it in active.pending.pop(block, [])], live)
        self.widen(loop, live)
        for block in entries[1:]:
            active.send(block, self.split(self.coin()) or self.point)
        active.send(entries[0], self.point)
        self.run_schedule(loop.schedule)
        active.pending.pop(loop.header, None)

    def widen(self, loop: Loop, live: list[int]) -> None:
        body = self.active.body
        for register in live:
            if register in loop.assigned:
                kind = number(body.variables.get(register) or "i130")
                self.assign(register, self.symbols.fresh(kind))
        steps = [step for block in loop.blocks for step in body.blocks[block].instructions]
        if any(
            isinstance(it, ir.Store | ir.Call | ir.CopyBytes | ir.ZeroBytes | ir.Opaque | ir.Begin)
            for it in steps
        ):
            self.point.memory = Havocked(self.point.memory, object(), frozenset())

    def coin(self) -> Term:
        return logic.truth(self.symbols.fresh(scalar(BOOL)))

    def split(self, condition: Term) -> Point | None:
        """The part of this point where `condition` holds; the walk goes on with the rest."""
        point = self.point
        taken, other = point.path.branch(condition), point.path.branch(logic.negate(condition))
        if taken is None:
            return None
        if other is None:
            raise TooHard("it has a branch that was not expected to be certain")
        point.path = other
        return point.fork(taken)

    def execute(self, index: int, state: Point, arrivals: int) -> None:
        self.point, block = state, self.active.body.blocks[index]
        self.steps_left -= len(block.instructions) + 1
        if self.steps_left < terms.TABLE.count // 4:
            raise TooHard("it needs too many steps")
        self.enter(index)
        for instruction in block.instructions:
            self.at = instruction.at
            self.step(instruction)
        self.at = block.terminator.at
        self.leave(block.terminator)

    def enter(self, block: int) -> None:
        """A hook, called for each block that some path reaches."""

    def step(self, step: ir.Instruction) -> None:
        if type(step) is ir.Copy:
            self.assign(
                step.dest, self.value(step.source, self.active.body.variables.get(step.dest, ""))
            )
        elif type(step) is ir.Load:
            self.assign(step.dest, self.load(step, plus(self.value(step.address), step.offset)))
        elif type(step) is ir.Store:
            value = self.value(step.value, step.type)
            self.store(plus(self.value(step.address), step.offset), number(step.type).size, value)
        elif type(step) is ir.Compare:
            self.assign(step.dest, self.compare(step))
        elif type(step) is ir.Binary:
            self.assign(step.dest, self._binary(step))
        elif type(step) is ir.Convert:
            self.assign(step.dest, self._convert(step))
        elif type(step) is ir.Offset:
            distance = arithmetic.scale(self.value(step.index), step.scale)
            distance = arithmetic.as_offset(distance, self.pointer.bits)
            self.assign(step.dest, add(self.value(step.base), distance))
        elif type(step) is ir.Call:
            self._call(step)
        elif type(step) is ir.CopyBytes:
            self.fill(self.value(step.target), self.value(step.source), self.value(step.size))
        elif type(step) is ir.ZeroBytes:
            self.fill(self.value(step.target), None, self.value(step.size))
        elif type(step) is ir.Begin:
            slot = self.value(step.slot)
            self.point.memory = Written(self.point.memory, slot, self.symbols.slots[slot], None)
        elif type(step) is ir.Undefine:
            self.assign(
                step.dest, self.symbols.fresh(number(self.active.body.variables[step.dest]))
            )
        elif type(step) is ir.Opaque:
            self.lose_track(step.reason, [self.value(operand) for operand in step.touches])
            self.assign(step.dest, self.symbols.fresh(number(step.type or BOOL)))

    def load(self, load: ir.Load, address: Term) -> Term:
        kind = number(load.type)
        if load.volatile:
            self.lose_track("a volatile read", [])
            return self.symbols.fresh(kind)
        return self.read(address, kind)

    def read(self, address: Term, kind: Scalar) -> Term:
        return self.reader.read(self.point.memory, self.point.path.simplify(address), kind)

    def store(self, address: Term, size: int, value: Term, is_aligned: bool = True) -> None:
        self.escape([value])
        address = self.point.path.simplify(address)
        self.point.memory = Written(self.point.memory, address, size, value, is_aligned)

    def fill(self, target: Term, source: Term | None, size: Term) -> None:
        if size.low != size.high or limits.PROOF_COPY.is_passed_by(size.low):
            self.lose_track("a large copy", [target, source or ZERO])
            return
        width = next(width for width in (8, 4, 2, 1) if size.low % width == 0)
        offsets, kind = range(0, size.low, width), unsigned_of_size(width)
        kind = self.pointer if width == self.pointer.size else kind
        values = [self.read(plus(source, at), kind) if source else ZERO for at in offsets]
        for offset, value in zip(offsets, values, strict=True):
            self.store(plus(target, offset), width, value, is_aligned=False)

    def escape(self, values: list[Term]) -> None:
        mask = terms.mask_of(values)
        self.reader.escaped.update([slot for slot in self.slots if slot.symbols & mask])

    def havoc_range(self, given: list[Term], era: object) -> None:
        self.escape(given)
        private = frozenset(self.slots).difference(self.reader.escaped)
        self.point.memory = Havocked(self.point.memory, era, private)

    def lose_track(self, reason: str, touched: list[Term]) -> None:
        """Havoc what an operation that is not modelled has `touched`."""
        self.havoc_range(touched, object())

    def fail(self, condition: Term) -> None:
        """A hook, called with the condition under which an operation is undefined."""

    def compare(self, step: ir.Compare) -> Term:
        left, right = self.value(step.left, step.type), self.value(step.right, step.type)
        operator = step.operator
        if step.type[0] != "f":
            return logic.compare(operator, left, right)
        if operator in _MIRRORED or (operator in ("eq", "ne") and left.number > right.number):
            operator, left, right = _MIRRORED.get(operator, operator), right, left
        key = "eq" if operator == "ne" else operator, step.type, left, right
        holds = logic.truth(self.symbols.applied(key, scalar(BOOL)))
        return logic.negate(holds) if operator == "ne" else holds

    def _binary(self, step: ir.Binary) -> Term:
        left, right = self.value(step.left, step.type), self.value(step.right, step.type)
        operator, kind = step.operator, number(step.type)
        if step.type[0] == "f":
            if operator in ("add", "mul") and left.number > right.number:
                left, right = right, left
            return self.symbols.applied((operator, left, right), kind)
        if operator in ("add", "sub"):
            return self._result(step, add(left, right, 1 if operator == "add" else -1), kind)
        if operator in ("div", "rem"):
            self.fail(logic.is_zero(right))
        elif operator in ("shl", "shr"):
            count = arithmetic.wrap_to(right, 0, (kind.bits - 1).bit_length())
            self.fail(logic.negate(logic.equal(count, right)))
            right = count
        return self._result(step, arithmetic.operate(OPERATORS[operator], left, right), kind)

    def _result(self, step: ir.Binary, exact: Term, kind: Scalar) -> Term:
        if kind.signed and not step.wraps and step.operator in ("add", "sub", "mul", "div"):
            self.may_overflow(exact, kind)
        return as_type(exact, kind)

    def may_overflow(self, exact: Term, kind: Scalar) -> None:
        """A hook, called where it is undefined if `exact` does not fit. The walk then wraps it."""

    def _convert(self, step: ir.Convert) -> Term:
        value, kind = self.value(step.source, step.source_type), number(step.type)
        if "f" in (step.type[0], step.source_type[0]):
            before = step.source_type if step.source_type[0] == "f" else ""
            return self.symbols.applied((before, step.type, value), kind)
        return arithmetic.wrap(value, kind)

    def callee_of(self, call: ir.Call) -> str:
        """The symbol of the callee, or nothing for a virtual or indirect call."""
        return "" if call.virtual else self.active.body.function_named(call.callee)

    def _call(self, call: ir.Call) -> None:
        symbol = self.callee_of(call)
        if symbol in intrinsics.INERT:
            return
        kinds = call.argument_types + [""] * len(call.arguments)
        arguments = [self.value(it, kinds[index]) for index, it in enumerate(call.arguments)]
        declaration = self.program.declarations.get(symbol) or Declaration(symbol)
        result = self.call(call, symbol, declaration, arguments)
        if declaration.no_return or symbol in (intrinsics.THROW, intrinsics.RETHROW):
            raise PathEnded
        self.assign(call.dest, result)

    def call(
        self, call: ir.Call, symbol: str, declaration: Declaration, arguments: list[Term]
    ) -> Term:
        self.havoc_range(arguments, object())
        self.may_throw(call)
        return self.symbols.fresh(number(call.type)) if call.type else ZERO

    def may_throw(self, call: ir.Call) -> None:
        if call.unwind != ir.NO_BLOCK:
            self.throw(call, self.split(self.coin()))

    def throw(self, call: ir.Call, point: Point | None) -> None:
        if point is not None and call.unwind == ir.NO_BLOCK:
            self.active.throws.append(point)
        elif point is not None:
            self.active.send(call.unwind, point)

    def inline(self, call: ir.Call, body: Body, arguments: list[Term]) -> Term:
        registers = self.point.registers
        finished = self.run(body, arguments)
        if finished.throws:
            thrown = merge(finished.throws, [])
            thrown.registers = registers[:]
            self.throw(call, thrown)
        if not finished.returns:
            raise PathEnded
        self.point = merge(finished.returns, [0])
        result, self.point.registers = self.point.registers[0], registers
        return result

    def leave(self, end: ir.Terminator) -> None:
        active = self.active
        if type(end) is ir.Jump:
            active.send(end.target, self.point)
        elif type(end) is ir.Branch:
            self.branch(end, logic.truth(self.value(end.condition)))
        elif type(end) is ir.Switch:
            self.switch(end, self.value(end.value))
        elif type(end) is ir.Return:
            kind = active.body.result
            result = self.symbols.fresh(number(kind)) if kind and not end.values else ZERO
            self.point.registers = [self.value(end.values[0], kind) if end.values else result]
            active.returns.append(self.point)
        elif type(end) is ir.Unwind:
            active.throws.append(self.point)
        else:
            self.fail(TRUE)

    def branch(self, branch: ir.Branch, condition: Term) -> None:
        self.divert(condition, branch.if_true)
        self.active.send(branch.if_false, self.point)

    def divert(self, condition: Term, target: int) -> None:
        """Send away the part where `condition` holds. The path ends if that is all of it."""
        point = self.point
        taken, other = point.path.branch(condition), point.path.branch(logic.negate(condition))
        if taken is not None:
            self.active.send(target, point.fork(point.path if other is None else taken))
        if other is None:
            raise PathEnded
        if taken is not None:
            point.path = other

    def switch(self, switch: ir.Switch, value: Term) -> None:
        for target, condition in cases_of(switch, value).items():
            self.divert(condition, target)
        self.active.send(switch.default, self.point)


def cases_of(switch: ir.Switch, value: Term) -> dict[int, Term]:
    parts: dict[int, list[Term]] = {}
    for low, high, target in switch.cases:
        within = logic.both(
            logic.at_most(constant(low), value), logic.at_most(value, constant(high))
        )
        exact = logic.equal(value, constant(low))
        parts.setdefault(target, []).append(exact if low == high else within)
    return {target: logic.any_of(conditions) for target, conditions in parts.items()}
