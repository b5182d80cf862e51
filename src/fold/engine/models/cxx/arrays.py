"""Models of `std::array`, which is its elements and nothing else."""

from typing import Final

from fold.engine import events
from fold.engine.models.call import CallModel
from fold.engine.models.cxx.methods import Method, rows
from fold.engine.symbolic import logic
from fold.engine.symbolic.arithmetic import add, plus
from fold.engine.symbolic.terms import Term, constant


def _element(it: Method, is_checked: bool = False) -> Term:
    index, count = it.arguments[0], it.owner.size // it.element.size
    if is_checked and not it.is_certain_failure(logic.at_most(constant(count), index)):
        it.call.may_throw()
        it.memory.assume(logic.less(index, constant(count)))
    else:
        it.memory.events.emit(events.INDEX, (index, constant(count - 1)), it.name, str(count))
    return add(it.this, index, it.element.size)


MODELS: Final[dict[str, CallModel]] = rows(
    "std::array",
    {
        "operator[]": _element,
        "at": lambda it: _element(it, is_checked=True),
        "size": lambda it: constant(it.owner.size // it.element.size),
        "data, begin, cbegin, front": lambda it: it.this,
        "end, cend": lambda it: plus(it.this, it.owner.size),
        "back": lambda it: plus(it.this, it.owner.size - it.element.size),
    },
)
