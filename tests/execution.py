"""Runs a program twice, compiled and through the IR, for tests of the lowering.

As a script it compares csmith programs: `python tests/execution.py FIRST_SEED COUNT`; or prints
the IR of a file: `python tests/execution.py FILE [FLAG...]`.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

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


def main(seed, count):
    outcomes = Counter()
    while outcomes["same"] + outcomes["different"] < count:
        with tempfile.TemporaryDirectory() as folder:
            try:
                expected, actual = csmith_outputs(seed, Path(folder))
                outcome = "same" if expected == actual else "different"
            except subprocess.TimeoutExpired:
                outcome = "does not end when compiled"
            except Exception as error:
                print(f"seed {seed}: {error!r}")
                outcome = "different"
        if outcome == "different":
            print(f"seed {seed} differs", flush=True)
        outcomes[outcome] += 1
        seed += 1
    print(dict(outcomes))
    return bool(outcomes["different"])


if __name__ == "__main__":
    if not sys.argv[1].isdigit():
        sys.exit(print(printed(Path(sys.argv[1]).absolute(), tuple(sys.argv[2:]))))
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2])))
