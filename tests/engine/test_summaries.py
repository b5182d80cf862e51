"""A callee's summary finds what its inlined body does."""

from pathlib import Path

import pytest
from marked import SECURITY_FIXTURES

import fold
from fold.engine import limits

CALLEES = {
    "overflow": ("int f(int a) { return a + 2000000000; }", "f(2000000000)"),
    "oob": ("int f(const char *p) { return p[0] + p[7]; }", 'f("abc")'),
    "div-by-zero": ("int f(int a) { return 1 / a; }", "f(0)"),
    "bad-shift": ("int f(int a) { return 1 << a; }", "f(40)"),
    "null-deref": ("int f(int *p) { return *p; }", "f(0)"),
}
UNTERMINATED = """#include <string.h>
unsigned long f(const char *text) { return strlen(text); }
unsigned long g(void) { char two[2]; two[0] = two[1] = 'a'; return f(two); }
"""
WRAPPED_SIZE = """#include <stdlib.h>
void *f(unsigned count) { return malloc(count * 24u); }
void *g(void) { return f(atoi(getenv("N") ?: "1")); }
"""
# Where a summary's caps still lose a finding, or the condition that rules one out.
KNOWN_DIFFERENCES = {
    "across_units": {("pool.c", 8, "oob"), ("user.c", 24, "div-by-zero"), ("user.c", 29, "uaf")},
    "uninit-variadic-out-params.c": {("uninit-variadic-out-params.c", 21, "uninit")},
    "leak-node-deep-in-returned-chain.c": {("leak-node-deep-in-returned-chain.c", 30, "leak")},
    "uninit-callee-guards-against-null-handle.c": {
        ("uninit-callee-guards-against-null-handle.c", 24, "uninit")
    },
    "classes.cpp": {("classes.cpp", 54, "leak")},
    "dangling.cpp": {("dangling.cpp", 93, "uaf")},
    # One fault: a run shows it in the method, and the syntax where the object is made.
    "kept_views.cpp": {("kept_views.cpp", 214, "uaf"), ("kept_views.cpp", 217, "uaf")},
    "owners.cpp": {("owners.cpp", 69, "div-by-zero")},
    "loops.c": {("loops.c", 97, "uninit")},
    "null.c": {("null.c", 109, "unchecked-alloc")},
    "values.c": {("values.c", 72, "uninit")},
}


def places(*files, **options):
    report = fold.scan(*files, processes=1, no_cache=True, **options).by_site()
    return {(Path(it.location.path).name, it.location.line, it.detector) for it in report.findings}


def both_ways(monkeypatch, *files, **options):
    inlined = places(*files, **options)
    monkeypatch.setattr(limits.INLINING_DEPTH, "value", 0)
    return inlined, places(*files, **options)


@pytest.mark.parametrize("detector", CALLEES)
def test_a_check_is_kept_for_the_callers(project, monkeypatch, detector):
    callee, call = CALLEES[detector]
    source = project.write("a.c", f"{callee}\nint g(void) {{ return {call}; }}\n")
    inlined, summarized = both_ways(monkeypatch, source)
    assert inlined == summarized == {("a.c", 1, detector)}


@pytest.mark.parametrize(("text", "detector"), [(UNTERMINATED, "oob"), (WRAPPED_SIZE, "overflow")])
def test_string_and_size_checks_are_kept(project, monkeypatch, text, detector):
    inlined, summarized = both_ways(monkeypatch, project.write("a.c", text))
    assert inlined == summarized == {("a.c", 2, detector)}


@pytest.mark.parametrize("fixture", SECURITY_FIXTURES, ids=lambda path: path.name)
def test_fixture_agrees(fixture, monkeypatch):
    files = sorted(fixture.iterdir()) if fixture.is_dir() else [fixture]
    inlined, summarized = both_ways(monkeypatch, *files)
    assert inlined ^ summarized == KNOWN_DIFFERENCES.get(fixture.name, set())
