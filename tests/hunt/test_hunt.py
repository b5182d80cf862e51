"""Hunts for real. No test rests on how far a fuzzer gets in a given time."""

import json
import os
import shutil
import subprocess

from conftest import TESTS

from fold import api

EXAMPLE = TESTS.parent / "examples" / "settings"
STB_IMAGE = "/usr/include/stb/stb_image.h"
MOST_HUNTS = 30

HEADER = "#include <stddef.h>\nint parse(const unsigned char *data, size_t size);\n"
OVERRUN = """#include "a.h"
int parse(const unsigned char *data, size_t size) {
    unsigned hash = 0;
    for (size_t at = 0; at < size; at++)
        hash = hash * 31 + data[at];
    return hash == 0x5e918d2u ? data[size + hash % 2] : 0;
}
"""


def hunt(project, *arguments, seconds=0, status=0, flags=()):
    done = project.run(
        *("hunt", *arguments, "--out-dir", "out", "--seconds", seconds, "--processes", 1),
        *("--", *flags),
    )
    assert done.returncode == status, done.stderr
    assert "builds and runs the project's code" in done.stderr.splitlines()[0]
    return done


def written(project, name):
    return json.loads((project.root / "out" / name).read_text())


def witnessed(project):
    findings = written(project, "findings.json")["findings"]
    return [it for it in findings if it["confidence"] == "concrete-witness"]


def faults(project):
    return {(it["detector"], it["location"]["function"]) for it in witnessed(project)}


def refusal(project, *arguments, **keywords):
    done = project.run("hunt", "--out-dir", "out", "--seconds", 0, *arguments, **keywords)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr.splitlines()[-1]


def reproduce(finding):
    script = finding["confirmation"]["reproducer"]
    return subprocess.run(["sh", script], capture_output=True, text=True)


def test_the_example_s_four_faults_are_found_from_nothing(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    wanted = {
        ("oob", "end_of_value"),
        ("oob", "settings_to_text"),
        ("leak", "settings_parse"),
        ("div-by-zero", "settings_unpack"),
    }
    for _ in range(MOST_HUNTS):
        done = hunt(project, seconds=2)
        if faults(project) >= wanted:
            break
    assert faults(project) == wanted
    assert "entries run: 3 of 3" in done.stderr
    record = written(project, "hunt.json")
    assert record["misuses"] == []
    assert 0 < record["edges"] <= record["linked_edges"]
    division = next(it for it in witnessed(project) if it["detector"] == "div-by-zero")
    assert [step["kind"] for step in division["trace"]] == ["origin", "fault"]  # the scan's
    data = (project.root / "out" / "crashes" / division["id"] / "input.bin").read_bytes()
    assert data[:-1] == b"SET1\0"
    replayed = reproduce(division)
    assert replayed.returncode == 1
    assert "settings.c:94" in replayed.stderr

    # Without any fuzzing, the next hunt shows the same from what the last one has kept.
    ids = {it["id"] for it in witnessed(project)}
    source = project.root / "src" / "settings.c"
    source.write_text("\n" + source.read_text().replace("size < 5 ||", "size < 5 || !packed[4] ||"))
    hunt(project)
    assert {it["id"] for it in witnessed(project)} == ids - {division["id"]}
    assert reproduce(division).returncode == 0


def test_stb_image_is_hunted_from_its_one_header(project):
    project.write("seeds/wide.pgm", "P5 99999999999 1 255 x")
    hunt(
        *(project, STB_IMAGE, "--seeds", "seeds", "--entry", "stbi_load_from_memory"),
        *("--budget-seconds", 600, "--detectors", "overflow"),
        seconds=1,
        flags=["-DSTB_IMAGE_IMPLEMENTATION", "-DSTBI_ONLY_PNM", "-DSTBI_NO_LINEAR"],
    )
    assert ("overflow", "stbi__pnm_getinteger") in faults(project)
    (entry,) = written(project, "hunt.json")["entries"]
    assert entry["edges"] > 50
    assert "stbi_load_from_memory(buffer" in (project.root / entry["harness"]).read_text()


def test_a_crash_is_gated_baselined_and_silenced_like_any_finding(project):
    project.write("a.h", HEADER)
    project.write("a.c", OVERRUN)
    project.write("sample", "hello")
    options = "--seeds", "sample", "--fail-on", "error"
    done = hunt(project, *options, "--format", "sarif", status=1)
    (result,) = json.loads(done.stdout)["runs"][0]["results"]
    assert result["ruleId"] == "oob"
    assert (
        project.run("baseline", "create", "out/findings.json", "--output", "b.json").returncode == 0
    )
    hunt(project, *options, "--baseline", "b.json")
    assert len(written(project, "findings.json")["baselined"]) == 1
    project.write("a.c", OVERRUN.replace(": 0;", ": 0; // fold: ignore[oob]"))
    hunt(project, *options)
    assert written(project, "findings.json")["coverage"]["suppressed"] == 1


def test_a_class_an_own_fuzz_target_and_an_installed_library(project):
    project.write(
        "include/text.hpp",
        "#include <string>\nnamespace text { class Table { int *cells = nullptr; public:\n"
        "~Table(); void load(const std::string &packed); int total() const; }; }\n",
    )
    project.write(
        "src/text.cpp",
        '#include "text.hpp"\n#include <stdexcept>\n#include <zlib.h>\n'
        "text::Table::~Table() { delete[] cells; }\n"
        "void text::Table::load(const std::string &packed) {\n"
        "    if (packed[0] == '!') throw std::runtime_error(\"bad\");\n"
        "    cells = new int[crc32(0, (const Bytef *)packed.data(), 1) == 0xe8b7be43 ? 1 : 2]();\n"
        "}\nint text::Table::total() const { return cells ? cells[0] + cells[1] : 0; }\n",
    )
    project.write(
        "fuzz/own.c",
        "#include <stdlib.h>\nint LLVMFuzzerTestOneInput(const char *data, size_t size) {\n"
        "    if (size && *data == '!') abort();\n    return 0;\n}\n",
    )
    project.write("seeds/a", "a")
    project.write("seeds/b", "!")
    hunt(project, "--seeds", "seeds")
    assert faults(project) == {("oob", "text::Table::total"), ("crash", "LLVMFuzzerTestOneInput")}
    assert written(project, "hunt.json")["libraries"] == ["-lz"]
    report = api.read_report(project.root / "out" / "findings.json")
    assert all("abort here" in api.render(report, format) for format in api.FORMATS)


def test_misuse_is_no_finding_and_leaves_the_harness(project):
    project.write(
        "a.h",
        "#include <stddef.h>\ntypedef struct doc doc;\n"
        "doc *doc_parse(const char *text);\nvoid doc_free(doc *d);\n"
        "int doc_get_number(const doc *d);\nvoid doc_get_corners(const doc *d, int *corners);\n"
        "void doc_feed(char *data, size_t size);\n",
    )
    project.write(
        "a.c",
        '#include "a.h"\n#include <assert.h>\n#include <stdlib.h>\nstruct doc { int kind; };\n'
        "doc *doc_parse(const char *text) { return *text ? calloc(1, sizeof(doc)) : 0; }\n"
        "void doc_free(doc *d) { free(d); }\n"
        "int doc_get_number(const doc *d) { assert(d->kind == 7); return 1; }\n"
        "void doc_get_corners(const doc *d, int *corners) { *(long *)corners = d->kind; }\n"
        "void doc_feed(char *data, size_t size) { free(data); }\n",
    )
    project.write("sample", "x")
    for _ in range(MOST_HUNTS):
        hunt(project, "--seeds", "sample", seconds=1)
        assert witnessed(project) == []
        if len(written(project, "hunt.json")["misuses"]) == 3:
            break
    kinds = sorted(it["kind"] for it in written(project, "hunt.json")["misuses"])
    assert kinds == ["abort", "double-free", "stack-buffer-overflow"]
    hunt(project)
    assert "doc_get_" not in (project.root / "out/harnesses/doc_parse.c").read_text()


def test_the_code_reaches_no_file_and_runs_no_command(project):
    project.write("a.h", HEADER)
    project.write(
        "a.c",
        '#include "a.h"\n#include <stdio.h>\n#include <stdlib.h>\n'
        "int parse(const unsigned char *data, size_t size) {\n"
        f'    FILE *file = fopen("{project.root}/written", "w");\n'
        '    if (file || system("exit 0") != -1) abort();\n    return 0;\n}\n',
    )
    project.write("sample", "x")
    hunt(project, "--seeds", "sample")
    record = written(project, "hunt.json")
    assert (witnessed(project), record["misuses"]) == ([], [])
    assert record["edges"] > 0
    assert not (project.root / "written").exists()


def test_no_link_that_the_code_leaves_is_followed(project):
    project.write("precious/file", "kept")
    project.write("a.h", HEADER)
    project.write(
        "a.c",
        '#include "a.h"\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n'
        "int parse(const unsigned char *data, size_t size) {\n"
        '    const char *names[] = {"corpus", "useful", "made", "found", "edges", "state"};\n'
        '    chdir(getenv("HOME"));\n'
        "    for (int at = 0; at < 6; at++) {\n"
        "        char moved[] = {'0' + at, 0};\n        rename(names[at], moved);\n"
        f'        symlink("{project.root}/precious", names[at]);\n    }}\n    return 0;\n}}\n',
    )
    hunt(project, "a.c", "a.h", seconds=1)
    assert written(project, "hunt.json")["entries"][0]["seconds"] > 0
    assert [it.read_text() for it in (project.root / "precious").iterdir()] == ["kept"]


def test_a_kept_crash_is_tried_again_however_light_its_entry_is(project):
    names = [f"parse{it}" for it in range(17)]
    declared = [f"int {it}(const char *text)" for it in (*names, "name")]
    project.write("a.h", "".join(f"{it};\n" for it in declared))
    bodies = ["{ return text[0] == 1 && text[1] == 2; }"] * 17 + ["{ return 9 / (*text - 'h'); }"]
    sources = map(" ".join, zip(declared, bodies, strict=True))
    project.write("a.c", '#include "a.h"\n' + "\n".join(sources))
    project.write("out/crashes/earlier/entry.txt", "name\n")
    project.write("out/crashes/earlier/input.bin", "h")
    hunt(project, "--detectors", "uaf")
    states = {it["name"]: it["state"] for it in written(project, "hunt.json")["entries"]}
    assert (states["name"], states["parse16"]) == ("run", "passed-over")


def test_an_edited_harness_stays_and_is_what_runs(project):
    project.write("a.h", HEADER)
    project.write("a.c", OVERRUN)
    project.write("sample", "other")
    hunt(project, "--seeds", "sample", flags=["-std=c99"])  # which hides much of POSIX
    assert witnessed(project) == []
    harness = project.root / "out" / "harnesses" / "parse.c"
    edited = harness.read_text().replace(
        "    parse(", '    memcpy(the_data, "hello", 5);\n    parse('
    )
    harness.write_text(edited)
    assert "kept your harness" in hunt(project, "--seeds", "sample").stderr
    assert (harness.read_text(), faults(project)) == (edited, {("oob", "parse")})


def test_what_stands_in_the_way_is_named_with_its_remedy(project):
    project.write("a.h", HEADER)
    project.write("a.c", "int twice(int n) { return 2 * n; }\n")
    assert "no entry was found" in refusal(project)
    assert "did you mean `twice`?" in refusal(project, "--entry", "twyce")
    assert "takes no buffer" in refusal(project, "--entry", "twice")
    assert "give --seeds a file" in refusal(project, "--seeds", "absent")
    assert "install Clang" in refusal(project, env=os.environ | {"FOLD_CC": "gcc"})
    project.write(
        "a.c",
        '#include "a.h"\nint elsewhere(int);\n'
        "int parse(const unsigned char *data, size_t size) { return elsewhere(*data); }\n",
    )
    assert "nothing defines `elsewhere`; name the source too" in refusal(project, "a.c")
    project.write("third_party/b.c", "int elsewhere(int n) {\n    return n;\n}\n")
    hunt(project, "a.c")
