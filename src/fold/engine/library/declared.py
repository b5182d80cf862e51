"""Turns the `[[models]]` of `fold.toml` into effects."""

from collections.abc import Callable

from fold.engine import terms
from fold.engine.contents import fresh
from fold.engine.library import inputs, memory
from fold.engine.library.call import Invocation, Model
from fold.engine.library.libc import never_returns
from fold.engine.machine import FAR
from fold.engine.terms import constant
from fold.ir.types import scalar
from fold.model.options import UserModel

Extension = Callable[[Model], Model]


def before(effect: Model) -> Extension:
    return lambda behaviour: in_order(effect, behaviour)


def after(effect: Model) -> Extension:
    return lambda behaviour: in_order(behaviour, effect)


def in_order(*effects: Model) -> Model:
    def run(call: Invocation) -> None:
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
        "allocator": memory.allocates(model.family, *(() if index is None else (index,))),
        "deallocator": memory.releases(model.family, index or 0),
        "no-return": never_returns,
    }
    replacement = replacements.get(model.role)
    return None if replacement is None else lambda _behaviour: replacement


def _taint(call: Invocation, index: int | None, length: int | None) -> None:
    source = call.source(inputs.DECLARED)
    if index is not None:
        size = constant(FAR) if length is None else call[length - 1]
        call.machine.scramble(call[index], size, terms.UNTRUSTED, source)
    elif call.call.type:
        is_pointer = scalar(call.call.type).is_pointer
        call.result = call.unknown_result(terms.UNKNOWN if is_pointer else terms.UNTRUSTED, source)


def _clean(call: Invocation, index: int | None) -> None:
    machine = call.machine
    if index is not None:
        machine.scramble(call[index], constant(FAR), terms.UNKNOWN)
    elif call.call.type:
        if call.result is not None:
            machine.escape(call.result)
        call.result = fresh(scalar(call.call.type), terms.UNKNOWN)
