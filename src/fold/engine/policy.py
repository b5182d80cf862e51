"""When a bad state is worth reporting. Almost anything can fail for some input, so "satisfiable"
is no reason: there must be a ground, and it must not rest on a coincidence of opaque values.
"""

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple, final

from fold.engine import arithmetic, logic, terms
from fold.engine.machine import Machine
from fold.engine.ordinary import ordinary_values
from fold.engine.origins import failure_behind
from fold.engine.paths import Path
from fold.engine.rewriting import (
    Model,
    certainly,
    evaluate,
    rewrite,
    slice_for,
    substitute,
    under_model,
)
from fold.engine.sites import Inspection, Origin
from fold.engine.solver import Solver
from fold.engine.terms import (
    CHOICE,
    COUNTER,
    FAILURE,
    IMPRECISE,
    OPAQUE,
    PARAMETER,
    PRESUMED,
    TRUE,
    UNTRUSTED,
    Term,
    constant,
)
from fold.model.finding import Ground

_FREE: Final = UNTRUSTED | FAILURE | COUNTER | PRESUMED  # the world may pick these as it likes
_FARTHEST_DECISION: Final = 1  # in calls below the origin
_LONGEST_DRIVEN_RUN: Final = 1 << 24  # turns
_MOST_CASES: Final = 24
_MOST_QUERIES: Final = 250
_MOST_UNKNOWNS: Final = 4


class Verdict(NamedTuple):
    ground: Ground
    model: Model
    condition: Term
    is_proved: bool
    causes: tuple[Origin, ...] = ()
    value: Term | None = None  # the faulty operand, with the model's choices taken


@final
class Policy:
    def __init__(self, machine: Machine, solver: Solver, include_latent: bool) -> None:
        self.machine = machine
        self.solver = solver
        self.include_latent = include_latent
        self.ran_out = False
        program, symbol = machine.program, machine.frame.function.symbol
        # Callers in sight may keep their arguments related, and are checked themselves.
        is_private = machine.frame.function.internal and symbol in program.called
        self.free_origins = _FREE if is_private else _FREE | PARAMETER

    def feasible(
        self, condition: Term, path: Path | None = None, assumptions: int | None = None
    ) -> Model | None:
        """Values that reach this point with `condition`, checked against the whole guard."""
        path = path or self.machine.state.path
        if path.decide(condition) is False or not self._may_ask():
            return None
        wanted = [condition, *self._not_past_an_exit(condition, path)]
        answer = self.solver.solve([*wanted, *self._context(path, wanted, assumptions)])
        if answer.model is None:
            return None
        literals = path.literals()
        whole = self._context(path, [*wanted, *literals], assumptions) + literals
        model: Model | None = answer.model
        if not all(evaluate(part, answer.model) for part in whole):
            model = self.solver.solve([*wanted, *whole]).model
        if model is None:
            return None
        usual = [it for it in ordinary_values([*wanted, *literals]) if path.decide(it) is None]
        if all(evaluate(part, model) for part in usual):
            return model
        return self.solver.solve([*wanted, *whole, *usual]).model

    def _may_ask(self) -> bool:
        counts = self.solver.counts
        self.ran_out |= counts["queries"] >= _MOST_QUERIES or counts["unknown"] >= _MOST_UNKNOWNS
        return not self.ran_out

    def _context(self, path: Path, about: list[Term], assumptions: int | None = None) -> list[Term]:
        """The literals of the guard, and what was assumed on the way, that bear on `about`."""
        known = path.literals() + self.machine.presumptions
        ancestors = set(path.lineage())
        elsewhere: dict[Term, list[Path]] = {}
        for where, condition in self.machine.assumptions[:assumptions]:
            if where in ancestors:
                known.append(condition)
            else:
                elsewhere.setdefault(condition, []).append(where)
        context = slice_for(known, about)
        mask = terms.mask_of(about + context)
        for condition, places in elsewhere.items():
            if condition.symbols & mask or condition is terms.FALSE:
                for where in places:
                    guard = where.guard_seen_from(path)
                    if guard.symbols & mask:
                        context.append(logic.either(logic.negate(guard), condition))
        return context

    def _not_past_an_exit(self, condition: Term, path: Path) -> Iterator[Term]:
        """In `if (!p) die();`, an unknown `die` probably does not return."""
        for where in self.machine.possible_exits:
            guard = where.guard_seen_from(path)
            if guard is not TRUE and guard.symbols & condition.symbols:
                yield logic.negate(guard)

    def follows(self, goal: Term, path: Path, *premises: Term) -> bool:
        """Whether `goal` must hold on `path`, given the premises."""
        known = path.decide(goal)
        if known is not None:
            return known
        if not self._may_ask():
            return False
        denied = logic.negate(goal)
        context = self._context(path, [denied, *premises])
        return self.solver.solve([denied, *premises, *context]).impossible

    def picked(self, model: Model, about: Term, origins: int) -> list[Term]:
        """Pins the symbols of these origins to the values that `model` gives them."""
        return [
            logic.equal(symbol, constant(evaluate(symbol, model)))
            for symbol in terms.symbols_in(about.symbols)
            if symbol.origin & origins
        ]

    def needs_no_luck(self, condition: Term, model: Model, origins: int) -> bool:
        """Whether, here, `condition` holds whatever the opaque values are."""
        if not condition.origin & OPAQUE & ~origins:
            return True
        path = self.machine.state.path
        if not condition.origin & origins and not any(
            literal.symbols & condition.symbols for literal in path.literals()
        ):
            return bool(path.decide(condition))
        return self.follows(
            condition, self.machine.state.path, *self.picked(model, condition, origins)
        )

    def must_arrive(self, start: Path, condition: Term, model: Model, origins: int) -> bool:
        """Whether from `start`, given `condition`, this point is reached whatever is opaque."""
        path = self.machine.state.path
        fork = path.fork_from(start)
        remaining = logic.all_of(path.literals(fork))
        if not remaining.origin & OPAQUE & ~origins:
            return True
        premises = condition, start.guard_seen_from(path), *self.picked(model, remaining, origins)
        narrowed = fork.assume(logic.all_of(premises))
        return (narrowed is not None and narrowed.decide(remaining) is True) or self.follows(
            remaining, fork, *premises
        )

    def _callee_agrees(self, condition: Term, model: Model, source: Origin | None) -> bool:
        """A caller may know that a callee's opaque condition keeps it away from the fault."""
        entry = self.machine.call_path
        if entry is None:
            return True
        if source is not None and source.site.frame.depth and source.site.frame.is_running:
            entry = source.path
        return self.must_arrive(entry, condition, model, _FREE)

    def _verdict(self, ground: Ground, condition: Term, model: Model, *causes: Origin) -> Verdict:
        bearing = logic.all_of(
            [condition, *slice_for(self.machine.state.path.literals(), [condition])]
        )
        return Verdict(ground, model, condition, not bearing.origin & IMPRECISE, causes)

    def program_made(
        self, condition: Term, source: Origin, is_result: bool = False
    ) -> Verdict | None:
        """A value that the program made at `source` arrives here if `condition` holds.

        `is_result` is for nulls and zeros, which a callee returns as answers, not by mistake.
        """
        machine = self.machine
        path = machine.state.path
        is_certain = path.decide(condition) is True
        condition = condition if is_certain else certainly(condition)
        failure = failure_behind(source, machine.failures) if is_result else ""
        is_answer = is_result and source.is_from_callee and not failure
        is_expected = is_answer and source.maker in machine.program.usually_tested
        is_asked_for = is_answer and not self._keeps_it_itself(condition, source)
        origins = _FREE if is_asked_for else self.free_origins
        if is_answer and not is_expected and not condition.origin & origins and not is_certain:
            return None
        if path.decide(condition) is False:
            return None
        witness = condition
        if source.site.inner or not (is_certain or source.failure):
            # What was dropped or widened may be how the program tells this case from the others.
            related = [it for it in path.literals() if it.symbols & condition.symbols]
            guard = logic.all_of([path.guard_seen_from(source.path), *related])
            witness = logic.both(condition, certainly(guard))
        model = self.feasible(witness)
        if model is None or (is_result and not failure and self._is_for_later_turns()):
            return None
        if failure and (
            not self._was_noticed(condition) or self._callee_agrees(condition, model, source)
        ):
            return self._verdict("fallible-call", condition, model, source)
        if failure or not self._callee_agrees(condition, model, source):
            return None
        if is_certain or self.needs_no_luck(condition, model, origins):
            ground: Ground = "definite" if is_certain else "program-made"
            return self._verdict(ground, condition, model, source)
        if (is_answer and not is_expected) or not self._is_lone_decision(condition, source, model):
            return None
        if is_result and not is_answer and self._is_kept_by_chance(condition, source, model):
            return None
        ground = "fallible-call" if is_expected else "program-made"
        return self._verdict(ground, condition, model, source)._replace(is_proved=False)

    def _keeps_it_itself(self, condition: Term, source: Origin) -> bool:
        """Whether only this function's later tests of its parameters leave the value in place."""
        own = {
            logic.relation_of(decision.condition)
            for decision in self.machine.decisions[source.moment :]
            if not decision.site.frame.depth
        }
        parameters = terms.mask_of(terms.symbols_from(condition, PARAMETER))
        return all(atom in own for atom, _ in _atoms(condition, parameters))

    def _is_for_later_turns(self) -> bool:
        """In `if (!is_first) previous->next = …`, a value that was lost may know the first turn.

        A null that stays as it is meets the same use again in the symbolic turn.
        """
        machine, path = self.machine, self.machine.state.path
        return any(
            literal.origin & IMPRECISE and literal not in machine.loop_tests
            for start in machine.running_turns.values()
            if start is not None
            for literal in path.literals(path.fork_from(start))
        )

    def _is_lone_decision(self, condition: Term, source: Origin, model: Model) -> bool:
        """The program itself provides for the case, and then nothing keeps it from the fault."""
        if source.is_from_callee and source.is_sometimes:
            return False  # a callee that frees only sometimes is counting references
        far_away = source.site.frame.depth + _FARTHEST_DECISION
        for decision in self.machine.decisions[source.moment :]:
            if (
                decision.site.frame.depth > far_away
                and decision.condition.symbols & condition.symbols
            ):
                return False  # a helper's helper provides for cases that this caller never has
        return self.must_arrive(source.path, condition, model, self.free_origins)

    def _is_kept_by_chance(self, condition: Term, source: Origin, model: Model) -> bool:
        """One opaque decision makes the value, and a second keeps it from being replaced."""
        origins, path = self.free_origins, self.machine.state.path
        made = source.path.guard_seen_from(path)
        return not (
            self.needs_no_luck(made, model, origins)
            or self.follows(condition, path, made, *self.picked(model, condition, origins))
        )

    def _was_noticed(self, failure: Term) -> bool:
        """Code that tests for a failure may record it in ways that keep callees from the fault."""
        return any(
            decision.condition.symbols & failure.symbols for decision in self.machine.decisions
        )

    def contradiction(self, bad: Term, test: Origin) -> Verdict | None:
        """The function's own test admits `bad`, and then nothing opaque stands in the way."""
        path = self.machine.state.path
        condition = logic.both(bad, test.path.guard_seen_from(path))
        if condition.origin & IMPRECISE and not path.decide(bad) and bad.depth > 2:
            return None
        model = self.feasible(condition)
        if model is None or not self._callee_agrees(condition, model, None):
            return None
        if path.decide(bad) or self.must_arrive(test.path, condition, model, self.free_origins):
            return self._verdict("contradiction", condition, model, test)
        return None

    def latent(self, bad: Term) -> Verdict | None:
        """Only a caller could make `bad` true."""
        if not self.include_latent or self.machine.call_path is not None:
            return None
        if not bad.origin or bad.origin & ~terms.INPUT:
            return None
        model = self.feasible(bad)
        return None if model is None else self._verdict("latent", bad, model)

    def bad_number(
        self, subject: Term, is_bad: Callable[[Term], Term], direction: int = 0, given: Term = TRUE
    ) -> Verdict | None:
        """`direction` says whether large (1) or small (-1) values of `subject` are the bad ones."""
        path = self.machine.state.path
        if given.origin & IMPRECISE:
            return None
        known = path.decide(is_bad(subject))
        if known is False or (not known and _is_hopeless(subject)):
            return None
        for condition, value, narrowed in self._cases(subject, is_bad, given):
            verdict = self._bad_case(condition, value, narrowed, is_bad, direction)
            if verdict is not None:
                is_definite = known and given is TRUE and not verdict.causes
                return verdict._replace(ground="definite") if is_definite else verdict
        return None

    def _cases(
        self, subject: Term, is_bad: Callable[[Term], Term], given: Term
    ) -> Iterator[tuple[Term, Term, Path]]:
        """Split on the choices in `subject` until no opaque value hides among the others."""
        start = self.machine.state.path.assume(given)
        pending = [(given, subject, start)] if start else []
        for _ in range(_MOST_CASES if subject.origin & UNTRUSTED else _MOST_CASES // 3):
            if not pending:
                return
            condition, value, path = pending.pop()
            value = _decided(value, path)
            known = path.decide(is_bad(value))
            if known is False or (not known and _is_hopeless(value)):
                continue
            fork = _first_choice(value) if value.origin & OPAQUE and not known else None
            if fork is None:
                yield condition, value, path
            elif not fork.origin & IMPRECISE:
                for side in (logic.negate(fork), fork):
                    narrowed = path.assume(side)
                    if narrowed is not None:
                        pending.append((logic.both(condition, side), value, narrowed))

    def _bad_case(
        self,
        condition: Term,
        value: Term,
        path: Path,
        is_bad: Callable[[Term], Term],
        direction: int,
    ) -> Verdict | None:
        last_turn = TRUE
        drivers: list[Origin] = []
        ended = 0  # the counters that stand at their last turn
        if value.origin & COUNTER and path.decide(is_bad(value)) and self._may_stop_sooner(value):
            return None
        while value.origin & COUNTER and not path.decide(is_bad(value)):
            # A table's entry carries the symbols of its index, which no substitution removes.
            counters = [s for s in terms.symbols_in(value.symbols & ~ended) if s.origin == COUNTER]
            if not counters:
                return None
            counter = max(counters, key=terms.by_number)
            ended |= counter.symbols
            last = self.machine.last_turns.get(counter)
            if last is None:
                if not self._input_keeps_running(counter, value):
                    return None  # a range that widening gave proves no bug
                drivers.append(self.machine.input_driven[counter])
                break
            last_turn = logic.both(last_turn, logic.equal(counter, last))
            value = _decided(substitute(value, {counter: last}), path)
        bad = is_bad(value)
        known = path.decide(bad)
        if known is False or (condition.origin | value.origin) & IMPRECISE:
            return None
        if not known and (
            value.origin & OPAQUE or value.is_veiled or self._is_guarded(value, path, direction)
        ):
            return None
        everything = logic.all_of((condition, last_turn, bad))
        if self._is_mere_luck(condition, value):
            return None
        model = self.feasible(everything)
        if model is None:
            return None
        actual = under_model(value, model)
        inputs = [it.info for it in terms.symbols_from(actual, UNTRUSTED)]
        inputs += drivers
        causes = tuple(dict.fromkeys(source for source in inputs if type(source) is Origin))
        if not inputs and not (
            self.needs_no_luck(condition, model, self.free_origins)
            and self._callee_agrees(everything, model, None)
            and self._runs_to_the_end(last_turn, everything, model)
        ):
            return None
        if inputs and known and not self.needs_no_luck(condition, model, self.free_origins):
            return None  # this case is bad for any input, and an opaque value chooses it
        ground: Ground = "untrusted-input" if inputs else "program-made"
        if not inputs and value.origin & FAILURE:
            failed = [it for it in terms.symbols_from(value, FAILURE) if model.get(it)]
            ground, causes = ("fallible-call", (failed[0].info,)) if failed else (ground, ())
        return self._verdict(ground, everything, model, *causes)._replace(value=actual)

    def _may_stop_sooner(self, value: Term) -> bool:
        """Every turn after the peeled ones overruns a short array, but an opaque count ends it."""
        counters = terms.symbols_from(value, COUNTER)
        lasts = [self.machine.last_turns.get(counter) for counter in counters]
        return any(last is not None and last.origin & OPAQUE for last in lasts)

    def _input_keeps_running(self, counter: Term, value: Term) -> bool:
        """As in `while ((c = getchar()) != EOF)`, and for so few turns that it is a real risk."""
        slope = arithmetic.coefficient_of(value, counter)
        rest = arithmetic.add(value, counter, -slope)
        if counter not in self.machine.input_driven or rest.low < -_LONGEST_DRIVEN_RUN * abs(slope):
            return False
        literals = self.machine.state.path.literals()
        return not any(part.origin & OPAQUE for part in literals if part.number > counter.number)

    def _is_mere_luck(self, condition: Term, value: Term) -> bool:
        """A quick answer for the common case: only opaque values lead to this one."""
        return not (value.origin | condition.origin) & self.free_origins and not (
            self.needs_no_luck(condition, {}, self.free_origins)
        )

    def _runs_to_the_end(self, last_turn: Term, condition: Term, model: Model) -> bool:
        """A sentinel may stop a loop early, or a test keep its last turn from the fault."""
        path = self.machine.state.path
        counters = terms.mask_of(terms.symbols_from(last_turn, COUNTER))
        tests = [literal for literal in path.literals() if literal.symbols & counters]
        if not tests:
            return True
        start = next(node for node in path.lineage() if node.literal is tests[0])
        return self.must_arrive(start, condition, model, _FREE)

    def _is_guarded(self, value: Term, path: Path, direction: int) -> bool:
        """Whether the input in `value` was compared with something opaque, as with a limit."""
        inputs = terms.symbols_from(value, UNTRUSTED)
        if any(self.is_inspected(symbol.info) for symbol in inputs):
            return True
        mask = terms.mask_of(inputs)
        widened = sum(
            counter.symbols
            for counter in terms.symbols_in(~value.symbols & logic.all_of(path.literals()).symbols)
            if counter.origin == COUNTER and counter not in self.machine.last_turns
        )

        def is_opaque(term: Term) -> bool:
            return bool(term.origin & OPAQUE & ~PRESUMED or term.symbols & widened)

        for condition in self._context(self.machine.state.path, [value]):
            if condition.symbols & mask and is_opaque(condition):
                for atom, holds in _atoms(_decided(condition, path, conditions=False), mask):
                    if is_opaque(atom) and _may_limit(atom, holds, value, direction):
                        return True
        return False

    def is_inspected(self, source: object, searches: bool = False) -> bool:
        """Whether the guard holds a verdict on this input, as from a validator or `strcmp`."""
        for literal in self.machine.state.path.literals():
            for symbol in terms.symbols_in(literal.symbols) if literal.origin & ~UNTRUSTED else ():
                info = (
                    symbol.info.inspects
                    if searches and type(symbol.info) is Origin
                    else symbol.info
                )
                if (
                    type(info) is Inspection
                    and source in info.sources
                    and (searches or info.is_validator)
                ):
                    return True
        return False


def _may_limit(atom: Term, holds: bool | None, value: Term, direction: int) -> bool:
    if atom.op != terms.AT_MOST or holds is None or not direction:
        return True
    for part in value.arguments if value.op == terms.SUM else (value,):
        slope = arithmetic.coefficient_of(atom.arguments[0], part)
        if slope and part.origin & UNTRUSTED:
            limits_above = (slope > 0) == holds
            return limits_above == (arithmetic.coefficient_of(value, part) * direction > 0)
    return True


def _atoms(condition: Term, mask: int) -> Iterator[tuple[Term, bool | None]]:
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
        elif term.op == terms.ALL:
            pending += [(part, holds or None) for part in term.arguments]
        else:
            yield term, holds


def _decided(term: Term, path: Path, conditions: bool = True) -> Term:
    """With the choices taken that `path` decides."""

    def taken(node: Term) -> Term | None:
        if node.op == CHOICE:
            arm = path.simplify(node)
            return node if arm is node else _decided(arm, path)
        return node if conditions and node.is_condition else None

    return rewrite(term, taken)


def _choices(term: Term) -> Iterator[Term]:
    seen: set[Term] = set()
    pending = [term]
    while pending:
        node = pending.pop()
        if node.op == CHOICE:
            yield node
        elif node not in seen and not node.is_condition:
            seen.add(node)
            pending += node.arguments


def _first_choice(term: Term) -> Term | None:
    return next((node.arguments[0] for node in _choices(term) if node.origin & OPAQUE), None)


def _is_hopeless(term: Term) -> bool:
    """An opaque value stays in it, unless a loop's last turn cancels it out."""
    return term.is_veiled and not term.origin & COUNTER
