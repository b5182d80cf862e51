"""The claim that a number leaves its range: for certain, by input, or at a loop's end."""

from collections.abc import Callable, Iterator
from typing import Final, final

from fold.engine import limits
from fold.engine.memory import taint
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import Assignment, rewrite, substitute, under_model
from fold.engine.symbolic.terms import (
    COUNTER,
    FAILURE,
    IMPRECISE,
    ITE,
    OPAQUE,
    PRESUMED,
    TRUE,
    UNTRUSTED,
    Term,
)
from fold.engine.trace import Provenance
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.feasibility import FREE, Feasibility
from fold.engine.triage.grounds import atoms
from fold.engine.triage.inputs import is_inspected, require_untested
from fold.engine.triage.suppressions import Suppressed
from fold.engine.triage.unguarded import WIDE_INPUT, by_whole_input, free_length_in
from fold.ir.facts import RANGE_TESTED, ZERO_TESTED
from fold.model.finding import Ground

_LONGEST_DRIVEN_RUN: Final = 1 << 24  # iterations
_NEAR: Final = 1 << 10
_LARGEST_ORDINARY: Final = 1 << 24


@final
class BadNumber(Claim):
    """`direction` says whether large (1) or small (-1) values of `subject` are the bad ones."""

    def __init__(
        self, subject: Term, is_bad: Callable[[Term], Term], direction: int = 0, given: Term = TRUE
    ) -> None:
        self.subject = subject
        self.is_bad = is_bad
        self.direction = direction
        self.given = given

    def judge(self, here: Feasibility) -> Verdict | None:
        known = here.path.decide(self.is_bad(self.subject))
        is_lost = self.given.sources & IMPRECISE and not self._is_any_size(self.subject)
        if known is False or (is_lost and here.refuses(rules.LOST_CONDITION)):
            return None
        if not known and _stays_unknown(here, self.subject) and here.refuses(rules.UNKNOWN_OPERAND):
            return None
        if known and self.direction and _is_in_uncounted_iteration(here):
            here.refuse(rules.LOOP_MAY_STOP)
        for condition, value, narrowed in self._cases(here):
            try:
                verdict = self._judge_case(here, condition, value, narrowed)
            except Suppressed:
                continue
            if verdict is not None:
                is_definite = known and self.given is TRUE and not verdict.causes
                return verdict._replace(ground="definite") if is_definite else verdict
        return None

    def _is_any_size(self, value: Term) -> bool:
        """Whether the unknowns cancel out, and all that is given is that some size is not zero."""
        is_plain = logic.relation_of(self.given).op in (terms.AT_MOST, terms.EQUALS)
        return value.low == value.high and is_plain and bool(self.given.sources & IMPRECISE)

    def _certain(self, here: Feasibility, condition: Term) -> Verdict | None:
        model = here.feasible(condition)
        return None if model is None else Verdict("program-made", model, condition, False)

    def _cases(self, here: Feasibility) -> Iterator[tuple[Term, Term, PathCondition]]:
        """Split on the choices in the subject until no opaque value hides among the others."""
        start = here.path.assume(self.given)
        pending = [(self.given, self.subject, start)] if start else []
        most = limits.NUMBER_CASES.value
        left = most if self.subject.sources & UNTRUSTED else most // 2
        while pending and left:
            condition, value, path = pending.pop()
            value = _decided(value, path)
            known = path.decide(self.is_bad(value))
            if known is False:
                continue
            left -= 1
            if not known and _stays_unknown(here, value) and here.refuses(rules.UNKNOWN_OPERAND):
                continue
            fork = _first_choice(value) if value.sources & OPAQUE and not known else None
            if fork is None:
                yield condition, value, path
            elif not (fork.sources & IMPRECISE and here.refuses(rules.LOST_CONDITION)):
                for side in (logic.negate(fork), fork):
                    narrowed = path.assume(side)
                    if narrowed is not None:
                        pending.append((logic.both(condition, side), value, narrowed))
        if pending:
            limits.NUMBER_CASES.hit()

    def _judge_case(
        self, here: Feasibility, condition: Term, value: Term, path: PathCondition
    ) -> Verdict | None:
        value, last_iteration, drivers = self._at_last_iteration(here, value, path)
        really_bad = self.is_bad(value)
        length = free_length_in(here, value) if self.direction else None
        if length is not None and not condition.sources & OPAQUE & ~terms.PARAMETER:
            reached = logic.all_of((condition, last_iteration, really_bad))
            return by_whole_input(here, length, reached)
        if self.direction and value.sources & UNTRUSTED and value.depends_on_unknown:
            value = _against_worst_unknowns(value, path)
        elif drivers:
            value = _from_the_start(value)
        bad, free = self.is_bad(value), here.free_sources
        known = path.decide(bad)
        if known is False:
            return None
        # An unknown that cancels out is no doubt.
        if (
            condition.sources & IMPRECISE and not self._is_any_size(value)
        ) or value.sources & IMPRECISE:
            here.refuse(rules.LOST_VALUE)
        if not known:
            if value.sources & OPAQUE or value.depends_on_unknown:
                here.refuse(rules.UNKNOWN_OPERAND)
            self._require_unguarded(here, value, path)
        everything = logic.all_of((condition, last_iteration, bad, really_bad))
        is_opaque = not (value.sources | condition.sources) & free
        if self._is_any_size(self.subject):
            return self._certain(here, everything)
        is_provided_for = bool(known) and _is_own_case(here, condition)
        if is_opaque and not (is_provided_for or here.holds_for_all_unknowns(condition, {}, free)):
            here.refuse(rules.CHOSEN_BY_UNKNOWN)  # the common case, answered without a model
        model = here.feasible(everything)
        if model is None:
            return None
        inputs = [it.info for it in terms.symbols_from(under_model(value, model), UNTRUSTED)]
        inputs += drivers
        causes = tuple(dict.fromkeys(source for source in inputs if type(source) is Provenance))
        is_chosen = (known or not inputs) and not is_provided_for
        if is_chosen and not here.holds_for_all_unknowns(condition, model, free):
            here.refuse(rules.CHOSEN_BY_UNKNOWN)
        if not inputs:
            here.require_callee_to_agree(everything, model)
            if not runs_to_the_end(here, last_iteration, everything, model):
                here.refuse(rules.LOOP_MAY_STOP)
        ground: Ground = "untrusted-input" if inputs else "program-made"
        if not inputs and value.sources & FAILURE:
            failed = [it for it in terms.symbols_from(value, FAILURE) if model.get(it)]
            ground, causes = ("fallible-call", (failed[0].info,)) if failed else (ground, ())
        is_proved = here.is_exact(everything)
        is_proved &= not (is_provided_for and here.memory.position.root.internal)
        return Verdict(ground, model, everything, is_proved, causes)

    def _at_last_iteration(
        self, here: Feasibility, value: Term, path: PathCondition
    ) -> tuple[Term, Term, list[Provenance]]:
        """The value there, the condition for being there, and the input that keeps a loop going."""
        journal, reached, ended = here.journal, TRUE, 0
        if value.sources & COUNTER and path.decide(self.is_bad(value)):
            # Every iteration after the peeled ones overruns a short array, but a count may end it.
            counters = terms.symbols_from(value, COUNTER)
            lasts = [journal.last_iterations.get(it) for it in counters]
            is_sentinel = None in lasts and not any(it in journal.input_driven for it in counters)
            if is_sentinel or any(last is not None and last.sources & OPAQUE for last in lasts):
                here.refuse(rules.LOOP_MAY_STOP)
        while value.sources & COUNTER and not path.decide(self.is_bad(value)):
            # A table's entry carries the symbols of its index, which no substitution removes.
            counters = [s for s in terms.symbols_in(value.symbols & ~ended) if s.sources == COUNTER]
            counter = max(counters, key=terms.by_number, default=None)
            last = journal.last_iterations.get(counter) if counter else None
            is_grown = counter is not None and counter.symbols & journal.grown
            if counter and is_grown and arithmetic.coefficient_of(value, counter) <= 0:
                here.refuse(rules.SAME_TEXT)  # an earlier loop has counted what is needed
            if counter is None or last is None:
                if counter is not None and _input_keeps_running(here, counter, value):
                    return value, reached, [journal.input_driven[counter]]
                here.refuse(rules.UNKNOWN_LOOP_BOUND)
                break
            ended |= counter.symbols
            reached = logic.both(reached, logic.equal(counter, last))
            value = _decided(substitute(value, {counter: last}), path)
        return value, reached, []

    def _require_unguarded(self, here: Feasibility, value: Term, path: PathCondition) -> None:
        """The input in `value` must not have been compared with something opaque, as a limit is."""
        inputs = terms.symbols_from(value, UNTRUSTED)
        if any(is_inspected(here.path, symbol.info) for symbol in inputs):
            here.refuse(rules.VALIDATED_INPUT)
        require_untested(here, inputs, RANGE_TESTED if self.direction else ZERO_TESTED)
        signs = {
            (it.info, arithmetic.coefficient_of(value, it) > 0)
            for it in inputs
            if it in here.journal.labelled and arithmetic.coefficient_of(value, it)
        }
        if any((source, not sign) in signs for source, sign in signs):
            here.refuse(rules.SAME_TEXT)
        mask = terms.mask_of(inputs)
        widened = sum(
            counter.symbols
            for counter in terms.symbols_in(~value.symbols & logic.all_of(path.literals()).symbols)
            if counter.sources == COUNTER and counter not in here.journal.last_iterations
        )

        # Input that a constant keeps near the limit has had its test, and that is too loose.
        is_clamped = path.bounds(value)[1] < _NEAR and all(it.high >= WIDE_INPUT for it in inputs)

        def is_opaque(term: Term) -> bool:
            """That it fits into the input does not make it fit anywhere else."""
            others = terms.symbols_in(term.symbols & ~here.journal.input_limits)
            return bool(term.symbols & widened) or any(
                it.sources & OPAQUE & ~PRESUMED for it in others
            )

        for condition in here.context(here.path, [value]):
            if condition.symbols & mask and is_opaque(condition):
                for atom, holds in atoms(_decided(condition, path, conditions=False), mask):
                    if (
                        is_opaque(atom)
                        and _is_operand(mask, atom)
                        and _may_limit(atom, holds, value, self.direction, not is_clamped)
                    ):
                        here.refuse(rules.GUARDED_INPUT)


def _is_in_uncounted_iteration(here: Feasibility) -> bool:
    return not here.journal.uncounted.isdisjoint(here.memory.position.running_iterations)


def _is_own_case(here: Feasibility, condition: Term) -> bool:
    """Whether the function's own tests choose it, and nothing is tested from there to the fault.

    So it is with the index of a search that finds nothing.
    """
    own = {
        atom: it
        for it in reversed(here.journal.decisions)
        if it.condition.symbols & condition.symbols and not it.site.frame.depth
        for atom, _ in atoms(it.condition, condition.symbols)
    }
    tests = [own.get(atom) for atom, _ in atoms(condition, condition.symbols)]
    if not tests or here.memory.position.call_path is not None:
        return False
    return all(it and not here.path.literals(here.path.fork_from(it.path)) for it in tests)


def _against_worst_unknowns(value: Term, path: PathCondition) -> Term:
    """Each opaque part of a sum at the end of its ordinary range that makes the sum smallest."""
    if value.op != terms.SUM:
        return value
    total = terms.constant(value.value)
    for part, factor in zip(value.arguments, value.coefficients, strict=True):
        if (
            part.sources & OPAQUE
            and not part.sources & (UNTRUSTED | IMPRECISE)
            and not part.is_pointer
        ):
            low, high = path.bounds(part)
            worst = max(low, -_LARGEST_ORDINARY) if factor > 0 else min(high, _LARGEST_ORDINARY)
            total = arithmetic.plus(total, factor * max(low, min(worst, high)))
        else:
            total = arithmetic.add(total, part, factor)
    return total if path.bounds(total)[1] > 0 else value


def _input_keeps_running(here: Feasibility, counter: Term, value: Term) -> bool:
    """As in `while ((c = getchar()) != EOF)`, and for so few iterations that it is a real risk."""
    slope = arithmetic.coefficient_of(value, counter)
    rest = _from_the_start(arithmetic.add(value, counter, -slope))
    if counter not in here.journal.input_driven or rest.low < -_LONGEST_DRIVEN_RUN * abs(slope):
        return False
    return all(
        not it.sources & OPAQUE or taint.input_that_decides(here.memory, it)
        for it in here.path.literals()
        if it.number > counter.number
    )


def _from_the_start(value: Term) -> Term:
    """A member that the sum grows with is a position, and is not below zero."""
    parts = zip(value.arguments, value.coefficients, strict=False) if value.op == terms.SUM else ()
    for part, factor in parts:
        if factor > 0 and part.sources == terms.CALLER_MEMORY and not part.is_pointer:
            value = arithmetic.add(value, part, -factor)
    return value


def runs_to_the_end(
    here: Feasibility, last_iteration: Term, condition: Term, model: Assignment
) -> bool:
    """False if a sentinel may stop the loop early, or a test keep its end from the fault."""
    counters = terms.mask_of(terms.symbols_from(last_iteration, COUNTER))
    tests = [literal for literal in here.path.literals() if literal.symbols & counters]
    if not tests:
        return True
    start = next(node for node in here.path.lineage() if node.literal is tests[0])
    return here.must_arrive(start, condition, model, FREE)


def _is_operand(mask: int, term: Term) -> bool:
    """Whether one of the symbols is computed with, and does not merely choose a value."""
    seen, pending = {term}, [term]
    for node in pending:
        if node.op == terms.SYMBOL:
            return True
        parts = node.arguments[1:] if node.op == ITE else node.arguments
        new = [it for it in parts if it.symbols & mask and it not in seen]
        seen.update(new)
        pending += new
    return False


def _may_limit(atom: Term, holds: bool | None, value: Term, direction: int, in_doubt: bool) -> bool:
    if atom.op != terms.AT_MOST or holds is None or not direction:
        return in_doubt or not direction
    for part in value.arguments if value.op == terms.SUM else (value,):
        slope = arithmetic.coefficient_of(atom.arguments[0], part)
        if not slope and part.op == terms.WRAP and part.low == 0 and part.arguments[0].low < 0:
            # A signed number becomes huge if it is negative, which no upper bound rules out.
            slope = arithmetic.coefficient_of(atom.arguments[0], part.arguments[0])
            if slope:
                return (slope > 0) != holds
        if slope and part.sources & UNTRUSTED:
            limits_above = (slope > 0) == holds
            return limits_above == (arithmetic.coefficient_of(value, part) * direction > 0)
    return in_doubt


def _decided(term: Term, path: PathCondition, conditions: bool = True) -> Term:
    """With the choices taken that `path` decides."""

    def taken(node: Term) -> Term | None:
        if node.op == ITE:
            arm = path.simplify(node)
            return node if arm is node else _decided(arm, path)
        return node if conditions and node.is_condition else None

    return rewrite(term, taken)


def _choices(term: Term) -> Iterator[Term]:
    seen: set[Term] = set()
    pending = [term]
    while pending:
        node = pending.pop()
        if node.op == ITE:
            yield node
        elif node not in seen and not node.is_condition:
            seen.add(node)
            pending += node.arguments


def _first_choice(term: Term) -> Term | None:
    return next((node.arguments[0] for node in _choices(term) if node.sources & OPAQUE), None)


def _stays_unknown(here: Feasibility, term: Term) -> bool:
    """Whether an opaque value is in it that no last iteration or input could outweigh."""
    is_plain = term.depends_on_unknown and not term.sources & (COUNTER | UNTRUSTED)
    return is_plain and free_length_in(here, term) is None
