"""Completes the single-assignment form of a function, for the values that something needs."""

import functools
from collections.abc import Iterator
from typing import Final, final

from fold.frontends.binary.calls import GUESS
from fold.frontends.binary.frames import UNBOUNDED
from fold.frontends.binary.lifted import Segment
from fold.frontends.binary.storage import Storage
from fold.frontends.binary.values import Value, fits

_RELATIONS: Final = ("eq", "ult", "sub")
_BASES: Final = ("frame", "anchor", "entry")
_MOST_SOURCES: Final = 64


@final
class Liveness:
    def __init__(
        self, storage: Storage, segments: dict[int, Segment], predecessors: dict[int, list[int]]
    ) -> None:
        self._storage = storage
        self._values = storage.values
        self._segments = segments
        self._predecessors = predecessors
        self._settled: set[Value] = set()
        self._undefined: dict[Value, bool] = {}
        self.taken: set[Value] = set()  # addresses in the frame that are kept or computed with

    def incoming(self, phi: Value) -> tuple[Value, ...]:
        if not phi.arguments:
            point, cell, offset = phi.detail
            found = []
            for earlier in self._predecessors[point]:
                whole = self._segments[earlier].state.get(cell) or self._storage.initial(cell)
                whole = self._values.extend("zext", whole, max(whole.size, offset + phi.size))
                found.append(self._values.extract(whole, offset, phi.size))
            phi.arguments = tuple(found)
        return phi.arguments

    def sources(self, value: Value) -> list[Value]:
        """What it may be, looking through phis."""
        seen, found = {value: None}, []
        pending = [value]
        while pending:
            current = pending.pop()
            if current.op != "phi":
                found.append(current)
                continue
            for earlier in self.incoming(current):
                if earlier not in seen:
                    seen[earlier] = None
                    pending.append(earlier)
        return found

    def may_be_undefined(self, value: Value) -> bool:
        if value not in self._undefined:
            self._undefined[value] = any(s.op == "undefined" for s in self.sources(value))
        return self._undefined[value]

    def settle(self, value: Value) -> Value:
        """A phi may be one value after all, or the extension of a narrower phi."""
        if value.op == "phi" and value not in self._settled:
            self._settled.add(value)
            sources = self.sources(value)
            if len(sources) == 1:
                value.same = sources[0]
            elif (
                value.size == 8
                and all(map(self._is_narrow, sources))
                and not all(s.op == "undefined" or s.is_number(0) for s in sources)
            ):
                value.same = self._values.extend("zext", self._values.extract(value, 0, 4), 8)
        return value.real()

    def _is_narrow(self, value: Value) -> bool:
        is_address = value.op == "const" and self._storage.image.segment_at(value.detail)
        return value.op == "undefined" or (fits(value, 4) and not is_address)

    def settle_below(self, value: Value, depth: int) -> None:
        value = self.settle(value)
        for operand in value.arguments if depth and value.op != "phi" else ():
            self.settle_below(operand, depth - 1)

    def walk(self) -> list[Value]:
        pending: list[Value] = []
        for segment in self._segments.values():
            for effect in segment.effects:
                if effect.op == "call":
                    self._drop_wrong_guesses(effect)
            pending += segment.effects
            pending += [segment.operand] if segment.operand else []
        self.taken.update(value for value in pending if value.op in ("frame", "anchor"))
        live: dict[Value, None] = {}
        while pending:
            value = self.settle(pending.pop())
            if value in live:
                continue
            live[value] = None
            if value.op == "phi":
                self._segments[value.detail[0]].phis.append(value)
            elif value.op in ("sborrow", "scarry"):
                value.same = self._values.spelled_out(value)
                pending.append(value.same)
            for position, operand in enumerate(value.arguments):
                operand = self.settle(operand)
                pending.append(operand)
                if operand.op == "anchor" or (
                    operand.op == "frame" and not _is_only_looked_at(value, position)
                ):
                    self.taken.add(operand)
        return [value for value in live if value.same is None]

    def _drop_wrong_guesses(self, call: Value) -> None:
        """Arguments end at the first register that nothing has set."""
        parameters = call.detail.parameters
        for index, argument in enumerate(call.arguments):
            if parameters[index].type == GUESS and self.may_be_undefined(argument):
                call.arguments = call.arguments[:index]
                call.detail = call.detail._replace(parameters=parameters[:index])
                return

    def reach(self) -> dict[Value, int]:
        """For parameters and addresses in the frame, how far their objects are known to extend."""
        reach = dict.fromkeys(self.taken, 0)
        bases_of = functools.cache(bases)
        for segment in self._segments.values():
            for effect in segment.effects:
                for pointer, size in _uses(effect):
                    for base, offset in bases_of(pointer):
                        if base in reach or base.op == "entry":
                            reach[base] = max(reach.get(base, 0), offset + size)
        return reach


def _is_only_looked_at(user: Value, position: int) -> bool:
    if user.op in ("load", "store"):
        return position == 0
    return user.op in _RELATIONS and (
        user.op != "sub" or position == 1 or bool(bases(user.arguments[1], True))
    )


def _stride(address: Value) -> int:
    """The size of an element that an address selects: its other members are in the array too."""
    if address.op == "add":
        return max(map(_stride, address.arguments))
    is_scaled = address.op == "mul" and address.arguments[1].op == "const"
    return abs(address.arguments[1].signed) * _stride(address.arguments[0]) if is_scaled else 1


def _uses(effect: Value) -> Iterator[tuple[Value, int]]:
    if effect.op == "load":
        yield effect.arguments[0], max(effect.size, _stride(effect.arguments[0]))
    elif effect.op == "store":
        yield effect.arguments[0], max(effect.arguments[1].size, _stride(effect.arguments[0]))
        yield effect.arguments[1], UNBOUNDED
    elif effect.op == "call":
        for argument, parameter in zip(effect.arguments, effect.detail.parameters, strict=True):
            yield argument, parameter.reach
    elif effect.op == "opaque":
        yield from ((argument, UNBOUNDED) for argument in effect.arguments)


def bases(pointer: Value, in_frame: bool = False) -> list[tuple[Value, int]]:
    """What a pointer may be computed from, and the constant part of its distance from there."""
    found = []
    seen: set[Value] = set()
    pending = [(pointer, 0)]
    while pending and len(seen) < _MOST_SOURCES:
        value, offset = pending.pop()
        value = value.real()
        if value in seen:
            continue
        seen.add(value)
        if value.op in _BASES:
            found += [] if in_frame and value.op == "entry" else [(value, offset)]
        elif value.op == "add" and value.arguments[1].op == "const":
            pending.append((value.arguments[0], offset + value.arguments[1].signed))
        elif value.op in ("add", "phi", "select"):
            pending += [(operand, offset) for operand in value.arguments]
        elif value.op == "sub":
            pending.append((value.arguments[0], offset))
    return found
