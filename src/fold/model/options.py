"""What a scan is asked to do."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from fold.model.finding import Confidence, Severity

Role = Literal[
    "source",
    "sink",
    "sanitizer",
    "allocator",
    "infallible-allocator",
    "out-allocator",
    "deallocator",
    "borrower",
    "no-return",
    "entry",
]
Count = Annotated[int, Meta(ge=1)]
Score = Annotated[float, Meta(gt=0, le=1)]
Seconds = Annotated[float, Meta(ge=0)]
Mode = Literal["auto", "source", "rust", "binary", "hybrid"]
SinkKind = Literal["command", "format", "path", "sql"]


class UserModel(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[models]]` table of `fold.toml`. Arguments count from 1."""

    function: str
    role: Role
    argument: Count | None = None
    length: Count | None = None
    kind: SinkKind = "command"
    family: str = "malloc"


class AnalysisOptions(Struct, frozen=True):
    """Everything that can change what the analysis of a function finds."""

    detectors: tuple[str, ...] = ()
    include_latent: bool = False
    per_query_ms: int = 250
    models: tuple[UserModel, ...] = ()
    include_suspects: bool = False
    # A scan leaves these at zero. `fold confirm` pays for a deeper look at a few functions.
    unrolled_iterations: int = 0
    inlined_depth: int = 0
    extra_steps: int = 0


class ScanOptions(Struct, kw_only=True):
    """The flags of `fold scan`, under their own names."""

    paths: list[str] = field(default_factory=list)
    compile_db: str | None = None
    binary: list[str] = field(default_factory=list)
    mode: Mode = "auto"
    allow_build: bool = False
    features: list[str] = field(default_factory=list)
    all_features: bool = False
    no_default_features: bool = False
    offline: bool = False
    all_functions: bool = False
    compiler_flags: list[str] = field(default_factory=list)
    scope: list[str] = field(default_factory=list)
    detectors: list[str] = field(default_factory=list)
    path_regex: str | None = None
    exclude_regex: str | None = None
    exclude: list[str] = field(default_factory=list)
    vendored: list[str] = field(default_factory=list)
    query_driver: list[str] = field(default_factory=list)
    changed_since: str | None = None
    tracked_only: bool = False
    max_tus: Count | None = None
    report_scope: Literal["main-file", "project"] = "project"
    complexity_threshold: Count = 20
    min_body_stmts: Count = 6
    clone_type: Literal[2, 3] = 3
    clone_min_score: Score = 0.85
    include_latent: bool = False
    include_suspects: bool = False
    min_confidence: Confidence = "syntactic"
    budget_seconds: Seconds | None = None
    per_query_ms: Count = 250
    processes: Count | None = None
    scheduler: str | None = None
    cache_dir: str | None = None
    no_cache: bool = False
    cache_mib: Count = 1024
    unit_timeout_seconds: Seconds = 600
    unit_memory_mib: Count = 8192
    baseline: str | None = None
    fail_on: Severity | None = None
    models: list[UserModel] = field(default_factory=list)
    severities: dict[str, Severity] = field(default_factory=dict)
