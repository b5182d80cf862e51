"""The bookkeeping of one execution of one body."""

from typing import Final, Protocol, final

from fold.engine.objects import MemoryObject
from fold.engine.paths import Path
from fold.engine.state import State, merge
from fold.engine.terms import Term
from fold.ir import instructions as ir
from fold.ir.cfg import Graph, Loop
from fold.ir.program import Body

_MOST_COPIED: Final = 1500  # registers; in a larger body a waiting state keeps only the live ones


class TurnWatcher(Protocol):
    loop: Loop

    def test(self, stays: Term) -> None:
        """A test that runs on every turn is about to branch."""


@final
class Activation:
    def __init__(self, body: Body, graph: Graph) -> None:
        self.body = body
        self.graph = graph
        self.pending: dict[int, list[State]] = {}
        self.returns: list[State] = []  # each with its result as its only register
        self.throws: list[State] = []
        self.slots: list[MemoryObject] = []
        self.variadic: list[tuple[Term, str]] = []
        self.members: dict[int, str] = {}  # per register, the member or global it was loaded from
        self.block = 0
        self.turn: TurnWatcher | None = None
        self.compared: tuple[ir.Compare, Term, Term] | None = None
        self.character: tuple[Term, Term] | None = None  # the last that a loop read, and where

        self._is_large = len(body.names) > _MOST_COPIED
        self._registers: list[Term] = []  # of a large body, for the block that runs

    def send(self, block: int, state: State) -> None:
        if self._is_large:
            self._registers = self._registers or state.registers[:]
            state.registers = [state.registers[it] for it in self.graph.live_in(block)]
        waiting = self.pending.get(block)
        if waiting is None:
            self.pending[block] = [state]
        else:
            waiting.append(state)

    def send_copy(self, block: int, state: State, path: Path) -> None:
        self.send(block, state.fork(path, state.registers if self._is_large else None))

    def take(self, block: int, is_kept: bool = False) -> State | None:
        """The states that wait at `block`, merged. Unless `is_kept`, it must run before another."""
        states = self.pending.pop(block, None)
        if not states:
            return None
        if not self._is_large:
            return states[0] if len(states) == 1 else merge(states, self.graph.live_in(block))
        live = self.graph.live_in(block)
        state = merge(states, list(range(len(live))))
        registers = self._registers[:] if is_kept else self._registers
        for index, register in enumerate(live):
            registers[register] = state.registers[index]
        state.registers = registers
        return state

    def name(self, operand: int) -> str:
        return self.body.name_of(operand)

    def symbol(self, operand: int) -> str:
        return self.body.global_named(operand) or self.body.function_named(operand)
