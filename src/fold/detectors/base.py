"""What all detectors share."""

from typing import ClassVar

from fold.engine.events import Event
from fold.engine.reporting import Reporter
from fold.model.finding import Confidence, Severity


class Rule:
    """A kind of finding. The docstring of a subclass is its manual: `fold explain` prints it.

    Its folder is its scope, and a folder inside that one is the only lane that runs it.
    """

    name: str
    cwe: ClassVar[int]

    @classmethod
    def scope(cls) -> str:
        return cls.__module__.split(".")[2]

    @classmethod
    def lane(cls) -> str:
        return "".join(cls.__module__.split(".")[3:-1])

    @classmethod
    def severity(cls, confidence: Confidence) -> Severity:
        if cls.scope() == "security":
            return "error" if confidence in ("proved", "concrete-witness") else "warning"
        return "warning" if cls.scope() == "strict" else "note"


class Detector(Rule):
    """A rule that listens to the engine: methods named `on_KIND` hear its events."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self.machine = reporter.machine
        self.policy = reporter.policy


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
