"""NIST's Juliet suite for C and C++: each case has a faulty and a correct half."""

import re
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Final, NamedTuple

from fold.benchmark.corpora import Request, Result
from fold.benchmark.running import lot, score
from fold.benchmark.scores import Verdict
from fold.benchmark.tools import FOLD, Alarm, run_fold, tool_named
from fold.model.errors import FoldError
from fold.model.progress import Progress

SAMPLE_SIZE: Final = 25
_STRICT: Final = frozenset({"wraparound", "float-div-by-zero"})
_DETECTORS: Final = {
    **dict.fromkeys((121, 122, 124, 126, 127), ("oob",)),
    **dict.fromkeys((78, 134), ("taint-sink",)),
    **dict.fromkeys((190, 191), ("overflow", "wraparound")),
    **dict.fromkeys((590, 762), ("bad-free",)),
    369: ("div-by-zero", "float-div-by-zero"),
    401: ("leak",),
    415: ("double-free",),
    416: ("uaf",),
    457: ("uninit",),
    476: ("null-deref",),
    690: ("unchecked-alloc", "null-deref"),
}
_FILE: Final = re.compile(r"(CWE(\d+)_.*?_\d\d)(?:[a-z]|_[A-Za-z]\w*)?\.(?:c|cpp)")
_DIRECTIVE: Final = re.compile(r"^\s*#\s*(if|endif|include\s*<windows\.h>)", re.MULTILINE)


class Case(NamedTuple):
    name: str
    cwe: int
    files: list[Path]
    support: Path


def sample(checkout: Path, salt: str, size: int) -> list[Case]:
    """Of each class, the cases with the smallest SHA-256 of salt plus name."""
    files: dict[tuple[int, str], list[Path]] = defaultdict(list)
    for path in sorted(checkout.glob("testcases/**/CWE*")):
        match = _FILE.fullmatch(path.name)
        if match and int(match[2]) in _DETECTORS and not re.search("w32|wchar_t", match[1]):
            files[int(match[2]), match[1]].append(path.absolute())
    support = checkout.absolute() / "testcasesupport"
    if not files or not (support / "io.c").is_file():
        raise FoldError(f"{checkout} is no Juliet checkout; it needs testcases and testcasesupport")
    chosen: dict[int, list[Case]] = defaultdict(list)
    for cwe, name in sorted(files, key=lambda key: lot(salt, key[1])):
        if len(chosen[cwe]) < size and not any(map(_needs_windows, files[cwe, name])):
            chosen[cwe].append(Case(name, cwe, files[cwe, name], support))
    return [case for cwe in sorted(chosen) for case in sorted(chosen[cwe])]


def _needs_windows(path: Path) -> bool:
    depth = 0
    for directive in _DIRECTIVE.findall(path.read_text(errors="replace")):
        depth += (directive == "if") - (directive == "endif")
        if directive.startswith("include") and not depth:
            return True
    return False


def judge(case: Case, tool: str) -> list[Verdict]:
    """On a copy. In the checkout, each scan would search all its files for missing headers."""
    with tempfile.TemporaryDirectory() as scratch:
        return _judge(_copied(case, Path(scratch)), tool)


def _copied(case: Case, root: Path) -> Case:
    folder = root / case.files[0].parent.relative_to(case.support.parent)
    folder.mkdir(parents=True)
    for path in (*case.files, *case.files[0].parent.glob(f"{case.name}*.h")):
        shutil.copy(path, folder)
    support = shutil.copytree(case.support, root / case.support.name)
    return case._replace(files=[folder / it.name for it in case.files], support=support)


def _judge(case: Case, tool: str) -> list[Verdict]:
    def alarms(half: str) -> list[Alarm]:
        files, flags = [*case.files, case.support / "io.c"], [f"-I{case.support}", half]
        found = (
            run_fold(files, flags, ("security", "strict"))
            if tool == FOLD
            else tool_named(tool)(files, flags)
        )
        return [alarm for alarm in found if alarm.detector in _DETECTORS[case.cwe]]

    halves, group = (alarms("-DOMITGOOD"), alarms("-DOMITBAD")), f"CWE-{case.cwe}"
    verdicts = [Verdict(tool, group, case.name, bool(halves[0]), bool(halves[1]))]
    if tool == FOLD:
        bad, good = (any(alarm.detector not in _STRICT for alarm in half) for half in halves)
        verdicts.append(Verdict(f"{FOLD}, security only", group, case.name, bad, good))
    return verdicts


def run(request: Request, progress: Progress) -> Result:
    cases = sample(request.folder(), request.salt, request.per_class or SAMPLE_SIZE)
    return score("juliet", cases, judge, request, progress)
