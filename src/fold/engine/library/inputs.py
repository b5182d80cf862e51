"""Effects of functions that bring input in, turn it into numbers, or must not be given it."""

import math
import re
from collections.abc import Callable
from typing import Final

from fold.engine import arithmetic, events, floats, logic, terms
from fold.engine.contents import LONGEST_STRING, fresh
from fold.engine.library import memory
from fold.engine.library.call import Invocation, Model
from fold.engine.library.text import product
from fold.engine.terms import TABLE, Term, constant
from fold.ir.types import scalar

ARGUMENTS: Final = "the command line"
ENVIRONMENT: Final = "the environment"
STREAM: Final = "a file or standard input"
NETWORK: Final = "the network"
DECLARED: Final = "a declared source"
CHANCE: Final = "a random generator"
_CONTROL_CLASS: Final = 2  # `_IScntrl`, the only class of the zero character
_DECIMAL: Final = re.compile(rb"\s*[-+]?[1-9]\d*|0$")


def uses_stream(index: int) -> Model:
    def effect(call: Invocation) -> None:
        call.touch(index, terms.ONE, events.BIND)

    return effect


def gives_number(kind: str, low: int | None = None, high: int | None = None) -> Model:
    def effect(call: Invocation) -> None:
        call.result = call.unknown_result(terms.UNTRUSTED, call.source(kind))
        if low is not None and high is not None:
            call.result.low, call.result.high = low, high

    return effect


def gives_between(low: int, high: int) -> Model:
    def effect(call: Invocation) -> None:
        call.result = terms.symbol(low, high, terms.UNKNOWN)

    return effect


def or_null(call: Invocation, pointer: Term, why: str) -> Term:
    machine = call.machine
    return logic.choose(
        machine.failure("call"), machine.null(f"`{call.name}` {why}", "call"), pointer
    )


def gives_string(kind: str, why_null: str = "") -> Model:
    def effect(call: Invocation) -> None:
        key = call.name, *call.arguments
        call.result = TABLE.terms.get(key) if call.arguments else None
        if call.result is None:
            text = call.unknown_result(info=call.source(kind))
            text.low = terms.LOWEST_ADDRESS
            call.result = TABLE.terms[key] = or_null(call, text, why_null) if why_null else text

    return effect


def may_give_null(call: Invocation) -> None:
    pointer = call.unknown_result()
    pointer.low = terms.LOWEST_ADDRESS
    call.result = or_null(call, pointer, "fails and returns null")


def receives(kind: str, index: int, *count: int, may_fail: bool = True) -> Model:
    """Raw bytes. The result counts units of the last argument in `count`."""

    def effect(call: Invocation) -> None:
        machine = call.machine
        size, source = product(call, count), call.source(kind)
        call.touch(index, size, events.WRITE)
        machine.scramble(call[index], size, terms.UNTRUSTED, source)
        wanted = call[count[-1]]
        most = max(min(machine.bounds(wanted)[1], (1 << 31) - 1), 0)
        received = terms.symbol(0, most, terms.UNKNOWN if wanted.is_veiled else terms.UNTRUSTED)
        received.info = source
        if wanted.origin & terms.INPUT and not wanted.is_veiled:
            # As a term, since a summary keeps no assumption.
            received = logic.minimum(received, logic.maximum(wanted, terms.ZERO))
        elif wanted.low != wanted.high:
            machine.assume(logic.at_most(received, logic.maximum(wanted, terms.ZERO)))
        call.result = received
        if may_fail:
            failed = machine.failure("call")
            terms.symbols_in(failed.symbols)[0].info.message = f"`{call.name}` fails and returns -1"
            call.result = logic.choose(failed, constant(-1), received)

    return effect


def reads_line(room: int | None) -> Model:
    """`fgets`, and `gets`, which is not told how much room there is."""

    def effect(call: Invocation) -> None:
        source = call.source(STREAM)
        if room is None:
            size = terms.symbol(1, 1 << 30, terms.UNTRUSTED, source)
        else:
            size = call.machine.settled(call.bytes_of(call[room]))
        call.touch(0, size, events.WRITE)
        call.write_text(call[0], size, source)
        call.result = or_null(call, call[0], "reaches the end of its input and returns null")

    return effect


def reads_line_into_heap(call: Invocation) -> None:
    """`getline` allocates, also when it fails. An old buffer is its to resize."""
    machine, source = call.machine, call.source(STREAM)
    old = machine.load(call[0], machine.pointer)
    if machine.bounds(old)[1]:
        machine.escape(old)
        line = fresh(machine.pointer, terms.UNKNOWN, source)
    else:
        line = memory.new_block(call, memory.MALLOC, None, may_fail=False).base
        machine.scramble(line, constant(LONGEST_STRING + 1), terms.UNTRUSTED, source)
    machine.store(call[0], machine.pointer, line)
    size = scalar(f"u{machine.pointer.bits}")
    machine.store(call[1], size, fresh(size, terms.UNKNOWN))
    past_a_zero = terms.symbol(0, LONGEST_STRING, terms.UNKNOWN)
    count = arithmetic.add(machine.string_length(line), past_a_zero)
    call.result = logic.choose(logic.truth(terms.symbol(0, 1, terms.UNKNOWN)), count, constant(-1))


def parses_number(end: int | None = None) -> Model:
    def effect(call: Invocation) -> None:
        machine = call.machine
        call.string(0)
        kind = scalar(call.call.type or "i32")
        digits = _DECIMAL.fullmatch(call.literal(0) or b"")
        if digits and end is None and not kind.is_float:
            call.result = constant(kind.wrap(int(digits[0])))
            return
        sources = call.input_in(call[0], constant(call.width))
        call.result = call.unknown_result()
        for condition, source in sources:
            call.result = logic.choose(condition, fresh(kind, terms.UNTRUSTED, source), call.result)
        if end is not None and call[end].high:
            rest = arithmetic.add(call[0], terms.symbol(0, 1 << 30, terms.UNKNOWN), call.width)
            machine.store(call[end], machine.pointer, rest)

    return effect


def sink(kind: str, index: int) -> Model:
    def effect(call: Invocation) -> None:
        call.machine.announce(events.SINK, (call[index],), call.spelling(index), kind, call.name)

    return effect


def runs_program(call: Invocation) -> None:
    """`execl`: the program's name, and what a shell is told to run, are commands."""
    sink("command", 0)(call)
    for index in range(2, len(call.arguments) - 1):
        if call.literal(index) in (b"-c", b"/c"):
            sink("command", index + 1)(call)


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
    inputs = [s for s in terms.symbols_in(value.symbols) if s.origin == terms.UNTRUSTED]
    key = call.name, value
    if value.origin == terms.UNTRUSTED and key not in TABLE.terms:
        TABLE.terms[key] = call.unknown_result(terms.UNTRUSTED, inputs[0].info)
    is_pure(call)
