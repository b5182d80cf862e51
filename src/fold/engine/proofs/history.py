"""Memory as the history of what was done to it, in which any two pointers may alias."""

from typing import final

from fold.engine import limits
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.arithmetic import add, plus, subtract
from fold.engine.symbolic.terms import FALSE, Term, constant
from fold.ir.types import Scalar, unsigned_of_size


@final
class Symbols:
    """Symbols by key, so that two functions can be given the same inputs."""

    def __init__(self) -> None:
        self.slots: dict[Term, int] = {}  # with their sizes
        self.statics: set[Term] = set()
        self.reads: list[tuple[object, Term, Scalar, Term]] = []  # era, address, type, value
        self._named: dict[object, Term] = {}

    def fresh(self, kind: Scalar, origin: int = terms.UNKNOWN) -> Term:
        return terms.symbol(kind.low, kind.high, origin)

    def named(self, key: object, kind: Scalar, origin: int = terms.UNKNOWN) -> Term:
        found = self._named.get(key)
        if found is None:
            found = self._named[key] = self.fresh(kind, origin)
        return found

    def applied(self, key: object, kind: Scalar) -> Term:
        """The result of an operation of which only this is known: equal operands, equal result."""
        return self.named((key, kind.name), kind)

    def address(self, key: object, pointer: Scalar, slot_size: int = -1) -> Term:
        found = self.named(key, pointer)
        found.low, found.high = terms.LOWEST_ADDRESS, pointer.high >> 1
        if slot_size < 0:
            self.statics.add(found)
        else:
            self.slots[found] = slot_size
        return found

    def initial(self, era: object, address: Term, kind: Scalar) -> Term:
        key = era, address, kind.size
        if key not in self._named:
            whole = unsigned_of_size(kind.size) if kind.bits % 8 else kind
            self.reads.append((era, address, whole, self.named(key, whole)))
        return self._named[key]

    def base_of(self, address: Term) -> Term | None:
        """The variable that an address lies in, if it can only be one."""
        for part in address.arguments if address.op == terms.SUM else (address,):
            if part in self.slots or part in self.statics:
                return part if arithmetic.coefficient_of(address, part) == 1 else None
        return None


class Moment:
    """The state of memory at the start, and the base of the steps that follow it."""

    def __init__(self) -> None:
        self.known: dict[tuple[Term, int], Term] = {}


@final
class Written(Moment):
    """Memory after a store. Without a value, the stored bytes are unknown."""

    def __init__(
        self, before: Moment, address: Term, size: int, value: Term | None, is_aligned: bool = True
    ) -> None:
        super().__init__()
        self.before = before
        self.address = address
        self.size = size
        self.value = value
        self.is_aligned = is_aligned


@final
class Havocked(Moment):
    """Memory after unknown code ran, which may have changed all but the `private` slots."""

    def __init__(self, before: Moment, era: object, private: frozenset[Term]) -> None:
        super().__init__()
        self.before = before
        self.era = era
        self.private = private


@final
class Joined(Moment):
    def __init__(self, selector: Term, first: Moment, second: Moment) -> None:
        super().__init__()
        self.selector = selector
        self.first = first
        self.second = second


@final
class Reader:
    """Reads values out of the history of memory.

    `aliases` says what a write through another pointer does: `exact`, `forget` or `ignore`.
    """

    def __init__(self, symbols: Symbols, aliases: str) -> None:
        self.symbols = symbols
        self.aliases = aliases
        self.escaped: set[Term] = set()

    def read(self, moment: Moment, address: Term, kind: Scalar) -> Term:
        return as_type(self._read(moment, address, kind, 0), kind)

    def _read(self, moment: Moment, address: Term, kind: Scalar, depth: int) -> Term:
        key = address, kind.size
        found = moment.known.get(key)
        if found is None:
            found = moment.known[key] = self._search(moment, address, kind, depth + 1)
        return found

    def _search(self, moment: Moment, address: Term, kind: Scalar, depth: int) -> Term:
        symbols = self.symbols
        if limits.PROOF_HISTORY.is_passed_by(depth) and self.aliases == "forget":
            return symbols.initial(moment, address, kind)
        if isinstance(moment, Written):
            return self._through(moment, address, kind, depth)
        if isinstance(moment, Joined):
            first = as_type(self._read(moment.first, address, kind, depth), kind)
            second = as_type(self._read(moment.second, address, kind, depth), kind)
            return logic.choose(moment.selector, first, second)
        if not isinstance(moment, Havocked):
            is_garbage = symbols.base_of(address) in symbols.slots
            return symbols.initial(moment if is_garbage else None, address, kind)
        if symbols.base_of(address) in moment.private:
            return self._read(moment.before, address, kind, depth)
        if any(slot.symbols & address.symbols for slot in moment.private):
            return symbols.initial(moment, address, kind)  # it may or may not have been reached
        return symbols.initial(moment.era, address, kind)

    def _through(self, write: Written, address: Term, kind: Scalar, depth: int) -> Term:
        distance, size, value = subtract(address, write.address), kind.size, write.value
        if distance.low >= write.size or distance.high <= -size:
            return self._read(write.before, address, kind, depth)
        if distance.low == distance.high:
            return self._overlapping(write, address, kind, distance.low, depth)
        if self.aliases == "ignore" or self._are_apart(address, write.address):
            return self._read(write.before, address, kind, depth)
        if self.aliases == "forget" or value is None:
            return self.symbols.initial(write, address, kind)
        older = as_type(self._read(write.before, address, kind, depth), kind)
        is_same = logic.is_zero(distance) if size == write.size else FALSE
        if size != write.size or not write.is_aligned:
            overlaps = logic.both(
                logic.less(distance, constant(write.size)), logic.less(constant(-size), distance)
            )
            mixed = self.symbols.applied(("overlap", distance, value, write.size, older), kind)
            older = logic.choose(overlaps, mixed, older)
        return logic.choose(is_same, as_type(value, kind), older)

    def _overlapping(
        self, write: Written, address: Term, kind: Scalar, distance: int, depth: int
    ) -> Term:
        size, value = kind.size, write.value
        if distance >= 0 and distance + size <= write.size:
            if value is None:
                return self.symbols.initial(write, address, kind)
            if size == write.size:
                return value
            whole = arithmetic.wrap(value, unsigned_of_size(write.size))
            moved = arithmetic.operate(terms.SHIFT_RIGHT, whole, constant(8 * distance))
            return arithmetic.wrap(moved, unsigned_of_size(size))
        cut = -distance if distance < 0 else write.size - distance
        low, high = unsigned_of_size(cut), unsigned_of_size(size - cut)
        first = as_type(self._read(write, address, low, depth), low)
        second = as_type(self._read(write, plus(address, cut), high, depth), high)
        return add(first, second, 1 << 8 * cut)

    def _are_apart(self, first: Term, second: Term) -> bool:
        symbols = self.symbols
        bases = symbols.base_of(first), symbols.base_of(second)
        if bases[0] is not None and bases[1] is not None:
            return bases[0] is not bases[1]
        base, other = (bases[0], second) if bases[1] is None else (bases[1], first)
        if base is None or base not in symbols.slots or base.symbols & other.symbols:
            return False
        return base not in self.escaped or other.sources == terms.PARAMETER


def as_type(value: Term, kind: Scalar) -> Term:
    """`value` wrapped to `kind`. An address is left alone, to stay a base and an offset."""
    is_address = kind.is_pointer and value.op == terms.SUM and value.high >= kind.high >> 1
    return value if is_address else arithmetic.wrap(value, kind)
