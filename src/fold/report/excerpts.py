"""The source lines that an HTML report holds. Each is kept once."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Final, final

from fold.model.finding import Extent, Location, Step
from fold.report.masking import LineReader
from fold.report.wording import position, printable

_WIDEST_LINE: Final = 400
_BEFORE, _AFTER = 120, 200  # characters around a step in a wider line
_CUT: Final = "…"

Place = dict[str, Any]


@final
class Excerpts:
    def __init__(self, read_line: LineReader, line_count: Callable[[str], int]) -> None:
        self._read_line = read_line
        self._line_count = line_count
        self._pointed: dict[tuple[str, int], list[tuple[int, Place]]] = {}
        self._whole: set[tuple[str, int]] = set()  # lines that are compared

    def _keep(self, path: str, first: int, last: int) -> list[int]:
        for line in range(first, last + 1):
            self._pointed.setdefault((path, line), [])
        return [first, last]

    def place(self, at: Location | Step, context: int, **more: str) -> Place:
        """With the range of lines to show, if there is source. `finish` adds its `offset`."""
        place: Place = {
            "path": printable(at.path),
            "position": printable(position(at)),
            "function": printable(at.function),
            "line": at.line,
            "range": None,
            **more,
        }
        if at.line and at.line <= (count := self._line_count(at.path)):
            lines = max(at.line - context, 1), min(at.line + context, count)
            place["range"] = self._keep(at.path, *lines)
            self._pointed[at.path, at.line].append((max(at.column - 1, 0), place))
        return place

    def body(self, extent: Extent) -> Place:
        path, first, last = extent.path, extent.line, extent.last_line
        is_there = 0 < first <= last <= self._line_count(path)
        self._whole.update((path, line) for line in range(first, last + 1) if is_there)
        return {
            "path": printable(path),
            "position": printable(f"{path}:{first}"),
            "function": printable(extent.function),
            "range": self._keep(path, first, last) if is_there else None,
        }

    def finish(self) -> dict[str, dict[int, str]]:
        """The text of each line, by path and number."""
        files: dict[str, dict[int, str]] = defaultdict(dict)
        for (path, line), pointed in self._pointed.items():
            text = self._read_line(path, line).rstrip()
            parts = [range(len(text))]
            if len(text) > _WIDEST_LINE and (path, line) not in self._whole:
                parts = _parts_around(sorted(index for index, _ in pointed), len(text))
            files[printable(path)][line] = _joined(text, parts, len(text))
            for index, place in pointed:
                lead = _joined(text, parts, index)
                place["offset"] = len(lead.encode("utf-16-le")) // 2  # as JavaScript counts
        return files


def _parts_around(indexes: list[int], length: int) -> list[range]:
    parts = [range(_BEFORE if indexes else _WIDEST_LINE)]
    for index in indexes:
        start = parts.pop().start if index - _BEFORE <= parts[-1].stop else index - _BEFORE
        parts.append(range(start, min(index + _AFTER, length)))
    return parts


def _joined(text: str, parts: list[range], end: int) -> str:
    """The text up to `end`, with a mark for each stretch that is left out."""
    pieces = [text[part.start : min(part.stop, end)] for part in parts if part.start <= end]
    return printable(_CUT.join(pieces) + _CUT * (parts[-1].stop < end))
