"""From what a change does to a score. The weightiest reason sets the level; others cannot."""

from collections import defaultdict
from typing import Final, final

from fold.model.review import HIGHEST_SCORES, Exhibit, Reason, level_of

# The score that each kind of reason gives alone, and what it says.
KINDS: Final = {
    "security-finding": (85, "The change introduces a security finding"),
    "destructive-migration": (82, "A migration destroys data"),
    "schema-regression": (78, "The schema loses a field or a constraint"),
    "authentication": (75, "Authentication or authorization changes"),
    "check-removed": (74, "A bounds or null check is removed or weakened"),
    "broken-build": (73, "Code that compiled no longer does"),
    "public-api": (72, "A public interface changes or goes away"),
    "cleanup-removed": (71, "A release or an initialization is removed"),
    "schema": (70, "The database schema changes"),
    "differs": (52, "A function now behaves differently"),
    "suppression": (50, "The change suppresses a finding"),
    "new-api": (48, "The public interface grows"),
    "test-finding": (46, "The change introduces a security finding in a test"),
    "behaviour": (45, "Code changes its behaviour, or may"),
    "configuration": (45, "Configuration, dependencies or the build change"),
    "not-analysed": (45, "Code changes that Fold does not read"),
    "complexity": (44, "A complex function grows more so"),
    "duplicate": (44, "New code repeats other code"),
    "weak-test": (42, "A test cannot fail for a fault of the code"),
    "equivalent-bounded": (
        41,
        "A function is proved equivalent to its old self, but only within a bound",
    ),
    "missing-test": (40, "No test reaches changed code"),
    "tests-removed": (40, "Tests are removed"),
    "data": (25, "Data files change"),
    "equivalent": (15, "A function is proved equivalent to its old self"),
    "tests": (12, "Tests change"),
    "moved": (12, "Files are renamed, or change their mode"),
    "generated": (12, "Generated or minified files change"),
    "lock": (10, "Lock files change"),
    "metadata": (6, "Package metadata changes"),
    "asset": (5, "Assets change"),
    "formatting": (5, "Only comments or formatting change"),
    "docs": (4, "Documentation changes"),
    "callers": (0, "Callers are affected"),
    "resolved": (0, "The change resolves a finding"),
    "empty": (0, "The change is empty: there is nothing to review"),
}


@final
class Signals:
    def __init__(self) -> None:
        self._exhibits: dict[str, list[Exhibit]] = defaultdict(list)

    def add(self, kind: str, path: str, line: int, message: str, **values: str) -> None:
        exhibit = Exhibit(path, line, message, values)
        if exhibit not in self._exhibits[kind][-50:]:
            self._exhibits[kind].append(exhibit)

    def reasons(self) -> list[Reason]:
        """Each after the first adds a tenth of its weight, while the level has room."""
        found: list[Reason] = []
        room = 0
        for kind in [kind for kind in KINDS if kind in self._exhibits] or ["empty"]:
            weight, message = KINDS[kind]
            points = min(max(weight // 10, min(weight, 1)), room) if found else weight
            room = room - points if found else HIGHEST_SCORES[level_of(weight)] - weight
            evidence = sorted(self._exhibits[kind], key=lambda it: (it.path, it.line))
            found.append(Reason(kind, level_of(weight), points, message, evidence))
        return found
