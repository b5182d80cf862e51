"""Reductions of published, fixed faults. They are scored apart from synthetic cases."""

import hashlib
from functools import partial
from typing import Final

from fold.benchmark.checkouts import read_table
from fold.benchmark.corpora import Request, Result
from fold.benchmark.outcomes import FAILED, Judged, tabulate
from fold.benchmark.programs import Program, folder_of, load_programs
from fold.benchmark.running import in_parallel
from fold.model.errors import FoldError
from fold.model.progress import Progress

_COLUMNS: Final = ("case", "repo", "advisory", "fix", "function", "sha256", "known_miss")
_DETECTED, _CLEAN = "detected", "fix clean"


def digest_of(program: Program) -> str:
    """Git may have changed the line endings."""
    text = "".join(program.texts.values()).replace("\r\n", "\n")
    return hashlib.sha256(text.encode()).hexdigest()


def _judge(program: Program, origin: dict[str, str]) -> Judged:
    name = " ".join(filter(None, (program.name, origin["advisory"], origin["fix"][:8])))
    if digest_of(program) != origin["sha256"]:
        return Judged(name, origin["repo"], [FAILED], f"its hash is now {digest_of(program)}")
    missed, alarm = program.misjudged()
    outcomes = [_DETECTED] * (not missed) + [_CLEAN] * (not alarm)
    is_known = bool(origin["known_miss"]) and "unexpected" not in missed
    outcomes += [FAILED] * bool(alarm or (missed and not is_known))
    notes = f"known miss: {origin['known_miss']}" if missed and is_known else missed, alarm
    return Judged(name, origin["repo"], outcomes, "; ".join(filter(None, notes)))


def run(request: Request, progress: Progress) -> Result:
    folder = folder_of(request, "organic")
    table = request.manifest or folder / "provenance.tsv"
    origins = {row["case"]: row for row in read_table(table, _COLUMNS)}
    programs = load_programs(folder)
    if unpaired := sorted(origins.keys() ^ {program.name for program in programs}):
        raise FoldError(f"`{unpaired[0]}` needs both a program and a row in {table}; add the other")
    jobs = [partial(_judge, program, origins[program.name]) for program in programs]
    cases = in_parallel("organic", jobs, request, progress)
    return tabulate("organic", (_DETECTED, _CLEAN, FAILED), cases)
