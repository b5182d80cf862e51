"""The small programs of the guards. Each is a file or a folder, and says what to expect of it.

`// expect: DETECTOR` marks the only lines that may be reported. With `-DFIXED` none may be.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Final, NamedTuple

from fold.benchmark.corpora import Request
from fold.benchmark.tools import scan_whole
from fold.model.errors import FoldError
from fold.model.finding import Finding
from fold.model.paths import SOURCE_SUFFIXES
from fold.model.text import decode_text

FIXED: Final = "-DFIXED"
_PACKAGED: Final = Path(__file__).with_name("cases")
_EXPECTATION: Final = re.compile(r"// expect: (\S+)")


class Mark(NamedTuple):
    path: Path
    line: int
    detector: str

    def __str__(self) -> str:
        return f"{self.detector} at {self.path.name}:{self.line}"


class Program(NamedTuple):
    name: str
    texts: dict[Path, str]

    @property
    def expected(self) -> list[Mark]:
        return [
            Mark(path, number, detector)
            for path, text in self.texts.items()
            for number, line in enumerate(text.split("\n"), 1)
            for detector in _EXPECTATION.findall(line)
        ]

    @property
    def detector(self) -> str:
        return self.expected[0].detector

    def setting(self, name: str) -> list[str]:
        """The words of the comment `// NAME: …`."""
        found = re.search(rf"^// {name}:(.*)", "\n".join(self.texts.values()), re.MULTILINE)
        return found[1].split() if found else []

    def scan(self, flags: Sequence[str] = (), **options: Any) -> list[Mark]:
        return marks_of(scan_whole(list(self.texts), list(flags), **options).findings)

    def misjudged(self) -> tuple[str, str]:
        """How Fold errs on the faulty half, and on the fixed one."""
        return mismatch(self.expected, self.scan()), mismatch([], self.scan([FIXED]))


def marks_of(findings: Iterable[Finding]) -> list[Mark]:
    return [
        Mark(Path(os.path.abspath(found.location.path)), found.location.line, found.detector)
        for found in findings
    ]


def mismatch(expected: list[Mark], found: list[Mark]) -> str:
    extra, problems = list(found), []
    for mark in expected:
        if mark in extra:
            extra.remove(mark)
        else:
            problems.append(f"no {mark}")
    return ", ".join([*problems, *(f"unexpected {mark}" for mark in extra)])


def folder_of(request: Request, packaged: str) -> Path:
    return (request.folder() if request.path else _PACKAGED / packaged).absolute()


def load_programs(folder: Path) -> list[Program]:
    programs = []
    for entry in sorted(folder.iterdir()):
        files = sorted(entry.iterdir()) if entry.is_dir() else [entry]
        texts = {f: decode_text(f.read_bytes()) for f in files if f.suffix in SOURCE_SUFFIXES}
        if texts:
            programs.append(Program(entry.stem, texts))
            if not programs[-1].expected:
                raise FoldError(f"{entry} expects nothing; mark a line with `// expect: DETECTOR`")
    if not programs:
        raise FoldError(f"{folder} holds no C or C++ program; leave the path out for Fold's own")
    return programs
