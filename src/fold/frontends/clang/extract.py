"""Parses one translation unit and lowers it to IR."""

import ctypes
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.functions import lower_function, make_special_member
from fold.frontends.clang.library import api, resource_folder, text_of
from fold.frontends.clang.nodes import Node, file_position
from fold.frontends.clang.static_data import lower_global
from fold.frontends.clang.symbols import Symbols, is_internal, is_template_member
from fold.frontends.clang.syntax import read_functions
from fold.frontends.clang.texts import Texts
from fold.frontends.clang.types import TypeTable
from fold.frontends.clang.unused import WARNING_FLAGS, sealed_functions, unused_functions
from fold.ir.program import Function, Unit
from fold.model.finding import CompileUnit
from fold.model.profile import Profile

_KEEP_GOING: Final = 0x200
_ERROR: Final = 3
_DEPENDENT_TYPE: Final = 26
_CONTAINERS: Final = kinds.RECORDS | {
    kinds.NAMESPACE,
    kinds.LINKAGE_SPEC,
    kinds.UNEXPOSED_DECL,
    kinds.FRIEND,
    kinds.CLASS_TEMPLATE,
    kinds.PARTIAL_SPECIALIZATION,
}
_DEFINITIONS: Final = kinds.FUNCTIONS | {kinds.VARIABLE, kinds.FUNCTION_TEMPLATE}
_CXX_SUFFIXES: Final = frozenset(
    {".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CPP", ".hpp", ".hh", ".hxx", ".h++", ".ipp"}
)
_MISSING_HEADER: Final = re.compile(r"'(.+)' file not found")
_REJECTED_FLAG: Final = re.compile(
    r"(?:unknown argument|unsupported option|unknown target|invalid value|unsupported argument"
    r"|invalid argument|unknown FP unit|option)[^']*'([^']+)'"
)
_MOST_PROBLEMS: Final = 5


class ExtractionError(Exception):
    """The unit could not be parsed at all."""


def is_cxx(unit: CompileUnit) -> bool:
    language = ""
    for flag, following in zip(unit.arguments, (*unit.arguments[1:], ""), strict=False):
        if flag.startswith("-x"):
            language = flag[2:] or following
    return "++" in language if language else os.path.splitext(unit.path)[1] in _CXX_SUFFIXES


def extract(
    source: CompileUnit,
    is_foreign: Callable[[str], bool],
    profile: Profile,
    with_syntax: bool = False,
) -> Unit:
    """`is_foreign` tells the headers whose bodies are not the project's to analyse."""
    if is_cxx(source) and not api.supports_cxx:
        raise ExtractionError("this libclang is too old for C++; unset FOLD_LIBCLANG")
    index = api.createIndex(0, 0)
    try:
        with profile.phase("parse"):
            parsed, errors = _parse_dropping_bad_flags(index, source)
        try:
            with profile.phase("lower"):
                symbols, written = _lower(parsed, errors, source, is_foreign, with_syntax)
            if with_syntax:
                with profile.phase("fingerprints"):
                    _read_syntax(parsed, symbols, written, errors, source)
            return symbols.unit
        finally:
            api.disposeTranslationUnit(parsed)
    finally:
        api.disposeIndex(index)


@contextmanager
def syntax_tree(source: CompileUnit) -> Iterator[Node]:
    """For questions that the IR does not answer."""
    index = api.createIndex(0, 0)
    try:
        parsed, _ = _parse_dropping_bad_flags(index, source)
        try:
            yield Node(api.getTranslationUnitCursor(parsed))
        finally:
            api.disposeTranslationUnit(parsed)
    finally:
        api.disposeIndex(index)


Diagnostic = tuple[int, int, str]  # file handle, line, message


def _parse_dropping_bad_flags(index: int, source: CompileUnit) -> tuple[int, list[Diagnostic]]:
    """Flags meant for another compiler are found by Clang's own complaints about them."""
    flags = list(source.arguments)
    while True:
        parsed = _parse(index, source, flags)
        if parsed is None:
            harmless = [flag for flag in flags if not flag.startswith(("-m", "-f", "-std", "--"))]
            if harmless == flags:
                raise ExtractionError("libclang could not parse it, or crashed on it")
            flags = harmless
            continue
        errors = _errors(parsed)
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


def _parse(index: int, source: CompileUnit, flags: list[str]) -> int | None:
    resources = resource_folder()
    arguments = [
        *(("-resource-dir", str(resources)) if resources else ()),
        f"-working-directory={source.directory}",
        *(flag for flag in flags if flag != "-w"),
        # Asserts are assumptions, so they must be there; fortified headers hide plain calls.
        *("-UNDEBUG", "-U_FORTIFY_SOURCE", "-O0", "-Wno-everything", "-ferror-limit=0"),
        *WARNING_FLAGS,
    ]
    encoded = (ctypes.c_char_p * len(arguments))(*map(os.fsencode, arguments))
    parsed = ctypes.c_void_p()
    status = api.parseTranslationUnit2(
        index,
        os.fsencode(source.path),
        encoded,
        len(arguments),
        None,
        0,
        _KEEP_GOING,
        ctypes.byref(parsed),
    )
    return None if status else parsed.value


def _errors(parsed: int) -> list[Diagnostic]:
    errors = []
    for number in range(api.getNumDiagnostics(parsed)):
        diagnostic = api.getDiagnostic(parsed, number)
        if api.getDiagnosticSeverity(diagnostic) >= _ERROR:
            file, line, _ = file_position(api.getDiagnosticLocation(diagnostic))
            errors.append((file, line, text_of(api.getDiagnosticSpelling(diagnostic))))
        api.disposeDiagnostic(diagnostic)
    return errors


def _lower(
    parsed: int,
    errors: list[Diagnostic],
    source: CompileUnit,
    is_foreign: Callable[[str], bool],
    with_syntax: bool,
) -> tuple[Symbols, list[Node]]:
    """With the functions that the project's files define, templates among them."""
    target = api.getTranslationUnitTargetInfo(parsed)
    type_table = TypeTable(api.TargetInfo_getPointerWidth(target))
    on_windows = "windows" in text_of(api.TargetInfo_getTriple(target))
    api.TargetInfo_dispose(target)
    unit = Unit(source.path, source.target, type_table.pointer, 2 if on_windows else 4)

    def absolute(path: str) -> str:
        return os.path.normpath(os.path.join(source.directory, path))

    symbols = Symbols(
        unit, type_table, is_cxx(source), lambda path: is_foreign(absolute(path)), with_syntax
    )
    _record_errors(symbols, errors)
    written = []
    for node in _project_declarations(symbols, Node(api.getTranslationUnitCursor(parsed))):
        if node.kind != kinds.VARIABLE and api.isCursorDefinition(node.cursor):
            written.append(node)
            symbols.definitions[node.identity] = node
        if node.kind == kinds.FUNCTION:
            symbols.free_functions[node.spelling] = node
        if symbols.is_cxx and (node.kind == kinds.FUNCTION_TEMPLATE or is_template_member(node)):
            continue
        if node.kind == kinds.VARIABLE:
            if not is_internal(node) or (symbols.is_cxx and node.initializer is not None):
                symbols.variable(node)
        elif api.isCursorDefinition(node.cursor):
            symbols.function(node)
    for function in _lower_queued(symbols, errors):
        function.path = absolute(function.path)
        unit.functions.append(function)
    return symbols, written


def _read_syntax(
    parsed: int,
    symbols: Symbols,
    written: list[Node],
    errors: list[Diagnostic],
    source: CompileUnit,
) -> None:
    texts = Texts(parsed, symbols, source.directory)
    read_functions(texts, [node for node in written if not (errors and _is_damaged(node, errors))])
    symbols.unit.syntax.unused = unused_functions(texts, source.path)
    symbols.unit.syntax.sealed = sealed_functions(texts, written, source.path)


def _record_errors(symbols: Symbols, errors: list[Diagnostic]) -> None:
    unit = symbols.unit
    missing = [found[1] for _, _, text in errors if (found := _MISSING_HEADER.match(text))]
    unit.missing_headers = list(dict.fromkeys(missing))
    unit.problems = [f"missing header {name}" for name in unit.missing_headers]
    if not missing:
        unit.problems = [
            f"{os.path.basename(symbols.path_of(file))}:{line}: {text}" if file else text
            for file, line, text in errors[:_MOST_PROBLEMS]
        ]


def _project_declarations(symbols: Symbols, parent: Node) -> Iterator[Node]:
    for node in parent.children:
        wanted = node.kind in _DEFINITIONS
        if (wanted or node.kind in _CONTAINERS) and symbols.is_project_code(node):
            if wanted:
                yield node
            elif symbols.is_cxx:
                yield from _project_declarations(symbols, node)


def _is_damaged(node: Node, errors: list[Diagnostic]) -> bool:
    """Clang drops what it cannot understand, and analysing the remains would invent bugs."""
    file, first, _ = file_position(node.start)
    last = file_position(node.end)[1]
    if any(where == file and first <= line <= last for where, line, _ in errors):
        return True
    for inner in node.walk():
        if inner.is_expression:
            if api.getCursorType(inner.cursor).kind == _DEPENDENT_TYPE:
                return True
        elif inner.kind < kinds.TYPE_REF and api.isInvalidDeclaration(inner.cursor):
            return True
        elif inner.kind == kinds.TYPE_REF:
            named = inner.referenced
            if named is not None and api.isInvalidDeclaration(named.cursor):
                return True
    return False


def _lower_queued(symbols: Symbols, errors: list[Diagnostic]) -> Iterator[Function]:
    unit = symbols.unit
    while symbols.functions_to_lower or symbols.globals_to_lower or symbols.special_members_to_make:
        function, name = None, ""
        try:
            if symbols.globals_to_lower:
                variable, node = symbols.globals_to_lower.popleft()
                name = variable.name
                if not (errors and _is_damaged(node, errors)):
                    function = lower_global(symbols, variable, node)
            elif symbols.functions_to_lower:
                symbol, node = symbols.functions_to_lower.popleft()
                name, node = (
                    unit.declarations[symbol].name,
                    symbols.definitions.get(node.identity, node),
                )
                if errors and _is_damaged(node, errors):
                    unit.skipped_functions.append(name)
                else:
                    function = lower_function(symbols, symbol, node)
            else:
                name, action, record = symbols.special_members_to_make.popleft()
                function = make_special_member(symbols, name, action, record)
        except Exception as error:  # one odd construct must not cost the whole unit
            unit.skipped_functions.append(name)
            unit.problems.append(f"could not lower `{name}`: {type(error).__name__}: {error}")
        if function is not None:
            yield function
