"""Measures what a hunt adds to a scan on real fixed bugs.

    python benchmarks/hunted_pairs.py CHECKOUTS MANIFEST [--seconds N] [--rows N...]

A row that the scan misses is hunted at its parent, with the row's flags, in the manifest's
optional column `paths` or else in the whole tree. The hunt is not told where the bug is. It counts
by the scan's rule, with witnessed findings only; the fix gets just the inputs that were kept.
"""

import argparse
import io
import os
import shutil
import tempfile
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path

from fold.api import render
from fold.benchmark.checkouts import flags_in
from fold.benchmark.corpora import pairs
from fold.benchmark.tools import FOLD, alarm_of
from fold.hunt.session import hunt
from fold.hunt.settings import Settings
from fold.model.errors import FoldError
from fold.model.options import ScanOptions
from fold.model.progress import no_progress
from fold.system.git import run_git


def check_out(pair, revision, tree):
    """With build files and samples. A partial clone may lack some files, which are left out."""
    shutil.rmtree(tree, ignore_errors=True)
    listed = run_git(pair.checkout, "ls-tree", "-rzl", revision).stdout.split(b"\0")[:-1]
    files = [
        (blob, name)
        for (mode, _, blob, size), name in ((a.split(), b) for a, b in map(_halves, listed))
        if mode.startswith(b"100") and size.isdigit()
    ]
    asked = b"".join(blob + b"\n" for blob, _ in files)
    answers = io.BytesIO(run_git(pair.checkout, "cat-file", "--batch", given=asked).stdout)
    for _, name in files:
        path = tree / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(answers.read(int(answers.readline().split()[2]) + 1)[:-1])


def _halves(line):
    return line.split(b"\t", 1)


def witnessed(pair, revision, home, seconds, given, goal=""):
    """Both revisions have the same path, so that the harnesses and objects serve for both."""
    tree, row = home / "tree", pair.row
    check_out(pair, revision, tree)
    options = ScanOptions(
        paths=row.get("paths", "").split() or ["."],
        compiler_flags=flags_in(tree, row["flags"]),
        processes=given.processes,
        budget_seconds=given.budget_seconds,
    )
    settings = Settings(options, home / "out", lambda _: None, no_progress, seconds, goal=goal)
    settings.folder.mkdir(exist_ok=True)
    with chdir(tree):
        report, record = hunt(settings)
        if seconds and given.keep:
            (home / "report.txt").write_text(render(report, "gcc"))
        sure = [it for it in report.findings if it.confidence == "concrete-witness"]
        found = [alarm_of(it) for it in sure if it.severity != "note"]
    return found, record


def by_hunt(pair, given):
    """Whether it is found, and what the hunt of the parent came to."""
    row = pair.row
    with tempfile.TemporaryDirectory() as name:
        home = (given.keep / row["fix"][:8] if given.keep else Path(name)).resolve()
        before, record = witnessed(pair, row["parent"], home, given.seconds, given)

        def after():
            found, again = witnessed(pair, row["fix"], home, 0, given)
            finders = {it.name for it in record.entries if it.findings}
            if lost := finders - {it.name for it in again.entries if it.state == "run"}:
                raise FoldError(f"`{min(lost)}` does not run after the fix")
            return found

        is_found = pairs.is_found(row, str(home / "tree" / row["file"]), before, after)
    is_unreached = any(f"::{it}".endswith(f"::{row['function']}") for it in record.unreached)
    remark = f"{record.edges} of {record.linked_edges} edges, {len(before)} witnessed"
    return is_found, remark + ", its function is not reached" * is_unreached


def outcome(pair, given):
    try:
        if not given.no_scan and pairs.judge(pair, FOLD)[0].detected:
            return "scan", ""
        is_found, remark = by_hunt(pair, given)
    except FoldError as error:
        return "error", str(error)[:300]
    return "hunt" if is_found else "miss", remark


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--seconds", type=float, default=120, help="to fuzz, for each row")
    parser.add_argument("--budget-seconds", type=float, help="for the scan within a hunt")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--rows", type=int, nargs="+", help="only these, counted from 1")
    parser.add_argument("--no-scan", action="store_true", help="hunt every row")
    parser.add_argument("--keep", type=Path, help="a folder for the trees and the hunts")
    given, totals = parser.parse_args(), Counter()
    for number, pair in enumerate(pairs.load(given.checkouts.resolve(), given.manifest), 1):
        if not given.rows or number in given.rows:
            started = time.monotonic()
            verdict, remark = outcome(pair, given)
            totals[verdict] += 1
            took = f"{time.monotonic() - started:.0f}s"
            print(verdict, number, pair.name, pair.row["rule"], took, remark, flush=True)
    print(f"{totals['scan'] + totals['hunt']} of {totals.total()} found: {dict(totals)}")


if __name__ == "__main__":
    main()
