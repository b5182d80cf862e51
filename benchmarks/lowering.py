"""Compares csmith programs, compiled and run through the IR; or prints the IR of a file.

python benchmarks/lowering.py FIRST_SEED COUNT
python benchmarks/lowering.py FILE [FLAG...]
"""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from execution import csmith_outputs, printed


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
