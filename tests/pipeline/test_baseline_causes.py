"""An entry of a baseline stands for one cause, and is pruned only when that is seen to be gone."""

import json

import pytest

PER = "#include <stdlib.h>\nint per(int a, int b) { return a / b; }\n"
APP = """import os
from flask import Flask, request
app = Flask(__name__)
@app.route("/x")
def run():
    %s
    return ""
"""
LEAK = """#include <stdlib.h>
int f(int a, int b) {
    char *p = malloc(8);
    %s
    free(p);
    return 0;
}
"""
OLD_EXIT, NEW_EXIT = "if (a) return 1;", "if (b) return 2;"
CHANGES = {
    "caller": (
        "a.c",
        PER + "int main(int n, char **v) { return per(1, 0); }\n",
        PER + "int main(int n, char **v) { return per(1, atoi(v[1])); }\n",
    ),
    "password": ("a.py", 'password = "k9Xw2mQp7Lz"\n', 'password = "Zr4tB8nVq1s"\n'),
    "injection": (
        "a.py",
        APP % 'os.system("ls " + request.args["a"])',
        APP % 'os.system("rm " + request.args["b"])',
    ),
    "later exit": ("a.c", LEAK % OLD_EXIT, LEAK % f"{OLD_EXIT}\n{NEW_EXIT}"),
    "earlier exit": ("a.c", LEAK % OLD_EXIT, LEAK % f"{NEW_EXIT}\n{OLD_EXIT}"),
}


def record(project, action, *arguments):
    project.write("f.json", json.dumps(project.scan(*arguments)))
    assert project.run("baseline", action, "f.json", "--output", "b.json").returncode == 0
    return json.loads((project.root / "b.json").read_text())


def review_all(project, *arguments):
    baseline = record(project, "create", *arguments)
    for number, entry in enumerate(baseline["findings"]):
        entry |= {"disposition": "accepted-risk", "rationale": f"Reason {number}."}
    project.write("b.json", json.dumps(baseline))
    return baseline["findings"]


@pytest.mark.parametrize("change", CHANGES)
def test_another_cause_is_a_new_finding(project, change):
    name, before, after = CHANGES[change]
    project.write(name, before)
    assert len(record(project, "create")["findings"]) == 1
    project.write(name, "\n\n" + before.replace(", ", ",\n        ").replace(" + ", "+"))
    assert project.places("--baseline", "b.json") == []
    project.write(name, after)
    assert len(project.places("--baseline", "b.json")) == 1


@pytest.mark.parametrize("is_released_format", [False, True])
@pytest.mark.parametrize("narrowing", ["callee only", "degraded caller", "no macro"])
def test_prune_keeps_what_the_scan_could_not_show(project, narrowing, is_released_format):
    caller = "int per(int, int);\n#ifdef OLD\nint f(void) { return per(1, 0); }\n#endif\n"
    project.write("per.c", PER + "#if 0\n#endif\n")
    project.write("caller.c", caller)
    (entry,) = review_all(project, "--", "-DOLD")
    if is_released_format:
        old = {key: entry[key] for key in entry.keys() - {"causes", "context", "macros", "files"}}
        whole = json.loads((project.root / "b.json").read_text())
        del whole["gaps"]
        project.write("b.json", json.dumps(whole | {"schema_version": 1, "findings": [old]}))
    if narrowing == "degraded caller":
        project.write("caller.c", caller.replace("void", "gone x"))
    arguments = {"callee only": ["per.c", "--", "-DOLD"], "no macro": []}
    pruned = record(project, "prune", *arguments.get(narrowing, ["--", "-DOLD"]))
    assert [it["rationale"] for it in pruned["findings"]] == ["Reason 0."]


def test_prune_removes_what_was_fixed(project):
    project.write("per.c", PER + "int f(void) { return per(1, 0); }\n")
    review_all(project)
    project.write("per.c", PER + "int f(void) { return per(1, 2); }\n")
    assert record(project, "prune")["findings"] == []


@pytest.mark.parametrize("fixed", [0, 1])
def test_the_survivor_of_two_alike_faults_keeps_its_own_rationale(project, fixed):
    def source(zeros):
        cases = (
            f"if (k == {k}) {{\n int z = {z};\n return n / z;\n}}\n" for k, z in enumerate(zeros)
        )
        return f"int f(int k, int n) {{\n{''.join(cases)}return 0; }}\n"

    project.write("a.c", source([0, 0]))
    ids = [finding["id"] for finding in project.scan()["findings"]]
    reasons = {entry["id"]: entry["rationale"] for entry in review_all(project)}
    project.write("a.c", source([int(fixed == 0), int(fixed == 1)]))
    (left,) = record(project, "prune")["findings"]
    assert left["rationale"] == reasons[ids[1 - fixed]]


def test_a_known_use_of_an_input_does_not_hide_a_new_one(project):
    source = "#include <stdio.h>\nint t[8], u[4];\nint f(int k) {\n  int i = getchar();\n"
    source += "  if (k) return t[i];\n%s  return 0;\n}\n"
    project.write("a.c", source % "")
    project.run("scan", "--format", "json", "--output", "f.json")
    project.run("baseline", "create", "f.json", "--output", "b.json")
    project.write("a.c", source % "  u[i] = 1;\n")
    assert project.run("scan", "--baseline", "b.json", "--fail-on", "note").returncode == 1
    (finding,) = project.scan()["findings"]
    assert len(finding["merged"]) == 1
