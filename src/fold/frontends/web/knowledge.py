"""Knowledge packs: sources, sinks, sanitizers and rules as data. docs/web.md has the format."""

import fnmatch
import functools
import re
import tomllib
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Final, Literal, NamedTuple, TypeVar, final

import msgspec
from msgspec import Struct, field

from fold.model.errors import FoldError
from fold.model.ids import digest
from fold.model.options import UserModel
from fold.model.text import decode_text

PACK_VERSION: Final = 1
DJANGO: Final = frozenset({"django", "rest_framework"})
FRAMEWORKS: Final = DJANGO | {"flask", "fastapi", "starlette"}

Kind = Literal[
    "sql-injection", "command-injection", "path-traversal", "ssrf", "unsafe-html", "jwt-unsafe"
]
_KIND_OF_MODEL: Final[dict[str, Kind]] = {
    "sql": "sql-injection",
    "command": "command-injection",
    "path": "path-traversal",
}


class Condition(Struct, forbid_unknown_fields=True):
    """It holds if all of its tests hold for the argument."""

    argument: str
    missing: bool | None = None
    untrusted: bool | None = None
    equals: bool | int | str | None = None
    matches: list[str] = field(default_factory=list)  # each pattern, by one of its strings
    shorter_than: int | None = None


class Row(Struct, forbid_unknown_fields=True, kw_only=True):
    names: list[str]
    language: Literal["python", "javascript"] | None = None


class Source(Row):
    structured: bool = False
    served: bool = False
    detectors: list[Kind] = field(default_factory=list)


class Sanitizer(Row):
    detectors: list[Kind] = field(default_factory=list)


class Propagator(Row):
    effect: Literal["copies", "parses", "decodes", "normalizes", "joins"] = "copies"


class Sink(Row):
    detector: Kind
    arguments: list[str] = field(default_factory=lambda: ["1"])
    form: Literal["value", "sql", "program", "body"] = "value"
    minor: bool = False
    outcome: str = ""
    distrusts_server: bool = False
    when: list[Condition] = field(default_factory=list)
    unless: list[Condition] = field(default_factory=list)


class Renderer(Row):
    template: str = "1"
    variables: str = "2"
    inline: bool = False
    escapes_by_suffix: bool = False


class CallRule(Row):
    id: str
    detector: Kind
    message: str
    when: list[Condition] = field(default_factory=list)
    unless: list[Condition] = field(default_factory=list)
    unless_calls: list[str] = field(default_factory=list)
    unless_only_read: list[str] = field(default_factory=list)


class Pack(Struct, forbid_unknown_fields=True):
    version: int
    name: str
    description: str = ""
    sources: list[Source] = field(default_factory=list)
    sinks: list[Sink] = field(default_factory=list)
    sanitizers: list[Sanitizer] = field(default_factory=list)
    propagators: list[Propagator] = field(default_factory=list)
    rules: list[CallRule] = field(default_factory=list)
    renderers: list[Renderer] = field(default_factory=list)


def read_pack(name: str, data: bytes) -> Pack:
    try:
        document = tomllib.loads(decode_text(data))
        if document.get("version", PACK_VERSION) != PACK_VERSION:
            raise FoldError(
                f"{name} has version {document['version']!r}, and this Fold reads "
                f"{PACK_VERSION}; write `version = {PACK_VERSION}`, or upgrade Fold"
            )
        pack = msgspec.convert(document, Pack)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise FoldError(f"{name} is not a knowledge pack: {error}; correct it") from error
    for rule in pack.rules:
        rule.id = f"{pack.name}/{rule.id}"
    return pack


def pack_of_models(models: Iterable[UserModel]) -> Pack:
    """The `[[models]]` of `fold.toml` hold for these languages too."""
    pack = Pack(PACK_VERSION, "fold.toml")
    for model in models:
        names = [model.function, f"*.{model.function}"]
        if model.role == "source":
            pack.sources.append(Source(names=[f"{name}()" for name in names]))
        elif model.role == "sanitizer":
            pack.sanitizers.append(Sanitizer(names=names))
        elif model.role == "sink" and model.kind in _KIND_OF_MODEL:
            detector, argument = _KIND_OF_MODEL[model.kind], str(model.argument or 1)
            pack.sinks.append(Sink(names=names, detector=detector, arguments=[argument]))
    return pack


@functools.cache
def _shipped_files() -> list[tuple[str, bytes]]:
    files = resources.files(__package__).joinpath("packs").iterdir()
    return sorted((file.name, file.read_bytes()) for file in files if file.name.endswith(".toml"))


def _expanded(pattern: str) -> list[str]:
    """`a.{b,c}` stands for `a.b` and `a.c`."""
    found = re.search(r"\{([^{}]*)\}", pattern)
    if found is None:
        return [pattern]
    start, end = pattern[: found.start()], pattern[found.end() :]
    return [it for part in found[1].split(",") for it in _expanded(start + part.strip() + end)]


def is_named(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, it) for given in patterns for it in _expanded(given))


Kept = TypeVar("Kept", bound=Row)


class Meaning(NamedTuple):
    sources: list[Source]
    sinks: list[Sink]
    sanitizers: list[Sanitizer]
    propagators: list[Propagator]
    rules: list[CallRule]
    renderers: list[Renderer]


@final
class Knowledge:
    """What the packs say about a name."""

    def __init__(self, added: Sequence[Pack] = ()) -> None:
        self._added = list(added)
        self.digest = digest(_shipped_files(), msgspec.json.encode(self._added))
        self._meanings: dict[tuple[str, str, bool], Meaning] = {}

    @functools.cached_property
    def _index(self) -> dict[str, list[tuple[str, Row, bool]]]:
        """By the last part of a pattern, or under `*`."""
        shipped = [read_pack(*file) for file in _shipped_files()]
        index: dict[str, list[tuple[str, Row, bool]]] = {}
        for packs, is_added in ((self._added, True), (shipped, False)):
            for row in (
                it for pack in packs for key in Meaning._fields for it in getattr(pack, key)
            ):
                for pattern in (it for name in row.names for it in _expanded(name)):
                    last = pattern.rpartition(".")[2]
                    index.setdefault("*" if "*" in last else last, []).append(
                        (pattern, row, is_added)
                    )
        return index

    def meaning(self, language: str, name: str, is_own: bool = False) -> Meaning:
        """The project's own functions are followed instead, unless one of its packs names them."""
        key = language, name, is_own
        if key not in self._meanings:
            candidates = [*self._index.get(name.rpartition(".")[2], ()), *self._index.get("*", ())]
            rows = {
                id(row): row
                for pattern, row, is_added in candidates
                if row.language in (None, language)
                and (is_added or not is_own)
                and (name == pattern or ("*" in pattern and fnmatch.fnmatchcase(name, pattern)))
            }

            def of(kind: type[Kept]) -> list[Kept]:
                return [row for row in rows.values() if isinstance(row, kind)]

            self._meanings[key] = Meaning(
                of(Source), of(Sink), of(Sanitizer), of(Propagator), of(CallRule), of(Renderer)
            )
        return self._meanings[key]
