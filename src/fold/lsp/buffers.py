"""Places in a file as it was scanned, and where they are in the editor by now."""

import difflib
import re
from typing import Final, final

from lsprotocol.types import Position, Range
from pygls.workspace import PositionCodec

_OPERAND: Final = re.compile(r"[*&]*\w+(?:(?:\.|->|::)\w+)*|\S")


def lines_of(text: str) -> list[str]:
    """As the protocol counts them. `splitlines` would also end one at a form feed."""
    return re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))


@final
class Buffer:
    def __init__(self, uri: str, scanned: str, edited: str | None, codec: PositionCodec) -> None:
        self.uri = uri
        self.text = scanned if edited is None else edited
        self.lines = lines_of(self.text)
        self._codec = codec
        before = lines_of(scanned)
        is_same = before == self.lines or not scanned
        self._edits = (
            [] if is_same else difflib.SequenceMatcher(None, before, self.lines).get_opcodes()
        )

    def index_of(self, line: int) -> int | None:
        """From 0, for a line of the scan. None if it has been deleted."""
        index = max(line - 1, 0)
        for kind, start, end, new_start, new_end in self._edits:
            if start <= index < end:
                return None if kind == "delete" else min(new_start + index - start, new_end - 1)
        return min(index, len(self.lines) - 1)

    def position(self, index: int, characters: int) -> Position:
        return Position(index, self._codec.client_num_units(self.lines[index][:characters]))

    def range_of(self, line: int, column: int) -> Range | None:
        """Of the name that starts there."""
        index = self.index_of(line)
        if index is None:
            return None
        found = _OPERAND.search(self.lines[index], max(column - 1, 0))
        start, end = found.span() if found else (0, len(self.lines[index]))
        return Range(self.position(index, start), self.position(index, end))
