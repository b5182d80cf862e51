"""One call, as a model sees it."""

from collections.abc import Callable
from typing import final

from fold.engine import arithmetic, events, logic, terms
from fold.engine.contents import BYTE, LONGEST_STRING, Text, Unknown, fresh
from fold.engine.executor import Executor
from fold.engine.objects import MemoryObject
from fold.engine.sites import Inspection, Origin
from fold.engine.state import State
from fold.engine.strings import NEVER, untrusted_end
from fold.engine.terms import ZERO, Term, constant
from fold.ir import instructions as ir
from fold.ir.program import Declaration
from fold.ir.types import scalar


@final
class Invocation:
    def __init__(
        self,
        executor: Executor,
        call: ir.Call,
        declaration: Declaration,
        arguments: list[Term],
        throw: Callable[[ir.Call, State], None],
        destroy: Callable[[str, Term], None],
    ) -> None:
        self.executor = executor
        self.machine = executor.machine
        self.call = call
        self.declaration = declaration
        self.name = declaration.name.removeprefix("__builtin_")
        self.arguments = arguments
        self.result: Term | None = None
        self.width = 1  # of a character
        self.destroy = destroy
        self._throw = throw

    def __getitem__(self, index: int) -> Term:
        if index < len(self.arguments):
            return self.arguments[index]
        return terms.symbol(0, self.machine.objects.highest_address, terms.IMPRECISE)

    @property
    def takeable(self) -> list[Term]:
        """The pointers that are not passed as pointers to const."""
        access = self.declaration.access
        return [
            a for i, a in enumerate(self.arguments) if a.is_pointer and access[i : i + 1] != "r"
        ]

    def spelling(self, index: int) -> str:
        operands = self.call.arguments
        return self.executor.active.name(operands[index]) if index < len(operands) else ""

    def extent(self, index: int) -> int:
        extents = self.call.extents
        return extents[index] if extents and index < len(extents) else 0

    def announce_test(self, value: Term, name: str) -> Term:
        """The function tests a library wrapper as it would test a pointer."""
        holds = logic.truth(value)
        if not self.machine.frame.depth:
            self.machine.announce(events.TEST, (value, ZERO, holds), name, "ne")
        return holds

    def unknown_result(self, origin: int = terms.UNKNOWN, info: object = None) -> Term:
        return fresh(scalar(self.call.type or "i32"), origin, info)

    def bytes_of(self, characters: Term) -> Term:
        return arithmetic.scale(characters, self.width)

    def characters_of(self, size: Term) -> Term:
        return arithmetic.operate(terms.DIVIDE, size, constant(self.width))

    def touch(self, index: int, size: Term, how: str, offset: Term = ZERO) -> None:
        """The function reads or writes `size` bytes through an argument."""
        machine = self.machine
        pointer = arithmetic.add(self[index], offset)
        name = self.spelling(index)
        if self.extent(index) > 0:
            about = arithmetic.add(size, offset), constant(self.extent(index))
            machine.announce(events.MEMBER_ACCESS, about, name, how, self.name)
        machine.access(pointer, size, name, how, self.name)

    def string(self, index: int, at_most: Term | None = None) -> Term:
        """The function reads a string; its length in bytes, without the terminator."""
        machine, pointer, name = self.machine, self[index], self.spelling(index)
        first = (
            constant(self.width)
            if at_most is None
            else logic.minimum(at_most, constant(self.width))
        )
        machine.access(pointer, first, name, events.READ, self.name)
        if first is not ZERO:
            value = machine.load(pointer, BYTE)
            if value.leaves & terms.UNDEFINED_LEAF:
                machine.announce(events.VALUE, (value,), name and f"{name}[0]", "", self.name)
        length = machine.string_length(pointer, self.width)
        if at_most is not None:
            return machine.settled(logic.minimum(length, at_most))
        if length.high >= NEVER // 2:
            machine.announce(events.STRING, (pointer, length), name, "", self.name)
            return _terminated(length, {})
        return length

    def literal(self, index: int) -> bytes | None:
        targets = self.machine.targets(self[index])
        if len(targets) != 1 or targets[0].object is None or targets[0].offset.op != terms.CONSTANT:
            return None
        contents = targets[0].object.initial
        if type(contents) is not Text or not contents.data:
            return None
        return contents.data[targets[0].offset.value :: self.width].partition(b"\0")[0]

    def input_in(self, pointer: Term, size: Term | None = None) -> list[tuple[Term, Origin]]:
        return self.machine.untrusted_input(pointer, size, self.width)

    def inspection(self, pointers: list[Term], is_validator: bool = False) -> Inspection | None:
        sources = frozenset(source for p in pointers for _, source in self.input_in(p))
        return Inspection(sources, is_validator) if sources else None

    def source(self, kind: str) -> Origin:
        return self.machine.origin(f"`{self.name}` gives untrusted input from {kind}", detail=kind)

    def write_text(
        self, pointer: Term, room: Term, source: Origin | None, length: Term | None = None
    ) -> None:
        """Fill a buffer with a terminated string, of `length` bytes if that is known."""
        machine, width = self.machine, self.width
        longest = min(machine.bounds(room)[1] // width - 1, LONGEST_STRING)

        def text(owner: MemoryObject, start: Term) -> Unknown:
            data = Unknown(terms.UNTRUSTED if source else terms.UNKNOWN, owner.holds, source=source)
            if length is not None:
                data.text_end = arithmetic.add(start, length)
            elif source is not None:
                data.text_end = untrusted_end(data, start, width, longest)
            else:
                unknown = terms.symbol(0, max(longest, 0), terms.UNKNOWN)
                data.text_end = arithmetic.add(start, unknown, width)
            ends.append(arithmetic.subtract(data.text_end, start))
            return data

        ends: list[Term] = []
        machine.overwrite(pointer, room, text)
        if length is None and room.low != room.high and ends:
            machine.assume(logic.either(logic.less(ends[0], room), logic.at_most_zero(room)))

    def throw(self, state: State) -> None:
        self._throw(self.call, state)

    def may_throw(self) -> None:
        """Only a handler makes that worth following."""
        if not self.call.in_try:
            return
        machine = self.machine
        state = machine.state
        throws = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
        thrown, returned = state.path.branch(throws), state.path.branch(logic.negate(throws))
        assert thrown is not None and returned is not None
        machine.state = state.fork(thrown)
        machine.havoc([machine.exception])
        self.throw(machine.state)
        machine.state, state.path = state, returned


Model = Callable[[Invocation], None]


def _terminated(length: Term, done: dict[Term, Term]) -> Term:
    """Go on as if a string that may lack its terminator had one."""
    if length.high < NEVER // 2:
        return length
    if length not in done:
        if length.op == terms.CHOICE:
            arms = [_terminated(arm, done) for arm in length.arguments[1:]]
            done[length] = logic.choose(length.arguments[0], *arms)
        else:
            done[length] = terms.symbol(0, LONGEST_STRING, terms.IMPRECISE)
    return done[length]
