"""Changes to a lock file that take code from elsewhere, or other code under the same name."""

import re
from typing import Final

from fold.model.text import words
from fold.review.change import FileChange
from fold.review.score import Signals

_URL: Final = re.compile(
    r"""(?:\b([a-z][\w+]*)://(?:[^/@\s"']*@)?|git@|(github|gitlab):)([^\s"'?#]+)"""
)
_FORGES: Final = words("github.com codeload.github.com gitlab.com bitbucket.org codeberg.org")
_REGISTRIES: Final = words(
    "https://registry.npmjs.org https://registry.yarnpkg.com https://pypi.org https://rubygems.org",
    "https://files.pythonhosted.org https://index.crates.io",
    "https://github.com/rust-lang/crates.io-index",
)
# A line that says where a package's makers are, and not where its code comes from.
_DESCRIBES: Final = re.compile(r"\W*(?:funding|homepage|deprecated|issues)\W*[:=]\s*\S")
_FUNDING: Final = re.compile(
    r"(?:www\.)?(?:github\.com/sponsors|(?:opencollective|patreon|tidelift)\.com)/"
)
_CHECKSUM: Final = re.compile(r"(?i)integrity|checksum|sha\d+[:-]|\bhash\b")


def review_lock(signals: Signals, change: FileChange) -> None:
    known = _REGISTRIES.union(it for line in change.old_lines for it in _origins(line))
    for number, line in change.added.items():
        for origin in sorted(_origins(line) - known):
            signals.add("configuration", change.path, number, f"it takes code from `{origin}`")
            known |= {origin}
    lines = [*change.added.values(), *change.removed.values()]
    is_swap = change.added and change.removed and all(map(_CHECKSUM.search, lines))
    if is_swap and not any(map(_URL.search, lines)):
        signals.add("configuration", change.path, change.first_line, "only a checksum changes")


def _origins(line: str) -> set[str]:
    """Hosts; on a forge, where anyone may publish, repositories."""
    found = set()
    for scheme, forge, rest in () if _DESCRIBES.match(line) else _URL.findall(line):
        if _FUNDING.match(rest):
            continue
        parts = re.split("[/:]", f"{forge}.com/{rest}" if forge else rest)
        place = "/".join(parts[: 3 if parts[0] in _FORGES else 1]).removesuffix(".git")
        found.add(f"{scheme.rpartition('+')[2] or 'https'}://{place}")
    return found
