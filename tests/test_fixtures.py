"""Each fixture is exact: the lines marked `// expect: DETECTOR` are reported, and no others.

A folder is one program. `// scope: NAME` on the first line picks the detectors, and so
does the name of a file in `quality`. `// flags: …` on a line of its own is for the compiler.
"""

import re
from pathlib import Path

import pytest

import fold

ROOT = Path(__file__).parent / "fixtures"
FIXTURES = sorted([*ROOT.glob("*.c*"), *ROOT.glob("cases/*"), ROOT / "across_units"])
FIXTURES += sorted(ROOT.glob("quality/*"))
# The cases were written to be judged by these as well.
LIFETIMES = ["use-after-move", "iterator-invalidation", "redundant-store", "unused-function"]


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
    scopes, named = scope[1].split(",") if scope else ["security"], []
    if fixture.parent.name == "cases":
        named = LIFETIMES
    elif fixture.parent.name == "quality" and not scope:
        scopes, named = [], [fixture.stem.replace("_", "-")]
    flags = " ".join(re.findall(r"(?m)^// flags: (.+)", files[0].read_text())).split()
    settings = {"complexity_threshold": 6, "processes": 1, "compiler_flags": flags}
    report = fold.scan(*files, scope=scopes, detectors=named, **settings)
    found = [(Path(f.location.path).name, f.location.line, f.detector) for f in report.findings]
    assert expected
    assert (report.coverage.degraded, report.coverage.cut_short) == ([], [])
    assert found == expected
