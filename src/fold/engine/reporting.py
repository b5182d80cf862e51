"""What detectors see of the engine, and how their findings are recorded."""

from collections.abc import Callable
from typing import Any, Final, final

from msgspec import Struct, field

from fold.engine import floats, logic, terms
from fold.engine.machine import Machine
from fold.engine.notes import Note
from fold.engine.paths import Path
from fold.engine.policy import Policy, Verdict
from fold.engine.rewriting import Model, evaluate
from fold.engine.sites import BRANCH, ORIGIN, Site
from fold.engine.summary import Chain, Reported
from fold.model.finding import Ground

_MOST_BRANCHES: Final = 8
_MOST_VALUES: Final = 6


class Observation(Struct, array_like=True):
    """A finding before it has a file, a line and an ID."""

    detector: str
    message: str
    subject: str  # what it is about, to tell findings in one function apart
    ground: Ground
    is_proved: bool
    fault: Note
    trace: list[Note]
    values: dict[str, str]
    chain: Chain
    root: str  # the function whose analysis found it
    precondition: str | None = None
    exits: list[tuple[Note, str]] = field(
        default_factory=list
    )  # of a leak, each with its last test

    @property
    def cause(self) -> Note:
        """One fault and one cause give one finding, however many callers lead there."""
        origins = [note for note in self.trace if note.kind == ORIGIN]
        return origins[0] if origins else self.trace[0] if self.trace else self.fault


@final
class Reporter:
    def __init__(self, machine: Machine, policy: Policy, known: set[Reported]) -> None:
        self.machine = machine
        self.policy = policy
        self.observations: list[Observation] = []
        self.watchers: list[Callable[[Observation, Verdict], None]] = []
        self._root = machine.frame.function.symbol
        self._known_from_callees = known
        self._settled: dict[object, None] = {}

    def checkpoint(self) -> Callable[[], None]:
        machine = self.machine
        logs: list[list[Any]] = [
            self.observations,
            machine.assumptions,
            machine.decisions,
            machine.drops,
            machine.survivors,
            machine.possible_exits,
            machine.objects.allocations,
        ]
        lengths, settled = [len(log) for log in logs], dict(self._settled)

        def restore() -> None:
            for log, length in zip(logs, lengths, strict=True):
                del log[length:]
            self._settled = settled

        return restore

    def is_open(self, detector: str, cause: object = None, site: Site | None = None) -> bool:
        """False if this place, or this cause, already has its finding."""
        if not self._settled and not self._known_from_callees:
            return True
        chain = _chain(site or self.machine.site)
        return not (
            (detector, chain) in self._settled
            or (cause is not None and (detector, cause) in self._settled)
            or any(
                (detector, chain[start:]) in self._known_from_callees for start in range(len(chain))
            )
        )

    def is_settled(self, detector: str, cause: object) -> bool:
        return (detector, cause) in self._settled

    def has_finding_in(self, detector: str, function: str) -> bool:
        return any(
            name == detector and chain[-1][0] == function
            for name, chain in self._known_from_callees
        )

    def report(
        self,
        detector: str,
        message: str,
        verdict: Verdict,
        subject: str,
        cause: object = None,
        site: Site | None = None,
        values: dict[str, int] | None = None,
        precondition: str | None = None,
    ) -> None:
        site = site or self.machine.site
        self._settled[detector, _chain(site)] = self._settled[detector, cause] = None
        *calls, fault = site.story(message, "fault")
        episodes = [(source.moment, source.story()) for source in verdict.causes]
        episodes = sorted(episodes + self._branches(verdict), key=lambda episode: episode[0])
        trace = list(dict.fromkeys([*(note for _, notes in episodes for note in notes), *calls]))
        shown = {name: str(value) for name, value in (values or {}).items() if name}
        self.observations.append(
            Observation(
                detector,
                message,
                subject,
                verdict.ground,
                verdict.is_proved,
                Note(fault.function, fault.at, message, "fault"),
                trace,
                self._values(verdict) | shown,
                _chain(site),
                self._root,
                precondition,
            )
        )
        for watcher in self.watchers:
            watcher(self.observations[-1], verdict)

    def add_exit(self, found: Observation, site: Site) -> None:
        """The function returns here too with the fault that `found` reports."""
        path = self.machine.state.path
        last = next((it.literal for it in path.lineage() if it.literal is not None), None)
        decisions = reversed(self.machine.decisions if last else [])
        taken = next(
            (it for it in decisions if last in (it.condition, it.condition.negation)), None
        )
        note = site.story("", "fault")[0]
        if all(note != known for known, _ in found.exits):
            found.exits.append((note, f"{taken.text} {last is taken.condition}" if taken else ""))

    def was_taken(self, path: Path, model: Model) -> bool:
        return all(evaluate(it.literal, model) for it in path.lineage() if it.literal is not None)

    def _branches(self, verdict: Verdict) -> list[tuple[int, list[Note]]]:
        """The decisions that bear on the fault, or that lead from its cause to it."""
        here = self.machine.state.path
        start = here.fork_from(verdict.causes[0].path) if verdict.causes else here
        leading = set(here.literals(start))
        notes: list[tuple[int, list[Note]]] = []
        for moment in reversed(range(len(self.machine.decisions))):
            if len(notes) == _MOST_BRANCHES:
                break
            condition, path, site, text = self.machine.decisions[moment]
            holds = bool(evaluate(condition, verdict.model))
            literal = condition if holds else logic.negate(condition)
            relevant = literal in leading or condition.symbols & verdict.condition.symbols
            if relevant and self.was_taken(path, verdict.model):
                subject = f"`{text}`" if text else "this condition"
                message = f"assuming {subject} is {str(holds).lower()}"
                notes.append((moment, site.story(message, BRANCH)))
        return notes[::-1]

    def _values(self, verdict: Verdict) -> dict[str, str]:
        values: dict[str, str] = {}
        for symbol in terms.symbols_in(verdict.condition.symbols):
            if (
                symbol.name not in ("", "?")
                and len(values) < _MOST_VALUES
                and symbol.high != floats.INFINITY
            ):
                value = evaluate(symbol, verdict.model)
                if not symbol.origin & (terms.GARBAGE | terms.ADDRESS):
                    pointer = "not null" if value else "null"
                    values[symbol.name] = pointer if symbol.is_pointer else str(value)
        return values


def _chain(site: Site) -> Chain:
    return tuple([(note.function, note.at) for note in site.story("")])
