"""Input at a library's boundary: the buffers that hold it, and the numbers that are made of it.

A buffer holds input if it is constant bytes with a length, if a reader fills it, if it has a limit
and is parsed, or if numbers are put together from its bytes.
"""

from collections import defaultdict
from collections.abc import Iterable, Set
from functools import reduce
from operator import or_
from typing import Final, final

from msgspec.structs import replace

from fold.engine.facts import names
from fold.engine.facts.buffers import limit_of
from fold.engine.facts.evidence import Flow, InputEvidence
from fold.engine.facts.readers import (
    NumberReader,
    filled_argument,
    number_reader,
    scanned_arguments,
)
from fold.engine.facts.values import (
    COMPUTED,
    CONSTANT,
    ELEMENT,
    LOCAL,
    MEMBER,
    OUTPUT,
    PARAMETER,
    RESULT,
    Invocation,
    Value,
    Values,
    parameter_slot,
    result_slot,
)
from fold.ir.cfg import closure
from fold.ir.facts import RANGE_TESTED, ZERO_TESTED, InputNumber, Place

_MOST_DECODED: Final = 12  # loads in a function that makes one number of bytes
_WIDEST: Final = 64  # bits
_MOST_HELPERS: Final = 3
_MAPPERS: Final = ("mmap", "mmap64", "MapViewOfFile")
_SAME_NUMBER: Final = ("ntohl", "ntohs", "__bswap_16", "__bswap_32", "__bswap_64")


def _reader(call: Invocation) -> NumberReader | None:
    last = call.arguments[-1] if call.arguments else None
    count = last.number if last and last.kind == CONSTANT else None
    return number_reader(call.name, call.declaration, call.step, call.has_body, count)


def _bits_read(call: Invocation) -> int:
    """The width of the number that a reader returns; else 0."""
    reader = _reader(call)
    return reader.bits if reader and reader.output < 0 else 0


def _is_passed_alone(values: Values, buffer: int, length: int) -> bool:
    """Such a length may be that of something else."""
    pointer, number = values.parameters[buffer], values.parameters[length]
    return not number.tests and any(
        number in call.arguments and all(it.base is not pointer for it in call.arguments)
        for call in values.calls
    )


@final
class Inputs:
    def __init__(self, seen: InputEvidence) -> None:
        self._seen = seen
        self._checks: list[Invocation] = []  # of the function that is being scanned

    def scan(self, values: Values) -> None:
        symbol, parameters = values.function.symbol, values.function.body.parameters
        for index, parameter in enumerate(parameters):
            if parameter.element == 1:
                self._seen.bytes.add(parameter_slot(symbol, index))
                limit = limit_of(parameters, index) if parameter.is_read_only else None
                # A private function's count is more often that of a table.
                is_private = values.function.internal
                if limit is not None and is_private:
                    self._seen.lengths[symbol].append(parameter_slot(symbol, limit))
                if limit is not None and _is_passed_alone(values, index, limit):
                    self._seen.promised.add(parameter_slot(symbol, limit))
                if limit is not None and not (
                    is_private and names.is_count(parameters[limit].name)
                ):
                    self._seen.seeds.add(parameter_slot(symbol, index))
        shifted = [] if values.has_digits else values.shifted
        decoded = [it for it in shifted if it.kind == ELEMENT and it.bits == 8]
        decoded += [
            it
            for it in values.loads
            if it.kind == ELEMENT
            and it.bits > 8
            and it.type[0] in "iu"
            and it.parts[0].base.kind == PARAMETER
            and it.parts[0].base.slot in self._seen.bytes
            and parameters[it.parts[0].base.number].is_read_only
        ]
        is_decoder = (
            len(values.loads) <= _MOST_DECODED
            and values.returns
            and len(values.calls) <= _MOST_HELPERS
        )
        for base in (it.parts[0].base for it in decoded if it.parts[0].base.kind != LOCAL):
            if base.kind == PARAMETER and is_decoder:
                self._seen.decoders.add(base.slot)
            elif base.kind != PARAMETER or parameters[base.number].element == 1:
                self._seen.decoded.add(base.slot)
        for value in values.loads:
            if value.kind == ELEMENT and value.bits == 8 and value.tests & RANGE_TESTED:
                self._seen.parsed.add(value.parts[0].base.slot)
        offsets = (leaf for _, moved in values.moves for leaf in moved.parts[1].leaves)
        self._seen.parsed.update(
            it.parts[0].base.slot for it in offsets if it.kind == ELEMENT and it.bits == 8
        )
        for value in (*values.parameters, *values.loads):
            if value.tests and value.slot:
                self._seen.tests[value.slot].add(value.tests)
        checkers: dict[Value, list[str]] = defaultdict(list)
        for call in values.calls:
            for index, argument in enumerate(call.arguments):
                checkers[argument].append(parameter_slot(call.symbol, index))
        self._checks = [it.call for it in values.results if it.tests and it.call]
        for call in values.calls:
            self._call(call, (symbol, call.step.at))
        for step, address, value in values.writes:
            if (
                not step.field
                and step.type[1:] == "8"
                and value.kind == COMPUTED
                and address.base.kind == MEMBER
            ):
                self._seen.written.add(address.base.slot)
            if step.field:
                self._seen.members.add(step.field)
                self._move(value, step.field, (symbol, step.at), checkers.get(value, ()))
        for at, value in values.returns:
            if all(leaf.kind != PARAMETER for leaf in value.leaves):  # that differs per call
                self._move(value, result_slot(symbol), (symbol, at), checkers.get(value, ()))

    def _call(self, call: Invocation, place: Place) -> None:
        name = call.name
        if names.is_allocation(name) or "dup" in name:
            self._seen.allocated.add(result_slot(call.symbol))
        if names.bits_read_by(name, 64) or names.scans(name) or names.is_like_malloc(name):
            self._seen.named.add(call.symbol)
        reader, result = _reader(call), result_slot(call.symbol)
        if reader and reader.output < 0:
            self._seen.read[result].add(reader.bits)
        elif reader and call.arguments[reader.output].kind == LOCAL:
            self._seen.seeds.add(call.arguments[reader.output].slot)
        for at in scanned_arguments(name, call.declaration, call.step.argument_types):
            if member := call.step.members and call.step.members[at]:
                self._seen.members.add(member)
                self._seen.scanned[member].append(place)
            elif call.arguments[at].kind == LOCAL:
                self._seen.seeds.add(call.arguments[at].slot)
        if reader and reader.encoded >= 0:
            self._seen.decoded.add(call.arguments[reader.encoded].base.slot)
        if not call.has_body:
            index = filled_argument(call.name, call.declaration, call.step.argument_types)
            # One array in a struct says nothing of the other members.
            if index is not None and not (call.step.extents and call.step.extents[index]):
                self._seen.fills.add(call.arguments[index].base.slot)
            if call.name in _MAPPERS:
                self._seen.seeds.add(result_slot(call.symbol))
            if call.name in ("memcpy", "memmove") and call.arguments[0].kind == LOCAL:
                self._seen.passed[call.arguments[1].base.slot].add(call.arguments[0].slot)
            return
        for index, argument in enumerate(call.arguments):
            self._move(argument, parameter_slot(call.symbol, index), place, ())
            slot = parameter_slot(call.symbol, index)
            is_read = [
                it.kind == ELEMENT or bool(it.call and _bits_read(it.call))
                for it in argument.leaves
            ]
            # Input that is compared with what is left of it has no least value for that.
            tests = ZERO_TESTED if all(is_read) else -1
            is_checked = argument.kind == PARAMETER and self._is_checked(argument, call)
            if is_checked or not argument.leaves or any(it.tests & tests for it in argument.leaves):
                self._seen.promised.add(slot)
            for leaf, is_input in zip(argument.leaves, is_read, strict=True):
                if leaf.kind != PARAMETER and not is_input:
                    self._seen.promised.add(
                        slot
                    )  # what a member or a result holds is not known here
                self._seen.forwarded[leaf.slot].add(slot)
            if call.step.argument_types[index][0] == "p":
                self._seen.given[parameter_slot(call.symbol, index)].add(argument.base.slot)

    def _is_checked(self, number: Value, call: Invocation) -> bool:
        """By an earlier call, whose result is tested."""
        return any(it.step.at < call.step.at and number in it.arguments for it in self._checks)

    def _move(self, value: Value, target: str, place: Place, checkers: Iterable[str]) -> None:
        if value.type[:1] == "p" or value.base.kind == LOCAL:
            self._seen.passed[value.base.slot].add(target)
            return
        while value.call is not None and value.call.name in _SAME_NUMBER and value.kind == RESULT:
            value = value.call.arguments[0]
        is_copy = value.leaves == (value,)
        if value.type[:1] == "f" or not (
            is_copy or all(it.kind in (ELEMENT, RESULT) for it in value.leaves)
        ):
            return
        tests = value.tests
        for leaf in value.leaves:
            tests |= leaf.tests
        for leaf in value.leaves:
            bits = _bits_read(leaf.call) if is_copy and leaf.call and leaf.kind == RESULT else 0
            flow = Flow(
                target, bits if is_copy and leaf.slot else value.bits, tests, tuple(checkers), place
            )
            if leaf.kind in (ELEMENT, OUTPUT) or (
                leaf.kind == MEMBER and leaf.parts[0].base.kind == LOCAL
            ):
                self._seen.flows["*" + leaf.parts[0].base.slot].append(
                    replace(flow, bits=value.bits)
                )
            if leaf.kind in (MEMBER, RESULT, PARAMETER):
                self._seen.flows[leaf.slot].append(flow)

    def facts(self, limited: Set[str]) -> tuple[set[str], set[str], dict[str, InputNumber]]:
        """The slots that point to input, those that a function fills, and the numbers."""
        self._seen.given.pop("", None)
        self._seen.passed.pop("", None)
        filled = closure(self._seen.fills, self._seen.given) - {""}
        wanted = {
            slot: [
                it for it in targets if "#" not in it or it.endswith("#") or it in self._seen.bytes
            ]
            for slot, targets in self._seen.passed.items()
            if slot not in self._seen.allocated
        }
        decoded = {
            it
            for slot in self._seen.decoders
            for it in (slot, *self._seen.given.get(slot, ()))
            if "&" not in it
        }
        guessed = (decoded | self._seen.decoded | (self._seen.parsed & limited)) - closure(
            self._seen.written, wanted
        )
        buffers = closure(self._seen.seeds | filled | guessed, wanted) - {""} - self._seen.allocated
        numbers = {
            slot: InputNumber(max(bits), 0, ("", 0)) for slot, bits in self._seen.read.items()
        }
        for member, places in self._seen.scanned.items():
            tests = self._tests_of(member) & (ZERO_TESTED | RANGE_TESTED)
            numbers[member] = InputNumber(_WIDEST, tests, places[0])
        pending = sorted(["*" + slot for slot in buffers] + list(numbers))
        for slot in pending:
            source = numbers.get(slot)
            for flow in self._seen.flows.get(slot, ()):
                tests = flow.tests | (source.tests if source else 0)
                if flow.target in self._seen.members:
                    tests |= self._tests_of(flow.target)
                for checker in flow.checkers:
                    tests |= self._tests_of(checker)
                found = InputNumber(
                    flow.bits or (source.bits if source else 0),
                    tests & (ZERO_TESTED | RANGE_TESTED),
                    flow.place,
                )
                old = numbers.get(flow.target)
                if old is not None:
                    found = InputNumber(
                        max(old.bits, found.bits), old.tests | found.tests, old.place
                    )
                if found != old and found.bits:
                    numbers[flow.target] = found
                    pending.append(flow.target)
        numbers.pop(result_slot(""), None)
        return buffers, {slot for slot in filled if "#" in slot}, numbers

    def _tests_of(self, slot: str) -> int:
        return reduce(or_, self._seen.tests.get(slot, ()), 0)

    def promised(self, dispatched: Iterable[str]) -> set[str]:
        """The caller of `dispatched` functions may test for each what its table says."""
        self._seen.forwarded.pop("", None)
        lengths = {slot for symbol in dispatched for slot in self._seen.lengths.get(symbol, ())}
        return closure(self._seen.promised | lengths, self._seen.forwarded)
