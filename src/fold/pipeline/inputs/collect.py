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
    CXX_SUFFIXES,
    is_header,
    is_source,
    suffix_of,
)
from fold.model.secrets import without_secret_value
from fold.pipeline.inputs.builds.reading import BuildFiles
from fold.pipeline.inputs.database import DATABASE_NAME, find_database, read_database
from fold.pipeline.inputs.flags import macros_of, respelt, with_paths
from fold.pipeline.inputs.ownership import Checkout
from fold.pipeline.inputs.selection import is_selected, nothing_selected
from fold.pipeline.inputs.tree import Tree, flag_for, left_out_as_foreign, looks_like_cxx
from fold.pipeline.inputs.walk import project_root
from fold.system.sources import shown_path

_NOT_COMPILED: Final = f"not in {DATABASE_NAME}"
_NOT_INCLUDED: Final = f"it defines functions, and no unit in {DATABASE_NAME} includes it"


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
    flags = tuple(with_paths(respelt(options.compiler_flags), os.path.abspath))
    unique: dict[tuple[str, tuple[str, ...]], CompileUnit] = {}
    for unit in sorted(units, key=lambda unit: unit.path):
        # A secret that never enters the scan is in no message, cache, report or reproducer.
        arguments = tuple(map(without_secret_value, unit.arguments + flags))
        if os.path.lexists(unit.path) or not Path(unit.path).is_relative_to(unit.directory):
            unique.setdefault((unit.path, macros_of(arguments)), replace(unit, arguments=arguments))
        else:
            left_out.append(
                Gap(shown_path(unit.path), "it does not exist; the build may generate it")
            )
    if not unique and left_out:
        remedy = "name its folder" if left_out[0].accepted_by else "check --compile-db"
        raise FoldError(
            f"every file is left out: {left_out[0].path}: {left_out[0].reason}; {remedy}"
        )
    chosen = _selected(list(map(_for_its_language, unique.values())), options)
    left_out = [gap for gap in left_out if is_selected(gap.path, options)]
    return Inputs(chosen, root, left_out, list(map(str, databases)))


def is_unbuilt(gap: Gap) -> bool:
    """The file was left out since it is no part of the project's own build."""
    return bool(gap.accepted_by) or gap.reason in (_NOT_COMPILED, _NOT_INCLUDED)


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
    checkout = Checkout(root)
    vendored = {unit.path: why for unit in units if (why := checkout.why_foreign(unit.path))}
    left_out += [left_out_as_foreign(*it) for it in sorted(vendored.items())]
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
        self._project = Tree(project_root(root))
        self._builds = BuildFiles(self._project, options)

    def _entries(self, folder: Path) -> list[CompileUnit]:
        upwards = [it for it in folder.parents if it.is_relative_to(self._project.root)]
        database = self._database or next(filter(None, map(self._find, [folder, *upwards])), None)
        if database is not None and database not in self.loaded:
            self.loaded[database] = read_database(database, self._allowed_drivers)
        return self.loaded[database] if database else []

    def units_of(self, path: Path) -> list[CompileUnit]:
        if not path.is_dir():
            if suffix_of(path) not in C_FAMILY_SUFFIXES and not self._has_language:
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
            headers = tree.unincluded([it.path for it in known], self._project, self._given_folders)
            self._left_out += [Gap(shown_path(header), _NOT_INCLUDED) for header in headers]
            self._left_out += [gap for gap in tree.left_out if not gap.accepted_by]
            return _without_vendored(known, str(path), self._left_out)
        if self._database is not None:
            raise FoldError(f"{self._database} has no entry under {path}; check --compile-db")
        if not tree.sources:
            raise FoldError(f"no C or C++ files in {shown_path(str(path))}; give the source folder")
        self._left_out += tree.left_out
        headers = tree.unincluded(tree.sources, self._project, self._given_folders)
        has_cxx = any(suffix_of(source) in CXX_SUFFIXES for source in tree.sources)
        foreign = self._builds.for_other_systems(tree.sources + headers)
        self._left_out += foreign.values()
        units = [self._inferred(source) for source in tree.sources if source not in foreign]
        return units + [self._inferred(it, has_cxx) for it in headers if it not in foreign]

    def _inferred(self, source: str, beside_cxx: bool = False) -> CompileUnit:
        configured = self._builds.header_folders(source)
        flags = [
            *(word for folder in configured for word in (flag_for(folder), folder)),
            *self._project.include_flags(source, self._given_folders + configured),
            *self._builds.macros(source),
        ]
        if is_header(source) and not self._has_language:
            flags = ["-x", "c++" if beside_cxx or looks_like_cxx(Path(source)) else "c", *flags]
        unit = CompileUnit(source, os.path.dirname(source), tuple(flags))
        return replace(unit, arguments=("-std=gnu++20", *flags)) if is_cxx(unit) else unit


def _resolved(path: str) -> Path:
    return Path(os.path.realpath(path))  # which, unlike `resolve`, bears a loop of links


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
