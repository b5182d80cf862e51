"""What has happened so far, on any path. A loop that is run again rolls it back."""

from collections.abc import Callable, Set
from typing import Any, NamedTuple, final

from fold.engine.memory.objects import BelievedLimit, MemoryObject
from fold.engine.records import Observation, Suspect
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import Term
from fold.engine.trace import Provenance, Site


class Drop(NamedTuple):
    """A pointer was overwritten, went out of scope, or its holder was freed."""

    pointer: Callable[[], Term]
    path: PathCondition
    site: Site
    from_variable: bool = False
    is_overwrite: bool = False  # of a pointer in memory


class FailedRealloc(NamedTuple):
    """A block that `realloc` failed to resize, and which is thereby known to be this code's own."""

    block: MemoryObject
    condition: Term
    source: Provenance
    earlier_drops: int


class Decision(NamedTuple):
    """The two ways out of a branch."""

    condition: Term
    path: PathCondition
    site: Site
    text: str


class Holding(NamedTuple):
    """A resource that the function under analysis got from a call, and answers for."""

    number: int  # its key in `State.held`
    pointer: Term
    status: Term | None  # the call's result, if the resource came through a parameter
    source: Provenance
    callee: str
    is_output: bool


class Arrival(NamedTuple):
    """A jump to a place where paths merge, such as a shared error label."""

    path: PathCondition
    site: Site
    held: dict[int, Term]
    ahead: Set[int]  # the blocks that may run after it


@final
class Journal:
    def __init__(self) -> None:
        self.assumptions: list[tuple[PathCondition, Term]] = []
        self.decisions: list[Decision] = []
        self.allocations: list[MemoryObject] = []
        self.drops: list[Drop] = []
        self.failed_reallocs: list[FailedRealloc] = []
        self.possible_exits: list[PathCondition] = []  # calls of unknown code that may not return
        self.thrown: list[list[bytes]] = []  # per `throw`, the names of its type and bases
        self.holdings: list[Holding] = []
        self.handovers: list[tuple[int, int]] = []  # the number of a holding, and a block
        self.arrivals: list[Arrival] = []
        self.observations: list[Observation] = []
        self.suspects: list[Suspect] = []
        self.notes: dict[object, Any] = {}  # of models and of triage; written only by `note`
        self._replaced: list[tuple[object, Any]] = []
        # These say what a term means, which holds whichever run made it, and so are kept.
        self.failures: list[Term] = []  # conditions that an allocation or I/O failed
        self.presumptions: list[Term] = []  # the values of globals that nothing in sight writes
        self.tested: set[Term] = set()  # what the function itself compares with something
        self.comparisons: set[Term] = set()  # and those relations; none is from an assertion
        self.counting: set[Term] = set()  # those between two variables, as `i < size` is
        self.compared_pointers: dict[Term, dict[Term, None]] = {}  # for equality
        self.loop_tests: set[Term] = set()  # the conditions for staying in a loop
        self.uncounted: set[int] = set()  # peeled iterations that only an unknown value leads to
        self.last_iterations: dict[Term, Term] = {}  # per loop counter, its final value
        self.input_driven: dict[Term, Provenance] = {}  # counters of loops that input keeps running
        self.grown = 0  # those among them that say how far a position has moved
        self.strided_tests: set[Term] = set()  # of loops that take several elements at a time
        self.uneven_tests: set[Term] = set()  # of loops that may
        self.ends: dict[Term, str] = {}  # pointers that are named as the end of a buffer
        self.labelled: dict[Term, tuple[int, object]] = {}  # believed input: what it was before
        self.widths: dict[Term, int] = {}  # in bits, of that input where its type is wider
        self.input_limits = 0  # the symbols that say where input ends
        self.free_lengths: dict[Term, Provenance] = {}  # of input, that no caller has tested
        self.elements: set[Term] = set()  # bytes that were read from a buffer, not a member
        self.limits: dict[Term, list[BelievedLimit]] = {}  # of pointers with several targets
        self.passed = 0  # the symbols of input that was given to the project's functions
        self.shown: set[MemoryObject] = set()  # input that was given to a function
        self.parsed = 0  # the numbers in a text of which the callers know the source
        self.printed = 0  # the symbols in the lengths that `snprintf` would have liked to write
        self.cut_short: dict[Term, Provenance] = {}  # those of them that have no bound
        self.results = 0  # the symbols in the results of the function's own calls
        self.unfollowed: set[str] = set()  # callees whose bodies were not executed

    def note(self, key: object, value: Any = True) -> None:
        self._replaced.append((key, self.notes.get(key)))
        self.notes[key] = value

    def _logs(self) -> list[list[Any]]:
        return [
            self.assumptions,
            self.decisions,
            self.allocations,
            self.drops,
            self.failed_reallocs,
            self.possible_exits,
            self.thrown,
            self.holdings,
            self.arrivals,
            self.handovers,
            self.observations,
            self.suspects,
            self._replaced,
        ]

    def mark(self) -> list[int]:
        return [len(log) for log in self._logs()]

    def rollback(self, mark: list[int]) -> None:
        while len(self._replaced) > mark[-1]:
            key, old = self._replaced.pop()
            if old is None:
                del self.notes[key]
            else:
                self.notes[key] = old
        for log, length in zip(self._logs(), mark, strict=True):
            del log[length:]
