"""Decodes string literals as Clang prints them. Its evaluator stops at the first NUL."""

import re
from typing import Final, Literal

_PIECE: Final = re.compile(
    r'\\x([0-9a-fA-F]+)|\\([0-7]{1,3})|\\u([0-9a-fA-F]{4})|\\U([0-9a-fA-F]{8})|\\(.)|""|(.)',
    re.DOTALL,
)
_ESCAPES: Final = dict(zip("abfnrtve", "\a\b\f\n\r\t\v\x1b", strict=True))


def decode_literal(spelling: str, element_size: int, is_big_endian: bool) -> bytes:
    """The bytes of a literal, without its terminator."""
    units: list[int] = []
    for piece in _PIECE.finditer(spelling[spelling.find('"') + 1 : -1]):
        hexadecimal, octal, short, long, escaped, plain = piece.groups()
        if hexadecimal or short or long:
            code = int(hexadecimal or short or long, 16)
        elif octal:
            code = int(octal, 8)
        elif escaped or plain:
            code = ord(plain or _ESCAPES.get(escaped, escaped))
        else:
            continue
        if element_size == 2 and code > 0xFFFF:
            units += (0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF))
        else:
            units.append(code)
    mask = (1 << (8 * element_size)) - 1
    order: Literal["big", "little"] = "big" if is_big_endian else "little"
    return b"".join((unit & mask).to_bytes(element_size, order) for unit in units)
