"""Each fixture is exact: the lines marked `// expect: DETECTOR` are reported, and no others.

A folder is one program. `// scope: NAME` on the first line picks the detectors, and so
does the name of a file in `quality`. `// flags: …` on a line of its own is for the compiler.
"""

import re
from pathlib import Path

import pytest
from marked import ROOT, SECURITY_FIXTURES, expected_in

import fold
from fold.pipeline.results.findings import by_place

FIXTURES = SECURITY_FIXTURES + sorted(ROOT.glob("quality/*"))
# The cases were written to be judged by these as well.
REDUNDANCY = ["redundant-store", "unused-function"]


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.name)
def test_fixture_is_exact(fixture):
    files = sorted(fixture.iterdir()) if fixture.is_dir() else [fixture]
    expected = [(file.name, *it) for file in files for it in expected_in(file.read_text())]
    scope = re.match(r"// scope: (\S+)", files[0].read_text())
    scopes, named = scope[1].split(",") if scope else ["security"], []
    if fixture.parent.name == "cases":
        named = REDUNDANCY
    elif fixture.parent.name == "quality" and not scope:
        scopes, named = [], [fixture.stem.replace("_", "-")]
    flags = " ".join(re.findall(r"(?m)^// flags: (.+)", files[0].read_text())).split()
    settings = {"complexity_threshold": 6, "processes": 1, "compiler_flags": flags}
    report = fold.scan(*files, scope=scopes, detectors=named, **settings)
    sites = by_place(report.by_site().findings)
    found = [(Path(f.location.path).name, f.location.line, f.detector) for f in sites]
    assert expected
    assert (report.coverage.degraded, report.coverage.cut_short) == ([], [])
    assert found == expected


def test_a_leak_at_a_return_that_iterations_share():
    example = Path(__file__).parents[2] / "examples/settings"
    found = fold.scan(example, processes=1).findings
    assert [it.location.function for it in found if it.detector == "leak"] == ["settings_parse"]
