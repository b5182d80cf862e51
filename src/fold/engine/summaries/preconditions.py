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
        if not origin & terms.FROM_CALLER or origin & PLAIN_OPAQUE:
            return
        key = event.kind, event.terms
        if key not in self.pending:
            self.pending[key] = Pending(event, self.memory.state.path, self.memory.position.site)

    def chosen(self) -> list[Pending]:
        """Those nearest to the arguments come first; an access stands for the smaller ones."""
        chosen: dict[object, Pending] = {}
        for pending in self.pending.values():
            event = pending.event
            subject = event.terms[0]
            key: object = event.kind, event.terms
            if event.kind == events.ACCESS and event.terms[1].op == terms.CONSTANT:
                key = subject.arguments if subject.op == terms.SUM else (subject,)
            chosen.setdefault(key, pending)
        return limits.PRECONDITIONS.cut(sorted(chosen.values(), key=_priority))


def distance(term: Term) -> int:
    """How many loads lie between the arguments and this value."""
    loads = [s.info for s in terms.symbols_in(term.symbols) if type(s.info) is Loaded]
    return max((1 + distance(load.base) for load in loads), default=0)


def _priority(pending: Pending) -> tuple[int, int]:
    event = pending.event
    is_rare = event.kind not in (events.ACCESS, events.VALUE)
    return 0 if is_rare else 1 + distance(event.terms[0]), pending.path.length
