"""A model of `std::function`: the pointers that its closure holds, and a last word that is null
if it is empty."""

from typing import Final

from fold.engine import events
from fold.engine.memory.contents import fresh
from fold.engine.models.call import CallModel
from fold.engine.models.cxx.catalog import FUNCTION, VIEWS
from fold.engine.models.cxx.methods import Method, rows
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import arithmetic, terms
from fold.engine.symbolic.terms import ZERO, Term

_OWN: Final = terms.ADDRESS | terms.UNKNOWN  # the sources of pointers that no caller gave


def _last(it: Method) -> int:
    return it.owner.size // it.memory.pointer.size - 1


def _captured(it: Method) -> list[Term]:
    """Those that the function itself may have made. What a closure owns goes with it."""
    memory, closure = it.memory, it.shapes[0]
    if it.takes(FUNCTION):
        offsets = [index * memory.pointer.size for index in range(_last(it))]
    else:
        offsets = [
            offset
            for offset, part in closure.parts
            if part.by_reference or part.scalar[:1] == "p" or part.name in VIEWS
        ]
    words = [memory.load(arithmetic.plus(it.arguments[0], at), memory.pointer) for at in offsets]
    own = [word for word in words if word.sources & _OWN]
    return sorted(own, key=lambda word: not word.sources & terms.ADDRESS)


def _set(it: Method) -> Term | bool:
    memory, last = it.memory, _last(it)
    is_empty = not it.shapes or (bool(it.shapes[0].scalar) and not it.scalar_argument(0).high)
    is_closure = len(it.shapes) == 1 and it.shapes[0].name.endswith("(lambda)")
    if not (is_empty or is_closure or (len(it.shapes) == 1 and it.takes(FUNCTION))):
        return False
    captured = [] if is_empty else _captured(it)
    target = fresh(memory.pointer, terms.UNKNOWN)
    if is_empty:
        target = memory.null("the function is empty here")
    elif is_closure:
        target.low = terms.LOWEST_ADDRESS
    elif it.shapes[0].size == it.owner.size:
        target = it.word(it.arguments[0], last)
    it.give_away(it.arguments if it.shapes and (is_closure or it.is_moved(0)) else [])
    for index, word in enumerate([*(captured + [ZERO] * last)[:last], target]):
        it.set_word(it.this, index, word)
    it.keep(it.this, last)
    return it.this


def _call(it: Method) -> None:
    memory, last = it.memory, _last(it)
    if not it.call.call.in_try:
        memory.access(it.word(it.this, last), terms.ONE, it.name, events.CALL)
    words = [it.word(it.this, index) for index in range(last + 1)]
    for word in words[:last]:
        if word.sources & _OWN:
            memory.events.emit(events.ACCESS, (word, ZERO), events.CAPTURE, events.PASS, it.name)
    call_unknown(it.call)
    memory.havoc_world(it.arguments + words)


MODELS: Final[dict[str, CallModel]] = rows(
    FUNCTION,
    {
        "$, operator=": _set,
        "operator()": _call,
        "operator bool": lambda it: it.call.emit_test(it.word(it.this, _last(it)), it.name),
    },
)
