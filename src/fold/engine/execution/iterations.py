"""One iteration of a loop, and what the loop's own tests say of how many there are."""

from typing import Final, final

from fold.engine.execution.executor import Executor
from fold.engine.memory import taint
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.store import Memory
from fold.engine.memory.strings import end_of_string
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.arithmetic import add, plus
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.ir import instructions as ir
from fold.ir.cfg import Loop

_UNSEEN: Final = terms.UNKNOWN | terms.IMPRECISE  # such text is taken to end within its buffer


@final
class Iteration:
    """Watches the loop's own tests during one iteration."""

    def __init__(self, executor: Executor, loop: Loop, counter: Term | None = None) -> None:
        self.executor = executor
        self.loop = loop
        self.counter = counter
        self.moment = len(executor.memory.journal.decisions)  # how many were made before it
        self.is_counted = False  # a test was decided, so the iteration was certain to happen
        self.gap: int | None = None  # between the two sides of that test
        self.is_controlled_by_input = False
        self.counts_iterations = False
        self.may_have_left = False
        # Per counted test that comes after other work: its bound, and the last iteration.
        self.late_bounds: list[tuple[Term, Term | None]] = []
        self.terminators: list[Term] = []  # those of the bounds that the end of a string sets

    def run(self, peeled_from: PathCondition | None = None, is_uncounted: bool = False) -> None:
        memory = self.executor.memory
        outer = self.executor.watcher, memory.position.iteration, memory.position.running_iterations
        self.executor.watcher, memory.position.iteration = self, memory.position.steps
        memory.position.running_iterations = {
            **memory.position.running_iterations,
            memory.position.iteration: peeled_from,
        }
        if is_uncounted:
            memory.journal.uncounted.add(memory.position.iteration)
        self.executor.run_schedule(self.loop.schedule)
        self.executor.watcher, memory.position.iteration, memory.position.running_iterations = outer

    def test(self, stays: Term) -> None:
        memory = self.executor.memory
        memory.journal.loop_tests.add(stays)
        if self.loop.is_strided:
            memory.journal.strided_tests.add(logic.relation_of(stays))
        if self.loop.is_uneven:
            memory.journal.uneven_tests.add(logic.relation_of(stays))
        source = taint.input_that_decides(memory, stays)
        self.is_controlled_by_input |= bool(stays.sources & terms.UNTRUSTED or source)
        if self.counter is not None:
            if source is not None:
                memory.journal.input_driven.setdefault(self.counter, source)
            self.counts_iterations |= bool(stays.symbols & self.counter.symbols)
            self._bound_counter(memory, stays, self.counter)
            self._bound_by_terminator(memory, stays, self.counter)
        elif memory.state.path.decide(stays) is None:
            self.may_have_left = True
        elif not self.is_counted and memory.state.path.decide(stays):
            compared = self.executor.locals.compared
            gap = arithmetic.subtract(compared[1], compared[2]) if compared else ZERO
            self.gap = gap.low if gap.low == gap.high else None
            self.is_counted = stays is terms.TRUE or bool(stays.sources & terms.ADDRESS)

    def _bound_counter(self, memory: Memory, stays: Term, counter: Term) -> None:
        """The iteration before this one passed the test too, which says which is the last."""
        relation = logic.relation_of(stays)
        if relation.op not in (terms.AT_MOST, terms.EQUALS) or stays.op == terms.EQUALS:
            return
        excess = plus(relation.arguments[0], -relation.value)
        is_inequality, compared = relation.op == terms.EQUALS, self.executor.locals.compared
        # At the end of a range, `n != 0` has become `n < 0`.
        if compared and compared[0].operator in ("eq", "ne") and not is_inequality:
            is_inequality = stays is logic.compare("ne", compared[1], compared[2])
            excess = arithmetic.subtract(compared[1], compared[2]) if is_inequality else excess
        if (count := _countdown(memory, stays, counter)) is not None:
            is_inequality, excess = True, count
        slope = arithmetic.coefficient_of(excess, counter)
        if is_inequality:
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
        if self._ends_the_iteration():
            self.late_bounds.append((bound, last and plus(last, 1)))
        elif counter in memory.journal.input_driven:
            self.late_bounds.append((bound, None))
        memory.assume(bound)
        if last is not None:
            memory.journal.last_iterations.setdefault(counter, last)

    def _bound_by_terminator(self, memory: Memory, stays: Term, counter: Term) -> None:
        """A loop that a zero character ends has not passed the end of its string."""
        if self.executor.locals.character is None:
            return
        value, pointer = self.executor.locals.character
        if not stays.symbols & value.symbols:
            return
        texts = [
            (condition, obj, offset)
            for condition, obj, offset, _ in memory.targets(pointer)
            if obj is not None and (obj.extent or obj.lengths)
            if arithmetic.subtract(offset, counter).symbols < counter.symbols
        ]
        at_zero = memory.state.path.assume(logic.is_zero(value)) if texts else None
        if at_zero is not None and at_zero.decide(stays) is False:
            for condition, obj, offset in texts:
                self._bound_by_end(memory, condition, obj, offset, value)

    def _bound_by_end(
        self, memory: Memory, condition: Term, obj: MemoryObject, offset: Term, value: Term
    ) -> None:
        """`value` was read at `offset`, where `condition` makes `obj` the text."""
        assert self.counter is not None
        counter, start = self.counter, arithmetic.subtract(offset, self.counter)
        if obj.extent is None:  # the caller's text, which the function has measured
            end = end_of_string(memory.state.contents(obj), ZERO, 1)
            if end.symbols & ~obj.lengths or memory.state.path.decide(condition) is not True:
                return
            last = plus(arithmetic.subtract(end, start), -1)
            memory.journal.last_iterations.setdefault(counter, last)
        elif value.op == terms.SYMBOL and value.sources & _UNSEEN:
            end = plus(obj.extent, -1)
        else:
            end = end_of_string(memory.state.contents(obj), start, 1)
        bound = logic.either(logic.negate(condition), logic.at_most(offset, end))
        self.late_bounds.append((bound, None))
        self.terminators.append(bound)

    def _ends_the_iteration(self) -> bool:
        """As in `do ... while`, and in every loop that an optimizer has rotated."""
        active = self.executor.active
        successors = active.graph.successors
        following = next(b for b in successors[active.block] if b in self.loop.blocks)
        return following == self.loop.header or (
            successors[following] == [self.loop.header]
            and all(map(_cannot_fail, active.body.blocks[following].instructions))
        )


def _countdown(memory: Memory, stays: Term, counter: Term) -> Term | None:
    """The `n` of an unsigned `while (--n)` that meets zero before it could wrap."""
    relation = logic.relation_of(stays)
    wrapped = relation.arguments[0]
    if wrapped.op != terms.WRAP or wrapped.low or stays is not logic.truth(wrapped):
        return None
    count = wrapped.arguments[0]
    first = add(count, counter)
    starts_above = not first.symbols & counter.symbols and memory.bounds(first)[0] >= 0
    return count if starts_above else None


def _cannot_fail(step: ir.Instruction) -> bool:
    if type(step) is ir.Binary:
        return step.wraps and step.operator in ("add", "sub", "mul")
    return type(step) in (ir.Copy, ir.Undefine) or (type(step) is ir.Offset and not step.count)
