"""The classes of objects: casts that give null for another one, and what a table tells."""

from typing import Final

from fold.engine.memory.objects import MemoryObject
from fold.engine.memory.store import Memory
from fold.engine.models.call import CallContext, CallModel
from fold.engine.models.cxx.methods import Method, rows
from fold.engine.models.unknown import call_unknown
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Provenance

_ASKED: Final = "cast"


def may_be_other(call: CallContext, source: Term, result: Term) -> Term:
    """`result` or null, unless a caller, an earlier cast or a test may have told the type."""
    memory = call.memory
    is_first = (_ASKED, source) not in memory.journal.notes
    memory.journal.note((_ASKED, source))
    if not is_first or memory.position.frame.depth:
        return result
    if any(
        _may_tell(it) and it not in memory.journal.loop_tests for it in memory.state.path.literals()
    ):
        return result
    result.low = terms.LOWEST_ADDRESS
    fits = logic.truth(terms.symbol(0, 1, terms.UNKNOWN))
    null = memory.null("the cast gives null if the object is of another type")
    return logic.choose(fits, result, null)


def _may_tell(literal: Term) -> bool:
    """A tag or a flag may say what the type is. A pointer's test or an order does not."""
    atom = literal.arguments[0] if literal.op == terms.NOT else literal
    symbols = terms.symbols_in(atom.symbols)
    is_order = atom.op == terms.AT_MOST and all(it.high > 1 for it in symbols)
    is_own = all(it.is_pointer and it.sources & terms.FROM_CALLER for it in symbols)
    return not (is_order or is_own)


def sliced_base(memory: Memory, obj: MemoryObject) -> tuple[str, str, Provenance | None] | None:
    """The object's class, its base that lacks a virtual destructor, and where that one stands."""
    program = memory.program
    held = [it.object for each in obj.holds for it in memory.objects.all_targets(each)]
    tables = [program.tables.get(it.symbol) for it in held if it is not None and it.symbol]
    table = max([it for it in tables if it], key=lambda it: len(it.classes), default=None)
    for base in table.classes if table else ():
        if table is not None and f"~{base}" in table.methods:
            symbol, text = table.methods[f"~{base}"][0], f"`{base}` has no virtual destructor"
            step = memory.belief(text, (symbol, 0)) if symbol in program.functions else None
            return next(iter(table.classes)), base, step
    return None


def _get_if(it: Method) -> Term:
    call_unknown(it.call)
    result = it.call.result or it.call.unknown_result()
    is_made_here = any(obj.is_new for obj in it.memory.objects_of(it.this))
    return result if is_made_here else may_be_other(it.call, it.this, result)


def _asks(it: Method) -> bool:
    it.memory.journal.note((_ASKED, it.this))
    return False


MODELS: Final[dict[str, CallModel]] = {
    **rows("std", {"get_if": _get_if, "holds_alternative": _asks}),
    **rows("std::variant", {"index, emplace, operator=": _asks}),
}
