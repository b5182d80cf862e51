"""Positive and clean cases for the detectors of quality and redundancy."""

from functools import partial

from fold.benchmark.corpora import Request, Result
from fold.benchmark.outcomes import FAILED, PASSED, Judged, checked, tabulate
from fold.benchmark.programs import FIXED, Program, folder_of, load_programs, mismatch
from fold.benchmark.running import in_parallel
from fold.model.progress import Progress


def _judge(program: Program) -> list[Judged]:
    detectors = sorted({mark.detector for mark in program.expected})
    cases = []
    for half, flags, expected in (("positive", [], program.expected), ("clean", [FIXED], [])):
        found = program.scan(flags, detectors=detectors)
        for name in detectors:
            problem = mismatch(
                [mark for mark in expected if mark.detector == name],
                [mark for mark in found if mark.detector == name],
            )
            cases.append(checked(f"{program.name}, {half}", name, problem))
    return cases


def run(request: Request, progress: Progress) -> Result:
    jobs = [partial(_judge, it) for it in load_programs(folder_of(request, "structural"))]
    answers = in_parallel("structural", jobs, request, progress)
    return tabulate("structural", (PASSED, FAILED), [case for cases in answers for case in cases])
