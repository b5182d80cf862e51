"""Scans with what macOS and Windows lack taken away. `make test-portable` runs more so."""

import os

import pytest
from conftest import BUG, DEMO, ROUTE, TESTS


@pytest.fixture
def pretend(monkeypatch):
    def pretend(platform):
        folders = [str(TESTS / "other_systems"), os.environ.get("PYTHONPATH")]
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, folders)))
        monkeypatch.setenv("FOLD_TEST_PLATFORM", platform)

    return pretend


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_a_scan_finds_the_same(project, pretend, platform):
    project.write("app.py", ROUTE)
    project.write("a.cpp", BUG)
    arguments = ".", DEMO, "--processes", "2"
    usual = project.places(*arguments, "--no-cache")
    pretend(platform)
    assert len(usual) > 4
    assert project.places(*arguments) == usual == project.places(*arguments)


def test_windows_says_that_it_cannot_build_rust(project, pretend, monkeypatch):
    project.write("Cargo.toml", '[package]\nname = "p"\nversion = "0.1.0"\n')
    project.write("src/lib.rs", "pub fn one() -> u8 { 1 }\n")
    project.write("a.c", BUG)
    pretend("win32")
    monkeypatch.setenv("FOLD_CARGO_DIR", str(project.root / "kept"))
    report = project.scan("--allow-build")
    assert len(report["findings"]) == 1
    assert "needs a POSIX shell" in report["coverage"]["degraded"][0]["reason"]


def test_macos_takes_its_headers_from_the_sdk_and_unfortified(project, pretend, monkeypatch):
    header = "#ifndef _FORTIFY_SOURCE\n#define _FORTIFY_SOURCE 2\n#endif\n"
    project.write("Mac SDK/usr/include/Availability.h", header)
    script = f'#!/bin/sh\n[ "$*" = --show-sdk-path ] && echo "{project.root}/Mac SDK"\n'
    project.write("bin/xcrun", script).chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/bin{os.pathsep}{os.environ['PATH']}")
    project.write("src/a.c", "#include <Availability.h>\n" + BUG.replace("0", "_FORTIFY_SOURCE"))
    pretend("darwin")
    report = project.scan("src/a.c", "--", "--target=arm64-apple-macos14")
    assert (len(report["findings"]), report["coverage"]["degraded"]) == (1, [])
