"""One call, as a model sees it."""

from collections.abc import Callable
from typing import final

from fold.engine import events
from fold.engine.memory import taint
from fold.engine.memory.contents import BYTE, LONGEST_STRING, TARGET, Text, Unknown, fresh
from fold.engine.memory.locals import Locals
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.state import State
from fold.engine.memory.store import Memory
from fold.engine.memory.strings import NEVER, untrusted_end
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.engine.trace import Inspection, Provenance
from fold.ir import instructions as ir
from fold.ir.program import Declaration
from fold.ir.types import scalar


@final
class CallContext:
    def __init__(
        self,
        memory: Memory,
        caller: Locals,
        call: ir.Call,
        declaration: Declaration,
        arguments: list[Term],
        throw: Callable[[ir.Call, State], None],
        destroy: Callable[[str, Term], None],
    ) -> None:
        self.memory = memory
        self.caller = caller
        self.call = call
        self.declaration = declaration
        self.name = declaration.name.removeprefix("__builtin_")
        self.symbol = ""  # by which facts know the callee: its own, or the member that holds it
        self.arguments = arguments
        self.result: Term | None = None
        self.width = 1  # of a character
        self.destroy = destroy
        self._throw = throw

    def __getitem__(self, index: int) -> Term:
        if index < len(self.arguments):
            return self.arguments[index]
        return terms.symbol(0, self.memory.objects.highest_address, terms.IMPRECISE)

    @property
    def takeable(self) -> list[Term]:
        """The pointers that are not passed as pointers to const."""
        access = self.declaration.access
        return [
            a for i, a in enumerate(self.arguments) if a.is_pointer and access[i : i + 1] != "r"
        ]

    def spelling(self, index: int) -> str:
        operands = self.call.arguments
        return self.caller.body.name_of(operands[index]) if index < len(operands) else ""

    def extent(self, index: int) -> int:
        extents = self.call.extents
        return extents[index] if extents and index < len(extents) else 0

    def emit(
        self, kind: str, about: tuple[Term, ...], name: str = "", detail: str = "", callee: str = ""
    ) -> None:
        self.memory.events.emit(kind, about, name, detail, callee)

    def recalled(self, *more: object) -> Term | None:
        """What `remember` was given in a call with the same name, arguments and `more`."""
        found: Term | None = self.memory.journal.notes.get(self._question(more))
        return found

    def remember(self, result: Term, *more: object) -> Term:
        self.memory.journal.note(self._question(more), result)
        return result

    def _question(self, more: tuple[object, ...]) -> tuple[object, ...]:
        """A zero remembers where it was made, and is the same argument all the same."""
        return self.name, *[it if it.high or it.low else ZERO for it in self.arguments], *more

    def emit_test(self, value: Term, name: str) -> Term:
        """The function tests a library wrapper as it would test a pointer."""
        holds = logic.truth(value)
        if not self.memory.position.frame.depth:
            self.memory.events.emit(events.TEST, (value, ZERO, holds), name, "ne")
        return holds

    def unknown_result(self, origin: int = terms.UNKNOWN, info: object = None) -> Term:
        return fresh(scalar(self.call.type or "i32"), origin, info)

    def bytes_of(self, characters: Term) -> Term:
        return arithmetic.scale(characters, self.width)

    def characters_of(self, size: Term) -> Term:
        return arithmetic.operate(terms.DIVIDE, size, constant(self.width))

    def touch(self, index: int, size: Term, how: str, offset: Term = ZERO) -> None:
        """The function reads or writes `size` bytes through an argument."""
        memory = self.memory
        pointer = arithmetic.add(self[index], offset)
        name = self.spelling(index)
        if self.extent(index) > 0:
            about = arithmetic.add(size, offset), constant(self.extent(index))
            memory.events.emit(events.MEMBER_ACCESS, about, name, how, self.name)
        memory.access(pointer, size, name, how, self.name)

    def string(self, index: int, at_most: Term | None = None) -> Term:
        """The function reads a string; its length in bytes, without the terminator."""
        memory, pointer, name = self.memory, self[index], self.spelling(index)
        first = (
            constant(self.width)
            if at_most is None
            else logic.minimum(at_most, constant(self.width))
        )
        memory.access(pointer, first, name, events.READ, self.name)
        if first is not ZERO:
            value = memory.load(pointer, BYTE)
            if value.leaves & terms.UNDEFINED_LEAF:
                memory.events.emit(events.VALUE, (value,), name and f"{name}[0]", "", self.name)
        length = memory.string_length(pointer, self.width)
        if length.sources == terms.CALLER_MEMORY and at_most is None:  # for the callers to answer
            memory.events.emit(events.STRING, (pointer, length), name, "", self.name)
        if self.width == 1:
            taint.label_length(memory, pointer, length)
        if at_most is not None:
            return memory.settled(logic.minimum(length, at_most))
        if length.high >= NEVER // 2:
            memory.events.emit(events.STRING, (pointer, length), name, "", self.name)
            return _terminated(length, {})
        return length

    def literal(self, index: int) -> bytes | None:
        targets = self.memory.targets(self[index])
        if len(targets) != 1 or targets[0].object is None or targets[0].offset.op != terms.CONSTANT:
            return None
        contents = targets[0].object.initial
        if type(contents) is not Text or not contents.data:
            return None
        first = targets[0].offset.value + TARGET.weight(0, self.width) // 8
        return contents.data[first :: self.width].partition(b"\0")[0]

    def input_in(self, pointer: Term, size: Term | None = None) -> list[tuple[Term, Provenance]]:
        return taint.untrusted_input(self.memory, pointer, size, self.width)

    def inspection(self, pointers: list[Term], is_validator: bool = False) -> Inspection | None:
        sources = frozenset(source for p in pointers for _, source in self.input_in(p))
        return Inspection(sources, is_validator) if sources else None

    def source(self, kind: str) -> Provenance:
        return self.memory.provenance(
            f"`{self.name}` gives untrusted input from {kind}", detail=kind
        )

    def write_text(
        self, pointer: Term, room: Term, source: Provenance | None, length: Term | None = None
    ) -> None:
        """Fill a buffer with a terminated string, of `length` bytes if that is known."""
        memory, width = self.memory, self.width
        longest = min(memory.bounds(room)[1] // width - 1, LONGEST_STRING)

        def text(obj: MemoryObject, start: Term) -> Unknown:
            data = Unknown(terms.UNTRUSTED if source else terms.UNKNOWN, obj.holds, source=source)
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
        memory.overwrite(pointer, room, text)
        if length is None and room.low != room.high and ends:
            is_empty = terms.FALSE if memory.bounds(room)[0] > 0 else logic.at_most_zero(room)
            memory.assume(logic.either(logic.less(ends[0], room), is_empty))

    def throw(self, state: State) -> None:
        self._throw(self.call, state)

    def may_throw(self) -> None:
        """Only a handler makes that worth following."""
        if not self.call.in_try:
            return
        memory = self.memory
        state = memory.state
        throws = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
        thrown, returned = state.path.branch(throws), state.path.branch(logic.negate(throws))
        assert thrown is not None and returned is not None
        memory.state = state.fork(thrown)
        memory.havoc([memory.statics.exception])
        self.throw(memory.state)
        memory.state, state.path = state, returned


CallModel = Callable[[CallContext], None]


def _terminated(length: Term, done: dict[Term, Term]) -> Term:
    """Go on as if a string that may lack its terminator had one."""
    if length.high < NEVER // 2:
        return length
    if length not in done:
        if length.op == terms.ITE:
            arms = [_terminated(arm, done) for arm in length.arguments[1:]]
            done[length] = logic.choose(length.arguments[0], *arms)
        else:
            done[length] = terms.symbol(0, LONGEST_STRING, terms.IMPRECISE)
    return done[length]
