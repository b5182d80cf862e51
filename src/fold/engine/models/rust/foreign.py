"""Calls without a body or a model of their own. Borrowing says what they can change.

A declaration's `access` has a letter per argument: `-` a number, `r` shared, `w` moved or mutable,
`t` a mutable text or iterator, `b` a mutable slice of bytes.
"""

from typing import Final

from fold.engine import events
from fold.engine.memory import objects
from fold.engine.memory.contents import Cells
from fold.engine.memory.journal import Journal
from fold.engine.memory.store import Memory
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.rust import text
from fold.engine.models.rust.values import POINTER, TAG, USIZE, new_object, read
from fold.engine.symbolic import terms
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.engine.trace import Inspection
from fold.ir import rust

_DEEPEST: Final = 3


def was_shown(journal: Journal, value: Term) -> bool:
    """Whether code that is not followed was given this symbol, and so may have checked it."""
    return ("shown", value) in journal.notes


def _show(memory: Memory, value: Term, depth: int = _DEEPEST) -> None:
    for symbol in terms.symbols_in(value.symbols):
        memory.journal.note(("shown", symbol))
    if value.is_pointer and depth:
        for _, obj, _, _ in memory.targets(value):
            contents = memory.state.contents(obj) if obj is not None else None
            for _, held in contents.cells.values() if type(contents) is Cells else ():
                _show(memory, held, depth - 1)


def _hand_over(call: CallContext, may_check: bool = True) -> None:
    memory = call.memory
    changed = []
    for index, (argument, access) in enumerate(
        zip(call.arguments, call.declaration.access, strict=True)
    ):
        if may_check or access in "wt":
            _show(memory, argument)
        if access in "wtb":
            changed.append(argument)
        # `std` compares, hashes and prints dangling pointers; what reads them has its own model.
        if memory.state.released and argument.is_pointer and not call.declaration.system:
            for _, obj, _, _ in memory.targets(argument):
                if obj in memory.state.released and obj.kind != objects.STACK:
                    about = argument, ZERO
                    memory.events.emit(
                        events.ACCESS, about, call.spelling(index), events.PASS, call.name
                    )
    memory.havoc(memory.reachable(changed))


def _unknown(call: CallContext) -> None:
    """Give an unknown result tied to the input in the arguments, since testing it may test that."""
    memory = call.memory
    taint = text.taint_of(memory, call.arguments)
    _hand_over(call)
    numbers = [argument for argument in call.arguments if argument.sources & terms.UNTRUSTED]
    numbers += [read(memory, a, 0, USIZE) for a in call.arguments if _is_variable(memory, a)]
    inspection = Inspection(frozenset(taint), True) if taint else None
    verdict = call.unknown_result(info=inspection)
    if verdict.is_pointer and (taint or numbers):
        verdict = terms.symbol(0, TAG.high, terms.UNKNOWN, inspection)
        call.result = new_object(memory, {rust.TAG: (TAG, verdict)}).base
    else:
        call.result = verdict
    for number in numbers:
        if number.sources & terms.UNTRUSTED:
            verdict.symbols |= number.symbols


def _is_variable(memory: Memory, pointer: Term) -> bool:
    """Whether it points to an untrusted number, as in `range.contains(&n)`."""
    obj = pointer.info if pointer.sources == terms.ADDRESS and pointer.op == terms.SYMBOL else None
    contents = memory.state.layers.get(obj) if obj is not None else None
    cell = contents.cells.get(0) if type(contents) is Cells else None
    return cell is not None and cell[0] is not TAG and bool(cell[1].sources & terms.UNTRUSTED)


def _derives(shortest: int, from_all: bool) -> CallModel:
    """A model that passes the taint of its receiver, or of all arguments, to what it makes."""

    def effect(call: CallContext) -> None:
        memory, access = call.memory, call.declaration.access
        taint = text.taint_of(memory, call.arguments if from_all else call.arguments[:1])
        _hand_over(call, may_check=False)
        if not taint:
            return
        if access[0] == "t":
            memory.store(call[0], POINTER, text.holding(memory, taint))
        elif access[0] == "b":
            text.fill(memory, call[0], next(iter(taint)))
        if call.call.type == rust.POINTER:
            call.result = text.holding(memory, taint, shortest)

    return effect


def _advances(call: CallContext) -> None:
    """Model an unknown call that consumes part of a text or iterator, which stays tainted."""
    memory = call.memory
    taint = text.taint_of(memory, call.arguments[:1])
    _unknown(call)
    if taint:
        memory.store(call[0], POINTER, text.holding(memory, taint))


def _before_call(call: CallContext) -> None:
    call.result = constant(call.memory.position.steps)


def _after_call(call: CallContext) -> None:
    """Count the arguments of a summarized callee as checked: its summary keeps few checks.

    A callee was summarized if it ran no block here.
    """
    if call[0].value == call.memory.position.steps:
        for argument in call.arguments[1:]:
            _show(call.memory, argument)


def _looks_at(call: CallContext) -> None:
    for argument in call.arguments:
        _show(call.memory, argument)


MODELS: Final[dict[str, CallModel]] = {
    "unknown": _unknown,
    "derives": _derives(0, from_all=False),
    "derives some": _derives(1, from_all=False),
    "derives unknown": _derives(-1, from_all=False),
    "joins": _derives(-1, from_all=True),
    "advances": _advances,
    "before call": _before_call,
    "after call": _after_call,
    "looks at": _looks_at,
}
