"""Models of smart pointers, `optional`, and the small utilities of the C++ library."""

from typing import Final

from fold.engine import arithmetic, events, logic, terms
from fold.engine.contents import BYTE, Unknown, fresh
from fold.engine.library import inputs, memory
from fold.engine.library.call import Invocation, Model
from fold.engine.library.cxx import Method, rows
from fold.engine.state import PathEnded, merge
from fold.engine.terms import ONE, ZERO, Term, constant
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


def destroys_quietly(call: Invocation) -> None:
    """A library destructor changes nothing that the program can still see, but may own pointers."""
    machine = call.machine
    for target in machine.targets(call[0]):
        for held in target.object.holds if target.object else ():
            if held.origin & terms.ADDRESS:
                machine.escape(held)


def _has_plain_deleter(it: Method) -> bool:
    arguments = it.call.declaration.template_arguments
    return it.owner.name == _UNIQUE and arguments[-1].name == "std::default_delete"


def _is_plain(it: Method) -> bool:
    """With a deleter that has state, the pointer is not the first word."""
    return it.owner.name != _UNIQUE or it.owner.size == it.machine.pointer.size


def _dispose(it: Method, pointer: Term) -> None:
    machine = it.machine
    if not pointer.high:
        return
    if not _has_plain_deleter(it) or not (it.element.trivial or it.element.destructor):
        it.give_away([pointer])
        return
    if it.element.destructor:
        before = machine.state
        alive, empty = (
            before.path.branch(logic.truth(pointer)),
            before.path.branch(logic.is_zero(pointer)),
        )
        states = [before.fork(empty)] if empty else []
        if alive is not None:
            before.path = alive
            try:
                it.call.destroy(it.element.destructor, pointer)
                states.append(machine.state)
            except PathEnded:
                if not states:
                    raise
        machine.state = merge(states, [])
    family = memory.NEW_ARRAY if it.element.size < 0 and not it.element.name else memory.NEW
    memory.release(it.call, pointer, family, it.name)


def _incoming(it: Method) -> Term | None:
    """The pointer that a constructor, assignment or `reset` is given."""
    machine = it.machine
    if not it.shapes or (it.shapes[0].scalar and not it.arguments[0].high):
        return machine.null("the smart pointer is empty here")
    if it.shapes[0].scalar[:1] == "p":
        pointer = it.scalar_argument(0)
        if it.owner.name != _UNIQUE:
            machine.escape(pointer)  # which owner is the last is not followed
        return pointer
    if len(it.shapes) != 1 or not it.takes(_UNIQUE, *_SHARED):
        return None
    pointer = it.word(it.arguments[0], 0)
    if it.call.declaration.access[-1] == "w":
        it.set_word(it.arguments[0], 0, machine.null("it is moved from, which leaves it empty"))
    if it.owner.name != _UNIQUE:
        machine.escape(pointer)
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
        it.set_word(it.this, 0, it.machine.null("`release` leaves it empty"))
    return pointer


def _make(it: Method) -> None:
    machine = it.machine
    it.give_away(it.arguments)
    is_array = it.element.size < 0
    size = None if is_array else constant(it.element.size)
    family = memory.NEW_ARRAY if is_array else memory.NEW
    block = memory.new_block(it.call, family, size, may_fail=False)
    block.initial = Unknown(terms.UNKNOWN, block.holds)
    it.set_word(it.result_place, 0, block.base)
    if "shared" in it.call.name:
        machine.escape(block.base)


def _flag_place(it: Method, base: Term) -> Term:
    return arithmetic.plus(base, it.element.size)


def _is_engaged(it: Method) -> Term:
    flag = it.machine.load(_flag_place(it, it.this), BYTE)
    return fresh(BYTE, terms.IMPRECISE) if flag.origin & terms.GARBAGE else flag


def _empty_optional(it: Method) -> Term:
    nothing = terms.mark(0, terms.ZERO_LEAF, it.machine.origin("the optional is empty here"))
    it.machine.store(_flag_place(it, it.this), BYTE, nothing)
    return it.this


def _set_optional(it: Method) -> Term:
    if it.takes("std::nullopt_t") or not it.shapes:
        return _empty_optional(it)
    flag = ONE
    if it.takes(_OPTIONAL):
        same = it.shapes[0].size == it.owner.size
        flag = it.machine.load(_flag_place(it, it.arguments[0]), BYTE)
        flag = flag if same and not flag.origin & terms.GARBAGE else fresh(BYTE, terms.UNKNOWN)
    it.put(it.this, it.element, 0)
    it.machine.store(_flag_place(it, it.this), BYTE, flag)
    return it.this


def _emplace(it: Method) -> Term:
    it.machine.scramble(it.this, constant(it.element.size), terms.UNKNOWN)
    it.give_away(it.arguments)
    it.machine.store(_flag_place(it, it.this), BYTE, ONE)
    return it.this


def _unwrap(it: Method) -> Term:
    flag = _is_engaged(it)
    it.machine.announce(events.EMPTY, (flag,), it.name, "optional")
    it.machine.assume(logic.truth(flag))
    return it.this


def _value(it: Method) -> Term:
    it.call.may_throw()
    it.machine.assume(logic.truth(_is_engaged(it)))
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
        it.call.announce_test(sides[0], it.name)
    return logic.compare("eq" if it.call.name.endswith("==") else "ne", sides[0], sides[1])


def _extreme(it: Method) -> Term | bool:
    """`min` and `max` return a reference to one of their arguments."""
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
        it.machine.store(place, scalar(it.shapes[0].scalar), value)
    return True


def _extract(it: Method) -> Term | bool:
    """`stream >> number`."""
    if len(it.shapes) != 1 or it.shapes[0].scalar[:1] not in ("i", "u", "f"):
        return False
    if not it.reads_input(it.this):
        return False
    kind = scalar(it.shapes[0].scalar)
    it.machine.store(
        it.arguments[0], kind, fresh(kind, terms.UNTRUSTED, it.call.source(inputs.STREAM))
    )
    return it.this


def _open_file(it: Method) -> bool:
    it.machine.input_streams.update(it.machine.owners(it.this))
    return False  # the rest is as for any constructor


def _read_bytes(it: Method) -> Term | bool:
    """`stream.read(buffer, size)` and `stream.getline(buffer, size)`."""
    if len(it.shapes) < 2 or it.shapes[0].target_size != 1:
        return False
    call, size = it.call, it.arguments[1]
    source = call.source(inputs.STREAM) if it.reads_input(it.this) else None
    call.touch(1, size, events.WRITE)
    if call.name.endswith("getline"):
        call.write_text(call[1], size, source)
    else:
        it.machine.scramble(call[1], size, terms.UNTRUSTED if source else terms.UNKNOWN, source)
    it.give_away([it.this])
    return it.this


def _insert(it: Method) -> Term | bool:
    """`stream << value` only reads its operand."""
    if not it.shapes or not it.shapes[-1].scalar:
        return False
    if it.shapes[-1].target_size == 1 and len(it.shapes) == 2:
        it.call.string(1)
    return it.call[0]


def _advance(it: Method, direction: int) -> Term | bool:
    """The iterators of sequences are modelled as pointers."""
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
    return _is_plain(it) and it.call.announce_test(it.word(it.this, 0), it.name)


MODELS: Final[dict[str, Model]] = {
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
            "has_value, operator bool": lambda it: it.call.announce_test(_is_engaged(it), it.name),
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
