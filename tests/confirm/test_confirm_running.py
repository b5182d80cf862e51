"""Builds and runs harnesses for real. `benchmarks/confirmation.py` measures all fixtures."""

import copy
import json
import os
import subprocess
import sys

import pytest

from fold.confirm.objects import Objects
from fold.confirm.sandbox import Sandbox, isolation_problem

FAULTS = r"""#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct text { const char *bytes; size_t length, at; };
int *allocates(void) { int *p = malloc(4); *p = 1; return p; }
static void skips(struct text *t) { while (t->bytes[t->at] == ' ' && t->at < t->length) t->at++; }
int loses(const char *name) {
    FILE *file = fopen(name, "r");
    if (!file || fgetc(file) == 'x')
        return -1;
    return fclose(file);
}
int unset(int wide) { int width; if (wide) width = 1; return width ? 2 : 3; }
int main(int argc, char **argv) {
    char command[200];
    system("touch RAN");
    snprintf(command, sizeof command, "ls '%s'", argv[argc - 1]);
    if (argc > 2)
        system(command);
}
"""
DIVISION = "int f(int key) { int zero = 0; return key == 4711 ? 1 / zero : 0; }\n"
HASHED = """static unsigned mix(unsigned x) {
    unsigned hash = 0;
    for (int i = 0; i < 40; i++)
        hash = hash * 3 ^ x;
    return hash;
}
int f(unsigned key) { int zero = 0; return key > 1 && mix(key) % 13 == 7 ? 1 / zero : 0; }
"""


def confirm(project, *options, edit=None, scan=("a.c",)):
    report = project.scan(*scan, "--processes", 1)
    if edit:
        edit(report["findings"])
    project.write("f.json", json.dumps(report))
    assert (
        project.run("fuzz", "prep", "f.json", "--out-dir", "out", "--processes", 1).returncode == 0
    )
    return run(project, *options)


def run(project, *options):
    done = project.run("fuzz", "run", "out", "--processes", 1, *options)
    assert done.returncode == 0, done.stderr
    assert "runs the project's code" in done.stderr
    return json.loads((project.root / "out" / "confirmation.results.json").read_text())["results"]


def reproduce(project, result):
    script = project.root / "out" / result["artifacts"][0]["path"]
    done = subprocess.run(["sh", script], capture_output=True, text=True)
    assert done.returncode != 0
    return done.stdout + done.stderr


def test_each_kind_of_input_leads_to_its_fault_and_no_command_runs(project):
    project.write("a.c", FAULTS.replace("RAN", str(project.root / "ran")))
    results = confirm(project, "--seconds", 60)
    findings = json.loads((project.root / "out" / "findings.json").read_text())["findings"]
    findings.sort(key=lambda f: f["location"]["line"])
    results = [next(it for it in results if it["finding_id"] == f["id"]) for f in findings]
    assert [(f["detector"], f["confidence"]) for f in findings] == [
        (detector, "concrete-witness")
        for detector in ("unchecked-alloc", "oob", "leak", "uninit", "taint-sink")
    ]
    assert results[0]["assumptions"] == ["allocations may fail"]
    assert "input reaches `system`" in reproduce(project, results[4])
    assert not (project.root / "ran").exists()


def test_a_private_method_with_a_function_of_another_unit(project):
    project.write("include/share.h", "namespace n { int share(int total, int parts); }\n")
    project.write("b.cpp", '#include "share.h"\nint n::share(int a, int b) { return a / b; }\n')
    project.write(
        "a.cpp",
        '#include "share.h"\nclass Box { int size; public: Box(int n) : size(n) {} private:\n'
        "int split(const bool &all) { return all ? n::share(size, PARTS) : 1; } };\n",
    )
    report = project.run(
        *("scan", "a.cpp", "b.cpp", "--format", "json", "--output", "f.json"),
        *("--", "-Iinclude", "-DPARTS=0"),
    )
    assert report.returncode == 0
    project.run("fuzz", "prep", "f.json", "--out-dir", "out")
    (result,) = run(project, "--seconds", 60)
    assert "b.cpp:2" in reproduce(project, result)


def test_a_harness_does_not_make_the_fault(project):
    project.write(
        "a.c",
        "struct n { int key; struct n *next; };\n"
        "static int late(struct n *p) { int key = p->key; return p ? key : 0; }\n"
        "int caller(void) { struct n one = {1}; return late(&one); }\n"
        "static int mode(int m) { int zero = 0; return m == 3 ? 1 / zero : 0; }\n"
        "int modes(void) { return mode(1) + mode(2); }\n"
        "int far(struct n *p) { return p->next->next->next->next->key; }\n"
        "int past(int *a) { return a[1100]; }\n"
        "int plain(int a, int b) { return a / b; }\n"
        "int getchar(void), table[10];\n"
        "int limited(struct n *p) { int i = getchar() & 99; return i < p->key ? table[i] : 0; }\n"
        "int setting; int configured(void) { return 1 / setting; }\n"
        "void fill(int *); int filled(void) { int v; fill(&v); return v; }\n",
    )

    def plant(findings):
        findings.sort(key=lambda f: f["location"]["line"])
        for name, line, detector in (
            ("past", 7, "oob"),
            ("filled", 12, "uninit"),
            ("configured", 11, "div-by-zero"),
            ("plain", 8, "div-by-zero"),
            ("far", 6, "null-deref"),
            ("limited", 10, "oob"),
        ):
            finding = copy.deepcopy(findings[0]) | {"id": name, "detector": detector, "trace": []}
            finding["location"] |= {"function": name, "line": line}
            findings.append(finding)

    results = confirm(project, "--seconds", 0.5, edit=plant)
    assert [r["state"] for r in results] == ["timeout"] * 4 + ["unsupported"] * 4
    assert results[0]["bounds"]["entry"] == "caller"
    assert all("only a caller" in result["reason"] for result in results[4:])
    assert [other["kind"] for other in results[3]["other_crashes"]] == ["missing-function"]


def test_another_crash_is_listed_apart_and_a_broken_harness_stops_nothing(project):
    project.write(
        "a.c",
        "#include <stdlib.h>\nint ready;\nvoid set(void) { ready = 1; }\n"
        "static void check(void) { if (!ready) abort(); }\n"
        "int g(void) { int zero = 0; return 2 / zero; }\n"
        "int f(void) { int zero = 0; check(); return 1 / zero; }\n",
    )
    report = project.scan("a.c")
    project.write("f.json", json.dumps(report))
    project.run("fuzz", "prep", "f.json", "--out-dir", "out")
    project.write(f"out/{report['findings'][0]['id']}/harness.c", "#error mistyped\n")
    broken, crashing = run(project, "--seconds", 0)
    assert (broken["state"], crashing["state"]) == ("unsupported", "timeout")
    assert "mistyped" in broken["reason"]
    assert [(other["kind"], other["line"]) for other in crashing["other_crashes"]] == [("abort", 4)]


def test_gcc_replays_the_seed(project, monkeypatch):
    monkeypatch.setenv("FOLD_CC", "gcc")
    project.write("a.c", DIVISION)
    (result,) = confirm(project)
    assert (result["state"], result["bounds"]["compiler"]) == ("concrete-witness", "gcc")
    assert "division by zero" in reproduce(project, result)


@pytest.mark.parametrize(("adapter", "work"), [("libfuzzer", "runs"), ("afl", "proposed")])
def test_a_fuzzer_finds_what_the_solver_cannot(project, adapter, work):
    project.write("a.c", HASHED)
    (result,) = confirm(project, "--adapter", adapter, "--seconds", 60)
    assert result["state"] == "concrete-witness", result["reason"]
    assert work in result["bounds"]
    assert run(project, "--seconds", 0) == [result]  # too short to find it again
    assert (project.root / "out" / result["artifacts"][0]["path"]).exists()


def test_triton_confirms_findings_in_a_binary(project):
    project.write(
        "a.c",
        "#include <stdio.h>\n#include <stdlib.h>\nint main(int argc, char **argv) {\n"
        "if (argc > 2) return system(argv[2]);\n"
        "return getchar() == 'D' ? 100 / (getchar() - 9) : 0; }\n",
    )
    subprocess.run(["gcc", "a.c", "-o", "program"], cwd=project.root, check=True)
    scan = ("program", "--detectors", "div-by-zero,taint-sink")
    results = confirm(project, "--adapter", "triton", "--seconds", 60, scan=scan)
    assert [result["state"] for result in results] == ["concrete-witness"] * 2
    assert sorted(reproduce(project, result).split(" at ")[0] for result in results) == [
        "division by zero",
        "injection",
    ]


def test_the_sandbox_limits_time_and_writing(tmp_path):
    (tmp_path / "scratch").mkdir()
    sandbox = Sandbox(tmp_path / "scratch")
    assert sandbox.run(["sleep", "60"], 0.2).timed_out
    sandbox.run(["touch", "inside", tmp_path / "outside"], 60)
    assert (tmp_path / "scratch" / "inside").exists()
    assert (tmp_path / "outside").exists() == bool(isolation_problem())
    loud = sandbox.run([sys.executable, "-c", "print('x' * 2_000_000, 'end')"], 60)
    assert len(loud.output) < 1_000_000
    assert loud.output.endswith("end\n")


def test_a_constructor_s_unit_is_linked_and_a_file_gets_its_signature(project):
    project.write("log.h", "struct Pool { Pool(); int size; };\nint read_log(Pool *pool);\n")
    project.write("pool.cpp", '#include "log.h"\nPool::Pool() : size(1) {}\n')
    project.write(
        "log.cpp",
        '#include "log.h"\n#include <stdio.h>\n#include <string.h>\n'
        'static const char signature[] = "# pool log\\n";\n'
        "int read_log(Pool *pool) {\n    char head[11];\n    int version, width;\n"
        "    if (fread(head, 11, 1, stdin) != 1 || memcmp(head, signature, 11)) return 0;\n"
        "    if (fread(&version, 4, 1, stdin) != 1 || version != 77777) return 0;\n"
        "    return fread(&width, 4, 1, stdin) == 1 ? pool->size / width : 0;\n}\n",
    )
    scan = "log.cpp", "pool.cpp", "--detectors", "div-by-zero"
    (result,) = confirm(project, "--seconds", 60, scan=scan)
    assert result["state"] == "concrete-witness"
    assert "flipped_seeds" not in result["bounds"]  # one of the first seeds is enough
    assert "log.cpp:10" in reproduce(project, result)


def test_a_function_that_nothing_defines_is_named(project):
    project.write(
        "a.c",
        "#include <zlib.h>\nint f(int key) {\n    int zero = 0;\n    zlibVersion();\n"
        "    return key / zero;\n}\n",
    )
    (result,) = confirm(project, "--seconds", 0)
    assert "runs ended at `zlibVersion`, which no scanned unit defines" in result["reason"]


def test_the_start_up_of_the_cxx_library_is_no_uninitialized_read(project):
    project.write(
        "a.cpp",
        '#include <map>\n#include <string>\nstd::map<std::string, int> m{{"a", 1}, {"b", 2}};\n'
        "int f(int wide) { int width; if (wide) width = 1; return width ? 2 : 3; }\n",
    )
    (result,) = confirm(project, "--seconds", 60, scan=("a.cpp",))
    assert (result["state"], result["other_crashes"]) == ("concrete-witness", [])


def test_an_object_is_compiled_again_only_when_what_it_read_has_changed(project):
    header = project.write("with space/n.h", "#define N 1\n")
    source = project.write("a.c", '#include "with space/n.h"\nint n = N;\n')
    (project.root / "scratch").mkdir()

    def make():
        objects = Objects(project.root / "out", Sandbox(project.root / "scratch"))
        return os.stat(objects.make(["cc", "-c", str(source), "-o", ""])).st_ino

    first = make()
    assert make() == first
    header.write_text("#define N 2\n")
    assert make() != first


@pytest.mark.parametrize("storage", ["", "_Thread_local "])
def test_sources_that_were_not_scanned_are_linked_when_a_run_needs_them(project, storage):
    project.write("lib/scale.c", storage + "int base = 2;\nint scale(int n) { return n * base; }\n")
    project.write("lib/start.c", "void start(void) {}\n")
    project.write(
        "a.c",
        f"extern {storage}int base; int scale(int); void start(void);\n"
        "__attribute__((constructor)) static void early(void) { start(); }\n"
        "__attribute__((destructor)) static void late(void) { start(); }\n"
        "int f(int key) { int zero = 0; return scale(key) == 4 * base ? 1 / zero : 0; }\n",
    )
    (result,) = confirm(project, "--seconds", 60)
    assert (result["state"], result["assumptions"]) == ("concrete-witness", [])
    assert "division by zero" in reproduce(project, result)


BUFFERS = """#include <stddef.h>
struct cursor { const char *at, *end; };
static int escape(struct cursor *c) {
    while (c->at < c->end && *c->at != '\\\\') c->at++;
    return c->at %s c->end ? *c->at : 0;
}
int parse(const char *text, size_t length) {
    struct cursor c = {text, text + length};
    return length > 2 && text[0] == '"' ? escape(&c) : 0;
}
int by_members(struct cursor *c) { return c->at %s c->end ? *c->at : 0; }
int by_end(const char *at, const char *end) { return at %s end ? *at : 0; }
"""


def test_a_buffer_ends_at_its_limit_and_no_sooner(project):
    project.write("a.c", BUFFERS % (("<=",) * 3))
    results = confirm(project, "--seconds", 60)
    assert [it["state"] for it in results] == ["concrete-witness"] * 3
    assert results[1]["bounds"]["replays"] == 1  # the model's distance is the length
    project.write("a.c", BUFFERS % (("< ",) * 3))
    for result in results:
        script = project.root / "out" / result["artifacts"][0]["path"]
        assert subprocess.run(["sh", script], capture_output=True).returncode == 0


def test_the_fuzzer_goes_on_past_a_crash_that_has_been_judged(project):
    rare = "\n    if (mix(key) % 997 != 7 && !ready) return *nowhere;\n    return 1 / zero; }\n"
    source = HASHED.partition(" return key")[0] + rare
    project.write(
        "a.c", f"int ready, *nowhere; void set(int *p) {{ ready = 1; nowhere = p; }}\n{source}"
    )
    (result,) = confirm(project, "--seconds", 60, scan=("a.c", "--detectors", "div-by-zero"))
    assert result["state"] == "concrete-witness"
    assert [other["kind"] for other in result["other_crashes"]] == ["null dereference"]


HOLDER = """#include <stdlib.h>
#include <string.h>
struct user { char *name; int id; };
void user_destroy(struct user *u) { free(u->name); free(u); }
void user_clear(struct user *u) { free(u->name); %s u->id = 0; }
void set_name(struct user *u, const char *name) { %s u->name = strdup(name); }
"""


def test_a_member_s_fault_shows_in_the_next_call_on_its_holder(project):
    project.write("a.c", HOLDER % ("", ""))
    results = confirm(project, "--seconds", 60, scan=("a.c", "--detectors", "leak,double-free"))
    assert sorted((it["state"], it["bounds"]["entry"], *it["assumptions"]) for it in results) == [
        ("concrete-witness", "set_name", "`set_name` is called twice"),
        ("concrete-witness", "user_clear", "`user_destroy` is called afterwards"),
    ]
    for result in results:
        reproduce(project, result)
    project.write("a.c", HOLDER % ("u->name = 0;", "free(u->name);"))
    for result in results:
        script = project.root / "out" / result["artifacts"][0]["path"]
        assert subprocess.run(["sh", script], capture_output=True).returncode == 0
