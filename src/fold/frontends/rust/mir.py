"""Reads the text of `--emit=mir`. A body is parsed only when it is needed."""

import re
from functools import cache, cached_property
from typing import Final, NamedTuple, final

from fold.frontends.rust.types import Callee, outermost, parse_callee, split, standardized
from fold.model.text import words

_SPAN: Final = r"scope \d+ at (?:(.*):(\d+):(\d+): \d+:\d+|no-location)"
_PLACE_IN_SOURCE: Final = re.compile(r" at (.*):(\d+):(\d+): ")
_LET: Final = re.compile(r"^ +let (?:mut )?_(\d+): (.*?); +// ", re.M)
_DEBUG: Final = re.compile(rf"^ +debug (\w+) => _(\d+); +// in {_SPAN}", re.M)
_RESULT_SPAN: Final = re.compile(rf"// return place in {_SPAN}")
_CALLED: Final = re.compile(r" = ([\w<].*?)\((?:move |copy |const |\) -> [\[ub])")
_LOCAL: Final = re.compile(r"((?:\(\*?)*)_(\d+)")
_FIELD: Final = re.compile(r"\.(\d+): ")
_SUBSCRIPT: Final = re.compile(r"\[(?:_(\d+)|(-?\d+) of \d+|(\d*)(:|\.\.)(-?\d*))\]")
_TARGETS: Final = re.compile(r" -> (\[[\w\s:,()-]*\]|unwind [\w()]+|bb\d+)$")
_TARGET: Final = re.compile(r"(-?\w+): bb(\d+)")
_OPERATION: Final = re.compile(r"(\w+)\((.*)\)")
_CAST: Final = re.compile(r" \((\w+)(?:\(([\w(), ]*)\))?\)$")
_BORROW: Final = re.compile(
    r"&(raw const |raw mut |mut |fake shallow |fake |)(?:\(fake\) )?(?=[(_])"
)
_CONSTANT: Final = re.compile(r"const (.*): (\w+) = (?:const (.*);|\{)")
_IGNORED: Final = tuple(
    words(
        "nop FakeRead PlaceMention AscribeUserType Retag Coverage ConstEvalCounter Deinit assume( ",
        "BackwardIncompatibleDropHint",
    )
)
BINARY: Final = words(
    "Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Eq Ne Lt Le Gt Ge Cmp Offset AddWithOverflow "
    "SubWithOverflow MulWithOverflow AddUnchecked SubUnchecked MulUnchecked ShlUnchecked "
    "ShrUnchecked CheckedAdd CheckedSub CheckedMul"
)
_UNARY: Final = frozenset({"Not", "Neg", "PtrMetadata"})
_NULLARY: Final = frozenset({"SizeOf", "AlignOf", "OffsetOf", "UbChecks", "ShallowInitBox"})


class UnknownSyntax(Exception):
    """MIR text is no stable format, and this is a form of it that Fold does not know."""


class Span(NamedTuple):
    path: str
    line: int
    column: int


class Projection(NamedTuple):
    """`deref`, `field`, `index` (by a local), `element` (by a constant) or `subslice`."""

    kind: str
    number: int = 0
    type: str = ""
    end: int = 0  # of a subslice; not positive if it counts from the end


class Place(NamedTuple):
    local: int
    projections: tuple[Projection, ...] = ()


class Operand(NamedTuple):
    place: Place | None
    constant: str = ""
    is_moved: bool = False


class Statement(NamedTuple):
    """An assignment, by the name of its operation, or a terminator."""

    kind: str
    span: Span
    place: Place | None = None
    operands: tuple[Operand, ...] = ()
    text: str = ""
    detail: str = ""
    targets: tuple[tuple[str, int], ...] = ()


Block = list[Statement]  # the terminator is the last


def _place_at(text: str) -> tuple[Place, int]:
    start = _LOCAL.match(text)
    if start is None:
        raise UnknownSyntax(text)
    opened = re.findall(r"\(\*?", start[1])
    at, steps = start.end(), []
    while True:
        while subscript := _SUBSCRIPT.match(text, at):
            local, constant, first, _, last = subscript.groups()
            if local or constant:
                steps.append(Projection("index" if local else "element", int(local or constant)))
            else:
                steps.append(Projection("subslice", int(first or 0), "", int(last or 0)))
            at = subscript.end()
        if not opened:
            return Place(int(start[2]), tuple(steps)), at
        closing = at if text[at : at + 1] == ")" else _closing(text, at)
        field = _FIELD.match(text, at)
        if opened.pop() == "(*":
            steps.append(Projection("deref"))
        elif field:
            steps.append(Projection("field", int(field[1]), text[field.end() : closing]))
        elif not text.startswith(" as ", at):
            raise UnknownSyntax(text)
        at = closing + 1


def _closing(text: str, start: int) -> int:
    depth = 0
    for bracket in re.finditer(r"[()]", text[start:]):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            return start + bracket.start()
    raise UnknownSyntax(text)


@cache
def _place(text: str) -> Place:
    place, end = _place_at(text)
    if end != len(text):
        raise UnknownSyntax(text)
    return place


@cache
def _operand(text: str) -> Operand:
    text = text.removeprefix("no_retag ")
    if text.startswith(("move ", "copy ")):
        return Operand(_place(text[5:]), "", text[0] == "m")
    if _LOCAL.match(text):
        return Operand(_place(text))  # older compilers leave `copy` out
    return Operand(None, text[6:] if text.startswith("const ") else f"fn {text}")


def _operands(text: str) -> tuple[Operand, ...]:
    return tuple([_operand(part) for part in split(text)])


def _last_group(text: str) -> tuple[str, str]:
    """What stands before the last pair of brackets, and what stands in it."""
    starts = [token.start() for token in outermost(text) if token[0] in "({"]
    if not starts:
        raise UnknownSyntax(text)
    return text[: starts[-1]].rstrip(), text[starts[-1] + 1 : -1].strip()


@cache
def _rvalue(text: str) -> tuple[str, tuple[Operand, ...], str, str]:
    """Its kind, operands, text and detail."""
    cast = _CAST.search(text)
    if cast and len(parts := split(text[: cast.start()], " as ")) == 2:
        return "cast", (_operand(parts[0]),), parts[1], cast[2] or cast[1]
    if text.startswith(("move ", "copy ", "const ", "no_retag ")):
        return "use", (_operand(text),), "", ""
    if text.startswith("deref_copy "):
        return "use", (Operand(_place(text[11:]), "", True),), "", ""
    if borrow := _BORROW.match(text):
        return "borrow", (Operand(_place(text[borrow.end() :])),), borrow[1], ""
    if text.startswith("&/*tls*/"):
        return "any", (), "", ""
    if text[0] == "[":
        parts = split(text[1:-1], ";")
        return (
            ("repeat", (), "", "") if len(parts) > 1 else ("array", _operands(text[1:-1]), "", "")
        )
    if _LOCAL.match(text) and not text.endswith(",)") and len(split(text[1:-1])) < 2:
        return "use", (_operand(text),), "", ""
    if text[0] == "(":
        return "record", _operands(text[1:-1]), "", ""
    operation = _OPERATION.fullmatch(text)
    if operation and operation[1] in ("discriminant", "Len"):
        return operation[1], (Operand(_place(operation[2])),), "", ""
    if operation and (operation[1] in BINARY or operation[1] in _UNARY):
        return operation[1], _operands(operation[2]), "", ""
    if operation and operation[1] in _NULLARY:
        return "any", (), "", ""
    if text[0] == "*":
        return "pointer", _operands(_last_group(text)[1]), "", ""
    return _aggregate(text)


def _aggregate(text: str) -> tuple[str, tuple[Operand, ...], str, str]:
    if text.endswith(" }"):
        path, fields = _last_group(text)
        return "record", tuple([_operand(f.partition(": ")[2]) for f in split(fields)]), path, ""
    if text.endswith(")"):
        path, fields = _last_group(text)
        return "record", _operands(fields), path, ""
    if text[0] == "{" or re.fullmatch(r"(?:[\w#]+|<.*>)(?:::.*)?", text):
        return "record", (), text, ""
    raise UnknownSyntax(text)


def _statement(text: str, span: Span) -> Statement | None:
    arrow = _TARGETS.search(text) if " -> " in text else None
    if arrow:
        return _terminator(text[: arrow.start()], arrow[1], span)
    if text[0] in "_(":
        place, end = _place_at(text)
        if text[end : end + 3] != " = ":
            raise UnknownSyntax(text)
        return Statement((value := _rvalue(text[end + 3 :]))[0], span, place, *value[1:])
    if text.startswith(("StorageLive(", "StorageDead(")):
        return Statement(text[:11], span, _place(text[12:-1]))
    if text.startswith("discriminant("):
        target, _, value_text = text.rpartition(" = ")
        return Statement("set discriminant", span, _place(target[13:-1]), text=value_text)
    if text in ("return", "resume", "unreachable") or text.startswith(("terminate", "abort")):
        return Statement(text if text in ("return", "resume") else "unreachable", span)
    if text.startswith(_IGNORED):
        return None
    raise UnknownSyntax(text)


def _terminator(text: str, arrow: str, span: Span) -> Statement:
    targets = tuple([(label, int(block)) for label, block in _TARGET.findall(arrow)])
    if arrow.startswith("bb"):
        targets = (("return" if text == "goto" else "unwind", int(arrow[2:])),)
    if text == "goto" or text.startswith(("falseEdge", "falseUnwind")):
        return Statement("goto", span, targets=targets[:1])
    if text.startswith("switchInt("):
        return Statement("switch", span, None, (_operand(text[10:-1]),), targets=targets)
    if text.startswith("drop("):
        return Statement("drop", span, _place(text[5:-1]), targets=targets)
    if text.startswith("assert("):
        condition, message, *details = split(text[7:-1])
        operands = tuple([_operand(part) for part in (condition.removeprefix("!"), *details)])
        return Statement("assert", span, None, operands, message, targets=targets)
    if text.startswith(("asm!", "naked_asm!")):
        return Statement("asm", span, text=text, targets=targets)
    place, end = _place_at(text)
    callee, arguments = _last_group(text[end + 3 :])
    return Statement("call", span, place, _operands(arguments), callee, "", targets)


@final
class Body:
    def __init__(self, text: str) -> None:
        self.text = text
        self.header = text[: text.find("\n")]

    @cached_property
    def path(self) -> str:
        end = re.search(r"\((?:_1: |\) -> )|: \w+ = \{$", self.header)
        return standardized(self.header[: end.start()] if end else self.header)

    @cached_property
    def span(self) -> Span:
        """Of its result type, or of where that would stand."""
        found = _RESULT_SPAN.search(self.text)
        return (
            Span(found[1], int(found[2]), int(found[3])) if found and found[1] else Span("", 0, 0)
        )

    @cached_property
    def parameters(self) -> list[str]:
        try:
            return self._read_parameters()
        except UnknownSyntax:
            return []  # `parse` raises it, so that only this function is lost

    def _read_parameters(self) -> list[str]:
        header = standardized(self.header)
        start = header.find("(_1: ")
        listed = header[start + 1 : _closing(header, start + 1)] if start >= 0 else ""
        return [part.partition(": ")[2] for part in split(listed)]

    @cached_property
    def types(self) -> dict[int, str]:
        declarations = self.text[: self.text.find("\n    bb0")]
        found = {int(local): _standardized(kind) for local, kind in _LET.findall(declarations)}
        return found | dict(enumerate(self.parameters, 1))

    @cached_property
    def names(self) -> dict[int, str]:
        """Without the variables that the macros of `std` declare."""
        declarations = self.text[: self.text.find("\n    bb0")]
        return {
            int(local): name
            for name, local, path, _, _ in _DEBUG.findall(declarations)
            if path == self.span.path
        }

    @cached_property
    def callees(self) -> list[Callee]:
        """Without parsing the body, and so perhaps without a few."""
        found = {
            called[1]: None
            for line in self.text.split("\n")
            if ") -> " in line and line[8:9] in ("_", "(") and (called := _CALLED.search(line))
        }
        return [parse_callee(_standardized(text)) for text in found]

    def parse(self, with_storage: bool) -> dict[int, Block]:
        self._read_parameters()
        blocks: dict[int, Block] = {}
        statements: list[Statement] = []
        code = self.text[self.text.find("\n    bb0") :]
        for line in code.split("\n"):
            first = line[8:9]
            if line.startswith("    bb"):
                statements = []
                blocks[int(line[6:].partition(":")[0].partition(" ")[0])] = statements
            elif first not in ("", " ") and (with_storage or first != "S"):
                text, found, span = line.rpartition("// scope ")
                if not found:
                    raise UnknownSyntax(line.strip())
                statement = _statement(_standardized(text.strip()[:-1]), _span(span))
                if statement is not None:
                    statements.append(statement)
        if not blocks or not all(blocks.values()):
            raise UnknownSyntax(self.header)
        return blocks


@cache
def _span(text: str) -> Span:
    found = _PLACE_IN_SOURCE.search(text)
    return Span(found[1], int(found[2]), int(found[3])) if found else Span("", 0, 0)


@cache
def _standardized(text: str) -> str:
    return standardized(text) if "core::" in text or "alloc::" in text else text


class Items(NamedTuple):
    bodies: list[Body]
    constants: dict[str, tuple[str, str | Body]]  # by path: the type, and the literal or the code


def read_items(text: str) -> Items:
    items = Items([], {})
    for chunk in text.split("\n}\n"):
        start = chunk.find("\nfn ")
        is_function = start >= 0
        for line in (chunk[:start] if is_function else chunk).split("\nconst ")[1:]:
            constant = _CONSTANT.match("const " + line)
            if constant:
                items.constants[standardized(constant[1])] = constant[2], constant[3] or Body(line)
        # A `const fn` is printed twice.
        if is_function and not chunk[:start].endswith("// MIR FOR CTFE"):
            items.bodies.append(Body(chunk[start + 4 :]))
    return items
