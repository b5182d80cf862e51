"""What the detectors of equivalent code share."""

import zlib
from typing import Final

from fold.detectors.base import Survey
from fold.engine.proofs.equivalence import Equal, Side, compare
from fold.engine.proofs.queries import Queries
from fold.ir import instructions as ir
from fold.ir.outline import Outline
from fold.ir.program import Body, Function, Program
from fold.ir.runtime import LIBRARY
from fold.ir.samples import behaviour, common_samples

MOST_PROOFS: Final = 3  # per function or class, which keeps the search linear
_LARGEST: Final = 300  # instructions
_FEWEST_RUNS: Final = 2


def fingerprint(queries: Queries) -> int | None:
    """What it does on the common samples. None if it cannot be run."""
    body, program = queries.body, queries.program
    if len(body.instructions()) > _LARGEST or body.variadic:
        return None
    if any(s not in program.functions and it.name not in LIBRARY for _, s, it in queries.calls()):
        return None
    runs = [behaviour(program, queries.function.symbol, it) for it in common_samples(body)]
    if sum(run is not None for run in runs) < _FEWEST_RUNS:
        return None
    shared = sorted(
        (it.symbol, it.offset)
        for it in body.constants
        if type(it) is ir.GlobalAddress and not _is_constant(program, it.symbol)
    )
    digest = zlib.crc32(repr(shared).encode(errors="surrogateescape"))
    for run in runs:
        parts = [run.result.encode(), run.output, *(it for _, it in run.memory)] if run else [b"?"]
        digest = zlib.crc32(b"".join(parts), digest)
    return digest


def _is_constant(program: Program, symbol: str) -> bool:
    variable = program.globals.get(symbol)
    return variable is None or variable.constant


def is_trivial(body: Body) -> bool:
    """It returns a constant, or does nothing."""
    steps = body.instructions()
    arrivals = {
        step.dest
        for step in steps
        if type(step) is ir.Copy and 0 <= step.source < len(body.parameters)
    }
    has_work = any(not isinstance(step, ir.Copy | ir.Begin | ir.End) for step in steps)
    results = {operand for block in body.blocks for operand in ir.operands(block.terminator)}
    return not has_work and not results & arrivals


def outlines_by_function(survey: Survey) -> dict[str, Outline]:
    """Of code that is lowered several times, one version."""
    places = {(it.path, it.first_line, it.name): it for it in survey.outlines if it.signature}
    found = {}
    for symbol in sorted(survey.program.functions):
        function = survey.program.heads[symbol]
        outline = places.pop((function.path, function.line, function.name), None)
        if outline is not None:
            found[symbol] = outline
    return found


def proved_equal(survey: Survey, first: Function, second: Function) -> Equal | None:
    sides = Side(survey.program, first.symbol), Side(survey.program, second.symbol)
    verdict = compare(*sides, survey.options.per_query_ms)
    return verdict if isinstance(verdict, Equal) else None
