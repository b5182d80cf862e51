"""Builds the fixtures of the binary lane and scores a scan of them.

Run as a script, it prints the figures for every build.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import fold

SOURCES = Path(__file__).parent / "binaries"
CLANG = "clang-19"
BUILDS = [(cc, level, has) for cc in ("gcc", CLANG) for level in ("-O0", "-O2") for has in (1, 0)]
NOTES = {"hardening", "dangerous-call"}


def compile_program(output, *arguments, compiler="gcc"):
    subprocess.run([compiler, "-w", "-o", output, *map(str, arguments)], check=True)
    return output


def cross_compile(output, target, *arguments):
    """A library whose imports are left open, so that no C library is needed."""
    flags = f"--target={target}", "-fuse-ld=lld", "-nostdlib", "-shared", "-fPIC"
    return compile_program(output, *flags, *arguments, compiler=CLANG)


def addresses(binary):
    listing = subprocess.run(["nm", binary], capture_output=True, text=True, check=True).stdout
    return {name: int(at, 16) for at, name in re.findall(r"(\w+) [tT] (\S+)", listing)}


def findings(binary, **options):
    report = fold.scan(binary, processes=1, **options)
    assert not report.coverage.cut_short and not report.coverage.degraded, report.coverage
    return report.findings


class Score(NamedTuple):
    faults: int
    missed: list[str]
    flagged: list[str]


def score(binary, source, symbols):
    """A finding counts for the twin that its trace passes through."""
    expected = dict(re.findall(r"(\w+)_bad\(.*// expect: (\S+)", source.read_text()))
    names = {f"sub_{address:x}": name for name, address in symbols.items()}
    found = set()
    for finding in findings(binary):
        for step in finding.trace if finding.detector not in NOTES else ():
            found.add((names.get(step.function, step.function), finding.detector))
    missed = [case for case, rule in expected.items() if (f"{case}_bad", rule) not in found]
    flagged = sorted({name for name, _ in found if name.endswith("_ok")})
    return Score(len(expected), missed, flagged)


def score_build(folder, compiler, level, has_symbols, source=SOURCES / "faults.c"):
    binary = compile_program(folder / "faults", source, level, "-g", compiler=compiler)
    symbols = addresses(binary)
    if not has_symbols:
        subprocess.run(["strip", binary], check=True)
    return score(binary, source, symbols)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for build in BUILDS:
            faults, missed, flagged = score_build(Path(scratch), *build, *map(Path, sys.argv[1:]))
            print(*build, f"found {faults - len(missed)} of {faults}", missed, "flagged", flagged)
