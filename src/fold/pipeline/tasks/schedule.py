"""Analyses the functions bottom-up, as many at a time as there are workers."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable
from typing import Final, NamedTuple, final

import msgspec

from fold.detectors.base import Detector, Inspection
from fold.detectors.registry import detector_named
from fold.engine.analyze import INTERNAL_ERROR, Analyser
from fold.engine.outcome import Outcome
from fold.engine.summaries.summary import Summary
from fold.engine.symbolic import terms
from fold.ir.program import Program
from fold.model.ids import digest
from fold.model.options import AnalysisOptions
from fold.model.profile import Profile
from fold.pipeline.storage.cache import Cache
from fold.pipeline.storage.spool import Extent, StoredSummaries, packed_summary
from fold.pipeline.tasks.dependencies import Fingerprints, Reads, Watch
from fold.pipeline.tasks.workers import Lost, Workers

_BATCH: Final = 16
_BATCH_OPERATIONS: Final = 1200
_VERSIONS: Final = 3  # of one function's result, as for branches that differ in its callees
_NO_SUMMARY: Final = Summary(0, is_complete=False)
_OUTCOME: Final = msgspec.json.Decoder(Outcome)

Task = tuple[list[str], Extent | None]  # functions; the latest summaries


class _Result(NamedTuple):
    reads: Reads
    outcome: bytes  # without its summary
    summary: bytes


_Entry = list[tuple[bytes, _Result]]  # each with the fingerprint of what it read


@final
class AnalysisWorker:
    def __init__(
        self,
        program: Program,
        summaries: StoredSummaries,
        options: AnalysisOptions,
        is_profiled: bool,
    ) -> None:
        self._arguments = program, summaries, options, is_profiled
        rules = [detector_named(name) for name in options.detectors]
        queries = [rule() for rule in rules if issubclass(rule, Inspection)]
        detectors = [rule for rule in rules if issubclass(rule, Detector)]
        self._summaries = summaries
        self._watch = Watch(program, summaries)
        self._analyser = Analyser(self._watch.program, options, detectors, is_profiled, queries)

    def __reduce__(self) -> tuple[object, ...]:
        return AnalysisWorker, self._arguments

    def __call__(self, task: Task) -> tuple[list[_Result], Profile]:
        symbols, latest = task
        self._summaries.catch_up(latest)
        profile, results = Profile(), []
        for symbol in symbols:
            outcome = self._analyser.analyse(symbol, self._watch.summaries, profile)
            with profile.phase("store"):
                results.append(_encoded(outcome, self._watch.take()))
        with profile.phase("summaries"):
            terms.start_afresh()  # or the collector would go through all of the last function's
        return results, profile


def _encoded(outcome: Outcome, reads: Reads) -> _Result:
    summary, outcome.summary = outcome.summary, _NO_SUMMARY
    return _Result(reads, msgspec.json.encode(outcome), packed_summary(summary))


@final
class Schedule:
    """`outcomes` lack their summaries, which are in the store, and what the budget left out.

    A *draft* analyses only the functions whose own code has changed. The others keep their last
    result, and are `stale` if something that they read has changed.
    """

    def __init__(
        self,
        program: Program,
        summaries: StoredSummaries,
        options: AnalysisOptions,
        cache: Cache | None,
        profile: Profile,
        is_draft: bool = False,
    ) -> None:
        self.stale: set[str] = set()
        self._is_draft = is_draft
        self.outcomes: dict[str, Outcome] = {}
        self.from_cache = 0
        self.has_lost_any = False
        self._program = program
        self._summaries = summaries
        self._cache = cache
        self._profile = profile
        self._fingerprints = Fingerprints(program)
        self._settings = digest(options, program.pointer_type, program.wide_char_size)
        self._waiting = {symbol: len(needs) for symbol, needs in program.needs.items()}
        self._callers: dict[str, list[str]] = defaultdict(list)
        for symbol, needs in program.needs.items():
            for callee in needs:
                self._callers[callee].append(symbol)
        self._ahead: dict[str, int] = {}  # work on the longest chain of callers that waits for each
        for symbol in reversed(list(program.needs)):
            chains = [self._ahead[caller] for caller in self._callers[symbol]]
            self._ahead[symbol] = self._size(symbol) + max(chains, default=0)
        self._unblocked = [symbol for symbol, count in self._waiting.items() if not count]
        self._ready: list[tuple[int, str]] = []
        self._earlier: dict[str, _Entry] = {}
        self._analysed: set[str] = set()

    def _size(self, symbol: str) -> int:
        stored = self._program.heads[symbol].stored
        return stored.operations if stored else 0

    def _key(self, symbol: str) -> bytes:
        return digest(self._settings, symbol, self._fingerprints.of_function(symbol))

    def run(self, pool: Workers, until: float | None, advance: Callable[[int], None]) -> None:
        suspects: list[str] = []  # from a batch that was lost: each is tried again alone
        while until is None or time.monotonic() < until:
            with self._profile.phase("cache"):
                self._look_up()
            advance(len(self.outcomes))
            while (self._ready or suspects) and pool.has_room:
                batch = [suspects.pop()] if suspects else self._batch()
                pool.submit(batch, (batch, self._summaries.publish()))
            if not pool.is_busy:
                return
            for batch, answer in pool.results(until):
                if not isinstance(answer, Lost):
                    self._profile.absorb(answer[1])
                    with self._profile.phase("cache" if self._cache else "store"):
                        for symbol, result in zip(batch, answer[0], strict=True):
                            self._keep(symbol, result)
                elif len(batch) > 1:
                    suspects += batch
                else:
                    self.has_lost_any = True
                    self._finish(_encoded(Outcome(batch[0], _NO_SUMMARY, [], answer.reason), {}))

    def drop_outdated(self) -> None:
        """A stale result may tell of code that has been edited or removed."""
        unchanged = self.outcomes.keys() - self._analysed
        for outcome in map(self.outcomes.__getitem__, self.stale):
            outcome.suspects = []
            outcome.observations = [
                it
                for it in outcome.observations
                if unchanged.issuperset(step.function for step in (*it.trace, it.fault))
            ]

    def _batch(self) -> list[str]:
        batch: list[str] = []
        size = 0
        most = min(_BATCH, len(self._ready) // 4 + 1)
        while len(batch) < most and size < _BATCH_OPERATIONS:
            batch.append(heapq.heappop(self._ready)[1])
            size += self._size(batch[-1])
        return batch

    def _look_up(self) -> None:
        while self._unblocked:
            symbol = self._unblocked.pop()
            entry = (self._cache and self._cache.load(self._key(symbol), _Entry)) or []
            valid = [it for seen, it in entry if seen == self._fingerprints.of_reads(it.reads)]
            if valid:
                self.from_cache += 1
                self._finish(valid[0])
            elif entry and self._is_draft:
                self.stale.add(self._finish(entry[0][1]).symbol)
            else:
                self._earlier[symbol] = entry[: _VERSIONS - 1]
                heapq.heappush(self._ready, (-self._ahead[symbol], symbol))

    def _keep(self, symbol: str, result: _Result) -> None:
        earlier = self._earlier.pop(symbol)
        self._analysed.add(symbol)
        seen = self._fingerprints.of_reads(result.reads) if self._cache else b""
        if self._finish(result).cut_short.startswith(INTERNAL_ERROR):
            self.has_lost_any = True  # perhaps for want of memory
        elif self._cache is not None:
            self._cache.save(self._key(symbol), [(seen, result), *earlier])

    def _finish(self, result: _Result) -> Outcome:
        outcome = _OUTCOME.decode(result.outcome)
        self.outcomes[outcome.symbol] = outcome
        self._summaries.add(outcome.symbol, result.summary)
        self._fingerprints.summaries[outcome.symbol] = digest(result.summary)
        for caller in self._callers[outcome.symbol]:
            self._waiting[caller] -= 1
            if not self._waiting[caller]:
                self._unblocked.append(caller)
        return outcome
