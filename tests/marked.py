"""Fixtures, whose `expect: DETECTOR` comments mark the only lines that may be reported."""

import re
from pathlib import Path

ROOT = Path(__file__).parent / "fixtures"
SECURITY_FIXTURES = sorted(
    [*ROOT.glob("*.c*"), *ROOT.glob("cases/*"), ROOT / "across_units", ROOT / "one_name"]
)


def expected_in(text):
    return [
        (number, detector)
        for number, line in enumerate(text.splitlines(), 1)
        for detector in re.findall(r"expect: (\S+)", line)
    ]
