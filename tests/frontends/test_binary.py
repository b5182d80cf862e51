"""Scans of compiled programs, from the outside."""

import json
import os
import random
import re
import subprocess
import sys

import pytest
from binary_builds import (
    BUILDS,
    CLANG,
    NOTES,
    SOURCES,
    addresses,
    compile_program,
    cross_compile,
    findings,
    score,
    score_build,
)
from conftest import DEMO
from marked import expected_in

import fold
from fold.frontends.binary.architectures import architecture_of
from fold.frontends.binary.debug_info import read_debug_info
from fold.frontends.binary.extract import lift
from fold.frontends.binary.loader import load
from fold.model.profile import Profile

PORTABLE = SOURCES / "portable.c"
IMPORTS = ["malloc", "free", "getchar", "puts", "system", "getenv", "strcpy", "sprintf"]
# Without DWARF, padding hides an overrun by one byte. The engine cannot decide `size_area`, nor
# can it in the source, and Clang's optimizer removes the call in `null_argument`.
KNOWN_MISSES = {"stack_one_more", "size_area", "null_argument"}
DIVIDES = "#include <stdlib.h>\nint main(int n, char **v) {\n  return 9 / atoi(v[1]);\n}\n"


def faults(found):
    return [finding for finding in found if finding.detector not in NOTES]


def missing(binary):
    return {f.evidence.values["mitigation"] for f in findings(binary, detectors=["hardening"])}


@pytest.fixture
def program(project):
    return compile_program(project.root / "program", project.write("main.c", DIVIDES), "-g")


@pytest.mark.parametrize(("compiler", "level", "has_symbols"), BUILDS)
def test_faults_are_found_and_their_twins_are_not(tmp_path, compiler, level, has_symbols):
    result = score_build(tmp_path, compiler, level, has_symbols)
    assert result.faults >= 44
    assert set(result.missed) <= KNOWN_MISSES
    assert result.flagged == []


def test_faults_in_the_style_of_real_programs(tmp_path):
    result = score_build(tmp_path, "gcc", "-O2", False, SOURCES / "programs.c")
    assert set(result.missed) <= {"missing", "hello"}  # the source lane misses them too
    assert (result.faults, result.flagged) == (23, [])


@pytest.mark.parametrize(("compiler", "level", "has_symbols"), BUILDS)
def test_code_that_only_looks_faulty_is_quiet(tmp_path, compiler, level, has_symbols):
    binary = compile_program(
        tmp_path / "a", SOURCES / "quiet.c", level, "-g" if has_symbols else "-s", compiler=compiler
    )
    assert [(f.location, f.message) for f in findings(binary) if f.detector != "hardening"] == []


@pytest.mark.parametrize(
    "target",
    [
        "aarch64-linux-gnu",
        "i686-linux-gnu",
        "armv7-linux-gnueabihf",
        "thumbv7-linux-gnueabihf",
        "riscv64-linux-gnu",
        "riscv32-linux-gnu",
        "mipsel-linux-gnu",
    ],
)
def test_each_processor(tmp_path, target):
    binary = cross_compile(tmp_path / "a.so", target, PORTABLE, "-O2", "-fno-builtin")
    assert score(binary, PORTABLE, {}) == (7, [], [])


@pytest.mark.parametrize(
    ("machine", "target", "level"),
    [("i386:x86-64", "x86_64", "-O2"), ("i386", "i686", "-O0"), ("arm64", "aarch64", "-O2")],
)
def test_pe(tmp_path, machine, target, level):
    (tmp_path / "c.def").write_text("\n".join(["LIBRARY msvcrt.dll", "EXPORTS", *IMPORTS]))
    subprocess.run(
        ["llvm-dlltool-19", "-m", machine, "-d", "c.def", "-l", "c.lib"], cwd=tmp_path, check=True
    )
    flags = f"--target={target}-windows-msvc", "-fuse-ld=lld", "-nostdlib", "-fno-builtin", level
    linking = tmp_path / "c.lib", "-Wl,/entry:main,/nxcompat:no,/safeseh:no", "-gdwarf"
    binary = compile_program(tmp_path / "a.exe", PORTABLE, *flags, *linking, compiler=CLANG)
    assert score(binary, PORTABLE, {}) == (7, [], [])
    assert missing(binary) == {"dep", "stack-protector", "control-flow-guard"}
    assert findings(binary, detectors=["div-by-zero"])[0].location.line == 19


@pytest.mark.parametrize(("target", "level"), [("x86_64", "-O0"), ("arm64", "-O2")])
def test_mach_o(tmp_path, target, level):
    flags = f"--target={target}-apple-macos13", "-fno-builtin", "-fstack-protector-all", level
    unit = compile_program(tmp_path / "a.o", "-c", "-g", PORTABLE, *flags, compiler=CLANG)
    linking = "-fuse-ld=lld", "-nostdlib", "-Wl,-undefined,dynamic_lookup"
    binary = compile_program(tmp_path / "a", unit, *flags, *linking, compiler=CLANG)
    assert score(binary, PORTABLE, {}) == (7, [], [])
    assert missing(binary) == {"fortify"}
    subprocess.run(["dsymutil-19", binary], check=True)
    assert findings(binary, detectors=["div-by-zero"])[0].location.line == 19


@pytest.mark.parametrize(
    "flags",
    [
        "-O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong -Wl,-z,relro,-z,now",
        "-no-pie -fno-stack-protector -Wl,-z,execstack,-z,norelro",
        "-shared -fPIC -fstack-protector-all",
    ],
)
def test_hardening_agrees_with_checksec(tmp_path, flags):
    binary = compile_program(tmp_path / "a", SOURCES / "faults.c", *flags.split())
    for path in (binary, "/usr/bin/ls"):
        answer = subprocess.run(
            ["checksec", "--output=json", f"--file={path}"], capture_output=True
        )
        theirs = json.loads(answer.stdout)[str(path)]
        expected = {
            "nx": theirs["nx"] == "no",
            "pie": theirs["pie"] == "no",
            "relro": theirs["relro"] == "no",
            "full-relro": theirs["relro"] == "partial",
            "stack-protector": theirs["canary"] == "no",
            "fortify": theirs["fortify_source"] == "no",
        }
        assert missing(path) == {name for name, is_missing in expected.items() if is_missing}


def test_a_finding_says_where_it_is_with_and_without_symbols(project, program):
    main = addresses(program)["main"]
    subprocess.run(["strip", program, "-o", project.root / "stripped"], check=True)
    report = project.scan(
        "program", "stripped", "--detectors", "div-by-zero", "--profile", "p.json"
    )
    full, bare = report["findings"]
    assert (full["backend"], full["lane"]) == ("binary", "ghidra-pcode")
    assert (full["location"]["path"], full["location"]["line"]) == ("main.c", 3)
    address = full["location"]["address"]
    assert program.read_bytes()[address] == 0xF7  # idiv
    assert bare["location"] == {
        "path": "stripped",
        "line": 0,
        "column": 0,
        "function": "main",
        "address": address,
    }
    place = bare["evidence"]["binary"]
    assert (place["path"], place["function_address"], place["address"]) == (
        "stripped",
        main,
        address,
    )
    profile = json.loads((project.root / "p.json").read_text())["lanes"]["binary"]
    assert {"metadata", "heuristics", "pcode", "ir", "solver"} <= profile["phases"].keys()
    assert sum(profile["solver"].values())
    shown = project.run("scan", "stripped")
    assert (f"stripped at {address:#x} in main" in shown.stdout, shown.stderr) == (True, "")
    sarif = json.loads(project.run("scan", "stripped", "--format", "sarif").stdout)
    physical = sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert (physical["address"]["absoluteAddress"], physical["region"]["startLine"]) == (address, 1)


def test_a_scan_leaves_standard_error_empty(project, program):
    assert project.run("scan", "program", "--detectors", "hardening").stderr == ""


def test_an_id_survives_a_rebuild_that_moves_the_code(project, program):
    before = faults(findings(program))[0]
    project.write("main.c", "int other(int x) { return x * 3; }\n" + DIVIDES)
    compile_program(program, project.root / "main.c", "-g")
    after = faults(findings(program))[0]
    assert (after.id, after.location.address != before.location.address) == (before.id, True)


def test_dangerous_calls_are_notes_at_their_call_sites(tmp_path):
    binary = compile_program(
        tmp_path / "a.so", PORTABLE, "-shared", "-fPIC", "-fno-plt", "-fno-builtin"
    )
    found = findings(binary, detectors=["dangerous-call"])
    assert {f.severity for f in found} == {"note"}
    assert [(f.location.function, f.evidence.values["callee"]) for f in found] == [
        ("name_bad", "strcpy"),
        *((name, callee) for name in ("shell_bad", "shell_ok") for callee in ("sprintf", "system")),
    ]


def test_hybrid_links_the_lanes_and_keeps_them_apart(project, program):
    report = project.scan(".", "--mode", "hybrid", "--binary", "program", "--profile", "p.json")
    source, binary = (f for f in report["findings"] if f["detector"] == "div-by-zero")
    assert (source["lane"], binary["lane"], binary["backend"]) == (
        "clang",
        "ghidra-pcode",
        "hybrid",
    )
    assert source["evidence"]["agrees_with"] == [binary["id"]]
    assert binary["evidence"]["agrees_with"] == [source["id"]]
    assert source["evidence"]["binary"] is None
    lanes = json.loads((project.root / "p.json").read_text())["lanes"]
    assert "pcode" in lanes["binary"]["phases"] and "pcode" not in lanes["source"]["phases"]
    assert report["lanes"]["source"]["functions"] == 1
    assert "--binary" in project.error("scan", ".", "--mode", "hybrid")


def test_hybrid_links_an_optimized_build(tmp_path):
    sources = sorted(DEMO.glob("src/*.c"))
    binary = compile_program(tmp_path / "a", *sources, f"-I{DEMO / 'include'}", "-g", "-O2")
    report = fold.scan(DEMO, mode="hybrid", binary=[str(binary)], processes=1)
    linked = sorted(f.detector for f in report.findings if f.backend == "hybrid")
    assert linked == ["div-by-zero", "oob", "uaf"]


def test_a_file_that_takes_too_long_names_the_remedy():
    with pytest.raises(fold.FoldError, match="raise --unit-timeout-seconds"):
        fold.scan("/usr/bin/bash", processes=1, unit_timeout_seconds=0.01)


def test_a_folder_is_searched_for_binaries_only_on_request(project, program):
    assert list(fold.scan(project.root, processes=1).lanes) == ["source"]
    assert list(fold.scan(project.root, mode="binary", processes=1).lanes) == ["binary"]


def test_bad_files_are_named_and_the_others_still_finish(project, program):
    whole = program.read_bytes()
    noise = random.Random(1).randbytes(40_000)
    project.write("noise.c", f'__asm__(".text; .incbin \\"{project.write("noise", noise)}\\"");')
    compile_program(project.root / "packed", project.root / "noise.c", project.root / "main.c")
    compile_program(project.root / "unit.o", "-c", project.root / "main.c")
    bad = {
        "cut": (whole[:5000], "truncated"),
        "header": (whole[:20], "truncated"),
        "dos": (b"MZ" + bytes(200), "malformed"),
        "macho": (b"\xcf\xfa\xed\xfe" + noise[:300], "malformed"),
        "text": (b"hello", "not an ELF"),
        "foreign": (whole[:18] + b"\x02\x01" + whole[20:], "LOONGARCH, is not supported"),
        "packed": (None, "packed"),
        "many.a": (b"!<arch>\n" + bytes(80), "static library"),
        "unit.o": (None, "link it first"),
    }
    for name, (content, _) in bad.items():
        if content:
            project.write(name, content)
    report = fold.scan(binary=[str(project.root / name) for name in (*bad, "program")], processes=1)
    gaps = report.coverage.failed + report.coverage.degraded
    reasons = {os.path.basename(gap.path): gap.reason for gap in gaps}
    assert {
        name: word for name, (_, word) in bad.items() if word not in reasons.get(name, "")
    } == {}
    assert [finding.detector for finding in faults(report.findings)] == ["div-by-zero"]
    assert "cut: it is truncated" in project.error("scan", "cut")


def test_damaged_bytes_never_crash_a_scan(project, program):
    whole, chance = program.read_bytes(), random.Random(2)
    for number in range(24):
        damaged = bytearray(whole)
        for _ in range(30):
            damaged[chance.randrange(4, chance.choice((900, 5000, len(whole))))] = chance.randrange(
                256
            )
        project.write(f"damaged/{number}", bytes(damaged))
    options = {
        "mode": "binary",
        "processes": 1,
        "unit_timeout_seconds": 20,
        "unit_memory_mib": 1024,
    }
    coverage = fold.scan(project.root / "damaged", **options).coverage
    assert coverage.analyzed + len(coverage.failed) == 24
    assert [gap for gap in coverage.failed + coverage.cut_short if "internal" in gap.reason] == []


def test_missing_libraries_are_explained(project, program):
    hide = "import sys; sys.modules['pypcode'] = None; from fold.cli.main import main; main()"
    for command in ("scan", "gadgets"):
        done = subprocess.run(
            [sys.executable, "-c", hide, command, program], capture_output=True, text=True
        )
        assert (done.returncode, "'.[binary]'" in done.stderr) == (2, True)


def test_radare2_stands_in_where_code_cannot_be_lifted(project, monkeypatch):
    binary = cross_compile(project.root / "a.so", "powerpc64le-linux-gnu", PORTABLE, "-fno-builtin")
    script = f'#!/bin/sh\nexec "{sys.executable}" "{SOURCES / "radare2.py"}" "$@"\n'
    project.write("bin/radare2", script).chmod(0o755)
    monkeypatch.setenv("PATH", str(project.root / "bin"), prepend=os.pathsep)
    found = fold.scan(binary, detectors=["dangerous-call"], processes=1).findings
    assert {finding.lane for finding in found} == {"r2-heuristic"}
    assert ("shell_bad", "system") in [
        (f.location.function, f.evidence.values["callee"]) for f in found
    ]


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fstack-clash-protection"])
def test_leaks_unset_memory_and_alloca(tmp_path, flags):
    source, more = SOURCES / "resources.c", ("-shared", "-fPIC", "-fstack-protector-all")
    binary = compile_program(tmp_path / "a.so", source, *more, *flags.split())
    assert score(binary, source, {}) == (3, [], [])


@pytest.mark.parametrize("source", sorted(SOURCES.glob("*-*.c")), ids=lambda path: path.stem)
def test_optimized_case_is_exact(tmp_path, source):
    binary = compile_program(tmp_path / "a.so", source, "-O2", "-g", "-shared", "-fPIC")
    found = faults(findings(binary))
    assert [(it.location.line, it.detector) for it in found] == expected_in(source.read_text())
    assert not any("this condition" in step.message for it in found for step in it.trace)


def test_a_trace_shows_the_instructions_that_decide(project):
    source = project.write(
        "a.c", "int f(int a) {\n  int d = 0;\n  if (a == 7) d = a;\n  return 9 / d;\n}"
    )
    binary = compile_program(project.root / "a.so", source, "-shared")
    [finding] = faults(findings(binary))
    [step] = [it for it in finding.trace if it.kind == "branch"]
    assert re.fullmatch(r"assuming `cmp .*, 7; jne (0x\w+)` goes on at \1", step.message)


def test_a_failure_that_the_code_tests_for_is_only_a_suspect(project):
    text = "#include <stdlib.h>\nint report(void);\nint *f(void) {\n  int *p = malloc(4);\n"
    source = project.write(
        "a.c", text + "  if (!p && report()) return 0;\n  *p = 1;\n  return p;\n}"
    )
    binary = compile_program(project.root / "a.so", source, "-O0", "-shared")
    assert faults(findings(binary)) == []
    shown = faults(findings(binary, include_suspects=True))
    assert "tested-failure" in [it.evidence.suppressed_by for it in shown]


def test_a_separate_debug_file_gives_names_and_lines(project):
    text = "#include <stdlib.h>\nstatic int part(int n) {\n  return 9 / n;\n}\n"
    source = project.write("a.c", text + "int main(int n, char **v) { return part(atoi(v[1])); }")
    binary, debug = compile_program(project.root / "a", source, "-g"), project.root / "a.debug"
    subprocess.run(["objcopy", "--only-keep-debug", binary, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", binary], check=True)
    [finding] = faults(findings(binary))
    assert (finding.location.function, finding.location.line) == ("part", 3)
    compile_program(debug, project.write("b.c", "int main(void) {}"), "-g")
    assert faults(findings(binary))[0].location.line == 0


@pytest.mark.parametrize("compiler", ["gcc", CLANG])
def test_a_fault_in_inlined_code_has_the_name_of_its_own_function(project, compiler):
    text = "#include <stdio.h>\nstatic int part(int n) { return 9 / n; }\n"
    source = project.write("a.c", text + "int main(void) { return part(getchar()) + 1; }")
    binary = compile_program(project.root / "a", source, "-g", "-O2", compiler=compiler)
    assert [it.location.function for it in faults(findings(binary))] == ["part"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("compiler", ["gcc", CLANG])
def test_the_types_in_dwarf_give_limits_input_and_owners(tmp_path, compiler, level):
    source, flags = SOURCES / "typed.c", ("-g", "-shared", "-fPIC")
    binary = compile_program(tmp_path / "a.so", source, level, *flags, compiler=compiler)
    has_no_prototypes = (compiler, level) == (CLANG, "-O0")  # of what it imports
    assert score(binary, source, {}) == (5, ["reader"] * has_no_prototypes, [])


def test_an_unknown_way_through_stripped_code_is_only_a_suspect(project):
    steps = "".join(f"  if (step({number})) return p;\n" for number in range(5))
    text = "#include <stdlib.h>\nint step(int);\nint *f(void) {\n  int *p = malloc(8);\n"
    source = project.write(
        "a.c", f"{text}  if (!p) return 0;\n{steps}  p[-1] = 1;\n  return p;\n}}"
    )
    binary = compile_program(project.root / "a.so", source, "-O2", "-shared", "-fPIC")
    shown = faults(findings(binary, include_suspects=True))
    assert [it.evidence.suppressed_by for it in shown] == ["unknown-way"]


def nulls_without_dwarf(project, text):
    source = project.write("a.c", "#include <stdlib.h>\n#include <string.h>\n" + text)
    binary = compile_program(project.root / "a.so", source, "-O2", "-shared", "-fPIC")
    shown = findings(binary, include_suspects=True, detectors=["null-deref"])
    return {it.trace[0].function: it.evidence.suppressed_by for it in shown}


def test_an_import_that_the_compiler_never_goes_on_after_does_not_return(project):
    text = """
        _Noreturn void give_up(void);
        void complain(void), use(void *);
        void ok(void) { int *p = malloc(4); if (!p) give_up(); use(p); }
        void bad(int *p, int n) { if (n) { free(p); complain(); use(0); } free(p); }
    """
    source = project.write("a.c", "#include <stdlib.h>" + text)
    image = load(str(compile_program(project.root / "a.so", source, "-O2", "-shared", "-fPIC")))
    unit = lift(image, architecture_of(image), read_debug_info(image), Profile()).unit
    assert [it for it in ("give_up", "complain", "use") if unit.declarations[it].no_return] == [
        "give_up"
    ]


def test_a_search_in_a_text_of_the_program_is_only_a_suspect(project):
    text = """
        char *label(int);
        void own(int n) { *strchr(label(n), ':') = 0; }
        void given(char *line) { *strchr(line, ':') = 0; }
    """
    assert nulls_without_dwarf(project, text) == {"own": "known-text", "given": None}


def test_an_element_that_starts_as_zero_is_no_variable_of_its_own(project):
    text = """
        char *word(int);
        #define FILL char *all[5] = {0}; int i = n; all[i] = word(i)
        int ok(int n) { FILL; return i - 1 ? 0 : *all[1]; }
        int bad(int n) { FILL; return i - 2 ? 0 : *all[1]; }
    """
    binary = compile_program(project.root / "a.so", project.write("a.c", text), "-O0", "-shared")
    assert [it.location.function for it in faults(findings(binary))] == ["bad"]


def test_a_null_that_the_state_of_stripped_code_chooses_is_only_a_suspect(project):
    text = """
        int getchar(void), show(int), *pick(void);
        #define WORK show(1) + show(2) + show(3) + show(4)
        __attribute__((noipa)) static int first(int *p) { return show(*p) + 1; }
        int state(int *count) { int *p = *count ? pick() : 0; return WORK + first(p); }
        int input(void) { int *p = getchar() == 'y' ? pick() : 0; return WORK + first(p); }
    """
    assert nulls_without_dwarf(project, text) == {"state": "unknown-way", "input": None}


def test_lifted_code_is_cached_until_the_file_or_its_debug_file_changes(project):
    def scanned():
        report = fold.scan(binary, processes=1, cache_dir=str(project.root / "cache"))
        return report.coverage.units_from_cache, [
            it.location.line for it in faults(report.findings)
        ]

    text = "#include <stdlib.h>\nint main(int n, char **v) { return 9 / atoi(v[1]); }"
    binary = compile_program(project.root / "a", project.write("a.c", text), "-g")
    assert [scanned(), scanned()] == [(0, [2]), (1, [2])]
    compile_program(binary, project.write("a.c", "\n" + text), "-g")
    assert scanned() == (0, [3])
    debug = project.root / "a.debug"
    subprocess.run(["objcopy", "--only-keep-debug", binary, debug], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", binary], check=True)
    assert scanned() == (0, [3])
    debug.unlink()
    assert scanned() == (0, [0])


def test_a_result_survives_the_wiping_of_registers(project):
    text = "#include <stdlib.h>\nvoid *make(void) { int *p = malloc(8); if (p) *p = 1; return p; }"
    flags = "-O2", "-fzero-call-used-regs=all", "-shared", "-fPIC"
    binary = compile_program(project.root / "a.so", project.write("a.c", text), *flags)
    assert faults(findings(binary)) == []


def test_the_suspects_of_a_stack_buffer_are_listed(project):
    text = "int step(void);\nvoid use(char *);\nvoid f(void) {\n  char b[16];\n  int n = 0;\n"
    text += "  while (step()) n += step();\n  b[n] = 1;\n  use(b);\n}"
    flags = "-O2", "-g", "-shared", "-fPIC"
    binary = compile_program(project.root / "a.so", project.write("a.c", text), *flags)
    shown = faults(findings(binary, include_suspects=True))
    assert {(it.detector, bool(it.evidence.suppressed_by)) for it in shown} == {("oob", True)}
