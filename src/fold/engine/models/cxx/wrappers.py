"""Models of comparisons, atomics, streams, and the small utilities of the C++ library."""

from typing import Final

from fold.engine import events
from fold.engine.memory import taint
from fold.engine.memory.contents import fresh
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.cxx import iterators
from fold.engine.models.cxx.catalog import FUNCTION, SEQUENCE, TEXT, modelled_as
from fold.engine.models.cxx.methods import NODE_ITERATORS, SEQUENCE_ITERATORS, Method, rows, swaps
from fold.engine.models.cxx.optionals import NOTHING, OPTIONAL, compare_with_nothing
from fold.engine.models.cxx.pointers import SHARED, UNIQUE
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ONE, ZERO, Term
from fold.ir.types import scalar

_ITERATORS: Final = SEQUENCE_ITERATORS + NODE_ITERATORS
_SWAPPED: Final = (*modelled_as(SEQUENCE).split(), *modelled_as(TEXT).split(), *SHARED)


def destroys_quietly(call: CallContext) -> None:
    """Model a library destructor: the pointers in the object escape, since it may own them."""
    memory = call.memory
    for target in memory.targets(call[0]):
        for held in target.object.holds if target.object else ():
            if held.sources & terms.ADDRESS:
                memory.escape(held)


def _is_private_number(it: Method) -> bool:
    """Whether no other thread can see this atomic."""
    objs, escaped = it.memory.objects_of(it.this), it.memory.state.escaped
    return bool(objs) and all(obj.is_new and obj not in escaped for obj in objs)


def _store_atomic(it: Method) -> Term | bool:
    if not it.shapes or it.element.scalar[:1] not in ("i", "u") or not it.shapes[0].scalar:
        return False
    it.put(it.this, it.element, 0)
    return it.arguments[0]


def _load_atomic(it: Method) -> Term | bool:
    """Another thread may have changed one that is shared, however lately it was stored."""
    if it.element.scalar[:1] not in ("i", "u"):
        return False
    value = it.word(it.this, 0, scalar(it.element.scalar))
    return value if _is_private_number(it) else it.call.unknown_result()


def _update_atomic(it: Method, sign: int) -> Term | bool:
    """It changes the number alone, and not the object that it is a member of."""
    old = _load_atomic(it)
    if not isinstance(old, Term):
        return False
    kind, is_step = scalar(it.element.scalar), it.call.name.endswith(("++", "--"))
    operand = ONE if is_step else it.arguments[0]
    new = arithmetic.wrap(arithmetic.add(old, operand, sign), kind) if sign else operand
    it.memory.store(it.this, kind, new)
    gives_new = not it.shapes if is_step else it.call.name.endswith("=")
    return new if gives_new else old


def _extreme(it: Method) -> Term | bool:
    """The result of `min` or `max`: a reference to one of the arguments."""
    if len(it.shapes) != 2 or not it.shapes[0].scalar:
        return False
    first, second = it.scalar_argument(0), it.scalar_argument(1)
    smaller = (
        logic.less(second, first) if it.call.name.endswith("min") else logic.less(first, second)
    )
    return logic.choose(smaller, it.arguments[1], it.arguments[0])


def _swap(it: Method) -> bool:
    if len(it.shapes) == 2 and (it.takes(*_SWAPPED) or _is_pointer(it, 0)):
        return swaps(it)
    if len(it.shapes) != 2 or not it.shapes[0].scalar:
        return False
    values = it.scalar_argument(1), it.scalar_argument(0)
    for place, value in zip(it.arguments, values, strict=True):
        it.memory.store(place, scalar(it.shapes[0].scalar), value)
    return True


def _extract(it: Method) -> Term | bool:
    """`stream >> number`."""
    if len(it.shapes) != 1 or it.shapes[0].scalar[:1] not in ("i", "u", "f"):
        return False
    if not it.reads_input(it.this):
        return False
    kind = scalar(it.shapes[0].scalar)
    it.memory.store(
        it.arguments[0], kind, fresh(kind, terms.UNTRUSTED, it.call.source(taint.STREAM))
    )
    return it.this


def _open_file(it: Method) -> bool:
    for obj in it.memory.objects_of(it.this):
        it.memory.journal.note(("input stream", obj))
    return False  # the rest is as for any constructor


def _read_bytes(it: Method) -> Term | bool:
    """`stream.read(buffer, size)` and `stream.getline(buffer, size)`."""
    if len(it.shapes) < 2 or it.shapes[0].target_size != 1:
        return False
    call, size = it.call, it.arguments[1]
    source = call.source(taint.STREAM) if it.reads_input(it.this) else None
    call.touch(1, size, events.WRITE)
    if call.name.endswith("getline"):
        call.write_text(call[1], size, source)
    else:
        it.memory.havoc_range(call[1], size, terms.UNTRUSTED if source else terms.UNKNOWN, source)
    it.give_away([it.this])
    return it.this


def _insert(it: Method) -> Term | bool:
    """Model `stream << value`, which only reads its operand."""
    if not it.shapes or not it.shapes[-1].scalar:
        return False
    if it.shapes[-1].target_size == 1 and len(it.shapes) == 2:
        it.call.string(1)
    return it.call[0]


def _exchange(it: Method) -> Term | bool:
    if not it.shapes[0].scalar:
        return False
    old = it.scalar_argument(0)
    it.put(it.arguments[0], it.shapes[0], 1)
    return old


def _refer(it: Method) -> bool:
    """`ref` and `cref`."""
    if it.takes("std::reference_wrapper"):
        return False
    it.set_word(it.result_place, 0, it.arguments[0])
    return True


def _is_pointer(it: Method, index: int) -> bool:
    shape = it.shapes[index]
    return shape.name in SHARED or (shape.name == UNIQUE and shape.size == it.memory.pointer.size)


def _comparable(it: Method, index: int) -> Term | None:
    shape = it.shapes[index]
    if _is_pointer(it, index):
        return it.word(it.arguments[index], 0)
    if shape.name == FUNCTION:
        return it.word(it.arguments[index], shape.size // it.memory.pointer.size - 1)
    return ZERO if shape.scalar[:1] == "p" and not it.arguments[index].high else None


def _compare(it: Method) -> Term | bool:
    kinds = [shape.name for shape in it.shapes]
    if len(kinds) != 2:
        return False
    if sorted(kinds) == [NOTHING, OPTIONAL]:
        return compare_with_nothing(it, kinds.index(OPTIONAL))
    if kinds[0] in _ITERATORS and kinds[1] in _ITERATORS:
        is_equal = iterators.compare(it, it.word(it.arguments[0], 0), it.word(it.arguments[1], 0))
    else:
        left, right = _comparable(it, 0), _comparable(it, 1)
        if left is None or right is None:
            return False
        if right is ZERO:
            it.call.emit_test(left, it.name)
        is_equal = logic.equal(left, right)
    return is_equal if it.call.name.endswith("==") else logic.negate(is_equal)


MODELS: Final[dict[str, CallModel]] = {
    **rows(
        "std::atomic std::__atomic_base",
        {
            "$, store, operator=": _store_atomic,
            "load, operator T": _load_atomic,
            "operator++, operator+=, fetch_add": lambda it: _update_atomic(it, 1),
            "operator--, operator-=, fetch_sub": lambda it: _update_atomic(it, -1),
            "exchange": lambda it: _update_atomic(it, 0),
        },
    ),
    **rows("std __gnu_cxx std::__detail", {"operator==, operator!=": _compare}),
    **rows(
        "std",
        {
            "min, max": _extreme,
            "swap": _swap,
            "exchange": _exchange,
            "ref, cref": _refer,
            "addressof": lambda it: it.arguments[0],
            "operator<<": _insert,
        },
    ),
    **rows("std::reference_wrapper", {"get, operator T": lambda it: it.word(it.this, 0)}),
    **rows("std::basic_ostream", {"operator<<": _insert}),
    **rows("std::basic_istream", {"operator>>": _extract, "read, getline": _read_bytes}),
    **rows("std::basic_ifstream", {"$": _open_file}),
}
