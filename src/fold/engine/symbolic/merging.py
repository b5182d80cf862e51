"""States that stand for many paths, and how they are merged at a join."""

from typing import Any, Final, TypeVar

from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import Term

_WIDEST_JOIN: Final = 512  # states, as the actions of a generated parser give
_GROUP: Final = 64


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
    if len(states) > _WIDEST_JOIN:
        # Each join wraps all that the states before it have made, which grows with their square.
        starts = range(0, len(states), _GROUP)
        return merge([merge(states[it : it + _GROUP], live) for it in starts], live)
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
