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

from fold.model.finding import Gap
from fold.model.options import ScanOptions
from fold.model.paths import (
    LARGEST_FILE,
    TOO_LARGE,
    is_header,
    is_source,
    is_test,
)
from fold.pipeline.inputs.database import DATABASE_NAME, find_database, read_database
from fold.pipeline.inputs.flags import with_paths
from fold.pipeline.inputs.selection import is_selected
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
    huge = [it for it in paths if is_source(it) and len(snapshot.read(it)) > LARGEST_FILE]
    gaps = [Gap(it, TOO_LARGE) for it in huge if context.is_own(it) and it not in changed]
    paths = [it for it in paths if it not in huge]
    includes = {it for path in paths for it in _INCLUDE.findall(snapshot.read(path))}
    names = {os.fsdecode(name) for _, name in includes}
    included = [it for it in snapshot.files if posixpath.basename(it) in names]
    snapshot.export(sorted({*paths, *included}), folder)
    quoted = {os.fsdecode(name) for mark, name in includes if mark == b'"'}
    has_submodules = any(entry.mode == SUBMODULE for entry in snapshot.entries.values())
    if has_submodules or quoted.difference(map(posixpath.basename, included)):
        gaps += _borrow_headers(context, folder, names)
    options = replace(context.options, paths=["."], binary=[], compile_db=None)
    options.vendored = [*options.vendored, *map(glob.escape, _foreign(context, snapshot, folder))]
    options.compiler_flags = _moved(context.options.compiler_flags, ".", context.root, folder)
    given = Path(context.options.compile_db or context.root)
    database = find_database(given) if given.is_dir() else given
    if database is not None and _write_database(database, context.root, folder):
        options.paths += sorted(it for it in changed.intersection(paths) if is_source(it))
    else:
        repeats = _repeats(snapshot, paths, changed)
        options.exclude = [*options.exclude, *map(glob.escape, repeats)]
        gaps += [Gap(it, "it compiles other units again") for it in repeats if context.is_own(it)]
    if snapshot is context.base:
        context.gaps_of_base.update((it.path, None) for it in gaps)
    else:
        context.coverage.left_out += [it for it in gaps if is_selected(it.path, context.options)]
    return options


def _foreign(context: Context, snapshot: Snapshot, folder: Path) -> list[str]:
    """The outermost folders that are vendored, built or not in git. An export has no evidence."""
    found = []
    for here, subfolders, _ in os.walk(folder):
        paths = {it: Path(here, it).relative_to(folder).as_posix() for it in subfolders}
        subfolders[:] = [
            name
            for name, path in paths.items()
            if snapshot.version(f"{path}/") and context.is_own(f"{path}/")
        ]
        found += [path for name, path in paths.items() if name not in subfolders]
    return sorted(found)


def _repeats(snapshot: Snapshot, paths: list[str], changed: set[str]) -> list[str]:
    """Untouched units that only compile other units again, as an amalgamation or a test may."""
    sources = {os.fsencode(posixpath.basename(it)) for it in paths if is_source(it)}

    def included(path: str) -> int:
        return len(sources.intersection(name for _, name in _INCLUDE.findall(snapshot.read(path))))

    found = [it for it in paths if is_source(it) and it not in changed]
    found = [it for it in found if included(it) >= (1 if is_test(it) else _AMALGAMATION)]
    return found if len(found) < sum(map(is_source, paths)) else []


def _borrow_headers(context: Context, folder: Path, included: set[str]) -> list[Gap]:
    """Those that git does not hold: configured, generated, or in a submodule."""
    found = []
    for here, subfolders, names in os.walk(context.root):
        subfolders[:] = [it for it in subfolders if it[0] != "." and it != "node_modules"]
        for name in (it for it in names if is_header(it)):
            source = Path(here, name)
            path = source.relative_to(context.root).as_posix()
            is_tracked = path in context.base.entries or path in context.head.entries
            if not is_tracked and not source.is_symlink() and os.access(source, os.R_OK):
                found.append((name not in included, path))
    for _, path in sorted(found)[:_MOST_BORROWED]:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(context.root / path, folder / path)
    reason = f"only {_MOST_BORROWED:,} of {len(found):,} headers that git does not hold were read"
    return [Gap(".", reason)] if len(found) > _MOST_BORROWED else []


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
