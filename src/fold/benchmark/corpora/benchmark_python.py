"""OWASP BenchmarkPython, against the labels that its authors publish."""

import csv
import hashlib
from collections import Counter
from pathlib import Path
from typing import Final

from fold.benchmark.corpora import Request, Result
from fold.model.errors import FoldError
from fold.model.options import ScanOptions
from fold.model.progress import Progress
from fold.model.text import decode_text
from fold.pipeline.scan import Scan
from fold.report.wording import counted, printable, subject_of

_DETECTORS: Final = {
    "sqli": "sql-injection",
    "cmdi": "command-injection",
    "pathtraver": "path-traversal",
    "xss": "unsafe-html",
}
_LABELS: Final = "expectedresults-0.1.csv"
_HALVES: Final = ("development half", "held-out half")
_COLUMNS: Final = ("found", "vulnerable", "flagged", "safe")


def run(request: Request, progress: Progress) -> Result:
    folder = request.folder()
    try:
        rows = list(csv.reader(decode_text((folder / _LABELS).read_bytes()).splitlines()))
    except OSError as error:
        raise FoldError(
            f"cannot read {folder / _LABELS}: {error.strerror}; give the checkout"
        ) from error
    cases = [row[:3] for row in rows if len(row) > 2 and row[1] in _DETECTORS]
    options = ScanOptions(
        paths=[str(folder / "testcode" / f"{name}.py") for name, _, _ in cases],
        detectors=list(_DETECTORS.values()),
        processes=request.processes,
    )
    report = Scan(options, None, progress).run()
    hits = {(it.detector, Path(step.path).stem) for it in report.findings for step in it.trace}
    gaps = report.coverage.gaps()
    unseen = {Path(gap.path).stem for gap in gaps}
    counts: dict[str, Counter[str]] = {
        it: Counter() for it in (*_DETECTORS.values(), *_HALVES, "all")
    }
    wrong = []
    for name, category, label in cases:
        is_hit, is_real = (_DETECTORS[category], name) in hits, label == "true"
        if name in unseen and not (is_hit or is_real):
            continue  # silence about it shows nothing
        half = _HALVES[hashlib.sha256(name.encode()).digest()[0] & 1]
        for group in (_DETECTORS[category], half, "all"):
            counts[group]["vulnerable" if is_real else "safe"] += 1
            counts[group]["found" if is_real else "flagged"] += is_hit
        wrong += [f"{name} ({'missed' if is_real else 'flagged'})"] * (is_hit != is_real)
    lines = [
        f"{group:18} found {it['found']:3} of {it['vulnerable']:3}"
        f" ({it['found'] / max(it['vulnerable'], 1):6.1%}), flagged {it['flagged']:3} of"
        f" {it['safe']:3} safe ({it['flagged'] / max(it['safe'], 1):.1%})"
        for group, it in counts.items()
    ]
    groups = {group: {key: it[key] for key in _COLUMNS} for group, it in counts.items()}
    document = {"schema_version": 1, "groups": groups, "wrong": wrong, "gaps": gaps}
    lines += [*wrong, f"Not analysed in full: {counted(len({it.path for it in gaps}), 'file')}"]
    lines += [printable(f"  {subject_of(gap)}: {gap.reason}") for gap in gaps]
    return Result(document, "\n".join(lines) + "\n")
