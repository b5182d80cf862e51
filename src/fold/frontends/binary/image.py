"""A program as it would lie in memory, whatever its container."""

import re
from collections.abc import Iterator
from typing import Final

from msgspec import Struct, field

_TEXT: Final = re.compile(rb"[\t\n\r\x1b\x20-\x7e]{4,}(?=\0)")
_LONGEST_STRING: Final = 1 << 16


class BadBinary(Exception):
    """The file cannot be analysed; the message says why."""


class Region(Struct):
    """A segment or a section. Bytes past `data` are zero."""

    name: str
    start: int
    size: int
    data: bytes
    is_writable: bool
    is_executable: bool

    def __contains__(self, address: int) -> bool:
        return self.start <= address < self.start + self.size


class Image(Struct):
    """Addresses are the file's own plus `slide`.

    Position-independent code is moved far from zero, so that no small number looks like an
    address. A Thumb function's address is odd.
    """

    path: str
    format: str
    machine: str
    word: int
    slide: int = 0
    entry: int = 0
    main: int = 0
    segments: list[Region] = field(default_factory=list)
    sections: list[Region] = field(default_factory=list)
    functions: dict[int, str] = field(default_factory=dict)  # a name may be empty
    function_ends: dict[int, int] = field(default_factory=dict)
    exported: set[int] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    imported_data: set[str] = field(default_factory=set)
    slots: dict[int, str | int] = field(default_factory=dict)  # set once, by the loader
    hooks: dict[int, str] = field(default_factory=dict)  # variables that start as an allocator
    debug_path: str = ""  # of a separate file with its symbols and DWARF
    code_pointers: set[int] = field(default_factory=set)
    global_pointer: int = 0  # what stubs of the PLT expect in their base register
    is_static: bool = False
    mitigations: dict[str, bool] = field(default_factory=dict)  # those that apply to this file
    problems: list[str] = field(default_factory=list)
    packer: str = ""

    def segment_at(self, address: int) -> Region | None:
        for segment in self.segments:
            if segment.start <= address < segment.start + segment.size:
                return segment
        return None

    def code(self) -> list[Region]:
        """Sections are more exact than segments, but a file need not have any."""
        sections = [section for section in self.sections if section.is_executable]
        return sections or [segment for segment in self.segments if segment.is_executable]

    def is_code(self, address: int) -> bool:
        return any(address in region for region in self.code())

    def read(self, address: int, size: int) -> bytes:
        segment = self.segment_at(address)
        offset = address - segment.start if segment else 0
        return segment.data[offset : offset + size] if segment else b""

    def constant(self, address: int, size: int) -> int | None:
        """The number at `address`, if the program cannot change it."""
        segment = self.segment_at(address)
        if segment is None or segment.is_writable:
            return None
        data = self.read(address, size)
        return int.from_bytes(data, "little") if len(data) == size else None

    def literal(self, address: int) -> bytes | None:
        """The read-only string at `address`, with its terminator."""
        segment = self.segment_at(address)
        if segment is None or segment.is_writable:
            return None
        offset = address - segment.start
        end = segment.data.find(0, offset, offset + _LONGEST_STRING)
        return segment.data[offset : end + 1] if end >= 0 else None

    def strings(self) -> Iterator[tuple[int, str]]:
        for region in [s for s in self.sections if not s.is_executable] or self.segments:
            for found in _TEXT.finditer(region.data):
                yield region.start + found.start(), found[0].decode()

    def name_of(self, function: int) -> str:
        if function == self.main:
            return "main"
        return self.functions.get(function) or f"sub_{function - self.slide:x}"

    def add_function(self, address: int, name: str = "", size: int = 0) -> None:
        if self.is_code(address):
            if not self.functions.get(address):
                self.functions[address] = name
            if size:
                self.function_ends.setdefault(address, address + size)
            if name == "main":
                self.main = address


def text_of(name: str | bytes) -> str:
    """LIEF gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="replace")


def enum_name(member: object) -> str:
    """LIEF gives a bare number for a member that it does not know."""
    return str(getattr(member, "name", member))


def file_bytes(content: bytes, offset: int, size: int, what: str) -> bytes:
    if size and offset + size > len(content):
        raise BadBinary(
            f"it is truncated: {what} ends at byte {offset + size:,} of {len(content):,}"
        )
    return content[offset : offset + size]
