"""Reports for the tests of the writers."""

from fold import Coverage, Finding, Gap, Location, Report, Step
from fold.model.finding import Extent

# Markup of every format, a terminal's escape codes, a line break and a right-to-left override.
MARKUP = (
    '</script><img src=x onerror="document.title=1"><!-- </details> [a](b) {0} ``` | *x* @team '
    "$data &lt; \x1b]0;title\x07\x1b[2J\x9b\r\n# \u202e\t."
)
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
PASSWORD = "Zq8" + "vXw2LmT9pk"
KEY_LINES = [
    "MIIEvQIBADANBg" + "kqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj",
    "MzEfYyjiWA4R==",
]
DASHES = "-----"

# Each secret is within a few lines of a fault, and one is in a condition of its trace.
WITH_SECRETS = f"""\
int divide(int n, const char *given) {{
    const char *password = "{PASSWORD}";
    int zero = 0; const char *key = "{DASHES}BEGIN PRIVATE KEY{DASHES}\\n"
        "{KEY_LINES[0]}\\n"
        "{KEY_LINES[1]}\\n"
        "{DASHES}END PRIVATE KEY{DASHES}\\n";
    if (given != "{TOKEN}")
        return n / zero;
    return 0;
}}
"""


def finding(number=0, path="a.c", line=3, message="it divides by zero", **changes):
    fields = {
        "id": f"{number:016x}",
        "detector": "div-by-zero",
        "cwe": 369,
        "severity": "error",
        "confidence": "proved",
        "backend": "source",
        "lane": "clang",
        "message": message,
        "location": Location(path, line, 5, "divide"),
        "trace": [Step(path, at, 5, "divide", message) for at in (line - 1, line)],
    }
    return Finding(**fields | changes)


def report_of_markup(folder):
    """It stands wherever a project has a say."""
    path = MARKUP.replace("/", "\\") + "\udcff.c"
    (folder / path).write_text(f"int a;\nint b;\n// {MARKUP}\n")
    place = Location(path, 3, 1, MARKUP)
    confirmation = {"state": "refuted", "reason": MARKUP, "assumptions": [MARKUP]}
    found = finding(0, path, 3, f"`{MARKUP}` and {MARKUP}", confirmation=confirmation)
    found.location, found.evidence.values = place, {MARKUP: MARKUP}
    copies = finding(1, path, 3, MARKUP, detector="clone", related=[place, place])
    copies.evidence.bodies = [[Extent(path, 1, 3, MARKUP)]] * 3
    gaps = [Gap(path, MARKUP, MARKUP)]
    coverage = Coverage(failed=gaps, cut_short=gaps, hints=[MARKUP])
    return Report(findings=[found, copies], coverage=coverage, directory=str(folder))
