"""What a fuzzer starts with: the words that the code looks for, and first inputs."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple

from fold.confirm.predicates import predicate_of
from fold.confirm.probe import Depth, Probe, has_fault_condition
from fold.confirm.project import Project
from fold.confirm.seeds import buffer_contents
from fold.hunt.entries import Entry
from fold.hunt.literals import strings_in
from fold.ir import instructions as ir
from fold.ir.program import Body, Program, symbols_among
from fold.model.errors import FoldError
from fold.model.finding import Finding
from fold.pipeline.session import Run
from fold.system.sources import read_bytes

LARGEST_SEED: Final = 1 << 20

_MOST_SEEDS: Final = 10_000
_FIRST_ENTRIES: Final = 8
_MOST_COPIES: Final = 2000
_MOST_SOLVED: Final = 8
_SOLVING_SECONDS: Final = 10
_THROUGH_CALLS: Final = Depth(calls=6)
# Formats, sentences, and what `assert` says of its place.
_MESSAGE: Final = re.compile(
    rb"%[-\d.*lhz]*[sdux]|\w+ \w+ \w+|\.(?:c|h|cc|cpp|hpp)$|\w\(.*\)| [=!]= "
)


def words_for(entry: Entry, program: Program) -> list[bytes]:
    """The strings and compared constants of what it reaches, its own code before its getters'."""
    found: list[bytes] = []
    for symbol in sorted(entry.reach, key=lambda it: -entry.reach[it]):
        body = program.functions[symbol].body
        for variable in filter(None, map(program.globals.get, symbols_among(body.constants))):
            cells = [it for _, kind, it in variable.cells if kind == "u8"]
            found += [bytes(it.value for it in cells if type(it) is ir.Integer)]  # a signature
        found += [it for it in strings_in(program, symbol) if not _MESSAGE.search(it)]
        for numbers in _compared(body).values():
            found += [word for number in numbers for word in _spellings(number)]
            # A keyword may be tested a character at a time.
            found += [bytes(numbers)] if all(0 < it < 256 for it in numbers) else []
    return found


def _compared(body: Body) -> dict[object, list[int]]:
    """The constants that one line, or one case of a `switch`, looks for."""
    found: dict[object, list[int]] = defaultdict(list)
    tests = [it for it in body.instructions() if type(it) is ir.Compare]
    for test in sorted(tests, key=lambda it: it.at):
        sides = map(body.constant_of, (test.left, test.right) * (test.operator in ("eq", "ne")))
        found[ir.line_and_column(test.at)[0]] += [
            it.value for it in sides if type(it) is ir.Integer
        ]
    for end in (block.terminator for block in body.blocks):
        found |= {case: [case[0]] for case in (end.cases if type(end) is ir.Switch else ())}
    return found


def _spellings(number: int) -> list[bytes]:
    """The fuzzer finds small numbers by itself."""
    if not 9 <= number < 1 << 64:
        return []
    size = next(size for size in (1, 2, 4, 8) if number < 1 << 8 * size)
    numerals = [b"%d" % number] * (size <= 2)
    return [number.to_bytes(size, "little"), number.to_bytes(size, "big"), *numerals]


def read_seeds(paths: Sequence[Path]) -> list[bytes]:
    files: list[Path] = []
    for path in paths:
        if not path.exists():
            raise FoldError(f"{path} does not exist; give --seeds a file or a folder of inputs")
        found = [it for it in (path, *sorted(path.rglob("*"))) if it.is_file()]
        usable = [it for it in found if 0 < os.path.getsize(it) <= LARGEST_SEED]
        if not usable:
            raise FoldError(f"{path} holds no input of 1 byte to 1 MiB; check --seeds")
        files += usable
    if len(files) > _MOST_SEEDS:
        raise FoldError(f"--seeds names more than {_MOST_SEEDS:,} files; give fewer")
    return [read_bytes(str(path)) for path in files]


def share_of(given: list[bytes], rank: int) -> list[bytes]:
    """Every entry gets a few samples. Many are worth their time only for the first entries."""
    return given if rank < _FIRST_ENTRIES or rank * len(given) < _MOST_COPIES else []


def solved_inputs(entries: list[Entry], project: Project, run: Run) -> dict[str, list[bytes]]:
    """Per entry's name, the data by which the solver gets from it to findings of the scan."""
    solved: dict[str, list[bytes]] = defaultdict(list)
    questions = _questions(entries, project)[:_MOST_SOLVED]
    with run.pool(partial(_solve, project)) as pool:
        for index, data in pool.map(questions, time.monotonic() + _SOLVING_SECONDS):
            solved[questions[index].entry] += [data] if isinstance(data, bytes) and data else []
    return solved


class _Question(NamedTuple):
    entry: str
    symbol: str
    parameter: str  # its position
    finding: Finding


def _questions(entries: list[Entry], project: Project) -> list[_Question]:
    """Each finding, for the first entry that leads to it."""
    heads = project.program.heads
    sure = (it for it in project.report.findings if not it.evidence.suppressed_by)
    waiting = [it for it in sure if has_fault_condition(it.detector)]
    found = []
    for entry in (it for it in entries if it.symbol in heads):
        position = entry.harness.data_slot.rpartition("#")[2] if entry.harness else "0"
        reached = {heads[symbol].name for symbol, share in entry.reach.items() if share == 1}
        own = [it for it in waiting if it.location.function in reached]
        waiting = [it for it in waiting if it.location.function not in reached]
        found += [_Question(entry.name, entry.symbol, position, it) for it in own]
    return found


def _solve(project: Project, question: _Question) -> bytes:
    with Probe(project, question.finding, question.symbol, _THROUGH_CALLS) as probe:
        arrival = probe.reported or probe.feasible()[0]
        values = predicate_of(probe, arrival).values if arrival else []
    return buffer_contents(question.parameter, values)
