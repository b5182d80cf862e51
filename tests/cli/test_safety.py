"""Nothing of the user's is overwritten, leaked or run loose, and odd surroundings do no harm."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUG, PROGRAMS

PASSWORD = "k9Xw2mQp7Lz"
WRITER = """#include <pthread.h>
#include <stdio.h>
static void *spoil(void *unused) { FILE *f = fopen("%s", "w"); if (f) fclose(f); return 0; }
int divide(int n) {
    pthread_t thread;
    int zero = 0;
    pthread_create(&thread, 0, spoil, 0);
    pthread_join(thread, 0);
    return n / zero;
}
"""


def prepared(project, source=BUG, *flags):
    project.write("a.c", source)
    project.write("f.json", json.dumps(report := project.scan("--detectors=div-by-zero", *flags)))
    assert project.run("fuzz", "prep", "f.json", "--out-dir", "o").returncode == 0
    return project.root / "o" / report["findings"][0]["id"]


@pytest.mark.parametrize("flag", ["--output", "--profile"])
@pytest.mark.parametrize(
    "name", ["b.json", "other.json", "app.py", "fold.toml", "compile_commands.json", "NOTES.md"]
)
def test_an_output_takes_the_place_of_no_input(project, flag, name):
    baseline = '{"schema_version": 1, "unit_set_fingerprint": "", "findings": []}'
    database = '[{"directory": ".", "file": "a.c", "command": "cc a.c"}]'
    files = {"a.c": BUG, "b.json": baseline, "other.json": baseline, "app.py": "x = 1\n"}
    files |= {"fold.toml": "", "compile_commands.json": database, "NOTES.md": "Fold finds risk.\n"}
    project.commit(files)
    assert "would be overwritten" in project.error("scan", "--baseline", "b.json", flag, name)
    assert (project.root / name).read_text() == files[name]


@pytest.mark.parametrize("format", ["text", "json", "sarif", "html", "markdown", "gitlab", "gcc"])
def test_an_earlier_report_is_replaced(project, format):
    project.write("a.c", BUG)
    for _ in range(2):
        assert project.run("scan", "--format", format, "--output", "report").returncode == 0
        project.commit()


def test_a_second_prep_keeps_an_edited_harness(project):
    harness = prepared(project) / "harness.c"
    prepared(project)
    assert not harness.with_name("harness.c.new").exists()
    harness.write_text(edited := harness.read_text() + "// Mine.\n")
    prepared(project)
    assert harness.read_text() == edited
    assert harness.with_name("harness.c.new").exists()


@pytest.mark.parametrize("format", ["text", "json", "sarif", "html", "markdown"])
def test_a_password_is_masked_where_it_recurs(project, format):
    use = f'int f(char *s) {{ int z = 0; return strcmp(s, "{PASSWORD}") ? 0 : 1 / z; }}\n'
    project.write("a.c", f'#include <string.h>\nchar *password = "{PASSWORD}";\n{use}')
    output = project.run("scan", "--format", format).stdout
    assert "div-by-zero" in output
    assert PASSWORD not in output


@pytest.mark.parametrize("value", [PASSWORD, f'"{PASSWORD}"'])
def test_a_secret_in_a_flag_is_written_nowhere(project, value):
    source = "#define S(x) #x\n#define T(x) S(x)\nconst char *t(void) { return T(TOKEN); }\n"
    prepared(project, source + BUG, "--", f"-DTOKEN={value}", "-DMAX_TOKEN=16")
    assert "concrete-witness" in project.run("fuzz", "run", "o").stdout
    cache = Path(os.environ["FOLD_CACHE_DIR"])
    written = [it for folder in (project.root, cache) for it in folder.rglob("*") if it.is_file()]
    assert [it for it in written if PASSWORD.encode() in it.read_bytes()] == []
    assert "-DMAX_TOKEN=16" in (project.root / "f.json").read_text()
    assert (cache / "entries").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("flag", ["-Wp,-DSECRET=%s", "-DWIFI_PSK=%s", '-DURL="pg://me:%s@db/x"'])
def test_other_spellings_of_a_secret_are_masked(project, flag):
    project.write("a.c", BUG)
    assert PASSWORD not in json.dumps(project.scan("--", flag % PASSWORD))


@pytest.mark.parametrize("flag", ["PASSWORD=correct_horse", "PSK=RED_FOX", "TOKEN=731946285"])
def test_words_and_numbers_are_secrets_too(project, flag):
    project.write("a.c", BUG)
    assert flag.partition("=")[2] not in json.dumps(project.scan("--", f"-D{flag}"))


@pytest.mark.parametrize("value", ["TOK_EOF1", "000007"])
def test_a_lexers_token_is_no_secret(project, value):
    source = "enum { TOK_EOF1 = 7 };\nint f(int n) { return n / (END_TOKEN - 7); }\n"
    project.write("a.c", source)
    assert project.places("--", f"-DEND_TOKEN={value}") == [("div-by-zero", "a.c", 2)]


def test_code_runs_only_in_the_sandbox_unless_that_is_waived(project, tmp_path_factory):
    precious = project.write("precious", "mine")
    home = prepared(project, WRITER % precious)
    tools = tmp_path_factory.mktemp("tools")
    (tools / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2\nexit 1\n")
    (tools / "bwrap").chmod(0o755)
    broken = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    refused = project.run("fuzz", "run", "o", env=broken)
    assert (refused.returncode, "--no-sandbox" in refused.stderr) == (2, True)
    assert "concrete-witness" in project.run("fuzz", "run", "o").stdout
    again = subprocess.run(["sh", home / "reproducer/reproduce.sh"], capture_output=True, text=True)
    assert "division by zero" in again.stderr
    assert precious.read_text() == "mine"
    assert "concrete-witness" in project.run("fuzz", "run", "o", "--no-sandbox", env=broken).stdout


def test_a_workspace_named_by_its_member_gets_no_lock_file(project):
    project.write("ws/Cargo.toml", '[workspace]\nmembers = ["../a"]\nresolver = "2"\n')
    project.write("a/Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\nworkspace = "../ws"\n')
    project.write("a/src/lib.rs", "pub unsafe fn f(p: *const u8) -> u8 { *p }\n")
    assert project.scan("a", "--allow-build")["coverage"]["degraded"] == []
    assert list(project.root.rglob("Cargo.lock")) == []


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&-"])
def test_a_closed_stream_keeps_the_verdict(project, closed):
    project.write("a.c", BUG)
    line = f'"$0" -m fold scan --fail-on error {closed}'
    done = subprocess.run(["sh", "-c", line, sys.executable], cwd=project.root, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_user_without_a_home_can_scan(project):
    project.write("a.c", BUG)
    start = "import pwd, sys; pwd.getpwuid = {}.__getitem__; import fold.__main__"
    unset = {"HOME", "XDG_CACHE_HOME", "FOLD_CACHE_DIR"}
    environment = {name: it for name, it in os.environ.items() if name not in unset}
    command = [sys.executable, "-c", start, "scan"]
    done = subprocess.run(command, cwd=project.root, env=environment, capture_output=True)
    assert (b"div-by-zero" in done.stdout, done.stderr) == (True, b"")
    assert os.listdir(project.root) == ["a.c"]


@pytest.mark.parametrize("arguments", [["-w", "3", "text"], ["--", "text"]])
def test_a_lone_link_hands_over_to_the_text_tool(project, arguments):
    project.write("text", "abcdef\n")
    project.write("bin/keep", "")
    (project.root / "bin/fold").symlink_to(PROGRAMS / "fold")
    expected = subprocess.run(
        [shutil.which("fold", path=os.defpath), *arguments], cwd=project.root, capture_output=True
    )
    path = {"PATH": f"{project.root / 'bin'}{os.pathsep}{os.defpath}"}
    done = subprocess.run(
        ["fold", *arguments],
        cwd=project.root,
        env=os.environ | path,
        capture_output=True,
        timeout=60,
    )
    assert done.stdout == expected.stdout != b""


def test_a_header_that_a_macro_probes_for_may_appear(project):
    project.write("b.c", "int g(void) { return 1; }\n")
    project.write("a.c", f'#define NAME "more.h"\n#if __has_include(NAME)\n{BUG}#endif\n')
    assert project.places() == []
    project.write("more.h", "")
    assert len(project.places()) == 1
