"""Which files differ, which were renamed, and which of their lines are new."""

import difflib
import functools
import posixpath
from collections import Counter, defaultdict
from typing import Final, final

from fold.model.paths import is_binary, skipped_by_content, skipped_by_name
from fold.model.review import Status
from fold.review.git import SUBMODULE, SYMLINK
from fold.review.kinds import CODE, is_list, is_named_as_docs, kind_of, language_of
from fold.review.snapshot import Snapshot

_LEAST_LIKENESS: Final = 0.5
_MOST_PAIRS: Final = 40_000
_LONGEST_EXACT_DIFF: Final = 4000  # lines; difflib is quadratic


@final
class FileChange:
    def __init__(
        self, base: Snapshot, head: Snapshot, old_path: str | None, path: str | None
    ) -> None:
        self.path = path or old_path or ""
        self.old_path = old_path or self.path
        self.status: Status = (
            "added"
            if not old_path
            else "deleted"
            if not path
            else "modified"
            if path == old_path
            else "renamed"
        )
        self.old_data, self.data = base.read(old_path or ""), head.read(path or "")
        self.language = language_of(self.path)
        self.kind = kind_of(self.path)
        self.skipped = ""  # why its contents are not looked at
        entries = [base.entries.get(old_path or ""), head.entries.get(path or "")]
        modes = [entry.mode for entry in entries if entry]
        self.modes = modes[0], modes[-1]
        self.is_same = all(entries) and len({entry.blob for entry in entries if entry}) == 1
        if SUBMODULE in modes or SYMLINK in modes[-1:]:
            self.kind, self.skipped = (
                ("submodule", "a submodule") if SUBMODULE in modes else (self.kind, "a link")
            )
        elif is_binary(self.data or self.old_data):
            self.kind = self.kind if self.kind in ("asset", "docs", "lock", "test") else "binary"
            self.skipped = "binary"
        else:
            self.skipped = skipped_by_name(self.path) or skipped_by_content(
                self.data or self.old_data, self.kind in CODE and self.kind != "schema"
            )
        is_script = b"#!" in (self.data[:2], self.old_data[:2])
        if is_script and is_named_as_docs(self.path):
            self.kind = "source"  # `bin/install` is no `INSTALL`
        self.old_lines = [] if self.skipped else base.lines(old_path or "")
        self.lines = [] if self.skipped else head.lines(path or "")
        if self.kind == "docs" and any(
            is_list(self.path, it) for it in (self.old_lines, self.lines)
        ):
            self.kind = "config"

    @property
    def was_skipped(self) -> bool:
        return bool(skipped_by_name(self.old_path) or skipped_by_content(self.old_data, True))

    @functools.cached_property
    def kept(self) -> dict[int, int]:
        """For each line that is in both versions, but for its indentation: new number -> old."""
        old, new = ([line.strip() for line in lines] for lines in (self.old_lines, self.lines))
        start = len(posixpath.commonprefix([old, new]))
        end = len(posixpath.commonprefix([old[start:][::-1], new[start:][::-1]]))
        kept = {line: line for line in range(1, start + 1)}
        kept |= {len(new) - back: len(old) - back for back in range(end)}
        old, new = old[start : len(old) - end], new[start : len(new) - end]
        if max(len(old), len(new)) > _LONGEST_EXACT_DIFF:
            places = {text: number for number, text in enumerate(old)}
            blocks = [(places[text], at, 1) for at, text in enumerate(new) if text in places]
        else:
            blocks = list(difflib.SequenceMatcher(None, old, new).get_matching_blocks())
        for there, here, size in blocks:
            kept |= {start + here + n: start + there + n for n in range(1, size + 1)}
        return kept

    @functools.cached_property
    def added(self) -> dict[int, str]:
        return {n: line for n, line in enumerate(self.lines, 1) if n not in self.kept}

    @functools.cached_property
    def removed(self) -> dict[int, str]:
        kept = set(self.kept.values())
        return {n: line for n, line in enumerate(self.old_lines, 1) if n not in kept}

    @property
    def first_line(self) -> int:
        """Of the change, in the new version."""
        if self.status == "deleted":
            return 0
        filled = (number for number, line in self.added.items() if line.strip())
        return next(filled, 0) or min(next(iter(self.removed), 0), len(self.lines))


def changes(base: Snapshot, head: Snapshot) -> list[FileChange]:
    old, new = base.entries, head.entries
    differing = sorted(path for path in {*old, *new} if old.get(path) != new.get(path))
    for snapshot in (base, head):
        snapshot.prefetch(differing)
    gone = [path for path in differing if path not in new]
    renamed = _renames(base, head, gone, [path for path in differing if path not in old])
    moved_away = set(renamed.values())
    return [
        FileChange(
            base, head, path if path in old else renamed.get(path), path if path in new else None
        )
        for path in differing
        if path not in moved_away
    ]


def _renames(base: Snapshot, head: Snapshot, gone: list[str], fresh: list[str]) -> dict[str, str]:
    """New path -> old: the same contents, or else half of the same lines."""
    found: dict[str, str] = {}
    by_blob: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path in gone:
        by_blob[base.entries[path].blob, kind_of(path)].append(path)
    for path in fresh:
        if same := by_blob.get((head.entries[path].blob, kind_of(path))):
            found[path] = same.pop(0)
    gone = [path for paths in by_blob.values() for path in paths]
    fresh = [path for path in fresh if path not in found]
    if not gone or not fresh:
        return found
    is_crowded = len(gone) * len(fresh) > _MOST_PAIRS

    def family(path: str) -> object:
        return kind_of(path), language_of(path), is_crowded and posixpath.basename(path)

    candidates: dict[object, list[tuple[str, Counter[bytes]]]] = defaultdict(list)
    for path in gone:
        candidates[family(path)].append((path, _line_counts(base.read(path))))
    pairs = []
    for path in fresh:
        lines = _line_counts(head.read(path))
        for old_path, old_lines in candidates[family(path)]:
            likeness = (lines & old_lines).total() / max(lines.total(), old_lines.total(), 1)
            pairs += [(-likeness, path, old_path)] if likeness >= _LEAST_LIKENESS else []
    for _, path, old_path in sorted(pairs):
        if path not in found and old_path not in found.values():
            found[path] = old_path
    return found


def _line_counts(data: bytes) -> Counter[bytes]:
    return Counter(filter(None, map(bytes.strip, data.splitlines())))
