"""What `fold eval` runs: manifest schema 1, and the scan that it stands for."""

import os
import re
from pathlib import Path
from typing import Annotated, Final, Literal

from msgspec import Meta, Struct, field

from fold.detectors.registry import select
from fold.model.errors import FoldError
from fold.model.options import Count
from fold.pipeline.inputs.flags import meaningful
from fold.system.documents import Document, open_document

MANIFEST_SCHEMA_VERSION: Final = 1

Lane = Literal["source", "rust", "binary"]
Limit = Annotated[int, Meta(ge=0)]
Amount = Annotated[float, Meta(ge=0)]

_STARTING: Final = frozenset({"--allow-build", "--mode", "--scheduler", "--query-driver"})
_RUNNERS_OWN: Final = frozenset(
    {"--format", "--output", "--profile", "--processes", "--cache-dir", "--baseline", "--fail-on"}
)


class Corpus(Struct, forbid_unknown_fields=True):
    path: str | None = None
    compile_db: str | None = None
    binaries: list[str] = field(default_factory=list)
    missing_corpus: Literal["fail", "skip"] = "fail"


class Analysis(Struct, forbid_unknown_fields=True):
    """Zero and the empty string leave the choice to `fold scan`."""

    detectors: list[str] = field(default_factory=list)
    scopes: list[str] = field(default_factory=list)
    path_regex: str = ""
    exclude_regex: str = ""
    max_tus: Limit = 0
    processes: Limit = 0
    budget_seconds: Amount = 0
    per_query_ms: Limit = 0
    extra_args: list[str] = field(default_factory=list)


class Evaluation(Struct, forbid_unknown_fields=True):
    repeats: Count = 3
    gold: str | None = None
    dispositions: str | None = None
    baseline: str | None = None
    wall_regression_pct: Amount = 10.0
    rss_regression_pct: Amount = 10.0
    z3_timeout_budget: Limit = 0


class Manifest(Struct, forbid_unknown_fields=True):
    """Once read, its paths are absolute."""

    schema_version: Literal[1]
    project: str
    lane: Lane
    corpus: Corpus
    analysis: Analysis = field(default_factory=Analysis)
    evaluation: Evaluation = field(default_factory=Evaluation)

    @property
    def root(self) -> Path:
        """Where the scans run, and so where the paths of findings start."""
        return Path(self.corpus.path or os.getcwd())

    def inputs(self) -> list[str]:
        if self.lane == "binary":
            return self.corpus.binaries
        return [self.corpus.compile_db] if self.lane == "source" and self.corpus.compile_db else []

    def missing(self) -> str:
        absent = [path for path in (str(self.root), *self.inputs()) if not os.path.exists(path)]
        return absent[0] if absent else ""

    def starts_programs(self) -> bool:
        flags = {word.partition("=")[0] for word in self.analysis.extra_args}
        return self.lane == "rust" or not flags.isdisjoint(_STARTING)

    def drop_active_flags(self) -> None:
        """Those that have the compiler load a plugin or write a file, as from a database."""
        words = self.analysis.extra_args
        if "--" in words:
            start = words.index("--") + 1
            words[start:] = meaningful(words[start:])

    def scan_arguments(self) -> list[str]:
        """The flags of `fold scan`. They may end in `--` and flags for the compiler."""
        analysis = self.analysis
        flag = "--binary" if self.lane == "binary" else "--compile-db"
        inputs = self.inputs() or ([str(self.root)] if self.lane == "binary" else [])
        settings = {
            "mode": self.lane,
            "detectors": ",".join(analysis.detectors),
            "path-regex": analysis.path_regex,
            "exclude-regex": analysis.exclude_regex,
            "max-tus": analysis.max_tus,
            "budget-seconds": analysis.budget_seconds,
            "per-query-ms": analysis.per_query_ms,
        }
        return [
            *(f"{flag}={path}" for path in inputs),
            *(f"--scope={scope}" for scope in analysis.scopes),
            *(f"--{name}={value}" for name, value in settings.items() if value),
            *analysis.extra_args,
        ]


def read_manifest(path: Path) -> Manifest:
    remedy = "name a manifest, with `schema_version`, `project`, `lane` and `corpus`"
    document = open_document(path, remedy)
    manifest = document.decode(Manifest, "schema_version", MANIFEST_SCHEMA_VERSION, remedy)
    corpus = manifest.corpus
    corpus.path = _located(document, "corpus.path", corpus.path or ".")
    corpus.binaries = [
        _located(document, f"corpus.binaries[{index}]", binary)
        for index, binary in enumerate(corpus.binaries)
    ]
    if corpus.compile_db:
        corpus.compile_db = _located(document, "corpus.compile_db", corpus.compile_db)
    for name in ("gold", "dispositions", "baseline"):
        if given := getattr(manifest.evaluation, name):
            setattr(manifest.evaluation, name, _located(document, f"evaluation.{name}", given))
    _check(document, manifest.analysis)
    return manifest


def _located(document: Document, name: str, given: str) -> str:
    """From the manifest's folder or, if it is only there, from the working directory."""
    path = os.path.expanduser(document.portable(name, given))
    beside = os.path.abspath(document.path.parent / path)
    return os.path.abspath(path) if not os.path.exists(beside) and os.path.exists(path) else beside


def _check(document: Document, analysis: Analysis) -> None:
    for name, scopes, detectors in (
        ("scopes", analysis.scopes, []),
        ("detectors", [], analysis.detectors),
    ):
        try:
            select(scopes, detectors)
        except FoldError as error:
            raise document.error(f"analysis.{name}", str(error)) from error
    for name in ("path_regex", "exclude_regex"):
        try:
            re.compile(getattr(analysis, name))
        except re.error as error:
            raise document.error(f"analysis.{name}", f"{error}; correct it") from error
    for index, word in enumerate(analysis.extra_args):
        if word == "--":
            break
        if word.partition("=")[0] in _RUNNERS_OWN:
            problem = f"`fold eval` sets {word.partition('=')[0]} itself; leave it out"
            raise document.error(f"analysis.extra_args[{index}]", problem)
