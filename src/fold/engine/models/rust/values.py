"""Records, arrays, slices, `Option` and `Result`."""

from typing import Final

from fold.engine.memory import objects
from fold.engine.memory.contents import LONGEST_STRING, Cell, Cells, Loaded, Unknown, fresh
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.store import Memory
from fold.engine.models.call import CallContext, CallModel
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.ir import rust
from fold.ir.types import Scalar, scalar

POINTER: Final = scalar(rust.POINTER)
USIZE: Final = scalar(rust.USIZE)
TAG: Final = scalar(rust.TAG_TYPE)
LONGEST: Final = 1 << 47  # no slice is longer than the address space


def new_object(memory: Memory, cells: dict[int, Cell], message: str = "") -> MemoryObject:
    created = memory.objects.create(objects.HEAP, "", None, Unknown(terms.UNKNOWN, {}))
    created.initial = Unknown(terms.UNKNOWN, created.holds)
    created.provenance = memory.provenance(message)
    if cells:
        memory.state.layers[created] = Cells(created.initial, cells)
    for offset, (_, value) in cells.items():
        if value.is_pointer:
            memory.hold(created, value, offset)
    return created


def new_view(memory: Memory, data: Term, length: Term) -> Term:
    """A new slice. Its record is constant, since only its elements can change."""
    cells = {rust.DATA: (POINTER, data), rust.LENGTH: (USIZE, length)}
    view = memory.objects.create(objects.HEAP, "", None, Cells(Unknown(terms.UNKNOWN, {}), cells))
    view.is_constant = True
    view.holds[data] = view.pointer_offsets[rust.DATA] = None
    return view.base


def read(memory: Memory, record: Term, offset: int, kind: Scalar = POINTER) -> Term:
    return memory.load(plus(record, offset), kind)


def write(memory: Memory, record: Term, offset: int, kind: Scalar, value: Term) -> None:
    memory.store(plus(record, offset), kind, value)


def count_in(memory: Memory, record: Term, offset: int, name: str = "") -> Term:
    """The length or capacity at `offset` of a record, bounded by the largest possible one."""
    count = read(memory, record, offset, USIZE)
    if count.op == terms.SYMBOL and count.high > LONGEST:
        count.high = LONGEST_STRING if count.sources == terms.UNTRUSTED else LONGEST
        count.name = count.name or name
    elif count.high > LONGEST:
        memory.assume(logic.at_most(count, constant(LONGEST_STRING)))
    return count


def only_object(memory: Memory, pointer: Term) -> MemoryObject | None:
    targets = memory.targets(pointer)
    return targets[0].object if len(targets) == 1 else None


def root_of(value: Term) -> Term:
    """The parameter or global through which a value of the caller's memory was read."""
    while type(value.info) is Loaded and value.op == terms.SYMBOL:
        value = value.info.base
    return value


def literal_of(memory: Memory, view: Term) -> bytes | None:
    data = only_object(memory, read(memory, view, rust.DATA))
    known = memory.journal.notes.get(("text", data))
    return None if known is None else bytes(known.info)


def _cells(call: CallContext) -> dict[int, Cell]:
    pairs = zip(call.call.argument_types, call.arguments, strict=True)
    return {rust.CELL * index: (scalar(kind), value) for index, (kind, value) in enumerate(pairs)}


def _record(call: CallContext) -> None:
    """(tag, fields...), or the elements of an array -> a new record of them."""
    cells = _cells(call)
    if cells and cells[0][0] is TAG and cells[0][1].op == terms.MARK:
        cells[0] = TAG, ZERO
    call.result = new_object(call.memory, cells).base


def _view(call: CallContext) -> None:
    call.result = new_view(call.memory, call[0], call[1])


def _copy(call: CallContext) -> None:
    memory = call.memory
    original = only_object(memory, call[0])
    call.result = call[0]
    if original is not None:
        copy = new_object(memory, {})
        memory.state.layers[copy] = memory.state.contents(original)
        copy.holds, copy.pointer_offsets = original.holds, dict(original.pointer_offsets)
        call.result = copy.base


def _literal(call: CallContext) -> None:
    """Give a literal's storage, with its text noted beside it.

    The elements stay unknown, since they are not a cell apart in the literal.
    """
    memory = call.memory
    data = new_object(memory, {})
    data.is_constant = True
    text = terms.symbol(0, 1, terms.UNKNOWN, call.literal(0) or b"")
    memory.journal.note(("text", data), text)
    call.result = data.base


def _length(call: CallContext) -> None:
    name = call.spelling(0)
    call.result = count_in(call.memory, call[0], rust.LENGTH, name and f"{name}.len()")


def _capacity(call: CallContext) -> None:
    memory, name = call.memory, call.spelling(0)
    call.result = count_in(memory, call[0], rust.CAPACITY, name and f"{name}.capacity()")
    memory.assume(logic.at_most(count_in(memory, call[0], rust.LENGTH), call.result))


def _slice_parameter(call: CallContext) -> None:
    view = only_object(call.memory, call[0])
    if view is not None and not view.is_new:
        read(call.memory, call[0], rust.DATA)
        view.is_constant = True


def _named_constant(call: CallContext) -> None:
    key = "constant", call.name
    call.result = call.memory.journal.notes.get(key)
    if call.result is None:
        call.result = call.unknown_result()
        call.memory.journal.note(key, call.result)


def _any_value(call: CallContext) -> None:
    call.result = call.unknown_result()


def _holds(call: CallContext) -> Term:
    """(`Option` or `Result`, its tag with a value) -> the condition that it has a value."""
    is_zero = logic.is_zero(read(call.memory, call[0], rust.TAG, TAG))
    return logic.negate(is_zero) if call[1].low else is_zero


def _has_value(call: CallContext) -> None:
    call.result = _holds(call)


def _unwrap(call: CallContext) -> None:
    """Give the value inside, and narrow the path as a branch would, since the other way panics."""
    memory = call.memory
    holds = _holds(call)
    if holds.sources & ~terms.UNTRUSTED and memory.state.path.decide(holds) is None:
        memory.state.path = memory.state.path.branch(holds) or memory.state.path
    memory.assume(holds)
    call.result = read(memory, call[0], rust.CELL, scalar(call.call.type))


def _unwrap_or(call: CallContext) -> None:
    kind = scalar(call.call.type)
    other = call[2] if len(call.arguments) > 2 else fresh(kind, terms.UNKNOWN)
    value = read(call.memory, call[0], rust.CELL, kind)
    call.result = logic.choose(_holds(call), value, other)


def _retag(call: CallContext) -> None:
    """The same value in an enum whose tag for it is the third argument; the error is unknown."""
    memory, kind = call.memory, scalar(call.call.argument_types[3])
    holds = _holds(call)
    value = read(memory, call[0], rust.CELL, kind)
    cells = {
        rust.TAG: (TAG, holds if call[2].low else logic.negate(holds)),
        rust.CELL: (kind, value),
    }
    call.result = new_object(memory, cells).base


MODELS: Final[dict[str, CallModel]] = {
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
