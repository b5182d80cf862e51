"""What users stored with a released format opens whole. The files in `stored` are never edited."""

import json
import shutil

import msgspec
import pytest
from conftest import TESTS

import fold
from fold.confirm.documents import earlier_witnesses, read_tasks
from fold.evaluate.gold import read_gold
from fold.evaluate.manifest import read_manifest
from fold.evaluate.summary import read_summary
from fold.pipeline.results.baseline_file import read_baseline

VERSIONS = sorted((TESTS / "stored").iterdir())
READERS = {
    "baseline.json": read_baseline,
    "findings.json": fold.read_report,
    "gold.json": read_gold,
    "manifest.json": read_manifest,
    "summary.json": read_summary,
}
FIRST = VERSIONS[0]  # a later folder holds only the formats that have that version
FILES = [folder / name for folder in VERSIONS for name in READERS if (folder / name).exists()]


def leaves(value, at=()):
    if not isinstance(value, dict | list):
        return {(at, value)} if value else set()
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, part in parts for leaf in leaves(part, (*at, key))}


def lost(path, read):
    # A manifest's paths are read as starting at its folder.
    text = msgspec.json.encode(read).decode().replace(f"{path.parent}/", "")
    again = json.loads(text.replace(str(path.parent), "."))
    return leaves(json.loads(path.read_text())) - leaves(again)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_no_value_is_lost(path):
    assert lost(path, READERS[path.name](path)) == set()


@pytest.mark.parametrize("stored", [FIRST], ids=lambda path: path.name)
def test_tasks_and_witnesses_are_kept(stored):
    for name, read in (
        ("tasks", read_tasks(stored)),
        ("results", earlier_witnesses(stored).values()),
    ):
        document = {"schema_version": int(stored.name), name: list(read)}
        assert lost(stored / f"confirmation.{name}.json", document) == set()


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_the_configuration_baseline_and_manifest_still_gate(stored, project):
    shutil.copytree(FIRST, project.root, dirs_exist_ok=True)
    shutil.copytree(stored, project.root, dirs_exist_ok=True)
    assert project.run("scan").returncode == 1
    assert project.run("scan", "--baseline", "baseline.json").returncode == 0
    lenient = "--wall-regression-pct=1e9", "--rss-regression-pct=1e9"
    done = project.run("eval", "manifest.json", "--baseline=summary.json", *lenient, "--out-dir=o")
    assert done.returncode == 0, done.stdout + done.stderr
