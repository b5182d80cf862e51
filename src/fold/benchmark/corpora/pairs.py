"""Real bugs: each must be reported before its fix, and be gone after it."""

from collections.abc import Callable
from pathlib import Path
from typing import Final, NamedTuple

from fold.benchmark.checkouts import find_checkout, flags_in, read_table, unpacked
from fold.benchmark.corpora import Request, Result
from fold.benchmark.running import score
from fold.benchmark.scores import Verdict
from fold.benchmark.tools import Alarm, tool_named
from fold.model.progress import Progress

_COLUMNS: Final = ("repo", "fix", "parent", "files", "flags", "rule", "file", "function", "line")
_SAME_CLASS: Final = {"unchecked-alloc": "null-deref", "double-free": "uaf"}
_NEAR: Final = 3  # lines


class Pair(NamedTuple):
    name: str
    checkout: Path
    row: dict[str, str]


def class_of(detector: str) -> str:
    return _SAME_CLASS.get(detector, detector)


def load(folder: Path, manifest: Path | None) -> list[Pair]:
    rows = read_table(manifest or Path(__file__).with_name("pairs.tsv"), _COLUMNS)
    return [
        Pair(
            f"{row['repo']} {row['fix'][:8]} {row['function']}",
            find_checkout(folder, row["repo"]),
            row,
        )
        for row in rows
    ]


def _touching(row: dict[str, str], alarms: list[Alarm]) -> list[Alarm]:
    """A peer names no functions, so all its alarms of the class are counted."""
    return [
        alarm
        for alarm in alarms
        if class_of(alarm.detector) == class_of(row["rule"])
        if not alarm.functions
        or any(f"::{name}".endswith(f"::{row['function']}") for name in alarm.functions)
    ]


def is_near(row: dict[str, str], file: str, alarms: list[Alarm]) -> bool:
    """Whether one of them is of the class, and near the fault in `file`."""
    wanted = class_of(row["rule"])
    places = [it for alarm in alarms if class_of(alarm.detector) == wanted for it in alarm.places]
    if any(path == file and abs(line - int(row["line"])) <= _NEAR for path, line in places):
        return True
    # A leak has many exits. A peer's is taken to be in the function if it is in the file.
    return wanted == "leak" and any(
        path == file for it in _touching(row, alarms) for path, _ in it.places
    )


def is_found(
    row: dict[str, str], file: str, before: list[Alarm], after: Callable[[], list[Alarm]]
) -> bool:
    """Whether an alarm is near the fault, and the fix leaves fewer."""
    return is_near(row, file, before) and len(_touching(row, after())) < len(_touching(row, before))


def judge(pair: Pair, tool: str) -> list[Verdict]:
    row = pair.row

    def alarms(revision: str) -> tuple[str, list[Alarm]]:
        with unpacked(pair.checkout, revision) as folder:
            files = [folder / name for name in row["files"].split()]
            return str(folder / row["file"]), tool_named(tool)(
                files, flags_in(folder, row["flags"])
            )

    found = is_found(row, *alarms(row["parent"]), lambda: alarms(row["fix"])[1])
    return [Verdict(tool, class_of(row["rule"]), pair.name, found)]


def run(request: Request, progress: Progress) -> Result:
    cases = load(request.folder(), request.manifest)
    return score("pairs", cases, judge, request, progress)
