"""One side of a change as files in a temporary folder, for the compilers to read."""

import glob
import json
import os
import posixpath
import re
import shutil
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.model.options import ScanOptions
from fold.model.paths import LARGEST_FILE, is_test
from fold.pipeline.database import DATABASE_NAME, SOURCE_SUFFIXES, find_database, read_database
from fold.pipeline.flags import with_paths
from fold.pipeline.tree import HEADER_SUFFIXES
from fold.review.context import Context
from fold.review.git import SUBMODULE
from fold.review.kinds import language_of
from fold.review.snapshot import Snapshot

_INCLUDE: Final = re.compile(rb'#[ \t]*include[ \t]*([<"])(?:[^>"\n]*/)?([^>"\n/]+)')
_MOST_BORROWED: Final = 5000
_AMALGAMATION: Final = 4  # sources that one unit includes


def export_c(context: Context, snapshot: Snapshot, folder: Path, changed: set[str]) -> ScanOptions:
    """Returns the options for a scan from inside the folder."""
    paths = [path for path in snapshot.files if language_of(path) == "c"]
    snapshot.prefetch(paths)
    paths = [it for it in paths if not _is_source(it) or len(snapshot.read(it)) <= LARGEST_FILE]
    includes = {it for path in paths for it in _INCLUDE.findall(snapshot.read(path))}
    names = {os.fsdecode(name) for _, name in includes}
    included = [it for it in snapshot.files if posixpath.basename(it) in names]
    snapshot.export(sorted({*paths, *included}), folder)
    quoted = {os.fsdecode(name) for mark, name in includes if mark == b'"'}
    has_submodules = any(entry.mode == SUBMODULE for entry in snapshot.entries.values())
    if has_submodules or quoted.difference(map(posixpath.basename, included)):
        _borrow_headers(context, folder)
    options = replace(context.options, paths=["."], binary=[], compile_db=None)
    options.compiler_flags = _moved(context.options.compiler_flags, ".", context.root, folder)
    given = Path(context.options.compile_db or context.root)
    database = find_database(given) if given.is_dir() else given
    if database is not None and _write_database(database, context.root, folder):
        options.paths += sorted(it for it in changed.intersection(paths) if _is_source(it))
    else:
        options.exclude = [*options.exclude, *map(glob.escape, _repeats(snapshot, paths, changed))]
    return options


def _repeats(snapshot: Snapshot, paths: list[str], changed: set[str]) -> list[str]:
    """Untouched units that only compile other units again, as an amalgamation or a test may."""
    sources = {os.fsencode(posixpath.basename(it)) for it in paths if _is_source(it)}

    def included(path: str) -> int:
        return len(sources.intersection(name for _, name in _INCLUDE.findall(snapshot.read(path))))

    found = [it for it in paths if _is_source(it) and it not in changed]
    found = [it for it in found if included(it) >= (1 if is_test(it) else _AMALGAMATION)]
    return found if len(found) < sum(map(_is_source, paths)) else []


def _is_source(path: str) -> bool:
    return posixpath.splitext(path)[1] in SOURCE_SUFFIXES


def _borrow_headers(context: Context, folder: Path) -> None:
    """Those that git does not hold: configured, generated, or in a submodule."""
    count = 0
    for here, subfolders, names in os.walk(context.root):
        subfolders[:] = sorted(it for it in subfolders if it[0] != "." and it != "node_modules")
        for name in (it for it in names if os.path.splitext(it)[1] in HEADER_SUFFIXES):
            source = Path(here, name)
            path = source.relative_to(context.root).as_posix()
            is_tracked = path in context.base.entries or path in context.head.entries
            if not is_tracked and not source.is_symlink() and os.access(source, os.R_OK):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, folder / path)
                count += 1
        if count > _MOST_BORROWED:
            return


def _moved(flags: list[str], directory: str, root: Path, folder: Path) -> list[str]:
    """Include folders of the checkout become those of the export, where it has them."""

    def move(given: str) -> str:
        path = Path(directory, given).resolve()
        twin = folder / path.relative_to(root) if path.is_relative_to(root) else path
        return str(twin if twin.exists() else path if path.exists() else given)

    return with_paths(flags, move)


def _write_database(database: Path, root: Path, folder: Path) -> bool:
    entries = []
    for unit in read_database(database, []):
        path = Path(unit.path).resolve()
        if path.is_relative_to(root) and (twin := folder / path.relative_to(root)).is_file():
            flags = _moved(list(unit.arguments), unit.directory, root, folder)
            arguments = ["cc", *flags, "-c", str(twin)]
            entries.append({"directory": str(folder), "file": str(twin), "arguments": arguments})
    if entries:
        (folder / DATABASE_NAME).write_text(json.dumps(entries))
    return bool(entries)
