"""Real bugs: each must be reported before its fix, and be gone after it."""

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


def judge(pair: Pair, tool: str) -> list[Verdict]:
    row = pair.row
    wanted = class_of(row["rule"])

    def alarms(revision: str) -> tuple[list[Alarm], str]:
        with unpacked(pair.checkout, revision) as folder:
            files = [folder / name for name in row["files"].split()]
            found = tool_named(tool)(files, flags_in(folder, row["flags"]))
            return [a for a in found if class_of(a.detector) == wanted], str(folder / row["file"])

    def touching(found: list[Alarm]) -> int:
        """A peer names no functions, so all its alarms of the class are counted."""
        return sum(
            not alarm.functions
            or any(f"::{name}".endswith(f"::{row['function']}") for name in alarm.functions)
            for alarm in found
        )

    before, file = alarms(row["parent"])
    places = [line for alarm in before for path, line in alarm.places if path == file]
    is_reported = any(abs(line - int(row["line"])) <= _NEAR for line in places)
    is_found = is_reported and touching(alarms(row["fix"])[0]) < touching(before)
    return [Verdict(tool, wanted, pair.name, is_found)]


def run(request: Request, progress: Progress) -> Result:
    cases = load(request.folder(), request.manifest)
    return score("pairs", cases, judge, request, progress)
