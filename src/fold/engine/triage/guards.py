"""The claims that rest on the code's own tests of a limit, whatever the values come from."""

from collections.abc import Iterator
from typing import Final, NamedTuple, final

from fold.engine import limits
from fold.engine.facts import names
from fold.engine.memory.journal import Decision
from fold.engine.memory.objects import MemoryObject
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import Assignment, split_first_choice, substitute
from fold.engine.symbolic.terms import TRUE, UNTRUSTED, ZERO, Term
from fold.engine.trace import Provenance
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.feasibility import Feasibility
from fold.engine.triage.grounds import atoms
from fold.engine.triage.inputs import is_inspected, require_untested
from fold.engine.triage.numbers import runs_to_the_end
from fold.engine.triage.suppressions import Suppressed, Suppression
from fold.engine.triage.unguarded import WIDE_INPUT
from fold.ir.facts import RANGE_TESTED

_NARROWEST_SIZE: Final = 32  # bits; such arithmetic is taken not to wrap


class Guard(NamedTuple):
    """A test that holds exactly if the excess is at most `admits`."""

    admits: int
    within: Term
    decision: Decision


def contradicted(
    here: Feasibility, decision: Decision, message: str, model: Assignment, bad: Term
) -> Verdict:
    """The verdict whose evidence and cause are one of the code's own tests."""
    test = Provenance(decision.site, decision.path, message)
    test.moment = here.journal.decisions.index(decision)
    return Verdict("contradiction", model, bad, False, (test,), cause=decision.site.chain())


def shown_by(here: Feasibility, decision: Decision, message: str, bad: Term) -> Verdict | None:
    """As `contradicted`, if `bad` can hold here."""
    model = here.feasible(bad)
    if model is None:
        return None
    here.require_callee_to_agree(bad, model)
    return contradicted(here, decision, message, model, bad)


def admitted_by(relation: Term, excess: Term) -> tuple[int, Term] | None:
    """The largest excess that one side of the relation admits, and that side."""
    if relation.op not in (terms.AT_MOST, terms.EQUALS):
        return None
    tested, factor = logic.core_of(_unwrapped(relation.arguments[0]))
    core, scale = logic.core_of(excess)
    if tested is not core or scale % factor:
        return None
    ratio = scale // factor
    at_value = ratio * (
        relation.value - _constant_in(_unwrapped(relation.arguments[0]))
    ) + _constant_in(excess)
    if relation.op == terms.EQUALS:  # `p != end`, where `p` only comes nearer
        return (at_value - abs(ratio), logic.negate(relation)) if len(core.arguments) > 1 else None
    return (at_value, relation) if ratio > 0 else (at_value + ratio, logic.negate(relation))


def is_sign_test(relation: Term) -> bool:
    return relation.arguments[0].op != terms.SUM and relation.value in (0, -1)


def _constant_in(term: Term) -> int:
    return term.value if term.op == terms.SUM else 0


def _unwrapped(term: Term) -> Term:
    return arithmetic.unwrapped(term, _NARROWEST_SIZE)


@final
class PastLimit(Claim):
    """`excess` is above zero although the code tests it: too loosely, or to no effect.

    `slack` is how far off a test may be and still be meant for this buffer. `buffer` is set if the
    limit is only believed; then input that no test relates to the limit counts too.
    """

    def __init__(
        self,
        excess: Term,
        slack: int,
        buffer: MemoryObject | None = None,
        at_limit: Suppression | None = None,
        is_paired: bool = False,
        unit: int = 1,
        is_capacity: bool = False,
        is_read: bool = False,
    ) -> None:
        self.excess = _unwrapped(excess)
        self.slack = slack
        self.unit = unit  # the limit lies at a multiple of it
        self.is_capacity = is_capacity  # the limit includes the room for a terminator
        self.is_read = is_read  # a write at the count may append
        self.buffer = buffer
        self.is_paired = is_paired  # more than a test ties the limit to that buffer
        self.at_limit = at_limit  # the doubt if it is just one too far

    def judge(self, here: Feasibility) -> Verdict | None:
        if self.buffer is not None and _follows_alignment(here, self.buffer, self.excess):
            here.refuse(rules.LOOP_MAY_STOP)
        if self.buffer is not None and _is_below_other_end(here, self.buffer, self.excess):
            here.refuse(rules.OTHER_END)
        self._is_open = False  # some case was neither shown to be safe, nor judged by a guard
        for condition, excess, path in self._cases(here):
            self._is_open |= not self._guards
            try:
                verdict = self._judge_case(here, condition, excess, path)
            except Suppressed:
                continue
            if verdict is not None:
                return verdict
        return self._in_long_input(here) if self._is_open and self.is_paired else None

    def _in_long_input(self, here: Feasibility) -> Verdict | None:
        """Nothing unknown bears on it, and it happens in input longer than any caller promises."""
        buffer, excess, journal = self.buffer, self.excess, here.journal
        if buffer is None or buffer.input is None or here.memory.position.call_path is not None:
            return None
        if not (buffer.limits and excess.sources & terms.COUNTER) or self.at_limit is not None:
            return None
        known = buffer.base.symbols | journal.input_limits
        related = [it for it in here.path.literals() if it.symbols & journal.input_limits]
        tests = [it for it in journal.decisions if it.condition.symbols & journal.input_limits]
        if not tests or any(_mentions_unknown(it, known) for it in (excess, *related)):
            return None
        if any(logic.relation_of(it.condition) in journal.strided_tests for it in tests):
            here.refuse(rules.WHOLE_RECORDS)
        length = arithmetic.subtract(buffer.limits[0].end, buffer.base)
        if not any(it.condition.symbols & length.symbols for it in tests):
            here.refuse(rules.OTHER_GUARD)  # only the length of another buffer is tested
        bad = logic.both(
            logic.equal(excess, terms.ONE), logic.less(terms.constant(self.slack), length)
        )
        model = here.feasible(bad)
        if model is None:
            return None
        return contradicted(here, tests[-1], "the limit is tested here", model, bad)

    @property
    def _is_text(self) -> bool:
        """A walk over a C string stops at its terminator, whatever the limit."""
        return self.buffer is not None and self.buffer.is_terminated

    @property
    def _is_promised(self) -> bool:
        """Whether a caller may have made sure that the buffer has some least length."""
        buffer = self.buffer
        return buffer is None or buffer.input is None or all(it.is_promised for it in buffer.limits)

    def _untested(self, here: Feasibility, condition: Term, excess: Term) -> Verdict | None:
        """Input comes with its length, and is read at a fixed place with no test of that."""
        core, factor = logic.core_of(excess)
        if (
            core.op != terms.SYMBOL
            or factor > 0
            or core.sources not in (terms.PARAMETER, UNTRUSTED)
        ):
            return None
        if self._is_promised or _constant_in(excess) > self.slack:
            here.refuse(rules.CALLER_VALIDATES)
        if self.at_limit is not None:
            here.refuse(self.at_limit)
        if any(
            it.condition.symbols & core.symbols and it.condition.symbols != core.symbols
            for it in here.journal.decisions
        ):
            here.refuse(rules.OTHER_GUARD)
        everything = logic.all_of((condition, logic.less(ZERO, excess), logic.at_most(ZERO, core)))
        model = here.feasible(everything)
        if model is None:
            return None
        here.require_callee_to_agree(everything, model)
        return Verdict("untrusted-input", model, everything, False, cause=self.buffer)

    def _cases(self, here: Feasibility) -> Iterator[tuple[Term, Term, PathCondition]]:
        """The excess itself, then each way that its choices go, and a loop's last iteration."""
        pending = [(TRUE, self.excess)]
        for number, (condition, excess) in enumerate(pending):
            if limits.GUARD_CASES.is_reached_by(number):
                self._is_open = True
                return
            if excess.low == excess.high:
                if number and self.is_paired and 0 < excess.low <= self.unit:
                    self._guards: list[Guard] = []
                    yield condition, excess, here.path
                continue
            if here.path.bounds(excess)[1] <= 0:
                continue
            guards = [it for it in guards_of(here, excess) if not _is_jumped(here, it, excess)]
            # Narrowing the path is the costly part, so it waits for something to judge.
            if guards or (self.is_paired and _may_be_input(excess)):
                path = here.path.assume(condition)
                if path is None or path.bounds(excess)[1] <= 0:
                    continue
                if any(it.admits < self.unit and path.decide(it.within) for it in guards):
                    continue
                self._guards = guards
                yield condition, excess, path
            parts = excess.arguments if excess.op == terms.SUM else (excess,)
            counter = next((it for it in parts if it in here.journal.last_iterations), None)
            ways = split_first_choice(excess)
            if not ways and counter is not None and self.buffer is None:
                last = here.journal.last_iterations[counter]
                ways = [(logic.equal(counter, last), substitute(excess, {counter: last}))]
            pending += [
                (logic.both(condition, side), _unwrapped(taken))
                for side, taken in ways
                if here.path.decide(side) is not False
            ]

    def _judge_case(
        self, here: Feasibility, condition: Term, excess: Term, path: PathCondition
    ) -> Verdict | None:
        if excess.low == excess.high:
            return self._clamped(here, condition)
        passed = [it for it in self._guards if path.decide(it.within)]
        missed = [it for it in self._guards if _is_left_before(here, it, excess, path)]
        if missed and not passed:
            return self._after_loop(here, condition, excess, missed[0])
        exact = [it for it in self._guards if it.admits == 0 and _leads_here(it.decision, path)]
        bad = logic.less(ZERO, excess)
        if exact:
            guard = exact[0]
            relation = logic.relation_of(guard.within)
            is_loop = is_loop_test(here, guard) and relation in here.journal.counting
            if is_sign_test(relation) and (is_loop or (self.buffer and not self.buffer.input)):
                here.refuse(rules.ONLY_NOT_EMPTY)  # a loop over it says nothing of its least size
            bad, message = (
                logic.both(bad, logic.negate(guard.within)),
                "this test finds the limit reached, and execution goes on",
            )
            if (
                self.buffer is not None
                and self.buffer.input is None
                and here.path.decide(guard.within) is False
            ):
                here.refuse(rules.LOOSE_GUARD)  # the code means to go past it, so it is no limit
        elif passed:
            guard = min(passed, key=lambda it: it.admits)
            message = f"this test admits {'one' if guard.admits == 1 else guard.admits} too many"
            self._require_near(here, guard, excess)
        elif not self.is_paired:
            return None
        else:
            return self._by_input(here, condition, excess) or self._untested(
                here, condition, excess
            )
        is_full = self.is_capacity and not is_loop_test(here, guard)
        if self.at_limit and not is_full and (guard.admits <= self.unit or self._is_text):
            here.refuse(self.at_limit)
        _require_no_other_guard(here, excess, guard.decision)
        choosers = terms.symbols_in(
            condition.symbols & ~excess.symbols & ~here.journal.input_limits
        )
        if any(
            it.sources & (terms.UNKNOWN | terms.CALLER_MEMORY)
            and not it.is_pointer
            and it not in here.journal.elements
            for it in choosers
        ):
            here.refuse(rules.CHOSEN_BY_UNKNOWN)
        everything = logic.all_of((condition, bad, guard.decision.path.relative_to(here.path)))
        model = here.feasible(
            logic.both(
                everything, logic.at_most(excess, terms.constant(max(guard.admits, self.slack)))
            )
        )
        if model is None:
            return None
        here.require_callee_to_agree(everything, model)
        # A test of its own, inside the loop, shows that the position may get so far.
        is_by_loop = is_loop_test(here, guard) or condition.sources & terms.COUNTER
        if (
            not self.buffer
            and is_by_loop
            and not runs_to_the_end(here, everything, everything, model)
        ):
            here.refuse(rules.LOOP_MAY_STOP)
        if exact and not here.must_arrive(
            guard.decision.path, everything, model, here.free_sources
        ):
            here.refuse(rules.TWO_DECISIONS)
        return contradicted(here, guard.decision, message, model, everything)

    def _clamped(self, here: Feasibility, condition: Term) -> Verdict | None:
        """As in `if (n > size) n = size; buffer[n] = 0;`."""
        limit = terms.mask_of(it for it in self.excess.arguments if it.op != terms.ITE)
        relations = {it for it, _ in atoms(condition, limit) if it.op == terms.AT_MOST}
        # A search that finds nothing ends at the count.
        is_searched = self.is_read and not any(
            it.symbols & condition.symbols for it in here.path.literals()
        )
        clamps = [
            it
            for it in here.journal.decisions
            if logic.relation_of(it.condition) in relations
            if not is_sign_test(logic.relation_of(it.condition))
            if is_searched
            or here.journal.loop_tests.isdisjoint((it.condition, logic.negate(it.condition)))
        ]
        if not clamps:
            return None
        if self.at_limit and not self.is_capacity:
            here.refuse(self.at_limit)
        return shown_by(here, clamps[-1], "this lets it be the limit itself", condition)

    def _after_loop(
        self, here: Feasibility, condition: Term, excess: Term, guard: Guard
    ) -> Verdict | None:
        if self.at_limit and not self.is_capacity:
            here.refuse(self.at_limit)
        _require_no_other_guard(here, excess, guard.decision)
        step = terms.constant(abs(logic.core_of(excess)[1]))
        bad = logic.all_of((condition, logic.less(ZERO, excess), logic.at_most(excess, step)))
        message = "the loop may end at the limit, before it comes to this test"
        return shown_by(here, guard.decision, message, bad)

    def _require_near(self, here: Feasibility, guard: Guard, excess: Term) -> None:
        relation = logic.relation_of(guard.within)
        is_table = self.buffer is not None and self.buffer.member and self.buffer.input is None
        element = max(self.unit, abs(logic.core_of(excess)[1]))
        # As in `i < sizeof table`, which is the slack of a buffer whose size is known.
        counts_bytes = self.buffer is None and guard.admits + self.slack == self.slack * element
        if guard.admits > (element if is_table else self.slack) and not counts_bytes:
            here.refuse(rules.LOOSE_GUARD)
        if relation in here.journal.strided_tests:
            here.refuse(rules.WHOLE_RECORDS)
        is_input = self.buffer is not None and self.buffer.input is not None
        if not is_input and relation in here.journal.uneven_tests and len(excess.arguments) > 1:
            here.refuse(rules.WHOLE_RECORDS)
        # In an early iteration, nothing shows that the loop counts larger units than bytes.
        is_early = logic.core_of(excess)[0].op == terms.SYMBOL and is_loop_test(here, guard)
        is_uneven = is_early or (self.buffer and relation.op == terms.EQUALS)
        if not is_input and is_uneven and guard.admits > self.unit:
            here.refuse(rules.WHOLE_RECORDS)
        if guard.admits > self.unit and relation.op == terms.EQUALS and is_loop_test(here, guard):
            here.refuse(rules.LOOSE_GUARD)  # it follows from an earlier step past the limit
        if (
            is_sign_test(relation)
            and self._is_promised
            and (not is_input or relation.value or relation not in here.journal.loop_tests)
        ):
            here.refuse(rules.ONLY_NOT_EMPTY)

    def _by_input(self, here: Feasibility, condition: Term, excess: Term) -> Verdict | None:
        """Input says how far to go, and nothing compares it with the limit."""
        assert self.buffer is not None
        inputs = terms.symbols_from(excess, UNTRUSTED)
        counters = terms.symbols_from(excess, terms.COUNTER)
        for counter in (it for it in counters if it in here.journal.last_iterations):
            last = here.journal.last_iterations[counter]
            condition = logic.both(condition, logic.equal(counter, last))
            excess = _unwrapped(substitute(excess, {counter: last}))
            inputs = terms.symbols_from(excess, UNTRUSTED)
        parts = (
            zip(excess.arguments, excess.coefficients, strict=True)
            if excess.op == terms.SUM
            else ()
        )
        driven = ZERO
        for part, factor in parts:
            if part.sources == UNTRUSTED and part.op != terms.ITE and not part.is_condition:
                driven = arithmetic.add(driven, part, factor)
        reach = here.path.bounds(driven)[1]
        rest = arithmetic.subtract(excess, driven)
        least = WIDE_INPUT if self.buffer.input is None else 0xFF if self._is_promised else 1
        if reach < least or rest.sources & (UNTRUSTED | terms.COUNTER):
            return None
        if excess.sources & terms.IMPRECISE:
            here.refuse(rules.LOST_VALUE)
        if any(driven.symbols & it.end.symbols for it in self.buffer.limits):
            here.refuse(rules.WHOLE_RECORDS)  # it counts something larger than an element
        if driven.symbols & self.buffer.lengths or (self._is_text and counters):
            here.refuse(rules.TERMINATOR)
        require_untested(here, inputs, RANGE_TESTED)
        if any(is_inspected(here.path, it.info) for it in inputs):
            here.refuse(rules.VALIDATED_INPUT)
        tests = [it.condition for it in here.journal.decisions]
        if any(
            _mentions_unknown(it, self.buffer.base.symbols | here.journal.input_limits)
            for test in tests
            for it, _ in atoms(test, driven.symbols)
        ):
            here.refuse(rules.GUARDED_INPUT)
        is_untested = rest.symbols and not terms.mask_of(tests) & rest.symbols
        if here.memory.position.root.internal and is_untested:
            here.refuse(rules.CALLER_VALIDATES)
        starts_within = logic.at_most(rest, ZERO) if rest.symbols else TRUE
        everything = logic.all_of((condition, logic.less(ZERO, excess), starts_within))
        model = here.feasible(everything)
        if model is None:
            return None
        here.require_callee_to_agree(everything, model)
        causes = tuple(dict.fromkeys(it.info for it in inputs if type(it.info) is Provenance))
        return Verdict("untrusted-input", model, everything, False, causes)


def guards_of(here: Feasibility, excess: Term) -> Iterator[Guard]:
    """The latest come first, of those that test nothing else."""
    mask = excess.symbols
    related = [it for it in reversed(here.journal.decisions) if it.condition.symbols & mask == mask]
    related.sort(key=lambda it: it.condition.symbols != mask)
    for decision in limits.GUARDS.cut(related):
        for relation, _ in atoms(decision.condition, mask):
            found = admitted_by(relation, excess) if relation.symbols == mask else None
            if found is not None:
                yield Guard(*found, decision)


def _follows_alignment(here: Feasibility, buffer: MemoryObject, excess: Term) -> bool:
    """Whether it counts the iterations of a loop that tests the bits of the cursor's address."""
    cursors = {buffer.base.symbols | it.symbols for it in terms.symbols_from(excess, terms.COUNTER)}
    return any(it.condition.symbols in cursors for it in here.journal.decisions)


def _is_below_other_end(here: Feasibility, buffer: MemoryObject, excess: Term) -> bool:
    """Whether the way keeps the pointer below an end that is not the believed one."""
    for literal in here.path.literals():
        for relation, holds in atoms(literal, buffer.base.symbols):
            tested = _unwrapped(relation.arguments[0]) if relation.op == terms.AT_MOST else ZERO
            slope = arithmetic.coefficient_of(tested, buffer.base)
            others = terms.symbols_in(tested.symbols & ~excess.symbols & ~buffer.base.symbols)
            if slope and holds is (slope > 0) and any(map(_may_be_end, others)):
                return True
    return False


def _may_be_end(pointer: Term) -> bool:
    """Another parameter is more often a position, unless its name says otherwise."""
    is_member = pointer.sources == terms.CALLER_MEMORY
    return pointer.is_pointer and (is_member or names.is_end(pointer.name))


def _may_be_input(excess: Term) -> bool:
    """Whether it is the length of the input, a counter, or has input among its parts."""
    parts = excess.arguments if excess.op == terms.SUM else (excess,)
    is_length = len(parts) == 1 and parts[0].op == terms.SYMBOL
    return is_length or any(
        it.sources in (UNTRUSTED, terms.COUNTER) and it.op != terms.ITE for it in parts
    )


def _mentions_unknown(relation: Term, known: int) -> bool:
    return any(it.sources & terms.OPAQUE for it in terms.symbols_in(relation.symbols & ~known))


def _is_left_before(here: Feasibility, guard: Guard, excess: Term, path: PathCondition) -> bool:
    """Whether it tests a loop's position, and `path` left the loop earlier in the iteration."""
    counters = terms.symbols_from(excess, terms.COUNTER)
    if guard.admits or len(counters) != 1 or not is_loop_test(here, guard):
        return False
    is_rising = arithmetic.coefficient_of(excess, counters[0]) > 0
    return (
        is_rising and not guard.decision.site.frame.depth and not _leads_here(guard.decision, path)
    )


def _is_jumped(here: Feasibility, guard: Guard, excess: Term) -> bool:
    """`while (left > 0)` does not stop an unsigned count that input takes past zero."""
    relation = logic.relation_of(guard.within)
    tested = relation.arguments[0]
    is_for_zero = tested.op == terms.WRAP and not tested.low
    if is_for_zero and relation.value:
        is_for_zero = here.path.bounds(tested.arguments[0])[0] < 0
    parts = excess.arguments if excess.op == terms.SUM else ()
    return (is_for_zero or relation.op == terms.EQUALS) and any(
        it.sources == UNTRUSTED and it.op != terms.ITE and arithmetic.coefficient_of(excess, it) > 0
        for it in parts
    )


def is_loop_test(here: Feasibility, guard: Guard) -> bool:
    return bool({guard.within, guard.within.negation} & here.journal.loop_tests)


def _leads_here(decision: Decision, path: PathCondition) -> bool:
    """Whether the function's own code made it, and may have on the way to `path`."""
    return (
        not decision.site.frame.depth and path.decide(decision.path.relative_to(path)) is not False
    )


def _require_no_other_guard(here: Feasibility, excess: Term, guard: Decision) -> None:
    """A bound on one part of the excess by an unknown may be tighter than the guard."""
    mask = excess.symbols & ~terms.mask_of(terms.symbols_from(excess, UNTRUSTED))
    literals = here.path.literals()
    nearest = terms.symbols_in(terms.mask_of(literals[-2:]) & ~excess.symbols)
    if any(names.is_remainder(it.name) for it in nearest if it.name):
        here.refuse(rules.OTHER_GUARD)
    # Whatever was tested before, the code still thought that the limit might come first.
    for literal in here.path.literals(here.path.fork_from(guard.path)):
        for relation, holds in atoms(literal, mask):
            others = terms.symbols_in(relation.symbols & ~excess.symbols)
            is_bound = holds is not None and relation is not logic.relation_of(guard.condition)
            if (
                is_bound
                and any(it.sources & terms.OPAQUE for it in others)
                and _limits(relation, holds, excess)
            ):
                here.refuse(rules.OTHER_GUARD)


def _limits(relation: Term, holds: bool | None, excess: Term) -> bool:
    """Whether it bounds some part of the excess from the side that matters."""
    tested = _unwrapped(relation.arguments[0])
    for part in excess.arguments if excess.op == terms.SUM else (excess,):
        factor = arithmetic.coefficient_of(tested, part) or _coefficient_of_choice(tested, part)
        slope = factor * arithmetic.coefficient_of(excess, part)
        if slope and (holds if relation.op == terms.EQUALS else (slope > 0) == holds):
            return True
    return False


def _coefficient_of_choice(tested: Term, part: Term) -> int:
    """A cursor that took one of several steps is a choice among sums of its start."""
    for it in tested.arguments if tested.op == terms.SUM and part.op == terms.SYMBOL else ():
        if it.op == terms.ITE and all(arm.symbols & part.symbols for arm in it.arguments[1:]):
            return arithmetic.coefficient_of(tested, it)
    return 0
