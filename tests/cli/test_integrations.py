"""The GitHub Action, the pre-commit hook, the pipelines of docs/ci.md, and shell completion."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from conftest import BUG, PROGRAMS, TESTS, WITH_FOLD

ROOT = TESTS.parent
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
WORKFLOW, GITLAB, HOOK_USE = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text())


@pytest.mark.skipif(not shutil.which("actionlint"), reason="conda-forge has actionlint")
def test_actionlint_accepts_the_action_and_its_use(project):
    """It reads only workflows, so the action's steps are also given to it as one."""
    project.write(".git/HEAD", "")
    project.write("fold/action.yml", (ROOT / "action.yml").read_text())
    project.write(".github/workflows/use.yml", WORKFLOW.replace("OWNER/fold@REVISION", "./fold"))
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


def test_the_action_and_the_gitlab_job_pass_their_schemas(project):
    job = project.write(".gitlab-ci.yml", GITLAB)
    for schema, path in (("github-actions", ROOT / "action.yml"), ("gitlab-ci", job)):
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


def test_the_hook_stops_a_commit_with_a_bug(project):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    (use,) = yaml.safe_load(HOOK_USE)["repos"][0]["hooks"]
    assert use["id"] == hook["id"]

    def run(*command):
        return subprocess.run(command, cwd=project.root, env=os.environ | WITH_FOLD).returncode

    project.write("old.c", BUG)
    project.commit()
    entry = shlex.split(hook["entry"])
    assert (run(*entry, *hook["args"]), run(*entry, *use["args"])) == (1, 0)
    project.write("new.c", BUG.replace("divide", "other"))
    assert (run("git", "add", "."), run(*entry, *use["args"])) == (0, 1)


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
