"""Source lines, variables and prototypes, where a binary has DWARF."""

import io
import os
from collections.abc import Iterator
from typing import Any, Final, NamedTuple, final

import lief
from elftools.dwarf.dwarf_expr import DWARFExprParser
from elftools.dwarf.dwarfinfo import DebugSectionDescriptor, DwarfConfig, DWARFInfo
from elftools.dwarf.locationlists import BaseAddressEntry, LocationEntry
from elftools.elf.elffile import ELFFile

from fold.frontends.binary.code import Lines, Place
from fold.frontends.binary.dwarf_entries import attribute, base_address, name_of, ranges_of
from fold.frontends.binary.image import Image, text_of
from fold.frontends.binary.source_types import NOTHING, Type, Types

_VARIABLES: Final = ("DW_TAG_variable", "DW_TAG_formal_parameter")
_SECTIONS: Final = (
    "info aranges abbrev frame str loc ranges line pubtypes pubnames addr str_offsets line_str "
    "loclists rnglists sup types"
)
_SYSTEM_HEADERS: Final = ("/usr/include/", "/usr/lib/")
_FIRST_REGISTER: Final = 0x50  # `DW_OP_reg0`, which 31 more follow
_IN_FRAME: Final = 0x91  # `DW_OP_fbreg`


class Variable(NamedTuple):
    name: str
    offset: int  # in the frame, or the address of a static one
    size: int
    type: Type = NOTHING
    is_parameter: bool = False
    depth: int = 0  # of inlining
    register: int = -1  # DWARF's number of the one that holds it


class Locals(NamedTuple):
    base: int | None  # the DWARF register that offsets count from; None for the frame address
    variables: list[Variable]  # that have one place in the frame for all their life
    arrivals: dict[int, list[Variable]]  # per address, those that are in a new place from there on
    inlined: list[tuple[int, int]]
    type: Type


class Import(NamedTuple):
    type: Type
    returns: bool
    is_system: bool


@final
class DebugInfo:
    def __init__(self) -> None:
        self.locals: dict[int, Locals] = {}
        self.names: dict[int, str] = {}
        self.imports: dict[str, Import] = {}
        self.statics: list[Variable] = []  # by address
        self.lines = Lines()


def read_debug_info(image: Image) -> DebugInfo:
    """Broken DWARF degrades the unit, and the code is still analysed."""
    info, types = DebugInfo(), Types()
    try:
        dwarf = _open(image)
        for unit in dwarf.iter_CUs() if dwarf else ():
            program = dwarf.line_program_for_CU(unit)
            paths = _paths(program, unit) if program else []
            info.lines.rows += _rows(program, paths, image.slide) if program else ()
            if dwarf.gnu_debugaltlink_sec is None:  # otherwise `dwz` has moved its types away
                _UnitReader(unit, image, paths, types, info).read()
    except Exception as error:  # pyelftools raises whatever malformed data leads it to
        image.problems.append(f"its debug information is malformed ({type(error).__name__})")
    info.lines.rows.sort(key=lambda row: (row[0], row[1] is not None))
    info.statics.sort(key=lambda it: it.offset)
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
    path = image.debug_path or image.path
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


def _paths(program: Any, unit: Any) -> list[str]:
    folder = attribute(unit.get_top_DIE(), "DW_AT_comp_dir")
    root = text_of(folder) if isinstance(folder, bytes) else ""
    first = [] if program["version"] >= 5 else [root]
    folders = first + [text_of(folder) for folder in program["include_directory"]]
    return first + [
        os.path.normpath(os.path.join(root, folders[entry.dir_index], text_of(entry.name)))
        for entry in program["file_entry"]
    ]


def _rows(program: Any, paths: list[str], slide: int) -> Iterator[tuple[int, Place | None]]:
    for entry in program.get_entries():
        state = entry.state
        if state is not None and state.end_sequence:
            yield state.address + slide, None
        elif state is not None and state.line:
            yield state.address + slide, Place(paths[state.file], state.line, state.column)


@final
class _UnitReader:
    def __init__(
        self, unit: Any, image: Image, paths: list[str], types: Types, info: DebugInfo
    ) -> None:
        self._unit = unit
        self._image = image
        self._paths = paths
        self._types = types
        self._info = info
        self._parser = DWARFExprParser(unit.structs)
        self._lists = unit.dwarfinfo.location_lists()

    def read(self) -> None:
        for entry in self._unit.iter_DIEs():
            if entry.tag == "DW_TAG_subprogram" and "DW_AT_declaration" in entry.attributes:
                self._read_import(entry)
            elif entry.tag == "DW_TAG_subprogram":
                self._read_function(entry)
            elif entry.tag == "DW_TAG_variable":
                self._read_static(entry)
        self._types.finish()

    def _only_operation(self, expression: Any) -> Any:
        operations = self._parser.parse_expr(expression) if isinstance(expression, list) else []
        return operations[0] if len(operations) == 1 else None

    def _read_import(self, entry: Any) -> None:
        name = text_of(attribute(entry, "DW_AT_linkage_name") or name_of(entry))
        if name in self._image.imports and attribute(entry, "DW_AT_prototyped"):
            file = attribute(entry, "DW_AT_decl_file") or 0
            is_system = "".join(self._paths[file : file + 1]).startswith(_SYSTEM_HEADERS)
            returns = not attribute(entry, "DW_AT_noreturn")
            self._info.imports[name] = Import(self._types.function(entry), returns, is_system)

    def _read_static(self, entry: Any) -> None:
        given = entry.attributes.get("DW_AT_location")
        place = self._only_operation(given.value) if given else None
        if place is not None and place.op_name in ("DW_OP_addr", "DW_OP_addrx"):
            address, type_ = place.args[0], self._types.of(entry)
            if place.op_name == "DW_OP_addrx":
                address = self._unit.dwarfinfo.get_addr(self._unit, address)
            found = Variable(name_of(entry), address + self._image.slide, type_.size, type_)
            self._info.statics.append(found)

    def _read_function(self, entry: Any) -> None:
        """Of one with a cold part, the first range is the other."""
        start = attribute(entry, "DW_AT_low_pc") or next(ranges_of(entry), (0, 0))[0]
        if not start:
            return
        address = start + self._image.slide
        self._info.names[address] = name_of(entry)
        base = self._only_operation(attribute(entry, "DW_AT_frame_base"))
        register = base.op_name.removeprefix("DW_OP_reg") if base else ""
        number = int(register) if register.isdigit() else None
        found = Locals(number, [], {}, [], self._types.function(entry))
        self._read_scope(entry, found, address, 0)
        if number is None and register != "DW_OP_call_frame_cfa":  # its frame cannot be placed
            found.variables.clear()
            for arriving in found.arrivals.values():
                arriving[:] = [it for it in arriving if it.register >= 0]
        self._info.locals[address] = found

    def _read_scope(self, scope: Any, found: Locals, start: int, depth: int) -> None:
        slide = self._image.slide
        for entry in scope.iter_children():
            if entry.tag == "DW_TAG_lexical_block":
                self._read_scope(entry, found, start, depth)
            elif entry.tag == "DW_TAG_inlined_subroutine":
                if not attribute(entry, "DW_AT_artificial"):
                    ranges = [(low + slide, high + slide) for low, high in ranges_of(entry)]
                    self._info.lines.inlined += [(*it, name_of(entry)) for it in ranges]
                    found.inlined.extend(ranges)
                self._read_scope(entry, found, start, depth + 1)
            elif entry.tag in _VARIABLES and "DW_AT_location" in entry.attributes:
                self._read_variable(entry, found, start, depth)

    def _read_variable(self, entry: Any, found: Locals, start: int, depth: int) -> None:
        type_, given = self._types.of(entry), entry.attributes["DW_AT_location"].value
        is_parameter = entry.tag == "DW_TAG_formal_parameter" and not depth
        variable = Variable(name_of(entry), 0, type_.size, type_, is_parameter, depth)
        if not isinstance(given, list):
            for address, expression in self._locations(entry, given) if type_.is_word else ():
                if (placed := self._placed(variable, expression)) is not None:
                    found.arrivals.setdefault(address, []).append(placed)
        elif type_.size > 0 and (placed := self._placed(variable, given)) is not None:
            if placed.register < 0:
                found.variables.append(placed)
            elif is_parameter and type_.is_word:
                found.arrivals.setdefault(start, []).append(placed)

    def _locations(self, entry: Any, offset: int) -> Iterator[tuple[int, list[int]]]:
        base = base_address(self._unit)
        for item in self._lists.get_location_list_at_offset(offset, die=entry):
            if isinstance(item, BaseAddressEntry):
                base = item.base_address
            elif isinstance(item, LocationEntry):
                start = item.begin_offset + (0 if item.is_absolute else base)
                yield start + self._image.slide, item.loc_expr

    def _placed(self, variable: Variable, expression: list[int]) -> Variable | None:
        """If all of it is in one register, or in the frame."""
        if len(expression) == 1 and 0 <= expression[0] - _FIRST_REGISTER < 32:
            return variable._replace(register=expression[0] - _FIRST_REGISTER)
        place = self._only_operation(expression) if expression[:1] == [_IN_FRAME] else None
        return variable._replace(offset=place.args[0]) if place else None
