"""Analyses the functions bottom-up, as many at a time as there are workers."""

import time
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Final, final

from fold.detectors.base import Detector, Inspection
from fold.detectors.registry import detector_named
from fold.engine.analysis import Analyser, Outcome
from fold.engine.summary import Summary
from fold.ir.program import Program
from fold.model.options import AnalysisOptions
from fold.model.profile import Profile
from fold.pipeline.workers import Lost, Pool

_BATCH: Final = 8

Task = tuple[
    list[str], list[tuple[str, Summary]]
]  # functions; summaries that are new to the worker


@final
class AnalysisWorker:
    def __init__(self, program: Program, options: AnalysisOptions, is_profiled: bool) -> None:
        rules = [detector_named(name) for name in options.detectors]
        students = [rule() for rule in rules if issubclass(rule, Inspection)]
        detectors = [rule for rule in rules if issubclass(rule, Detector)]
        self._analyser = Analyser(program, options, detectors, is_profiled, students)
        self._summaries: dict[str, Summary] = {}

    def __call__(self, task: Task) -> tuple[list[Outcome], Profile]:
        symbols, news = task
        self._summaries.update(news)
        profile = Profile()
        return [self._analyser.analyse(s, self._summaries, profile) for s in symbols], profile


def analyse_all(
    program: Program,
    pool: Pool,
    profile: Profile,
    until: float | None,
    advance: Callable[[int], None],
) -> dict[str, Outcome]:
    """Functions that the time budget leaves out have no outcome."""
    waiting = {symbol: len(needs) for symbol, needs in program.needs.items()}
    callers: dict[str, list[str]] = defaultdict(list)
    for symbol, needs in program.needs.items():
        for callee in needs:
            callers[callee].append(symbol)
    ready = deque(symbol for symbol, count in waiting.items() if not count)
    suspects: list[str] = []  # from a batch that was lost: each is tried again alone
    outcomes: dict[str, Outcome] = {}
    log: list[tuple[str, Summary]] = []
    while (ready or suspects or pool.is_busy) and (until is None or time.monotonic() < until):
        while (ready or suspects) and (worker := pool.idle_worker()) is not None:
            count = min(_BATCH, len(ready) // 4 + 1)
            batch = [suspects.pop()] if suspects else [ready.popleft() for _ in range(count)]
            pool.submit(worker, batch, (batch, log[worker.told :]))
            worker.told = len(log)
        for batch, result in pool.results(until):
            if isinstance(result, Lost) and len(batch) > 1:
                suspects += batch
                continue
            if isinstance(result, Lost):
                result = (
                    [Outcome(batch[0], Summary(0, is_complete=False), [], result.reason)],
                    Profile(),
                )
            profile.absorb(result[1])
            for outcome in result[0]:
                outcomes[outcome.symbol] = outcome
                log.append((outcome.symbol, outcome.summary))
                for caller in callers[outcome.symbol]:
                    waiting[caller] -= 1
                    if not waiting[caller]:
                        ready.append(caller)
            advance(len(batch))
    return outcomes
