"""The rest of a loop as one symbolic iteration `k`.

An induction variable is `start + k*step`, and whatever else the loop changes is widened. That is a
guess from the peeled iterations; the iteration is run again if it proves wrong.
"""

from typing import Final, NamedTuple, final

from fold.engine import limits
from fold.engine.execution.executor import Executor
from fold.engine.execution.growth import Growth, grown, growth_of
from fold.engine.execution.iterations import Iteration
from fold.engine.memory import taint
from fold.engine.memory.contents import (
    Cells,
    Contents,
    Footprint,
    Unknown,
    fresh,
    read_at,
    with_cell,
)
from fold.engine.memory.objects import STACK, MemoryObject
from fold.engine.memory.state import State
from fold.engine.symbolic import arithmetic, logic, path_conditions, terms
from fold.engine.symbolic.arithmetic import add
from fold.engine.symbolic.merging import PathEnded
from fold.engine.symbolic.rewriting import substitute
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.ir.cfg import Loop
from fold.ir.types import Scalar, scalar

_LAST_COUNTER: Final = 1 << 32

Variable = int | tuple[MemoryObject, int]  # a register, or an offset in an object


class Change(NamedTuple):
    """How a variable moves in an iteration. With no field set, anything may happen."""

    kind: Scalar
    step: int | None = None
    base: Term | None = None  # of the object that a pointer stays within
    input: Term | None = None  # untrusted input that replaces it, or accumulates in it
    growth: Growth | None = None


@final
class Widening:
    def __init__(self, executor: Executor, loop: Loop, before: State, entry: State) -> None:
        self.executor = executor
        self.memory = executor.memory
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
        memory = self.memory
        memory.state = self.entry
        registers = self.executor.active.graph.live_in(self.loop.header)
        pointers = [
            self.entry.registers[r] for r in registers if self.entry.registers[r].is_pointer
        ]
        memory.havoc_world([*pointers, *(obj.base for obj in self.entry.layers)])
        self.changes = {variable: Change(change.kind) for variable, change in self.changes.items()}
        self.run(attempts=1)

    def run(self, attempts: int = limits.WIDENING_ATTEMPTS.value) -> None:
        executor, memory = self.executor, self.memory
        active = executor.active
        previous: Iteration | None = None
        for attempt in range(1, attempts + 1):
            mark = memory.journal.mark()
            earlier = {block: len(states) for block, states in active.pending.items()}
            left = len(active.returns), len(active.throws)
            outer_reads, memory.read_objects = memory.read_objects, set()
            counter = terms.symbol(0, _LAST_COUNTER, terms.COUNTER)
            iteration = Iteration(executor, self.loop, counter)
            try:
                header = self._header(counter, previous)
            except PathEnded:
                return
            active.send(self.loop.header, header.fork(header.path))
            iteration.run()
            back = executor.header_state(self.loop)
            is_stale = back is not None and self._verify(header, back, iteration)
            memory.read_objects |= outer_reads
            is_worth_it = (
                limits.RERUN_LOOP_SIZE.allows(self.loop.size)
                or counter in memory.journal.input_driven
            )
            needs_bounds = previous is None and bool(iteration.late_bounds) and is_worth_it
            previous = None if is_stale else iteration
            if not (is_stale or needs_bounds) or (
                attempt == attempts and limits.WIDENING_ATTEMPTS.hit()
            ):
                exits = [
                    s for b, states in active.pending.items() for s in states[earlier.get(b, 0) :]
                ]
                # If no iteration goes round again, this one was the first.
                bounds = iteration.terminators if back else [logic.is_zero(counter)]
                memory.journal.assumptions += [(self.entry.path, bound) for bound in bounds]
                exits += active.returns[left[0] :]
                self._count_out(exits, counter)
                self._finish(exits, header, back)
                return
            memory.journal.rollback(mark)
            active.pending = {b: active.pending[b][:count] for b, count in earlier.items()}
            del active.returns[left[0] :], active.throws[left[1] :]

    def _guess(self, variable: Variable, kind: Scalar, old: Term, new: Term) -> None:
        step = _step(old, new, kind)
        base = None if step else self._common_base(old, new)
        self.changes[variable] = Change(kind, step or None, base)

    def _common_base(self, old: Term, new: Term) -> Term | None:
        if not new.is_pointer:
            return None
        objects = self.memory.objects
        path = self.entry.path
        leaves = {target.leaf for term in (old, new) for target in objects.targets(term, path)}
        base = leaves.pop() if len(leaves) == 1 else None
        return base if base is not None and base.high else None

    def _value(self, state: State, variable: Variable, kind: Scalar) -> Term:
        if isinstance(variable, int):
            return state.registers[variable]
        return state.contents(variable[0]).read(read_at(variable[1], kind))

    def _compare_memory(self, old: State, new: State, first_guess: bool) -> bool:
        """Extend the plan by what an iteration wrote. True if it may have read stale values."""
        is_stale = False
        for obj, contents in new.layers.items():
            if contents is old.contents(obj) or obj.base.number >= self.first_term:
                continue
            if obj in self.replaced:
                continue
            written = Footprint(contents, old.contents(obj))
            was_read = obj in self.memory.read_objects
            if written.replaced or limits.LOOP_CELLS.is_passed_by(len(written.cells)):
                self.replaced[obj] = None
                is_stale |= was_read and type(old.contents(obj)) is not Unknown
                continue
            for low, high in written.ranges:
                known = self.ranges.get(obj, (high, low))
                if low < known[0] or high > known[1]:
                    self.ranges[obj] = min(low, known[0]), max(high, known[1])
                    is_stale |= was_read and obj.is_new
            for offset, kind in written.cells.items():
                variable = obj, offset
                if variable not in self.changes:
                    values = self._value(old, variable, kind), self._value(new, variable, kind)
                    if values[0] is values[1]:
                        continue
                    if first_guess and _is_first_write(old.contents(obj), offset, values[0]):
                        continue
                    self.changes[variable] = Change(kind)
                    if first_guess:
                        self._guess(variable, kind, *values)
                    is_stale |= was_read
        for obj, status in new.released.items():
            is_older = obj.base.number < self.first_term and obj.kind != STACK
            if is_older and not first_guess and status is not old.released.get(obj, ZERO):
                self.released[obj] = None
        return is_stale

    def _verify(self, header: State, back: State, iteration: Iteration) -> bool:
        is_stale = False
        for variable, change in list(self.changes.items()):
            kind = change.kind
            old, new = self._value(header, variable, kind), self._value(back, variable, kind)
            better = change
            if old is new and change.step is None:
                continue
            if change.growth is not None or (change.step and _step(old, new, kind) == change.step):
                continue
            if growth := growth_of(self.memory, old, new, back.path, self.entry.path, iteration):
                better = Change(kind, growth=growth)
            elif change.step is not None:
                better = Change(kind, base=self._common_base(old, new))
            elif change.base is not None:
                if self._common_base(old, new) is not change.base:
                    better = Change(kind)
            elif change.input is None:
                better = Change(kind, input=self._input(old, new, back, kind, iteration))
            if better != change:
                self.changes[variable] = better
                is_stale = True
        return self._compare_memory(header, back, first_guess=False) or is_stale

    def _input(
        self, old: Term, new: Term, back: State, kind: Scalar, iteration: Iteration
    ) -> Term | None:
        """A symbol to model the variable on, if the loop fills it from untrusted input."""
        sources = [s for s in _operands(new) if s.sources == terms.UNTRUSTED]
        if new.is_pointer or kind.is_float:
            return None
        if self._gathers_digits(old, new, back, iteration):
            source = taint.believed_input(
                self.memory, "digits are gathered here, as many as the text has"
            )
            return terms.symbol(
                0, kind.high, terms.UNTRUSTED, sources[0].info if sources else source
            )
        if not sources:
            return None
        low, high = back.path.bounds(new)
        accumulates = bool(new.symbols & old.symbols)
        if accumulates:
            if (
                not iteration.is_controlled_by_input
                or iteration.counts_iterations
                or high < kind.high
            ):
                return None
            step = back.path.bounds(arithmetic.subtract(arithmetic.unwrapped(new, kind.bits), old))
            low, high = 0, min(high, max(step[1], 1) * _LAST_COUNTER)
        elif any(literal.symbols & new.symbols for literal in back.path.literals(self.entry.path)):
            return None  # it was checked, perhaps in a way that an interval does not show
        return terms.symbol(
            max(low, kind.low), min(high, kind.high), terms.UNTRUSTED, sources[0].info
        )

    def _gathers_digits(self, old: Term, new: Term, back: State, iteration: Iteration) -> bool:
        """Whether it is `n = n * 10 + digit` while there are digits, and `n` is not tested."""
        base = arithmetic.coefficient_of(new, old)
        digit = arithmetic.add(new, old, -base)
        tests = back.path.literals(self.entry.path)
        if base != 10 or any(it.symbols & old.symbols for it in tests):
            return False
        last = self.memory.journal.last_iterations.get(iteration.counter or ZERO)
        is_short = last is not None and self.entry.path.bounds(last)[1] < _LAST_COUNTER // 4
        return (
            not is_short
            and digit.high - digit.low < 256
            and any(it.symbols & digit.symbols for it in tests)
        )

    def _header(self, counter: Term, previous: Iteration | None) -> State:
        """`previous` is a run of the same iteration, whose tests came too late to bound it."""
        memory = self.memory
        state = memory.state = self.entry.fork(self.entry.path)
        if previous is not None and previous.counter is not None:
            for bound, last in previous.late_bounds:
                memory.assume(substitute(bound, {previous.counter: counter}))
                if last is not None:
                    memory.journal.last_iterations.setdefault(counter, last)
        values = {
            variable: self._widened(self._value(state, variable, change.kind), change, counter)
            for variable, change in self.changes.items()
        }
        self._havoc(state)
        for variable, value in values.items():
            if isinstance(variable, int):
                state.registers[variable] = value
            elif variable[0] not in self.replaced:
                obj, offset = variable
                kind = self.changes[variable].kind
                state.layers[obj] = with_cell(state.contents(obj), offset, kind, value)
                if value.is_pointer:
                    obj.holds[value] = None
        return state

    def _widened(self, value: Term, change: Change, counter: Term) -> Term:
        memory, kind = self.memory, change.kind
        self.executor.instructions.holdings.give_up(value)
        if change.step is not None:
            moved = add(value, counter, change.step)
            if not value.is_pointer:
                inside = (
                    logic.at_most(constant(kind.low), moved),
                    logic.at_most(moved, constant(kind.high)),
                )
                memory.assume(inside[change.step > 0])
            return moved
        if change.growth is not None:
            return grown(memory, value, change.growth)
        if change.base is not None:
            return add(change.base, terms.symbol(-_LAST_COUNTER, _LAST_COUNTER, terms.IMPRECISE))
        if change.input is not None:
            return terms.symbol(
                change.input.low, change.input.high, terms.UNTRUSTED, change.input.info
            )
        widened = fresh(kind, terms.IMPRECISE)
        if value.is_pointer:
            memory.escape(value)
            behind = memory.objects.behind(widened)
            behind.holds[value] = None  # it may still point there
            behind.input = next((obj.input for obj in memory.objects_of(value)), None)
        return widened

    def _havoc(self, state: State) -> None:
        memory = self.memory
        memory.state = state
        memory.havoc(self.replaced, terms.IMPRECISE)
        for obj, (low, high) in self.ranges.items():
            if obj not in self.replaced:
                state.layers[obj] = memory.havocked(obj, state.contents(obj), low, high)
        for obj in self.released:
            memory.escape(obj.base)

    def _count_out(self, exits: list[State], counter: Term) -> None:
        """Where the count has run out, the numbers that it stepped need no counter."""
        last = self.memory.journal.last_iterations.get(counter)
        if last is None or any(it.is_pointer for it in terms.symbols_in(last.symbols)):
            return
        total = {counter: arithmetic.plus(last, 1)}
        for state in exits:
            if state.path.decide(logic.less(last, counter)):
                state.registers = [
                    substitute(it, total) if it.symbols & counter.symbols else it
                    for it in state.registers
                ]

    def _finish(self, exits: list[State], header: State, back: State | None) -> None:
        """Let the exits see what only later iterations write, and rule out an endless loop."""
        if back is None or not exits:
            return
        memory = self.memory
        for state in exits:
            self._havoc(state)
            for variable, change in self.changes.items():
                if isinstance(variable, int) or variable[0] in self.replaced:
                    continue
                obj, offset = variable
                stale = self._value(header, variable, change.kind) is self._value(
                    self.entry, variable, change.kind
                )
                if stale:
                    if change.kind.is_pointer:
                        memory.escape(self._value(state, variable, change.kind))
                    value = fresh(change.kind, terms.IMPRECISE)
                    state.layers[obj] = with_cell(state.contents(obj), offset, change.kind, value)
            settled = {it for it, held in header.held.items() if back.held.get(it) is not held}
            memory.journal.handovers += [(it, self.loop.header) for it in settled]
            state.held = {it: held for it, held in state.held.items() if it not in settled}
            for obj, escaped in back.escaped.items():
                if escaped is not header.escaped.get(obj, terms.FALSE):
                    state.escaped[obj] = terms.TRUE
        main = max(exits, key=lambda state: state.path.fork_from(back.path).length)
        memory.journal.assumptions.append((back.path, terms.FALSE))
        main.path = path_conditions.absorb(main.path, back.path)


def _is_first_write(contents: Contents, offset: int, value: Term) -> bool:
    """In the last peeled iteration, to a place that earlier ones left alone: an array element."""
    return bool(value.leaves & terms.UNDEFINED_LEAF) or (
        type(contents) is Cells and offset not in contents.cells
    )


def _operands(term: Term) -> list[Term]:
    """The symbols that a value is computed from. A choice is no computation."""
    if (
        term.op == terms.ITE
        or term.is_condition
        or limits.LOOP_INPUT_DEPTH.is_passed_by(term.depth)
    ):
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
