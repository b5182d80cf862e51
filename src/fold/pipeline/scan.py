"""A whole scan: inputs, extraction, linking, analysis and the report."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Final, final

from fold.detectors.registry import detector_named, select
from fold.engine.analysis import Outcome
from fold.frontends.clang.extract import ExtractionError, extract
from fold.frontends.clang.library import api
from fold.ir import instructions as ir
from fold.ir.program import Program, Unit
from fold.model.errors import FoldError
from fold.model.finding import CONFIDENCES, CompileUnit, Coverage, Finding, Gap, Report
from fold.model.options import AnalysisOptions, ScanOptions
from fold.model.profile import Profile
from fold.pipeline.facts import add_facts
from fold.pipeline.findings import FindingMaker
from fold.pipeline.inputs import Inputs, collect_inputs
from fold.pipeline.link import link
from fold.pipeline.schedule import AnalysisWorker, analyse_all
from fold.pipeline.sources import Sources, shown_path
from fold.pipeline.tree import is_vendored
from fold.pipeline.workers import Handler, Lost, Pool

Progress = Callable[[str, int, int], None]  # phase, done, total

_OUT_OF_TIME: Final = "the time budget ran out"
_HEADER_HINTS: Final = (
    (
        {"stdio.h", "stdlib.h", "string.h", "assert.h", "errno.h", "math.h", "unistd.h"},
        "the C library's headers are missing; install libc6-dev, glibc-devel or, on macOS, the "
        "Xcode command line tools",
    ),
    (
        {"vector", "string", "memory", "iostream", "cstdio", "cstdlib", "cstdint", "algorithm"},
        "the C++ library's headers are missing; install g++ or libstdc++-devel",
    ),
)


@final
class _Extractor:
    def __init__(self, root: str) -> None:
        self._root = root

    def __call__(self, source: CompileUnit) -> tuple[Unit, Profile] | Lost:
        if not os.access(source.path, os.R_OK):
            return Lost("the file is missing or cannot be read")
        profile = Profile()

        def is_foreign(path: str) -> bool:
            return path != source.path and is_vendored(path, self._root)

        try:
            return extract(source, is_foreign, profile), profile
        except ExtractionError as error:
            return Lost(str(error))


@final
class Scan:
    def __init__(
        self, options: ScanOptions, profile: Profile | None, progress: Progress | None
    ) -> None:
        self.options = options
        self.is_profiled = profile is not None
        self.profile = profile or Profile()
        self.progress: Progress = progress or (lambda _phase, _done, _total: None)
        self.coverage = Coverage()
        self._started = time.monotonic()
        budget = options.budget_seconds
        self._until = None if budget is None else self._started + budget

    def run(self) -> Report:
        options, profile = self.options, self.profile
        detectors = select(options.scope, options.detectors)
        for name in options.severities:
            detector_named(name)
        with profile.phase("inputs"):
            inputs = collect_inputs(options)
            api.load()
        units = self._extract(inputs)
        with profile.phase("link"):
            program = link(units)
            add_facts(program)
        self._require_something_to_analyse(program)
        analysis = AnalysisOptions(
            detectors, options.include_latent, options.per_query_ms, tuple(options.models)
        )
        outcomes = self._analyse(program, analysis)
        with profile.phase("report"):
            self._count(program, outcomes)
            findings = self._findings(program, outcomes, inputs)
        self._measure()
        return Report(
            findings=findings, coverage=self.coverage, units=inputs.units, detectors=list(detectors)
        )

    def _pool(self, handler: Handler) -> Pool:
        options = self.options
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        return Pool(
            handler,
            options.processes or cores,
            options.unit_timeout_seconds,
            options.unit_memory_mib,
        )

    def _extract(self, inputs: Inputs) -> list[Unit]:
        coverage, sources = self.coverage, inputs.units
        coverage.units, coverage.left_out = len(sources), list(inputs.left_out)
        results: dict[int, Unit | Lost] = {}
        self.progress("parsing", 0, len(sources))
        with self._pool(_Extractor(inputs.root)) as pool:
            for index, result in pool.map(sources, self._until):
                results[index] = result if isinstance(result, Lost) else result[0]
                if not isinstance(result, Lost):
                    self.profile.absorb(result[1])
                self.progress("parsing", len(results), len(sources))
        units: list[Unit] = []
        for index, source in enumerate(sources):
            unit, path = results.get(index), shown_path(source.path)
            if unit is None:
                coverage.out_of_time = True
                coverage.left_out.append(Gap(path, _OUT_OF_TIME))
            elif isinstance(unit, Lost):
                coverage.failed.append(Gap(path, unit.reason))
            else:
                units.append(unit)
                if unit.problems:
                    coverage.degraded.append(Gap(path, "; ".join(unit.problems[:5])))
        coverage.analyzed = len(units)
        coverage.functions_skipped = len(
            {name for unit in units for name in unit.skipped_functions}
        )
        missing = {header for unit in units for header in unit.missing_headers}
        coverage.hints = [hint for headers, hint in _HEADER_HINTS if headers & missing][:1]
        return units

    def _require_something_to_analyse(self, program: Program) -> None:
        coverage = self.coverage
        if program.functions:
            return
        gaps = coverage.failed + coverage.degraded
        if coverage.out_of_time:
            problem = f"{_OUT_OF_TIME}; raise --budget-seconds"
        elif gaps:
            remedy = "give --compile-db, or compiler flags after `--`"
            problem = f"{gaps[0].path}: {gaps[0].reason}; {next(iter(coverage.hints), remedy)}"
        else:
            problem = "the files define no function; check the paths, and any `-D` flags they need"
        raise FoldError(f"nothing could be analysed: {problem}")

    def _analyse(self, program: Program, options: AnalysisOptions) -> dict[str, Outcome]:
        done = 0

        def advance(count: int) -> None:
            nonlocal done
            done += count
            self.progress("analysing", done, len(program.functions))

        with self._pool(AnalysisWorker(program, options, self.is_profiled)) as pool:
            return analyse_all(program, pool, self.profile, self._until, advance)

    def _count(self, program: Program, outcomes: dict[str, Outcome]) -> None:
        coverage = self.coverage
        reasons: Counter[str] = Counter()
        for symbol in sorted(program.functions):
            function, outcome = program.functions[symbol], outcomes.get(symbol)
            coverage.out_of_time |= outcome is None
            coverage.unknown_calls += outcome.unknown_calls if outcome else 0
            problem = outcome.cut_short if outcome else _OUT_OF_TIME
            if problem:
                coverage.cut_short.append(Gap(shown_path(function.path), problem, function.name))
            for block in function.body.blocks:
                coverage.operations += len(block.instructions) + 1
                reasons.update(
                    step.reason for step in block.instructions if type(step) is ir.Opaque
                )
        coverage.functions = len(program.functions)
        coverage.functions_cut_short = len(coverage.cut_short)
        coverage.imprecise_operations = reasons.total()
        coverage.imprecise_reasons = dict(sorted(reasons.items()))
        coverage.solver_unknown = self.profile.solver.get("unknown", 0)

    def _findings(
        self, program: Program, outcomes: dict[str, Outcome], inputs: Inputs
    ) -> list[Finding]:
        options, sources = self.options, Sources()
        observations = [found for outcome in outcomes.values() for found in outcome.observations]
        main_files = {shown_path(unit.path) for unit in inputs.units}
        least = CONFIDENCES.index(options.min_confidence)
        kept = []
        for finding in FindingMaker(program, sources, options.severities).make(observations):
            place = finding.location
            if sources.suppresses(place.path, place.line, finding.detector):
                self.coverage.suppressed += 1
            elif CONFIDENCES.index(finding.confidence) >= least and (
                options.report_scope == "project" or place.path in main_files
            ):
                kept.append(finding)
        return kept

    def _measure(self) -> None:
        profile = self.profile
        profile.wall_seconds = time.monotonic() - self._started
        profile.cpu_seconds = sum(os.times()[:4])
        if sys.platform != "win32":
            import resource

            peak = max(
                resource.getrusage(who).ru_maxrss
                for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
            )
            profile.peak_memory_mib = peak / (1 << (20 if sys.platform == "darwin" else 10))
