"""Runs a body over terms, merging at joins. Subclasses say what calls and loops mean."""

from typing import Final, final

from fold.engine import arithmetic, logic, paths, terms
from fold.engine.arithmetic import OPERATORS, add, plus
from fold.engine.paths import Path
from fold.engine.proofs.history import (
    Joined,
    Moment,
    Reader,
    Scrambled,
    Symbols,
    Written,
    as_type,
)
from fold.engine.state import PathEnded
from fold.engine.terms import TRUE, ZERO, Term, constant
from fold.ir import instructions as ir
from fold.ir import intrinsics
from fold.ir.arithmetic import float_bytes
from fold.ir.cfg import Graph, Loop
from fold.ir.program import Body, Declaration, Program
from fold.ir.types import BOOL, Scalar, scalar, unsigned_of_size

_LARGEST_COPY: Final = 256  # bytes that are followed one word at a time
_MIRRORED: Final = {"gt": "lt", "ge": "le"}


class TooHard(Exception):
    """The walk cannot be finished; the message says why."""


@final
class Point:
    """The state for all the paths that reach one place. `marks` are zero where nothing set them."""

    def __init__(
        self, path: Path, registers: list[Term], memory: Moment, marks: dict[object, Term]
    ) -> None:
        self.path = path
        self.registers = registers
        self.memory = memory
        self.marks = marks

    def fork(self, path: Path) -> "Point":
        return Point(path, self.registers[:], self.memory, self.marks.copy())

    @property
    def guard(self) -> Term:
        return logic.all_of(self.path.literals())


@final
class Visit:
    """One execution of one body."""

    def __init__(self, body: Body, graph: Graph, depth: int) -> None:
        self.body = body
        self.graph = graph
        self.depth = depth
        self.block = 0
        self.pending: dict[int, list[Point]] = {}
        self.returns: list[Point] = []  # each with its result as its only register
        self.throws: list[Point] = []

    def send(self, block: int, point: Point) -> None:
        self.pending.setdefault(block, []).append(point)


def merge(points: list[Point], live: list[int]) -> Point:
    """The nearest relatives first, so that complementary guards meet and cancel."""
    points = points[:]
    kinship = [points[i].path.fork_from(points[i + 1].path).length for i in range(len(points) - 1)]
    while kinship:
        index = kinship.index(max(kinship))
        del kinship[index]
        first, second = points[index], points.pop(index + 1)
        first.path, selector = paths.join(first.path, second.path)
        for register in live:
            values = first.registers[register], second.registers[register]
            first.registers[register] = logic.choose(selector, values[0], values[1])
        if first.memory is not second.memory:
            first.memory = Joined(selector, first.memory, second.memory)
        for key in first.marks | second.marks:
            values = first.marks.get(key, ZERO), second.marks.get(key, ZERO)
            first.marks[key] = logic.choose(selector, values[0], values[1])
    return points[0]


def number(name: str) -> Scalar:
    """A float is its bits here, and what is done with them is not looked into."""
    return scalar("u" + name[1:] if name[0] == "f" else name)


class Walker:
    """As it stands it covers every run: calls may do anything, and a loop's turn is any turn."""

    def __init__(self, program: Program, symbols: Symbols, aliases: str, most_steps: int) -> None:
        self.program = program
        self.symbols = symbols
        self.reader = Reader(symbols, aliases)
        self.pointer = scalar(program.pointer_type)
        self.point = Point(Path(None, None), [], Moment(), {})
        self.visits: list[Visit] = []
        self.slots: list[Term] = []
        self.at = 0
        self.steps_left = most_steps
        self._graphs: dict[int, Graph] = {}

    @property
    def visit(self) -> Visit:
        return self.visits[-1]

    def parameters(self, body: Body) -> list[Term]:
        return [
            self.symbols.named(("parameter", index), number(parameter.type), terms.PARAMETER)
            for index, parameter in enumerate(body.parameters)
        ]

    def run(self, body: Body, arguments: list[Term]) -> Visit:
        if id(body) not in self._graphs:
            self._graphs[id(body)] = Graph(body)
        visit = Visit(body, self._graphs[id(body)], len(self.visits))
        self.visits.append(visit)
        pool = [self.constant(value) for value in body.constants]
        self.point.registers = arguments + [ZERO] * (len(body.names) - len(arguments)) + pool[::-1]
        visit.send(0, self.point)
        self.run_schedule(visit.graph.schedule)
        return self.visits.pop()

    def constant(self, value: ir.Constant) -> Term:
        symbols = self.symbols
        if type(value) is ir.Integer:
            return constant(value.value)
        if type(value) is ir.SlotAddress:
            size = self.visit.body.slots[value.slot].size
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
            known = self.visit.body.constants[~operand]
            if type(known) is ir.Real:
                exact = scalar(kind if kind[:1] == "f" else "f64")
                if kind[:1] != "f":
                    return self.symbols.applied(repr(known.value), number(exact.name))
                return constant(int.from_bytes(float_bytes(exact, known.value), "little"))
        return self.point.registers[operand]

    def assign(self, register: int, value: Term) -> None:
        self.point.registers[register] = value

    def run_schedule(self, schedule: list[int | Loop]) -> None:
        pending = self.visit.pending
        for item in schedule:
            if isinstance(item, int):
                if item in pending:
                    self._run_block(item)
            elif any(block in pending for block in item.blocks):
                self.run_loop(item)

    def run_loop(self, loop: Loop) -> None:
        """One turn, from a state in which all that the loop changes is unknown."""
        visit = self.visit
        entries = sorted({loop.header, *(block for block in loop.blocks if block in visit.pending)})
        live = sorted({register for block in entries for register in self.live(block)})
        self.point = merge([it for block in entries for it in visit.pending.pop(block, [])], live)
        self.widen(loop, live)
        for block in entries[1:]:
            visit.send(block, self.split(self.coin()) or self.point)
        visit.send(entries[0], self.point)
        self.run_schedule(loop.schedule)
        visit.pending.pop(loop.header, None)

    def widen(self, loop: Loop, live: list[int]) -> None:
        body = self.visit.body
        for register in live:
            if register in loop.assigned:
                kind = number(body.variables.get(register) or "i130")
                self.assign(register, self.symbols.fresh(kind))
        steps = [step for block in loop.blocks for step in body.blocks[block].instructions]
        if any(
            isinstance(it, ir.Store | ir.Call | ir.CopyBytes | ir.ZeroBytes | ir.Opaque | ir.Begin)
            for it in steps
        ):
            self.point.memory = Scrambled(self.point.memory, object(), frozenset())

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

    def _run_block(self, index: int) -> None:
        visit = self.visit
        self.point = merge(visit.pending.pop(index), self.live(index))
        visit.block = index
        block = visit.body.blocks[index]
        self.steps_left -= len(block.instructions) + 1
        if self.steps_left < terms.TABLE.count // 4:
            raise TooHard("it needs too many steps")
        self.enter(index)
        try:
            for instruction in block.instructions:
                self.at = instruction.at
                self.step(instruction)
            self.at = block.terminator.at
            self.leave(block.terminator)
        except PathEnded:
            return

    def live(self, block: int) -> list[int]:
        return self.visit.graph.live_in(block)

    def enter(self, block: int) -> None:
        """Some path reaches this block."""

    def step(self, step: ir.Instruction) -> None:
        if type(step) is ir.Copy:
            self.assign(
                step.dest, self.value(step.source, self.visit.body.variables.get(step.dest, ""))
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
            self.assign(step.dest, self.symbols.fresh(number(self.visit.body.variables[step.dest])))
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
        if size.low != size.high or size.low > _LARGEST_COPY:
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

    def scramble(self, given: list[Term], era: object) -> None:
        self.escape(given)
        private = frozenset(self.slots).difference(self.reader.escaped)
        self.point.memory = Scrambled(self.point.memory, era, private)

    def lose_track(self, reason: str, touched: list[Term]) -> None:
        """Something happens that is not modelled."""
        self.scramble(touched, object())

    def fail(self, condition: Term) -> None:
        """The operation is undefined if `condition` holds."""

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
        """The operation is undefined if `exact` does not fit. The walk goes on as if it wrapped."""

    def _convert(self, step: ir.Convert) -> Term:
        value, kind = self.value(step.source, step.source_type), number(step.type)
        if "f" in (step.type[0], step.source_type[0]):
            before = step.source_type if step.source_type[0] == "f" else ""
            return self.symbols.applied((before, step.type, value), kind)
        return arithmetic.wrap(value, kind)

    def callee_of(self, call: ir.Call) -> str:
        """Empty unless the call names the one function that it runs."""
        return "" if call.virtual else self.visit.body.function_named(call.callee)

    def _call(self, call: ir.Call) -> None:
        symbol = self.callee_of(call)
        if symbol == intrinsics.BIND:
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
        self.scramble(arguments, object())
        self.may_throw(call)
        return self.symbols.fresh(number(call.type)) if call.type else ZERO

    def may_throw(self, call: ir.Call) -> None:
        if call.unwind != ir.NO_BLOCK:
            self.throw(call, self.split(self.coin()))

    def throw(self, call: ir.Call, point: Point | None) -> None:
        if point is not None and call.unwind == ir.NO_BLOCK:
            self.visit.throws.append(point)
        elif point is not None:
            self.visit.send(call.unwind, point)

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
        visit = self.visit
        if type(end) is ir.Jump:
            visit.send(end.target, self.point)
        elif type(end) is ir.Branch:
            self.branch(end, logic.truth(self.value(end.condition)))
        elif type(end) is ir.Switch:
            self.switch(end, self.value(end.value))
        elif type(end) is ir.Return:
            kind = visit.body.result
            result = self.symbols.fresh(number(kind)) if kind and not end.values else ZERO
            self.point.registers = [self.value(end.values[0], kind) if end.values else result]
            visit.returns.append(self.point)
        elif type(end) is ir.Unwind:
            visit.throws.append(self.point)
        else:
            self.fail(TRUE)

    def branch(self, branch: ir.Branch, condition: Term) -> None:
        self.divert(condition, branch.if_true)
        self.visit.send(branch.if_false, self.point)

    def divert(self, condition: Term, target: int) -> None:
        """Send away the part where `condition` holds. The path ends if that is all of it."""
        point = self.point
        taken, other = point.path.branch(condition), point.path.branch(logic.negate(condition))
        if taken is not None:
            self.visit.send(target, point.fork(point.path if other is None else taken))
        if other is None:
            raise PathEnded
        if taken is not None:
            point.path = other

    def switch(self, switch: ir.Switch, value: Term) -> None:
        for target, condition in cases_of(switch, value).items():
            self.divert(condition, target)
        self.visit.send(switch.default, self.point)


def cases_of(switch: ir.Switch, value: Term) -> dict[int, Term]:
    parts: dict[int, list[Term]] = {}
    for low, high, target in switch.cases:
        within = logic.both(
            logic.at_most(constant(low), value), logic.at_most(value, constant(high))
        )
        exact = logic.equal(value, constant(low))
        parts.setdefault(target, []).append(exact if low == high else within)
    return {target: logic.any_of(conditions) for target, conditions in parts.items()}
