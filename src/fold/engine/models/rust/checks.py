"""What safe Rust checks when it runs, and what unsafe Rust leaves to the programmer."""

from typing import Final, NamedTuple

from fold.engine import events, limits
from fold.engine.memory import taint
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.rust.ownership import holds_no_values
from fold.engine.models.rust.values import only_object
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.merging import PathEnded
from fold.engine.symbolic.terms import ONE, Term, constant
from fold.ir import rust
from fold.ir.types import scalar

_FARTHEST_SENSIBLE: Final = 1 << 24  # elements from a pointer whose extent is not known
_DEEPEST: Final = 40


class _Window(NamedTuple):
    """The elements that a raw pointer was taken from."""

    data: Term
    length: Term
    element_size: int  # 0 if it is not a number


def _rests_on_a_guess(call: CallContext, value: Term) -> bool:
    """Whether the value depends on how long a widened loop runs, or on its first iteration
    lowering a counter.
    """
    if value.sources & terms.COUNTER:
        doubtful = terms.IMPRECISE
    elif call.memory.position.iteration and value.high < 0:
        doubtful = terms.OPAQUE & ~terms.PARAMETER
    else:
        return False
    literals = call.memory.state.path.literals()
    return any(it.sources & doubtful for it in literals) and limits.GUESSED_RUST_LOOP.hit()


def _checked(operator: str) -> CallModel:
    """Arithmetic that panics on overflow: go on as if it did not."""

    def effect(call: CallContext) -> None:
        memory, kind = call.memory, scalar(call.call.type)
        if operator == "mul":
            exact = arithmetic.operate(terms.MULTIPLY, call[0], call[1])
        else:
            exact = arithmetic.add(call[0], call[1], 1 if operator == "add" else -1)
        low, high = memory.bounds(exact)
        if (low < kind.low or high > kind.high) and not exact.is_pointer:
            if not _rests_on_a_guess(call, exact):
                memory.events.emit(events.CHECKED, (exact,), "", f"{operator} {kind.name}")
            if low < kind.low:
                memory.assume(logic.at_most(constant(kind.low), exact))
            if high > kind.high and (kind.bits < 64 or exact.sources & terms.UNTRUSTED):
                memory.assume(logic.at_most(exact, constant(kind.high)))
            if exact.depth > _DEEPEST or exact.high - exact.low > 1 << 130:
                exact = terms.symbol(kind.low, kind.high, terms.IMPRECISE)
        call.result = exact

    return effect


def _limit(call: CallContext, end: Term, limit: Term, how: str, name: str) -> None:
    within = logic.at_most(end, limit)
    if call.memory.state.path.decide(within) is not True:
        if not _rests_on_a_guess(call, end):
            call.emit(events.BOUND, (end, limit), name, how, call.name)
        if how != events.UNBOUNDED:
            call.memory.assume(within)


def _bound(how: str, is_index: bool) -> CallModel:
    """(position, length). An index must be below the length; the end of a range may equal it."""

    def effect(call: CallContext) -> None:
        end = arithmetic.plus(call[0], 1) if is_index else call[0]
        _limit(call, end, call[1], how, call.spelling(0))

    return effect


def _expose(call: CallContext) -> None:
    """(data, length, element size): a raw pointer is taken."""
    obj = only_object(call.memory, call[0])
    window = _Window(call[0], call[1], call[2].low)
    known = call.memory.journal.notes.get(("window", obj))
    if known is None or (known and known.data is window.data):
        # A pointer that was taken earlier from a longer slice may still be in use.
        if known and known.length is not window.length:
            window = window._replace(length=logic.maximum(window.length, known.length))
        call.memory.journal.note(("window", obj), window)
    else:
        _close_window(call)


def _close_window(call: CallContext) -> None:
    """Forget a pointer's slice, once that or the unit that it counts in is no longer known."""
    for target in call.memory.targets(call[0]):
        call.memory.journal.note(("window", target.object), False)


def _reinterpret(call: CallContext) -> None:
    """(pointer, whether both types are numbers): the elements are now read as another type."""
    memory = call.memory
    objs = memory.objects_of(call[0])
    if not taint.untrusted_input(memory, call[0], ONE):
        memory.havoc([obj for obj in objs if obj.is_new and not holds_no_values(memory, obj)])
    if not call[1].low:
        _close_window(call)


def _declared_length(call: CallContext, position: Term) -> Term | None:
    """The field called `len` that the path condition says `position` is at most, or None."""
    for literal in call.memory.state.path.literals():
        others = terms.symbols_in(literal.symbols & ~position.symbols)
        is_length = len(others) == 1 and others[0].name.endswith((".len", ".length"))
        if is_length and literal is logic.at_most(position, others[0]):
            return others[0]
    return None


def _check_declared_length(call: CallContext) -> None:
    """Check that a read lies below the field `len`, since the element at `len` is unwritten."""
    targets = call.memory.targets(call[0])
    position = arithmetic.exact_quotient(targets[0].offset, rust.CELL) if targets else None
    if len(targets) == 1 and position is not None and position.op == terms.SYMBOL:
        length = _declared_length(call, position)
        if length is not None:
            _limit(call, arithmetic.plus(position, 1), length, events.UNCHECKED, position.name)


def _reach(how: str, is_read: bool = False) -> CallModel:
    """(pointer, count, element size): that many elements must lie at the pointer."""

    def effect(call: CallContext) -> None:
        pointer, count, size = call[0], call[1], call[2].low
        obj = only_object(call.memory, pointer)
        known = call.memory.journal.notes.get(("window", obj)) if obj is not None else None
        name = call.spelling(1) if count.low != count.high else ""
        if how == events.UNCHECKED:
            call.emit(events.CONTRACT, (pointer,), call.spelling(0), "raw", call.name)
        if known is None:
            _limit(call, count, constant(_FARTHEST_SENSIBLE), events.UNBOUNDED, name)
            if is_read:
                _check_declared_length(call)
            return
        window: _Window | None = known or None
        if window is None:
            return
        distance = arithmetic.subtract(call.memory.state.path.simplify(pointer), window.data)
        start = None if distance.is_pointer else arithmetic.exact_quotient(distance, rust.CELL)
        if start is None:
            return
        if size and window.element_size and size != window.element_size:
            end = arithmetic.add(arithmetic.scale(start, window.element_size), count, size)
            _limit(call, end, arithmetic.scale(window.length, window.element_size), how, name)
            if how == events.OFFSET:
                _close_window(call)
        else:
            end = arithmetic.add(start, count)
            _limit(call, end, window.length, how, name)
            if call.name == "offset":
                _limit(call, arithmetic.scale(end, -1), terms.ZERO, events.BEFORE_START, name)

    return effect


def _contract(detail: str) -> CallModel:
    def effect(call: CallContext) -> None:
        call.emit(events.CONTRACT, (call[0],), call.spelling(0), detail, call.name)

    return effect


def _uninitialized(call: CallContext) -> None:
    call.result = call.unknown_result()
    call.memory.journal.note(("uninitialized", call.result))


def _is_uninitialized(call: CallContext, value: Term) -> Term:
    if value.op == terms.ITE:
        test, *arms = value.arguments
        return logic.choose(test, *[_is_uninitialized(call, it) for it in arms])
    return terms.TRUE if ("uninitialized", value) in call.memory.journal.notes else terms.FALSE


def _assume_initialized(call: CallContext) -> None:
    condition = _is_uninitialized(call, call[0])
    if condition is not terms.FALSE:
        call.emit(events.CONTRACT, (condition,), "", "initialized", call.name)


def _panic(call: CallContext) -> None:
    if call.call.in_try:
        call.throw(call.memory.state)
    raise PathEnded


def _minimum(call: CallContext) -> None:
    call.result = logic.minimum(call[0], call[1])


def _maximum(call: CallContext) -> None:
    call.result = logic.maximum(call[0], call[1])


MODELS: Final[dict[str, CallModel]] = {
    "add": _checked("add"),
    "sub": _checked("sub"),
    "mul": _checked("mul"),
    "shift": _checked("shift"),
    "index": _bound(events.PANICS, is_index=True),
    "range": _bound(events.PANICS, is_index=False),
    "unchecked index": _bound(events.UNCHECKED, is_index=True),
    "unchecked range": _bound(events.UNCHECKED, is_index=False),
    "valid value": _bound(events.INVALID, is_index=False),
    "expose": _expose,
    "reinterpret": _reinterpret,
    "offset": _reach(events.OFFSET),
    "reach": _reach(events.UNCHECKED),
    "reach to read": _reach(events.UNCHECKED, is_read=True),
    "needs object": _contract("raw"),
    "needs plain data": _contract("plain data"),
    "needs text": _contract("text"),
    "uninitialized": _uninitialized,
    "assume initialized": _assume_initialized,
    "panic": _panic,
    "min": _minimum,
    "max": _maximum,
}
