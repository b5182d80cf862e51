"""How the search for clones and equivalent functions grows with the size of a program.

    python benchmarks/search_growth.py 2000 20000

All functions have one signature and a small vocabulary, which is the hard case for an index.
One in fifty has an edited copy, and one in fifty a twin that is written differently.
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import fold

PER_FILE = 500
NAMES = ["a", "b", "x", "y"]


def operand(choices):
    return choices.choice([*NAMES, str(choices.randrange(2, 90))])


def statement(choices):
    target, left, right = choices.choice("xy"), choices.choice(NAMES), operand(choices)
    value = f"{left} {choices.choice('+-^|&')} {right}"
    step = f"{target} {choices.choice('+-^')}= {value};"
    test = f"{choices.choice(NAMES)} {choices.choice(['<', '>', '==', '!='])} {operand(choices)}"
    return choices.choice([step, step, f"if ({test}) {step}", f"{target} += ({value}) >> 2;"])


def bodies(count):
    choices, steps = random.Random(1), []
    for number in range(count):
        if number % 50 == 1:
            steps = [*steps, "x += 1;"]
        elif number % 50 == 10:
            steps = [f"x += (a < b ? a : b) + {number};"]
        elif number % 50 == 11:
            steps = ["if (b < a) a = b;", f"x += a + {number - 1};"]
        else:
            steps = [statement(choices) for _ in range(choices.randrange(6, 11))]
        yield f"unsigned x = a, y = b; {' '.join(steps)} return x + y;"


def measure(count):
    functions = [
        f"unsigned f{number}(unsigned a, unsigned b) {{ {body} }}\n"
        for number, body in enumerate(bodies(count))
    ]
    with tempfile.TemporaryDirectory() as folder:
        for start in range(0, count, PER_FILE):
            Path(folder, f"u{start}.c").write_text("".join(functions[start : start + PER_FILE]))
        profile = fold.Profile()
        report = fold.scan(
            folder, detectors=["clone", "equiv"], no_cache=True, processes=1, profile=profile
        )
    search = sum(profile.detectors.values()) + profile.phases.get("solver", 0)
    found = dict(Counter(finding.detector for finding in report.findings))
    print(f"{count} functions: scan {profile.cpu_seconds:.1f} s, search {search:.1f} s, {found}")
    return profile.cpu_seconds, search


if __name__ == "__main__":
    small, large = map(measure, map(int, sys.argv[1:3]))
    print(f"growth: scan {large[0] / small[0]:.1f}, search {large[1] / small[1]:.1f}")
