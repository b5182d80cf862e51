"""Types and paths as `rustc` prints them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Final, NamedTuple

from fold.ir import rust

_TOKEN: Final = re.compile(
    r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.[^']*)'|->|::| as | for |[][(){}<>,;]"""
)
_REFERENCE: Final = re.compile(r"&(?:'\w+ )?(?:mut )?|\*(?:const|mut) ")
_STANDARD: Final = re.compile(r"(?<![\w:/])(?:core|alloc)::")

INTEGERS: Final = {f"{s}{bits}": f"{s}{bits}" for s in "iu" for bits in (8, 16, 32, 64, 128)} | {
    "usize": rust.USIZE,
    "isize": "i64",
}
NUMBERS: Final = INTEGERS | {"bool": "u1", "char": "u32", "f32": "f32", "f64": "f64"}
# These have the value of what they wrap. The pointers among them have that of a raw pointer.
WRAPPERS: Final = frozenset({"ManuallyDrop", "MaybeUninit", "MaybeDangling", "Pin"})
POINTERS: Final = frozenset({"Box", "NonNull", "Unique"})
VECTORS: Final = frozenset({"Vec", "String", "CString", "PathBuf", "OsString"})
SLICES: Final = frozenset({"slice", "str", "Path", "OsStr", "CStr"})


def standardized(text: str) -> str:
    """`core` and `alloc` are parts of `std`."""
    return _STANDARD.sub("std::", text)


def outermost(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    """The separators and brackets that no bracket or literal encloses."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        word = token[0]
        depth -= word in ")]}>"
        if depth <= 0:
            yield token
        depth += word in "([{<"


def split(text: str, separator: str = ",") -> list[str]:
    if separator not in text:
        return [text.strip()] if text else []
    parts, start = [], 0
    for token in outermost(text):
        if token[0] == separator:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    last = text[start:].strip()
    return [*parts, last] if last else parts


class Type(NamedTuple):
    """`head` is `&`, `*`, `slice`, `array`, `tuple`, the name of a type of `std`, or a path."""

    head: str
    arguments: tuple[str, ...] = ()

    @property
    def first(self) -> str:
        return self.arguments[0] if self.arguments else ""


@cache
def parse_type(text: str) -> Type:
    reference = _REFERENCE.match(text)
    if reference:
        return Type(text[0], (text[reference.end() :],))
    if text[:1] == "[":
        parts = split(text[1:-1], ";")
        return Type("array" if len(parts) > 1 else "slice", tuple(parts))
    if text[:1] == "(" and not text.startswith("(dyn "):
        return Type("tuple", tuple(split(text[1:-1])))
    path, bracket, rest = text.partition("<")
    if not path or " " in path or "(" in path or text[:1] == "{":
        return Type(text)
    path = path.removesuffix("::")
    arguments = tuple([part for part in split(rest[:-1]) if part[:1] != "'"]) if bracket else ()
    return Type(path.rpartition("::")[2] if path.startswith("std::") else path, arguments)


def head(text: str) -> str:
    return parse_type(text).head


@cache
def unwrapped(text: str) -> str:
    parsed = parse_type(text)
    return unwrapped(parsed.first) if parsed.head in WRAPPERS else text


@cache
def kind_of(text: str) -> str:
    return NUMBERS.get(unwrapped(text), rust.POINTER)


def size_of(text: str) -> int:
    """Of a number, and 0 for all else."""
    kind = NUMBERS.get(unwrapped(text))
    return (int(kind[1:]) + 7) // 8 if kind else 0


@cache
def pointee(text: str) -> str:
    parsed = parse_type(unwrapped(text))
    return parsed.first if parsed.head in ("&", "*") or parsed.head in POINTERS else ""


def referent(text: str) -> str:
    """Behind all references."""
    while text[:1] == "&":
        text = pointee(text)
    return text


def is_slice(text: str) -> bool:
    return head(text) in SLICES


def is_sequence(kind: str) -> bool:
    """A slice, array or vector, behind any number of pointers."""
    while pointee(kind):
        kind = pointee(kind)
    return is_slice(kind) or head(unwrapped(kind)) in VECTORS or head(unwrapped(kind)) == "array"


def element_of(text: str) -> str:
    parsed = parse_type(unwrapped(text))
    return parsed.first if parsed.head in ("slice", "array", "Vec") else "u8"


def last_name(text: str) -> str:
    """What an `impl` for this type and a call of its methods have in common."""
    parsed = parse_type(text)
    if parsed.head in ("&", "*"):
        return parsed.head + last_name(parsed.first)
    return parsed.head.rpartition("::")[2]


class Callee(NamedTuple):
    path: str  # without generic arguments
    key: str  # for a function of `std`: its trait, type or module, then its name
    method: str
    self_type: str = ""
    trait: str = ""
    generics: tuple[str, ...] = ()  # of the function itself


@cache
def parse_callee(text: str) -> Callee:
    names: list[str] = []
    self_type = trait = ""
    generics: tuple[str, ...] = ()
    segments = split(text, "::")
    for index, segment in enumerate(segments):
        is_last = index == len(segments) - 1
        if segment[:1] != "<":
            names.append(segment)
        elif index == 0:
            self_type, *rest = split(segment[1:-1], " as ")
            trait = rest[0] if rest else ""
        elif is_last:
            generics = tuple([part for part in split(segment[1:-1]) if part[:1] != "'"])
        elif segment.startswith("<impl ") and not names[-1][:1].isupper():
            *rest, self_type = split(segment[6:-1], " for ")
            trait = rest[0] if rest else ""
        else:
            self_type = "::".join(names) + segment
    method = names[-1] if names else text
    if not self_type and len(names) > 1 and names[-2][:1].isupper():
        self_type = "::".join(names[:-1])
    if trait:
        path = f"{trait.partition('<')[0]}::{method}"
        return Callee(path, f"{head(trait)}::{method}", method, self_type, trait, generics)
    owner = head(self_type) if self_type else "".join(names[-2:-1])
    owner = "int" if owner in INTEGERS else "ptr" if owner == "*" else owner
    key = f"{owner}::{method}" if text.startswith("std::") else ""
    return Callee("::".join(names), key, method, self_type, "", generics)
