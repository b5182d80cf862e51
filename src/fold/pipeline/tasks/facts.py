"""Works out the program's facts, with an entry in the cache for the evidence of each unit."""

from collections.abc import Iterable
from functools import partial
from itertools import groupby
from typing import NamedTuple

from fold.engine.facts.evidence import Evidence, add_up
from fold.engine.facts.program import add_facts, evidence_in
from fold.ir.facts import ProgramFacts
from fold.ir.program import Program, symbols_among
from fold.model.ids import digest
from fold.model.profile import Profile
from fold.pipeline.storage.cache import Cache
from fold.pipeline.tasks.dependencies import Fingerprints


class Facts(NamedTuple):
    """What `add_facts` has added to a program."""

    facts: ProgramFacts
    needs: dict[str, list[str]]
    no_return: list[str]
    profile: Profile
    added_to_cache: int  # by the whole scan so far

    def add_to(self, program: Program) -> None:
        program.facts, program.needs = self.facts, self.needs
        for symbol in self.no_return:
            program.declarations[symbol].no_return = True


def find_facts(program: Program, cache: Cache | None, with_beliefs: bool) -> Facts:
    profile = Profile()
    add_facts(program, profile, with_beliefs, partial(_cached, cache) if cache else evidence_in)
    no_return = [symbol for symbol, it in program.declarations.items() if it.no_return]
    return Facts(
        program.facts, dict(program.needs), no_return, profile, cache.added if cache else 0
    )


def _cached(cache: Cache, symbols: Iterable[str], program: Program, with_beliefs: bool) -> Evidence:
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
