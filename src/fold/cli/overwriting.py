"""Refuses, before any work, an output that would take the place of one of the user's files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from fold.frontends.binary.magic import is_compiled_file
from fold.model.errors import FoldError
from fold.model.paths import C_FAMILY_SUFFIXES, DIALECTS, suffix_of
from fold.model.text import words
from fold.system.git import git_names
from fold.system.sources import read_bytes

_CODE: Final = {
    *C_FAMILY_SUFFIXES,
    *DIALECTS,
    *words(".rs .py .pyi .js .jsx .mjs .cjs .ts .tsx .mts .cts .toml .lock .yml .yaml .sh .cmake"),
}
_PROJECT_FILES: Final = words("compile_commands.json package.json CMakeLists.txt Makefile")
# Keys that only baselines, manifests, gold files and compilation databases have.
_INPUT: Final = re.compile(
    rb'"(?:disposition|unit_set_fingerprint|corpus|expected|directory"[^{}]*"file)"\s*:'
)
_OUTPUT: Final = re.compile(
    rb'"(?:coverage|wall_seconds|runs|check_name|gadgets|endings|score)"\s*:|\A\[\]\s*\Z'
    rb"|\A## Fold(?: review: .*)?\r?$|<title>Fold: |\ARisk: \w+ \(\d+/100\)|gadgets? at depth \d"
    rb"|^(?:fold: )?(?:(?:No|[\d,]+) findings? (?:\(.*\) )?in \d|No findings, )"
    rb"|^(?:fold: )?Nothing was analysed\.",
    re.MULTILINE,
)


def check_place(path: Path) -> None:
    if path.is_dir() or not path.absolute().parent.is_dir():
        raise FoldError(f"cannot write {path}; name a file in a folder that exists")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None] = ()) -> None:
    taken = {os.path.realpath(path): "read by this command" for path in inputs if path}
    for path in filter(None, outputs):
        check_place(path)
        real = os.path.realpath(path)
        if os.path.exists(real) and not os.path.isfile(real):
            continue  # a device or a pipe
        if what := taken.get(real) or _what_it_holds(Path(real)):
            raise FoldError(f"{path} is {what}, and would be overwritten; name another file")
        taken[real] = "another output too"


def _what_it_holds(path: Path) -> str:
    """Empty if nothing would be lost."""
    if not path.is_file():
        return ""
    if suffix_of(path) in _CODE or path.name in _PROJECT_FILES:
        return "a source file"
    if is_compiled_file(path):
        return "a program"
    data = read_bytes(str(path)).replace(b"\0", b"")  # as in UTF-16
    if data.lstrip(b"\xef\xbb\xbf\xff\xfe \r\n")[:1] in (b"{", b"[") and _INPUT.search(data):
        return "" if b'"coverage"' in data else "one of Fold's inputs"
    is_report = not data or _OUTPUT.search(data)
    is_tracked = not is_report and git_names(
        path.parent, "ls-files", "-z", "--", f":(literal){path.name}"
    )
    return "a file that git tracks, and no report" if is_tracked else ""
