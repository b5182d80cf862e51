"""One cause gives one finding, the worst come first, and each site keeps its own identity."""

import json

import pytest
from conftest import BUG

PER = "int per(int a, int b) { return a / b; }\n"
WRAPPER = "#include <stdlib.h>\nint *make(void) { return calloc(1, sizeof(int)); }\n"
UNCHECKED = "int *u%d(void) { int *p = MAKE; *p = 1; return p; }\n"
CHECKED = "int *c%d(void) { int *p = MAKE; if (p) *p = 1; return p; }\n"
STORED = "void c%d(struct box *b) { b->p = MAKE; if (!b->p) abort(); *b->p = 1; }\n"
LIBRARY = "void start(int *state) { *state = 0; }\n"
USER = """#include <stdlib.h>
void start(int *state);
void check(void) {
    int *state = malloc(sizeof *state);
    start(state);%s
    free(state);
}
"""


def callers(*numbers):
    return PER + "".join(f"int f{it}(void) {{ return per(1, 0); }}\n" for it in numbers)


def allocating(unchecked, checked, make="malloc(4)", check=CHECKED):
    texts = [UNCHECKED % it for it in range(unchecked)] + [check % it for it in range(checked)]
    return WRAPPER + "struct box { int *p; };\n" + "".join(texts).replace("MAKE", make)


def severities(project, *arguments):
    return [(it["severity"], len(it["related"])) for it in project.scan(*arguments)["findings"]]


def record(project, action="create"):
    project.write("f.json", json.dumps(project.scan()))
    return project.run("baseline", action, "f.json", "--output", "b.json").stdout


def test_the_callers_of_one_fault_are_one_finding(project):
    project.write("a.c", callers(1, 2, 3))
    (finding,) = project.scan()["findings"]
    assert [it["function"] for it in finding["related"]] == ["f2", "f3"]
    assert len({it["id"] for it in (finding, *finding["merged"])}) == 3
    assert "= also a.c:4:" in project.run("scan").stdout


def test_a_baseline_knows_each_caller(project):
    project.write("a.c", callers(1, 2, 3))
    assert "holds 3 findings" in record(project)
    project.write("a.c", callers(2, 3))
    assert project.places("--baseline", "b.json") == []
    project.write("a.c", callers(2, 3, 4))
    (new,) = project.scan("--baseline", "b.json")["findings"]
    assert (new["trace"][0]["function"], new["related"]) == ("f4", [])


def test_a_merged_finding_is_confirmed_by_its_own_id(project):
    project.write("a.c", callers(1, 2))
    report = project.scan()
    project.write("f.json", json.dumps(report))
    wanted = report["findings"][0]["merged"][0]["id"]
    result = project.run("confirm", "f.json", "--out-dir", "o", "--id", wanted, "--format", "json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert finding["merged"][0]["confirmation"]["state"] == "proved"


def test_secrets_are_masked_in_merged_findings(project):
    token = "ghp_" + "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
    guarded = f'int g(char *s) {{ return strcmp(s, "{token}") ? 0 : per(1, 0); }}\n'
    other = f'int h(char *s) {{ int z = s == "{token}"; return z ? 0 : per(1, 0); }}\n'
    project.write("a.c", "#include <string.h>\n" + callers(1) + guarded + other)
    report = project.scan("--detectors", "div-by-zero")
    assert len(report["findings"][0]["merged"]) == 2
    assert token not in json.dumps(report)


def test_a_wrapper_that_nobody_tests_is_one_finding(project):
    project.write("a.c", allocating(3, 0, "make()"))
    assert severities(project) == [("warning", 2)]


def test_each_exception_to_a_tested_wrapper_is_a_finding(project):
    project.write("a.c", allocating(2, 6, "make()"))
    assert severities(project) == [("warning", 0)] * 2


@pytest.mark.parametrize(
    ("unchecked", "checked", "check", "expected"),
    [
        (1, 0, CHECKED, [("warning", 0)]),
        (9, 0, CHECKED, [("warning", 0)] * 9),
        (10, 19, CHECKED, [("note", 9)]),
        (10, 20, CHECKED, [("warning", 0)] * 10),
        (10, 20, STORED, [("warning", 0)] * 10),
    ],
    ids=["lone", "few", "habit", "exceptions", "tested in a member"],
)
def test_allocations_are_judged_by_habit(project, unchecked, checked, check, expected):
    project.write("a.c", allocating(unchecked, checked, check=check))
    assert severities(project) == expected


def test_calls_of_a_wrapper_that_gives_up_count_as_checked(project):
    safe = "void *must(int n) { void *p = malloc(n); if (!p) abort(); return p; }\n"
    uses = "".join(f"void s{it}(int **out) {{ *out = must(4); }}\n" for it in range(20))
    project.write("a.c", allocating(10, 0) + safe + uses)
    assert severities(project) == [("warning", 0)] * 10


def test_the_habit_of_tests_is_not_the_products(project):
    project.write(
        "src/a.c", "#include <stdlib.h>\n" + (UNCHECKED % 99).replace("MAKE", "malloc(4)")
    )
    project.write("tests/b.c", allocating(10, 0))
    assert severities(project) == [("warning", 0), ("note", 9)]


def test_a_configured_severity_outweighs_the_habit(project):
    project.write("a.c", allocating(10, 0))
    project.write("fold.toml", '[detectors.unchecked-alloc]\nseverity = "error"\n')
    assert severities(project) == [("error", 0)] * 10


def test_a_test_answers_for_its_own_allocation(project):
    project.write("src/loop.c", LIBRARY)
    project.write("tests/check.c", USER % "")
    (finding,) = project.scan()["findings"]
    assert (finding["location"]["path"], finding["location"]["line"]) == ("tests/check.c", 5)
    assert finding["evidence"]["fault"]["path"] == "src/loop.c"
    record(project)
    assert project.places("--baseline", "b.json") == []
    project.write("tests/check.c", USER % " // fold: ignore[unchecked-alloc]")
    assert project.places() == []


@pytest.mark.parametrize("format", ["text", "gcc", "json", "sarif", "gitlab", "markdown"])
def test_the_worst_come_first_and_the_product_before_its_tests(project, format):
    inner = project.folder("tests/project")  # where a project lies says nothing of its parts
    inner.write("a_leak.c", "#include <stdlib.h>\nvoid f(void) { malloc(1); }\n")
    inner.write("examples/shown.c", BUG.replace("divide", "shown"))
    inner.write("src/shipped.c", BUG)
    text = project.run("scan", "tests/project", "--format", format).stdout
    names = ["shipped.c", "shown.c", "a_leak.c"]
    assert sorted(names, key=text.index) == names


@pytest.mark.parametrize(
    ("start", "confidence", "state"),
    [("", "proved", "proved"), ("#error unknown platform\n", "heuristic", "unsupported")],
)
def test_nothing_is_proved_in_a_unit_with_errors(project, start, confidence, state):
    project.write("a.c", start + BUG + "int g(int n) { return n > 0 && n < 0 ? 1 : 2; }\n")
    report = project.scan("--detectors", "div-by-zero,always-condition")
    assert [it["confidence"] for it in report["findings"]] == [confidence] * 2
    project.write("f.json", json.dumps(report))
    result = project.run("confirm", "f.json", "--out-dir", "o", "--format", "json")
    assert json.loads(result.stdout)["findings"][0]["confirmation"]["state"] == state


def test_a_folder_has_a_habit_of_its_own(project):
    project.write("core/a.c", allocating(1, 30))
    project.write("extra/b.c", allocating(10, 0).replace("*u", "*v").replace("make", "other"))
    findings = project.scan()["findings"]
    assert [(it["severity"], it["location"]["path"]) for it in findings] == [
        ("warning", "core/a.c"),
        ("note", "extra/b.c"),
    ]
    assert "`extra`" in findings[1]["message"]


def test_the_unchecked_allocations_of_one_function_are_one_finding(project):
    both = "void f(int **p, int **q) {\n*p = malloc(4); **p = 1;\n*q = malloc(4); **q = 1; }\n"
    project.write("a.c", allocating(0, 0) + both)
    assert severities(project) == [("warning", 1)]


@pytest.mark.parametrize(
    ("path", "leak"),
    [
        ("src/speedtest.c", "warning"),
        ("src/testzip.c", "note"),
        ("tests/a.c", "note"),
        ("contrib/a.c", "note"),
    ],
)
def test_code_that_is_not_shipped_keeps_only_what_its_runs_meet(project, path, leak):
    project.write("lib/loop.c", LIBRARY)
    project.write(
        path,
        "#include <stdlib.h>\nvoid lose(void) { malloc(1); }\n"
        "void twice(void *p) { free(p); free(p); }\n",
    )
    found = {it["detector"]: it["severity"] for it in project.scan()["findings"]}
    assert found == {"double-free": "error", "leak": leak}
    project.write("fold.toml", '[detectors.leak]\nseverity = "error"\n')
    assert severities(project) == [("error", 0)] * 2


def test_a_way_that_the_callers_may_rule_out_is_not_proved(project):
    callee = "int f(int *p, int a) { return a == 3 ? *p / 0 : 0; }\n"
    project.write("a.c", callee)
    assert severities(project, "--detectors", "div-by-zero") == [("error", 0)]
    project.write("a.c", callee + "int g(int *p) { return f(p, 1); }\n")
    assert severities(project, "--detectors", "div-by-zero") == [("warning", 0)]


@pytest.mark.parametrize(("count", "expected"), [(4, [("warning", 0)] * 4), (5, [("warning", 4)])])
def test_a_finding_that_repeats_in_a_file_is_one(project, count, expected):
    loose = "int f%d(const char *data, size_t size) { return size < 2 ? -1 : data[3]; }\n"
    project.write("a.c", "#include <stddef.h>\n" + "".join(loose % it for it in range(count)))
    assert severities(project) == expected


@pytest.mark.parametrize(("count", "expected"), [(2, [("warning", 0)] * 2), (3, [("warning", 2)])])
def test_findings_of_one_form_in_a_function_are_one(project, count, expected):
    lines = "".join(f'    printf("%d", n{it});\n' for it in range(count))
    project.write("a.c", "#include <stdio.h>\nvoid f(long n0, long n1, long n2) {\n" + lines + "}")
    assert severities(project) == expected


def test_a_test_that_is_scanned_alone_is_the_product(project):
    project.write("test.c", "#include <stdlib.h>\nvoid lose(void) { malloc(1); }\n")
    assert severities(project) == [("warning", 0)]


def test_a_null_that_only_other_callers_expect_is_not_proved(project):
    tested = "".join(
        f"int t{it}(void) {{ int *p = get(); return p ? *p : 0; }}\n" for it in range(6)
    )
    project.write("a.c", "int *get(void);\n" + tested + "int f(void) { return *get(); }\n")
    assert severities(project) == [("warning", 0)]


def test_a_proved_overrun_by_input_stays_an_error_in_an_example(project):
    project.write("lib/loop.c", LIBRARY)
    copy = 'void f(void) { char b[4], *s = getenv("A"); if (s) strcpy(b, s); }\n'
    project.write("examples/a.c", "#include <stdlib.h>\n#include <string.h>\n" + copy)
    assert severities(project) == [("error", 0)]
