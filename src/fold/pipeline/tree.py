"""A source tree without a database: which files are the project's, and where its headers are."""

import codecs
import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Final, final

from fold.model.finding import Gap
from fold.model.paths import C_FAMILY_SUFFIXES, is_source
from fold.model.text import words
from fold.pipeline.sources import read_bytes, shown_path

VENDORED: Final = words(
    "third_party third-party thirdparty 3rdparty 3rd_party vendor vendored external extern deps "
    "_deps subprojects node_modules vcpkg_installed site-packages"
)
VENDORED_OR_BUILT: Final = "vendored or build output"  # why a file is left out
_BUILD_OUTPUT: Final = re.compile(
    r"build|builddir|_build|out|dist|CMakeFiles|cmake-build-.*|build-.*"
)
BUILD_MARKERS: Final = frozenset({"CMakeCache.txt", "meson-info", "CACHEDIR.TAG", "pyvenv.cfg"})
_INCLUDE: Final = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*([<"])([^>"\n]+)[>"]', re.MULTILINE)
_CXX_HINT: Final = re.compile(
    rb"^\s*(?:namespace\s+\w+\s*\{|template\s*<|class\s+\w+[^;\n]*$|#\s*include\s*<[a-z_]+>)",
    re.MULTILINE,
)
MOST_FOLDERS: Final = 20_000
_SYSTEM_HEADER: Final = re.compile(
    r"[^.]+|(?:sys|arpa|netinet)/.+|(?:assert|ctype|dirent|errno|fcntl|float|getopt|inttypes|limits"
    r"|locale|math|pthread|regex|setjmp|signal|std\w+|strings?|time|unistd|wchar|windows)\.h"
)


def is_vendored(path: str, root: str) -> bool:
    """Only folders below the root count: a project may itself be checked out under `deps`."""
    try:
        shared = os.path.commonpath([path, root])
    except ValueError:
        return False
    return not VENDORED.isdisjoint(Path(os.path.relpath(path, shared)).parts[:-1])


def capped_walk(
    root: Path, left_out: list[Gap] | None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """As `os.walk`. What it cannot list, or has no room for, it names in `left_out`."""
    gaps = [] if left_out is None else left_out
    for count, entry in enumerate(os.walk(root, onerror=lambda it: gaps.extend(_unlisted(it)))):
        if count > MOST_FOLDERS:
            gaps.append(_past_the_limit(root))
            return
        yield entry


def _unlisted(error: OSError) -> list[Gap]:
    if not os.path.isdir(error.filename):
        return []
    return [Gap(shown_path(error.filename), f"the folder cannot be listed: {error.strerror}")]


def _past_the_limit(root: str | Path) -> Gap:
    reason = f"what lies past its first {MOST_FOLDERS:,} folders; scan it in parts"
    return Gap(shown_path(str(root)), reason)


def rust_files(path: Path, left_out: list[Gap] | None = None) -> Iterator[str]:
    """The project's own: not those that are vendored or built."""
    if path.suffix == ".rs" and path.is_file():
        yield str(path)
    for count, (folder, subfolders, names) in enumerate(capped_walk(path, left_out)):
        is_output = not BUILD_MARKERS.isdisjoint(names) or ".cargo-checksum.json" in names
        if count and is_output:
            subfolders.clear()
            continue
        skipped = VENDORED | {"target"} if "src" not in Path(folder).relative_to(path).parts else ()
        subfolders[:] = sorted(
            name for name in subfolders if name[0] != "." and name not in skipped
        )
        yield from (os.path.join(folder, name) for name in sorted(names) if name.endswith(".rs"))


def looks_like_cxx(header: Path) -> bool:
    return header.suffix != ".h" or bool(_CXX_HINT.search(_read(str(header))))


def _flag_for(folder: str) -> str:
    """A folder with another system's C library comes last, so that it hides none of this one's."""
    names = glob.glob("*.h", root_dir=folder) + glob.glob("sys/*.h", root_dir=folder)
    return "-idirafter" if any(map(_SYSTEM_HEADER.fullmatch, names)) else "-I"


def _read(path: str) -> bytes:
    return read_bytes(path).removeprefix(codecs.BOM_UTF8)


@final
class Tree:
    def __init__(self, root: Path) -> None:
        self.root = str(root)
        self._gaps: list[Gap] = []
        self._includes: dict[str, list[tuple[bool, str]]] = {}

    @cached_property
    def _listing(self) -> tuple[list[str], list[str], dict[str, list[str]]]:
        own: list[str] = []
        left_out: list[str] = []
        by_name: dict[str, list[str]] = defaultdict(list)
        skipped: set[str] = set()
        walk = os.walk(self.root, onerror=lambda it: self._gaps.extend(_unlisted(it)))
        for count, (folder, subfolders, names) in enumerate(walk):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            name = os.path.basename(folder)
            if folder != self.root and (
                os.path.dirname(folder) in skipped
                or name in VENDORED
                or _BUILD_OUTPUT.fullmatch(name)
                or not BUILD_MARKERS.isdisjoint([*names, *subfolders])
            ):
                skipped.add(folder)
            # What is vendored or built must not use up the room for the project's own.
            seen = count if folder in skipped else count - len(skipped)
            if seen > MOST_FOLDERS and subfolders:
                if folder not in skipped and _past_the_limit(self.root) not in self._gaps:
                    self._gaps.append(_past_the_limit(self.root))
                subfolders.clear()
            for name in sorted(names):
                path = os.path.join(folder, name)
                by_name[name].append(path)
                if os.path.splitext(name)[1] in C_FAMILY_SUFFIXES:
                    (left_out if folder in skipped else own).append(path)
        return own, left_out, by_name

    @property
    def sources(self) -> list[str]:
        """The units of the project or, if it has only headers, those."""
        own = self._listing[0]
        units = [path for path in own if is_source(path)]
        return units or own

    @property
    def left_out(self) -> list[Gap]:
        others = [path for path in self._listing[1] if is_source(path)]
        return [Gap(shown_path(path), VENDORED_OR_BUILT) for path in others] + self._gaps

    def include_flags(self, source: str, given: list[str]) -> list[str]:
        """Folders that make the `#include` lines of a unit, and of its headers, resolve."""
        folders: dict[str, str] = {}
        pending, seen = [source], {source}
        for including in pending:
            here = os.path.dirname(including)
            for is_quoted, name in self._includes_of(including):
                candidates = [*([here] if is_quoted else []), *given, *folders]
                found = next((f for f in candidates if os.path.isfile(os.path.join(f, name))), None)
                if found is None or (not is_quoted and folders.get(found) == "-iquote"):
                    found = self._folder_with(name, here, is_quoted)
                    if found is None:
                        continue
                    folders[found] = "-iquote" if is_quoted else _flag_for(found)
                header = os.path.normpath(os.path.join(found, name))
                if header not in seen:
                    seen.add(header)
                    pending.append(header)
        return [word for folder, flag in folders.items() for word in (flag, folder)]

    def _includes_of(self, path: str) -> list[tuple[bool, str]]:
        if path not in self._includes:
            found = _INCLUDE.findall(_read(path))
            self._includes[path] = [(mark == b'"', os.fsdecode(name)) for mark, name in found]
        return self._includes[path]

    def _folder_with(self, name: str, near: str, is_quoted: bool) -> str | None:
        if not is_quoted and _SYSTEM_HEADER.fullmatch(name):
            return None  # a compatibility header in the tree must not hide the real one
        ending = os.sep + os.path.normpath(name)
        matches = [
            p for p in self._listing[2].get(os.path.basename(name), ()) if p.endswith(ending)
        ]
        folders = [path.removesuffix(ending) for path in matches]
        return min(
            folders,
            key=lambda folder: (-len(os.path.commonpath([folder, near])), len(folder), folder),
            default=None,
        )
