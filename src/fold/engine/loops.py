"""Loops: short counted ones are run out; others are peeled, then stand for one symbolic turn.

In the symbolic turn an induction variable is `start + k*step`, and whatever else the loop changes
is widened. That is a guess from the peeled turns; the turn is run again if it proves wrong.
"""

from typing import TYPE_CHECKING, Final, NamedTuple, final

from fold.engine import arithmetic, logic, paths, terms
from fold.engine.arithmetic import add, plus
from fold.engine.contents import Cells, Contents, Footprint, Unknown, fresh, read_at, with_cell
from fold.engine.machine import Machine
from fold.engine.objects import STACK, MemoryObject
from fold.engine.paths import Path
from fold.engine.rewriting import substitute
from fold.engine.state import PathEnded, State
from fold.engine.strings import end_of_string
from fold.engine.terms import ZERO, Term, constant
from fold.ir import instructions as ir
from fold.ir.cfg import Loop
from fold.ir.types import Scalar, scalar

if TYPE_CHECKING:
    from fold.engine.executor import Executor

_MOST_TURNS: Final = 16
_UNROLLING_STEPS: Final = 3000
_FORCED_STEPS: Final = 20_000  # for one loop, when deeper unrolling is asked for
_SECOND_PEEL_STEPS: Final = 400  # a turn that costs more is peeled only once
_LARGEST_PEELED: Final = 2500  # instructions; an interpreter's loop is only widened
_MOST_ATTEMPTS: Final = 3
_DEEPEST_INPUT: Final = 8
_MOST_CELLS: Final = 24
_LAST_COUNTER: Final = 1 << 32
_LARGEST_RERUN: Final = 120  # instructions of a loop whose bound is known only after its body
_UNSEEN: Final = terms.UNKNOWN | terms.IMPRECISE  # such text is taken to end within its buffer

Variable = int | tuple[MemoryObject, int]  # a register, or an offset in an object


class Change(NamedTuple):
    """How a variable moves from turn to turn. With neither field set, anything may happen."""

    kind: Scalar
    step: int | None = None
    base: Term | None = None  # of the object that a pointer stays within
    input: Term | None = None  # untrusted input that replaces it, or accumulates in it


@final
class _Turn:
    """Watches the loop's own tests during one turn."""

    def __init__(self, executor: "Executor", loop: Loop, counter: Term | None = None) -> None:
        self.executor = executor
        self.loop = loop
        self.counter = counter
        self.is_counted = False  # a test was decided, so the turn was certain to happen
        self.gap: int | None = None  # between the two sides of that test
        self.is_controlled_by_input = False
        self.counts_turns = False
        self.may_have_left = False
        # Per counted test that comes after other work: what it says of the turn, and of the last.
        self.late_bounds: list[tuple[Term, Term | None]] = []
        self.terminators: list[Term] = []  # those of the bounds that the end of a string sets

    def run(self, peeled_from: Path | None = None) -> None:
        active, machine = self.executor.active, self.executor.machine
        outer = active.turn, machine.turn, machine.running_turns
        active.turn, machine.turn = self, self.executor.steps
        machine.running_turns = {**machine.running_turns, machine.turn: peeled_from}
        self.executor.run_schedule(self.loop.schedule)
        active.turn, machine.turn, machine.running_turns = outer

    def test(self, stays: Term) -> None:
        machine = self.executor.machine
        machine.loop_tests.add(stays)
        self.is_controlled_by_input |= bool(stays.origin & terms.UNTRUSTED)
        if self.counter is not None:
            sources = terms.symbols_from(stays, terms.UNTRUSTED)
            if sources and not stays.origin & terms.OPAQUE:
                machine.input_driven.setdefault(self.counter, sources[0].info)
            self.counts_turns |= bool(stays.symbols & self.counter.symbols)
            self._bound_counter(machine, stays, self.counter)
            self._bound_by_terminator(machine, stays, self.counter)
        elif machine.state.path.decide(stays) is None:
            self.may_have_left = True
        elif not self.is_counted and machine.state.path.decide(stays):
            compared = self.executor.active.compared
            gap = arithmetic.subtract(compared[1], compared[2]) if compared else ZERO
            self.gap = gap.low if gap.low == gap.high else None
            self.is_counted = stays is terms.TRUE or bool(stays.origin & terms.ADDRESS)

    def _bound_counter(self, machine: Machine, stays: Term, counter: Term) -> None:
        """The turn before this one passed the test too, and that says which turn is the last."""
        relation = logic.relation_of(stays)
        if relation.op not in (terms.AT_MOST, terms.EQUALS) or stays.op == terms.EQUALS:
            return
        excess = plus(relation.arguments[0], -relation.value)
        slope = arithmetic.coefficient_of(excess, counter)
        if relation.op == terms.EQUALS:
            excess = plus(arithmetic.scale(excess, 1 if slope > 0 else -1), 1)
        elif stays.op == terms.NOT:
            excess = plus(arithmetic.scale(excess, -1), 1)
        slope = arithmetic.coefficient_of(excess, counter)
        rest = add(excess, counter, -slope)
        if slope <= 0 or rest.symbols >= counter.symbols:  # it depends on what the loop changes
            return
        bound = logic.at_most_zero(plus(excess, -slope))
        last = arithmetic.scale(rest, -1) if slope == 1 else None
        if last is None and rest.low == rest.high:
            last = constant(-rest.low // slope)
        if self._ends_the_turn():
            self.late_bounds.append((bound, last and plus(last, 1)))
        elif counter in machine.input_driven:
            self.late_bounds.append((bound, None))
        machine.assume(bound)
        if last is not None:
            machine.last_turns.setdefault(counter, last)

    def _bound_by_terminator(self, machine: Machine, stays: Term, counter: Term) -> None:
        """A loop that a zero character ends has not passed the end of its string."""
        if self.executor.active.character is None:
            return
        value, pointer = self.executor.active.character
        targets = machine.targets(pointer)
        if len(targets) != 1 or not stays.symbols & value.symbols:
            return
        _, owner, offset, _ = targets[0]
        start = arithmetic.subtract(offset, counter)
        if owner is None or owner.extent is None or start.symbols >= counter.symbols:
            return
        at_zero = machine.state.path.assume(logic.is_zero(value))
        if at_zero is None or at_zero.decide(stays) is not False:
            return
        if value.op == terms.SYMBOL and value.origin & _UNSEEN:
            end = plus(owner.extent, -1)
        else:
            end = end_of_string(machine.state.contents(owner), start, 1)
        bound = logic.at_most(offset, end)
        self.late_bounds.append((bound, None))
        self.terminators.append(bound)

    def _ends_the_turn(self) -> bool:
        """As in `do ... while`, and in every loop that an optimizer has rotated."""
        active = self.executor.active
        successors = active.graph.successors
        following = next(b for b in successors[active.block] if b in self.loop.blocks)
        return following == self.loop.header or (
            successors[following] == [self.loop.header]
            and all(map(_cannot_fail, active.body.blocks[following].instructions))
        )


def run_loop(executor: "Executor", loop: Loop) -> None:
    active = executor.active
    if not any(block in active.pending for block in loop.blocks):
        return
    if loop.size > _LARGEST_PEELED and loop.header in active.pending:
        entry = _header_state(executor, loop)
        assert entry is not None
        _Widening(executor, loop, entry, entry).run_once()
        return
    turns, started = 0, executor.work
    previous: _Turn | None = None
    while True:
        before = _header_state(executor, loop)
        if before is not None:
            active.send(loop.header, before.fork(before.path))
        turn = _Turn(executor, loop)
        turn.run(before.path if before else None)
        entry = _header_state(executor, loop)
        if entry is None:
            return
        _forget_unlinked(executor, loop, entry)
        turns += 1
        cost = (executor.work - started) // turns
        is_forced = turns < executor.machine.unrolled_turns and turns * cost < _FORCED_STEPS
        if before is not None and not is_forced and not _peels_again(turn, previous, turns, cost):
            _Widening(executor, loop, before, entry).run()
            return
        previous = turn
        active.send(loop.header, entry)


def _header_state(executor: "Executor", loop: Loop) -> State | None:
    return executor.active.take(loop.header, is_kept=True)


def _forget_unlinked(executor: "Executor", loop: Loop, state: State) -> None:
    """A rotated loop reads the head of its list again in the turn that freed it."""
    active, machine = executor.active, executor.machine
    if not state.released:
        return
    loads = [
        step
        for block in loop.blocks
        for step in active.body.blocks[block].instructions
        if type(step) is ir.Load
    ]
    loaded = {state.registers[load.dest] for load in loads}
    for register in active.graph.live_in(loop.header):
        value = state.registers[register]
        if register in loop.assigned and value.is_pointer and value in loaded:
            owners = [target.object for target in machine.objects.all_targets(value)]
            if any(owner and not owner.is_new and owner in state.released for owner in owners):
                state.registers[register] = fresh(machine.pointer, terms.IMPRECISE)


def _peels_again(turn: _Turn, previous: _Turn | None, turns: int, cost: int) -> bool:
    if previous is None:
        return cost <= (_UNROLLING_STEPS // 4 if turn.is_counted else _SECOND_PEEL_STEPS)
    if not turn.is_counted or turns > _MOST_TURNS:
        return False
    if turn.gap is None and turn.may_have_left:
        return False
    left = 1
    if turn.gap is not None and previous.gap is not None:
        if abs(turn.gap) >= abs(previous.gap) and turn.gap:
            return False
        left = abs(turn.gap) // max(abs(previous.gap - turn.gap), 1)
    return turns + left <= _MOST_TURNS + 1 and (turns + left) * cost <= _UNROLLING_STEPS


@final
class _Widening:
    def __init__(self, executor: "Executor", loop: Loop, before: State, entry: State) -> None:
        self.executor = executor
        self.machine = executor.machine
        self.loop = loop
        self.entry = entry
        self.changes: dict[Variable, Change] = {}
        self.ranges: dict[MemoryObject, tuple[int, int]] = {}
        self.replaced: dict[MemoryObject, None] = {}
        self.released: dict[MemoryObject, None] = {}
        self.first_term = terms.TABLE.count
        active = executor.active
        for register in active.graph.live_in(loop.header):
            if register in loop.assigned:
                kind = scalar(active.body.variables.get(register) or "i64")
                self._guess(register, kind, before.registers[register], entry.registers[register])
        self._compare_memory(before, entry, first_guess=True)

    def run_once(self) -> None:
        """Without a guess: whatever is not constant may have changed."""
        machine = self.machine
        machine.state = self.entry
        registers = self.executor.active.graph.live_in(self.loop.header)
        pointers = [
            self.entry.registers[r] for r in registers if self.entry.registers[r].is_pointer
        ]
        machine.havoc_world([*pointers, *(owner.base for owner in self.entry.memory)])
        self.changes = {variable: Change(change.kind) for variable, change in self.changes.items()}
        self.run(attempts=1)

    def run(self, attempts: int = _MOST_ATTEMPTS) -> None:
        executor, machine = self.executor, self.machine
        active = executor.active
        previous: _Turn | None = None
        for attempt in range(1, attempts + 1):
            undo = [checkpoint() for checkpoint in executor.checkpoints]
            earlier = {block: len(states) for block, states in active.pending.items()}
            left = len(active.returns), len(active.throws)
            outer_reads, machine.read_objects = machine.read_objects, set()
            counter = terms.symbol(0, _LAST_COUNTER, terms.COUNTER)
            turn = _Turn(executor, self.loop, counter)
            try:
                header = self._header(counter, previous)
            except PathEnded:
                return
            active.send(self.loop.header, header.fork(header.path))
            turn.run()
            back = _header_state(executor, self.loop)
            is_stale = back is not None and self._verify(header, back, turn)
            machine.read_objects |= outer_reads
            is_worth_it = self.loop.size <= _LARGEST_RERUN or counter in machine.input_driven
            needs_bounds = previous is None and bool(turn.late_bounds) and is_worth_it
            previous = None if is_stale else turn
            if not (is_stale or needs_bounds) or attempt == attempts:
                exits = [
                    s for b, states in active.pending.items() for s in states[earlier.get(b, 0) :]
                ]
                # If no turn goes round again, this one was the first.
                bounds = turn.terminators if back else [logic.is_zero(counter)]
                machine.assumptions += [(self.entry.path, bound) for bound in bounds]
                self._finish([*exits, *active.returns[left[0] :]], header, back)
                return
            for restore in undo:
                restore()
            active.pending = {b: active.pending[b][:count] for b, count in earlier.items()}
            del active.returns[left[0] :], active.throws[left[1] :]

    def _guess(self, variable: Variable, kind: Scalar, old: Term, new: Term) -> None:
        step = _step(old, new, kind)
        base = None if step else self._common_base(old, new)
        self.changes[variable] = Change(kind, step or None, base)

    def _common_base(self, old: Term, new: Term) -> Term | None:
        if not new.is_pointer:
            return None
        objects = self.machine.objects
        path = self.entry.path
        leaves = {target.leaf for term in (old, new) for target in objects.targets(term, path)}
        base = leaves.pop() if len(leaves) == 1 else None
        return base if base is not None and base.high else None

    def _value(self, state: State, variable: Variable, kind: Scalar) -> Term:
        if isinstance(variable, int):
            return state.registers[variable]
        return state.contents(variable[0]).read(read_at(variable[1], kind))

    def _compare_memory(self, old: State, new: State, first_guess: bool) -> bool:
        """Extend the plan by what a turn wrote. True if the turn may have read stale values."""
        is_stale = False
        for owner, contents in new.memory.items():
            if contents is old.contents(owner) or owner.base.number >= self.first_term:
                continue
            if owner in self.replaced:
                continue
            written = Footprint(contents, old.contents(owner))
            was_read = owner in self.machine.read_objects
            if written.replaced or len(written.cells) > _MOST_CELLS:
                self.replaced[owner] = None
                is_stale |= was_read and type(old.contents(owner)) is not Unknown
                continue
            for low, high in written.ranges:
                known = self.ranges.get(owner, (high, low))
                if low < known[0] or high > known[1]:
                    self.ranges[owner] = min(low, known[0]), max(high, known[1])
                    is_stale |= was_read and owner.is_new
            for offset, kind in written.cells.items():
                variable = owner, offset
                if variable not in self.changes:
                    values = self._value(old, variable, kind), self._value(new, variable, kind)
                    if values[0] is values[1]:
                        continue
                    if first_guess and _is_first_write(old.contents(owner), offset, values[0]):
                        continue
                    self.changes[variable] = Change(kind)
                    if first_guess:
                        self._guess(variable, kind, *values)
                    is_stale |= was_read
        for owner, status in new.released.items():
            is_older = owner.base.number < self.first_term and owner.kind != STACK
            if is_older and not first_guess and status is not old.released.get(owner, ZERO):
                self.released[owner] = None
        return is_stale

    def _verify(self, header: State, back: State, turn: _Turn) -> bool:
        is_stale = False
        for variable, change in list(self.changes.items()):
            kind = change.kind
            old, new = self._value(header, variable, kind), self._value(back, variable, kind)
            better = change
            if old is new and change.step is None:
                continue
            if change.step is not None:
                if _step(old, new, kind) != change.step:
                    better = Change(kind, base=self._common_base(old, new))
            elif change.base is not None:
                if self._common_base(old, new) is not change.base:
                    better = Change(kind)
            elif change.input is None:
                better = Change(kind, input=self._input(old, new, back, kind, turn))
            if better != change:
                self.changes[variable] = better
                is_stale = True
        return self._compare_memory(header, back, first_guess=False) or is_stale

    def _input(self, old: Term, new: Term, back: State, kind: Scalar, turn: _Turn) -> Term | None:
        """A symbol to model the variable on, if the loop fills it from untrusted input."""
        sources = [s for s in _operands(new) if s.origin == terms.UNTRUSTED]
        if not sources or new.is_pointer or kind.is_float:
            return None
        low, high = back.path.bounds(new)
        accumulates = bool(new.symbols & old.symbols)
        if accumulates:
            if not turn.is_controlled_by_input or turn.counts_turns or high < kind.high:
                return None
            low = 0
        elif any(literal.symbols & new.symbols for literal in back.path.literals(self.entry.path)):
            return None  # it was checked, perhaps in a way that an interval does not show
        source = sources[0]
        return terms.symbol(max(low, kind.low), min(high, kind.high), terms.UNTRUSTED, source.info)

    def _header(self, counter: Term, previous: _Turn | None) -> State:
        """`previous` is a run of the same turn, whose tests came too late to bound it."""
        machine = self.machine
        state = machine.state = self.entry.fork(self.entry.path)
        if previous is not None and previous.counter is not None:
            for bound, last in previous.late_bounds:
                machine.assume(substitute(bound, {previous.counter: counter}))
                if last is not None:
                    machine.last_turns.setdefault(counter, last)
        values = {
            variable: self._widened(self._value(state, variable, change.kind), change, counter)
            for variable, change in self.changes.items()
        }
        self._forget(state)
        for variable, value in values.items():
            if isinstance(variable, int):
                state.registers[variable] = value
            elif variable[0] not in self.replaced:
                owner, offset = variable
                kind = self.changes[variable].kind
                state.memory[owner] = with_cell(state.contents(owner), offset, kind, value)
                if value.is_pointer:
                    owner.holds[value] = None
        return state

    def _widened(self, value: Term, change: Change, counter: Term) -> Term:
        machine, kind = self.machine, change.kind
        if change.step is not None:
            moved = add(value, counter, change.step)
            if not value.is_pointer:
                inside = (
                    logic.at_most(constant(kind.low), moved),
                    logic.at_most(moved, constant(kind.high)),
                )
                machine.assume(inside[change.step > 0])
            return moved
        if change.base is not None:
            return add(change.base, terms.symbol(-_LAST_COUNTER, _LAST_COUNTER, terms.IMPRECISE))
        if change.input is not None:
            return terms.symbol(
                change.input.low, change.input.high, terms.UNTRUSTED, change.input.info
            )
        widened = fresh(kind, terms.IMPRECISE)
        if value.is_pointer:
            machine.escape(value)
            machine.objects.behind(widened).holds[value] = None  # it may still point there
        return widened

    def _forget(self, state: State) -> None:
        machine = self.machine
        machine.state = state
        machine.havoc(self.replaced, terms.IMPRECISE)
        for owner, (low, high) in self.ranges.items():
            if owner not in self.replaced:
                state.memory[owner] = machine.forgotten(owner, state.contents(owner), low, high)
        for owner in self.released:
            machine.escape(owner.base)

    def _finish(self, exits: list[State], header: State, back: State | None) -> None:
        """Let the exits see what only later turns write, and rule out never leaving the loop."""
        if back is None or not exits:
            return
        machine = self.machine
        for state in exits:
            self._forget(state)
            for variable, change in self.changes.items():
                if isinstance(variable, int) or variable[0] in self.replaced:
                    continue
                owner, offset = variable
                stale = self._value(header, variable, change.kind) is self._value(
                    self.entry, variable, change.kind
                )
                if stale:
                    if change.kind.is_pointer:
                        machine.escape(self._value(state, variable, change.kind))
                    value = fresh(change.kind, terms.IMPRECISE)
                    state.memory[owner] = with_cell(
                        state.contents(owner), offset, change.kind, value
                    )
            for owner, escaped in back.escaped.items():
                if escaped is not header.escaped.get(owner, terms.FALSE):
                    state.escaped[owner] = terms.TRUE
        main = max(exits, key=lambda state: state.path.fork_from(back.path).length)
        machine.assumptions.append((back.path, terms.FALSE))
        main.path = paths.absorb(main.path, back.path)


def _cannot_fail(step: ir.Instruction) -> bool:
    if type(step) is ir.Binary:
        return step.wraps and step.operator in ("add", "sub", "mul")
    return type(step) in (ir.Copy, ir.Undefine) or (type(step) is ir.Offset and not step.count)


def _is_first_write(contents: Contents, offset: int, value: Term) -> bool:
    """In the last peeled turn, to a place that earlier ones left alone: an array element."""
    return bool(value.leaves & terms.UNDEFINED_LEAF) or (
        type(contents) is Cells and offset not in contents.cells
    )


def _operands(term: Term) -> list[Term]:
    """The symbols that a value is computed from. A choice is no computation."""
    if term.op == terms.CHOICE or term.is_condition or term.depth > _DEEPEST_INPUT:
        return []
    return (
        [term]
        if term.op == terms.SYMBOL
        else [s for part in term.arguments for s in _operands(part)]
    )


def _step(old: Term, new: Term, kind: Scalar) -> int | None:
    if kind.is_float:
        return None
    distance = arithmetic.subtract(
        arithmetic.unwrapped(new, kind.bits), arithmetic.unwrapped(old, kind.bits)
    )
    if distance.low != distance.high or (new.low == new.high == 0 and new.is_pointer):
        return None
    return scalar(f"i{max(kind.bits, 2)}").wrap(distance.low) if kind.bits > 1 else None
