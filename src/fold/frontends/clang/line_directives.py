"""Where the `#line` directives of generated code say that its lines come from."""

import os
import re
from ctypes import byref, c_uint
from typing import Final

from fold.frontends.clang.includes import absolute, included_files
from fold.frontends.clang.library import String, api, contents_of, text_of
from fold.frontends.clang.nodes import file_position
from fold.ir.program import LineMark
from fold.model.finding import CompileUnit

_DIRECTIVE: Final = re.compile(rb"#[ \t]*(?:line[ \t]+\w|\d)[^\n]*\n")


def line_marks(parsed: int, source: CompileUnit) -> list[LineMark]:
    """Clang is asked about the line after each, so one that is switched off changes nothing."""
    marks: list[LineMark] = []
    name, line = String(), c_uint()
    for file in included_files(parsed):
        directives = list(_DIRECTIVE.finditer(contents_of(parsed, file)))
        # Finding a file's start is slow, so that is asked last.
        if directives and api.Location_isInSystemHeader(api.getLocationForOffset(parsed, file, 0)):
            continue
        for directive in directives:
            location = api.getLocationForOffset(parsed, file, directive.end())
            api.getPresumedLocation(location, byref(name), byref(line), None)
            path = os.path.normpath(absolute(source, text_of(api.getFileName(file))))
            marks.append(LineMark(path, file_position(location)[1], text_of(name), line.value))
    return marks
