"""States that stand for many paths, and how they are merged at a join."""

from typing import Any, TypeVar

from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import Term


class PathEnded(Exception):
    """No execution continues from here."""


class Mergeable:
    def __init__(self, path: PathCondition, registers: list[Term]) -> None:
        self.path = path
        self.registers = registers  # constants follow in reverse, so any operand is an index

    def absorb(self, other: Any, live: list[int]) -> None:
        """Become the state that stands for the paths of both."""
        raise NotImplementedError


_State = TypeVar("_State", bound=Mergeable)


def merge(states: list[_State], live: list[int]) -> _State:
    """The join of the states. Nearest relatives go first, so that opposite conditions cancel."""
    if len(states) == 2:
        states[0].absorb(states[1], live)
        return states[0]
    merged, kinships = states[:1], list[int]()
    for index in range(1, len(states) + 1):
        is_last = index == len(states)
        kinship = -1 if is_last else merged[-1].path.fork_from(states[index].path).length
        while kinships and kinships[-1] >= kinship:
            kinships.pop()
            second = merged.pop()
            merged[-1].absorb(second, live)
        if not is_last:
            merged.append(states[index])
            kinships.append(kinship)
    return merged[0]
