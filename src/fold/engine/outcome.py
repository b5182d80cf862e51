"""All that the analysis of one function gives."""

from msgspec import Struct, field

from fold.engine.proofs.queries import LocalResult
from fold.engine.records import Observation, Suspect
from fold.engine.summaries.summary import Summary


class Outcome(Struct, array_like=True):
    symbol: str
    summary: Summary
    observations: list[Observation]
    cut_short: str = ""  # why, if it was
    unknown_calls: int = 0
    solver_unknown: int = 0
    results: dict[str, list[LocalResult]] = field(default_factory=dict)  # per rule
    suspects: list[Suspect] = field(default_factory=list)
    limits: dict[str, int] = field(default_factory=dict)  # how often each was hit
