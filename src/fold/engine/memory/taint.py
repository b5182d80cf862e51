"""Whether untrusted input is among the bytes in memory, and where it comes from."""

from typing import Final, final

from fold.engine import limits
from fold.engine.memory.contents import Cells, Contents, Element, Joined, Span, Unknown
from fold.engine.memory.store import Memory
from fold.engine.memory.strings import end_of_string
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.arithmetic import add, plus
from fold.engine.symbolic.terms import FALSE, Term, constant
from fold.engine.trace import Provenance

ARGUMENTS: Final = "the command line"
ENVIRONMENT: Final = "the environment"
STREAM: Final = "a file or standard input"
NETWORK: Final = "the network"
DECLARED: Final = "a declared source"
CHANCE: Final = "a random generator"


def untrusted_input(
    memory: Memory, pointer: Term, size: Term | None = None, width: int = 1
) -> list[tuple[Term, Provenance]]:
    """The inputs that may be among `size` bytes, or among the characters of a string."""
    found: list[tuple[Term, Provenance]] = []
    for reached, obj, offset, _ in memory.targets(pointer):
        if obj is not None:
            contents, start = memory.state.contents(obj), memory.settled(offset)
            end = end_of_string(contents, start, width) if size is None else add(start, size)
            for condition, source in untrusted_parts(contents, start, end):
                found.append((logic.both(reached, condition), source))
    return [part for part in found if memory.state.path.decide(part[0]) is not False]


def untrusted_parts(contents: Contents, start: Term, end: Term) -> list[tuple[Term, Provenance]]:
    """The inputs that may lie between two offsets, each with the condition that it does."""
    search = _InputSearch()
    search.visit(contents, start, end, logic.less(start, end))
    return [(condition, source) for source, condition in search.found.items()]


@final
class _InputSearch:
    def __init__(self) -> None:
        self.found: dict[Provenance, Term] = {}
        self._visits = 0

    def visit(self, layer: Contents, first: Term, last: Term, reached: Term) -> None:
        self._visits += 1
        if reached is FALSE or limits.TAINT_LAYERS.is_passed_by(self._visits):
            return
        if type(layer) is Unknown and layer.source is not None:
            self._note(layer.source, reached)
        elif type(layer) is Joined:
            self.visit(layer.if_true, first, last, logic.both(reached, layer.condition))
            self.visit(
                layer.if_false, first, last, logic.both(reached, logic.negate(layer.condition))
            )
        elif type(layer) is Span:
            meets = logic.both(logic.less(layer.start, last), logic.less(first, layer.end))
            inner = arithmetic.add(first, layer.shift), arithmetic.add(last, layer.shift)
            self.visit(layer.source, *inner, logic.both(reached, meets))
            hides = logic.both(logic.at_most(layer.start, first), logic.at_most(last, layer.end))
            self.visit(layer.below, first, last, logic.both(reached, logic.negate(hides)))
        elif type(layer) is Cells:
            for offset in layer.overlapping(first.low, last.high):
                self._character(layer.cells[offset][1], constant(offset), last, reached)
            while first.low == first.high and first.low in layer.cells:
                first = plus(first, layer.cells[first.low][0].size)
            self.visit(layer.below, first, last, logic.both(reached, logic.less(first, last)))
        elif type(layer) is Element:
            self._character(layer.value, layer.where.offset, last, reached)
            self.visit(layer.below, first, last, reached)

    def _character(self, value: Term, offset: Term, last: Term, reached: Term) -> None:
        copied = value.arguments[0] if value.op == terms.WRAP else value
        if copied.sources == terms.UNTRUSTED and type(copied.info) is Provenance:
            self._note(copied.info, logic.both(reached, logic.less(offset, last)))

    def _note(self, source: Provenance, condition: Term) -> None:
        self.found[source] = logic.either(self.found.get(source, FALSE), condition)
