"""What a function is believed to do by its name: read input, allocate, or free."""

from typing import Final

from fold.engine import events
from fold.engine.facts import names
from fold.engine.facts.readers import NumberReader, filled_argument, number_reader
from fold.engine.facts.values import parameter_slot
from fold.engine.memory import objects, taint
from fold.engine.models.c import heap
from fold.engine.models.call import CallContext
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term, constant
from fold.ir.types import Scalar, scalar

_FREEABLE: Final = objects.HEAP, objects.FOREIGN


def reader_of(call: CallContext, has_body: bool) -> NumberReader | None:
    last = call.arguments[-1] if call.arguments else None
    count = last.low if last and last.low == last.high else None
    return number_reader(call.name, call.declaration, call.call, has_body, count)


def call_unfollowed(call: CallContext, has_body: bool) -> None:
    """Unknown code, but for what its name, its prototype and its callers say."""
    memory, symbol = call.memory, call.symbol
    slots = (parameter_slot(symbol, it) for it in range(len(call.arguments)))
    freed = next((at for at, it in enumerate(slots) if it in memory.program.facts.frees), None)
    targets = [] if freed is None else memory.targets(call[freed])
    blocks = [it.object for it in targets if it.object and it.offset is terms.ZERO]
    if freed is not None and blocks and all(it.kind in _FREEABLE for it in blocks):
        heap.release(call, call[freed], blocks[0].family or heap.MALLOC, call.spelling(freed))
        if call.declaration.targets[freed : freed + 1] != ["void"] or has_body:
            memory.havoc_world([call[freed]])
    elif symbol in memory.program.facts.allocators and "realloc" not in call.name.lower():
        _allocate(call)
    elif has_body or call.declaration.system or symbol not in memory.program.facts.named:
        call_unknown(call)
    else:
        _call_by_name(call)


def _call_by_name(call: CallContext) -> None:
    memory, reader = call.memory, reader_of(call, has_body=False)
    filled = filled_argument(call.name, call.declaration, call.call.argument_types)
    if reader is not None and reader.encoded >= 0 and not names.reads_bits(call.name):
        call.touch(reader.encoded, constant(names.bytes_read_by(call.name)), events.READ)
    elif reader is None and filled is not None and _is_given_bytes(call, filled):
        call.touch(filled, call[filled + 1], events.WRITE)
        call_unknown(call)
        _count_received(call, call[filled + 1])
        return
    if reader is not None and reader.output >= 0:
        _read_into(call, reader.output)
        return
    call_unknown(call)
    size = _allocated_size(call)
    if size is not None and call.result is not None:
        memory.objects.behind(call.result).extent = size


def _is_given_bytes(call: CallContext, index: int) -> bool:
    """Whether the last argument counts the bytes behind the one before it."""
    is_bytes = call.declaration.targets[index : index + 1] in (["void"], ["u8"], ["i8"])
    return is_bytes and index + 2 == len(call.arguments) and not names.reads_bits(call.name)


def _count_received(call: CallContext, wanted: Term) -> None:
    """A result of the size's own type, or as wide as a pointer, says how many bytes came."""
    memory, result = call.memory, call.result
    is_count = call.call.type[1:] == str(memory.pointer.bits) and call.call.type[0] in "iu"
    if result is not None and is_count and wanted.op == terms.CONSTANT and wanted.value > 0:
        count = terms.symbol(0, wanted.value, terms.UNKNOWN)
        taint.label(memory, count, taint.believed_input(memory, f"`{call.name}` may fill it"))
        call.result = logic.choose(logic.less(result, terms.ZERO), result, count)


def _read_into(call: CallContext, output: int) -> None:
    """A reader keeps no pointer to its output, so later calls leave the number as it is."""
    memory, arguments, place = call.memory, call.arguments, call[output]
    kind = scalar(call.declaration.targets[output])
    call.arguments = arguments[:output]
    call_unknown(call)
    call.arguments = arguments
    if memory.objects_of(place):
        memory.store(place, kind, terms.symbol(kind.low, kind.high, terms.UNKNOWN))


def _allocate(call: CallContext) -> None:
    """Its null counts only where callers expect one. It may have cleared the block."""
    memory = call.memory
    may_fail = call.symbol in memory.program.facts.fallible
    is_zeroed = "calloc" in call.name.lower()
    heap.unseen_block(call, heap.MALLOC, _allocated_size(call), is_zeroed, may_fail)


def _allocated_size(call: CallContext) -> Term | None:
    """Of a function that is named after `malloc`, `realloc` or `calloc`, and called as they are."""
    if call.call.type[:1] != "p" or not names.is_like_malloc(call.name) or "dup" in call.name:
        return None
    numbers = [at for at, it in enumerate(call.call.argument_types) if it[0] in "iu"]
    if len(numbers) != 1 + ("calloc" in call.name.lower()) or names.is_pool(call.name):
        return None
    size = terms.ONE
    for index in numbers:
        call.emit(events.SIZE, (call[index],), call.spelling(index), "", call.name)
        size = arithmetic.operate(terms.MULTIPLY, size, call[index])
    return call.memory.settled(arithmetic.unwrapped(size, call.memory.pointer.bits))


def take_as_input(call: CallContext, reader: NumberReader, result: Term) -> Term:
    """Labels the number that a reader gave. Returns its result."""
    memory = call.memory
    if reader.encoded >= 0 and not any(
        it.input or call.input_in(call[reader.encoded], terms.ONE)
        for it in memory.objects_of(call[reader.encoded])
    ):
        return result

    def labelled(value: Term, kind: Scalar) -> Term:
        """How a reader in sight comes by its number is of no use to its callers."""
        if not value.sources & terms.OPAQUE or value.sources & terms.UNINITIALIZED:
            return value
        if value.op != terms.SYMBOL or not value.sources & (terms.UNKNOWN | terms.IMPRECISE):
            low, high = memory.bounds(value)
            value = terms.symbol(max(low, kind.low), min(high, kind.high), terms.UNKNOWN)
        source = taint.believed_input(memory, f"`{call.name}` gives input")
        taint.label(memory, value, source, reader.bits)
        return value

    if reader.output < 0:
        return labelled(result, scalar(call.call.type))
    place, kind = call[reader.output], scalar(call.declaration.targets[reader.output])
    if memory.objects_of(place):
        value = memory.load(place, kind)
        if (number := labelled(value, kind)) is not value:
            memory.store(place, kind, number)
    return result
