"""How Capstone reads each processor's code, and the text of the instructions that decide."""

from typing import Final, NamedTuple

import capstone

from fold.frontends.binary.architectures import numbered
from fold.frontends.binary.image import Image


class Encoding(NamedTuple):
    family: int
    mode: int
    alignment: int
    endings: dict[str, bytes]  # patterns
    registers: str
    thumb: int = 0


_X86: Final = {
    "return": rb"\xf2?(?:[\xc3\xcb]|[\xc2\xca]..)",
    "jump": rb"\x41?\xff[\xe0-\xe7\x20-\x23\x26\x27]",
    "call": rb"\x41?\xff[\xd0-\xd7\x10-\x13\x16\x17]",
    "system-call": rb"\x0f[\x05\x34]|\xcd\x80",
}
_TESTS: Final = ("cmp", "test", "tst", "cmn", "ucomis", "comis", "bt")
_LONGEST_INSTRUCTION: Final = 15
_RISCV: Final = {"return": rb"\x82\x80|\x67\x80\x00\x00", "system-call": rb"\x73\x00\x00\x00"}
_RISCV_REGISTERS: Final = f"ra {numbered('a', 0, 7)} {numbered('s', 0, 11)} {numbered('t', 0, 6)}"
_ARM_REGISTERS: Final = f"lr {numbered('r', 0, 12)}"
ENCODINGS: Final = {
    "x86-64": [
        Encoding(
            capstone.CS_ARCH_X86,
            capstone.CS_MODE_64,
            1,
            _X86,
            f"RAX RBX RCX RDX RSI RDI RBP {numbered('R', 8, 15)}",
        )
    ],
    "x86": [
        Encoding(capstone.CS_ARCH_X86, capstone.CS_MODE_32, 1, _X86, "EAX EBX ECX EDX ESI EDI EBP")
    ],
    "aarch64": [
        Encoding(
            capstone.CS_ARCH_ARM64,
            capstone.CS_MODE_ARM,
            4,
            {
                "return": rb"\xc0\x03\x5f\xd6",
                "jump": rb".[\x00-\x03]\x1f\xd6",
                "call": rb".[\x00-\x03]\x3f\xd6",
                "system-call": rb"\x01\x00\x00\xd4",
            },
            numbered("x", 0, 30),
        )
    ],
    "arm": [
        Encoding(
            capstone.CS_ARCH_ARM,
            capstone.CS_MODE_ARM,
            4,
            {
                "return": rb".[\x80-\xff]\xbd\xe8|\x1e\xff\x2f\xe1",
                "call": rb"[\x30-\x3e]\xff\x2f\xe1",
            },
            _ARM_REGISTERS,
        ),
        Encoding(
            capstone.CS_ARCH_ARM,
            capstone.CS_MODE_THUMB,
            2,
            {"return": rb".\xbd|\x70\x47"},
            _ARM_REGISTERS,
            1,
        ),
    ],
    "riscv64": [
        Encoding(
            capstone.CS_ARCH_RISCV,
            capstone.CS_MODE_RISCV64 | capstone.CS_MODE_RISCVC,
            2,
            _RISCV,
            _RISCV_REGISTERS,
        )
    ],
    "riscv32": [
        Encoding(
            capstone.CS_ARCH_RISCV,
            capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC,
            2,
            _RISCV,
            _RISCV_REGISTERS,
        )
    ],
    "mips": [
        Encoding(
            capstone.CS_ARCH_MIPS,
            capstone.CS_MODE_MIPS32,
            4,
            {"return": rb"\x08\x00\xe0\x03....", "call": rb"\x09\xf8\x20\x03...."},
            f"ra v0 v1 {numbered('a', 0, 3)} {numbered('s', 0, 8)} {numbered('t', 0, 9)}",
        )
    ],
}


def instructions_before(image: Image, function: int, address: int) -> list[str]:
    """The instruction at an address, after the last one before it that sets the flags."""
    encodings = ENCODINGS.get(image.machine, [])
    for encoding in [
        it for it in encodings if it.thumb == (image.machine == "arm" and function & 1)
    ]:
        disassembler, target = capstone.Cs(encoding.family, encoding.mode), address - encoding.thumb
        for start in (function - encoding.thumb, target):
            code = image.read(start + image.slide, max(target - start, 0) + _LONGEST_INSTRUCTION)
            listed = [it for it in disassembler.disasm_lite(code, start) if it[0] <= target]
            if listed and listed[-1][0] == target:
                tests = [it for it in listed[-4:-1] if it[2].startswith(_TESTS)]
                return [f"{it[2]} {it[3]}".strip() for it in (*tests[-1:], listed[-1])]
    return []
