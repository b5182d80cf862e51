"""The lane of JavaScript, TypeScript and Python, knowledge packs, and secrets.

A fixture is a project: `--- PATH` starts each file, and `expect: DETECTOR` marks the only lines
that may be reported.
"""

import json
import re
from pathlib import Path

import pytest
from conftest import TESTS
from marked import expected_in

import fold
from fold.benchmark.corpora import Request, benchmark_python
from fold.frontends.web.parsing import read_module
from fold.model.progress import no_progress
from fold.model.secrets import find_secrets, masked

FIXTURES = sorted((TESTS / "fixtures" / "web").glob("*.txt"))
ROUTE = """\
import os
from flask import Flask, request
from helpers import clean
app = Flask(__name__)
@app.get("/")
def index():
    {}
"""
# In two halves, so that this file holds none of them.
KEY = "q7Lm2Zx9Rt" + "4Vb8Nc1Kd5"
SECRETS = {
    "settings.py": f'SECRET_KEY = "{KEY}"',
    "app.py": 'app.secret_key = "super-secret' + '-key"',
    "client.ts": f'const options = {{ apiKey: "{KEY}" }};',
    "login.c": f'#define DB_PASSWORD "{KEY}"',
    "lib.rs": f'const API_TOKEN: &str = "{KEY}";',
    ".env": f"export DATABASE_PASSWORD={KEY}",
    "deploy.yml": f"url: postgres://shop:{KEY}@db.shop.net/shop",
    "server.js": "app.use(session({ secret: 'purple" + " tractor' }));",
    "README.md": f"Use ghp_{KEY}{KEY} to log in.",
    "id_rsa": "-----BEGIN RSA PRIVATE" + f" KEY-----\n{KEY * 3}\n-----END RSA PRIVATE KEY-----",
}
NO_SECRETS = [
    '"reset_password": "1/m/ip,1/m/key",',
    'password = os.environ["DATABASE_PASSWORD"]',
    'PASSWORD_FIELD = "user_password_input"',
    'token = "access_token"',
    'const TOKEN: &str = "$json_kit::private::RawValue";',
    'SECRET_KEY = "secret_key"',
    'secret = "your-secret-goes-here-123"',
    "# api_key: MyAPIkey",
    '"apiKey": "sk-my-2nd-key"',
    "var accessToken = '?access_token=' + given;",
    "api_key: ${SHOP_API_KEY}",
    '"password": "Passwort vergessen"',
    f'token_url = "https://shop.net/{KEY}"',
    f'checksum = "{KEY}"',
    "url: postgres://shop:shop@localhost/shop",
    "const adminToken = process.env.ORG_ADMIN_TOKEN;",
    'key = "AKIAIOSFODNN7EXAMPLE"',
]


def places(project, monkeypatch, *paths, **options):
    monkeypatch.chdir(project.root)
    report = fold.scan(*paths, processes=1, **options)
    assert (report.coverage.failed, report.coverage.cut_short) == ([], [])
    return sorted((it.location.path, it.location.line, it.detector) for it in report.findings)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_fixture_is_exact(fixture, project, monkeypatch):
    _, *parts = re.split(r"(?m)^--- (.*)\n", fixture.read_text())
    expected = []
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        project.write(name, text)
        expected += [(name, *it) for it in expected_in(text)]
    found = places(project, monkeypatch, scope=["security"], detectors=["missing-auth"])
    assert found == sorted(expected)


def test_a_check_that_a_setting_turns_off_gives_a_suspect(project):
    body = 'if settings.STRICT: int(request.args["a"])\n    os.system(request.args["a"])'
    project.write("app.py", ROUTE.format(body))
    report = fold.scan(project.root, processes=1)
    assert (report.findings, report.coverage.suspects) == ([], {"optional-check": 1})
    [suspect] = fold.scan(project.root, processes=1, include_suspects=True).findings
    assert (suspect.severity, suspect.evidence.suppressed_by) == ("note", "optional-check")


def test_missing_auth_runs_only_when_named(project):
    project.write("a.py", "A = 1\n")
    assert "missing-auth" not in fold.scan(project.root, processes=1).detectors


def test_an_edit_to_a_template_is_seen_through_the_cache(project, monkeypatch):
    call = 'return render_template("a.html", who=request.args["a"])'
    project.write("app.py", ROUTE.format(call).replace("Flask,", "Flask, render_template,"))
    project.write("templates/a.html", "{{ who }}")
    assert places(project, monkeypatch) == []
    project.write("templates/a.html", "{{ who|safe }}")
    assert places(project, monkeypatch) == [("templates/a.html", 1, "unsafe-html")]


def test_an_edit_to_a_helper_is_seen_through_the_cache(project, monkeypatch):
    project.write("app.py", ROUTE.format('os.system(clean(request.args["a"]))'))
    assert places(project, monkeypatch, "app.py") == []
    project.write("helpers.py", "def clean(text): return text.strip()")
    assert places(project, monkeypatch, "app.py") == [("app.py", 7, "command-injection")]
    quoting = "from shlex import quote\ndef clean(text): return quote(text)\n"
    project.write("helpers.py", quoting)
    assert places(project, monkeypatch, "app.py") == []
    project.write("helpers.py", "def unused(): ...\n" + quoting)
    assert fold.scan("app.py", processes=1).coverage.units_from_cache == 1
    project.write("helpers.py", quoting + "def quote(text): return text\n")
    assert places(project, monkeypatch, "app.py") == [("app.py", 7, "command-injection")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_places_count_characters_however_the_file_is_saved(project, encoding):
    text = ROUTE.format('x = "é"; os.system(request.args["a"])').replace("\n", "\r\n")
    project.write("app.py", text.encode(encoding))
    [finding] = fold.scan(project.root, processes=1).findings
    assert (finding.location.line, finding.location.column) == (7, 14)


def test_what_is_not_analysed_is_listed(project):
    project.write("broken.py", "def f(:\n")
    project.write("deep.js", "x = " + "[\n" * 3000 + "]" * 3000)
    project.write("app.min.js", "eval(location.hash)")
    project.write("packed.js", "eval(location.hash);" * 500)
    project.write("dump.csv", "a,b\n" * 9_000_000)
    project.write("node_modules/a/package.json", "{}")
    project.write("node_modules/a/index.js", "eval(location.hash)")
    report = fold.scan(project.root, processes=1)
    assert report.findings == []
    assert [Path(it.path).name for it in report.coverage.degraded] == ["broken.py", "deep.js"]
    reasons = [it.reason for it in report.coverage.left_out]
    assert reasons == ["minified", "minified", "it is too large to search for secrets"]


def test_a_project_adds_its_own_pack(project, monkeypatch):
    project.write("app.py", ROUTE.format("os.system(clean(queue.take())); shell.run(queue.take())"))
    project.write("helpers.py", "def clean(text): return text")
    assert places(project, monkeypatch) == []
    pack = """
        version = 1
        name = "ours"
        sources = [{ names = ["queue.take()"] }]
        sanitizers = [{ names = ["helpers.clean"] }]
        sinks = [{ names = ["shell.{run,start}"], detector = "command-injection" }]
    """
    project.write(".fold/packs/ours.toml", pack)
    [finding] = fold.scan(processes=1).findings
    assert "`shell.run`" in finding.message
    project.write(".fold/packs/ours.toml", pack.replace("detector", "detecter"))
    assert "ours.toml is not a knowledge pack" in project.error("scan")
    project.write(".fold/packs/ours.toml", pack.replace("= 1", "= 2"))
    assert "upgrade Fold" in project.error("scan")


def test_secrets_are_found_in_any_text_and_shown_nowhere(project, monkeypatch):
    for name, text in SECRETS.items():
        project.write(name, text + "\n")
    project.write("docs/setup.md", SECRETS[".env"])
    project.write("defaults.yml", 'secret_key: "verysecretwords"')
    project.write(".yarn/releases/yarn.cjs", SECRETS["client.ts"])
    project.write("yarn.lock", f'csrf-token: "{KEY}"')
    project.write("tests/test_login.py", SECRETS["settings.py"])
    project.write("both.py", ROUTE.format(f'os.system(request.args["a"], password="{KEY}")'))
    found = places(project, monkeypatch)
    assert {it[0] for it in found if it[2] == "hardcoded-secret"} == {*SECRETS, "both.py"}
    report = fold.scan(processes=1)
    for format in fold.api.FORMATS:
        assert KEY[:8] not in fold.render(report, format)


def test_a_weak_signing_secret_is_not_shown(project):
    project.write("a.js", 'require("jsonwebtoken").sign(claims, "tulip");')
    report = fold.scan(project.root, processes=1)
    assert report.findings[0].evidence.values == {"rule": "jwt-auth/weak-secret"}
    assert "tulip" not in fold.render(report)


@pytest.mark.parametrize("line", NO_SECRETS)
def test_this_is_no_secret(line):
    assert find_secrets(line, is_code=False) == []
    assert masked(line) == line


def test_a_settings_file_can_be_scanned_alone(project):
    project.write("app.yml", "debug: false\n")
    assert json.loads(project.run("scan", "app.yml", "--format=json").stdout)["findings"] == []
    assert "run `fold review`" in project.error("scan", "--detectors", "weak-test")


def test_the_benchmark_counts_no_case_as_clean_that_was_not_analysed(project, monkeypatch):
    def read_or_fail(path, data):
        if "lost" in path:
            raise MemoryError
        return read_module(path, data)

    monkeypatch.setattr("fold.pipeline.lanes.web.project.read_module", read_or_fail)
    project.write("expectedresults-0.1.csv", "kept,cmdi,false\nlost,cmdi,false\n")
    for name in ("kept", "lost"):
        project.write(f"testcode/{name}.py", "A = 1\n")
    result = benchmark_python.run(Request(project.root, processes=1), no_progress)
    assert result.document["groups"]["all"]["safe"] == 1
    assert [Path(it.path).name for it in result.document["gaps"]] == ["lost.py"]
    assert "lost.py" in result.text
