"""Where things happened, kept so that a finding can tell its story."""

from typing import Final, NamedTuple, final

from fold.engine.notes import Note
from fold.engine.paths import Path
from fold.ir.program import Function

ORIGIN: Final = "origin"
BRANCH: Final = "branch"
CALL: Final = "call"


@final
class Frame:
    """One activation: the function under analysis, or a callee analysed in its context."""

    __slots__ = ("caller", "depth", "entry", "first_term", "function", "is_running")

    def __init__(
        self, function: Function, caller: "Site | None", first_term: int, entry: Path
    ) -> None:
        self.function = function
        self.caller = caller
        self.entry = entry
        self.depth: int = caller.frame.depth + 1 if caller else 0
        self.first_term = first_term  # terms with a higher number were made during it
        self.is_running = True


class Site(NamedTuple):
    frame: Frame
    at: int
    inner: tuple[Note, ...] = ()  # further steps, inside a callee known by its summary

    def note(self, message: str, kind: str) -> Note:
        return Note(self.frame.function.symbol, self.at, message, kind)

    def calls(self) -> list[Note]:
        """The calls that lead here from the function under analysis."""
        caller = self.frame.caller
        if caller is None:
            return []
        return [*caller.calls(), caller.note(f"calls `{self.frame.function.name}`", CALL)]

    def story(self, message: str, kind: str = ORIGIN) -> list[Note]:
        return [*self.calls(), *(self.inner or (self.note(message, kind),))]


@final
class Origin:
    """Where a null, a zero, a release, an input or a missing initialization comes from."""

    __slots__ = (
        "detail",
        "failure",
        "inspects",
        "is_sometimes",
        "message",
        "moment",
        "path",
        "site",
        "turn",
    )

    def __init__(
        self, site: Site, path: Path, message: str, failure: str = "", detail: str = ""
    ) -> None:
        self.site = site
        self.path = path
        self.message = message
        self.failure = failure  # what failed to make it: "allocation", "call", or nothing
        self.detail = detail
        self.is_sometimes = False  # a release that a callee makes only for some opaque numbers
        self.moment = 0  # how many decisions were made before it
        self.turn = 0  # of the loop that made it
        self.inspects: object = None  # set if the failure is a verdict on untrusted input

    @property
    def is_from_callee(self) -> bool:
        """Whether it was made by a call that has since returned."""
        return bool(self.site.inner) or not self.site.frame.is_running

    @property
    def maker(self) -> str:
        """The outermost call that has returned since it made the value."""
        frame = self.site.frame
        if frame.is_running:
            return self.site.inner[1].function if len(self.site.inner) > 1 else ""
        while frame.caller is not None and not frame.caller.frame.is_running:
            frame = frame.caller.frame
        return frame.function.symbol

    def story(self) -> list[Note]:
        return self.site.story(self.message)


class Inspection(NamedTuple):
    """Says of a symbol that it is a verdict on untrusted input, so testing it may be a guard."""

    sources: frozenset[Origin]
    is_validator: bool  # unknown code, which may have checked lengths and numbers too
