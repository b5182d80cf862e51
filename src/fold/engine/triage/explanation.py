"""The trace and the example values of a finding."""

from typing import Final

from fold.engine.memory.journal import Journal
from fold.engine.records import TraceStep
from fold.engine.symbolic import floats, logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.rewriting import Assignment, evaluate, substitute
from fold.engine.symbolic.terms import Term
from fold.engine.trace import BRANCH, Inspection, Provenance
from fold.engine.triage.candidates import Verdict
from fold.model.text import words

_MOST_BRANCHES: Final = 8
_MOST_VALUES: Final = 6
_SYSTEM_CALLS: Final = words(
    "fclose pclose close closedir fflush fsync fputs fputc fwrite write send fseek lseek stat "
    "fstat lstat access remove unlink rename mkdir chdir pipe bind listen connect setsockopt"
)

_Episode = tuple[int, list[TraceStep]]  # after how many decisions


def was_taken(path: PathCondition, model: Assignment) -> bool:
    return all(evaluate(it.literal, model) for it in path.lineage() if it.literal is not None)


def is_modelled(journal: Journal, path: PathCondition, verdict: Verdict, is_called: bool) -> bool:
    """Whether the way to a fault passes no test of an unknown, which may always go the other way.

    A loop is taken to end, and a value that the code's own test admits to be possible. But what
    the callers in sight give a function is unknown, whatever it tests.
    """
    ends = journal.loop_tests
    tests = [it for it in path.literals() if it not in ends and it.negation not in ends]
    is_admitted = verdict.ground == "contradiction" and not is_called
    admitted = verdict.condition.symbols * is_admitted

    unknown = (terms.UNKNOWN, terms.PARAMETER, terms.CALLER_MEMORY)[: 3 if is_called else 1]

    def is_known(test: Term) -> bool:
        return not test.sources & terms.IMPRECISE and all(
            _is_the_worlds_choice(it) or it.symbols & admitted
            for it in terms.symbols_in(test.symbols)
            if it.sources in unknown
        )

    def holds_by_input(test: Term) -> bool:
        inputs = terms.symbols_from(test, terms.UNTRUSTED)
        pinned = substitute(test, {it: terms.constant(verdict.example(it)) for it in inputs})
        return pinned is not terms.FALSE and is_known(pinned)

    return all(is_known(it) or holds_by_input(it) for it in (verdict.condition, *tests))


def _is_the_worlds_choice(unknown: Term) -> bool:
    """Part of the environment, a comparison with input, or the outcome of a system call."""
    if type(unknown.info) is Inspection:
        return not unknown.info.is_validator
    return type(unknown.info) is Provenance or unknown.name.partition("(")[0] in _SYSTEM_CALLS


def trace_of(journal: Journal, path: PathCondition, verdict: Verdict) -> list[TraceStep]:
    """The verdict's causes and the decisions that matter, in the order in which they happened."""
    episodes = [(source.moment, source.trace()) for source in verdict.causes]
    episodes += _branches(journal, path, verdict)
    return [step for _, steps in sorted(episodes, key=lambda it: it[0]) for step in steps]


def _branches(journal: Journal, here: PathCondition, verdict: Verdict) -> list[_Episode]:
    """The decisions that bear on the fault, or that lead from its cause to it."""
    start = here.fork_from(verdict.causes[0].path) if verdict.causes else here
    leading = set(here.literals(start))
    found: list[_Episode] = []
    for moment in reversed(range(len(journal.decisions))):
        if len(found) == _MOST_BRANCHES:
            break
        condition, path, site, text = journal.decisions[moment]
        holds = bool(evaluate(condition, verdict.model))
        literal = condition if holds else logic.negate(condition)
        relevant = literal in leading or condition.symbols & verdict.condition.symbols
        if relevant and was_taken(path, verdict.model):
            subject = f"`{text}`" if text else "this condition"
            found.append(
                (moment, site.trace(f"assuming {subject} is {str(holds).lower()}", BRANCH))
            )
    return found[::-1]


def values_of(verdict: Verdict) -> dict[str, str]:
    values: dict[str, str] = {}
    for symbol in terms.symbols_in(verdict.condition.symbols):
        is_shown = symbol.name not in ("", "?") and symbol.high != floats.INFINITY
        if is_shown and len(values) < _MOST_VALUES:
            value = verdict.example(symbol)
            if not symbol.sources & (terms.UNINITIALIZED | terms.ADDRESS):
                pointer = "not null" if value else "null"
                values[symbol.name] = pointer if symbol.is_pointer else str(value)
    return values


def last_test(journal: Journal, path: PathCondition) -> str:
    """The decision that led to this point, as text. It tells the exits of a function apart."""
    last = next((it.literal for it in path.lineage() if it.literal is not None), None)
    for decision in reversed(journal.decisions) if last else ():
        if last in (decision.condition, decision.condition.negation):
            return f"{decision.text} {last is decision.condition}"
    return ""
