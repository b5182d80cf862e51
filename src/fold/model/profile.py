"""Where a scan spent its time. Never part of the findings."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, field

PROFILE_SCHEMA_VERSION = 1
MAXRSS_PER_MIB = 1 << (20 if sys.platform == "darwin" else 10)


class Profile(Struct):
    """Phases and detectors are CPU seconds, summed over all processes, and do not overlap."""

    schema_version: int = PROFILE_SCHEMA_VERSION
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_memory_mib: float = 0.0
    phases: dict[str, float] = field(default_factory=dict)
    detectors: dict[str, float] = field(default_factory=dict)
    solver: dict[str, int] = field(default_factory=dict)
    counters: dict[str, float] = field(default_factory=dict)
    lanes: dict[str, "Profile"] = field(default_factory=dict)  # per backend

    def charge(self, phase: str, seconds: float) -> None:
        self.phases[phase] = self.phases.get(phase, 0.0) + seconds

    def count(self, name: str, amount: float = 1) -> None:
        self.counters[name] = self.counters.get(name, 0) + amount

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        started = time.process_time()
        try:
            yield
        finally:
            self.charge(name, time.process_time() - started)

    def absorb(self, other: "Profile") -> None:
        for name, seconds in other.phases.items():
            self.charge(name, seconds)
        for name, seconds in other.detectors.items():
            self.detectors[name] = self.detectors.get(name, 0.0) + seconds
        for name, count in other.solver.items():
            self.solver[name] = self.solver.get(name, 0) + count
        for name, amount in other.counters.items():
            self.count(name, amount)
