"""Each gold file is exact: the lines marked `// expect: DETECTOR` are reported, and no others."""

import re
from collections import Counter

import pytest
from conftest import TESTS
from marked import expected_in

import fold
from fold.pipeline.results.findings import by_place

GOLD = sorted((TESTS / "rust_gold").glob("*.rs"))


@pytest.mark.parametrize("file", GOLD, ids=lambda path: path.name)
def test_gold_file_is_exact(file):
    report = fold.scan(file, processes=1)
    assert (report.coverage.degraded, report.coverage.cut_short) == ([], [])
    sites = by_place(report.by_site().findings)
    assert [(f.location.line, f.detector) for f in sites] == expected_in(file.read_text())


def test_gold_covers_each_detector_and_ten_advisories():
    cases = Counter(detector for file in GOLD for _, detector in expected_in(file.read_text()))
    assert len(cases) == 8
    assert min(cases.values()) >= 6
    text = "".join(file.read_text() for file in GOLD)
    assert len(set(re.findall(r"RUSTSEC-\d+-\d+", text))) >= 10
