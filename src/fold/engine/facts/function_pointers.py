"""The functions that are stored in each member and global, and the overriders of each method."""

from collections import defaultdict
from typing import Final, final

from fold.engine.facts.evidence import PointerEvidence, add_up
from fold.ir import instructions as ir
from fold.ir.cfg import post_order
from fold.ir.program import Function, Program
from fold.model.text import words

_ALLOCATORS: Final = words("malloc calloc realloc free strdup")
_LONGEST_WRAPPER: Final = 30  # instructions
_UNKNOWN: Final = ""


@final
class FunctionPointers:
    def __init__(self, program: Program, seen: PointerEvidence) -> None:
        self.program = program
        self._seen = seen

    def scan(self, function: Function, instructions: list[ir.Instruction]) -> None:
        body = function.body
        sources: dict[int, list[int]] = defaultdict(list)
        members: dict[int, str] = {}
        for step in instructions:
            if type(step) is ir.Copy:
                sources[step.dest].append(step.source)
            elif type(step) is ir.Load and step.type[0] == "p":
                members[step.dest] = step.field or body.global_named(step.address)
        for step in instructions:
            if type(step) is ir.Store and step.type[0] == "p":
                member = step.field or body.global_named(step.address)
                for operand in post_order([step.value], lambda held: sources.get(held, ())):
                    if operand not in sources and (operand >= 0 or body.function_named(operand)):
                        self._seen.stored[member].add(body.function_named(operand))
            elif type(step) is ir.Call:
                callee = body.function_named(step.callee)
                self._seen.called.add(callee)
                self._seen.members_called[function.symbol].add(members.get(step.callee, ""))
                if not callee:
                    self._seen.pointers_called[body.name_of(step.callee)].append(function.symbol)
                if step.virtual:
                    self._seen.virtual_calls[function.symbol].add(callee)

    def _listed(self) -> dict[str, set[str]]:
        """Per member or global, the functions that initializers put there."""
        found: dict[str, set[str]] = defaultdict(set)
        for variable in self.program.globals.values():
            for offset, _, value in variable.cells:
                if type(value) is ir.FunctionAddress:
                    found[variable.fields.get(offset, variable.symbol)].add(value.symbol)
        return found

    def targets(self) -> dict[str, str]:
        """Per member or global, the one function that is stored there."""
        found = {}
        for member, functions in add_up(self._listed(), self._seen.stored).items():
            known = functions - {_UNKNOWN}
            # A hook that users may replace still allocates and frees like its default.
            if member and len(known) == 1 and (known == functions or self._manages_memory(*known)):
                found[member] = known.pop()
        return found

    def in_tables(self) -> set[str]:
        """Those that share a member of a table with others: one caller dispatches to all."""
        return {
            it for functions in self._listed().values() if len(functions) > 1 for it in functions
        }

    def _manages_memory(self, symbol: str) -> bool:
        function = self.program.functions.get(symbol)
        if function is None:
            return symbol in _ALLOCATORS
        body = function.body
        named = {value.symbol for value in body.constants if type(value) is ir.FunctionAddress}
        size = len(body.instructions())
        return size <= _LONGEST_WRAPPER and bool(named & _ALLOCATORS)


def overriders_in(program: Program) -> dict[str, list[str]]:
    overriders: dict[str, set[str]] = defaultdict(set)
    for table in program.tables.values():
        for method, (target, _) in table.methods.items():
            overriders[method].add(target)
    return {method: sorted(targets) for method, targets in overriders.items()}
