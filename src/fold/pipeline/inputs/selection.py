"""Which files the user wants scanned, and which findings shown."""

import fnmatch
import functools
import glob
import os
import re
from pathlib import Path

from fold.model.errors import FoldError, NothingSelectedError
from fold.model.options import ScanOptions
from fold.system.git import changed_below, empty_tree, git_line, git_names, revision_of, run_git
from fold.system.sources import shown_path


def matches_glob(path: str, patterns: list[str]) -> bool:
    """A pattern that matches a folder matches all that is in it. `*` also matches `/`."""
    if not patterns:
        return False
    absolute = Path(os.path.abspath(path))
    wanted = _any_of(tuple(patterns), os.getcwd())
    names = [str(it) for it in (absolute, *absolute.parents) if not Path.cwd().is_relative_to(it)]
    return any(map(wanted.match, names))


@functools.lru_cache
def _any_of(patterns: tuple[str, ...], folder: str) -> re.Pattern[str]:
    here = glob.escape(folder)
    anchored = [
        it if it[:1] == "*" else os.path.normpath(os.path.join(here, it)) for it in patterns
    ]
    native = [it.replace("/", os.sep).replace(f"**{os.sep}", "*") for it in anchored]
    return re.compile("|".join(map(fnmatch.translate, native)))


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


def _checkout_of(near: Path, flag: str) -> Path:
    done = run_git(near if near.is_dir() else near.parent, "rev-parse", "--show-toplevel")
    if done.returncode:
        raise FoldError(f"{flag} needs git and a checkout; run it inside one")
    return Path(os.fsdecode(done.stdout).removesuffix("\n"))


def untracked_patterns(near: Path) -> list[str]:
    """For `exclude`. What git ignores is no part of a commit either, but a build may need it."""
    root = _checkout_of(near, "--tracked-only")
    names = git_names(root, "ls-files", "-oz", "--exclude-standard", "--directory")
    if names is None:
        raise FoldError("git cannot list the untracked files; see `git status`")
    return [glob.escape(str(root / name)) for name in names]


def changed_files(revision: str, near: Path) -> set[str]:
    """The real paths of what differs from the merge base with `revision`, committed or not."""
    root = _checkout_of(near, "--changed-since")
    base = git_line(root, "merge-base", "--end-of-options", revision, "HEAD")
    if revision == "HEAD" and not revision_of(root):
        base = empty_tree(root)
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
