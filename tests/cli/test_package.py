"""The wheel that is built from the source archive, on a machine without a C compiler."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from conftest import DEMO, TESTS

ROOT = TESTS.parent
LITTER = shutil.ignore_patterns("__pycache__", "*.egg-info", "*.so")


def build(kind, folder):
    script = f"from setuptools import build_meta; build_meta.build_{kind}('dist')"
    environment = os.environ | {"CC": "no-such-compiler", "FOLD_COMPILE": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return next((folder / "dist").iterdir())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    shutil.copytree(ROOT / "src", folder / "clone/src", ignore=LITTER)
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(ROOT / name, folder / "clone")
    with tarfile.open(build("sdist", folder / "clone")) as archive:
        archive.extractall(folder / "archive", filter="data")
    with zipfile.ZipFile(build("wheel", next((folder / "archive").iterdir()))) as wheel:
        wheel.extractall(folder / "installed")
    return folder


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_the_wheel_has_every_file_and_runs_as_plain_python(built, project, monkeypatch):
    assert files_in(built / "installed/fold") == files_in(built / "clone/src/fold")
    monkeypatch.setenv("PYTHONPATH", str(built / "installed"))
    where = [sys.executable, "-c", "import fold; print(fold.__file__)"]
    assert subprocess.check_output(where, cwd=project.root, text=True).startswith(str(built))
    assert "plain Python" in project.run("doctor", DEMO).stdout
    assert "inventory_load" in project.run("scan", DEMO, "--format", "html").stdout
