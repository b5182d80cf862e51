"""Clang's own warnings, where they show a fault and not a matter of style."""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from fold.frontends.clang.library import ERROR_SEVERITY, api, text_of
from fold.frontends.clang.nodes import file_position
from fold.ir.outline import (
    BAD_DELETE,
    DANGLING,
    DROPPED,
    FORMAT,
    LOCKING,
    SUSPICIOUS,
    UNGUARDED,
    UNSET,
)

_THREAD_SAFETY: Final = "thread-safety-analysis"
# Clang warns thus where it cannot follow the program's mutexes, and then its verdicts are wrong.
_NO_CAPABILITY: Final = "thread-safety-attributes"
_ROWS: Final = {
    "format format-insufficient-args format-extra-args format-invalid-specifier": FORMAT,
    "sizeof-pointer-memaccess sizeof-array-argument sizeof-pointer-div sizeof-array-decay "
    "memset-transposed-args suspicious-bzero memsize-comparison strncat-size strlcpy-strlcat-size "
    "tautological-compare tautological-overlap-compare tautological-bitwise-compare "
    "logical-not-parentheses string-compare self-assign-field unused-comparison "
    "xor-used-as-pow self-move infinite-recursion for-loop-analysis empty-body bool-operation "
    "call-to-pure-virtual-from-ctor-dtor vexing-parse parentheses constant-logical-operand "
    "int-in-bool-context tautological-constant-out-of-range-compare tautological-negation-compare "
    "exceptions absolute-value literal-conversion string-concatenation "
    "pointer-bool-conversion dynamic-class-memaccess": SUSPICIOUS,
    "dangling dangling-gsl dangling-field dangling-initializer-list dangling-assignment "
    "dangling-assignment-gsl dangling-capture return-stack-address": DANGLING,
    "delete-abstract-non-virtual-dtor delete-non-abstract-non-virtual-dtor "
    "mismatched-new-delete delete-incomplete": BAD_DELETE,
    "uninitialized return-type": UNSET,
    "unused-result unused-value": DROPPED,
    _THREAD_SAFETY: LOCKING,
    _NO_CAPABILITY: "",
    "unknown-attributes": "",  # which `access.py` reads
}
_KINDS: Final = {f"-W{name}": kind for names, kind in _ROWS.items() for name in names.split()}
FLAGS: Final = [*_KINDS, *(f"-Wno-error={flag[2:]}" for flag in _KINDS)]

_MISMATCH: Final = re.compile(
    r"specifies type '([^']*)'(?: \(aka '([^']*)'\))? but the argument has "
    r"(?:underlying )?type '([^']*)'(?: \(aka '([^']*)'\))?"
)
_NO_BEARING: Final = re.compile(r"\b(?:un)?signed\b|\b(?:const|volatile)\b")
_HARMLESS_FORMAT: Final = re.compile(
    r"is ignored when|results in undefined behavior with|used with '.' conversion|'\\0'"
    r"|should have type 'int', but argument has type '(?:unsigned int|[^']*' \(aka 'unsigned int)'"
)
# Of these warnings, only some show a fault. The engine follows unset locals better.
_ONLY: Final = {
    "-Wuninitialized": re.compile(r"field |base class |reference "),
    "-Wreturn-stack-address": re.compile(r"(?!returning address of label)"),
    "-Wdelete-abstract-non-virtual-dtor": re.compile(r"delete "),
    "-Wdelete-non-abstract-non-virtual-dtor": re.compile(r"delete "),
    "-Wunused-value": re.compile(r"ignoring (?:return value|temporary)"),
    "-Wvexing-parse": re.compile(r"parentheses were disambiguated as redundant"),
    "-Wparentheses": re.compile(r"[&|^] has lower precedence|operator '\?:' has|.*'X<=Y<=Z'"),
    "-Wint-in-bool-context": re.compile(r"converting the enum constant"),
    "-Wtautological-constant-out-of-range-compare": re.compile(
        r".* constant (?:'npos'|-1 |18446744073709551615 with expression of type 'unsigned int')"
    ),
    "-Wabsolute-value": re.compile(r"using integer absolute value function"),
    "-Wliteral-conversion": re.compile(r".* changes value from \S+ to 0$"),
    "-Wpointer-bool-conversion": re.compile(r"address of function"),
    "-Wdynamic-class-memaccess": re.compile(r"destination"),
    "-Wreturn-type": re.compile(r"non-void (?:function|lambda) does not return"),
}
_GUARDED: Final = re.compile(r"(?:reading|writing) (?:variable|the value)")


class Warned(NamedTuple):
    kind: str
    file: int
    line: int
    column: int
    message: str
    notes: tuple[tuple[int, int, str], ...] = ()  # in its file: line, column and text


def is_miscount(warned: Warned) -> bool:
    """A format that is given too few arguments."""
    return warned.kind == FORMAT and "conversions than data arguments" in warned.message


def warnings_of(parsed: int, long_size: int) -> Iterator[Warned]:
    found, is_annotated, has_errors = [], True, False
    for number in range(api.getNumDiagnostics(parsed)):
        diagnostic = api.getDiagnostic(parsed, number)
        option = text_of(api.getDiagnosticOption(diagnostic, None))
        is_annotated = is_annotated and option != f"-W{_NO_CAPABILITY}"
        has_errors = has_errors or api.getDiagnosticSeverity(diagnostic) >= ERROR_SEVERITY
        if _KINDS.get(option):
            file, line, column = file_position(api.getDiagnosticLocation(diagnostic))
            text = text_of(api.getDiagnosticSpelling(diagnostic))
            if option not in _ONLY or _ONLY[option].match(text):
                notes = _notes_of(diagnostic, file) if option == f"-W{_THREAD_SAFETY}" else ()
                found.append(Warned(_KINDS[option], file, line, column, text, notes))
        api.disposeDiagnostic(diagnostic)
    for it in found:
        if it.kind == FORMAT and _is_harmless(it.message, long_size):
            continue
        if it.kind == FORMAT and has_errors and "argument has type 'int'" in it.message:
            continue  # Clang gives that type to what a missing header would have declared
        if it.kind != LOCKING or is_annotated:
            kind = UNGUARDED if it.kind == LOCKING and _GUARDED.match(it.message) else it.kind
            yield it._replace(kind=kind, message=re.sub(r"'([^']*)'", r"`\1`", it.message))


def _notes_of(diagnostic: int, file: int) -> tuple[tuple[int, int, str], ...]:
    """Such as where a mutex was taken."""
    found, children = [], api.getChildDiagnostics(diagnostic)
    for number in range(api.getNumDiagnosticsInSet(children) if children else 0):
        note = api.getDiagnosticInSet(children, number)
        where, line, column = file_position(api.getDiagnosticLocation(note))
        if where == file:
            found.append((line, column, text_of(api.getDiagnosticSpelling(note))))
    return tuple(found)


def _is_harmless(message: str, long_size: int) -> bool:
    """A flag without effect, or two types that this target passes and prints alike."""
    types = _MISMATCH.search(message)
    if types is None:
        return bool(_HARMLESS_FORMAT.search(message))
    wanted = _passed_as(types[2] or types[1], long_size)
    given = _passed_as(types[4] or types[3], long_size)
    is_pointer = given.endswith("*")
    return wanted == given or (is_pointer and "void*" in (wanted, given))


def _passed_as(spelling: str, long_size: int) -> str:
    plain = _NO_BEARING.sub("", spelling).replace(" ", "") or "int"
    name = plain.rstrip("*")
    if name == plain and (name in ("char", "short", "bool", "_Bool") or name.startswith("enum")):
        return "int"
    same = "longlong" if long_size == 8 else "int"
    return (same if name in ("long", "__size_t", "__ptrdiff_t") else name) + plain[len(name) :]
