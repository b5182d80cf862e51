"""The lifetimes of blocks, streams and descriptors."""

from typing import final

from fold.engine import limits
from fold.engine.memory import objects
from fold.engine.memory.contents import read_at
from fold.engine.memory.journal import Drop
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.store import Memory, reader
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import FALSE, TRUE, ZERO, Term, constant
from fold.engine.trace import Provenance


def release(memory: Memory, obj: MemoryObject, source: Provenance, condition: Term = TRUE) -> None:
    state = memory.state
    before = state.released.get(obj, ZERO)
    inside = (
        state.path.relative_to(memory.position.call_path) if memory.position.call_path else TRUE
    )
    decided = logic.both(inside, condition if source.site.inner else TRUE)
    source.is_sometimes = any(
        not value.is_pointer and value.sources & terms.OPAQUE
        for value in terms.symbols_in(decided.symbols & ~(source.pointer or ZERO).symbols)
    )
    state.released[obj] = logic.choose(condition, terms.mark(1, 0, source), before)
    for part in obj.parts:
        state.released[part] = state.released[obj]
    obj.released_in_iteration = memory.position.iteration
    for hidden in obj.stands_for:
        memory.escape(hidden)
    obj.kept_by_callee |= memory.position.frame.depth > 0 or bool(source.site.inner)
    contents = state.contents(obj)
    for offset in obj.pointer_offsets:
        where = read_at(offset, memory.pointer)
        is_variable = obj.kind == objects.STACK and obj.extent is constant(where.kind.size)
        memory.journal.drops.append(
            Drop(reader(contents, where), state.path, memory.position.site, is_variable)
        )


@final
class Reach:
    """Per object, the condition that the caller can still reach it."""

    def __init__(self, memory: Memory, results: tuple[Term, ...]) -> None:
        self.held: dict[MemoryObject, Term] = {}
        self._memory = memory
        self._visits = 0
        self._followed: set[tuple[Term, Term]] = set()
        for result in results:
            self._follow(result, TRUE)
        for obj in memory.state.layers:
            if not obj.is_new:
                self._enter(obj, TRUE)
        for obj, escaped in memory.state.escaped.items():
            self._enter(obj, escaped)

    def _follow(self, pointer: Term, reached: Term, is_hidden: bool = False) -> None:
        is_known = is_hidden or pointer.sources & terms.ADDRESS
        if is_known and (pointer, reached) not in self._followed:
            self._followed.add((pointer, reached))
            for condition, obj, _, _ in self._memory.objects.all_targets(pointer):
                if obj is not None:
                    self._enter(obj, logic.both(reached, condition))
                    for hidden in obj.stands_for:
                        self._follow(hidden, reached, is_hidden=True)

    def _enter(self, obj: MemoryObject, reached: Term) -> None:
        self._visits += 1
        state, before = self._memory.state, self.held.get(obj, FALSE)
        reached = TRUE if limits.REACH_VISITS.is_reached_by(self._visits) else reached
        now = self.held[obj] = logic.either(before, reached)
        if now is not before:
            alive = logic.both(now, logic.is_zero(state.released.get(obj, ZERO)))
            for offset in obj.pointer_offsets:
                cell = read_at(offset, self._memory.pointer)
                self._follow(state.contents(obj).read(cell), alive)
