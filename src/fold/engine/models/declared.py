"""Turns the `[[models]]` of `fold.toml` into effects."""

from collections.abc import Callable

from fold.engine.memory import taint
from fold.engine.memory.contents import fresh
from fold.engine.memory.store import FAR
from fold.engine.models.c import heap, inputs
from fold.engine.models.c.libc import never_returns
from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import terms
from fold.engine.symbolic.terms import constant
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
    replacements = {
        "allocator": heap.allocates(model.family, *(() if index is None else (index,))),
        "deallocator": heap.releases(model.family, index or 0),
        "no-return": never_returns,
    }
    replacement = replacements.get(model.role)
    return None if replacement is None else lambda _behaviour: replacement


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
