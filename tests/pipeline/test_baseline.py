"""Baselines: what they survive, what they keep, and how they are read."""

import json
import os
from pathlib import Path

import pytest
from conftest import BUG, TESTS

import fold
from fold.cli.app import run
from fold.pipeline.results.baseline_file import configuration_fingerprint, read_baseline
from fold.system.writing import replace_file

OTHER = BUG.replace("divide", "share")
REASON = "Callers never get here; geprüft."
SUM = "int {}(int *v, int n) {{ int s = 0; for (int i = 0; i < n; i++) if (v[i]) s ^= v[i];\n"
TWIN = SUM + "s |= n; s ^= 7; s &= 255; return s; }}\n"

pytestmark = pytest.mark.usefixtures("inside_project")


def scan(*paths, **options):
    return fold.scan(*paths, processes=1, no_cache=True, **options)


def record(action, *paths, force=False, **options):
    Path("found.json").write_text(fold.render(scan(*paths, **options), "json"))
    assert not run(["baseline", action, "found.json", "--output=known.json", *["--force"] * force])
    return [(e.path, e.function, e.rationale) for e in read_baseline(Path("known.json")).findings]


def review():
    document = json.loads(Path("known.json").read_text())
    for entry in document["findings"]:
        entry |= {"disposition": "accepted-risk", "rationale": REASON}
    Path("known.json").write_text(json.dumps(document, indent=2, ensure_ascii=False))


def new_functions(*paths, baseline="known.json", **options):
    return [f.location.function for f in scan(*paths, baseline=baseline, **options).findings]


def test_gate_fails_only_on_what_the_baseline_lacks(project):
    project.write("a.c", BUG)
    record("create")
    gate = "scan", "--baseline", "known.json", "--fail-on", "warning"
    passing = project.run(*gate)
    assert (passing.returncode, "Known to the baseline: 1 finding." in passing.stdout) == (0, True)
    project.write("a.c", OTHER + BUG)
    failing = project.run(*gate)
    assert (failing.returncode, "share" in failing.stdout) == (1, True)
    assert "in divide" not in failing.stdout


def test_entries_follow_moved_lines_reformatting_and_renamed_files(project):
    project.write("a.c", "int f(int n) { int z = 0; return n / (z*n); }\n" + TWIN.format("one"))
    project.write("b.c", TWIN.format("two"))
    options = {"detectors": ["div-by-zero", "clone"]}
    assert len(record("create", **options)) == 2
    review()
    os.remove("a.c")
    reformatted = "\nint\nf (int n)\n{\n\tint z = 0;\n\treturn n /\n  ( z * n );\n}\n"
    project.write("src/z.c", TWIN.format("one") + reformatted)
    assert new_functions(**options) == []
    assert record("update", **options) == [("b.c", "two", REASON), ("src/z.c", "f", REASON)]


def test_a_copy_of_a_known_fault_is_new_but_a_moved_function_is_not(project):
    project.write("a/x.c", "static " + BUG + "int a(void) { return divide(1); }")
    project.write("b/x.c", "static " + BUG + "int b(void) { return divide(2); }")
    record("create", "a")
    assert new_functions("b") == new_functions() == ["divide"]
    project.write("a/x.c", "int a(void) { return 1; }")
    assert new_functions() == []


def test_update_only_adds_and_prune_only_removes(project):
    project.write("a.c", BUG)
    record("create")
    review()
    project.write("a.c", OTHER)
    assert record("update") == [("a.c", "divide", REASON), ("a.c", "share", "")]
    assert "no longer occur" in scan(baseline="known.json").coverage.hints[0]
    project.write("a.c", OTHER + BUG.replace("divide", "third"))
    assert record("prune", baseline="known.json") == [("a.c", "share", "")]


def test_a_narrower_or_broken_scan_loses_no_rationale(project):
    project.write("a.h", "static inline " + BUG)
    project.write("a.c", '#include "a.h"\nint a(void) { return divide(1); }')
    project.write("b.c", OTHER)
    record("create")
    review()
    whole = [("a.h", "divide", REASON), ("b.c", "share", REASON)]
    for _ in range(2):
        assert record("prune", "b.c") == whole
        assert record("prune", detectors=["leak"]) == whole
        assert record("prune", report_scope="main-file") == whole
    project.write("b.c", OTHER.replace("n /", "missing /"))
    assert record("prune") == whole
    with pytest.raises(fold.FoldError, match="1 reviewed finding that the report lacks"):
        record("create", "a.c")
    assert record("create", "a.c", force=True) == whole[:1]


def test_baseline_serves_from_another_folder_and_from_the_configuration(project, monkeypatch):
    project.write("src/a.c", BUG)
    record("create")
    project.write("fold.toml", '[scan]\nbaseline = "known.json"\n')
    project.write("src/b.c", OTHER)
    monkeypatch.chdir("src")
    Path("found.json").write_text(fold.render(scan(), "json"))
    assert [f.location.function for f in scan().findings] == ["share"]
    run(["baseline", "update", "found.json", "--output=../known.json"])
    assert read_baseline(Path("../known.json")).units == ["src/a.c", "src/b.c"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_baseline_reads_the_same_as_windows_saves_it(project, encoding):
    project.write("src/a.c", BUG)
    record("create")
    review()
    clean = read_baseline(Path("known.json"))
    text = Path("known.json").read_text().replace("\n", "\r\n").replace("src/", "src\\\\")
    assert read_baseline(project.write("saved.json", text.encode(encoding))) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"unreviewed"', '"fine"', r":5: `findings\[0\].disposition`: .*use accepted-risk"),
        ('"disposition"', '"dispositon"', ":5: .*did you mean `disposition`"),
        ("src/a", "src\\a", ":4 is not valid JSON: .*write `/`"),
        ("src/a", "src\\t", ":4: .*single backslash"),
        (": 1,", ": 3,", ":1: .*upgrade Fold"),
        ('"id": "1",', '"id": "1", "id": "2",', "`id` twice"),
        ('"path"', '<<<<<<< HEAD\n"path"', ":4 is not valid JSON"),
    ],
)
def test_a_faulty_baseline_gives_file_line_and_cause(project, old, new, message):
    text = """{"schema_version": 1,
        "findings": [{
            "id": "1", "detector": "leak",
            "path": "src/a.c",
            "disposition": "unreviewed"}]}"""
    with pytest.raises(fold.FoldError, match=f"known.json.*{message}"):
        read_baseline(project.write("known.json", text.replace(old, new)))


def test_first_release_of_the_format_still_opens_and_matches(project):
    stored = TESTS.parent / "benchmarks" / "cjson.dispositions.json"
    assert len(read_baseline(stored).findings) == 5
    project.write("renamed.c", BUG)
    assert configuration_fingerprint(scan()) == read_baseline(stored).configuration_fingerprint
    entry = {"id": "0", "detector": "div-by-zero", "path": "a.c", "function": "divide"}
    project.write("known.json", json.dumps({"schema_version": 1, "findings": [entry]}))
    assert new_functions() == []


def test_a_failed_write_leaves_the_old_file_whole(project, monkeypatch):
    path = project.write("known.json", "old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(fold.FoldError, match="No space left"):
        replace_file(path, "new")
    assert (path.read_text(), os.listdir(project.root)) == ("old", ["known.json"])
