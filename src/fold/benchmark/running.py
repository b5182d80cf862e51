"""Runs the cases of a corpus, several at a time."""

import hashlib
import subprocess
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, TypeVar

from fold.benchmark.corpora import Request, Result
from fold.benchmark.scores import Verdict, render_scores, tally
from fold.benchmark.tools import FOLD, installed_peers
from fold.model.errors import FoldError
from fold.model.progress import Progress

Judge = Callable[[Any, str], list[Verdict]]
_Answer = TypeVar("_Answer")


def lot(salt: str, name: str) -> bytes:
    """Samples are drawn in this order, which no one can choose."""
    return hashlib.sha256((salt + name).encode()).digest()


def in_parallel(
    corpus: str, jobs: Sequence[Callable[[], _Answer]], request: Request, progress: Progress
) -> list[_Answer]:
    if not jobs:
        raise FoldError(f"{request.path} gives no cases; check the folder and the manifest")
    answers = []
    pool = ProcessPoolExecutor(request.processes)
    try:
        for done, job in enumerate([pool.submit(job) for job in jobs], 1):
            answers.append(job.result())
            progress(corpus, done, len(jobs))
    finally:
        pool.shutdown(wait=len(answers) == len(jobs), cancel_futures=True)
    return answers


def chosen_peers(installed: Collection[str], request: Request) -> list[str]:
    if missing := set(request.peers) - set(installed):
        raise FoldError(f"no installed peer is called `{min(missing)}`; leave out --peer")
    return [name for name in installed if not request.peers or name in request.peers]


def _judged(judge: Judge, case: Any, tool: str) -> list[Verdict]:
    try:
        return judge(case, tool)
    except (FoldError, subprocess.TimeoutExpired) as error:
        return [Verdict(tool, "not run", case.name, detected=False, error=str(error))]


def score(
    corpus: str, cases: Sequence[Any], judge: Judge, request: Request, progress: Progress
) -> Result:
    """Each case has a `name`, and is judged for Fold and, if asked, for its peers."""
    tools = [FOLD, *(chosen_peers(installed_peers(), request) if request.compare else ())]
    jobs = [partial(_judged, judge, case, tool) for tool in tools for case in cases]
    answers = in_parallel(corpus, jobs, request, progress)
    scores = tally(corpus, [verdict for verdicts in answers for verdict in verdicts])
    return Result(scores, render_scores(scores))
