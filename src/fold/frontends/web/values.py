"""What is known of a value while code is followed. Values never change; variables get new ones."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Final, NamedTuple, final

from msgspec import Struct
from msgspec.structs import replace

from fold.ir.outline import Spot
from fold.ir.web import SERVED, STORED, Flow, Node

SQL: Final = "sql-injection"
COMMAND: Final = "command-injection"
PATH: Final = "path-traversal"
SSRF: Final = "ssrf"
HTML: Final = "unsafe-html"
JWT: Final = "jwt-unsafe"
EVERY_KIND: Final = frozenset({SQL, COMMAND, PATH, SSRF, HTML, JWT})
NORMALIZED: Final = "normalized"  # no `..` is left in it, so a test of its start means something
OPTIONALLY: Final = "optionally "  # before a kind: it is safe under one value of a setting
SETTING: Final = "setting"  # the origin under which a path records the way that a setting sent it

# The `path` of these two, in every framework.
REQUEST: Final = "request"
RESPONSE: Final = "response"

HOLE: Final = "\0"  # in a sketch, for text that is not known
UNKNOWN: Final = object()

_MOST_TAINTS: Final = 6
_MOST_STEPS: Final = 10
_MOST_CONSTANTS: Final = 4
_LONGEST_TEXT: Final = 2000
_LONGEST_ORIGIN: Final = 8
_MOST_MEMBERS: Final = 32
_DEEPEST: Final = 4
# What follows can change the path or the query of a URL, but not where it is sent.
_HOST_IS_FIXED: Final = re.compile(
    r"(?:[\w\0]+:)?//[^/?#]+[/?#]|/[^/]|(?![\w\0]*:/)[^/?#]+(?:/(?!/)|[?#])"
)

Origin = tuple[str, ...]  # a source, and the way to a part of it
Cleared = frozenset[tuple[Origin, str]]  # input that a test has shown to be safe for a kind of sink


class Taint(NamedTuple):
    origin: Origin
    safe: frozenset[str]
    steps: tuple[tuple[Spot, str], ...]
    immune: frozenset[str] = frozenset()  # what it was safe for at its source


Taints = tuple[Taint, ...]


class Code:
    """A function, class or module of the project."""


class Value(Struct, eq=False):
    constant: object = UNKNOWN
    maybe: tuple[object, ...] = ()  # some of the constants that it can be
    sketch: str = ""  # of a string that is partly known
    taints: Taints = ()  # of a container: of the members that are not listed
    held: Taints = ()  # of those that are
    path: str = ""  # how it is reached from a library, as `sqlite3.connect().cursor()`
    items: "tuple[Value, ...] | None" = None
    fields: "Mapping[object, Value] | None" = None
    others: "Value | None" = None  # any of the members whose keys or positions are not known
    leading: "Value | None" = None  # the first member of a list whose `items` are not known
    is_data: bool = False  # no string, so a framework sends it as JSON
    is_whole: bool = False  # its `fields` are all that it has
    code: tuple[Code, ...] = ()
    classes: "tuple[Class, ...]" = ()  # that it is an instance of
    if_true: Cleared = frozenset()
    if_false: Cleared = frozenset()
    pages: frozenset[Flow] = frozenset()  # of a response: the flows into it while its type is HTML
    is_plain: bool = False  # of a response: what it sends from now on is not HTML
    is_module: bool = False
    model: str = ""  # of a record of a database, or of what may become one
    unsaved: "Value | None" = None  # what such a one was made from

    @property
    def every_taint(self) -> Taints:
        return united(self.taints, self.held)

    @property
    def text(self) -> str:
        """With holes."""
        if self.constant is UNKNOWN:
            return self.sketch or HOLE
        return str(self.constant)

    @property
    def first(self) -> "Value | None":
        return self.items[0] if self.items else self.leading

    @property
    def constants(self) -> tuple[object, ...]:
        return self.maybe if self.constant is UNKNOWN else (self.constant,)

    @property
    def fields_by_name(self) -> "dict[str, Value]":
        return {str(key): value for key, value in (self.fields or {}).items()}

    @property
    def truth(self) -> bool | None:
        return (self.is_module or None) if self.constant is UNKNOWN else bool(self.constant)


@final
class Class(Code):
    def __init__(self, node: Node, bases: list[Value], frame: object) -> None:
        self.node = node
        self.frame = frame  # that it was defined in
        self.bases = bases
        self.members: dict[str, Value] = {}
        self.usual_instance: Value | None = None

    def lineage(self) -> "list[Class]":
        """Itself, and then the project's classes that it derives from."""
        bases = [it for base in self.bases for it in base.code if isinstance(it, Class)]
        return list(dict.fromkeys([self, *(it for base in bases for it in base.lineage())]))

    def library_bases(self) -> list[str]:
        return [it.path for made in self.lineage() for it in made.bases if it.path and not it.code]

    def find(self, name: str) -> Value | None:
        return next((it.members[name] for it in self.lineage() if name in it.members), None)


CLEAN: Final = Value()
NULL: Final = Value(None)


def stored_input(model: str, spot: Spot, *part: str) -> Value:
    """Without a model, what a browser was sent. A stored path or URL is there to be used."""
    source = STORED + model if model else SERVED
    step = spot, "it is read from the database" if model else "it is received from the server"
    immune = EVERY_KIND - ({SQL, COMMAND, HTML} if model else {HTML})
    return Value(taints=(Taint((source, *part), immune, (step,), immune),), is_data=True)


def is_fresh(taint: Taint) -> bool:
    """It comes straight from a request."""
    return not taint.origin[0].startswith(STORED)


def united(*groups: Taints) -> Taints:
    filled = [group for group in groups if group]
    if len(filled) < 2:
        return filled[0] if filled else ()
    kept: dict[object, Taint] = {}
    for group in filled:
        for taint in group:
            kept.setdefault(taint[:2], taint)
    return tuple(sorted(kept.values(), key=lambda taint: len(taint.safe))[:_MOST_TAINTS])


def taints_of(values: Iterable[Value]) -> Taints:
    return united(*[taints for value in values for taints in (value.taints, value.held)])


def made_safe(taints: Taints, kinds: Iterable[str]) -> Taints:
    changed = [taint._replace(safe=taint.safe.union(kinds)) for taint in taints]
    return tuple(taint for taint in changed if not taint.safe >= EVERY_KIND)


def part_of(taints: Taints, name: str) -> Taints:
    """A test of a part says nothing of the whole."""
    return tuple(
        taint._replace(origin=(*taint.origin[: _LONGEST_ORIGIN - 1], name)) for taint in taints
    )


def clearing(taints: Taints, kinds: Iterable[str]) -> Cleared:
    return frozenset((taint.origin, kind) for kind in kinds for taint in taints)


def after_tests(taints: Taints, cleared: Cleared) -> Taints:
    found: Taints = ()
    for taint in taints:
        kinds = [kind for origin, kind in cleared if taint.origin[: len(origin)] == origin]
        found += made_safe((taint,), kinds) if kinds else (taint,)
    return found


def settled(value: Value, cleared: Cleared, depth: int = 0) -> Value:
    """With what the tests on this path have shown, before it meets the values of other paths."""
    if not cleared or not (value.taints or value.held):
        return value
    found = replace(
        value, taints=after_tests(value.taints, cleared), held=after_tests(value.held, cleared)
    )
    if value.held and depth < _DEEPEST:
        found.others = value.others and settled(value.others, cleared, depth + 1)
        found.leading = value.leading and settled(value.leading, cleared, depth + 1)
        if value.items:
            found.items = tuple(settled(item, cleared, depth + 1) for item in value.items)
        if value.fields:
            found.fields = {k: settled(v, cleared, depth + 1) for k, v in value.fields.items()}
    return found


def with_step(value: Value, spot: Spot, message: str) -> Value:
    if not value.taints:
        return value
    taints = tuple(
        taint
        if len(taint.steps) >= _MOST_STEPS or _same_line(taint.steps[-1][0], spot)
        else taint._replace(steps=(*taint.steps, (spot, message)))
        for taint in value.taints
    )
    return replace(value, taints=taints)


def _same_line(first: Spot, second: Spot) -> bool:
    return first.line == second.line and first.path == second.path


def sequence(items: Sequence[Value]) -> Value:
    return Value(held=taints_of(items), items=tuple(items), is_data=True)


def with_field(value: Value, key: object, member: Value) -> Value:
    fields = {**(value.fields or {}), key: member}
    held = taints_of(filter(None, [*fields.values(), value.others]))
    return replace(value, constant=UNKNOWN, fields=fields, held=held)


def with_unknown_member(value: Value, member: Value) -> Value:
    """Its order and its keys are then no longer known."""
    others = _any_of([member, value.others, *(value.items or ())], 0)
    sketch = next((it.text for it in (value, member) if it.text != HOLE), "")
    held = united(value.held, member.every_taint)
    return replace(
        value,
        constant=UNKNOWN,
        sketch=sketch,
        held=held,
        items=None,
        others=others,
        is_whole=False,
        leading=None,
    )


def any_member(value: Value, name: str) -> Value:
    members = [*(value.items or ()), *(value.fields or {}).values()]
    members += filter(None, [value.others])
    own = Value(taints=part_of(value.taints, name))
    if len(members) > _MOST_MEMBERS or not members:
        return Value(taints=united(own.taints, value.held))
    return joined_all([own, *members])


def joined_all(values: Sequence[Value]) -> Value:
    found = values[0] if values else CLEAN
    for value in values[1:]:
        found = joined(found, value)
    return found


def joined(first: Value, second: Value, depth: int = 0) -> Value:
    """A value that may be either."""
    if first is second:
        return first
    is_same = type(first.constant) is type(second.constant) and first.constant == second.constant
    # An absent value tells nothing of what the other is.
    shaped = [it for it in (first, second) if it.constant is not None] or [first]
    found = Value(
        first.constant if is_same else UNKNOWN,
        tuple(dict.fromkeys(first.constants + second.constants))[:_MOST_CONSTANTS],
        _sketch_of_either(first, second),
        united(first.taints, second.taints),
        united(first.held, second.held),
        first.path or second.path,
        is_data=all(it.is_data for it in shaped if it.taints or it.held or it.is_data)
        and any(it.is_data for it in shaped),
        is_whole=all(it.is_whole for it in shaped),
        code=tuple(dict.fromkeys(first.code + second.code))[: 2 * _MOST_CONSTANTS],
        classes=tuple(dict.fromkeys(first.classes + second.classes))[: 2 * _MOST_CONSTANTS],
        if_true=_common(first.if_true, first.truth is False, second.if_true, second.truth is False),
        if_false=_common(first.if_false, bool(first.truth), second.if_false, bool(second.truth)),
        pages=first.pages | second.pages,
        is_plain=first.is_plain and second.is_plain,
        model=first.model or second.model,
        unsaved=first.unsaved or second.unsaved,
    )
    one, other = shaped[0], shaped[-1]
    if one.first and other.first and depth < _DEEPEST:
        found.leading = joined(one.first, other.first, _DEEPEST)
    if depth >= _DEEPEST:
        found.taints = found.every_taint
    elif one.items is not None and other.items is not None and len(one.items) == len(other.items):
        found.items = tuple(
            joined(a, b, depth + 1) for a, b in zip(one.items, other.items, strict=True)
        )
    elif one.items is not None or other.items is not None:
        members = [
            member for it in shaped for member in (*(it.items or ()), *(it.fields or {}).values())
        ]
        found.others = _any_of([*members, one.others, other.others], depth)
    elif one.fields is not None or other.fields is not None:
        fields = {**(one.fields or {}), **(other.fields or {})}
        for key, member in fields.items():
            pair = [(it.fields or {}).get(key) or Value(taints=it.taints) for it in (one, other)]
            fields[key] = member if one is other else joined(pair[0], pair[1], depth + 1)
        found.fields = fields
    if depth < _DEEPEST and found.others is None:
        found.others = _any_of([one.others, other.others], depth)
    return found


def _any_of(members: Sequence[Value | None], depth: int) -> Value | None:
    known = list(filter(None, members))
    if len(known) > _MOST_MEMBERS:
        return Value(taints=taints_of(known))
    return functools.reduce(lambda a, b: joined(a, b, depth + 1), known) if known else None


def _sketch_of_either(first: Value, second: Value) -> str:
    """That of the one with input in it, since only that can reach a sink."""
    if bool(first.taints) != bool(second.taints):
        return first.sketch if first.taints else second.sketch
    texts = [it.text for it in (first, second) if isinstance(it.constant, str) or it.sketch]
    return max(texts, key=len, default="")


def _common(first: Cleared, never_first: bool, second: Cleared, never_second: bool) -> Cleared:
    return second if never_first else first if never_second else first & second


def concatenated(parts: Sequence[Value]) -> Value:
    text, groups = "", []
    for part in parts:
        taints = part.every_taint
        is_fixed = taints and _HOST_IS_FIXED.match(text + part.text.partition(HOLE)[0])
        groups.append(made_safe(taints, [SSRF]) if is_fixed else taints)
        text = (text + part.text)[:_LONGEST_TEXT]
    if len(text) < _LONGEST_TEXT and all(part.constant is not UNKNOWN for part in parts):
        return Value(text)
    return Value(sketch=text, taints=united(*groups))
