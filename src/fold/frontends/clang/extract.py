"""Parses one translation unit and lowers it to IR."""

import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Final

from msgspec.structs import replace

from fold.frontends.clang import kinds
from fold.frontends.clang.access import read_access_attributes
from fold.frontends.clang.diagnostics import Warned, is_miscount, warnings_of
from fold.frontends.clang.functions import lower_function, make_special_member
from fold.frontends.clang.includes import inputs_of, project_includes
from fold.frontends.clang.library import api
from fold.frontends.clang.limits import excess_of, excess_of_file
from fold.frontends.clang.line_directives import line_marks
from fold.frontends.clang.modules import is_export
from fold.frontends.clang.nodes import Node, file_position
from fold.frontends.clang.parsing import (
    Diagnostic,
    ExtractionError,
    is_cxx,
    new_index,
    parse_unit,
    without_refused_flags,
)
from fold.frontends.clang.precompiled import HeaderStore
from fold.frontends.clang.slips.rules import slips_in
from fold.frontends.clang.static_data import is_long_table, lower_global
from fold.frontends.clang.symbols import (
    Symbols,
    is_instance,
    is_internal,
    is_template_member,
)
from fold.frontends.clang.syntax import Reading, mark_written, read_function
from fold.frontends.clang.texts import Texts
from fold.frontends.clang.types import TypeTable
from fold.frontends.clang.unused import needs_library_bodies, sealed_functions, unused_functions
from fold.ir import instructions as ir
from fold.ir.outline import FORMAT, Slip
from fold.ir.program import Function, Unit
from fold.model.finding import CompileUnit
from fold.model.profile import Profile

_DEPENDENT_TYPE: Final = 26
_CONTAINERS: Final = kinds.CONTAINERS | {kinds.CLASS_TEMPLATE, kinds.PARTIAL_SPECIALIZATION}
_DEFINITIONS: Final = kinds.FUNCTIONS | {kinds.VARIABLE, kinds.FUNCTION_TEMPLATE}
_MISSING_HEADER: Final = re.compile(r"'(.+)' file not found")
_MOST_PROBLEMS: Final = 5
_WRAPPING_FLAGS: Final = frozenset({"-fwrapv", "-fno-strict-overflow"})


def extract(
    source: CompileUnit,
    is_foreign: Callable[[str], bool],
    profile: Profile,
    with_syntax: bool = False,
    headers: HeaderStore | None = None,
    with_inputs: bool = False,
) -> Unit:
    """`is_foreign` tells the headers whose bodies are not the project's to analyse."""
    if is_cxx(source) and not api.supports_cxx:
        raise ExtractionError("this libclang is too old for C++; unset FOLD_LIBCLANG")
    if excess := excess_of_file(source.path):
        raise ExtractionError(f"it {excess}, which is Fold's limit")
    with new_index() as index:
        with profile.phase("parse"):
            source, problems, ignored = without_refused_flags(source)
            quick = headers.parse(index, source) if headers and is_cxx(source) else None
            if quick is not None and with_syntax and needs_library_bodies(quick.parsed):
                api.disposeTranslationUnit(quick.parsed)
                quick = None
            parsed, errors = (quick.parsed, []) if quick else parse_unit(index, source)
            profile.count("units_with_precompiled_headers", quick is not None)
        try:
            unit = _lower(parsed, errors, source, is_foreign, with_syntax, profile)
            unit.problems, unit.ignored_flags = problems + unit.problems, ignored
            with profile.phase("cache"):
                unit.line_marks = line_marks(parsed, source)
                unit.includes = project_includes(parsed, source)
                if with_inputs:
                    precompiled = quick.files if quick else {}
                    unit.inputs = inputs_of(parsed, source, precompiled, unit.missing_headers)
            return unit
        finally:
            with profile.phase("parse"):
                api.disposeTranslationUnit(parsed)


def _lower(
    parsed: int,
    errors: list[Diagnostic],
    source: CompileUnit,
    is_foreign: Callable[[str], bool],
    with_syntax: bool,
    profile: Profile,
) -> Unit:
    started = time.process_time()
    type_table = TypeTable(parsed)
    unit = Unit(source.path, source.target, type_table.pointer, type_table.wide_char_size)
    if "-fshort-wchar" in source.arguments:
        unit.wide_char_size = 2

    def absolute(path: str) -> str:
        return os.path.normpath(os.path.join(source.directory, path))

    symbols = Symbols(
        unit, type_table, is_cxx(source), lambda path: is_foreign(absolute(path)), with_syntax
    )
    _record_errors(symbols, errors)
    written: list[Node] = []
    for node in _project_declarations(symbols, Node(api.getTranslationUnitCursor(parsed))):
        if node.kind != kinds.VARIABLE and api.isCursorDefinition(node.cursor):
            written.append(node)
        if symbols.is_cxx and (node.kind == kinds.FUNCTION_TEMPLATE or is_template_member(node)):
            continue
        if node.kind == kinds.VARIABLE:
            if not is_internal(node) or (symbols.is_cxx and node.initializer is not None):
                symbols.variable(node)
        elif api.isCursorDefinition(node.cursor):
            symbols.function(node)
    texts, reading = Texts(parsed, symbols, source.directory), Profile()
    unread = {node.identity: node for node in written if with_syntax}
    readings: list[Reading] = []

    def read(node: Node) -> None:
        """While its cursors are at hand. Kept for a whole unit, they would take gigabytes."""
        is_due = unread.pop(node.identity, None) and not excess_of(node)
        if is_due and not (errors and _is_damaged(node, errors)):
            with reading.phase("fingerprints"):
                readings.extend(read_function(texts, node))
        node.forget_children()

    for function, lowered in _lower_queued(symbols, errors):
        function.path = absolute(function.path)
        unit.functions.append(function)
        if not _WRAPPING_FLAGS.isdisjoint(source.arguments):
            _let_signed_arithmetic_wrap(function)
        if lowered is not None:
            if "(lambda)" not in function.name:
                _record_slips(texts, lowered, function.name)
            read(lowered)
    _record_warnings(texts, written, errors)
    read_access_attributes(texts)
    for node in list(unread.values()):
        read(node)
    with reading.phase("fingerprints"):
        if with_syntax:
            mark_written(unit.functions, readings)
            unit.syntax.unused = unused_functions(texts, source.path)
            unit.syntax.sealed = sealed_functions(texts, written, source.path)
    profile.absorb(reading)
    profile.charge("lower", time.process_time() - started - reading.phases["fingerprints"])
    return unit


def _record_slips(texts: Texts, function: Node, name: str) -> None:
    unit, is_made = texts.symbols.unit, texts.symbols.is_cxx and is_instance(function)
    try:
        unit.syntax.slips += slips_in(texts, function, name, is_made)
    except Exception as error:  # one odd construct must not cost the whole unit
        unit.problems.append(f"could not read `{name}`: {type(error).__name__}: {error}")


def _record_warnings(texts: Texts, functions: list[Node], errors: list[Diagnostic]) -> None:
    """Those in the project's own functions, where Clang has understood them."""
    unit, spans = texts.symbols.unit, None
    is_windows = unit.wide_char_size == 2
    warnings = warnings_of(texts.parsed, 4 if is_windows else texts.symbols.types.pointer_size)
    miscounted: list[Node] = []  # their other arguments only seem to be of the wrong type
    for warned in sorted(warnings, key=lambda it: not is_miscount(it)):
        if warned.kind == FORMAT and any(_spans(it, warned) for it in miscounted):
            continue
        spans = spans or [
            (file_position(it.start), file_position(it.end)[1], it) for it in functions
        ]
        for (file, first, _), last, node in spans:
            if file == warned.file and first <= warned.line <= last:
                if not (errors and _is_damaged(node, errors)):
                    inner = node.walk() if is_miscount(warned) else []
                    miscounted += [
                        it for it in inner if it.kind == kinds.CALL and _spans(it, warned)
                    ][-1:]
                    spot = texts.spot(node, node.qualified_name())
                    spot = replace(spot, line=warned.line, column=warned.column)
                    steps = [
                        (replace(spot, line=line, column=column), text)
                        for line, column, text in warned.notes
                        if first <= line <= last
                    ]
                    unit.syntax.slips.append(Slip(spot, warned.kind, warned.message, tuple(steps)))
                break


def _spans(node: Node, warned: Warned) -> bool:
    place = warned.file, warned.line, warned.column
    return file_position(node.start) <= place <= file_position(node.end)


def _let_signed_arithmetic_wrap(function: Function) -> None:
    for step in function.body.instructions():
        if type(step) is ir.Binary and step.type[0] == "i" and step.operator != "div":
            step.wraps = True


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
        if node.kind == kinds.FUNCTION:
            symbols.prototypes.append(node)
            if not api.isCursorDefinition(node.cursor):
                continue
        wanted = node.kind in _DEFINITIONS
        if (wanted or node.kind in _CONTAINERS) and symbols.is_project_code(node):
            if symbols.is_cxx and is_export(node):
                symbols.unit.problems.append("what a macro or a header exports cannot be read")
            elif not wanted:
                yield from _project_declarations(symbols, node) if symbols.is_cxx else ()
            elif not (symbols.is_cxx and is_instance(node)):  # the index lists those too
                yield node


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


def _lower_queued(
    symbols: Symbols, errors: list[Diagnostic]
) -> Iterator[tuple[Function, Node | None]]:
    unit = symbols.unit
    while symbols.functions_to_lower or symbols.globals_to_lower or symbols.special_members_to_make:
        function, name, lowered = None, "", None
        try:
            if symbols.globals_to_lower:
                variable, node = symbols.globals_to_lower.popleft()
                name = variable.name
                if is_long_table(symbols, node):
                    variable.defined = variable.volatile = True  # so its values are not presumed
                elif not (errors and _is_damaged(node, errors)):
                    function = lower_global(symbols, variable, node)
            elif symbols.functions_to_lower:
                symbol, node = symbols.functions_to_lower.popleft()
                name, lowered = unit.declarations[symbol].name, node
                if excess := excess_of(node):
                    unit.skipped_functions.append(name)
                    unit.problems.append(f"`{name}` {excess}, which is Fold's limit")
                elif errors and _is_damaged(node, errors):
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
            yield function, lowered
