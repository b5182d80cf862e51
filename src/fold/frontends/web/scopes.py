"""Variables, functions and modules while code is followed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple, final

from fold.frontends.web.values import (
    EVERY_KIND,
    OPTIONALLY,
    SETTING,
    Class,
    Cleared,
    Code,
    Value,
    joined,
    settled,
)
from fold.ir.web import TOP_LEVEL, Module, Node, walk
from fold.model.ids import digest

EVERY_NAME: Final = "*"


@final
class Frame:
    """One run of a function, or the top level of a file."""

    def __init__(self, file: "File", name: str, parent: "Frame | None") -> None:
        self.file = file
        self.name = name
        self.parent = parent
        self.body = file.body
        self.variables: dict[str, Value] = {}
        self.rebound: set[str] = set()
        self.returns: list[tuple[Value, Node, State]] = []
        self.breaks: list[list[State]] = []
        self.continues: list[list[State]] = []
        self.case_ends: list[list[State]] = []
        self.owner: Class | None = parent.owner if parent else None


@final
class File:
    """Its variables are worked out one by one, when something asks for them."""

    def __init__(self, path: str, module: Module) -> None:
        self.path = path
        self.language = module.language
        self.body = module.body
        self.libraries = {name.partition(".")[0].partition("/")[0] for name in module.imports}
        self.reassigned = frozenset(module.reassigned)
        self.frame = Frame(self, TOP_LEVEL, None)
        self.bindings: dict[str, list[Node]] = defaultdict(list)
        self.wildcards: list[str] = []
        self.asked: set[str] = set()
        self._digests: dict[str, bytes] = {}
        self._index(module.body)

    def digest_of(self, names: Iterable[str]) -> bytes:
        """Of all that those variables can mean to another file, wherever in this one they stand."""
        wanted = sorted(self.bindings if EVERY_NAME in names else names)
        for name in (it for it in wanted if it not in self._digests):
            nodes = (it for statement in self.bindings.get(name, ()) for it in walk(statement))
            self._digests[name] = digest(name, [(it.kind, it.text, len(it.parts)) for it in nodes])
        shared = self.wildcards, sorted(self.reassigned), sorted(self.libraries)
        return digest(shared, *(self._digests[name] for name in wanted))

    def _index(self, node: Node) -> None:
        if node.kind in ("declare", "assign"):
            for name in bound_names(node.parts[0]):
                self.bindings[name].append(node)
        elif node.kind == "everything":
            self.wildcards.append(node.text)
        elif node.kind in ("block", "if", "try"):
            for part in node.parts:
                self._index(part)


def bound_names(target: Node) -> Iterator[str]:
    if target.kind == "name":
        yield target.text
    elif target.kind in ("list", "table", "spread"):
        for part in target.parts:
            yield from bound_names(part)
    elif target.kind in ("pair", "default", "member", "index"):
        yield from bound_names(target.parts[target.kind == "pair"])


@final
class Closure(Code):
    def __init__(self, node: Node, frame: Frame, owner: Class | None, cleared: Cleared) -> None:
        self.node = node
        self.frame = frame
        self.owner = owner
        # What held of the variables that it captures when it was made, for a run that comes later.
        self.cleared = cleared
        own = frame.variables.items() if frame.parent else ()
        self.plain_responses = {name: it for name, it in own if it.is_plain}
        name = f"{owner.node.text}.{node.text}" if owner else node.text
        self.name = name if node.text else frame.name
        self.usual_result: Value | None = None  # when nothing is known of its arguments


@final
@dataclass(frozen=True)
class Namespace(Code):
    """A module of the project, or a folder of Python modules."""

    stem: str  # its path, without a suffix
    file: File | None


@final
@dataclass(frozen=True)
class Method(Code):
    closure: Closure
    receiver: Value


class State(NamedTuple):
    variables: dict[str, Value]
    cleared: Cleared


def merged(states: list[State]) -> State:
    variables, cleared = states[0]
    for other in states[1:]:
        variables = dict(variables)
        for name in [*variables, *(name for name in other.variables if name not in variables)]:
            one, two = variables.get(name), other.variables.get(name)
            if one is not two:
                sides = [settled(v, c) for v, c in ((one, cleared), (two, other.cleared)) if v]
                variables[name] = joined(sides[0], sides[-1])
        cleared = _shown_by_both(cleared, other.cleared)
    return State(variables, cleared)


def _shown_by_both(first: Cleared, second: Cleared) -> Cleared:
    """Where a setting parted the two paths, what one of them shows holds optionally."""
    shared, apart = first & second, first ^ second
    settings = [origin for origin, _ in apart if origin[0] == SETTING]
    is_optional = len(set(settings)) < len(settings)
    return shared | {
        (origin, OPTIONALLY + kind)
        for origin, kind in apart
        if kind in EVERY_KIND and (is_optional or (origin, OPTIONALLY + kind) in first | second)
    }
