"""PE files."""

from typing import Any, Final

import lief

from fold.frontends.binary.image import BadBinary, Image, Region, enum_name, file_bytes, text_of

_MACHINES: Final = {"AMD64": "x86-64", "I386": "x86", "ARM64": "aarch64"}
_EXECUTE, _WRITE = 0x2000_0000, 0x8000_0000
_HIGH_ENTROPY, _DYNAMIC_BASE, _NX, _GUARD = 0x20, 0x40, 0x100, 0x4000
_RELOCATIONS_STRIPPED: Final = 1
_FUNCTION_SYMBOL: Final = "FUNCTION"


def read(path: str, content: bytes) -> Image:
    config = lief.PE.ParserConfig()
    config.parse_exceptions = True
    config.parse_rsrc = config.parse_signature = False
    binary: Any = lief.PE.parse(path, config)
    if binary is None:
        raise BadBinary("it is malformed or truncated: its PE header cannot be read")
    header = binary.optional_header
    machine = enum_name(binary.header.machine)
    word = 8 if header.magic == lief.PE.PE_TYPE.PE32_PLUS else 4
    image = Image(path, "PE", _MACHINES.get(machine, machine), word)
    base = header.imagebase
    for section in binary.sections:
        name, size = text_of(section.name), section.virtual_size or section.sizeof_raw_data
        data = file_bytes(content, section.pointerto_raw_data, section.sizeof_raw_data, name)
        access = bool(section.characteristics & _WRITE), bool(section.characteristics & _EXECUTE)
        start = base + section.virtual_address
        image.sections.append(Region(name, start, size, data[:size], *access))
    image.segments = image.sections
    for library in binary.imports:
        for entry in library.entries:
            name = text_of(entry.name) or f"{text_of(library.name)}#{entry.ordinal}"
            image.imports.add(name)
            image.slots[base + entry.iat_address] = name
    _read_functions(binary, image, base)
    image.mitigations = _mitigations(binary, image)
    return image


def _read_functions(binary: Any, image: Image, base: int) -> None:
    for function in binary.exported_functions:
        image.add_function(base + function.address, text_of(function.name))
        image.exported.add(base + function.address)
    for symbol in binary.symbols:
        index = symbol.section_idx - 1
        is_function = enum_name(symbol.complex_type) == _FUNCTION_SYMBOL
        if is_function and 0 <= index < len(image.sections):
            name = text_of(symbol.name)
            name = name.removeprefix("_") if image.word == 4 else name
            image.add_function(image.sections[index].start + symbol.value, name)
    for function in binary.exception_functions:
        image.add_function(base + function.address, "", function.size)
    if binary.optional_header.addressof_entrypoint:
        image.entry = base + binary.optional_header.addressof_entrypoint
        image.add_function(image.entry)
    for block in binary.relocations:
        for entry in block.entries:
            stored = image.read(base + entry.address, image.word)
            image.code_pointers.add(int.from_bytes(stored, "little"))


def _mitigations(binary: Any, image: Image) -> dict[str, bool]:
    flags, settings = binary.optional_header.dll_characteristics, binary.load_configuration
    is_fixed = binary.header.characteristics & _RELOCATIONS_STRIPPED
    found = {"dep": bool(flags & _NX), "aslr": bool(flags & _DYNAMIC_BASE) and not is_fixed}
    if image.word == 8 and found["aslr"]:
        found["high-entropy-aslr"] = bool(flags & _HIGH_ENTROPY)
    names = image.imports.union(image.functions.values())
    has_cookie = settings is not None and settings.security_cookie != 0
    found["stack-protector"] = has_cookie or "__stack_chk_fail" in names
    found["control-flow-guard"] = bool(flags & _GUARD)
    return found
