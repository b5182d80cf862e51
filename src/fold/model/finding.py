"""Findings and reports, exactly as they appear in JSON. Fields are only ever added."""

from collections import Counter
from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

REPORT_SCHEMA_VERSION = 1
OUT_OF_TIME = "the time budget ran out"
EVIDENCE = "evidence"  # accepts a gap in code that is vendored or built
PLATFORM = "platform"  # accepts a file that is built only for other systems

Severity = Literal["note", "warning", "error"]
Confidence = Literal["syntactic", "heuristic", "proved", "concrete-witness"]
Ground = Literal[
    "definite", "program-made", "contradiction", "untrusted-input", "fallible-call", "latent"
]

GapKind = Literal["failed", "degraded", "cut_short", "left_out"]

GAP_KINDS: tuple[GapKind, ...] = ("failed", "degraded", "cut_short", "left_out")
SEVERITIES: tuple[Severity, ...] = ("note", "warning", "error")
CONFIDENCES: tuple[Confidence, ...] = ("syntactic", "heuristic", "proved", "concrete-witness")


class Location(Struct):
    """Lines and columns start at 1; columns count characters. A binary without DWARF has zeros."""

    path: str
    line: int
    column: int
    function: str
    address: int | None = None

    def as_step(self, message: str, kind: str) -> "Step":
        return Step(self.path, self.line, self.column, self.function, message, kind, self.address)


class Step(Struct):
    """One step on the way from cause to fault."""

    path: str
    line: int
    column: int
    function: str
    message: str
    kind: str = "step"  # origin, branch, call or fault
    address: int | None = None

    @property
    def place(self) -> Location:
        return Location(self.path, self.line, self.column, self.function, self.address)


class Extent(Struct):
    """The lines of a function."""

    path: str
    line: int
    last_line: int
    function: str


class BinaryPlace(Struct):
    """Addresses are the file's own, as a disassembler shows them."""

    path: str
    format: str
    architecture: str
    function_address: int | None
    address: int | None


class Evidence(Struct):
    ground: Ground | None = None
    values: dict[str, str] = field(default_factory=dict)
    cross_tu: bool = False
    facts: list[str] = field(default_factory=list)
    precondition: str | None = None
    binary: BinaryPlace | None = None
    agrees_with: list[str] = field(default_factory=list)  # IDs of the same fault in another lane
    # Fingerprints of the source, by which a baseline tells this fault from one like it.
    causes: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    suppressed_by: str | None = None  # the rule of triage, if this is a suspect
    rests_on: list[str] = field(default_factory=list)  # rules without any one of which it is found
    # The places of the trace in the compiled code, where `#line` has moved them to another file.
    generated: list[Location] = field(default_factory=list)
    # Of copies: for each place its functions. Those at the same index match each other.
    bodies: list[list[Extent]] = field(default_factory=list)
    group: str | None = None  # shared by the findings that one fix would settle
    fault: Location | None = None  # if the finding stands elsewhere, where the fix belongs


class Finding(Struct):
    id: str
    detector: str
    cwe: int | None
    severity: Severity
    confidence: Confidence
    backend: str
    lane: str
    message: str
    location: Location
    trace: list[Step] = field(default_factory=list)
    related: list[Location] = field(default_factory=list)
    evidence: Evidence = field(default_factory=Evidence)
    confirmation: dict[str, Any] | None = None
    merged: list["Finding"] = field(default_factory=list)  # their sites end `related`, in order

    def by_site(self) -> list["Finding"]:
        """Itself and those merged into it, each alone and at its faulty operation."""
        if not self.merged and self.evidence.fault is None:
            return [self]
        alone = replace(
            self,
            location=self.evidence.fault or self.location,
            related=self.related[: len(self.related) - len(self.merged)],
            evidence=replace(self.evidence, fault=None),
            merged=[],
        )
        return [alone, *(it for other in self.merged for it in other.by_site())]

    @property
    def places(self) -> list[Location]:
        """The fault, and the other members of its group."""
        return [self.location, *self.related]

    def as_compiled(self) -> "Finding":
        """At its places in the generated code, if `#line` has moved it from there."""
        places = self.evidence.generated
        if not places:
            return self
        trace = [at.as_step(it.message, it.kind) for at, it in zip(places, self.trace, strict=True)]
        return replace(self, location=places[-1], trace=trace)

    @property
    def paths(self) -> set[str]:
        """The files that it touches, also on the way to the fault."""
        bodies = {it.path for copy in self.evidence.bodies for it in copy}
        return {at.path for at in self.places} | {step.path for step in self.trace} | bodies


class Gap(Struct):
    """A unit or function that was not analysed in full, and why."""

    path: str
    reason: str
    function: str | None = None
    accepted_by: str = ""  # why it does not stop a gate
    skipped: list[str] = field(default_factory=list)  # the functions that a degraded unit lacks


class Coverage(Struct):
    units: int = 0
    analyzed: int = 0
    degraded: list[Gap] = field(default_factory=list)
    failed: list[Gap] = field(default_factory=list)
    functions: int = 0
    functions_cut_short: int = 0
    solver_unknown: int = 0
    from_cache: int = 0  # functions
    cut_short: list[Gap] = field(default_factory=list)
    functions_skipped: int = 0
    operations: int = 0
    imprecise_operations: int = 0
    imprecise_reasons: dict[str, int] = field(default_factory=dict)
    unknown_calls: int = 0
    suppressed: int = 0
    left_out: list[Gap] = field(default_factory=list)
    out_of_time: bool = False
    hints: list[str] = field(default_factory=list)
    units_from_cache: int = 0
    stale_suppressions: list[Gap] = field(default_factory=list)
    suspects: dict[str, int] = field(default_factory=dict)  # per rule of triage
    limits: dict[str, int] = field(default_factory=dict)  # how often each cap was hit

    def gaps(self) -> list[Gap]:
        """The worst come last."""
        return [*self.cut_short, *self.degraded, *self.left_out, *self.failed]

    def gaps_by_kind(self) -> list[tuple[GapKind, Gap]]:
        return [(kind, gap) for kind in GAP_KINDS for gap in getattr(self, kind)]

    @property
    def why_incomplete(self) -> str:
        """Why a gate cannot pass, even without findings. Empty if it can."""
        if self.out_of_time:
            return OUT_OF_TIME
        gaps = [gap for _, gap in self.gaps_by_kind() if not gap.accepted_by]
        if not gaps:
            return ""
        subject = ", ".join(filter(None, (gaps[0].path, gaps[0].function)))
        more = f" (and {len(gaps) - 1:,} more)" if gaps[1:] else ""
        return f"{subject}: {gaps[0].reason}{more}"

    def absorb(self, other: "Coverage") -> None:
        for name in self.__struct_fields__:
            own, more = getattr(self, name), getattr(other, name)
            if isinstance(own, dict):
                total: object = dict(sorted((Counter(own) + Counter(more)).items()))
            else:
                total = own or more if isinstance(own, bool) else own + more
            setattr(self, name, total)


class CompileUnit(Struct, frozen=True):
    """How one translation unit is compiled. `arguments` lack the compiler, input and output."""

    path: str
    directory: str
    arguments: tuple[str, ...] = ()
    target: str = ""  # the build target that the object file belongs to, where known
    gcc_version: str = ""  # if the build uses GCC, and its version is known


class Report(Struct):
    schema_version: int = REPORT_SCHEMA_VERSION
    findings: list[Finding] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    units: list[CompileUnit] = field(default_factory=list)
    detectors: list[str] = field(default_factory=list)
    lanes: dict[str, Coverage] = field(default_factory=dict)  # per backend; `coverage` is their sum
    directory: str = ""  # that the paths of findings are relative to
    digests: dict[str, str] = field(default_factory=dict)  # of the files that findings rest on
    scanned: list[str] = field(default_factory=list)  # the units of every lane
    settings: dict[str, Any] = field(default_factory=dict)  # that bear on findings, if not default
    baselined: list[Finding] = field(default_factory=list)  # those that `--baseline` knows

    def by_site(self) -> "Report":
        """With one finding for each fault and cause, where several were merged."""
        findings, baselined = (
            [site for finding in listed for site in finding.by_site()]
            for listed in (self.findings, self.baselined)
        )
        return replace(self, findings=findings, baselined=baselined)

    @property
    def why_incomplete(self) -> str:
        """Why a gate cannot pass on this report, even without findings. Empty if it can."""
        return self.coverage.why_incomplete
