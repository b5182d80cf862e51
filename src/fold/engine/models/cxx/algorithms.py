"""Models of the algorithms that write a range, and of the searches that may find nothing."""

from typing import Final

from fold.engine import events
from fold.engine.memory import objects
from fold.engine.models.call import CallModel
from fold.engine.models.cxx import iterators
from fold.engine.models.cxx.catalog import CONTAINERS, HASHED, NODES
from fold.engine.models.cxx.methods import (
    ARRAY_ITERATORS,
    SEQUENCE_ITERATORS,
    Method,
    only_asks,
    rows,
)
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ONE, Term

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
        end = iterators.end_behind(it, target[0])
        if end is not None and memory.state.path.decide(logic.equal(target[0], end)):
            count = ONE if memory.bounds(count)[1] > 0 else count  # it is meant to write something
        name = it.spelling(index)
        size = memory.settled(arithmetic.scale(count, target[1]))
        memory.events.emit(events.ACCESS, (target[0], size), name, events.WRITE, it.call.name)
    return False


def _writes_range(it: Method, target: int) -> bool:
    if len(it.shapes) < 3:
        return False
    first, last = _position(it, 0), _position(it, 1)
    if first is None or last is None:
        return False
    if target:
        _reads_range(it)
    distance = arithmetic.subtract(last[0], first[0])
    return _write(it, target, arithmetic.operate(terms.DIVIDE, distance, terms.constant(first[1])))


def _writes_count(it: Method, target: int) -> bool:
    is_counted = len(it.shapes) == 3 and it.shapes[1].scalar[:1] in ("i", "u")
    return is_counted and _write(it, target, it.arguments[1])


def _reads_range(it: Method) -> bool:
    _check_range(it)
    if it.takes(*SEQUENCE_ITERATORS):
        iterators.is_first_look(it, it.word(it.arguments[0], 0))
    return False


def _check_range(it: Method) -> None:
    ends = [_position(it, index) for index in range(min(len(it.shapes), 2))]
    if len(ends) == 2 and ends[0] is not None and ends[1] is not None:
        size = it.memory.settled(arithmetic.subtract(ends[1][0], ends[0][0]))
        if size.low == size.high > 0:
            name = it.spelling(0)
            it.call.emit(events.ACCESS, (ends[0][0], size), name, events.READ, it.call.name)


def _key(it: Method) -> Term | None:
    """What tells one key from another. An object that the function made may be a copy."""
    if len(it.shapes) != 1:
        return None
    if it.shapes[0].scalar:
        return it.scalar_argument(0)
    objs = it.memory.objects_of(it.arguments[0])
    is_given = all(obj.name and obj.kind in (objects.FOREIGN, objects.GLOBAL) for obj in objs)
    return it.arguments[0] if is_given else None


def _find(it: Method) -> None:
    memory, is_first = it.memory, it.ask(_key(it))
    call_unknown(it.call)
    if is_first:
        node = terms.symbol(terms.LOWEST_ADDRESS, memory.objects.highest_address, terms.UNKNOWN)
        end = terms.mark(0, terms.ZERO_LEAF, memory.provenance("`find` may give `end()`"))
        is_there = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
        node.is_pointer = True
        iterators.note_node(it, node)
        it.set_word(it.result_place, 0, logic.choose(is_there, node, end))


def _search(it: Method) -> bool:
    """`std::find` and its kin give their second argument if they find nothing."""
    _check_range(it)
    if len(it.shapes) != 3 or not it.takes(*SEQUENCE_ITERATORS):
        return False
    memory, last = it.memory, it.word(it.arguments[1], 0)
    is_first = iterators.is_first_look(it, it.word(it.arguments[0], 0))
    is_first = is_first and not memory.position.frame.depth
    call_unknown(it.call)
    found = terms.symbol(terms.LOWEST_ADDRESS, memory.objects.highest_address, terms.IMPRECISE)
    found.is_pointer = True
    doubt = memory.provenance("the search may find nothing") if is_first else None
    is_missing = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
    iterators.note_search(it, found, iterators.Search(last, is_missing, doubt))
    it.set_word(it.result_place, 0, found)
    return True


def _extreme(it: Method) -> bool:
    """`min_element` and `max_element` of an empty range give its end."""
    if len(it.shapes) < 2 or not it.takes(*SEQUENCE_ITERATORS):
        return _reads_range(it)
    first, last = it.word(it.arguments[0], 0), it.word(it.arguments[1], 0)
    if not it.memory.state.path.decide(logic.equal(first, last)):
        return False
    it.set_word(it.result_place, 0, last)
    return True


def _end(it: Method) -> None:
    end = terms.mark(0, terms.ZERO_LEAF, it.memory.provenance("`end()` gives it here"))
    it.set_word(it.result_place, 0, end)


def _erase(it: Method) -> bool:
    iterators.erased(it)
    return False


MODELS: Final[dict[str, CallModel]] = {
    **rows(
        "std",
        {
            "copy, move": lambda it: _writes_range(it, 2),
            "transform": lambda it: len(it.shapes) == 4 and _writes_range(it, 2),
            "fill, iota": lambda it: _writes_range(it, 0),
            "find, find_if, find_if_not": _search,
            "min_element, max_element": _extreme,
            "sort, stable_sort, reverse, unique, accumulate, count, count_if, for_each, equal, "
            "all_of, any_of, none_of, lower_bound, upper_bound, binary_search": _reads_range,
            "copy_n": lambda it: _writes_count(it, 2),
            "fill_n": lambda it: _writes_count(it, 0),
        },
    ),
    **rows(
        _KEYED,
        {
            "find": _find,
            "end, cend": _end,
            "erase": _erase,
            "begin, cbegin, rbegin, lower_bound": only_asks,
            "count, contains, insert, emplace, try_emplace, insert_or_assign, at": only_asks,
        },
    ),
}
