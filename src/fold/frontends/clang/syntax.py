"""Reads a function as it is written: its size, its decisions, and where control cannot flow."""

import re
from typing import Final, NamedTuple, final

from fold.frontends.clang import kinds
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node, expansion_offset, file_offset, file_position
from fold.frontends.clang.symbols import is_template_member, never_returns
from fold.frontends.clang.texts import CONDITIONAL_DIRECTIVE, Texts, names_in, normalized
from fold.ir.outline import Outline, Spot, Unreached
from fold.ir.program import ANY_MEMORY, Function

_LOOPS: Final = (kinds.WHILE, kinds.FOR, kinds.RANGE_FOR)
_DECISIONS: Final = frozenset({kinds.IF, kinds.CATCH, *_LOOPS})
_LABELS: Final = (kinds.LABEL, kinds.CASE, kinds.DEFAULT)
_JUMPS: Final = {
    kinds.RETURN: "return",
    kinds.BREAK: "break",
    kinds.CONTINUE: "continue",
    kinds.GOTO: "goto",
    kinds.INDIRECT_GOTO: "goto",
    kinds.THROW: "throw",
}
_LITERALS: Final = frozenset({kinds.INTEGER_LITERAL, kinds.BOOL_LITERAL, kinds.CHARACTER_LITERAL})
_PLAIN: Final = _LITERALS | {kinds.WRAPPER, kinds.PARENTHESES, kinds.UNARY, kinds.BINARY}
_LEAVES: Final = _LITERALS | {kinds.NAME, kinds.STRING_LITERAL, kinds.SIZEOF, kinds.TYPE_REF}
_NAMES: Final = frozenset({kinds.NAME, kinds.MEMBER, kinds.VARIABLE, kinds.MEMBER_REF})
_EMPTY_STATEMENT: Final = -1  # among the offsets of names
_VOID: Final = 2
_WORD: Final = re.compile(r"\w+")


class _Barrier(NamedTuple):
    node: Node
    kind: str


Reading = tuple[Outline, set[str]]  # with the names that code which is switched off may use


def read_function(texts: Texts, node: Node) -> list[Reading]:
    """Adds to the unit. The readings are for the function and its lambdas, unless a template."""
    outlines: list[Outline] = []
    named: set[int] = set()
    body = _read(texts, node, "", outlines, named)
    texts.symbols.unit.outlines += outlines
    if body is None or node.kind == kinds.FUNCTION_TEMPLATE or is_template_member(node):
        return []
    texts.lowered_names[file_position(body.start)[0]] |= named
    unsure = _unsure_names(texts, body, named)
    return [(outline, unsure) for outline in outlines]


def mark_written(functions: list[Function], readings: list[Reading]) -> None:
    known = {(outline.path, outline.first_line): unsure for outline, unsure in readings}
    for function in functions:
        unsure, code = known.get((function.path, function.line)), function.body
        if unsure is not None:
            words = set(_WORD.findall(" ".join(code.names))) | {ANY_MEMORY}
            code.is_written, code.unsure = True, sorted({*code.unsure, *(unsure & words)})


def _unsure_names(texts: Texts, body: Node, named: set[int]) -> set[str]:
    """Those under an `#if`, and those that no cursor stands for, as in a macro that is empty."""
    text, start = texts.between(body.start, body.end), expansion_offset(body.start)
    directives = [found.start() for found in CONDITIONAL_DIRECTIVE.finditer(text)]
    varying = range(directives[0], directives[-1]) if directives else ()
    names = {
        name.decode(errors="surrogateescape")
        for name, offset in names_in(text)
        if offset in varying or (start + offset not in named and text[offset] != ord('"'))
    }
    return names | {ANY_MEMORY} if directives or _EMPTY_STATEMENT in named else names


def _read(
    texts: Texts, node: Node, name: str, outlines: list[Outline], named: set[int]
) -> Node | None:
    """The body, if it has one. A lambda has a `name`, and is no clone apart from its function."""
    body = next((c for c in reversed(node.children) if c.kind in (kinds.COMPOUND, kinds.TRY)), None)
    if body is None or body.in_macro:
        return None
    is_lambda, symbols = bool(name), texts.symbols
    spot = texts.spot(node, name or (node.qualified_name() if symbols.is_cxx else node.spelling))
    reader = _Reader(texts, spot)
    reader.flow(body)
    outline = Outline(
        spot.function,
        spot.path,
        spot.line,
        spot.column,
        file_position(node.end)[1],
        reader.statements,
        reader.complexity(body, named),
        [] if is_lambda else normalized(texts.between(body.start, body.end)),
        file_position(node.start)[1],
    )
    if node.kind in (kinds.FUNCTION, kinds.METHOD):
        outline.signature = symbols.types.of(node).spelling
    owner = node.parent if node.kind in kinds.METHODS else None
    if owner is not None and not api.CXXMethod_isStatic(node.cursor):
        outline.owner = owner.qualified_name()
    outlines.append(outline)
    for inner in reader.lambdas:
        _read(texts, inner, f"{spot.function}::(lambda)", outlines, named)
    return body


def _literal_truth(condition: Node) -> bool | None:
    """Of a condition that is made of literals alone, which no configuration can change."""
    for part in condition.walk():
        if part.kind not in _PLAIN or (part.kind in _LITERALS and part.in_macro):
            return None
    value = condition.evaluate()
    return None if value is None else bool(value)


def _does_nothing(cast: Node) -> bool:
    """`(void)0`, as macros that are switched off put it."""
    return (
        cast.children[-1].kind == kinds.INTEGER_LITERAL
        and api.getCursorType(cast.cursor).kind == _VOID
    )


def _is_one_expansion(first: Node, second: Node) -> bool:
    return expansion_offset(first.start) == expansion_offset(second.start)


@final
class _Reader:
    def __init__(self, texts: Texts, function: Spot) -> None:
        self.statements = 0
        self.lambdas: list[Node] = []
        self._texts = texts
        self._function = function.function
        self._syntax = texts.symbols.unit.syntax
        self._barrier: _Barrier | None = None  # while control does not flow
        self._is_reported = False  # the run of statements behind that barrier
        self._breaks = False  # out of the innermost loop or switch
        self._has_default = False

    def complexity(self, body: Node, named: set[int]) -> int:
        """What a macro hides is not counted, but for `case`, which is a way however it is spelt.

        The same walk collects the offsets of the names that have a cursor.
        """
        count, pending = 1, [body]
        while pending:
            node = pending.pop()
            kind = node.kind
            if kind in _NAMES:
                named.add(file_offset(node.location))
            elif kind == kinds.EMPTY_STATEMENT or (kind == kinds.C_CAST and _does_nothing(node)):
                named.add(_EMPTY_STATEMENT)
            if kind == kinds.LAMBDA:
                self.lambdas.append(node)
            elif kind not in _LEAVES and kind not in kinds.RECORDS:
                children = node.children
                pending += node.distinct_children
                if kind in _DECISIONS:
                    count += not node.in_macro
                elif kind == kinds.DO:
                    count += not node.in_macro and children[-1].evaluate() != 0
                elif kind == kinds.CONDITIONAL or (
                    kind == kinds.BINARY and node.operator in ("&&", "||")
                ):
                    count += not _is_one_expansion(children[0], children[-1])
                else:
                    count += kind == kinds.CASE or node.is_elvis
        return count

    def _spot(self, node: Node) -> Spot:
        return self._texts.spot(node, self._function, node.start)

    def _stop(self, node: Node, kind: str) -> None:
        if self._barrier is None:
            self._barrier, self._is_reported = _Barrier(node, kind), False

    def flow(self, node: Node) -> None:
        kind = node.kind
        if kind in _LABELS:
            self._barrier = None
            self._has_default |= kind == kinds.DEFAULT
            for child in node.children[-1:]:
                self.flow(child)
        elif node.in_macro and not node.is_expression:
            self._expansion(node)
        elif kind == kinds.COMPOUND:
            for child in node.children:
                self.flow(child)
        elif kind == kinds.UNEXPOSED_STATEMENT and len(node.children) == 1:
            self.flow(node.children[0])  # with an attribute
        elif kind != kinds.EMPTY_STATEMENT:
            self.statements += 1
            ending = self._ending(node)
            if self._barrier is not None and not ending:
                self._note_unreached(node, self._barrier)
            self._follow(node, ending)

    def _expansion(self, node: Node) -> None:
        """One statement to its reader. Another configuration may let control flow on or in."""
        self.statements += 1
        for inner in node.walk(into_lambdas=False):
            self._breaks |= inner.kind == kinds.BREAK
            if inner.kind in _LABELS:
                self._barrier = None

    def _ending(self, node: Node) -> str:
        inner = node.stripped()
        callee = inner.referenced if inner.kind == kinds.CALL else None
        if callee is not None and callee.kind in kinds.FUNCTIONS:
            ends = never_returns(callee, self._texts.symbols.types.of(callee))
            return callee.spelling if ends and not inner.in_macro else ""
        return "" if inner.kind not in _JUMPS or inner.in_macro else _JUMPS[inner.kind]

    def _note_unreached(self, node: Node, barrier: _Barrier) -> None:
        if self._is_reported or node.in_macro:
            return
        if node.kind == kinds.DECLARATIONS and not any(
            child.kind == kinds.VARIABLE and child.initializer for child in node.children
        ):
            return
        if any(inner.kind in _LABELS for inner in node.walk(into_lambdas=False)):
            return
        self._is_reported = True
        if not CONDITIONAL_DIRECTIVE.search(self._texts.between(barrier.node.start, node.start)):
            spots = self._spot(node), self._spot(barrier.node)
            self._syntax.unreached.append(Unreached(*spots, barrier.kind))

    def _follow(self, node: Node, ending: str) -> None:
        kind = node.kind
        if ending:
            self._breaks |= kind == kinds.BREAK
            self._stop(node, ending)
        elif kind == kinds.IF:
            self._choice(node)
        elif kind == kinds.TRY:
            body, *handlers = node.children
            self._either(node, "try", [body, *(handler.children[-1] for handler in handlers)])
        elif kind in _LOOPS or kind in (kinds.SWITCH, kinds.DO):
            self._breakable(node)
        elif node.is_expression and node.stripped().kind == kinds.STATEMENT_EXPRESSION:
            self._breaks = True

    def _either(self, node: Node, kind: str, arms: list[Node]) -> None:
        before, flows = self._barrier, False
        for arm in arms:
            self._barrier, self._is_reported = before, True
            self.flow(arm)
            flows |= self._barrier is None
        self._barrier, self._is_reported = None if flows else before, True
        if not flows:
            self._stop(node, kind)

    def _choice(self, node: Node) -> None:
        children = node.children
        # Only the text tells `if (start; test) arm` from `if (test) arm else arm`.
        has_else = len(children) > 2 and self._texts.between(
            children[-2].end, children[-1].start
        ).count(b"else")
        arms = children[-2:] if has_else else children[-1:]
        conditions = children[: -len(arms)][-1:]
        truth = _literal_truth(conditions[0]) if conditions else None
        if truth is not None and b"constexpr" in self._texts.between(node.start, arms[0].start):
            truth = None
        before = self._barrier
        if truth is not None and before is None:
            if not any(inner.kind in _LABELS for inner in node.walk()):  # `if (0) case 1: …`
                self._syntax.literal_conditions.append((self._spot(conditions[0]), truth))
            for arm, is_taken in zip(arms, (truth, not truth), strict=False):
                if not is_taken:
                    self._stop(conditions[0], "if")
                self.flow(arm)
                self._barrier = None
        elif has_else:
            self._either(node, "else", arms)
        else:
            self.flow(arms[0])
            self._barrier = before and self._barrier

    def _breakable(self, node: Node) -> None:
        kind, children, before = node.kind, node.children, self._barrier
        outer = self._breaks, self._has_default
        self._breaks = self._has_default = False
        if kind == kinds.SWITCH:
            self._stop(node, "switch")
        self.flow(children[0] if kind == kinds.DO else children[-1])
        if kind == kinds.SWITCH:
            is_left = self._barrier is None or not self._has_default
        elif kind == kinds.FOR:
            is_left = len(children) > 1
        else:
            is_left = not _literal_truth(children[-1] if kind == kinds.DO else children[0])
        is_left |= self._breaks
        self._breaks, self._has_default = outer
        self._barrier, self._is_reported = before and self._barrier, True
        if not is_left:
            self._stop(node, "case" if kind == kinds.SWITCH else "while")
