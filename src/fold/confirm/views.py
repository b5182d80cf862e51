"""What the code takes a pointer for, where its type does not say."""

from collections import defaultdict
from functools import cached_property
from typing import final

from fold.engine.facts.values import MEMBER, Value, Values, parameter_slot, result_slot
from fold.frontends.clang.signatures import Declarations, Shape
from fold.ir import instructions as ir
from fold.ir.cfg import closure
from fold.ir.program import Function, Program


@final
class Views:
    """Members and parameters go by their slots."""

    def __init__(self, functions: list[Function], program: Program, unit: Declarations) -> None:
        self._values = [Values(it, program) for it in functions]
        self._program = program
        self._unit = unit
        self._kept: dict[str, set[str]] = {}

    def record_behind(self, slot: str) -> Shape | None:
        """The largest of the records whose members are used through it, as after a cast."""
        named = {name for it in closure([slot], self._flows) for name in self._uses.get(it, ())}
        shapes = filter(None, map(self._unit.record_named, sorted(named)))
        return max(shapes, key=lambda it: it.size, default=None)

    @cached_property
    def _uses(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = defaultdict(set)
        for values in self._values:
            accesses = [(it.parts[0], it.slot) for it in values.loads]
            accesses += [(it.address, it.step.field) for it in values.writes]
            for address, member in accesses:
                if address.slot and member:
                    found[address.slot].add(member.rpartition(".")[0])
        return found

    @cached_property
    def _flows(self) -> dict[str, list[str]]:
        """Per slot, those that get its value."""
        found: dict[str, list[str]] = defaultdict(list)
        for values in self._values:
            for call in (it for it in values.calls if it.has_body):
                for index, argument in enumerate(call.arguments):
                    found[argument.slot].append(parameter_slot(call.symbol, index))
            for _, result in values.returns:
                found[result.slot].append(result_slot(values.function.symbol))
        found.pop("", None)
        return found

    def kept_by_methods(self, owner: str) -> set[str]:
        """The members that a class writes once it is made. They may have to agree with others."""
        if owner not in self._kept:
            constructor = f"{owner}::{owner.partition('<')[0].rpartition('::')[2]}"
            self._kept[owner] = {
                step.field
                for symbol, head in self._program.heads.items()
                if head.name.startswith(f"{owner}::") and head.name != constructor
                for step in self._program.functions[symbol].body.instructions()
                if type(step) is ir.Store
            }
        return self._kept[owner]

    @cached_property
    def back_pointers(self) -> set[str]:
        """The members that the code compares with an object from which it has reached them."""
        return {
            one.slot
            for values in self._values
            for step, *sides in values.comparisons
            for one, other in (sides, sides[::-1])
            if step.operator in ("eq", "ne") and _is_reached_from(one, other)
        }


def _is_reached_from(value: Value, holder: Value) -> bool:
    return value.kind == MEMBER and (
        value.parts[0] is holder or _is_reached_from(value.parts[0], holder)
    )
