"""Lifted code, run in the IR interpreter, against the processor and against Unicorn."""

import ctypes
import random

import pytest
import unicorn
from binary_builds import CLANG, SOURCES, compile_program, cross_compile
from unicorn import arm64_const, arm_const, mips_const, riscv_const, x86_const

from fold.frontends.binary.architectures import architecture_of
from fold.frontends.binary.debug_info import read_debug_info
from fold.frontends.binary.extract import Extraction
from fold.frontends.binary.lifted import STACK_CELLS
from fold.frontends.binary.loader import load
from fold.frontends.binary.pcode import Registers
from fold.ir.interpreter import Interpreter
from fold.ir.types import scalar
from fold.model.profile import Profile
from fold.pipeline.link import link

SOURCE = SOURCES / "semantics.c"
FLAGS = "-fvisibility=protected", "-fno-stack-protector"
STACK, FINISH = 0x7000_0000, 0x7100_0000
LIBRARY = {
    "clzll": lambda _, arguments: 64 - arguments[0].bit_length(),
    "fold.variable_array": lambda machine, arguments: machine.allocate(arguments[0]),
}


def inputs(bits):
    edges = [0, 1, 7, 100, (1 << 31) - 1, 1 << 31, (1 << bits - 1) - 1, 1 << bits - 1, -1, -6]
    chance = random.Random(1)
    pairs = [(chance.choice(edges), chance.choice(edges)) for _ in range(16)]
    pairs += [
        (chance.getrandbits(bits), chance.getrandbits(chance.choice((5, bits)))) for _ in range(16)
    ]
    return [(a % (1 << bits), b % (1 << bits)) for a, b in pairs]


def disagreements(path, run_natively):
    image = load(str(path))
    architecture = architecture_of(image)
    extraction = Extraction(image, architecture, read_debug_info(image), Profile())
    code = extraction.run()
    assert not code.skipped
    program, bits = link([code.unit]), 8 * image.word
    cells = Registers(architecture).cells(architecture.arguments) or [
        STACK_CELLS + 4,
        STACK_CELLS + 8,
    ]
    cases = {f.name: f for f in program.functions.values() if f.name.startswith("case_")}
    assert len(cases) >= 26
    wrong = {}
    for name, function in cases.items():
        machine = Interpreter(program, LIBRARY)
        address = function.line + image.slide
        signature = extraction.signature_of(address)
        for pair in inputs(bits):
            given = dict(zip(cells, pair, strict=False))
            values = [scalar(p.type).wrap(given.get(p.cell, 0)) for p in signature.parameters]
            try:
                result = machine.call(function.symbol, values, []) % (
                    1 << 8 * scalar(signature.result).size
                )
            except Exception as error:
                result = repr(error)
            if result != (expected := run_natively(name, address, *pair)):
                wrong[name] = pair, result, expected
    return wrong


@pytest.mark.parametrize("level", ["-O0", "-O2", "-O2 -g", "-Os -fno-omit-frame-pointer"])
@pytest.mark.parametrize("compiler", ["gcc", CLANG])
def test_x86_64_agrees_with_the_processor(tmp_path, compiler, level):
    path = compile_program(
        tmp_path / "a.so", SOURCE, *level.split(), "-shared", "-fPIC", *FLAGS, compiler=compiler
    )
    library = ctypes.CDLL(str(path))

    def run(name, _address, a, b):
        function = getattr(library, name)
        function.restype = ctypes.c_uint64
        return function(ctypes.c_uint64(a), ctypes.c_uint64(b))

    assert not (wrong := disagreements(path, run)), str(wrong)


def registers(module, prefix, names):
    return [getattr(module, f"UC_{prefix}_REG_{name}") for name in names.split()]


# The registers are the result, the stack, the link, two arguments, and the callee's address.
EMULATED = {
    "aarch64-linux-gnu": (
        unicorn.UC_ARCH_ARM64,
        0,
        registers(arm64_const, "ARM64", "X0 SP LR X0 X1"),
    ),
    "armv8a-linux-gnueabi": (unicorn.UC_ARCH_ARM, 0, registers(arm_const, "ARM", "R0 SP LR R0 R1")),
    "thumbv8a-linux-gnueabi": (
        unicorn.UC_ARCH_ARM,
        0,
        registers(arm_const, "ARM", "R0 SP LR R0 R1"),
    ),
    "riscv64-linux-gnu": (
        unicorn.UC_ARCH_RISCV,
        unicorn.UC_MODE_RISCV64,
        registers(riscv_const, "RISCV", "A0 SP RA A0 A1"),
    ),
    "mipsel-linux-gnu": (
        unicorn.UC_ARCH_MIPS,
        unicorn.UC_MODE_MIPS32,
        registers(mips_const, "MIPS", "V0 SP RA A0 A1 T9"),
    ),
    "i686-linux-gnu": (
        unicorn.UC_ARCH_X86,
        unicorn.UC_MODE_32,
        registers(x86_const, "X86", "EAX ESP"),
    ),
}


def emulator(image, family, mode):
    machine = unicorn.Uc(family, mode)
    start = image.segments[0].start & -4096
    machine.mem_map(start, (image.segments[-1].start + image.segments[-1].size - start | 4095) + 1)
    for segment in image.segments:
        machine.mem_write(segment.start, segment.data)
    for address, value in image.slots.items():
        if isinstance(value, int):
            machine.mem_write(address, value.to_bytes(image.word, "little"))
    machine.mem_map(STACK - 0x10000, 0x20000)
    machine.mem_map(FINISH, 4096)
    return machine


@pytest.mark.parametrize("level", ["-O0", "-O2", "-O2 -g"])
@pytest.mark.parametrize("target", EMULATED)
def test_other_processors_agree_with_unicorn(tmp_path, target, level):
    soft = ["-mfloat-abi=soft"] if "eabi" in target else ["-mno-sse"] if "686" in target else []
    path = cross_compile(tmp_path / "a.so", target, SOURCE, *level.split(), *FLAGS, *soft)
    family, mode, (result, stack, *others) = EMULATED[target]
    machine = emulator(load(str(path)), family, mode)

    def run(_name, address, a, b):
        machine.reg_write(stack, STACK)
        for register, value in zip(others, (FINISH, a, b, address), strict=False):
            machine.reg_write(register, value)
        if not others:
            machine.mem_write(STACK, b"".join(n.to_bytes(4, "little") for n in (FINISH, a, b)))
        machine.emu_start(address, FINISH, count=100_000)
        return machine.reg_read(result)

    assert not (wrong := disagreements(path, run)), str(wrong)
