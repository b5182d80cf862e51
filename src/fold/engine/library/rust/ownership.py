"""`Box` and `Vec`, drops, and the steps by which unsafe code takes ownership into its own hands."""

from typing import Final

from fold.engine import arithmetic, events, logic, objects, terms
from fold.engine.contents import Cells, Contents, Joined
from fold.engine.library import memory
from fold.engine.library.call import Invocation, Model
from fold.engine.library.rust.foreign import was_shown
from fold.engine.library.rust.values import (
    LONGEST,
    POINTER,
    USIZE,
    count_in,
    new_object,
    only_object,
    read,
    write,
)
from fold.engine.machine import Machine
from fold.engine.objects import MemoryObject
from fold.engine.sites import Origin
from fold.engine.terms import ONE, TABLE, ZERO, Term, constant
from fold.ir import rust
from fold.ir.types import scalar

_FAMILY: Final = "rust"
# A buffer whose top layer holds this cell alone has spare capacity that nothing has written.
_SEAL: Final = -rust.CELL
NEEDS_DROP: Final = "needs drop"


def _seal(machine: Machine, buffer: MemoryObject, value: Term = ONE) -> None:
    machine.state.memory[buffer] = Cells(machine.state.contents(buffer), {_SEAL: (USIZE, value)})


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


def _box(call: Invocation) -> None:
    cells = {0: (scalar(call.call.argument_types[0]), call[0])} if call.arguments else {}
    call.result = new_object(call.machine, cells, f"`{call.name}` allocates it here").base


def _new_vector(call: Invocation) -> None:
    """(length, capacity, and optionally the elements to copy)."""
    machine = call.machine
    buffer = new_object(machine, {}, f"`{call.name}` allocates it here")
    if len(call.arguments) > 2:
        machine.copy(buffer.base, call[2], constant(LONGEST))
    _seal(machine, buffer)
    cells = {
        rust.DATA: (POINTER, buffer.base),
        rust.LENGTH: (USIZE, call[0]),
        rust.CAPACITY: (USIZE, call[1]),
    }
    call.result = new_object(machine, cells).base


def _make_room(call: Invocation, needed: Term) -> Term:
    """The buffer, which moves if it is certainly too small, and is taken to stay otherwise."""
    machine, vector = call.machine, call[0]
    data, capacity = read(machine, vector, rust.DATA), count_in(machine, vector, rust.CAPACITY)
    fits = machine.state.path.decide(logic.at_most(needed, capacity))
    if fits:
        return data
    if fits is False and capacity.high:
        moved = new_object(machine, {})
        machine.copy(moved.base, data, constant(LONGEST))
        old = only_object(machine, data)
        if old is not None and old.is_new:
            machine.release(old, machine.origin(f"`{call.name}` moves the elements elsewhere"))
        data = moved.base
        write(machine, vector, rust.DATA, POINTER, data)
    # The capacity may be any that suffices, so unsafe code can count on no more than that.
    spare = terms.symbol(0, LONGEST, terms.UNKNOWN)
    write(machine, vector, rust.CAPACITY, USIZE, arithmetic.add(needed, spare))
    return data


def _push(call: Invocation) -> None:
    machine = call.machine
    length = count_in(machine, call[0], rust.LENGTH)
    longer = arithmetic.plus(length, 1)
    data = _make_room(call, longer)
    buffer = only_object(machine, data)
    was_sealed = buffer is not None and _seal_of(machine.state.contents(buffer)) is ONE
    machine.store(
        arithmetic.add(data, length, rust.CELL), scalar(call.call.argument_types[1]), call[1]
    )
    write(machine, call[0], rust.LENGTH, USIZE, longer)
    if buffer is not None and was_sealed and not machine.turn:
        _seal(machine, buffer)


def _reserve(call: Invocation) -> None:
    machine = call.machine
    needed = arithmetic.add(count_in(machine, call[0], rust.LENGTH), call[1])
    buffer = only_object(machine, _make_room(call, needed))
    if buffer is not None:
        _seal(machine, buffer)


def _set_length(call: Invocation) -> None:
    """(vector, length, elements: 0 may be uninitialized, 1 are plain, 2 need to be dropped)."""
    machine, vector, length = call.machine, call[0], call[1]
    data, before = read(machine, vector, rust.DATA), count_in(machine, vector, rust.LENGTH)
    about = length, count_in(machine, vector, rust.CAPACITY)
    machine.assume(logic.at_most(before, about[1]))
    machine.announce(events.BOUND, about, call.spelling(1), events.UNCHECKED, call.name)
    growth = machine.bounds(arithmetic.subtract(length, before))
    grows = growth[0] >= 0 and growth[1] > 0
    machine.announce(events.OWNERSHIP, (length,), "", events.GROW if grows else events.SET_LENGTH)
    write(machine, vector, rust.LENGTH, USIZE, length)
    buffer = only_object(machine, data)
    seal = None if buffer is None else _seal_of(machine.state.contents(buffer))
    if buffer is None or seal is None:
        return
    is_fresh = seal is ONE and not buffer.is_new and growth[1] > 0 and _covers(length, about[1])
    if (grows or is_fresh) and call[2].low:
        source = machine.origin(
            "`set_len` makes elements visible that nothing has written",
            detail=NEEDS_DROP if call[2].low == 2 else "",
        )
        _seal(machine, buffer, terms.mark(1, 0, source))
    else:
        _seal(machine, buffer)


def _covers(length: Term, capacity: Term) -> bool:
    """Whether the new length is the amount that was just reserved."""
    return bool(length.symbols) and not length.symbols & ~capacity.symbols


def _free(call: Invocation) -> None:
    """(pointer, whether there is one)."""
    machine = call.machine
    condition = logic.truth(call[1])
    before = machine.state.path
    guarded = before.branch(condition)
    if guarded is None:
        return
    machine.state.path = guarded
    machine.announce(events.RELEASE, (call[0],), call.spelling(0), _FAMILY, call.name)
    machine.state.path = before
    name = call.spelling(0)
    what = f"`{name}` is dropped here" if name and call.name == "drop" else ""
    source = machine.origin(what or f"`{call.name}` releases it here", detail=_FAMILY)
    for reached, owner, _, _ in machine.targets(call[0]):
        if owner is not None and not owner.is_constant and owner.kind != objects.STACK:
            machine.release(owner, source, logic.both(reached, condition))


def _free_if_unshared(call: Invocation) -> None:
    """A counted pointer that was made here, and that no other code had the chance to clone."""
    owner = only_object(call.machine, call[0])
    if owner is not None and owner.is_new and not was_shown(owner.base):
        _free(call)


def _drop_unknown(call: Invocation) -> None:
    """A generic value may own something. In a caller's context it may as well be a reference."""
    machine, value = call.machine, call[0]
    if machine.frame.depth or value.op != terms.SYMBOL or value.origin & ~terms.INPUT:
        return
    token = TABLE.terms.get(("owned by", value))
    if token is None:
        token = TABLE.terms["owned by", value] = new_object(machine, {}).base
    memory.release(call, token, _FAMILY, call.spelling(0))


def _expire(call: Invocation) -> None:
    """A variable goes out of scope, and its record or elements with it."""
    machine, name = call.machine, call.spelling(0)
    owner = only_object(machine, call[0])
    if owner is not None and owner.is_new and not owner.is_constant:
        subject = f"`{name}` goes out of scope" if name else "the temporary is destroyed"
        machine.release(owner, machine.origin(subject))


def _peek(call: Invocation) -> None:
    """A read that the program does not make, so it is no fault."""
    call.result = read(call.machine, call[0], 0)


def _use(call: Invocation) -> None:
    call.machine.announce(events.ACCESS, (call[0], ONE), call.spelling(0), events.READ)


def _returned(call: Invocation) -> None:
    if not call.machine.frame.depth:
        call.machine.announce(events.RETURN, (call[0],))


def _copy_elements(call: Invocation) -> None:
    """(source, target, count)."""
    machine, size = call.machine, arithmetic.scale(call[2], rust.CELL)
    machine.announce(events.ACCESS, (call[0], size), call.spelling(0), events.READ, call.name)
    machine.announce(events.ACCESS, (call[1], size), call.spelling(1), events.WRITE, call.name)
    machine.copy(call[1], call[0], size)


def _step(detail: str) -> Model:
    def effect(call: Invocation) -> None:
        about = tuple(call.arguments) or (ZERO,)
        call.machine.announce(events.OWNERSHIP, about, call.spelling(0), detail, call.name)
        if detail in (events.MAY_PANIC, events.RUNS_USER_CODE):
            call.may_throw()

    return effect


def source_of(mark: Term) -> Origin:
    source: Origin = mark.info
    return source


MODELS: Final[dict[str, Model]] = {
    "box": _box,
    "vector": _new_vector,
    "push": _push,
    "reserve": _reserve,
    "set_len": _set_length,
    "free": _free,
    "free if unshared": _free_if_unshared,
    "drop unknown": _drop_unknown,
    "expire": _expire,
    "peek": _peek,
    "use": _use,
    "returned": _returned,
    "copy elements": _copy_elements,
} | {detail: _step(detail) for detail in events.OWNERSHIP_STEPS}
