"""Mach-O files."""

from typing import Any, Final

import lief

from fold.frontends.binary.image import BadBinary, Image, Region, enum_name, file_bytes, text_of
from fold.frontends.binary.prototypes import fortification

_MACHINES: Final = {"X86_64": "x86-64", "X86": "x86", "ARM64": "aarch64"}
_WRITE, _EXECUTE = 2, 4
_INSTRUCTIONS: Final = 0x8000_0400
_STACK_EXECUTION, _PIE = 0x2_0000, 0x20_0000
_LIBRARY_SLIDE: Final = 0x5A5A_0000
_DEBUG_ENTRY: Final = 0xE0


def _machine(binary: Any) -> str:
    name = enum_name(binary.header.cpu_type)
    return _MACHINES.get(name, name)


def _c_name(symbol: Any) -> str:
    return text_of(symbol.name).removeprefix("_").partition("$")[0]


def read(path: str, content: bytes) -> Image:
    container: Any = lief.MachO.parse(path)
    slices = list(container or ())
    if not slices:
        raise BadBinary("it is malformed or truncated: its Mach-O header cannot be read")
    binary = next((s for s in slices if _machine(s) in _MACHINES.values()), slices[0])
    kind = enum_name(binary.header.file_type)
    if kind == "OBJECT":
        raise BadBinary("it is an object file; link it first")
    image = Image(path, "Mach-O", _machine(binary), 4 if binary.header.is_32bit else 8)
    image.slide = 0 if binary.imagebase else _LIBRARY_SLIDE
    if len(slices) > 1:
        image.problems.append(f"only the {image.machine} slice of {len(slices)} was scanned")
    _read_regions(binary, image, content)
    _read_functions(binary, image)
    for binding in binary.bindings:
        if binding.has_symbol:
            image.imports.add(_c_name(binding.symbol))
            image.slots[binding.address + image.slide] = _c_name(binding.symbol)
    if binary.has_encryption_info and binary.encryption_info.crypt_id:
        image.packer = "the App Store's encryption"
    flags = binary.header.flags
    image.mitigations["nx"] = not flags & _STACK_EXECUTION
    if kind == "EXECUTE":
        image.mitigations["pie"] = bool(flags & _PIE)
    image.mitigations["stack-protector"] = "__stack_chk_fail" in image.imports
    image.mitigations |= fortification(image.imports)
    return image


def _read_regions(binary: Any, image: Image, content: bytes) -> None:
    for segment in binary.segments:
        name, rights = text_of(segment.name), segment.init_protection
        offset = binary.fat_offset + segment.file_offset
        data = file_bytes(content, offset, segment.file_size, name)
        if rights and name != "__LINKEDIT":
            start = segment.virtual_address + image.slide
            access = bool(rights & _WRITE), bool(rights & _EXECUTE)
            image.segments.append(Region(name, start, segment.virtual_size, data, *access))
    for section in binary.sections:
        start = section.virtual_address + image.slide
        home = image.segment_at(start)
        if home is not None:
            is_code = bool(int(getattr(section.flags, "value", section.flags)) & _INSTRUCTIONS)
            name, data = text_of(section.name), image.read(start, section.size)
            image.sections.append(
                Region(name, start, section.size, data, home.is_writable, is_code)
            )


def _read_functions(binary: Any, image: Image) -> None:
    for symbol in binary.symbols:
        if symbol.numberof_sections and not symbol.raw_type & _DEBUG_ENTRY:
            image.add_function(symbol.value + image.slide, _c_name(symbol))
            if symbol.is_external:
                image.exported.add(symbol.value + image.slide)
    for offset in binary.function_starts.functions if binary.has_function_starts else ():
        image.add_function(binary.imagebase + offset + image.slide)
    if binary.has_main_command:
        image.entry = image.main = binary.entrypoint + image.slide
        image.add_function(image.entry)
