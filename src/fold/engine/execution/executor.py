"""Control flow: calls of a body, branches and returns. It is given its loop and call handlers."""

from collections.abc import Callable
from typing import Any, Protocol, final

from fold.engine import events, limits
from fold.engine.execution.driver import Activation, Driver
from fold.engine.execution.instructions import Instructions
from fold.engine.memory.contents import fresh
from fold.engine.memory.journal import Decision
from fold.engine.memory.locals import Locals
from fold.engine.memory.state import State
from fold.engine.memory.store import Memory
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import ONE, ZERO, Term, constant
from fold.engine.trace import Frame
from fold.ir import instructions as ir
from fold.ir.cfg import Graph, Loop
from fold.ir.flatten import flattened
from fold.ir.printer import condition_text
from fold.ir.program import Function
from fold.ir.types import scalar


class IterationWatcher(Protocol):
    loop: Loop

    def test(self, stays: Term) -> None:
        """A test that runs on every iteration is about to branch."""


@final
class Executor(Driver[State]):
    def __init__(
        self,
        memory: Memory,
        graphs: dict[str, Graph],
        step_limit: int,
        on_loop: Callable[["Executor", Loop], None],
        on_call: Callable[["Executor", ir.Call], None],
    ) -> None:
        super().__init__()
        self.memory = memory
        self.instructions = Instructions(memory)
        self.instructions.locals = Locals(memory, memory.position.root.body, [])
        self.watcher: IterationWatcher | None = None  # of the running function's innermost loop
        self._step_limit = step_limit
        self._graphs = graphs
        self._on_loop = on_loop
        self._handlers: dict[type, Callable[[Any], None]] = {
            ir.Call: lambda call: on_call(self, call),
            ir.Jump: self._jump,
            ir.Branch: self._branch,
            ir.Switch: self._switch,
            ir.Return: self._return,
            ir.Unwind: lambda _: self.active.throws.append(memory.state),
            ir.Unreachable: lambda _: None,
        }
        self._handlers.update(self.instructions.handlers)

    def close(self) -> None:
        """Break the cycles that would keep every state alive until the collector runs."""
        self._handlers.clear()
        self.instructions.handlers.clear()
        self.memory.events.close()
        self.memory.statics.close()

    @property
    def locals(self) -> Locals:
        return self.instructions.locals

    @property
    def work(self) -> int:
        """Steps are not all alike: those over large terms cost more."""
        return self.memory.position.steps + terms.counted() // 4

    def run(self, frame: Frame, arguments: list[Term], types: list[str]) -> Activation[State]:
        """Execute a function from the present state. The states that leave it are returned."""
        memory, position, graph = self.memory, self.memory.position, self._graph(frame.function)
        body, count = graph.body, len(graph.body.parameters)
        outer = position.frame, position.at, self.locals, self.watcher
        own = Locals(memory, body, list(zip(arguments, types, strict=False))[count:])
        position.frame, position.at, self.instructions.locals, self.watcher = frame, 0, own, None
        pool = [self._constant(value) for value in body.constants]
        received = arguments[:count]
        received += [
            fresh(scalar(p.type), terms.IMPRECISE) for p in body.parameters[len(received) :]
        ]
        memory.state.registers = received + [ZERO] * (len(body.names) - count) + pool[::-1]
        active: Activation[State] = Activation(graph, frame.depth, may_compact=True)
        self.drive(active, memory.state)
        frame.is_running = False
        for state in (*active.returns, *active.throws):
            for slot in own.slots:
                state.layers.pop(slot, None)
                state.released.pop(slot, None)
        position.frame, position.at, self.instructions.locals, self.watcher = outer
        return active

    def _graph(self, function: Function) -> Graph:
        graph = self._graphs.get(function.symbol)
        if graph is None:
            body = flattened(function.body, limits.LOOP_NESTING.value)
            graph = self._graphs[function.symbol] = Graph(body)
        if len(graph.body.blocks) > len(function.body.blocks):
            limits.LOOP_NESTING.hit()
        return graph

    def _constant(self, value: ir.Constant) -> Term:
        if type(value) is not ir.SlotAddress:
            return self.memory.statics.constant(value)
        slot = self.locals.body.slots[value.slot]
        return self.locals.allocate(slot.name, constant(slot.size)).base

    def run_loop(self, loop: Loop) -> None:
        self._on_loop(self, loop)

    def header_state(self, loop: Loop) -> State | None:
        """Takes the states that wait at the loop's header."""
        return self.active.take(loop.header, self.live(loop.header), is_kept=True)

    def execute(self, index: int, state: State, arrivals: int) -> None:
        position, handlers, block = (
            self.memory.position,
            self._handlers,
            self.active.body.blocks[index],
        )
        self.memory.state = state
        if not position.frame.depth:
            self.instructions.holdings.block = index
        position.steps += len(block.instructions) + arrivals
        if self.work > self._step_limit:
            raise limits.OutOfSteps
        for instruction in block.instructions:
            position.at = instruction.at
            handlers[type(instruction)](instruction)
        position.at = block.terminator.at
        handlers[type(block.terminator)](block.terminator)

    def _send_copy(self, block: int, state: State, path: PathCondition) -> None:
        active = self.active
        active.send(block, state.fork(path, state.registers if active.is_compact else None))

    def _jump(self, jump: ir.Jump) -> None:
        active, holdings = self.active, self.instructions.holdings
        if holdings.is_active and len(active.graph.predecessors[jump.target]) > 1:
            holdings.at_jump(active.graph, jump.target, self.memory.state.path)
        active.send(jump.target, self.memory.state)

    def _branch(self, branch: ir.Branch) -> None:
        memory, active = self.memory, self.active
        condition = logic.truth(memory.state.registers[branch.condition])
        if self.watcher is not None and active.block in self.watcher.loop.tests:
            stays = branch.if_true in self.watcher.loop.blocks
            self.watcher.test(condition if stays else logic.negate(condition))
        state = memory.state
        before = state.path
        taken, other = before.branch(condition), before.branch(logic.negate(condition))
        if taken is not None and other is not None:
            memory.journal.decisions.append(
                Decision(condition, before, memory.position.site, self._text(branch))
            )
            holdings = self.instructions.holdings
            if state.held and holdings.is_active:
                sides = {branch.if_true: condition, branch.if_false: logic.negate(condition)}
                holdings.at_branch(active.graph, condition, sides)
            if self.watcher is not None and holdings.is_active:
                # All iterations meet where they leave the loop.
                for target, path in ((branch.if_true, taken), (branch.if_false, other)):
                    if target not in self.watcher.loop.blocks:
                        holdings.at_jump(active.graph, target, path)
            self._send_copy(branch.if_true, state, taken)
            state.path = other
            active.send(branch.if_false, state)
        elif taken is not None or other is not None:
            active.send(branch.if_true if taken else branch.if_false, state)

    def _text(self, branch: ir.Branch) -> str:
        compared = self.locals.compared
        return condition_text(self.active.body, branch, compared[0] if compared else None)

    def _switch(self, switch: ir.Switch) -> None:
        memory, active = self.memory, self.active
        state: State = memory.state
        value = state.path.simplify(state.registers[switch.value])
        ranges: dict[int, list[tuple[int, int]]] = {}
        for low, high, target in switch.cases:
            ranges.setdefault(target, []).append((low, high))
        name = self.locals.name(switch.value)
        last = next(reversed(ranges), None)
        for target, bounds in ranges.items():
            condition = logic.any_of([_within(value, low, high) for low, high in bounds])
            if target == last and switch.exhaustive and value.sources & terms.OPAQUE:
                memory.assume(condition)  # an enumeration holds one of its enumerators
            before = state.path
            taken, other = before.branch(condition), before.branch(logic.negate(condition))
            if other is None:
                active.send(target, state)
                return
            if taken is not None:
                text = f"{name} == {bounds[0][0]}" if name and len(bounds) == 1 else ""
                memory.journal.decisions.append(
                    Decision(condition, before, memory.position.site, text)
                )
                self._send_copy(target, state, taken)
                state.path = other
        active.send(switch.default, state)

    def _return(self, step: ir.Return) -> None:
        memory, active = self.memory, self.active
        result = ONE
        if step.values:
            result = self.instructions.operand(step.values[0])
            if result.op == terms.MARK and step.values[0] < 0:
                result.info.message = "returns null" if result.is_pointer else "returns zero"
                result = result if active.body.result != "u1" else ZERO
        elif active.body.result:
            result = fresh(scalar(active.body.result), terms.IMPRECISE)
        if not memory.position.frame.depth:
            self.instructions.holdings.give_up(result)
            memory.events.emit(events.RETURN, (result,) if step.values else ())
        memory.state.registers = [result]
        active.returns.append(memory.state)


def _within(value: Term, low: int, high: int) -> Term:
    if low == high:
        return logic.is_zero(plus(value, -low))
    return logic.both(logic.at_most(constant(low), value), logic.at_most(value, constant(high)))
