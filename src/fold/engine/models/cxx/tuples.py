"""Models of `pair` and `tuple`. The frontend lays them out, and lowers `get` itself."""

from typing import Final

from fold.engine.models.call import CallModel
from fold.engine.models.cxx.methods import NO_SHAPE, Method, rows
from fold.engine.symbolic import terms
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.terms import ZERO, Term, constant
from fold.ir.program import TypeShape
from fold.ir.types import scalar

_TUPLES: Final = ("std::pair", "std::tuple")


def _element(it: Method, base: Term, offset: int, shape: TypeShape) -> Term:
    """Where it is, or what it refers to."""
    place = plus(base, offset)
    return it.memory.load(place, it.memory.pointer) if shape.by_reference else place


def _is_conversion(it: Method, whole: TypeShape) -> bool:
    is_tuple = len(it.shapes) == 1 and it.takes(*_TUPLES)
    return is_tuple and len(it.shapes[0].parts) == len(whole.parts) > 1


def _fill(it: Method, place: Term, whole: TypeShape) -> bool:
    memory = it.memory
    if _is_conversion(it, whole) and not any(shape.by_reference for _, shape in whole.parts):
        return bool(_assign(it))
    if not whole.parts or len(it.shapes) not in (0, len(whole.parts)):
        return False
    for index, (offset, shape) in enumerate(whole.parts):
        part = plus(place, offset)
        if not it.shapes and shape.scalar:
            memory.store(part, scalar(shape.scalar), ZERO)
        elif not it.shapes:
            memory.havoc_range(part, constant(shape.size), terms.UNKNOWN)
        elif not shape.by_reference:
            it.put(part, shape, index)
        elif shape.name == it.shapes[index].name:
            memory.store(part, memory.pointer, it.arguments[index])
        else:
            return False
    return True


def _assign(it: Method) -> Term | bool:
    if not _is_conversion(it, it.owner):
        return False
    for (offset, shape), (start, given) in zip(it.owner.parts, it.shapes[0].parts, strict=True):
        source = _element(it, it.arguments[0], start, given)
        it.transfer(_element(it, it.this, offset, shape), shape, source, given, it.is_moved(0))
    return it.this


def _make(it: Method) -> bool:
    whole = it.call.declaration.result_shape or NO_SHAPE
    return len(it.shapes) == len(whole.parts) and _fill(it, it.result_place, whole)


MODELS: Final[dict[str, CallModel]] = {
    **rows(" ".join(_TUPLES), {"$": lambda it: _fill(it, it.this, it.owner), "operator=": _assign}),
    **rows("std", {"make_pair, make_tuple, tie, forward_as_tuple": _make}),
}
