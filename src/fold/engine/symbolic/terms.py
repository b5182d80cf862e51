"""Hash-consed terms over bounded integers.

A term denotes a mathematical integer and carries an interval that holds it; wrapping is an
explicit operator. So widening casts cost nothing, sums are canonical across widths, and the
solver can encode each term exactly in as few bits as its interval needs. A condition is a term
that is 0 or 1.
"""

from collections.abc import Iterable
from typing import Any, Final, final

from fold.engine.limits import METER, OutOfSteps

CONSTANT: Final = 0
SYMBOL: Final = 1
MARK: Final = 2  # a constant that remembers where the program made it
SUM: Final = 3  # value + sum of coefficients[i] * arguments[i]
ITE: Final = 4  # if arguments[0] then arguments[1] else arguments[2]
AT_MOST: Final = 5  # arguments[0] <= value
EQUALS: Final = 6  # arguments[0] == value
NOT: Final = 7
AND: Final = 8
WRAP: Final = 9  # into the range that starts at `value` and has coefficients[0] bits
MULTIPLY: Final = 10
DIVIDE: Final = 11  # towards zero; by zero it gives zero
REMAINDER: Final = 12
BIT_AND: Final = 13
BIT_OR: Final = 14
BIT_XOR: Final = 15
SHIFT_LEFT: Final = 16
SHIFT_RIGHT: Final = 17

# Sources: what the symbols in a term stand for.
PARAMETER: Final = 1
CALLER_MEMORY: Final = 2  # what memory held when the function was entered
UNKNOWN: Final = 4  # made by code that is not seen, or by the environment
IMPRECISE: Final = 8  # lost by widening, a size cap or an unmodelled construct
UNTRUSTED: Final = 16
FAILURE: Final = 32  # whether an allocation or I/O fails
COUNTER: Final = 64  # the iteration of a loop
ADDRESS: Final = 128  # of an object that the engine knows
UNINITIALIZED: Final = 256  # uninitialized
PRESUMED: Final = 512  # an external global that no code in sight writes
FROM_CALLER: Final = PARAMETER | CALLER_MEMORY
OPAQUE: Final = FROM_CALLER | UNKNOWN | IMPRECISE | UNINITIALIZED | PRESUMED

# Leaves: what a term may be, looking through choices (and, for null, through offsets).
NULL_LEAF: Final = 1
ZERO_LEAF: Final = 2
UNDEFINED_LEAF: Final = 4
CONSTANT_LEAF: Final = 8
VARIABLE_LEAF: Final = 16

REPORTABLE: Final = ADDRESS | UNTRUSTED | FAILURE | UNINITIALIZED  # what findings are made of
LOWEST_ADDRESS: Final = 4096
_DEEPEST_OPAQUE: Final = 7
_LONGEST_INSERTION_SORT: Final = 16


@final
class Term:
    __slots__ = (
        "arguments",
        "coefficients",
        "depends_on_unknown",
        "depth",
        "high",
        "info",
        "is_pointer",
        "leaves",
        "low",
        "name",
        "negation",
        "number",
        "op",
        "sign_test",
        "sources",
        "stamp",
        "symbols",
        "value",
        "zero_test",
    )

    def __init__(
        self,
        op: int,
        arguments: "tuple[Term, ...]",
        coefficients: tuple[int, ...],
        value: int,
        low: int,
        high: int,
    ) -> None:
        self.op = op
        self.arguments = arguments
        self.coefficients = coefficients
        self.value = value
        self.low = low
        self.high = high
        self.number = TABLE.count  # creation order, which is the same in every run
        TABLE.count += 1
        METER.effort += 1
        if METER.effort > METER.most_effort:
            raise OutOfSteps  # one instruction can make any number of terms
        origin = symbols = depth = 0
        depends_on_unknown = False
        for argument in arguments:
            depends_on_unknown = depends_on_unknown or argument.depends_on_unknown
            origin |= argument.sources
            # A mask may have thousands of bits, so it is shared where it can be.
            symbols = symbols | argument.symbols if depth else argument.symbols
            if argument.depth >= depth:
                depth = argument.depth + 1
        if len(arguments) > 1:
            METER.charge_mask(symbols.bit_length())
        self.sources: int = origin
        self.symbols: int = symbols  # one bit per symbol, for slicing
        self.depth: int = depth
        # Whichever way its choices go, it depends on an opaque value.
        self.depends_on_unknown: bool = (
            arguments[1].depends_on_unknown and arguments[2].depends_on_unknown
            if op == ITE
            else depends_on_unknown
        )
        self.leaves = VARIABLE_LEAF
        self.is_pointer = False
        self.negation: Term | None = None
        self.zero_test: Term | None = None  # that it is zero, once that was asked
        self.sign_test: Term | None = None  # that it is at most zero
        self.info: Any = None
        self.name = ""
        self.stamp = 0  # the last conjunction that it was gathered into
        TABLE.all.append(self)

    @property
    def is_condition(self) -> bool:
        return AT_MOST <= self.op <= AND

    def __repr__(self) -> str:
        if self.op in (CONSTANT, MARK):
            return f"{self.value}{'!' if self.op == MARK else ''}"
        if self.op == SYMBOL:
            return f"{self.name or 's'}#{self.number}/{self.sources}"
        if self.op == SUM:
            parts = [f"{c}*{a}" for c, a in zip(self.coefficients, self.arguments, strict=True)]
            return f"({' + '.join(parts)} + {self.value})"
        shown = "…" if self.depth > 8 else ", ".join(map(repr, self.arguments))
        bound = f", {self.value}" if self.op in (AT_MOST, EQUALS) else ""
        return f"{_NAMES[self.op - ITE]}({shown}{bound})"


_NAMES: Final = "if le eq not all wrap mul div rem and or xor shl shr".split()  # noqa: SIM905


@final
class Table:
    """All the terms of the function under analysis."""

    def __init__(self) -> None:
        self.count = 0
        self.all: list[Term] = []
        self.constants: dict[int, Term] = {}
        # The commonest kinds have keys that are cheaper to make and to hash.
        self.conjunctions: dict[tuple[Term, ...], Term] = {}
        self.choices: dict[tuple[Term, ...], Term] = {}
        self.shifts: dict[int, Term] = {}  # an atom plus a constant, by `pair_key`
        self.bounds: dict[int, Term] = {}
        self.equalities: dict[int, Term] = {}
        self.terms: dict[object, Term] = {}  # all others
        self.stamp = 0
        self.symbols: list[Term] = []
        self.certain: dict[tuple[Term, bool], Term] = {}  # what `under_approximate` has worked out


TABLE: Final = Table()


def constant(value: int) -> Term:
    term = TABLE.constants.get(value)
    if term is None:
        term = TABLE.constants[value] = Term(CONSTANT, (), (), value, value, value)
        term.leaves = CONSTANT_LEAF
    return term


ZERO: Final = constant(0)
ONE: Final = constant(1)
FALSE: Final = ZERO
TRUE: Final = ONE
FALSE.negation, TRUE.negation = TRUE, FALSE
TABLE.all.clear()  # these two outlive every function


def start_afresh() -> None:
    """Forget every term, so that numbering does not depend on what was analysed before."""
    made, TABLE.all = TABLE.all, []
    TABLE.count = 2
    TABLE.constants = {0: ZERO, 1: ONE}
    TABLE.conjunctions, TABLE.choices, TABLE.terms = {}, {}, {}
    TABLE.shifts, TABLE.bounds, TABLE.equalities = {}, {}, {}
    TABLE.symbols = []
    TABLE.certain = {}
    while made:  # without their cycles they are freed at a third of what the collector would take
        term = made.pop()
        term.negation = term.zero_test = term.sign_test = term.info = None
    METER.reset()


def counted() -> int:
    """How many terms count as the function's work."""
    return TABLE.count - METER.free_terms


def symbol(low: int, high: int, origin: int, info: object = None, name: str = "") -> Term:
    term = Term(SYMBOL, (), (), 0, low, high)
    term.sources = origin
    term.depends_on_unknown = bool(origin & OPAQUE)
    term.symbols = 1 << len(TABLE.symbols)
    METER.charge_mask(len(TABLE.symbols))
    term.info = info
    term.name = name
    TABLE.symbols.append(term)
    return term


def address(high: int, info: object) -> Term:
    term = symbol(LOWEST_ADDRESS, high, ADDRESS, info)
    term.is_pointer = True
    term.leaves = CONSTANT_LEAF
    return term


def mark(value: int, leaf: int, info: object) -> Term:
    term = Term(MARK, (), (), value, value, value)
    term.leaves = CONSTANT_LEAF | leaf
    term.is_pointer = leaf == NULL_LEAF
    term.info = info
    return term


def undefined(low: int, high: int, info: object) -> Term:
    term = symbol(low, high, UNINITIALIZED, info)
    term.leaves |= UNDEFINED_LEAF
    return term


def intern(
    op: int,
    arguments: tuple[Term, ...],
    low: int,
    high: int,
    value: int = 0,
    coefficients: tuple[int, ...] = (),
) -> Term:
    key: object = op, arguments, value, coefficients  # compiled, a tuple is boxed at each use
    term = TABLE.terms.get(key)
    if term is None:
        term = TABLE.terms[key] = Term(op, arguments, coefficients, value, low, high)
    return term


def pair_key(term: Term, value: int) -> int:
    """One number for the two. Its low bits, which a dictionary goes by, depend on both."""
    return (value << 32) + term.number + (value & 0xFFFF) * 97


def is_worth_abstracting(term: Term) -> bool:
    """Whether the term is deep, and nothing in it could be the ground of a finding."""
    return (
        term.depth > _DEEPEST_OPAQUE
        and term.depends_on_unknown
        and not term.sources & (REPORTABLE | COUNTER)
        and not term.is_condition
    )


def abstracted(term: Term) -> Term:
    """A symbol that keeps only the interval of `term`. The same term gives the same symbol."""
    found = TABLE.terms.get(term)
    if found is None:
        found = TABLE.terms[term] = symbol(term.low, term.high, IMPRECISE)
        found.is_pointer = term.is_pointer
    return found


def symbols_in(mask: int) -> list[Term]:
    found = []
    while mask:
        lowest = mask & -mask
        found.append(TABLE.symbols[lowest.bit_length() - 1])
        mask ^= lowest
    return found


def symbols_from(term: Term, origin: int) -> list[Term]:
    return [it for it in symbols_in(term.symbols) if it.sources == origin]


def mask_of(parts: Iterable[Term]) -> int:
    """The mask of all the symbols in `parts`."""
    mask = 0
    for part in parts:
        mask |= part.symbols
    return mask


def by_number(term: Term) -> int:
    return term.number


def in_order(found: list[Term]) -> tuple[Term, ...]:
    """The terms, oldest first. Most lists are so short that calling a key function is slower."""
    if len(found) > _LONGEST_INSERTION_SORT:
        found.sort(key=by_number)
    for start in range(1, len(found)):
        term, index = found[start], start
        while index and found[index - 1].number > term.number:
            found[index], found[index - 1] = found[index - 1], term
            index -= 1
    return tuple(found)
