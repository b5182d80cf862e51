"""Folders, databases and sources as people really have them."""

import json

import pytest
from conftest import BUG

import fold
from fold.engine.facts import call_graph

CONFIGURED = '#include "limit.h"\nint divide(int n) { return n / (LIMIT - BASE); }\n'
FOUND = [("div-by-zero", "src/a.c", 2)]


def write_database(project, *entries, where="build"):
    project.write("src/a.c", CONFIGURED)
    project.write("my headers/limit.h", "#define LIMIT 4\n")
    directory = str(project.root / where)
    text = json.dumps(
        [{"directory": directory, "file": "../src/a.c", **entry} for entry in entries]
    )
    project.write(f"{where}/compile_commands.json", text)


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "cc '-I../my headers' -DBASE=4 -c ../src/a.c -o a.o"},
        {"arguments": ["gcc", "-I", "../my headers", "-D", "BASE=4", "-c", "../src/a.c"]},
        {"command": "CCACHE_DIR=x ccache gcc @flags.rsp -c ../src/a.c", "directory": "."},
        {"command": "gcc @flags.rsp -fconserve-stack -mfentry-name=f -march=odd -MD -MF a.d"},
        {"command": "gcc @flags.rsp -include pch.h -Winvalid-pch -fplugin=./x.so -save-temps"},
    ],
)
def test_database_entry_is_understood_and_nothing_is_written(project, entry):
    write_database(project, entry)
    project.write("build/flags.rsp", '-I"../my headers"\r\n-DBASE=4\r\n')
    project.write("build/pch.h", "")
    project.write("build/pch.h.gch", b"gpch.014 from another compiler")
    before = sorted(project.root.rglob("*"))
    report = project.scan()
    assert [finding["location"]["line"] for finding in report["findings"]] == [2]
    assert report["coverage"]["degraded"] == []
    assert sorted(project.root.rglob("*")) == before


def test_duplicates_and_other_languages_are_passed_over(project):
    entry = {"command": "cc '-I../my headers' -DBASE=4"}
    write_database(project, entry, entry, {"file": "x.S", "command": "cc x.S"}, where="elsewhere")
    assert project.places("--compile-db", "elsewhere") == FOUND
    assert project.scan("elsewhere/compile_commands.json")["coverage"]["units"] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [("", "not valid JSON"), ("[]", "no list"), ("[{}]", "lacks 'file'"), ("[3]", "malformed")],
)
def test_broken_database_is_named(project, content, cause):
    project.write("a.c", BUG)
    project.write("compile_commands.json", content)
    assert cause in project.error("scan")


def test_tree_gives_include_folders_and_leaves_out_foreign_code(project):
    project.write("src/a.c", CONFIGURED)
    project.write("include/limit.h", "#include <deep/base.h>\n#define LIMIT 4\n")
    project.write(
        "third_party/lib/deep/base.h", "#define BASE 4\nstatic " + BUG.replace("divide", "theirs")
    )
    project.write("third_party/lib/b.c", BUG)
    project.write("third_party/lib/COPYING", "Theirs.\n")
    project.write("build/CMakeCache.txt", "")
    project.write("build/generated.c", BUG)
    assert project.places() == FOUND
    assert len(project.scan()["coverage"]["left_out"]) == 2


def test_headers_are_scanned_once_and_on_their_own(project):
    project.write("shared.h", "static inline " + BUG)
    assert project.places("shared.h") == [("div-by-zero", "shared.h", 3)]
    for name in ("a", "b"):
        project.write(
            f"{name}.c", f'#include "shared.h"\nint {name}(void) {{ return divide(1); }}\n'
        )
    assert project.places() == [("div-by-zero", "shared.h", 3)]
    assert project.places("--report-scope", "main-file") == []


def test_each_program_of_a_tree_uses_its_own_definition(project):
    for folder, value in (("one", 0), ("two", 1)):
        project.write(f"{folder}/value.c", f"int value(void) {{ return {value}; }}\n")
        project.write(
            f"{folder}/main.c", "int value(void);\nint main(void) { return 8 / value(); }\n"
        )
    assert project.places() == [("div-by-zero", "one/main.c", 2)]


def test_a_type_that_a_missing_header_would_give_is_no_fault_in_a_format(project):
    calls = 'printf("%s", lost_text());\nprintf("%s", 3L);'
    project.write("a.c", f'#include <stdio.h>\n#include "lost.h"\nvoid f(void) {{\n{calls} }}\n')
    assert [finding["location"]["line"] for finding in project.scan()["findings"]] == [5]


def test_missing_header_degrades_the_unit_and_spares_clean_functions(project):
    broken = "int broken(void) { int *p = 0; lost_t x = set(&p); return *p; }\n"
    project.write("a.c", f'#include "lost.h"\n{broken}{BUG}')
    report = project.scan()
    assert [finding["location"]["function"] for finding in report["findings"]] == ["divide"]
    assert report["coverage"]["degraded"][0]["reason"] == "missing header lost.h"
    assert report["coverage"]["functions_skipped"] == 1


def test_missing_libc_gives_one_hint(project):
    for name in ("a.c", "b.c"):
        project.write(name, "#include <stdio.h>\n#include <stdlib.h>\nstatic " + BUG)
    assert project.run("scan", "--", "-nostdinc").stdout.count("libc6-dev") == 1


@pytest.mark.parametrize(
    ("prefix", "column"),
    [
        (b"", 30),
        (b"\xef\xbb\xbf", 30),
        (b"\t", 31),
        ("/* é */".encode("latin-1"), 37),
        ("/* é€ */".encode(), 38),
    ],
)
def test_columns_count_characters(project, prefix, column):
    project.write("dé jà/vu é.c", prefix + b"int divide(int zero){ return 1 / (zero - zero); }\r\n")
    place = project.scan()["findings"][0]["location"]
    assert (place["path"], place["line"], place["column"]) == ("dé jà/vu é.c", 1, column)


def test_widths_follow_the_target(project):
    project.write("a.c", "long bit(void) { int n = 40; return 1L << n; }\n")
    assert project.places("--", "--target=x86_64-linux-gnu") == []
    assert project.places("--", "--target=i386-linux-gnu") == [("bad-shift", "a.c", 1)]


def test_asserts_are_assumptions_under_ndebug(project):
    source = "int f(int on) { int v = 1, *p = on ? &v : 0; assert(on); return *p; }\n"
    project.write("a.c", "#include <assert.h>\n" + source)
    project.write("b.c", source.replace("assert(on);", "").replace("f(", "g("))
    assert project.places("--", "-DNDEBUG") == [("null-deref", "b.c", 1)]


def test_source_that_the_database_lacks_is_listed(project):
    write_database(project, {"command": "cc '-I../my headers' -DBASE=4"})
    project.write("src/new.c", BUG)
    assert [gap["path"] for gap in project.scan()["coverage"]["left_out"]] == ["src/new.c"]


def test_unknown_standard_is_named(project):
    project.write("a.c", BUG)
    assert "-std=c99x" in project.scan("--", "-std=c99x")["coverage"]["degraded"][0]["reason"]


def test_another_systems_headers_hide_none_of_this_ones(project):
    project.write("compat/win/include/dirent.h", "#include <windows.h>\n")
    project.write("compat/win/include/quirks.h", "")
    includes = "#include <dirent.h>\n#ifdef _WIN32\n#include <quirks.h>\n#endif\n"
    project.write("a.c", includes + BUG)
    assert project.scan()["coverage"]["degraded"] == []


def test_a_function_that_is_skipped_may_write_a_global(project):
    project.write("a.c", "static int *p;\nint get(void) { return *p; }\nvoid set(void) { p = no; }")
    assert project.places() == []
    project.write("a.c", "static int *p;\nint get(void) { return *p; }\nvoid set(void) {}")
    assert project.places() == [("null-deref", "a.c", 2)]


def test_signed_overflow_is_no_fault_where_the_build_defines_it(project):
    project.write("a.c", "#include <stdio.h>\nint f(void) { return getchar() * 100000000; }\n")
    assert project.places() == [("overflow", "a.c", 2)]
    project.write("compile_commands.json", '[{"file": "a.c", "command": "cc -fwrapv"}]')
    assert project.places() == []


def test_finding_what_never_returns_looks_at_a_large_caller_only_a_few_times(project, monkeypatch):
    count, looks, blockers = 40, [], call_graph._blockers
    callees = "".join(f"void step{n}(void) {{}}\nvoid zap{n}(void) {{}}\n" for n in range(count))
    cases = "".join(f"case {n}: step{n}(); zap{n}(); break;\n" for n in range(count))
    loop = f"int zz(int *op) {{ for (;;) switch (*op++) {{ {cases} }} }}\n"
    monkeypatch.setattr(call_graph, "_blockers", lambda *given: looks.append(1) or blockers(*given))
    fold.scan(project.write("a.c", callees + loop), processes=1)
    assert 0 < len(looks) < 5


def test_a_header_in_a_virtual_environment_does_not_hide_the_systems(project):
    project.write(".venv/pyvenv.cfg", "")
    project.write(".venv/lib/tool/zlib.h", "#error this one is the tool's own\n")
    project.write("a.c", "#include <zlib.h>\nint f(void) { return Z_OK; }\n")
    assert project.scan()["coverage"]["degraded"] == []
