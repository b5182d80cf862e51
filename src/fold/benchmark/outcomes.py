"""The result of a corpus whose cases end in named outcomes, and its table."""

from collections import Counter
from typing import Final

from msgspec import Struct

from fold.benchmark.corpora import Result
from fold.benchmark.scores import aligned
from fold.report.wording import as_text

OUTCOMES_SCHEMA_VERSION: Final = 1
PASSED: Final = "passed"
FAILED: Final = "failed"
NOT_RUN: Final = "not run"


class Judged(Struct, omit_defaults=True):
    case: str
    group: str
    outcomes: list[str]
    note: str = ""  # a case with one is listed under the table


class Outcomes(Struct):
    schema_version: int
    corpus: str
    passed: bool
    counts: dict[str, dict[str, int]]  # by group, then outcome
    cases: list[Judged]


def checked(case: str, group: str, problem: str) -> Judged:
    return Judged(case, group, [FAILED if problem else PASSED], problem)


def tabulate(corpus: str, columns: tuple[str, ...], cases: list[Judged]) -> Result:
    groups: dict[str, Counter[str]] = {case.group: Counter() for case in cases} | {"all": Counter()}
    for case in cases:
        for group in (case.group, "all"):
            groups[group].update(("cases", *case.outcomes))
    columns = "cases", *columns
    counts = {group: {name: row[name] for name in columns} for group, row in groups.items()}
    rows = [[group, *map(str, row.values())] for group, row in counts.items()]
    lines = aligned([[corpus, *columns], *rows])
    lines += [f"{case.case} ({case.group}): {case.note}" for case in cases if case.note]
    passed = not groups["all"][FAILED]
    document = Outcomes(OUTCOMES_SCHEMA_VERSION, corpus, passed, counts, cases)
    return Result(document, as_text(lines), passed)
