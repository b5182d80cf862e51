"""Whether untrusted input is among the bytes in memory, and where it comes from."""

from typing import Final, final

from fold.engine import limits
from fold.engine.memory import objects
from fold.engine.memory.contents import BYTE, Cells, Contents, Element, Joined, Span, Unknown
from fold.engine.memory.store import Memory
from fold.engine.memory.strings import end_of_string
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.arithmetic import add, plus
from fold.engine.symbolic.terms import FALSE, ZERO, Term, constant
from fold.engine.trace import Provenance
from fold.ir.facts import Place

ARGUMENTS: Final = "the command line"
ENVIRONMENT: Final = "the environment"
STREAM: Final = "a file or standard input"
NETWORK: Final = "the network"
DECLARED: Final = "a declared source"
BOUNDARY: Final = "the library's boundary"
ARGUMENT: Final = "a buffer that the caller gives"
MEMBER: Final = "a member that is filled from input"
CHANCE: Final = "a random generator"

TEXT_BITS: Final = 20  # of the length of a text: no finding needs one of gigabytes

_UNKNOWN: Final = terms.PARAMETER, terms.CALLER_MEMORY, terms.UNKNOWN, terms.IMPRECISE


def believed_input(
    memory: Memory, message: str, place: Place | None = None, tests: int = 0
) -> Provenance:
    source = memory.belief(message, place)
    source.detail, source.is_belief, source.tests = BOUNDARY, True, tests
    return source


def label_element(memory: Memory, value: Term, buffer: Provenance, name: str) -> None:
    """Each read of a buffer of input is a source of its own, and so has its own findings."""
    subject = f"`{name}`" if name else "this"
    source = believed_input(memory, f"{subject} is input: {buffer.message}")
    source.detail = buffer.detail
    label(memory, value, source)


def label(memory: Memory, value: Term, source: Provenance, bits: int = 0) -> None:
    """Takes an unknown number for input of at most `bits` bits. A summary keeps what it was too."""
    if value.op == terms.WRAP:
        value = value.arguments[0]
    is_unknown = value.op == terms.SYMBOL and value.sources in _UNKNOWN and not value.is_pointer
    if is_unknown and value.high - value.low < 1 << 65:
        memory.journal.labelled[value] = value.sources, value.info
        value.sources, value.info, value.depends_on_unknown = terms.UNTRUSTED, source, False
        if 0 < bits < (value.high - value.low).bit_length():
            fits = logic.both(logic.at_most(ZERO, value), logic.less(value, constant(1 << bits)))
            memory.journal.presumptions.append(fits)
            memory.journal.widths[value] = bits


def input_that_decides(memory: Memory, condition: Term, but_for: int = 0) -> Provenance | None:
    """If nothing else does, but for how a table or a function classifies its characters."""
    found = None
    for symbol in terms.symbols_in(condition.symbols & ~but_for):
        is_class = symbol in memory.journal.elements and symbol.symbols.bit_count() > 1
        if symbol.sources & terms.OPAQUE and not is_class:
            return None
        if symbol.sources == terms.UNTRUSTED and type(symbol.info) is Provenance:
            found = found or symbol.info
    return found


def believed_text(memory: Memory, pointer: Term) -> Provenance | None:
    """Why the caller's string is taken for input, if it is."""
    objs = memory.objects_of(pointer)
    return next((it.input for it in objs if it.input and it.kind == objects.FOREIGN), None)


def label_length(memory: Memory, pointer: Term, length: Term) -> None:
    """Input is as long as it likes, unless another measure of the same text was tested."""
    journal = memory.journal
    for _, obj, offset, _ in memory.targets(pointer):
        if obj is None or obj.input is None or obj.kind != objects.FOREIGN:
            continue
        contents, start = memory.state.contents(obj), memory.settled(offset)
        own = arithmetic.subtract(end_of_string(contents, start, 1), start)
        if own.op == terms.SYMBOL and own.symbols & length.symbols & ~obj.lengths:
            if not any(
                it.condition.symbols & obj.lengths and it.condition not in journal.loop_tests
                for it in journal.decisions
            ):
                label(memory, own, obj.input, TEXT_BITS)
                first = memory.load(add(obj.base, start), BYTE)
                label_element(memory, first, obj.input, "")
                journal.presumptions.append(logic.equal(logic.truth(first), logic.truth(own)))
            obj.lengths |= own.symbols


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
