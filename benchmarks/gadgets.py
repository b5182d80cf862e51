"""How many of ROPGadget's return gadgets Fold has too, by address.

python benchmarks/gadgets.py FILE...
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from binary_builds import share_of_ropgadget

if __name__ == "__main__":
    for given in sys.argv[1:]:
        theirs, shared = share_of_ropgadget(given)
        print(f"{given} {theirs} of ROPGadget's return gadgets, {shared} shared")
