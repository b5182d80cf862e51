"""The types of the source, as far as DWARF has kept them."""

from typing import Any, Final, NamedTuple, final

from fold.frontends.binary.dwarf_entries import LONGEST_CHAIN, attribute, holder_of, name_of

VOID, NUMBER, POINTER, RECORD, ARRAY, FUNCTION, OTHER = range(7)

_POINTERS: Final = (
    "DW_TAG_pointer_type",
    "DW_TAG_reference_type",
    "DW_TAG_rvalue_reference_type",
)
_RECORDS: Final = ("DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type")
_QUALIFIERS: Final = (
    "DW_TAG_typedef",
    "DW_TAG_const_type",
    "DW_TAG_volatile_type",
    "DW_TAG_restrict_type",
    "DW_TAG_atomic_type",
)
_LETTERS: Final = {2: "u", 4: "f", 5: "i", 6: "i", 7: "u", 8: "u", 16: "u"}  # by `DW_ATE_*`


class Member(NamedTuple):
    name: str  # empty for a base class, and for a struct or union without one
    offset: int
    type: "Type"


@final
class Type:
    """`target` is what a pointer points to, an array's element, or a function's result."""

    __slots__ = ("is_open", "is_read_only", "kind", "members", "name", "scalar", "size", "target")

    def __init__(self, kind: int, size: int = 0, scalar: str = "") -> None:
        self.kind = kind
        self.size = size  # in bytes, or 0 if it is not a constant
        self.scalar = scalar  # as the IR spells it
        self.name = ""
        self.target = self
        self.is_read_only = False  # it points to `const`
        self.is_open = False  # a function that takes more than its `members`
        self.members: list[Member] = []  # or parameters

    @property
    def is_word(self) -> bool:
        """Whether it is passed and returned as integers are."""
        return self.scalar[:1] in ("i", "u", "p")


NOTHING: Final = Type(VOID)


@final
class Types:
    """Reads each entry once. What pointers point to waits for `finish`: it may be anything."""

    def __init__(self) -> None:
        self._known: dict[int, Type] = {}
        self._pointers: list[tuple[Type, Any]] = []

    def of(self, entry: Any) -> Type:
        """The type that an entry has."""
        return self._qualified(entry)[0]

    def finish(self) -> None:
        while self._pointers:
            pointer, entry = self._pointers.pop()
            pointer.target, pointer.is_read_only = self._qualified(entry)

    def _qualified(self, entry: Any) -> tuple[Type, bool]:
        is_const, alias = False, ""
        for _ in range(LONGEST_CHAIN):
            holder = holder_of(entry, "DW_AT_type")
            if holder is None:
                break
            entry = holder.get_DIE_from_attribute("DW_AT_type")
            if entry.tag not in _QUALIFIERS:
                found = self._known.get(entry.offset) or self._read(entry)
                found.name = found.name or alias
                return found, is_const
            is_const |= entry.tag == "DW_TAG_const_type"
            alias = name_of(entry) or alias
        return NOTHING, is_const

    def _read(self, entry: Any) -> Type:
        size, tag = attribute(entry, "DW_AT_byte_size"), entry.tag
        found = self._known[entry.offset] = Type(OTHER, size if isinstance(size, int) else 0)
        if tag in _POINTERS:
            found.kind, found.size = POINTER, int(entry.cu["address_size"])
            found.scalar = f"p{8 * found.size}"
            self._pointers.append((found, entry))
        elif tag in ("DW_TAG_base_type", "DW_TAG_enumeration_type"):
            letter = _LETTERS.get(attribute(entry, "DW_AT_encoding")) or self.of(entry).scalar[:1]
            if letter and found.size in (1, 2, 4, 8):
                found.kind, found.scalar = NUMBER, f"{letter}{8 * found.size}"
        elif tag in _RECORDS:
            found.kind, found.name = RECORD, name_of(entry)
            found.members = self._members(entry)
        elif tag == "DW_TAG_array_type":
            element = self.of(entry)
            counts = [_count(it) for it in entry.iter_children()] or [0]
            for count in reversed(counts[1:]):
                row = Type(ARRAY, count * element.size)
                row.target, element = element, row
            found.kind, found.target, found.size = ARRAY, element, counts[0] * element.size
        elif tag == "DW_TAG_subroutine_type":
            found = self._known[entry.offset] = self.function(entry)
        return found

    def _members(self, record: Any) -> list[Member]:
        """But for bit-fields, which are read along with their neighbours."""
        is_union, found = record.tag == "DW_TAG_union_type", []
        for it in record.iter_children():
            if it.tag in ("DW_TAG_member", "DW_TAG_inheritance"):
                offset = 0 if is_union else attribute(it, "DW_AT_data_member_location")
                if isinstance(offset, int) and "DW_AT_bit_size" not in it.attributes:
                    found.append(Member(name_of(it), offset, self.of(it)))
        return found

    def function(self, entry: Any) -> Type:
        found = Type(FUNCTION)
        found.target = self.of(entry)
        for it in entry.iter_children():
            found.is_open |= it.tag == "DW_TAG_unspecified_parameters"
            if it.tag == "DW_TAG_formal_parameter":
                found.members.append(Member(name_of(it), 0, self.of(it)))
        return found


def _count(dimension: Any) -> int:
    """Of its elements, or 0 if it is not a constant."""
    count = dimension.attributes.get("DW_AT_count")
    bound = count or dimension.attributes.get("DW_AT_upper_bound")
    if bound is None or not bound.form.endswith(("data", "const", *"1248")) or "ref" in bound.form:
        return 0
    return int(bound.value) + (count is None)
