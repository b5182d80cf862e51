"""The claim that untrusted text reaches a sink, and what counts as having inspected it."""

from typing import final

from fold.engine.symbolic import terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Inspection, Provenance
from fold.engine.triage import suppressions as rules
from fold.engine.triage.candidates import Claim, Verdict
from fold.engine.triage.feasibility import Feasibility


@final
class Untrusted(Claim):
    """Text from `source` is here if `condition` holds."""

    def __init__(self, condition: Term, source: Provenance) -> None:
        self.condition = condition
        self.source = source

    def judge(self, here: Feasibility) -> Verdict | None:
        condition, source = self.condition, self.source
        if is_inspected(here.path, source, searches=True) or any(
            _tests_a_character(literal, source) for literal in here.path.literals()
        ):
            here.refuse(rules.INSPECTED_INPUT)
        model = here.feasible(condition)
        if model is None:
            return None
        is_proved = not condition.sources & terms.IMPRECISE
        return Verdict("untrusted-input", model, condition, is_proved, (source,))


def is_inspected(path: PathCondition, source: object, searches: bool = False) -> bool:
    """Whether the path tests a validator's verdict on it, or with `searches`, `strcmp`'s."""
    for literal in path.literals():
        for symbol in (
            terms.symbols_in(literal.symbols) if literal.sources & ~terms.UNTRUSTED else ()
        ):
            info = symbol.info
            info = info.inspects if searches and type(info) is Provenance else info
            if (
                type(info) is Inspection
                and source in info.sources
                and (searches or info.is_validator)
            ):
                return True
    return False


def _tests_a_character(condition: Term, source: Provenance) -> bool:
    """Looking for the end of the string or of the line is no validation."""
    if not any(
        s.info is source and s.high - s.low == 255 for s in terms.symbols_in(condition.symbols)
    ):
        return False
    if condition.op in (terms.NOT, terms.AND):
        return any(_tests_a_character(part, source) for part in condition.arguments)
    subject = condition.arguments[0]
    character = subject.arguments[0] if subject.op == terms.WRAP else subject
    if character.info is source:
        return condition.value not in (0, ord("\n"))
    # A table or a function classifies it.
    return subject.depends_on_unknown and subject.op != terms.SUM


def require_untested(here: Feasibility, inputs: list[Term], tests: int) -> None:
    """Believed input may have met such a test before it was stored or returned."""
    if any(type(it.info) is Provenance and it.info.tests & tests for it in inputs):
        here.refuse(rules.TESTED_ELSEWHERE)
