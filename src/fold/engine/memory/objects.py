"""Objects in memory, and which of them a pointer may point into."""

from collections.abc import Callable
from typing import Final, NamedTuple, final

from fold.engine import limits
from fold.engine.memory.contents import Contents, Unknown
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import ITE, SUM, TRUE, ZERO, Term
from fold.engine.trace import Provenance

STACK: Final = "stack"
HEAP: Final = "heap"
GLOBAL: Final = "global"
LITERAL: Final = "literal"
FUNCTION: Final = "function"
FOREIGN: Final = "foreign"  # behind a pointer that came from a caller or from unknown code
OWNED: Final = "owned"  # storage that a library object manages, such as a vector's elements


class BelievedLimit(NamedTuple):
    end: Term  # the address past the last byte
    name: str
    evidence: Provenance
    is_promised: bool = True  # a caller may have made sure of some least length


@final
class MemoryObject:
    __slots__ = (
        "base",
        "created",
        "extent",
        "family",
        "holds",
        "initial",
        "input",
        "is_constant",
        "is_new",
        "is_reserved",
        "is_shared",
        "is_terminated",
        "kept_by_callee",
        "kind",
        "lengths",
        "limits",
        "measure",
        "member",
        "name",
        "parts",
        "pointer_offsets",
        "provenance",
        "released_in_iteration",
        "stands_for",
        "symbol",
    )

    def __init__(self, kind: str, name: str, extent: Term | None) -> None:
        self.kind = kind
        self.name = name
        self.extent = extent  # in bytes, if known
        self.measure: Callable[[], Term | None] | None = None  # gives an extent that may change
        self.limits: list[BelievedLimit] = []  # where its extent is not known
        self.input: Provenance | None = None  # set if its bytes are believed to be input
        self.is_terminated = False  # it is believed to be a C string
        self.lengths = 0  # the symbols that say how long its text is
        self.member = ""  # that its pointer was loaded from
        self.base = ZERO
        self.initial: Contents
        self.symbol = ""  # of a global or function
        self.family = ""  # the allocator, which says how it must be released
        self.provenance: Provenance | None = None
        self.created = TRUE  # given its origin's path, whether the allocation succeeded
        self.is_new = kind in (STACK, HEAP, OWNED)
        self.is_constant = kind in (LITERAL, FUNCTION)
        # These hold for some path, which is enough to decide what unknown code may change.
        self.is_shared = False
        self.is_reserved = False  # a container has room here beyond its size
        self.kept_by_callee = False
        self.released_in_iteration = 0  # of a loop
        self.holds: dict[Term, None] = {}  # pointers that were stored in it or read from it
        self.pointer_offsets: dict[int, None] = {}
        self.parts: list[MemoryObject] = []  # that lie somewhere in it, and end with it
        self.stands_for: list[Term] = []  # the targets of a pointer that has too many to follow

    @property
    def is_unknown(self) -> bool:
        """Neither made here nor handed in by the caller."""
        return self.kind == FOREIGN and bool(self.base.sources & ~terms.FROM_CALLER)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"


class Target(NamedTuple):
    condition: Term
    object: MemoryObject | None  # None for null, and for an address that is a plain number
    offset: Term
    leaf: Term  # the pointer without its offset


def _target(condition: Term, obj: MemoryObject | None, offset: Term, leaf: Term) -> Target:
    """A named tuple's own constructor is interpreted, and joins make a great many of these."""
    return tuple.__new__(Target, (condition, obj, offset, leaf))


@final
class Objects:
    """Distinct foreign pointers are taken to point to distinct objects."""

    def __init__(self, highest_address: int) -> None:
        self.highest_address = highest_address
        self.foreign: dict[Term, MemoryObject] = {}
        self._targets: dict[Term, list[Target]] = {}

    def create(self, kind: str, name: str, extent: Term | None, initial: Contents) -> MemoryObject:
        created = MemoryObject(kind, name, extent)
        created.base = terms.address(self.highest_address, created)
        created.initial = initial
        return created

    def behind(self, pointer: Term) -> MemoryObject:
        if pointer.sources == terms.ADDRESS and pointer.op == terms.SYMBOL:
            known: MemoryObject = pointer.info
            return known
        found = self.foreign.get(pointer)
        if found is None:
            found = self.foreign[pointer] = MemoryObject(FOREIGN, pointer.name, None)
            found.base = pointer
            from_caller = pointer.op == terms.SYMBOL and not pointer.sources & ~terms.FROM_CALLER
            origin = terms.CALLER_MEMORY if from_caller else terms.UNKNOWN
            origin = terms.IMPRECISE if pointer.sources & terms.IMPRECISE else origin
            found.initial = Unknown(origin, found.holds, pointer if from_caller else None)
            if pointer.op == terms.SYMBOL and type(pointer.info) is Provenance:
                found.initial = Unknown(terms.UNTRUSTED, found.holds, source=pointer.info)
        return found

    def targets(self, pointer: Term, path: PathCondition) -> list[Target]:
        """The objects that `pointer` may point into on `path`."""
        pointer = path.simplify(pointer)
        found = self.all_targets(pointer)
        if len(found) == 1:
            return found
        possible = [target for target in found if path.decide(target.condition) is not False]
        if len(possible) == 1:
            only = possible[0]
            return [_target(TRUE, only.object, only.offset, only.leaf)]
        return possible

    def all_targets(self, pointer: Term) -> list[Target]:
        found = self._targets.get(pointer)
        if found is None:
            found = self._targets[pointer] = self._resolve(pointer)
        return found

    def _resolve(self, pointer: Term) -> list[Target]:
        if pointer.op == ITE:
            return self._resolve_choice(pointer)
        if pointer.op == SUM:
            bases = [
                atom
                for index, atom in enumerate(pointer.arguments)
                if atom.is_pointer and pointer.coefficients[index] == 1
            ]
            if len(bases) == 1:
                is_fixed = len(pointer.arguments) == 1
                shift = (
                    terms.constant(pointer.value)
                    if is_fixed
                    else arithmetic.subtract(pointer, bases[0])
                )
                return [
                    _target(it.condition, it.object, arithmetic.add(it.offset, shift), it.leaf)
                    for it in self.all_targets(bases[0])
                ]
            base = arithmetic.plus(pointer, -pointer.value)
            return [_target(TRUE, self.behind(base), terms.constant(pointer.value), base)]
        if pointer.low == pointer.high or pointer.leaves & terms.UNDEFINED_LEAF:
            return [_target(TRUE, None, ZERO, pointer)]
        return [_target(TRUE, self.behind(pointer), ZERO, pointer)]

    def _resolve_choice(self, pointer: Term) -> list[Target]:
        condition, if_true, if_false = pointer.arguments
        first = {target.leaf: target for target in self.all_targets(if_true)}
        merged: dict[Term, Target] = {
            leaf: _target(logic.both(condition, it.condition), it.object, it.offset, leaf)
            for leaf, it in first.items()
        }
        for target in self.all_targets(if_false):
            other = first.get(target.leaf)
            reached = logic.choose(condition, other.condition if other else ZERO, target.condition)
            offset = (
                logic.choose(condition, other.offset, target.offset) if other else target.offset
            )
            merged[target.leaf] = _target(reached, target.object, offset, target.leaf)
        found = [target for target in merged.values() if target.condition is not ZERO]
        if limits.POINTER_TARGETS.allows(len(found)):
            return found
        # Too many to follow. Those that the engine knows matter most; the rest become one.
        found.sort(key=lambda target: target.object is not None and target.object.kind == FOREIGN)
        kept = found[: limits.POINTER_TARGETS.value // 2]
        rest = terms.symbol(0, self.highest_address, terms.IMPRECISE)
        rest.is_pointer = True
        self.behind(rest).stands_for = [target.leaf for target in found[len(kept) :]]
        self.behind(rest).holds.update(dict.fromkeys(self.behind(rest).stands_for))
        elsewhere = logic.negate(logic.any_of([target.condition for target in kept]))
        return [*kept, _target(elsewhere, self.behind(rest), ZERO, rest)]
