"""The manual is run: each page's commands, in order, in a small project of its own."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer
from conftest import DEMO, TESTS, WITH_FOLD, Project

from fold import api
from fold.cli.app import _app

ROOT = TESTS.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMANDS = typer.main.get_command(_app(""))
# Synopses, and commands that need a corpus or take minutes. Their names and flags are checked.
NOT_RUN = re.compile(
    r"\[[A-Z-]|\b(?:PATH|FILE|DIR)\b|benchmarks/projects|^fold (?:benchmark|quality)"
)
# The default times to fuzz would outlast all the other commands together.
SHORTENED = dict.fromkeys(("fold fuzz run", "fold hunt exa"), ("--seconds", "0.5"))
CRATE = '[package]\nname = "app"\nversion = "0.1.0"\n[features]\nserde = []\n'
RUST = 'fn main() { let zero = std::env::args().count(); println!("{}", 1 / zero); }\n'


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGES[page].read_text())


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for it in lines if (line := re.sub(r"(?:^|\s+)#.*", "", it))]


def runnable(page):
    return [it for it in commands(page) if it.startswith("fold ") and not NOT_RUN.search(it)]


def lay_out(root, script):
    """Whatever the examples name. Only a page that needs them pays for builds."""
    for folder in (".", "examples/inventory"):
        if folder in f".{script}":
            shutil.copytree(DEMO, root / folder, dirs_exist_ok=True)
    if "examples/settings" in script:
        shutil.copytree(DEMO.with_name("settings"), root / "examples/settings")
    steps = [f"git update-ref refs/remotes/origin/main {Project(root).commit()}"]
    if "build/server" in script:
        steps += ["mkdir build dist", "cc -g -Iinclude src/*.c -o build/server", "cp build/* dist"]
    if "../app/build" in script:
        entry = '[{"directory": "..", "file": "src/file.c", "command": "cc -Iinclude"}]'
        steps += ["mkdir build", f"echo '{entry}' > build/compile_commands.json"]
    if "main.rs" in script:
        for folder in (root, root / "path/to/workspace"):
            (folder / "src").mkdir(parents=True, exist_ok=True)
            (folder / "Cargo.toml").write_text(f"{CRATE}[workspace]\n")
            (folder / "src/main.rs").write_text(RUST)
        (root / "main.rs").write_text(RUST)
    subprocess.run(" && ".join(steps), shell=True, cwd=root, check=True)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if runnable(page) or blocks(page, "python")]
)
def test_documented_commands_run(tmp_path, page):
    root, shown = tmp_path / "app", ""
    lay_out(root, "\n".join(runnable(page)))
    lines = [f"{it} {shlex.join(SHORTENED.get(it[:13], []))}" for it in runnable(page)]
    lines += [shlex.join([sys.executable, "-c", code]) for code in blocks(page, "python")]
    for line in lines:
        done = subprocess.run(
            line, shell=True, cwd=root, env=os.environ | WITH_FOLD, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
        shown += done.stdout
    if page in ("README.md", "editors.md"):
        assert blocks(page, "text")[0] in shown


@pytest.mark.parametrize("page", PAGES)
def test_every_command_flag_and_target_exists(page):
    text = PAGES[page].read_text()
    prose = re.sub(r"(?ms)^```.*?^```", "", text)
    for line in commands(page) + re.findall(r"`((?:fold|make) [^`]+)`", prose):
        program, *words = line.partition(" -- ")[0].replace("[", " ").replace("]", " ").split()
        if program == "make" and words and line.count(" ") == 1:
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text(), line
        elif program == "python" and words[0].endswith(".py"):
            assert (ROOT / words[0]).exists(), line
        elif program == "fold" and not words[0].startswith("-"):
            command = COMMANDS
            while hasattr(command, "commands") and words:
                command = command.commands[words.pop(0).partition("|")[0]]
            flags = {"--help", *(flag for it in command.params for flag in it.opts)}
            assert {it.partition("=")[0] for it in words if re.match(r"--\w", it)} <= flags, line


def test_the_detector_reference_is_current():
    remedy = "run `fold explain --markdown > docs/detectors.md`"
    assert PAGES["detectors.md"].read_text() == api.detector_reference(), remedy


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text()
    assert [page for page in PAGES if f"(docs/{page})" not in readme] == ["README.md"]


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", PAGES[page].read_text())
    for target, anchor in re.findall(
        r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", re.sub("`.*?`", "", prose)
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in titles]
