"""A model of `std::function`: it keeps the addresses of the locals that its closure refers to."""

from typing import Final

from fold.engine import events
from fold.engine.memory import objects
from fold.engine.models.call import CallModel
from fold.engine.models.cxx.methods import Method, rows
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import arithmetic, terms
from fold.engine.symbolic.terms import ZERO, Term

_FUNCTION: Final = "std::function"
_WORDS: Final = 4


def _locals_in(it: Method, holder: Term, size: int) -> list[Term]:
    memory, found = it.memory, []
    for offset in range(0, min(size, 4 * _WORDS * memory.pointer.size), memory.pointer.size):
        word = memory.load(arithmetic.plus(holder, offset), memory.pointer)
        if word.sources & terms.ADDRESS and any(
            obj.kind == objects.STACK for obj in memory.objects_of(word)
        ):
            found.append(word)
    return found


def _set(it: Method) -> Term | bool:
    is_closure = len(it.shapes) == 1 and (it.takes(_FUNCTION) or "(lambda" in it.shapes[0].name)
    if not is_closure or it.owner.size < _WORDS * it.memory.pointer.size:
        return False
    captured = _locals_in(it, it.arguments[0], it.shapes[0].size)
    call_unknown(it.call)
    for index, word in enumerate((captured + [ZERO] * _WORDS)[:_WORDS]):
        it.set_word(it.this, index, word)
    return it.this


def _call(it: Method) -> bool:
    for word in _locals_in(it, it.this, it.owner.size):
        it.memory.events.emit(events.ACCESS, (word, ZERO), "a capture", events.PASS, it.name)
    return False


MODELS: Final[dict[str, CallModel]] = rows(_FUNCTION, {"$, operator=": _set, "operator()": _call})
