"""Comments that silence a finding: Fold's own, and clang-tidy's."""

import fnmatch
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Final, NamedTuple, final

from fold.model.finding import Finding, Gap, Location
from fold.model.text import decode_text, suggestion
from fold.system.sources import Sources

_MENTION: Final = re.compile(rb"NOLINT|fold:")
_OWN: Final = re.compile(r"(?://|/\*|#)\s*fold:\s*ignore\b(?:\[([^\]]*)\])?")
_NOLINT: Final = re.compile(r"(?://|/\*|#).*?\bNOLINT(NEXTLINE|BEGIN|END)?\b(?:\(([^)]*)\))?")
_ALONE: Final = re.compile(r"\s*(?://|\{?/\*|#(?![a-z]))")
_PREFIX: Final = "fold-"
# What clang-tidy calls the same fault, so that a project's earlier verdicts still hold.
_ANALYZER: Final = {
    "null-deref": "core.NullDereference core.NonNullParamChecker core.CallAndMessage",
    "div-by-zero": "core.DivideZero",
    "bad-shift": "core.BitwiseShift",
    "oob": "security.ArrayBound",
    "uninit": "core.uninitialized.Assign core.uninitialized.Branch core.uninitialized.UndefReturn "
    "core.UndefinedBinaryOperatorResult core.CallAndMessage",
    "uaf": "unix.Malloc cplusplus.NewDelete cplusplus.InnerPointer core.StackAddressEscape",
    "double-free": "unix.Malloc cplusplus.NewDelete",
    "bad-free": "unix.Malloc unix.MismatchedDeallocator",
    "leak": "unix.Malloc unix.Stream cplusplus.NewDeleteLeaks",
    "taint-sink": "optin.taint.GenericTaint",
    "redundant-store": "deadcode.DeadStores",
    "use-after-move": "cplusplus.Move",
}
_TIDY: Final = {
    "use-after-move": "bugprone-use-after-move",
    "complexity": "readability-function-cognitive-complexity",
}


class Comment(NamedTuple):
    line: int
    covers: range
    name: str  # of a detector; for NOLINT, a pattern of clang-tidy's
    is_pattern: bool = False

    def silences(self, detector: str) -> bool:
        if not self.is_pattern:
            return self.name == detector
        others = [f"clang-analyzer-{it}" for it in _ANALYZER.get(detector, "").split()]
        names = [detector, _PREFIX + detector, *others, _TIDY.get(detector, detector)]
        return bool(fnmatch.filter(names, self.name))


def comments_in(lines: Iterable[tuple[int, str]]) -> Iterator[Comment]:
    begun: dict[str, int] = {}
    for number, text in lines:
        for own in _OWN.finditer(text):
            covers = range(number, number + 1 + bool(_ALONE.match(text)))
            yield from (Comment(number, covers, it.strip()) for it in (own[1] or "").split(","))
        for kind, listed in _NOLINT.findall(text):
            for name in map(str.strip, (listed or "*").split(",")):
                first = begun.pop(name, number) if kind == "END" else number + (kind == "NEXTLINE")
                is_own = name.startswith(_PREFIX) and "*" not in name
                if kind == "BEGIN":
                    begun[name] = number
                else:
                    covers = range(first, max(first, number) + 1)
                    own_name = name.removeprefix(_PREFIX) if is_own else name
                    yield Comment(min(first, number), covers, own_name, not is_own)


@final
class Suppressions:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._comments: dict[str, list[Comment]] = {}
        self._used: set[tuple[str, Comment]] = set()

    def _of(self, path: str) -> list[Comment]:
        if path not in self._comments:
            lines = self._sources.lines_with(path, _MENTION)
            self._comments[path] = list(comments_in((n, decode_text(it)) for n, it in lines))
        return self._comments[path]

    def silence(self, finding: Finding, *other_places: Location) -> bool:
        used = {
            (place.path, it)
            for place in (finding.location, *finding.evidence.generated[-1:], *other_places)
            for it in (self._of(place.path) if place.line else ())
            if place.line in it.covers and it.silences(finding.detector)
        }
        self._used |= used
        return bool(used)

    def stale(
        self, paths: Iterable[str], selected: Collection[str], known: Collection[str]
    ) -> Iterator[Gap]:
        """Only those that name Fold. A bare NOLINT may be there for another tool."""
        for path in paths:
            for comment in self._of(path):
                name = comment.name
                if comment.is_pattern or (path, comment) in self._used:
                    continue
                if name in selected:
                    reason = f"no `{name}` finding is left here; remove the comment"
                elif name not in known:
                    remedy = suggestion(name, known, "write `ignore[DETECTOR]`")
                    reason = f"`{name}` is no detector; {remedy}"
                else:
                    continue
                yield Gap(path, f"line {comment.line}: {reason}")
