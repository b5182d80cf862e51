"""Which operations of the standard containers invalidate which iterators and references."""

from typing import Any, Final, NamedTuple

from fold.engine.models.cxx.catalog import ARRAY, DEQUE, HASHED, family
from fold.engine.symbolic import logic
from fold.engine.symbolic.terms import FALSE, TRUE, ZERO, Term
from fold.ir.program import Declaration, Program, symbols_among

_APPENDS: Final = ("push_back", "emplace_back", "append", "operator+=", "resize")
_PREPENDS: Final = ("push_front", "emplace_front")
_INSERTS: Final = ("insert", "emplace", "emplace_hint", "try_emplace", "insert_or_assign")
_REPLACES: Final = ("clear", "assign", "operator=")
_REALLOCATES: Final = ("reserve", "rehash", "shrink_to_fit")
AS_VIEW: Final = "operator basic_string_view"
_FIRST: Final = ("begin", "cbegin", "front", "data", "c_str")
_ADAPTED: Final = {
    "std::stack": {"top": "back", "pop": "pop_back", "push": "push_back", "emplace": "push_back"},
    "std::queue": {"pop": "pop_front", "push": "push_back", "emplace": "push_back"},
    "std::priority_queue": {"top": "front", "pop": "pop_front", "push": "push_back"},
}
_ELEMENTS: Final = ("operator[]", "at", "front", "back", "data", "c_str", "emplace_back")

CHANGES: Final = frozenset(
    {*_APPENDS, *_PREPENDS, *_INSERTS, *_REPLACES, *_REALLOCATES}
    | {"erase", "extract", "pop_back", "pop_front", "replace", "remove", "push", "pop"}
)
POSITIONS: Final = frozenset(
    {*_FIRST, *_ELEMENTS, *_INSERTS, "end", "cend", "rbegin", "find", "lower_bound", "upper_bound"}
    | {"top", AS_VIEW, "span"}
)


class Handle(NamedTuple):
    """An iterator, or a reference or pointer to an element."""

    container: Term
    is_iterator: bool
    element: Any  # the same for handles that are known to mean one element
    position: Term | None = None
    is_end: bool = False
    born: int = 0


def is_iterator(class_name: str) -> bool:
    """Whether the class is a container's iterator. Insert and stream adapters hold no position."""
    is_named_so = "iterator" in class_name.lower() or class_name.endswith("__wrap_iter")
    return is_named_so and "insert" not in class_name and "stream" not in class_name


def operation_of(declaration: Declaration) -> str:
    """The method's name; for an adapter, that of the container's method which it calls."""
    owner, _, method = declaration.name.rpartition("::")
    return _ADAPTED.get(owner, {}).get(method, method)


def grows(program: Program, symbol: str) -> bool:
    """Whether a function of the project's adds elements, as an `operator[]` may to make room."""
    function = program.functions.get(symbol)
    called = symbols_among(function.body.constants) if function else []
    known = [program.declarations.get(it) for it in called]
    return any(it and operation_of(it) in _APPENDS + _INSERTS for it in known)


def handle_from(
    declaration: Declaration, container: Term, arguments: list[Term], key: Term | None
) -> Handle | None:
    """What a method's result is, if it is a position. `key` stands for its first argument."""
    owner, method = declaration.name.rpartition("::")[0], operation_of(declaration)
    if method == AS_VIEW:
        return Handle(container, False, object(), ZERO)
    result = declaration.result_shape
    gives_iterator = result is not None and (
        is_iterator(result.name) or (result.name == "std::pair" and method in _INSERTS)
    )
    if not gives_iterator and (method not in _ELEMENTS or declaration.returns_aggregate):
        return None
    index = ZERO if method in _FIRST else None
    if method in ("operator[]", "at") and family(owner) in (ARRAY, DEQUE):
        index = arguments[0]
    is_end = method in ("end", "cend")
    element = "back" if method == "back" else object()
    if key is not None and method in ("operator[]", "at", "find") and is_keyed(owner):
        element = key
    return Handle(container, gives_iterator, element, index, is_end)


def is_keyed(class_name: str) -> bool:
    return class_name.endswith(("map", "set"))


def invalidates(
    kind: str, method: str, handle: Handle, victims: list[tuple[Handle, Term]], has_room: bool
) -> Term:
    """The condition under which `method` invalidates `handle`.

    `victims` are what the first argument may be. `has_room` is true after `reserve`, when growth
    may move nothing.
    """
    is_sequence = kind in (ARRAY, DEQUE)
    if method in _REPLACES:
        return _truth(is_sequence or not handle.is_end)
    if method in ("erase", "extract", "remove"):
        erased = [logic.both(given, _is_erased(kind, handle, it)) for it, given in victims]
        return TRUE if is_sequence and handle.is_end else logic.any_of(erased)
    if method == "pop_back":
        return _truth(handle.element == "back" or (is_sequence and handle.is_end))
    if method == "pop_front":
        return FALSE if handle.position is None else logic.is_zero(handle.position)
    grows = method in _APPENDS or method in _PREPENDS or method in _INSERTS
    if kind == ARRAY and grows and has_room:
        return _truth(handle.is_end)
    if kind == ARRAY:
        return _truth(grows or method in _REALLOCATES or method == "replace")
    if kind == DEQUE:
        return _truth(method in _INSERTS or (grows and handle.is_iterator))
    rehashes = method in _REALLOCATES or (grows and not has_room)
    return _truth(kind == HASHED and rehashes and handle.is_iterator and not handle.is_end)


def _is_erased(kind: str, handle: Handle, victim: Handle) -> Term:
    if victim.container is not handle.container:
        return FALSE
    if handle.element is victim.element or (kind == ARRAY and victim.position is ZERO):
        return TRUE
    if handle.position is None or victim.position is None:
        return FALSE
    compare = logic.at_most if kind == ARRAY else logic.equal
    return compare(victim.position, handle.position)


def _truth(holds: bool) -> Term:
    return TRUE if holds else FALSE
