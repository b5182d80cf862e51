"""Opens a binary. It is only ever read, never run."""

from pathlib import Path
from typing import Final

import lief

from fold.frontends.binary import elf, macho, pe
from fold.frontends.binary.debug_files import bundle_of
from fold.frontends.binary.image import BadBinary, Image
from fold.frontends.binary.magic import format_of
from fold.model.text import entropy

lief.disable_leak_warning()  # the command ends without collecting, which LIEF takes for leaks

_READERS: Final = {"ELF": elf.read, "PE": pe.read, "Mach-O": macho.read}
_SHORTEST_HEADER: Final = 52
_SAMPLE: Final = 1 << 16
_RANDOM_BITS: Final = 7.5  # per byte; machine code stays below 7


def load(path: str) -> Image:
    try:
        if not Path(path).is_file():
            raise BadBinary("it is missing, or not a regular file")
        content = Path(path).read_bytes()
    except OSError as error:
        raise BadBinary(f"it cannot be read: {error.strerror}") from error
    container = format_of(content[:64])
    if content.startswith((b"!<arch>\n", b"!<thin>\n")):
        raise BadBinary("it is a static library; link it first, and scan the result")
    if not container:
        raise BadBinary("it is not an ELF, PE or Mach-O file")
    if len(content) < _SHORTEST_HEADER:
        raise BadBinary("it is truncated: even its header is not whole")
    lief.logging.disable()
    image = _READERS[container](path, content)
    if not any(region.data for region in image.code()):
        raise BadBinary(f"it is malformed or holds only data: this {container} file has no code")
    if container == "Mach-O":
        image.debug_path = bundle_of(path)
    image.packer = image.packer or _packer(image, content)
    return image


def _packer(image: Image, content: bytes) -> str:
    names = {section.name for section in image.sections}
    if "UPX0" in names or (not names and b"UPX!" in content[:4096]):
        return "UPX"
    code = max(image.code(), key=lambda region: len(region.data)).data[:_SAMPLE]
    return "an unknown tool" if entropy(code) > _RANDOM_BITS else ""
