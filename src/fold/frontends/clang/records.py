"""Layout and special members of structs, unions and classes."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Final, NamedTuple, final

from fold.frontends.clang import kinds, types
from fold.frontends.clang.library import api
from fold.frontends.clang.nodes import Node, members
from fold.frontends.clang.types import CType, TypeTable

_TUPLE_LEAF: Final = re.compile(r"std::(?:\w+::)?(?:_Head_base|__tuple_leaf)<(\d+)")


class Field(NamedTuple):
    node: Node
    name: str
    type: CType
    bit_offset: int
    bit_width: int  # 0 unless it is a bit-field
    hint: str  # `Record.field`
    is_last: bool


class Base(NamedTuple):
    record: "Record"
    offset: int
    is_virtual: bool


@final
class Record:
    def __init__(self, table: "RecordTable", ctype: CType) -> None:
        self.table = table
        self.type = ctype
        declaration = ctype.declaration
        assert declaration is not None
        self.node = declaration.definition or declaration
        self.is_union = declaration.kind == kinds.UNION
        self.name = ctype.spelling.removeprefix("struct ").removeprefix("union ")

    @cached_property
    def is_library(self) -> bool:
        return self.table.is_cxx and self.node.in_system_header

    @cached_property
    def template_name(self) -> str:
        return self.node.qualified_name()

    @cached_property
    def fields(self) -> list[Field]:
        nodes = members(api.Type_visitFields, self.type.handle)
        found = []
        for node in nodes:
            is_bits = api.Cursor_isBitField(node.cursor)
            name = "" if "(" in node.spelling else node.spelling
            if is_bits and not name:
                continue  # padding: no initializer or access reaches it
            found.append(
                Field(
                    node,
                    name,
                    self.table.types.of(node),
                    api.Cursor_getOffsetOfField(node.cursor),
                    api.getFieldDeclBitWidth(node.cursor) if is_bits else 0,
                    f"{self.name}.{name}",
                    self.is_union or node is nodes[-1],
                )
            )
        return found

    @cached_property
    def bases(self) -> list[Base]:
        if not self.table.is_cxx:
            return []
        return [
            Base(
                self.table.of(self.table.types.of(node)),
                max(api.getOffsetOfBase(self.node.cursor, node.cursor), 0) // 8,
                bool(api.isVirtualBase(node.cursor)),
            )
            for node in members(api.visitCXXBaseClasses, self.type.handle)
            if self.table.types.of(node).category == types.RECORD
        ]

    @cached_property
    def methods(self) -> list[Node]:
        return members(api.visitCXXMethods, self.type.handle) if self.table.is_cxx else []

    @cached_property
    def _fields_by_identity(self) -> dict[int, Field]:
        """Own members and those of anonymous members, with offsets from the start of this one."""
        found = {field.node.identity: field for field in self.fields}
        for outer in self.fields:
            if not outer.name and outer.type.category == types.RECORD:
                for identity, inner in self.table.of(outer.type)._fields_by_identity.items():
                    found[identity] = inner._replace(
                        bit_offset=outer.bit_offset + inner.bit_offset,
                        is_last=outer.is_last and inner.is_last,
                    )
        return found

    def find(self, declaration: Node) -> Field | None:
        """A member, wherever among anonymous members and bases it is declared."""
        for record, offset in self.subobjects():
            field = record._fields_by_identity.get(declaration.identity)
            if field is not None:
                return field._replace(bit_offset=field.bit_offset + offset * 8) if offset else field
        return None

    def subobjects(self) -> "Iterator[tuple[Record, int]]":
        """This class and all its bases in a complete object, the most derived first."""
        yield from self.fixed_subobjects()
        for base in reversed(self.virtual_bases):
            yield from base.record.fixed_subobjects(base.offset)

    def fixed_subobjects(self, offset: int = 0) -> "Iterator[tuple[Record, int]]":
        """Those whose offset is the same in an object of any derived class."""
        yield self, offset
        for base in self.bases:
            if not base.is_virtual:
                yield from base.record.fixed_subobjects(offset + base.offset)

    @cached_property
    def virtual_bases(self) -> list[Base]:
        """Direct or not, in the order of their construction."""
        order = [
            base.record
            for direct in self.bases
            for base in direct.record.virtual_bases + [direct] * direct.is_virtual
        ]
        offsets = self._virtual_offsets() if order else {}
        return [Base(record, offsets[record], True) for record in dict.fromkeys(order)]

    def _virtual_offsets(self) -> "dict[Record, int]":
        """libclang tells those of direct bases only. The others follow the Itanium ABI."""
        found = {base.record: base.offset for base in self.bases if base.is_virtual}
        end = self._fixed_size

        def visit(record: Record, start: int) -> None:
            nonlocal end
            for base in record.bases:
                part = base.record
                if base.is_virtual and part not in found:
                    alignment = api.Type_getAlignOf(part.type.handle)
                    # Offset zero says that it is no more than the table pointer, which it shares.
                    found[part] = -(-end // alignment) * alignment if base.offset else start
                at = found[part] if base.is_virtual else start + base.offset
                end = max(end, at + part._fixed_size)
                visit(part, at)

        visit(self, 0)
        return found

    @cached_property
    def _fixed_size(self) -> int:
        """Without virtual bases, and without padding at the end."""
        ends = []
        for part, start in self.fixed_subobjects():
            ends.append(start + self.table.types.pointer_size * part.has_table)
            ends += [start + it.bit_offset // 8 + max(it.type.size, 0) for it in part.fields]
        return max(ends)

    def spans(self, part: "Record", start: int, offset: int) -> bool:
        """Whether the subobject `part` at `start` includes the one at `offset`."""
        starts = [start + at for _, at in part.fixed_subobjects()]
        for shared in part.virtual_bases:
            begin = self.offset_of(shared.record) or 0
            starts += [at for _, at in shared.record.fixed_subobjects(begin)]
        return offset in starts

    def is_virtual_base(self, base: "Record") -> bool:
        """Whether it is one, or a part of one."""
        return any(it.record.offset_of(base) is not None for it in self.virtual_bases) and all(
            it is not base for it, _ in self.fixed_subobjects()
        )

    @cached_property
    def elements(self) -> list[Field]:
        """Of a `std::pair` or `std::tuple`. None of a tuple whose layout is not understood."""
        name = self.template_name if self.is_library and self.type.size > 0 else ""
        if name != "std::tuple":
            return self.fields if name == "std::pair" else []
        holders = [(self.table.of(it.type), it.bit_offset // 8) for it in self.fields]
        found: dict[int, Field] = {}
        for holder, start in [(self, 0), *holders]:
            for part, offset in holder.subobjects():
                leaf = _TUPLE_LEAF.match(part.name)
                for field in part.fields[:1] if leaf else ():
                    assert leaf is not None
                    found[int(leaf[1])] = field._replace(bit_offset=(start + offset) * 8, hint="")
        is_whole = len(found) == len(self.type.template_arguments)
        return [found[index] for index in sorted(found)] if is_whole else []

    def special_name(self, action: str) -> str:
        """Of the member that the compiler writes to `construct`, `copy` or `destroy` one."""
        simple = self.template_name.rpartition("::")[2]
        return f"{self.template_name}::{'~' if action == 'destroy' else ''}{simple}"

    def offset_of(self, base: "Record") -> int | None:
        return next((offset for record, offset in self.subobjects() if record is base), None)

    @cached_property
    def has_own_allocator(self) -> bool:
        return any(
            method.spelling.startswith(("operator new", "operator delete"))
            for record, _ in self.subobjects()
            for method in record.methods
        )

    @cached_property
    def has_table(self) -> bool:
        return self.is_polymorphic or any(it.is_virtual or it.record.has_table for it in self.bases)

    @cached_property
    def is_polymorphic(self) -> bool:
        return any(api.CXXMethod_isVirtual(method.cursor) for method in self.methods) or any(
            base.record.is_polymorphic for base in self.bases
        )

    @cached_property
    def is_empty(self) -> bool:
        return not self.has_table and not any(part.fields for part, _ in self.subobjects())

    @cached_property
    def parts(self) -> "list[Record]":
        """The classes of direct bases and members."""
        member_types = [field.type.innermost for field in self.fields]
        found = [self.table.of(ctype) for ctype in member_types if ctype.category == types.RECORD]
        return [base.record for base in self.bases] + found

    @cached_property
    def destructor(self) -> Node | None:
        declared = [method for method in self.methods if method.kind == kinds.DESTRUCTOR]
        written = [method for method in declared if not is_defaulted(method)]
        return next(iter(written or declared), None)

    @cached_property
    def has_virtual_destructor(self) -> bool:
        declared = [record.destructor for record, _ in self.subobjects()]
        return any(it is not None and api.CXXMethod_isVirtual(it.cursor) for it in declared)

    @cached_property
    def needs_destruction(self) -> bool:
        if not self.table.is_cxx:
            return False
        destructor = self.destructor
        if destructor is not None and (
            not is_defaulted(destructor) or api.CXXMethod_isVirtual(destructor.cursor)
        ):
            return True
        return not self.is_union and any(part.needs_destruction for part in self.parts)

    def constructor(self, test: object) -> Node | None:
        """The usable constructor that passes one of libclang's `CXXConstructor_is…` tests."""
        assert callable(test)
        return next(
            (
                method
                for method in self.methods
                if method.kind == kinds.CONSTRUCTOR
                and test(method.cursor)
                and not api.CXXMethod_isDeleted(method.cursor)
            ),
            None,
        )

    @cached_property
    def copies_as_bytes(self) -> bool:
        if not self.table.is_cxx:
            return True
        for method in self.methods:
            if is_copy_or_move(method) and not (
                is_defaulted(method) or api.CXXMethod_isDeleted(method.cursor)
            ):
                return False
        return not self.has_table and all(part.copies_as_bytes for part in self.parts)

    @cached_property
    def needs_construction(self) -> bool:
        """Whether default initialization does anything."""
        if not self.table.is_cxx or api.isPODType(self.type.handle):
            return False
        default = self.constructor(api.CXXConstructor_isDefaultConstructor)
        return (
            self.has_table
            or self.is_library
            or (default is not None and not is_defaulted(default))
            or any(self.default_value(field) for field in self.fields)
            or any(part.needs_construction for part in self.parts)
        )

    def default_value(self, field: Field) -> Node | None:
        """The initializer written on a member's declaration."""
        if not self.table.is_cxx:
            return None
        operands = field.node.operands
        if not operands or (field.bit_width and len(operands) == 1):
            return None
        # Array bounds and template arguments are children too, but have another type.
        value = operands[-1]
        wanted, given = field.type.referent, self.table.types.of(value)
        if wanted.category == types.ARRAY:
            return value if given.category == types.ARRAY else None
        return value if wanted.unqualified is given.unqualified else None


def is_defaulted(method: Node) -> bool:
    return bool(api.CXXMethod_isDefaulted(method.cursor))


def is_copy_or_move(method: Node) -> bool:
    cursor = method.cursor
    return bool(
        api.CXXConstructor_isCopyConstructor(cursor)
        or api.CXXConstructor_isMoveConstructor(cursor)
        or api.CXXMethod_isCopyAssignmentOperator(cursor)
        or api.CXXMethod_isMoveAssignmentOperator(cursor)
    )


@final
class RecordTable:
    def __init__(self, type_table: TypeTable, is_cxx: bool) -> None:
        self.types = type_table
        self.is_cxx = is_cxx
        self._records: dict[CType, Record] = {}

    def of(self, ctype: CType) -> Record:
        found = self._records.get(ctype.unqualified)
        if found is None:
            found = self._records[ctype.unqualified] = Record(self, ctype.unqualified)
        return found

    def owner(self, member: Node) -> Record | None:
        parent = member.parent
        if parent is None or parent.kind not in kinds.RECORDS:
            return None
        ctype = self.types.of(parent)
        return self.of(ctype) if ctype.category == types.RECORD else None

    def needs_destruction(self, ctype: CType) -> bool:
        element = ctype.innermost
        return element.category == types.RECORD and self.of(element).needs_destruction
