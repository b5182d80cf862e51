"""Has libclang parse a unit, with the flags that it understands."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.frontends.clang import diagnostics
from fold.frontends.clang.library import ERROR_SEVERITY, UnsavedFile, api, resource_folder, text_of
from fold.frontends.clang.modules import without_exports
from fold.frontends.clang.nodes import Node, file_position
from fold.frontends.clang.refusals import UnknownTargetError, Usable, sort_out
from fold.frontends.clang.toolchain import implied_flags
from fold.model.finding import CompileUnit
from fold.model.paths import CXX_HEADER_SUFFIXES, CXX_SUFFIXES, suffix_of

_WARNINGS: Final = ("unused-function", "unneeded-internal-declaration")  # the second: recursion
UNUSED_WARNINGS: Final = [f"-W{name}" for name in _WARNINGS]

_KEEP_GOING: Final = 0x200
_CXX_SUFFIXES: Final = CXX_SUFFIXES | CXX_HEADER_SUFFIXES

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
        parsed, _ = parse_unit(index, without_refused_flags(source).source)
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


def without_refused_flags(source: CompileUnit) -> Usable:
    try:
        return sort_out(source, is_cxx(source), accepts)
    except UnknownTargetError as error:
        raise ExtractionError(str(error)) from error


def accepts(flags: list[str], cxx: bool, text: bytes = b"\n", gcc_version: str = "") -> bool:
    path = os.path.abspath("empty.cpp" if cxx else "empty.c")
    empty = CompileUnit(path, os.getcwd(), gcc_version=gcc_version)
    with new_index() as index:
        parsed = parse(index, empty, flags, text=text)
        if parsed is None:
            return False
        errors = errors_of(parsed)
        api.disposeTranslationUnit(parsed)
        return not errors


def parse_unit(index: int, source: CompileUnit) -> tuple[int, list[Diagnostic]]:
    """As the build's GCC, unless its version turns on code that Clang cannot read."""
    attempts: list[tuple[int, list[Diagnostic]]] = []
    for version in dict.fromkeys((source.gcc_version, "")):
        parsed = parse(index, replace(source, gcc_version=version), list(source.arguments))
        if parsed is not None:
            attempts.append((parsed, errors_of(parsed)))
            if not attempts[-1][1]:
                break
    if not attempts:
        raise ExtractionError("libclang could not parse it, or crashed on it")
    attempts.sort(key=lambda attempt: len(attempt[1]))
    for worse, _ in attempts[1:]:
        api.disposeTranslationUnit(worse)
    return attempts[0]


def parse(
    index: int, source: CompileUnit, flags: list[str], options: int = 0, text: bytes | None = None
) -> int | None:
    """`text` stands in for the file."""
    resources = resource_folder()
    arguments = [
        *(("-resource-dir", str(resources)) if resources else ()),
        f"-working-directory={source.directory}",
        *(["-xc++"] if is_cxx(source) else []),  # Clang knows fewer suffixes than Fold does
        *implied_flags(source),
        *(flag for flag in flags if flag != "-w"),
        # Asserts are assumptions, so they must be there; fortified headers hide plain calls.
        # Apple's are fortified unless told not to be.
        *("-UNDEBUG", "-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=0", "-O0"),
        *("-Wno-everything", "-ferror-limit=0"),
        *UNUSED_WARNINGS,
        *diagnostics.FLAGS,
        *(f"-Wno-error={name}" for name in _WARNINGS),
    ]
    encoded = (ctypes.c_char_p * len(arguments))(*map(os.fsencode, arguments))
    if text is None and is_cxx(source):
        text = without_exports(Path(source.path).read_bytes())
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
        if api.getDiagnosticSeverity(diagnostic) >= ERROR_SEVERITY:
            file, line, _ = file_position(api.getDiagnosticLocation(diagnostic))
            errors.append((file, line, text_of(api.getDiagnosticSpelling(diagnostic))))
        api.disposeDiagnostic(diagnostic)
    return errors
