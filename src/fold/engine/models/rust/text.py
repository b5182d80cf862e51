"""Input, the text that is made from it, and the commands, paths and SQL that it must not become.

A value that holds input is an object whose every cell is untrusted, and so is every object that is
reached from it. That fits any nesting of `Result`, `Vec`, iterator and `String`.
"""

from typing import Final

from fold.engine import events, limits
from fold.engine.memory.contents import LONGEST_STRING, Unknown, fresh
from fold.engine.memory.journal import Journal
from fold.engine.memory.store import FAR, Memory
from fold.engine.memory.taint import (
    ARGUMENTS,
    CHANCE,
    ENVIRONMENT,
    NETWORK,
    STREAM,
    untrusted_parts,
)
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.rust.values import (
    POINTER,
    TAG,
    USIZE,
    literal_of,
    new_object,
    only_object,
    read,
    write,
)
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import FALSE, ONE, TABLE, TRUE, ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir import rust
from fold.ir.types import scalar

Taint = dict[Provenance, Term]  # each input, with the condition that it is there

_DEEPEST: Final = 5
_SHELLS: Final = frozenset(
    b"sh bash dash zsh ksh ash fish csh cmd cmd.exe powershell powershell.exe pwsh".split()
)
_RUN_FLAGS: Final = frozenset(b"-c -lc -ec -ic /c /k -command".split())
_ANY_INPUT: Final = "any input"
_SEARCHED: Final = "symbols searched for input"


def taint_of(memory: Memory, pointers: list[Term]) -> Taint:
    found: Taint = {}
    if not memory.position.frame.depth and not _has_input(memory.journal):
        return found
    pending = [(pointer, TRUE, _DEEPEST) for pointer in pointers if pointer.is_pointer]
    seen: set[Term] = set()
    for pointer, condition, depth in pending:
        if pointer in seen:
            continue
        seen.add(pointer)
        for reached, obj, _, _ in memory.targets(pointer):
            if obj is None:
                continue
            here = logic.both(condition, reached)
            for holds, source in untrusted_parts(memory.state.contents(obj), ZERO, constant(FAR)):
                if source.detail != CHANCE and ("number", source) not in memory.journal.notes:
                    found[source] = logic.either(found.get(source, FALSE), logic.both(here, holds))
            for offset in (
                limits.RUST_TAINT_POINTERS.cut(list(obj.pointer_offsets)) if depth else ()
            ):
                pending.append((read(memory, obj.base, offset), here, depth - 1))
    return {s: c for s, c in found.items() if memory.state.path.decide(c) is not False}


def _has_input(journal: Journal) -> bool:
    """Whether the function has seen any input. Most see none, and so skip the search for taint."""
    if _ANY_INPUT not in journal.notes:
        symbols = TABLE.symbols[journal.notes.get(_SEARCHED, 0) :]
        journal.note(_SEARCHED, len(TABLE.symbols))
        if any(type(it.info) is Provenance and it.info.detail for it in symbols):
            journal.note(_ANY_INPUT)
    return _ANY_INPUT in journal.notes


def _holder(memory: Memory, source: Provenance) -> Term:
    memory.journal.note(_ANY_INPUT)
    pointer = fresh(POINTER, terms.UNKNOWN, source)
    pointer.low = terms.LOWEST_ADDRESS
    memory.objects.behind(pointer)
    return pointer


def holding(memory: Memory, taint: Taint, shortest: int = -1) -> Term:
    """A value made from input. Its length is unknown, or input's to choose from `shortest` up."""
    value = fresh(POINTER, terms.UNKNOWN)
    for source, condition in taint.items():
        holder = _holder(memory, source)
        if shortest > 0:
            length = terms.symbol(shortest, LONGEST_STRING, terms.UNTRUSTED, source)
            write(memory, holder, rust.LENGTH, USIZE, length)
        elif shortest < 0:
            write(
                memory, holder, rust.LENGTH, USIZE, terms.symbol(0, LONGEST_STRING, terms.UNKNOWN)
            )
        value = logic.choose(condition, holder, value)
    return value


def fill(memory: Memory, view: Term, source: Provenance) -> None:
    memory.journal.note(_ANY_INPUT)
    data = read(memory, view, rust.DATA)
    memory.overwrite(
        data, constant(FAR), lambda obj, _: Unknown(terms.UNTRUSTED, obj.holds, source=source)
    )


def _gives(kind: str) -> CallModel:
    def effect(call: CallContext) -> None:
        call.result = _holder(call.memory, call.source(kind))

    return effect


def _reads(kind: str) -> CallModel:
    """A model that reads input into its last argument.

    In the declared access, `b` is a slice and `t` a `String` or `Vec`.
    """

    def effect(call: CallContext) -> None:
        memory, source = call.memory, call.source(kind)
        target = call.arguments[-1]
        if call.declaration.access[-1] == "b":
            fill(memory, target, source)
        else:
            memory.store(target, POINTER, _holder(memory, source))

    return effect


def _owned_copy(call: CallContext) -> None:
    """(view, length) -> a vector. It keeps the text of a literal, and any input."""
    memory = call.memory
    data, buffer = (
        read(memory, call[0], rust.DATA),
        new_object(memory, {}, f"`{call.name}` allocates it here"),
    )
    memory.copy(buffer.base, data, constant(FAR))
    literal = memory.journal.notes.get(("text", only_object(memory, data)))
    if literal is not None:
        memory.journal.note(("text", buffer), literal)
    length = USIZE, call[1]
    cells = {rust.DATA: (POINTER, buffer.base), rust.LENGTH: length, rust.CAPACITY: length}
    call.result = new_object(memory, cells).base


def _number_from(memory: Memory, taint: Taint, kind: str) -> Term:
    """A number that is untrusted where `taint` holds.

    It has its own provenance, since a test of the text is no test of the number.
    """
    value = fresh(scalar(kind), terms.UNKNOWN)
    for source, condition in taint.items():
        own = Provenance(source.site, source.path, source.message, detail=source.detail)
        own.moment = source.moment
        memory.journal.note(("number", own))
        value = logic.choose(condition, fresh(scalar(kind), terms.UNTRUSTED, own), value)
    return value


def _parse(call: CallContext) -> None:
    """(text, any value of the number's type) -> Result."""
    memory, kind = call.memory, call.call.argument_types[1]
    taint = taint_of(memory, [call[0]])
    number = _number_from(memory, taint, kind)
    failed = terms.symbol(0, 1, terms.UNTRUSTED if taint else terms.UNKNOWN)
    cells = {rust.TAG: (TAG, failed), rust.CELL: (scalar(kind), number)}
    call.result = new_object(memory, cells).base


def _from_bytes(call: CallContext) -> None:
    """(array, its length) -> a number, untrusted only if no byte was tested or masked."""
    memory = call.memory
    parts = [read(memory, call[0], rust.CELL * i, scalar("u8")) for i in range(call[1].low)]
    is_free = all(
        part.op == terms.SYMBOL
        and part.sources == terms.UNTRUSTED
        and type(part.info) is Provenance
        and memory.bounds(part) == (0, 255)
        for part in parts
    )
    call.result = _number_from(memory, {parts[0].info: TRUE} if is_free else {}, call.call.type)


def _confines(call: CallContext) -> None:
    """(folder or format, input): note that the program means the input to stay below a folder."""
    memory = call.memory
    template = literal_of(memory, call[0]) or b""
    if call.name == "format" and b"/" not in template.partition(b"\xc0")[0]:
        return
    if not taint_of(memory, [call[0]]):
        for source in taint_of(memory, [call[1]]):
            memory.journal.note(("confined", source))


def _emit_sink(call: CallContext, kind: str, argument: Term, name: str) -> None:
    memory = call.memory
    taint = taint_of(memory, [argument])
    for source, condition in taint.items():
        is_confined = kind == "path" and ("confined", source) in memory.journal.notes
        text = logic.choose(condition, _holder(memory, source), fresh(POINTER, terms.UNKNOWN))
        detail = events.CONFINED_PATH if is_confined else kind
        memory.events.emit(events.SINK, (text,), name, detail, call.name)
    if not taint and argument.is_pointer:
        memory.events.emit(events.SINK, (read(memory, argument, rust.DATA),), name, kind, call.name)


def _sink(kind: str) -> CallModel:
    return lambda call: _emit_sink(call, kind, call[0], call.spelling(0))


def _new_command(call: CallContext) -> None:
    """(program) -> a command, tagged 1 for a shell and else 0. Tag 2 awaits the shell's script."""
    memory = call.memory
    _emit_sink(call, "command", call[0], call.spelling(0))
    program = (literal_of(memory, call[0]) or b"").replace(b"\\", b"/").rpartition(b"/")[2]
    stage = ONE if program.lower() in _SHELLS else ZERO
    call.result = new_object(memory, {rust.TAG: (TAG, stage)}).base


def _command_argument(call: CallContext) -> None:
    """(command, argument): emit a sink if the argument is a shell's script."""
    memory = call.memory
    command = read(memory, call[0], 0)
    stage = memory.settled(read(memory, command, rust.TAG, TAG))
    if stage.low == stage.high == 2:
        _emit_sink(call, "command", call[1], call.spelling(1))
        write(memory, command, rust.TAG, TAG, ZERO)
    elif stage is ONE and (literal_of(memory, call[1]) or b"").lower() in _RUN_FLAGS:
        write(memory, command, rust.TAG, TAG, constant(2))


_KINDS: Final = {
    "arguments": ARGUMENTS,
    "environment": ENVIRONMENT,
    "stream": STREAM,
    "network": NETWORK,
}
MODELS: Final[dict[str, CallModel]] = {
    "owned copy": _owned_copy,
    "parse": _parse,
    "from bytes": _from_bytes,
    "confines": _confines,
    "command": _new_command,
    "command argument": _command_argument,
    **{f"gives {word}": _gives(kind) for word, kind in _KINDS.items()},
    **{f"reads {word}": _reads(kind) for word, kind in _KINDS.items()},
    **{f"sink {kind}": _sink(kind) for kind in ("command", "format", "path", "sql")},
}
