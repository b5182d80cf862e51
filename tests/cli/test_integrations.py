"""The GitHub Action, the pre-commit hook, the pipelines of docs/ci.md, and shell completion."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from conftest import BUG, PROGRAMS, TESTS, WITH_FOLD, Project

ROOT = TESTS.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW, GITLAB, HOOK_USE = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text())


@pytest.mark.skipif(not shutil.which("actionlint"), reason="conda-forge has actionlint")
def test_actionlint_accepts_the_action_and_its_use(project):
    """It reads only workflows, so the action's steps are also given to it as one."""
    project.write(".git/HEAD", "")
    project.write("fold/action.yml", (ROOT / "action.yml").read_text())
    project.write(".github/workflows/use.yml", WORKFLOW.replace("OWNER/fold@REVISION", "./fold"))
    shutil.copy(ROOT / ".github/workflows/wheels.yml", project.root / ".github/workflows")
    inputs = {name: it | {"type": "string"} for name, it in ACTION["inputs"].items()}
    job = {
        "runs-on": "ubuntu-latest",
        "outputs": {name: it["value"] for name, it in ACTION["outputs"].items()},
        "steps": ACTION["runs"]["steps"],
    }
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"scan": job}}
    project.write(".github/workflows/steps.yml", json.dumps(steps, indent=1))
    done = subprocess.run(["actionlint"], cwd=project.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_action_and_the_workflows_pass_their_schemas(project):
    job = project.write(".gitlab-ci.yml", GITLAB)
    wheels = ROOT / ".github/workflows/wheels.yml"
    paths = {"github-actions": ROOT / "action.yml", "github-workflows": wheels, "gitlab-ci": job}
    for schema, path in paths.items():
        command = [PROGRAMS / "check-jsonschema", "--builtin-schema", f"vendor.{schema}", path]
        subprocess.run(command, check=True)


def test_the_action_reports_first_and_then_fails(project, tmp_path_factory):
    project.write("my src/a.c", BUG.replace("= 0", "= ZERO"))
    temporary = tmp_path_factory.mktemp("runner")
    (temporary / "fold-venv").symlink_to(PROGRAMS.parent)
    files = {name: str(temporary / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}

    def run(name, **variables):
        (script,) = [it["run"] for it in ACTION["runs"]["steps"] if it.get("name") == name]
        environment = os.environ | files | variables | {"RUNNER_TEMP": str(temporary)}
        command = ["bash", "-eo", "pipefail", "-c", script]
        return subprocess.run(command, cwd=project.root, env=environment).returncode

    assert run("Scan", ARGUMENTS="'my src' -- -DZERO=0 '-DX=$(touch ran)'", FAIL_ON="error") == 0
    outputs = dict(it.split("=") for it in Path(files["GITHUB_OUTPUT"]).read_text().splitlines())
    assert run("Gate", STATUS=outputs["status"]) == 1
    for format in ("json", "sarif", "html", "markdown"):
        assert "div-by-zero" in Path(outputs["reports"], f"fold.{format}").read_text()
    assert "my src/a.c:3" in Path(files["GITHUB_STEP_SUMMARY"]).read_text()
    assert not (project.root / "ran").exists()
    assert run("Scan", ARGUMENTS="nowhere", FAIL_ON="") == 2


def test_the_actions_python_finds_its_library(project, tmp_path_factory):
    """As in a container, where the path that was built into it leads nowhere."""
    temporary = tmp_path_factory.mktemp("runner")
    script = f'#!/bin/sh\n[ "$LD_LIBRARY_PATH" = "{temporary}/x64/lib:/own" ] && echo ran >&2\n'
    for name in ("x64/bin/python", "fold-venv/bin/pip", "fold-venv/bin/fold-analyzer"):
        Project(temporary).write(name, script).chmod(0o755)
    variables = {"PYTHON": f"{temporary}/x64/bin/python", "LD_LIBRARY_PATH": "/own"}
    variables |= {"RUNNER_TEMP": str(temporary), "GITHUB_ACTION_PATH": str(project.root)}
    steps = [it for it in ACTION["runs"]["steps"] if it.get("name") in ("Install Fold", "Scan")]
    assert all("python-path" in it["env"]["PYTHON"] for it in steps)
    commands = [["bash", "-ec", it["run"]] for it in steps]
    done = [subprocess.run(it, env=os.environ | variables, capture_output=True) for it in commands]
    assert [it.stderr.count(b"ran") for it in done] == [2, 1]
    assert yaml.safe_load(WORKFLOW)["jobs"]["scan"]["permissions"]["actions"] == "read"


@pytest.mark.parametrize("is_documented", [False, True], ids=["default", "documented"])
def test_pre_commit_stops_only_a_bad_commit(project, monkeypatch, tmp_path_factory, is_documented):
    """The hook is the manifest's own, but takes the Fold under test and installs none."""
    monkeypatch.setenv("PATH", WITH_FOLD["PATH"])
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
    subprocess.run(["pre-commit", "validate-manifest", ROOT / ".pre-commit-hooks.yaml"], check=True)
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (use,) = yaml.safe_load(HOOK_USE)["repos"][0]["hooks"]
    assert use["id"] == hook["id"]
    hook |= {"language": "system", "verbose": True} | (use if is_documented else {})
    settings = {"repos": [{"repo": "local", "hooks": [hook]}]}
    project.write(".pre-commit-config.yaml", yaml.safe_dump(settings))
    project.git("init")
    project.git("add", ".")
    subprocess.run(["pre-commit", "install"], cwd=project.root, check=True)

    def commit(name, text):
        project.git("add", project.write(name, text))
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "-mx"]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
        assert "fold: " in done.stderr, done.stderr
        return done.returncode, "div-by-zero" in done.stderr

    good = BUG.replace("= 0", "= 1")
    assert commit("a.c", BUG) == (1, True)
    assert commit("a.c", good) == (0, False)  # the first commit
    project.write("scratch [1].c", BUG.replace("divide", "tried"))
    project.write("notes/broken.c", '#include "missing.h"\n')
    assert commit("a.c", good.replace("= 1", "= 2")) == (0, False)
    assert commit("b.c", BUG.replace("divide", "other")) == (1, True)
    assert project.git("rev-list", "--count", "HEAD") == "2"


@pytest.mark.parametrize("command", ["scan --changed-since HEAD", "scan --tracked-only", "review"])
def test_a_checkout_of_another_user_gets_the_remedy_of_git(project, monkeypatch, command):
    project.commit({"a.c": BUG})
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    remedy = f"`git config --global --add safe.directory {project.root}`"
    assert remedy in project.error(*command.split())


@pytest.mark.parametrize(
    ("shell", "script", "offered"),
    [
        (
            "bash",
            'eval "$(fold completion bash)"; COMP_WORDS=(fold scan --format g); COMP_CWORD=3; '
            '$(complete -p fold | cut -d" " -f5) fold; echo "${COMPREPLY[@]}"',
            "gitlab gcc",
        ),
        (
            "zsh",
            'compdef() { own=$1 }; _arguments() { echo $@ }; eval "$(fold completion zsh)"; '
            "words=(fold-analyzer confirm --out); CURRENT=3; $own",
            "--out-dir",
        ),
        ("fish", 'fold completion fish | source; complete -C "fold explain nu"', "null-deref"),
    ],
)
def test_completion_in_real_shells(tmp_path, shell, script, offered):
    environment = os.environ | WITH_FOLD | {"HOME": str(tmp_path)}
    done = subprocess.run(
        [shell, "-c", script], env=environment, input="", capture_output=True, text=True
    )
    assert offered in done.stdout, done.stderr
