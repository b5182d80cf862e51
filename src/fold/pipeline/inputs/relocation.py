"""Where the paths of a compilation database are now, if its checkout or build folder has moved."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Final, NamedTuple

_SAMPLE: Final = 40  # entries
_HIGHEST: Final = 3  # folders above the database that may be the checkout


def is_windows_path(path: str) -> bool:
    return bool(re.match(r"[A-Za-z]:[\\/]", path)) or ("\\" in path and "/" not in path)


def joined(directory: str, path: str) -> str:
    """Elsewhere than on Windows, `C:\\src` becomes `/C:/src`, a folder that has moved."""
    if os.sep == "/" and not ("\\" in path and os.path.exists(os.path.join(directory, path))):
        path = re.sub(r"^([A-Za-z]):/", lambda it: f"/{it[1].upper()}:/", path.replace("\\", "/"))
    return os.path.normpath(os.path.join(directory, path))


class Move(NamedTuple):
    old: Path
    new: Path


def moved(path: str, moves: list[Move]) -> str:
    for old, new in moves:
        if Path(path).is_relative_to(old):
            now = str(new / Path(path).relative_to(old))
            return path if os.path.exists(path) and not os.path.exists(now) else now
    return path


def find_moves(home: Path, directories: list[str], files: list[str]) -> list[Move]:
    """`home` holds the database. The first move that applies to a path is the one that counts."""
    build, sample = Path(os.path.commonpath(directories)), files[:: len(files) // _SAMPLE + 1]
    is_there = any(map(os.path.isfile, sample))
    if is_there and build.resolve().is_relative_to(home.resolve()):
        return []
    # Files that still exist give way only to a copy of the tree that the database itself is in.
    anchors = [home, *home.parents[:_HIGHEST], *([] if is_there else [Path.cwd()])]
    votes = Counter(
        Move(old, anchor)
        for file in map(Path, sample)
        for anchor in dict.fromkeys(anchors)
        for old in reversed(file.parents)
        if (anchor / file.relative_to(old)).is_file()
    )
    best = max(votes.values(), default=0)
    likely = [move for move, count in votes.items() if count == best]
    if best < sum(map(os.path.isfile, sample)):
        likely = []
    # Of equals, one that explains where the database is, else none; then the widest.
    likely.sort(
        key=lambda it: (moved(str(build), [it]) != str(home), it.old != it.new, len(it.old.parts))
    )
    moves = [move for move in likely[:1] if move.old.resolve() != move.new.resolve()]
    if not os.path.isdir(moved(str(build), moves)):
        moves.insert(0, Move(build, home))
    return moves
