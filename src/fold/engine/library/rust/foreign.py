"""Calls without a body or a model of their own. Borrowing says what they can change.

A declaration's `access` has a letter per argument: `-` a number, `r` shared, `w` moved or mutable,
`t` a mutable text or iterator, `b` a mutable slice of bytes.
"""

from typing import Final

from fold.engine import events, objects, terms
from fold.engine.contents import Cells
from fold.engine.library.call import Invocation, Model
from fold.engine.library.rust import text
from fold.engine.library.rust.values import POINTER, TAG, USIZE, new_object, read
from fold.engine.machine import Machine
from fold.engine.sites import Inspection
from fold.engine.terms import TABLE, TRUE, ZERO, Term, constant
from fold.ir import rust

_DEEPEST: Final = 3


def was_shown(value: Term) -> bool:
    """Whether code that is not followed was given this symbol, and so may have checked it."""
    return ("shown", value) in TABLE.terms


def _show(machine: Machine, value: Term, depth: int = _DEEPEST) -> None:
    for symbol in terms.symbols_in(value.symbols):
        TABLE.terms["shown", symbol] = TRUE
    if value.is_pointer and depth:
        for _, owner, _, _ in machine.targets(value):
            contents = machine.state.contents(owner) if owner is not None else None
            for _, held in contents.cells.values() if type(contents) is Cells else ():
                _show(machine, held, depth - 1)


def _hand_over(call: Invocation, may_check: bool = True) -> None:
    machine = call.machine
    changed = []
    for index, (argument, access) in enumerate(
        zip(call.arguments, call.declaration.access, strict=True)
    ):
        if may_check or access in "wt":
            _show(machine, argument)
        if access in "wtb":
            changed.append(argument)
        # `std` compares, hashes and prints dangling pointers; what reads them has its own model.
        if machine.state.released and argument.is_pointer and not call.declaration.system:
            for _, owner, _, _ in machine.targets(argument):
                if owner in machine.state.released and owner.kind != objects.STACK:
                    about = argument, ZERO
                    machine.announce(
                        events.ACCESS, about, call.spelling(index), events.PASS, call.name
                    )
    machine.havoc(machine.reachable(changed))


def _unknown(call: Invocation) -> None:
    """A test of its result may be a test of any input that it was given."""
    machine = call.machine
    taint = text.taint_of(machine, call.arguments)
    _hand_over(call)
    numbers = [argument for argument in call.arguments if argument.origin & terms.UNTRUSTED]
    numbers += [read(machine, a, 0, USIZE) for a in call.arguments if _is_variable(machine, a)]
    inspection = Inspection(frozenset(taint), True) if taint else None
    verdict = call.unknown_result(info=inspection)
    if verdict.is_pointer and (taint or numbers):
        verdict = terms.symbol(0, TAG.high, terms.UNKNOWN, inspection)
        call.result = new_object(machine, {rust.TAG: (TAG, verdict)}).base
    else:
        call.result = verdict
    for number in numbers:
        if number.origin & terms.UNTRUSTED:
            verdict.symbols |= number.symbols


def _is_variable(machine: Machine, pointer: Term) -> bool:
    """Of a number, as in `range.contains(&n)`."""
    owner = pointer.info if pointer.origin == terms.ADDRESS and pointer.op == terms.SYMBOL else None
    contents = machine.state.memory.get(owner) if owner is not None else None
    cell = contents.cells.get(0) if type(contents) is Cells else None
    return cell is not None and cell[0] is not TAG and bool(cell[1].origin & terms.UNTRUSTED)


def _derives(shortest: int, from_all: bool) -> Model:
    """What it returns or appends to is made of its receiver, or of all of its arguments."""

    def effect(call: Invocation) -> None:
        machine, access = call.machine, call.declaration.access
        taint = text.taint_of(machine, call.arguments if from_all else call.arguments[:1])
        _hand_over(call, may_check=False)
        if not taint:
            return
        if access[0] == "t":
            machine.store(call[0], POINTER, text.holding(machine, taint))
        elif access[0] == "b":
            text.fill(machine, call[0], next(iter(taint)))
        if call.call.type == rust.POINTER:
            call.result = text.holding(machine, taint, shortest)

    return effect


def _advances(call: Invocation) -> None:
    """It takes something other than text out of a text, or out of an iterator over one."""
    machine = call.machine
    taint = text.taint_of(machine, call.arguments[:1])
    _unknown(call)
    if taint:
        machine.store(call[0], POINTER, text.holding(machine, taint))


def _before_call(call: Invocation) -> None:
    call.result = constant(call.executor.steps)


def _after_call(call: Invocation) -> None:
    """A callee that ran no block here was summarized, and a summary keeps few of its checks."""
    if call[0].value == call.executor.steps:
        for argument in call.arguments[1:]:
            _show(call.machine, argument)


def _looks_at(call: Invocation) -> None:
    for argument in call.arguments:
        _show(call.machine, argument)


MODELS: Final[dict[str, Model]] = {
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
