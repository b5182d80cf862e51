"""Reads GCC's `access` attribute from the text, since Clang only warns that it does not know it."""

import re
from typing import Final

from fold.frontends.clang.library import api, text_of
from fold.frontends.clang.nodes import expansion_offset, file_position
from fold.frontends.clang.texts import Texts

_WARNING: Final = re.compile(r"unknown attribute '(?:gnu::)?_*access_*'")
# It may be written out, or be the arguments of a macro.
_ARGUMENTS: Final = re.compile(
    rb"\w+\s*\(+\s*_*(read_only|write_only|read_write)_*,\s*(\d+),\s*(\d+)"
)
_STATEMENT_END: Final = re.compile(rb"[;{}]")


def read_access_attributes(texts: Texts) -> None:
    symbols = texts.symbols
    for number in range(api.getNumDiagnostics(texts.parsed)):
        diagnostic = api.getDiagnostic(texts.parsed, number)
        is_access = _WARNING.match(text_of(api.getDiagnosticSpelling(diagnostic)))
        location = api.getDiagnosticLocation(diagnostic)
        api.disposeDiagnostic(diagnostic)
        file, at = file_position(location)[0], expansion_offset(location)
        found = _ARGUMENTS.match(texts.of_file(file), at) if is_access and file else None
        if found is None:
            continue
        for node in symbols.free_functions.values():
            start, end = sorted((at, expansion_offset(node.location)))
            is_there = file_position(node.location)[0] == file
            if is_there and not _STATEMENT_END.search(texts.of_file(file), start, end):
                index, count = int(found[2]) - 1, int(found[3]) - 1
                for pointer in symbols.types.of(node).parameters[index : index + 1]:
                    unit = max(pointer.target.size, 1) if pointer.is_pointer else 0
                    described = symbols.unit.declarations[symbols.function(node)]
                    described.buffers.append((index, count, unit, found[1] != b"read_only"))
