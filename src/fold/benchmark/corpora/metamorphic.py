"""Changes that keep a program's meaning must keep its findings."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Final

from fold.benchmark.corpora import Request, Result
from fold.benchmark.outcomes import FAILED, PASSED, Judged, checked, tabulate
from fold.benchmark.programs import (
    FIXED,
    Mark,
    Program,
    folder_of,
    load_programs,
    marks_of,
    mismatch,
)
from fold.benchmark.rewrites import REWRITES
from fold.benchmark.running import in_parallel
from fold.benchmark.tools import scan_whole
from fold.model.progress import Progress

_WORKERS: Final = 3


def _found_in(rewritten: dict[Path, list[str]], flags: list[str]) -> list[Mark]:
    """At the lines that they came from. The files get new names, which sort in the given order."""
    with tempfile.TemporaryDirectory() as scratch:
        origins: dict[Path, tuple[Path, list[int]]] = {}
        for number, (path, lines) in enumerate(rewritten.items()):
            copy = Path(scratch, f"unit{number:04}{path.suffix}")
            copy.write_text("\n".join(lines), encoding="utf-8")
            origins[copy] = path, [n for n, line in enumerate(lines, 1) for _ in line.split("\n")]
        folders = sorted({f"-I{path.parent}" for path in rewritten})
        found = marks_of(scan_whole(list(origins), flags + folders).findings)
    return [
        Mark(origins[it.path][0], origins[it.path][1][it.line - 1], it.detector)
        if it.path in origins
        else it
        for it in found
    ]


def _judge(program: Program, flags: list[str]) -> list[Judged]:
    name = f"{program.name}, {'fixed' if flags else 'faulty'}"
    original = program.scan(flags)
    cases = [checked(name, "as written", mismatch([] if flags else program.expected, original))]
    lines = {path: text.replace("\r\n", "\n").split("\n") for path, text in program.texts.items()}
    variants = {
        relation: {path: rewrite(text) for path, text in lines.items()}
        for relation, rewrite in REWRITES.items()
    }
    # A rewrite that finds nothing to change shows nothing, and is not counted.
    variants = {relation: files for relation, files in variants.items() if files != lines}
    if len(lines) > 1:
        variants["unit order"] = dict(reversed(lines.items()))
    return cases + [
        checked(name, relation, mismatch(original, _found_in(files, flags)))
        for relation, files in variants.items()
    ]


def _by_workers(programs: list[Program]) -> Judged:
    """All programs in one scan, so that there is work to share."""
    files = [path for program in programs for path in program.texts]
    alone, shared = (scan_whole(files, [], processes=count) for count in (1, _WORKERS))
    problem = mismatch(marks_of(alone.findings), marks_of(shared.findings))
    return checked("all", "worker count", problem or ("the reports differ" * (alone != shared)))


def run(request: Request, progress: Progress) -> Result:
    programs = load_programs(folder_of(request, "programs"))
    jobs = [partial(_judge, program, flags) for program in programs for flags in ([], [FIXED])]
    answers = in_parallel("metamorphic", jobs, request, progress)
    cases = [*(case for cases in answers for case in cases), _by_workers(programs)]
    return tabulate("metamorphic", (PASSED, FAILED), cases)
