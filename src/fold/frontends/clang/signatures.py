"""What a harness has to know of a unit's functions and types in order to call them."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Final, Literal, NamedTuple, final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node
from fold.frontends.clang.parsing import is_cxx
from fold.frontends.clang.records import Record, RecordTable, is_copy_or_move
from fold.frontends.clang.symbols import has_this, is_template_member, linker_name
from fold.frontends.clang.types import CType, TypeTable
from fold.model.finding import CompileUnit

Kind = Literal[
    "void", "integer", "real", "pointer", "reference", "array", "record", "function", "other"
]
Role = Literal["function", "method", "constructor", "destructor"]

_KINDS: Final[dict[str, Kind]] = {
    types.VOID: "void",
    types.REFERENCE: "reference",
    types.ARRAY: "array",
    types.RECORD: "record",
    types.FUNCTION: "function",
}
_ROLES: Final[dict[int, Role]] = {kinds.CONSTRUCTOR: "constructor", kinds.DESTRUCTOR: "destructor"}
_NAMELESS: Final = re.compile(r"\((?:unnamed|anonymous|lambda)")
_RESTRICTED: Final = (2, 3)  # protected and private


def is_public(node: Node) -> bool:
    return api.getCXXAccessSpecifier(node.cursor) not in _RESTRICTED


class Member(NamedTuple):
    """A parameter, or a member of a record."""

    name: str
    shape: "Shape"
    offset: int = 0
    is_bit_field: bool = False
    hint: str = ""  # as loads in the IR name it
    is_public: bool = True


class Signature(NamedTuple):
    name: str  # as a call spells it; for a method, after the arrow
    role: Role
    owner: "Shape | None"
    parameters: list[Member]
    result: "Shape"
    is_variadic: bool
    is_const: bool = False


@final
class Shape:
    """A type. It is worked out as far as it is asked about, so the syntax tree must stay open."""

    def __init__(self, unit: "Declarations", ctype: CType) -> None:
        self._unit = unit
        self._type = ctype
        self.is_const = ctype.is_const
        self.scalar = ctype.scalar

    @cached_property
    def kind(self) -> Kind:
        if self._type.category == types.SCALAR and not self._type.is_member_pointer:
            return (
                "pointer" if self.scalar[0] == "p" else "real" if "f" in self.scalar else "integer"
            )
        return _KINDS.get(self._type.category, "other")

    @property
    def size(self) -> int:
        """Negative if it is not known."""
        return self._type.size

    @property
    def count(self) -> int:
        return self._type.count

    @property
    def is_rvalue_reference(self) -> bool:
        return self._type.is_rvalue_reference

    @cached_property
    def spelling(self) -> str:
        """Without its outermost qualifiers. Empty if source code cannot name it."""
        ctype = self._type
        text = ctype.unqualified.spelling.replace("(anonymous namespace)::", "")
        if self.kind == "pointer" and ctype.unqualified.category != types.SCALAR:
            text = f"__typeof__({ctype.target.spelling}) *"  # a parameter written as an array
        return "" if _NAMELESS.search(text) else text

    @cached_property
    def target(self) -> "Shape":
        return self._unit.shape(self._type.target)

    @property
    def unqualified(self) -> "Shape":
        return self._unit.shape(self._type.unqualified)

    @property
    def referent(self) -> "Shape":
        return self.target if self.kind == "reference" else self

    @cached_property
    def enumerators(self) -> list[int]:
        return self._type.enumerators

    @cached_property
    def library_name(self) -> str:
        """Of a record from a system header, without template arguments."""
        declaration = self._type.declaration if self.kind == "record" else None
        return declaration.qualified_name() if declaration and declaration.in_system_header else ""

    @cached_property
    def template_arguments(self) -> "list[Shape]":
        return [self._unit.shape(argument) for argument in self._type.template_arguments]

    @cached_property
    def members(self) -> list[Member]:
        """With those of bases and anonymous members. A union shows its first."""
        found: list[Member] = []
        for record, start in self._unit.records.of(self._type).subobjects():
            for field in record.fields[: 1 if record.is_union else None]:
                shape, offset = self._unit.shape(field.type), start + field.bit_offset // 8
                if field.name:
                    facts = field.bit_width > 0, field.hint, is_public(field.node)
                    found.append(Member(field.name, shape, offset, *facts))
                elif shape.kind == "record":
                    found += [m._replace(offset=offset + m.offset) for m in shape.members]
        return found

    @property
    def is_abstract(self) -> bool:
        return bool(self.pure_declarations)

    @property
    def pure_methods(self) -> list[Signature]:
        return list(map(self._unit.describe, self.pure_declarations))

    @cached_property
    def pure_declarations(self) -> list[Node]:
        """Those that no class further down has a method of that name for."""
        found, seen = [], set[str]()
        for record, _ in self._unit.records.of(self._type).subobjects():
            fresh = [it for it in record.methods if it.spelling not in seen]
            found += [it for it in fresh if api.CXXMethod_isPureVirtual(it.cursor)]
            seen.update(it.spelling for it in fresh)
        return found

    @cached_property
    def subclasses(self) -> "list[Shape]":
        own = self._unit.records.of(self._type)
        derived = [r for r in self._unit.classes if r is not own and r.offset_of(own) is not None]
        return [self._unit.shape(record.type) for record in derived]

    @cached_property
    def constructors(self) -> list[Signature]:
        """Those that the class's author wrote, but for copies and moves; the simplest first."""
        record = self._unit.records.of(self._type)
        found = [
            self._unit.describe(method)
            for method in record.methods
            if method.kind == kinds.CONSTRUCTOR
            and not is_copy_or_move(method)
            and not api.CXXMethod_isDeleted(method.cursor)
            and not api.CXXMethod_isDefaulted(method.cursor)
        ]
        return sorted(found, key=lambda signature: len(signature.parameters))

    @cached_property
    def signature(self) -> Signature:
        """Of a function type."""
        unit, ctype = self._unit, self._type
        parameters = [Member("", unit.shape(parameter)) for parameter in ctype.parameters]
        is_variadic = bool(parameters and api.isFunctionTypeVariadic(ctype.handle))
        return Signature("", "function", None, parameters, unit.shape(ctype.result), is_variadic)


@final
class Declarations:
    """The functions that one unit's project code declares, by their linker names."""

    def __init__(self, source: CompileUnit, tree: Node) -> None:
        self.is_cxx = is_cxx(source)
        self._types = TypeTable(tree.cursor.unit)
        self.records = RecordTable(self._types, self.is_cxx)
        self._tree = tree
        self._shapes: dict[CType, Shape] = {}
        self._functions = {linker_name(node, self.is_cxx): node for node in self._declared(tree)}

    def _declared(self, parent: Node) -> Iterator[Node]:
        for node in parent.children:
            if node.kind in kinds.FUNCTIONS and not node.in_system_header:
                if not (self.is_cxx and is_template_member(node)):
                    yield node
            elif node.kind in kinds.CONTAINERS and self.is_cxx and not node.in_system_header:
                yield from self._declared(node)

    @cached_property
    def classes(self) -> list[Record]:
        """Those that declare a method."""
        owners = map(self.records.owner, self._functions.values())
        return list(dict.fromkeys(owner for owner in owners if owner is not None))

    def record_named(self, name: str) -> Shape | None:
        """As the IR names it, if the unit defines it."""
        record = self._defined.get(name)
        return self.shape(record.type) if record else None

    @cached_property
    def _defined(self) -> dict[str, Record]:
        nodes = [self._tree]
        for node in nodes:
            inner = (it for it in node.children if it.kind in kinds.CONTAINERS)
            nodes += [it for it in inner if not it.in_system_header]
        named = (self._types.of(it) for it in nodes if it.kind in kinds.RECORDS)
        return {it.name: it for it in map(self.records.of, (t for t in named if t.size > 0))}

    @cached_property
    def _instantiations(self) -> dict[str, Node]:
        """The tree holds templates, and only calls lead to their instances."""
        found: dict[str, Node] = {}
        pending = list(self._functions.values())
        while pending and self.is_cxx:
            for node in pending.pop().walk():
                callee = node.referenced if node.kind == kinds.CALL else None
                if callee and callee.kind in kinds.FUNCTIONS and not callee.in_system_header:
                    name = linker_name(callee, self.is_cxx)
                    if name not in found and name not in self._functions:
                        found[name] = callee
                        pending.append(callee)
        return found

    def find(self, symbol: str, or_instance: bool = False) -> Signature | None:
        node = self._functions.get(symbol)
        node = node or (self._instantiations.get(symbol) if or_instance else None)
        return self.describe(node.definition or node) if node else None

    def shape(self, ctype: CType) -> Shape:
        if ctype not in self._shapes:
            self._shapes[ctype] = Shape(self, ctype)
        return self._shapes[ctype]

    def describe(self, node: Node) -> Signature:
        record = self.records.owner(node) if self.is_cxx else None
        owner = self.shape(record.type) if record else None
        role = _ROLES.get(node.kind, "method" if has_this(node) else "function")
        name = node.spelling
        if role == "function" and self.is_cxx:
            name = f"{owner.spelling}::{name}" if owner else node.qualified_name()
        parameters = [Member(p.spelling, self.shape(self._types.of(p))) for p in node.arguments]
        whole = self.shape(self._types.of(node)).signature
        is_const = bool(api.CXXMethod_isConst(node.cursor))
        return Signature(name, role, owner, parameters, whole.result, whole.is_variadic, is_const)
