"""Other flags to try for a unit that does not compile with those that were inferred for it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.frontends.clang.parsing import is_cxx
from fold.model.finding import CompileUnit
from fold.model.ids import stable_id
from fold.system.sources import read_bytes
from fold.system.writing import make_folder, replace_files

_FEATURE: Final = re.compile(r"(?:requires|needs) target feature")
_MISSING: Final = re.compile(r"^(.+?):(\d+):\d+: (?:fatal )?error: '([^']+)' file not found", re.M)
_CONFIGURATION: Final = re.compile(r"(?:\.\./)?(?:\w[\w-]*/)*[\w-]*(?:conf|version)[\w-]*\.h", re.I)
_ERROR: Final = re.compile(r"^(.+?):(\d+):(\d+): error: (.*)", re.MULTILINE)
_MACRO: Final = re.compile(rb"[A-Z][A-Z\d_]+\b")
# What a build passes about the product, and the marks of a shared library's symbols.
_OF_A_PRODUCT: Final = re.compile(
    r"VERSION|PACKAGE|NAME$|DIR$|PATH$|PREFIX$|DATE$|URL$|REVISION|COMMIT|BUILD|MAJOR$|MINOR$|PATCH$"
)
_NUMERIC: Final = re.compile(r"(?:MAJOR|MINOR|PATCH|MICRO|NUM|NUMBER|INT|HEX)(?:_VERSION)?$")
_SWITCH: Final = re.compile(r"(?:^|_)(?:HAVE|HAS|USE|ENABLE|WITH|IS)_")
_DEFINED: Final = r"""AC_DEFINE\w*\(\s*\[?%s\]?,\s*\[?([\w"'/.:+-]+)\]?\s*[,)]"""
_MARK: Final = re.compile(r"(?:^|_)(?:API|EXPORTS?|EXTERN|PUBLIC|VISIBILITY)$")
_DEMAND: Final = re.compile(
    r"error: .*\b(?:must|need to|please) (?:be )?(?:#? ?define|set)(.*)", re.I
)
_CLASH: Final = re.compile(r"follows non-static declaration|conflicting types for")
_OLDER: Final = ("-std=gnu++17", "-std=gnu++11")
# Older libraries and compilers let code do without these.
_FORGOTTEN: Final = {
    False: ("stdint.h", "stddef.h", "limits.h", "stdio.h", "stdlib.h", "sys/types.h"),
    True: (
        "stdint.h",
        "cstring",
        "climits",
        "limits",
        "algorithm",
        "memory",
        "stdexcept",
        "string",
    ),
}
_LENIENT: Final = "-Wno-c++11-narrowing", "-Wno-register", "-Wno-reserved-user-defined-literal"
_GUARD_LINES: Final = 8


def remedies(unit: CompileUnit, errors: str, root: str, stand_ins: Path) -> Iterator[CompileUnit]:
    """Only what a build would have decided or supplied. Empty headers are put in `stand_ins`."""
    for flags in _flags(unit, errors, root, stand_ins):
        if flags[-1] not in unit.arguments or flags[0] == "-idirafter":
            yield replace(unit, arguments=(*unit.arguments, *flags))
    # A bundled copy of a library may need its own build, while the installed one is ready.
    folder, name = os.path.split(first_error(errors).partition(":")[0])
    if folder in unit.arguments[1:] and os.path.isfile(f"/usr/include/{name}"):
        at = unit.arguments.index(folder)
        yield replace(unit, arguments=unit.arguments[: at - 1] + unit.arguments[at + 1 :])


def _flags(unit: CompileUnit, errors: str, root: str, stand_ins: Path) -> Iterator[list[str]]:
    if _FEATURE.search(errors):
        yield ["-march=native"]
    elif missing := _MISSING.search(errors):
        lines = read_bytes(missing[1]).splitlines()[: int(missing[2])][-_GUARD_LINES:]
        guards = [it for it in lines if re.match(rb"\s*#\s*if", it)][-1:]
        options = {it.decode() for guard in guards for it in re.findall(rb"\w+", guard)}
        given = {it[2:].partition("=")[0] for it in unit.arguments if it.startswith("-D")}
        yield from ([f"-U{option}"] for option in sorted(options & given))
        if _CONFIGURATION.fullmatch(missing[3]):
            folder = make_folder(stand_ins / stable_id(missing[3]) / "below")
            header = Path(os.path.normpath(folder / missing[3]))
            make_folder(header.parent)
            replace_files({header: b""})
            yield ["-idirafter", str(folder)]
    else:
        for demand in _DEMAND.findall(first_error(errors)):
            yield from ([f"-D{it}"] for it in re.findall(r"\b[A-Z][A-Z\d]*_\w+", demand)[:2])
        if _CLASH.search(first_error(errors)) and not is_cxx(unit):
            yield ["-U_GNU_SOURCE", "-std=c99"]  # the C library then declares less
        if macros := sorted(
            filter(None, (_definition(it, root) for it in _ERROR.finditer(errors)))
        ):
            yield list(dict.fromkeys(macros))
        if "undeclared" in errors or "unknown type" in errors or "incomplete" in errors:
            yield from [["-D_GNU_SOURCE"]] * (not is_cxx(unit))
            yield [it for name in _FORGOTTEN[is_cxx(unit)] for it in ("-include", name)]
        if is_cxx(unit) and "-std=gnu++20" in unit.arguments:
            yield from ([it] for it in _OLDER)
        if is_cxx(unit):
            yield list(_LENIENT)


def _definition(error: re.Match[str], root: str) -> str:
    """A flag for the macro at which the compiler has stopped, if a build would define it."""
    line = b"".join(read_bytes(error[1]).splitlines()[int(error[2]) - 1 :][:1])
    quoted = re.search(r"(?:identifier|type name) '(\w+)'", error[4])
    found = _MACRO.match(quoted[1].encode() if quoted else line[int(error[3]) - 1 :].lstrip())
    name = found[0].decode() if found else ""
    if quoted and _SWITCH.search(name):
        return f"-D{name}=0"
    scripts = b"".join(
        read_bytes(os.path.join(root, it)) for it in ("configure.ac", "configure.in")
    )
    if stated := re.findall(_DEFINED % name, scripts.decode("latin-1")) * bool(name):
        return f"-D{name}={stated[-1]}"  # what is for other systems mostly comes first
    if _MARK.search(name):
        return f"-D{name}="
    value = "0" if _NUMERIC.search(name) else '"0"'
    return f"-D{name}={value}" if _OF_A_PRODUCT.search(name) else ""


def first_error(errors: str) -> str:
    return next((it for it in errors.splitlines() if "error: " in it), "")
