"""What the user of a header sees, as plain data: its functions, and the records that they name."""

import os
from collections.abc import Callable, Iterator
from typing import Final, Literal, final

from msgspec import Struct, field

from fold.frontends.clang import kinds, types
from fold.frontends.clang.library import Type as Handle
from fold.frontends.clang.library import api, text_of
from fold.frontends.clang.nodes import Node, file_position, node_of
from fold.frontends.clang.parsing import (
    ExtractionError,
    is_cxx,
    new_index,
    parse_unit,
    without_refused_flags,
)
from fold.frontends.clang.records import RecordTable, is_copy_or_move
from fold.frontends.clang.signatures import Declarations, Role, is_public
from fold.frontends.clang.symbols import has_this, linker_name
from fold.frontends.clang.types import CType, TypeTable
from fold.model.finding import CompileUnit

Kind = Literal[
    "void", "bool", "integer", "enum", "real", "pointer", "reference", "array", "record",
    "function", "other",
]  # fmt: skip

_KINDS: Final[dict[str, Kind]] = {
    types.VOID: "void",
    types.REFERENCE: "reference",
    types.ARRAY: "array",
    types.RECORD: "record",
    types.FUNCTION: "function",
}
_BASE_SPECIFIER: Final = 44


class Type(Struct, frozen=True):
    kind: Kind
    spelling: str  # as code outside the header has to write it
    name: str = ""  # of a record, or of the typedef that makes an opaque type of a plain one
    size: int = 0  # negative if it is not known
    is_const: bool = False
    is_system: bool = False  # a record of a system header
    # What it points to or holds, a function's result, or a system template's first argument.
    target: "Type | None" = None
    parameters: "tuple[Type, ...]" = ()
    enumerators: tuple[str, ...] = ()

    @property
    def inner(self) -> "Type":
        """What a pointer, a reference or an array gives access to; else the type itself."""
        is_indirect = self.kind in ("pointer", "reference", "array")
        return self.target if is_indirect and self.target else self


class Member(Struct, frozen=True):
    """A parameter, or a public member of a record."""

    name: str
    type: Type
    has_default: bool = False


class Prototype(Struct, frozen=True):
    symbol: str
    name: str  # qualified
    role: Role
    owner: Type | None  # of a method or a constructor
    parameters: tuple[Member, ...]
    result: Type
    header: str  # that a caller includes
    is_const: bool = False
    is_variadic: bool = False
    is_deprecated: bool = False

    @property
    def short_name(self) -> str:
        return self.name.rpartition("::")[2]


class Record(Struct, frozen=True):
    fields: tuple[Member, ...] = ()
    bases: tuple[str, ...] = ()
    is_class: bool = False  # only a constructor can make one
    declares_constructors: bool = False
    can_be_local: bool = True  # it is neither abstract nor closed to destruction
    pure_methods: tuple[Prototype, ...] = ()  # if they are all that a derived class has to supply


class Declared(Struct):
    functions: list[Prototype] = field(default_factory=list)
    records: dict[str, Record] = field(default_factory=dict)
    constants: dict[str, str] = field(default_factory=dict)  # of a record's type, with its name


def declared_in(header: CompileUnit, is_wanted: Callable[[str], bool]) -> Declared:
    """The callable functions of the wanted files among those that `header` leads to."""
    with new_index() as index:
        parsed, errors = parse_unit(index, without_refused_flags(header).source)
        try:
            if errors:
                raise ExtractionError(errors[0][2])
            return _Reader(header, Node(api.getTranslationUnitCursor(parsed)), is_wanted).read()
        finally:
            api.disposeTranslationUnit(parsed)


def _typedefs(handle: Handle) -> Iterator[tuple[str, Handle]]:
    """Each name that the type goes by, outermost first, with what the name stands for."""
    while (node := node_of(api.getTypeDeclaration(handle))) and node.kind == kinds.TYPEDEF:
        handle = api.getTypedefDeclUnderlyingType(node.cursor)
        yield node.spelling, handle


@final
class _Reader:
    def __init__(self, header: CompileUnit, root: Node, is_wanted: Callable[[str], bool]) -> None:
        self._header = header
        self._root = root
        self._is_wanted = is_wanted
        self._is_cxx = is_cxx(header)
        self._types = TypeTable(root.cursor.unit)
        self._records = RecordTable(self._types, self._is_cxx)
        self._shapes = Declarations(header, root)
        self._found = Declared()
        self._handles: set[str] = set()

    def read(self) -> Declared:
        functions: dict[str, Prototype] = {}
        nodes = list(self._declarations(self._root))
        self._handles = self._handles_among([it for it in nodes if it.kind == kinds.FUNCTION])
        for node in nodes:
            if node.kind != kinds.VARIABLE:
                prototype = self._prototype(node)
                functions.setdefault(prototype.symbol, prototype)
            elif (type_ := self._type_of(node)).kind == "record" and type_.is_const:
                self._found.constants[node.qualified_name()] = type_.name
        self._found.functions = list(functions.values())
        return self._found

    def _handles_among(self, functions: list[Node]) -> set[str]:
        """The typedefs that one function returns, and that another takes as a destructor does."""
        returned, consumed = set[str](), set[str]()
        for node in functions:
            result = api.getCursorResultType(node.cursor)
            returned.update(name for name, _ in _typedefs(result))
            if len(node.arguments) == 1 and self._types.of_handle(result).category == types.VOID:
                consumed.update(
                    it for it, _ in _typedefs(api.getCursorType(node.arguments[0].cursor))
                )
        return returned & consumed

    def _declarations(self, parent: Node) -> Iterator[Node]:
        for node in parent.children:
            if node.in_system_header or not is_public(node) or node.kind == kinds.FRIEND:
                continue
            if node.kind in kinds.CONTAINERS and self._is_cxx:
                yield from self._declarations(node)
            elif node.kind in (*kinds.FUNCTIONS, kinds.VARIABLE) and self._is_usable(node, parent):
                yield node

    def _is_usable(self, node: Node, parent: Node) -> bool:
        file = file_position(node.location)[0]
        path = os.path.join(self._header.directory, text_of(api.getFileName(file))) if file else ""
        is_out_of_line = node.kind in kinds.METHODS and parent.kind not in kinds.RECORDS
        return (
            self._is_wanted(os.path.normpath(path))
            and not is_out_of_line
            and node.kind != kinds.DESTRUCTOR
            and not api.CXXMethod_isDeleted(node.cursor)
            and not is_copy_or_move(node)
        )

    def _prototype(self, node: Node) -> Prototype:
        is_constructor = node.kind == kinds.CONSTRUCTOR
        role: Role = "constructor" if is_constructor else "method" if has_this(node) else "function"
        owner = node.parent if role != "function" else None
        parameters = tuple(
            Member(it.spelling, self._type_of(it), it.initializer is not None)
            for it in node.arguments
        )
        return Prototype(
            linker_name(node, self._is_cxx),
            node.qualified_name() if self._is_cxx else node.spelling,
            role,
            self._type_of(owner) if owner else None,
            parameters,
            self._type(api.getCursorResultType(node.cursor)),
            self._header.path,
            bool(api.CXXMethod_isConst(node.cursor)),
            bool(parameters and api.isFunctionTypeVariadic(api.getCursorType(node.cursor))),
            node.deprecation is not None,
        )

    def _type_of(self, node: Node) -> Type:
        return self._type(api.getCursorType(node.cursor))

    def _type(self, handle: Handle) -> Type:
        ctype = self._types.of_handle(handle)
        typedefs = list(_typedefs(handle))
        plain = typedefs[-1][1] if typedefs else handle
        kind, name, target, is_system = _kind_of(ctype), "", None, False
        parameters: list[Type] = []
        if kind in ("pointer", "reference", "array"):
            step = api.getArrayElementType if kind == "array" else api.getPointeeType
            written = step(plain)
            target = self._type(written if written.kind else ctype.target.handle)
        elif kind == "function":
            target = self._type(api.getResultType(plain))
            count = api.getNumArgTypes(plain)
            parameters = [self._type(api.getArgType(plain, index)) for index in range(count)]
        elif kind == "record":
            name, is_system = self._record(ctype)
            arguments = ctype.template_arguments if is_system else []
            target = self._type(arguments[0].handle) if arguments else None
        pointee = target.kind if target and kind == "pointer" else ""
        alias = typedefs[-1][0] if typedefs else ""
        if "void" in (kind, pointee) or (pointee == "integer" and alias in self._handles):
            name = alias
        # In C++ a name as written may only be valid in its namespace or class.
        spelling = ctype.spelling if self._is_cxx else text_of(api.getTypeSpelling(handle))
        return Type(
            kind, spelling, name, ctype.size, ctype.is_const, is_system, target,
            tuple(parameters), self._enumerators(ctype),
        )  # fmt: skip

    def _enumerators(self, ctype: CType) -> tuple[str, ...]:
        declaration = ctype.declaration if ctype.is_enum else None
        children = (declaration.definition or declaration).children if declaration else []
        return tuple(
            it.qualified_name() if self._is_cxx else it.spelling
            for it in children
            if it.kind == kinds.ENUMERATOR
        )

    def _record(self, ctype: CType) -> tuple[str, bool]:
        """Its name and whether it is the system's. The project's own are described too."""
        record = self._records.of(ctype)
        if record.node.in_system_header:
            return record.template_name, True
        if record.name not in self._found.records and ctype.size >= 0:
            self._found.records[record.name] = Record()  # ends recursion through its members
            bases = [it for it in record.node.children if it.kind == _BASE_SPECIFIER]
            declares = any(it.kind == kinds.CONSTRUCTOR for it in record.node.children)
            shape = self._shapes.shape(record.type)
            needs_arguments = any(it.parameters for it in shape.constructors[:1])
            self._found.records[record.name] = Record(
                tuple(
                    Member(it.name, self._type_of(it.node))
                    for it in record.fields
                    if is_public(it.node)
                ),
                tuple(self._type_of(it).name for it in bases if is_public(it)),
                declares or record.needs_construction or record.needs_destruction,
                declares,
                not shape.is_abstract
                and (record.destructor is None or is_public(record.destructor)),
                () if needs_arguments else tuple(map(self._prototype, shape.pure_declarations)),
            )
        return record.name, False


def _kind_of(ctype: CType) -> Kind:
    if ctype.category != types.SCALAR:
        return _KINDS.get(ctype.category, "other")
    if ctype.is_enum:
        return "enum"
    if ctype.is_pointer:
        return "pointer" if ctype.target.handle.kind else "other"
    return "bool" if ctype.scalar == "u1" else "real" if "f" in ctype.scalar else "integer"
