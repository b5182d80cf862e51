"""Turns the `[[models]]` of `fold.toml` into effects."""

from collections.abc import Callable

from fold.engine import events
from fold.engine.memory import taint
from fold.engine.memory.contents import Unknown, fresh
from fold.engine.memory.store import FAR
from fold.engine.models.c import heap, inputs
from fold.engine.models.c.libc import never_returns
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import constant
from fold.ir.program import Declaration
from fold.ir.types import scalar
from fold.model.options import UserModel

Extension = Callable[[CallModel], CallModel]


def before(effect: CallModel) -> Extension:
    return lambda behaviour: in_order(effect, behaviour)


def after(effect: CallModel) -> Extension:
    return lambda behaviour: in_order(behaviour, effect)


def in_order(*effects: CallModel) -> CallModel:
    def run(call: CallContext) -> None:
        for effect in effects:
            effect(call)

    return run


def extension_for(model: UserModel) -> Extension | None:
    """None for an entry point, which changes how a function starts, not what a call does."""
    index = None if model.argument is None else model.argument - 1
    if model.role == "sink":
        return before(inputs.sink(model.kind, index or 0))
    if model.role == "source":
        return after(lambda call: _taint(call, index, model.length))
    if model.role == "sanitizer":
        return after(lambda call: _clean(call, index))
    size = () if index is None else (index,)
    replacements = {
        "allocator": heap.allocates(model.family, *size),
        "infallible-allocator": heap.allocates(model.family, *size, may_fail=False),
        "borrower": lambda call: _borrow(call, index or 0),
        "deallocator": heap.releases(model.family, index or 0),
        "no-return": never_returns,
    }
    replacement = replacements.get(model.role)
    return None if replacement is None else lambda _behaviour: replacement


def attributed(declaration: Declaration) -> CallModel | None:
    """By `ownership_returns`, `ownership_takes` and `malloc(deallocator)`."""
    if declaration.makes:
        return after(lambda call: _make(call, declaration.makes))(call_unknown)
    if declaration.takes is not None:
        return heap.releases(*declaration.takes)
    return None


def _make(call: CallContext, family: str) -> None:
    """The attribute does not say whether it may fail, nor whether it fills the block."""
    memory = call.memory
    extent = memory.objects.behind(call.result).extent if call.result else None
    block = heap.new_block(call, family, extent, may_fail=False)
    block.initial = Unknown(terms.UNKNOWN, block.holds)
    block.created = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
    call.result = logic.choose(block.created, block.base, terms.ZERO)


def _borrow(call: CallContext, index: int) -> None:
    """Unknown code, but that it neither keeps nor releases one argument."""
    memory, given = call.memory, call.arguments
    if index < len(given):
        about = given[index], terms.ZERO
        call.emit(events.ACCESS, about, call.spelling(index), events.PASS, call.name)
        memory.havoc(memory.objects_of(given[index]))
        call.arguments = [*given[:index], terms.symbol(1, 1, terms.UNKNOWN), *given[index + 1 :]]
    call_unknown(call)
    call.arguments = given


def _taint(call: CallContext, index: int | None, length: int | None) -> None:
    source = call.source(taint.DECLARED)
    if index is not None:
        size = constant(FAR) if length is None else call[length - 1]
        call.memory.havoc_range(call[index], size, terms.UNTRUSTED, source)
    elif call.call.type:
        is_pointer = scalar(call.call.type).is_pointer
        call.result = call.unknown_result(terms.UNKNOWN if is_pointer else terms.UNTRUSTED, source)


def _clean(call: CallContext, index: int | None) -> None:
    memory = call.memory
    if index is not None:
        memory.havoc_range(call[index], constant(FAR), terms.UNKNOWN)
    elif call.call.type:
        if call.result is not None:
            memory.escape(call.result)
        call.result = fresh(scalar(call.call.type), terms.UNKNOWN)
