"""What rules may ask about one function. Each answer is worked out once, when it is first asked."""

from typing import Protocol, final

from msgspec import Struct

from fold.engine.proofs.decisions import Decisions
from fold.engine.proofs.objects import Objects
from fold.engine.symbolic.solver import Solver
from fold.ir import instructions as ir
from fold.ir.program import Declaration, Function, Program


class LocalResult(Struct, array_like=True, frozen=True):
    """What a rule keeps of one function. Places are relative to it."""

    at: int
    message: str
    subject: str = ""
    steps: tuple[tuple[int, str], ...] = ()
    numbers: tuple[int, ...] = ()


@final
class Queries:
    def __init__(
        self, program: Program, function: Function, solver: Solver, selected: tuple[str, ...]
    ) -> None:
        self.program = program
        self.function = function
        self.body = function.body
        self.selected = selected
        self._solver = solver
        self._decisions: Decisions | None = None
        self._objects: Objects | None = None

    def decisions(self) -> Decisions:
        if self._decisions is None:
            self._decisions = Decisions(self.program, self.body, self._solver, [])
        return self._decisions

    def objects(self) -> Objects:
        if self._objects is None:
            self._objects = Objects(self.program, self.body, self._solver)
        return self._objects

    def calls(self) -> list[tuple[ir.Call, str, Declaration]]:
        """The direct calls, each with its callee's symbol and declaration."""
        known = self.program.declarations
        calls = self.body.direct_calls()
        return [(call, symbol, known.get(symbol) or Declaration(symbol)) for call, symbol in calls]


class QueryRule(Protocol):
    """A rule that studies functions one at a time."""

    name: str

    def results(self, queries: Queries) -> list[LocalResult]: ...
