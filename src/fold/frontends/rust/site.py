"""One call in MIR, as the functions that lower it see it."""

from collections.abc import Callable
from typing import final

from fold.frontends.rust import mir
from fold.frontends.rust.types import kind_of, parse_callee
from fold.frontends.rust.values import Typed, Value, Values


def result_kind(kind: str) -> str:
    return "" if kind in ("()", "!") else kind_of(kind)


@final
class Site:
    def __init__(
        self, values: Values, call: mir.Statement, is_guarded: bool, is_written: bool
    ) -> None:
        self.values = values
        self.code = values.code
        self.callee = parse_callee(call.text)
        self.operands = call.operands
        self.types = [values.type_of(operand) for operand in call.operands]
        self.result = values.place_type(call.place) if call.place else "()"
        self.local = call.place.local if call.place else 0  # that takes the result
        self.is_guarded = is_guarded  # unwinding from here runs a guard's destructor
        self.is_written = is_written
        self.name = self.callee.method
        self._evaluated: dict[int, Value] = {}

    def value(self, index: int, expected: str = "") -> Value:
        if index not in self._evaluated:
            self.types[index] = self.types[index] or expected
            self._evaluated[index] = self.values.value(self.operands[index], expected)
        return self._evaluated[index]

    def __getitem__(self, index: int) -> int:
        return self.typed(index)[0]

    def typed(self, index: int, expected: str = "") -> Typed:
        whole = self._evaluated[index] = self.values.whole(self.value(index, expected))
        return whole, kind_of(self.types[index])

    def number(self, index: int) -> int:
        return self.typed(index, "usize")[0]

    def all(self) -> list[Typed]:
        return [self.typed(index) for index in range(len(self.operands))]

    def view(self, index: int) -> Value | None:
        return self.values.as_view(self.value(index), self.types[index])

    def model(self, model: str, result: str, *arguments: Typed) -> int:
        return self.values.model(model, result, *arguments, name=self.name)

    @property
    def nothing(self) -> int:
        return self.code.integer(1)


# It gives the call's value, or None to leave the call to the model of unknown code.
Expansion = Callable[[Site], Value | None]


def rows(table: dict[str, Expansion]) -> dict[str, Expansion]:
    """A row may name several functions, as in `Vec|String::len`."""
    found = {}
    for names, expansion in table.items():
        for name in names.split():
            owners, _, methods = name.partition("::")
            for owner in owners.split("|"):
                found.update({f"{owner}::{method}": expansion for method in methods.split("|")})
    return found
