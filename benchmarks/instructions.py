"""Counts the instructions of a few fixed scans, which shows a slow-down on a noisy machine too.

    python benchmarks/instructions.py > before.json
    python benchmarks/instructions.py before.json     # fails if a scan has grown by over 2%

It needs Valgrind. Counts compare only on one machine, with Fold built in the same way.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import fold
from fold.pipeline.tasks.workers import Workers, on_deep_stack

ROOT = Path(__file__).parent.parent
SCANS = {
    "c": "examples/inventory",
    "c++": "tests/fixtures/cases/iterator-element-address.cpp",
    "buffers": "tests/fixtures/room.c",
}
TOLERANCE = 1.02


class InProcess(Workers):
    """Real workers are killed when their work is done, and Callgrind would lose their counts."""

    def __init__(self, handler, *_limits):
        self._handler = handler
        self._done = []

    def __exit__(self, *_):
        pass

    @property
    def is_busy(self):
        return bool(self._done)

    @property
    def has_room(self):
        return not self._done

    def submit(self, label, task):
        self._done.append((label, self._handler(task)))

    def results(self, until=None):
        yield self._done.pop()


def scan(path):
    reports = []
    with mock.patch("fold.pipeline.session.Pool", InProcess):
        on_deep_stack(lambda: reports.append(fold.scan(path, no_cache=True)))
    assert reports[0].findings


def count(path):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "counts")
        tool = ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={output}"]
        command = [*tool, sys.executable, __file__, "--scan", path]
        subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": "0"}, check=True)
        return int(re.search(r"^summary: (\d+)", output.read_text(errors="replace"), re.M)[1])


def main(earlier=None):
    counts = {name: count(path) for name, path in SCANS.items()}
    print(json.dumps(counts, indent=2))
    before = json.loads(Path(earlier).read_text()) if earlier else {}
    grown = [name for name in before if counts[name] > TOLERANCE * before[name]]
    if grown:
        sys.exit("; ".join(f"{it} has grown by {counts[it] / before[it] - 1:.1%}" for it in grown))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--scan"]:
        scan(sys.argv[2])
    else:
        main(*sys.argv[1:])
