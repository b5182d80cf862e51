"""The operations that frontends express as calls."""

from typing import Final

from fold.engine import arithmetic, events, logic, objects, terms
from fold.engine.contents import Unknown, fresh
from fold.engine.library import memory
from fold.engine.library.call import Invocation, Model
from fold.engine.machine import TYPE_NUMBER
from fold.engine.state import PathEnded
from fold.engine.terms import constant
from fold.ir import intrinsics
from fold.ir.program import VirtualTable
from fold.ir.types import scalar


def _array_bytes(call: Invocation) -> None:
    owners = [target.object for target in call.machine.targets(call[0])]
    owner = owners[0] if len(owners) == 1 else None
    if owner is not None and owner.extent is not None and owner.family == memory.NEW_ARRAY:
        call.result = owner.extent
    elif owner is not None and owner.kind != objects.FOREIGN:
        call.result = terms.ZERO  # not from `new[]`, which the release is about to show


def _table_of(call: Invocation) -> VirtualTable | None:
    machine = call.machine
    targets = machine.targets(machine.load(call[0], machine.pointer))
    owner = targets[0].object if len(targets) == 1 else None
    return machine.program.tables.get(owner.symbol) if owner else None


def _complete_object(call: Invocation) -> None:
    table = _table_of(call)
    call.result = arithmetic.plus(call[0], -table.offset if table else 0)


def _dynamic_cast(call: Invocation) -> None:
    machine, table = call.machine, _table_of(call)
    if table is None or (call[0].low == 0 and machine.bounds(call[0])[0] == 0):
        call.result = call.unknown_result()
        machine.escape(call[0])
        machine.objects.behind(call.result).holds[call[0]] = None
        return
    wanted = (call.literal(1) or b"").decode()
    offset = table.classes.get(wanted) if wanted else 0
    if offset is None:
        call.result = machine.null(f"the object is no `{wanted}`, so the cast gives null")
    else:
        call.result = arithmetic.plus(call[0], offset - table.offset)


def _variadic_area(call: Invocation) -> None:
    machine, executor = call.machine, call.executor
    if not machine.frame.depth:
        call.result = fresh(machine.pointer, terms.IMPRECISE)
        return
    area = executor.stack_object("", terms.symbol(0, 1 << 20, terms.UNKNOWN))
    for number, (value, kind) in enumerate(executor.active.variadic):
        place = arithmetic.plus(area.base, number * intrinsics.VARIADIC_STRIDE)
        machine.store(place, scalar(kind), value)
    call.result = area.base


def _exception_storage(call: Invocation) -> None:
    storage = call.machine.allocate(objects.OWNED, "", None, "")
    storage.initial = Unknown(terms.UNKNOWN, storage.holds)
    call.result = storage.base


def _throw(call: Invocation) -> None:
    machine = call.machine
    if call.arguments:
        machine.exception_types.append((call.literal(1) or b"").split(intrinsics.TYPE_SEPARATOR))
        number = terms.mark(len(machine.exception_types), 0, machine.origin("it throws here"))
        machine.store(machine.exception.base, machine.pointer, call[0])
        machine.store(machine.exception_type, TYPE_NUMBER, number)
    call.throw(machine.state)
    raise PathEnded


def _catches(call: Invocation) -> None:
    machine, name = call.machine, call.literal(0)
    number = machine.load(machine.exception_type, TYPE_NUMBER)
    matches = [
        logic.equal(number, constant(index))
        for index, names in enumerate(machine.exception_types, 1)
        if name in names
    ]
    if number.leaves & terms.VARIABLE_LEAF:
        matches.append(logic.truth(terms.symbol(0, 1, terms.UNKNOWN)))
    call.result = logic.any_of(matches)


def _exception(call: Invocation) -> None:
    call.result = call.machine.load(call.machine.exception.base, call.machine.pointer)


MODELS: Final[dict[str, Model]] = {
    intrinsics.NEW: memory.allocates(memory.NEW, 0, may_fail=False),
    intrinsics.NEW_ARRAY: memory.allocates(memory.NEW_ARRAY, 0, may_fail=False),
    intrinsics.NEW_NOTHROW: memory.allocates(memory.NEW, 0),
    intrinsics.NEW_ARRAY_NOTHROW: memory.allocates(memory.NEW_ARRAY, 0),
    intrinsics.DELETE: memory.releases(memory.NEW),
    intrinsics.DELETE_ARRAY: memory.releases(memory.NEW_ARRAY),
    intrinsics.ARRAY_BYTES: _array_bytes,
    intrinsics.COMPLETE_OBJECT: _complete_object,
    intrinsics.DYNAMIC_CAST: _dynamic_cast,
    intrinsics.VARIABLE_ARRAY: memory.allocates_on_stack,
    intrinsics.VARIADIC_AREA: _variadic_area,
    intrinsics.EXCEPTION_STORAGE: _exception_storage,
    intrinsics.THROW: _throw,
    intrinsics.RETHROW: _throw,
    intrinsics.CATCHES: _catches,
    intrinsics.EXCEPTION: _exception,
    intrinsics.BIND: lambda call: call.machine.access(
        call[0], terms.ONE, call.spelling(0), events.BIND
    ),
}
