"""Whether repeated scans give the same findings, and whether each finding is well-formed."""

import itertools
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct

from fold.model.finding import Finding
from fold.pipeline.results.baseline_file import fingerprint
from fold.system.sources import read_bytes

_LANES: Final = {
    "source": ("clang", "tree-sitter"),
    "rust": ("rust-mir", "tree-sitter"),
    "binary": ("ghidra-pcode", "lief-metadata", "r2-heuristic"),
}


class Stability(Struct):
    fingerprints: list[str]  # one per run
    intersection: int
    union: int
    churn: int
    unstable_ids: list[str]
    pairwise_jaccard: list[float]
    min_jaccard: float | None  # None where there is only one run


def measure_stability(runs: list[list[Finding]]) -> Stability:
    """All that a finding says is compared, not only its ID."""
    sets = [{(f.id, fingerprint(msgspec.to_builtins(f))) for f in findings} for findings in runs]
    common, seen = set.intersection(*sets), set.union(*sets)
    jaccard = [
        len(a & b) / len(a | b) if a | b else 1.0 for a, b in itertools.combinations(sets, 2)
    ]
    return Stability(
        [fingerprint(sorted(findings)) for findings in sets],
        len(common),
        len(seen),
        len(seen - common),
        sorted({identifier for identifier, _ in seen - common}),
        jaccard,
        min(jaccard, default=None),
    )


def count_lines(path: Path) -> int:
    return len(read_bytes(str(path)).splitlines())


def without_location(findings: list[Finding], root: Path) -> list[str]:
    """In a binary, the file and an address stand for a line."""
    lengths = {path: count_lines(root / path) for path in {f.location.path for f in findings}}
    return [
        finding.id
        for finding in findings
        if not (
            (root / finding.evidence.binary.path).is_file()
            if finding.evidence.binary
            else 1 <= finding.location.line <= lengths[finding.location.path]
        )
    ]


def without_provenance(findings: list[Finding], backend: str) -> list[str]:
    return [f.id for f in findings if f.backend != backend or f.lane not in _LANES[backend]]
