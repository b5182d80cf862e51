"""Builds for other targets and with GCC are read as their compiler reads them, or say why not."""

import json
import subprocess

import pytest
from marked import ROOT, expected_in

import fold

pytestmark = pytest.mark.usefixtures("inside_project")
ARM = "arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb"


def scan(project, command, text, name="a.c", **options):
    project.write(name, text)
    project.write("compile_commands.json", json.dumps([{"file": name, "command": command}]))
    return fold.scan(processes=1, **options)


def assert_holds(project, command, condition, head="", name="a.c", **options):
    """The division is by zero exactly if the condition holds."""
    text = f"{head}\nint f(int n) {{ int zero = !({condition}); return n / zero; }}\n"
    report = scan(project, command, text, name, **options)
    assert (report.coverage.degraded, report.coverage.failed) == ([], [])
    assert [it.detector for it in report.findings] == ["div-by-zero"]
    return report


@pytest.mark.parametrize("script", sorted(ROOT.glob("setups/*.sh")), ids=lambda path: path.stem)
def test_a_setup_is_exact(project, script):
    subprocess.run(["sh", script, project.root], check=True)
    expected = [
        (path.relative_to(project.root).as_posix(), *it)
        for path in sorted(project.root.rglob("*.*"))
        for it in expected_in(path.read_text())
    ]
    report = fold.scan(processes=1)
    assert [(it.location.path, it.location.line, it.detector) for it in report.findings] == expected
    assert expected and report.coverage.gaps() == []


@pytest.mark.parametrize(
    ("command", "condition", "head"),
    [
        (ARM, "sizeof(enum e) == 1", "enum e { A };"),
        (f"{ARM} -fno-short-enums", "sizeof(enum e) == 4", "enum e { A };"),
        ("arm-linux-gnueabihf-gcc", "sizeof(enum e) == 4", "enum e { A };"),
        ("clang --target=arm-none-eabi", "sizeof(enum e) == 4", "#include <stdio.h>\nenum e {A};"),
        (ARM, "_Generic((uint32_t)0, unsigned long: 1, default: 0)", "#include <inttypes.h>"),
        (ARM, "sizeof __dmb() == 1", "char __dmb(void) { return 0; }"),
        (f"{ARM} -mbig-endian", "*(const char *)&one == 0", "static const int one = 1;"),
        (r"C:\\kit\\riscv-none-elf-gcc.exe -mabi=ilp32 -march=rv32i", "sizeof(long) == 4", ""),
        ("avr-gcc -mmcu=atmega328p", "sizeof(int) == 2 && __AVR_ATmega328P__", ""),
        ("my-own-gcc", "sizeof(long) == 8", ""),
        ("gcc --std c99", "__STDC_VERSION__ == 199901", ""),
        ("gcc -includeforced.h", "FORCED", ""),
        ("gcc --include=forced.h", "FORCED", ""),
        ("gcc -iprefix ./sdk/ -iwithprefixbefore inc", "SDK", "#include <sdk.h>"),
        ("gcc -fopenmp", "_OPENMP > 0 && sizeof omp_get_wtime() == 8", "#include <omp.h>"),
        ("/nowhere/gcc-15", "true && __GNUC__ == 15", "#include <stdio.h>"),
        ("/nowhere/gcc-15 -std=c11", "__STDC_VERSION__ == 201112", ""),
        ("/nowhere/gcc-14", "__STDC_VERSION__ == 201710", "typedef int bool;"),
    ],
)
def test_the_compilers_view_is_followed(project, command, condition, head):
    project.write("forced.h", "#define FORCED 1\n")
    project.write("sdk/inc/sdk.h", "#define SDK 1\n")
    assert_holds(project, command, condition, head)


@pytest.mark.parametrize("asks", [False, True], ids=["guessed", "asked"])
@pytest.mark.parametrize("compiler", ["cc", "g++", "arm-none-eabi-gcc", "arm-none-eabi-g++"])
def test_an_installed_gcc_has_its_version_and_its_headers(project, compiler, asks):
    version = subprocess.check_output([compiler, "-dumpversion"], text=True).split(".")[0].strip()
    names = ["cmath", "array"] if "++" in compiler else ["math.h", "stdlib.h", "wchar.h"]
    head = "#define _GNU_SOURCE 1\n" + "".join(f"#include <{name}>\n" for name in names)
    name = "a.cpp" if "++" in compiler else "a.c"
    assert_holds(project, compiler, f"__GNUC__ == {version}", head, name, query_driver=["*"] * asks)


def test_the_c_library_bears_the_version_of_a_recent_gcc(project):
    assert_holds(project, "/nowhere/g++-15", "__GNUC__ == 15", "#include <cmath>", "a.cpp")


def test_code_that_only_gcc_can_read_gives_way_to_its_alternative(project):
    head = "#if __GNUC__ > 8\n_Decimal32 money;\n#endif"
    assert_holds(project, "/nowhere/gcc-12", "__GNUC__ == 4", head)


def test_a_refused_flag_is_named_and_costs_no_other(project):
    command = "arm-none-eabi-gcc -mcpu=cortex-m99 -fsigned-char -std=c99"
    report = assert_holds(project, command, "(char)-1 < 0 && __STDC_VERSION__ == 199901")
    assert "Clang does not know -mcpu=cortex-m99," in report.coverage.hints[0]


@pytest.mark.parametrize(
    ("command", "said"),
    [("avr-gcc -mint8", "-mint8"), ("cc -mcpu=cortex-m4", "name the target")],
)
def test_a_refused_flag_that_changes_types_degrades_the_unit(project, command, said):
    (gap,) = scan(project, command, "int f(void) { return 1; }\n").coverage.degraded
    assert said in gap.reason


@pytest.mark.parametrize("command", ["tricore-elf-gcc", "sdcc"])
def test_an_unknown_target_is_not_taken_for_this_machine(project, command):
    with pytest.raises(fold.FoldError, match="Clang does not know the target"):
        scan(project, command, "int f(void) { return 1; }\n")
    assert_holds(project, command, "sizeof(long) == 4", compiler_flags=["--target=arm-none-eabi"])


def test_firmware_and_its_host_tools_each_keep_their_pointers(project):
    text = """void *malloc(__SIZE_TYPE__);
        struct pair { char *first, *second; };
        static void fill(struct pair *it) { it->first = 0; it->second = malloc(1); }
        void keep_ok(struct pair *it) { fill(it); }
        int first_bad(struct pair *it) { fill(it); return *it->first; }
    """
    commands = {"board/main.c": ARM, "tool/main.c": "cc"}
    for name in commands:
        project.write(name, text)
    entries = [{"file": name, "command": command} for name, command in commands.items()]
    project.write("compile_commands.json", json.dumps(entries))
    findings = fold.scan(processes=1).findings
    assert [(it.location.path, it.detector) for it in findings] == [
        (name, "null-deref") for name in commands
    ]
    assert findings[0].id != findings[1].id


def test_a_bare_target_never_reads_this_machines_library(project):
    report = scan(project, "xtensa-esp32-elf-gcc", "#include <stdio.h>\nint f(void) { return 1; }")
    assert [gap.reason for gap in report.coverage.degraded] == ["missing header stdio.h"]
    assert "--query-driver" in report.coverage.hints[0]


@pytest.mark.parametrize(
    ("directive", "place"),
    [
        ('#line 2 "a.y"', ("a.y", 2, 14)),
        ('# 2 "a.y"', ("a.y", 2, 14)),
        ('#line 2 "gone.y"', ("a.c", 2, 42)),
        ('#line 9 "a.y"', ("a.c", 2, 42)),
        ('#line 1 "/usr/include/stdio.h"', ("a.c", 2, 42)),
        ('#if 0\n#line 1 "a.y"\n#endif', ("a.c", 4, 42)),
    ],
)
def test_line_directives_lead_only_to_lines_of_the_project(project, directive, place):
    project.write("a.y", "%%\nhalf: { $$ = n / zero; }\n")
    text = f"{directive}\nint f(int n) {{ int zero = 0; int yyval = n / zero; return yyval; }}\n"
    for report in (scan(project, "cc", text), fold.scan()):  # the second from the cache
        (at,) = [it.location for it in report.findings]
        assert (at.path, at.line, at.column) == place
        assert ("generated as a.c:2" in fold.render(report)) == (at.path == "a.y")


def test_a_comment_that_the_generator_copies_suppresses_and_is_not_stale(project):
    line = "int f(int n) { int zero = 0; return n / zero; } // fold: ignore[div-by-zero]\n"
    project.write("a.y", line)
    coverage = scan(project, "cc", f'#line 1 "a.y"\n{line}').coverage
    assert (coverage.suppressed, coverage.stale_suppressions) == (1, [])


def test_a_finding_in_generated_code_can_be_confirmed(project):
    subprocess.run(["sh", ROOT / "setups/line-directives.sh", project.root], check=True)
    project.run("scan", "--format", "json", "--output", "found.json")
    assert "1 proved" in project.run("confirm", "found.json", "--out-dir", "out").stdout


def test_a_mark_of_a_system_header_does_not_end_the_marks_of_a_file(project):
    project.write("orig.y", "\n" * 50)
    marks = '# 1 "/usr/include/stdio.h" 1 3\nint y;\n# 40 "orig.y" 2\n'
    project.write("gen.c", f"int x;\n{marks}int f(void) {{\n int *p = 0;\n return *p; }}\n")
    assert project.places() == [("null-deref", "orig.y", 42)]
