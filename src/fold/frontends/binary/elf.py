"""ELF files."""

import re
from typing import Any, Final

import lief

from fold.frontends.binary.debug_files import debug_file_of
from fold.frontends.binary.image import BadBinary, Image, Region, enum_name, file_bytes, text_of
from fold.frontends.binary.prototypes import fortification, prototype_of

_MACHINES: Final = {
    ("X86_64", 8): "x86-64",
    ("I386", 4): "x86",
    ("AARCH64", 8): "aarch64",
    ("ARM", 4): "arm",
    ("RISCV", 8): "riscv64",
    ("RISCV", 4): "riscv32",
    ("MIPS", 4): "mips",
}
_SLIDES: Final = {8: 0x5A5A_0000_0000, 4: 0x5A5A_0000}
_PROTECTOR: Final = {"__stack_chk_fail", "__stack_chk_fail_local", "__stack_chk_guard"}
_ALLOCATORS: Final = {"malloc", "calloc", "realloc", "free", "strdup"}
_ARGUMENTS: Final = re.compile(r"<[^<>]*>|\([^()]*\)|\[[^][]*\]")
_EXECUTE, _WRITE = 1, 2
_ALLOCATED, _INSTRUCTIONS = 2, 4
_BIND_NOW, _NOW = 8, 1


def read(path: str, content: bytes) -> Image:
    binary: Any = lief.ELF.parse(path)
    if binary is None:
        raise BadBinary("it is malformed or truncated: its ELF header cannot be read")
    header = binary.header
    kind = enum_name(header.file_type)
    if kind not in ("EXEC", "DYN"):
        what = "an object file; link it first" if kind == "REL" else "not a program or a library"
        raise BadBinary(f"it is {what}")
    word = 8 if content[4] == 2 else 4
    machine = enum_name(header.machine_type)
    machine = _MACHINES.get((machine, word), f"{8 * word}-bit {machine}")
    image = Image(path, "ELF", f"big-endian {machine}" if content[5] == 2 else machine, word)
    image.slide = _SLIDES[word] if kind == "DYN" else 0
    image.entry = header.entrypoint and header.entrypoint + image.slide
    table_size = header.numberof_segments * header.program_header_size
    file_bytes(content, header.program_header_offset, table_size, "the table of segments")
    _read_regions(binary, image, content)
    if header.section_header_offset >= len(content):
        image.problems.append("it is truncated: the table of sections is missing")
    tags = {enum_name(entry.tag): entry.value for entry in binary.dynamic_entries}
    names = _read_symbols(binary, image)
    if not binary.has_section(".debug_info") and (separate := debug_file_of(path, binary)):
        image.debug_path, holder = separate
        for symbol in holder.symtab_symbols:
            if symbol.shndx and enum_name(symbol.type) == "FUNC":
                name = _readable(symbol, _symbol_name(symbol))
                image.add_function(symbol.value + image.slide, name, symbol.size)
    _read_relocations(binary, image, tags)
    image.is_static = "NEEDED" not in tags and not image.imports
    image.mitigations = _mitigations(binary, tags, names, kind == "DYN")
    return image


def _read_regions(binary: Any, image: Image, content: bytes) -> None:
    for segment in binary.segments:
        if enum_name(segment.type) == "LOAD":
            data = file_bytes(content, segment.file_offset, segment.physical_size, "a segment")
            start, flags = segment.virtual_address + image.slide, segment.raw_flags
            access = bool(flags & _WRITE), bool(flags & _EXECUTE)
            image.segments.append(Region("", start, segment.virtual_size, data, *access))
    for section in binary.sections:
        start = section.virtual_address + image.slide
        if section.flags & _ALLOCATED and image.segment_at(start):
            access = bool(section.flags & 1), bool(section.flags & _INSTRUCTIONS)
            data = image.read(start, section.size)
            image.sections.append(Region(text_of(section.name), start, section.size, data, *access))


def _symbol_name(symbol: Any) -> str:
    return text_of(symbol.name).partition("@")[0]


def _readable(symbol: Any, name: str) -> str:
    """As the source lane names a function: qualified, without arguments of either kind."""
    spelled = text_of(symbol.demangled_name) if name.startswith("_Z") else ""
    while (shorter := _ARGUMENTS.sub("", spelled)) != spelled:
        spelled = shorter
    return next((word for word in spelled.split()[::-1] if word != "const"), name)


def _read_symbols(binary: Any, image: Image) -> set[str]:
    names = set()
    for symbol in binary.symbols:
        name, kind = _symbol_name(symbol), enum_name(symbol.type)
        names.add(name)
        if not symbol.shndx and name and kind != "FILE":
            (image.imported_data if kind in ("OBJECT", "TLS") else image.imports).add(name)
        elif kind == "FUNC":
            address = symbol.value + image.slide
            image.add_function(address, _readable(symbol, name), symbol.size)
            if address in image.functions and prototype_of(name):
                image.functions[address] = name  # of several aliases, the one that has a model
    for symbol in binary.dynamic_symbols:
        if symbol.shndx:
            image.exported.add(symbol.value + image.slide)
    stubs = [section for section in image.sections if "plt" in section.name]
    for function in binary.functions if image.machine != "arm" else ():  # no word of Thumb there
        address = function.address + image.slide
        if not any(address in section for section in stubs):
            image.add_function(address, "", function.size)
    if image.entry:
        image.add_function(image.entry)
    return names


def _read_relocations(binary: Any, image: Image, tags: dict[str, int]) -> None:
    word, slide = image.word, image.slide
    fixed = [
        range(segment.virtual_address, segment.virtual_address + segment.virtual_size)
        for segment in binary.segments
        if enum_name(segment.type) == "GNU_RELRO"
    ]
    for relocation in (*binary.dynamic_relocations, *binary.pltgot_relocations):
        kind, address = enum_name(relocation.type), relocation.address + slide
        is_fixed = any(relocation.address in span for span in fixed)
        if kind.endswith("_RELATIVE"):
            stored = int.from_bytes(image.read(address, word), "little")
            target = (relocation.addend if relocation.is_rela else stored) + slide
            image.code_pointers.add(target)
            if is_fixed:
                image.slots[address] = target
        elif relocation.has_symbol and not relocation.addend and "TLS" not in kind:
            symbol = relocation.symbol
            is_table = "SLOT" in kind or "GLOB_DAT" in kind
            if is_table or (is_fixed and kind.endswith(("_64", "_32"))):
                image.slots[address] = (
                    symbol.value + slide if symbol.shndx else _symbol_name(symbol)
                )
            elif not symbol.shndx and _symbol_name(symbol) in _ALLOCATORS:
                image.hooks[address] = _symbol_name(symbol)
    image.global_pointer = tags.get("PLTGOT", 0) + slide
    if "MIPS_GOTSYM" in tags:
        _read_mips_table(binary, image, tags)


def _read_mips_table(binary: Any, image: Image, tags: dict[str, int]) -> None:
    """MIPS has no relocations for its GOT: local addresses come first, then one per symbol."""
    address = image.global_pointer
    for _ in range(min(tags.get("MIPS_LOCAL_GOTNO", 0), 1 << 16)):
        image.slots[address] = int.from_bytes(image.read(address, 4), "little") + image.slide
        address += 4
    for symbol in list(binary.dynamic_symbols)[tags["MIPS_GOTSYM"] :]:
        image.slots[address] = symbol.value + image.slide if symbol.shndx else _symbol_name(symbol)
        address += 4


def _mitigations(
    binary: Any, tags: dict[str, int], names: set[str], is_movable: bool
) -> dict[str, bool]:
    flags = {enum_name(segment.type): segment.raw_flags for segment in binary.segments}
    found = {
        "nx": not flags.get("GNU_STACK", _EXECUTE) & _EXECUTE,
        "pie": is_movable,
        "relro": "GNU_RELRO" in flags,
    }
    if found["relro"] and tags:
        is_eager = tags.get("FLAGS", 0) & _BIND_NOW or tags.get("FLAGS_1", 0) & _NOW
        found["full-relro"] = bool(is_eager) or "BIND_NOW" in tags
    if names - {""}:  # a stripped static program does not say
        found["stack-protector"] = bool(names & _PROTECTOR)
    return found | fortification(names)
