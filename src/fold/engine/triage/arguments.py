"""The claim that the caller of a safe public Rust function can choose a breaking value."""

from typing import Final, final

from fold.engine import events
from fold.engine.events import Event
from fold.engine.memory.contents import Loaded
from fold.engine.memory.journal import Journal
from fold.engine.models.rust.foreign import was_shown
from fold.engine.models.rust.values import root_of
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term, constant
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.feasibility import Feasibility
from fold.ir import rust
from fold.ir.program import Function

# A table in a private field may be known to cover every `u8` or `u16`, but not more.
_LONG_TABLE: Final = 1 << 17
_SMALL_EXAMPLE: Final = 64


def role_of(function: Function, value: Term) -> str:
    """Of the parameter that a value is, or is read through."""
    parameter = root_of(value)
    if parameter.op != terms.SYMBOL or parameter.sources != terms.PARAMETER:
        return ""
    return next((it.role for it in function.body.parameters if it.name == parameter.name), "")


def _is_chosen(here: Feasibility, value: Term) -> bool:
    """Whether it is a number, or a part of a slice, range or tuple. Fields have invariants."""
    if value.is_pointer or not value.sources & terms.FROM_CALLER:
        return False
    role = "value" if value.sources == terms.PARAMETER else "aggregate"
    return role_of(here.memory.position.root, value) == role


@final
class CallerChosen(Claim):
    """Some arguments pass the limit of a `bound` event. The verdict's subject is one of them."""

    def __init__(self, event: Event, if_untested: bool = False) -> None:
        self.event = event
        self.if_untested = if_untested

    def judge(self, here: Feasibility) -> Verdict | None:
        end, limit = self.event.terms
        bad = logic.less(limit, end)
        involved = terms.symbols_in(bad.symbols)
        chosen = [value for value in involved if _is_chosen(here, value)]
        if here.memory.position.root.internal or not chosen or here.path.decide(bad) is False:
            return None
        lengths = [v for v in involved if v not in chosen and v.sources & terms.OPAQUE]
        tests = _tests_of(here, bad.symbols, terms.mask_of(chosen))
        self._require_free_choice(here, bad, chosen, lengths, tests)
        model = here.feasible(
            logic.both(bad, logic.at_most(constant(_LONG_TABLE), limit)) if lengths else bad
        )
        arguments = [value for value in chosen if value.symbols & end.symbols]
        is_tested = any(test.symbols & limit.symbols or not limit.symbols for test in tests)
        if model is None or (self.if_untested and (is_tested or not arguments)):
            return None
        plain = [logic.at_most(value, constant(_SMALL_EXAMPLE)) for value in (end, limit)]
        model = here.feasible(logic.all_of([bad, *plain])) or model
        argument = (arguments or chosen)[0]
        name = argument.name or root_of(argument).name
        return Verdict("untrusted-input", model, bad, True, subject=name)

    def _require_free_choice(
        self,
        here: Feasibility,
        bad: Term,
        chosen: list[Term],
        lengths: list[Term],
        tests: list[Term],
    ) -> None:
        end, is_unbounded = self.event.terms[0], self.event.detail == events.UNBOUNDED
        assumed = [condition for _, condition in here.journal.assumptions]
        if any(_may_be_validated(here.journal, value) for value in chosen):
            here.refuse(rules.VALIDATED_INPUT)
        if here.memory.position.inner and is_unbounded and not bad.sources & terms.PARAMETER:
            here.refuse(rules.TYPE_INVARIANT)  # a summary does not tie a length to a capacity
        if bad.sources & terms.IMPRECISE:
            here.refuse(rules.LOST_VALUE)
        # Beside a field or an unknown value, only a wide addend that nothing tests tells anything.
        is_wild = not tests and any(
            value.high > _LONG_TABLE and arithmetic.coefficient_of(end, value) > 0
            for value in chosen
            if value.sources == terms.PARAMETER and not terms.mask_of(assumed) & value.symbols
        )
        if not is_wild and terms.mask_of(lengths) & end.symbols:
            here.refuse(rules.TYPE_INVARIANT)
        related = [it for it in assumed if it.symbols & bad.symbols] if is_unbounded else []
        for value in terms.symbols_in(terms.mask_of([*tests, *related]) & ~bad.symbols):
            if is_unbounded or (value.sources & terms.OPAQUE and not _is_chosen(here, value)):
                here.refuse(rules.GUARDED_INPUT)
        if any(part.sources & terms.IMPRECISE for part in here.path.literals()):
            here.refuse(rules.LOST_CONDITION)


def _tests_of(here: Feasibility, involved: int, chosen: int) -> list[Term]:
    """The decisions that bear on the chosen values, directly or through other chosen ones."""
    conditions = [decision.condition for decision in here.journal.decisions] + here.path.literals()
    found: dict[Term, None] = {}
    for _ in range(2):
        found.update((test, None) for test in conditions if test.symbols & chosen)
        for test in found:
            for value in terms.symbols_in(test.symbols & ~involved):
                chosen |= value.symbols if _is_chosen(here, value) else 0
    return list(found)


def _may_be_validated(journal: Journal, value: Term) -> bool:
    is_length = type(value.info) is Loaded and value.info.offset.value == rust.LENGTH
    return was_shown(journal, value) or (is_length and was_shown(journal, value.info.base))
