"""Reads a repository. Nothing is written, fetched, or run on behalf of its files."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final, NamedTuple, final

from fold.model.errors import FoldError
from fold.system.git import revision_of, run_git

SUBMODULE: Final = "160000"
SYMLINK: Final = "120000"
PLAIN: Final = "100644"
EXECUTABLE: Final = "100755"

_MAIN_LINES: Final = ("origin/HEAD", "origin/main", "origin/master", "main", "master", "trunk")
DEEPEN: Final = "run `git fetch --unshallow`, or check out with `fetch-depth: 0`"


class Entry(NamedTuple):
    mode: str
    blob: str


@final
class Repository:
    def __init__(self, folder: Path) -> None:
        self.root = folder
        if not folder.is_dir():
            raise FoldError(f"{folder} is not a folder; give one inside a git repository")
        asked = "--is-bare-repository", "--is-shallow-repository", "--show-object-format"
        done = self._run("rev-parse", *asked, "--show-cdup")
        if done.returncode:
            problem = _first_line(done.stderr)
            if "not a git repository" in problem:
                problem = f"{folder.absolute()} is not in a git repository; run this inside one"
            raise FoldError(f"{problem}, or use `fold scan`")
        bare, shallow, self.hash_name, *up = done.stdout.decode().split()
        self.is_bare, self.is_shallow = bare == "true", shallow == "true"
        self.root = Path(folder, *up).resolve()

    def _run(self, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return run_git(self.root, *arguments, given=given)

    def _output(self, *arguments: str, given: bytes = b"") -> bytes:
        done = self._run(*arguments, given=given)
        if done.returncode:
            problem = _first_line(done.stderr)
            raise FoldError(
                f"`git {arguments[0]}` failed: {problem}; fetch in full, or run `git fsck`"
            )
        return done.stdout

    def _records(self, *arguments: str) -> list[str]:
        return os.fsdecode(self._output(*arguments)).split("\0")[:-1]

    def _commit(self, revision: str) -> str | None:
        done = self._run(
            "rev-parse", "--verify", "-q", "--end-of-options", f"{revision}^{{commit}}"
        )
        return None if done.returncode else done.stdout.decode().strip()

    def _known_commit(self, flag: str, revision: str) -> str:
        commit = self._commit(revision)
        if commit is not None:
            return commit
        if self.is_shallow:
            raise FoldError(f"{flag} `{revision}` is not in this shallow clone; {DEEPEN}")
        remedy = "check the name, or run `git fetch`"
        if self._commit(f"origin/{revision}"):
            remedy = f"did you mean `origin/{revision}`?"
        raise FoldError(f"{flag} `{revision}` is an unknown revision; {remedy}")

    def endpoints(self, base: str | None, head: str | None) -> tuple[str | None, str | None]:
        """The commits to compare. None is the empty tree, or, for the second, the checkout."""
        if head is None and self.is_bare:
            raise FoldError("a bare repository has no working tree; give --head")
        chosen = None if head is None else self._known_commit("--head", head)
        tip = chosen or self._commit("HEAD")
        if base is not None:
            start = self._known_commit("--base", base)
            return self._merge_base(start, base, tip) if tip else start, chosen
        if tip is None:
            return None, None
        main = next(((it, name) for name in _MAIN_LINES if (it := self._commit(name))), None)
        is_detached = bool(self._run("symbolic-ref", "-q", "HEAD").returncode)
        if main is None and chosen is None and (self.is_shallow or is_detached):
            remedy = f"{DEEPEN}, and give --base" if self.is_shallow else "give --base"
            raise FoldError(f"this clone has no main line to compare with; {remedy}")
        start = self._merge_base(*main, tip) if main else tip
        return (self._parent(tip) if start == chosen else start), chosen

    def _merge_base(self, start: str, name: str, tip: str) -> str:
        found = self._run("merge-base", start, tip).stdout.decode().strip()
        if not found and self.is_shallow:
            raise FoldError(f"this shallow clone lacks the merge base with `{name}`; {DEEPEN}")
        if not found:
            raise FoldError(f"`{name}` shares no history with the change; give another --base")
        return found

    def _parent(self, commit: str) -> str | None:
        parent = self._commit(f"{commit}^")
        header = b"" if parent else self._output("cat-file", "commit", commit).partition(b"\n\n")[0]
        if b"\nparent " in header:
            raise FoldError(f"this shallow clone lacks the parent of {commit[:10]}; {DEEPEN}")
        return parent

    def tree(self, commit: str) -> dict[str, Entry]:
        entries = {}
        for record in self._records("ls-tree", "-rz", "--full-tree", commit):
            details, _, path = record.partition("\t")
            mode, _, blob = details.split()
            entries[path] = Entry(mode, blob)
        return entries

    def index(self) -> dict[str, Entry]:
        records = (it.partition("\t") for it in self._records("ls-files", "-sz"))
        return {path: Entry(*details.split()[:2]) for details, _, path in records}

    def touched(self) -> dict[str, str]:
        """Tracked files that may differ from the index, with their modes as git sees them."""
        records = self._records("diff-files", "--raw", "-z", "--ignore-submodules=dirty")
        return {path: it.split()[1] for it, path in zip(records[::2], records[1::2], strict=True)}

    def untracked(self) -> list[str]:
        return self._records("ls-files", "-oz", "--exclude-standard")

    def submodule_head(self, path: str) -> str:
        return revision_of(self.root / path)

    def blobs(self, names: Sequence[str], most_bytes: int) -> Iterator[tuple[str, bytes | None]]:
        """None for one that is too large."""
        wanted = []
        for line in self._output("cat-file", "--batch-check", given=_lines(names)).splitlines():
            name, kind, *size = line.decode().split()
            if kind == "missing":
                raise FoldError(
                    f"this clone lacks the object {name[:10]}; clone it without --filter"
                )
            if int(size[0]) > most_bytes:
                yield name, None
            else:
                wanted.append((name, int(size[0])))
        data = self._output("cat-file", "--batch", given=_lines([name for name, _ in wanted]))
        end = -1
        for name, length in wanted:
            start = data.index(b"\n", end + 1) + 1
            end = start + length
            yield name, data[start:end]


def _lines(names: Sequence[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _first_line(message: bytes) -> str:
    return message.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
