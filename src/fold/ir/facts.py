"""What the whole of a program shows. An analysis only looks things up in it, by name."""

from collections.abc import Mapping, Set
from typing import Final

from msgspec import Struct, field

ZERO_TESTED: Final = 1
RANGE_TESTED: Final = 2

IN_PLACE: Final = -2

Place = tuple[str, int]  # a function, and a position in it


class Limit(Struct, frozen=True, array_like=True):
    """A member that says where the buffer behind its neighbour ends."""

    name: str
    distance: int  # from the pointer, in the struct that holds both; or the index of a parameter
    type: str
    scale: int  # bytes for each unit; 0 if it is a pointer to the end
    place: Place  # that shows them to belong together


class InputNumber(Struct, frozen=True, array_like=True):
    """A member, parameter or result that is made of input."""

    bits: int
    tests: int  # the kinds that some code applies to it
    place: Place  # where it is stored or returned


class OwnedMember(Struct, frozen=True, array_like=True):
    slot: str
    offset: int
    place: Place  # where the destructor releases it or, if it does not, where it is allocated


class Ownership(Struct, frozen=True, array_like=True):
    """What the calls of one function do with the resources that it holds, by their results."""

    # The argument that receives one; -1 for the result; `IN_PLACE - n` if argument n is the struct.
    acquired: dict[int, int]
    lent: dict[int, list[int]]  # the arguments that the callee neither keeps nor releases


class DroppedResult(Struct, frozen=True, array_like=True):
    """The few calls that drop a result which the others test."""

    places: list[Place]
    test: Place  # one of the others
    tests: int
    excused: list[Place]  # in a function that has no result, or is failing already


class PointerCall(Struct, frozen=True, array_like=True, gc=False):
    """A call that gives a pointer, and what its caller does with that."""

    caller: str
    at: int
    is_tested: bool
    is_returned: bool
    is_used: bool
    may_give_up: bool  # the caller also calls something that never returns


class ProgramFacts(Struct, frozen=True, kw_only=True):
    written_globals: Set[str] = frozenset()
    called: Set[str] = frozenset()  # functions with a direct caller
    usually_tested: Set[str] = frozenset()  # for null, by two callers in three
    # Per member or global, the one function that is stored there.
    pointer_targets: Mapping[str, str] = field(default_factory=dict)
    overriders: Mapping[str, list[str]] = field(default_factory=dict)  # of virtual methods
    # Per pointer to a function, as the source spells it, the functions that call through it.
    pointers_called: Mapping[str, list[str]] = field(default_factory=dict)
    dropped_results: Mapping[str, DroppedResult] = field(default_factory=dict)  # per callee
    pointer_calls: Mapping[str, list[PointerCall]] = field(default_factory=dict)  # per callee
    # Beliefs: what the code's habits and names suggest. Slots are named by `facts.values`.
    named: Set[str] = frozenset()  # callees that are named as readers or allocators are
    limits: Mapping[str, list[Limit]] = field(default_factory=dict)  # per member or parameter
    input_buffers: Set[str] = frozenset()  # members, parameters and results that point to input
    input_texts: Set[str] = frozenset()  # parameters given a string of any length from outside
    promised: Set[str] = frozenset()  # parameters whose value some caller may have tested
    terminated: Set[str] = frozenset()  # those that point to a C string
    spanned: Set[str] = frozenset()  # parameters that are used as far as their length says
    filled: Set[str] = frozenset()  # parameters through which a function reads input in
    input_numbers: Mapping[str, InputNumber] = field(default_factory=dict)
    ownership: Mapping[str, Ownership] = field(default_factory=dict)  # per function
    fallible: Mapping[str, str] = field(default_factory=dict)  # what fails if it gives null
    allocators: Set[str] = frozenset()  # out of sight, whose blocks the program frees
    frees: Set[str] = frozenset()  # parameters whose object the function destroys
    destroyed: Mapping[str, list[OwnedMember]] = field(default_factory=dict)  # per C++ class
    forgotten: Mapping[str, list[OwnedMember]] = field(default_factory=dict)  # per destructor
    jumps: Set[str] = frozenset()  # functions that leave by `longjmp`
    returning: Set[str] = frozenset()  # out of sight, whose callers go on after them
    owned: Mapping[str, Place] = field(default_factory=dict)  # members that a destructor releases
    optional: Mapping[str, Place] = field(default_factory=dict)  # parameters that may be null
