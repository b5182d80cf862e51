"""Messages use the program's own names, and traces show what was meant to happen."""

import pytest

import fold

CASES = {
    "`owner` is null": "std::unique_ptr<S> owner; return owner->x;",
    "`where` is null": "int *where = nullptr; return [=] { return *where; }();",
    "memory from `strdup`": "char *copy = strdup(text); return copy && puts(copy);",
    "index -1 is": "int i = getchar(); return i >= (int)all.size() ? 0 : all[i];",
    "`c` has no room for the terminator that `strcpy` writes": (
        "char *c = (char *)malloc(strlen(text)); if (c) strcpy(c, text); free(c); return 0;"
    ),
    "`strcpy` writes 6 bytes, but `c` holds 2": 'char c[2]; strcpy(c, "hello"); return 0;',
    "the size of `p` is negative": (
        "int n = getchar(); if (n >= 0) return 0; char p[n]; p[0] = 1; return 0;"
    ),
}
START = """#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>
struct S { int x; };
"""
# It is too large to be followed into, so the trace has no step inside it.
FILL = "void fill(char *s, long *bits) { if (!*s) return; %s *bits = 1; }\n" % (
    "for (char *p = s; *p; p++) if (*p == 1) *p = 2;" * 30
)


def test_messages(project):
    bodies = (
        f"int f{number}(const char *text, std::vector<int> &all) {{ {body} }}\n"
        for number, body in enumerate(CASES.values())
    )
    report = fold.scan(project.write("a.cpp", START + "".join(bodies)), processes=1)
    said = {it.location.function.partition("::")[0]: it.message for it in report.findings}
    assert [it for number, it in enumerate(CASES) if it not in said[f"f{number}"]] == []


@pytest.mark.parametrize(("guard", "is_named"), [("", True), ("if (0 < s[9])", False)])
def test_the_call_that_was_to_set_a_value_is_in_the_trace(project, guard, is_named):
    user = f"long f(char *s) {{\nlong bits;\n{guard} fill(s, &bits);\nreturn bits; }}\n"
    (finding,) = fold.scan(project.write("a.c", FILL + user), processes=1).findings
    assert any("`fill`" in it.message for it in finding.trace) == is_named
