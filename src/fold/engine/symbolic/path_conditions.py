"""Guards: under which conditions a point is reached, and the intervals that follow from them."""

from collections.abc import Iterator
from typing import Final, final

from fold.engine.symbolic import intervals, logic, terms
from fold.engine.symbolic.arithmetic import plus
from fold.engine.symbolic.intervals import Interval
from fold.engine.symbolic.terms import AND, AT_MOST, EQUALS, ITE, NOT, SUM, TRUE, WRAP, Term

_DEPTH: Final = 5  # how far into a term the facts are applied
_HOLDS: Final = (1, 1)
_FAILS: Final = (0, 0)
_EITHER: Final = (0, 1)
_LARGEST_COPY: Final = 64  # facts; more are shared with the parent

Facts = dict[Term, Interval]


@final
class PathCondition:
    """A node of the tree of guards. Its guard is the conjunction of the literals above it.

    A node without a literal adds facts that were assumed, such as that a check passed. Those stay
    out of the guard, so that the guards of two branches remain complementary and cancel at a join.
    """

    __slots__ = (
        "_facts",
        "_known",
        "_older",
        "_ranges",
        "changed",
        "length",
        "literal",
        "parent",
        "touched",
    )

    def __init__(self, parent: "PathCondition | None", literal: Term | None) -> None:
        self.parent = parent
        self.literal = literal
        self.length: int = parent.length + 1 if parent else 0
        if parent is not None and len(parent._facts) > _LARGEST_COPY:
            parent._freeze()
        self._facts: Facts = parent._facts.copy() if parent else {}
        self._older: list[Facts] = parent._older if parent else []  # shared; the newest first
        self._known: int = parent._known if parent else 0  # the symbols that any fact is about
        self.changed: list[Term] = []
        self.touched = 0  # the symbols that this node's own facts are about
        self._ranges: dict[Term, Interval] = {}

    def _freeze(self) -> None:
        """Move the new facts into the shared layers.

        Layers double in size, so a chain of n nodes holds n log n facts, not n squared.
        """
        layer, older = self._facts, self._older
        while older and len(older[0]) <= 2 * len(layer):
            layer, older = older[0] | layer, older[1:]
        self._facts, self._older = {}, [layer, *older]

    def _fact(self, term: Term) -> Interval | None:
        found = self._facts.get(term)
        if found is None and self._older:
            for layer in self._older:
                if term in layer:
                    return layer[term]
        return found

    def _recorded(self, term: Term) -> Interval:
        found = self._fact(term)
        return (term.low, term.high) if found is None else found

    def branch(self, condition: Term) -> "PathCondition | None":
        """The path on which `condition` holds too, or None if the facts rule that out."""
        return self._extend(condition, condition)

    def assume(self, condition: Term) -> "PathCondition | None":
        return self._extend(condition, None)

    def _extend(self, condition: Term, literal: Term | None) -> "PathCondition | None":
        known = self.decide(condition)
        if known is not None:
            return self if known else None
        child = PathCondition(self, literal)
        possible = child._learn(condition, True, _DEPTH)
        return child if possible else None

    def decide(self, condition: Term) -> bool | None:
        low, high = self.bounds(condition)
        return None if low != high else bool(low)

    def bounds(self, term: Term, depth: int = _DEPTH) -> Interval:
        if not term.depth:
            return self._recorded(term)
        found = self._ranges.get(term)
        if found is not None:
            return found
        if not term.symbols & self.touched:
            if not term.symbols & self._known:
                return term.low, term.high
            return self._owner(term).bounds(term, depth)
        low, high = self._recorded(term)
        if low != high and depth:
            derived = self._derive(term, depth - 1)
            if derived[0] <= high and derived[1] >= low:
                low, high = max(low, derived[0]), min(high, derived[1])
            self._ranges[term] = low, high
        return low, high

    def _owner(self, term: Term) -> "PathCondition":
        """The nearest node that says anything about `term`. Its answer is shared by all below."""
        node, symbols = self, term.symbols
        while node.parent is not None and not symbols & node.touched:
            node = node.parent
        return node

    def _derive(self, term: Term, depth: int) -> Interval:
        op, arguments = term.op, term.arguments
        if op == SUM:
            return self._derive_sum(term, depth)
        if op == AND:
            outcome = _HOLDS
            for argument in arguments:
                part = self.bounds(argument, depth)
                if part == _FAILS:
                    return _FAILS
                if part != _HOLDS:
                    outcome = _EITHER
            return outcome
        low, high = self.bounds(arguments[0], depth + (op == NOT))
        if op == NOT:
            return 1 - high, 1 - low
        if op == AT_MOST:
            return _HOLDS if high <= term.value else _FAILS if low > term.value else _EITHER
        if op == EQUALS:
            return _FAILS if not low <= term.value <= high else _HOLDS if low == high else _EITHER
        if op == ITE:
            if low == high:
                return self.bounds(arguments[1 if low else 2], depth + 1)
            first, second = self.bounds(arguments[1], depth), self.bounds(arguments[2], depth)
            return min(first[0], second[0]), max(first[1], second[1])
        if op == WRAP:
            return intervals.wrapped((low, high), term.value, term.coefficients[0])
        return intervals.of_operator(op, (low, high), self.bounds(arguments[1], depth))

    def _derive_sum(self, term: Term, depth: int) -> Interval:
        low = high = 0
        for index, atom in enumerate(term.arguments):
            factor = term.coefficients[index]
            first, last = self.bounds(atom, depth)
            if factor != 1:
                first, last = min(factor * first, factor * last), max(factor * first, factor * last)
            low += first
            high += last
        if len(term.arguments) > 1:
            core, factor = logic.core_of(term)
            related = self._fact(core)
            if related is not None:
                low = max(low, min(factor * related[0], factor * related[1]))
                high = min(high, max(factor * related[0], factor * related[1]))
        return low + term.value, high + term.value

    def _record(self, term: Term, interval: Interval) -> None:
        self._facts[term] = interval
        self._known |= term.symbols
        self.changed.append(term)
        self.touched |= term.symbols
        self._ranges.clear()

    def _learn(self, condition: Term, holds: bool, depth: int) -> bool:
        """Record what follows. False if that contradicts what is known."""
        if condition.op == NOT:
            return self._learn(condition.arguments[0], not holds, depth)
        known = self.decide(condition)
        if known is not None:
            return known == holds
        if condition.op == AND:
            undecided = condition.arguments
            if not holds:
                undecided = tuple([part for part in undecided if self.decide(part) is None])
            self._record(condition, _HOLDS if holds else _FAILS)
            if holds or len(undecided) == 1:
                return all(self._learn(part, holds, depth) for part in undecided)
            return True
        subject, value = condition.arguments[0], condition.value
        if condition.op == AT_MOST:
            if holds:
                return self._narrow(subject, subject.low, value, depth)
            return self._narrow(subject, value + 1, subject.high, depth)
        if holds:
            return self._narrow(subject, value, value, depth)
        self._record(condition, _FAILS)
        low, high = self.bounds(subject)
        if value in (low, high):
            return self._narrow(subject, low + (value == low), high - (value == high), depth)
        if subject.op == ITE and depth:
            for arm, taken in ((1, True), (2, False)):
                if self.bounds(subject.arguments[arm]) == (value, value):
                    other = logic.is_zero(plus(subject.arguments[3 - arm], -value))
                    return self._learn(subject.arguments[0], not taken, depth - 1) and self._learn(
                        other, False, depth - 1
                    )
        return True

    def _narrow(self, term: Term, low: int, high: int, depth: int) -> bool:
        before = self.bounds(term)
        low, high = max(low, before[0]), min(high, before[1])
        if low > high:
            return False
        if (low, high) == before:
            return True
        if term.is_condition:
            return self._learn(term, bool(low), depth)
        self._record(term, (low, high))
        if not depth or not term.arguments:
            return True
        if term.op == ITE:
            return self._narrow_choice(term, low, high, depth - 1)
        if term.op == SUM and len(term.arguments) <= 3:
            return self._narrow_sum(term, low - term.value, high - term.value, depth - 1)
        if term.op == WRAP:
            inner, modulus = term.arguments[0], 1 << term.coefficients[0]
            first, last = self.bounds(inner)
            if last - modulus < low and first + modulus > high:
                return self._narrow(inner, low, high, depth - 1)
        if term.op == terms.MULTIPLY and (low > 0 or high < 0):
            return all(self._learn(logic.is_zero(a), False, depth - 1) for a in term.arguments)
        return True

    def _narrow_choice(self, term: Term, low: int, high: int, depth: int) -> bool:
        condition = term.arguments[0]
        taken = self.decide(condition)
        if taken is None:
            for arm in (1, 2):
                first, last = self.bounds(term.arguments[arm])
                if last < low or first > high:
                    taken = arm == 2
                    if not self._learn(condition, taken, depth):
                        return False
                    break
            else:
                return True
        return self._narrow(term.arguments[1 if taken else 2], low, high, depth + 1)

    def _narrow_sum(self, term: Term, low: int, high: int, depth: int) -> bool:
        shares = []
        for atom, factor in zip(term.arguments, term.coefficients, strict=True):
            first, last = self.bounds(atom)
            shares.append((min(factor * first, factor * last), max(factor * first, factor * last)))
        least, most = sum(share[0] for share in shares), sum(share[1] for share in shares)
        for atom, factor, share in zip(term.arguments, term.coefficients, shares, strict=True):
            first, last = low - (most - share[1]), high - (least - share[0])
            if factor < 0:
                first, last, factor = -last, -first, -factor
            if not self._narrow(atom, -(-first // factor), last // factor, depth):
                return False
        return True

    def simplify(self, term: Term) -> Term:
        """Take the outer choices that are decided here."""
        while term.op == ITE:
            taken = self.decide(term.arguments[0])
            if taken is None:
                break
            term = term.arguments[1 if taken else 2]
        return term

    def lineage(self, ancestor: "PathCondition | None" = None) -> "Iterator[PathCondition]":
        """From this node up to, and without, `ancestor`."""
        node: PathCondition | None = self
        while node is not None and node is not ancestor:
            yield node
            node = node.parent

    def literals(self, ancestor: "PathCondition | None" = None) -> list[Term]:
        """The literals below `ancestor`, oldest first."""
        found = []
        node: PathCondition | None = self
        while node is not None and node is not ancestor:  # compiled, a generator costs far more
            if node.literal is not None:
                found.append(node.literal)
            node = node.parent
        found.reverse()
        return found

    def fork_from(self, other: "PathCondition") -> "PathCondition":
        """The nearest common ancestor."""
        mine = self
        while mine is not other:
            if mine.length >= other.length:
                assert mine.parent is not None
                mine = mine.parent
            else:
                assert other.parent is not None
                other = other.parent
        return mine

    def relative_to(self, other: "PathCondition") -> Term:
        """What must hold, beyond the guard of `other`, for this path to have been taken."""
        return logic.all_of(self.literals(self.fork_from(other)))


def _join_conditions(first: PathCondition, second: PathCondition) -> tuple[PathCondition, Term]:
    """A node that is reached by either, and a condition that then tells that it was the first."""
    fork = first.fork_from(second)
    left, right = first.literals(fork), second.literals(fork)
    if left and right and left[0].negation is right[0]:
        selector = left[0]
        literal = logic.choose(selector, logic.all_of(left[1:]), logic.all_of(right[1:]))
    else:
        reached = logic.all_of(left), logic.all_of(right)
        selector = reached[0] if len(left) <= len(right) else logic.negate(reached[1])
        literal = logic.either(*reached)
    return PathCondition(fork, None if literal is TRUE else literal), selector


def join(first: PathCondition, second: PathCondition) -> tuple[PathCondition, Term]:
    joined, selector = _join_conditions(first, second)
    for node in first.lineage(joined.parent):
        for term in node.changed:
            other = second._fact(term)
            if other is not None:
                mine = first._recorded(term)
                hull = min(mine[0], other[0]), max(mine[1], other[1])
                if hull != joined._recorded(term):
                    joined._record(term, hull)
    if joined.literal is not None:
        joined._learn(joined.literal, True, _DEPTH)
    elif not joined.changed:
        assert joined.parent is not None
        return joined.parent, selector
    return joined, selector


def absorb(path: PathCondition, impossible: PathCondition) -> PathCondition:
    """`path`, with a guard that also covers a sibling which is assumed never to be taken."""
    joined, _ = _join_conditions(path, impossible)
    for node in path.lineage(joined.parent):
        for term in node.changed:
            joined._record(term, path._recorded(term))
    return joined
