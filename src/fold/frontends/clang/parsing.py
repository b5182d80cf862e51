"""Has libclang parse a unit, with the flags that it understands."""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from fold.frontends.clang.library import UnsavedFile, api, resource_folder, text_of
from fold.frontends.clang.modules import without_exports
from fold.frontends.clang.nodes import Node, file_position
from fold.model.finding import CompileUnit
from fold.model.paths import CXX_HEADER_SUFFIXES, CXX_SUFFIXES, suffix_of

_WARNINGS: Final = ("unused-function", "unneeded-internal-declaration")  # the second: recursion
UNUSED_WARNINGS: Final = [f"-W{name}" for name in _WARNINGS]

_KEEP_GOING: Final = 0x200
_ERROR: Final = 3
_CXX_SUFFIXES: Final = CXX_SUFFIXES | CXX_HEADER_SUFFIXES
_REJECTED_FLAG: Final = re.compile(
    r"(?:unknown argument|unsupported option|unknown target|invalid value|unsupported argument"
    r"|invalid argument|unknown FP unit|option)[^']*'([^']+)'"
)

Diagnostic = tuple[int, int, str]  # file handle, line, message


class ExtractionError(Exception):
    """The unit could not be parsed at all."""


def is_cxx(unit: CompileUnit) -> bool:
    language = ""
    for flag, following in zip(unit.arguments, (*unit.arguments[1:], ""), strict=False):
        if flag.startswith("-x"):
            language = flag[2:] or following
    return "++" in language if language else suffix_of(unit.path) in _CXX_SUFFIXES


@contextmanager
def syntax_tree(source: CompileUnit) -> Iterator[Node]:
    """For questions that the IR does not answer."""
    with new_index() as index:
        parsed, _ = parse_dropping_bad_flags(index, source)
        try:
            yield Node(api.getTranslationUnitCursor(parsed))
        finally:
            api.disposeTranslationUnit(parsed)


@contextmanager
def new_index() -> Iterator[int]:
    index = api.createIndex(1, 0)  # no declaration of a precompiled header is ever visited
    try:
        yield index
    finally:
        api.disposeIndex(index)


def parse_dropping_bad_flags(index: int, source: CompileUnit) -> tuple[int, list[Diagnostic]]:
    """Flags meant for another compiler are found by Clang's own complaints about them."""
    flags = list(source.arguments)
    while True:
        parsed = parse(index, source, flags)
        if parsed is None:
            harmless = [flag for flag in flags if not flag.startswith(("-m", "-f", "-std", "--"))]
            if harmless == flags:
                raise ExtractionError("libclang could not parse it, or crashed on it")
            flags = harmless
            continue
        errors = errors_of(parsed)
        named = [m[1] for file, _, text in errors if not file and (m := _REJECTED_FLAG.match(text))]
        kept = [
            flag
            for flag in flags
            if not any(flag == name or flag.endswith(f"={name}") for name in named)
        ]
        if kept == flags:
            standards = [f for f in source.arguments if f.startswith("-std=") and f not in flags]
            return parsed, errors + [(0, 0, f"Clang does not know {flag}") for flag in standards]
        api.disposeTranslationUnit(parsed)
        flags = kept


def parse(index: int, source: CompileUnit, flags: list[str], options: int = 0) -> int | None:
    resources = resource_folder()
    arguments = [
        *(("-resource-dir", str(resources)) if resources else ()),
        f"-working-directory={source.directory}",
        *(["-xc++"] if is_cxx(source) else []),  # Clang knows fewer suffixes than Fold does
        *(flag for flag in flags if flag != "-w"),
        # Asserts are assumptions, so they must be there; fortified headers hide plain calls.
        *("-UNDEBUG", "-U_FORTIFY_SOURCE", "-O0", "-Wno-everything", "-ferror-limit=0"),
        *UNUSED_WARNINGS,
        *(f"-Wno-error={name}" for name in _WARNINGS),
    ]
    encoded = (ctypes.c_char_p * len(arguments))(*map(os.fsencode, arguments))
    text = without_exports(Path(source.path).read_bytes()) if is_cxx(source) else None
    unsaved = UnsavedFile(os.fsencode(source.path), text, len(text)) if text else None
    parsed = ctypes.c_void_p()
    status = api.parseTranslationUnit2(
        index,
        os.fsencode(source.path),
        encoded,
        len(arguments),
        unsaved and ctypes.byref(unsaved),
        int(unsaved is not None),
        _KEEP_GOING | options,
        ctypes.byref(parsed),
    )
    return None if status else parsed.value


def errors_of(parsed: int) -> list[Diagnostic]:
    errors = []
    for number in range(api.getNumDiagnostics(parsed)):
        diagnostic = api.getDiagnostic(parsed, number)
        if api.getDiagnosticSeverity(diagnostic) >= _ERROR:
            file, line, _ = file_position(api.getDiagnosticLocation(diagnostic))
            errors.append((file, line, text_of(api.getDiagnosticSpelling(diagnostic))))
        api.disposeDiagnostic(diagnostic)
    return errors
