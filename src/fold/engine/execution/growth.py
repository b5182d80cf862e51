"""Positions that a loop over input moves on by as much as the input says."""

from typing import Final, NamedTuple

from fold.engine.execution.iterations import Iteration
from fold.engine.memory import taint
from fold.engine.memory.store import Memory
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import split_first_choice
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Provenance

_MOST_WAYS: Final = 24
_LONGEST_STRIDE: Final = 64
_FARTHEST: Final = 1 << 32


class Growth(NamedTuple):
    source: Provenance
    most: Term | None  # how far it has moved by the last iteration, if that is known


def growth_of(
    memory: Memory,
    old: Term,
    new: Term,
    back: PathCondition,
    entry: PathCondition,
    iteration: Iteration,
) -> Growth | None:
    """As of `n` in `if (*in != ' ') out[n++] = *in;`, where nothing tests `n`."""
    journal, counter = memory.journal, iteration.counter
    if counter is None or not (new.sources & terms.UNTRUSTED or iteration.is_controlled_by_input):
        return None
    ways = _ways(arithmetic.unwrapped(new, 32), arithmetic.unwrapped(old, 32))
    stride = max((it for _, it in ways), default=0)
    own = terms.mask_of(it for it in terms.symbols_in(old.symbols) if it.number >= counter.number)
    sources = [taint.input_that_decides(memory, way, own) for way, step in ways if step > 0]
    if not 0 < stride <= _LONGEST_STRIDE or None in sources:
        return None
    # A position that is tested has a limit, which only the widened value respects.
    floors = {logic.relation_of(test(old)) for test in (logic.at_most_zero, logic.is_zero)}
    for decision in journal.decisions[iteration.moment :]:
        if decision.condition.symbols & own and logic.relation_of(decision.condition) not in floors:
            return None
    last = journal.last_iterations.get(counter)
    stays = [it for it in back.literals(entry) if last is None or not it.symbols & last.symbols]
    if any(
        it.sources & terms.OPAQUE and not taint.input_that_decides(memory, it, own) for it in stays
    ):
        return None
    assert sources[0] is not None
    return Growth(sources[0], last and arithmetic.scale(last, stride))


def _ways(new: Term, old: Term) -> list[tuple[Term, int]]:
    """Each step that it may take, with its condition. A fresh start counts as none."""
    found, pending = [], [(terms.TRUE, new)]
    for condition, value in pending:
        step = arithmetic.subtract(arithmetic.unwrapped(value, 32), old)
        if step.low == step.high or value.low == value.high:
            found.append((condition, step.low if step.low == step.high else 0))
            continue
        choices = split_first_choice(arithmetic.unwrapped(value, 32))
        if not choices or len(pending) > _MOST_WAYS:
            return []
        pending += [(logic.both(condition, side), arm) for side, arm in choices]
    return found


def grown(memory: Memory, start: Term, growth: Growth) -> Term:
    """It has a counter of its own, which input drives."""
    counter = terms.symbol(0, _FARTHEST, terms.COUNTER)
    memory.journal.input_driven[counter] = growth.source
    memory.journal.grown |= counter.symbols
    if growth.most is not None:
        memory.journal.last_iterations[counter] = growth.most
    return arithmetic.add(start, counter)
