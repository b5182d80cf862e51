"""The state at one point of the program, for all the paths that reach it."""

import itertools
from typing import final

from fold.engine import logic, paths
from fold.engine.contents import Contents, Joined
from fold.engine.objects import MemoryObject
from fold.engine.paths import Path
from fold.engine.terms import ZERO, Term


class PathEnded(Exception):
    """No execution continues from here."""


@final
class State:
    __slots__ = ("escaped", "memory", "path", "registers", "released")

    def __init__(
        self,
        path: Path,
        registers: list[Term],
        memory: dict[MemoryObject, Contents],
        released: dict[MemoryObject, Term],
        escaped: dict[MemoryObject, Term],
    ) -> None:
        self.path = path
        self.registers = registers  # constants follow in reverse, so any operand is an index
        self.memory = memory
        self.released = released  # zero while alive, else a mark that says where it ended
        # What code out of sight can reach, with the condition that it may have taken it over.
        self.escaped = escaped

    def fork(self, path: Path) -> "State":
        return State(
            path, self.registers[:], self.memory.copy(), self.released.copy(), self.escaped.copy()
        )

    def contents(self, owner: MemoryObject) -> Contents:
        return self.memory.get(owner) or owner.initial


def merge(states: list[State], live: list[int]) -> State:
    """Join the nearest relatives first, so that complementary guards meet and cancel."""
    if len(states) == 2:
        return _merge_pair(states[0], states[1], live)
    states = states[:]
    kinship = [a.path.fork_from(b.path).length for a, b in itertools.pairwise(states)]
    while kinship:
        index = kinship.index(max(kinship))
        states[index : index + 2] = [_merge_pair(states[index], states[index + 1], live)]
        del kinship[index]
    return states[0]


def _merge_pair(first: State, second: State, live: list[int]) -> State:
    """Reuses `first`."""
    first.path, selector = paths.join(first.path, second.path)
    mine, theirs = first.registers, second.registers
    for register in live:
        if mine[register] is not theirs[register]:
            mine[register] = logic.merged(selector, mine[register], theirs[register])
    if first.memory != second.memory:
        for owner in first.memory | second.memory:
            left, right = first.contents(owner), second.contents(owner)
            if left is not right:
                first.memory[owner] = Joined(selector, left, right)
    for ours, others in ((first.released, second.released), (first.escaped, second.escaped)):
        if ours != others:
            for owner in ours | others:
                ours[owner] = logic.choose(selector, ours.get(owner, ZERO), others.get(owner, ZERO))
    return first
