"""What the walk of one function tells its callers, and the detectors."""

from typing import Final, NamedTuple, final

from fold.engine.locks.paths import Path
from fold.engine.locks.state import Hold, Lock
from fold.ir.facts import Place

TWICE: Final = "twice"
NOT_HELD: Final = "not held"
KEPT: Final = "kept"
THROWN: Final = "thrown"  # an exception leaves it held
DESTROYED: Final = "destroyed"  # and then used
BUSY: Final = "busy"  # it is destroyed while held
STRAY: Final = "stray"  # one exit releases a lock that only a caller could hold

NON_ZERO: Final = 1 << 70  # among results

Facts = tuple[tuple[Path, bool], ...]


class Exit(NamedTuple):
    result: int | None
    held: tuple[Hold, ...]
    dropped: tuple[Lock, ...]
    facts: Facts
    stores: tuple[tuple[Path, Path], ...]  # of locks' addresses, as a guard's constructor makes
    is_sure: bool


class Acquisition(NamedTuple):
    """A place where the function, or a callee, waits for a lock."""

    hold: Hold
    facts: Facts
    dropped: tuple[Lock, ...]  # the caller's locks that were let go by then


class Misuse(NamedTuple):
    kind: str
    at: int
    hold: Hold
    other: int  # where it was released; for `TWICE`, where it was first taken
    doubt: str = ""  # the name of a rule of triage
    may_be_meant: bool = False  # of `KEPT`: the result tells the caller that it holds the lock


class Nesting(NamedTuple):
    outer: Hold
    inner: Hold
    around: frozenset[str]  # the families of all that is held


class Access(NamedTuple):
    slot: str  # a member, or the symbol of a global
    at: int
    is_write: bool
    held: frozenset[str]  # the families of the locks that are held on some path
    is_private: bool  # its object is a local, or was just made
    is_whole: bool  # it is one place in a global, whichever thread runs


@final
class Locking:
    def __init__(self) -> None:
        self.exits: list[Exit] = []  # none if it leaves all locks as they were
        self.acquisitions: dict[Path, Acquisition] = {}
        self.recursive: list[Lock] = []  # that it may initialize so
        self.misuses: dict[tuple[str, int], Misuse] = {}
        self.nestings: dict[tuple[str, str], Nesting] = {}
        self.taken_over: set[str] = set()  # callees whose lock it releases
        self.accesses: dict[tuple[str, int, bool], Access] = {}
        self.calls: dict[str, frozenset[str]] = {}  # with the families that may be held

    def note(self, misuse: Misuse) -> None:
        """The first of its kind at a place counts, unless it is in doubt."""
        earlier = self.misuses.get((misuse.kind, misuse.at))
        if earlier is None or (earlier.doubt and not misuse.doubt):
            self.misuses[misuse.kind, misuse.at] = misuse

    @property
    def matters_to_callers(self) -> bool:
        return bool(self.exits or self.acquisitions or self.recursive)


def places_of(symbol: str, hold: Hold) -> tuple[Place, ...]:
    return ((symbol, hold.at), *hold.inner)
