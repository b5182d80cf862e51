"""Models of smart pointers, whose first word is the pointer.

A `shared_ptr` has no count. It is the only owner until its object escapes, as by a copy.
"""

from typing import Final

from fold.engine import events
from fold.engine.memory import objects
from fold.engine.memory.contents import Unknown, fresh
from fold.engine.models.c import heap
from fold.engine.models.call import CallModel
from fold.engine.models.cxx.casts import may_be_other
from fold.engine.models.cxx.methods import NO_SHAPE, Method, only_asks, rows, swaps
from fold.engine.models.cxx.obligations import Owned
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.merging import PathEnded, merge
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir.types import scalar

UNIQUE: Final = "std::unique_ptr"
SHARED: Final = ("std::shared_ptr", "std::__shared_ptr")
_OWNED: Final = "owned"
_HAS_DELETER: Final = "has deleter"


def _has_plain_deleter(it: Method) -> bool:
    arguments = it.call.declaration.template_arguments
    return it.owner.name == UNIQUE and arguments[-1].name == "std::default_delete"


def _is_plain(it: Method) -> bool:
    """Whether the pointer is the first word, which a deleter with state may displace."""
    return it.owner.name != UNIQUE or it.owner.size == it.memory.pointer.size


def _dispose(it: Method, pointer: Term) -> None:
    memory = it.memory
    if not pointer.high:
        return
    if it.owner.name != UNIQUE:
        _dispose_shared(it, pointer)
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


def _dispose_shared(it: Method, pointer: Term) -> None:
    """The object's class may be any that derives from the pointer's, so no destructor is run."""
    memory, element = it.memory, it.element
    objs = memory.objects_of(pointer)
    is_last = element is not NO_SHAPE and all(
        (obj.kind in (objects.HEAP, objects.STACK) and not obj.is_shared)
        or (
            obj.is_new
            and obj in memory.state.released
            and (_HAS_DELETER, obj.base) not in memory.journal.notes
        )
        for obj in objs
    )
    it.give_away([pointer])
    if objs and is_last:
        is_array = not (element.name or element.scalar) and element.target_size > 0
        heap.release(it.call, pointer, heap.NEW_ARRAY if is_array else heap.NEW, it.name)


def _incoming(it: Method) -> Term | None:
    """The pointer that a constructor, assignment or `reset` is given."""
    memory = it.memory
    if not it.shapes or (it.shapes[0].scalar and not it.arguments[0].high):
        return memory.null("the smart pointer is empty here")
    if it.shapes[0].scalar[:1] == "p":
        pointer = it.scalar_argument(0)
        if it.owner.name != UNIQUE:
            _share(it, pointer)
        if len(it.shapes) > 1 and it.owner.name != UNIQUE:
            it.give_away(it.arguments)
            memory.journal.note((_HAS_DELETER, pointer))
        elif it.owner.name != UNIQUE or _has_plain_deleter(it):
            _adopt(it, pointer)
        return pointer
    if len(it.shapes) != 1 or not it.takes(UNIQUE, *SHARED):
        return None
    pointer = it.word(it.arguments[0], 0)
    if it.call.declaration.access[-1] == "w":
        it.set_word(it.arguments[0], 0, memory.null("it is moved from, which leaves it empty"))
    if it.owner.name != UNIQUE and (it.takes(UNIQUE) or not it.is_moved(0)):
        memory.escape(pointer)
    return pointer


def _adopt(it: Method, pointer: Term) -> None:
    known = it.obligations
    for loan in known.loans:
        if loan.pointer is pointer:
            taken = loan._replace(source=it.memory.provenance("a second one takes it over here"))
            it.oblige(known._replace(adoptions=(*known.adoptions, taken)))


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
        memory.escape(pointer)  # one fault gives one finding
    _note_owner(it, pointer)


def _note_owner(it: Method, pointer: Term) -> None:
    it.memory.journal.note((_OWNED, pointer), it.memory.provenance("a smart pointer owns it here"))


def _lend(it: Method) -> Term | bool:
    pointer = _get(it)
    if not isinstance(pointer, Term):
        return pointer
    if it.owner.name != UNIQUE:
        _note_owner(it, pointer)
    known = it.obligations
    is_callers = pointer.sources == terms.CALLER_MEMORY and not it.memory.position.frame.depth
    if is_callers and all(loan.pointer is not pointer for loan in known.loans):
        source = it.memory.provenance(f"`{it.name or 'it'}` owns it, and only lends it here")
        it.oblige(known._replace(loans=(*known.loans, Owned(it.this, pointer, source))))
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
    is_number = bool(it.element.scalar) and len(it.shapes) < 2
    it.give_away([] if is_array or is_number else it.arguments)
    size = None if is_array else constant(it.element.size)
    if is_array and it.shapes and it.shapes[0].scalar and it.element.target_size > 0:
        size = arithmetic.scale(it.scalar_argument(0), it.element.target_size)
    family = heap.NEW_ARRAY if is_array else heap.NEW
    block = heap.new_block(it.call, family, size, may_fail=False)
    block.initial = Unknown(terms.UNKNOWN, block.holds)
    it.set_word(it.result_place, 0, block.base)
    if is_number and it.shapes:
        it.put(block.base, it.element, 0)
    elif is_number:
        memory.store(block.base, scalar(it.element.scalar), ZERO)


def _cast(it: Method) -> None:
    """`dynamic_pointer_cast`."""
    source = it.word(it.arguments[0], 0)
    call_unknown(it.call)
    result = may_be_other(it.call, source, fresh(it.memory.pointer, terms.UNKNOWN))
    it.set_word(it.result_place, 0, result)


def _truth_of_pointer(it: Method) -> Term | bool:
    return _is_plain(it) and it.call.emit_test(it.word(it.this, 0), it.name)


MODELS: Final[dict[str, CallModel]] = {
    **rows(
        f"{UNIQUE} {' '.join(SHARED)} std::__shared_ptr_access",
        {
            "$": _construct_pointer,
            "~$": _destroy_pointer,
            "reset, operator=": _reset,
            "get": _lend,
            "operator->, operator*": _get,
            "operator[]": _subscript,
            "release": _let_go,
            "swap": lambda it: _is_plain(it) and swaps(it),
            "operator bool": _truth_of_pointer,
        },
    ),
    **rows("std::weak_ptr std::__weak_ptr", {"lock": _lock, "expired, use_count": only_asks}),
    **rows("std", {"make_unique, make_shared": _make, "dynamic_pointer_cast": _cast}),
}
