"""Of the C pairs that the source lane finds, how many are found in a build with `gcc -O2 -g`.

    python benchmarks/binary_pairs.py CHECKOUTS MOST_BYTES TABLE...

Pairs whose files are larger together than MOST_BYTES are left out.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from fold.benchmark.checkouts import flags_in, unpacked
from fold.benchmark.corpora import pairs
from fold.benchmark.tools import FOLD, run_fold
from fold.model.errors import FoldError

# A few files are no whole library: what they leave out must be an import, even if it is hidden.
FLAGS = ["-w", "-O2", "-g", "-shared", "-fPIC", "-fcommon", "-Dvisibility(kind)="]


def alarms(pair, revision):
    with unpacked(pair.checkout, revision) as folder, tempfile.TemporaryDirectory() as scratch:
        files, library = [folder / it for it in pair.row["files"].split()], Path(scratch, "a.so")
        flags = [*FLAGS, *flags_in(folder, pair.row["flags"])]
        if subprocess.run(["gcc", *flags, *files, "-o", library], capture_output=True).returncode:
            raise FoldError("gcc does not build it")
        return str(folder / pair.row["file"]), run_fold([library], [])


def is_small_c(pair, most_bytes):
    files = pair.row["files"].split()
    command = ["git", "-C", pair.checkout, "ls-tree", "-l", pair.row["parent"], *files]
    listed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    size = sum(int(line.split()[3]) for line in listed.splitlines())
    return all(it.endswith(".c") for it in files) and size <= most_bytes


def is_found(pair):
    row = pair.row
    return pairs.is_found(row, *alarms(pair, row["parent"]), lambda: alarms(pair, row["fix"])[1])


def main(checkouts, most_bytes, *tables):
    for pair in (it for table in tables for it in pairs.load(Path(checkouts), Path(table))):
        try:
            if is_small_c(pair, int(most_bytes)) and pairs.judge(pair, FOLD)[0].detected:
                print(
                    "found" if is_found(pair) else "missed", pair.row["rule"], pair.name, flush=True
                )
        except FoldError as error:
            print("failed", pair.name, error, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
