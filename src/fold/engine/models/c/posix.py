"""Effects of the POSIX functions that need more than a size or an allocation."""

from typing import Final

from fold.engine import events
from fold.engine.memory import objects
from fold.engine.memory.contents import Joined, fresh
from fold.engine.memory.taint import ARGUMENTS, STREAM
from fold.engine.models.c import heap, inputs
from fold.engine.models.c.text import product, writes
from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term, constant

_LONGEST_VECTOR: Final = 8  # of the arguments of `execv` that are looked at
_OWNS: Final = "owns descriptor"


def needs_room(index: int, *count: int, unit: int = 1, how: str = events.WRITE) -> CallModel:
    """Unless it is null, a buffer must hold `unit` times the product of the arguments `count`."""

    def effect(call: CallContext) -> None:
        if call[index].high and max((index, *count)) < len(call.arguments):
            call.touch(index, arithmetic.scale(product(call, count), unit), how)

    return effect


def fills_or_allocates(index: int, room: int | None = None) -> CallModel:
    """`getcwd` and `realpath` write a path to their buffer or, if that is null, to a new block."""

    def effect(call: CallContext) -> None:
        memory, buffer = call.memory, call[index]
        if not buffer.high:
            heap.new_block(call, heap.MALLOC, None)
            return
        if memory.bounds(buffer)[0] <= 0 and not buffer.sources & terms.ADDRESS:
            memory.havoc(memory.objects_of(buffer))
            return
        if room is None:
            memory.havoc(memory.objects_of(buffer))
        else:
            call.touch(index, call[room], events.WRITE)
            call.write_text(buffer, memory.settled(call[room]), None)
        call.result = inputs.or_null(call, buffer, "fails and returns null")

    return effect


def fills_unless_it_fails(index: int) -> CallModel:
    """Code that keeps the result of `stat` expects failures, which store nothing."""

    def effect(call: CallContext) -> None:
        memory = call.memory
        before = {obj: memory.state.contents(obj) for obj in memory.objects_of(call[index])}
        writes(index)(call)
        call.result = terms.symbol(-1, 0, terms.UNKNOWN)
        for obj, old in before.items() if not call.call.is_discarded else ():
            if obj.kind == objects.STACK:
                filled = memory.state.contents(obj)
                memory.state.layers[obj] = Joined(logic.is_zero(call.result), filled, old)

    return effect


def reads_link(index: int) -> CallModel:
    """A link's text is as long as its maker likes, and has no terminator."""
    receives = inputs.receives(STREAM, index, index + 1)

    def effect(call: CallContext) -> None:
        call.string(index - 1)
        receives(call)
        call.memory.havoc_range(call[index], product(call, (index + 1,)), terms.UNKNOWN)

    return effect


def wraps_descriptor(family: str) -> CallModel:
    """`fdopen` and `fdopendir` take the descriptor over, if they succeed."""

    def effect(call: CallContext) -> None:
        stream = heap.new_block(call, family, None)
        call.memory.escape(logic.choose(stream.created, call[0], constant(-1)))
        call.memory.journal.note((_OWNS, stream), call[0])

    return effect


def closes_descriptor(call: CallContext) -> None:
    memory = call.memory
    for condition, obj, _, _ in memory.targets(call[0]):
        descriptor: Term | None = memory.journal.notes.get((_OWNS, obj))
        if descriptor is not None and obj not in memory.state.released:
            heap.release(call, descriptor, heap.DESCRIPTOR, "", condition)


def duplicates_descriptor(call: CallContext) -> None:
    """`close(0); dup(file);` counts on the number, and has no use for the result."""
    if not call.call.is_discarded:
        heap.new_block(call, heap.DESCRIPTOR, None)


def replaces_descriptor(call: CallContext) -> None:
    call.memory.escape(call[1])
    call.result = logic.choose(
        logic.truth(terms.symbol(0, 1, terms.UNKNOWN)), call[1], constant(-1)
    )


def sets_option_argument(call: CallContext) -> None:
    """`getopt` points `optarg` into the command line, and moves `optind`."""
    memory = call.memory
    known = [it for it in ("optind", "optopt", "optarg") if it in memory.program.globals]
    memory.havoc([memory.statics.global_object(it) for it in known])
    if "optarg" in known:
        text = fresh(memory.pointer, terms.UNKNOWN, call.source(ARGUMENTS))
        memory.store(memory.statics.global_object("optarg").base, memory.pointer, text)


def runs_vector(call: CallContext) -> None:
    """`execv`: the program's name, and what a shell is told to run, are commands."""
    memory, given = call.memory, call.arguments
    inputs.sink("command", 0)(call)
    if not any(obj.is_new for obj in memory.objects_of(call[1])):
        return
    words: list[Term] = []
    while len(words) < _LONGEST_VECTOR and (not words or words[-1].high):
        place = arithmetic.plus(call[1], len(words) * memory.pointer.size)
        words.append(memory.load(place, memory.pointer))
    call.arguments = words
    commands = [words[at + 1] for at in range(len(words) - 1) if call.literal(at) == b"-c"]
    call.arguments = given
    if (call.literal(0) or b"sh").endswith(b"sh"):
        for command in commands[:1]:
            call.emit(events.SINK, (command,), "", "command", call.name)
