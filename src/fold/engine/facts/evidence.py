"""What the bodies of some functions show, before anything is concluded from it.

It is plain data that adds up, so that of an unchanged unit can come from the cache.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from msgspec import Struct, field

from fold.ir.facts import Limit, OwnedMember, Place, PointerCall


def _table(empty: Callable[[], object]) -> Any:
    return field(default_factory=lambda: defaultdict(empty))


class ResourceUse(Struct, array_like=True, frozen=True, gc=False):
    """A resource as the argument of a call."""

    call: int  # by its result
    argument: int
    slot: str
    releases_after: tuple[str, ...]  # the parameters that it may be passed to later


class Resource(Struct, array_like=True, frozen=True, gc=False):
    call: int
    argument: int  # that receives it, or -1
    slot: str
    uses: list[ResourceUse]


class MemberStore(Struct, array_like=True, frozen=True, gc=False):
    maker: str  # the slot of its result
    member: OwnedMember


class Destructor(Struct, array_like=True, frozen=True, gc=False):
    symbol: str
    holder_uses: list[str]  # the parameters that it is passed to; none for a C++ destructor
    member_uses: dict[str, list[str]]
    offsets: set[int]  # of the members whose address it passes on


class Flow(Struct, array_like=True, frozen=True, gc=False):
    target: str
    bits: int  # 0 for a plain copy
    tests: int
    checkers: tuple[str, ...]  # the parameters that the value is passed to
    place: Place


class NullResultEvidence(Struct, array_like=True):
    tested: dict[str, int] = _table(int)
    untested: dict[str, int] = _table(int)


class OptionalParameterEvidence(Struct, array_like=True):
    tests: dict[str, list[Place]] = _table(list)
    passed: dict[str, set[str]] = _table(set)


class ReturningEvidence(Struct, array_like=True):
    followed: dict[str, int] = _table(int)  # as in `report(); return -1;`
    last: dict[str, int] = _table(int)  # as in `if (!p) die();`


class StatusResultEvidence(Struct, array_like=True):
    passed_on: dict[str, list[Place]] = _table(list)
    dropped: dict[str, list[Place]] = _table(list)
    excused: dict[str, list[Place]] = _table(list)
    others: dict[str, int] = _table(int)  # it is used as a value, or dropped for a reason


class TextEvidence(Struct, array_like=True):
    public: dict[str, list[str]] = {}
    passed: dict[str, set[str]] = _table(set)


class BufferEvidence(Struct, array_like=True):
    texts: set[str] = set()  # slots that are used as C strings
    scanned: set[str] = set()  # parameters that are searched for a zero
    # The results of allocators: what one such block holds says nothing of the others.
    allocated: set[str] = set()
    passed: dict[str, set[str]] = _table(set)
    sources: dict[str, set[str]] = _table(set)
    found: dict[str, dict[str, list[Limit]]] = _table(dict)  # per pointer and limit
    spans: dict[str, set[str]] = _table(set)  # per parameter, those that it is given


class InputEvidence(Struct, array_like=True):
    named: set[str] = set()
    seeds: set[str] = set()
    parsed: set[str] = set()  # their bytes are compared with constants
    decoders: set[str] = set()  # as of `get_u16(bytes)`: what they are given is input
    decoded: set[str] = set()
    written: set[str] = set()  # members and results, in which the program computes bytes
    promised: set[str] = set()  # parameters that some caller gives a tested number
    forwarded: dict[str, set[str]] = _table(set)
    lengths: dict[str, list[str]] = _table(list)  # of a private function's input
    fills: set[str] = set()
    bytes: set[str] = set()  # the parameters that point to bytes
    passed: dict[str, set[str]] = _table(set)  # where a pointer goes
    given: dict[str, set[str]] = _table(set)  # what a parameter is given
    flows: dict[str, list[Flow]] = _table(list)  # from `*buffer` or a number
    read: dict[str, set[int]] = _table(set)  # the results of readers, with their widths
    scanned: dict[str, list[Place]] = _table(list)  # members whose address a reader is given
    tests: dict[str, set[int]] = _table(set)
    members: set[str] = set()
    # The results of allocators: what one such block holds says nothing of the others.
    allocated: set[str] = set()


class MemberEvidence(Struct, array_like=True):
    stores: dict[str, list[MemberStore]] = _table(list)
    uses: dict[str, set[str]] = _table(set)
    shared: set[str] = set()  # their block may be somewhere else too
    destructors: list[Destructor] = []


class OwnerEvidence(Struct, array_like=True):
    releasing: set[str] = set()
    freeing: set[str] = set()  # those among the releasing that may free the object
    filled: dict[str, set[str]] = _table(set)  # per result, whose member it becomes
    keeping: set[str] = set()
    making: set[str] = set()  # results and output parameters
    maybe_making: set[str] = set()  # out of sight, and named as if they were
    emptying: set[str] = set()  # these may release what their argument holds
    sharing: set[str] = set()  # these also store what they hand out
    dropped: dict[str, int] = _table(int)  # how often a result is not handed on
    allocating: set[str] = set()
    callers: dict[str, set[str]] = _table(set)  # per parameter, those passed to it
    gives: dict[str, list[tuple[str, tuple[str, ...]]]] = {}  # with where else it goes
    returned: set[str] = set()
    resources: dict[str, list[Resource]] = {}
    # Each pointer argument: its call, its index, its slot, and whether it is a local's address.
    arguments: dict[str, list[tuple[int, int, str, bool]]] = {}
    storing: set[str] = set()  # those among the keeping that are seen to store it
    members: list[tuple[str, str, str, tuple[str, ...], Place]] = []
    destroyed: dict[str, list[OwnedMember]] = _table(list)
    destructive: set[str] = set()  # parameters, by the name of their function
    in_place: set[str] = set()  # these release only what their argument holds
    hooks: set[str] = set()  # of members named `free`; an allocator may be beside them
    counting: set[str] = set()  # those of which a function lowers a member
    threads: set[str] = set()  # what is passed here goes to another thread
    described: set[str] = set()
    tested: dict[str, int] = _table(int)
    untested: dict[str, int] = _table(int)
    jumps: dict[str, set[str]] = _table(set)


class PointerEvidence(Struct, array_like=True):
    stored: dict[str, set[str]] = _table(set)  # per member or global, its functions
    called: set[str] = set()
    members_called: dict[str, set[str]] = _table(set)  # per caller
    pointers_called: dict[str, list[str]] = _table(list)
    virtual_calls: dict[str, set[str]] = _table(set)


class Evidence(Struct, array_like=True):
    written_globals: set[str] = set()
    pointer_calls: dict[str, list[PointerCall]] = _table(list)  # per callee
    pointers: PointerEvidence = field(default_factory=PointerEvidence)
    nulls: NullResultEvidence = field(default_factory=NullResultEvidence)
    statuses: StatusResultEvidence = field(default_factory=StatusResultEvidence)
    exits: ReturningEvidence = field(default_factory=ReturningEvidence)
    optional: OptionalParameterEvidence = field(default_factory=OptionalParameterEvidence)
    texts: TextEvidence = field(default_factory=TextEvidence)
    buffers: BufferEvidence = field(default_factory=BufferEvidence)
    inputs: InputEvidence = field(default_factory=InputEvidence)
    members: MemberEvidence = field(default_factory=MemberEvidence)
    owners: OwnerEvidence = field(default_factory=OwnerEvidence)


def add_up(earlier: Any, later: Any) -> Any:
    """As if the functions of both had been scanned in a row. It changes `earlier`."""
    if isinstance(earlier, Struct):
        for name in earlier.__struct_fields__:
            add_up(getattr(earlier, name), getattr(later, name))
    elif isinstance(earlier, dict):
        both = {key: add_up(earlier[key], later[key]) for key in later.keys() & earlier.keys()}
        earlier.update(later)
        earlier.update(both)
    elif isinstance(earlier, set):
        earlier |= later
    else:
        earlier += later
    return earlier
