"""Where execution is, and where things happened, for the traces of findings."""

from typing import Final, NamedTuple, final

from fold.engine.records import Chain, TraceStep
from fold.engine.symbolic.path_conditions import PathCondition
from fold.engine.symbolic.terms import Term
from fold.ir.program import Function

ORIGIN: Final = "origin"
BRANCH: Final = "branch"
CALL: Final = "call"
FAULT: Final = "fault"


@final
class Frame:
    """One activation: the function under analysis, or a callee analysed in its context."""

    __slots__ = ("caller", "chain", "depth", "entry", "first_term", "function", "is_running")

    def __init__(
        self, function: Function, caller: "Site | None", first_term: int, entry: PathCondition
    ) -> None:
        self.function = function
        self.caller = caller
        self.entry = entry
        self.depth: int = caller.frame.depth + 1 if caller else 0
        self.chain: Chain = caller.chain() if caller else ()
        self.first_term = first_term  # terms with a higher number were made during it
        self.is_running = True


@final
class Site:
    def __init__(self, frame: Frame, at: int, inner: tuple[TraceStep, ...]) -> None:
        self.frame = frame
        self.at = at
        self.inner = inner  # further steps, inside a callee known by its summary

    def step(self, message: str, kind: str) -> TraceStep:
        return TraceStep(self.frame.function.symbol, self.at, message, kind)

    def chain(self) -> Chain:
        if self.inner:
            return (*self.frame.chain, *[(step.function, step.at) for step in self.inner])
        return (*self.frame.chain, (self.frame.function.symbol, self.at))

    def calls(self) -> list[TraceStep]:
        """The calls that lead here from the function under analysis."""
        caller = self.frame.caller
        if caller is None:
            return []
        return [*caller.calls(), caller.step(f"calls `{self.frame.function.name}`", CALL)]

    def trace(self, message: str, kind: str = ORIGIN) -> list[TraceStep]:
        return [*self.calls(), *(self.inner or (self.step(message, kind),))]


@final
class Position:
    """Where execution is. Only the executor and its handlers move it."""

    def __init__(self, frame: Frame) -> None:
        self.root = frame.function  # under analysis
        self.frame = frame
        self.at = 0
        self.inner: tuple[TraceStep, ...] = ()  # set while a callee's precondition is checked
        self.call_path: PathCondition | None = None  # where the root made the running call
        self.steps = 0
        self.iteration = 0  # tells the iterations of loops apart; 0 outside any
        # Each running iteration, with the path that it started on if it is peeled.
        self.running_iterations: dict[int, PathCondition | None] = {}

    @property
    def site(self) -> Site:
        return Site(self.frame, self.at, self.inner)


@final
class Provenance:
    """Where a null, a zero, a release, an input or a missing initialization comes from."""

    __slots__ = (
        "detail",
        "failure",
        "inspects",
        "is_belief",
        "is_sometimes",
        "iteration",
        "message",
        "moment",
        "path",
        "pointer",
        "site",
        "tests",
    )

    def __init__(
        self, site: Site, path: PathCondition, message: str, failure: str = "", detail: str = ""
    ) -> None:
        self.site = site
        self.path = path
        self.message = message
        self.failure = failure  # what failed to make it: "allocation", "call", or nothing
        self.detail = detail
        self.is_sometimes = False  # a release that a callee makes only for some opaque numbers
        self.moment = 0  # how many decisions were made before it
        self.iteration = 0  # of the loop that made it
        self.is_belief = False  # only the code's habits and names say so
        self.tests = 0  # the kinds that code elsewhere applies to that input
        self.pointer: Term | None = None  # that a release was given
        self.inspects: object = None  # set if the failure is a verdict on untrusted input

    @property
    def is_from_callee(self) -> bool:
        """Whether it was made by a call that has since returned."""
        return bool(self.site.inner) or not self.site.frame.is_running

    @property
    def own_path(self) -> PathCondition:
        """Where the function under analysis made it, or made the call in which it lies."""
        path, frame = self.path, self.site.frame
        while frame.caller is not None:
            path, frame = frame.entry, frame.caller.frame
        return path

    @property
    def maker(self) -> str:
        """The outermost call that has returned since it made the value."""
        frame = self.site.frame
        if frame.is_running:
            return self.site.inner[1].function if len(self.site.inner) > 1 else ""
        while frame.caller is not None and not frame.caller.frame.is_running:
            frame = frame.caller.frame
        return frame.function.symbol

    def trace(self) -> list[TraceStep]:
        return self.site.trace(self.message)


class Inspection(NamedTuple):
    """Says of a symbol that it is a verdict on untrusted input, so testing it may be a guard."""

    sources: frozenset[Provenance]
    is_validator: bool  # unknown code, which may have checked lengths and numbers too
