"""Effects of functions that bring input in, turn it into numbers, or must not be given it."""

import re
from typing import Final

from fold.engine import events
from fold.engine.memory.contents import LONGEST_STRING, fresh
from fold.engine.memory.taint import ENVIRONMENT, STREAM
from fold.engine.models.c import heap
from fold.engine.models.c.text import matched_numbers, product
from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term, constant
from fold.ir.types import scalar

_DECIMAL: Final = re.compile(rb"\s*[-+]?[1-9]\d*|0$")
_LAST_READ: Final = "last read"


def uses_stream(index: int) -> CallModel:
    def effect(call: CallContext) -> None:
        call.touch(index, terms.ONE, events.BIND)

    return effect


def gives_number(kind: str, low: int | None = None, high: int | None = None) -> CallModel:
    def effect(call: CallContext) -> None:
        call.result = call.unknown_result(terms.UNTRUSTED, call.source(kind))
        if low is not None and high is not None:
            call.result.low, call.result.high = low, high

    return effect


def reads_character(call: CallContext) -> None:
    """`EOF` comes with one of the stream's two indicators set."""
    gives_number(STREAM, -1, 255)(call)
    call.memory.journal.note((_LAST_READ, call[0]), (call.result, None))


def gives_indicator(call: CallContext) -> None:
    """`feof` and `ferror`."""
    journal, key = call.memory.journal, (_LAST_READ, call[0])
    call.result = call.unknown_result()
    if key in journal.notes:
        character, is_error = journal.notes[key]
        is_error = is_error or logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
        journal.note(key, (character, is_error))
        is_mine = is_error if call.name == "ferror" else logic.negate(is_error)
        is_set = logic.both(logic.less(character, terms.ZERO), is_mine)
        call.result = logic.choose(is_set, terms.ONE, call.result)


def changes_variable(call: CallContext) -> None:
    """`setenv` and `unsetenv` decide whether `getenv` finds it, on the paths through this call."""
    memory, key = call.memory, ("getenv", call[0])
    call.result = terms.symbol(-1, 0, terms.UNKNOWN)
    before: Term | None = memory.journal.notes.get(key)
    if call.name == "setenv":
        after = fresh(memory.pointer, terms.UNKNOWN)
        after.low = terms.LOWEST_ADDRESS
        kept = (it.leaf for it in memory.objects.all_targets(before or after) if it.object)
        after = next(kept, after)  # it may keep the old text
    else:
        after = memory.null("`unsetenv` removes the variable here")
    otherwise = fresh(memory.pointer, terms.UNKNOWN, call.source(ENVIRONMENT))
    is_done = logic.all_of([*memory.state.path.literals(), logic.is_zero(call.result)])
    memory.journal.note(key, logic.choose(is_done, after, before or otherwise))


def or_null(call: CallContext, pointer: Term, why: str) -> Term:
    memory = call.memory
    return logic.choose(
        memory.failure("call"), memory.null(f"`{call.name}` {why}", "call"), pointer
    )


def gives_string(kind: str, why_null: str = "") -> CallModel:
    def effect(call: CallContext) -> None:
        call.result = call.recalled() if call.arguments else None
        if call.result is None:
            text = call.unknown_result(info=call.source(kind))
            text.low = terms.LOWEST_ADDRESS
            call.result = call.remember(or_null(call, text, why_null) if why_null else text)

    return effect


def may_give_null(call: CallContext) -> None:
    pointer = call.unknown_result()
    pointer.low = terms.LOWEST_ADDRESS
    call.result = or_null(call, pointer, "fails and returns null")


def looks_up(call: CallContext) -> None:
    """By a number, so the same question gets the same answer."""
    known = call.recalled()
    if known is None:
        may_give_null(call)
    call.result = call.remember(known or call.result or terms.ZERO)


def splits_time(call: CallContext) -> None:
    """It fails only for a year that fits no `int`, which takes input."""
    if call.memory.load(call[0], scalar(f"i{call.memory.pointer.bits}")).sources & terms.UNTRUSTED:
        may_give_null(call)
    else:
        call.result = call.unknown_result()


def receives(kind: str, index: int, *count: int, may_fail: bool = True) -> CallModel:
    """Raw bytes. The result counts units of the last argument in `count`."""

    def effect(call: CallContext) -> None:
        memory = call.memory
        size, source = product(call, count), call.source(kind)
        call.touch(index, size, events.WRITE)
        memory.havoc_range(call[index], size, terms.UNTRUSTED, source)
        wanted = call[count[-1]]
        most = max(min(memory.bounds(wanted)[1], (1 << 31) - 1), 0)
        received = terms.symbol(
            0, most, terms.UNKNOWN if wanted.depends_on_unknown else terms.UNTRUSTED
        )
        received.info = source
        if wanted.sources & terms.FROM_CALLER and not wanted.depends_on_unknown:
            # As a term, since a summary keeps no assumption.
            received = logic.minimum(received, logic.maximum(wanted, terms.ZERO))
        elif wanted.low != wanted.high:
            memory.assume(logic.at_most(received, logic.maximum(wanted, terms.ZERO)))
        call.result = received
        if may_fail:
            failed = memory.failure("call")
            terms.symbols_in(failed.symbols)[0].info.message = f"`{call.name}` fails and returns -1"
            call.result = logic.choose(failed, constant(-1), received)

    return effect


def reads_line(room: int | None) -> CallModel:
    """`fgets`, and `gets`, which is not told how much room there is."""

    def effect(call: CallContext) -> None:
        source = call.source(STREAM)
        if room is None:
            size = terms.symbol(1, LONGEST_STRING, terms.UNTRUSTED, source)
        else:
            size = call.memory.settled(call.bytes_of(call[room]))
        call.touch(0, size, events.WRITE)
        call.write_text(call[0], size, source)
        call.result = or_null(call, call[0], "reaches the end of its input and returns null")

    return effect


def reads_line_into_heap(call: CallContext) -> None:
    """`getline` allocates, also when it fails. An old buffer is its to resize."""
    memory, source = call.memory, call.source(STREAM)
    old = memory.load(call[0], memory.pointer)
    if memory.bounds(old)[1]:
        memory.escape(old)
        line = fresh(memory.pointer, terms.UNKNOWN, source)
    else:
        line = heap.new_block(call, heap.MALLOC, None, may_fail=False).base
        memory.havoc_range(line, constant(LONGEST_STRING + 1), terms.UNTRUSTED, source)
    memory.store(call[0], memory.pointer, line)
    size = scalar(f"u{memory.pointer.bits}")
    memory.store(call[1], size, fresh(size, terms.UNKNOWN))
    past_a_zero = terms.symbol(0, LONGEST_STRING, terms.UNKNOWN, source)
    count = arithmetic.add(memory.string_length(line), past_a_zero)
    has_line = logic.truth(terms.symbol(0, 1, terms.UNKNOWN, source))
    call.result = logic.choose(has_line, count, constant(-1))


def parses_number(end: int | None = None) -> CallModel:
    def effect(call: CallContext) -> None:
        memory = call.memory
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
        for matches, literal in matched_numbers(call, 0) if end is None else ():
            if not kind.is_float:
                call.result = logic.choose(matches, constant(kind.wrap(int(literal))), call.result)
        if end is not None and call[end].high:
            rest = arithmetic.add(
                call[0], terms.symbol(0, LONGEST_STRING, terms.UNKNOWN), call.width
            )
            memory.store(call[end], memory.pointer, rest)

    return effect


def sink(kind: str, index: int) -> CallModel:
    def effect(call: CallContext) -> None:
        call.emit(events.SINK, (call[index],), call.spelling(index), kind, call.name)

    return effect


def runs_program(call: CallContext) -> None:
    """`execl`: the program's name, and what a shell is told to run, are commands."""
    sink("command", 0)(call)
    for index in range(2, len(call.arguments) - 1):
        if call.literal(index) in (b"-c", b"/c"):
            sink("command", index + 1)(call)
