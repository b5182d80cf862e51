"""A way to the fault as SMT-LIB, and its symbols as inputs that a harness controls.

A slot's key says where a value enters: `2` is the third parameter in the IR, and `2@8` is what
lies 8 bytes into the memory that it points to.
"""

import re
from collections import Counter
from typing import Any, Final, NamedTuple

from fold.confirm.model import Channel, ControlledValue, Form
from fold.confirm.probe import Arrival, Probe
from fold.engine.memory import taint
from fold.engine.memory.contents import Loaded
from fold.engine.memory.store import Memory
from fold.engine.memory.strings import Measured
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.rewriting import Assignment, evaluate
from fold.engine.symbolic.smtlib import ExactScript
from fold.engine.symbolic.terms import Term, constant
from fold.engine.trace import Provenance
from fold.ir.types import scalar

STREAM: Final = "stream"
ENVIRONMENT: Final = "environment"
ARGUMENTS: Final = "arguments"
RANDOM: Final = "random"
ALLOCATIONS: Final = "allocations"
CALLS: Final = "calls"
FAULT_MARK: Final = "; the fault"

_SLOTS: Final = {
    taint.STREAM: STREAM,
    taint.NETWORK: STREAM,
    taint.ENVIRONMENT: ENVIRONMENT,
    taint.ARGUMENTS: ARGUMENTS,
    taint.CHANCE: RANDOM,
}
_CHANNELS: Final[dict[str, Channel]] = {
    taint.NETWORK: "socket",
    taint.ENVIRONMENT: "env",
    taint.ARGUMENTS: "argv",
    taint.STREAM: "stdin",
}
_BINARY_READERS: Final = re.compile(r"`(?:fread\w*|p?read(?:64)?|recv\w*)`")
_SMALL: Final = (64, 4096, 1 << 20)
_MOST_PREFERENCES: Final = 40
_MOST_VALUES: Final = 256


class Predicate(NamedTuple):
    text: str
    values: list[ControlledValue]
    nulls: list[str]  # keys of the pointers that have to be null, and that the code tests
    channel: Channel


NO_PREDICATE: Final = Predicate("", [], [], "harness")


def predicate_of(probe: Probe, arrival: Arrival) -> Predicate:
    script = ExactScript()
    for condition in arrival.conditions[:-1]:
        script.require(condition)
    fault = script.boolean(arrival.fault)
    text = "\n".join(
        [f"(set-logic {script.logic})", *script.lines, FAULT_MARK, f"(assert {fault})"]
    )
    model = _modest_model(probe, arrival, script.symbols)
    memory = probe.memory
    values = _arguments(memory, script.symbols, model) + _world(probe, model, set(script.symbols))
    only_entry = probe.finding.detector in ("null-deref", "unchecked-alloc")
    nulls = [
        key
        for symbol in script.symbols
        if symbol.is_pointer and not evaluate(symbol, model)
        if (key := _key(memory, symbol)) and _is_tested(memory, symbol, only_entry)
    ]
    kinds = {step.message.rpartition(" from ")[2] for step in probe.finding.trace}
    channel: Channel = next(
        (channel for kind, channel in _CHANNELS.items() if kind in kinds), "harness"
    )
    return Predicate(f"{text}\n(check-sat)\n", values[:_MOST_VALUES], nulls, channel)


def _modest_model(probe: Probe, arrival: Arrival, symbols: list[Term]) -> Assignment:
    """Nothing fails, is null or is huge unless it has to."""
    assert arrival.model is not None
    model, wanted = arrival.model, arrival.conditions
    free = terms.FROM_CALLER | terms.UNTRUSTED | terms.FAILURE
    for symbol in [s for s in symbols if s.sources & free][:_MOST_PREFERENCES]:
        wishes = [
            logic.both(logic.at_most(terms.ZERO, symbol), logic.at_most(symbol, constant(most)))
            for most in _SMALL
        ]
        if symbol.sources == terms.FAILURE or symbol.is_pointer:
            wishes = [logic.truth(symbol) if symbol.is_pointer else logic.is_zero(symbol)]
        for wish in wishes:
            found = model if evaluate(wish, model) else probe.solver.solve([*wanted, wish]).model
            if found is not None:
                model, wanted = found, [*wanted, wish]
                break
    return model


def _is_tested(memory: Memory, pointer: Term, only_entry: bool) -> bool:
    return pointer in memory.journal.tested or any(
        decision.condition.symbols & pointer.symbols
        for decision in memory.journal.decisions
        if not (only_entry and decision.site.frame.depth)
    )


def _info(memory: Memory, symbol: Term) -> Any:
    """What the symbol stands for, also where it has since been taken for input."""
    labelled = memory.journal.labelled.get(symbol)
    return labelled[1] if labelled else symbol.info


def _key(memory: Memory, symbol: Term) -> str:
    if symbol in memory.parameters:
        return str(memory.parameters.index(symbol))
    info = _info(memory, symbol)
    if type(info) is not Loaded or info.offset.op != terms.CONSTANT:
        return ""
    base = _key(memory, info.base)
    return base and f"{base}@{info.offset.value}"


def _arguments(memory: Memory, symbols: list[Term], model: Assignment) -> list[ControlledValue]:
    values = []
    for symbol in symbols:
        info = _info(memory, symbol)
        is_length = type(info) is Measured
        key = _key(memory, info.base if is_length else symbol)
        if key:
            name = f"strlen({info.base.name})" if is_length else symbol.name
            value = ControlledValue(name, f"t{symbol.number}", evaluate(symbol, model), key)
            value.form = "length" if is_length else "address" if symbol.is_pointer else "number"
            value.form = "real" if symbol.high == scalar("f64").high else value.form
            value.size = info.kind.size if type(info) is Loaded else 0
            values.append(value)
    return values


def _world(probe: Probe, model: Assignment, constrained: set[Term]) -> list[ControlledValue]:
    """In the order in which the program meets them. `position` counts the calls."""
    values = []
    positions: dict[Provenance, int] = {}
    calls: Counter[str] = Counter()
    for number, symbol in enumerate(terms.TABLE.symbols):
        source = symbol.info
        if type(source) is not Provenance or symbol.sources not in (terms.UNTRUSTED, terms.FAILURE):
            continue
        is_failure = symbol.sources == terms.FAILURE
        slot = _SLOTS.get(source.detail)
        if is_failure:
            slot = ALLOCATIONS if source.failure == "allocation" else CALLS
        is_met = all(evaluate(branch, model) for branch in source.path.literals())
        if slot is None or not is_met:
            continue
        if source not in positions:
            positions[source] = calls[slot]
            calls[slot] += 1
        form = "failure" if is_failure else _form(symbol, source)
        if symbol in constrained or form in ("character", "decimal"):
            name = symbol.name.strip("?") or source.message.partition(" gives ")[0]
            known = f"t{symbol.number}" if symbol in constrained else ""
            value = ControlledValue(name, known, evaluate(symbol, model), slot, form)
            value.position, value.size = positions[source], _size(symbol)
            if form == "length" and "`fread" in source.message:
                sizes = [evaluate(it, model) for before, it in probe.item_reads if before <= number]
                item = sizes[-1] // max(symbol.high, 1) if sizes else 1
                if item > 1:  # the symbol counts items, and a stream is made of bytes
                    value.value, value.symbol = value.value * item, ""
            values.append(value)
    return values


def _size(symbol: Term) -> int:
    return ((symbol.high - symbol.low).bit_length() + 7) // 8


def _form(symbol: Term, source: Provenance) -> Form:
    if source.detail == taint.CHANCE:
        return "number"
    if (symbol.low, symbol.high) == (-1, 255):
        return "character"
    span = symbol.high - symbol.low + 1
    if _BINARY_READERS.match(source.message):
        return "binary" if span in (1 << 8, 1 << 16, 1 << 32, 1 << 64) else "length"
    return "byte" if span == 256 else "length" if symbol.low == 1 else "decimal"
