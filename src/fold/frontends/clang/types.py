"""Source types, with the sizes and signedness that the target gives them."""

import re
from typing import Final, final

from fold.frontends.clang import kinds
from fold.frontends.clang.library import Type, api, text_of
from fold.frontends.clang.nodes import Node, node_of
from fold.ir.types import BOOL

VOID: Final = "void"
SCALAR: Final = "scalar"
REFERENCE: Final = "reference"
ARRAY: Final = "array"
RECORD: Final = "record"
FUNCTION: Final = "function"
OTHER: Final = "other"  # complex numbers and vectors: bytes without arithmetic

# `CXTypeKind` numbers.
_VOID: Final = 2
_BOOL: Final = 3
_UNSIGNED: Final = range(4, 13)
_SIGNED: Final = range(13, 21)
_WIDE_CHAR: Final = 15
_FLOATS: Final = (21, 22, 23, 30, 31, 32, 39, 40)
_NULLPTR: Final = 24
_POINTERS: Final = (101, 102)
_LVALUE_REFERENCE: Final = 103
_RVALUE_REFERENCE: Final = 104
_RECORD: Final = 105
_ENUM: Final = 106
_FUNCTIONS: Final = (110, 111)
_FIXED_ARRAY: Final = 112
_OPEN_ARRAY: Final = 114
_VARIABLE_ARRAY: Final = 115
_MEMBER_POINTER: Final = 117
_ATOMIC: Final = 177
_PLACEHOLDERS: Final = (0, 1, 25, 26)  # invalid, unexposed, overload, dependent

_ARRAY_LVALUES: Final = frozenset(
    {kinds.MEMBER, kinds.SUBSCRIPT, kinds.STRING_LITERAL, kinds.COMPOUND_LITERAL, kinds.INIT_LIST}
)
_BIG_ENDIAN: Final = re.compile(
    r"(?:(?:powerpc|ppc|mips)(?:64)?|powerpcspe|mipsisa\d+r6|sparc(?:v9|64)?|s390x|m68k|lanai"
    r"|(?:arm|thumb|bpf)eb[\w.]*|armv\w+eb|aarch64_be|riscv\d+be)(?:-|$)"
)
_UNNAMED: Final = re.compile(r"\((?:unnamed|anonymous|lambda)[^()]* at (?:[^()]*/)?([^/()]*)\)")


@final
class CType:
    def __init__(self, table: "TypeTable", handle: Type) -> None:
        self.table = table
        self.handle = handle
        self.kind: int = handle.kind
        self.is_const = bool(api.isConstQualifiedType(handle))
        self.is_volatile = bool(api.isVolatileQualifiedType(handle))
        self.is_atomic: bool = self.kind == _ATOMIC
        self.scalar = ""
        # Worked out when first asked for. mypyc cannot compile a `cached_property`.
        self._size: int | None = None
        self._target: CType | None = None
        self._parameters: list[CType] | None = None
        self._unqualified: CType | None = None
        self._spelling: str | None = None
        self._decayed: CType | None = None
        self.category = self._classify()

    def _classify(self) -> str:
        kind = self.kind
        if kind == _VOID:
            return VOID
        if kind == _RECORD:
            return RECORD
        if kind in _FUNCTIONS:
            return FUNCTION
        if kind in (_FIXED_ARRAY, _OPEN_ARRAY, _VARIABLE_ARRAY):
            return ARRAY
        if kind in (_LVALUE_REFERENCE, _RVALUE_REFERENCE):
            self.scalar = self.table.pointer
            return REFERENCE
        self.scalar = self._scalar_name(kind)
        return SCALAR if self.scalar else OTHER

    def _scalar_name(self, kind: int) -> str:
        if kind == _BOOL:
            return BOOL
        if kind in _POINTERS or kind == _NULLPTR:
            return self.table.pointer
        if kind == _MEMBER_POINTER:  # a method's address, or one more than a member's offset
            is_method = api.getCanonicalType(api.getPointeeType(self.handle)).kind in _FUNCTIONS
            return self.table.pointer if is_method else self.table.difference_type
        if kind == _ENUM:
            declaration = api.getTypeDeclaration(self.handle)
            return self.table.of_handle(api.getEnumDeclIntegerType(declaration)).scalar
        if kind == _ATOMIC:
            return self.table.of_handle(api.Type_getValueType(self.handle)).scalar
        if kind in _FLOATS:
            return f"f{api.Type_getSizeOf(self.handle) * 8}"
        if kind in _UNSIGNED or kind in _SIGNED:
            size = api.Type_getSizeOf(self.handle)
            unsigned = kind in _UNSIGNED or (kind == _WIDE_CHAR and size == 2)
            return f"{'u' if unsigned else 'i'}{size * 8}"
        return ""

    @property
    def size(self) -> int:
        """In bytes, or negative if the type is incomplete or of variable length."""
        if self._size is None:
            self._size = self._measure()
        return self._size

    def _measure(self) -> int:
        if self.scalar[:1] == "p" and not self.is_member_pointer:
            return self.table.pointer_size
        if self.is_unresolved:
            return -1  # libclang crashes if it is asked
        if self.category in (VOID, FUNCTION):
            return 1  # as GNU pointer arithmetic has it
        return int(api.Type_getSizeOf(self.handle))

    @property
    def is_pointer(self) -> bool:
        return self.category == SCALAR and self.scalar[0] == "p"

    @property
    def is_member_pointer(self) -> bool:
        return self.kind == _MEMBER_POINTER

    @property
    def holder(self) -> "CType":
        """The class of a pointer to a member."""
        return self.table.of_handle(api.Type_getClassType(self.handle))

    @property
    def is_aggregate(self) -> bool:
        return self.category in (RECORD, ARRAY, OTHER)

    @property
    def is_unresolved(self) -> bool:
        """Such as an overloaded name in a braced list, which libclang shows as written."""
        return self.kind in _PLACEHOLDERS

    @property
    def element_count(self) -> int:
        """Of an array, through all its dimensions."""
        return max(self.size, 0) // self.innermost.size

    @property
    def enumerators(self) -> list[int]:
        declaration = self.declaration if self.is_enum else None
        children = (declaration.definition or declaration).children if declaration else []
        named = [child for child in children if child.kind == kinds.ENUMERATOR]
        return [api.getEnumConstantDeclValue(child.cursor) for child in named]

    @property
    def is_enum(self) -> bool:
        return self.kind == _ENUM

    @property
    def is_rvalue_reference(self) -> bool:
        return self.kind == _RVALUE_REFERENCE

    @property
    def is_variable_array(self) -> bool:
        return self.kind == _VARIABLE_ARRAY

    @property
    def target(self) -> "CType":
        """What a pointer or reference refers to, or the element of an array."""
        if self._target is None:
            self._target = self._find_target()
        return self._target

    def _find_target(self) -> "CType":
        if self.category == ARRAY:
            return self.table.of_handle(api.getArrayElementType(self.handle))
        if self.kind == _ATOMIC:
            return self.table.of_handle(api.Type_getValueType(self.handle)).target
        return self.table.of_handle(api.getPointeeType(self.handle))

    @property
    def referent(self) -> "CType":
        return self.target if self.category == REFERENCE else self

    @property
    def innermost(self) -> "CType":
        return self.target.innermost if self.category == ARRAY else self

    @property
    def count(self) -> int:
        """The length of an array, or negative if it is not a constant."""
        return int(api.getArraySize(self.handle))

    @property
    def result(self) -> "CType":
        return self.table.of_handle(api.getResultType(self.handle))

    @property
    def parameters(self) -> "list[CType]":
        if self._parameters is None:
            numbers = range(api.getNumArgTypes(self.handle))
            self._parameters = [
                self.table.of_handle(api.getArgType(self.handle, i)) for i in numbers
            ]
        return self._parameters

    @property
    def template_arguments(self) -> "list[CType]":
        count = api.Type_getNumTemplateArguments(self.handle)
        handles = [api.Type_getTemplateArgumentAsType(self.handle, i) for i in range(count)]
        return [self.table.of_handle(handle) for handle in handles if handle.kind]

    @property
    def unqualified(self) -> "CType":
        if not self.kind:
            return self  # libclang crashes if it is asked about no type
        if self._unqualified is None:
            self._unqualified = self.table.of_handle(api.getUnqualifiedType(self.handle))
        return self._unqualified

    @property
    def declaration(self) -> Node | None:
        return node_of(api.getTypeDeclaration(self.handle))

    @property
    def spelling(self) -> str:
        """The same in every unit and every checkout."""
        if self._spelling is None:
            self._spelling = _UNNAMED.sub(r"(\1)", text_of(api.getTypeSpelling(self.handle)))
        return self._spelling

    @property
    def decayed(self) -> "CType":
        """The pointer that a parameter of this array or function type really is."""
        if self._decayed is None:
            pointer = self._decayed = CType(self.table, self.handle)
            pointer.category, pointer.scalar = SCALAR, self.table.pointer
            pointer._target = self.target if self.category == ARRAY else self
        return self._decayed


@final
class TypeTable:
    """One `CType` per canonical type of a unit."""

    def __init__(self, parsed: int) -> None:
        target = api.getTranslationUnitTargetInfo(parsed)
        pointer_bits: int = api.TargetInfo_getPointerWidth(target)
        triple = text_of(api.TargetInfo_getTriple(target))
        self.wide_char_size = 2 if "windows" in triple or pointer_bits == 16 else 4
        self.is_big_endian = bool(_BIG_ENDIAN.match(triple))
        api.TargetInfo_dispose(target)
        self.pointer = f"p{pointer_bits}"
        self.pointer_size = pointer_bits // 8
        self.size_type = f"u{pointer_bits}"
        self.difference_type = f"i{pointer_bits}"
        self._types: dict[int | None, CType] = {}

    def of_handle(self, handle: Type) -> CType:
        found = self._types.get(handle.identity)
        if found is None:
            canonical = api.getCanonicalType(handle)
            found = self._types.get(canonical.identity) or CType(self, canonical)
            self._types[handle.identity] = self._types[canonical.identity] = found
        return found

    def of(self, node: Node) -> CType:
        found: CType | None = node.cached_type
        if found is None:
            found = self.of_handle(api.getCursorType(node.cursor))
            if found.category in (ARRAY, FUNCTION) and self._is_really_pointer(node):
                found = found.decayed
            node.cached_type = found
        return found

    def _is_really_pointer(self, node: Node) -> bool:
        """libclang shows a parameter `int a[10]`, and even `a + 1`, with the type as written."""
        if not node.is_expression:
            return node.kind == kinds.PARAMETER
        if node.kind == kinds.NAME:
            declaration = node.referenced
            return (
                declaration is not None
                and declaration.kind == kinds.PARAMETER
                and self.of(declaration).category != REFERENCE
            )
        if node.kind in _ARRAY_LVALUES or node.kind == kinds.CALL:
            return False
        if node.kind == kinds.UNARY and node.operator == "*":
            return False
        operands = node.operands
        if node.kind == kinds.BINARY and node.operator != ",":
            return True
        return bool(operands) and self.of(operands[-1]).category == SCALAR
