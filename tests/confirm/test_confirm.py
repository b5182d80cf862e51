"""The bounded check, the files, and everything else that runs none of the user's code."""

import copy
import json
import struct
from contextlib import chdir
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml
from conftest import TESTS

import fold
from fold.confirm import documents, session
from fold.confirm.adapters.klee import read_ktest
from fold.confirm.crashes import read_crashes
from fold.confirm.model import ControlledValue, Slot, json_schema
from fold.confirm.probe import Depth
from fold.confirm.seeds import first_seeds, flipped_seeds, nearby_seeds
from fold.confirm.trial import signature_of
from fold.system.documents import read_report

SCHEMA = TESTS.parent / "docs" / "confirmation.schema.json"
SOURCE = """#include <stdlib.h>
int real(int mode, int n) {
    int zero = 0;
    if (mode == 4711)
        return n / zero;
    return 0;
}
static int parts(void) { int x = 0; for (int i = 0; i < 25; i++) x = x * 2 % 7 + 1; return x; }
int safe(int n) { return n / parts(); }
int anything(int n, int by) { return n / by; }
static int helper(int mode) { int zero = 0; return mode == 3 ? 1 / zero : 0; }
int only_caller(int n) { return helper(n & 1); }
int hidden(void);
int opaque(int n) { return n / hidden(); }
void kept(void) { free(malloc(1)); }
"""


def plant(report, name, line, detector="div-by-zero"):
    finding = copy.deepcopy(report["findings"][0])
    finding |= {"id": name, "detector": detector, "trace": []}
    finding["location"] |= {"function": name, "line": line}
    report["findings"].append(finding)


@pytest.fixture
def scanned(project):
    project.write("a.c", SOURCE)
    with chdir(project.root):
        report = json.loads(fold.render(fold.scan("a.c", processes=1), "json"))
    project.write("f.json", json.dumps(report))
    return report


def output(project, name):
    return json.loads((project.root / "out" / name).read_text())


def test_the_bounded_check_proves_refutes_and_says_what_it_cannot_tell(project, scanned):
    for name, line in (("safe", 9), ("anything", 10), ("opaque", 14)):
        plant(scanned, name, line)
    plant(scanned, "kept", 15, "leak")
    project.write("f.json", json.dumps(scanned))
    result = project.run("confirm", "f.json", "--out-dir", "out", "--processes", 1)
    assert (result.returncode, result.stderr) == (0, "")
    findings = output(project, "findings.json")["findings"]
    assert {f["location"]["function"]: f["confirmation"]["state"] for f in findings} == {
        "real": "proved",
        "helper": "refuted",
        "safe": "refuted",
        "kept": "refuted",
        "anything": "unsupported",
        "opaque": "unsupported",
    }
    helper, safe = map({f["location"]["function"]: f for f in findings}.get, ("helper", "safe"))
    assert (helper["confidence"], helper["severity"]) == ("heuristic", "warning")
    assert safe["confirmation"]["bounds"]["unrolled_turns"] == 32
    assert "confirmation: refuted: no call of `helper`" in result.stdout
    assert "Confirmation: 3 refuted, 2 unsupported, 1 proved." in result.stdout
    for name in ("confirmation.tasks.json", "confirmation.results.json"):
        jsonschema.validate(output(project, name), json.loads(SCHEMA.read_text()))


def test_the_check_stops_by_itself_when_its_time_is_over(project, scanned):
    report = read_report(project.root / "f.json")
    settings = session.Settings(print, lambda *_: None, 1, seconds=-1)
    report.findings[0].location.function, report.findings[0].location.line = "anything", 10
    report.findings[0].trace = []
    results = session.check_deeply(report, report.findings[:1], project.root, Depth(), settings)[1]
    assert (results[0].state, results[0].bounds["entry"]) == ("timeout", "anything")


def test_what_the_compiler_warns_of_is_not_refuted(project):
    source = project.write("a.cpp", "struct Kept { const int &n; Kept(int m) : n(m) {} };\n")
    report = fold.scan(source, detectors=["uaf"], processes=1)
    settings = session.Settings(print, lambda *_: None, 1, seconds=600)
    results = session.check_deeply(report, report.findings, project.root, Depth(3, 4), settings)[1]
    assert [result.state for result in results] == ["unsupported"]


def test_null_with_an_offset_is_not_refuted(project):
    project.write(
        "a.c",
        "#include <stdlib.h>\nstruct b { char *bytes; size_t at; };\n"
        "static char *room(struct b *b) {\n"
        "  if (b->at > 99) return NULL;\n"
        "  return (b->bytes = realloc(b->bytes, 200)) + b->at; }\n"
        "static void put(struct b *b) { char *p = room(b); if (p) *p = 1; }\n"
        "void print(struct b *b) { put(b); }\n",
    )
    report = fold.scan(project.root / "a.c", detectors=["unchecked-alloc"], processes=1)
    settings = session.Settings(print, lambda *_: None, 1, seconds=600)
    results = session.check_deeply(report, report.findings, project.root, Depth(3, 4), settings)[1]
    assert [result.state for result in results] == ["proved"]


def test_the_models_of_the_scan_hold_without_its_configuration(project):
    project.write("a.c", "int sensor(void);\nint rate(void) { return 100 / sensor(); }\n")
    project.write("ci.toml", '[[models]]\nfunction = "sensor"\nrole = "source"\n')
    project.write("f.json", json.dumps(project.scan("--config", "ci.toml")))
    project.run("confirm", "f.json", "--out-dir", "out")
    (finding,) = output(project, "findings.json")["findings"]
    assert finding["confirmation"]["state"] == "proved"


def test_too_few_turns_refute_nothing(project, scanned):
    plant(scanned, "safe", 9)
    project.write("f.json", json.dumps(scanned))
    project.run("confirm", "f.json", "--out-dir", "out", "--id", "safe", "--unroll", 0)
    findings = output(project, "findings.json")["findings"]
    states = {
        f["location"]["function"]: f["confirmation"] and f["confirmation"]["state"]
        for f in findings
    }
    assert states == {"real": None, "helper": None, "safe": "unsupported"}


def test_witnesses_in_both_formats_and_the_state_in_sarif(project, scanned):
    result = project.run("confirm", "f.json", "--out-dir", "out", "--witness", "--format", "sarif")
    results = json.loads(result.stdout)["runs"][0]["results"]
    assert [r["properties"]["confirmation"]["state"] for r in results] == ["proved", "refuted"]
    (path,) = project.root.glob("out/*/witness.graphml")
    data = [(d.get("key"), d.text) for d in ElementTree.parse(path).findall(".//{*}data")]
    assert ("programhash", scanned["digests"]["a.c"]) in data
    assert {("assumption", "mode == 4711;"), ("control", "condition-true")} <= set(data)
    assert data[-2:] == [("violation", "true"), ("startline", "5")]
    (entry,) = yaml.safe_load(path.with_suffix(".yml").read_text())
    assert entry["metadata"]["format_version"] == "2.0"
    waypoints = [part["segment"][0]["waypoint"] for part in entry["content"]]
    assert [(w["type"], w["location"]["line"]) for w in waypoints] == [
        ("branching", 4),
        ("target", 5),
    ]


def test_the_model_is_the_first_seed_and_flipping_gives_others(project, scanned):
    assert project.run("fuzz", "prep", "f.json", "--out-dir", "out").returncode == 0
    assert output(project, "findings.predicted.json") == scanned
    task = documents.read_tasks(project.root / "out")[0]
    at = task.harness.slots[0].offset
    seed = (project.root / "out" / task.artifact("seed")).read_bytes()
    assert seed == first_seeds(task)[0]
    assert struct.unpack_from("<i", seed, at) == (4711,)
    (flipped,) = flipped_seeds(task)
    assert struct.unpack_from("<i", flipped, at) != (4711,)


def test_a_record_whose_size_is_moved_still_has_its_bytes(project, scanned):
    assert project.run("fuzz", "prep", "f.json", "--out-dir", "out").returncode == 0
    task = documents.read_tasks(project.root / "out")[0]
    task.harness.slots = [Slot("stream", "stream", 1, 0)]
    task.controlled_values = [
        ControlledValue("", "", value, "stream", form, read, 4)
        for read, number in enumerate((4, 77))
        for form, value in (("length", 4), ("binary", number))
    ]
    whole = b"\0" + struct.pack("<4i", 12, 77, 0, 0)
    assert any(seed.startswith(whole) for seed in nearby_seeds(task, []))


@pytest.mark.parametrize("adapter", ["afl", "klee", "symcc"])
def test_an_absent_tool_says_how_to_install_it(project, scanned, adapter, monkeypatch):
    monkeypatch.setenv("PATH", str(project.root))
    command = "confirm", "f.json", "--out-dir", "out", "--adapter", adapter
    assert "bubblewrap is not installed" in project.error(*command)
    result = project.run(*command, "--no-sandbox")
    first = output(project, "confirmation.results.json")["results"][0]
    assert (result.returncode, first["state"]) == (0, "unsupported")
    assert "is not installed; " in first["reason"]
    assert "with your files in its reach" in result.stderr


def test_changed_sources_are_noticed(project, scanned):
    project.run("fuzz", "prep", "f.json", "--out-dir", "out")
    project.write("a.c", f"\n{SOURCE}")
    assert "a.c has changed" in project.error("confirm", "f.json", "--out-dir", "out")
    assert "a.c has changed" in project.error("fuzz", "run", "out")


def test_a_report_works_from_another_folder_and_without_digests(project, scanned):
    del scanned["digests"]
    inner = project.folder("inner")
    inner.write("f.json", json.dumps(scanned))
    assert "n / zero" in inner.run("confirm", "f.json", "--out-dir", "out").stdout
    assert output(inner, "findings.json")["findings"][0]["confirmation"]["state"] == "proved"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "holds no `findings`"),
        ('{"findings": [{}]}', "is damaged"),
        ('{"schema_version": 9, "findings": []}', "upgrade Fold"),
        ('{"findings": []}', "no finding has the id"),
    ],
)
def test_bad_reports(project, content, message):
    with pytest.raises(fold.FoldError, match=message):
        documents.choose(read_report(project.write("f.json", content)), ["x"])


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == json.loads(json.dumps(json_schema()))


@pytest.mark.parametrize("path", ["/usr/src/app/a.c", "/home/me/a.c"])
def test_the_place_of_a_crash_is_in_the_project(path):
    (crash,) = read_crashes(
        "==1==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x50\n"
        "    #0 0x40 in strlen /usr/src/debug/glibc/strlen.c:3:1\n"
        f"    #1 0x41 in f {path}:7:2\n"
    )
    assert crash.place == ("f", path, 7, 2)


def test_reading_a_test_of_klee():
    header = b"KTEST" + struct.pack(">III4sIII", 3, 1, 4, b"a.bc", 0, 0, 1)
    assert read_ktest(header + struct.pack(">I5sI2s", 5, b"input", 2, b"hi")) == {"input": b"hi"}


def test_aborts_at_two_places_are_two_crashes():
    report = "==1==ERROR: AddressSanitizer: ABRT\n    #0 0x7f72d062960c\n    #1 0x0000005a{}\n"
    assert signature_of(report.format("0d1a")) != signature_of(report.format("0e2b"))
