"""The state at one point of the program, for all the paths that reach it."""

from typing import final

from fold.engine.memory.contents import Contents, Joined
from fold.engine.memory.objects import MemoryObject
from fold.engine.symbolic import logic, path_conditions
from fold.engine.symbolic.merging import Mergeable
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import ZERO, Term


@final
class State(Mergeable):
    def __init__(
        self,
        path: PathCondition,
        registers: list[Term],
        layers: dict[MemoryObject, Contents],
        released: dict[MemoryObject, Term],
        escaped: dict[MemoryObject, Term],
    ) -> None:
        super().__init__(path, registers)
        self.layers = layers
        self.released = released  # zero while alive, else a mark that says where it ended
        # What code out of sight can reach, with the condition that it may have taken it over.
        self.escaped = escaped
        self.held: dict[
            int, Term
        ] = {}  # per holding, the condition that it is still to be released

    def fork(self, path: PathCondition, registers: list[Term] | None = None) -> "State":
        forked = State(
            path,
            registers or self.registers[:],
            self.layers.copy(),
            self.released.copy(),
            self.escaped.copy(),
        )
        forked.held = self.held  # it is replaced, never changed
        return forked

    def contents(self, obj: MemoryObject) -> Contents:
        return self.layers.get(obj) or obj.initial

    def _join_layers(self, selector: Term, theirs: dict[MemoryObject, Contents]) -> None:
        mine = self.layers
        for obj, left in mine.items():
            right = theirs.get(obj) or obj.initial
            if left is not right:
                mine[obj] = Joined(selector, left, right)
        for obj, right in theirs.items():
            if right is not obj.initial and obj not in mine:
                mine[obj] = Joined(selector, obj.initial, right)

    def absorb(self, other: "State", live: list[int]) -> None:
        own = self.path
        self.path, selector = path_conditions.join(own, other.path)
        mine, theirs = self.registers, other.registers
        for register in live:
            if mine[register] is not theirs[register]:
                first, second = own.simplify(mine[register]), other.path.simplify(theirs[register])
                mine[register] = logic.merged(selector, first, second)
        if self.layers != other.layers:
            self._join_layers(selector, other.layers)
        for ours, others in ((self.released, other.released), (self.escaped, other.escaped)):
            if ours != others:
                for obj in ours | others:
                    ours[obj] = logic.choose(selector, ours.get(obj, ZERO), others.get(obj, ZERO))
        if self.held != other.held:
            self.held = {
                it: logic.choose(selector, self.held.get(it, ZERO), other.held.get(it, ZERO))
                for it in self.held | other.held
            }
