"""Effects of functions that compute a number from their arguments alone."""

import math
from collections.abc import Callable
from typing import Final

from fold.engine import arithmetic, floats, logic, terms
from fold.engine.library.call import Invocation, Model
from fold.engine.terms import TABLE
from fold.ir.types import scalar

_CONTROL_CLASS: Final = 2  # `_IScntrl`, the only class of the zero character


def gives_between(low: int, high: int) -> Model:
    def effect(call: Invocation) -> None:
        call.result = terms.symbol(low, high, terms.UNKNOWN)

    return effect


def absolute_value(call: Invocation) -> None:
    value, kind = call[0], scalar(call.call.type or "i32")
    if kind.is_float:
        call.result = floats.absolute(value, kind)
    else:
        call.result = logic.choose(
            logic.less(value, terms.ZERO), arithmetic.scale(value, -1), value
        )


def computes(function: Callable[..., float]) -> Model:
    """A function of real numbers, which is worked out where its arguments are constant."""

    def effect(call: Invocation) -> None:
        if all(argument.low == argument.high for argument in call.arguments):
            try:
                value = float(function(*(floats.value_of(a.low) for a in call.arguments)))
            except (ValueError, OverflowError):
                value = math.nan
            call.result = floats.number(value, scalar(call.call.type))

    return effect


def is_pure(call: Invocation) -> None:
    """The same arguments give the same result, which stands in for them in guards."""
    key = call.name, *call.arguments
    call.result = TABLE.terms.get(key)
    if call.result is None:
        call.result = TABLE.terms[key] = call.unknown_result()
        for argument in call.arguments:
            if argument.origin & terms.UNTRUSTED:
                call.result.symbols |= argument.symbols


def classifies(call: Invocation) -> None:
    """A terminator is no letter, digit or space."""
    if call[0].low == call[0].high == 0:
        call.result = terms.ZERO
    else:
        is_pure(call)


def gives_class_table(call: Invocation) -> None:
    """glibc's `isalpha` and its kin are macros that index a table."""
    machine = call.machine
    is_pure(call)
    assert call.result is not None
    table = machine.load(call.result, machine.pointer)
    entry = machine.load(table, scalar("u16"))
    if entry.op == terms.SYMBOL:
        entry.low = entry.high = _CONTROL_CLASS


def swaps_bytes(call: Invocation) -> None:
    """Any value goes to any value, so untrusted input stays untrusted."""
    value = call[0]
    inputs = terms.symbols_from(value, terms.UNTRUSTED)
    key = call.name, value
    if value.origin == terms.UNTRUSTED and key not in TABLE.terms:
        TABLE.terms[key] = call.unknown_result(terms.UNTRUSTED, inputs[0].info)
    is_pure(call)
