"""`hunt.json`: which entries were run, how much they reached, and which were not and why."""

from collections.abc import Iterator
from pathlib import Path
from typing import Final, Literal

from msgspec import Struct, field

from fold.hunt.entries import Entry
from fold.hunt.program import Program
from fold.hunt.search import Search
from fold.hunt.triage import Misuse, Triage
from fold.report.wording import counted
from fold.system.documents import read_generated
from fold.system.sources import shown_path

RECORD: Final = "hunt.json"
SCHEMA_VERSION: Final = 1

State = Literal["run", "not-built", "no-harness", "passed-over"]

_MOST_LISTED: Final = 10
_MOST_NAMED: Final = 3
_NOT_RUN: Final[dict[State, str]] = {
    "not-built": "not built",
    "no-harness": "without a harness",
    "passed-over": "passed over",
}


class EntryRecord(Struct):
    name: str
    function: str
    state: State
    reason: str = ""
    harness: str = ""
    seconds: float = 0
    runs: int = 0
    edges: int = 0
    inputs: int = 0  # in its corpus
    slow_inputs: int = 0
    findings: list[str] = field(default_factory=list)


class HuntRecord(Struct):
    schema_version: int
    entries: list[EntryRecord]
    edges: int  # that any entry has reached
    linked_edges: int
    libraries: list[str]
    misuses: list[Misuse]
    unrepeatable: int  # crashes that a fresh process does not show
    is_interrupted: bool
    unreached: list[str] = field(default_factory=list)  # functions, the largest first


def earlier_misuses(folder: Path) -> list[Misuse]:
    """Those that harnesses have been rewritten for."""
    if not (folder / RECORD).exists():
        return []
    record = read_generated(folder / RECORD, HuntRecord, "entries", SCHEMA_VERSION, "delete it")
    return [it for it in record.misuses if it.avoided]


def record_of(
    entries: list[Entry], program: Program, search: Search, triage: Triage, finders: dict[str, str]
) -> HuntRecord:
    """`finders` names the entry of each finding, by its ID."""
    records = [_entry_record(entry, program, search) for entry in entries]
    for record in records:
        record.findings = [id for id, name in finders.items() if name == record.name]
    return HuntRecord(
        SCHEMA_VERSION,
        records,
        search.edges().bit_count(),
        len(program.edges),
        program.libraries,
        list(triage.misuses.values()),
        triage.unrepeatable,
        search.is_interrupted,
        program.unreached(search.edges()),
    )


def _entry_record(entry: Entry, program: Program, search: Search) -> EntryRecord:
    own = [it for it in search.campaigns if it.entry is entry]
    problem = entry.obstacle or next((it.problem for it in own if it.problem), "")
    record = EntryRecord(entry.name, entry.function, "not-built" if problem else "run", problem)
    if not entry.is_chosen:
        record.state = "no-harness" if problem else "passed-over"
        record.reason = problem or "others reach more; raise --seconds, or name it with --entry"
        return record
    record.reason = problem or entry.lack
    record.harness = shown_path(program.unit_of(entry).path)
    record.seconds = round(sum(it.seconds for it in own), 2)
    record.runs = sum(it.runs for it in own)
    record.edges = search.edges(entry).bit_count()
    record.inputs = len({name for it in own for name in it.corpus()})
    record.slow_inputs = sum(it.timeouts + it.long_runs for it in own)
    if not (problem or record.runs or record.inputs or record.seconds):
        record.state, record.reason = "passed-over", "the time ran out first; raise --seconds"
    return record


def summary(record: HuntRecord, path: Path) -> Iterator[str]:
    """The lines that end a hunt."""
    run = sorted((it for it in record.entries if it.state == "run"), key=lambda it: -it.edges)
    reached = f"{record.edges:,} of {counted(record.linked_edges, 'edge')}"
    yield f"entries run: {len(run):,} of {len(record.entries):,}, reaching {reached}"
    width = max((len(it.name) for it in run[:_MOST_LISTED]), default=0)
    for entry in run[:_MOST_LISTED]:
        figures = f"{entry.seconds:5.1f} s {entry.runs:>11,} runs {entry.edges:>7,} edges"
        found = f"  {counted(len(entry.findings), 'finding')}" * bool(entry.findings)
        yield f"  {entry.name:{width}} {figures}{found}"
    if record.unreached:
        largest = ", ".join(f"`{it}`" for it in record.unreached[:_MOST_NAMED])
        yield f"not reached: {counted(len(record.unreached), 'function')}, such as {largest}"
    for state, words in _NOT_RUN.items():
        if others := [it for it in record.entries if it.state == state]:
            yield f"{words}: {len(others):,}, such as `{others[0].function}`: {others[0].reason}"
    unreported = {
        "crashes that a harness caused": len(record.misuses),
        "crashes that do not recur": record.unrepeatable,
        "inputs that took too long": sum(it.slow_inputs for it in record.entries),
    }
    if any(unreported.values()):
        yield "not reported: " + "; ".join(f"{it} ({n:,})" for it, n in unreported.items() if n)
    yield f"{path} lists all"
