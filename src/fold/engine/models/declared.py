"""Turns the `[[models]]` of `fold.toml` into effects."""

from collections.abc import Callable

from fold.engine import events
from fold.engine.memory import taint
from fold.engine.memory.contents import fresh
from fold.engine.memory.store import FAR
from fold.engine.models.c import heap, inputs
from fold.engine.models.c.libc import never_returns
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import terms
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


def behaviours_of(models: list[UserModel]) -> dict[str, CallModel]:
    """Of functions that are out of sight."""
    found: dict[str, CallModel] = {}
    for model in models:
        if (extension := extension_for(model)) is not None:
            found[model.function] = extension(found.get(model.function, call_unknown))
    return found


def extension_for(model: UserModel) -> Extension | None:
    """None for an entry point, which changes how a function starts, not what a call does."""
    index = None if model.argument is None else model.argument - 1
    if model.role == "sink":
        return before(inputs.sink(model.kind, index or 0))
    if model.role == "source":
        return after(lambda call: _taint(call, index, model.length))
    if model.role == "sanitizer":
        return after(lambda call: _clean(call, index))
    if model.role == "out-allocator":
        return lambda behaviour: lambda call: _hand_out(call, behaviour, index or 0, model.family)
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
    heap.unseen_block(call, family, extent)


def _hand_out(call: CallContext, behaviour: CallModel, index: int, family: str) -> None:
    _without(call, index, behaviour)
    heap.lists_into(index, family, only_negative=False)(call)


def _without(call: CallContext, index: int, behaviour: CallModel) -> None:
    """Runs it with one argument hidden, which it can then neither keep nor change."""
    given = call.arguments
    if index < len(given):
        call.arguments = [*given[:index], terms.symbol(1, 1, terms.UNKNOWN), *given[index + 1 :]]
    behaviour(call)
    call.arguments = given


def _borrow(call: CallContext, index: int) -> None:
    """Unknown code, but that it neither keeps nor releases one argument."""
    memory, given = call.memory, call.arguments
    if index < len(given):
        about = given[index], terms.ZERO
        call.emit(events.ACCESS, about, call.spelling(index), events.PASS, call.name)
        memory.havoc(memory.objects_of(given[index]))
    _without(call, index, call_unknown)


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
