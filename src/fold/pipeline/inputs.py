"""Turns the paths and flags of a scan into the units to analyse."""

import functools
import itertools
import os
from pathlib import Path
from typing import Final, NamedTuple

from msgspec.structs import replace

from fold.frontends.clang.parsing import is_cxx
from fold.model.errors import FoldError
from fold.model.finding import CompileUnit, Gap
from fold.model.options import ScanOptions
from fold.model.paths import (
    C_FAMILY_SUFFIXES,
    is_header,
    is_source,
)
from fold.pipeline.database import DATABASE_NAME, find_database, read_database
from fold.pipeline.flags import with_paths
from fold.pipeline.selection import is_selected, nothing_selected
from fold.pipeline.sources import shown_path
from fold.pipeline.tree import VENDORED_OR_BUILT, Tree, is_vendored, looks_like_cxx

_VENDORED: Final = "vendored"
_NOT_COMPILED: Final = f"not in {DATABASE_NAME}"


class Inputs(NamedTuple):
    units: list[CompileUnit]
    root: str  # vendored folders are looked for below it
    left_out: list[Gap]
    databases: list[str]


def collect_inputs(options: ScanOptions) -> Inputs:
    paths = [Path(os.path.abspath(path)) for path in options.paths]
    database = _given_database(options, paths)
    paths = [path for path in paths if path.name != DATABASE_NAME]
    left_out: list[Gap] = []
    if database is not None and not paths:
        units = read_database(database, options.query_driver)
        root = os.path.commonpath([os.path.dirname(unit.path) for unit in units])
        units, databases = _without_vendored(units, root, left_out), [database]
    else:
        paths = paths or [Path.cwd()]
        root = os.path.commonpath([path if path.is_dir() else path.parent for path in paths])
        finder = _Finder(options, database, Path(root), left_out)
        units = [unit for path in paths for unit in finder.units_of(path)]
        databases = list(finder.loaded)
    flags = tuple(with_paths(options.compiler_flags, os.path.abspath))
    unique = {
        unit.path: replace(unit, arguments=unit.arguments + flags) for unit in reversed(units)
    }
    for path in sorted(unique):
        if not os.path.lexists(path) and Path(path).is_relative_to(unique[path].directory):
            left_out.append(Gap(shown_path(path), "it does not exist; the build may generate it"))
            del unique[path]
    if not unique and left_out:
        remedy = "name its folder" if left_out[0].reason == _VENDORED else "check --compile-db"
        raise FoldError(
            f"every file is left out: {left_out[0].path}: {left_out[0].reason}; {remedy}"
        )
    chosen = _selected([_for_its_language(unique[path]) for path in sorted(unique)], options)
    left_out = [gap for gap in left_out if is_selected(gap.path, options)]
    return Inputs(chosen, root, left_out, list(map(str, databases)))


def is_unbuilt(gap: Gap) -> bool:
    """The file was left out since it is no part of the project's own build."""
    return gap.reason in (_VENDORED, VENDORED_OR_BUILT, _NOT_COMPILED)


def _given_database(options: ScanOptions, paths: list[Path]) -> Path | None:
    if options.compile_db is None:
        return next((path for path in paths if path.name == DATABASE_NAME), None)
    given = Path(options.compile_db)
    found = find_database(given) if given.is_dir() else given
    if found is None:
        raise FoldError(f"{given} holds no {DATABASE_NAME}; give the build folder or the file")
    return found


def _without_vendored(
    units: list[CompileUnit], root: str, left_out: list[Gap]
) -> list[CompileUnit]:
    vendored = {unit.path for unit in units if is_vendored(unit.path, root)}
    left_out += [Gap(shown_path(path), _VENDORED) for path in sorted(vendored)]
    return [unit for unit in units if unit.path not in vendored]


class _Finder:
    def __init__(
        self, options: ScanOptions, database: Path | None, root: Path, left_out: list[Gap]
    ) -> None:
        self._database = database
        self._left_out = left_out
        self._find = functools.cache(find_database)
        self._allowed_drivers = options.query_driver
        self.loaded: dict[Path, list[CompileUnit]] = {}
        self._given_folders = _include_folders(with_paths(options.compiler_flags, os.path.abspath))
        self._has_language = any(flag.startswith("-x") for flag in options.compiler_flags)
        self._project = Tree(_project_root(root))

    def _entries(self, folder: Path) -> list[CompileUnit]:
        upwards = [it for it in folder.parents if it.is_relative_to(self._project.root)]
        database = self._database or next(filter(None, map(self._find, [folder, *upwards])), None)
        if database is not None and database not in self.loaded:
            self.loaded[database] = read_database(database, self._allowed_drivers)
        return self.loaded[database] if database else []

    def units_of(self, path: Path) -> list[CompileUnit]:
        if not path.is_dir():
            if path.suffix not in C_FAMILY_SUFFIXES and not self._has_language:
                raise FoldError(f"{path.name} is not a C or C++ file; if it is, add `-- -x c`")
            known = [u for u in self._entries(path.parent) if _resolved(u.path) == path.resolve()]
            return known or [self._inferred(str(path))]
        known = [u for u in self._entries(path) if _resolved(u.path).is_relative_to(path.resolve())]
        tree = self._project if self._project.root == str(path) else Tree(path)
        if known:
            compiled = {_resolved(unit.path) for unit in known}
            self._left_out += [
                Gap(shown_path(source), _NOT_COMPILED)
                for source in tree.sources
                if is_source(source) and _resolved(source) not in compiled
            ]
            return _without_vendored(known, str(path), self._left_out)
        if self._database is not None:
            raise FoldError(f"{self._database} has no entry under {path}; check --compile-db")
        if not tree.sources:
            raise FoldError(f"no C or C++ files in {shown_path(str(path))}; give the source folder")
        self._left_out += tree.left_out
        return [self._inferred(source) for source in tree.sources]

    def _inferred(self, source: str) -> CompileUnit:
        flags = self._project.include_flags(source, self._given_folders)
        if is_header(source) and not self._has_language:
            flags = ["-x", "c++" if looks_like_cxx(Path(source)) else "c", *flags]
        unit = CompileUnit(source, os.path.dirname(source), tuple(flags))
        return replace(unit, arguments=("-std=gnu++20", *flags)) if is_cxx(unit) else unit


def _resolved(path: str) -> Path:
    return Path(os.path.realpath(path))  # which, unlike `resolve`, bears a loop of links


def _project_root(folder: Path) -> Path:
    """Headers often live beside the folder that is scanned: in the checkout, or below here."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
        if candidate == Path.cwd() and candidate not in (Path.home(), Path(candidate.anchor)):
            return candidate
    return folder.parent if folder.name in ("src", "source", "lib") else folder


def _include_folders(flags: list[str]) -> list[str]:
    pairs = itertools.pairwise(flags)
    return [folder for flag, folder in pairs if flag in ("-I", "-isystem", "-iquote")]


def _for_its_language(unit: CompileUnit) -> CompileUnit:
    """In a mixed project, `-std=c++20` is meant for the C++ units only."""
    cxx = is_cxx(unit)
    kept = [f for f in unit.arguments if not f.startswith("-std=") or ("++" in f) == cxx]
    return replace(unit, arguments=tuple(kept))


def _selected(units: list[CompileUnit], options: ScanOptions) -> list[CompileUnit]:
    chosen = [unit for unit in units if is_selected(unit.path, options)]
    if not chosen:
        raise nothing_selected(options)
    return chosen[: options.max_tus]
