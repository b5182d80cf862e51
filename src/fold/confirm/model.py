"""Tasks and results, exactly as they appear in JSON. Every adapter takes and gives these."""

from typing import Any, Final, Literal

import msgspec
from msgspec import Struct, field

from fold.model.finding import CompileUnit

SCHEMA_VERSION: Final = 1

State = Literal["proved", "concrete-witness", "refuted", "timeout", "unsupported"]
Adapter = Literal["bounded", "libfuzzer", "afl", "klee", "symcc", "angr", "triton"]
Channel = Literal["argv", "stdin", "file", "env", "socket", "harness", "unknown"]
Form = Literal[
    "number", "address", "real", "length", "character", "byte", "decimal", "binary", "failure"
]
Bounds = dict[str, int | float | str]


class Target(Struct):
    """Where the fault is predicted. A statement may span `first_line` to `last_line`."""

    path: str
    function: str
    line: int = 0
    address: int | None = None
    entry: str = ""
    first_line: int = 0
    last_line: int = 0


class ControlledValue(Struct):
    """An input, its name in the path predicate, and its value in the solver's model."""

    name: str
    symbol: str
    value: int
    slot: str
    form: Form = "number"
    position: int = 0
    size: int = 0


class Slot(Struct):
    """A field of the harness's input. `most` bounds a length; `choices` are picked by index."""

    key: str
    kind: Literal["number", "real", "null", "bytes", "mask", "random", "stream"]
    offset: int
    size: int
    most: int = 0
    choices: list[int] = field(default_factory=list)


class Artifact(Struct):
    """A file. A relative path starts in the folder that holds the tasks."""

    kind: str
    path: str


class Place(Struct):
    path: str
    line: int


class HarnessPlan(Struct):
    """How to build a harness, fill its input, and judge its crashes."""

    unit: CompileUnit
    other_units: list[CompileUnit] = field(default_factory=list)
    slots: list[Slot] = field(default_factory=list)
    stand_ins: dict[str, str] = field(default_factory=dict)
    intercepted: list[str] = field(default_factory=list)
    undefined_variables: list[str] = field(default_factory=list)
    allocation: list[Place] = field(default_factory=list)
    is_at_return: bool = False
    trusts_buffer_starts: bool = False
    assumptions: list[str] = field(default_factory=list)


class FindingConfirmationTask(Struct):
    """What it takes to confirm one finding. With an `obstacle`, nothing can be run."""

    finding_id: str
    backend: str
    lane: str
    target: Target
    hazard: str
    expected_violation: str
    suggested_adapter: Adapter
    input_channel: Channel = "unknown"
    controlled_values: list[ControlledValue] = field(default_factory=list)
    path_predicate: str = ""
    artifacts: list[Artifact] = field(default_factory=list)
    harness: HarnessPlan | None = None
    obstacle: str | None = None

    def artifact(self, kind: str) -> str:
        return next((found.path for found in self.artifacts if found.kind == kind), "")


class OtherCrash(Struct):
    """A failure that is not the predicted one. The harness may be to blame."""

    kind: str
    path: str
    line: int
    input: str


class FindingConfirmationResult(Struct):
    """What an adapter made of a task, why, and within which bounds."""

    finding_id: str
    adapter: Adapter
    state: State
    reason: str
    bounds: Bounds = field(default_factory=dict)
    assumptions: list[str] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)
    other_crashes: list[OtherCrash] = field(default_factory=list)


class Tasks(Struct):
    """`confirmation.tasks.json`."""

    schema_version: int
    tasks: list[FindingConfirmationTask]


class Results(Struct):
    """`confirmation.results.json`."""

    schema_version: int
    results: list[FindingConfirmationResult]


class Unsupported(Exception):
    """This finding cannot be confirmed this way. The others go on."""


def json_schema() -> dict[str, Any]:
    references, definitions = msgspec.json.schema_components([Tasks, Results])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Fold's confirmation tasks and results",
        "oneOf": list(references),
        "$defs": definitions,
    }
