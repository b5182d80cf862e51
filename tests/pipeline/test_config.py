"""`fold.toml`: settings, and the user's own models."""

import pytest
from conftest import BUG

PROTOTYPES = """
#include <stdlib.h>
char *request(void); void receive(char *, int); void run(int, const char *); char *quote(char *);
void *grab(int); void give(void *); int fatal(void);
"""


def model(function, role, **more):
    lines = [
        f"{key} = {value!r}" for key, value in {"function": function, "role": role, **more}.items()
    ]
    return "[[models]]\n" + "\n".join(lines) + "\n"


SOURCE = model("request", "source")
POOL = model("grab", "allocator", argument=1, family="pool") + model(
    "give", "deallocator", family="pool"
)


@pytest.mark.parametrize(
    ("code", "models", "without", "with_models"),
    [
        ("void f(void) { system(request()); }", SOURCE, [], ["taint-sink"]),
        (
            "void f(void) { char a[9]; receive(a, 9); system(a); }",
            model("receive", "source", argument=1, length=2),
            [],
            ["taint-sink"],
        ),
        (
            'void f(void) { run(1, getenv("Q")); }',
            model("run", "sink", argument=2, kind="sql"),
            [],
            ["taint-sink"],
        ),
        (
            'char *quote(char *s) { return s; } void f(void) { system(quote(getenv("C"))); }',
            model("quote", "sanitizer"),
            ["taint-sink"],
            [],
        ),
        ("void f(void) { char *p = grab(2); if (p) p[2] = 0; give(p); }", POOL, [], ["oob"]),
        ("void f(void) { free(grab(2)); }", POOL, [], ["bad-free"]),
        (
            "int f(int *p) { int e = 0; if (!p) e = fatal(); return *p + e; }",
            model("fatal", "no-return"),
            ["null-deref"],
            [],
        ),
        (
            "int f(char *a, int k) { return k > 3 ? a[4] : 0; }",
            model("f", "entry", argument=1, length=2),
            [],
            ["oob"],
        ),
        ("int f(int n) { return 1 / n; }", model("f", "entry"), [], ["div-by-zero"]),
    ],
)
def test_model_changes_the_findings(project, code, models, without, with_models):
    project.write("a.c", PROTOTYPES + code)
    assert [place[0] for place in project.places()] == without
    project.write("fold.toml", models)
    assert [place[0] for place in project.places()] == with_models


def test_settings_apply_and_flags_win(project):
    project.write("a.c", BUG)
    project.write("fold.toml", "\ufeffversion = 1\r\n[scan]\r\nfail-on = 'warning'\r\n")
    assert project.run("scan").returncode == 1
    project.write(
        "fold.toml", "[scan]\ndetectors = ['leak']\n[detectors.div-by-zero]\nseverity = 'note'\n"
    )
    assert project.places() == []
    assert project.scan("--scope", "security")["findings"][0]["severity"] == "note"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[scan]\nproceses = 2", "did you mean `processes`"),
        ("[scan]\nprocesses = 0", "processes"),
        (model("f", "sauce"), "sauce"),
        ("[detectors.leek]\nseverity = 'note'", "did you mean `leak`"),
        ("version = 2", "upgrade Fold"),
        ("[scan", "not valid TOML"),
        ("\n[detectors.leak]\nseverity = 'NOTE'", "fold.toml:3: `severity`: invalid enum value"),
        ("[scan]\n# max-tus = 1\nmax-tus = 'x'", "fold.toml:3: `max_tus`: expected `int"),
        ("[scan]\nallow-build = true", "fold.toml:2: a file may not set `allow_build`"),
        ('[scan]\nexclude = ["src\\tests"]', "fold.toml:2: a single backslash"),
        ("scan = 1", "fold.toml:1: `scan` is no table"),
    ],
)
def test_mistake_is_named(project, content, cause):
    project.write("a.c", BUG)
    project.write("fold.toml", content)
    assert cause in project.error("scan")
