"""Divides a stack frame into objects that live in memory, and slots that are mere variables.

An object that is too small gives false alarms, and one that is too large only hides a fault. So
without evidence an object is everything between two saved registers.
"""

from typing import Final, NamedTuple, final

from fold.frontends.binary.debug_info import Variable

UNBOUNDED: Final = 1 << 40
Access = tuple[int, int]  # offset and size


class StackObject(NamedTuple):
    start: int
    end: int
    name: str = ""


class Layout(NamedTuple):
    objects: tuple[StackObject, ...] = ()
    variables: frozenset[Access] = frozenset()  # inside an object's bounds, yet no part of it
    arguments_from: int = UNBOUNDED  # the caller's part of the stack is pointed into from here

    def is_in_memory(self, offset: int, size: int) -> bool:
        return offset >= self.arguments_from or (
            (offset, size) not in self.variables
            and any(start <= offset < end for start, end, _ in self.objects)
        )

    def home(self, offset: int) -> StackObject | None:
        """A pointer may stand at the end of its object, or be biased away from it."""
        below = [found for found in self.objects if found.start <= offset]
        return below[-1] if below else self.objects[0] if self.objects else None


@final
class FrameUse:
    """What a function was seen to do with its frame. It only grows."""

    def __init__(self) -> None:
        self.stores: set[Access] = set()
        self.loads: set[Access] = set()
        self.blind_loads: set[Access] = set()  # of what the function did not itself put there
        self.saves: set[Access] = set()  # of the caller's registers, or the protector's value
        self.constant_stores: set[Access] = set()
        self.computed_stores: set[Access] = set()
        self.wide_stores: set[Access] = set()  # of a vector register, which fills an aggregate
        self.reach: dict[int, int] = {}  # per address taken, how many bytes are known to be used
        self.lowest = 0
        self.reloads_at_once = False

    def is_unoptimized(self, most_saves: int) -> bool:
        return self.reloads_at_once and len(self.saves) <= most_saves

    def cuts(self) -> list[int]:
        accesses = self.stores | self.loads
        return sorted({edge for offset, size in accesses for edge in (offset, offset + size)})


def lay_out(
    use: FrameUse, arguments: int, declared: list[Variable], is_unoptimized: bool, is_exact: bool
) -> Layout:
    """`is_exact` says that an address which is taken is the start of an object."""
    taken = sorted(offset for offset in use.reach if offset < arguments)
    outer = min((offset for offset in use.reach if offset >= arguments), default=UNBOUNDED)
    if not taken:
        return Layout(arguments_from=outer)
    objects = _declared_objects(use, taken, declared, is_unoptimized and is_exact)
    if objects:
        return Layout(objects, arguments_from=outer)
    stretches = Layout(_stretches(use))
    found: list[StackObject] = []
    variables: set[Access] = set()
    for stretch in stretches.objects:
        own = [offset for offset in taken if stretches.home(offset) is stretch]
        if own:
            slots = _variables(use, stretch, own, is_unoptimized)
            variables |= slots
            is_split = (
                is_unoptimized and is_exact and stretch.start <= own[0] <= own[-1] < stretch.end
            )
            found += _split(use, stretch, own, slots) if is_split else [stretch]
    return Layout(tuple(found), frozenset(variables), outer)


def _declared_objects(
    use: FrameUse, taken: list[int], declared: list[Variable], may_point_inside: bool
) -> tuple[StackObject, ...]:
    """Nothing, unless the debug information accounts for every address that is taken."""
    merged: list[StackObject] = []
    for name, offset, size, *_ in sorted(declared, key=lambda v: (v.offset, -v.size)):
        if merged and offset < merged[-1].end:  # variables of different scopes share their place
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, offset + size))
        else:
            merged.append(StackObject(offset, offset + size, name))
    found: dict[StackObject, None] = {}
    for offset in taken:
        home = next((o for o in merged if o.start <= offset < o.end), None)
        if home is None or not (may_point_inside or offset == home.start):
            return ()
        # A compiler may read the padding after a variable along with it.
        ends = [at + size for at, size in use.loads if home.start <= at < home.end]
        found[home._replace(end=max([home.end, *ends]))] = None
    return tuple(found)


def _stretches(use: FrameUse) -> tuple[StackObject, ...]:
    """What lies between the saved registers."""
    start = min([use.lowest, *use.reach, *(offset for offset, _ in use.stores | use.loads)])
    found = []
    fences = use.saves - use.computed_stores - use.constant_stores
    for offset, size in sorted({(0, 0), *(fence for fence in fences if fence[0] < 0)}):
        if offset > start:
            found.append(StackObject(start, offset))
        start = max(start, offset + size)
    return tuple(found)


def _variables(
    use: FrameUse, stretch: StackObject, taken: list[int], is_unoptimized: bool
) -> set[Access]:
    """The slots that no pointer reaches: those that the function both sets and reads."""
    inside = {a for a in use.stores | use.loads if stretch.start <= a[0] < stretch.end}
    closed = (inside & use.stores & use.loads) - use.blind_loads
    found = {(offset, size) for offset, size in closed if offset + size <= taken[0]}
    if is_unoptimized:
        found |= {
            (offset, size)
            for offset, size in closed & use.computed_stores  # a constant may start an element
            if not any(at < offset + size and offset < at + max(use.reach[at], 1) for at in taken)
            if not any(at <= offset < at + length for at, length in use.wide_stores)
        }
    return {
        (offset, size)
        for offset, size in found
        if not any(at < offset + size and offset < at + length for at, length in inside - found)
    }


def _split(
    use: FrameUse, stretch: StackObject, taken: list[int], variables: set[Access]
) -> list[StackObject]:
    """An object ends at the next one, or at a variable. A constant may as well be an element."""
    fences = sorted(offset for offset, size in variables if (offset, size) in use.computed_stores)
    members = (use.stores | use.loads) - variables
    starts, covered = [], -UNBOUNDED
    for offset in taken:
        if offset >= covered and not any(at < offset < at + size for at, size in members):
            starts.append(offset)
        covered = max(covered, offset + use.reach[offset])
    starts = starts or taken[:1]
    found = []
    for start, following in zip(starts, [*starts[1:], stretch.end], strict=True):
        last = max([start, *(at for at, _ in use.blind_loads if start <= at < following)])
        found.append(
            StackObject(start, next((f for f in fences if last < f < following), following))
        )
    return found
