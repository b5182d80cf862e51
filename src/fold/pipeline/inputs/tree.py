"""A source tree without a database: its units, and where their headers are."""

import glob
import os
import re
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path
from typing import Final, final

from fold.model.finding import EVIDENCE, Gap
from fold.model.paths import C_FAMILY_SUFFIXES, is_header, is_source, suffix_of
from fold.model.text import Decoded, decode
from fold.pipeline.inputs.walk import LINKED_OUT, walk
from fold.system.sources import read_bytes, shown_path

_BODY: Final = re.compile(
    r"//[^\n]*|/\*.*?\*/|^[ \t]*#(?:\\\r?\n|[^\n])*|(\)[\w\s:<>&*-]*\{)", re.S | re.M | re.A
)
_INCLUDE: Final = re.compile(
    r'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)[>"]|^[ \t]*/\*.*?\*/', re.M | re.S
)
_CXX_HINT: Final = re.compile(
    r"^\s*(?:namespace\s+\w+\s*\{|template\s*<|class\s+\w+[^;\n]*$|#\s*include\s*<[a-z_]+>)",
    re.M | re.A,
)
_SYSTEM_HEADER: Final = re.compile(
    r"[^.]+|(?:sys|arpa|netinet)/.+|(?:assert|ctype|dirent|errno|fcntl|float|getopt|inttypes|limits"
    r"|dlfcn|fnmatch|glob|grp|netdb|poll|pwd|sched|semaphore|spawn|syslog|termios|utime|wctype"
    r"|aio|alloca|complex|execinfo|fenv|ftw|ifaddrs|langinfo|libgen|mqueue|search|threads|uchar"
    r"|locale|math|pthread|regex|setjmp|signal|std\w+|strings?|time|unistd|wchar|windows)\.h"
)

_Resolved = tuple[list[str], dict[str, str]]


def is_system_header(name: str) -> bool:
    return bool(_SYSTEM_HEADER.fullmatch(name))


def left_out_as_foreign(path: str, evidence: str) -> Gap:
    return Gap(shown_path(path), f"vendored or build output: {evidence}", accepted_by=EVIDENCE)


def _defines_functions(header: str) -> bool:
    return any(_BODY.findall(_read(header).text))


def looks_like_cxx(header: Path) -> bool:
    return suffix_of(header) != ".h" or bool(_CXX_HINT.search(_read(str(header)).text))


def flag_for(folder: str) -> str:
    """A folder with another system's C library comes last, so that it hides none of this one's."""
    names = glob.glob("*.h", root_dir=folder) + glob.glob("sys/*.h", root_dir=folder)
    return "-idirafter" if any(map(_SYSTEM_HEADER.fullmatch, names)) else "-I"


def _read(path: str) -> Decoded:
    return decode(read_bytes(path))


@final
class Tree:
    def __init__(self, root: Path) -> None:
        self.root = str(root)
        self._gaps: list[Gap] = []
        self._includes: dict[str, list[tuple[bool, str]]] = {}
        self._resolved: dict[object, _Resolved] = {}  # most units read a header in the same way
        self._has = cache(lambda folder, name: os.path.isfile(os.path.join(folder, name)))

    @cached_property
    def _listing(self) -> tuple[list[str], dict[str, list[str]]]:
        own: list[str] = []
        by_name: dict[str, list[str]] = defaultdict(list)
        for path, _, left_out in walk(Path(self.root), self._gaps, with_others=True):
            by_name[os.path.basename(path)].append(path)
            if not left_out and suffix_of(path) in C_FAMILY_SUFFIXES:
                own.append(path)
            elif left_out != LINKED_OUT and is_source(path):
                self._gaps.append(left_out_as_foreign(path, left_out))
        return own, by_name

    @cached_property
    def _own(self) -> set[str]:
        return set(self._listing[0])

    @property
    def sources(self) -> list[str]:
        """The units of the project or, if it has only headers, those."""
        own = self._listing[0]
        return [path for path in own if is_source(path)] or own

    @property
    def left_out(self) -> list[Gap]:
        return self._gaps if self._listing else []

    def files_named(self, name: str) -> list[str]:
        """Also in folders that are vendored or built."""
        return self._listing[1].get(name, [])

    def unincluded(self, units: list[str], project: "Tree", given: list[str]) -> list[str]:
        """The headers here that define functions, and that no `#include` of a unit leads to."""
        headers = [path for path in self._listing[0] if is_header(path)]
        reached = {it for unit in units if headers for it in project._follow(unit, given)[1]}
        real = set(map(os.path.realpath, reached))
        left = [it for it in headers if os.path.realpath(it) not in real]
        closures = {header: project._follow(header, given)[1] - {header} for header in left}
        wanted = set(filter(_defines_functions, left))
        # One that another includes may not compile alone, and is analysed with that other.
        chosen: list[str] = []
        for header in sorted(left, key=lambda it: -len(closures[it])):
            if not wanted.isdisjoint({header, *closures[header]}):
                chosen.append(header)
                wanted -= {header, *closures[header]}
        return sorted(chosen)

    def include_flags(self, source: str, given: list[str]) -> list[str]:
        """Folders that make the `#include` lines of a unit, and of its headers, resolve."""
        folders = self._follow(source, given)[0]
        if "-iquote" in folders.values():  # such a folder would hide the headers of given ones
            folders = dict.fromkeys(given, "-iquote") | folders
        return [word for folder, flag in folders.items() for word in (flag, folder)]

    def _follow(self, source: str, given: list[str]) -> tuple[dict[str, str], set[str]]:
        """Those folders, each with its flag, and the files that are read."""
        folders: dict[str, str] = {}
        pending, seen = [source], {source}
        for including in pending:
            key = including, *given, "", *folders.items()
            if key not in self._resolved:
                self._resolved[key] = self._resolve(including, given, folders)
            headers, folders = self._resolved[key]
            pending += [it for it in headers if it not in seen]
            seen.update(headers)
        return folders, seen

    def _resolve(self, including: str, given: list[str], before: dict[str, str]) -> _Resolved:
        """The files that it includes, and the folders that are needed after it."""
        here, folders, headers = os.path.dirname(including), dict(before), []
        for is_quoted, name in self._includes_of(including):
            candidates = [*([here] if is_quoted else []), *given, *folders]
            found = next((f for f in candidates if self._has(f, name)), None)
            if found is None or (not is_quoted and folders.get(found) == "-iquote"):
                found = self._folder_with(name, here, is_quoted)
                if found is None:
                    continue
                folders[found] = "-iquote" if is_quoted else flag_for(found)
            headers.append(os.path.normpath(os.path.join(found, name)))
        return list(dict.fromkeys(headers)), folders

    def _includes_of(self, path: str) -> list[tuple[bool, str]]:
        if path not in self._includes:
            source = _read(path)
            # Clang looks a name up by its bytes, and refuses a wide file.
            self._includes[path] = [
                (mark == '"', os.fsdecode(name.encode(source.encoding)))
                for mark, name in _INCLUDE.findall("" if source.is_wide else source.text)
                if name
            ]
        return self._includes[path]

    def _folder_with(self, name: str, near: str, is_quoted: bool) -> str | None:
        if not is_quoted and is_system_header(name):
            return None  # a compatibility header in the tree must not hide the real one
        ending = os.sep + os.path.normpath(name)
        matches = [
            p for p in self._listing[1].get(os.path.basename(name), ()) if p.endswith(ending)
        ]
        if not is_quoted and os.path.isfile(os.path.join("/usr/include", name)):
            # Nor must a copy in a virtual environment, or in other code that is not the project's.
            matches = [path for path in matches if path in self._own]
        folders = [path.removesuffix(ending) for path in matches]
        return min(
            folders,
            key=lambda folder: (-len(os.path.commonpath([folder, near])), len(folder), folder),
            default=None,
        )
