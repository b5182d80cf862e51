"""Runs the blocks of a body in order, each once for all the paths that reach it.

The executor and the proofs both build on this. They differ in their states and their loops.
"""

from typing import Final, Generic, TypeVar, final

from fold.engine.symbolic.merging import Mergeable, PathEnded, merge
from fold.engine.symbolic.terms import Term
from fold.ir.cfg import Graph, Loop

_MOST_COPIED: Final = 1500  # registers; in a larger body a waiting state keeps only the live ones

_State = TypeVar("_State", bound=Mergeable)


@final
class Activation(Generic[_State]):
    """One execution of one body: the states that wait at its blocks, and those that have left."""

    def __init__(self, graph: Graph, depth: int, may_compact: bool = False) -> None:
        self.graph = graph
        self.body = graph.body
        self.depth = depth
        self.block = 0
        self.pending: dict[int, list[_State]] = {}
        self.returns: list[_State] = []  # each with its result as its only register
        self.throws: list[_State] = []
        self.is_compact = may_compact and len(self.body.names) > _MOST_COPIED
        self._registers: list[Term] = []  # of a compact one, for the block that runs

    def send(self, block: int, state: _State) -> None:
        if self.is_compact:
            self._registers = self._registers or state.registers[:]
            state.registers = [state.registers[it] for it in self.graph.live_in(block)]
        waiting = self.pending.get(block)
        if waiting is None:
            self.pending[block] = [state]
        else:
            waiting.append(state)

    def take(self, block: int, live: list[int], is_kept: bool = False) -> _State | None:
        """The states that wait at `block`, merged. Unless `is_kept`, it must run before another."""
        states = self.pending.pop(block, None)
        if not states:
            return None
        if not self.is_compact:
            return states[0] if len(states) == 1 else merge(states, live)
        state = merge(states, list(range(len(live))))
        registers = self._registers[:] if is_kept else self._registers
        for index, register in enumerate(live):
            registers[register] = state.registers[index]
        state.registers = registers
        return state


class Driver(Generic[_State]):
    def __init__(self) -> None:
        self.activations: list[Activation[_State]] = []

    @property
    def active(self) -> Activation[_State]:
        return self.activations[-1]

    def drive(self, activation: Activation[_State], start: _State) -> None:
        self.activations.append(activation)
        activation.send(0, start)
        self.run_schedule(activation.graph.schedule)
        self.activations.pop()

    def run_schedule(self, schedule: list[int | Loop]) -> None:
        active = self.active
        for item in schedule:
            if isinstance(item, int):
                if item in active.pending:
                    self._run_block(active, item)
            elif not item.blocks.isdisjoint(active.pending):
                self.run_loop(item)

    def _run_block(self, active: Activation[_State], index: int) -> None:
        arrivals = len(active.pending[index])
        is_joined = arrivals > 1 or active.is_compact
        state = active.take(index, self.live(index) if is_joined else [])
        if state is not None:
            active.block = index
            try:
                self.execute(index, state, arrivals)
            except PathEnded:
                return

    def live(self, block: int) -> list[int]:
        """The registers that a merge must keep."""
        return self.active.graph.live_in(block)

    def execute(self, index: int, state: _State, arrivals: int) -> None:
        """Run the block, and send the state on to its successors."""
        raise NotImplementedError

    def run_loop(self, loop: Loop) -> None:
        raise NotImplementedError
