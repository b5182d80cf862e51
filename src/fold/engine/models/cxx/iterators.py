"""Models of iterators: a sequence's is its element's address, and a node's is zero at `end()`."""

from typing import Final, NamedTuple

from fold.engine import events
from fold.engine.models.call import CallModel
from fold.engine.models.cxx.methods import (
    ARRAY_ITERATORS,
    NODE_ITERATORS,
    SEQUENCE_ITERATORS,
    Method,
    rows,
)
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import FALSE, ONE, Term
from fold.engine.trace import Provenance

_RANGE: Final = "range"
_SEARCHED: Final = "searched"
_TESTED: Final = "tested"
_NODES: Final = "nodes"
_DEEPEST_CHOICE: Final = 10


class Search(NamedTuple):
    """What is known of the position that a search gave."""

    last: Term  # which it gives if it finds nothing
    is_missing: Term
    doubt: Provenance | None  # set while the code cannot know that it finds something


class _Test(NamedTuple):
    is_equal: Term
    other: Term
    source: Provenance


def note_range(it: Method, data: Term) -> None:
    it.memory.journal.note((_RANGE, data), (it.this, it.element.size))


def note_search(it: Method, position: Term, search: Search) -> None:
    it.memory.journal.note((_SEARCHED, position), search)


def is_first_look(it: Method, position: Term) -> bool:
    """As `Method.ask`, of the sequence that gave this position."""
    data = it.memory.without_offset(position)
    it.this, it.name = it.memory.journal.notes.get((_RANGE, data), (data,))[0], ""
    return it.ask()


def end_behind(it: Method, position: Term) -> Term | None:
    """The present `end()` of the sequence that gave this position."""
    memory, data = it.memory, it.memory.without_offset(position)
    known: tuple[Term, int] | None = memory.journal.notes.get((_RANGE, data))
    if known is None or memory.load(known[0], memory.pointer) is not data:
        return None
    return arithmetic.add(data, it.word(known[0], 1, it.size_kind), known[1])


def compare(it: Method, left: Term, right: Term) -> Term:
    """Whether two positions are equal."""
    memory, is_equal = it.memory, logic.equal(left, right)
    for position, other in ((left, right), (right, left)):
        search: Search | None = memory.journal.notes.get((_SEARCHED, position))
        if search is not None:
            note_search(it, position, search._replace(doubt=None))
            is_equal = search.is_missing if other is search.last else is_equal
    if not memory.position.frame.depth and memory.state.path.decide(is_equal) is None:
        source = memory.provenance("it is compared with `end()` here")
        for position, other in ((left, right), (right, left)):
            memory.journal.note((_TESTED, position), _Test(is_equal, other, source))
    return is_equal


def require_element(it: Method, position: Term, name: str, use: str, is_node: bool) -> None:
    """An iterator is dereferenced or erased, so it must not be `end()`."""
    memory = it.memory
    search: Search | None = memory.journal.notes.get((_SEARCHED, position))
    test: _Test | None = memory.journal.notes.get((_TESTED, position))
    end = terms.ZERO if is_node else search.last if search else end_behind(it, position)
    is_end, source = FALSE, None
    if is_node and position.leaves & terms.ZERO_LEAF:
        memory.events.emit(events.END, (position,), name, use)
        memory.assume(logic.truth(position))
    elif search is not None and search.doubt is not None:
        is_end, source = search.is_missing, search.doubt
    elif test is not None and (test.other is end or (is_node and not test.other.high)):
        is_end, source = test.is_equal, test.source
    elif end is not None and not is_node and _is_at_or_past(it, position, end):
        is_end, source = terms.TRUE, memory.provenance("it is at the end of its container")
    elif test is None and position.op == terms.ITE:
        is_end, source = _left_loop_at_end(it, position)
    if source is not None and memory.state.path.decide(is_end) is not False:
        at_end = terms.mark(0, terms.ZERO_LEAF, source)
        memory.events.emit(events.END, (logic.choose(is_end, at_end, ONE),), name, use)
        memory.assume(logic.negate(is_end))


def _is_at_or_past(it: Method, position: Term, end: Term) -> bool:
    excess = arithmetic.subtract(position, end)
    return excess.low >= 0 or it.memory.state.path.decide(logic.equal(position, end)) is True


def _left_loop_at_end(it: Method, position: Term) -> tuple[Term, Provenance | None]:
    """After a loop that looks for an element, the positions that it tested are the choices."""
    if position.op != terms.ITE or position.depth > _DEEPEST_CHOICE:
        test: _Test | None = it.memory.journal.notes.get((_TESTED, position))
        is_end_test = test is not None and test.other is end_behind(it, position)
        return (test.is_equal, test.source) if test and is_end_test else (FALSE, None)
    first, second = [_left_loop_at_end(it, arm) for arm in position.arguments[1:]]
    return logic.choose(position.arguments[0], first[0], second[0]), first[1] or second[1]


def erased(it: Method) -> bool:
    """Checks the iterator of `erase(position)`. False for any other `erase`."""
    is_node = it.takes(*NODE_ITERATORS)
    if len(it.shapes) != 1 or not (is_node or it.takes(*SEQUENCE_ITERATORS)):
        return False
    require_element(it, it.word(it.arguments[0], 0), it.spelling(0), "erased", is_node)
    return True


def _advance(it: Method, direction: int) -> Term | bool:
    """Move a sequence's iterator as a pointer. False if the distance is not known."""
    element = it.element
    size = element.target_size if it.owner.name in ARRAY_ITERATORS else element.size
    if size <= 0:
        return False
    old = it.word(it.this, 0)
    is_step = it.call.name.endswith(("++", "--"))
    count = ONE if is_step else it.scalar_argument(0) if it.shapes[0].scalar else None
    if count is None:
        return False
    moved = arithmetic.add(old, count, direction * size)
    if it.call.declaration.returns_aggregate:
        it.set_word(it.result_place, 0, old if is_step else moved)
    if is_step or it.call.name.endswith("="):
        it.set_word(it.this, 0, moved)
    return it.this


def _element(it: Method) -> Term | bool:
    position, is_node = it.word(it.this, 0), it.owner.name in NODE_ITERATORS
    require_element(it, position, it.name, "dereferenced", is_node)
    if not is_node:
        return position
    node = it.memory.state.path.simplify(position)
    return node in it.memory.journal.notes.get(_NODES, ()) and node


def note_node(it: Method, node: Term) -> None:
    """What `find` gave stands for its element, which the container's other methods may change."""
    memory = it.memory
    memory.journal.note(_NODES, (*memory.journal.notes.get(_NODES, ()), node))
    memory.objects.behind(node)
    for obj in memory.objects_of(it.this):
        obj.holds[node] = None


def havoc_nodes(it: Method) -> None:
    it.memory.havoc(it.memory.reachable(it.memory.journal.notes.get(_NODES, ())))


def _moved(it: Method, direction: int) -> bool:
    """`std::next`, `std::prev` and `std::advance`."""
    if len(it.shapes) != 2 or not it.takes(*ARRAY_ITERATORS) or not it.shapes[1].scalar:
        return False
    step = direction * it.shapes[0].target_size
    count = arithmetic.as_offset(it.arguments[1], it.memory.pointer.bits)
    moved = arithmetic.add(it.word(it.arguments[0], 0), count, step)
    it.set_word(it.result_place, 0, moved)  # which is the iterator itself for `advance`
    return True


def _convert(it: Method) -> bool:
    is_iterator = it.takes(*SEQUENCE_ITERATORS, *NODE_ITERATORS)
    if is_iterator:
        it.set_word(it.this, 0, it.word(it.arguments[0], 0))
    return is_iterator


MODELS: Final[dict[str, CallModel]] = {
    **rows(
        " ".join(SEQUENCE_ITERATORS + NODE_ITERATORS),
        {"$": _convert, "operator*, operator->": _element},
    ),
    **rows("std", {"next, advance": lambda it: _moved(it, 1), "prev": lambda it: _moved(it, -1)}),
    **rows(
        " ".join(SEQUENCE_ITERATORS),
        {
            "operator++, operator+, operator+=": lambda it: _advance(it, 1),
            "operator--, operator-, operator-=": lambda it: _advance(it, -1),
        },
    ),
}
