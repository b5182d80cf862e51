"""Finds the marked values that a term may be, and what made them."""

from typing import Final

from fold.engine import logic, terms
from fold.engine.paths import Path
from fold.engine.sites import Origin
from fold.engine.terms import CHOICE, FALSE, TRUE, Term

_MOST_CASES: Final = 8


def marked_cases(term: Term, path: Path, leaf: int = 0) -> list[tuple[Term, Term]]:
    """The marks among a term's choices, each with its condition. `leaf` selects their kind."""
    return [
        (condition, mark)
        for mark, condition in _marks(term, path, leaf, {}).items()
        if path.decide(condition) is not False
    ]


def _marks(
    node: Term, path: Path, leaf: int, found: dict[Term, dict[Term, Term]]
) -> dict[Term, Term]:
    if leaf and not node.leaves & leaf:
        return {}
    node = path.simplify(node)
    if node.op != CHOICE:
        wanted = bool(node.leaves & leaf) if leaf else node.op == terms.MARK
        return {node: TRUE} if wanted and not node.arguments else {}
    if node not in found:
        first = _marks(node.arguments[1], path, leaf, found)
        second = _marks(node.arguments[2], path, leaf, found)
        found[node] = {
            mark: logic.choose(node.arguments[0], first.get(mark, FALSE), second.get(mark, FALSE))
            for mark in list(first | second)[:_MOST_CASES]
        }
    return found[node]


def failure_behind(source: Origin, failures: list[Term]) -> str:
    """What failed, if the function made this value because an allocation or I/O failed in it."""
    if source.failure or source.site.inner:
        return source.failure
    facts = source.path
    for failed in failures:
        if failed.number >= source.site.frame.first_term and facts.decide(failed):
            cause: Origin = terms.symbols_in(failed.symbols)[0].info
            return cause.failure
    return ""
