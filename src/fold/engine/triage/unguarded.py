"""The claims that input reaches past a buffer, since nothing at all compares the two."""

from collections.abc import Iterator
from typing import Final, final

from fold.engine import limits
from fold.engine.memory.contents import BYTE, Loaded, read_at
from fold.engine.memory.objects import MemoryObject
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import split_first_choice
from fold.engine.symbolic.terms import OPAQUE, TRUE, UNTRUSTED, Term
from fold.engine.trace import Provenance
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.feasibility import Feasibility
from fold.engine.triage.inputs import require_untested
from fold.ir.facts import RANGE_TESTED
from fold.ir.types import scalar

WIDE_INPUT: Final = 1 << 15  # no table is taken to be this long
_LONG_INPUT: Final = 1 << 20  # bytes
_LONGEST_TOKEN: Final = 8  # characters


def free_length_in(here: Feasibility, value: Term) -> Term | None:
    """The length of the caller's input, if `value` grows with it and with no other unknown."""
    value = arithmetic.unwrapped(value, 32)
    for length in here.journal.free_lengths if value.sources & terms.PARAMETER else ():
        if arithmetic.coefficient_of(value, length) > 0 and not _is_opaque(value, length):
            return length
    return None


def by_whole_input(here: Feasibility, length: Term, bad: Term) -> Verdict | None:
    """Input of an ordinary length is enough for `bad`."""
    if any(it.symbols & length.symbols and _is_opaque(it, length) for it in here.path.literals()):
        here.refuse(rules.GUARDED_INPUT)
    if here.journal.passed & length.symbols:
        here.refuse(rules.VALIDATED_INPUT)
    model = here.feasible(logic.both(bad, logic.at_most(length, terms.constant(_LONG_INPUT))))
    if model is None:
        return None
    here.require_callee_to_agree(bad, model)
    return Verdict("untrusted-input", model, bad, False, (here.journal.free_lengths[length],))


def _is_opaque(term: Term, but_for: Term) -> bool:
    return any(it.sources & OPAQUE for it in terms.symbols_in(term.symbols & ~but_for.symbols))


@final
class Uncompared(Claim):
    """Input is the index into a container, and no test mentions it."""

    def __init__(self, index: Term, highest: Term) -> None:
        self.index = index
        self.highest = highest

    def judge(self, here: Feasibility) -> Verdict | None:
        index, journal = self.index, here.journal
        inputs = terms.symbols_from(index, UNTRUSTED)
        if here.path.bounds(index)[1] < WIDE_INPUT or self.highest.symbols & index.symbols:
            return None
        require_untested(here, inputs, RANGE_TESTED)
        if any(it.condition.symbols & index.symbols for it in journal.decisions):
            here.refuse(rules.GUARDED_INPUT)
        if journal.passed & index.symbols:
            here.refuse(rules.VALIDATED_INPUT)
        bad = logic.both(logic.less(self.highest, index), logic.less(terms.constant(0xFF), index))
        model = here.feasible(bad)
        if model is None:
            return None
        here.require_callee_to_agree(bad, model)
        causes = tuple(dict.fromkeys(it.info for it in inputs if type(it.info) is Provenance))
        return Verdict("untrusted-input", model, bad, False, causes)


@final
class PastTerminator(Claim):
    """The code knows one character of a string, and steps over the next, which may end it."""

    def __init__(self, text: MemoryObject, offset: Term) -> None:
        self.text = text
        self.offset = offset

    def judge(self, here: Feasibility) -> Verdict | None:
        if (verdict := self._in_search(here)) or not self.text.is_terminated:
            return verdict
        for condition, position, path in self._cases(here):
            skipped = self._skipped(here, position, path)
            if skipped is None:
                continue
            if self.text.lengths or self.text in here.journal.shown:
                here.refuse(rules.OTHER_GUARD)
            # A character at a position that was not settled may be this very one.
            read = terms.symbols_in(terms.mask_of(it.condition for it in here.journal.decisions))
            relevant = condition.symbols | terms.mask_of(here.path.literals())
            if skipped.symbols & terms.mask_of(read) or any(
                _is_elsewhere(it, self.text, here) and it.symbols & relevant for it in read
            ):
                here.refuse(rules.INSPECTED_INPUT)
            bad = logic.both(condition, logic.is_zero(skipped))
            model = here.feasible(bad)
            if model is not None and type(self.text.input) is Provenance:
                here.require_callee_to_agree(bad, model)
                return Verdict("untrusted-input", model, bad, False, (self.text.input,))
        return None

    def _in_search(self, here: Feasibility) -> Verdict | None:
        """As in `while (*s != '"') s++`, which nothing else ends."""
        text, journal, position = self.text, here.journal, here.memory.position
        last, literals = here.path.literal or TRUE, here.path.literals()
        relation = logic.relation_of(last)
        is_search = last.op == terms.NOT and relation.op == terms.EQUALS and relation.value > 0
        if not (is_search and last in journal.loop_tests and position.iteration) or text.limits:
            return None
        contents, before = here.memory.state.contents(text), self.offset.low - 1
        views = [contents.read(read_at(before, kind)) for kind in (BYTE, scalar("i8"))]
        if self.offset.low != self.offset.high or relation.arguments[0] not in views:
            return None
        start = position.running_iterations[position.iteration]
        if start is None or here.path.literals(here.path.fork_from(start)):
            return None
        if text.lengths or text in journal.shown or any(it.sources & OPAQUE for it in literals):
            here.refuse(rules.OTHER_GUARD)
        if position.root.internal:
            here.refuse(rules.CALLER_VALIDATES)
        bad = logic.is_zero(relation.arguments[0])
        model = here.feasible(bad)
        if model is None or type(text.input) is not Provenance:
            return None
        return Verdict("untrusted-input", model, bad, False, (text.input,))

    def _cases(self, here: Feasibility) -> Iterator[tuple[Term, int, PathCondition]]:
        pending = [(TRUE, self.offset, here.path)]
        for number, (condition, offset, path) in enumerate(pending):
            if limits.GUARD_CASES.is_reached_by(number):
                return
            if offset.low == offset.high and offset.low <= _LONGEST_TOKEN:
                yield condition, offset.low, path
            for side, taken in split_first_choice(offset):
                if (narrowed := path.assume(side)) is not None:
                    pending.append((logic.both(condition, side), taken, narrowed))

    def _skipped(self, here: Feasibility, position: int, path: PathCondition) -> Term | None:
        """The first character that may be zero, if the one before it is known."""
        contents, is_known = here.memory.state.contents(self.text), False
        for at in range(position):
            views = [contents.read(read_at(at, kind)) for kind in (BYTE, scalar("i8"))]
            if not any(path.decide(logic.truth(it)) for it in views):
                is_data = any(path.decide(logic.is_zero(it)) for it in views)
                return views[0] if is_known and not is_data else None
            is_known = any(low == high for low, high in map(path.bounds, views))
        return None


def _is_elsewhere(character: Term, text: MemoryObject, here: Feasibility) -> bool:
    """Whether it was read from the text at an offset that depends on the path."""
    loaded = here.journal.labelled.get(character, (0, None))[1]
    return (
        type(loaded) is Loaded and loaded.base is text.base and loaded.offset.op != terms.CONSTANT
    )


@final
class WrapsInTest(Claim):
    """Input makes the sum in a test for room wrap around, so that the test passes."""

    def __init__(self, total: Term) -> None:
        self.total = total

    def judge(self, here: Feasibility) -> Verdict | None:
        total, exact, journal = self.total, self.total.arguments[0], here.journal
        inputs = terms.symbols_from(exact, UNTRUSTED)
        others = [it for it in terms.symbols_in(exact.symbols) if it.sources != UNTRUSTED]
        ordinary = [logic.at_most(it, terms.constant(_LONG_INPUT)) for it in others]
        ordinary += [logic.at_most(terms.ZERO, it) for it in others]
        bad = logic.all_of([logic.less(terms.constant(total.high), exact), *ordinary])
        if here.path.assume(bad) is None:
            return None
        require_untested(here, inputs, RANGE_TESTED)
        mask = terms.mask_of(inputs)
        tests = [it.condition for it in journal.decisions if it.condition.symbols & mask]
        if sum(_is_opaque(it, terms.ZERO) for it in tests) > 1:
            here.refuse(rules.GUARDED_INPUT)
        model = here.feasible(bad)
        if model is None:
            return None
        causes = tuple(dict.fromkeys(it.info for it in inputs if type(it.info) is Provenance))
        return Verdict("untrusted-input", model, bad, False, causes)
