"""What every lane does in the same way: workers, extraction, analysis and the count of gaps."""

import functools
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Final, final

from msgspec.structs import asdict, replace

from fold.engine.outcome import Outcome
from fold.engine.records import Observation, Suspect
from fold.engine.summaries.summary import Summary
from fold.ir.program import Declaration, Program, Unit
from fold.model.finding import OUT_OF_TIME, Coverage, Finding, Gap, Report
from fold.model.ids import digest
from fold.model.options import AnalysisOptions, ScanOptions
from fold.model.profile import Profile
from fold.model.progress import Progress
from fold.pipeline.link import link
from fold.pipeline.results.suspects import as_observation, distinct_suspects
from fold.pipeline.storage.cache import default_folder, open_cache
from fold.pipeline.storage.spool import Spool, StoredFunctions, StoredSummaries, pack, spill
from fold.pipeline.tasks.facts import Facts, find_facts
from fold.pipeline.tasks.schedule import AnalysisWorker, Schedule
from fold.pipeline.tasks.units import Extractor, PackingExtractor, Recipe, UnitCache
from fold.pipeline.tasks.workers import Handler, Lost, Pool, Workers, core_count
from fold.system.sources import Sources, shown_path

_KEPT_FOR_ANALYSIS: Final = 0.25  # of the time budget
_MOST_FUNCTIONS_IN_DRIVER: Final = 4000

# Options that cannot change what is found in given units.
_NO_BEARING: Final = frozenset(
    {"paths", "compile_db", "compiler_flags", "processes", "scheduler", "cache_dir", "cache_mib"}
    | {"budget_seconds", "fail_on", "min_confidence", "baseline", "changed_since"}
)


@final
class Run:
    """One lane's part of a scan. `report` holds what the lanes before it found."""

    def __init__(
        self,
        options: ScanOptions,
        report: Report,
        sources: Sources,
        progress: Progress,
        until: float | None,
        is_profiled: bool,
    ) -> None:
        self.options = options
        self.report = report
        self.sources = sources
        self.progress = progress
        self.until = until
        self.is_profiled = is_profiled
        self.coverage = Coverage()
        self.profile = Profile()
        self.has_analysed = False
        self.is_draft = False  # as for `Schedule`
        self.has_stale = False
        self.units: list[Unit] = []  # as extracted
        self.program: Program | None = None  # unless the cache made linking needless
        self.programs: list[Program] = []  # each binary is one of its own
        self.summaries: Mapping[str, Summary] = {}
        self._cache = open_cache(options)
        self._inputs = b""  # of all the units, if the cache knows them all
        self._suspects: list[Suspect] = []
        self._has_lost_any = False  # to a crash or the watchdog, which may not happen again

    def selected(self, supported: Iterable[str]) -> tuple[str, ...]:
        """Those of a lane's detectors that the user asked for."""
        return tuple(sorted(set(supported).intersection(self.report.detectors)))

    def pool(self, handler: Handler) -> Pool:
        options = self.options
        return Pool(
            handler,
            options.processes or core_count(),
            options.unit_timeout_seconds,
            options.unit_memory_mib,
        )

    def _workers(self, handler: Handler) -> Workers:
        """For the two steps that may run on a cluster."""
        if self.options.scheduler is None:
            return self.pool(handler)
        from fold.pipeline.tasks.cluster import Cluster

        return Cluster(handler, self.options, self._spool.path)

    @functools.cached_property
    def _spool(self) -> Spool:
        if self.options.scheduler is None:
            return Spool(None, is_named=sys.platform != "linux")
        return Spool(self.options.cache_dir or default_folder(), is_named=True)

    def extract(
        self, extractor: Extractor, tasks: Sequence[Any], recipe: Recipe | None = None
    ) -> list[Unit]:
        """One unit per task, without its bodies. A task's `path` names it if it fails."""
        coverage = self.coverage
        coverage.units += len(tasks)
        self.report.scanned += dict.fromkeys(shown_path(task.path) for task in tasks)
        results = self._extract(extractor, tasks, recipe)
        units = self.units = []
        for index, task in enumerate(tasks):
            unit, path = results.get(index), shown_path(task.path)
            if unit is None:
                coverage.out_of_time = True
                coverage.left_out.append(Gap(path, OUT_OF_TIME))
            elif isinstance(unit, Lost):
                coverage.failed.append(Gap(path, unit.reason))
            else:
                units.append(unit)
                if unit.problems:
                    reason, skipped = "; ".join(unit.problems[:5]), set(unit.skipped_functions)
                    coverage.degraded.append(Gap(path, reason, skipped=sorted(skipped)))
        coverage.analyzed += len(units)
        coverage.functions_skipped += len(
            {name for unit in units for name in unit.skipped_functions}
        )
        return units

    def _extract(
        self, extractor: Extractor, tasks: Sequence[Any], recipe: Recipe | None
    ) -> dict[int, Unit | Lost]:
        known = UnitCache(self._cache, recipe) if self._cache and recipe else None
        results: dict[int, Unit | Lost] = {}
        declared: dict[str, Declaration] = {}
        with self.profile.phase("call_graph.cache_load"):
            for index, task in enumerate(tasks):
                if known is not None and (packed := known.load(task)) is not None:
                    spill(*packed, self._spool)
                    results[index] = _sharing(packed.unit, declared)
        self.coverage.units_from_cache += len(results)
        changed = [index for index in range(len(tasks)) if index not in results]
        changed.sort(key=lambda index: -_size_of(tasks[index].path))
        self.progress("parsing", len(results), len(tasks))
        # Units that are parsed and never analysed would make a partial report an empty one.
        until = self.until and self.until - (self.until - time.monotonic()) * _KEPT_FOR_ANALYSIS
        with self._workers(PackingExtractor(extractor)) as pool:
            for number, result in pool.map([tasks[index] for index in changed], until):
                index = changed[number]
                results[index] = result if isinstance(result, Lost) else result[0].unit
                if not isinstance(result, Lost):
                    self.profile.absorb(result[1])
                    with self.profile.phase("call_graph.index_writes"):
                        if known is not None:
                            known.save(tasks[index], result[0])
                        result[0].unit.inputs = None
                        spill(_sharing(result[0].unit, declared), result[0].bodies, self._spool)
                self.progress("parsing", len(results), len(tasks))
        if known is not None and len(known.fingerprints) == len(tasks):
            self._inputs = digest(*sorted(known.fingerprints))
        return results

    def remembered(self, units: list[Unit], rest: Callable[[], list[Finding]]) -> list[Finding]:
        """All that follows extraction, unless it has been done for the same units and options."""
        cache = self._cache
        if cache is None or not self._inputs:
            return rest()
        paths = {function.path for unit in units for function in unit.functions}
        paths.update(outline.path for unit in units for outline in unit.outlines)
        settings = [it for it in asdict(self.options).items() if it[0] not in _NO_BEARING]
        key = digest(self._inputs, self.report.detectors, settings, sorted(map(shown_path, paths)))
        with self.profile.phase("cache"):
            earlier = cache.load(key, tuple[list[Finding], Coverage])
        whole, self.coverage = self.coverage, Coverage()
        if earlier is None:
            findings, own = rest(), self.coverage
            if not (own.out_of_time or own.failed or self._has_lost_any or self.has_stale):
                cache.save(key, (findings, replace(own, from_cache=own.functions)))
        else:
            findings, own = earlier
            self.has_analysed |= bool(own.functions)
        self.coverage = whole
        whole.absorb(own)
        return findings

    def link(self, units: list[Unit], with_beliefs: bool = False) -> Program:
        with self.profile.phase("call_graph.changed_units"):
            for unit in units:
                if any(function.stored is None for function in unit.functions):
                    spill(unit, pack(unit), self._spool)
            program = self.program = link(units)
            program.functions = StoredFunctions(program.heads, self._spool)
        self.programs.append(program)
        facts = self._facts_of(program, with_beliefs)
        facts.add_to(program)
        self.profile.absorb(facts.profile)
        if self._cache is not None:
            self._cache.added = facts.added_to_cache
        self.has_analysed |= bool(program.functions)
        return program

    def _facts_of(self, program: Program, with_beliefs: bool) -> Facts:
        """Their evidence would leave a large program's driver, and its forks, twice as big."""
        find = functools.partial(find_facts, program, self._cache)
        if len(program.heads) > _MOST_FUNCTIONS_IN_DRIVER:
            with self.pool(find) as pool:
                [(_, facts)] = pool.map([with_beliefs])
            if isinstance(facts, Facts):
                return facts
        return find(with_beliefs)

    def analyse(self, program: Program, detectors: Iterable[str]) -> dict[str, Outcome]:
        """Run the engine. The summaries are not in the outcomes, but then in `summaries`."""
        given = self.options
        options = AnalysisOptions(
            tuple(sorted(detectors)),
            given.include_latent,
            given.per_query_ms,
            tuple(given.models),
            given.include_suspects,
        )
        self.summaries = summaries = StoredSummaries(self._spool)
        schedule = Schedule(program, summaries, options, self._cache, self.profile, self.is_draft)
        with self._workers(AnalysisWorker(program, summaries, options, self.is_profiled)) as pool:
            total = len(program.needs)
            schedule.run(pool, self.until, lambda done: self.progress("analysing", done, total))
        schedule.drop_outdated()
        self.has_stale |= bool(schedule.stale)
        self._has_lost_any |= schedule.has_lost_any
        self.coverage.from_cache += schedule.from_cache
        with self.profile.phase("report"):
            self._count(program, schedule.outcomes)
        return schedule.outcomes

    def observations(self, outcomes: dict[str, Outcome]) -> list[Observation]:
        """Of the last `analyse`, with its suspects if they were asked for."""
        found = [it for outcome in outcomes.values() for it in outcome.observations]
        return found + [
            as_observation(it) for it in self._suspects if self.options.include_suspects
        ]

    def finish(self) -> None:
        if self._cache is not None:
            with self.profile.phase("cache"):
                self._cache.tidy()
            if self._cache.problem:
                folder = os.path.dirname(self._cache.folder)
                self.coverage.hints.append(
                    f"the cache in {folder} cannot be written ({self._cache.problem}), so the "
                    "next scan will be no faster; give --cache-dir or --no-cache"
                )

    def _count(self, program: Program, outcomes: dict[str, Outcome]) -> None:
        coverage = self.coverage
        reasons = Counter(coverage.imprecise_reasons)
        for symbol in sorted(program.heads):
            function, outcome = program.heads[symbol], outcomes.get(symbol)
            assert function.stored is not None
            coverage.out_of_time |= outcome is None
            coverage.unknown_calls += outcome.unknown_calls if outcome else 0
            coverage.solver_unknown += outcome.solver_unknown if outcome else 0
            problem = outcome.cut_short if outcome else OUT_OF_TIME
            if problem:
                coverage.cut_short.append(Gap(shown_path(function.path), problem, function.name))
            coverage.operations += function.stored.operations
            reasons.update(function.stored.imprecise)
        hits: Counter[str] = Counter()
        for done in outcomes.values():
            hits.update(done.limits)
        self._suspects = distinct_suspects(program, outcomes.values())
        coverage.absorb(Coverage(suspects=Counter(it.rule for it in self._suspects), limits=hits))
        coverage.functions += len(program.heads)
        coverage.functions_cut_short = len(coverage.cut_short)
        coverage.imprecise_operations = reasons.total()
        coverage.imprecise_reasons = dict(sorted(reasons.items()))


def _sharing(unit: Unit, declared: dict[str, Declaration]) -> Unit:
    """Each unit repeats the declarations of its headers, which would fill most of the memory."""
    for symbol, declaration in unit.declarations.items():
        if (known := declared.setdefault(symbol, declaration)) == declaration:
            unit.declarations[symbol] = known
    return unit


def _size_of(path: str) -> int:
    """Long tasks start first, so that none is left to run alone at the end."""
    return os.path.getsize(path) if os.path.isfile(path) else 0
