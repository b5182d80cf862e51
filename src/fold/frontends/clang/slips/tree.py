"""One function's syntax, walked once for all the rules, and the questions that they share."""

import re
from collections.abc import Iterator
from typing import Final, NamedTuple, final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node, expansion_offset, file_offset, file_position
from fold.frontends.clang.records import Record
from fold.frontends.clang.texts import Texts
from fold.frontends.clang.types import CType
from fold.ir.outline import SUSPICIOUS

LOOPS: Final = (kinds.FOR, kinds.WHILE, kinds.DO, kinds.RANGE_FOR)
JUMPS: Final = (kinds.BREAK, kinds.CONTINUE, kinds.RETURN, kinds.GOTO, kinds.THROW)
COMPARISONS: Final = frozenset({"==", "!=", "<", ">", "<=", ">="})
STEPS: Final = frozenset({"x++", "x--", "++x", "--x"})
STRING: Final = "std::basic_string"
INSERTS: Final = (
    *("push_back", "push_front", "push", "emplace_back", "emplace_front", "emplace"),
    *("insert", "try_emplace", "insert_or_assign", "operator[]"),
)
_UNSEEN: Final = (kinds.WRAPPER, kinds.PARENTHESES)
_HOLD_STATEMENTS: Final = (kinds.CASE, kinds.DEFAULT, kinds.LABEL, kinds.IF, *LOOPS)
_SPACE: Final = re.compile(rb"\s+")
_SEMICOLON: Final = re.compile(rb"\s*;")


class Fault(NamedTuple):
    node: Node
    message: str
    kind: str = SUSPICIOUS
    steps: tuple[tuple[Node, str], ...] = ()


Faults = Iterator[Fault]


@final
class Tree:
    def __init__(self, texts: Texts, function: Node) -> None:
        self.texts = texts
        self.symbols = texts.symbols
        self.function = function
        self._nodes = list(function.walk())
        self._by_kind: dict[int, list[Node]] = {}
        for node in self._nodes:
            self._by_kind.setdefault(node.kind, []).append(node)
        self._parents: dict[int, Node] = {}
        self._order: dict[int, int] = {}
        self._by_name: dict[str, list[Node]] = {}
        self._statements: list[Node] | None = None

    def of(self, *wanted: int) -> list[Node]:
        return [node for kind in wanted for node in self._by_kind.get(kind, ())]

    def calls(self, *names: str) -> list[Node]:
        return [it for name in names for it in self._named(name) if it.kind == kinds.CALL]

    def binaries(self, *operators: str) -> list[Node]:
        return [it for it in self.of(kinds.BINARY) if it.operator in operators]

    def _named(self, name: str) -> list[Node]:
        if not self._by_name:
            for node in self.of(kinds.CALL, kinds.NAME, kinds.MEMBER):
                self._by_name.setdefault(node.spelling, []).append(node)
        return self._by_name.get(name, [])

    def mentions(self, declared: Node) -> list[Node]:
        """Of a variable, or of a member of any object, as the source reads."""
        return [it for it in self._named(declared.spelling) if names(it, declared)]

    def mentions_after(self, declared: Node, node: Node) -> list[Node]:
        return [it for it in self.mentions(declared) if self.follows(it, node)]

    def _link(self) -> None:
        if not self._order:
            for index, node in enumerate(self._nodes):
                self._order[node.identity] = index
                for child in node.children:
                    if child.kind != kinds.VARIABLE_REF:  # a capture has its variable's identity
                        self._parents[child.identity] = node

    def ancestors(self, node: Node) -> list[Node]:
        """From the innermost outwards, without parentheses and implicit conversions."""
        found = []
        while node.identity != self.function.identity:
            node = self.user(node)
            found.append(node)
        return found

    def parent(self, node: Node) -> Node:
        self._link()
        return self._parents.get(node.identity, self.function)

    def user(self, node: Node) -> Node:
        """Its parent, beyond parentheses and implicit conversions."""
        node = self.parent(node)
        while node.kind in _UNSEEN:
            node = self.parent(node)
        return node

    def outermost(self, node: Node) -> Node:
        """With the parentheses and implicit conversions around it."""
        while self.parent(node).kind in _UNSEEN:
            node = self.parent(node)
        return node

    def is_inside(self, node: Node, outer: Node) -> bool:
        while not is_same(node, outer) and not is_same(node, self.function):
            node = self.parent(node)
        return is_same(node, outer)

    def follows(self, node: Node, other: Node) -> bool:
        """Whether it stands behind the end of the other."""
        self._link()
        is_later = self._order.get(node.identity, 0) > self._order.get(other.identity, 0)
        return is_later and not self.is_inside(node, other)

    def leads_to(self, node: Node, later: Node) -> bool:
        """Whether it stands in no branch of its own, and no jump or label lies between the two."""
        ways = (kinds.IF, kinds.CONDITIONAL, kinds.CASE, kinds.DEFAULT, kinds.CATCH, *LOOPS)
        block = self.around(node, kinds.COMPOUND, *ways)
        if block is None or block.kind != kinds.COMPOUND or not self.is_inside(later, block):
            return False
        barriers = self.of(*JUMPS, kinds.CASE, kinds.DEFAULT)
        return not any(self.follows(it, node) and self.follows(later, it) for it in barriers)

    def around(self, node: Node, *wanted: int) -> Node | None:
        return next((it for it in self.ancestors(node) if it.kind in wanted), None)

    def statements(self) -> list[Node]:
        """The expressions whose value nothing uses."""
        if self._statements is None:
            values = {it.children[-1].identity for it in self.of(kinds.STATEMENT_EXPRESSION)}
            found = []
            for block in self.of(kinds.COMPOUND):
                inner = block.children[:-1] if block.identity in values else block.children
                found += [it for it in inner if it.is_expression]
            for holder in self.of(*_HOLD_STATEMENTS):
                bodies = holder.children[-2 if holder.kind == kinds.IF else -1 :]
                found += [it for it in bodies if it.is_expression and self._ends_statement(it)]
            self._statements = [it.stripped() for it in found]
        return self._statements

    def _ends_statement(self, node: Node) -> bool:
        file = file_position(node.end)[0]
        text = self.texts.of_file(file) if file else b""
        return bool(_SEMICOLON.match(text, expansion_offset(node.end))) and not node.in_macro

    def is_statement(self, node: Node) -> bool:
        return any(is_same(node, it) for it in self.statements())

    def is_condition(self, node: Node) -> bool:
        """Whether only its truth is asked for."""
        user, whole = self.user(node), self.outermost(node)
        if user.kind in (kinds.BINARY, kinds.UNARY):
            return user.operator in ("&&", "||", "!")
        if user.kind in (kinds.IF, kinds.WHILE, kinds.CONDITIONAL):
            return is_same(user.children[0], whole) and not self._ends_statement(whole)
        return False

    def call_on(self, mention: Node) -> Node | None:
        """The call of a method or an operator whose object this is."""
        user = self.user(mention)
        call = self.user(user) if user.kind == kinds.MEMBER else user
        holder = receiver(call) if call.kind == kinds.CALL else None
        return call if holder is not None and is_same(holder, mention) else None

    def method_on(self, mention: Node) -> str:
        call = self.call_on(mention)
        return "" if call is None else call.spelling

    def is_read(self, mention: Node) -> bool:
        """A number or a pointer is read through an implicit conversion. Other uses may write."""
        return self.parent(mention).kind == kinds.WRAPPER

    def type_of(self, node: Node) -> CType:
        return self.symbols.types.of(node)

    def object_type(self, holder: Node) -> CType:
        """Of what stands before a `.` or a `->`."""
        ctype = self.type_of(holder)
        return ctype.target if ctype.is_pointer else ctype

    def record(self, ctype: CType) -> Record | None:
        is_complete = ctype.category == types.RECORD and ctype.size >= 0
        return self.symbols.records.of(ctype) if is_complete else None

    def class_name(self, ctype: CType) -> str:
        record = self.record(ctype)
        return record.template_name if record else ""

    def deletes_its_object(self, ctype: CType) -> bool:
        if self.class_name(ctype) != "std::unique_ptr":
            return False
        return self.class_name(ctype.template_arguments[-1]) == "std::default_delete"

    def class_of(self, node: Node) -> str:
        return self.class_name(self.type_of(node))

    def written(self, node: Node) -> str:
        """Its end may lie inside the argument of a macro."""
        file, end = file_position(node.start)[0], node.end
        last = max(expansion_offset(end), file_offset(end))
        text = self.texts.of_file(file)[expansion_offset(node.start) : last] if file else b""
        text = _SPACE.sub(b" ", text) + b")" * (text.count(b"(") - text.count(b")"))
        return text.decode(errors="replace")

    def lines_around(self, node: Node) -> bytes:
        """Its own and the one before, where a comment on it would be."""
        file = file_position(node.start)[0]
        text = self.texts.of_file(file) if file else b""
        start = text.rfind(b"\n", 0, max(text.rfind(b"\n", 0, expansion_offset(node.start)), 0))
        return text[start + 1 : text.find(b"\n", expansion_offset(node.end))]


def is_same(node: Node, other: Node | None) -> bool:
    return other is not None and node.identity == other.identity


def names(node: Node, declared: Node) -> bool:
    return node.kind in (kinds.NAME, kinds.MEMBER) and is_same(declared, node.referenced)


def meaning(node: Node) -> list[tuple[int, str]]:
    """Equal for two expressions that are the same once their macros are expanded."""
    return [
        (it.kind, it.operator if it.kind in (kinds.BINARY, kinds.UNARY) else _word(it))
        for it in node.stripped().walk()
    ]


def _word(node: Node) -> str:
    return str(node.evaluate()) if not node.children and not node.spelling else node.spelling


def receiver(call: Node) -> Node | None:
    """The object of a method, or the first operand of an operator."""
    if call.spelling.startswith("operator") and call.arguments:
        return call.arguments[0].stripped()
    callee = call.children[0].stripped() if call.children else call
    is_method = callee.kind == kinds.MEMBER and callee.spelling == call.spelling
    holders = callee.operands if is_method else []
    return holders[0].stripped() if len(holders) == 1 else None


def local(node: Node) -> Node | None:
    """The automatic variable or parameter that an expression names."""
    named = node.stripped().referenced if node.stripped().kind == kinds.NAME else None
    if named is None or named.kind not in (kinds.VARIABLE, kinds.PARAMETER):
        return None
    return None if api.Cursor_hasVarDeclGlobalStorage(named.cursor) == 1 else named


def own_member(node: Node) -> Node | None:
    """The member of `this` that an expression names."""
    node = node.stripped()
    if node.kind != kinds.MEMBER or any(it.stripped().kind != kinds.THIS for it in node.operands):
        return None
    named = node.referenced
    return named if named is not None and named.kind == kinds.FIELD else None


def library_name(node: Node) -> str:
    called = node.referenced if node.kind == kinds.CALL else None
    return called.qualified_name() if called is not None and called.in_system_header else ""


def constructs(node: Node) -> bool:
    called = node.referenced if node.kind == kinds.CALL else None
    return called is not None and called.kind == kinds.CONSTRUCTOR


def written_arguments(call: Node) -> list[Node]:
    """Without those that have their default value."""
    return [it for it in call.arguments if it.kind != kinds.WRAPPER or it.children]


def unconverted(node: Node) -> Node:
    """The operand of the constructors and conversions of one argument that stand around it."""
    node = node.stripped()
    while node.kind in (kinds.CALL, kinds.FUNCTIONAL_CAST):
        called, inner = node.referenced, None
        if node.kind == kinds.FUNCTIONAL_CAST:
            inner = node.children[-1]
        elif called is not None and called.kind == kinds.CONVERSION:
            inner = receiver(node)
        elif len(node.arguments) == 1 and (called is None or called.kind == kinds.CONSTRUCTOR):
            inner = node.arguments[0]
        if inner is None:
            break
        node = inner.stripped()
    return node


def assignment(node: Node) -> tuple[Node, Node] | None:
    """The two sides of a `=`, be it built in or overloaded."""
    if node.kind == kinds.BINARY and node.operator == "=":
        return node.children[0].stripped(), node.children[1]
    if node.kind == kinds.CALL and node.spelling == "operator=" and len(node.arguments) == 2:
        return node.arguments[0].stripped(), node.arguments[1]
    return None


def chain(node: Node, operator: str) -> list[Node]:
    """The operands of `a && b && c`."""
    found, pending = [], [node]
    while pending:
        part = pending.pop()
        if part.kind == kinds.BINARY and part.operator == operator:
            pending += reversed(part.children)
        else:
            found.append(part)
    return found
