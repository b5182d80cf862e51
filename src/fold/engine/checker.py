"""All that a detector sees of the engine. It reads the state, and proposes candidates."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import final

from fold.engine.facts import names
from fold.engine.facts.values import parameter_slot
from fold.engine.memory import objects, taint
from fold.engine.memory.contents import BYTE, Loaded, read_at
from fold.engine.memory.journal import Decision, Drop, FailedRealloc, Holding
from fold.engine.memory.marks import failure_behind, marked_cases
from fold.engine.memory.objects import BelievedLimit, MemoryObject, Target
from fold.engine.memory.resources import Reach
from fold.engine.memory.store import Memory
from fold.engine.memory.strings import NEVER
from fold.engine.models.c.formats import PRINTED
from fold.engine.models.cxx.casts import sliced_base
from fold.engine.models.cxx.catalog import CONTAINER
from fold.engine.models.cxx.obligations import Obligations, obligations_in
from fold.engine.models.rust.foreign import was_shown
from fold.engine.models.rust.ownership import NEEDS_DROP, exposure, source_of
from fold.engine.models.rust.values import root_of
from fold.engine.symbolic import arithmetic, logic, terms
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import ZERO, Term
from fold.engine.trace import Provenance, Site
from fold.engine.triage import suppressions
from fold.engine.triage.arguments import CallerChosen, role_of
from fold.engine.triage.candidates import Candidate, Claim, Verdict
from fold.engine.triage.decisions import Triage
from fold.engine.triage.emptiness import LeftEmpty
from fold.engine.triage.grounds import Contradiction, Latent, Omitted, Possible, ProgramMade
from fold.engine.triage.guards import PastLimit, admitted_by, is_sign_test
from fold.engine.triage.inputs import Untrusted
from fold.engine.triage.leaks import Abandoned, Lost
from fold.engine.triage.numbers import BadNumber
from fold.engine.triage.room import JustPast, LengthLeftOut, Miscounted
from fold.engine.triage.suppressions import Suppression
from fold.engine.triage.unguarded import PastTerminator, Uncompared, WrapsInTest
from fold.ir.facts import Place, ProgramFacts
from fold.ir.program import Function

__all__ = [
    "CONTAINER",
    "NEEDS_DROP",
    "NEVER",
    "PRINTED",
    "Abandoned",
    "BadNumber",
    "BelievedLimit",
    "CallerChosen",
    "Candidate",
    "CheckContext",
    "Claim",
    "Contradiction",
    "FailedRealloc",
    "JustPast",
    "Latent",
    "LeftEmpty",
    "LengthLeftOut",
    "Loaded",
    "Lost",
    "MemoryObject",
    "Miscounted",
    "Omitted",
    "PastLimit",
    "PastTerminator",
    "Possible",
    "ProgramMade",
    "Provenance",
    "Site",
    "Suppression",
    "Uncompared",
    "Untrusted",
    "Verdict",
    "WrapsInTest",
    "admitted_by",
    "is_sign_test",
    "names",
    "objects",
    "parameter_slot",
    "role_of",
    "root_of",
    "source_of",
    "suppressions",
    "taint",
]


@final
class CheckContext:
    def __init__(self, memory: Memory, triage: Triage, detector: str) -> None:
        self._memory = memory
        self._position = memory.position
        self._journal = memory.journal
        self._triage = triage
        self._detector = detector
        self.targets: Callable[[Term], list[Target]] = memory.targets  # on this path
        self.all_targets: Callable[[Term], list[Target]] = memory.objects.all_targets
        self.bounds: Callable[[Term], tuple[int, int]] = memory.bounds
        self.without_offset: Callable[[Term], Term] = memory.without_offset

    # Where execution is

    @property
    def function(self) -> Function:
        """The one under analysis."""
        return self._position.root

    @property
    def site(self) -> Site:
        return self._position.site

    @property
    def path(self) -> PathCondition:
        return self._memory.state.path

    @property
    def call_path(self) -> PathCondition | None:
        """The path on which the function made the running call; None in its own code."""
        return self._position.call_path

    @property
    def iteration(self) -> int:
        """Tells the iterations of loops apart; 0 outside any."""
        return self._position.iteration

    def is_running(self, iteration: int) -> bool:
        return iteration in self._position.running_iterations

    def here(self, message: str) -> Provenance:
        """A step for a trace."""
        return self._memory.provenance(message)

    def belief(self, message: str, place: Place) -> Provenance:
        """A step for a trace, at the place elsewhere that supports a belief."""
        return self._memory.belief(message, place)

    def sliced_base(self, obj: MemoryObject) -> tuple[str, str, Provenance | None] | None:
        return sliced_base(self._memory, obj)

    @property
    def facts(self) -> ProgramFacts:
        return self._memory.program.facts

    # Values and memory

    @property
    def parameters(self) -> Sequence[Term]:
        return self._memory.parameters

    @property
    def ends(self) -> Mapping[Term, str]:
        """The pointers that are named as the end of some buffer."""
        return self._journal.ends

    def limits_of(self, pointer: Term, obj: MemoryObject) -> Sequence[BelievedLimit]:
        return self._journal.limits.get(self.without_offset(pointer)) or obj.limits

    def was_passed_on(self, value: Term) -> bool:
        """Whether the project's own code was given a part of it, and so may have made room."""
        return bool(value.symbols & self._journal.passed)

    def rests_on_sentinel(self, condition: Term) -> bool:
        """Whether it matters here how far a loop went that an unknown element ends."""
        relevant = condition.symbols | terms.mask_of(self.path.literals())
        # Input ends it too, once the iterations that were run out have met the terminator.
        unknown = terms.OPAQUE | (terms.UNTRUSTED if condition.sources & terms.COUNTER else 0)
        return any(
            names.is_element(symbol.name) and symbol.sources & unknown
            for symbol in terms.symbols_in(relevant & terms.mask_of(self._journal.loop_tests))
        )

    def ends_a_loop(self, condition: Term) -> bool:
        return not self._journal.loop_tests.isdisjoint((condition, logic.negate(condition)))

    def is_parsed_for_callers(self, value: Term) -> bool:
        return bool(value.symbols & self._journal.parsed)

    def was_tested(self, symbols: int) -> bool:
        return any(it.condition.symbols & symbols for it in self._journal.decisions)

    def was_compared(self, value: Term) -> bool:
        """With anything but a constant, of which the path's intervals would know."""
        tests = (it.condition.symbols for it in self._journal.decisions)
        return any(it & value.symbols and it & ~value.symbols for it in tests)

    @property
    def printed(self) -> int:
        """The symbols in the results of `snprintf`."""
        return self._journal.printed

    def print_behind(self, value: Term) -> Provenance | None:
        """The `snprintf` whose result it is, if that may have cut its text short."""
        return self._journal.cut_short.get(arithmetic.unwrapped(value, 32))

    def members_of(self, holder: Term) -> Iterable[tuple[MemoryObject, Term]]:
        """What the holder's members pointed to on entry, each with the member's value now."""
        memory = self._memory
        for obj in list(memory.objects.foreign.values()):
            loaded = obj.base.info
            if obj.member and type(loaded) is Loaded and loaded.base is holder:
                yield obj, memory.load(arithmetic.add(holder, loaded.offset), memory.pointer)

    def pointer_at(self, address: Term) -> Term:
        return self._memory.load(address, self._memory.pointer)

    def marks_in(self, value: Term, leaf: int = 0) -> list[tuple[Term, Term]]:
        """The program's own nulls, zeros or unset values that it may be, with their conditions."""
        return marked_cases(value, self.path, leaf)

    def failure_behind(self, source: Provenance) -> str:
        return failure_behind(source, self._journal.failures)

    def byte_at(self, pointer: Term) -> Term:
        return self._memory.load(pointer, BYTE)

    def input_in(self, pointer: Term) -> list[tuple[Term, Provenance]]:
        """The untrusted inputs that may be among the characters of a string."""
        return taint.untrusted_input(self._memory, pointer)

    @property
    def touched(self) -> Iterable[MemoryObject]:
        """The objects that were read or written."""
        return self._memory.state.layers.keys()

    def pointers_in(self, obj: MemoryObject) -> list[Term]:
        contents, kind = self._memory.state.contents(obj), self._memory.pointer
        return [contents.read(read_at(offset, kind)) for offset in obj.pointer_offsets]

    def reachable(self, pointers: Iterable[Term]) -> list[MemoryObject]:
        return self._memory.reachable(pointers)

    @property
    def result_object(self) -> MemoryObject | None:
        """Where a struct or a class is returned."""
        roles = (parameter.role for parameter in self.function.body.parameters)
        places = zip(roles, self._memory.parameters, strict=True)
        return next(
            (self._memory.objects.behind(it) for role, it in places if role == "result"), None
        )

    @property
    def returns_one_word(self) -> bool:
        """Whether its result is a class that holds just a pointer, as a smart pointer does."""
        known = self._memory.program.declarations.get(self.function.symbol)
        return known is not None and known.referent_sizes[:1] == [self._memory.pointer.size]

    # Resources

    @property
    def released(self) -> Mapping[MemoryObject, Term]:
        """Per object, zero while it is alive, and else a mark that says where it ended."""
        return self._memory.state.released

    def status(self, obj: MemoryObject) -> Term:
        return self._memory.state.released.get(obj, ZERO)

    def within_reach(self, results: tuple[Term, ...]) -> Mapping[MemoryObject, Term]:
        """Per object, the condition that the caller can reach it once the function has left."""
        return Reach(self._memory, results).held

    @property
    def obligations(self) -> Obligations:
        return obligations_in(self._journal)

    def holdings(self) -> list[tuple[Holding, Term]]:
        """The resources that calls gave the function, and when it still answers for each."""
        held = self._memory.state.held
        return [(self._journal.holdings[it], held[it]) for it in held if held[it] is not ZERO]

    @property
    def allocations(self) -> Sequence[MemoryObject]:
        return self._journal.allocations

    @property
    def failed_reallocs(self) -> Sequence[FailedRealloc]:
        return self._journal.failed_reallocs

    @property
    def drops(self) -> Sequence[Drop]:
        return self._journal.drops

    def exposure(self, buffer: MemoryObject) -> Term | None:
        """The mark of the `set_len` that made unwritten elements of a Rust vector visible."""
        return exposure(buffer, self._memory.state.contents(buffer))

    # What has happened

    @property
    def decisions(self) -> Sequence[Decision]:
        return self._journal.decisions

    @property
    def assumptions(self) -> int:
        """How many were made so far."""
        return len(self._journal.assumptions)

    def was_shown(self, value: Term) -> bool:
        """Whether Rust code that is not followed was given it, and so may have checked it."""
        return was_shown(self._journal, value)

    def is_open(self, cause: object = None) -> bool:
        """False if this place, or this cause, already has its finding."""
        return self._triage.is_open(self._detector, cause)

    def is_settled(self, detector: str, cause: object) -> bool:
        return self._triage.is_settled(detector, cause)

    def has_finding_in(self, callee: str) -> bool:
        return self._triage.has_finding_in(self._detector, callee)
