"""The packaged corpus is the scoring's contract: a change that breaks a case fails here."""

import json

import pytest

from fold.benchmark.corpora import review

CLASSES = {
    *("sql-injection", "command-injection", "path-traversal", "ssrf", "unsafe-html", "jwt-unsafe"),
    *("missing-auth", "hardcoded-secret", "weak-test", "missing-test", "complexity", "clone"),
    *("configuration", "destructive-migration", "schema-regression", "differs", "public-api"),
}
CASE = """
version = 1
files."a.py" = "LIMIT = 1"
[[cases]]
name = "limit"
intent = "It expects what is not there."
level = "high"
score = [70, 100]
planted = [{ kind = "configuration", path = "a.py", at = "LIMIT" }]
edits = [{ path = "a.py", old = "1", new = "2" }]
"""
DECOY = """
decoy.intent = "It is no decoy."
decoy.level = "medium"
decoy.score = [40, 69]
decoy.edits = [{ path = "a.yml", new = "limit: 2" }]
"""


def test_every_case_holds(project):
    result = project.run("benchmark", "--format", "json")
    summary = json.loads(result.stdout)
    assert {it["name"]: it["problems"] for it in summary["cases"] if it["problems"]} == {}
    assert (result.returncode, summary["recall"], summary["false_alarms"]) == (0, 1, 0)
    assert summary["levels_in_range"] == len(summary["cases"])
    assert {it["level"] for it in summary["cases"] if it["role"] == "calibration"} == {
        *("low", "medium", "high")
    }


def test_every_class_is_planted():
    cases = [case for file in review.read_cases(review.PACKAGED) for case in file.cases]
    assert {planted.kind for case in cases for planted in case.planted} >= CLASSES


def test_a_broken_case_fails_the_benchmark(project):
    project.write("cases/own.toml", CASE + DECOY)
    result = project.run("benchmark", "review", "cases")
    assert result.returncode == 1
    for expected in ("missed: configuration at a.py:1", "false alarm: configuration at a.yml:1"):
        assert expected in result.stdout
    for line in ("expected high", "Recall: 0%", "per decoy: 1.00", "Cost: $0", "Telemetry: none"):
        assert line in result.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [(CASE, "has no decoy"), (CASE.replace('old = "1"', 'old = "7"') + DECOY, "does not hold")],
)
def test_a_malformed_case_is_named(project, text, message):
    project.write("cases/own.toml", text)
    assert message in project.error("benchmark", "review", "cases")
