"""Other flags to try for a unit that does not compile with those that were inferred for it."""

import re
from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from fold.frontends.clang.parsing import is_cxx
from fold.model.finding import CompileUnit
from fold.system.sources import read_bytes

_FEATURE: Final = re.compile(r"(?:requires|needs) target feature")
_MISSING: Final = re.compile(r"^(.+?):(\d+):\d+: fatal error: '.+' file not found", re.MULTILINE)
_OLDER: Final = ("-std=gnu++17", "-std=gnu++11")
_GUARD_LINES: Final = 8


def remedies(unit: CompileUnit, errors: str) -> Iterator[CompileUnit]:
    """Only what a build would have decided by trying its compiler."""
    if _FEATURE.search(errors):
        yield replace(unit, arguments=(*unit.arguments, "-march=native"))
    elif missing := _MISSING.search(errors):
        lines = read_bytes(missing[1]).splitlines()[: int(missing[2])][-_GUARD_LINES:]
        guards = [it for it in lines if re.match(rb"\s*#\s*if", it)][-1:]
        options = {it.decode() for guard in guards for it in re.findall(rb"\w+", guard)}
        given = {it[2:].partition("=")[0] for it in unit.arguments if it.startswith("-D")}
        for option in sorted(options & given):
            yield replace(unit, arguments=(*unit.arguments, f"-U{option}"))
    elif is_cxx(unit) and "-std=gnu++20" in unit.arguments:
        yield from (replace(unit, arguments=(*unit.arguments, it)) for it in _OLDER)
