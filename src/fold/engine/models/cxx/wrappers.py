"""Models of smart pointers, `optional`, and the small utilities of the C++ library."""

from typing import Final

from fold.engine import events
from fold.engine.memory import taint
from fold.engine.memory.contents import BYTE, Unknown, fresh
from fold.engine.models.c import heap
from fold.engine.models.call import CallContext, CallModel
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
from fold.engine.symbolic.merging import PathEnded, merge
from fold.engine.symbolic.terms import ONE, ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir.types import scalar

_UNIQUE: Final = "std::unique_ptr"
_SHARED: Final = ("std::shared_ptr", "std::__shared_ptr")
_OWNED: Final = "owned"
_OPTIONAL: Final = "std::optional"
_ITERATORS: Final = (
    *ARRAY_ITERATORS,
    "std::_List_iterator",
    "std::_List_const_iterator",
    "std::_Deque_iterator",
)


def destroys_quietly(call: CallContext) -> None:
    """Model a library destructor: the pointers in the object escape, since it may own them."""
    memory = call.memory
    for target in memory.targets(call[0]):
        for held in target.object.holds if target.object else ():
            if held.sources & terms.ADDRESS:
                memory.escape(held)


def _has_plain_deleter(it: Method) -> bool:
    arguments = it.call.declaration.template_arguments
    return it.owner.name == _UNIQUE and arguments[-1].name == "std::default_delete"


def _is_plain(it: Method) -> bool:
    """Whether the pointer is the first word, which a deleter with state may displace."""
    return it.owner.name != _UNIQUE or it.owner.size == it.memory.pointer.size


def _dispose(it: Method, pointer: Term) -> None:
    memory = it.memory
    if not pointer.high:
        return
    if not _has_plain_deleter(it) or not (it.element.trivial or it.element.destructor):
        it.give_away([pointer])
        if not _has_plain_deleter(it) or it.element.size < 0:
            return
    if it.element.destructor:
        before = memory.state
        alive, empty = (
            before.path.branch(logic.truth(pointer)),
            before.path.branch(logic.is_zero(pointer)),
        )
        states = [before.fork(empty)] if empty else []
        if alive is not None:
            before.path = alive
            try:
                it.call.destroy(it.element.destructor, pointer)
                states.append(memory.state)
            except PathEnded:
                if not states:
                    raise
        memory.state = merge(states, [])
    family = heap.NEW_ARRAY if it.element.size < 0 and not it.element.name else heap.NEW
    is_sized = (
        family == heap.NEW and bool(it.element.name) and not it.element.has_virtual_destructor
    )
    heap.release(it.call, pointer, family, it.name, size=it.element.size if is_sized else 0)


def _incoming(it: Method) -> Term | None:
    """The pointer that a constructor, assignment or `reset` is given."""
    memory = it.memory
    if not it.shapes or (it.shapes[0].scalar and not it.arguments[0].high):
        return memory.null("the smart pointer is empty here")
    if it.shapes[0].scalar[:1] == "p":
        pointer = it.scalar_argument(0)
        if it.owner.name != _UNIQUE:
            _share(it, pointer)
            memory.escape(pointer)  # which owner is the last is not followed
        return pointer
    if len(it.shapes) != 1 or not it.takes(_UNIQUE, *_SHARED):
        return None
    pointer = it.word(it.arguments[0], 0)
    if it.call.declaration.access[-1] == "w":
        it.set_word(it.arguments[0], 0, memory.null("it is moved from, which leaves it empty"))
    if it.owner.name != _UNIQUE:
        memory.escape(pointer)
    return pointer


def _share(it: Method, pointer: Term) -> None:
    """A `shared_ptr` that is made from a plain pointer starts a count of its own."""
    memory = it.memory
    if len(it.shapes) != 1 or pointer.low == pointer.high:
        return
    key = _OWNED, pointer
    owner: Provenance | None = memory.journal.notes.get(key)
    if owner is not None and memory.state.path.fork_from(owner.path) is owner.path:
        second = terms.mark(1, 0, owner)
        it.call.emit(events.OWN, (pointer, second), it.call.spelling(1), "", it.call.name)
    _note_owner(it, pointer)


def _note_owner(it: Method, pointer: Term) -> None:
    it.memory.journal.note((_OWNED, pointer), it.memory.provenance("a smart pointer owns it here"))


def _lend(it: Method) -> Term | bool:
    pointer = _get(it)
    if isinstance(pointer, Term) and it.owner.name != _UNIQUE:
        _note_owner(it, pointer)
    return pointer


def _construct_pointer(it: Method) -> bool:
    pointer = _incoming(it) if _is_plain(it) else None
    if pointer is not None:
        it.set_word(it.this, 0, pointer)
    return pointer is not None


def _reset(it: Method) -> Term | bool:
    pointer = _incoming(it) if _is_plain(it) else None
    if pointer is None:
        return False
    old = it.word(it.this, 0)
    it.set_word(it.this, 0, pointer)
    _dispose(it, old)
    return it.this


def _destroy_pointer(it: Method) -> None:
    if _is_plain(it):
        _dispose(it, it.word(it.this, 0))


def _get(it: Method) -> Term | bool:
    return _is_plain(it) and it.word(it.this, 0)


def _subscript(it: Method) -> Term | bool:
    result = it.call.declaration.result_shape
    if not _is_plain(it) or result is None or result.size <= 0:
        return False
    index = arithmetic.as_offset(it.arguments[0], it.memory.pointer.bits)
    return arithmetic.add(it.word(it.this, 0), index, result.size)


def _lock(it: Method) -> None:
    """`weak_ptr::lock`, of which the code knows nothing unless it has asked before."""
    memory = it.memory
    call_unknown(it.call)
    if it.ask():
        target = fresh(memory.pointer, terms.UNKNOWN)
        target.low = terms.LOWEST_ADDRESS
        empty = memory.null("`lock` gives an empty pointer if the object is gone")
        is_alive = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
        it.set_word(it.result_place, 0, logic.choose(is_alive, target, empty))


def _let_go(it: Method) -> Term | bool:
    pointer = _get(it)
    if pointer:
        it.set_word(it.this, 0, it.memory.null("`release` leaves it empty"))
    return pointer


def _make(it: Method) -> None:
    memory = it.memory
    is_array = it.element.size < 0
    it.give_away([] if is_array else it.arguments)
    size = None if is_array else constant(it.element.size)
    if is_array and it.shapes and it.shapes[0].scalar and it.element.target_size > 0:
        size = arithmetic.scale(it.scalar_argument(0), it.element.target_size)
    family = heap.NEW_ARRAY if is_array else heap.NEW
    block = heap.new_block(it.call, family, size, may_fail=False)
    block.initial = Unknown(terms.UNKNOWN, block.holds)
    it.set_word(it.result_place, 0, block.base)
    if "shared" in it.call.name:
        memory.escape(block.base)


def _flag_place(it: Method, base: Term) -> Term:
    """The last byte, which a function outside the class can tell from the size alone."""
    return arithmetic.plus(base, it.owner.size - 1)


def _is_engaged(it: Method) -> Term:
    flag = it.memory.load(_flag_place(it, it.this), BYTE)
    return fresh(BYTE, terms.IMPRECISE) if flag.sources & terms.UNINITIALIZED else flag


def _empty_optional(it: Method) -> Term:
    nothing = terms.mark(0, terms.ZERO_LEAF, it.memory.provenance("the optional is empty here"))
    it.memory.store(_flag_place(it, it.this), BYTE, nothing)
    return it.this


def _set_optional(it: Method) -> Term:
    if it.takes("std::nullopt_t") or not it.shapes:
        return _empty_optional(it)
    flag = ONE
    if it.takes(_OPTIONAL):
        same = it.shapes[0].size == it.owner.size
        flag = it.memory.load(_flag_place(it, it.arguments[0]), BYTE)
        flag = (
            flag if same and not flag.sources & terms.UNINITIALIZED else fresh(BYTE, terms.UNKNOWN)
        )
    it.put(it.this, it.element, 0)
    it.memory.store(_flag_place(it, it.this), BYTE, flag)
    return it.this


def _emplace(it: Method) -> Term:
    it.memory.havoc_range(it.this, constant(it.element.size), terms.UNKNOWN)
    it.give_away(it.arguments)
    it.memory.store(_flag_place(it, it.this), BYTE, ONE)
    return it.this


def _unwrap(it: Method) -> Term:
    flag = _is_engaged(it)
    it.memory.events.emit(events.EMPTY, (flag,), it.name, "optional")
    it.memory.assume(logic.truth(flag))
    return it.this


def _value(it: Method) -> Term:
    it.call.may_throw()
    it.memory.assume(logic.truth(_is_engaged(it)))
    return it.this


def _comparable(it: Method, index: int) -> Term | None:
    shape = it.shapes[index]
    if shape.name in _SHARED + _ITERATORS + NODE_ITERATORS or (
        shape.name == _UNIQUE and shape.size <= 8
    ):
        return it.word(it.arguments[index], 0)
    return ZERO if shape.scalar[:1] == "p" and not it.arguments[index].high else None


def _compare(it: Method) -> Term | bool:
    kinds = [shape.name for shape in it.shapes]
    if sorted(kinds) == ["std::nullopt_t", _OPTIONAL]:
        return _compare_with_nullopt(it, kinds.index(_OPTIONAL))
    sides = [_comparable(it, index) for index in range(len(it.shapes))]
    if len(sides) != 2 or sides[0] is None or sides[1] is None:
        return False
    for side in sides:
        if (SEARCHED, side) in it.memory.journal.notes:
            it.memory.journal.note((SEARCHED, side), ONE)
    if sides[1] is ZERO and it.shapes[0].name not in NODE_ITERATORS:
        it.call.emit_test(sides[0], it.name)
    return logic.compare("eq" if it.call.name.endswith("==") else "ne", sides[0], sides[1])


def _compare_with_nullopt(it: Method, index: int) -> Term:
    it.this, it.owner = it.arguments[index], it.shapes[index]
    is_engaged = it.call.emit_test(_is_engaged(it), it.call.spelling(index))
    return logic.negate(is_engaged) if it.call.name.endswith("==") else is_engaged


def _is_private_number(it: Method) -> bool:
    """Whether no other thread can see this atomic."""
    objs, escaped = it.memory.objects_of(it.this), it.memory.state.escaped
    is_private = bool(objs) and all(obj.is_new and obj not in escaped for obj in objs)
    return is_private and it.element.scalar[:1] in ("i", "u")


def _store_atomic(it: Method) -> bool:
    is_modelled = _is_private_number(it) and bool(it.shapes)
    if is_modelled:
        it.put(it.this, it.element, 0)
    return is_modelled


def _load_atomic(it: Method) -> Term | bool:
    return _is_private_number(it) and it.word(it.this, 0, scalar(it.element.scalar))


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


def _element(it: Method) -> Term:
    position = it.word(it.this, 0)
    is_match: Term | None = it.memory.journal.notes.get((SEARCHED, position))
    if is_match is not None:
        it.memory.events.emit(events.END, (is_match,), it.name)
    return position


def _fill_pair(it: Method, place: Term) -> bool:
    """Of two integers or pointers, each of which is aligned to its size."""
    members = it.call.declaration.template_arguments
    kinds = [shape.scalar[:1] for shape in (*members, *it.shapes)]
    if len(kinds) != 4 or not all(kinds) or any(shape.by_reference for shape in members):
        return False
    is_aligned = members[1].size <= it.memory.pointer.size
    if kinds[:2] != kinds[2:] or "f" in kinds or not is_aligned:
        return False
    it.put(place, members[0], 0)
    it.put(arithmetic.plus(place, max(members[0].size, members[1].size)), members[1], 1)
    return True


def _convert_iterator(it: Method) -> bool:
    if it.takes(*_ITERATORS):
        it.set_word(it.this, 0, it.word(it.arguments[0], 0))
    return it.takes(*_ITERATORS)


def _truth_of_pointer(it: Method) -> Term | bool:
    return _is_plain(it) and it.call.emit_test(it.word(it.this, 0), it.name)


MODELS: Final[dict[str, CallModel]] = {
    **rows(
        f"{_UNIQUE} {' '.join(_SHARED)} std::__shared_ptr_access",
        {
            "$": _construct_pointer,
            "~$": _destroy_pointer,
            "reset, operator=": _reset,
            "get": _lend,
            "operator->, operator*": _get,
            "operator[]": _subscript,
            "release": _let_go,
            "operator bool": _truth_of_pointer,
        },
    ),
    **rows(
        _OPTIONAL,
        {
            "$, operator=": _set_optional,
            "reset": _empty_optional,
            "emplace": _emplace,
            "has_value, operator bool": lambda it: it.call.emit_test(_is_engaged(it), it.name),
            "operator*, operator->": _unwrap,
            "value": _value,
        },
    ),
    **rows(
        " ".join(_ITERATORS),
        {
            "$": _convert_iterator,
            "operator*, operator->": _element,
            "operator++, operator+, operator+=": lambda it: _advance(it, 1),
            "operator--, operator-, operator-=": lambda it: _advance(it, -1),
        },
    ),
    **rows("std::atomic std::__atomic_base", {"$, store": _store_atomic, "load": _load_atomic}),
    **rows("std::pair", {"$": lambda it: _fill_pair(it, it.this)}),
    **rows("std::weak_ptr std::__weak_ptr", {"lock": _lock, "expired, use_count": only_asks}),
    **rows("std __gnu_cxx std::__detail", {"operator==, operator!=": _compare}),
    **rows(
        "std",
        {
            "make_unique, make_shared": _make,
            "make_pair": lambda it: _fill_pair(it, it.result_place),
            "min, max": _extreme,
            "swap": _swap,
            "addressof": lambda it: it.arguments[0],
            "operator<<": _insert,
        },
    ),
    **rows("std::basic_ostream", {"operator<<": _insert}),
    **rows("std::basic_istream", {"operator>>": _extract, "read, getline": _read_bytes}),
    **rows("std::basic_ifstream", {"$": _open_file}),
}
