"""What a function does with a parameter, itself or through those that it passes it on to."""

import functools
from collections.abc import Iterator
from typing import Final, Literal, final

from fold.engine.facts import values as origins
from fold.engine.facts.values import Invocation, Value, Values, parameter_slot
from fold.ir import instructions as ir
from fold.ir.program import Program, symbols_among
from fold.model.text import words

Opening = Literal["", "read", "write", "either"]

_MOST_FOLLOWED: Final = 16  # functions
_OPENERS: Final = words("fopen fopen64 gzopen open open64")
_FILLERS: Final = words("memcpy memmove memset fread")


@final
class Flows:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.values = functools.cache(lambda symbol: Values(program.functions[symbol], program))

    def _followed(self, slot: str) -> Iterator[tuple[Values, Value]]:
        """The parameter, and those that get its value, each with its function's values."""
        slots = [slot]
        for one in slots:
            symbol, _, index = one.rpartition("#")
            values = self.values(symbol) if symbol in self._program.heads else None
            for parameter in values.parameters[int(index) :][:1] if values else ():
                assert values is not None
                yield values, parameter
                passed = (
                    parameter_slot(call.symbol, at)
                    for call in values.calls
                    for at, argument in enumerate(call.arguments)
                    if call.has_body and argument is parameter
                )
                slots += [it for it in dict.fromkeys(passed) if it not in slots]
                del slots[_MOST_FOLLOWED:]

    def opening(self, slot: str) -> Opening:
        """What for it is opened, if it is a path."""
        found = {
            _opening(values, call)
            for values, parameter in self._followed(slot)
            for call in values.calls
            if parameter in call.arguments[: 1 + ("fstream" in call.name)]
        } - {""}
        return "either" if len(found) > 1 else found.pop() if found else ""

    def opens_files(self, symbol: str) -> bool:
        named = symbols_among(self._program.heads[symbol].body.constants)
        return any(it in _OPENERS or "ifstream" in it for it in named)

    def _rivals(self, slot: str) -> Iterator[tuple[str, Value]]:
        """What it is compared with, and by which operator."""
        for values, parameter in self._followed(slot):
            for step, *sides in values.comparisons:
                for one, other in (sides, sides[::-1]):
                    yield from [(step.operator, other)] * (one is parameter)

    def is_tested(self, slot: str) -> bool:
        """Whether anything but the counter of a loop is compared with it."""
        return any(other.kind != origins.OTHER for _, other in self._rivals(slot))

    def is_bounded(self, slot: str) -> bool:
        """Whether it is compared with a limit that is no constant, as an index is."""
        return any(
            operator not in ("eq", "ne") and other.kind in (origins.MEMBER, origins.RESULT)
            for operator, other in self._rivals(slot)
        )

    def is_filled(self, slot: str) -> bool:
        """Whether members of the struct behind it are set, and none is read before that."""
        written: set[str] = set()
        for values, parameter in self._followed(slot):  # a callee comes after its caller
            if any(it.parts == (parameter,) and it.slot not in written for it in values.loads):
                return False
            written.update(it.step.field for it in values.writes if it.address is parameter)
        return bool(written)

    def is_only_written(self, slot: str) -> bool:
        """Whether the number behind it is set, and no one that gets the pointer reads it."""
        followed = list(self._followed(slot))
        is_read = any(it.parts[:1] == (own,) for values, own in followed for it in values.loads)
        is_set = any(it.address is own for values, own in followed for it in values.writes)
        is_lost = len(followed) >= _MOST_FOLLOWED or any(
            own in call.arguments and not call.has_body
            for values, own in followed
            for call in values.calls
        )
        return is_set and not (is_read or is_lost)

    def is_index(self, slot: str) -> bool:
        """Whether it counts elements that are larger than a byte, to find one."""
        return any(
            moved.parts[1] is parameter and moved.number > 1
            for values, parameter in self._followed(slot)
            for _, moved in values.moves
        )

    def is_array(self, slot: str) -> bool:
        """Whether more than the first element behind the pointer is used."""
        return any(
            any(moved.base is parameter for _, moved in values.moves)
            or any(it.address is parameter and it.step.offset for it in values.writes)
            or any(it.name in _FILLERS and it.arguments[0] is parameter for it in values.calls)
            for values, parameter in self._followed(slot)
        )


def _opening(values: Values, call: Invocation) -> Opening:
    if "fstream" in call.name:
        return (
            "read" if "ifstream" in call.name else "write" if "ofstream" in call.name else "either"
        )
    if call.name not in _OPENERS or len(call.arguments) < 2:
        return ""
    mode = values.function.body.constant_of(call.step.arguments[1])
    if type(mode) is ir.StringAddress:
        return "read" if mode.data.startswith(b"r") else "write"
    return "either" if type(mode) is not ir.Integer else "write" if mode.value & 1 else "read"
