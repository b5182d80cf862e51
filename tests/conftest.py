import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

BUG = "int divide(int n) {\n    int zero = 0;\n    return n / zero;\n}\n"
ROUTE = """from flask import Flask, request
app = Flask(__name__)
@app.route("/x")
def run():
    return str(eval(request.args["code"]))
"""
TESTS = Path(__file__).parent
DEMO = TESTS.parent / "examples" / "inventory"
PROGRAMS = Path(sys.executable).parent
WITH_FOLD = {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}


class Project:
    """A scratch folder, and the command run inside it."""

    def __init__(self, root):
        self.root = root

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run(self, *arguments, **keywords):
        command = [sys.executable, "-m", "fold", *map(str, arguments)]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True, **keywords)

    def scan(self, *arguments):
        result = self.run("scan", "--format", "json", *arguments)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def places(self, *arguments):
        findings = self.scan(*arguments)["findings"]
        return [(f["detector"], f["location"]["path"], f["location"]["line"]) for f in findings]

    def error(self, *arguments):
        result = self.run(*arguments)
        assert (result.returncode, result.stdout) == (2, "")
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr

    def git(self, *arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
        done = subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, files=None):
        """Writes the files, commits all that is there, and gives the revision."""
        for name, content in (files or {}).items():
            self.write(name, content)
        if not (self.root / ".git").exists():
            self.git("init", "--initial-branch", "main")
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", "Change")
        return self.git("rev-parse", "HEAD")

    def folder(self, name):
        return Project(self.root / name)


@pytest.fixture(autouse=True)
def own_settings(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("FOLD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def inside_project(project, monkeypatch):
    monkeypatch.chdir(project.root)
