"""Faults planted in real functions by seeded mutation.

Sites are chosen from the text of the compiled lines, by rules that make a real fault likely.
Every mutant that is drawn counts, also one that happens to be harmless.
"""

import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final, NamedTuple

from fold.benchmark.checkouts import find_checkout, flags_in, read_table, unpacked
from fold.benchmark.corpora import Request, Result
from fold.benchmark.corpora.pairs import class_of
from fold.benchmark.running import lot, score
from fold.benchmark.scores import Verdict
from fold.benchmark.tools import tool_named
from fold.model.errors import FoldError
from fold.model.progress import Progress

SAMPLE_SIZE: Final = 10
_COLUMNS: Final = ("repo", "revision", "files", "leave_out", "flags")
_NOT_CODE: Final = re.compile(
    r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|^[ \t]*#(?:\\\n|[^\n])*', re.S | re.M
)
_BODY: Final = re.compile(r"\)\s*(?:const\s*)?\{.*?^\}", re.S | re.M)
_LINE_MARKER: Final = re.compile(r'# (\d+) "(.*)"')
_LVALUE: Final = r"\w+(?:(?:->|\.)\w+)*"
_ALLOCATION: Final = rf"({_LVALUE})\s*=\s*(?:\([^()]*\)\s*)?[\w.>-]*(?i:alloc|strdup)\w*\s*\([^;]*;"
_RELEASE: Final = (
    rf"^[ \t]*[\w.>-]*(?:free|FREE|FREEMEM|deallocate)\s*\(\s*({_LVALUE})\s*(?:,[^;]*)?\);"
)

Edit = tuple[int, int, str]  # the range to replace, and with what


class Mutant(NamedTuple):
    name: str
    kind: str
    checkout: Path
    project: dict[str, str]
    file: str
    edit: Edit
    lines: tuple[int, int]  # of the function


def _dropped_checks(body: str, _everything: str) -> Iterator[Edit]:
    for match in re.finditer(rf"{_ALLOCATION}\s*if\s*\((!\s*\1|\1\s*==\s*\w*NULL)\)", body):
        yield match.start(2), match.end(2), "0"


def _dropped_releases(body: str, _everything: str) -> Iterator[Edit]:
    for match in re.finditer(_RELEASE, body, re.M):
        if match[1] in re.findall(_ALLOCATION, body[: match.start()]):
            yield match.start(), match.end(), ";"


def _repeated_releases(body: str, _everything: str) -> Iterator[Edit]:
    for match in re.finditer(_RELEASE, body, re.M):
        yield match.start(), match.end(), f"{{ {match[0]} {match[0]} }}"


def _loose_bounds(body: str, everything: str) -> Iterator[Edit]:
    """Loops over an array that is declared with the very bound of the loop."""
    for match in re.finditer(r"for\s*\([^;]*;\s*(\w+)\s*(<)\s*(\w+)\s*;[^)]*\)([^;]*;)", body):
        arrays = re.findall(rf"(\w+)\[{match[1]}\]", match[4])
        if any(
            re.search(rf"[\w*]\s*\b{name}\s*\[{match[3]}\]\s*[;=]", everything) for name in arrays
        ):
            yield match.start(2), match.end(2), "<="


def _dropped_initializers(body: str, _everything: str) -> Iterator[Edit]:
    """Variables whose next mention reads them."""
    for match in re.finditer(
        r"^[ \t]*(?!static|const|return|else)\w[\w ]*[ *]+(\w+)(\s*=\s*(?:0|1|NULL));", body, re.M
    ):
        following = re.search(rf"(&?)(?<![\w.>]){match[1]}\b(\s*=[^=])?", body[match.end() :])
        if following and not following[1] and not following[2]:
            yield match.start(2), match.end(2), ""


_KINDS: Final[dict[str, tuple[Callable[[str, str], Iterator[Edit]], str]]] = {
    "dropped check": (_dropped_checks, "null-deref"),
    "dropped free": (_dropped_releases, "leak"),
    "repeated free": (_repeated_releases, "uaf"),
    "bound off by one": (_loose_bounds, "oob"),
    "dropped initialization": (_dropped_initializers, "uninit"),
}


def _files(folder: Path, project: dict[str, str]) -> list[Path]:
    found = [path for pattern in project["files"].split() for path in sorted(folder.glob(pattern))]
    return [path for path in found if path.name not in project["leave_out"].split()]


def _code(path: Path) -> str:
    """Comments, strings and directives are blanked, so that offsets stay."""
    return _NOT_CODE.sub(lambda m: re.sub(r"[^\n]", " ", m[0]), path.read_bytes().decode("latin-1"))


def _compiled_lines(path: Path, flags: list[str]) -> set[int]:
    """A change under an inactive `#if` is no fault."""
    try:
        output = subprocess.run(["cc", "-E", *flags, path], capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise FoldError(
            f"`cc -E` fails on {path.name}; install a compiler and its headers"
        ) from error
    compiled: set[int] = set()
    is_here, line = False, 0
    for text in output.decode("latin-1").split("\n"):
        marker = _LINE_MARKER.match(text)
        if marker:
            is_here, line = marker[2] == str(path), int(marker[1]) - 1
        elif is_here and text.strip():
            compiled.add(line)
        line += 1
    return compiled


def _mutants_of(checkout: Path, project: dict[str, str]) -> Iterator[Mutant]:
    with unpacked(checkout, project["revision"]) as folder:
        files = _files(folder, project)
        everything = "".join(map(_code, [*files, *sorted(files[0].parent.glob("*.h"))]))
        for path in files:
            code, file = _code(path), path.relative_to(folder).as_posix()
            compiled = _compiled_lines(path, flags_in(folder, project["flags"]))
            for body in _BODY.finditer(code):
                lines = code.count("\n", 0, body.start()) + 1, code.count("\n", 0, body.end()) + 1
                for kind, (sites, _) in _KINDS.items():
                    for start, end, text in sites(body[0], everything):
                        edit = body.start() + start, body.start() + end, text
                        line = code.count("\n", 0, edit[1]) + 1
                        name = f"{kind} at {project['repo']} {file}:{line}"
                        if line in compiled:
                            yield Mutant(name, kind, checkout, project, file, edit, lines)


def sample(folder: Path, manifest: Path | None, salt: str, size: int) -> list[Mutant]:
    """`size` of each kind. Where a kind has too few sites, the others make up the number."""
    projects = read_table(manifest or Path(__file__).with_name("projects.tsv"), _COLUMNS)
    found = [m for p in projects for m in _mutants_of(find_checkout(folder, p["repo"]), p)]
    found.sort(key=lambda mutant: lot(salt, mutant.name))
    drawn: Counter[str] = Counter()
    ranked = []
    for mutant in found:
        drawn[mutant.kind] += 1
        ranked.append((drawn[mutant.kind], mutant.name, mutant))
    chosen = [
        mutant for _, _, mutant in sorted(ranked, key=lambda entry: entry[:2])[: size * len(_KINDS)]
    ]
    return sorted(chosen, key=lambda mutant: mutant.name)


def judge(mutant: Mutant, tool: str) -> list[Verdict]:
    """Found if more alarms of its class touch the function than before the mutation."""
    project = mutant.project
    with unpacked(mutant.checkout, project["revision"]) as folder:
        path = folder / mutant.file
        first, last = mutant.lines

        def count() -> int:
            alarms = tool_named(tool)(_files(folder, project), flags_in(folder, project["flags"]))
            return sum(
                class_of(alarm.detector) == _KINDS[mutant.kind][1]
                and any(file == str(path) and first <= line <= last for file, line in alarm.places)
                for alarm in alarms
            )

        original = path.read_bytes()
        start, end, text = mutant.edit
        path.write_bytes(original[:start] + text.encode("latin-1") + original[end:])
        after = count()
        path.write_bytes(original)
        return [Verdict(tool, mutant.kind, mutant.name, after > 0 and after > count())]


def run(request: Request, progress: Progress) -> Result:
    size = request.per_class or SAMPLE_SIZE
    cases = sample(request.folder(), request.manifest, request.salt, size)
    return score("mutants", cases, judge, request, progress)
