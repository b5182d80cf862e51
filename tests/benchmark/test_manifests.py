"""The manifests of the real projects say what the table of projects says."""

import runpy
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "manifests.py"


def test_the_manifests_follow_the_table():
    wanted = dict(runpy.run_path(str(SCRIPT))["manifests"]())
    found = {path: path.read_text() for path in wanted}
    assert wanted and found == wanted, "run `python benchmarks/manifests.py`"
