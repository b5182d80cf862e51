"""Finds the build files above a source, and turns what they say into its flags."""

import os
import re
from pathlib import Path
from typing import Final, NamedTuple, final

from fold.frontends.clang.toolchain import target_of
from fold.model.finding import PLATFORM, Gap
from fold.model.ids import stable_id
from fold.model.options import ScanOptions
from fold.pipeline.inputs.builds.autoconf import read_autoconf
from fold.pipeline.inputs.builds.build import Build, text_below
from fold.pipeline.inputs.builds.cmake import read_cmake
from fold.pipeline.inputs.builds.platforms import foreign_header
from fold.pipeline.inputs.flags import macros_of
from fold.pipeline.inputs.tree import Tree
from fold.pipeline.storage.cache import default_folder
from fold.system.sources import shown_path
from fold.system.writing import replacing

_DATABASE_COMMANDS: Final = {
    "CMakeLists.txt": "cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    "meson.build": "meson setup build",
    "configure": "./configure && bear -- make",
    "configure.ac": "autoreconf -i && ./configure && bear -- make",
    "Makefile": "bear -- make",
}
# These only add declarations, so it does not matter under which condition a build sets them.
_FEATURE: Final = re.compile(r"-D_(?:GNU|DEFAULT)_SOURCE\b")
_CONFIGURED_MARKS: Final = ("CMakeCache.txt", "config.status")
_BELOW: Final = "below"
_PRIVATE: Final = 0o700


def database_command(folder: Path) -> str:
    """What would write a database for the project there, if its build system is known."""
    return next((it for name, it in _DATABASE_COMMANDS.items() if (folder / name).is_file()), "")


class _Reading(NamedTuple):
    build: Build
    folders: list[str]  # with the headers that configuring would write


@final
class BuildFiles:
    """They are read for this machine, so not at all for another target."""

    def __init__(self, project: Tree, options: ScanOptions) -> None:
        flags = options.compiler_flags
        self._project = project
        self._is_native = not target_of(flags) and not any("sysroot" in it for it in flags)
        self._is_configured_by_hand = bool(macros_of(flags))
        self._store = os.path.abspath(options.cache_dir or default_folder())
        self._readings: dict[Path, _Reading] = {}

    def _reading_for(self, source: str) -> _Reading:
        """Of the outermost build, of which those below it are parts."""
        above = [it for it in Path(source).parents if it.is_relative_to(self._project.root)]
        root = next(filter(database_command, reversed(above)), None)
        if root is None or not self._is_native:
            return _Reading(Build(), [])
        if root not in self._readings:
            build = _read(root)
            is_wanted = not self._is_configured_by_hand
            self._readings[root] = _Reading(build, self._write(root, build) if is_wanted else [])
        return self._readings[root]

    def macros(self, source: str) -> list[str]:
        build = self._reading_for(source).build
        known = build.macros_by_source.get(source, build.macros)
        return [] if self._is_configured_by_hand else known

    def header_folders(self, source: str) -> list[str]:
        return self._reading_for(source).folders

    def for_other_systems(self, sources: list[str]) -> dict[str, Gap]:
        """None if they are most of the sources: then that system is what the user wants read."""
        reasons = {it: why for it in sources if self._is_native and (why := self._why_foreign(it))}
        return {
            path: Gap(shown_path(path), f"for another system: {why}", accepted_by=PLATFORM)
            for path, why in reasons.items()
            if 2 * len(reasons) <= len(sources)
        }

    def _why_foreign(self, source: str) -> str:
        build = self._reading_for(source).build
        if source in build.macros_by_source:
            return ""
        if not build.elsewhere.isdisjoint((source, *map(str, Path(source).parents))):
            return "CMake does not build it on this one"
        header = foreign_header(source)
        is_missing = header and not self._project.files_named(os.path.basename(header))
        return f"it needs {header}" if is_missing else ""

    def _write(self, root: Path, build: Build) -> list[str]:
        """Under a name for their contents, where a later `fold confirm` finds them again."""
        due = {it: text for it, text in build.headers.items() if not self._is_built(root, it)}
        store = os.path.join(self._store, "configured")
        home = Path(store, stable_id(*sorted(due.items())))
        try:
            for name, text in due.items():
                if not (home / name).is_file():
                    os.makedirs(store, _PRIVATE, exist_ok=True)
                    os.makedirs((home / name).parent, exist_ok=True)
                    with replacing(str(home / name)) as file:
                        file.write(text.encode(errors="replace"))
            folders = {home / folder for name in due for folder in Path(name).parents}
            if folders == {home}:  # sources in a folder may ask for `../config.h`
                folders.add(home / _BELOW)
                os.makedirs(home / _BELOW, exist_ok=True)
        except OSError:
            return []  # the units then report the headers as missing
        return sorted(map(str, folders))

    def _is_built(self, root: Path, header: str) -> bool:
        copies = self._project.files_named(os.path.basename(header))
        return any(is_configured(it, root) for it in copies) or (root / header).exists()


def is_configured(header: str, root: Path) -> bool:
    """Whether it lies in a folder that a build has been set up in."""
    folders = (it for it in Path(header).parents if it.is_relative_to(root))
    return any((it / mark).exists() for it in folders for mark in _CONFIGURED_MARKS)


def _read(root: Path) -> Build:
    try:
        if (root / "CMakeLists.txt").is_file():
            return read_cmake(str(root))
    except RecursionError:
        return Build()  # no real project nests so deeply, and its units then show what they lack
    if (root / "configure.ac").is_file():
        return read_autoconf(str(root))
    text = "".join(text_below(str(root), str(root / it)) for it in ("Makefile", "meson.build"))
    return Build(sorted(set(_FEATURE.findall(text))))
