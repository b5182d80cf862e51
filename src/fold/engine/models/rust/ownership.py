"""`Box` and `Vec`, drops, and the steps by which unsafe code takes ownership into its own hands."""

from typing import Final

from fold.engine import events
from fold.engine.memory import objects, resources
from fold.engine.memory.contents import Cells, Contents, Joined
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.store import Memory
from fold.engine.models.c import heap
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.rust.foreign import was_shown
from fold.engine.models.rust.values import (
    LONGEST,
    POINTER,
    USIZE,
    count_in,
    new_object,
    only_object,
    read,
    write,
)
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ONE, ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir import rust
from fold.ir.types import scalar

_FAMILY: Final = "rust"
# A buffer whose top layer holds this cell alone has spare capacity that nothing has written.
_SEAL: Final = -rust.CELL
NEEDS_DROP: Final = "needs drop"


def _seal(memory: Memory, buffer: MemoryObject, value: Term = ONE) -> None:
    memory.state.layers[buffer] = Cells(memory.state.contents(buffer), {_SEAL: (USIZE, value)})


def _seal_of(contents: Contents) -> Term | None:
    if type(contents) is Cells and len(contents.cells) == 1 and _SEAL in contents.cells:
        return contents.cells[_SEAL][1]
    if type(contents) is Joined:
        first, second = _seal_of(contents.if_true), _seal_of(contents.if_false)
        return first if first is second else None
    return None


def exposure(buffer: MemoryObject, contents: Contents, depth: int = 4) -> Term | None:
    """The mark of the `set_len` that made unwritten elements visible, if none is written since."""
    seal = _seal_of(contents)
    if seal is not None or type(contents) is not Joined or not depth:
        return seal if seal is not None and seal.op == terms.MARK else None
    arms = contents.if_true, contents.if_false
    for arm, other in (arms, arms[::-1]):
        if other is buffer.initial or _seal_of(other) is ONE:
            found = exposure(buffer, arm, depth - 1)
            if found is not None:
                return found
    return None


def _box(call: CallContext) -> None:
    cells = {0: (scalar(call.call.argument_types[0]), call[0])} if call.arguments else {}
    call.result = new_object(call.memory, cells, f"`{call.name}` allocates it here").base


def _new_vector(call: CallContext) -> None:
    """(length, capacity, and optionally the elements to copy) -> a vector with a new buffer."""
    memory = call.memory
    buffer = new_object(memory, {}, f"`{call.name}` allocates it here")
    if len(call.arguments) > 2:
        memory.copy(buffer.base, call[2], constant(LONGEST))
    _seal(memory, buffer)
    if len(call.arguments) == 2 and not call[0].high:
        memory.journal.note(("unwritten", buffer), memory.state.contents(buffer))
    cells = {
        rust.DATA: (POINTER, buffer.base),
        rust.LENGTH: (USIZE, call[0]),
        rust.CAPACITY: (USIZE, call[1]),
    }
    call.result = new_object(memory, cells).base


def _make_room(call: CallContext, needed: Term) -> Term:
    """The buffer, which moves if it is certainly too small, and is taken to stay otherwise."""
    memory, vector = call.memory, call[0]
    data, capacity = read(memory, vector, rust.DATA), count_in(memory, vector, rust.CAPACITY)
    fits = memory.state.path.decide(logic.at_most(needed, capacity))
    if fits:
        return data
    if fits is False and capacity.high:
        moved = new_object(memory, {})
        memory.copy(moved.base, data, constant(LONGEST))
        old = only_object(memory, data)
        if old is not None and old.is_new:
            resources.release(
                memory, old, memory.provenance(f"`{call.name}` moves the elements elsewhere")
            )
        data = moved.base
        write(memory, vector, rust.DATA, POINTER, data)
    # The capacity may be any that suffices, so unsafe code can count on no more than that.
    spare = terms.symbol(0, LONGEST, terms.UNKNOWN)
    write(memory, vector, rust.CAPACITY, USIZE, arithmetic.add(needed, spare))
    return data


def _push(call: CallContext) -> None:
    memory = call.memory
    length = count_in(memory, call[0], rust.LENGTH)
    longer = arithmetic.plus(length, 1)
    data = _make_room(call, longer)
    buffer = only_object(memory, data)
    was_sealed = buffer is not None and _seal_of(memory.state.contents(buffer)) is ONE
    memory.store(
        arithmetic.add(data, length, rust.CELL), scalar(call.call.argument_types[1]), call[1]
    )
    write(memory, call[0], rust.LENGTH, USIZE, longer)
    if buffer is not None and was_sealed and not memory.position.iteration:
        _seal(memory, buffer)


def _reserve(call: CallContext) -> None:
    memory = call.memory
    length = count_in(memory, call[0], rust.LENGTH)
    buffer = only_object(memory, _make_room(call, arithmetic.add(length, call[1])))
    if buffer is not None:
        _seal(memory, buffer)
        memory.journal.note(("reserved", buffer), (memory.state.contents(buffer), length, call[1]))


def _set_length(call: CallContext) -> None:
    """(vector, length, kind of element): set the length, and mark unwritten elements it exposes.

    The kind is 0 if elements may be uninitialized, 1 if plain, 2 if they need to be dropped.
    """
    memory, vector, length = call.memory, call[0], call[1]
    data, before = read(memory, vector, rust.DATA), count_in(memory, vector, rust.LENGTH)
    about = length, count_in(memory, vector, rust.CAPACITY)
    memory.assume(logic.at_most(before, about[1]))
    memory.events.emit(events.BOUND, about, call.spelling(1), events.UNCHECKED, call.name)
    growth = memory.bounds(arithmetic.subtract(length, before))
    grows = growth[0] >= 0 and growth[1] > 0
    memory.events.emit(events.OWNERSHIP, (length,), "", events.GROW if grows else events.SET_LENGTH)
    write(memory, vector, rust.LENGTH, USIZE, length)
    buffer = only_object(memory, data)
    if buffer is None:
        return
    seal = _seal_of(memory.state.contents(buffer))
    if seal is None:
        is_longer = length is about[1] or memory.state.path.decide(logic.less(before, length))
        if call[2].low and (is_longer or _may_be_reserved(memory, buffer, length)):
            _expose_spare(call, buffer)
        return
    is_fresh = seal is ONE and not buffer.is_new and growth[1] > 0 and _covers(length, about[1])
    if (grows or is_fresh) and call[2].low:
        source = memory.provenance(
            "`set_len` makes elements visible that nothing has written",
            detail=NEEDS_DROP if call[2].low == 2 else "",
        )
        _seal(memory, buffer, terms.mark(1, 0, source))
    else:
        _seal(memory, buffer)


def _borrow_spare(call: CallContext) -> None:
    """(pointer, count): a slice is made of a buffer, which may reach into its spare capacity."""
    memory = call.memory
    buffer = only_object(memory, call[0])
    if buffer is None:
        return
    start = arithmetic.exact_quotient(memory.targets(call[0])[0].offset, rust.CELL)
    is_spare = start is not None and _may_be_reserved(
        memory, buffer, arithmetic.add(start, call[1])
    )
    if is_spare or _is_unwritten(memory, buffer):
        _expose_spare(call, buffer)


def _expose_spare(call: CallContext, buffer: MemoryObject) -> None:
    """The function itself may go on to fill them, so this counts only if it lends them."""
    message = f"`{call.name}` makes elements visible that nothing has written"
    source = call.memory.provenance(message, detail=rust.BORROWED + call.name)
    _seal(call.memory, buffer, terms.mark(1, 0, source))


def _may_be_reserved(memory: Memory, buffer: MemoryObject, end: Term) -> bool:
    """Whether `end` lies in room that was reserved, on some path, and not written since."""
    sealed, length, amount = memory.journal.notes.get(("reserved", buffer)) or (None, ZERO, ZERO)
    contents = memory.state.contents(buffer)
    arms = (contents.if_true, contents.if_false) if type(contents) is Joined else (contents,)
    if not any(it is sealed for it in arms):
        return False
    is_past = memory.state.path.decide(logic.less(length, end))
    return bool(end.symbols & amount.symbols & ~length.symbols) if is_past is None else is_past


def _is_unwritten(memory: Memory, buffer: MemoryObject) -> bool:
    return memory.journal.notes.get(("unwritten", buffer)) is memory.state.contents(buffer)


def holds_no_values(memory: Memory, buffer: MemoryObject) -> bool:
    """Then it is the same under any type."""
    contents = memory.state.contents(buffer)
    return _is_unwritten(memory, buffer) or exposure(buffer, contents) is not None


def _covers(length: Term, capacity: Term) -> bool:
    """Whether the new length is the amount that was just reserved."""
    return bool(length.symbols) and not length.symbols & ~capacity.symbols


def _free(call: CallContext) -> None:
    """(pointer, whether there is one): release its block."""
    memory = call.memory
    condition = logic.truth(call[1])
    before = memory.state.path
    guarded = before.branch(condition)
    if guarded is None:
        return
    memory.state.path = guarded
    memory.events.emit(events.RELEASE, (call[0],), call.spelling(0), _FAMILY, call.name)
    memory.state.path = before
    name = call.spelling(0)
    what = f"`{name}` is dropped here" if name and call.name == "drop" else ""
    source = memory.provenance(what or f"`{call.name}` releases it here", detail=_FAMILY)
    for reached, obj, _, _ in memory.targets(call[0]):
        if obj is not None and not obj.is_constant and obj.kind != objects.STACK:
            resources.release(memory, obj, source, logic.both(reached, condition))


def _free_if_unshared(call: CallContext) -> None:
    """Release a counted pointer if it was made here and no other code could have cloned it."""
    obj = only_object(call.memory, call[0])
    if obj is not None and obj.is_new and not was_shown(call.memory.journal, obj.base):
        _free(call)


def _drop_unknown(call: CallContext) -> None:
    """Release what a generic parameter may own. Not when inlined: it may then be a reference."""
    memory, value = call.memory, call[0]
    if (
        memory.position.frame.depth
        or value.op != terms.SYMBOL
        or value.sources & ~terms.FROM_CALLER
    ):
        return
    token = memory.journal.notes.get(("owned by", value))
    if token is None:
        token = new_object(memory, {}).base
        memory.journal.note(("owned by", value), token)
    heap.release(call, token, _FAMILY, call.spelling(0))


def _expire(call: CallContext) -> None:
    """Release the record or elements of a variable that goes out of scope."""
    memory, name = call.memory, call.spelling(0)
    obj = only_object(memory, call[0])
    if obj is not None and obj.is_new and not obj.is_constant:
        subject = f"`{name}` goes out of scope" if name else "the temporary is destroyed"
        resources.release(memory, obj, memory.provenance(subject))


def _peek(call: CallContext) -> None:
    """Give the value at a pointer without a check, since the program makes no such read."""
    call.result = read(call.memory, call[0], 0)


def _use(call: CallContext) -> None:
    call.emit(events.ACCESS, (call[0], ONE), call.spelling(0), events.READ)


def _returned(call: CallContext) -> None:
    if not call.memory.position.frame.depth:
        call.emit(events.RETURN, (call[0],))


def _copy_elements(call: CallContext) -> None:
    """(source, target, count): check both accesses, and copy."""
    memory, size = call.memory, arithmetic.scale(call[2], rust.CELL)
    memory.events.emit(events.ACCESS, (call[0], size), call.spelling(0), events.READ, call.name)
    memory.events.emit(events.ACCESS, (call[1], size), call.spelling(1), events.WRITE, call.name)
    memory.copy(call[1], call[0], size)


def _step(detail: str) -> CallModel:
    def effect(call: CallContext) -> None:
        about = tuple(call.arguments) or (ZERO,)
        call.emit(events.OWNERSHIP, about, call.spelling(0), detail, call.name)
        if detail in (events.MAY_PANIC, events.RUNS_USER_CODE):
            call.may_throw()

    return effect


def source_of(mark: Term) -> Provenance:
    source: Provenance = mark.info
    return source


MODELS: Final[dict[str, CallModel]] = {
    "box": _box,
    "vector": _new_vector,
    "push": _push,
    "reserve": _reserve,
    "set_len": _set_length,
    "borrow spare": _borrow_spare,
    "free": _free,
    "free if unshared": _free_if_unshared,
    "drop unknown": _drop_unknown,
    "expire": _expire,
    "peek": _peek,
    "use": _use,
    "returned": _returned,
    "copy elements": _copy_elements,
} | {detail: _step(detail) for detail in events.OWNERSHIP_STEPS}
