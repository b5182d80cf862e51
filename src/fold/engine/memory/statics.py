"""Globals, functions and literals. Each becomes an object when it is first named."""

from collections.abc import Callable
from typing import Final, final

from fold.engine.memory import objects
from fold.engine.memory.contents import Cell, Cells, Contents, Filled, Presumed, Span, Text, Unknown
from fold.engine.memory.objects import MemoryObject, Objects
from fold.engine.symbolic import floats, terms
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir import instructions as ir
from fold.ir.program import Global, Program
from fold.ir.types import scalar

TYPE_NUMBER: Final = scalar("u32")  # of the exception in flight


@final
class Statics:
    __deletable__ = ("_provenance",)  # for mypyc

    def __init__(
        self,
        program: Program,
        table: Objects,
        presumptions: list[Term],
        provenance: Callable[[str], Provenance],
    ) -> None:
        self._program = program
        self._objects = table
        self._presumptions = presumptions
        self._provenance = provenance
        self.found: dict[object, MemoryObject] = {}
        self.have_changed = False  # on any path, also one that does not return
        # Stands for all that this function does not name: a state shows whether that has changed.
        self.world = table.create(objects.OWNED, "", None, Unknown(terms.UNKNOWN, {}))
        # Holds the address of the exception in flight, then the number of its `throw`.
        self.exception = table.create(objects.OWNED, "", None, Unknown(terms.UNKNOWN, {}))
        self.exception_type = plus(self.exception.base, scalar(program.pointer_type).size)

    def close(self) -> None:
        """Breaks the cycle with `Memory`."""
        del self._provenance

    def variables(self) -> list[MemoryObject]:
        """The globals that have been named so far, and that may change."""
        return [
            it for it in self.found.values() if it.kind == objects.GLOBAL and not it.is_constant
        ]

    def constant(self, value: ir.Constant) -> Term:
        if type(value) is ir.Integer:
            return constant(value.value)
        if type(value) is ir.GlobalAddress:
            return plus(self.global_object(value.symbol).base, value.offset)
        if type(value) is ir.FunctionAddress:
            return self._static(value.symbol, objects.FUNCTION, None, Text(b"")).base
        if type(value) is ir.StringAddress:
            size = constant(len(value.data))
            return self._static(value.data, objects.LITERAL, size, Text(value.data)).base
        if type(value) is ir.Real:
            return floats.number(value.value, scalar("f64"))
        return ZERO

    def _static(
        self, key: str | bytes, kind: str, size: Term | None, data: Contents
    ) -> MemoryObject:
        found = self.found.get(key)
        if found is None:
            found = self.found[key] = self._objects.create(kind, "", size, data)
            found.symbol = key if isinstance(key, str) else ""
        return found

    def global_object(self, symbol: str) -> MemoryObject:
        found = self.found.get(symbol)
        if found is not None:
            return found
        variable = self._program.globals.get(symbol)
        extent = constant(variable.size) if variable and variable.size > 0 else None
        found = self._static(symbol, objects.GLOBAL, extent, Text(b""))
        if variable is None:
            found.is_constant = True  # a virtual table
            return found
        found.name = variable.name
        found.is_constant = (
            variable.defined
            and not variable.volatile
            and (variable.constant or symbol not in self._program.facts.written_globals)
        )
        if found.is_constant:
            found.initial = self._initial_value(variable, found)
            if not (variable.constant or variable.internal):
                found.initial = Presumed(found.initial, found.base, self._presumptions)
        elif self.have_changed:
            found.initial = Unknown(terms.UNKNOWN, found.holds)
        else:
            found.initial = Unknown(terms.CALLER_MEMORY, found.holds, found.base)
        return found

    def _initial_value(self, variable: Global, obj: MemoryObject) -> Contents:
        never_set = self._provenance(f"`{variable.name}` is never given another value")
        contents: Contents = Filled(ZERO, source=never_set)
        for start, data in variable.texts:
            contents = Span(
                contents, constant(start), constant(start + len(data)), Text(data), constant(-start)
            )
        cells: dict[int, Cell] = {}
        for offset, kind, value in variable.cells:
            cells[offset] = scalar(kind), self.constant(value)
            if cells[offset][1].is_pointer:
                obj.holds[cells[offset][1]] = None
        return Cells(contents, cells) if cells else contents
