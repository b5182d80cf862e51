"""What all detectors share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Final, NamedTuple

from fold.engine.checker import Candidate, CheckContext
from fold.engine.events import Event
from fold.engine.locks.program import Locks
from fold.engine.outcome import Outcome
from fold.engine.proofs.queries import LocalResult, Queries
from fold.ir.outline import Outline, Spot, Syntax
from fold.ir.program import Function, Program, users_of
from fold.model.finding import Confidence, Severity
from fold.model.options import ScanOptions

_MOST_LISTED: Final = 3

Candidates = Iterator[Candidate]


class Rule:
    """A kind of finding. The docstring of a subclass is its manual: `fold explain` prints it.

    Its folder is its scope, and a folder inside that one is the only lane that runs it.
    """

    name: str
    cwe: ClassVar[int]
    # Detectors whose finding on its line is the same fault.
    explains: ClassVar[tuple[str, ...]] = ()
    confirmed_as: ClassVar[str] = ""  # the detector whose fault condition stands for its own
    fixed_severity: ClassVar[Severity | None] = None  # in place of that of its scope
    is_opt_in: ClassVar[bool] = False  # no scope selects it
    is_default: ClassVar[bool] = False  # the default scope selects it, as its own does
    # It finds more of the same fault, by the shape of the code and without running it.
    companion: ClassVar["type[Comparison] | None"] = None

    @classmethod
    def scope(cls) -> str:
        return cls.__module__.split(".")[2]

    @classmethod
    def lane(cls) -> str:
        return "".join(cls.__module__.split(".")[3:-1])

    @classmethod
    def severity(cls, confidence: Confidence) -> Severity:
        if cls.fixed_severity is not None:
            return cls.fixed_severity
        if cls.scope() == "security":
            return "error" if confidence in ("proved", "concrete-witness") else "warning"
        return "warning" if cls.scope() == "strict" else "note"


class Detector(Rule):
    """A rule that listens to the engine.

    A method `on_KIND` hears the events of that kind, and yields candidates for triage. A method
    `fault_KIND` gives a condition that holds wherever the event could be this fault, worth
    reporting or not. `fold confirm` refutes a finding by showing that it cannot hold.
    """

    # Widening or a skipped callee hides its fault as "none", and not as "any value".
    needs_every_step: ClassVar[bool] = False

    def __init__(self, context: CheckContext) -> None:
        self.context = context


class Remark(NamedTuple):
    """A finding about code as it is written, not about one of its runs."""

    spot: Spot
    message: str
    subject: str  # what it is about, to tell findings in one function apart
    confidence: Confidence = "syntactic"
    related: tuple[Spot, ...] = ()
    steps: tuple[tuple[Spot, str], ...] = ()  # what leads to it
    values: tuple[tuple[str, str], ...] = ()
    is_sure: bool = False  # as severe as a proved one: a whole flow, or a secret of a known form
    bodies: tuple[tuple[Spot, ...], ...] = ()  # of copies: for each place, the functions that match
    doubt: str = ""  # the name of the rule of triage that makes it a suspect


class Links:
    """What several rules derive from the program, worked out once."""

    def __init__(self, program: Program) -> None:
        self._program = program

    @cached_property
    def users(self) -> dict[str, set[str]]:
        return users_of(self._program)

    @cached_property
    def locks(self) -> Locks:
        return Locks(self._program, self.users)


class Survey(NamedTuple):
    """All that one lane has read."""

    options: ScanOptions
    selected: tuple[str, ...]
    outlines: list[Outline]  # each once, in order of place
    syntax: Syntax
    program: Program
    outcomes: Mapping[str, Outcome]
    links: Links


class Comparison(Rule):
    """A rule that looks across functions, once they have all been analysed."""

    def __init__(self) -> None:
        self.limits: Counter[str] = Counter()  # how often it hit each of its own

    def remarks(self, survey: Survey) -> Iterable[Remark]:
        raise NotImplementedError


class Inspection(Comparison):
    """A rule that queries each function alone. By default, a local result is a finding."""

    confidence: ClassVar[Confidence] = "proved"
    # Code that is lowered several times, as for different macros, must show it each time.
    needs_agreement: ClassVar[bool] = False

    def results(self, queries: Queries) -> list[LocalResult]:
        raise NotImplementedError

    def gathered(self, survey: Survey) -> Iterator[tuple[Function, list[LocalResult]]]:
        """The functions are heads, without their code."""
        for symbol in sorted(survey.outcomes):
            results = survey.outcomes[symbol].results.get(self.name)
            if results:
                yield survey.program.heads[symbol], results

    def remarks(self, survey: Survey) -> Iterable[Remark]:
        return self.agreed(survey, self.gathered(survey))

    def agreed(
        self, survey: Survey, found: Iterable[tuple[Function, list[LocalResult]]]
    ) -> Iterator[Remark]:
        versions = Counter((it.path, it.line, it.name) for it in survey.program.heads.values())
        votes: dict[Spot, dict[str, Remark]] = defaultdict(dict)
        needed: dict[Spot, int] = {}
        for function, results in found:
            for result in results:
                spot = spot_in(function, result.at)
                steps = tuple((spot_in(function, at), text) for at, text in result.steps)
                remark = Remark(spot, result.message, result.subject, self.confidence, steps=steps)
                votes[spot].setdefault(function.symbol, remark)
                needed[spot] = versions[function.path, function.line, function.name]
        for spot, remarks in votes.items():
            messages = Counter(remark.message for remark in remarks.values())
            if not self.needs_agreement or max(messages.values()) >= needed[spot]:
                yield min(remarks.values())


def spot_in(function: Function, at: int) -> Spot:
    return Spot(function.path, *function.place_of(at), function.name)


def one_per(key: Callable[[Remark], Hashable], remarks: Iterable[Remark]) -> Iterable[Remark]:
    """The first of each key, and a finding before a suspect."""
    found: dict[Hashable, Remark] = {}
    for remark in sorted(remarks, key=lambda it: bool(it.doubt)):
        found.setdefault(key(remark), remark)
    return found.values()


def slips_of(survey: Survey, kind: str) -> Iterator[Remark]:
    """One for each line."""
    found = {
        (it.spot.path, it.spot.line): it for it in survey.syntax.slips[::-1] if it.kind == kind
    }
    return (Remark(it.spot, it.message, it.message, steps=it.steps) for it in found.values())


def spot_of(outline: Outline) -> Spot:
    return Spot(outline.path, outline.line, outline.column, outline.name)


def short(name: str) -> str:
    """Without namespaces, which the place of a finding gives."""
    return "::".join(name.split("::")[-2:])


def listed(names: Sequence[str]) -> str:
    shown = [f"`{short(name)}`" for name in names[:_MOST_LISTED]]
    if len(names) > _MOST_LISTED:
        shown.append(f"{len(names) - _MOST_LISTED} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def quoted(name: str, otherwise: str) -> str:
    return f"`{name}`" if name else otherwise


def verb(event: Event) -> str:
    """What an access does with its pointer, as a passive phrase."""
    if event.callee:
        return f"passed to `{event.callee}`"
    return {
        "read": "read through",
        "write": "written through",
        "call": "called",
    }.get(event.detail, "used as an object")
