"""Reads the attributes of DWARF's entries, as pyelftools gives them."""

from collections.abc import Iterator
from typing import Any, Final

from elftools.dwarf.ranges import BaseAddressEntry

from fold.frontends.binary.image import text_of

LONGEST_CHAIN: Final = 32  # of entries that refer to one another; a malformed one may be a cycle
_LINKS: Final = ("DW_AT_abstract_origin", "DW_AT_specification")


def holder_of(entry: Any, name: str) -> Any:
    """The entry that has an attribute: this one, or the declaration that it is an instance of."""
    for _ in range(LONGEST_CHAIN):
        if name in entry.attributes:
            return entry
        link = next((it for it in _LINKS if it in entry.attributes), None)
        if link is None:
            break
        entry = entry.get_DIE_from_attribute(link)
    return None


def attribute(entry: Any, name: str) -> Any:
    holder = holder_of(entry, name)
    return holder.attributes[name].value if holder else None


def name_of(entry: Any) -> str:
    return text_of(attribute(entry, "DW_AT_name") or "")


def base_address(unit: Any) -> int:
    return attribute(unit.get_top_DIE(), "DW_AT_low_pc") or 0


def ranges_of(entry: Any) -> Iterator[tuple[int, int]]:
    unit, given = entry.cu, entry.attributes
    if "DW_AT_low_pc" in given and "DW_AT_high_pc" in given:
        low, high = given["DW_AT_low_pc"].value, given["DW_AT_high_pc"]
        yield low, high.value + low * ("addr" not in high.form)
    elif "DW_AT_ranges" in given:
        base, lists = base_address(unit), unit.dwarfinfo.range_lists()
        for item in lists.get_range_list_at_offset(given["DW_AT_ranges"].value, cu=unit):
            if isinstance(item, BaseAddressEntry):
                base = item.base_address
            else:
                start = 0 if item.is_absolute else base
                yield start + item.begin_offset, start + item.end_offset
