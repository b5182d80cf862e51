"""Picks first inputs among the sample files that a project keeps for its tests and examples."""

import itertools
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Final

from fold.model.paths import C_FAMILY_SUFFIXES, suffix_of
from fold.model.text import words
from fold.pipeline.inputs.walk import walk

_HOME: Final = re.compile(r"(?:^|/)[\w-]*(?:test|example|sample|data|fixture|demo)[\w-]*/", re.I)
# What earlier fuzzing has made is used only if the user names it.
_FUZZED: Final = re.compile(
    r"fuzz|corpus|corpora|seed|crash|cve|afl|regress|overflow|(?<![a-z])(?:poc|oob|uaf)(?![a-z])"
    r"|asan|ubsan|leak|issue|bug|id[:_]\d{6}|[0-9a-f]{32}",
    re.I,
)
_NO_SAMPLES: Final = C_FAMILY_SUFFIXES | words(
    ".am .in .ac .m4 .mk .cmake .sh .bat .py .pl .o .a .so .inc .sln .vcxproj .vcproj .filters",
    ".bazel .build .gradle .java .cs .go .rs .pbxproj",
)
_OF_A_BUILD: Final = re.compile(r"\.|makefile|cmakelists|readme|license|copying|build", re.I)
_LARGEST: Final = 64 << 10
_MOST_BYTES: Final = 1 << 20
_MOST: Final = 200


def find_samples(root: str, out_dir: Path) -> list[bytes]:
    """The smallest of each suffix first, so that every format has some."""
    kinds: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for path, name, _ in walk(Path(root), with_ignored=False):
        is_data = suffix_of(name) not in _NO_SAMPLES and not _OF_A_BUILD.match(Path(name).name)
        if not (is_data and _HOME.search(name)) or _FUZZED.search(name):
            continue
        is_plain = os.path.isfile(path) and Path(path).resolve().is_relative_to(
            Path(root).resolve()
        )
        if is_plain and not Path(path).is_relative_to(out_dir):
            size = os.path.getsize(path)
            kinds[suffix_of(name)] += [(size, path)] * (size > 0)
    in_turn = itertools.chain(*itertools.zip_longest(*map(sorted, kinds.values())))
    found: list[bytes] = []
    left = _MOST_BYTES
    for size, path in filter(None, in_turn):
        # Of a large one, the start has the headers that a fuzzer would not find.
        if len(found) < _MOST and min(size, _LARGEST) <= left:
            with open(path, "rb") as file:
                found.append(file.read(_LARGEST))
            left -= len(found[-1])
    return found
