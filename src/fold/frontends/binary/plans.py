"""Whether gadgets can be put in an order that sets the argument registers independently."""

import heapq
from collections.abc import Iterable
from typing import Final

from fold.frontends.binary.gadgets import Effect, Gadget

_MOST_STATES: Final = 4000
_LONGEST_PLAN: Final = 12
_LARGEST_MOVE: Final = 1024


def _is_usable(effect: Effect) -> bool:
    """It reads only its own part of the stack, and leaves the next part to the next gadget."""
    move, onward = effect.stack_move, effect.continues_at
    if not effect.is_clean or move is None or not 0 <= move <= _LARGEST_MOVE or onward is None:
        return False
    return isinstance(onward, str) or onward < move


def _after(effect: Effect, controlled: frozenset[str], wanted: list[str]) -> frozenset[str] | None:
    """The registers that then hold values of their own: no source may be used twice."""
    onward, move = effect.continues_at, effect.stack_move or 0
    if isinstance(onward, str) and onward not in controlled:
        return None
    sources: dict[str, str | int | None] = {name: name for name in controlled} | dict(
        effect.changes
    )
    used, found = {onward}, set()
    for name in sorted(sources, key=lambda name: (name not in wanted, name)):
        source = sources[name]
        is_free = source in controlled or (isinstance(source, int) and source < move)
        if is_free and source not in used:
            used.add(source)
            found.add(name)
    return frozenset(found)


def plan(gadgets: Iterable[Gadget], wanted: list[str]) -> list[Gadget] | None:
    """It starts with control of the stack alone, as after an overwritten return address."""
    usable: dict[Effect, Gadget] = {}
    for gadget in sorted(gadgets, key=lambda gadget: (len(gadget.text), gadget.address)):
        if _is_usable(gadget.effect):
            usable.setdefault(gadget.effect, gadget)
    useful = set(wanted) | {e.continues_at for e in usable if isinstance(e.continues_at, str)}
    for _ in range(_LONGEST_PLAN):
        useful |= {
            s for e in usable for name, s in e.changes if name in useful and isinstance(s, str)
        }
    nothing: frozenset[str] = frozenset()
    chains: dict[frozenset[str], list[Gadget]] = {nothing: []}
    pending = [(len(wanted), 0, 0, nothing)]
    while pending and len(chains) <= _MOST_STATES:
        missing, length, _, controlled = heapq.heappop(pending)
        if not missing:
            return chains[controlled]
        for effect, gadget in usable.items() if length < _LONGEST_PLAN else ():
            found = _after(effect, controlled, wanted)
            if found is not None and (found := found & useful) not in chains:
                chains[found] = [*chains[controlled], gadget]
                heapq.heappush(pending, (len(set(wanted) - found), length + 1, len(chains), found))
    return None
