"""Effects of functions that allocate and release."""

from typing import Final

from fold.engine import arithmetic, events, logic, objects, terms
from fold.engine.contents import LONGEST_STRING, Unknown
from fold.engine.library.call import Invocation, Model
from fold.engine.machine import Survivor
from fold.engine.objects import MemoryObject
from fold.engine.terms import TRUE, ZERO, Term, constant

MALLOC: Final = "malloc"
NEW: Final = "new"
NEW_ARRAY: Final = "new[]"
STREAM: Final = "fopen"
PIPE: Final = "popen"
DIRECTORY: Final = "opendir"
DESCRIPTOR: Final = "open"
_HIGHEST_DESCRIPTOR: Final = 1 << 20


def _size(call: Invocation, factors: tuple[int, ...]) -> Term:
    size = terms.ONE
    for index in factors:
        factor = call[index]
        call.machine.announce(events.SIZE, (factor,), call.spelling(index), "", call.name)
        size = arithmetic.operate(terms.MULTIPLY, size, factor)
    return call.machine.settled(arithmetic.unwrapped(size, call.machine.pointer.bits))


def new_block(
    call: Invocation, family: str, size: Term | None, zeroed: bool = False, may_fail: bool = True
) -> MemoryObject:
    """Allocate, and make the block or the failure the call's result."""
    machine = call.machine
    shown = family if call.name.startswith("fold.") else call.name
    is_memory = family not in (STREAM, PIPE, DIRECTORY, DESCRIPTOR)
    verb = "allocates" if is_memory else "opens"
    block = machine.allocate(objects.HEAP, "", size, f"`{shown}` {verb} it here", zeroed)
    block.family = family
    if size is terms.ONE and _follows_a_failure(call):
        block.extent = None  # as in `if (!p && !n) p = malloc(1)`: it is enough where it is used
    if block.extent is None:
        block.initial = Unknown(terms.UNKNOWN, block.holds)
    call.result = block.base
    if may_fail:
        failure = "allocation" if is_memory else "call"
        failed = machine.failure(failure)
        block.created = logic.negate(failed)
        nothing = machine.null(f"`{shown}` fails and returns null", failure)
        if family == DESCRIPTOR:
            block.base.low, block.base.high, nothing = 3, _HIGHEST_DESCRIPTOR, constant(-1)
            block.base.is_veiled = True  # its number is the system's choice
        call.result = logic.choose(failed, nothing, block.base)
    return block


def _follows_a_failure(call: Invocation) -> bool:
    machine = call.machine
    recent = machine.failures[-1:]
    return any(
        it.number >= machine.frame.first_term and machine.state.path.decide(it) for it in recent
    )


def allocates(family: str, *size: int, zeroed: bool = False, may_fail: bool = True) -> Model:
    """The block's size is the product of the arguments `size`."""

    def effect(call: Invocation) -> None:
        new_block(call, family, _size(call, size) if size else None, zeroed, may_fail)

    return effect


def allocates_on_stack(call: Invocation) -> None:
    machine = call.machine
    block = call.executor.stack_object("", _size(call, (0,)))
    block.origin = machine.origin("it is allocated on the stack here")
    machine.state.memory[block] = machine.uninitialized("it is allocated here, without a value")
    call.result = block.base


def release(
    call: Invocation, pointer: Term, family: str, name: str, condition: Term = TRUE
) -> None:
    machine = call.machine
    shown = {NEW: "delete", NEW_ARRAY: "delete[]"}[family] if "fold." in call.name else call.name
    machine.announce(events.RELEASE, (pointer,), name, family, shown)
    source = machine.origin(f"`{shown}` releases it here", detail=family)
    for reached, owner, _, leaf in machine.targets(pointer):
        if owner is not None and owner.kind in (objects.HEAP, objects.FOREIGN):
            is_object = logic.truth(leaf) if family != DESCRIPTOR else TRUE
            if family != DESCRIPTOR or owner.kind == objects.HEAP:
                machine.release(owner, source, logic.all_of((reached, condition, is_object)))


def releases(family: str, index: int = 0) -> Model:
    return lambda call: release(call, call[index], family, call.spelling(index))


def reallocates(*size: int) -> Model:
    def effect(call: Invocation) -> None:
        machine, old = call.machine, call[0]
        targets = machine.targets(old)
        block = new_block(call, MALLOC, _size(call, size))
        known = [target.object for target in targets if target.object is not None]
        if len(known) == len(targets) == 1 and known[0].extent is not None:
            machine.copy(block.base, old, known[0].extent)
        elif known:
            block.initial = Unknown(terms.UNKNOWN, block.holds)
            for held in [held for owner in known for held in owner.holds]:
                machine.hold(block, held, None)
        release(call, old, MALLOC, call.spelling(0), block.created)
        for reached, owner, _, leaf in targets:
            if owner is not None and leaf.origin != terms.PARAMETER:
                kept = logic.all_of((reached, logic.truth(leaf), logic.negate(block.created)))
                source = machine.origin(f"`{call.name}` fails, and the old block stays allocated")
                machine.survivors.append(Survivor(owner, kept, source, len(machine.drops)))

    return effect


def allocates_into(index: int, size: int | None = None) -> Model:
    """`posix_memalign` and `asprintf`: the result says whether the pointer was set."""

    def effect(call: Invocation) -> None:
        machine = call.machine
        call.touch(index, constant(machine.pointer.size), events.WRITE)
        block = new_block(call, MALLOC, None if size is None else _size(call, (size,)))
        unset = terms.symbol(0, machine.objects.highest_address, terms.UNKNOWN)
        machine.store(call[index], machine.pointer, logic.choose(block.created, block.base, unset))
        success = ZERO if size is not None else terms.symbol(0, LONGEST_STRING, terms.UNKNOWN)
        call.result = logic.choose(block.created, success, constant(-1 if size is None else 12))

    return effect


def duplicates(limit: int | None = None) -> Model:
    def effect(call: Invocation) -> None:
        machine = call.machine
        length = call.string(0, None if limit is None else call.bytes_of(call[limit]))
        block = new_block(call, MALLOC, arithmetic.plus(length, call.width), zeroed=True)
        machine.copy(block.base, call[0], length)

    return effect


def keeps(index: int) -> Model:
    """The function takes over a block, a buffer or a descriptor."""

    def effect(call: Invocation) -> None:
        call.machine.escape(call[index])

    return effect
