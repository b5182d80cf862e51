"""Compilation databases as real builds write them, also on other machines."""

import json
import shutil
import subprocess

import pytest
from conftest import BUG

SOURCE = '#include "limit.h"\n#include "made.h"\nint divide(int n) { return n / (LIMIT - BASE); }\n'
CMAKE = """cmake_minimum_required(VERSION 3.16)
project(p C)
configure_file(made.h.in made.h)
add_library(p src/a.c src/b.c)
target_include_directories(p PRIVATE include ${CMAKE_BINARY_DIR})
target_compile_definitions(p PRIVATE BASE=4)
"""
MESON = """project('p', 'c')
configure_file(input: 'made.h.in', output: 'made.h', copy: true)
library('p', 'src/a.c', 'src/b.c', include_directories: 'include', c_args: '-DBASE=4')
"""
EXPORT = "cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
BUILDS = {
    "cmake": EXPORT,
    "cmake-unity": f"{EXPORT} -DCMAKE_UNITY_BUILD=ON",
    "meson": "meson setup build",
    "meson-unity": "meson setup build --unity on",
    "bear": "mkdir build; : > build/made.h; bear -- cc -c -DBASE=4 -Iinclude -Ibuild src/*.c",
}


@pytest.fixture
def checkout(project):
    project.write("old/src/a.c", SOURCE)
    project.write("old/src/b.c", "int other(void) { return 1; }\n")
    project.write("old/include/limit.h", "#define LIMIT 4\n")
    project.write("old/made.h.in", "")
    project.write("old/CMakeLists.txt", CMAKE)
    project.write("old/meson.build", MESON)
    return project.root / "old"


def assert_whole(report, path):
    assert [(it["location"]["path"], it["location"]["line"]) for it in report["findings"]] == [
        (path, 3)
    ]
    coverage = report["coverage"]
    assert coverage["degraded"] == coverage["failed"] == coverage["left_out"] == []


@pytest.mark.parametrize("build", BUILDS)
def test_a_real_database_serves_also_when_its_checkout_is_copied_or_moved(project, checkout, build):
    subprocess.run(BUILDS[build], shell=True, cwd=checkout, check=True, capture_output=True)
    assert_whole(project.scan("old"), "old/src/a.c")
    shutil.copytree(checkout, project.root / "deep/new")
    assert_whole(project.scan("deep/new"), "deep/new/src/a.c")
    shutil.rmtree(checkout)
    assert_whole(project.scan("deep/new/src"), "deep/new/src/a.c")


@pytest.mark.parametrize("build", ["cmake", "meson"])
def test_a_build_folder_may_move_alone(project, checkout, build):
    subprocess.run(BUILDS[build], shell=True, cwd=checkout, check=True, capture_output=True)
    shutil.move(checkout / "build", project.root / "elsewhere")
    assert_whole(project.scan("--compile-db", "elsewhere"), "old/src/a.c")


@pytest.mark.parametrize(
    "command",
    [
        r'"C:\Program Files\VC\cl.exe" /nologo /IC:\w\p\include /I . /DBASE=4 /W3 /Foa.obj /c a.c',
        r"clang-cl -nologo -I..\include -imsvc C:\w\p\build /D BASE#4 /std:c11 -c -- /Users/a.c",
        r"C:\msys\gcc.exe @flags.rsp -IC:/w/p/build -c ..\src\a.c",
    ],
)
def test_a_database_from_windows(project, checkout, command):
    entry = {"directory": r"C:\w\p\build", "file": r"c:\w\p\src\a.c", "command": command}
    project.write("old/build/compile_commands.json", json.dumps([entry]).encode("utf-16"))
    project.write("old/build/flags.rsp", '-I"..\\include"\r\n-DBASE=4\r\n')
    project.write("old/build/made.h", "")
    assert_whole(project.scan("--compile-db", "old/build"), "old/src/a.c")


def test_a_cross_compiler_is_run_only_when_allowed(project):
    project.write("a.c", "#include <board.h>\nint f(int n) { return n / (sizeof(long) - WORD); }")
    project.write("kit/headers/board.h", "#define WORD 4\n")
    answer = (
        f"Target: arm-none-eabi\n#include <...> search starts here:\n {project.root}/kit/headers"
    )
    script = (
        f'#!/bin/sh\necho "$@" > {project.root}/ran\necho "{answer}\nEnd of search list." >&2\n'
    )
    project.write("kit/board-cc", script).chmod(0o755)
    command = "kit/board-cc -mthumb -fplugin=x.so -B. -specs=x -c a.c"
    project.write("compile_commands.json", json.dumps([{"file": "a.c", "command": command}]))
    project.write("b.c", BUG)
    project.run("scan")
    project.run("scan", "--query-driver", "/usr/bin/*")
    project.write("fold.toml", "[scan]\nquery-driver = ['*']\n")
    assert "query_driver" in project.error("scan")
    (project.root / "fold.toml").unlink()
    assert not (project.root / "ran").exists()
    assert project.places("--query-driver", f"{project.root}/kit/*") == [("div-by-zero", "a.c", 2)]
    assert (project.root / "ran").read_text() == "-mthumb -E -v -x c -\n"


def test_a_real_compiler_gives_its_headers(project):
    project.write("a.cpp", "#include <cstdlib>\n#include <limits.h>\n" + BUG)
    entry = {"file": "a.cpp", "command": "g++ -c a.cpp"}
    project.write("compile_commands.json", json.dumps([entry]))
    report = project.scan("--query-driver", shutil.which("g++"))
    assert "-nostdlibinc" in report["units"][0]["arguments"]
    assert (len(report["findings"]), report["coverage"]["degraded"]) == (1, [])


def test_what_the_build_has_yet_to_generate_is_named(project):
    project.write("src/a.c", '#include "config.h"\n' + BUG)
    entries = [{"file": name, "command": "cc -I."} for name in ("../src/a.c", "parser.c")]
    project.write("build/compile_commands.json", json.dumps(entries))
    report = project.scan("--compile-db", "build")
    coverage = report["coverage"]
    assert (len(report["findings"]), coverage["failed"]) == (1, [])
    assert [gap["path"] for gap in coverage["left_out"]] == ["build/parser.c"]
    assert "`config.h` was not found. If the build generates it" in coverage["hints"][0]


def test_a_strangers_flags_start_nothing_and_write_nothing(project):
    flags = ["-Xclang", "-load", "-Xclang", "./x.so", "-fplugin=./x.so", "-MD", "-MF", "a.d"]
    flags += ["-Wp,-MD,b.d", "-save-temps", "-ftime-trace=t", "-fmodules", "--config=c", "-DN=0"]
    project.write("a.c", "int f(int n) { return n / N; }\n")
    project.write("fold.toml", f"[scan]\ncompiler-flags = {flags}\n")
    before = sorted(project.root.rglob("*"))
    report = project.scan()
    assert (len(report["findings"]), report["units"][0]["arguments"]) == (1, ["-DN=0"])
    assert sorted(project.root.rglob("*")) == before


def test_doctor_says_what_to_do_next(project, checkout):
    def next_step():
        result = project.run("doctor", "old")
        assert result.returncode == 0, result.stdout + result.stderr
        assert result.stdout.count("a planted bug is found") == 2
        return result.stdout.splitlines()[-1]

    assert next_step() == f"Next: run `{EXPORT}`, so that Fold knows your flags."
    subprocess.run(EXPORT, shell=True, cwd=checkout, check=True, capture_output=True)
    assert next_step() == "Next: run `fold scan old`."
    project.write("old/fold.toml", "[scan]\nscop = 'all'\n")
    assert "did you mean `scope`?" in next_step()


def test_doctor_fails_for_a_broken_installation(project, monkeypatch):
    monkeypatch.setenv("FOLD_LIBCLANG", str(project.write("libclang.so", "")))
    result = project.run("doctor", "--format", "json")
    assert result.returncode == 1, result.stderr
    assert "FOLD_LIBCLANG" in json.loads(result.stdout)["next_step"]
