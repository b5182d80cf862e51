"""What each rule of triage costs in real bugs, and how many other findings it saves.

One scan judges each suspect again with each of its rules switched off, so no rule needs its own.
"""

from collections import Counter
from functools import partial
from typing import Final

from msgspec import Struct, field

from fold.benchmark.checkouts import flags_in, unpacked
from fold.benchmark.corpora import Request, Result
from fold.benchmark.corpora.pairs import Pair, is_found, load
from fold.benchmark.running import in_parallel
from fold.benchmark.scores import aligned
from fold.benchmark.tools import Alarm, alarm_of, scan_some
from fold.engine.triage.suppressions import RULES
from fold.model.finding import Finding
from fold.model.progress import Progress
from fold.report.wording import as_text

RULES_SCHEMA_VERSION: Final = 1


class Balance(Struct):
    suspects: int = 0
    saved: int = 0  # the findings that there would be without it, beside the real bugs
    costs: list[str] = field(default_factory=list)


class Balances(Struct):
    schema_version: int
    corpus: str
    pairs: int
    rules: dict[str, Balance]


def _without(rule: str, findings: list[Finding]) -> list[Alarm]:
    return [
        alarm_of(it)
        for it in findings
        if not it.evidence.suppressed_by or rule in it.evidence.rests_on
    ]


def _weigh(pair: Pair) -> dict[str, Balance]:
    row, scans = pair.row, dict[str, tuple[str, list[Finding]]]()

    def scan(revision: str) -> tuple[str, list[Finding]]:
        if revision not in scans:
            with unpacked(pair.checkout, row[revision]) as folder:
                files = [folder / name for name in row["files"].split()]
                report = scan_some(files, flags_in(folder, row["flags"]), include_suspects=True)
                scans[revision] = str(folder / row["file"]), report.findings
        return scans[revision]

    def is_found_without(rule: str) -> bool:
        return is_found(row, file, _without(rule, before), lambda: _without(rule, scan("fix")[1]))

    file, before = scan("parent")
    suspects = Counter(it.evidence.suppressed_by for it in before)
    saved = Counter(rule for it in before for rule in it.evidence.rests_on)
    is_missed = not is_found_without("")
    costs = {rule for rule in saved if is_missed and is_found_without(rule)}
    return {
        rule: Balance(suspects[rule], saved[rule] - (rule in costs), [pair.name] * (rule in costs))
        for rule in RULES
    }


def run(request: Request, progress: Progress) -> Result:
    pairs = load(request.folder(), request.manifest)
    totals = {rule: Balance() for rule in RULES}
    for balances in in_parallel("rules", [partial(_weigh, it) for it in pairs], request, progress):
        for rule, balance in balances.items():
            totals[rule].suspects += balance.suspects
            totals[rule].saved += balance.saved
            totals[rule].costs += balance.costs
    rows = [
        [rule, str(it.suspects), str(len(it.costs)), str(it.saved)] for rule, it in totals.items()
    ]
    lines = aligned([["rule", "suspects", "bugs lost", "findings saved"], *rows])
    lines += [f"{rule} costs {name}" for rule, it in totals.items() for name in it.costs]
    return Result(Balances(RULES_SCHEMA_VERSION, "rules", len(pairs), totals), as_text(lines))
