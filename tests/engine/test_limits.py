"""Input far beyond real code costs only itself, within caps on time and memory."""

import shutil

import pytest
from conftest import BUG

CAPS = ("--unit-timeout-seconds", "120", "--unit-memory-mib", "1500", "--no-cache")
LONG = 50_000
EXCESSES = {
    "sum": (lambda: "int f(int x) { return x" + "+x" * LONG + "; }", "5,000 levels"),
    "brackets": (lambda: f"int f(int x) {{ return {'(' * LONG}x{')' * LONG}; }}", "nesting level"),
    "chain": (lambda: f"void f(int x) {{ {'if (x) { x++; } else ' * LONG}; }}", "5,000 `else if`"),
    "function": (lambda: f"void f(int x) {{ {'x = x + 1;' * LONG} }}", "250,000 syntax nodes"),
    "table": (lambda: f"char t[] = {{{'100,' * 25_000_000}}};", "32 MiB"),
    "cycle": (lambda: '#include "big.c"\n#include "big.c"\n', "nested too deeply"),
}


@pytest.mark.parametrize("kind", EXCESSES)
def test_an_excess_is_named_and_the_rest_is_scanned(project, kind):
    text, cause = EXCESSES[kind]
    big = project.write("big.c", text())
    project.write("a.c", BUG)
    report = project.scan("--detectors", "div-by-zero,complexity", *CAPS)
    big.unlink()
    (gap,) = report["coverage"]["failed"] + report["coverage"]["degraded"]
    assert (gap["path"], len(report["findings"])) == ("big.c", 1)
    assert cause in gap["reason"]


def test_a_long_table_keeps_its_size(project):
    project.write("a.c", f"const char t[] = {{{'0,' * 100_000}}};\n")
    user = "extern const char t[];\nint last(void) { return 1 / t[99999]; }\n"
    project.write("b.c", user + "int past(void) { return t[100000]; }\n")
    assert project.places(*CAPS) == [("oob", "b.c", 3)]


def test_loops_of_links_and_of_response_files_end(project):
    project.write("a.c", BUG)
    (project.root / "again").symlink_to(".")
    (project.root / "self.c").symlink_to("self.c")
    report = project.scan(*CAPS)
    assert len(report["findings"]) == 1
    assert [gap["path"] for gap in report["coverage"]["failed"]] == ["self.c"]
    assert "self.c" in project.error("scan", "self.c")
    project.write("flags", "@flags " * 20 + "-DA " * 100)
    project.write("compile_commands.json", '[{"file": "a.c", "command": "cc @flags"}]')
    assert "without end" in project.error("scan")


START = "int g(int);\nint f(int k, const char *c) { int r = 0, *p = 0; char ch;\n"
STATE = (
    "s{0}: ch = *c++; r += {0};\nif (ch == 'a') goto s{1};\nif (ch == 'b') goto s{2};\n"
    "if (ch == 'c') goto s{3};\n{4}return r;\n"
)


def lexer(count):
    fault = {count - 2: "if (ch == 'z') return *p;\n"}
    return "".join(
        STATE.format(n, (n + 1) % count, (7 * n + 3) % count, n // 2, fault.get(n, ""))
        for n in range(count)
    )


SHAPES = {
    "switch": "switch (k) {"
    + "".join(f"case {n}: r = g(k + {n}); break;\n" for n in range(6000))
    + "case -1: r = *p; }",
    "chain": "".join(f"if (k == {3 * n}) r = g({n}); else\n" for n in range(3000)) + "r = *p;",
    "lexer": lexer(300),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_generated_function_is_analysed_whole_in_little_memory(project, shape):
    project.write("a.c", f"{START}{SHAPES[shape]} return r; }}\n")
    report = project.scan("--unit-memory-mib", "500", "--no-cache")
    assert [it["detector"] for it in report["findings"]] == ["null-deref"]
    assert report["coverage"]["cut_short"] == []


def test_a_system_program_is_scanned_to_its_end(project):
    coverage = project.scan(shutil.which("sed"), "--detectors", "null-deref", *CAPS)["coverage"]
    assert coverage["functions"] > 100
    assert [gap for gap in coverage["cut_short"] if "did not finish" in gap["reason"]] == []


def test_a_function_with_too_many_sets_of_locks_is_counted(project):
    takes = "".join(f"if (k & {1 << it}) pthread_mutex_lock(&m[{it}]);" for it in range(8))
    project.write("a.c", f"#include <pthread.h>\nvoid f(pthread_mutex_t *m, int k) {{ {takes} }}")
    assert project.scan("--detectors", "lock")["coverage"]["limits"] == {"sets-of-locks": 1}
