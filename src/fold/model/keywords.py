"""The keywords of the Python API, for type checkers. They are the fields of `ScanOptions`."""

import os
from collections.abc import Mapping, Sequence, Set
from typing import Any, Literal, TypedDict

from fold.model.finding import Confidence, Severity
from fold.model.options import Mode, UserModel

PathName = str | os.PathLike[str]
Names = list[str] | tuple[str, ...] | Set[str]  # `Sequence[str]` would let one string through


class ReviewKeywords(TypedDict, total=False):
    """What `fold.review_change` and `fold.scan` both take."""

    config: PathName | None
    compile_db: PathName | None
    allow_build: bool
    features: Names
    all_features: bool
    no_default_features: bool
    offline: bool
    all_functions: bool
    compiler_flags: Names
    scope: Names
    detectors: Names
    path_regex: str | None
    exclude_regex: str | None
    exclude: Names
    vendored: Names
    query_driver: Names
    report_scope: Literal["main-file", "project"]
    complexity_threshold: int
    min_body_stmts: int
    clone_type: Literal[2, 3]
    clone_min_score: float
    include_latent: bool
    include_suspects: bool
    min_confidence: Confidence
    per_query_ms: int
    processes: int | None
    cache_dir: PathName | None
    no_cache: bool
    cache_mib: int
    unit_timeout_seconds: float
    unit_memory_mib: int
    models: Sequence[UserModel | Mapping[str, Any]]
    severities: Mapping[str, Severity]


class ScanKeywords(ReviewKeywords, total=False):
    paths: Sequence[PathName]
    binary: Sequence[PathName]
    mode: Mode
    changed_since: str | None
    tracked_only: bool
    max_tus: int | None
    budget_seconds: float | None
    scheduler: str | None
    baseline: PathName | None
    fail_on: Severity | None
