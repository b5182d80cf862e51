"""Commands, exit codes and reports."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUG, DEMO, PROGRAMS, TESTS, WITH_FOLD

from fold.cli import scanning
from fold.cli.app import run_command
from fold.detectors.registry import all_detectors
from fold.model.options import ScanOptions


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scan", "nowhere.c"], "nowhere.c does not exist"),
        (["scan", "a.c", "--detectors", "nul-deref"], "did you mean `null-deref`"),
        (["scan", "a.c", "--scope", "everything"], "unknown scope"),
        (["scan", "a.c", "--format", "xml"], "xml"),
        (["scan", "a.c", "--output", "no/folder/out"], "cannot write"),
        (["scan", "a.c", "--output", "a.c"], "would be overwritten"),
        (["scan", "a.c", "--path-regex", "("], "not a regular expression"),
        (["scan", "a.c", "--exclude-regex", "a"], "leaves no file"),
        (["scan", "empty"], "no C or C++ files"),
        (["scan", "junk.c"], "nothing could be analysed"),
        (["explain", "leek"], "did you mean `leak`"),
        (["benchmark", "juliet", "empty"], "no Juliet checkout"),
        (["benchmark", "pairs", "empty"], "has no checkout of"),
    ],
)
def test_bad_input_gets_one_line(project, arguments, cause):
    project.write("a.c", BUG)
    project.write("junk.c", b"\x7fELF\0\0 not C")
    project.write("empty/README", "")
    assert cause in project.error(*arguments)


def test_unusable_libclang_is_named(project):
    project.write("a.c", BUG)
    result = project.run("scan", env={**os.environ, "FOLD_LIBCLANG": "missing.so"})
    assert result.returncode == 2
    assert "missing.so" in result.stderr


def test_demo_tells_each_story(project):
    text = project.run("scan", DEMO).stdout
    titles = [
        line.partition(":")[0] for line in text.splitlines() if line.startswith(("error", "warn"))
    ]
    assert [title[title.index("[") :] for title in titles] == [
        "[div-by-zero]",
        "[oob]",
        "[leak]",
        "[uaf]",
    ]
    assert "`argv` is untrusted input from the command line" in text
    assert "char *copy = malloc(strlen(name));" in text
    assert text.splitlines()[-1].endswith("in 11 functions of 3 units.")


def test_json_has_the_public_fields(project):
    report = project.scan(DEMO)
    assert report["schema_version"] == 1
    division, crossing = (
        report["findings"][0],
        [f["evidence"]["cross_tu"] for f in report["findings"]],
    )
    assert crossing == [True, False, False, True]
    assert (division["cwe"], division["backend"], division["lane"]) == (369, "source", "clang")
    assert (division["confidence"], division["severity"]) == ("proved", "error")
    assert division["evidence"]["ground"] == "untrusted-input"
    assert "0" in division["evidence"]["values"].values()
    assert division["trace"][-1]["line"] == division["location"]["line"]
    assert [Path(unit["path"]).name for unit in report["units"]] == ["file.c", "main.c", "store.c"]


def test_sarif_has_rules_flows_and_fingerprints(project):
    project.write("a b.c", BUG)
    run = json.loads(project.run("scan", "--format", "sarif").stdout)["runs"][0]
    (result,) = run["results"]
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == "div-by-zero"
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b.c"
    steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert [step["location"]["physicalLocation"]["region"]["startLine"] for step in steps] == [2, 3]
    assert result["partialFingerprints"] == {"foldId/v1": project.scan()["findings"][0]["id"]}


def test_ids_and_facts_survive_moves_reformatting_and_other_edits(project):
    def identity(*arguments):
        found = project.scan(*arguments)["findings"][-1]
        assert len(found["evidence"]["facts"]) == 2
        return found["id"], found["evidence"]["facts"]

    project.write("old/a.c", BUG)
    project.write("new/place/a.c", "\n\n" + BUG.replace("divide", "other") + " ".join(BUG.split()))
    assert identity("old") == identity("new")


def test_findings_do_not_depend_on_workers_order_or_hash_seed(project):
    files = sorted([*DEMO.glob("src/*.c"), *TESTS.glob("fixtures/across_units/*")])
    outputs = {
        project.run(
            "scan",
            *order,
            "--format",
            "json",
            "--processes",
            count,
            "--no-cache",
            env={**os.environ, "PYTHONHASHSEED": count},
        ).stdout
        for order, count in ((files, "1"), (files, "2"), (files[::-1], "3"))
    }
    assert len(outputs) == 1
    assert len(json.loads(outputs.pop())["findings"]) > 5


def test_gate_and_suppression(project):
    project.write("a.c", BUG)
    assert project.run("scan").returncode == 0
    assert project.run("scan", "--fail-on", "error").returncode == 1
    project.write(
        "a.c", BUG.replace("    return", "    // fold: ignore[leak] not this one\n    return")
    )
    assert project.run("scan", "--fail-on", "error").returncode == 1
    for comment in (
        "n / zero; // fold: ignore[div-by-zero] why",
        "\n/* fold: ignore[div-by-zero] */\nn / zero;",
    ):
        project.write("a.c", BUG.replace("n / zero;", comment))
        result = project.run("scan", "--fail-on", "note")
        assert result.returncode == 0
        assert "Suppressed by comments: 1 finding" in result.stdout


def test_a_reader_that_stops_early_does_not_open_the_gate(project):
    project.write("a.c", BUG)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "fold", "scan", "--fail-on", "error"]
    done = subprocess.run(command, cwd=project.root, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_latent_conditions_appear_only_on_request(project):
    project.write("a.c", "int ratio(int a, int b) { return a / b; }\n")
    assert project.places() == []
    (finding,) = project.scan("--include-latent")["findings"]
    assert finding["evidence"]["precondition"] == "b != 0"


def test_profile_names_phases_detectors_and_memory(project):
    project.scan(DEMO, "--profile", "profile.json")
    profile = json.loads((project.root / "profile.json").read_text())
    phases = {"parse", "lower", "call_graph.changed_units", "summaries", "solver", "report"}
    assert phases <= profile["phases"].keys()
    assert {"oob", "leak"} <= profile["detectors"].keys()
    assert profile["solver"]["queries"] > 0
    assert profile["peak_memory_mib"] > 10


def test_every_detector_explains_itself_and_its_limits(project):
    listing = project.run("explain").stdout
    for name, detector in all_detectors().items():
        assert name in listing
        assert "Not reported:" in detector.__doc__
    assert "free(node);" in project.run("explain", "uaf").stdout


def test_posix_fold_still_wraps_lines():
    result = subprocess.run(
        [PROGRAMS / "fold", "-w", "2"], input=b"abcd\n", capture_output=True, env=WITH_FOLD
    )
    assert result.stdout == b"ab\ncd\n"


def test_real_library_is_analysed_in_full(project):
    source = '#define STB_RECT_PACK_IMPLEMENTATION\n#include "stb_rect_pack.h"\n'
    project.write("pack.c", source)
    project.write("stb_rect_pack.h", Path("/usr/include/stb/stb_rect_pack.h").read_bytes())
    report = project.scan()
    coverage = report["coverage"]
    assert coverage["functions"] >= 8
    assert (report["findings"], coverage["cut_short"], coverage["imprecise_operations"]) == (
        [],
        [],
        0,
    )


def test_plain_flags_are_read_as_the_full_parser_reads_them(monkeypatch):
    seen = []
    monkeypatch.setattr(scanning, "run_scan", lambda flags, _: seen.append(flags))
    words = ["a.c", "--scope", "strict", "--scope=quality", "b.c", "--detectors", "oob,uaf"]
    words += ["--no-cache", "--max-tus", "3", "--clone-type=2", "--budget-seconds", "1.5"]
    words += ["--format", "json", "--output", "out.json", "--fail-on", "note", "--mode", "source"]
    run_command(["scan", *words], [])
    assert scanning.plain_flags(words) == {k: v for k, v in seen[0].items() if v}
    flags = {name.replace("_", "-") for name in seen[0]} - {"paths"}
    for name in {*flags, *(name.replace("_", "-") for name in ScanOptions.__struct_fields__)}:
        values = ([], ["2"], ["0.5"], ["note"], ["auto"], ["project"], ["proved"], ["json"])
        is_read = any(scanning.plain_flags([f"--{name}", *value]) for value in values)
        assert is_read == (name in flags), name


@pytest.mark.parametrize(
    "words",
    ["-h", "--max-tus 0", "--max_tus 1", "--no-cache=1", "--output", "--output= a", "--format x"],
)
def test_odd_flags_are_left_to_the_full_parser(words):
    assert scanning.plain_flags(words.split()) is None


def test_thresholds_reach_the_workers_and_a_group_stays_together(project):
    steps = [f"if (n > {n}) total += row[{n}] * {'n - ' * n}1;" for n in range(6)]
    for name, extra in (("a", ""), ("b", ""), ("c", "total <<= 1;")):
        body = " ".join(["int total = 0;", *steps, extra, "return total;"])
        project.write(f"{name}.c", f"int {name}(int *row, int n) {{ {body} }}\n")

    def groups(*flags):
        findings = project.scan("--detectors=clone,complexity", "--processes=2", *flags)["findings"]
        return [(found["detector"], len(found["related"]) + 1) for found in findings]

    assert groups() == [("clone", 3)]
    assert groups("--clone-type=2") == groups("--clone-min-score=0.999") == [("clone", 2)]
    assert groups("--min-body-stmts=20", "--complexity-threshold=8") == []
    assert groups("--min-body-stmts=20", "--complexity-threshold=7") == [("complexity", 1)] * 3
    assert project.run("scan", "--detectors=clone").stdout.count("= also ") == 2
    sarif = json.loads(project.run("scan", "--detectors=clone", "--format=sarif").stdout)
    assert [len(it["relatedLocations"]) for it in sarif["runs"][0]["results"]] == [2]
