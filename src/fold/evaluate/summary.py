"""The result of `fold eval`, exactly as it appears in `summary.json`. Fields are only added."""

from pathlib import Path
from typing import Final, Literal

from msgspec import Struct, field

from fold.evaluate.artifacts import Outcome
from fold.evaluate.dispositions import Brief, Review
from fold.evaluate.gold import GoldScore
from fold.evaluate.performance import Comparison, Measured
from fold.evaluate.stability import Stability
from fold.model.errors import GATE_FAILED, INCOMPLETE
from fold.system.documents import read_generated

SUMMARY_SCHEMA_VERSION: Final = 1

Status = Literal["passed", "failed", "incomplete", "skipped"]
EXIT_CODES: Final[dict[Status, int]] = {
    "passed": 0,
    "skipped": 0,
    "failed": GATE_FAILED,
    "incomplete": INCOMPLETE,
}


class Gate(Struct):
    name: str
    passed: bool
    detail: str


class RunResult(Struct):
    mode: str  # serial or parallel
    artifact: str  # its folder, from that of the summary
    outcome: Outcome
    exit_status: int | None
    problem: str


class Reliability(Struct):
    units_failed: list[str]
    units_degraded: list[str]
    out_of_time: bool
    z3_timeouts: int  # in the worst run
    without_location: list[str]
    without_provenance: list[str]
    gaps: list[str] = field(default_factory=list)  # each as its kind, path and function


class ReportSize(Struct):
    """Of one run's SARIF."""

    bytes: int
    estimated_tokens: int
    findings_per_1k_tokens: float


class AgainstBaseline(Struct):
    made_for: list[str]  # another lane, unit set or configuration; then nothing is compared
    added: list[Brief] = field(default_factory=list)
    removed: list[Brief] = field(default_factory=list)
    performance: dict[str, dict[str, Comparison]] = field(default_factory=dict)


class Summary(Struct, kw_only=True):
    schema_version: int = SUMMARY_SCHEMA_VERSION
    project: str
    lane: str
    status: Status = "passed"
    reason: str = ""  # why it was skipped or is incomplete
    gates: list[Gate]
    revision: str = ""
    unit_set_fingerprint: str = ""
    configuration_fingerprint: str = ""
    units: list[str] = field(default_factory=list)
    runs: list[RunResult] = field(default_factory=list)
    stability: Stability | None = None
    reliability: Reliability | None = None
    performance: dict[str, Measured] = field(default_factory=dict)
    report_size: ReportSize | None = None
    gold: GoldScore | None = None
    dispositions: Review | None = None
    baseline: AgainstBaseline | None = None
    findings: list[Brief] = field(default_factory=list)


def read_summary(path: Path) -> Summary:
    remedy = "give the summary.json of an earlier `fold eval`"
    return read_generated(path, Summary, "gates", SUMMARY_SCHEMA_VERSION, remedy)
