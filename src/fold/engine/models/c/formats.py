"""Effects of the `printf` and `scanf` families."""

import re
from typing import Final

from fold.engine import events
from fold.engine.memory import taint
from fold.engine.memory.contents import LONGEST_STRING, Unknown, fresh
from fold.engine.models.c import heap
from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir.types import Scalar, scalar

PRINTED: Final = re.compile(rb"%[-+ #0']*(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|L|z|j|t|q|)(.)", re.S)
_SCANNED: Final = re.compile(rb"%(\*?)(\d*)(m?)(hh|h|ll|l|L|z|j|t|q|)(\[\^?\]?[^\]]*\]|.)", re.S)
_INTEGER_BITS: Final = {b"hh": 8, b"h": 16, b"": 32, b"ll": 64, b"q": 64, b"j": 64, b"L": 64}
_LONGEST_INTEGER: Final = 24  # characters
_BASES: Final = {b"d": 10, b"i": 10, b"u": 10, b"x": 16, b"X": 16, b"o": 8}
_FLOAT_TYPES: Final = {b"l": "f64", b"L": "f128"}


def check_format(
    call: CallContext, index: int, reads_strings: bool = True
) -> tuple[Term | None, Provenance | None]:
    """The length of the output in bytes, if it can be told, and any untrusted input in it."""
    memory = call.memory
    template = call.literal(index)
    if template is None:
        if reads_strings:
            call.string(index)
        memory.events.emit(events.SINK, (call[index],), call.spelling(index), "format", call.name)
        sources = call.input_in(call[index])
        return None, sources[0][1] if sources else None
    if not reads_strings or call.name.startswith("v"):
        return None, None
    width, source = call.width, None
    length = constant(len(PRINTED.sub(b"", template)))
    position = index + 1
    for conversion in PRINTED.finditer(template):
        least, precision, size, letter = conversion.groups(b"")
        flags = conversion[0][: conversion.start(1) - conversion.start()]
        position += (least == b"*") + (precision == b"*")
        piece = terms.ONE
        if letter == b"s" and position < len(call.arguments):
            call.width = memory.program.wide_char_size if size == b"l" else 1
            limit = call[position - 1] if precision == b"*" else None
            limit = constant(int(precision)) if precision.isdigit() else limit
            piece = call.characters_of(call.string(position, limit and call.bytes_of(limit)))
            source = next((found for _, found in call.input_in(call[position])), source)
            call.width = width
        elif letter == b"n":
            memory.store(call[position], scalar("i32"), fresh(scalar("i32"), terms.UNKNOWN))
        elif letter in _BASES and _is_measurable(call, position, flags, precision):
            piece = _digits(call, call[position], size, letter)
        elif letter not in b"c%":
            piece = terms.symbol(
                1, _LONGEST_INTEGER if letter in b"diuxXop" else 512, terms.UNKNOWN
            )
        if least:
            padded = (
                constant(int(least)) if least.isdigit() else terms.symbol(0, 1 << 20, terms.UNKNOWN)
            )
            piece = logic.maximum(piece, padded)
        length = arithmetic.add(length, piece)
        position += letter not in b"%m"
    return call.bytes_of(length), source


def _is_measurable(call: CallContext, position: int, flags: bytes, precision: bytes) -> bool:
    """The length of input matters only where nothing cuts the output short."""
    value = call[position]
    is_input = value.sources == terms.UNTRUSTED and call.name == "sprintf"
    return (value.low == value.high or is_input) and not (precision or flags.strip(b"%-0"))


def _digits(call: CallContext, value: Term, size: bytes, letter: bytes) -> Term:
    """How many characters a number takes."""
    base, bits = _BASES[letter], _INTEGER_BITS.get(size, call.memory.pointer.bits)
    value = arithmetic.wrap(value, scalar(f"{'i' if letter in b'di' else 'u'}{bits}"))
    low, high = call.memory.bounds(value)
    length, digits = terms.ONE, 1
    while base ** (digits - 1) <= max(high, -low):
        if base**digits <= high:
            is_longer = logic.at_most(constant(base**digits), value)
            length = logic.choose(is_longer, constant(digits + 1), length)
        if base ** (digits - 1) <= -low:
            is_longer = logic.at_most(value, constant(-(base ** (digits - 1))))
            length = logic.choose(is_longer, constant(digits + 1), length)
        digits += 1
    return length


def prints_to_new_block(call: CallContext) -> None:
    """`asprintf`."""
    memory, source = call.memory, check_format(call, 1)[1]
    heap.allocates_into(0)(call)
    if source is not None:
        block = memory.journal.allocations[-1]
        block.initial = Unknown(terms.UNTRUSTED, block.holds, source=source)


def prints(index: int) -> CallModel:
    def effect(call: CallContext) -> None:
        check_format(call, index)

    return effect


def prints_into(index: int, room: int | None = None) -> CallModel:
    """`sprintf` and `snprintf`."""

    def effect(call: CallContext) -> None:
        length, source = check_format(call, index)
        if length is None:
            length = call.bytes_of(terms.symbol(0, LONGEST_STRING, terms.UNKNOWN))
        call.result = call.characters_of(length)
        size = arithmetic.plus(length, call.width)
        if room is not None:
            call.memory.journal.printed |= 0 if call.call.is_discarded else length.symbols
            if length.high >= LONGEST_STRING and not call.call.is_discarded:
                message = f"`{call.name}` returns the length that it wanted, not what it wrote"
                call.memory.journal.cut_short[call.result] = call.memory.provenance(message)
            size = call.memory.settled(call.bytes_of(call[room]))
            length = logic.minimum(length, arithmetic.plus(size, -call.width))
        if size is not ZERO:
            call.touch(0, size, events.WRITE)
            call.write_text(call[0], size, source, length)

    return effect


def scans(index: int, kind: str = "") -> CallModel:
    """From input of some `kind`, or else from the string in argument 0."""

    def effect(call: CallContext) -> None:
        memory = call.memory
        source = call.source(kind) if kind else None
        longest = None
        if not kind:
            longest = call.string(0)
            source = next((found for _, found in call.input_in(call[0])), None)
        template = call.literal(index)
        position = index + 1
        converted = terms.symbol(
            -1,
            max(len(call.arguments) - index - 1, 64 * (not template)),
            terms.UNTRUSTED if kind else terms.UNKNOWN,
            source if kind else None,
        )
        earlier = 0  # conversions that the result counts
        for skipped, count, allocates, size, letter in _SCANNED.findall(template or b""):
            if skipped or letter == b"%" or position >= len(call.arguments):
                continue
            if letter[:1] in b"s[" and not allocates:
                _scan_string(call, position, count, source, longest)
            elif letter == b"c" and count:
                memory.havoc_range(call[position], constant(int(count)), terms.UNKNOWN)
            else:
                scanned = memory.pointer if allocates else _scanned_type(call, size, letter)
                is_input = source is not None and letter not in b"np" and not allocates
                origin = terms.UNTRUSTED if is_input else terms.UNKNOWN
                call.touch(position, constant(scanned.size), events.WRITE)
                value = fresh(scanned, origin, source if is_input else None)
                if count and letter in _BASES and letter != b"i":  # the digits that fit the field
                    most = _BASES[letter] ** min(int(count), _LONGEST_INTEGER) - 1
                    if most < value.high:
                        value.low, value.high = max(value.low, -(most // _BASES[letter])), most
                old = memory.load(call[position], scanned)
                # Code that looks at the result expects failures, which store nothing.
                if (
                    old.leaves & terms.UNDEFINED_LEAF
                    and letter != b"n"
                    and not call.call.is_discarded
                ):
                    value = logic.choose(logic.less(constant(earlier), converted), value, old)
                memory.store(call[position], scanned, value)
            position += 1
            earlier += letter != b"n"
        memory.havoc(memory.reachable(call.arguments[position:]))
        call.result = converted

    return effect


def _scan_string(
    call: CallContext, position: int, count: bytes, source: Provenance | None, longest: Term | None
) -> None:
    memory = call.memory
    most = int(count) if count else LONGEST_STRING
    length = terms.symbol(1, most, terms.UNTRUSTED if source else terms.UNKNOWN, source)
    if longest is not None and (text := taint.believed_text(memory, call[0])):
        taint.label(memory, length, text)
    if longest is not None:
        length = logic.minimum(length, longest)
    size = arithmetic.plus(call.bytes_of(length), call.width)
    call.touch(position, size, events.WRITE)
    memory.havoc_range(call[position], constant(call.width), terms.UNKNOWN)
    call.write_text(call[position], size, source, call.bytes_of(length))


def _scanned_type(call: CallContext, size: bytes, letter: bytes) -> Scalar:
    if letter in b"aefgAEFG":
        return scalar(_FLOAT_TYPES.get(size, "f32"))
    if letter == b"c":
        return scalar("i32" if size == b"l" else "i8")
    if letter == b"p":
        return call.memory.pointer
    bits = _INTEGER_BITS.get(size, call.memory.pointer.bits)
    return scalar(f"{'i' if letter in b'din' else 'u'}{bits}")
