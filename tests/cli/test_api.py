"""The Python API, and `fold facts`."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

import pytest
from conftest import BUG, DEMO

import fold
from fold.model.options import ScanOptions

USER = """\
from pathlib import Path
import fold

report = fold.scan(Path("src"), "a.c", scope=["all"], compile_db=Path("build"), max_tus=2)
line: int = report.findings[0].location.line
steps: list[fold.Step] = report.findings[0].trace
fold.scan(models=[{"function": "f", "role": "source"}], severities={"oob": "note"}, config=None)
fold.scan(scopes=["all"])  # wrong
fold.scan(scope="all")  # wrong
fold.scan(min_confidence="certain")  # wrong
fold.review_change(processes="2")  # wrong
fold.skan()  # wrong
name: str = report.findings[0].cwe  # wrong
"""
CALLS = """\
struct Shape { virtual int sides() = 0; };
struct Square : Shape { int sides() override { return 4; } };
struct Line : Shape { int sides() override { return 1; } };
static int twice(int n) { return 2 * n; }
static int (*hook)(int) = twice;
int count(Shape &shape, int (*unknown)()) { return hook(shape.sides()) + unknown(); }
void make() { Square square; Line line; }
"""


def test_every_option_is_a_typed_keyword():
    assert set(get_type_hints(fold.ScanKeywords)) == {*ScanOptions.__struct_fields__, "config"}


def test_a_users_mypy_checks_the_keywords(project):
    project.write("user.py", USER)
    source = Path(fold.__file__).parent.parent
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "user.py"]
    environment = os.environ | {"MYPYPATH": str(source)}
    done = subprocess.run(
        command, cwd=project.root, env=environment, capture_output=True, text=True
    )
    refused = {int(line) for line in re.findall(r"^user\.py:(\d+): error", done.stdout, re.M)}
    wrong = {n for n, line in enumerate(USER.splitlines(), 1) if line.endswith("# wrong")}
    assert refused == wrong, done.stdout + done.stderr


def test_keywords_take_paths_tuples_and_tables(project):
    source = project.write("a.c", BUG)
    config = project.write("other.toml", "[detectors.div-by-zero]\nseverity = 'note'\n")
    report = fold.scan(
        paths=[source],
        config=config,
        cache_dir=project.root / "cache",
        detectors=("div-by-zero",),
        models=[{"function": "f", "role": "source"}, fold.UserModel("g", "no-return")],
        processes=1,
    )
    assert [(it.severity, it.location.line) for it in report.findings] == [("note", 3)]
    assert fold.read_report(project.write("f.json", fold.render(report, "json"))).findings == (
        report.findings
    )
    with pytest.raises(fold.FoldError, match="did you mean `scope`"):
        fold.scan(source, scopes=["all"])


def read_facts(folder):
    """As Soufflé reads them: by the declarations, split at tabs, with no quoting."""
    relations = {}
    for name, listed in re.findall(
        r"\.decl (\w+)\((.*)\)\n\.input \1\n", (folder / "schema.dl").read_text()
    ):
        kinds = [{"symbol": str, "number": int}[it.split()[1]] for it in listed.split(", ")]
        lines = (folder / f"{name}.facts").read_bytes().decode().split("\n")[:-1]
        relations[name] = [
            tuple(kind(cell) for kind, cell in zip(kinds, line.split("\t"), strict=True))
            for line in lines
        ]
    assert {path.stem for path in folder.glob("*.facts")} == set(relations)
    return relations


def test_facts_join_with_the_evidence_and_do_not_depend_on_the_cache(project):
    for folder in ("cold", "warm"):
        assert project.run("facts", DEMO, "--out-dir", folder).returncode == 0
    facts = read_facts(project.root / "cold")
    assert facts == read_facts(project.root / "warm")
    assert (len(facts["function"]), len(facts["finding"])) == (11, 4)
    names = {row[0]: row[2] for row in facts["function"]} | dict(facts["external"])
    (division,) = [row[0] for row in facts["finding"] if row[1] == "div-by-zero"]
    on_the_way = {
        (names[caller], names[callee], line, column)
        for fact, caller, callee, _, line, column in facts["call"]
        if (division, fact) in facts["finding_fact"]
    }
    assert on_the_way == {("main", "repack", 30, 77), ("repack", "boxes_needed", 19, 41)}


def test_facts_of_indirect_calls_odd_names_and_gaps(project):
    project.write("a\tb\n.cpp", CALLS)
    project.write("half.c", '#include "missing.h"\n')
    assert project.run("facts", "--out-dir", "out").returncode == 0
    facts = read_facts(project.root / "out")
    names = {row[0]: row[2] for row in facts["function"]} | dict(facts["external"]) | {"": None}
    calls = {(row[3], names[row[2]]) for row in facts["call"] if names[row[1]] == "count"}
    virtual = {("virtual", f"{owner}::sides") for owner in ("Shape", "Square", "Line")}
    assert calls == {*virtual, ("indirect", "twice"), ("indirect", None)}
    assert [row[:2] for row in facts["gap"]] == [("degraded", "half.c")]
