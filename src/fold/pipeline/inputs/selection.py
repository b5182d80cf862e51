"""Which files the user wants scanned, and which findings shown."""

import fnmatch
import glob
import os
import re
from pathlib import Path

from fold.model.errors import FoldError, NothingSelectedError
from fold.model.options import ScanOptions
from fold.system.git import changed_below, git_line
from fold.system.sources import shown_path


def matches_glob(path: str, patterns: list[str]) -> bool:
    """A pattern that matches a folder matches all that is in it. `*` also matches `/`."""
    if not patterns:
        return False
    absolute = Path(os.path.abspath(path))
    here = glob.escape(os.getcwd())
    anchored = [
        it if it[:1] == "*" else os.path.normpath(os.path.join(here, it)) for it in patterns
    ]
    wanted = [pattern.replace("**/", "*") for pattern in anchored]
    names = [str(it) for it in (absolute, *absolute.parents) if not Path.cwd().is_relative_to(it)]
    return any(fnmatch.fnmatchcase(name, pattern) for name in names for pattern in wanted)


def is_excluded(path: str, options: ScanOptions) -> bool:
    return matches_glob(path, options.exclude + options.vendored)


def is_selected(path: str, options: ScanOptions) -> bool:
    def matches(flag: str, pattern: str) -> bool:
        try:
            return any(re.search(pattern, it) for it in (os.path.abspath(path), shown_path(path)))
        except re.error as error:
            raise FoldError(f"{flag} is not a regular expression: {error}; correct it") from error

    wanted, unwanted = options.path_regex, options.exclude_regex
    return (
        (wanted is None or matches("--path-regex", wanted))
        and (unwanted is None or not matches("--exclude-regex", unwanted))
        and not is_excluded(path, options)
    )


def nothing_selected(options: ScanOptions) -> NothingSelectedError:
    names = ("path_regex", "exclude_regex", "exclude", "vendored")
    flags = [f"--{name.replace('_', '-')}" for name in names if getattr(options, name)]
    return NothingSelectedError(f"{' with '.join(flags)} leaves no file to scan; change it")


def changed_files(revision: str, near: Path) -> set[str]:
    """The real paths of what differs from the merge base with `revision`, committed or not."""
    top = git_line(near if near.is_dir() else near.parent, "rev-parse", "--show-toplevel")
    if not top:
        raise FoldError("--changed-since needs git and a checkout; run it inside one")
    root = Path(top)
    base = git_line(root, "merge-base", "--end-of-options", revision, "HEAD")
    if not base:
        raise FoldError(
            f"`{revision}` is unknown, or shares no history with HEAD here; fetch it, "
            "and in a shallow clone run `git fetch --unshallow`"
        )
    names = changed_below(root, base)
    if names is None:
        raise FoldError(f"git cannot list the changes since `{revision}`; see `git status`")
    paths = {os.path.realpath(root / name) for name in names}
    # Git names a submodule, or a repository that it does not track, and not the files in it.
    inside = [Path(it).rglob("*") for it in paths if os.path.exists(os.path.join(it, ".git"))]
    return paths.union(*(map(str, files) for files in inside))
