"""Executes a body once over its control-flow graph, merging states wherever paths join."""

from collections.abc import Callable
from typing import Any, Final, final

from fold.engine import arithmetic, events, floats, logic, loops, objects, terms
from fold.engine.activation import Activation
from fold.engine.arithmetic import OPERATORS, add, plus
from fold.engine.contents import Filled, Uninitialized, Unknown, fresh
from fold.engine.machine import FAR, Decision, Drop, Machine
from fold.engine.objects import MemoryObject
from fold.engine.rewriting import rewrite
from fold.engine.sites import Frame
from fold.engine.state import PathEnded, State
from fold.engine.terms import ADDRESS, CONSTANT, ONE, SYMBOL, UNDEFINED_LEAF, ZERO, Term, constant
from fold.ir import instructions as ir
from fold.ir.cfg import Graph, Loop
from fold.ir.flatten import flattened
from fold.ir.printer import condition_text
from fold.ir.program import Function
from fold.ir.types import Scalar, scalar

_WIDEST_INTERVAL: Final = 1 << 130
_ALIGNMENT: Final = 16  # of every object, as far as tests of alignment go
_DEEPEST_TERM: Final = 60
_EFFORT_PER_STEP: Final = 40
_DEEPEST_NEST: Final = 4  # of loops; each level multiplies the runs of the innermost


@final
class Executor:
    def __init__(self, machine: Machine, graphs: dict[str, Graph], step_limit: int) -> None:
        self.machine = machine
        self.steps = 0
        self.step_limit = step_limit
        terms.TABLE.most_effort = _EFFORT_PER_STEP * step_limit
        self.active: Activation
        self.perform_call: Callable[[ir.Call], None] = _ignore
        self.checkpoints: list[Callable[[], Callable[[], None]]] = []  # each gives its undo
        self._graphs = graphs
        self._handlers: dict[type, Callable[[Any], None]] = {
            ir.Copy: self._copy,
            ir.Binary: self._binary,
            ir.Compare: self._compare,
            ir.Convert: self._convert,
            ir.Offset: self._offset,
            ir.Load: self._load,
            ir.Store: self._store,
            ir.CopyBytes: self._copy_bytes,
            ir.ZeroBytes: self._zero_bytes,
            ir.Call: lambda call: self.perform_call(call),
            ir.Opaque: self._opaque,
            ir.Begin: self._begin,
            ir.End: self._end,
            ir.Undefine: self._undefine,
            ir.Use: self._use,
            ir.Jump: lambda jump: self.active.send(jump.target, self.machine.state),
            ir.Branch: self._branch,
            ir.Switch: self._switch,
            ir.Return: self._return,
            ir.Unwind: lambda _: self.active.throws.append(self.machine.state),
            ir.Unreachable: lambda _: None,
        }

    def close(self) -> None:
        """Break the cycles that would keep every state alive until the collector runs."""
        self._handlers.clear()
        self.checkpoints.clear()
        self.machine.listeners.clear()
        self.perform_call = _ignore

    @property
    def work(self) -> int:
        """Steps are not all alike: those over large terms cost more."""
        return self.steps + terms.TABLE.count // 4

    def run(self, frame: Frame, arguments: list[Term], types: list[str]) -> Activation:
        """Execute a function from the machine's state. The states that leave it are returned."""
        machine, graph = self.machine, self._graph(frame.function)
        body = graph.body
        outer = machine.frame, machine.at, getattr(self, "active", None)
        machine.frame, machine.at = frame, 0
        self.active = active = Activation(body, graph)
        count = len(body.parameters)
        active.variadic = list(zip(arguments, types, strict=False))[count:]
        pool = [self._constant(value, active) for value in body.constants]
        received = arguments[:count]
        received += [
            fresh(scalar(p.type), terms.IMPRECISE) for p in body.parameters[len(received) :]
        ]
        machine.state.registers = received + [ZERO] * (len(body.names) - count) + pool[::-1]
        active.send(0, machine.state)
        self.run_schedule(active.graph.schedule)
        frame.is_running = False
        for state in (*active.returns, *active.throws):
            for slot in active.slots:
                state.memory.pop(slot, None)
                state.released.pop(slot, None)
        machine.frame, machine.at = outer[0], outer[1]
        if outer[2] is not None:
            self.active = outer[2]
        return active

    def _graph(self, function: Function) -> Graph:
        graph = self._graphs.get(function.symbol)
        if graph is None:
            graph = self._graphs[function.symbol] = Graph(flattened(function.body, _DEEPEST_NEST))
        return graph

    def _constant(self, value: ir.Constant, active: Activation) -> Term:
        if type(value) is not ir.SlotAddress:
            return self.machine.constant(value)
        slot = active.body.slots[value.slot]
        return self.stack_object(slot.name, constant(slot.size)).base

    def stack_object(self, name: str, size: Term) -> MemoryObject:
        """Storage that ends with the running function."""
        created = self.machine.allocate(objects.STACK, name, size, "")
        created.initial = Unknown(terms.UNKNOWN, created.holds)  # outside its lifetime
        self.active.slots.append(created)
        return created

    def run_schedule(self, schedule: list[int | Loop]) -> None:
        for item in schedule:
            if isinstance(item, int):
                self._run_block(item)
            else:
                loops.run_loop(self, item)

    def _run_block(self, index: int) -> None:
        active, machine, handlers = self.active, self.machine, self._handlers
        arrivals = len(active.pending.get(index, ()))
        state = active.take(index)
        if state is None:
            return
        machine.state = state
        block = active.body.blocks[index]
        active.block = index
        self.steps += len(block.instructions) + arrivals
        if self.work > self.step_limit:
            raise terms.OutOfSteps
        try:
            for instruction in block.instructions:
                machine.at = instruction.at
                handlers[type(instruction)](instruction)
            machine.at = block.terminator.at
            handlers[type(block.terminator)](block.terminator)
        except PathEnded:
            return

    def operand(self, operand: int) -> Term:
        """A value that is about to be stored or passed on: a null or zero learns its place."""
        machine = self.machine
        if operand < 0:
            value = self.active.body.constants[~operand]
            if type(value) is ir.Null:
                return machine.null("null starts here")
            if machine.state.registers[operand] is ZERO:
                return terms.mark(0, terms.ZERO_LEAF, machine.origin("zero starts here"))
        return machine.state.registers[operand]

    def _copy(self, copy: ir.Copy) -> None:
        machine, body = self.machine, self.active.body
        registers = machine.state.registers
        is_variable = copy.dest in body.variables
        if is_variable:
            self._drop(registers[copy.dest])
        value = registers[copy.source]
        if value is ZERO and copy.source < 0:
            if (is_variable and body.variables[copy.dest] != "u1") or type(
                body.constants[~copy.source]
            ) is ir.Null:
                value = self._assigned(copy.source, body.names[copy.dest])
        elif is_variable and value.op == SYMBOL and value.origin == terms.UNTRUSTED:
            value.name = value.name or body.names[copy.dest]
        registers[copy.dest] = value

    def _assigned(self, operand: int, name: str) -> Term:
        value = self.operand(operand)
        if name and value.op == terms.MARK:
            value.info.message = f"`{name}` is set to {'null' if value.is_pointer else 'zero'}"
        return value

    def _drop(self, value: Term) -> None:
        if value.origin & ADDRESS:
            machine = self.machine
            machine.drops.append(Drop(lambda: value, machine.state.path, machine.site, True))

    def _binary(self, step: ir.Binary) -> None:
        machine = self.machine
        registers = machine.state.registers
        left, right, kind = registers[step.left], registers[step.right], scalar(step.type)
        operator = step.operator
        if operator in ("div", "rem"):
            self._check_divisor(right, step)
        if kind.is_float:
            registers[step.dest] = floats.binary(operator, kind, left, right)
            return
        if operator in ("add", "sub"):
            if left.is_pointer and right.is_pointer:
                left, right = map(machine.state.path.simplify, (left, right))
            result = add(left, right, 1 if operator == "add" else -1)
        elif _tests_alignment(operator, left, right):
            result = arithmetic.operate(OPERATORS[operator], _as_if_aligned(left), right)
        else:
            for operand in (left, right):
                if operand.is_pointer:
                    machine.escape(operand)  # its bits live on where they cannot be followed
            if operator in ("shl", "shr"):
                right = self._shift_count(right, step, kind)
            result = arithmetic.operate(OPERATORS[operator], left, right)
        if result.low < kind.low or result.high > kind.high:
            result = self._out_of_range(result, step, kind)
        if result.depth > _DEEPEST_TERM or terms.is_dead_weight(result):
            result = terms.blurred(result) if not result.is_pointer else result
        registers[step.dest] = result

    def _check_divisor(self, divisor: Term, step: ir.Binary) -> None:
        if divisor.low <= 0 <= divisor.high:
            self.machine.announce(
                events.DIVIDE, (divisor,), self.active.name(step.right), step.type
            )
            if step.type[0] != "f":
                self.machine.assume(logic.truth(divisor))

    def _shift_count(self, count: Term, step: ir.Binary, kind: Scalar) -> Term:
        if count.low >= 0 and count.high < kind.bits:
            return count
        self.machine.announce(events.SHIFT, (count,), self.active.name(step.right), step.type)
        return arithmetic.wrap_to(count, 0, (kind.bits - 1).bit_length())

    def _out_of_range(self, exact: Term, step: ir.Binary, kind: Scalar) -> Term:
        machine = self.machine
        if exact.is_pointer:
            return exact
        low, high = machine.bounds(exact)
        if kind.low <= low and high <= kind.high:
            return (
                exact if exact.high - exact.low < _WIDEST_INTERVAL else arithmetic.wrap(exact, kind)
            )
        if not step.wraps and step.operator in ("add", "sub", "mul", "div"):
            detail = f"{step.operator} {step.type}"
            machine.announce(events.ARITHMETIC, (exact,), self.active.name(step.dest), detail)
            if kind.signed and step.operator != "mul" and low <= kind.high and high >= kind.low:
                return exact  # overflow is undefined, so go on as if it did not happen
            if kind.signed and exact.op == terms.SUM and exact.high - exact.low < 1 << 80:
                return exact
        return arithmetic.wrap(exact, kind)

    def _compare(self, step: ir.Compare) -> None:
        machine = self.machine
        registers = machine.state.registers
        left, right = registers[step.left], registers[step.right]
        compare = floats.compare if step.type[0] == "f" else logic.compare
        result = compare(step.operator, left, right)
        if step.written and not machine.frame.depth:
            name = self.active.name(step.left if step.left >= 0 else step.right)
            machine.tested.update((left, right))
            machine.announce(events.TEST, (left, right, result), name, step.operator)
        registers[step.dest] = result
        self.active.compared = step, left, right

    def _convert(self, step: ir.Convert) -> None:
        machine = self.machine
        registers = machine.state.registers
        value, before, after = registers[step.source], scalar(step.source_type), scalar(step.type)
        if before.is_float and after.is_float:
            value = floats.resize(value, after)
        elif before.is_float:
            value = floats.to_integer(value, machine.bounds(value), after)
        elif after.is_float:
            value = floats.from_integer(machine.settled(value), after)
        elif value.is_pointer and value.high and not _is_distance(value):
            if after.bits < before.bits and before.is_pointer:
                machine.escape(value)
                value = arithmetic.wrap(value, after)
        else:
            wrapped = machine.wrap(value, after)
            if wrapped is not value and step.implicit and after.bits < before.bits:
                machine.announce(events.NARROW, (value,), self.active.name(step.source), step.type)
            is_null = value.is_pointer and value.low == value.high == 0
            value = ZERO if is_null and not after.is_pointer else wrapped
        registers[step.dest] = value

    def _offset(self, step: ir.Offset) -> None:
        machine = self.machine
        registers = machine.state.registers
        base, index = registers[step.base], registers[step.index]
        if index.op == CONSTANT and not step.count and abs(index.value) < FAR:
            registers[step.dest] = plus(base, index.value * step.scale)
            return
        if step.count:
            highest = step.count - step.accessed
            if index.low < 0 or index.high > highest:
                name = self.active.name(step.dest)
                machine.announce(events.INDEX, (index, constant(highest)), name, str(step.count))
                if index.origin & terms.COUNTER and machine.bounds(index)[0] > highest:
                    raise PathEnded  # the array is too short for the loop to get this far
        distance = arithmetic.as_offset(arithmetic.scale(index, step.scale), machine.pointer.bits)
        registers[step.dest] = pointer = add(base, distance)
        if pointer.op == terms.SUM and distance.op != CONSTANT:
            self._note_window(base, pointer, step)

    def _note_window(self, base: Term, pointer: Term, step: ir.Offset) -> None:
        """A subscript stays inside its array, so a write through it spares the other members."""
        targets = self.machine.objects.all_targets(base)
        if len(targets) == 1 and targets[0].offset.op == CONSTANT:
            start = targets[0].offset.value
            if step.count or (step.accessed and start > 0):
                end = start + step.count * step.scale if step.count else FAR
                self.machine.windows[plus(pointer, -pointer.value)] = start, end

    def _load(self, load: ir.Load) -> None:
        machine = self.machine
        registers = machine.state.registers
        kind = scalar(load.type)
        pointer = plus(registers[load.address], load.offset)
        self._access(pointer, kind, load.address, events.READ)
        value = fresh(kind, terms.UNKNOWN) if load.volatile else machine.load(pointer, kind)
        name = self.active.body.names[load.dest]
        if value.leaves & UNDEFINED_LEAF:
            if not load.raw:
                value = self._initialized(value, name, kind)
        elif value.op == SYMBOL and not value.name and value.origin != ADDRESS:
            value.name = name or "?"
            if value.origin == terms.CALLER_MEMORY and not load.raw:
                machine.announce(events.VALUE, (value,), name)
        if kind.size == 1 and pointer.origin & terms.COUNTER:
            self.active.character = value, pointer
        if kind.is_pointer and load.field:
            self.active.members[load.dest] = load.field
        elif kind.is_pointer and load.address < 0:
            self.active.members[load.dest] = self.active.symbol(load.address)
        registers[load.dest] = value

    def _access(self, pointer: Term, kind: Scalar, operand: int, how: str) -> None:
        """An access by name needs no event unless it is out of bounds."""
        if operand < 0:
            _, owner, offset, _ = self.machine.objects.all_targets(pointer)[0]
            if owner is not None and (
                owner.extent is None or 0 <= offset.value <= owner.extent.low - kind.size
            ):
                return
        self.machine.access(pointer, constant(kind.size), self.active.name(operand), how)

    def _initialized(self, value: Term, name: str, kind: Scalar) -> Term:
        """Tell the detectors, and go on as if the value had been set."""
        self.machine.announce(events.VALUE, (value,), name)
        return _without_garbage(value, {}) or fresh(kind, terms.IMPRECISE)

    def _store(self, store: ir.Store) -> None:
        machine = self.machine
        registers = machine.state.registers
        kind = scalar(store.type)
        pointer = plus(registers[store.address], store.offset)
        self._access(pointer, kind, store.address, events.WRITE)
        value = registers[store.value]
        if value is ZERO and kind.size > 1:
            name = store.field.rpartition(".")[2]
            value = self._assigned(store.value, name or self.active.name(store.address))
        if store.volatile and value.is_pointer:
            machine.escape(value)  # reading it back gives an unknown value
        machine.store(pointer, kind, value)

    def _copy_bytes(self, copy: ir.CopyBytes) -> None:
        machine = self.machine
        target, source, size = (machine.state.registers[o] for o in ir.operands(copy))
        machine.access(source, size, self.active.name(copy.source), events.READ)
        machine.access(target, size, self.active.name(copy.target), events.WRITE)
        machine.copy(target, source, size)

    def _zero_bytes(self, zero: ir.ZeroBytes) -> None:
        machine = self.machine
        target, size = machine.state.registers[zero.target], machine.state.registers[zero.size]
        zeros = Filled(ZERO, source=machine.origin("it is zero-initialized here"))
        machine.overwrite(target, size, lambda _owner, _offset: zeros)

    def _opaque(self, step: ir.Opaque) -> None:
        machine = self.machine
        registers = machine.state.registers
        touched = [registers[operand] for operand in step.touches]
        for pointer in touched:
            machine.escape(pointer)
        machine.havoc(machine.reachable(touched), terms.IMPRECISE)
        registers[step.dest] = fresh(scalar(step.type), terms.IMPRECISE) if step.type else ZERO

    def _begin(self, begin: ir.Begin) -> None:
        machine = self.machine
        state = machine.state
        slot: MemoryObject = state.registers[begin.slot].info
        state.released.pop(slot, None)
        if not begin.resumes:
            subject = f"`{slot.name}` is declared" if slot.name else "a temporary is made"
            slot.origin = machine.origin(f"{subject} here")
            state.memory[slot] = Uninitialized(machine.origin(f"{subject} without a value"))

    def _end(self, end: ir.End) -> None:
        machine = self.machine
        value = machine.state.registers[end.slot]
        if end.slot >= 0:
            self._drop(value)
            return
        slot: MemoryObject = value.info
        subject = f"`{slot.name}` goes out of scope" if slot.name else "the temporary is destroyed"
        machine.release(slot, machine.origin(subject))
        machine.state.memory.pop(slot, None)

    def _undefine(self, step: ir.Undefine) -> None:
        body = self.active.body
        kind = scalar(body.variables[step.dest])
        source = self.machine.origin(f"`{body.names[step.dest]}` is declared without a value")
        self.machine.state.registers[step.dest] = terms.undefined(kind.low, kind.high, source)

    def _use(self, use: ir.Use) -> None:
        state, body = self.machine.state, self.active.body
        value = state.path.simplify(state.registers[use.source])
        if value.leaves & UNDEFINED_LEAF:
            kind = scalar(body.variables[use.source])
            value = self._initialized(value, body.names[use.source], kind)
        state.registers[use.source] = value

    def _branch(self, branch: ir.Branch) -> None:
        machine, active = self.machine, self.active
        condition = logic.truth(machine.state.registers[branch.condition])
        if active.turn is not None and active.block in active.turn.loop.tests:
            stays = branch.if_true in active.turn.loop.blocks
            active.turn.test(condition if stays else logic.negate(condition))
        state = machine.state
        before = state.path
        taken, other = before.branch(condition), before.branch(logic.negate(condition))
        if taken is not None and other is not None:
            machine.decisions.append(Decision(condition, before, machine.site, self._text(branch)))
            active.send_copy(branch.if_true, state, taken)
            state.path = other
            active.send(branch.if_false, state)
        elif taken is not None or other is not None:
            active.send(branch.if_true if taken else branch.if_false, state)

    def _text(self, branch: ir.Branch) -> str:
        active = self.active
        return condition_text(active.body, branch, active.compared[0] if active.compared else None)

    def _switch(self, switch: ir.Switch) -> None:
        machine, active = self.machine, self.active
        state: State = machine.state
        value = state.path.simplify(state.registers[switch.value])
        ranges: dict[int, list[tuple[int, int]]] = {}
        for low, high, target in switch.cases:
            ranges.setdefault(target, []).append((low, high))
        name = active.name(switch.value)
        last = next(reversed(ranges), None)
        for target, bounds in ranges.items():
            condition = logic.any_of([_within(value, low, high) for low, high in bounds])
            if target == last and switch.exhaustive and value.origin & terms.OPAQUE:
                machine.assume(condition)  # an enumeration holds one of its enumerators
            before = state.path
            taken, other = before.branch(condition), before.branch(logic.negate(condition))
            if other is None:
                active.send(target, state)
                return
            if taken is not None:
                text = f"{name} == {bounds[0][0]}" if name and len(bounds) == 1 else ""
                machine.decisions.append(Decision(condition, before, machine.site, text))
                active.send_copy(target, state, taken)
                state.path = other
        active.send(switch.default, state)

    def _return(self, step: ir.Return) -> None:
        machine, active = self.machine, self.active
        result = ONE
        if step.values:
            result = self.operand(step.values[0])
            if result.op == terms.MARK and step.values[0] < 0:
                result.info.message = "returns null" if result.is_pointer else "returns zero"
                result = result if active.body.result != "u1" else ZERO
        elif active.body.result:
            result = fresh(scalar(active.body.result), terms.IMPRECISE)
        if not machine.frame.depth:
            machine.announce(events.RETURN, (result,) if step.values else ())
        machine.state.registers = [result]
        active.returns.append(machine.state)


def _without_garbage(term: Term, done: dict[Term, Term | None]) -> Term | None:
    if not term.leaves & UNDEFINED_LEAF:
        return term
    if term.op == terms.CHOICE and term not in done:
        first, second = [_without_garbage(arm, done) for arm in term.arguments[1:]]
        both = first and second and logic.choose(term.arguments[0], first, second)
        done[term] = both or first or second
    return done.get(term)


def _ignore(_: ir.Call) -> None:
    pass


def _is_distance(term: Term) -> bool:
    """Between two pointers. It may be negative, and so wraps like any number."""
    if term.op != terms.SUM:
        return False
    parts = zip(term.arguments, term.coefficients, strict=True)
    return not sum(factor for atom, factor in parts if atom.is_pointer)


def _tests_alignment(operator: str, pointer: Term, mask: Term) -> bool:
    is_known = pointer.is_pointer and bool(pointer.origin & ADDRESS)
    return is_known and operator in ("and", "rem") and 0 < mask.low == mask.high <= _ALIGNMENT


def _as_if_aligned(pointer: Term) -> Term:
    starts = terms.symbols_from(pointer, ADDRESS)

    def visit(term: Term) -> Term | None:
        return term if term.is_condition else ZERO if term in starts else None

    return rewrite(pointer, visit)


def _within(value: Term, low: int, high: int) -> Term:
    if low == high:
        return logic.is_zero(plus(value, -low))
    return logic.both(logic.at_most(constant(low), value), logic.at_most(value, constant(high)))
