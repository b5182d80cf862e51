"""When an event is a fault of some kind, with no regard to whether it is worth reporting.

Each condition is true wherever the fault could be, so "unsatisfiable" refutes a finding.
"""

import functools
from collections.abc import Callable
from typing import Final

from fold.engine import arithmetic, events, logic, objects, terms
from fold.engine.events import Event
from fold.engine.machine import Machine
from fold.engine.origins import marked_cases
from fold.engine.strings import NEVER
from fold.engine.terms import FALSE, TRUE, ZERO, Term, constant
from fold.ir.types import scalar

Hazard = Callable[[Machine, Event], Term]


def _outside(value: Term, low: int, high: Term | int) -> Term:
    highest = constant(high) if isinstance(high, int) else high
    return logic.either(logic.less(value, constant(low)), logic.less(highest, value))


def _null(machine: Machine, event: Event) -> Term:
    """Null with an offset passes a test for null, and may be one of several choices."""

    @functools.cache
    def is_null(pointer: Term) -> Term:
        base = machine.without_offset(pointer)
        if base.op != terms.CHOICE:
            return logic.is_zero(base)
        condition, first, second = base.arguments
        return logic.choose(condition, is_null(first), is_null(second))

    return is_null(event.terms[0])


def _zero(_machine: Machine, event: Event) -> Term:
    return logic.is_zero(event.terms[0])


def _out_of_type(_machine: Machine, event: Event) -> Term:
    kind = scalar(event.detail.split()[-1])
    return _outside(event.terms[0], kind.low, kind.high)


def _bad_count(_machine: Machine, event: Event) -> Term:
    return _outside(event.terms[0], 0, scalar(event.detail).bits - 1)


def _wrapped_size(_machine: Machine, event: Event) -> Term:
    size = event.terms[0]
    parts = size.arguments if size.op == terms.SUM else (size,)
    wrapped = [part for part in parts if part.op == terms.WRAP]
    return logic.any_of([logic.negate(logic.equal(part, part.arguments[0])) for part in wrapped])


def _bad_index(_machine: Machine, event: Event) -> Term:
    return _outside(event.terms[0], 0, event.terms[1])


def _unterminated(_machine: Machine, event: Event) -> Term:
    return logic.less(constant(NEVER // 2), event.terms[1])


def _outside_object(machine: Machine, event: Event) -> Term:
    pointer, size = event.terms
    cases = []
    for reached, owner, offset, _ in machine.targets(pointer):
        if owner is not None and owner.extent is not None:
            outside = _outside(offset, 0, arithmetic.subtract(owner.extent, size))
            cases.append(logic.all_of((reached, logic.less(ZERO, size), outside)))
        elif owner is not None:
            cases.append(reached)
    return logic.any_of(cases)


def _ended(machine: Machine, event: Event) -> Term:
    cases = []
    for reached, owner, _, _ in machine.targets(event.terms[0]):
        if owner is not None:
            made = owner.origin if owner.kind == objects.STACK else None
            is_gone = owner.is_unknown or (made is not None and not made.site.frame.is_running)
            status = TRUE if is_gone else logic.truth(machine.state.released.get(owner, ZERO))
            cases.append(logic.both(reached, status))
    return logic.any_of(cases)


def _dangling_result(machine: Machine, event: Event) -> Term:
    if machine.result_place is not None:
        return TRUE
    if not event.terms or not event.terms[0].is_pointer:
        return FALSE
    targets = machine.targets(event.terms[0])
    local = [t.condition for t in targets if t.object and t.object.kind == objects.STACK]
    return logic.any_of([_ended(machine, event), *local])


def _not_a_block(machine: Machine, event: Event) -> Term:
    cases = []
    for reached, owner, offset, _ in machine.targets(event.terms[0]):
        if owner is not None:
            fits = owner.kind == objects.HEAP and owner.family == event.detail
            cases.append(logic.both(reached, logic.truth(offset) if fits else TRUE))
    return logic.any_of(cases)


def _garbage(machine: Machine, event: Event) -> Term:
    if not event.terms[0].leaves & terms.UNDEFINED_LEAF:
        return FALSE
    cases = marked_cases(event.terms[0], machine.state.path, terms.UNDEFINED_LEAF)
    return logic.any_of([condition for condition, _ in cases])


def _untrusted(machine: Machine, event: Event) -> Term:
    foreign = [
        target.condition
        for target in machine.targets(event.terms[0])
        if target.object and target.object.kind == objects.FOREIGN
    ]
    tainted = [condition for condition, _ in machine.untrusted_input(event.terms[0])]
    return logic.any_of(foreign + tainted)


def _lost(machine: Machine, event: Event) -> Term:
    """A block that is neither released nor returned may still be held, but need not be."""
    state = machine.state
    is_result = event.kind == events.RETURN and event.terms
    returned = machine.objects.all_targets(event.terms[0]) if is_result else []
    cases = [survivor.condition for survivor in machine.survivors]
    for block in machine.objects.allocations:
        made = block.origin.path.guard_seen_from(state.path) if block.origin else TRUE
        kept = [target.condition for target in returned if target.object is block]
        kept.append(logic.truth(state.released.get(block, ZERO)))
        cases.append(logic.all_of((made, block.created, logic.negate(logic.any_of(kept)))))
    return logic.any_of(cases)


_NULLS: Final[dict[str, Hazard]] = {events.ACCESS: _null, events.EMPTY: _zero}

HAZARDS: Final[dict[str, dict[str, Hazard]]] = {
    "null-deref": _NULLS,
    "unchecked-alloc": _NULLS,
    "div-by-zero": {events.DIVIDE: _zero},
    "float-div-by-zero": {events.DIVIDE: _zero},
    "overflow": {events.ARITHMETIC: _out_of_type, events.SIZE: _wrapped_size},
    "wraparound": {events.ARITHMETIC: _out_of_type, events.NARROW: _out_of_type},
    "bad-shift": {events.SHIFT: _bad_count},
    "oob": {
        events.INDEX: _bad_index,
        events.MEMBER_ACCESS: _bad_index,
        events.STRING: _unterminated,
        events.ACCESS: _outside_object,
    },
    "uaf": {events.ACCESS: _ended, events.RETURN: _dangling_result},
    "iterator-invalidation": {events.ACCESS: _ended},
    "double-free": {events.RELEASE: _ended},
    "bad-free": {events.RELEASE: _not_a_block},
    "uninit": {events.VALUE: _garbage},
    "taint-sink": {events.SINK: _untrusted},
    "leak": {events.RETURN: _lost, events.UNWIND: _lost},
}
# What widening or a skipped callee hides of these becomes "no fault", not "any value".
NEED_EVERY_STEP: Final = frozenset(
    {"uaf", "iterator-invalidation", "double-free", "uninit", "taint-sink", "leak"}
)
