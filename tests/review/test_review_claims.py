"""A review proves only what is true, and calls low only what is harmless."""

import json

import pytest
from conftest import ROUTE

LOCK = '{"packages": {"a": {\n"version": "%s",\n"resolved": "https://%s/a.tgz"\n}}}\n'
NPM = "registry.npmjs.org"
COUNT = "static int f(const char *s) { %s n = 0; while (*s++) n++; return n; }\n"
COUNT += "int g(char *s) { return f(s); }\n"
READ = "int f(const int *p, int n) { %s }\n"
GO = "//go:build %s\n\n// %s\npackage a\n"
# Per file: before, a harmful change, and a harmless one.
CHANGES = {
    "hoisted read.c": (
        READ % "if (n <= 0) return 0; return p[0];",
        READ % "int x = p[0]; if (n <= 0) return 0; return x;",
        READ % "return n > 0 ? *p : 0;",
    ),
    "overflow.c": tuple(
        f"int f(int a) {{ return {it}; }}\n"
        for it in ("a == 2147483647", "a + 1 < a", "a > 2147483646")
    ),
    "narrowed.c": (COUNT % "int", COUNT % "unsigned char", COUNT % "/* So far. */ int"),
    "spec/routes.py": ("x = 1\n", ROUTE, "x = 1  # One.\n"),
    "package-lock.json": (LOCK % (1, NPM), LOCK % (1, "cdn.example.net"), LOCK % (2, NPM)),
    "docs/conf.py": ("a = 1\n", "import shutil\nshutil.rmtree('..')\na = 1\n", "a = 1  # One.\n"),
    "admins.txt": ("ann\n", "ann\nbob\n", "# Sorted.\nann\n"),
    "a.go": (GO % ("linux", "Old."), GO % ("ignore", "Old."), GO % ("linux", "New.")),
}


@pytest.mark.parametrize("name", CHANGES)
def test_only_the_harmless_twin_is_low(project, name):
    before, harmful, harmless = CHANGES[name]
    project.commit({name: before, "main.py": "from spec import routes\n"})
    reviews = []
    for text in (harmful, harmless):
        project.write(name, text)
        reviews.append(json.loads(project.run("review", "--format", "json").stdout))
    assert [review["level"] == "low" for review in reviews] == [False, True]
    assert "equivalent" not in [reason["kind"] for reason in reviews[0]["reasons"]]
