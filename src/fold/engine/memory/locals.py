"""The storage of one running function."""

from typing import final

from fold.engine.memory import objects
from fold.engine.memory.contents import Unknown
from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.store import Memory
from fold.engine.symbolic import terms
from fold.engine.symbolic.terms import Term
from fold.ir import instructions as ir
from fold.ir.program import Body


@final
class Locals:
    def __init__(self, memory: Memory, body: Body, variadic: list[tuple[Term, str]]) -> None:
        self.body = body
        self.variadic = variadic  # the arguments past its parameters, with their types
        self.slots: list[MemoryObject] = []
        self.members: dict[int, str] = {}  # per register, the member or global it was loaded from
        self.compared: tuple[ir.Compare, Term, Term] | None = None  # the last comparison
        self.character: tuple[Term, Term] | None = None  # the last that a loop read, and where
        self._memory = memory

    def allocate(self, name: str, size: Term) -> MemoryObject:
        """Storage that ends with the function."""
        created = self._memory.allocate(objects.STACK, name, size, "")
        created.initial = Unknown(terms.UNKNOWN, created.holds)  # outside its lifetime
        self.slots.append(created)
        return created

    def name(self, operand: int) -> str:
        return self.body.names[operand] if operand >= 0 else self.body.name_of(operand)

    def symbol(self, operand: int) -> str:
        return self.body.global_named(operand) or self.body.function_named(operand)
