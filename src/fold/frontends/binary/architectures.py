"""Processors and calling conventions. All else in this package is the same for each of them."""

from typing import Final, NamedTuple

from fold.frontends.binary.image import Image


class Architecture(NamedTuple):
    """Lists of registers are SLEIGH's names with spaces between."""

    language: str
    word: int
    stack: str
    frame: str
    arguments: str
    result: str
    preserved: str
    link: str = ""  # without one, a call pushes the return address
    float_arguments: str = ""  # the first also holds the result
    private_arguments: str = ""  # used only by callees whose code is in sight
    second_result: str = ""
    first_stack_argument: int = 0  # from the stack pointer on entry
    zero: str = ""  # registers that are zero at every call
    thread_pointer: str = ""
    guard_offset: int = 0  # of the stack protector's value from the thread pointer
    own_address: str = ""  # holds the callee's address on entry
    stub_base: str = ""  # holds the GOT's address on entry to a stub
    shares_positions: bool = False  # the nth argument uses the nth register of its class
    variadics_on_stack: bool = False
    long_size: int = 0  # if it is not a word
    by_dwarf_number: str = ""


def numbered(prefix: str, first: int, last: int, suffix: str = "") -> str:
    return " ".join(f"{prefix}{number}{suffix}" for number in range(first, last + 1))


_X86_64: Final = Architecture(
    "x86:LE:64:default",
    8,
    stack="RSP",
    frame="RBP",
    arguments="RDI RSI RDX RCX R8 R9",
    result="RAX",
    preserved="RBX RBP R12 R13 R14 R15",
    float_arguments=numbered("XMM", 0, 7, "_Qa"),
    first_stack_argument=8,
    zero="DF",
    thread_pointer="FS_OFFSET",
    guard_offset=0x28,
    by_dwarf_number=f"RAX RDX RCX RBX RSI RDI RBP RSP {numbered('R', 8, 15)}",
)
_AARCH64: Final = Architecture(
    "AARCH64:LE:64:v8A",
    8,
    stack="sp",
    frame="x29",
    arguments=numbered("x", 0, 7),
    result="x0",
    preserved=f"{numbered('x', 19, 29)} {numbered('d', 8, 15)}",
    link="x30",
    float_arguments=numbered("d", 0, 7),
    private_arguments="x8",
    by_dwarf_number=f"{numbered('x', 0, 30)} sp",
)
_RISCV64: Final = Architecture(
    "RISCV:LE:64:RV64GC",
    8,
    stack="sp",
    frame="s0",
    arguments=numbered("a", 0, 7),
    result="a0",
    preserved=f"{numbered('s', 0, 11)} {numbered('fs', 0, 11)} gp tp",
    link="ra",
    private_arguments=numbered("t", 2, 6),
    zero="zero",
    by_dwarf_number=f"zero ra sp gp tp t0 t1 t2 s0 s1 {numbered('a', 0, 7)} {numbered('s', 2, 11)}",
)
_BY_MACHINE: Final = {
    "x86-64": _X86_64,
    "aarch64": _AARCH64,
    "x86": Architecture(
        "x86:LE:32:default",
        4,
        stack="ESP",
        frame="EBP",
        arguments="",
        result="EAX",
        preserved="EBX EBP ESI EDI",
        private_arguments="EAX EDX ECX",
        first_stack_argument=4,
        zero="DF",
        thread_pointer="GS_OFFSET",
        guard_offset=0x14,
        stub_base="EBX",
        by_dwarf_number="EAX ECX EDX EBX ESP EBP ESI EDI",
    ),
    "arm": Architecture(
        "ARM:LE:32:v8",
        4,
        stack="sp",
        frame="r11",
        arguments="r0 r1 r2 r3",
        result="r0",
        preserved=f"{numbered('r', 4, 11)} {numbered('s', 16, 31)}",
        link="lr",
        second_result="r1",
        by_dwarf_number=f"{numbered('r', 0, 12)} sp lr",
    ),
    "riscv64": _RISCV64,
    "riscv32": _RISCV64._replace(language="RISCV:LE:32:RV32GC", word=4),
    "mips": Architecture(
        "MIPS:LE:32:default",
        4,
        stack="sp",
        frame="s8",
        arguments="a0 a1 a2 a3",
        result="v0",
        preserved=f"{numbered('s', 0, 8)} gp",
        link="ra",
        private_arguments=f"{numbered('t', 0, 8)} v1",
        first_stack_argument=16,
        zero="zero",
        own_address="t9",
        by_dwarf_number=f"zero at v0 v1 a0 a1 a2 a3 {numbered('t', 0, 7)} {numbered('s', 0, 7)} "
        "t8 t9 k0 k1 gp sp s8",
    ),
}
_BY_PLATFORM: Final = {
    ("PE", "x86-64"): _X86_64._replace(
        arguments="RCX RDX R8 R9",
        preserved=f"RBX RBP RSI RDI R12 R13 R14 R15 {numbered('XMM', 6, 15)}",
        float_arguments=numbered("XMM", 0, 3, "_Qa"),
        first_stack_argument=40,
        shares_positions=True,
        long_size=4,
    ),
    ("PE", "aarch64"): _AARCH64._replace(long_size=4),
    ("Mach-O", "aarch64"): _AARCH64._replace(
        language="AARCH64:LE:64:AppleSilicon", variadics_on_stack=True
    ),
}
THUMB: Final = "ARM:LE:32:v8T"
SUPPORTED: Final = "little-endian x86-64, x86, AArch64, ARM, RISC-V and 32-bit MIPS"


def architecture_of(image: Image) -> Architecture | None:
    return _BY_PLATFORM.get((image.format, image.machine)) or _BY_MACHINE.get(image.machine)
