"""Which of a function's own tests can go only one way, whatever its callers and its build."""

import re
from typing import Final, NamedTuple, final

from fold.engine import limits
from fold.engine.proofs.history import Symbols
from fold.engine.proofs.walker import Walker, cases_of, number
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.rewriting import slice_for
from fold.engine.symbolic.solver import Solver
from fold.engine.symbolic.terms import TRUE, Term, constant
from fold.ir import instructions as ir
from fold.ir.program import ANY_MEMORY, Body, Declaration, Program
from fold.ir.types import scalar

_MOST_STEPS: Final = 60_000
_MOST_QUERIES: Final = 40
_WORD: Final = re.compile(r"\w+")
_ANY_SETTING: Final = scalar("i66")

Bounds = list[tuple[int, int]]  # of each argument of a call


class Decided(NamedTuple):
    """A test, or a `case`, of which one side is never taken."""

    at: int
    holds: bool
    block: int
    untaken: int
    causes: list[int]  # the places of the earlier tests that settle it


@final
class Decisions(Walker):
    """Finds the tests that always go one way, and the stores that change nothing.

    Tests in macros and asserts add no facts, and settings may have any value, since another build
    may differ.
    """

    def __init__(self, program: Program, body: Body, solver: Solver, calls: list[Bounds]) -> None:
        """Walk `body`: for the arguments that `calls` allow, or for all if there are none."""
        super().__init__(program, Symbols(), "forget", _MOST_STEPS)
        self.body = body
        self.decided: list[Decided] = []
        self.reached: set[int] = set()
        self.calls: list[tuple[str, Bounds]] = []
        self.idle_stores: list[int] = []  # places of assignments of the value that is there
        self._solver = solver
        self._queries_left = _MOST_QUERIES
        self._unsure = frozenset(body.unsure)
        self._tests: list[tuple[Term, int]] = []
        self._settings = 0  # their symbols
        self._watched = {  # kept up to date even where nothing reads them
            step.dest
            for step in body.instructions()
            if type(step) is ir.Copy and step.written == ir.ASSIGNMENT
            if step.source < 0 or step.source in body.variables
        }
        arguments = self.parameters(body)
        allowed = [logic.all_of(map(_within, arguments, bounds)) for bounds in calls]
        self.point.path = self.point.path.branch(logic.any_of(allowed or [TRUE])) or self.point.path
        self.run(body, arguments)

    def constant(self, body: Body, value: ir.Constant) -> Term:
        if type(value) is ir.Integer and value.is_setting:
            symbol = self.symbols.named(value, _ANY_SETTING)
            self._settings |= symbol.symbols
            return symbol
        made = super().constant(body, value)
        if type(value) is ir.SlotAddress:
            self.reader.escaped.add(made)  # a later iteration of a loop may have let it
        return made

    def value(self, operand: int, kind: str = "") -> Term:
        body = self.body
        if self._unsure and operand in body.variables and body.names[operand] in self._unsure:
            return self.symbols.fresh(number(body.variables[operand]))
        return super().value(operand, kind)

    def load(self, load: ir.Load, address: Term) -> Term:
        words = _WORD.findall(self.body.names[load.dest]) if self._unsure else []
        if not self._unsure.isdisjoint([ANY_MEMORY, *words]):
            return self.symbols.fresh(number(load.type))
        return super().load(load, address)

    def compare(self, step: ir.Compare) -> Term:
        """The condition of a comparison. A test for equality uses a setting's present value.

        A build may change what named constants are, but they stay different.
        """
        named = self.body.constant_of(step.right)
        if type(named) is ir.Integer and named.is_setting and step.operator in ("eq", "ne"):
            left = self.value(step.left)
            fits = left.low <= named.value <= left.high and left.low != left.high
            if fits and not left.symbols & self._settings:
                return logic.compare(step.operator, left, constant(named.value))
        return super().compare(step)

    def live(self, block: int) -> list[int]:
        return sorted(self._watched.union(super().live(block)))

    def enter(self, block: int) -> None:
        self.reached.add(block)
        for register in () if block else sorted(self._watched):
            self.assign(register, self.symbols.fresh(number(self.body.variables[register])))

    def step(self, step: ir.Instruction) -> None:
        if type(step) is ir.Copy and step.written == ir.ASSIGNMENT and step.dest in self._watched:
            kind = self.body.variables[step.dest]
            self._note_if_idle(self.value(step.dest), self.value(step.source, kind))
        elif type(step) is ir.Store and assigns_member(step) and ANY_MEMORY not in self._unsure:
            old = self.read(plus(self.value(step.address), step.offset), number(step.type))
            self._note_if_idle(old, self.value(step.value, step.type))
        super().step(step)

    def _note_if_idle(self, old: Term, new: Term) -> None:
        if self.point.path.decide(logic.equal(old, new)):
            self.idle_stores.append(self.at)

    def call(
        self, call: ir.Call, symbol: str, declaration: Declaration, arguments: list[Term]
    ) -> Term:
        self.calls.append((symbol, [self.point.path.bounds(value) for value in arguments]))
        return super().call(call, symbol, declaration, arguments)

    def branch(self, branch: ir.Branch, condition: Term) -> None:
        if not branch.written:
            super().branch(branch, self.coin())
            return
        for holds, untaken in ((False, branch.if_true), (True, branch.if_false)):
            if self._is_ruled_out(logic.negate(condition) if holds else condition):
                self._note(condition, holds, untaken)
                self.active.send(branch.if_true if holds else branch.if_false, self.point)
                return
        self._tests.append((condition, self.at))
        super().branch(branch, condition)

    def switch(self, switch: ir.Switch, value: Term) -> None:
        """Follow each case, and note those that the subject's own values rule out.

        Labels may be settings, so nothing else rules one out.
        """
        cases = cases_of(switch, value)
        for target, condition in cases.items() if switch.written else ():
            if self.point.path.decide(condition) is False and target != switch.default:
                self._note(condition, False, target)
        for target, condition in cases.items():
            self._tests.append((condition, self.at))
            self.divert(condition if switch.written else self.coin(), target)
        self.active.send(switch.default, self.point)

    def _note(self, condition: Term, holds: bool, untaken: int) -> None:
        known = logic.all_of(self.point.path.literals()).symbols & condition.symbols
        causes = [at for test, at in self._tests if test.symbols & known and self._is_known(test)]
        self.decided.append(Decided(self.at, holds, self.active.block, untaken, causes))

    def _is_known(self, test: Term) -> bool:
        return self.point.path.decide(test) is not None

    def _is_ruled_out(self, condition: Term) -> bool:
        path = self.point.path
        if path.branch(condition) is None:
            return True
        if (
            condition is TRUE
            or limits.DECISION_DEPTH.is_passed_by(condition.depth)
            or not self._queries_left
        ):
            return False
        related = [it for it in path.literals() if limits.DECISION_DEPTH.allows(it.depth)]
        context = slice_for(related, [condition])
        if not context and _is_plain(condition):
            return False
        asked = self._solver.counts["queries"]
        is_impossible = self._solver.solve([condition, *context]).impossible
        self._queries_left -= self._solver.counts["queries"] - asked
        return is_impossible


def assigns_member(store: ir.Store) -> bool:
    """Whether the function's own text assigns a member through a pointer here."""
    is_plain = store.written == ir.ASSIGNMENT and not store.volatile
    return is_plain and bool(store.field) and store.address >= 0


def _within(value: Term, bounds: tuple[int, int]) -> Term:
    low, high = constant(bounds[0]), constant(bounds[1])
    return logic.both(logic.at_most(low, value), logic.at_most(value, high))


def _is_plain(condition: Term) -> bool:
    """Whether it compares sums of symbols. Intervals decide those without the solver."""
    relation = logic.relation_of(condition)
    subject = relation.arguments[0]
    parts = subject.arguments if subject.op == terms.SUM else (subject,)
    return relation.op != terms.AND and all(part.op == terms.SYMBOL for part in parts)
