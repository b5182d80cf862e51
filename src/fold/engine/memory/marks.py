"""Finds the marked values that a term may be, and what made them."""

from fold.engine import limits
from fold.engine.symbolic import logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import FALSE, ITE, TRUE, Term
from fold.engine.trace import Provenance


def marked_cases(term: Term, path: PathCondition, leaf: int = 0) -> list[tuple[Term, Term]]:
    """The marks among a term's choices, each with its condition. `leaf` selects their kind."""
    return [
        (condition, mark)
        for mark, condition in _marks(term, path, leaf, {}).items()
        if path.decide(condition) is not False
    ]


def _marks(
    node: Term, path: PathCondition, leaf: int, found: dict[Term, dict[Term, Term]]
) -> dict[Term, Term]:
    if leaf and not node.leaves & leaf:
        return {}
    node = path.simplify(node)
    if node.op != ITE:
        wanted = bool(node.leaves & leaf) if leaf else node.op == terms.MARK
        return {node: TRUE} if wanted and not node.arguments else {}
    if node not in found:
        first = _marks(node.arguments[1], path, leaf, found)
        second = _marks(node.arguments[2], path, leaf, found)
        found[node] = {
            mark: logic.choose(node.arguments[0], first.get(mark, FALSE), second.get(mark, FALSE))
            for mark in limits.MARKED_CASES.cut(list(first | second))
        }
    return found[node]


def failure_behind(source: Provenance, failures: list[Term]) -> str:
    """What failed, if the function made this value because an allocation or I/O failed in it."""
    if source.failure or source.site.inner:
        return source.failure
    facts = source.path
    # As after `block = hooks ? hooks->allocate(size) : malloc(size); if (!block)`.
    last = facts.literal or TRUE
    is_null = last.op == terms.AT_MOST and not last.value and last.arguments[0].op == ITE
    nulls = _marks(last.arguments[0], facts.parent or facts, terms.NULL_LEAF, {}) if is_null else {}
    for mark in nulls:
        if mark.info.failure == "allocation" and mark.number >= source.site.frame.first_term:
            return "allocation"
    for failed in failures:
        if failed.number >= source.site.frame.first_term and facts.decide(failed):
            cause: Provenance = terms.symbols_in(failed.symbols)[0].info
            return cause.failure
    return ""
