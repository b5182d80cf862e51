"""Reasons for checks and releases that a change drops, and for what looks like that and is not."""

import pytest

import fold
from fold.model.finding import Gap
from fold.review import native

BEFORE = """\
#include <stdlib.h>
#include <string.h>
struct box {{ int kind, parent; char *text; }};
int sink(const char *);
{}
"""
READ = "int at(const char *s, int i, int n) {{ {} return s[i]; }}"
KIND = "int kind(struct box *b) {{ {} return b->kind; }}"
SCAN = "int skip(char *p, char *end) {{ while ({}*p == ' ') p++; return sink(p); }}"
DROP = "int drop(struct box *b) {{ if (sink(b->text)) {{ {} return 1; }} return 0; }}"
COPY = "void copy(char *to, char *from, int n) {{ {} memcpy(to, from, n); }}"
GUARD = "if (i >= n) return 0;"
CASES = [
    (READ, GUARD, "", "check-removed"),
    (READ, GUARD, "if (i > n) return 0;", "check-removed"),
    (READ, "if (i + 2 > n) return 0;", "if (i + 1 > n) return 0;", "check-removed"),
    (READ, "if (i > n) return 0;", GUARD, None),
    (READ, GUARD, "if (!(n > i)) { return 0; }", None),
    (READ, GUARD, "i = sink(s);", None),
    (KIND, "if (b == NULL) return 0;", "", "check-removed"),
    (KIND, "if (b == NULL) return 0;", "if (!b) return -1;", None),
    (KIND, "if (b->parent == 4) return 0;", "", None),
    (SCAN, "p != end && ", "", "check-removed"),
    (COPY, "if (n > 8) n = 8;", "if (n > 9) n = 9;", "check-removed"),
    (COPY, "if (n > 800) return;", "if (n > 9000) return;", None),
    (COPY, "if (n <= 0) return;", "if (n < 0) return; if (n == 0) abort();", None),
    (DROP, "", '\n#include "made_by_the_build.h"\n', None),
    (COPY, "if (n > 8) n = 8;", "if (n > 7) n = 7;", None),
    (DROP, "free(b->text);", "", "cleanup-removed"),
    (DROP, "free(b->text); b->text = NULL;", "free(b->text);", "cleanup-removed"),
    (DROP, "", "free(b->text);", None),
    (DROP, "", "b->colour = 1;", "broken-build"),
]


def reviewed(project, before, after):
    project.git("init", "--initial-branch", "main")
    project.commit({path: BEFORE.format(text) for path, text in before.items()})
    project.commit({path: BEFORE.format(text) for path, text in after.items()})
    return fold.review_change(project.root, head="HEAD", processes=1)


def high(review):
    return {it.kind for it in review.reasons if it.level == "high"}


@pytest.mark.parametrize(("function", "old", "new", "kind"), CASES)
def test_a_lost_safeguard_is_a_reason(project, function, old, new, kind):
    review = reviewed(project, {"a.c": function.format(old)}, {"a.c": function.format(new)})
    assert high(review) - {"security-finding"} == {kind} - {None}


def test_a_check_that_moves_into_a_helper_is_not_lost(project):
    helper = "static int is_out(int i, int n) { if (i >= n) return 1; return 0; }\n"
    moved = helper + READ.format("if (is_out(i, n)) return 0;")
    assert high(reviewed(project, {"a.c": READ.format(GUARD)}, {"a.c": moved})) == set()


def test_a_finding_that_moves_is_neither_new_nor_resolved(project):
    faulty = "int {}(void) {{\n    char *p = malloc(2);\n    free(p);\n    return sink(p);\n}}"
    before = {"a.c": faulty.format("first"), "b.c": ""}
    review = reviewed(project, before, {"a.c": "", "b.c": faulty.format("renamed")})
    assert [it.detector for it in review.findings + review.resolved] == ["missing-test"]


def test_a_finding_in_a_test_is_shown_and_is_not_high(project):
    faulty = "int f(void) { char *p = malloc(2); free(p); return sink(p); }"
    test = '#include "../a.h"\n'
    project.git("init", "--initial-branch", "main")
    project.commit({"a.h": "#include <stdlib.h>\n", "tests/a.c": test})
    project.commit({"a.h": "#include <stdlib.h>\nint sink(char *);\n", "tests/a.c": test + faulty})
    review = fold.review_change(project.root, head="HEAD", processes=1)
    assert "test-finding" in {it.kind for it in review.reasons}
    assert review.level == "medium"


def test_a_differing_input_is_told_by_its_fields(project):
    function = "int f(struct box *a, struct box *b) {{ return a->kind == 77 && b->parent == {}; }}"
    review = reviewed(project, {"a.c": function.format(510)}, {"a.c": function.format(511)})
    text = fold.render_review(review)
    assert "`a->kind = 77, " in text
    assert ", b->parent = 51" in text


def test_untouched_files_that_were_degraded_get_one_line(project):
    broken = {f"old{n}.c": "int f(void) { return missing.x; }" for n in range(3)}
    review = reviewed(project, {"a.c": "int a;", **broken}, {"a.c": "int a = 1;"})
    [line] = [it for it in fold.render_review(review).splitlines() if "old" in it and ".c" in it]
    assert "3 untouched files" in line


def test_a_template_that_stops_escaping_is_a_finding(project):
    project.git("init", "--initial-branch", "main")
    view = "from django.shortcuts import render\ndef f(request): render(request, 'a.html', {})\n"
    project.commit({"views.py": view, "templates/a.html": "{{ request.GET.q }}"})
    project.commit({"templates/a.html": "{{ request.GET.q|safe }}"})
    review = fold.review_change(project.root, head="HEAD", processes=1)
    assert [it.detector for it in review.findings] == ["unsafe-html"]


@pytest.mark.parametrize("after", ["return sink(p);", "return 0;"])
def test_a_function_that_is_cut_short_has_no_new_or_resolved_findings(project, monkeypatch, after):
    def cut_short(run, lane):
        run.coverage.cut_short.append(Gap("a.c", "it needs too many solver queries", "f"))
        return scan(run, lane)

    scan = native._scan
    monkeypatch.setattr(native, "_scan", cut_short)
    text = "int f(void) {{\n    char *p = malloc(2);\n    free(p);\n    {}\n}}\n"
    before = {"a.c": text.format("return sink(p);")}
    review = reviewed(project, before, {"a.c": text.format(after) + "int g(void) { return 1; }\n"})
    assert "uaf" not in [it.detector for it in review.findings + review.resolved]
