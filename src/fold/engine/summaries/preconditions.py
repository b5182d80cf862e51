"""The checks that a function leaves to its callers, since they depend on its arguments."""

from typing import Final, NamedTuple, final

from fold.engine import events, limits
from fold.engine.events import Event
from fold.engine.memory.contents import Loaded
from fold.engine.memory.store import Memory
from fold.engine.symbolic import terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Site

PLAIN_OPAQUE: Final = terms.UNKNOWN | terms.IMPRECISE | terms.COUNTER
# The kinds that are frequent come after the others.
_COMMON: Final = dict.fromkeys((events.ACCESS, events.VALUE), 1) | dict.fromkeys(
    (events.ARITHMETIC, events.CHECKED, events.NARROW, events.SIZE, events.STRING), 2
)


class Pending(NamedTuple):
    """An event that a caller may have to answer for."""

    event: Event
    path: PathCondition
    site: Site


@final
class PreconditionLog:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.pending: dict[tuple[str, tuple[Term, ...]], Pending] = {}
        for kind in events.PRECONDITIONS:
            memory.events.listen(kind, self._record)

    def _record(self, event: Event) -> None:
        origin = event.terms[0].sources | event.terms[-1].sources
        if origin & terms.UNTRUSTED and self._rests_on_caller(event):
            origin |= terms.CALLER_MEMORY
        if not origin & terms.FROM_CALLER or origin & PLAIN_OPAQUE:
            return
        key = event.kind, event.terms
        if key not in self.pending:
            self.pending[key] = Pending(event, self.memory.state.path, self.memory.position.site)

    def _rests_on_caller(self, event: Event) -> bool:
        """Whether believed input in it is the caller's memory, which the caller may know."""
        labelled = self.memory.journal.labelled
        inputs = terms.symbols_from(event.terms[0], terms.UNTRUSTED) if labelled else []
        return any(it in labelled and labelled[it][0] & terms.FROM_CALLER for it in inputs)

    def chosen(self) -> list[Pending]:
        """Those nearest to the arguments come first.

        Of the accesses through one pointer, the first and the two outermost stand for the others.
        """
        groups: dict[object, list[Pending]] = {}
        for pending in self.pending.values():
            event = pending.event
            subject = event.terms[0]
            key: object = event.kind, event.terms
            if event.kind == events.ACCESS and event.terms[1].op == terms.CONSTANT:
                key = subject.arguments if subject.op == terms.SUM else (subject,)
            groups.setdefault(key, []).append(pending)
        ranked = [(_priority(group[0]), group[0]) for group in groups.values()]
        for group in (group for group in groups.values() if len(group) > 1):
            outermost = min(group, key=_start), max(group, key=_end)
            rank = _priority(group[0])[0] + 1
            ranked += [
                ((rank, it.path.length), it)
                for it in dict.fromkeys(outermost)
                if it is not group[0] and (_start(it) < 0 or it is outermost[1])
            ]
        return limits.PRECONDITIONS.cut([it for _, it in sorted(ranked, key=lambda it: it[0])])


def _start(access: Pending) -> int:
    pointer = access.event.terms[0]
    return pointer.value if pointer.op == terms.SUM else 0


def _end(access: Pending) -> int:
    return _start(access) + access.event.terms[1].value


def distance(term: Term) -> int:
    """How many loads lie between the arguments and this value."""
    farthest = 0
    for symbol in terms.symbols_in(term.symbols):
        if type(symbol.info) is Loaded:
            farthest = max(farthest, 1 + distance(symbol.info.base))
    return farthest


def _priority(pending: Pending) -> tuple[int, int]:
    event = pending.event
    if event.kind in _COMMON:
        return _COMMON[event.kind] + distance(event.terms[0]), pending.path.length
    return 0, pending.path.length
