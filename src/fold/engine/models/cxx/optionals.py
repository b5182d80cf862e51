"""Models of `optional` and `expected`: the value at the start, and a flag in the last byte."""

from typing import Final

from fold.engine import events
from fold.engine.memory.contents import BYTE, fresh
from fold.engine.models.call import CallModel
from fold.engine.models.cxx.methods import NO_SHAPE, Method, rows
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import ONE, Term, constant
from fold.ir.types import scalar

OPTIONAL: Final = "std::optional"
NOTHING: Final = "std::nullopt_t"
_EXPECTED: Final = "std::expected"
_FAILURES: Final = ("std::unexpected", "std::unexpect_t")


def _flag_place(it: Method, base: Term) -> Term:
    """The last byte, which a function outside the class can tell from the size alone."""
    return arithmetic.plus(base, it.owner.size - 1)


def _flag(it: Method) -> Term:
    flag = it.memory.load(_flag_place(it, it.this), BYTE)
    return fresh(BYTE, terms.IMPRECISE) if flag.sources & terms.UNINITIALIZED else flag


def _set_flag(it: Method, flag: Term) -> Term:
    it.memory.store(_flag_place(it, it.this), BYTE, flag)
    return it.this


def _empty(it: Method) -> Term:
    why = "the optional is empty here" if it.owner.name == OPTIONAL else "it is given an error here"
    return _set_flag(it, terms.mark(0, terms.ZERO_LEAF, it.memory.provenance(why)))


def _set(it: Method) -> Term:
    if it.takes(NOTHING) or (not it.shapes and it.owner.name == OPTIONAL):
        return _empty(it)
    if len(it.shapes) == 1 and not it.takes(it.owner.name, "std::in_place_t", *_FAILURES):
        it.put(it.this, it.element, 0)
        return _set_flag(it, ONE)
    flag = ONE
    if it.takes(it.owner.name):
        flag = it.memory.load(arithmetic.plus(it.arguments[0], it.shapes[0].size - 1), BYTE)
        is_known = not flag.sources & terms.UNINITIALIZED and it.element.name != it.owner.name
        flag = flag if is_known else fresh(BYTE, terms.UNKNOWN)
    it.memory.havoc_range(it.this, constant(it.owner.size), terms.UNKNOWN)
    if it.shapes and (it.is_moved(0) or not it.takes(it.owner.name)):
        it.give_away(it.arguments)
    elif it.shapes:
        for held in it.memory.reachable(it.arguments)[1:]:  # the copy points to them too
            it.memory.escape(held.base)
    return _empty(it) if it.takes(*_FAILURES) else _set_flag(it, flag)


def _emplace(it: Method) -> Term:
    if len(it.shapes) == 1:
        it.put(it.this, it.element, 0)
    else:
        it.memory.havoc_range(it.this, constant(it.element.size), terms.UNKNOWN)
        it.give_away(it.arguments)
    return _set_flag(it, ONE)


def _make(it: Method) -> Term:
    it.this, it.owner = it.result_place, it.call.declaration.result_shape or NO_SHAPE
    return _emplace(it)


def _unwrap(it: Method) -> Term:
    flag = _flag(it)
    it.memory.events.emit(events.EMPTY, (flag,), it.name, it.owner.name.removeprefix("std::"))
    it.memory.assume(logic.truth(flag))
    return it.this


def _value(it: Method) -> Term:
    """It throws if there is none, which is a way to check unless that is certain."""
    if it.is_certain_failure(logic.is_zero(_flag(it))):
        return _unwrap(it)
    it.call.may_throw()
    it.memory.assume(logic.truth(_flag(it)))
    return it.this


def _value_or(it: Method) -> Term | bool:
    if not it.element.scalar or it.shapes[0].scalar != it.element.scalar:
        return False
    held = it.memory.load(it.this, scalar(it.element.scalar))
    held = it.call.unknown_result(terms.IMPRECISE) if held.sources & terms.UNINITIALIZED else held
    return logic.choose(logic.truth(_flag(it)), held, it.scalar_argument(0))


def _error(it: Method) -> Term:
    if it.is_certain_failure(logic.truth(_flag(it))):
        held = terms.mark(0, terms.ZERO_LEAF, it.memory.provenance("it has a value here"))
        it.memory.events.emit(events.EMPTY, (held,), it.name, "error")
    return it.this


def compare_with_nothing(it: Method, index: int) -> Term:
    it.this, it.owner = it.arguments[index], it.shapes[index]
    is_engaged = it.call.emit_test(_flag(it), it.call.spelling(index))
    return logic.negate(is_engaged) if it.call.name.endswith("==") else is_engaged


MODELS: Final[dict[str, CallModel]] = {
    **rows(
        f"{OPTIONAL} {_EXPECTED}",
        {
            "$, operator=": _set,
            "reset": _empty,
            "emplace": _emplace,
            "has_value, operator bool": lambda it: it.call.emit_test(_flag(it), it.name),
            "operator*, operator->": _unwrap,
            "value": _value,
            "value_or": _value_or,
            "error": _error,
        },
    ),
    **rows("std", {"make_optional": _make}),
}
