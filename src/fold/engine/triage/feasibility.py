"""Triage's questions to the solver: whether a state can be reached, and on what that depends."""

from collections.abc import Iterator, Set
from typing import Final, final

from fold.engine import limits
from fold.engine.memory.store import Memory
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import Assignment, evaluate, slice_for
from fold.engine.symbolic.solver import Solver
from fold.engine.symbolic.terms import OPAQUE, TRUE, Term, constant
from fold.engine.trace import Inspection, Provenance
from fold.engine.triage import suppressions
from fold.engine.triage.ordinary import ordinary_values
from fold.engine.triage.suppressions import Suppressed, Suppression

# The world may pick these as it likes.
FREE: Final = terms.UNTRUSTED | terms.FAILURE | terms.COUNTER | terms.PRESUMED
_DEEPEST_LOCAL: Final = 5


@final
class Feasibility:
    def __init__(self, memory: Memory, solver: Solver, include_latent: bool) -> None:
        self.memory = memory
        self.journal = memory.journal
        self.solver = solver
        self.include_latent = include_latent
        self.path = memory.state.path  # of the candidate that is being judged
        self.switched_off: Set[Suppression] = frozenset()
        self.applied: list[Suppression] = []  # to that candidate
        self.is_way_unchecked = False  # in part, for that candidate
        self.was_too_hard = False  # the last question
        self.ran_out = False
        root = memory.position.root
        # Callers in sight may keep their arguments related, and are checked themselves.
        is_private = root.internal and root.symbol in memory.program.facts.called
        self.free_sources = FREE if is_private else FREE | terms.PARAMETER

    def refuses(self, rule: Suppression) -> bool:
        """Applies the rule, unless it is switched off."""
        if rule in self.switched_off:
            return False
        self.applied.append(rule)
        return True

    def refuse(self, rule: Suppression) -> None:
        """Ends the judgement of the claim, unless the rule is switched off."""
        if self.refuses(rule):
            raise Suppressed(rule)

    def feasible(
        self,
        condition: Term,
        path: PathCondition | None = None,
        assumptions: int | None = None,
        is_local: bool = False,
    ) -> Assignment | None:
        """Values that reach this point with `condition`, checked against the whole path.

        With `is_local`, only its simple literals that bear on the condition count.
        """
        path, self.was_too_hard = path or self.path, False
        if path.decide(condition) is False or not self._may_ask():
            return None
        wanted = [condition, *self._not_past_an_exit(condition, path)]
        is_futile = False

        def check_whole_path() -> bool:
            nonlocal is_futile
            is_futile = not is_local and self._needs_odd_values(path, wanted, assumptions)
            return is_futile

        context = self.context(path, wanted, assumptions, is_local)
        answer = self.solver.solve([*wanted, *context], check_whole_path)
        if is_futile:
            self.refuses(suppressions.ORDINARY_VALUES)
            return None
        if answer.model is None:
            self.was_too_hard = not answer.impossible
            if len(wanted) > 1:
                self.refuses(suppressions.OPAQUE_EXIT)
            return None
        if is_local:
            return answer.model
        literals = path.literals()
        whole = self.context(path, [*wanted, *literals], assumptions) + literals
        model = self._extended(answer.model, wanted, whole)
        if model is None:
            return None
        usual = [it for it in ordinary_values([*wanted, *literals]) if path.decide(it) is None]
        ordinary = self._extended(model, wanted, whole + usual) if usual else model
        return (
            ordinary
            if ordinary is not None or self.refuses(suppressions.ORDINARY_VALUES)
            else model
        )

    def _needs_odd_values(
        self, path: PathCondition, wanted: list[Term], assumptions: int | None
    ) -> bool:
        """Whether it is plain to see that no ordinary values lead to what is wanted."""
        if suppressions.ORDINARY_VALUES in self.switched_off:
            return False
        literals = path.literals()
        usual = [it for it in ordinary_values([*wanted, *literals]) if path.decide(it) is None]
        whole = self.context(path, [*wanted, *literals], assumptions) + literals
        return bool(usual) and self.solver.refutes_quickly([*wanted, *whole, *usual])

    def is_contradictory(self, condition: Term) -> bool:
        """On any path."""
        return self._may_ask() and self.solver.solve([condition]).impossible

    def _extended(
        self, model: Assignment, wanted: list[Term], others: list[Term]
    ) -> Assignment | None:
        """A model of `others` too. Parts that share no symbol are smaller questions, and recur.

        One that is too hard, and has no bearing on what is wanted, only keeps a proof away.
        """
        unmet = [it for it in others if not evaluate(it, model)]
        if not unmet:
            return model
        values = {term: value for term, value in model.items() if term.op == terms.SYMBOL}
        while unmet:
            part = slice_for([*wanted, *others], unmet[:1]) or unmet[:1]
            answer, mask = self.solver.solve(part), terms.mask_of(part)
            if answer.model is not None:
                values.update((it, evaluate(it, answer.model)) for it in terms.symbols_in(mask))
            elif answer.impossible or mask & terms.mask_of(wanted):
                self.was_too_hard = not answer.impossible
                return None
            else:
                self.is_way_unchecked = True
            unmet = [it for it in unmet[1:] if not it.symbols & mask]
        return values

    def _may_ask(self) -> bool:
        counts = self.solver.counts
        self.ran_out |= limits.QUERIES.is_reached_by(counts["queries"])
        self.ran_out |= limits.UNKNOWN_ANSWERS.is_reached_by(counts["unknown"])
        return not self.ran_out

    def context(
        self,
        path: PathCondition,
        about: list[Term],
        assumptions: int | None = None,
        is_local: bool = False,
    ) -> list[Term]:
        """The literals of the path, and what was assumed on the way, that bear on `about`."""
        known = [
            it for it in path.literals() if not is_local or it.depth < _DEEPEST_LOCAL
        ] + self.journal.presumptions
        ancestors = set(path.lineage())
        elsewhere: dict[Term, list[PathCondition]] = {}
        for where, condition in self.journal.assumptions[:assumptions]:
            if where in ancestors:
                known.append(condition)
            else:
                elsewhere.setdefault(condition, []).append(where)
        context = slice_for(known, about)
        mask = terms.mask_of(about + context)
        for condition, places in elsewhere.items():
            if condition.symbols & mask or condition is terms.FALSE:
                for where in places:
                    guard = where.relative_to(path)
                    if guard.symbols & mask:
                        context.append(logic.either(logic.negate(guard), condition))
        return context

    def _not_past_an_exit(self, condition: Term, path: PathCondition) -> Iterator[Term]:
        """In `if (!p) die();`, an unknown `die` probably does not return."""
        if suppressions.OPAQUE_EXIT not in self.switched_off:
            for where in self.journal.possible_exits:
                guard = where.relative_to(path)
                if guard is not TRUE and guard.symbols & condition.symbols:
                    yield logic.negate(guard)

    def follows(self, goal: Term, path: PathCondition, *premises: Term) -> bool:
        """Whether `goal` must hold on `path`, given the premises."""
        known = path.decide(goal)
        if known is not None:
            return known
        if not self._may_ask():
            return False
        denied = logic.negate(goal)
        context = self.context(path, [denied, *premises])
        return self.solver.solve([denied, *premises, *context]).impossible

    def holds_for_all_unknowns(self, condition: Term, model: Assignment, free: int) -> bool:
        """Whether `condition` holds here whatever the opaque values are, but for `free` ones."""
        if not condition.sources & OPAQUE & ~free:
            return True
        path = self.path
        if not condition.sources & free and not any(
            literal.symbols & condition.symbols for literal in path.literals()
        ):
            return bool(path.decide(condition))
        return self.follows(condition, path, *picked(model, condition, free))

    def must_arrive(
        self, start: PathCondition, condition: Term, model: Assignment, free: int
    ) -> bool:
        """Whether from `start`, given `condition`, this point is reached whatever is opaque."""
        path = self.path
        fork = path.fork_from(start)
        remaining = logic.all_of(path.literals(fork))
        if not remaining.sources & OPAQUE & ~free:
            return True
        premises = (
            condition,
            start.relative_to(path),
            *picked(model, remaining, free),
            *_mismatches(model, remaining),
        )
        narrowed = fork.assume(logic.all_of(premises))
        return (narrowed is not None and narrowed.decide(remaining) is True) or self.follows(
            remaining, fork, *premises
        )

    def require_callee_to_agree(
        self, condition: Term, model: Assignment, source: Provenance | None = None
    ) -> None:
        """A caller may know that a callee's opaque condition keeps it away from the fault."""
        entry = self.memory.position.call_path
        if entry is None:
            return
        if source is not None and source.site.frame.depth and source.site.frame.is_running:
            entry = source.path
        if not self.must_arrive(entry, condition, model, FREE):
            self.refuse(suppressions.CALLEE_CONDITION)

    def is_exact(self, condition: Term) -> bool:
        """Whether nothing that was abstracted bears on `condition`."""
        bearing = logic.all_of([condition, *slice_for(self.path.literals(), [condition])])
        return not bearing.sources & terms.IMPRECISE


def _mismatches(model: Assignment, about: Term) -> list[Term]:
    """Input may differ from all the words that it is compared with."""
    verdicts = (it for it in terms.symbols_in(about.symbols) if type(it.info) is Inspection)
    return [
        logic.truth(it)
        for it in verdicts
        if not it.info.is_validator and it.low < 0 and evaluate(it, model)
    ]


def picked(model: Assignment, about: Term, sources: int) -> list[Term]:
    """Conditions that pin the symbols from these sources to their values in `model`."""
    return [
        logic.equal(symbol, constant(evaluate(symbol, model)))
        for symbol in terms.symbols_in(about.symbols)
        if symbol.sources & sources
    ]
