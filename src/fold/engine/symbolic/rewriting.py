"""Walks over terms: rebuilding with other arguments, substitution and evaluation."""

from collections.abc import Callable

from fold.engine import limits
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.terms import Term

Assignment = dict[Term, int]


def build(op: int, arguments: list[Term], value: int, coefficients: tuple[int, ...]) -> Term:
    if op == terms.SUM:
        if value and len(arguments) == 1 and coefficients[0] == 1:
            return arithmetic.plus(arguments[0], value)
        parts: dict[Term, int] = {}
        for index, argument in enumerate(arguments):
            value += arithmetic.gather(parts, argument, coefficients[index])
        return arithmetic.linear(parts, value)
    if op == terms.ITE:
        return logic.choose(arguments[0], arguments[1], arguments[2])
    if op == terms.AT_MOST:
        return logic.at_most_zero(arithmetic.plus(arguments[0], -value))
    if op == terms.EQUALS:
        return logic.is_zero(arithmetic.plus(arguments[0], -value))
    if op == terms.NOT:
        return logic.negate(arguments[0])
    if op == terms.AND:
        return logic.all_of(arguments)
    if op == terms.WRAP:
        return arithmetic.wrap_to(arguments[0], value, coefficients[0])
    left, right = arguments
    if op in (terms.SHIFT_LEFT, terms.SHIFT_RIGHT) and not 0 <= right.low <= right.high < 256:
        right = arithmetic.wrap_to(right, 0, 7)
    return arithmetic.operate(op, left, right)


def rewrite(term: Term, replace: Callable[[Term], Term | None]) -> Term:
    """`replace` gives a replacement, the term itself to keep it whole, or None to descend."""
    return _rewritten(term, replace, {})


def _rewritten(node: Term, replace: Callable[[Term], Term | None], done: dict[Term, Term]) -> Term:
    result = done.get(node)
    if result is None:
        result = replace(node)
        if result is None:
            arguments = [_rewritten(argument, replace, done) for argument in node.arguments]
            unchanged = tuple(arguments) == node.arguments
            result = node if unchanged else build(node.op, arguments, node.value, node.coefficients)
        done[node] = result
    return result


def split_first_choice(term: Term) -> list[tuple[Term, Term]]:
    """The two values of a sum with a choice among its parts, each with its condition."""
    parts = term.arguments if term.op == terms.SUM else (term,)
    choice = next((it for it in parts if it.op == terms.ITE or it.is_condition), None)
    if choice is None:
        return []
    selector, *arms = (choice, terms.ONE, terms.ZERO) if choice.is_condition else choice.arguments
    factor = arithmetic.coefficient_of(term, choice)
    rest = arithmetic.add(term, choice, -factor)
    sides = selector, logic.negate(selector)
    return [(it, arithmetic.add(rest, arm, factor)) for it, arm in zip(sides, arms, strict=True)]


def substitute(term: Term, replacements: dict[Term, Term]) -> Term:
    mask = terms.mask_of(replacements)
    return rewrite(term, lambda node: replacements.get(node) if node.symbols & mask else node)


def slice_for(conditions: list[Term], wanted: list[Term]) -> list[Term]:
    """The conditions that share symbols with `wanted`, directly or through each other."""
    mask = terms.mask_of(wanted)
    chosen: list[Term] = []
    while True:
        related = [condition for condition in conditions if condition.symbols & mask]
        if not related:
            return chosen
        conditions = [condition for condition in conditions if not condition.symbols & mask]
        mask |= terms.mask_of(related)
        chosen += related


def evaluate(term: Term, model: Assignment) -> int:
    """Extends `model` as it goes. A symbol that it lacks takes the value nearest to zero."""
    known = model.get(term)
    if known is not None:
        return known
    op, arguments = term.op, term.arguments
    if not arguments:
        result = min(max(0, term.low), term.high)
    elif op == terms.ITE:
        result = evaluate(arguments[1 if evaluate(arguments[0], model) else 2], model)
    elif op == terms.AND:
        result = int(all(evaluate(argument, model) for argument in arguments))
    else:
        values = [evaluate(argument, model) for argument in arguments]
        if op == terms.SUM:
            result = term.value + sum(c * v for c, v in zip(term.coefficients, values, strict=True))
        elif op == terms.AT_MOST:
            result = int(values[0] <= term.value)
        elif op == terms.EQUALS:
            result = int(values[0] == term.value)
        elif op == terms.NOT:
            result = 1 - values[0]
        elif op == terms.WRAP:
            result = (values[0] - term.value) % (1 << term.coefficients[0]) + term.value
        else:
            result = arithmetic.concrete(op, *values)
    model[term] = result
    return result


def under_model(term: Term, model: Assignment) -> Term:
    """The term with every choice taken as `model` takes it."""

    def taken(node: Term) -> Term | None:
        if node.op != terms.ITE:
            return node if node.is_condition else None
        return under_model(node.arguments[1 if evaluate(node.arguments[0], model) else 2], model)

    return rewrite(term, taken)


def under_approximate(condition: Term) -> Term:
    """A condition without imprecise values that makes `condition` hold, whatever they are."""
    return _under_approximate(
        condition, True, len(terms.TABLE.certain) + limits.UNFOLDED_CONDITIONS.value
    )


def _under_approximate(condition: Term, holds: bool, limit: int) -> Term:
    if not condition.sources & terms.IMPRECISE:
        return condition if holds else logic.negate(condition)
    done, key = terms.TABLE.certain, (condition, holds)
    if key not in done:
        done[key] = terms.FALSE
        if len(done) < limit or not limits.UNFOLDED_CONDITIONS.hit():
            done[key] = _unfolded(condition, holds, limit)
    return done[key]


def _unfolded(condition: Term, holds: bool, limit: int) -> Term:
    if condition.op == terms.NOT:
        return _under_approximate(condition.arguments[0], not holds, limit)
    if condition.op == terms.AND:
        parts = [_under_approximate(part, holds, limit) for part in condition.arguments]
        return logic.all_of(parts) if holds else logic.any_of(parts)
    subject = condition.arguments[0]
    if subject.op != terms.ITE:
        return terms.FALSE
    selector, *arms = subject.arguments
    return logic.any_of(
        logic.both(
            _under_approximate(selector, side, limit),
            _under_approximate(build(condition.op, [arm], condition.value, ()), holds, limit),
        )
        for side, arm in zip((True, False), arms, strict=True)
    )
