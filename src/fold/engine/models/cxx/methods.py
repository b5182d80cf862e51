"""What the models of the C++ library share."""

from collections.abc import Callable
from typing import Final, final

from fold.engine import events
from fold.engine.memory import objects
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.cxx.catalog import FUNCTION, STRING, VIEW, VIEWS
from fold.engine.models.cxx.obligations import Obligations, obligations_in, set_obligations
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term, constant
from fold.ir.program import TypeShape
from fold.ir.types import Scalar, scalar

NO_SHAPE: Final = TypeShape("", 1)
ARRAY_ITERATORS: Final = ("__gnu_cxx::__normal_iterator", "std::__wrap_iter")
SEQUENCE_ITERATORS: Final = (
    *ARRAY_ITERATORS,
    "std::_List_iterator",
    "std::_List_const_iterator",
    "std::_Deque_iterator",
)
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
        if self.name == "this" and call.call.members:  # the first member has its object's address
            self.name = call.call.members[first].rpartition(".")[2] or self.name
        self.shapes = declaration.parameter_shapes
        self.arguments = call.arguments[len(call.arguments) - len(self.shapes) :]
        self.owner = declaration.owner or NO_SHAPE
        self.element = next(iter(declaration.template_arguments), NO_SHAPE)
        self.size_kind = scalar(f"u{self.memory.pointer.bits}")

    def spelling(self, index: int) -> str:
        """Of a written argument."""
        return self.call.spelling(len(self.call.arguments) - len(self.arguments) + index)

    def takes(self, *names: str) -> bool:
        """Whether the first parameter is of one of these classes."""
        return bool(self.shapes) and self.shapes[0].name in names

    def reads_input(self, stream: Term) -> bool:
        objs = self.memory.objects_of(stream)
        return any(
            obj.name == "cin" or ("input stream", obj) in self.memory.journal.notes for obj in objs
        )

    def ask(self, about: Term | None = None) -> bool:
        """Whether this is the function's first look at an object that it did not make itself.

        After an insertion or an earlier look, the code may know what a look will give. A look
        for one key says nothing of another.
        """
        memory = self.memory
        earlier: list[Term | None] = []
        keys = [("asked", it) for it in (self.this, self.name) if it]  # a pointer may be reloaded
        for key in keys:
            earlier += memory.journal.notes.get(key, ())
        for key in keys:
            memory.journal.note(key, (*dict.fromkeys(earlier), about))
        is_first = not earlier or (about is not None and {None, about}.isdisjoint(earlier))
        return is_first and not any(obj.is_new for obj in memory.objects_of(self.this))

    @property
    def obligations(self) -> Obligations:
        return obligations_in(self.memory.journal)

    def oblige(self, obligations: Obligations) -> None:
        set_obligations(self.memory.journal, obligations)

    def is_moved(self, index: int) -> bool:
        """Whether a written argument may be changed."""
        access = self.call.declaration.access
        return access[len(access) - len(self.shapes) + index :][:1] == "w"

    def is_certain_failure(self, condition: Term) -> bool:
        """Whether the function's own call throws for sure, with no handler of its own."""
        memory = self.memory
        is_own = not (self.call.call.in_try or memory.position.frame.depth)
        return is_own and memory.state.path.decide(condition) is True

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

    def keep(self, place: Term, words: int) -> None:
        """Note the pointers to the function's own storage that the library now holds there."""
        memory = self.memory
        for index in range(words):
            at = arithmetic.plus(place, index * memory.pointer.size)
            word = memory.load(at, memory.pointer)
            if word.high and word.sources != terms.PARAMETER and at not in self.obligations.kept:
                self.oblige(self.obligations._replace(kept=(*self.obligations.kept, at)))

    def put(self, place: Term, shape: TypeShape, index: int) -> None:
        """Copy or move a written argument into storage that the library owns."""
        given, argument = self.shapes[index], self.arguments[index]
        if given.scalar and not given.by_reference:
            self._put_value(place, shape, argument, given)
        else:
            self.transfer(place, shape, argument, given, self.is_moved(index))

    def transfer(
        self, place: Term, shape: TypeShape, source: Term, given: TypeShape, is_moved: bool
    ) -> None:
        memory = self.memory
        if given.scalar and shape.scalar:
            self._put_value(place, shape, memory.load(source, scalar(given.scalar)), given)
        elif shape.scalar[:1] == "p" and not given.name:  # an array or a function
            memory.store(place, memory.pointer, source)
        elif (
            shape.name
            and (shape.name, shape.size) == (given.name, given.size)
            and (shape.name == FUNCTION or (shape.trivial and shape.parts == given.parts))
        ):
            memory.copy(place, source, constant(shape.size))
            if shape.name == FUNCTION or shape.name in VIEWS:
                self.keep(place, shape.size // memory.pointer.size - 1)
        elif (shape.name, given.name) == (VIEW, STRING):
            memory.copy(place, source, constant(shape.size))
            self.keep(place, 1)
        else:
            memory.havoc_range(place, constant(shape.size), terms.UNKNOWN)
            if is_moved or (shape.name, given.name) != (STRING, STRING):
                self.give_away([source])

    def _put_value(self, place: Term, shape: TypeShape, value: Term, given: TypeShape) -> None:
        memory, kinds = self.memory, {shape.scalar[:1], given.scalar[:1]}
        if kinds == {"p"} or shape.scalar == given.scalar:
            memory.store(place, scalar(shape.scalar), value)
            if shape.target_size == 1:
                self.keep(place, 1)
        elif kinds <= {"i", "u"}:
            kind = scalar(shape.scalar)
            number = logic.truth(value) if kind.bits == 1 else arithmetic.wrap(value, kind)
            memory.store(place, kind, number)
        else:
            memory.havoc_range(place, constant(shape.size), terms.UNKNOWN)
            self.give_away([value])

    def is_local(self, address: Term) -> bool:
        """Whether it is in a variable or a temporary of the function under analysis."""
        return any(
            obj.kind == objects.STACK and obj.provenance and not obj.provenance.site.frame.depth
            for obj in self.memory.objects_of(address)
        )

    def give_away(self, arguments: list[Term]) -> None:
        """Escape and havoc the arguments: an unseen constructor may keep, change or move them."""
        pointers = [argument for argument in arguments if argument.is_pointer]
        for pointer in pointers:
            self.memory.escape(pointer)
        self.memory.havoc(self.memory.reachable(pointers))


def only_asks(it: Method) -> bool:
    it.ask()
    return False


def swaps(it: Method) -> bool:
    """Of two objects whose state is in their first two words, as a method or as `std::swap`."""
    places = [it.this, *it.arguments][-2:]
    count = min(it.shapes[0].size // it.memory.pointer.size, 2)
    kinds = [it.memory.pointer, it.size_kind][:count]
    words = [[it.word(place, at, kind) for at, kind in enumerate(kinds)] for place in places]
    for place, values in zip(places, words[::-1], strict=True):
        for at, kind in enumerate(kinds):
            it.set_word(place, at, values[at], kind)
    return True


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
