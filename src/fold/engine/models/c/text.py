"""Effects of the `mem*` and `str*` functions, narrow and wide."""

from fold.engine import events
from fold.engine.memory import taint
from fold.engine.memory.contents import BYTE, LONGEST_STRING, Contents, Filled
from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.arithmetic import add, plus
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir.types import scalar, unsigned_of_size

_TOKENIZED = "tokenized"  # the input in the string that `strtok` is cutting
_FOUND = "found"  # the character at the result of a search
_LACKS = "lacks"  # when a string may lack a character
_EQUALS = "equals"  # the literals that it was compared with, each with the condition of a match
_LONGEST_SET = 32  # characters
_CUT = "cut"  # the objects that it may lie in


def wide(call: CallContext) -> None:
    call.width = call.memory.program.wide_char_size


def reads_unless_null(call: CallContext) -> None:
    about = call[0], constant(1)
    call.emit(events.ACCESS, about, call.spelling(0), events.PASS, call.name)


def _count(call: CallContext, index: int) -> Term:
    call.emit(events.SIZE, (call[index],), call.spelling(index), "", call.name)
    return call.memory.settled(call.bytes_of(call[index]))


def copies(target: int, source: int, count: int) -> CallModel:
    def effect(call: CallContext) -> None:
        size = _count(call, count)
        call.touch(source, size, events.READ)
        call.touch(target, size, events.WRITE)
        call.memory.copy(call[target], call[source], size)
        call.result = add(call[target], size) if call.name.endswith("pcpy") else call[target]

    return effect


def _fill(call: CallContext, pointer: Term, size: Term, value: Term) -> None:
    source = call.memory.provenance(f"`{call.name}` fills it with zeros")
    data = Filled(arithmetic.wrap(value, unsigned_of_size(call.width)), call.width, source)
    call.memory.overwrite(pointer, size, lambda _owner, _offset: data)


def fills(count: int, value: int | None = None) -> CallModel:
    def effect(call: CallContext) -> None:
        size = _count(call, count)
        call.touch(0, size, events.WRITE)
        _fill(call, call[0], size, ZERO if value is None else call.memory.settled(call[value]))
        call.result = call[0]

    return effect


def reads(index: int, *count: int) -> CallModel:
    """As many bytes as the product of the arguments `count`, or just one."""

    def effect(call: CallContext) -> None:
        call.touch(index, product(call, count), events.READ)

    return effect


def writes(index: int, *count: int) -> CallModel:
    """Unknown bytes: as many as the product of the arguments `count`, or the whole object."""

    def effect(call: CallContext) -> None:
        memory = call.memory
        if count:
            size = product(call, count)
            call.touch(index, size, events.WRITE)
            memory.havoc_range(call[index], size, terms.UNKNOWN)
        elif call[index].high:
            memory.havoc(memory.objects_of(call[index]))

    return effect


def product(call: CallContext, indexes: tuple[int, ...]) -> Term:
    size = constant(call.width)
    for index in indexes:
        size = arithmetic.operate(terms.MULTIPLY, size, call[index])
    return call.memory.settled(size)


def reads_strings(*indexes: int) -> CallModel:
    def effect(call: CallContext) -> None:
        for index in indexes:
            call.string(index)

    return effect


def measures(limit: int | None = None) -> CallModel:
    def effect(call: CallContext) -> None:
        length = call.string(0, None if limit is None else call.bytes_of(call[limit]))
        call.result = call.characters_of(length)

    return effect


def _place_string(call: CallContext, offset: Term, length: Term) -> None:
    """Copy `length` bytes of argument 1 to `offset` in argument 0, and terminate them."""
    memory, start = call.memory, add(call[0], offset)
    call.touch(0, plus(length, call.width), events.WRITE, offset)
    memory.copy(start, call[1], length)
    memory.store(add(start, length), unsigned_of_size(call.width), ZERO)


def copies_string(call: CallContext) -> None:
    length = call.string(1)
    _place_string(call, ZERO, length)
    call.result = add(call[0], length) if call.name.endswith("pcpy") else call[0]


def copies_padded(call: CallContext) -> None:
    """`strncpy`: no terminator if the source is too long."""
    size = _count(call, 2)
    length = call.string(1, size)
    call.touch(0, size, events.WRITE)
    _fill(call, call[0], size, ZERO)
    call.memory.copy(call[0], call[1], length)
    call.result = call[0]


def copies_truncated(call: CallContext) -> None:
    """`strlcpy` and `strlcat`."""
    size = _count(call, 2)
    call.string(1)
    call.touch(0, size, events.WRITE)
    sources = call.input_in(call[1])
    call.write_text(call[0], size, sources[0][1] if sources else None)


def appends(limit: int | None = None) -> CallModel:
    def effect(call: CallContext) -> None:
        length = call.string(1, None if limit is None else call.bytes_of(call[limit]))
        used = call.string(0)
        if limit is not None and call[limit].symbols & used.symbols:
            # It is meant as the room that is left, so all of it counts, and the terminator too.
            wanted = arithmetic.unwrapped(call.bytes_of(call[limit]), call.memory.pointer.bits)
            call.touch(0, plus(add(used, wanted), call.width), events.WRITE)
        _place_string(call, used, length)
        call.result = call[0]

    return effect


def _texts(call: CallContext) -> list[Contents]:
    """What the first two arguments point into. While that is the same, so is the answer."""
    pointers = [argument for argument in call.arguments[:2] if argument.is_pointer]
    return [
        call.memory.state.contents(obj) for it in pointers for obj in call.memory.objects_of(it)
    ]


def compares(limit: int | None = None, raw: bool = False) -> CallModel:
    def effect(call: CallContext) -> None:
        size = None if limit is None else call.bytes_of(call[limit])
        for index in (0, 1):
            if raw and size is not None:
                call.touch(index, size, events.READ)
            else:
                call.string(index, size)
        literals = call.literal(0), call.literal(1)
        call.result = call.recalled(*_texts(call))
        if limit is None and literals[0] is not None and literals[0] == literals[1]:
            call.result = ZERO
        elif call.result is None:
            call.result = call.remember(
                _verdict(call, scalar("i32").low, scalar("i32").high), *_texts(call)
            )
            _note_match(call, call.result, None if limit is None else call[limit].low)
            if not raw:
                _note_least_length(call, call.result, None if limit is None else call[limit].low)

    return effect


def _key(call: CallContext, kind: str, index: int, *more: object) -> tuple[object, ...]:
    """Of a note on a string, which holds until the string changes."""
    state, objs = call.memory.state, call.memory.objects_of(call[index])
    return kind, call[index], *more, *map(state.contents, objs)


def _note_characters(call: CallContext, index: int, literal: bytes, unless: Term) -> None:
    """The string has the literal's punctuation, which is what later searches look for."""
    journal = call.memory.journal
    for character in dict.fromkeys(literal[:_LONGEST_SET]):
        if not chr(character).isalnum():
            key = _key(call, _LACKS, index, character)
            journal.note(key, logic.both(journal.notes.get(key, terms.TRUE), unless))


def _note_match(call: CallContext, difference: Term, length: int | None) -> None:
    """A string that matches a literal holds its characters."""
    journal, differs = call.memory.journal, logic.truth(difference)
    for index in (0, 1) if "case" not in call.name else ():
        literal = call.literal(1 - index) or b""
        _note_characters(call, index, literal[:length], differs)
        if literal.isdigit() and length is None:
            match = logic.negate(differs), literal
            journal.note(_key(call, _EQUALS, index), (*matched_numbers(call, index), match))


def _note_least_length(call: CallContext, difference: Term, compared: int | None) -> None:
    """A string that matches a literal is as long as the part that was compared."""
    memory = call.memory
    for index in (0, 1):
        least = len((call.literal(1 - index) or b"")[:compared]) * call.width
        if least and any(it.extent for it in memory.objects_of(call[index])):
            is_long = logic.at_most(constant(least), memory.string_length(call[index], call.width))
            matched = logic.either(logic.truth(difference), is_long)
            memory.journal.assumptions.append((memory.state.path, matched))


def matched_numbers(call: CallContext, index: int) -> tuple[tuple[Term, bytes], ...]:
    found: tuple[tuple[Term, bytes], ...] = call.memory.journal.notes.get(
        _key(call, _EQUALS, index), ()
    )
    return found


def _verdict(call: CallContext, low: int, high: int) -> Term:
    """A number that depends on the strings in a way that is not modelled."""
    pointers = [argument for argument in call.arguments[:2] if argument.is_pointer]
    verdict = terms.symbol(low, high, terms.UNKNOWN, call.inspection(pointers))
    for pointer in pointers:
        if verdict.info or taint.believed_text(call.memory, pointer):
            verdict.symbols |= call.memory.string_length(pointer, call.width).symbols
    return verdict


def _position_within(call: CallContext, length: Term) -> Term:
    position = _verdict(call, 0, min(length.high, LONGEST_STRING))
    call.memory.assume(logic.at_most(position, length))
    return position


def spans(call: CallContext) -> None:
    length = call.characters_of(call.string(0))
    call.string(1)
    call.result = _position_within(call, length)


def searches(limit: int | None = None, needle_is_string: bool = False) -> CallModel:
    """A pointer into argument 0, or null."""

    def effect(call: CallContext) -> None:
        memory = call.memory
        if limit is None:
            length = call.string(0)
        else:
            length = call.bytes_of(call[limit])
            # A search for the terminator may be told more than there is, as `strnlen` is.
            call.touch(0, length if call[1].high else logic.minimum(length, terms.ONE), events.READ)
        if needle_is_string:
            call.string(1)
        call.result = call.recalled(*_texts(call))
        if call.result is not None:
            return
        if not needle_is_string and limit is None and call[1].low == call[1].high == 0:
            call.result = add(call[0], length)
            _note_found(call, call.result, length)
            return
        distance = call.bytes_of(_distance(call, length, is_bounded=limit is not None))
        found = add(call[0], distance)
        if not needle_is_string and call[1].low == call[1].high:
            _note_found(call, found, distance, logic.is_zero(length))
        if _is_certainly_found(call, needle_is_string):
            call.result = found
            return
        missing = memory.failure("call")
        terms.symbols_in(missing.symbols)[0].info.inspects = call.inspection([call[0]])
        if not needle_is_string and limit is None and call.width == 1:
            missing = _lacks_character(call, missing)
        elif needle_is_string:
            _note_characters(call, 0, call.literal(1) or b"", missing)
        memory.assume(logic.either(missing, logic.less(distance, length)))
        null = memory.null(f"`{call.name}` finds nothing and returns null", "call")
        call.result = call.remember(logic.choose(missing, null, found), *_texts(call))

    return effect


def _note_found(
    call: CallContext, found: Term, distance: Term, is_empty: Term = terms.FALSE
) -> None:
    """A search from where another has found its character finds a different one further on."""
    memory, needle = call.memory, call[1].low
    earlier = memory.journal.notes.get((_FOUND, memory.state.path.simplify(call[0])))
    if earlier not in (None, needle):
        memory.assume(logic.either(is_empty, logic.less(ZERO, distance)))
    memory.journal.note((_FOUND, found), needle)


def _lacks_character(call: CallContext, by_chance: Term) -> Term:
    """A literal's characters are known, and so is one that an earlier test has found."""
    journal, characters, needle = call.memory.journal, call.literal(0), call[1]
    if characters and len(characters) <= _LONGEST_SET and not needle.depends_on_unknown:
        byte = call.memory.wrap(needle, BYTE)
        is_listed = logic.any_of([logic.equal(byte, constant(it)) for it in characters + b"\0"])
        return logic.negate(is_listed)
    if needle.low != needle.high:
        return by_chance
    key = _key(call, _LACKS, 0, needle.low)
    missing = logic.both(by_chance, journal.notes.get(key, terms.TRUE))
    journal.note(key, missing)
    return missing


def _distance(call: CallContext, length: Term, is_bounded: bool) -> Term:
    """To what a search finds. In input it is as far as the input likes."""
    memory, most = call.memory, max(min(length.high, LONGEST_STRING), 0)
    source = taint.believed_text(memory, call[0]) if is_bounded else None
    if not is_bounded and length.sources & terms.UNTRUSTED and not length.depends_on_unknown:
        is_limited = any(obj.limits for obj in memory.objects_of(call[0]))
        source = None if is_limited else terms.symbols_from(length, terms.UNTRUSTED)[0].info
    if type(source) is not Provenance:
        return _verdict(call, 0, most)
    distance = terms.symbol(0, min(max(most - 1, 0), 1 << taint.TEXT_BITS), terms.UNKNOWN)
    if source.is_belief:
        taint.label(memory, distance, source)
        return distance
    return terms.symbol(0, distance.high, terms.UNTRUSTED, source)


def searches_to_the_end(call: CallContext) -> None:
    """`strchrnul`: the character, or else the terminator."""
    distance = _position_within(call, call.string(0))
    call.result = add(call[0], distance)


def _is_certainly_found(call: CallContext, needle_is_string: bool) -> bool:
    haystack, needle = call.literal(0), call[1]
    if haystack is not None:
        if needle_is_string:
            return (call.literal(1) or b"\0") in haystack
        return needle.low == needle.high and needle.low & 0xFF in haystack
    if needle_is_string or needle.low != needle.high:
        return False
    memory = call.memory
    for offset in range(max(min(memory.string_length(call[0]).low, 64), 1)):
        for kind in (BYTE, scalar("i8")):  # a test of a `char` bounds only the signed view
            character = memory.load(plus(call[0], offset), kind)
            if memory.bounds(character) == (needle.low, needle.low):
                return True
    return False


def tokenizes(call: CallContext) -> None:
    """`strtok`: the token is as untrusted as the string that it was cut from."""
    memory = call.memory
    sources = call.input_in(call[0]) if call[0].high else []
    if sources:
        memory.journal.note(_TOKENIZED, sources[:1])
    elif call[0].high:
        memory.journal.note(_TOKENIZED, [])
        writes(0)(call)
    memory.escape(call[0])
    if len(call.arguments) > 2:
        writes(2)(call)
    token = call.unknown_result(
        info=next((it for _, it in memory.journal.notes.get(_TOKENIZED, ())), None)
    )
    token.low = terms.LOWEST_ADDRESS
    if call[0].high:
        memory.journal.note(_CUT, memory.objects_of(call[0]))
    wholes = memory.journal.notes.get(_CUT, []) if call[0].high or call.name == "strtok" else []
    for whole in wholes if len(wholes) == 1 else ():
        whole.parts.append(memory.objects.behind(token))
    memory.assume(logic.truth(memory.load(token, BYTE)))  # a token is never empty
    null = memory.null(f"`{call.name}` finds no token and returns null", "call")
    call.result = logic.choose(memory.failure("call"), null, token)
