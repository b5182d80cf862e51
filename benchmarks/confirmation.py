"""Measures how many findings a run confirms, and that it confirms none in corrected code.

    python benchmarks/confirmation.py fixtures [SECONDS]
    python benchmarks/confirmation.py twins [SECONDS]
    python benchmarks/confirmation.py pairs PATH [SECONDS]
    python benchmarks/confirmation.py reproducers PATH MANIFEST SECONDS

Corrected code has no findings, so each is planted there, on the most similar lines.
`reproducers` takes the rows in an order that no one has chosen. It runs the finding of each that a
scan finds and, if that shows nothing, hunts from the entries that reach its function.
"""

import copy
import difflib
import os
import re
import sys
import tempfile
from argparse import Namespace
from collections import Counter
from contextlib import chdir
from pathlib import Path

from hunted_pairs import witnessed

import fold
from fold.benchmark.checkouts import flags_in, unpacked
from fold.benchmark.corpora import pairs
from fold.benchmark.running import lot
from fold.benchmark.tools import alarm_of
from fold.confirm import session
from fold.confirm.probe import Depth

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from marked import SECURITY_FIXTURES

MOST_TRIED = 2  # findings of one bug
DEFINITION = re.compile(r"\w[^(=;]*?\b(\w+_(bad|ok))\(")


def quietly(seconds):
    return session.Settings(lambda _: None, lambda *_: None, 1, seconds)


def run(report, findings, seconds):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        tasks = session.prepare(report, findings, folder, quietly(seconds))
        return session.run_tasks(report, tasks, folder, None, quietly(seconds))


def confirm(report, findings, seconds):
    """Per finding, the result of running it and that of the bounded check."""
    ran, patient = run(report, findings, seconds), quietly(max(seconds, 10))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        checked = session.check_deeply(report, findings, folder, Depth(32, 12), patient)[1]
    return list(zip(findings, ran, checked, strict=True))


def planted(finding, move):
    """`move` gives the path, line and function that a place has in the corrected code."""
    found = copy.deepcopy(finding)
    for place in (found.location, *found.trace):
        place.path, place.line, place.function = move(place)
    return found


def most_similar(text, lines, numbers):
    text = text.partition("//")[0]
    return max(numbers, key=lambda n: difflib.SequenceMatcher(None, text, lines[n - 1]).ratio())


def twins_of(report):
    """Each `_ok` function, with the finding of the `_bad` one of its name, else the nearest."""
    roots = {finding.trace[0].function: finding for finding in report.findings}
    for path in sorted({finding.trace[0].path for finding in report.findings}):
        lines = Path(path).read_text().splitlines()
        starts = {m[1]: n for n, text in enumerate(lines, 1) if (m := DEFINITION.match(text))}
        for name, start in starts.items():
            faulty = [other for other in starts if other in roots]
            if name.endswith("_bad") or not faulty:
                continue
            bad = min(faulty, key=lambda o: (o[:-3] != name[:-2], abs(starts[o] - start)))
            is_one_line = lines[start - 1].rstrip().endswith("}")
            end = start if is_one_line else lines.index("}", start) + 1

            def move(place, bad=bad, name=name, lines=lines, span=range(start, end + 1)):
                if place.function != bad:
                    return place.path, place.line, place.function
                return place.path, most_similar(lines[place.line - 1], lines, span), name

            twin = planted(roots[bad], move)
            twin.id = name
            yield twin


def measure_fixtures(seconds, choose):
    for fixture in SECURITY_FIXTURES:
        report = fold.scan(fixture, processes=1)
        report.findings = list(choose(report))
        for outcome in confirm(report, report.findings, seconds):
            yield "fixtures", *outcome


def scan(tree, row):
    flags = flags_in(tree, row["flags"])
    return fold.scan(*row["files"].split(), compiler_flags=flags, processes=1)


def near_the_fault(report, row):
    file = os.path.abspath(row["file"])
    return [it for it in report.findings if pairs.is_near(row, file, [alarm_of(it)])]


def reproducer_of(pair, seconds):
    """The command that gives one, or else why none does."""
    row = pair.row
    with unpacked(pair.checkout, row["parent"]) as tree, chdir(tree):
        report = scan(tree, row)
        near = near_the_fault(report, row)[:MOST_TRIED]
        if not near:
            return "not found by the scan", ""
        if any(it.state == "concrete-witness" for it in run(report, near, seconds)):
            return "fuzz run", ""
    with tempfile.TemporaryDirectory() as name:
        home, given = (
            Path(name).resolve(),
            Namespace(processes=1, budget_seconds=seconds, keep=None),
        )
        try:
            found, _ = witnessed(pair, row["parent"], home, seconds, given, row["function"])
        except fold.FoldError as error:
            return "none", str(error)[:200]
        return "hunt" if pairs.is_near(row, str(home / "tree" / row["file"]), found) else "none", ""


def count_reproducers(folder, manifest, seconds):
    totals, cases = Counter(), pairs.load(Path(folder).resolve(), Path(manifest))
    for pair in sorted(cases, key=lambda it: lot("", it.name)):
        verdict, remark = reproducer_of(pair, float(seconds))
        totals[verdict] += 1
        print(f"{verdict}: {pair.name} {pair.row['rule']} {remark}", flush=True)
    print(dict(totals))


def measure_pairs(folder, seconds):
    for pair in pairs.load(Path(folder).resolve(), None):
        row = pair.row
        with unpacked(pair.checkout, row["parent"]) as tree, chdir(tree):
            report = scan(tree, row)
            outcomes = confirm(report, near_the_fault(report, row), seconds)
            before = {path: Path(path).read_bytes().splitlines() for path in report.digests}
        if not outcomes:
            continue
        best = max(outcomes, key=lambda outcome: outcome[1].state == "concrete-witness")
        yield "before the fix", *best
        if best[1].state == "concrete-witness":
            with unpacked(pair.checkout, row["fix"]) as tree, chdir(tree):
                report = scan(tree, row)
                report.findings = [planted(best[0], lambda p, old=before: after_the_fix(p, old))]
                yield "after the fix", *confirm(report, report.findings, seconds)[0]


def after_the_fix(place, before):
    new = Path(place.path).read_bytes().splitlines()
    changes = difflib.SequenceMatcher(None, before[place.path], new, autojunk=False).get_opcodes()
    tag, start, _, new_start, new_end = next(c for c in changes if c[1] < place.line <= c[2])
    if tag == "equal":
        return place.path, place.line - start + new_start, place.function
    lines = [line.decode("latin-1") for line in new]
    text = before[place.path][place.line - 1].decode("latin-1")
    return place.path, most_similar(text, lines, range(new_start, new_end + 2)), place.function


def main(what, *rest):
    if what == "reproducers":
        count_reproducers(*rest)
        return
    if what == "pairs":
        outcomes = measure_pairs(rest[0], float(rest[1]) if rest[1:] else 10)
    else:
        choose = twins_of if what == "twins" else lambda report: report.findings
        outcomes = measure_fixtures(float(rest[0]) if rest else 10, choose)
    totals = {}
    for group, finding, ran, checked in outcomes:
        print(
            f"{group}: {finding.detector} from {finding.trace[0].function}:",
            f"{ran.state}, bounded {checked.state}:",
            ran.reason[:300],
            flush=True,
        )
        totals.setdefault(f"{group}, run", Counter())[ran.state] += 1
        totals.setdefault(f"{group}, bounded", Counter())[checked.state] += 1
    for group, states in totals.items():
        print(f"{group}: {states.total()} findings, {dict(states.most_common())}")


if __name__ == "__main__":
    main(*sys.argv[1:])
