"""What the analysis of a function hands on, as plain data."""

from msgspec import Struct, field

from fold.model.finding import Ground

Chain = tuple[tuple[str, int], ...]  # the calls that lead to a place, then the place


class TraceStep(Struct, array_like=True, frozen=True, gc=False):
    """Placed relative to its function, so that it survives moved lines."""

    function: str
    at: int
    message: str
    kind: str


class Observation(Struct, array_like=True):
    """A finding before it has a file, a line and an ID."""

    detector: str
    message: str
    subject: str  # what it is about, to tell findings in one function apart
    ground: Ground | None
    is_proved: bool
    fault: TraceStep
    trace: list[TraceStep]
    values: dict[str, str]
    chain: Chain
    root: str  # the function whose analysis found it
    precondition: str | None = None
    exits: list[tuple[TraceStep, str]] = field(default_factory=list)  # of a leak, with their tests
    suppressed_by: str | None = None
    rests_on: list[str] = field(default_factory=list)
    leader: TraceStep | None = None  # the first of several faults that one input or zero causes
    is_way_modelled: bool = True  # no test on the way to it is of something unknown
    is_up_to_callers: bool = False  # one is of what its callers in sight give it

    @property
    def functions(self) -> set[str]:
        return {self.root, self.fault.function, *(step.function for step in self.trace)}

    @property
    def cause(self) -> TraceStep:
        """One fault and one cause give one finding, however many callers lead there."""
        origins = [step for step in self.trace if step.kind == "origin"]
        return origins[0] if origins else self.trace[0] if self.trace else self.fault


class Suspect(Struct, array_like=True):
    """A candidate that a rule of triage suppressed."""

    detector: str
    rule: str
    function: str
    at: int
    observation: Observation | None = None  # if suspects were asked for
    rests_on: list[str] = field(default_factory=list)  # without any one of them, it is a finding
