"""Models of containers, strings and views.

Each is two words, a pointer to its elements and their number, whatever the library really
keeps there. Sequences are laid out as arrays, and a map with integer keys as a sparse array.
"""

from typing import Final

from fold.engine import events
from fold.engine.memory import objects, resources, taint
from fold.engine.memory.contents import LONGEST_STRING, Contents, Filled, Unknown
from fold.engine.memory.objects import MemoryObject
from fold.engine.models.call import CallModel
from fold.engine.models.cxx.catalog import CONTAINER, MAP, SEQUENCE, TEXT, modelled_as
from fold.engine.models.cxx.methods import Method, MethodModel, rows
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.arithmetic import add, plus, scale
from fold.engine.symbolic.terms import ONE, ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir.program import TypeShape
from fold.ir.types import unsigned_of_size

_LONGEST_LITERAL: Final = 1 << 12
_STRING: Final = "std::basic_string"
_VIEW: Final = "std::basic_string_view"
_LIST: Final = "std::initializer_list"
_ALLOCATOR: Final = "std::allocator"
_LONGEST: Final = 1 << 40


def _data(it: Method, base: Term | None = None) -> Term:
    data = it.word(base or it.this, 0)
    for obj in it.memory.objects_of(data) if it.owner.name == _STRING else ():
        obj.is_terminated = True
    return data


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


def _new_storage(it: Method, contents: Contents | None = None) -> MemoryObject:
    storage = it.memory.allocate(objects.OWNED, it.name, None, "its elements are stored here")
    storage.initial = contents or Unknown(terms.UNKNOWN, storage.holds)
    storage.family = CONTAINER
    return storage


def _zeros(shape: TypeShape) -> Contents | None:
    return Filled(ZERO) if shape.scalar else None


def _fill_from(it: Method, data: Term, size: Term) -> None:
    storage = _new_storage(it, Filled(ZERO) if it.owner.name == _STRING else None)
    if it.element.trivial:
        it.memory.copy(storage.base, data, scale(size, it.element.size))
    else:
        it.give_away([data])
    _set(it, storage.base, size)


def _characters(it: Method) -> tuple[Term, Term] | None:
    """The text that a method of a string or view is given."""
    shapes = [shape for shape in it.shapes if shape.name != _ALLOCATOR]
    if len(shapes) == 1 and shapes[0].name in (_STRING, _VIEW):
        data = _data(it, it.arguments[0])
        if shapes[0].name == _VIEW:
            it.call.emit(events.ACCESS, (data, ZERO), "the view", events.PASS, it.call.name)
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


def _construct(it: Method) -> bool:
    shapes = [shape for shape in it.shapes if shape.name != _ALLOCATOR]
    if not shapes:
        _set(it, _new_storage(it, _zeros(it.element)).base, ZERO)
    elif len(shapes) == 1 and it.takes(it.owner.name) and it.call.declaration.access[-1] == "w":
        source = it.arguments[0]
        _set(it, _data(it, source), _size(it, source))
        _set(it, _new_storage(it).base, terms.symbol(0, _LONGEST, terms.UNKNOWN), source)
    elif len(shapes) == 1 and it.takes(it.owner.name, _LIST):
        _fill_from(it, _data(it, it.arguments[0]), _size(it, it.arguments[0]))
    elif shapes[0].scalar == it.size_kind.name and len(shapes) <= 2:
        contents = _zeros(it.element)
        if len(shapes) == 2:
            is_number = it.element.scalar[:1] in ("i", "u") and bool(shapes[1].scalar)
            contents = Filled(it.scalar_argument(1), it.element.size) if is_number else None
            it.give_away([] if is_number else it.arguments[1:2])
        storage = _new_storage(it, contents)
        _set(it, storage.base, it.arguments[0])
        if it.owner.name == _STRING:
            _terminate(it)
    elif it.owner.name == _STRING and (text := _characters(it)) is not None:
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
    _release_storage(it, _data(it), f"{subject} is destroyed, and its elements with it")


def _assign(it: Method) -> Term | bool:
    return _construct(it) and it.this


def _element(it: Method, index: Term, is_checked: bool = False) -> Term:
    memory, size = it.memory, _size(it)
    highest = plus(size, -(it.owner.name != _STRING or is_checked))
    if is_checked:
        it.call.may_throw()
        memory.assume(logic.at_most(index, highest))
    else:
        memory.events.emit(events.INDEX, (index, highest), it.name)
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
    if it.call.declaration.returns_aggregate:
        it.set_word(it.result_place, 0, pointer)
    return pointer


def _terminate(it: Method) -> None:
    end = add(_data(it), _size(it), it.element.size)
    it.memory.store(end, unsigned_of_size(it.element.size), ZERO)


def _resize_to(it: Method, size: Term) -> None:
    it.set_word(it.this, 1, size, it.size_kind)
    if it.owner.name == _STRING:
        _terminate(it)


def _push_back(it: Method) -> Term:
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
    _end_element(it, is_last=True)
    _resize_to(it, logic.maximum(plus(_size(it), -1), ZERO))


def _insert(it: Method) -> bool:
    """Append one element, or a known number of copies. False for any other `insert`."""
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
    if result is None or result.name != _STRING:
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
    if len(it.shapes) < 2 or it.shapes[1].name != _STRING:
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
    elif it.owner.name == _VIEW or len(it.shapes) == 2:
        found = _characters(it) if it.owner.name == _VIEW else _pointer_and_count(it)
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
    if it.owner.name == _STRING:
        storage = _new_storage(it, Filled(ZERO))
        memory.copy(storage.base, data, scale(length, it.element.size))
        data = storage.base
    _set(it, data, length, it.result_place)
    return True


def _as_view(it: Method) -> None:
    _set(it, _data(it), _size(it), it.result_place)


def _array_element(it: Method, is_checked: bool = False) -> Term:
    index, count = it.arguments[0], it.owner.size // it.element.size
    if is_checked:
        it.call.may_throw()
        it.memory.assume(logic.less(index, constant(count)))
    else:
        it.memory.events.emit(events.INDEX, (index, constant(count - 1)), it.name, str(count))
    return add(it.this, index, it.element.size)


def _mapped(it: Method) -> TypeShape | None:
    arguments = it.call.declaration.template_arguments
    has_number_keys = it.element.scalar[:1] in ("i", "u") and len(arguments) > 1
    return arguments[1] if has_number_keys and arguments[1].size > 0 else None


def _construct_map(it: Method) -> bool:
    mapped = _mapped(it)
    if mapped is None or (it.shapes and not (len(it.shapes) == 1 and it.takes(it.owner.name))):
        return False
    storage = _new_storage(it, _zeros(mapped))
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
    "operator=": _assign,
    "push_back, emplace_back": _push_back,
    "pop_back": _pop_back,
    "resize": _resize,
    "clear": lambda it: _resize_to(it, ZERO),
    "reserve": _reserve,
    "shrink_to_fit": lambda _: None,
}
_TEXT: Final[dict[str, MethodModel]] = {
    "append, operator+=": _append,
    "operator basic_string_view": _as_view,
    "substr": _substring,
}

MODELS: Final[dict[str, CallModel]] = {
    **rows(modelled_as(SEQUENCE), _when_modelled({**_READING, **_OWNING, "insert": _insert})),
    **rows("std::vector", _when_modelled({"data": _raw_data})),
    **rows(modelled_as(TEXT), _when_modelled({**_READING, **_OWNING, **_TEXT})),
    **rows(f"{_VIEW} std::span {_LIST}", _when_modelled({**_READING, "$": _construct_view})),
    **rows(
        "std::array",
        {
            "operator[]": _array_element,
            "at": lambda it: _array_element(it, is_checked=True),
            "size": lambda it: constant(it.owner.size // it.element.size),
            "data, begin, cbegin, front": lambda it: it.this,
            "end, cend": lambda it: plus(it.this, it.owner.size),
            "back": lambda it: plus(it.this, it.owner.size - it.element.size),
        },
    ),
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
