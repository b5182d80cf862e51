"""Builds numeric terms, folding as it goes."""

from typing import Any, Final

from fold.engine.symbolic import intervals, terms
from fold.engine.symbolic.terms import CONSTANT, SUM, TABLE, ZERO, Term, constant, intern
from fold.ir.arithmetic import INTEGER_OPERATORS
from fold.ir.types import Scalar

OPERATORS: Final = {
    "mul": terms.MULTIPLY,
    "div": terms.DIVIDE,
    "rem": terms.REMAINDER,
    "and": terms.BIT_AND,
    "or": terms.BIT_OR,
    "xor": terms.BIT_XOR,
    "shl": terms.SHIFT_LEFT,
    "shr": terms.SHIFT_RIGHT,
}
_CONCRETE: Final = {op: INTEGER_OPERATORS[name] for name, op in OPERATORS.items()}
_ONCE: Final[tuple[int, ...]] = (1,)
_COMMUTATIVE: Final = (terms.MULTIPLY, terms.BIT_AND, terms.BIT_OR, terms.BIT_XOR)


def concrete(op: int, left: int, right: int) -> int:
    if right == 0 and op in (terms.DIVIDE, terms.REMAINDER):
        return 0
    if op in (terms.SHIFT_LEFT, terms.SHIFT_RIGHT):
        right = max(right, 0)
    return _CONCRETE[op](left, right)


def sum_of(atoms: tuple[Term, ...], coefficients: tuple[int, ...], value: int) -> Term:
    """The atoms are no sums and stand oldest first, and no coefficient is zero."""
    if not atoms:
        return constant(value)
    if len(atoms) == 1 and coefficients[0] == 1:
        return _shifted(atoms[0], value)
    key: object = atoms, value, coefficients
    term = TABLE.terms.get(key)
    if term is None:
        term = TABLE.terms[key] = _new_sum(atoms, coefficients, value)
    return term


def _shifted(atom: Term, value: int) -> Term:
    if value == 0:
        return atom
    key: Any = terms.pair_key(atom, value)  # compiled, a number is boxed at each use
    term = TABLE.shifts.get(key)
    if term is None:
        term = TABLE.shifts[key] = _new_sum((atom,), _ONCE, value)
    return term


def _new_sum(atoms: tuple[Term, ...], coefficients: tuple[int, ...], value: int) -> Term:
    low = high = value
    leaves, is_pointer = 0, False
    for index, atom in enumerate(atoms):  # a strict `zip` is slow, compiled or not
        coefficient = coefficients[index]
        if coefficient == 1:
            low += atom.low
            high += atom.high
        elif coefficient > 0:
            low += coefficient * atom.low
            high += coefficient * atom.high
        else:
            low += coefficient * atom.high
            high += coefficient * atom.low
        if coefficient == 1 and atom.is_pointer:
            is_pointer = True
            leaves |= atom.leaves & terms.NULL_LEAF
    term = Term(SUM, atoms, coefficients, value, low, high)
    if len(atoms) == 1 and atoms[0].op != terms.ITE and not atoms[0].leaves & terms.VARIABLE_LEAF:
        term.leaves = terms.CONSTANT_LEAF
    term.leaves |= leaves
    term.is_pointer = is_pointer
    return term


def linear(parts: dict[Term, int], value: int) -> Term:
    if len(parts) == 1:  # the commonest case
        for atom, factor in parts.items():
            if factor == 1:
                return _shifted(atom, value)
    atoms = terms.in_order([atom for atom, factor in parts.items() if factor])
    return sum_of(atoms, tuple([parts[atom] for atom in atoms]), value)


def gather(parts: dict[Term, int], term: Term, factor: int) -> int:
    """Add `factor * term` to `parts`, and return its constant share."""
    if term.op == SUM:
        for index, atom in enumerate(term.arguments):
            parts[atom] = parts.get(atom, 0) + term.coefficients[index] * factor
        return term.value * factor
    if term.low == term.high and not term.is_pointer:
        return term.low * factor
    parts[term] = parts.get(term, 0) + factor
    return 0


def plus(term: Term, value: int) -> Term:
    if value == 0:
        return term
    if term.op == SUM:
        return sum_of(term.arguments, term.coefficients, term.value + value)
    if term.low == term.high and not term.is_pointer:
        return constant(term.low + value)
    return _shifted(term, value)


def add(left: Term, right: Term, factor: int = 1) -> Term:
    """`left + factor * right`."""
    if right.op == CONSTANT:
        return plus(left, right.value * factor)
    if left.op == CONSTANT and factor == 1 and right.low != right.high:
        return plus(right, left.value)
    if factor and _is_atom(left) and _is_atom(right) and left is not right:
        if left.number < right.number:
            return sum_of((left, right), (1, factor), 0)
        return sum_of((right, left), (factor, 1), 0)
    parts: dict[Term, int] = {}
    return linear(parts, gather(parts, left, 1) + gather(parts, right, factor))


def _is_atom(term: Term) -> bool:
    return term.op != SUM and (term.low != term.high or term.is_pointer)


def subtract(left: Term, right: Term) -> Term:
    return add(left, right, -1)


def scale(term: Term, factor: int) -> Term:
    return term if factor == 1 else add(ZERO, term, factor)


def coefficient_of(term: Term, atom: Term) -> int:
    if term.op == SUM and atom in term.arguments:
        return term.coefficients[term.arguments.index(atom)]
    return int(term is atom)


def operate(op: int, left: Term, right: Term) -> Term:
    """The exact result of a non-linear operator. A shift count must have a small interval."""
    if left.low == left.high and right.low == right.high:
        return constant(concrete(op, left.low, right.low))
    if op in _COMMUTATIVE and (
        left.low == left.high or (right.low != right.high and left.number > right.number)
    ):
        left, right = right, left
    if right.low == right.high:
        folded = _with_constant(op, left, right.low)
        if folded is not None:
            return folded
        right = constant(right.low)
    elif left is right and op in (terms.BIT_AND, terms.BIT_OR, terms.BIT_XOR):
        return ZERO if op == terms.BIT_XOR else left
    low, high = intervals.of_operator(op, (left.low, left.high), (right.low, right.high))
    if left is right and op == terms.MULTIPLY:
        low = max(low, 0)
    return constant(low) if low == high else intern(op, (left, right), low, high)


def _with_constant(op: int, term: Term, value: int) -> Term | None:
    if op == terms.MULTIPLY:
        return scale(term, value)
    if op == terms.SHIFT_LEFT:
        return scale(term, 1 << max(value, 0))
    if value == 0:
        return term if op in (terms.BIT_OR, terms.BIT_XOR, terms.SHIFT_RIGHT) else ZERO
    if op == terms.BIT_XOR and value == -1:
        return plus(scale(term, -1), -1)
    if op == terms.BIT_AND:
        if value == -1 or (value & (value + 1) == 0 and term.low >= 0 and term.high <= value):
            return term
        if term.op == terms.WRAP and 0 <= value < 1 << term.coefficients[0]:
            return operate(op, term.arguments[0], constant(value))
    if op == terms.DIVIDE or (op == terms.SHIFT_RIGHT and value > 0):
        return exact_quotient(term, value if op == terms.DIVIDE else 1 << value)
    if op == terms.REMAINDER and term.low >= 0 and term.high < value:
        return term
    return None


def exact_quotient(term: Term, divisor: int) -> Term | None:
    parts: dict[Term, int] = {}
    value = gather(parts, term, 1)
    if value % divisor or any(coefficient % divisor for coefficient in parts.values()):
        return None
    return linear({atom: factor // divisor for atom, factor in parts.items()}, value // divisor)


def unwrapped(term: Term, bits: int) -> Term:
    """A term that is congruent to `term` modulo 2 to the `bits`, without its outer wraps."""
    if term.op == terms.WRAP and term.coefficients[0] >= bits:
        return term.arguments[0]
    if term.op != SUM or not any(atom.op == terms.WRAP for atom in term.arguments):
        return term
    parts: dict[Term, int] = {}
    value = term.value
    for atom, coefficient in zip(term.arguments, term.coefficients, strict=True):
        value += gather(parts, unwrapped(atom, bits), coefficient)
    return linear(parts, value)


def wrap(term: Term, kind: Scalar) -> Term:
    if kind.low <= term.low and term.high <= kind.high:
        return term
    return wrap_to(term, kind.low, kind.bits)


def wrap_to(term: Term, first: int, bits: int) -> Term:
    term = unwrapped(term, bits)
    iterations = (term.low - first) >> bits
    if iterations == (term.high - first) >> bits:
        return plus(term, -(iterations << bits))
    return intern(terms.WRAP, (term,), first, first + (1 << bits) - 1, first, (bits,))


def as_offset(term: Term, bits: int) -> Term:
    """`term` as a signed offset of `bits` bits, so that `p + (size_t)-1` is `p - 1`."""
    term = unwrapped(term, bits)
    value = term.value if term.op in (CONSTANT, SUM) else 0
    half = 1 << (bits - 1)
    return plus(term, ((value + half) & ((half << 1) - 1)) - half - value)
