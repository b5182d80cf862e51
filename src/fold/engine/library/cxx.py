"""What the models of the C++ library share."""

from collections.abc import Callable
from typing import Final, final

from fold.engine import arithmetic, events, terms
from fold.engine.library.call import Invocation, Model
from fold.engine.library.unknown import call_unknown
from fold.engine.terms import Term, constant
from fold.ir.program import TypeShape
from fold.ir.types import Scalar, scalar

NO_SHAPE: Final = TypeShape("", 1)


@final
class Method:
    """A call with the hidden arguments told apart from the written ones."""

    def __init__(self, call: Invocation) -> None:
        declaration = call.declaration
        self.call = call
        self.machine = call.machine
        first = int(declaration.returns_aggregate)
        self.result_place = call[0]
        self.this = call[first]
        self.name = call.spelling(first)
        self.shapes = declaration.parameter_shapes
        self.arguments = call.arguments[len(call.arguments) - len(self.shapes) :]
        self.owner = declaration.owner or NO_SHAPE
        self.element = next(iter(declaration.template_arguments), NO_SHAPE)
        self.size_kind = scalar(f"u{self.machine.pointer.bits}")

    def takes(self, *names: str) -> bool:
        """Whether the first parameter is of one of these classes."""
        return bool(self.shapes) and self.shapes[0].name in names

    def reads_input(self, stream: Term) -> bool:
        owners = self.machine.owners(stream)
        return any(owner.name == "cin" or owner in self.machine.input_streams for owner in owners)

    def word(self, base: Term, index: int, kind: Scalar | None = None) -> Term:
        """The models keep their state in the first words of the library's object."""
        machine = self.machine
        kind = kind or machine.pointer
        place = arithmetic.plus(base, index * machine.pointer.size)
        machine.access(place, constant(kind.size), self.name, events.BIND)
        value = machine.load(place, kind)
        return self.call.unknown_result(terms.IMPRECISE) if value.origin & terms.GARBAGE else value

    def set_word(self, base: Term, index: int, value: Term, kind: Scalar | None = None) -> None:
        place = arithmetic.plus(base, index * self.machine.pointer.size)
        self.machine.store(place, kind or self.machine.pointer, value)

    def scalar_argument(self, index: int) -> Term:
        """Whether it is passed by value or by reference."""
        argument, shape = self.arguments[index], self.shapes[index]
        return self.machine.load(argument, scalar(shape.scalar)) if shape.by_reference else argument

    def put(self, place: Term, shape: TypeShape, index: int) -> None:
        """Copy or move a written argument into storage that the library owns."""
        machine, given = self.machine, self.shapes[index]
        if shape.scalar and given.scalar[:1] == shape.scalar[:1]:
            kind = scalar(shape.scalar)
            value = self.scalar_argument(index)
            machine.store(place, kind, value if kind.is_pointer else arithmetic.wrap(value, kind))
        elif shape.trivial and shape.name and given.name == shape.name:
            machine.copy(place, self.arguments[index], constant(shape.size))
        else:
            machine.scramble(place, constant(shape.size), terms.UNKNOWN)
            self.give_away(self.arguments[index:])

    def give_away(self, arguments: list[Term]) -> None:
        """A constructor that is not seen may keep, change or move from these."""
        pointers = [argument for argument in arguments if argument.is_pointer]
        for pointer in pointers:
            self.machine.escape(pointer)
        self.machine.havoc(self.machine.reachable(pointers))


MethodModel = Callable[[Method], Term | bool | None]


def rows(classes: str, methods: dict[str, MethodModel]) -> dict[str, Model]:
    """`$` stands for the class's own name. A model returns False for an overload it lacks."""

    def adapt(model: MethodModel) -> Model:
        def effect(call: Invocation) -> None:
            outcome = model(Method(call))
            if outcome is False:
                call_unknown(call)
            elif isinstance(outcome, Term):
                call.result = outcome

        return effect

    return {
        f"{owner}::{name.replace('$', owner.rpartition('::')[2])}": adapt(model)
        for owner in classes.split()
        for names, model in methods.items()
        for name in names.split(", ")
    }
