"""Models of containers, strings and views.

Each is two words, a pointer to its elements and their number, whatever the library really
keeps there. Sequences are laid out as arrays, and a map with integer keys as a sparse array.
"""

from typing import Final

from fold.engine import events
from fold.engine.memory import objects, resources, taint
from fold.engine.memory.contents import LONGEST_STRING, Contents, Filled, Unknown, fresh
from fold.engine.memory.objects import MemoryObject
from fold.engine.models.call import CallModel
from fold.engine.models.cxx import iterators
from fold.engine.models.cxx.catalog import (
    ADAPTER,
    CONTAINER,
    MAP,
    SEQUENCE,
    STRING,
    TEXT,
    VIEW,
    VIEWS,
    family,
    modelled_as,
)
from fold.engine.models.cxx.methods import ARRAY_ITERATORS, Method, MethodModel, rows, swaps
from fold.engine.models.cxx.obligations import Owned
from fold.engine.models.cxx.pointers import SHARED, UNIQUE
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.arithmetic import add, plus, scale
from fold.engine.symbolic.terms import ONE, ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir.program import TypeShape
from fold.ir.types import unsigned_of_size

_LONGEST_LITERAL: Final = 1 << 12
_LIST: Final = "std::initializer_list"
_ALLOCATOR: Final = "std::allocator"
_LONGEST: Final = 1 << 40


def _data(it: Method, base: Term | None = None) -> Term:
    data = it.word(base or it.this, 0)
    for obj in it.memory.objects_of(data) if it.owner.name == STRING else ():
        obj.is_terminated = True
    if data.sources == terms.CALLER_MEMORY and base is None and family(it.owner.name):
        _note_copy(it, data)
    return data


def _note_copy(it: Method, data: Term) -> None:
    """The elements of a parameter that is passed by value end with the call."""
    memory, known = it.memory, it.obligations
    declared = memory.position.root.body.parameters
    for value, parameter in zip(memory.parameters, declared, strict=True):
        is_new = value is it.this and all(copy.place is not value for copy in known.copies)
        if is_new and parameter.role == "aggregate":
            source = memory.provenance(f"`{parameter.name}` is a copy, which ends with the call")
            it.oblige(known._replace(copies=(*known.copies, Owned(value, data, source))))


def _size(it: Method, base: Term | None = None) -> Term:
    size = it.word(base or it.this, 1, it.size_kind)
    it.memory.assume(logic.at_most(size, constant(_LONGEST)))
    return size


def _set(it: Method, data: Term, size: Term, base: Term | None = None) -> None:
    it.set_word(base or it.this, 0, data)
    it.set_word(base or it.this, 1, size, it.size_kind)


def _is_modelled(it: Method) -> bool:
    is_bits = it.owner.name == "std::vector" and it.element.scalar == "u1"
    return it.element.size > 0 and not is_bits and it.owner.size >= 2 * it.memory.pointer.size


def _contents(it: Method) -> str:
    result = it.call.declaration.result_shape
    return "characters" if STRING in (it.owner.name, result and result.name) else "elements"


def _new_storage(it: Method, contents: Contents | None = None) -> MemoryObject:
    storage = it.memory.allocate(
        objects.OWNED, it.name, None, f"its {_contents(it)} are stored here"
    )
    storage.initial = contents or Unknown(terms.UNKNOWN, storage.holds)
    storage.family = CONTAINER
    return storage


def _zeros(it: Method, shape: TypeShape) -> Contents | None:
    if shape.scalar[:1] == "p" or shape.name == UNIQUE or shape.name in SHARED:
        return Filled(ZERO, source=it.memory.provenance("its elements start as null"))
    return Filled(ZERO) if shape.scalar else None


def _fill_from(it: Method, data: Term, size: Term) -> None:
    storage = _new_storage(it, Filled(ZERO) if it.owner.name == STRING else None)
    if it.element.trivial:
        it.memory.copy(storage.base, data, scale(size, it.element.size))
    else:
        it.give_away([data])
    _set(it, storage.base, size)


def _characters(it: Method) -> tuple[Term, Term] | None:
    """The text that a method of a string or view is given."""
    shapes = [shape for shape in it.shapes if shape.name != _ALLOCATOR]
    if len(shapes) == 1 and shapes[0].name in (STRING, VIEW):
        data = _data(it, it.arguments[0])
        if shapes[0].name == VIEW:
            it.call.emit(events.ACCESS, (data, ZERO), it.spelling(0), events.PASS, it.call.name)
        return data, _size(it, it.arguments[0])
    if not shapes or shapes[0].scalar[:1] != "p" or shapes[0].by_reference:
        return None
    call = it.call
    index = len(call.arguments) - len(it.arguments)
    call.width = it.element.size
    if len(shapes) == 1:
        return it.arguments[0], call.characters_of(call.string(index))
    if len(shapes) == 2 and shapes[1].scalar[:1] == "u":
        call.touch(index, call.bytes_of(it.arguments[1]), events.READ)
        return it.arguments[0], it.arguments[1]
    return None


def _range(it: Method, shapes: list[TypeShape]) -> tuple[Term, Term] | None:
    """The start and number of the elements between two iterators, if they are like its own."""
    size = it.element.size
    if len(shapes) != 2 or not it.takes(*ARRAY_ITERATORS) or shapes[0].target_size != size:
        return None
    first, last = it.word(it.arguments[0], 0), it.word(it.arguments[1], 0)
    distance = it.memory.settled(arithmetic.subtract(last, first))
    kinds = shapes[0].target_scalar, it.element.scalar
    is_copy = all(kind[:1] in ("i", "u") for kind in kinds) and kinds[0][1:] == kinds[1][1:]
    is_known = distance.op == terms.CONSTANT and is_copy
    return (first, constant(distance.value // size)) if is_known else None


def _construct(it: Method) -> bool:
    shapes = [shape for shape in it.shapes if shape.name != _ALLOCATOR]
    if not shapes:
        _set(it, _new_storage(it, Filled(ZERO) if it.element.scalar else None).base, ZERO)
    elif len(shapes) == 1 and it.takes(it.owner.name) and it.call.declaration.access[-1] == "w":
        source = it.arguments[0]
        _set(it, _data(it, source), _size(it, source))
        _set(it, _new_storage(it).base, terms.symbol(0, _LONGEST, terms.UNKNOWN), source)
    elif len(shapes) == 1 and it.takes(it.owner.name, _LIST):
        _fill_from(it, _data(it, it.arguments[0]), _size(it, it.arguments[0]))
    elif shapes[0].scalar == it.size_kind.name and len(shapes) <= 2:
        contents = _zeros(it, it.element)
        if len(shapes) == 2:
            is_number = it.element.scalar[:1] in ("i", "u") and bool(shapes[1].scalar)
            contents = Filled(it.scalar_argument(1), it.element.size) if is_number else None
            it.give_away([] if is_number else it.arguments[1:2])
        it.call.emit(events.SIZE, (it.arguments[0],), "", "", it.call.name)
        storage = _new_storage(it, contents)
        _set(it, storage.base, it.arguments[0])
        if it.owner.name == STRING:
            _terminate(it)
    elif (elements := _range(it, shapes)) is not None:
        _fill_from(it, *elements)
    elif it.owner.name == STRING and (text := _characters(it)) is not None:
        _fill_from(it, *text)
    else:
        return False
    return True


def _release_storage(it: Method, data: Term, why: str) -> None:
    memory = it.memory
    for condition, obj, _, _ in memory.targets(data):
        if obj is not None and (obj.family == CONTAINER or obj.kind == objects.FOREIGN):
            if not it.element.trivial:
                for held in obj.holds:
                    memory.escape(held)
            resources.release(memory, obj, memory.provenance(why, detail=CONTAINER), condition)


def _destroy(it: Method) -> None:
    subject = f"`{it.name}`" if it.name else "the temporary"
    memory, data = it.memory, _data(it)
    _release_storage(it, data, f"{subject} is destroyed, and its {_contents(it)} with it")
    if it.is_local(it.this):
        known = it.obligations
        it.oblige(known._replace(ended=(*known.ended, *memory.objects_of(data))))


def _assign(it: Method) -> Term | bool:
    _vacate(it, it.memory.load(it.this, it.memory.pointer))
    return _construct(it) and it.this


def _element(it: Method, index: Term, is_checked: bool = False) -> Term:
    memory, size = it.memory, _size(it)
    highest = plus(size, -(it.owner.name != STRING or is_checked))
    if is_checked and not it.is_certain_failure(logic.less(highest, index)):
        it.call.may_throw()
        memory.assume(logic.at_most(index, highest))
    else:
        memory.events.emit(events.INDEX, (index, highest), it.name)
    if not index.high and it.owner.name == "std::vector":
        _raw_data(it)  # as in `memcpy(&bytes[0], …)`
    return add(_data(it), arithmetic.as_offset(index, memory.pointer.bits), it.element.size)


def _end_element(it: Method, is_last: bool) -> Term:
    size = _size(it)
    it.memory.events.emit(events.INDEX, (ZERO, plus(size, -1)), it.name)
    return add(_data(it), plus(size, -1) if is_last else ZERO, it.element.size)


def _raw_data(it: Method) -> Term:
    """The result of `data()`. Its extent is measured at each use, since the vector may grow."""
    memory, data = it.memory, _data(it)

    def measure() -> Term | None:
        if data.info.is_reserved or memory.load(it.this, memory.pointer) is not data:
            return None
        size = memory.load(plus(it.this, memory.pointer.size), it.size_kind)
        return scale(arithmetic.unwrapped(size, memory.pointer.bits), it.element.size)

    if data.op == terms.SYMBOL and data.sources == terms.ADDRESS:
        data.info.measure = measure
    return data


def _reserve(it: Method) -> None:
    for obj in it.memory.objects_of(_data(it)):
        obj.is_reserved = True


def _iterator(it: Method, is_end: bool) -> Term:
    data = _raw_data(it) if it.owner.name == "std::vector" else _data(it)
    pointer = add(data, _size(it), it.element.size) if is_end else data
    iterators.note_range(it, data)
    if it.call.declaration.returns_aggregate:
        it.set_word(it.result_place, 0, pointer)
    return pointer


def _terminate(it: Method) -> None:
    end = add(_data(it), _size(it), it.element.size)
    it.memory.store(end, unsigned_of_size(it.element.size), ZERO)


def _resize_to(it: Method, size: Term) -> None:
    it.set_word(it.this, 1, size, it.size_kind)
    if it.owner.name == STRING:
        _terminate(it)


def _push_back(it: Method) -> Term:
    it.ask()
    size = _size(it)
    place = add(_data(it), size, it.element.size)
    if len(it.shapes) == 1:
        it.put(place, it.element, 0)
    else:
        it.memory.havoc_range(place, constant(it.element.size), terms.UNKNOWN)
        it.give_away(it.arguments)
    _resize_to(it, plus(size, 1))
    return place


def _pop_back(it: Method) -> None:
    last = _end_element(it, is_last=True)
    _vacate(it, last)
    if it.element.name == UNIQUE and it.element.size == it.memory.pointer.size:
        _drop_owner(it, last)
    _resize_to(it, logic.maximum(plus(_size(it), -1), ZERO))


def _drop_owner(it: Method, place: Term) -> None:
    """An element that is a `unique_ptr` takes its object with it."""
    memory, pointer = it.memory, it.word(place, 0)
    it.set_word(place, 0, ZERO)
    it.give_away([pointer])
    end = memory.provenance("its owner is removed from the container here")
    for condition, obj, _, leaf in memory.targets(pointer):
        if obj is not None and obj.kind == objects.FOREIGN:
            resources.release(memory, obj, end, logic.both(condition, logic.truth(leaf)))


def _clear(it: Method) -> None:
    _vacate(it, _data(it))
    _resize_to(it, ZERO)


def _vacate(it: Method, start: Term) -> None:
    """Elements that are gone keep no pointer."""
    data = it.memory.without_offset(start)
    if any(it.memory.without_offset(at) is data for at in it.obligations.kept):
        known = it.obligations
        kept = [at for at in known.kept if it.memory.without_offset(at) is not data]
        it.oblige(known._replace(kept=tuple(kept)))


def _change_size(it: Method, change: int) -> None:
    """The elements move in a way that is not followed, and only their number is kept."""
    it.ask()
    if change < 0:
        _end_element(it, is_last=False)
    size = _size(it)
    _vacate(it, _data(it))
    call_unknown(it.call)
    data = fresh(it.memory.pointer, terms.IMPRECISE)
    _set(it, data, logic.maximum(plus(size, change), ZERO))


def _erase(it: Method) -> bool:
    is_single = iterators.erased(it)
    size = it.memory.settled(_size(it))
    if is_single and size.op == terms.CONSTANT:
        _change_size(it, -1)
    return is_single and size.op == terms.CONSTANT


def _insert(it: Method) -> bool:
    """Append one element, or a known number of copies. False for any other `insert`."""
    it.ask()
    memory, size = it.memory, _size(it)
    end = add(_data(it), size, it.element.size)
    if len(it.shapes) < 2 or not it.shapes[0].name or it.word(it.arguments[0], 0) is not end:
        return False
    count = memory.settled(it.arguments[1]) if len(it.shapes) == 3 else ONE
    if it.shapes[-1].name != it.element.name or count.op != terms.CONSTANT or count.value > 16:
        return False
    for index in range(count.value):
        it.put(plus(end, index * it.element.size), it.element, len(it.shapes) - 1)
    _resize_to(it, add(size, count))
    it.set_word(it.result_place, 0, end)
    return True


def _resize(it: Method) -> None:
    old, new = _size(it), it.arguments[0]
    it.call.emit(events.SIZE, (new,), it.call.spelling(1), "", it.call.name)
    start = add(_data(it), old, it.element.size)
    grown = scale(logic.maximum(arithmetic.subtract(new, old), ZERO), it.element.size)
    it.memory.havoc_range(start, grown, terms.UNKNOWN)
    it.give_away(it.arguments[1:] if not it.element.scalar else [])
    _resize_to(it, new)


def _append(it: Method) -> Term | bool:
    if len(it.shapes) == 1 and it.shapes[0].scalar == it.element.scalar:
        _push_back(it)
        return it.this
    text = _characters(it)
    if text is None:
        return False
    size = _size(it)
    it.memory.copy(add(_data(it), size, it.element.size), text[0], scale(text[1], it.element.size))
    _resize_to(it, add(size, text[1]))
    return it.this


def _concatenate(it: Method) -> bool:
    """Model `operator+` of strings as unknown text that keeps its operands' taint."""
    result = it.call.declaration.result_shape
    if result is None or result.name != STRING:
        return False
    sources = [
        source
        for argument, shape in zip(it.arguments, it.shapes, strict=True)
        if argument.is_pointer
        for _, source in it.call.input_in(_data(it, argument) if shape.name else argument)
    ]
    lengths = [
        _size(it, argument) if shape.name else it.memory.string_length(argument)
        for argument, shape in zip(it.arguments, it.shapes, strict=True)
        if argument.is_pointer
    ]
    shortest = sum(it.memory.bounds(length)[0] for length in lengths) + 2 - len(lengths)
    it.name = it.call.spelling(0)
    _unknown_text(it, it.result_place, next(iter(sources), None), min(shortest, _LONGEST_LITERAL))
    return True


def _unknown_text(it: Method, string: Term, source: Provenance | None, shortest: int = 0) -> None:
    origin = terms.UNTRUSTED if source else terms.UNKNOWN
    storage, size = _new_storage(it), terms.symbol(shortest, LONGEST_STRING, origin, source)
    storage.initial = text = Unknown(origin, storage.holds, source=source)
    text.text_end = size
    _set(it, storage.base, size, string)


def _read_string(it: Method) -> Term | bool:
    """`getline(stream, text)` and `stream >> text`."""
    if len(it.shapes) < 2 or it.shapes[1].name != STRING:
        return False
    source = it.call.source(taint.STREAM) if it.reads_input(it.arguments[0]) else None
    _unknown_text(it, it.arguments[1], source, shortest=int(it.call.name.endswith(">>")))
    it.give_away(it.arguments[:1])
    return it.arguments[0]


def _parse_number(it: Method) -> Term:
    it.call.may_throw()
    it.give_away(it.arguments[1:2])
    sources = it.call.input_in(_data(it, it.arguments[0]), ONE)
    if sources and sources[0][0] is terms.TRUE:
        return it.call.unknown_result(terms.UNTRUSTED, sources[0][1])
    return it.call.unknown_result()


def _construct_view(it: Method) -> bool:
    if not it.shapes:
        _set(it, ZERO, ZERO)
        return True
    if it.takes("std::vector") and len(it.shapes) == 1:
        found: tuple[Term, Term] | None = _data(it, it.arguments[0]), _size(it, it.arguments[0])
    elif it.owner.name == VIEW or len(it.shapes) == 2:
        found = _characters(it) if it.owner.name == VIEW else _pointer_and_count(it)
    else:
        shape = it.shapes[0]
        is_array = shape.name == "std::array" or not (shape.name or shape.scalar)
        found = (it.arguments[0], constant(shape.size // it.element.size)) if is_array else None
    if found is not None:
        _set(it, *found)
    return found is not None


def _pointer_and_count(it: Method) -> tuple[Term, Term] | None:
    kinds = it.shapes[0].scalar[:1], it.shapes[1].scalar[:1]
    return (it.scalar_argument(0), it.scalar_argument(1)) if kinds == ("p", "u") else None


def _substring(it: Method) -> bool:
    memory, size = it.memory, _size(it)
    if len(it.arguments) != 2:
        return False
    start, most = it.arguments
    it.call.may_throw()
    memory.assume(logic.at_most(start, size))
    length = memory.settled(logic.minimum(most, arithmetic.subtract(size, start)))
    data = add(_data(it), start, it.element.size)
    if it.owner.name == STRING:
        it.name = it.call.spelling(0)
        storage = _new_storage(it, Filled(ZERO))
        memory.copy(storage.base, data, scale(length, it.element.size))
        data = storage.base
    _set(it, data, length, it.result_place)
    return True


def _narrow(it: Method) -> None:
    """`remove_prefix` and `remove_suffix`."""
    count, size = it.arguments[0], _size(it)
    it.memory.assume(logic.at_most(count, size))
    skipped = count if it.call.name.endswith("prefix") else ZERO
    _set(it, add(_data(it), skipped, it.element.size), arithmetic.subtract(size, count))


def _part(it: Method) -> bool:
    """`first`, `last` and `subspan`, of which only the buffer is kept."""
    if it.call.declaration.result_shape is None or not it.shapes:
        return False
    start = add(_data(it), terms.symbol(0, _LONGEST, terms.IMPRECISE), it.element.size)
    is_counted = len(it.shapes) == 1 and not it.call.name.endswith("subspan")
    size = it.arguments[0] if is_counted else terms.symbol(0, _LONGEST, terms.IMPRECISE)
    _set(it, _data(it) if it.call.name.endswith("first") else start, size, it.result_place)
    return True


def _as_view(it: Method) -> None:
    _set(it, _data(it), _size(it), it.result_place)


def _mapped(it: Method) -> TypeShape | None:
    arguments = it.call.declaration.template_arguments
    has_number_keys = it.element.scalar[:1] in ("i", "u") and len(arguments) > 1
    return arguments[1] if has_number_keys and arguments[1].size > 0 else None


def _construct_map(it: Method) -> bool:
    mapped = _mapped(it)
    if mapped is None or (it.shapes and not (len(it.shapes) == 1 and it.takes(it.owner.name))):
        return False
    storage = _new_storage(it, Filled(ZERO) if mapped.scalar else None)
    if it.shapes and mapped.trivial:
        everything = constant(-_LONGEST), constant(2 * _LONGEST)
        source = add(_data(it, it.arguments[0]), everything[0])
        it.memory.copy(add(storage.base, everything[0]), source, everything[1])
    elif it.shapes:
        it.give_away(it.arguments)
    it.set_word(it.this, 0, storage.base)
    return True


def _map_element(it: Method) -> Term | bool:
    mapped = _mapped(it)
    it.ask()
    iterators.havoc_nodes(it)
    if mapped is None:
        return False
    return add(_data(it), it.scalar_argument(0), mapped.size)


def _destroy_map(it: Method) -> None:
    mapped = _mapped(it)
    if mapped is not None and mapped.trivial:
        _destroy(it)
    else:
        it.give_away([it.this])


def _when_modelled(models: dict[str, MethodModel]) -> dict[str, MethodModel]:
    def guarded(model: MethodModel) -> MethodModel:
        return lambda it: _is_modelled(it) and model(it)

    return {names: guarded(model) for names, model in models.items()}


_READING: Final[dict[str, MethodModel]] = {
    "size, length": _size,
    "empty": lambda it: logic.is_zero(_size(it)),
    "data, c_str": _data,
    "operator[]": lambda it: _element(it, it.arguments[0]),
    "at": lambda it: _element(it, it.arguments[0], is_checked=True),
    "front": lambda it: _end_element(it, is_last=False),
    "back": lambda it: _end_element(it, is_last=True),
    "begin, cbegin": lambda it: _iterator(it, is_end=False),
    "end, cend": lambda it: _iterator(it, is_end=True),
}
_OWNING: Final[dict[str, MethodModel]] = {
    "$": _construct,
    "~$": _destroy,
    "operator=, assign": _assign,
    "swap": swaps,
    "push_back, emplace_back": _push_back,
    "pop_back": _pop_back,
    "resize": _resize,
    "clear": _clear,
    "reserve": _reserve,
    "shrink_to_fit": lambda _: None,
}
_ENDS: Final[dict[str, MethodModel]] = {
    "insert": _insert,
    "erase": _erase,
    "push_front, emplace_front": lambda it: _change_size(it, 1),
    "pop_front": lambda it: _change_size(it, -1),
}
_ADAPTING: Final[dict[str, MethodModel]] = {
    **{name: _READING[name] for name in ("size, length", "empty", "front", "back")},
    "$": lambda it: not it.shapes and _construct(it),
    "top": _READING["front"],
    "push, emplace": lambda it: _change_size(it, 1),
    "pop": lambda it: _change_size(it, -1),
}
_TEXT: Final[dict[str, MethodModel]] = {
    "append, operator+=": _append,
    "operator basic_string_view": _as_view,
    "substr": _substring,
}

MODELS: Final[dict[str, CallModel]] = {
    **rows(modelled_as(SEQUENCE), _when_modelled({**_READING, **_OWNING, **_ENDS})),
    **rows(modelled_as(ADAPTER), _when_modelled(_ADAPTING)),
    **rows(
        "std::stack",
        _when_modelled({"push, emplace": _push_back, "pop": _pop_back, "top": _READING["back"]}),
    ),
    **rows("std::vector", _when_modelled({"data": _raw_data})),
    **rows(modelled_as(TEXT), _when_modelled({**_READING, **_OWNING, **_TEXT})),
    **rows(" ".join((*VIEWS, _LIST)), _when_modelled({**_READING, "$": _construct_view})),
    **rows(VIEW, _when_modelled({"substr": _substring, "remove_prefix, remove_suffix": _narrow})),
    **rows("std::span", _when_modelled({"first, last, subspan": _part})),
    **rows(
        modelled_as(MAP),
        {"$": _construct_map, "~$": _destroy_map, "operator[]": _map_element},
    ),
    **rows(_ALLOCATOR, {"$, ~$": lambda _: None}),
    **rows(
        "std",
        {
            "operator+": _concatenate,
            "getline, operator>>": _read_string,
            "stoi, stol, stoll, stoul, stoull": _parse_number,
        },
    ),
}
