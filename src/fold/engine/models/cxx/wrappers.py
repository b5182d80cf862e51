"""Models of smart pointers, `optional`, and the small utilities of the C++ library."""

from typing import Final

from fold.engine import events
from fold.engine.memory import taint
from fold.engine.memory.contents import BYTE, Unknown, fresh
from fold.engine.models.c import heap
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.cxx.methods import Method, rows
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.merging import PathEnded, merge
from fold.engine.symbolic.terms import ONE, ZERO, Term, constant
from fold.ir.types import scalar

_UNIQUE: Final = "std::unique_ptr"
_SHARED: Final = ("std::shared_ptr", "std::__shared_ptr")
_OPTIONAL: Final = "std::optional"
_ITERATORS: Final = (
    "__gnu_cxx::__normal_iterator",
    "std::__wrap_iter",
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
    heap.release(it.call, pointer, family, it.name)


def _incoming(it: Method) -> Term | None:
    """The pointer that a constructor, assignment or `reset` is given."""
    memory = it.memory
    if not it.shapes or (it.shapes[0].scalar and not it.arguments[0].high):
        return memory.null("the smart pointer is empty here")
    if it.shapes[0].scalar[:1] == "p":
        pointer = it.scalar_argument(0)
        if it.owner.name != _UNIQUE:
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


def _let_go(it: Method) -> Term | bool:
    pointer = _get(it)
    if pointer:
        it.set_word(it.this, 0, it.memory.null("`release` leaves it empty"))
    return pointer


def _make(it: Method) -> None:
    memory = it.memory
    it.give_away(it.arguments)
    is_array = it.element.size < 0
    size = None if is_array else constant(it.element.size)
    family = heap.NEW_ARRAY if is_array else heap.NEW
    block = heap.new_block(it.call, family, size, may_fail=False)
    block.initial = Unknown(terms.UNKNOWN, block.holds)
    it.set_word(it.result_place, 0, block.base)
    if "shared" in it.call.name:
        memory.escape(block.base)


def _flag_place(it: Method, base: Term) -> Term:
    return arithmetic.plus(base, it.element.size)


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
    if shape.name in _SHARED + _ITERATORS or (shape.name == _UNIQUE and shape.size <= 8):
        return it.word(it.arguments[index], 0)
    return ZERO if shape.scalar[:1] == "p" and not it.arguments[index].high else None


def _compare(it: Method) -> Term | bool:
    sides = [_comparable(it, index) for index in range(len(it.shapes))]
    if len(sides) != 2 or sides[0] is None or sides[1] is None:
        return False
    if sides[1] is ZERO:
        it.call.emit_test(sides[0], it.name)
    return logic.compare("eq" if it.call.name.endswith("==") else "ne", sides[0], sides[1])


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
    size = element.target_size if it.owner.name in _ITERATORS[:2] else element.size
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
            "get, operator->, operator*": _get,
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
            "operator*, operator->": lambda it: it.word(it.this, 0),
            "operator++, operator+, operator+=": lambda it: _advance(it, 1),
            "operator--, operator-, operator-=": lambda it: _advance(it, -1),
        },
    ),
    **rows("std __gnu_cxx", {"operator==, operator!=": _compare}),
    **rows(
        "std",
        {
            "make_unique, make_shared": _make,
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
