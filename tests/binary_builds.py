"""Builds the fixtures of the binary lane and scores a scan of them."""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import fold
from fold.pipeline.lanes.binary.tasks import exposure_of
from fold.pipeline.results.findings import by_place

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
    return by_place(report.by_site().findings)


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


def share_of_ropgadget(path):
    """By address: the return gadgets that it lists, and those of them that Fold has too."""
    command = [sys.executable, "-c", "import ropgadget; ropgadget.main()", "--binary", str(path)]
    listing = subprocess.run(
        [*command, "--nojop", "--nosys", "--all"], capture_output=True, text=True
    ).stdout
    theirs = {int(at, 16) for at in re.findall(r"(?m)^(0x\w+) : .*\bretf?(?: \w+)?$", listing)}
    found = exposure_of(str(path), with_plan=False).gadgets
    ours = {
        address for gadget in found if gadget.ending == "return" for address in gadget.addresses
    }
    return len(theirs), len(theirs & ours)
