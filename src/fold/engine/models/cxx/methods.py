"""What the models of the C++ library share."""

from collections.abc import Callable
from typing import Final, final

from fold.engine import events
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import arithmetic, terms
from fold.engine.symbolic.terms import Term, constant
from fold.ir.program import TypeShape
from fold.ir.types import Scalar, scalar

NO_SHAPE: Final = TypeShape("", 1)
SEARCHED: Final = "searched"  # notes whether an iterator is a match, until it is compared
ARRAY_ITERATORS: Final = ("__gnu_cxx::__normal_iterator", "std::__wrap_iter")
NODE_ITERATORS: Final = (
    "std::_Rb_tree_iterator",
    "std::_Rb_tree_const_iterator",
    "std::__detail::_Node_iterator",
    "std::__detail::_Node_const_iterator",
    "std::__detail::_Node_iterator_base",
    "std::__map_iterator",
    "std::__map_const_iterator",
    "std::__tree_const_iterator",
    "std::__hash_map_iterator",
    "std::__hash_map_const_iterator",
    "std::__hash_const_iterator",
)


@final
class Method:
    """A call with the hidden arguments told apart from the written ones."""

    def __init__(self, call: CallContext) -> None:
        declaration = call.declaration
        self.call = call
        self.memory = call.memory
        first = int(declaration.returns_aggregate)
        self.result_place = call[0]
        self.this = call[first]
        self.name = call.spelling(first)
        self.shapes = declaration.parameter_shapes
        self.arguments = call.arguments[len(call.arguments) - len(self.shapes) :]
        self.owner = declaration.owner or NO_SHAPE
        self.element = next(iter(declaration.template_arguments), NO_SHAPE)
        self.size_kind = scalar(f"u{self.memory.pointer.bits}")

    def takes(self, *names: str) -> bool:
        """Whether the first parameter is of one of these classes."""
        return bool(self.shapes) and self.shapes[0].name in names

    def reads_input(self, stream: Term) -> bool:
        objs = self.memory.objects_of(stream)
        return any(
            obj.name == "cin" or ("input stream", obj) in self.memory.journal.notes for obj in objs
        )

    def ask(self) -> bool:
        """Whether this is the function's first look at an object that it did not make itself.

        After an insertion or an earlier look, the code may know what a look will give.
        """
        memory, key = self.memory, ("asked", self.this)
        is_first = key not in memory.journal.notes
        memory.journal.note(key)
        return is_first and not any(obj.is_new for obj in memory.objects_of(self.this))

    def word(self, base: Term, index: int, kind: Scalar | None = None) -> Term:
        """The word at `index` of a library object, where the models keep their state."""
        memory = self.memory
        kind = kind or memory.pointer
        place = arithmetic.plus(base, index * memory.pointer.size)
        memory.access(place, constant(kind.size), self.name, events.BIND)
        value = memory.load(place, kind)
        return (
            self.call.unknown_result(terms.IMPRECISE)
            if value.sources & terms.UNINITIALIZED
            else value
        )

    def set_word(self, base: Term, index: int, value: Term, kind: Scalar | None = None) -> None:
        place = arithmetic.plus(base, index * self.memory.pointer.size)
        self.memory.store(place, kind or self.memory.pointer, value)

    def scalar_argument(self, index: int) -> Term:
        """The value of an argument, loaded if it is passed by reference."""
        argument, shape = self.arguments[index], self.shapes[index]
        return self.memory.load(argument, scalar(shape.scalar)) if shape.by_reference else argument

    def put(self, place: Term, shape: TypeShape, index: int) -> None:
        """Copy or move a written argument into storage that the library owns."""
        memory, given = self.memory, self.shapes[index]
        if shape.scalar and given.scalar[:1] == shape.scalar[:1]:
            kind = scalar(shape.scalar)
            value = self.scalar_argument(index)
            memory.store(place, kind, value if kind.is_pointer else arithmetic.wrap(value, kind))
        elif shape.trivial and shape.name and given.name == shape.name:
            memory.copy(place, self.arguments[index], constant(shape.size))
        else:
            memory.havoc_range(place, constant(shape.size), terms.UNKNOWN)
            self.give_away(self.arguments[index:])

    def give_away(self, arguments: list[Term]) -> None:
        """Escape and havoc the arguments: an unseen constructor may keep, change or move them."""
        pointers = [argument for argument in arguments if argument.is_pointer]
        for pointer in pointers:
            self.memory.escape(pointer)
        self.memory.havoc(self.memory.reachable(pointers))


def only_asks(it: Method) -> bool:
    it.ask()
    return False


MethodModel = Callable[[Method], Term | bool | None]


def rows(classes: str, methods: dict[str, MethodModel]) -> dict[str, CallModel]:
    """The model of each method of each class, by qualified name.

    `$` stands for the class's own name. A model returns False for an overload it lacks.
    """

    def adapt(model: MethodModel) -> CallModel:
        def effect(call: CallContext) -> None:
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
