"""Scoring, on miniature corpora made here."""

import json

import pytest
from conftest import BUG

HALVES = (
    "#ifndef OMITGOOD\n{good}\n#endif\n#ifndef OMITBAD\n{bad}\n#endif\nvoid always(void) {{}}\n"
)
CORRECT = BUG.replace("= 0", "= 1")


def scores(project, *arguments):
    result = project.run("benchmark", *arguments, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_juliet_counts_hits_misses_and_false_alarms(project):
    project.write("testcasesupport/io.c", "")
    for name, bad, good in (
        ("hit_01", BUG, CORRECT),
        ("miss_01", CORRECT, CORRECT),
        ("noisy_01", BUG, BUG),
        ("wchar_t_01", BUG, BUG),
    ):
        project.write(f"testcases/CWE369_X/CWE369_X__{name}.c", HALVES.format(bad=bad, good=good))
    project.write("testcases/CWE369_X/CWE369_X__windows_01.c", "#include <windows.h>\n")
    tallies = scores(project, "juliet", ".")["tallies"]
    assert tallies["fold"]["CWE-369"] == {"cases": 3, "detected": 2, "false_alarms": 1}
    assert "missed: CWE369_X__miss_01" in project.run("benchmark", "juliet", ".").stdout


def test_pair_must_be_reported_near_its_line_and_be_gone_after_the_fix(project):
    tool = project.folder("tool")
    parent, no_fix, fix = (tool.commit({"a.c": source}) for source in (BUG, BUG + "\n", CORRECT))
    rows = [("repo", "fix", "parent", "files", "flags", "rule", "file", "function", "line")]
    for revision, line in ((fix, "3"), (no_fix, "3"), (fix, "30")):
        rows.append(("me/tool", revision, parent, "a.c", "", "div-by-zero", "a.c", "divide", line))
    project.write("pairs.tsv", "".join("\t".join(row) + "\n" for row in rows))
    verdicts = scores(project, "pairs", ".", "--manifest", "pairs.tsv", "--compare")["verdicts"]
    assert [v["detected"] for v in verdicts if v["tool"] == "fold"] == [True, False, False]
    assert "gcc" in {verdict["tool"] for verdict in verdicts}


def test_each_kind_of_mutant_is_planted_and_found(project):
    source = """#include <stdlib.h>
int slots[8];
int total(void) {
    int sum = 0;
    char *scratch = malloc(8);
    if (!scratch)
        return -1;
    scratch[0] = 0;
    for (int i = 0; i < 8; i++)
        sum ^= slots[i];
    free(scratch);
    return sum;
}
"""
    revision = project.folder("tool").commit({"a.c": source})
    project.write(
        "projects.tsv", f"repo\trevision\tfiles\tleave_out\tflags\nme/tool\t{revision}\t*.c\n"
    )
    verdicts = scores(project, "mutants", ".", "--manifest", "projects.tsv")["verdicts"]
    assert len({verdict["group"] for verdict in verdicts}) == 5
    assert all(verdict["detected"] for verdict in verdicts)


def test_speed_gives_ratios_to_each_peer_and_counts_what_it_could_not_compile(project):
    project.write("a.c", "int f(void) { return N; }\n")
    project.write("b.c", '#include "missing.h"\nint g(void) { return 1; }\n')
    result = project.run("benchmark", "speed", ".", "--format", "json", "--", "-DN=1")
    tools = json.loads(result.stdout)["tools"]
    assert {"fold", "clang", "clang -fsyntax-only", "gcc"} <= tools.keys()
    assert tools["fold"]["failed_units"] == tools["gcc"]["failed_units"] == 1
    ratio = tools["fold"]["cpu_seconds"] / tools["gcc"]["cpu_seconds"]
    assert tools["gcc"]["cpu_ratio"] == pytest.approx(ratio)
    assert "does not exist" in project.error("benchmark", "speed", "nowhere")
