"""Answers the stock checks of a `configure.ac`. Its shell code and its own macros are not read."""

import os
import re
import sys
from collections.abc import Iterator
from typing import Final

from fold.frontends.clang import probes
from fold.model.paths import is_header
from fold.pipeline.inputs.builds.build import Build, as_flags, text_below

_COMMENT: Final = re.compile(r"(?m)\bdnl\b.*|^[ \t]*#(?!\s*(?:include|if|else|endif|define)).*")
_MARK: Final = re.compile(r"\b(A[CM]_[A-Z_]+)\b|[\[\](),]")
_SHELL_BLOCK: Final = re.compile(  # after a bracket, `if` may as well start a description
    r"(?m)(?:^[ \t]*|\[[ \t]*(?=\w+ +(?:test\b|[\"$!])))(if|case)\b|(?:^|;)[ \t]*(?:fi|esac)\b"
)
_EXTENSIONS: Final = ("AC_USE_SYSTEM_EXTENSIONS", "AC_GNU_SOURCE")
_ALWAYS_SOUGHT: Final = (
    "stdio.h stdlib.h string.h inttypes.h stdint.h strings.h sys/stat.h sys/types.h unistd.h"
)


def read_autoconf(root: str) -> Build:
    text = _COMMENT.sub("", text_below(root, os.path.join(root, "configure.ac")))
    calls = list(_calls(text))
    features = ("-D_GNU_SOURCE",) * any(name in _EXTENSIONS for name, _, _ in calls)
    values = {"STDC_HEADERS": "1"} | _answers("AC_CHECK_HEADERS", [_ALWAYS_SOUGHT], features)
    outputs: list[str] = []
    for name, arguments, is_conditional in calls:
        if name in ("AC_CONFIG_HEADERS", "AC_CONFIG_HEADER", "AM_CONFIG_HEADER"):
            outputs += [it.partition(":")[0] for it in arguments[0].split()]
        elif name != "AC_DEFINE":
            values |= _answers(name, arguments, features)
        elif not is_conditional:
            values.update([_defined(arguments)])
    flags = as_flags(f"{name}={value}" for name, value in values.items())
    outputs = [it for it in outputs if is_header(it) and re.fullmatch(r"(?:[\w-]+/)*[\w.-]+", it)]
    if not outputs:
        return Build([*features, *flags])
    header = "".join(f"#define {it[2:].replace('=', ' ', 1)}\n" for it in flags)
    return Build([*features, "-DHAVE_CONFIG_H"], headers={outputs[0]: header})


def _calls(text: str) -> Iterator[tuple[str, list[str], bool]]:
    """Each macro with its arguments, and whether it stands in another or in a shell's branch."""
    pending: list[tuple[str, list[int]]] = []  # of each open bracket, its macro and its commas
    name, name_end = "", -1
    for mark in _MARK.finditer(text):
        sign = mark[0]
        if mark[1]:
            name, name_end = sign, mark.end()
            if text[name_end : name_end + 1] != "(":
                yield name, [""], bool(pending)
        elif sign == "[" or (sign == "(" and mark.start() == name_end):
            pending.append((name if sign == "(" else "[", [mark.end()]))
        elif pending and pending[-1][0] == "[":
            del pending[len(pending) - (sign == "]") :]
        elif pending and sign == ",":
            pending[-1][1].append(mark.end())
        elif pending and sign == "(":
            pending.append(("", []))
        elif pending and sign == ")":
            called, starts = pending.pop()
            if called:
                ends = [*starts[1:], mark.end()]
                parts = [
                    text[a : b - 1].strip(" \t\n[]") for a, b in zip(starts, ends, strict=True)
                ]
                yield called, parts, bool(pending) or _is_in_a_branch(text[: starts[0]])


def _is_in_a_branch(before: str) -> bool:
    return sum(1 if opener else -1 for opener in _SHELL_BLOCK.findall(before)) > 0


def _answers(macro: str, arguments: list[str], macros: tuple[str, ...]) -> dict[str, str]:
    macro, first = macro.removesuffix("_ONCE"), arguments[0]
    listed = [it.strip(" \t\n[]\\") for it in first.split(",")]
    named = re.findall(r"#\s*include\s*<([^>]+)>", "".join(arguments[2:]))
    headers = [it for it in named or _ALWAYS_SOUGHT.split() if probes.has_header(it)]
    if macro == "AC_INIT" and arguments[1:]:
        version = arguments[1] if re.fullmatch(r"[\w.+~-]+", arguments[1]) else "0"
        known = dict.fromkeys(("PACKAGE", "PACKAGE_NAME", "PACKAGE_TARNAME"), first)
        known |= {"VERSION": version, "PACKAGE_VERSION": version}
        known |= {
            "PACKAGE_STRING": f"{first} {version}",
            "PACKAGE_BUGREPORT": "",
            "PACKAGE_URL": "",
        }
        return {name: f'"{value}"' for name, value in known.items() if '"' not in value}
    if macro == "AC_C_BIGENDIAN":
        actions = [first or "AC_DEFINE(WORDS_BIGENDIAN)", *arguments[1:], ""]
        return _defined_by(actions[sys.byteorder == "little"])
    if macro in ("AC_ARG_ENABLE", "AC_ARG_WITH"):  # the last action is for when it is not given
        return _defined_by("".join(arguments[3:4]))
    if macro == "AC_CHECK_SIZEOF":
        size = probes.size_of(first, headers, macros)
        return {_spelt(f"SIZEOF_{first.replace('*', 'P')}"): str(size)} if size >= 0 else {}
    if macro == "AC_CHECK_DECLS":
        return {
            _spelt(f"HAVE_DECL_{it}"): str(int(probes.has_symbol(it, headers, False, macros)))
            for it in listed
        }
    found: list[str] = []
    if macro == "AC_CHECK_HEADERS":
        found = list(filter(probes.has_header, first.split()))
    elif macro in ("AC_CHECK_FUNCS", "AC_REPLACE_FUNCS"):
        found = [it for it in first.split() if it in probes.libc_functions()]
    elif macro == "AC_CHECK_TYPES":
        found = [it for it in listed if probes.size_of(it, headers, macros)]
    elif macro == "AC_CHECK_MEMBERS":
        members = (it.partition(".") for it in listed)
        found = [f"{a}.{b}" for a, _, b in members if probes.has_member(a, b, headers, macros)]
    return {_spelt(f"HAVE_{it}"): "1" for it in found}


def _defined_by(action: str) -> dict[str, str]:
    calls = (it for it in _calls(action) if it[0] == "AC_DEFINE")
    return dict(_defined(given) for _, given, is_conditional in calls if not is_conditional)


def _defined(arguments: list[str]) -> tuple[str, str]:
    return arguments[0], arguments[1] if arguments[1:] else "1"


def _spelt(name: str) -> str:
    return re.sub(r"\W", "_", name).upper()
