"""The state at one point of the program, for all the paths that reach it."""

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

    def fork(self, path: Path, registers: list[Term] | None = None) -> "State":
        return State(
            path,
            registers or self.registers[:],
            self.memory.copy(),
            self.released.copy(),
            self.escaped.copy(),
        )

    def contents(self, owner: MemoryObject) -> Contents:
        return self.memory.get(owner) or owner.initial


def merge(states: list[State], live: list[int]) -> State:
    """Join the nearest relatives first, so that complementary guards meet and cancel."""
    if len(states) == 2:
        return _merge_pair(states[0], states[1], live)
    merged, kinships = states[:1], list[int]()
    for index in range(1, len(states) + 1):
        is_last = index == len(states)
        kinship = -1 if is_last else merged[-1].path.fork_from(states[index].path).length
        while kinships and kinships[-1] >= kinship:
            kinships.pop()
            second = merged.pop()
            _merge_pair(merged[-1], second, live)
        if not is_last:
            merged.append(states[index])
            kinships.append(kinship)
    return merged[0]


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
