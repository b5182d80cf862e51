"""Effects of functions that compute a number from their arguments alone."""

import math
from collections.abc import Callable
from typing import Final

from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import arithmetic, floats, logic, terms
from fold.ir.types import scalar

_CONTROL_CLASS: Final = 2  # `_IScntrl`, the only class of the zero character
_HIGHEST_ERRNO: Final = 4095


def gives_between(low: int, high: int) -> CallModel:
    def effect(call: CallContext) -> None:
        call.result = terms.symbol(low, high, terms.UNKNOWN)

    return effect


def absolute_value(call: CallContext) -> None:
    value, kind = call[0], scalar(call.call.type or "i32")
    if kind.is_float:
        call.result = floats.absolute(value, kind)
    else:
        call.result = logic.choose(
            logic.less(value, terms.ZERO), arithmetic.scale(value, -1), value
        )


def computes(function: Callable[..., float]) -> CallModel:
    """A function of real numbers, which is worked out where its arguments are constant."""

    def effect(call: CallContext) -> None:
        # A call without a prototype, as in a binary, passes something else.
        is_real = {kind[0] for kind in call.call.argument_types} == {"f"}
        if is_real and all(argument.low == argument.high for argument in call.arguments):
            try:
                value = float(function(*(floats.value_of(a.low) for a in call.arguments)))
            except (ValueError, OverflowError):
                value = math.nan
            call.result = floats.number(value, scalar(call.call.type))

    return effect


def is_pure(call: CallContext) -> None:
    """The same arguments give the same result, which stands in for them in guards."""
    call.result = call.recalled()
    if call.result is None:
        call.result = call.remember(call.unknown_result())
        for argument in call.arguments:
            if argument.sources & terms.UNTRUSTED:
                call.result.symbols |= argument.symbols


def tells_failure(call: CallContext) -> None:
    """Where a test has just found a call's result negative or null, `errno` is above zero."""
    memory, kind = call.memory, scalar("i32")
    last = next(reversed(memory.state.path.literals()), terms.FALSE)
    if last.sources == terms.FAILURE:
        has_failed = last.op == terms.NOT
    else:
        is_sign = last.op in (terms.AT_MOST, terms.EQUALS) and last.value in (0, -1)
        has_failed = is_sign and bool(last.sources & (terms.FAILURE | terms.UNKNOWN))
    if has_failed and call.result is not None:
        known = memory.load(call.result, kind)
        if known.op == terms.SYMBOL and known.low < 1:
            memory.store(call.result, kind, terms.symbol(1, _HIGHEST_ERRNO, terms.UNKNOWN))


def classifies(call: CallContext) -> None:
    """A terminator is no letter, digit or space."""
    if call[0].low == call[0].high == 0:
        call.result = terms.ZERO
    else:
        is_pure(call)


def gives_class_table(call: CallContext) -> None:
    """glibc's `isalpha` and its kin are macros that index a table."""
    memory = call.memory
    is_pure(call)
    assert call.result is not None
    table = memory.load(call.result, memory.pointer)
    entry = memory.load(table, scalar("u16"))
    if entry.op == terms.SYMBOL:
        entry.low = entry.high = _CONTROL_CLASS


def swaps_bytes(call: CallContext) -> None:
    """Any value goes to any value, so untrusted input stays untrusted."""
    value = call[0]
    inputs = terms.symbols_from(value, terms.UNTRUSTED)
    if value.sources == terms.UNTRUSTED and call.recalled() is None:
        call.remember(call.unknown_result(terms.UNTRUSTED, inputs[0].info))
    is_pure(call)
