"""Picks first inputs among a project's data files, and among the literals of its tests."""

import base64
import codecs
import contextlib
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from fold.hunt.seeds import LARGEST_SEED
from fold.model.paths import C_FAMILY_SUFFIXES, is_auxiliary, suffix_of
from fold.model.text import words
from fold.pipeline.inputs.walk import Listed, walk
from fold.system.sources import read_bytes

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
_START: Final = 1 << 17  # of a file that is too large: it has the headers that are hard to find
_MOST_BYTES: Final = 16 << 20
_MOST: Final = 1000
_MOST_ELSEWHERE: Final = 20  # of one suffix, outside the folders for tests and examples

_STRING: Final = rb'"((?:[^"\\\n]|\\[\s\S])*)"'
_LITERAL: Final = re.compile(
    rb"//.*|/\*[\s\S]*?\*/|#\s*include.*|\'(?:\\.|[^\'\\\n])\'"  # these only have to be passed over
    rb'|R"(?P<mark>\w*)\((?P<raw>[\s\S]*?)\)(?P=mark)"'
    rb"|(?P<strings>(?:%s\s*)+)|\{(?P<numbers>\s*\d[^{}\"';]*)\}" % _STRING
)
_COMMENT: Final = re.compile(rb"//.*|/\*[\s\S]*?\*/")
_HEXADECIMAL: Final = re.compile(rb"(?:[0-9a-fA-F]{2} ?){4,}")
_BASE64: Final = re.compile(rb"[A-Za-z0-9+/]{40,}={0,2}")
_SHORTEST_LITERAL: Final = 4
_MOST_LITERALS: Final = 2000


def _files(root: str, out_dir: Path) -> Iterator[Listed]:
    home = Path(root).resolve()
    for it in walk(Path(root), with_ignored=False):
        is_plain = os.path.isfile(it.path) and Path(it.path).resolve().is_relative_to(home)
        if is_plain and not (_FUZZED.search(it.name) or Path(it.path).is_relative_to(out_dir)):
            yield it


def find_samples(root: str, out_dir: Path) -> list[bytes]:
    """The smallest of each suffix first, so that every format has some."""
    kinds: dict[tuple[str, bool], list[tuple[int, str]]] = defaultdict(list)
    for path, name, _ in _files(root, out_dir):
        is_data = suffix_of(name) not in _NO_SAMPLES and not _OF_A_BUILD.match(Path(name).name)
        if is_data and (size := os.path.getsize(path)):
            kind = suffix_of(name), bool(_HOME.search(name))
            kinds[kind].append((size if size <= LARGEST_SEED else _START, path))
    lists = (
        sorted(it)[: _MOST if at_home else _MOST_ELSEWHERE] for (_, at_home), it in kinds.items()
    )
    found: list[bytes] = []
    left = _MOST_BYTES
    for size, path in filter(None, itertools.chain(*itertools.zip_longest(*lists))):
        if len(found) < _MOST and size <= left:
            with open(path, "rb") as file:
                found.append(file.read(size))
            left -= size
    return found


def find_literals(root: str, out_dir: Path) -> list[bytes]:
    """The strings and arrays of bytes in tests and examples; the longest of each file first."""
    lists = [
        sorted(set(literals_in(read_bytes(path))), key=lambda it: (-len(it), it))
        for path, name, _ in _files(root, out_dir)
        if suffix_of(name) in C_FAMILY_SUFFIXES and is_auxiliary(name)
        if os.path.getsize(path) <= LARGEST_SEED
    ]
    in_turn = filter(None, itertools.chain(*itertools.zip_longest(*lists)))
    return [it for it in dict.fromkeys(in_turn) if len(it) >= _SHORTEST_LITERAL][:_MOST_LITERALS]


def literals_in(source: bytes) -> Iterator[bytes]:
    """A string of hexadecimal digits, or in Base64, also stands for the bytes that it spells."""
    for found in _LITERAL.finditer(source):
        with contextlib.suppress(ValueError):  # what is not bytes
            if found["raw"]:
                yield found["raw"]
            elif found["strings"]:
                yield (text := b"".join(map(_unescaped, re.findall(_STRING, found["strings"]))))
                yield from [bytes.fromhex(text.decode())] if _HEXADECIMAL.fullmatch(text) else ()
                yield from [base64.b64decode(text)] if _BASE64.fullmatch(text) else ()
            elif found["numbers"]:
                numbers = _COMMENT.sub(b"", found["numbers"]).replace(b",", b" ").split()
                yield bytes(int(re.sub(rb"^0(?=\d)", b"0o", it.rstrip(b"uU")), 0) for it in numbers)


def _unescaped(text: bytes) -> bytes:
    # Python wants two hexadecimal digits, and warns of an escape that it does not know.
    text = re.sub(
        rb"\\(?:x([0-9a-fA-F])(?![0-9a-fA-F])|([x0-3abfnrtv\\\n])|(.))",
        lambda it: b"\\x0" + it[1] if it[1] else it[0] if it[2] else it[3],
        text,
    )
    return codecs.decode(text, "unicode_escape").encode("latin-1")
