"""How many faults of a file in `tests/binaries` are found, in each build.

python benchmarks/binary_faults.py [FILE]
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from binary_builds import BUILDS, score_build

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for build in BUILDS:
            faults, missed, flagged = score_build(Path(scratch), *build, *map(Path, sys.argv[1:]))
            print(*build, f"found {faults - len(missed)} of {faults}", missed, "flagged", flagged)
