"""The operations that frontends express as calls."""

from typing import Final

from fold.engine import events
from fold.engine.memory import objects
from fold.engine.memory.contents import BYTE, Unknown, fresh
from fold.engine.memory.statics import TYPE_NUMBER
from fold.engine.models.c import heap
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.cxx.casts import may_be_other
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.merging import PathEnded
from fold.engine.symbolic.terms import constant
from fold.ir import intrinsics
from fold.ir.program import VirtualTable
from fold.ir.types import scalar


def _array_bytes(call: CallContext) -> None:
    objs = [target.object for target in call.memory.targets(call[0])]
    obj = objs[0] if len(objs) == 1 else None
    if obj is not None and obj.extent is not None and obj.family == heap.NEW_ARRAY:
        call.result = obj.extent
    elif obj is not None and obj.kind != objects.FOREIGN:
        call.result = terms.ZERO  # not from `new[]`, which the release is about to show


def _table_of(call: CallContext) -> VirtualTable | None:
    memory = call.memory
    targets = memory.targets(memory.load(call[0], memory.pointer))
    obj = targets[0].object if len(targets) == 1 else None
    return memory.program.tables.get(obj.symbol) if obj else None


def _complete_object(call: CallContext) -> None:
    table = _table_of(call)
    call.result = arithmetic.plus(call[0], -table.offset if table else 0)


def _dynamic_cast(call: CallContext) -> None:
    memory, table = call.memory, _table_of(call)
    if table is None or (call[0].low == 0 and memory.bounds(call[0])[0] == 0):
        call.result = call.unknown_result()
        memory.escape(call[0])
        memory.objects.behind(call.result).holds[call[0]] = None
        if call.literal(1):
            call.result = may_be_other(call, call[0], call.result)
        return
    wanted = (call.literal(1) or b"").decode()
    offset = table.classes.get(wanted) if wanted else 0
    if offset is None:
        call.result = memory.null(f"the object is no `{wanted}`, so the cast gives null")
    else:
        call.result = arithmetic.plus(call[0], offset - table.offset)


def _virtual_base(call: CallContext) -> None:
    memory, table = call.memory, _table_of(call)
    offset = table.classes.get((call.literal(1) or b"").decode()) if table else None
    if table is not None and offset is not None:
        call.result = arithmetic.plus(call[0], offset - table.offset)
        return
    memory.escape(call[0])
    memory.havoc(memory.reachable([call[0]]), terms.IMPRECISE)
    call.result = call.unknown_result(terms.IMPRECISE)


def _bind(call: CallContext) -> None:
    call.memory.access(call[0], terms.ONE, call.spelling(0), events.BIND)


def _require_life(call: CallContext) -> None:
    call.emit(events.DESTROYED, (call.memory.load(call[0], BYTE),), call.spelling(0).lstrip("&*"))


def _begin_life(call: CallContext) -> None:
    call.emit(events.ACCESS, (call[0], call[1]), call.spelling(0), events.WRITE, "new")
    if call.memory.load(call[0], BYTE).sources != terms.UNINITIALIZED:
        call.memory.havoc_range(call[0], terms.ONE, terms.UNKNOWN)


def _end_life(call: CallContext) -> None:
    """The mark lies in the object, so that whatever builds a new one there removes it."""
    memory = call.memory
    end = memory.provenance("its destructor is called here", detail=events.DESTROYED)
    memory.store(call[0], BYTE, terms.mark(1, 0, end))


def _starts_later(call: CallContext) -> None:
    call.result = call.unknown_result(terms.IMPRECISE)


def _suspend(call: CallContext) -> None:
    call.memory.escape(call[0])
    call.memory.havoc_world(call.arguments)


def _variadic_area(call: CallContext) -> None:
    memory = call.memory
    if not memory.position.frame.depth:
        call.result = fresh(memory.pointer, terms.IMPRECISE)
        return
    area = call.caller.allocate("", terms.symbol(0, 1 << 20, terms.UNKNOWN))
    for number, (value, kind) in enumerate(call.caller.variadic):
        place = arithmetic.plus(area.base, number * intrinsics.VARIADIC_STRIDE)
        memory.store(place, scalar(kind), value)
    call.result = area.base


def _exception_storage(call: CallContext) -> None:
    storage = call.memory.allocate(objects.OWNED, "", None, "")
    storage.initial = Unknown(terms.UNKNOWN, storage.holds)
    call.result = storage.base


def _throw(call: CallContext) -> None:
    memory = call.memory
    if call.arguments:
        memory.journal.thrown.append((call.literal(1) or b"").split(intrinsics.TYPE_SEPARATOR))
        number = terms.mark(len(memory.journal.thrown), 0, memory.provenance("it throws here"))
        memory.store(memory.statics.exception.base, memory.pointer, call[0])
        memory.store(memory.statics.exception_type, TYPE_NUMBER, number)
        # The runtime has the exception now, and destroys it after the handler.
        for obj in memory.reachable([call[0]]):
            memory.escape(obj.base)
    call.throw(memory.state)
    raise PathEnded


def _catches(call: CallContext) -> None:
    memory, name = call.memory, call.literal(0)
    number = memory.load(memory.statics.exception_type, TYPE_NUMBER)
    matches = [
        logic.equal(number, constant(index))
        for index, names in enumerate(memory.journal.thrown, 1)
        if name in names
    ]
    if number.leaves & terms.VARIABLE_LEAF:
        matches.append(logic.truth(terms.symbol(0, 1, terms.UNKNOWN)))
    call.result = logic.any_of(matches)


def _exception(call: CallContext) -> None:
    call.result = call.memory.load(call.memory.statics.exception.base, call.memory.pointer)


MODELS: Final[dict[str, CallModel]] = {
    intrinsics.NEW: heap.allocates(heap.NEW, 0, may_fail=False),
    intrinsics.NEW_ARRAY: heap.allocates(heap.NEW_ARRAY, 0, may_fail=False),
    intrinsics.NEW_NOTHROW: heap.allocates(heap.NEW, 0),
    intrinsics.NEW_ARRAY_NOTHROW: heap.allocates(heap.NEW_ARRAY, 0),
    intrinsics.DELETE: heap.deletes,
    intrinsics.DELETE_ARRAY: heap.releases(heap.NEW_ARRAY),
    intrinsics.ARRAY_BYTES: _array_bytes,
    intrinsics.COMPLETE_OBJECT: _complete_object,
    intrinsics.DYNAMIC_CAST: _dynamic_cast,
    intrinsics.VARIABLE_ARRAY: heap.allocates_on_stack,
    intrinsics.VARIADIC_AREA: _variadic_area,
    intrinsics.EXCEPTION_STORAGE: _exception_storage,
    intrinsics.THROW: _throw,
    intrinsics.RETHROW: _throw,
    intrinsics.CATCHES: _catches,
    intrinsics.EXCEPTION: _exception,
    intrinsics.VIRTUAL_BASE: _virtual_base,
    intrinsics.BIND: _bind,
    intrinsics.BEGIN_LIFE: _begin_life,
    intrinsics.END_LIFE: _end_life,
    intrinsics.REQUIRE_LIFE: _require_life,
    intrinsics.ABANDON: heap.keeps(0),
    intrinsics.STARTS_LATER: _starts_later,
    intrinsics.SUSPEND: _suspend,
}
