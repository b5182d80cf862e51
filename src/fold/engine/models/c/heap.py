"""Effects of functions that allocate and release."""

from typing import Final

from fold.engine import events, limits
from fold.engine.memory import objects, resources
from fold.engine.memory.contents import LONGEST_STRING, Unknown
from fold.engine.memory.journal import FailedRealloc
from fold.engine.memory.objects import MemoryObject
from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import TRUE, ZERO, Term, constant
from fold.ir.intrinsics import PREFIX

MALLOC: Final = "malloc"
NEW: Final = "new"
NEW_ARRAY: Final = "new[]"
STREAM: Final = "fopen"
PIPE: Final = "popen"
DIRECTORY: Final = "opendir"
DESCRIPTOR: Final = "open"
_HIGHEST_DESCRIPTOR: Final = 1 << 20


def _size(call: CallContext, factors: tuple[int, ...]) -> Term:
    size = terms.ONE
    for index in factors:
        factor = call[index]
        call.emit(events.SIZE, (factor,), call.spelling(index), "", call.name.removeprefix(PREFIX))
        size = arithmetic.operate(terms.MULTIPLY, size, factor)
    return call.memory.settled(arithmetic.unwrapped(size, call.memory.pointer.bits))


def new_block(
    call: CallContext, family: str, size: Term | None, zeroed: bool = False, may_fail: bool = True
) -> MemoryObject:
    """Allocate, and make the block or the failure the call's result."""
    memory = call.memory
    shown = family if call.name.startswith("fold.") else call.name
    is_memory = family not in (STREAM, PIPE, DIRECTORY, DESCRIPTOR)
    verb = "allocates" if is_memory else "opens"
    block = memory.allocate(objects.HEAP, "", size, f"`{shown}` {verb} it here", zeroed)
    block.family = family
    if size is terms.ONE and _follows_a_failure(call) and limits.RETRIED_ALLOCATION.hit():
        block.extent = None  # as in `if (!p && !n) p = malloc(1)`: it is enough where it is used
    if block.extent is None:
        block.initial = Unknown(terms.UNKNOWN, block.holds)
    call.result = block.base
    if may_fail:
        failure = "allocation" if is_memory else "call"
        failed = memory.failure(failure)
        block.created = logic.negate(failed)
        nothing = memory.null(f"`{shown}` fails and returns null", failure)
        if family == DESCRIPTOR:
            block.base.low, block.base.high, nothing = 3, _HIGHEST_DESCRIPTOR, constant(-1)
            block.base.depends_on_unknown = True  # its number is the system's choice
        call.result = logic.choose(failed, nothing, block.base)
    return block


def unseen_block(
    call: CallContext, family: str, size: Term | None, zeroed: bool = False, may_fail: bool = False
) -> None:
    """From code out of sight, which may fill it. Without `may_fail`, its null is only unknown."""
    block = new_block(call, family, size, zeroed, may_fail)
    if not zeroed:
        block.initial = Unknown(terms.UNKNOWN, block.holds)
    if not may_fail:
        block.created = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
        call.result = logic.choose(block.created, block.base, ZERO)


def _follows_a_failure(call: CallContext) -> bool:
    memory = call.memory
    recent = memory.journal.failures[-1:]
    return any(
        it.number >= memory.position.frame.first_term and memory.state.path.decide(it)
        for it in recent
    )


def allocates(family: str, *size: int, zeroed: bool = False, may_fail: bool = True) -> CallModel:
    """The block's size is the product of the arguments `size`."""

    def effect(call: CallContext) -> None:
        new_block(call, family, _size(call, size) if size else None, zeroed, may_fail)

    return effect


def allocates_on_stack(call: CallContext) -> None:
    memory = call.memory
    block = call.caller.allocate("", _size(call, (0,)))
    block.provenance = memory.provenance("it is allocated on the stack here")
    memory.state.layers[block] = memory.uninitialized("it is allocated here, without a value")
    call.result = block.base


def release(
    call: CallContext, pointer: Term, family: str, name: str, condition: Term = TRUE, size: int = 0
) -> None:
    memory = call.memory
    if family == DESCRIPTOR and pointer.op == terms.SUM:
        return  # `close(first + n)` closes another one
    shown = {NEW: "delete", NEW_ARRAY: "delete[]"}[family] if "fold." in call.name else call.name
    about = (pointer, constant(size)) if size > 0 else (pointer,)
    memory.events.emit(events.RELEASE, about, name, family, shown)
    source = memory.provenance(f"`{shown}` releases it here", detail=family)
    source.pointer = pointer
    for reached, obj, _, leaf in memory.targets(pointer):
        if obj is not None and obj.kind in (objects.HEAP, objects.FOREIGN):
            is_object = logic.truth(leaf) if family != DESCRIPTOR else TRUE
            if family != DESCRIPTOR or obj.kind == objects.HEAP:
                resources.release(
                    memory, obj, source, logic.all_of((reached, condition, is_object))
                )


def releases(family: str, index: int = 0) -> CallModel:
    return lambda call: release(call, call[index], family, call.spelling(index))


def deletes(call: CallContext) -> None:
    size = call[1].low if len(call.arguments) > 1 else 0
    release(call, call[0], NEW, call.spelling(0), size=size)


def reallocates(*size: int) -> CallModel:
    def effect(call: CallContext) -> None:
        memory, old = call.memory, call[0]
        targets = memory.targets(old)
        wanted = _size(call, size)
        if wanted.high == 0:  # as glibc does; an allocator that is asked to free relies on it
            release(call, old, MALLOC, call.spelling(0))
            call.result = ZERO
            return
        block = new_block(call, MALLOC, wanted)
        known = [target.object for target in targets if target.object is not None]
        if len(known) == len(targets) == 1 and known[0].extent is not None:
            memory.copy(block.base, old, known[0].extent)
        elif known:
            block.initial = Unknown(terms.UNKNOWN, block.holds)
            for held in [held for obj in known for held in obj.holds]:
                memory.hold(block, held, None)
        release(call, old, MALLOC, call.spelling(0), block.created)
        for reached, obj, _, leaf in targets:
            if obj is not None and leaf.sources != terms.PARAMETER:
                kept = logic.all_of((reached, logic.truth(leaf), logic.negate(block.created)))
                source = memory.provenance(
                    f"`{call.name}` fails, and the old block stays allocated"
                )
                memory.journal.failed_reallocs.append(
                    FailedRealloc(obj, kept, source, len(memory.journal.drops))
                )

    return effect


def allocates_into(index: int, size: int | None = None) -> CallModel:
    """`posix_memalign` and `asprintf`: the result says whether the pointer was set."""

    def effect(call: CallContext) -> None:
        memory = call.memory
        call.touch(index, constant(memory.pointer.size), events.WRITE)
        block = new_block(call, MALLOC, None if size is None else _size(call, (size,)))
        unset = terms.symbol(0, memory.objects.highest_address, terms.UNKNOWN)
        memory.store(call[index], memory.pointer, logic.choose(block.created, block.base, unset))
        success = ZERO if size is not None else terms.symbol(0, LONGEST_STRING, terms.UNKNOWN)
        call.result = logic.choose(block.created, success, constant(-1 if size is None else 12))

    return effect


def lists_into(index: int, family: str, only_negative: bool = True) -> CallModel:
    """`getaddrinfo` and `getifaddrs`: zero says that the pointer was set."""

    def effect(call: CallContext) -> None:
        memory = call.memory
        call.touch(index, constant(memory.pointer.size), events.WRITE)
        block = new_block(call, family, None)
        memory.store(call[index], memory.pointer, logic.choose(block.created, block.base, ZERO))
        error = terms.symbol(-1 << 15, -1, terms.UNKNOWN)
        if not only_negative:
            is_negative = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
            error = logic.choose(is_negative, error, terms.symbol(1, 1 << 15, terms.UNKNOWN))
        call.result = logic.choose(block.created, ZERO, error)

    return effect


def duplicates(limit: int | None = None) -> CallModel:
    def effect(call: CallContext) -> None:
        memory = call.memory
        length = call.string(0, None if limit is None else call.bytes_of(call[limit]))
        block = new_block(call, MALLOC, arithmetic.plus(length, call.width), zeroed=True)
        memory.copy(block.base, call[0], length)

    return effect


def keeps(index: int) -> CallModel:
    """The function takes over a block, a buffer or a descriptor."""

    def effect(call: CallContext) -> None:
        call.memory.escape(call[index])

    return effect
