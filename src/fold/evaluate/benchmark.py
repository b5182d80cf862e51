"""Runs the cases of a corpus, several at a time."""

import subprocess
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from fold.evaluate import juliet, mutants, pairs
from fold.evaluate.scores import Scores, Verdict, tally
from fold.evaluate.tools import FOLD, installed_peers
from fold.model.errors import FoldError
from fold.pipeline.run import Progress

Judge = Callable[[Any, str], list[Verdict]]


class Request(NamedTuple):
    path: Path
    salt: str = ""
    per_class: int | None = None
    manifest: Path | None = None
    compare: bool = False
    processes: int | None = None


def _cases(corpus: str, request: Request) -> tuple[list[Any], Judge]:
    path, salt, size = request.path, request.salt, request.per_class
    if not path.is_dir():
        raise FoldError(f"{path} is not a folder; give the folder that holds the corpus")
    if corpus == "juliet":
        return juliet.sample(path, salt, size or juliet.SAMPLE_SIZE), juliet.judge
    if corpus == "pairs":
        return pairs.load(path, request.manifest), pairs.judge
    return mutants.sample(path, request.manifest, salt, size or mutants.SAMPLE_SIZE), mutants.judge


def _judged(judge: Judge, case: Any, tool: str) -> list[Verdict]:
    try:
        return judge(case, tool)
    except (FoldError, subprocess.TimeoutExpired) as error:
        return [Verdict(tool, "not run", case.name, detected=False, error=str(error))]


def run_benchmark(corpus: str, request: Request, progress: Progress) -> Scores:
    cases, judge = _cases(corpus, request)
    if not cases:
        raise FoldError(f"{request.path} gives no cases; check the folder and the manifest")
    tools = [FOLD, *(installed_peers() if request.compare else ())]
    verdicts: list[Verdict] = []
    pool = ProcessPoolExecutor(request.processes)
    try:
        jobs = [pool.submit(_judged, judge, case, tool) for tool in tools for case in cases]
        for done, job in enumerate(jobs, 1):
            verdicts += job.result()
            progress(corpus, done, len(jobs))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return tally(corpus, verdicts)
