"""Each fixture is exact: the lines marked `// expect: DETECTOR` are reported, and no others.

A folder is one program. `// scope: NAME` on the first line picks the detectors.
"""

import re
from pathlib import Path

import pytest

import fold

ROOT = Path(__file__).parent / "fixtures"
FIXTURES = sorted([*ROOT.glob("*.c*"), *ROOT.glob("cases/*"), ROOT / "across_units"])


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_fixture_is_exact(fixture):
    files = sorted(fixture.iterdir()) if fixture.is_dir() else [fixture]
    expected = [
        (file.name, number, match[1])
        for file in files
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if (match := re.search(r"// expect: (\S+)", line))
    ]
    scope = re.match(r"// scope: (\S+)", files[0].read_text())
    report = fold.scan(*files, scope=[scope[1] if scope else "security"], processes=1)
    found = [(Path(f.location.path).name, f.location.line, f.detector) for f in report.findings]
    assert expected
    assert (report.coverage.degraded, report.coverage.cut_short) == ([], [])
    assert found == expected
