"""What safe Rust checks when it runs, and what unsafe Rust leaves to the programmer."""

from typing import Final, NamedTuple

from fold.engine import arithmetic, events, logic, terms
from fold.engine.library.call import Invocation, Model
from fold.engine.library.rust.values import only_object
from fold.engine.state import PathEnded
from fold.engine.terms import ONE, TABLE, Term, constant
from fold.ir import rust
from fold.ir.types import scalar

_FARTHEST_SENSIBLE: Final = 1 << 24  # elements from a pointer whose extent is not known
_DEEPEST: Final = 40


class _Window(NamedTuple):
    """The elements that a raw pointer was taken from."""

    data: Term
    length: Term
    element_size: int  # 0 if it is not a number


def _rests_on_a_guess(call: Invocation, value: Term) -> bool:
    """Of what loops do: how many turns one takes if its tests are on widened values, and that its
    very first turn takes the way which lowers a counter, as for a closing bracket.
    """
    if value.origin & terms.COUNTER:
        doubtful = terms.IMPRECISE
    elif call.machine.turn and value.high < 0:
        doubtful = terms.OPAQUE & ~terms.PARAMETER
    else:
        return False
    return any(literal.origin & doubtful for literal in call.machine.state.path.literals())


def _checked(operator: str) -> Model:
    """Arithmetic that panics on overflow: go on as if it did not."""

    def effect(call: Invocation) -> None:
        machine, kind = call.machine, scalar(call.call.type)
        if operator == "mul":
            exact = arithmetic.operate(terms.MULTIPLY, call[0], call[1])
        else:
            exact = arithmetic.add(call[0], call[1], 1 if operator == "add" else -1)
        low, high = machine.bounds(exact)
        if (low < kind.low or high > kind.high) and not exact.is_pointer:
            if not _rests_on_a_guess(call, exact):
                machine.announce(events.CHECKED, (exact,), "", f"{operator} {kind.name}")
            if low < kind.low:
                machine.assume(logic.at_most(constant(kind.low), exact))
            if high > kind.high and (kind.bits < 64 or exact.origin & terms.UNTRUSTED):
                machine.assume(logic.at_most(exact, constant(kind.high)))
            if exact.depth > _DEEPEST or exact.high - exact.low > 1 << 130:
                exact = terms.symbol(kind.low, kind.high, terms.IMPRECISE)
        call.result = exact

    return effect


def _limit(call: Invocation, end: Term, limit: Term, how: str, name: str) -> None:
    within = logic.at_most(end, limit)
    if call.machine.state.path.decide(within) is not True:
        if not _rests_on_a_guess(call, end):
            call.machine.announce(events.BOUND, (end, limit), name, how, call.name)
        if how != events.UNBOUNDED:
            call.machine.assume(within)


def _bound(how: str, is_index: bool) -> Model:
    """(position, length). An index must be below the length; the end of a range may equal it."""

    def effect(call: Invocation) -> None:
        end = arithmetic.plus(call[0], 1) if is_index else call[0]
        _limit(call, end, call[1], how, call.spelling(0))

    return effect


def _expose(call: Invocation) -> None:
    """(data, length, element size): a raw pointer is taken."""
    owner = only_object(call.machine, call[0])
    window = _Window(call[0], call[1], call[2].low)
    known = TABLE.terms.get(("window", owner))
    if known is None or (known.info is not None and known.info.data is window.data):
        # A pointer that was taken earlier from a longer slice may still be in use.
        if known is not None and known.info.length is not window.length:
            window = window._replace(length=logic.maximum(window.length, known.info.length))
        TABLE.terms["window", owner] = terms.symbol(0, 1, terms.UNKNOWN, window)
    else:
        _close_window(call)


def _close_window(call: Invocation) -> None:
    """Which slice a pointer belongs to, or in which units it counts, is no longer known."""
    for target in call.machine.targets(call[0]):
        TABLE.terms["window", target.object] = terms.symbol(0, 1, terms.UNKNOWN)


def _reinterpret(call: Invocation) -> None:
    """(pointer, whether both types are numbers): the elements are now read as another type."""
    machine = call.machine
    owners = machine.owners(call[0])
    if not machine.untrusted_input(call[0], ONE):
        machine.havoc([owner for owner in owners if owner.is_new])
    if not call[1].low:
        _close_window(call)


def _declared_length(call: Invocation, position: Term) -> Term | None:
    """A field called `len` that the way here has compared the position with, and nothing else."""
    for literal in call.machine.state.path.literals():
        others = terms.symbols_in(literal.symbols & ~position.symbols)
        is_length = len(others) == 1 and others[0].name.endswith((".len", ".length"))
        if is_length and literal is logic.at_most(position, others[0]):
            return others[0]
    return None


def _check_declared_length(call: Invocation) -> None:
    """An element that is read must have been written, which the one at `len` has not."""
    targets = call.machine.targets(call[0])
    position = arithmetic.exact_quotient(targets[0].offset, rust.CELL) if targets else None
    if len(targets) == 1 and position is not None and position.op == terms.SYMBOL:
        length = _declared_length(call, position)
        if length is not None:
            _limit(call, arithmetic.plus(position, 1), length, events.UNCHECKED, position.name)


def _reach(how: str, is_read: bool = False) -> Model:
    """(pointer, count, element size): that many elements must lie at the pointer."""

    def effect(call: Invocation) -> None:
        pointer, count, size = call[0], call[1], call[2].low
        owner = only_object(call.machine, pointer)
        known = TABLE.terms.get(("window", owner)) if owner is not None else None
        name = call.spelling(1) if count.low != count.high else ""
        if how == events.UNCHECKED:
            call.machine.announce(events.CONTRACT, (pointer,), call.spelling(0), "raw", call.name)
        if known is None:
            _limit(call, count, constant(_FARTHEST_SENSIBLE), events.UNBOUNDED, name)
            if is_read:
                _check_declared_length(call)
            return
        window: _Window | None = known.info
        if window is None:
            return
        distance = arithmetic.subtract(call.machine.state.path.simplify(pointer), window.data)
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


def _contract(detail: str) -> Model:
    def effect(call: Invocation) -> None:
        call.machine.announce(events.CONTRACT, (call[0],), call.spelling(0), detail, call.name)

    return effect


def _panic(call: Invocation) -> None:
    if call.call.in_try:
        call.throw(call.machine.state)
    raise PathEnded


def _minimum(call: Invocation) -> None:
    call.result = logic.minimum(call[0], call[1])


def _maximum(call: Invocation) -> None:
    call.result = logic.maximum(call[0], call[1])


MODELS: Final[dict[str, Model]] = {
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
    "needs text": _contract("text"),
    "panic": _panic,
    "min": _minimum,
    "max": _maximum,
}
