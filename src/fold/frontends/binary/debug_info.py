"""Source lines and stack variables, where a binary has DWARF."""

import bisect
import io
import os
from collections.abc import Iterator
from typing import Any, Final, NamedTuple, final

import lief
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from elftools.dwarf.ranges import BaseAddressEntry
from elftools.elf.elffile import ELFFile

from fold.frontends.binary.image import Image, text_of

lief.disable_leak_warning()  # the command ends without collecting, which LIEF takes for leaks

_SCOPES: Final = ("DW_TAG_lexical_block", "DW_TAG_inlined_subroutine")
_VARIABLES: Final = ("DW_TAG_variable", "DW_TAG_formal_parameter")
_SECTIONS: Final = (
    "info aranges abbrev frame str loc ranges line pubtypes pubnames addr str_offsets line_str "
    "loclists rnglists sup types"
)
_DEEPEST_TYPE: Final = 32


class Place(NamedTuple):
    path: str
    line: int
    column: int


class Variable(NamedTuple):
    name: str
    offset: int
    size: int


class Locals(NamedTuple):
    base: int | None  # the DWARF register that offsets count from; None for the frame address
    variables: list[Variable]


@final
class DebugInfo:
    def __init__(self) -> None:
        self.locals: dict[int, Locals] = {}
        self.names: dict[int, str] = {}
        self.inlined: list[tuple[int, int, str]] = []  # each range, before those inside it
        self.rows: list[tuple[int, Place | None]] = []

    def inlined_at(self, address: int) -> str:
        """The innermost function that was inlined there, if any."""
        names = (name for start, end, name in reversed(self.inlined) if start <= address < end)
        return next(names, "")

    def place(self, address: int) -> Place | None:
        index = bisect.bisect_right(self.rows, address, key=lambda row: row[0])
        return self.rows[index - 1][1] if index else None


def read_debug_info(image: Image) -> DebugInfo:
    """Broken DWARF degrades the unit, and the code is still analysed."""
    info = DebugInfo()
    try:
        dwarf = _open(image)
        for unit in dwarf.iter_CUs() if dwarf else ():
            info.rows += _rows(dwarf, unit, image.slide)
            if dwarf.gnu_debugaltlink_sec is None:  # otherwise `dwz` has moved its types away
                _read_functions(unit, image.slide, info)
    except Exception as error:  # pyelftools raises whatever malformed data leads it to
        image.problems.append(f"its debug information is malformed ({type(error).__name__})")
    info.rows.sort(key=lambda row: (row[0], row[1] is not None))
    return info


def _open(image: Image) -> Any:
    if image.format == "ELF":
        with open(image.debug_path or image.path, "rb") as file:
            if image.problems or not (elf := ELFFile(file)).has_section(".debug_info"):
                return None
            return elf.get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
    found = _debug_sections(image)
    if "info" not in found:
        return None
    sections: dict[str, Any] = {"eh_frame_sec": None, "gnu_debugaltlink_sec": None}
    for name in _SECTIONS.split():
        data = found.get(name) or found.get(name[:8])  # Mach-O cuts names short
        sections[f"debug_{name}_sec"] = data and DebugSectionDescriptor(
            io.BytesIO(data), name, 0, len(data), 0
        )
    return DWARFInfo(DwarfConfig(True, "", image.word), **sections)


def _debug_sections(image: Image) -> dict[str, bytes]:
    """A PE file holds them itself; a Mach-O file has them in a bundle beside it."""
    name = os.path.basename(image.path)
    path = (
        image.path if image.format == "PE" else f"{image.path}.dSYM/Contents/Resources/DWARF/{name}"
    )
    holder: Any = lief.parse(path) if os.path.isfile(path) else None
    found = {}
    for section in holder.sections if holder else ():
        long_name = getattr(section, "coff_string", None)
        _, is_debug, kind = text_of(long_name.string if long_name else section.name).partition(
            "debug_"
        )
        if is_debug:
            found[kind] = bytes(section.content)[: getattr(section, "virtual_size", None)]
    return found


def _rows(dwarf: Any, unit: Any, slide: int) -> Iterator[tuple[int, Place | None]]:
    program = dwarf.line_program_for_CU(unit)
    if program is None:
        return
    folder = _attribute(unit.get_top_DIE(), "DW_AT_comp_dir")
    root = text_of(folder) if isinstance(folder, bytes) else ""
    first = [] if program["version"] >= 5 else [root]
    folders = first + [text_of(folder) for folder in program["include_directory"]]
    paths = first + [
        os.path.normpath(os.path.join(root, folders[entry.dir_index], text_of(entry.name)))
        for entry in program["file_entry"]
    ]
    for entry in program.get_entries():
        state = entry.state
        if state is not None and state.end_sequence:
            yield state.address + slide, None
        elif state is not None and state.line:
            yield state.address + slide, Place(paths[state.file], state.line, state.column)


def _holder(entry: Any, name: str) -> Any:
    """The entry that has an attribute: this one, or the declaration that it is an instance of."""
    for _ in range(_DEEPEST_TYPE):
        if name in entry.attributes:
            return entry
        links = [
            a for a in ("DW_AT_abstract_origin", "DW_AT_specification") if a in entry.attributes
        ]
        if not links:
            break
        entry = entry.get_DIE_from_attribute(links[0])
    return None


def _attribute(entry: Any, name: str) -> Any:
    holder = _holder(entry, name)
    return holder.attributes[name].value if holder else None


def _read_functions(unit: Any, slide: int, info: DebugInfo) -> None:
    parser = DWARFExprParser(unit.structs)
    for entry in unit.iter_DIEs():
        if entry.tag == "DW_TAG_inlined_subroutine" and not _attribute(entry, "DW_AT_artificial"):
            name = text_of(_attribute(entry, "DW_AT_name") or "")
            info.inlined += [(low + slide, high + slide, name) for low, high in _ranges(entry)]
        if entry.tag != "DW_TAG_subprogram" or "DW_AT_low_pc" not in entry.attributes:
            continue
        address = entry.attributes["DW_AT_low_pc"].value + slide
        info.names[address] = text_of(_attribute(entry, "DW_AT_name") or "")
        base = _only_operation(parser, _attribute(entry, "DW_AT_frame_base"))
        variables = list(_variables(entry, parser))
        if base is not None and base.op_name == "DW_OP_call_frame_cfa":
            info.locals[address] = Locals(None, variables)
        elif base is not None and base.op_name.removeprefix("DW_OP_reg").isdigit():
            info.locals[address] = Locals(int(base.op_name.removeprefix("DW_OP_reg")), variables)


def _ranges(entry: Any) -> Iterator[tuple[int, int]]:
    unit, given = entry.cu, entry.attributes
    if "DW_AT_low_pc" in given and "DW_AT_high_pc" in given:
        low, high = given["DW_AT_low_pc"].value, given["DW_AT_high_pc"]
        yield low, high.value + low * ("addr" not in high.form)
    elif "DW_AT_ranges" in given:
        base = _attribute(unit.get_top_DIE(), "DW_AT_low_pc") or 0
        lists = unit.dwarfinfo.range_lists()
        for item in lists.get_range_list_at_offset(given["DW_AT_ranges"].value, cu=unit):
            if isinstance(item, BaseAddressEntry):
                base = item.base_address
            else:
                start = 0 if item.is_absolute else base
                yield start + item.begin_offset, start + item.end_offset


def _only_operation(parser: Any, expression: Any) -> Any:
    operations = parser.parse_expr(expression) if isinstance(expression, list) else []
    return operations[0] if len(operations) == 1 else None


def _variables(scope: Any, parser: Any) -> Iterator[Variable]:
    for entry in scope.iter_children():
        if entry.tag in _SCOPES:
            yield from _variables(entry, parser)
        elif entry.tag in _VARIABLES and "DW_AT_location" in entry.attributes:
            location = _only_operation(parser, entry.attributes["DW_AT_location"].value)
            size = _size(entry, _DEEPEST_TYPE)
            if location is not None and location.op_name == "DW_OP_fbreg" and size > 0:
                name = text_of(_attribute(entry, "DW_AT_name") or "")
                yield Variable(name, location.args[0], size)


def _size(entry: Any, depth: int) -> int:
    """In bytes, or 0 if it is not a constant."""
    size = _attribute(entry, "DW_AT_byte_size")
    if isinstance(size, int):
        return size
    if entry.tag in ("DW_TAG_pointer_type", "DW_TAG_reference_type"):
        return int(entry.cu["address_size"])
    holder = _holder(entry, "DW_AT_type")
    if holder is None or not depth:
        return 0
    total = _size(holder.get_DIE_from_attribute("DW_AT_type"), depth - 1)
    for dimension in entry.iter_children() if entry.tag == "DW_TAG_array_type" else ():
        count = dimension.attributes.get("DW_AT_count")
        bound = count or dimension.attributes.get("DW_AT_upper_bound")
        if (
            bound is None
            or not bound.form.endswith(("data", "const", *"1248"))
            or "ref" in bound.form
        ):
            return 0
        total *= bound.value + (count is None)
    return total
