"""The result of a benchmark: a verdict per tool and case, and the table that sums them up."""

from collections import defaultdict
from typing import Final

from msgspec import Struct, field

SCORES_SCHEMA_VERSION: Final = 1
TOTAL: Final = "all"


class Verdict(Struct, omit_defaults=True):
    tool: str
    group: str
    case: str
    detected: bool
    false_alarm: bool | None = None  # None where the case has no correct twin
    error: str = ""  # a case that could not be run counts as missed


class Tally(Struct):
    cases: int = 0
    detected: int = 0
    false_alarms: int | None = None


class Scores(Struct):
    corpus: str
    schema_version: int = SCORES_SCHEMA_VERSION
    tallies: dict[str, dict[str, Tally]] = field(default_factory=dict)  # by tool, then group
    verdicts: list[Verdict] = field(default_factory=list)


def tally(corpus: str, verdicts: list[Verdict]) -> Scores:
    tallies: dict[str, dict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for verdict in verdicts:
        for group in (verdict.group, TOTAL):
            row = tallies[verdict.tool][group]
            row.cases += 1
            row.detected += verdict.detected
            if verdict.false_alarm is not None:
                row.false_alarms = (row.false_alarms or 0) + verdict.false_alarm
    return Scores(
        corpus, tallies={tool: dict(rows) for tool, rows in tallies.items()}, verdicts=verdicts
    )


def _cell(row: Tally | None) -> str:
    if row is None:
        return ""
    cell = f"{row.detected}/{row.cases} {row.detected / row.cases:6.1%}"
    return cell if row.false_alarms is None else f"{cell}, {row.false_alarms:2} false"


def aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table
    ]


def render_scores(scores: Scores) -> str:
    tools = list(scores.tallies)
    groups = [*dict.fromkeys(verdict.group for verdict in scores.verdicts), TOTAL]
    table = [[scores.corpus, *tools]]
    table += [
        [group, *(_cell(scores.tallies[tool].get(group)) for tool in tools)] for group in groups
    ]
    lines = aligned(table)
    for verdict in scores.verdicts:
        if verdict.error:
            lines.append(f"{verdict.tool} could not run {verdict.case}: {verdict.error}")
        elif verdict.tool == tools[0] and not verdict.detected:
            lines.append(f"missed: {verdict.case}")
        if verdict.tool == tools[0] and verdict.false_alarm:
            lines.append(f"false alarm: {verdict.case}")
    return "\n".join(lines) + "\n"
