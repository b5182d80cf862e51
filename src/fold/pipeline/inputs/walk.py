"""The files below a folder, for every lane alike."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple

from fold.model.finding import Gap
from fold.model.text import words
from fold.pipeline.inputs.ownership import Owners
from fold.system.sources import shown_path

MOST_FOLDERS: Final = 20_000
LINKED_OUT: Final = "behind a link that leaves the project; name the folder to scan it"
_NEVER_ENTERED: Final = words(".git .hg .svn __pycache__")


class Listed(NamedTuple):
    path: str
    name: str  # below the root, with forward slashes
    left_out: str  # why, if it is not the project's own


def project_root(folder: Path) -> Path:
    """Headers often live beside the folder that is scanned: in the checkout, or below here."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
        if candidate == Path.cwd() and str(candidate) not in (
            os.path.expanduser("~"),
            candidate.anchor,
        ):
            return candidate
    return folder.parent if folder.name in ("src", "source", "lib") else folder


def walk(
    root: Path,
    gaps: list[Gap] | None = None,
    with_others: bool = False,
    with_ignored: bool = True,
) -> Iterator[Listed]:
    """Each file once, by its own name where a link leads to it too.

    `with_others` adds what is vendored or built. `gaps` gains what could not be listed.
    """
    owners, home = Owners.on_disk(str(root)), project_root(root.absolute()).resolve()
    gaps = [] if gaps is None else gaps
    pending: list[tuple[str, str]] = [("", "")]
    links: list[tuple[str, str]] = []
    linked_files: list[Listed] = []
    entered: dict[str, bool] = {}  # by real path: whether it is the project's own
    counts = {True: 0, False: 0}  # what is not its own must not use up the room for what is
    while pending or links:
        folder, left_out = (pending or links).pop()
        place = os.path.join(root, folder)
        real, is_own = os.path.realpath(place), not left_out
        if entered.get(real) or (real in entered and not is_own):
            continue
        entered[real] = is_own
        counts[is_own] += 1
        if counts[is_own] > MOST_FOLDERS:
            reason = f"what lies past its first {MOST_FOLDERS:,} folders; scan it in parts"
            if is_own and counts[is_own] == MOST_FOLDERS + 1:
                gaps.append(Gap(shown_path(str(root)), reason))
            continue
        try:
            entries = sorted(os.scandir(place), key=lambda entry: entry.name)
        except OSError as error:
            gaps.append(Gap(shown_path(place), f"the folder cannot be listed: {error.strerror}"))
            continue
        below: list[tuple[str, str]] = []
        for entry in entries:
            name = f"{folder}/{entry.name}" if folder else entry.name
            if entry.name in _NEVER_ENTERED or (not with_ignored and owners.is_ignored(name)):
                continue
            if not os.path.isdir(entry.path):
                if entry.is_symlink():
                    linked_files.append(Listed(entry.path, name, left_out))
                else:
                    yield Listed(entry.path, name, left_out)
                continue
            why = left_out or owners.why_foreign(name)
            if entry.is_symlink() and not Path(os.path.realpath(entry.path)).is_relative_to(home):
                why = why or owners.excuse(name) or LINKED_OUT
            if with_others or why in ("", LINKED_OUT):
                (links if entry.is_symlink() else below).append((name, why))
        pending += reversed(below)
    for link in linked_files:
        if with_others or not os.path.isfile(link.path):
            yield link
            continue
        target = Path(link.path).resolve()
        if not entered.get(str(target.parent)) or target.suffix != Path(link.path).suffix:
            yield link


def own_files(given: Path, gaps: list[Gap] | None = None) -> Iterator[tuple[Path, str]]:
    """Each with its name below the given path. Git's ignored files are left out."""
    if not given.is_dir():
        yield given, f"file{given.suffix}"  # named by the user, so wanted whatever it is called
        return
    for path, name, left_out in walk(given, gaps, with_ignored=False):
        if not left_out and os.path.isfile(path):
            yield Path(path), name


def rust_files(given: Path, gaps: list[Gap] | None = None) -> Iterator[str]:
    if given.is_dir():
        yield from (
            it.path for it in walk(given, gaps) if it.name.endswith(".rs") and not it.left_out
        )
    elif given.suffix == ".rs" and given.is_file():
        yield str(given)
