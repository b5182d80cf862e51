"""Cursors as Python objects that ask libclang each question at most once."""

from ctypes import POINTER, byref, c_uint, c_void_p
from typing import Any, Final, final

from fold.frontends.clang import kinds
from fold.frontends.clang.library import (
    Cursor,
    SourceLocation,
    String,
    Token,
    Type,
    Visitor,
    api,
    text_of,
)

_CONTINUE: Final = 1
_EVALUATED_INTEGER: Final = 1
_EVALUATED_FLOAT: Final = 2
_LEAVES: Final = frozenset(
    {kinds.INTEGER_LITERAL, kinds.CHARACTER_LITERAL, kinds.STRING_LITERAL, kinds.TYPE_REF}
)

_file: Final = c_void_p()
_line: Final = c_uint()
_column: Final = c_uint()
_offset: Final = c_uint()
_OUTPUTS: Final = (byref(_file), byref(_line), byref(_column), byref(_offset))


def file_position(location: SourceLocation) -> tuple[int, int, int]:
    """File handle, line and byte column: of a macro's argument if written there, else its use."""
    api.getFileLocation(location, *_OUTPUTS)
    return _file.value or 0, _line.value, _column.value


def expansion_offset(location: SourceLocation) -> int:
    """In bytes from the start of its file. All that one use of a macro makes has the same."""
    api.getExpansionLocation(location, *_OUTPUTS)
    return _offset.value


def file_offset(location: SourceLocation) -> int:
    """Of a macro's argument if written there, else of its use."""
    api.getFileLocation(location, *_OUTPUTS)
    return _offset.value


def spelling_file(location: SourceLocation) -> int:
    api.getSpellingLocation(location, *_OUTPUTS)
    return _file.value or 0


_visited: Final["list[Node]"] = []


def _on_visit(cursor: Cursor) -> int:
    _visited.append(Node(cursor))
    return _CONTINUE


_VISITOR: Final = Visitor(_on_visit)


def members(visit: Any, whole: Type | Cursor) -> "list[Node]":
    """What one of libclang's `visit…` functions finds in it."""
    visit(whole, _VISITOR, None)
    found = _visited[:]
    _visited.clear()
    return found


def node_of(cursor: Cursor) -> "Node | None":
    return None if kinds.FIRST_INVALID <= cursor.kind <= kinds.LAST_INVALID else Node(cursor)


@final
class Node:
    __slots__ = (
        "_children",
        "_identity",
        "_location",
        "_operator",
        "_spelling",
        "cached_type",
        "cursor",
        "kind",
    )

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.kind: int = cursor.kind
        self.cached_type: Any = None
        self._children: list[Node] | None = None
        self._spelling: str | None = None
        self._location: SourceLocation | None = None
        self._identity = 0
        self._operator = ""

    @property
    def children(self) -> "list[Node]":
        if self._children is None:
            self._children = [] if self.kind in _LEAVES else members(api.visitChildren, self.cursor)
        return self._children

    def forget_children(self) -> None:
        self._children = None

    @property
    def operands(self) -> "list[Node]":
        return [child for child in self.children if child.is_expression]

    @property
    def is_expression(self) -> bool:
        return kinds.WRAPPER <= self.kind < kinds.UNEXPOSED_STATEMENT or self.kind == kinds.BIT_CAST

    @property
    def identity(self) -> int:
        """Unique in the unit, for declarations, expressions and statements."""
        if not self._identity:
            is_statement = kinds.WRAPPER <= self.kind < kinds.TRANSLATION_UNIT
            self._identity = (self.cursor.second if is_statement else self.cursor.first) or 0
        return self._identity

    @property
    def spelling(self) -> str:
        if self._spelling is None:
            self._spelling = text_of(api.getCursorSpelling(self.cursor))
        return self._spelling

    @property
    def referenced(self) -> "Node | None":
        return node_of(api.getCursorReferenced(self.cursor))

    @property
    def definition(self) -> "Node | None":
        return node_of(api.getCursorDefinition(self.cursor))

    @property
    def canonical(self) -> "Node":
        return Node(api.getCanonicalCursor(self.cursor))

    @property
    def parent(self) -> "Node | None":
        return node_of(api.getCursorSemanticParent(self.cursor))

    @property
    def lexical_parent(self) -> "Node | None":
        """Where it is written. A friend's `parent` is the namespace around its class."""
        return node_of(api.getCursorLexicalParent(self.cursor))

    @property
    def initializer(self) -> "Node | None":
        return node_of(api.Cursor_getVarDeclInitializer(self.cursor))

    @property
    def arguments(self) -> "list[Node]":
        """The arguments of a call, or the parameters of a function."""
        count = api.Cursor_getNumArguments(self.cursor)
        return [Node(api.Cursor_getArgument(self.cursor, index)) for index in range(count)]

    @property
    def overridden(self) -> "list[Node]":
        cursors, count = POINTER(Cursor)(), c_uint()
        api.getOverriddenCursors(self.cursor, byref(cursors), byref(count))
        found = [Node(Cursor.from_buffer_copy(cursors[index])) for index in range(count.value)]
        if found:
            api.disposeOverriddenCursors(cursors)
        return found

    @property
    def operator(self) -> str:
        if not self._operator:
            self._operator = (
                kinds.UNARY_OPERATORS[api.getCursorUnaryOperatorKind(self.cursor)]
                if self.kind == kinds.UNARY
                else kinds.BINARY_OPERATORS[api.getCursorBinaryOperatorKind(self.cursor)]
            )
        return self._operator

    @property
    def location(self) -> SourceLocation:
        if self._location is None:
            self._location = api.getCursorLocation(self.cursor)
        return self._location

    @property
    def start(self) -> SourceLocation:
        location: SourceLocation = api.getRangeStart(api.getCursorExtent(self.cursor))
        return location

    @property
    def end(self) -> SourceLocation:
        """Just past the last character."""
        location: SourceLocation = api.getRangeEnd(api.getCursorExtent(self.cursor))
        return location

    @property
    def in_system_header(self) -> bool:
        return bool(api.Location_isInSystemHeader(self.location))

    @property
    def in_macro(self) -> bool:
        location = self.location
        api.getExpansionLocation(location, *_OUTPUTS)
        expanded = _file.value, _offset.value
        api.getSpellingLocation(location, *_OUTPUTS)
        return expanded != (_file.value, _offset.value)

    @property
    def expanded_at(self) -> int:
        """The offset in its file, or that of the outermost macro that it comes from."""
        api.getExpansionLocation(self.location, *_OUTPUTS)
        return _offset.value

    def tokens(self, characters: int = 0) -> list[str]:
        """The tokens that start within `characters` of where this node is spelled."""
        return self._tokens_at(self.location, 0, characters)

    @property
    def last_token(self) -> str:
        """Its final character, which is all of it for punctuation."""
        return next(iter(self._tokens_at(self.end, -1, 0)), "")

    def _tokens_at(self, location: SourceLocation, shift: int, characters: int) -> list[str]:
        unit = self.cursor.unit
        api.getSpellingLocation(location, *_OUTPUTS)
        if not _file.value:
            return []
        start = _offset.value + shift
        first = api.getLocationForOffset(unit, _file, start)
        last = api.getLocationForOffset(unit, _file, start + characters)
        while characters and not file_position(last)[0]:
            characters //= 2  # past the end of the file
            api.getSpellingLocation(location, *_OUTPUTS)
            last = api.getLocationForOffset(unit, _file, start + characters)
        tokens, count = POINTER(Token)(), c_uint()
        api.tokenize(unit, api.getRange(first, last), byref(tokens), byref(count))
        found = [text_of(api.getTokenSpelling(unit, tokens[index])) for index in range(count.value)]
        api.disposeTokens(unit, tokens, count)
        return found

    @property
    def token(self) -> str:
        return next(iter(self.tokens()), "")

    @property
    def attributes(self) -> set[str]:
        """Names of the attributes of a declaration, without surrounding underscores."""
        if not api.Cursor_hasAttrs(self.cursor):
            return set()
        return {
            child.token.strip("_")
            for child in self.children
            if kinds.FIRST_ATTRIBUTE <= child.kind <= kinds.LAST_ATTRIBUTE
        }

    @property
    def deprecation(self) -> str | None:
        """The message of a declaration that is marked as deprecated."""
        is_marked, message = c_uint(), String()
        api.getCursorPlatformAvailability(
            self.cursor, byref(is_marked), byref(message), None, None, None, 0
        )
        text = text_of(message)
        return text if is_marked.value else None

    def printed(self) -> str:
        """A declaration as source text, with macros expanded."""
        return text_of(api.getCursorPrettyPrinted(self.cursor, None))

    def evaluate(self) -> int | float | None:
        result = api.Cursor_Evaluate(self.cursor)
        if not result:
            return None
        value: int | float | None = None
        kind = api.EvalResult_getKind(result)
        if kind == _EVALUATED_FLOAT:
            value = api.EvalResult_getAsDouble(result)
        elif kind == _EVALUATED_INTEGER and api.EvalResult_isUnsignedInt(result):
            value = api.EvalResult_getAsUnsigned(result)
        elif kind == _EVALUATED_INTEGER:
            value = api.EvalResult_getAsLongLong(result)
        api.EvalResult_dispose(result)
        return value

    def stripped(self) -> "Node":
        """Without parentheses and implicit conversions."""
        node = self
        while node.kind in (kinds.WRAPPER, kinds.PARENTHESES) and len(node.children) == 1:
            node = node.children[0]
        return node

    def walk(self, into_lambdas: bool = True) -> "list[Node]":
        """In preorder, as the source reads. Local classes are left out."""
        found, stack = [], [self]
        while stack:
            node = stack.pop()
            found.append(node)
            if node.kind == kinds.LAMBDA:
                stack += node.children[-1:] if into_lambdas else []
            elif node.kind not in kinds.RECORDS:
                for child in reversed(node.distinct_children):
                    stack.append(child)
        return found

    @property
    def distinct_children(self) -> "list[Node]":
        return [self.children[0], self.children[3]] if self.is_elvis else self.children

    @property
    def is_elvis(self) -> bool:
        """GNU `a ?: b`, which shows `a` three times."""
        if self.kind != kinds.WRAPPER or len(self.children) != 4:
            return False
        return self.children[0].stripped().identity == self.children[1].stripped().identity

    def qualified_name(self) -> str:
        """With namespaces and classes, without template arguments and inline namespaces."""
        parts: list[str] = []
        node: Node | None = self
        while node is not None and node.kind != kinds.TRANSLATION_UNIT:
            name = node.spelling
            if name.startswith("(lambda"):
                parts.append("(lambda)")
            elif name.startswith("operator"):
                parts.append(name)
            elif name and "(" not in name and not api.Cursor_isInlineNamespace(node.cursor):
                parts.append(name.partition("<")[0])
            node = node.parent
        return "::".join(reversed(parts))
