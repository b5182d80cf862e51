"""One use of each dependency. `make test-lowest` runs these on the oldest versions allowed."""

import subprocess

import pytest
from conftest import BUG, ROUTE
from editor import Editor

SCRIPT = "const app = require('express')();\napp.get('/', (req, res) => eval(req.query.a));\n"
SOLVED = "#include <cstdio>\nint f() { return 1 / (getchar() + 2 * getchar() - 99); }\n"
SOURCES = {
    "a.c": (BUG, "div-by-zero"),
    "a.cpp": (SOLVED, "div-by-zero"),
    "a.py": (ROUTE, "command-injection"),
    "a.js": (SCRIPT, "command-injection"),
    "a.ts": (SCRIPT, "command-injection"),
    "a.rs": (
        "pub fn f(a: &[u8], i: usize) -> u8 { unsafe { *a.get_unchecked(i) } }\n",
        "unsafe-api",
    ),
}


@pytest.mark.parametrize("name", SOURCES)
def test_each_language(project, name):
    project.write(name, SOURCES[name][0])
    assert [place[0] for place in project.places()] == [SOURCES[name][1]]


def test_a_binary_and_its_gadgets(project):
    project.write("a.c", BUG)
    subprocess.run(["gcc", "-g", "-shared", "-o", "a.so", "a.c"], cwd=project.root, check=True)
    assert ("div-by-zero", "a.c", 3) in project.places("a.so")
    assert project.run("gadgets", "a.so", "--plan").returncode == 0


def test_the_language_server(project):
    project.write("a.c", BUG)
    with Editor(project) as editor:
        assert [it["code"] for it in editor.open("a.c")] == ["div-by-zero"]
        assert editor.at("hover", "a.c", 2)


def test_the_commands_parse_their_flags(project):
    project.commit({"a.c": BUG})
    assert "baseline" in project.run("--help").stdout
    assert project.run("scan", "--format=json", "--output=f.json").returncode == 0
    assert project.run("baseline", "create", "f.json", "--output", "b.json").returncode == 0
    assert project.run("review", "--format", "markdown").returncode == 0
    assert "--format" in project.error("scan", "--format", "none")
