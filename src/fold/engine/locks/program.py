"""Walks the functions that lock, callees first."""

from collections import defaultdict
from collections.abc import Container
from typing import Final, final

from fold.engine.locks import paths
from fold.engine.locks.paths import Paths
from fold.engine.locks.primitives import named_primitive
from fold.engine.locks.records import Locking
from fold.engine.locks.state import Lock
from fold.engine.locks.walk import Walk, primitive_of
from fold.ir import instructions as ir
from fold.ir.program import Program, users_of_members

SETS_OF_LOCKS: Final = "sets-of-locks"  # the limit that `too_complex` functions hit

_ATTRIBUTE_SETTERS: Final = ("pthread_mutexattr_settype", "mtx_init")


@final
class Locks:
    def __init__(self, program: Program, users: dict[str, set[str]]) -> None:
        self.program = program
        self.functions: dict[str, Locking] = {}
        self.too_complex: list[str] = []
        self.users = users
        self._paths = Paths()
        pointers = program.facts.pointers_called
        due = {it for name in pointers if named_primitive(name) for it in pointers[name]}
        for symbol, declaration in program.declarations.items():
            if primitive_of(program, symbol, declaration.name) is not None:
                due.update(self.users.get(symbol, ()))
        self._due = due
        self._walk_round()
        self.locking = list(self.functions)  # those that use a lock, or call one that does
        can_recurse = any(it in program.declarations for it in _ATTRIBUTE_SETTERS)
        self._recursive = {
            lock.family.rpartition("/")[2]
            for symbol, found in self.functions.items()
            for lock in found.recursive
            if can_recurse and (lock.family or not lock.address.is_portable)
        }

    def walk_due(self) -> None:
        """All that may hold a lock. In a cycle of calls, each round may find more."""
        while not self._due <= self.functions.keys():
            self._walk_round()

    def _walk_round(self) -> None:
        for symbol in self.program.needs if self._due else ():
            if symbol in self._due and self.of(symbol).matters_to_callers:
                self._due.update(self.users.get(symbol, ()))

    def of(self, symbol: str) -> Locking:
        if symbol not in self.functions:
            walk = Walk(self.program, self.program.functions[symbol], self._paths, self.functions)
            if not walk.run():
                self.too_complex.append(symbol)
                walk.found = Locking()
            self.functions[symbol] = walk.found
        return self.functions[symbol]

    def held_by_callers(self, among: Container[str]) -> dict[str, frozenset[str]]:
        """Per function, the families that some chain of calls through these holds."""
        held: dict[str, frozenset[str]] = defaultdict(frozenset)
        pending = [it for it in self.functions if it in among]
        while pending:
            symbol = pending.pop()
            for callee, own in self.of(symbol).calls.items():
                if not own | held[symbol] <= held[callee]:
                    held[callee] |= own | held[symbol]
                    pending += [callee] if callee in among else []
        return held

    def touching(self, slots: set[str]) -> list[str]:
        """The functions that may use these members or globals. Those that lock come first."""
        variables = slots | {it.rpartition("/")[0] for it in slots}
        found = {it for variable in variables for it in self.users.get(variable, ())}
        found.update(users_of_members(self.program, slots))
        found.update(self.functions)
        return list(
            dict.fromkeys([*self.locking, *(it for it in self.program.needs if it in found)])
        )

    def may_be_recursive(self, lock: Lock) -> bool:
        """By its attributes, or by an initializer other than the plain one, which is all zeros."""
        variable = self.program.globals.get(lock.family)
        if variable is not None and lock.address.kind == paths.GLOBAL and variable.cells:
            return any(
                type(value) is ir.Integer and value.value == 1 for _, _, value in variable.cells
            )
        is_unnamed = not lock.family or lock.address.kind == paths.LOAD
        return lock.family.rpartition("/")[2] in self._recursive or (
            is_unnamed and bool(self._recursive)
        )
