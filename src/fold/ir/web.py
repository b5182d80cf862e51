"""JavaScript, TypeScript and Python: one small tree for all three, and what is learnt from it."""

from collections.abc import Iterator
from typing import Final

from msgspec import Struct, field

from fold.ir.outline import Outline, Spot

TOP_LEVEL: Final = "<module>"
STORED: Final = "stored "  # starts the source of what was read from a database, before its model
SERVED: Final = STORED + "data"  # what a browser got from its server, of whichever model
ROW: Final = "<row>"  # in the way to a part of such input: its fields may have no names
ANY_FIELD: Final = "*"


class Node(Struct, array_like=True, gc=False):
    """An expression or a statement. By `kind`, with its `text` and its `parts`:

    text, number, word, regex  a literal; a word is `true`, `false` or `null`
    name                       a variable
    module                     what importing `text` gives
    member, index, slice       `parts[0].text`, `parts[0][parts[1]]`, `parts[0][parts[1]:parts[2]]`
    call                       callee, then arguments, which may be `keyword` or `spread`
    concat, binary, unary      a template's pieces; the operator `text` and its operands
    choice                     condition, then, else
    list, table                items; `pair`s of key and value. Both are patterns as well
    default                    in a pattern: target, fallback
    each                       a comprehension: target, sequence, element, conditions
    function                   named `text`: parameters, body, decorators
    parameter                  of the type `text`: target, default, decorators
    class                      named `text`: bases, members, decorators
    element                    markup: a component, its properties, its children
    declare, assign            target, value; the first makes a variable. `text`: `export` or a type
    block, if, while, for      statements; condition, then, else; condition, body; as `each`
    switch, case               subject, cases; body, values
    try                        body, finally, handlers
    return, raise, assert, break, continue
    everything                 imports all names of the module `text`
    other                      anything else: its parts are evaluated, and it has no known value
    """

    kind: str
    text: str
    parts: "list[Node]"
    line: int
    column: int
    last_line: int = 0  # of a function

    @property
    def parameters(self) -> "list[Node]":
        return self.parts[0].parts

    @property
    def decorators(self) -> "list[Node]":
        """Of a function or a class."""
        return self.parts[2].parts


def walk(root: Node) -> Iterator[Node]:
    """In source order."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.parts)


def dotted(node: Node) -> str:
    """As `a.b().c`, without arguments."""
    if node.kind == "member":
        return f"{dotted(node.parts[0])}.{node.text}"
    if node.kind == "call":
        return f"{dotted(node.parts[0])}()"
    return node.text if node.kind in ("name", "module") else "?"


class Module(Struct, array_like=True):
    language: str  # python or javascript, which includes TypeScript
    body: Node
    imports: list[str]
    reassigned: list[str]  # variables that a function other than their owner may change
    problems: list[str]


class Flow(Struct, array_like=True, frozen=True, order=True):
    """Input that reaches a sink, or a call that a rule of a knowledge pack objects to."""

    spot: Spot
    detector: str
    callee: str
    source: str = ""
    steps: tuple[tuple[Spot, str], ...] = ()
    rule: str = ""  # as PACK/ID
    message: str = ""  # of that rule; or what the input becomes, if the sink says so
    is_minor: bool = False  # it yields to another sink that the same input reaches
    part: tuple[str, ...] = ()  # the way from the source to the part of it that flows
    needs_store: bool = False  # it was read back, and counts if a `Store` put input there
    is_optionally_checked: bool = False  # it is safe under one value of a setting


class Store(Struct, array_like=True, frozen=True, order=True):
    """Input that is written to a field of a database."""

    model: str
    field: str
    source: str
    safe: tuple[str, ...]  # the detectors whose sinks it cannot harm
    steps: tuple[tuple[Spot, str], ...]


class Scope(Struct, array_like=True):
    """A class by its name, a router as `PATH:NAME`, or one that is mounted as `MODULE/NAME`."""

    name: str
    guards: list[str]
    parents: list[str]  # whose guards hold for it too


class Route(Struct, array_like=True):
    spot: Spot
    method: str  # in capitals; `ANY` if it takes all
    pattern: str
    router: str  # routes with the same are siblings
    guards: list[str]  # what authenticates its callers
    mentions: list[str]  # in its declaration and handler
    is_public: bool = False  # it says that anyone may call it, or it asks who does
    is_fixed_page: bool = False  # it shows a template without data
    handler: str = ""  # its name
    controller: str = ""  # the class that it is, or is a method of

    @property
    def title(self) -> str:
        return self.pattern if self.method == "ANY" else f"{self.method} {self.pattern}"


class TestCase(Struct, array_like=True):
    spot: Spot
    last_line: int
    weakness: str  # why it cannot fail for a fault of the code, if that is so
    mentions: list[str]  # names, and strings that look like the path of a route


class Definition(Struct, array_like=True):
    outline: Outline
    digest: str  # of its code, without layout and comments
    mentions: list[str]
    parameters: list[str] = field(default_factory=list)  # an optional one ends in `?`
    is_exported: bool = False


class Facts(Struct, array_like=True):
    """What one file says by itself."""

    imports: list[str] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    routes: list[Route] = field(default_factory=list)
    tests: list[TestCase] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    has_markup: bool = False
    holdings: dict[str, list[str]] = field(default_factory=dict)  # what variables and classes name
    skipped: str = ""  # why it was not parsed
    scopes: list[Scope] = field(default_factory=list)
    renders: bool = False  # it may render a template
