"""Moves findings in generated code to the files that its `#line` directives name."""

import bisect
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Final, final

from fold.ir.program import LineMark, Unit
from fold.model.finding import CompileUnit, Finding, Location, Step
from fold.system.sources import Sources, shown_path

_TOKEN: Final = re.compile(r"\w+|\S")


@final
class Origins:
    """Only a file of the project counts, and only a line that it has."""

    def __init__(
        self, units: list[Unit], commands: list[CompileUnit], project: Path, sources: Sources
    ) -> None:
        self._sources = sources
        self._project = project.resolve()
        self._folders = {command.path: command.directory for command in commands}
        self._marks: dict[str, dict[int, tuple[LineMark, str]]] = defaultdict(dict)
        for unit in units:
            for mark in unit.line_marks:
                self._marks[shown_path(mark.path)][mark.line] = mark, self._folders[unit.path]

    def relocate(self, finding: Finding) -> None:
        if not self._marks:
            return
        compiled = [Location(it.path, it.line, it.column, it.function) for it in finding.trace]
        places: list[Location | Step] = [*finding.places, *finding.trace]
        if [place for place in places if self._move(place)]:
            finding.evidence.generated = compiled

    def _move(self, place: Location | Step) -> bool:
        marks = self._marks.get(place.path, {})
        starts = sorted(marks)
        before = bisect.bisect_right(starts, place.line)
        if not before:
            return False
        mark, folder = marks[starts[before - 1]]
        path, line = self._file_of(mark, folder), mark.original_line + place.line - mark.line
        if path in ("", place.path) or not 0 < line <= self._sources.line_count(path):
            return False
        generated = self._sources.line(place.path, place.line)
        place.column = _column(generated, place.column, self._sources.line(path, line))
        place.path, place.line = path, line
        return True

    def _file_of(self, mark: LineMark, folder: str) -> str:
        """The generator ran in the build's folder, beside its output, or at the project's top."""
        for start in (folder, os.path.dirname(mark.path), self._project):
            path = os.path.join(start, mark.original)
            if os.path.isfile(path) and Path(path).resolve().is_relative_to(self._project):
                return shown_path(path)
        return ""


def _column(generated: str, column: int, original: str) -> int:
    """Of the same token, counted from the end of the line, or else of the line's first."""
    rest = _TOKEN.findall(generated[column - 1 :])
    tokens = list(_TOKEN.finditer(original))
    same = [it for it in tokens if rest and it[0] == rest[0]]
    chosen = same[-min(rest.count(rest[0]), len(same)) :] if same else tokens
    return chosen[0].start() + 1 if chosen else 1
