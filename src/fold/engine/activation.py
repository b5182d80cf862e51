"""The bookkeeping of one execution of one body."""

from typing import Protocol, final

from fold.engine.objects import MemoryObject
from fold.engine.state import State
from fold.engine.terms import Term
from fold.ir import instructions as ir
from fold.ir.cfg import Graph, Loop
from fold.ir.program import Body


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

    def send(self, block: int, state: State) -> None:
        waiting = self.pending.get(block)
        if waiting is None:
            self.pending[block] = [state]
        else:
            waiting.append(state)

    def name(self, operand: int) -> str:
        return self.body.name_of(operand)

    def symbol(self, operand: int) -> str:
        return self.body.global_named(operand) or self.body.function_named(operand)
