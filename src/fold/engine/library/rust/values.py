"""Records, arrays, slices, `Option` and `Result`."""

from typing import Final

from fold.engine import logic, objects, terms
from fold.engine.arithmetic import plus
from fold.engine.contents import LONGEST_STRING, Cell, Cells, Loaded, Unknown, fresh
from fold.engine.library.call import Invocation, Model
from fold.engine.machine import Machine
from fold.engine.objects import MemoryObject
from fold.engine.terms import TABLE, ZERO, Term, constant
from fold.ir import rust
from fold.ir.types import Scalar, scalar

POINTER: Final = scalar(rust.POINTER)
USIZE: Final = scalar(rust.USIZE)
TAG: Final = scalar(rust.TAG_TYPE)
LONGEST: Final = 1 << 47  # no slice is longer than the address space


def new_object(machine: Machine, cells: dict[int, Cell], message: str = "") -> MemoryObject:
    created = machine.objects.create(objects.HEAP, "", None, Unknown(terms.UNKNOWN, {}))
    created.initial = Unknown(terms.UNKNOWN, created.holds)
    created.origin = machine.origin(message)
    if cells:
        machine.state.memory[created] = Cells(created.initial, cells)
    for offset, (_, value) in cells.items():
        if value.is_pointer:
            machine.hold(created, value, offset)
    return created


def new_view(machine: Machine, data: Term, length: Term) -> Term:
    """A slice never changes, whatever is done to its elements."""
    cells = {rust.DATA: (POINTER, data), rust.LENGTH: (USIZE, length)}
    view = machine.objects.create(objects.HEAP, "", None, Cells(Unknown(terms.UNKNOWN, {}), cells))
    view.is_constant = True
    view.holds[data] = view.pointer_offsets[rust.DATA] = None
    return view.base


def read(machine: Machine, record: Term, offset: int, kind: Scalar = POINTER) -> Term:
    return machine.load(plus(record, offset), kind)


def write(machine: Machine, record: Term, offset: int, kind: Scalar, value: Term) -> None:
    machine.store(plus(record, offset), kind, value)


def count_in(machine: Machine, record: Term, offset: int, name: str = "") -> Term:
    """A length or a capacity."""
    count = read(machine, record, offset, USIZE)
    if count.op == terms.SYMBOL and count.high > LONGEST:
        count.high = LONGEST_STRING if count.origin == terms.UNTRUSTED else LONGEST
        count.name = count.name or name
    elif count.high > LONGEST:
        machine.assume(logic.at_most(count, constant(LONGEST_STRING)))
    return count


def only_object(machine: Machine, pointer: Term) -> MemoryObject | None:
    targets = machine.targets(pointer)
    return targets[0].object if len(targets) == 1 else None


def root_of(value: Term) -> Term:
    """The parameter or global through which a value of the caller's memory was read."""
    while type(value.info) is Loaded and value.op == terms.SYMBOL:
        value = value.info.base
    return value


def literal_of(machine: Machine, view: Term) -> bytes | None:
    data = only_object(machine, read(machine, view, rust.DATA))
    known = TABLE.terms.get(("text", data))
    return None if known is None else bytes(known.info)


def _cells(call: Invocation) -> dict[int, Cell]:
    pairs = zip(call.call.argument_types, call.arguments, strict=True)
    return {rust.CELL * index: (scalar(kind), value) for index, (kind, value) in enumerate(pairs)}


def _record(call: Invocation) -> None:
    """(tag, fields...), or the elements of an array."""
    cells = _cells(call)
    if cells and cells[0][0] is TAG and cells[0][1].op == terms.MARK:
        cells[0] = TAG, ZERO
    call.result = new_object(call.machine, cells).base


def _view(call: Invocation) -> None:
    call.result = new_view(call.machine, call[0], call[1])


def _copy(call: Invocation) -> None:
    machine = call.machine
    original = only_object(machine, call[0])
    call.result = call[0]
    if original is not None:
        copy = new_object(machine, {})
        machine.state.memory[copy] = machine.state.contents(original)
        copy.holds, copy.pointer_offsets = original.holds, dict(original.pointer_offsets)
        call.result = copy.base


def _literal(call: Invocation) -> None:
    """Its elements stay unknown, since they are not a cell apart in the literal."""
    machine = call.machine
    data = new_object(machine, {})
    data.is_constant = True
    text = terms.symbol(0, 1, terms.UNKNOWN, call.literal(0) or b"")
    TABLE.terms["text", data] = text
    call.result = data.base


def _length(call: Invocation) -> None:
    name = call.spelling(0)
    call.result = count_in(call.machine, call[0], rust.LENGTH, name and f"{name}.len()")


def _capacity(call: Invocation) -> None:
    machine, name = call.machine, call.spelling(0)
    call.result = count_in(machine, call[0], rust.CAPACITY, name and f"{name}.capacity()")
    machine.assume(logic.at_most(count_in(machine, call[0], rust.LENGTH), call.result))


def _slice_parameter(call: Invocation) -> None:
    view = only_object(call.machine, call[0])
    if view is not None and not view.is_new:
        read(call.machine, call[0], rust.DATA)
        view.is_constant = True


def _named_constant(call: Invocation) -> None:
    key = "constant", call.name
    call.result = TABLE.terms.get(key)
    if call.result is None:
        call.result = TABLE.terms[key] = call.unknown_result()


def _any_value(call: Invocation) -> None:
    call.result = call.unknown_result()


def _holds(call: Invocation) -> Term:
    """Arguments start with an `Option` or `Result`, and the tag that it has with a value."""
    is_zero = logic.is_zero(read(call.machine, call[0], rust.TAG, TAG))
    return logic.negate(is_zero) if call[1].low else is_zero


def _has_value(call: Invocation) -> None:
    call.result = _holds(call)


def _unwrap(call: Invocation) -> None:
    """The other way panics, so it leaves the guard as a branch would."""
    machine = call.machine
    holds = _holds(call)
    if holds.origin & ~terms.UNTRUSTED and machine.state.path.decide(holds) is None:
        machine.state.path = machine.state.path.branch(holds) or machine.state.path
    machine.assume(holds)
    call.result = read(machine, call[0], rust.CELL, scalar(call.call.type))


def _unwrap_or(call: Invocation) -> None:
    kind = scalar(call.call.type)
    other = call[2] if len(call.arguments) > 2 else fresh(kind, terms.UNKNOWN)
    value = read(call.machine, call[0], rust.CELL, kind)
    call.result = logic.choose(_holds(call), value, other)


def _retag(call: Invocation) -> None:
    """The same value in an enum whose tag for it is the third argument; the error is unknown."""
    machine, kind = call.machine, scalar(call.call.argument_types[3])
    holds = _holds(call)
    value = read(machine, call[0], rust.CELL, kind)
    cells = {
        rust.TAG: (TAG, holds if call[2].low else logic.negate(holds)),
        rust.CELL: (kind, value),
    }
    call.result = new_object(machine, cells).base


MODELS: Final[dict[str, Model]] = {
    "record": _record,
    "view": _view,
    "copy": _copy,
    "literal": _literal,
    "length": _length,
    "capacity": _capacity,
    "slice parameter": _slice_parameter,
    "constant": _named_constant,
    "any": _any_value,
    "has value": _has_value,
    "unwrap": _unwrap,
    "unwrap or": _unwrap_or,
    "retag": _retag,
}
