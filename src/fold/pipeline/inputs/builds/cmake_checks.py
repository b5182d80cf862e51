"""CMake's `check_…` commands, and the headers that `configure_file` makes of their answers."""

import re
from collections.abc import Callable
from typing import Final

from fold.frontends.clang import probes
from fold.pipeline.inputs.builds.build import as_flags, is_below
from fold.pipeline.inputs.builds.cmake_language import is_true, substituted

_OPTIONAL: Final = re.compile(r"(?m)^[ \t]*#[ \t]*cmakedefine(01)?[ \t]+(\w+)(.*)$")
_SYSTEM_LIBRARIES: Final = ("", "c", "m", "dl", "rt", "pthread")


def answers(
    command: str, words: list[str], value_of: Callable[[str], str], root: str
) -> dict[str, str]:
    """The variables that it sets. A check that parsing cannot answer sets none.

    Beside the system's headers, it reads only those below `root`.
    """
    first, second, third, fourth = (*words, "", "", "", "")[:4]
    is_cxx, kind = "cxx" in command, re.sub(r"_c(?:xx)?(?=_|$)", "", command)
    macros = tuple(as_flags(re.split(r"[; ]", value_of("CMAKE_REQUIRED_DEFINITIONS"))))
    folders = _items(value_of("CMAKE_REQUIRED_INCLUDES"))
    macros += tuple(f"-I{it}" for it in folders if is_below(root, it))
    if kind in ("check_include_file", "check_include_files"):
        name, holds = second, all(probes.has_header(it, is_cxx) for it in _items(first))
    elif kind == "check_function_exists":
        name, holds = second, first in probes.libc_functions()
    elif kind == "check_library_exists":
        name, holds = fourth, first in _SYSTEM_LIBRARIES and second in probes.libc_functions()
    elif kind == "check_symbol_exists":
        name, holds = third, probes.has_symbol(first, _items(second), is_cxx, macros)
    elif kind in ("check_struct_has_member", "check_struct_member"):
        name, holds = fourth, probes.has_member(first, second, _items(third), macros)
    elif kind == "check_source_compiles" and command != kind:
        name, holds = second, probes.compiles(first, is_cxx, macros)
    elif kind == "check_type_size":
        size = probes.size_of(first, _items(value_of("CMAKE_EXTRA_INCLUDE_FILES")), macros)
        code = f"#define {second} {size}" if size else ""
        shown = str(size or "")
        return {second: shown, f"HAVE_{second}": "TRUE" * bool(size), f"{second}_CODE": code}
    else:
        return {}
    return {name: "1" * holds}


def _items(value: str) -> list[str]:
    return list(filter(None, value.split(";")))


def configured(template: str, value_of: Callable[[str], str], only_at: bool) -> str:
    def line(found: re.Match[str]) -> str:
        is_set = is_true(value_of(found[2]))
        if found[1]:
            return f"#define {found[2]} {int(is_set)}"
        return f"#define {found[2]}{found[3]}" if is_set else ""

    text = re.sub(r"@(\w+)@", lambda it: value_of(it[1]), _OPTIONAL.sub(line, template))
    lines = text.splitlines(keepends=True)
    return text if only_at else "".join(substituted(it, value_of) for it in lines)
