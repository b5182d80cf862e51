"""Samples of time and memory, and how they compare with a baseline's."""

import math
import statistics
from typing import Literal

from msgspec import Struct, field

from fold.evaluate.artifacts import Recorded


class Samples(Struct):
    median: float
    iqr: float = 0.0
    samples: list[float] = field(default_factory=list)


class Measured(Struct):
    """The runs with one number of processes. Phases and detectors are CPU seconds."""

    processes: int
    wall_seconds: Samples
    cpu_seconds: Samples
    peak_memory_mib: Samples
    phases: dict[str, Samples] = field(default_factory=dict)
    detectors: dict[str, Samples] = field(default_factory=dict)


class Comparison(Struct):
    method: Literal["paired", "median-only"]
    baseline_median: float
    median: float
    change_pct: float | None  # None if the baseline is zero
    effect_size: float | None = None
    sign_test_p: float | None = None


def summarize(values: list[float]) -> Samples:
    low, _, high = statistics.quantiles(values, method="inclusive") if values[1:] else (0, 0, 0)
    return Samples(statistics.median(values), high - low, values)


def measure(processes: int, runs: list[Recorded]) -> Measured:
    def whole(name: str) -> Samples:
        return summarize([run.record.measurements[name] for run in runs])

    def timers(tables: list[dict[str, float]]) -> dict[str, Samples]:
        names = sorted({name for table in tables for name in table})
        return {name: summarize([table.get(name, 0.0) for table in tables]) for name in names}

    profiles = [run.profile for run in runs if run.profile]
    return Measured(
        processes,
        whole("wall_seconds"),
        whole("cpu_seconds"),
        whole("peak_memory_mib"),
        timers([profile.phases for profile in profiles]),
        timers([profile.detectors for profile in profiles]),
    )


def sign_test(differences: list[float]) -> float:
    """Exact and two-sided. Ties are left out."""
    up, down = sum(d > 0 for d in differences), sum(d < 0 for d in differences)
    tail = sum(math.comb(up + down, count) for count in range(min(up, down) + 1))
    return min(1.0, 2 * tail / (1 << (up + down)))


def rank_biserial(differences: list[float]) -> float:
    """From -1, where every pair fell, to 1, where every pair rose; large changes weigh more."""
    sizes = sorted(abs(d) for d in differences if d)
    ranks = {size: sizes.index(size) + (sizes.count(size) + 1) / 2 for size in sizes}
    signed = [math.copysign(ranks[abs(d)], d) for d in differences if d]
    return sum(signed) / sum(map(abs, signed)) if signed else 0.0


def compare(before: Samples, after: Samples) -> Comparison:
    change = 100 * (after.median / before.median - 1) if before.median else None
    if len(before.samples) != len(after.samples) or len(after.samples) < 2:
        return Comparison("median-only", before.median, after.median, change)
    differences = [new - old for old, new in zip(before.samples, after.samples, strict=True)]
    effect, chance = rank_biserial(differences), sign_test(differences)
    return Comparison("paired", before.median, after.median, change, effect, chance)


def compare_all(before: Measured, after: Measured) -> dict[str, Comparison]:
    found = {
        name: compare(getattr(before, name), getattr(after, name))
        for name in ("wall_seconds", "cpu_seconds", "peak_memory_mib")
    }
    for kind in ("phases", "detectors"):
        old, new = getattr(before, kind), getattr(after, kind)
        found |= {f"{kind}.{name}": compare(old[name], new[name]) for name in new if name in old}
    return found
