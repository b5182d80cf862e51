"""A review, exactly as it appears in JSON. Fields are only ever added."""

from typing import Literal

from msgspec import Struct, field

from fold.model.finding import Coverage, Finding

REVIEW_SCHEMA_VERSION = 1

Level = Literal["low", "medium", "high"]
LEVELS: tuple[Level, ...] = ("low", "medium", "high")
HIGHEST_SCORES: dict[Level, int] = {"low": 39, "medium": 69, "high": 100}

Status = Literal["added", "modified", "deleted", "renamed"]


def level_of(score: int) -> Level:
    return next(level for level in LEVELS if score <= HIGHEST_SCORES[level])


class Exhibit(Struct):
    """One piece of evidence. Its line is 0 if it is about the whole file."""

    path: str
    line: int
    message: str
    values: dict[str, str] = field(default_factory=dict)


class Reason(Struct):
    kind: str
    level: Level  # that it would give alone
    points: int  # those of all reasons add up to the score
    message: str
    evidence: list[Exhibit] = field(default_factory=list)


class ReviewedFile(Struct):
    path: str
    status: Status
    kind: str
    old_path: str | None = None
    added: int = 0  # lines
    removed: int = 0
    analysis: Literal["analysed", "classified", "skipped", "capped", "unsupported"] = "classified"
    note: str = ""  # why it was not analysed in full


class Review(Struct):
    """Paths are relative to the repository."""

    schema_version: int = REVIEW_SCHEMA_VERSION
    level: Level = "low"
    score: int = 0
    findings: list[Finding] = field(default_factory=list)  # that the change introduces
    reasons: list[Reason] = field(default_factory=list)
    files: list[ReviewedFile] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    resolved: list[Finding] = field(default_factory=list)  # at their places in the base
    base: str | None = None  # none before the first commit
    head: str | None = None  # none for the working tree
    # By path and line, the source that findings point at, with secrets masked.
    excerpts: dict[str, dict[int, str]] = field(default_factory=dict)
