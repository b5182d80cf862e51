"""Runs a program twice, compiled and through the IR, for tests of the lowering."""

import subprocess
import sys

from fold.frontends.clang.extract import extract
from fold.ir.interpreter import Interpreter
from fold.ir.printer import format_function
from fold.ir.runtime import LIBRARY
from fold.model.finding import CompileUnit
from fold.model.profile import Profile
from fold.pipeline.link import link

CSMITH_FLAGS = ("-I/usr/include/csmith",)


def compiled_output(source, folder, flags=(), seconds=20):
    compiler = "g++" if source.suffix == ".cpp" else "gcc"
    binary = folder / "program"
    subprocess.run([compiler, "-w", *flags, source, "-o", binary], check=True)
    return subprocess.run([binary], capture_output=True, check=True, timeout=seconds).stdout


def lowered(source, flags=()):
    sys.setrecursionlimit(20_000)
    unit = extract(CompileUnit(str(source), str(source.parent), flags), lambda _: False, Profile())
    assert unit.problems == []
    return link([unit])


def printed(source, flags=()):
    return "\n\n".join(map(format_function, lowered(source, flags).functions.values()))


def interpreted_output(source, flags=()):
    machine = Interpreter(lowered(source, flags), LIBRARY)
    assert machine.run() == 0
    return bytes(machine.output)


def csmith_outputs(seed, folder):
    """Compiled and interpreted output. Raises TimeoutExpired if the program does not end."""
    source = folder / "random.c"
    subprocess.run(["csmith", "--seed", str(seed), "--output", source], check=True, cwd=folder)
    expected = compiled_output(source, folder, CSMITH_FLAGS, seconds=1)
    return expected, interpreted_output(source, CSMITH_FLAGS)
