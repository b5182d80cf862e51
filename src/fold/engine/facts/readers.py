"""The functions that take numbers and bytes from input, by their names and prototypes."""

from typing import NamedTuple

from fold.engine.facts import names
from fold.ir import instructions as ir
from fold.ir.program import Declaration

_BYTES = "i8", "u8", "void"
_LONGEST_CODE = 28  # bits; a code of varying length has a limit that its prototype does not show


class NumberReader(NamedTuple):
    bits: int
    output: int = -1  # the argument that receives the number, unless it is the result
    encoded: int = -1  # the argument that points to its bytes, unless they come from a stream


def filled_argument(name: str, declaration: Declaration | None, types: list[str]) -> int | None:
    """Of a function without a body, that is called as `read(…, buffer, size)` is."""
    access, targets = (declaration.access, declaration.targets) if declaration else ("", [])
    for index in range(len(types) - 1) if names.is_reader(name) else ():
        is_sized = types[index][0] == "p" and types[index + 1][0] in "iu"
        is_buffer = targets[index] != "" if index < len(targets) else index or len(types) > 2
        if is_sized and is_buffer and access[index : index + 1] != "r":
            return index
    return None


def scanned_arguments(name: str, declaration: Declaration | None, types: list[str]) -> range:
    """Of a function that is called as `fscanf` is, and named as a reader."""
    named = len(declaration.access) if declaration and not declaration.system else 0
    is_variadic = 0 < named < len(types) and declaration and declaration.targets[-1:] == ["i8"]
    return range(named, len(types)) if is_variadic and names.scans(name) else range(0)


def number_reader(
    name: str, declaration: Declaration | None, call: ir.Call, has_body: bool, last: int | None
) -> NumberReader | None:
    """`last` is the value of the last argument, if that is a constant."""
    if name in ("getc", "fgetc") and not has_body:
        return NumberReader(8)
    bits, types = names.bits_read_by(name, 64), call.argument_types
    if not bits or not types or (declaration and declaration.system):
        return None
    if names.converts_bytes(name):
        return NumberReader(min(bits, int(call.type[1:]))) if call.type[:1] in ("i", "u") else None
    targets = declaration.targets[: len(types)] if declaration else []
    access = declaration.access if declaration else ""
    encoded = next(
        (at for at, it in enumerate(targets) if it in _BYTES[:2] and access[at] == "r"), -1
    )
    if not has_body and encoded < 0 and targets[:1] == ["void"] and access[0] == "r":
        encoded = 0
    if names.gets_number(name):
        return (
            NumberReader(8 * names.bytes_read_by(name), -1, encoded)
            if encoded >= 0 and not has_body and call.type[:1] in ("i", "u")
            else None
        )
    # What a function in sight decodes is input only if its bytes are, and a getter may read none.
    if has_body and (encoded >= 0 or not (names.is_reader(name) or names.reads_bits(name))):
        return None
    if has_body and access[:1] == "r":
        return None  # it does not move on in its stream
    result = int(call.type[1:]) if call.type[:1] in ("i", "u") else 0
    is_result = call.type == f"u{bits}"
    if targets and targets[-1][:1] in ("i", "u") and access[len(targets) - 1] == "w":
        if call.type == targets[-1] == "i64":
            return None  # either may be the number, and the other its length
        if len(targets) > 1 and not is_result and encoded < 0:
            return NumberReader(min(bits, int(targets[-1][1:])), len(targets) - 1)
        if not is_result:
            return None
    if result <= 1 or (types.count(types[0]) > 1 and not is_result):
        return None  # the result is a status
    if types[-1][0] != "p":
        if last is None:
            return None
        bits = min(bits, last) if last > 0 and not names.has_width(name) else bits
        encoded = -1  # the number may be an offset
    elif names.reads_bits(name) and not names.has_width(name) and call.type == "i32":
        bits = min(bits, _LONGEST_CODE)
    return NumberReader(min(bits, result), encoded=encoded)
