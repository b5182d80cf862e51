"""Starts git. Nothing is written or fetched, and no program that a repository names is run."""

import hashlib
import os
import re
import subprocess
from pathlib import Path
from typing import Final

from fold.model.errors import FoldError

_ENVIRONMENT: Final = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",
    "LC_ALL": "C",
    "FOLD_NO_FILTER": "",
}
# These pass files through the filters that `.gitattributes` names for them.
_FILTERING: Final = ("diff", "diff-files", "archive")
_TRUST: Final = re.compile(r"git config --global --add safe\.directory .*")


def blob_name(data: bytes, hash_name: str = "sha1") -> str:
    """As git names it, so that a scan and a review share their entries in the cache."""
    return hashlib.new(hash_name, b"blob %d\0%b" % (len(data), data)).hexdigest()


def run_git(
    folder: Path, *arguments: str, given: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    filters: list[str] = []
    if arguments[0] in _FILTERING:
        listing = "config", "--name-only", "-z", "--get-regexp", r"^filter\."
        filters = git_names(folder, *listing) or []
    # Not by `-c`, which would cut the name of a filter at its first `=`.
    blanked = [f"--config-env={name}=FOLD_NO_FILTER" for name in filters]
    environment = os.environ | _ENVIRONMENT
    command = ["git", "-c", "core.fsmonitor=", *blanked, "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, input=given, capture_output=True, env=environment)
    except OSError as error:
        raise FoldError("git is not installed, or not on PATH; install it") from error
    if done.returncode and (remedy := _TRUST.search(os.fsdecode(done.stderr))):
        problem = "git refuses this repository, since another user owns it"
        raise FoldError(f"{problem}; if you trust it, run `{remedy[0].strip()}`")
    return done


def _output(folder: Path, *arguments: str) -> str | None:
    """None without git, outside a checkout that it trusts, or for a revision that it lacks."""
    try:
        done = run_git(folder, *arguments)
    except FoldError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


def git_line(folder: Path, *arguments: str) -> str:
    return (_output(folder, *arguments) or "").removesuffix("\n")


def git_names(folder: Path, *arguments: str) -> list[str] | None:
    """Of a command that is given `-z`."""
    output = _output(folder, *arguments)
    return None if output is None else output.split("\0")[:-1]


def revision_of(folder: Path) -> str:
    return git_line(folder, "rev-parse", "--verify", "HEAD")


def empty_tree(folder: Path) -> str:
    """What a repository's first commit is compared with."""
    return git_line(folder, "hash-object", "-t", "tree", "--stdin")


def changed_below(folder: Path, revision: str) -> set[str] | None:
    """What differs from `revision`, committed or not. A submodule that has moved is one name."""
    # To look inside a submodule, git would start there with that repository's own filters.
    flags = "--name-only", "-z", "--no-renames", "--relative", "--ignore-submodules=dirty"
    tracked = git_names(folder, "diff", *flags, "--end-of-options", revision, "--")
    untracked = git_names(folder, "ls-files", "-oz", "--exclude-standard")
    return None if tracked is None or untracked is None else {*tracked, *untracked}
