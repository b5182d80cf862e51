"""The evidence for the program's facts, through the cache: an entry for each unit's functions."""

from collections.abc import Iterable
from itertools import groupby

from fold.engine.facts.evidence import Evidence, add_up
from fold.engine.facts.program import evidence_in
from fold.ir.program import Program, symbols_among
from fold.model.ids import digest
from fold.pipeline.storage.cache import Cache
from fold.pipeline.tasks.dependencies import Fingerprints


def cached_evidence(
    cache: Cache, symbols: Iterable[str], program: Program, with_beliefs: bool
) -> Evidence:
    whole, known = Evidence(), Fingerprints(program)
    for _, group in groupby(symbols, key=lambda it: program.units[it][0]):
        own = list(group)
        references = (it for symbol in own for it in program.heads[symbol].body.constants)
        named = list(dict.fromkeys(symbols_among(references)))
        code = known.of_reads({"functions": own, "declarations": named})
        key = digest(
            "evidence", own, code, bytes(it in program.heads for it in named), with_beliefs
        )
        part = cache.load(key, Evidence)
        if part is None:
            part = evidence_in(own, program, with_beliefs)
            cache.save(key, part)
        add_up(whole, part)
    return whole
