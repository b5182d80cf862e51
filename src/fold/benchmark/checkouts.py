"""Revisions of the repositories that the user supplies, unpacked without touching them."""

import csv
import io
import os
import stat
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fold.model.errors import FoldError
from fold.model.text import decode_text
from fold.system.git import run_git

_SOURCE_SUFFIXES = (
    ".c",
    ".h",
    ".cc",
    ".cpp",
    ".cxx",
    ".hpp",
    ".hh",
    ".hxx",
    ".inc",
    ".inl",
    ".ipp",
    ".tcc",
    ".def",
)


def read_table(path: Path, columns: tuple[str, ...]) -> list[dict[str, str]]:
    """A table with tabs between its columns."""
    try:
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise FoldError(f"cannot read {path}: {error.strerror}; check --manifest") from error
    reader = csv.DictReader(
        io.StringIO(text, newline=None), delimiter="\t", quoting=csv.QUOTE_NONE, restval=""
    )
    missing = [column for column in columns if column not in (reader.fieldnames or ())]
    rows = [row for row in reader if any(row.values())]
    if missing or not rows:
        raise FoldError(f"{path} needs rows under the tab-separated columns {', '.join(columns)}")
    return rows


def find_checkout(folder: Path, repository: str) -> Path:
    owner, _, name = repository.rpartition("/")
    for candidate in (folder / owner / name, folder / name, folder / f"{name}.git"):
        if candidate.is_dir():
            return candidate
    raise FoldError(f"{folder} has no checkout of {repository}; clone it to {folder / name}")


def _git(checkout: Path, *arguments: str) -> bytes:
    done = run_git(checkout, *arguments)
    if done.returncode:
        problem = done.stderr.decode(errors="replace").strip()
        raise FoldError(f"git failed in {checkout}: {problem}; fetch its full history")
    return done.stdout


@contextmanager
def unpacked(checkout: Path, revision: str, only: str = "") -> Iterator[Path]:
    """The C and C++ files, or else all that is in the folder `only`."""
    names = (
        _git(checkout, "ls-tree", "-rz", "--name-only", revision)
        .decode(errors="replace")
        .split("\0")
    )
    sources = [only] if only else [name for name in names if name.endswith(_SOURCE_SUFFIXES)]
    # Not a tar file, which the Python of Debian 12 cannot unpack safely.
    data = _git(checkout, "archive", "--format=zip", "-0", revision, "--", *sources)
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(io.BytesIO(data)) as archive:
        links = {
            Path(path): archive.read(member)
            for member in archive.infolist()
            for path in [archive.extract(member, folder)]
            if stat.S_ISLNK(member.external_attr >> 16)
        }
        for path, target in links.items():  # only now, so that nothing is written through one
            path.unlink()
            path.symlink_to(os.fsdecode(target))
        home = Path(folder).resolve()
        for path in [it for it in links if not Path(os.path.realpath(it)).is_relative_to(home)]:
            path.unlink()
        yield home


def flags_in(folder: Path, flags: str) -> list[str]:
    return [f"-I{folder / flag[2:]}" if flag.startswith("-I") else flag for flag in flags.split()]
