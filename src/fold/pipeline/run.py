"""What every lane does in the same way: workers, extraction, analysis and the count of gaps."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, final

from fold.engine.analysis import Outcome
from fold.ir import instructions as ir
from fold.ir.program import Program, Unit
from fold.model.finding import Coverage, Gap, Report
from fold.model.options import AnalysisOptions, ScanOptions
from fold.model.profile import Profile
from fold.pipeline.facts import add_facts
from fold.pipeline.link import link
from fold.pipeline.schedule import AnalysisWorker, analyse_all
from fold.pipeline.sources import Sources, shown_path
from fold.pipeline.workers import Handler, Lost, Pool

Progress = Callable[[str, int, int], None]  # phase, done, total
Extractor = Callable[[Any], tuple[Unit, Profile] | Lost]

OUT_OF_TIME: Final = "the time budget ran out"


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

    def selected(self, supported: Iterable[str]) -> tuple[str, ...]:
        """Those of a lane's detectors that the user asked for."""
        return tuple(sorted(set(supported).intersection(self.report.detectors)))

    def pool(self, handler: Handler) -> Pool:
        options = self.options
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return Pool(
            handler,
            options.processes or cores,
            options.unit_timeout_seconds,
            options.unit_memory_mib,
        )

    def extract(self, extractor: Extractor, tasks: Sequence[Any]) -> list[Unit]:
        """One unit per task, in workers. A task has a `path`, which names it if it fails."""
        coverage = self.coverage
        coverage.units += len(tasks)
        results: dict[int, Unit | Lost] = {}
        self.progress("parsing", 0, len(tasks))
        with self.pool(extractor) as pool:
            for index, result in pool.map(list(tasks), self.until):
                results[index] = result if isinstance(result, Lost) else result[0]
                if not isinstance(result, Lost):
                    self.profile.absorb(result[1])
                self.progress("parsing", len(results), len(tasks))
        units: list[Unit] = []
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
                    coverage.degraded.append(Gap(path, "; ".join(unit.problems[:5])))
        coverage.analyzed += len(units)
        coverage.functions_skipped += len(
            {name for unit in units for name in unit.skipped_functions}
        )
        return units

    def link(self, units: list[Unit]) -> Program:
        with self.profile.phase("link"):
            program = link(units)
            add_facts(program)
        self.has_analysed |= bool(program.functions)
        return program

    def analyse(self, program: Program, detectors: Iterable[str]) -> dict[str, Outcome]:
        """Run the engine, with those of the detectors that listen to it."""
        given = self.options
        options = AnalysisOptions(
            tuple(detectors), given.include_latent, given.per_query_ms, tuple(given.models)
        )
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            self.progress("analysing", done, len(program.functions))

        with self.pool(AnalysisWorker(program, options, self.is_profiled)) as pool:
            outcomes = analyse_all(program, pool, self.profile, self.until, advance)
        with self.profile.phase("report"):
            self._count(program, outcomes)
        return outcomes

    def _count(self, program: Program, outcomes: dict[str, Outcome]) -> None:
        coverage = self.coverage
        reasons = Counter(coverage.imprecise_reasons)
        for symbol in sorted(program.functions):
            function, outcome = program.functions[symbol], outcomes.get(symbol)
            coverage.out_of_time |= outcome is None
            coverage.unknown_calls += outcome.unknown_calls if outcome else 0
            problem = outcome.cut_short if outcome else OUT_OF_TIME
            if problem:
                coverage.cut_short.append(Gap(shown_path(function.path), problem, function.name))
            for block in function.body.blocks:
                coverage.operations += len(block.instructions) + 1
                reasons.update(
                    step.reason for step in block.instructions if type(step) is ir.Opaque
                )
        coverage.functions += len(program.functions)
        coverage.functions_cut_short = len(coverage.cut_short)
        coverage.imprecise_operations = reasons.total()
        coverage.imprecise_reasons = dict(sorted(reasons.items()))
        coverage.solver_unknown = self.profile.solver.get("unknown", 0)
