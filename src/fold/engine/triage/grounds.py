"""The claims about values that the program makes or tests itself."""

from collections.abc import Iterator
from typing import Final, final

from fold.engine.memory.marks import failure_behind
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import Assignment, rewrite, under_approximate
from fold.engine.symbolic.terms import IMPRECISE, Term
from fold.engine.trace import Provenance
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.feasibility import FREE, Feasibility, picked
from fold.model.finding import Ground

_FARTHEST_DECISION: Final = 1  # in calls below the origin


@final
class ProgramMade(Claim):
    """A value that the program made at `source` arrives here if `condition` holds.

    `is_result` is for nulls and zeros, which a callee returns as answers, not by mistake.
    """

    def __init__(
        self, condition: Term, source: Provenance, is_result: bool = False, given: Term = terms.TRUE
    ) -> None:
        self.given = given  # and no coincidence that the finding would rest on
        self.condition = condition
        self.source = source
        self.is_result = is_result

    def judge(self, here: Feasibility) -> Verdict | None:
        source, path = self.source, here.path
        known = path.decide(self.condition)
        if known is False:
            return None
        condition = self.condition if known else self._without_lost_values(here, self.condition)
        failure = failure_behind(source, here.journal.failures) if self.is_result else ""
        is_answer = self.is_result and source.is_from_callee and not failure
        is_expected = is_answer and source.maker in here.memory.program.facts.usually_tested
        is_asked_for = is_answer and not self._keeps_it_itself(here, condition)
        free = FREE if is_asked_for else here.free_sources
        if is_answer and not is_expected and not condition.sources & free and not known:
            here.refuse(rules.CALLEE_ANSWER)
        witness = condition
        if source.site.inner or not (known or source.failure):
            # What was dropped or widened may be how the program tells this case from the others.
            related = [it for it in path.literals() if it.symbols & condition.symbols]
            guard = logic.all_of([path.relative_to(source.path), *related])
            witness = logic.both(condition, self._without_lost_values(here, guard))
        model = here.feasible(witness)
        if model is None:
            return None
        if not (known or failure or self.is_result):
            _require_no_defensive_guard(here, witness)
        if self.is_result and not failure and _is_for_later_iterations(here):
            here.refuse(rules.FIRST_ITERATION)
        # Code that tests for a failure may record it in ways that keep callees from the fault.
        if not failure or any(
            it.condition.symbols & condition.symbols for it in here.journal.decisions
        ):
            here.require_callee_to_agree(logic.both(condition, self.given), model, source)
        if failure or known or here.holds_for_all_unknowns(condition, model, free):
            ground: Ground = "fallible-call" if failure else "definite" if known else "program-made"
            return Verdict(ground, model, condition, here.is_exact(condition), (source,))
        if is_answer and not is_expected:
            here.refuse(rules.CALLEE_ANSWER)
        self._require_lone_decision(here, condition, model)
        if self.is_result and not is_answer and self._is_kept_by_chance(here, condition, model):
            here.refuse(rules.KEPT_BY_CHANCE)
        ground = "fallible-call" if is_expected else "program-made"
        return Verdict(ground, model, condition, False, (source,))

    def _without_lost_values(self, here: Feasibility, condition: Term) -> Term:
        """What leads to the source may stay, since no function has code that never runs."""
        if not condition.sources & IMPRECISE or rules.LOST_CONDITION in here.switched_off:
            return condition
        certain = under_approximate(condition)
        if here.path.decide(certain) is not False:
            return certain
        start = self.source.own_path
        reached = start.assume(self.given)
        if reached is not None and reached.decide(condition) is not False:
            rest = under_approximate(_as_decided(condition, reached))
            certain = logic.all_of((start.relative_to(here.path), self.given, rest))
        if here.path.decide(certain) is False:
            here.refuse(rules.LOST_CONDITION)
        return certain

    def _keeps_it_itself(self, here: Feasibility, condition: Term) -> bool:
        """Whether only this function's later tests of its parameters leave the value in place."""
        own = {
            logic.relation_of(decision.condition)
            for decision in here.journal.decisions[self.source.moment :]
            if not decision.site.frame.depth
        }
        parameters = terms.mask_of(terms.symbols_from(condition, terms.PARAMETER))
        return all(atom in own for atom, _ in atoms(condition, parameters))

    def _require_lone_decision(self, here: Feasibility, condition: Term, model: Assignment) -> None:
        """The program itself provides for the case, and then nothing keeps it from the fault."""
        source = self.source
        if source.is_from_callee and source.is_sometimes:
            here.refuse(rules.COUNTED_RELEASE)
        far_away = source.site.frame.depth + _FARTHEST_DECISION
        later = here.journal.decisions[source.moment :]
        near = {logic.relation_of(it.condition) for it in later if it.site.frame.depth <= far_away}
        far = terms.mask_of(it.condition for it in later if it.site.frame.depth > far_away)
        if any(atom not in near for atom, _ in atoms(condition, far)):
            here.refuse(rules.DISTANT_DECISION)
        unknowns = [it for it in terms.symbols_in(condition.symbols) if it.sources & terms.OPAQUE]
        if len(unknowns) == 1 and unknowns[0].sources == terms.UNKNOWN:
            # Later tests of the same result are no second decision.
            condition = logic.all_of([condition, *picked(model, condition, terms.UNKNOWN)])
        if not (
            (source.detail and not source.is_from_callee and _hangs_on_later_calls(here, source))
            or here.must_arrive(source.path, condition, model, here.free_sources)
        ):
            here.refuse(rules.TWO_DECISIONS)

    def _is_kept_by_chance(self, here: Feasibility, condition: Term, model: Assignment) -> bool:
        """Whether one opaque decision makes the value, and a second keeps it in place."""
        free, made = here.free_sources, self.source.path.relative_to(here.path)
        return not (
            here.holds_for_all_unknowns(made, model, free)
            or here.follows(condition, here.path, made, *picked(model, condition, free))
        )


def _hangs_on_later_calls(here: Feasibility, release: Provenance) -> bool:
    """Whether the way on from a release depends only on calls that had not been made by then."""
    journal = here.journal
    earlier = terms.mask_of(it.condition for it in journal.decisions[: release.moment])
    later = [it for it in journal.decisions[release.moment :] if not it.site.frame.depth]
    return bool(later) and all(
        it.condition.symbols & journal.results and not it.condition.symbols & earlier
        for it in later
        if it.path.fork_from(release.path) is release.path
        or it.condition.symbols & terms.mask_of(here.path.literals())
    )


def _require_no_defensive_guard(here: Feasibility, condition: Term) -> None:
    """A callee that returns early for a null argument is no sign that this caller has one."""
    own = terms.mask_of(it for it in here.journal.tested if it.op == terms.SYMBOL)
    own |= terms.mask_of(it for it in here.journal.loop_tests if it.sources & terms.CALLER_MEMORY)
    given = [
        logic.truth(it)
        for it in terms.symbols_in(condition.symbols & ~own)
        if it.is_pointer and it.sources in (terms.PARAMETER, terms.CALLER_MEMORY)
    ]
    path = here.path.assume(logic.all_of(given)) if given else None
    if path is not None and path.decide(condition) is False:
        here.refuse(rules.DEFENSIVE_GUARD)


def _as_decided(condition: Term, path: PathCondition) -> Term:
    """With each part that rests on a lost value replaced by what `path` says of it."""

    def decided(part: Term) -> Term | None:
        if not part.sources & IMPRECISE or not part.is_condition:
            return part
        known = path.decide(part)
        return None if known is None else terms.constant(int(known))

    return rewrite(condition, decided)


def _is_for_later_iterations(here: Feasibility) -> bool:
    """Whether a peeled iteration got here by a lost value, as in `if (!is_first) last->next = …`.

    A null that stays as it is meets the same use again in the symbolic iteration.
    """
    return any(
        literal.sources & IMPRECISE and literal not in here.journal.loop_tests
        for start in here.memory.position.running_iterations.values()
        if start is not None
        for literal in here.path.literals(here.path.fork_from(start))
    )


@final
class Contradiction(Claim):
    """The function's own test admits `bad`, and then nothing opaque stands in the way."""

    def __init__(self, bad: Term, test: Provenance) -> None:
        self.bad = bad
        self.test = test
        self.is_habit = False  # the function makes that test in several places

    def judge(self, here: Feasibility) -> Verdict | None:
        bad, test, path = self.bad, self.test, here.path
        if not any(it.condition.symbols & bad.symbols for it in here.journal.decisions):
            here.refuse(rules.UNDECIDED_TEST)
        condition = logic.both(bad, test.path.relative_to(path))
        is_unguarded = not path.literals(path.fork_from(test.path))
        if (
            condition.sources & IMPRECISE
            and not (path.decide(bad) or is_unguarded)
            and bad.depth > 2
        ):
            here.refuse(rules.LOST_VALUE)
        model = here.feasible(condition)
        if model is None:
            return None
        here.require_callee_to_agree(condition, model)
        if not (
            self.is_habit
            or path.decide(bad)
            or (bad.sources == terms.PARAMETER and _is_reached_by_results(here, test))
            or here.must_arrive(test.path, condition, model, here.free_sources)
        ):
            here.refuse(rules.TWO_DECISIONS)
        return Verdict("contradiction", model, condition, here.is_exact(condition), (test,))


def _is_reached_by_results(here: Feasibility, test: Provenance) -> bool:
    """Whether only later calls decide the way on, of which the caller knew nothing."""
    later = terms.mask_of(here.path.literals(here.path.fork_from(test.path)))
    earlier = terms.mask_of(it.condition for it in here.journal.decisions[: test.moment + 1])
    return all(
        it.sources == terms.UNKNOWN and it.symbols & here.journal.results & ~earlier
        for it in terms.symbols_in(later)
        if it.sources & terms.OPAQUE
    )


@final
class Omitted(Claim):
    """A parameter that the code takes for optional is null, and only free values lead here."""

    def __init__(self, pointer: Term, test: Provenance) -> None:
        self.pointer = pointer
        self.test = test

    def judge(self, here: Feasibility) -> Verdict | None:
        is_null = logic.is_zero(self.pointer)
        model = here.feasible(is_null)
        if model is None:
            return None
        # Beside a pointer, a flag or a count may say whether it is given: then it is used first.
        if not here.path.literals() or any(
            decision.condition.symbols & is_null.symbols
            and here.path.fork_from(decision.path) is decision.path
            for decision in here.journal.decisions
        ):
            here.refuse(rules.TWO_DECISIONS)
        return Verdict("contradiction", model, is_null, False, (self.test,))


@final
class Latent(Claim):
    """Only a caller could make `bad` true."""

    def __init__(self, bad: Term) -> None:
        self.bad = bad

    def judge(self, here: Feasibility) -> Verdict | None:
        bad = self.bad
        if not here.include_latent or here.memory.position.call_path is not None:
            return None
        if not bad.sources or bad.sources & ~terms.FROM_CALLER:
            return None
        model = here.feasible(bad)
        return None if model is None else Verdict("latent", model, bad, here.is_exact(bad))


@final
class Possible(Claim):
    """The ground is in the code's own shape, so it is enough that `condition` can hold.

    `assumptions` says how many of the journal's count, for a fault that lies further back.
    """

    def __init__(
        self,
        ground: Ground,
        condition: Term,
        *causes: Provenance,
        is_proved: bool = False,
        shown: Term | None = None,
        path: PathCondition | None = None,
        assumptions: int | None = None,
    ) -> None:
        self.ground: Ground = ground
        self.condition = condition
        self.causes = causes
        self.is_proved = is_proved
        self.shown = shown or condition  # the part that the trace explains
        self.path = path
        self.assumptions = assumptions

    def judge(self, here: Feasibility) -> Verdict | None:
        model = here.feasible(self.condition, self.path, self.assumptions)
        if model is None:
            return None
        return Verdict(self.ground, model, self.shown, self.is_proved, self.causes)


def atoms(condition: Term, mask: int) -> Iterator[tuple[Term, bool | None]]:
    """The comparisons that mention `mask`, and whether each is known to hold."""
    seen: set[Term] = set()
    pending: list[tuple[Term, bool | None]] = [(condition, True)]
    while pending:
        term, holds = pending.pop()
        if term in seen or not term.symbols & mask:
            continue
        seen.add(term)
        if term.op == terms.NOT:
            pending.append((term.arguments[0], None if holds is None else not holds))
        elif term.op == terms.AND:
            pending += [(part, holds or None) for part in term.arguments]
        else:
            yield term, holds
