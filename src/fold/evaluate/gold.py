"""Scores findings against those that are known to be right, one to one."""

from collections import defaultdict, deque
from pathlib import Path
from typing import Final, Literal

from msgspec import Struct

from fold.evaluate.manifest import Limit
from fold.model.finding import Finding
from fold.system.documents import open_document

GOLD_SCHEMA_VERSION: Final = 1


class Expected(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A field that is left out matches anything."""

    detector: str
    path: str = ""
    line: Limit = 0
    function: str = ""
    id: str = ""
    rationale: str = ""
    known_miss: bool = False  # it lowers recall, but does not fail the gate


class Gold(Struct, forbid_unknown_fields=True):
    schema_version: Literal[1]
    findings: list[Expected]
    line_tolerance: Limit = 0
    exhaustive: bool = True  # every finding that is not listed is a false alarm
    labels: str = ""


class GoldScore(Struct, omit_defaults=True):
    true_positives: int
    false_negatives: int
    missed: list[Expected]
    unexpected_ids: list[str]
    false_positives: int | None = None
    precision: float | None = None
    recall: float | None = None


def read_gold(path: Path) -> Gold:
    remedy = "list the expected findings under `findings`"
    document = open_document(path, remedy)
    gold = document.decode(Gold, "findings", GOLD_SCHEMA_VERSION, remedy)
    for index, expected in enumerate(gold.findings):
        portable = document.portable(f"findings[{index}].path", expected.path)
        expected.path = portable.removeprefix("./")
    return gold


def _fits(expected: Expected, finding: Finding, tolerance: int) -> bool:
    place = finding.location
    return (
        expected.path in ("", place.path)
        and expected.function in ("", place.function)
        and expected.id in ("", finding.id)
        and (not expected.line or abs(expected.line - place.line) <= tolerance)
    )


def _largest_matching(choices: list[list[int]]) -> dict[int, int]:
    """By augmenting paths: taking the first fit may rob a later entry of its only one."""
    chosen: dict[int, int] = {}
    owners: dict[int, int] = {}
    for start in range(len(choices)):
        reached_from: dict[int, int] = {}
        queue, free = deque([start]), None
        while queue and free is None:
            entry = queue.popleft()
            for choice in (choice for choice in choices[entry] if choice not in reached_from):
                reached_from[choice] = entry
                if choice not in owners:
                    free = choice
                    break
                queue.append(owners[choice])
        while free is not None:
            entry = owners[free] = reached_from[free]
            chosen[entry], free = free, chosen.get(entry)
    return chosen


def score_against(gold: Gold, findings: list[Finding]) -> GoldScore:
    by_detector = defaultdict(list)
    for index, finding in enumerate(findings):
        by_detector[finding.detector].append(index)
    entries = sorted(gold.findings, key=lambda expected: expected.known_miss)
    chosen = _largest_matching(
        [
            [i for i in by_detector[e.detector] if _fits(e, findings[i], gold.line_tolerance)]
            for e in entries
        ]
    )
    missed = [expected for index, expected in enumerate(entries) if index not in chosen]
    score = GoldScore(len(chosen), len(missed), missed, [])
    score.recall = len(chosen) / len(entries) if entries else None
    if gold.exhaustive:
        matched = set(chosen.values())
        score.unexpected_ids = [f.id for index, f in enumerate(findings) if index not in matched]
        score.false_positives = len(score.unexpected_ids)
        score.precision = len(chosen) / len(findings) if findings else None
    return score
