"""Models of the algorithms that write a range, and of the searches that may find nothing."""

from typing import Final

from fold.engine import events
from fold.engine.models.call import CallModel
from fold.engine.models.cxx.catalog import CONTAINERS, HASHED, NODES
from fold.engine.models.cxx.methods import (
    ARRAY_ITERATORS,
    NODE_ITERATORS,
    SEARCHED,
    Method,
    only_asks,
    rows,
)
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ZERO, Term

_KEYED: Final = " ".join(
    [it for it, kind in CONTAINERS.items() if kind.family in (NODES, HASHED) and "list" not in it]
)


def _position(it: Method, index: int) -> tuple[Term, int] | None:
    """The address that a pointer or an array's iterator stands for, and its element's size."""
    shape = it.shapes[index]
    if shape.target_size > 0 and shape.name in ARRAY_ITERATORS:
        return it.word(it.arguments[index], 0), shape.target_size
    if shape.target_size > 0 and shape.scalar and not shape.by_reference:
        return it.arguments[index], shape.target_size
    return None


def _write(it: Method, index: int, count: Term) -> bool:
    """Only the bounds are checked. The rest is as for unknown code."""
    target, memory = _position(it, index), it.memory
    if target is not None and not count.sources & terms.IMPRECISE:
        name = it.call.spelling(len(it.call.arguments) - len(it.arguments) + index)
        size = memory.settled(arithmetic.scale(count, target[1]))
        memory.events.emit(events.ACCESS, (target[0], size), name, events.WRITE, it.call.name)
    return False


def _writes_range(it: Method, target: int) -> bool:
    if len(it.shapes) < 3:
        return False
    first, last = _position(it, 0), _position(it, 1)
    if first is None or last is None:
        return False
    distance = arithmetic.subtract(last[0], first[0])
    return _write(it, target, arithmetic.operate(terms.DIVIDE, distance, terms.constant(first[1])))


def _writes_count(it: Method, target: int) -> bool:
    is_counted = len(it.shapes) == 3 and it.shapes[1].scalar[:1] in ("i", "u")
    return is_counted and _write(it, target, it.arguments[1])


def _find(it: Method) -> None:
    """Here `end()` is zero."""
    memory = it.memory
    call_unknown(it.call)
    if it.ask():
        node = terms.symbol(terms.LOWEST_ADDRESS, memory.objects.highest_address, terms.UNKNOWN)
        end = terms.mark(0, terms.ZERO_LEAF, memory.provenance("`find` may give `end()`"))
        is_there = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
        it.set_word(it.result_place, 0, logic.choose(is_there, node, end))


def _search(it: Method) -> bool:
    """`std::find` and its kin give their second argument if they find nothing."""
    is_array = len(it.shapes) == 3 and it.shapes[0].name in ARRAY_ITERATORS
    if not is_array or not it.call.declaration.returns_aggregate:
        return False
    memory, first = it.memory, it.word(it.arguments[0], 0)
    call_unknown(it.call)
    if not memory.journal.decisions and not any(obj.is_new for obj in memory.objects_of(first)):
        found = terms.symbol(terms.LOWEST_ADDRESS, memory.objects.highest_address, terms.IMPRECISE)
        found.is_pointer = True
        end = terms.mark(0, terms.ZERO_LEAF, memory.provenance("the search may find nothing"))
        is_there = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
        memory.journal.note((SEARCHED, found), logic.choose(is_there, terms.ONE, end))
        it.set_word(it.result_place, 0, found)
    return True


def _end(it: Method) -> None:
    it.set_word(it.result_place, 0, ZERO)


def _dereference(it: Method) -> bool:
    position = it.word(it.this, 0)
    if position.leaves & terms.ZERO_LEAF:
        it.memory.events.emit(events.END, (position,), it.name)
        it.memory.assume(logic.truth(position))
    return False


def _convert(it: Method) -> bool:
    if it.takes(*NODE_ITERATORS):
        it.set_word(it.this, 0, it.word(it.arguments[0], 0))
    return it.takes(*NODE_ITERATORS)


MODELS: Final[dict[str, CallModel]] = {
    **rows(
        "std",
        {
            "copy, move": lambda it: _writes_range(it, 2),
            "transform": lambda it: len(it.shapes) == 4 and _writes_range(it, 2),
            "fill, iota": lambda it: _writes_range(it, 0),
            "find, find_if, find_if_not": _search,
            "copy_n": lambda it: _writes_count(it, 2),
            "fill_n": lambda it: _writes_count(it, 0),
        },
    ),
    **rows(
        _KEYED,
        {
            "find": _find,
            "end, cend": _end,
            "count, contains, insert, emplace, try_emplace, insert_or_assign, at": only_asks,
        },
    ),
    **rows(" ".join(NODE_ITERATORS), {"operator*, operator->": _dereference, "$": _convert}),
}
