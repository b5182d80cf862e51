"""The report of `fold gadgets`, exactly as it appears in JSON. Fields are only ever added."""

from msgspec import Struct

EXPOSURE_SCHEMA_VERSION = 1
DEFAULT_DEPTH = 10


class GadgetEntry(Struct):
    text: str
    kind: str
    ending: str
    addresses: list[int]


class PlanStep(Struct):
    """A source is a register, an offset in this step's part of the stack, or null for a clobber."""

    address: int
    text: str
    changes: dict[str, str | int | None]
    stack_move: int
    continues_at: str | int | None


class Plan(Struct):
    exists: bool
    registers: list[str]
    steps: list[PlanStep]
    reason: str | None = None  # why none was found


class Exposure(Struct, kw_only=True):
    schema_version: int = EXPOSURE_SCHEMA_VERSION
    path: str
    format: str
    architecture: str
    depth: int
    total: int
    unique: int
    endings: dict[str, int]  # of the unique ones, as is `classes`
    classes: dict[str, int]
    mitigations: dict[str, bool]
    plan: Plan | None
    gadgets: list[GadgetEntry]
