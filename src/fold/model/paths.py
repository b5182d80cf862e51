"""What a file's path and first bytes say about it. Paths are relative, with forward slashes."""

import os
import re
from typing import Final

from fold.model.text import UTF16_MARKS, words

LARGEST_FILE: Final = 1 << 20
TOO_LARGE: Final = "larger than 1 MiB"

C_SUFFIXES: Final = words(".c")
CXX_SUFFIXES: Final = words(".cc .cpp .cxx .c++ .cp .cppm .ccm .cxxm .c++m .ixx")
CXX_HEADER_SUFFIXES: Final = words(".hh .hpp .hxx .h++ .ipp .tcc .tpp")
SOURCE_SUFFIXES: Final = C_SUFFIXES | CXX_SUFFIXES
HEADER_SUFFIXES: Final = CXX_HEADER_SUFFIXES | {".h", ".inl"}
C_FAMILY_SUFFIXES: Final = SOURCE_SUFFIXES | HEADER_SUFFIXES
# Languages that a user may well take for one of Fold's.
DIALECTS: Final = {
    **dict.fromkeys((".cu", ".cuh"), "CUDA"),
    **dict.fromkeys((".m", ".mm"), "Objective-C"),
    ".hip": "HIP",
    ".ino": "an Arduino sketch",
    ".pyx": "Cython",
    ".svelte": "a Svelte component",
    ".vue": "a Vue component",
}
_TEST: Final = re.compile(
    r"(?:^|/)(?:tests?|testes|testing|unit_?tests?|specs?|__tests__|__mocks__|e2e|cypress|testdata"
    r"|fixtures|benches)/"
    r"|(?:^|/)(?:test_[^/]*|tests?\.\w+|conftest\.py)$|[._-](?:tests?|spec|unittest|cy)\.\w+$"
)
_AUXILIARY: Final = re.compile(
    r"(?i)(?:^|/)(?:examples?|samples?|demos?|docs?|tutorials?|bench(?:marks?)?|fuzz(?:ers?|ing)?"
    r"|harness(?:es)?|regress(?:ion)?|(?:lib|oss-)(?:tests|fuzz)|contrib|attic|t"
    r"|\w*[a-z]tests|testsuite)/"
    r"|[._-](?:bench(?:mark)?|perftest|fuzz\w*)\.\w+$"
    r"|(?:^|/)(?:test[a-z-]|bench_|fuzz_|example\d*\.)[^/]*$"
)
_MINIFIED: Final = re.compile(
    r"[.-]min\.(?:[mc]?js|css)$|\.(?:bundle|chunk)\.js$|\.(?:js|css)\.map$"
)
_GENERATED: Final = re.compile(
    r"_pb2(?:_grpc)?\.pyi?$|[._]pb\.(?:cc|h|c|js|ts)$|[._](?:generated|gen)\.\w+$|\.snap$"
)
_GENERATED_MARK: Final = re.compile(
    rb"(?im)^\W*(?:@generated|(?:code )?(?:auto-?)?generated .*do not (?:edit|modify))"
)
_LONGEST_USUAL_LINE: Final = 500


def suffix_of(path: str | os.PathLike[str]) -> str:
    """In lower case. Only `.C` means another language than its lower-case form."""
    suffix = os.path.splitext(path)[1]
    return ".cc" if suffix == ".C" else suffix.lower()


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_auxiliary(path: str) -> bool:
    """A test, an example, a benchmark, a fuzzer or a contributed tool: code that is not shipped."""
    return is_test(path) or bool(_AUXILIARY.search(path))


def is_source(path: str) -> bool:
    """Of C or C++."""
    return suffix_of(path) in SOURCE_SUFFIXES


def is_header(path: str) -> bool:
    return suffix_of(path) in HEADER_SUFFIXES


def is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000] and not data.startswith(UTF16_MARKS)


def skipped_by_name(path: str) -> str:
    """Why it is not read, if it is not."""
    return "minified" if _MINIFIED.search(path) else "generated" if _GENERATED.search(path) else ""


def skipped_by_content(data: bytes, is_code: bool) -> str:
    if is_code and len(data) > 4 * _LONGEST_USUAL_LINE and _is_minified(data):
        return "minified"
    if is_code and _GENERATED_MARK.search(data[:600]):
        return "generated"
    return TOO_LARGE if len(data) > LARGEST_FILE else ""


def _is_minified(data: bytes) -> bool:
    return len(data) > _LONGEST_USUAL_LINE * (data.count(b"\n") + data.count(b"\r") + 1)
