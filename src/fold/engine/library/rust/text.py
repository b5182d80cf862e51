"""Input, the text that is made from it, and the commands, paths and SQL that it must not become.

A value that holds input is an object whose every cell is untrusted, and so is every object that is
reached from it. That fits any nesting of `Result`, `Vec`, iterator and `String`.
"""

from typing import Final

from fold.engine import events, logic, terms
from fold.engine.contents import LONGEST_STRING, Unknown, fresh
from fold.engine.library import inputs
from fold.engine.library.call import Invocation, Model
from fold.engine.library.rust.values import (
    POINTER,
    TAG,
    USIZE,
    literal_of,
    new_object,
    only_object,
    read,
    write,
)
from fold.engine.machine import FAR, Machine
from fold.engine.sites import Origin
from fold.engine.strings import untrusted_parts
from fold.engine.terms import FALSE, ONE, TABLE, TRUE, ZERO, Term, constant
from fold.ir import rust
from fold.ir.types import scalar

Taint = dict[Origin, Term]  # each input, with the condition that it is there

_DEEPEST: Final = 5
_MOST_POINTERS: Final = 12
_SHELLS: Final = frozenset(
    b"sh bash dash zsh ksh ash fish csh cmd cmd.exe powershell powershell.exe pwsh".split()
)
_RUN_FLAGS: Final = frozenset(b"-c -lc -ec -ic /c /k -command".split())
_ANY_INPUT: Final = "any input"


def taint_of(machine: Machine, pointers: list[Term]) -> Taint:
    found: Taint = {}
    if not machine.frame.depth and _ANY_INPUT not in TABLE.terms and not _has_input():
        return found
    pending = [(pointer, TRUE, _DEEPEST) for pointer in pointers if pointer.is_pointer]
    seen: set[Term] = set()
    for pointer, condition, depth in pending:
        if pointer in seen:
            continue
        seen.add(pointer)
        for reached, owner, _, _ in machine.targets(pointer):
            if owner is None:
                continue
            here = logic.both(condition, reached)
            for holds, source in untrusted_parts(
                machine.state.contents(owner), ZERO, constant(FAR)
            ):
                if source.detail != inputs.CHANCE and ("number", source) not in TABLE.terms:
                    found[source] = logic.either(found.get(source, FALSE), logic.both(here, holds))
            for offset in list(owner.pointer_offsets)[:_MOST_POINTERS] if depth else ():
                pending.append((read(machine, owner.base, offset), here, depth - 1))
    return {s: c for s, c in found.items() if machine.state.path.decide(c) is not False}


def _has_input() -> bool:
    """Most functions see none, and need no search for it."""
    checked = TABLE.terms.get("symbols without input", ZERO).value
    if any(
        type(symbol.info) is Origin and symbol.info.detail for symbol in TABLE.symbols[checked:]
    ):
        TABLE.terms[_ANY_INPUT] = TRUE
        return True
    TABLE.terms["symbols without input"] = constant(len(TABLE.symbols))
    return False


def _holder(machine: Machine, source: Origin) -> Term:
    TABLE.terms[_ANY_INPUT] = TRUE
    pointer = fresh(POINTER, terms.UNKNOWN, source)
    pointer.low = terms.LOWEST_ADDRESS
    machine.objects.behind(pointer)
    return pointer


def holding(machine: Machine, taint: Taint, shortest: int = -1) -> Term:
    """A value made from input. Its length is unknown, or input's to choose from `shortest` up."""
    value = fresh(POINTER, terms.UNKNOWN)
    for source, condition in taint.items():
        holder = _holder(machine, source)
        if shortest > 0:
            length = terms.symbol(shortest, LONGEST_STRING, terms.UNTRUSTED, source)
            write(machine, holder, rust.LENGTH, USIZE, length)
        elif shortest < 0:
            write(
                machine, holder, rust.LENGTH, USIZE, terms.symbol(0, LONGEST_STRING, terms.UNKNOWN)
            )
        value = logic.choose(condition, holder, value)
    return value


def fill(machine: Machine, view: Term, source: Origin) -> None:
    TABLE.terms[_ANY_INPUT] = TRUE
    data = read(machine, view, rust.DATA)
    machine.overwrite(
        data, constant(FAR), lambda owner, _: Unknown(terms.UNTRUSTED, owner.holds, source=source)
    )


def _gives(kind: str) -> Model:
    def effect(call: Invocation) -> None:
        call.result = _holder(call.machine, call.source(kind))

    return effect


def _reads(kind: str) -> Model:
    """Into the last argument: `b` in its access is a slice, `t` a `String` or `Vec`."""

    def effect(call: Invocation) -> None:
        machine, source = call.machine, call.source(kind)
        target = call.arguments[-1]
        if call.declaration.access[-1] == "b":
            fill(machine, target, source)
        else:
            machine.store(target, POINTER, _holder(machine, source))

    return effect


def _owned_copy(call: Invocation) -> None:
    """(view, length) -> a vector. It keeps the text of a literal, and any input."""
    machine = call.machine
    data, buffer = (
        read(machine, call[0], rust.DATA),
        new_object(machine, {}, f"`{call.name}` allocates it here"),
    )
    machine.copy(buffer.base, data, constant(FAR))
    literal = TABLE.terms.get(("text", only_object(machine, data)))
    if literal is not None:
        TABLE.terms["text", buffer] = literal
    length = USIZE, call[1]
    cells = {rust.DATA: (POINTER, buffer.base), rust.LENGTH: length, rust.CAPACITY: length}
    call.result = new_object(machine, cells).base


def _number_from(machine: Machine, taint: Taint, kind: str) -> Term:
    """It has an origin of its own: a test of the text is no test of the number, nor is it text."""
    value = fresh(scalar(kind), terms.UNKNOWN)
    for source, condition in taint.items():
        own = Origin(source.site, source.path, source.message, detail=source.detail)
        own.moment = source.moment
        TABLE.terms["number", own] = TRUE
        value = logic.choose(condition, fresh(scalar(kind), terms.UNTRUSTED, own), value)
    return value


def _parse(call: Invocation) -> None:
    """(text, any value of the number's type) -> Result."""
    machine, kind = call.machine, call.call.argument_types[1]
    taint = taint_of(machine, [call[0]])
    number = _number_from(machine, taint, kind)
    failed = terms.symbol(0, 1, terms.UNTRUSTED if taint else terms.UNKNOWN)
    cells = {rust.TAG: (TAG, failed), rust.CELL: (scalar(kind), number)}
    call.result = new_object(machine, cells).base


def _from_bytes(call: Invocation) -> None:
    """(array, its length). Bytes that were tested or masked may hold less than any number."""
    machine = call.machine
    parts = [read(machine, call[0], rust.CELL * i, scalar("u8")) for i in range(call[1].low)]
    is_free = all(
        part.op == terms.SYMBOL
        and part.origin == terms.UNTRUSTED
        and type(part.info) is Origin
        and machine.bounds(part) == (0, 255)
        for part in parts
    )
    call.result = _number_from(machine, {parts[0].info: TRUE} if is_free else {}, call.call.type)


def _confines(call: Invocation) -> None:
    """(folder or format, input): the program means the input to stay below a folder."""
    machine = call.machine
    template = literal_of(machine, call[0]) or b""
    if call.name == "format" and b"/" not in template.partition(b"\xc0")[0]:
        return
    if not taint_of(machine, [call[0]]):
        for source in taint_of(machine, [call[1]]):
            TABLE.terms["confined", source] = TRUE


def _announce_sink(call: Invocation, kind: str, argument: Term, name: str) -> None:
    machine = call.machine
    taint = taint_of(machine, [argument])
    for source, condition in taint.items():
        is_confined = kind == "path" and ("confined", source) in TABLE.terms
        text = logic.choose(condition, _holder(machine, source), fresh(POINTER, terms.UNKNOWN))
        detail = events.CONFINED_PATH if is_confined else kind
        machine.announce(events.SINK, (text,), name, detail, call.name)
    if not taint and argument.is_pointer:
        machine.announce(events.SINK, (read(machine, argument, rust.DATA),), name, kind, call.name)


def _sink(kind: str) -> Model:
    return lambda call: _announce_sink(call, kind, call[0], call.spelling(0))


def _new_command(call: Invocation) -> None:
    """Its record holds 0, or 1 for a shell, or 2 for a shell that waits for its script."""
    machine = call.machine
    _announce_sink(call, "command", call[0], call.spelling(0))
    program = (literal_of(machine, call[0]) or b"").replace(b"\\", b"/").rpartition(b"/")[2]
    stage = ONE if program.lower() in _SHELLS else ZERO
    call.result = new_object(machine, {rust.TAG: (TAG, stage)}).base


def _command_argument(call: Invocation) -> None:
    """(command, argument)."""
    machine = call.machine
    command = read(machine, call[0], 0)
    stage = machine.settled(read(machine, command, rust.TAG, TAG))
    if stage.low == stage.high == 2:
        _announce_sink(call, "command", call[1], call.spelling(1))
        write(machine, command, rust.TAG, TAG, ZERO)
    elif stage is ONE and (literal_of(machine, call[1]) or b"").lower() in _RUN_FLAGS:
        write(machine, command, rust.TAG, TAG, constant(2))


_KINDS: Final = {
    "arguments": inputs.ARGUMENTS,
    "environment": inputs.ENVIRONMENT,
    "stream": inputs.STREAM,
    "network": inputs.NETWORK,
}
MODELS: Final[dict[str, Model]] = {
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
