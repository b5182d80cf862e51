"""`fold review` on real repositories: reading the change, bad input, and the outputs."""

import json
import os

import pytest
from markdown_it import MarkdownIt

import fold
from fold.frontends.web.parsing import read_module
from fold.model.review import LEVELS
from fold.report.markdown import block, code, plain, prose
from fold.review import exported
from fold.review.kinds import kind_of
from fold.review.score import KINDS, Signals

UNSAFE = """\
import os
from flask import Flask, request
app = Flask(__name__)


@app.get("/ping")
def ping():
    os.system("ping " + request.args["host"])
"""
HALF = "int half(int n) {\n    return n / 2;\n}\n"
KEY = "q7Lm2Zx9Rt" + "4Vb8Nc1Kd5"
HOSTILE = "`` <img src=x> [a](//b.c) @team #12 www.b.c | **d** `\n# e"


@pytest.fixture
def repo(project):
    def review(**options):
        return fold.review_change(project.root, processes=1, **options)

    def after(before, files):
        project.commit(before)
        project.commit(files)
        return review(head="HEAD")

    project.git("init", "--initial-branch", "main")
    project.review, project.after = review, after
    return project


def kinds(review):
    return [reason.kind for reason in review.reasons]


def evidence(review, kind):
    return [it for reason in review.reasons if reason.kind == kind for it in reason.evidence]


def test_the_change_starts_at_the_merge_base_and_the_checkout_is_not_touched(repo):
    repo.commit({"a.py": "A = 1\n", "gone.py": "G = 1\n"})
    repo.git("checkout", "-b", "topic")
    repo.commit({"b.py": "B = 1\n"})
    repo.git("checkout", "main")
    repo.commit({"later.py": "L = 1\n"})
    repo.git("checkout", "topic")
    repo.write("a.py", "A = 2\n")
    repo.write("new.py", "N = 1\n")
    repo.write("out.json", "")
    (repo.root / "gone.py").unlink()

    def state():
        return {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}

    before = state()
    files = {it.path: it.status for it in repo.review(base="main").files}
    assert files == {"a.py": "modified", "b.py": "added", "gone.py": "deleted", "new.py": "added"}
    assert repo.review() == repo.review(base="main")
    assert [it.path for it in repo.review(base="main", head="topic").files] == ["b.py"]
    assert state() == before


def test_before_and_at_the_first_commit(repo):
    repo.write("app.py", UNSAFE)
    assert repo.review().level == "high"
    repo.commit({})
    first = repo.review(head="HEAD")
    assert (first.base, first.level, first.files[0].status) == (None, "high", "added")


def test_an_empty_change_is_low_and_says_so(repo):
    repo.commit({"a.py": "A = 1\n"})
    repo.write("a.py", "A = 1\r\n")
    result = repo.run("review", "--fail-on", "medium")
    assert result.returncode == 0
    assert "low (0/100)" in result.stdout
    assert "The change is empty" in result.stdout


def test_a_finding_that_only_moves_is_not_new(repo):
    repo.commit({"app.py": UNSAFE + f'TOKEN = "{KEY}"\n'})
    repo.git("mv", "app.py", "server.py")
    assert kinds(repo.review()) == ["moved"]
    repo.write(
        "server.py", "# Moved.\n" + UNSAFE.replace("def ping", "def probe") + f'TOKEN = "{KEY}"\n'
    )
    review = repo.review()
    assert (review.files[0].old_path, review.level, review.resolved) == ("app.py", "medium", [])
    repo.write("server.py", UNSAFE.replace(' + request.args["host"]', ""))
    assert {it.detector for it in repo.review().resolved} == {
        "command-injection",
        "hardcoded-secret",
    }


def test_a_second_finding_like_the_first_is_new(repo):
    review = repo.after(
        {"app.py": UNSAFE}, {"app.py": UNSAFE + '    os.system(request.args["b"])\n'}
    )
    assert [it.location.line for it in review.findings if it.severity != "note"] == [9]


def test_what_is_not_read_is_listed(repo):
    repo.commit({"README.md": "A\n"})
    repo.write("tool.bin", b"\0\1\2")
    repo.write("big.py", "A = 1\n" * 200_000)
    repo.write("api_pb2.py", "A = 1\n")
    repo.write("main.go", "package main\n")
    (repo.root / "link.c").symlink_to("README.md")
    repo.git("add", "--all")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},library")
    repo.git("commit", "--message", "Change")
    review = repo.review(head="HEAD")
    assert {it.path: it.reason for it in review.coverage.left_out} == {
        "api_pb2.py": "generated",
        "big.py": "larger than 1 MiB",
        "library": "a submodule",
        "link.c": "a link",
        "main.go": "its language is not analysed",
        "tool.bin": "binary",
    }
    assert review.level == "medium"
    for format in ("text", "markdown", "sarif"):
        assert "larger than 1 MiB" in fold.render_review(review, format)


def test_bad_input_exits_with_the_remedy(repo, tmp_path_factory):
    repo.commit({"a.py": "A = 1\n"})
    repo.commit({"a.py": "A = 2\n"})
    assert "`nowhere` is an unknown revision; check the name" in repo.error(
        "review", "--base=nowhere"
    )
    with pytest.raises(fold.FoldError, match="unknown revision"):
        repo.review(head="--output=x")
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    with pytest.raises(fold.FoldError, match="not in a git repository; run this inside one"):
        fold.review_change(elsewhere)
    repo.git("clone", "--depth=1", repo.root.as_uri(), str(elsewhere))
    for revisions in ({"base": "HEAD~1"}, {"head": "HEAD"}):
        with pytest.raises(fold.FoldError, match=r"shallow clone.*git fetch --unshallow"):
            fold.review_change(elsewhere, **revisions)


def test_nothing_of_the_change_is_executed(repo, tmp_path_factory):
    mark = tmp_path_factory.mktemp("marks") / "ran"
    repo.commit({"a.txt": "one\n", "src/lib.rs": "pub fn f() {}\n"})
    repo.git("config", "filter.own.clean", f"touch {mark}; cat")
    repo.git("config", "filter.own.required", "true")
    repo.write(".gitattributes", "* filter=own\n")
    repo.write("a.txt", "two\n")
    os.utime(repo.root / ".git" / "index", (1, 1))  # git then reads every file to be sure
    repo.write("Cargo.toml", '[package]\nname = "a"\nversion = "0.1.0"\n')
    repo.write("build.rs", f'fn main() {{ std::fs::write("{mark}", "").unwrap(); }}\n')
    repo.write("setup.py", f'open("{mark}", "w")\n')
    review = repo.review()
    assert not mark.exists()
    assert "--allow-build" in review.coverage.hints[0]


def test_a_change_cannot_loosen_its_own_review(repo):
    pack = 'version = 1\nname = "a"\nsanitizers = [{ names = ["str"] }]\n'
    files = {
        "app.py": UNSAFE.replace('request.args["host"]', 'str(request.args["host"])'),
        "fold.toml": '[scan]\nexclude = ["app.py"]\n',
        ".fold/packs/a.toml": pack,
    }
    assert repo.after({}, files).level == "high"
    repo.write("app.py", UNSAFE)
    assert repo.review().files[0].note == "vendored or excluded"


def test_a_new_suppression_is_a_reason(repo):
    review = repo.after(
        {}, {"app.py": UNSAFE.rstrip() + "  # fold: ignore[command-injection] ok\n"}
    )
    assert (review.level, kinds(review)[0]) == ("medium", "suppression")


def test_a_test_reaches_code_through_tables_and_hooks(repo):
    source = "def dump(): return {0}\ndef other(): return {0}\nDUMPS = dict(a=dump)\n"
    source += "class Form:\n    @validates\n    def check(self): return {0}\n"
    test = "def test_all(): assert DUMPS['a']() and Form()\n"
    review = repo.after({"a.py": source.format(1), "test_a.py": test}, {"a.py": source.format(2)})
    assert [it.location.function for it in review.findings] == ["other"]


def test_a_difference_shows_its_input_and_both_results(repo):
    review = repo.after({"a.c": HALF}, {"a.c": HALF.replace("/ 2", ">> 1")})
    [shown] = evidence(review, "differs")
    n = int(shown.values["input"].removeprefix("n = "))
    assert shown.values["old"].endswith(str(int(n / 2)))
    assert shown.values["new"].endswith(str(n >> 1))


@pytest.mark.parametrize(
    "edit",
    [
        HALF.replace("    return", "#ifdef OTHER\n    n++;\n#endif\n    return"),
        HALF.replace("n / 2", "(n) / 2") + "int limit = 3;\n",
    ],
)
def test_a_proof_does_not_cover_what_it_has_not_seen(repo, edit):
    assert repo.after({"a.c": HALF}, {"a.c": edit}).level == "medium"


def test_a_method_is_proved_with_the_flags_and_headers_of_the_checkout(repo):
    source = '#include "built.h"\nstruct Box {{ int n; int size() const; }};\n'
    source += "int Box::size() const {{ return {}; }}\n"
    repo.commit({".gitignore": "build\n", "box.cpp": source.format("n * SCALE + BASE")})
    repo.write("build/built.h", "#define BASE 1\n")
    command = "c++ -I. -DSCALE=2 -c ../box.cpp"
    entry = {"directory": str(repo.root / "build"), "file": "../box.cpp", "command": command}
    repo.write("build/compile_commands.json", json.dumps([entry]))
    repo.write("box.cpp", source.format("1 + n + n"))
    assert kinds(repo.review()) == ["equivalent"]


def test_only_public_headers_make_a_signature_high(repo):
    before = {"include/a.h": "int f(int a);\n", "src/own.h": "int g(int a);\n", "src/a.c": HALF}
    assert repo.after(before, {"src/own.h": "int g(long a);\n"}).level == "medium"
    repo.write("include/a.h", "int f(long a);\n")
    [shown] = evidence(repo.review(), "public-api")
    assert shown.values == {"old": "int (int)", "new": "int (long)"}


@pytest.mark.parametrize(
    ("path", "old", "new", "kind"),
    [
        ("src/index.ts", "export function f(a) {}", "export function f(a, b) {}", "public-api"),
        ("src/index.ts", "export function f(a) {}", "export function f(a, b?) {}", "behaviour"),
        ("src/own.ts", "export function f(a) {}", "export function f(a, b) {}", "behaviour"),
        ("kit/__init__.py", "def f(a): ...", "def f(b): ...", "public-api"),
        ("api.proto", "message A {\n  int32 a = 1;\n}", "message A {\n}", "public-api"),
        (
            "a.py",
            'def f():\n    "A."\n    return "a"',
            "def f():\n  return ('a')  # b",
            "formatting",
        ),
        ("a.py", "if a:\n    b()\n    c()", "if a:\n    b()\nc()", "behaviour"),
        ("a.js", "async function f() { await g() }", "async function f() { g() }", "behaviour"),
        (
            "a.js",
            "const f = a => ({ b: 'c' })",
            'const f = (a) => ({\n  b: "c",\n});',
            "formatting",
        ),
        ("a.c", "#define F(a) a", "#define F (a) a", "behaviour"),
        ("a.c", "int a;", "/* A. */\nint  a; // b", "formatting"),
        ("a.rs", "fn f() { g(1, 2) }", "/// F.\nfn f() {\n    g(\n1,\n2,\n)\n}", "formatting"),
        ("a.rs", "fn f() {}", "fn f() {}\n#[test]\nfn t() { f(); }", "weak-test"),
        ("a.rs", "fn f() {}", "fn f() {}\n#[test]\nfn t() { assert!(g()); }", "tests"),
        ("a_test.cc", "", "TEST(A, B) { f(); }", "weak-test"),
        ("test_a.py", "def test_a(): assert f()", "", "tests-removed"),
        (
            "test_a.py",
            "from a import f",
            "from a import f\n@patch('a.f')\ndef test_a(m): assert f()",
            "weak-test",
        ),
        (
            "test_a.py",
            "from a import f",
            "from a import f\n@patch('a.g')\ndef test_a(m): assert f()",
            "tests",
        ),
        ("pyproject.toml", '[project]\nversion = "1"', '[project]\nversion = "2"', "metadata"),
        (
            "package.json",
            '{"dependencies": {"a": "1"}}',
            '{"dependencies": {"a": "2"}}',
            "configuration",
        ),
        (
            "schema.prisma",
            "model A {\n  b String\n}",
            "model A {\n  b String?\n}",
            "schema-regression",
        ),
        ("migrations/1.sql", "", "ALTER TABLE a ADD b int NOT NULL;", "schema-regression"),
        ("migrations/1.sql", "", "ALTER TABLE a ADD b int NOT NULL DEFAULT 0;", "schema"),
        (
            "migrations/1.js",
            "",
            "exports.up = (k) => k.schema.dropTable('a');",
            "destructive-migration",
        ),
        ("migrations/1.js", "", "exports.down = (k) => k.schema.dropTable('a');", "schema"),
        (
            "app.js",
            "app.use('/a', requireAuth);\napp.use(json);",
            "app.use(json);",
            "authentication",
        ),
        ("a.py", "@admins_only\ndef f(): ...", "def f(): ...", "authentication"),
        ("a.py", "A = 1", "# @generated\nA = 2", "not-analysed"),
        ("authors.py", "def author(): return 1", "def author(): return 2", "behaviour"),
    ],
)
def test_the_first_reason(repo, path, old, new, kind):
    assert kinds(repo.after({path: old + "\n"}, {path: new + "\n"}))[0] == kind


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("src/auth/migrations/notes.md", "docs"),
        ("manual/manual.of", "docs"),
        ("docs/server.py", "source"),
        ("docs/CMakeLists.txt", "config"),
        ("requirements.txt", "config"),
        ("src/history.c", "source"),
        ("src/license.py", "source"),
        ("api/auth/yarn.lock", "lock"),
    ],
)
def test_a_name_counts_before_a_folder(path, kind):
    assert kind_of(path) == kind


@pytest.mark.parametrize(("level", "ceiling"), list(zip(LEVELS, (39, 69, 100), strict=True)))
def test_reasons_never_add_up_to_the_next_level(level, ceiling):
    signals = Signals()
    for kind in (it for it, (weight, _) in KINDS.items() if weight <= ceiling):
        signals.add(kind, "a", 1, "b")
    reasons = signals.reasons()
    most = sum(max(KINDS[it.kind][0] // 10, min(KINDS[it.kind][0], 1)) for it in reasons[1:])
    assert reasons[0].level == level
    assert sum(it.points for it in reasons) == min(ceiling, reasons[0].points + most)


def test_formats_agree_hide_secrets_and_do_not_depend_on_the_cache(repo):
    source = UNSAFE.replace('["host"]', f'["host"], password="{KEY}"')
    review = repo.after({}, {"app/server.py": source, ".env": f"API_TOKEN={KEY}\n"})
    assert review == repo.review(head="HEAD") == repo.review(head="HEAD", no_cache=True)
    outputs = {it: fold.render_review(review, it) for it in ("text", "json", "sarif", "markdown")}
    for text in outputs.values():
        assert "app/server.py" in text
        assert KEY[:8] not in text
    [run] = json.loads(outputs["sarif"])["runs"]
    assert [it["properties"]["id"] for it in run["results"]] == [it.id for it in review.findings]
    assert run["properties"]["score"] == review.score == sum(it.points for it in review.reasons)
    repo.root /= "app"
    result = repo.run("review", "--head=HEAD", "--format=json", "--fail-on=high")
    assert (result.returncode, result.stdout) == (1, outputs["json"])


def tags_in(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return {it.type for token in tokens for it in (token, *(token.children or ()))}


def test_hostile_text_stays_text():
    allowed = {"paragraph_open", "inline", "text", "code_inline", "paragraph_close"}
    for text in (plain(HOSTILE), code(HOSTILE), prose(f"`{HOSTILE}` is new"), plain("1. a")):
        assert tags_in(text) <= allowed
    assert not any(word in plain(HOSTILE) for word in ("@team", "#12", "www.b"))
    assert tags_in("\n".join(block(["```", "# a", "````"]))) == {"fence"}


def test_names_and_code_stay_text_in_a_comment(repo):
    name = HOSTILE.replace("/", "") + ".py"
    source = UNSAFE.replace('"/ping"', json.dumps("/" + HOSTILE)).replace("ping ", "``` <b>")
    comment = fold.render_review(repo.after({}, {name: source}), "markdown")
    assert "<img src=x>" in comment
    assert not tags_in(comment) & {"html_inline", "html_block", "link_open", "image"}
    assert [it for it in comment.splitlines() if it.startswith("#")][1:] == ["### New findings"]


@pytest.mark.parametrize(
    ("path", "old", "new", "level"),
    [
        ("clean.sh", "rm -rf /tmp/x\n", "rm -rf / tmp/x\n", "medium"),
        ("clean.sh", "echo a reboot\n", "echo a\nreboot\n", "medium"),
        ("clean.sh", "rm -rf /tmp/x\n", "# Tidy.\n\n  rm  -rf /tmp/x\n", "low"),
        ("bin/install", "#!/bin/sh\ncp a b\n", "#!/bin/sh\nrm b\n", "medium"),
        ("manual/2html", "#!/bin/sh\ncp a b\n", "#!/bin/sh\ncp a c\n", "low"),
        ("templates/history.html", "{{ x }}\n", "{{ x|safe }}\n", "medium"),
        ("INSTALL", "Run make.\n", "Run make twice.\n", "low"),
        ("config.h.in", "#define CHECKS 1\n", "#define CHECKS 0\n", "medium"),
        ("sizes.inc", "# define MOST 8\n", "# define MOST 80\n", "medium"),
        ("sizes.inc", "#define MOST 8\n", "/* Of a row. */\n#define MOST 8\n", "low"),
        ("f.pyx", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", "medium"),
    ],
)
def test_what_only_looks_like_layout_or_docs_is_not_low(repo, path, old, new, level):
    assert repo.after({path: old}, {path: new}).level == level


def test_a_rename_does_not_let_a_new_mark_hide_written_code(repo):
    repo.commit({"a.py": UNSAFE})
    repo.git("mv", "a.py", "b.py")
    repo.write("b.py", f"# @generated\n{UNSAFE}    os.remove('x')\n")
    assert kinds(repo.review()) == ["not-analysed"]


def test_a_mark_in_a_new_file_hides_neither_its_code_nor_a_secret(repo):
    repo.commit({"a.md": "A\n"})
    repo.write("b.py", f"# @generated\n{UNSAFE}")
    assert kinds(repo.review()) == ["not-analysed"]
    repo.write("b.py", "# @generated\nTOKEN = 'ghp_" + "q7Lm2Zx9Rt" * 4 + "'\n")
    assert kinds(repo.review())[0] == "security-finding"


def test_moving_middleware_turns_it_off(repo):
    repo.commit({"middleware.ts": "function middleware() {}\n"})
    repo.git("mv", "middleware.ts", "old.ts")
    assert kinds(repo.review())[0] == "configuration"


def test_settings_that_move_are_a_change_of_configuration(repo):
    repo.commit({".github/workflows/ci.yml": "on: push\n"})
    repo.git("mv", ".github/workflows/ci.yml", ".github/ci.yml")
    assert kinds(repo.review()) == ["configuration"]


def test_a_function_that_runs_uncalled_is_no_harmless_helper(repo):
    same = HALF.replace("return n / 2", "int m = n / 2; return m")
    early = "__attribute__((constructor)) static void early(void) { __builtin_trap(); }\n"
    review = repo.after({"a.c": HALF}, {"a.c": same + early})
    assert {"equivalent", "behaviour"} <= set(kinds(review))


def shown_in_reports(review, text):
    return all(text in fold.render_review(review, it) for it in ("text", "markdown", "sarif"))


def test_gaps_in_untouched_files_are_shown(repo):
    before = {"a.c": HALF, "broken.c": '#include "lost.h"\n', "huge.c": "int n;\n" * 200_000}
    review = repo.after(before, {"a.c": HALF.replace("2", "3")})
    assert [it.path for it in review.coverage.degraded] == ["broken.c"]
    assert shown_in_reports(review, "broken.c")
    assert shown_in_reports(review, "huge.c")


def test_untouched_files_outside_the_build_are_not_listed(repo):
    entry = {"directory": str(repo.root), "file": "a.c", "arguments": ["cc", "-c", "a.c"]}
    before = {"a.c": HALF, "demo.c": HALF, "compile_commands.json": json.dumps([entry])}
    assert repo.after(before, {"a.c": HALF.replace("2", "3")}).coverage.left_out == []


def test_headers_beyond_the_limit_are_counted_and_included_ones_come_first(repo, monkeypatch):
    monkeypatch.setattr(exported, "_MOST_BORROWED", 2)
    source = '#include "out/z/built.h"\n' + HALF
    repo.commit({".gitignore": "out\n", "a.c": source})
    for name in ("a.h", "b.h", "c.h", "z/built.h"):
        repo.write(f"out/{name}", "#define TWO 2\n")
    repo.write("a.c", source.replace("2", "TWO"))
    review = repo.review()
    assert (kinds(review), review.coverage.degraded) == (["equivalent"], [])
    assert shown_in_reports(review, "2 of 4 headers")


def test_a_change_of_mode_alone_is_seen_unless_git_ignores_modes(repo):
    repo.commit({"run.sh": "echo a\n", "notes.md": "A\n"})
    for name in ("run.sh", "notes.md"):
        (repo.root / name).chmod(0o755)
    assert [it.message for it in evidence(repo.review(), "moved")] == ["it becomes executable"] * 2
    repo.git("config", "core.fileMode", "false")
    os.utime(repo.root / "run.sh", (1, 1))
    assert kinds(repo.review()) == ["empty"]


@pytest.mark.parametrize(
    ("beside", "first"),
    [
        ({}, "not-analysed"),
        ({"README.md": "A\n", "src/a.js": "// Once.\nrun(1);\n"}, "not-analysed"),
        ({"yarn.lock": "a@2\n"}, "generated"),
        ({"src/a.js": "run(2);\n"}, "behaviour"),
    ],
)
def test_built_code_is_low_only_beside_what_may_build_it(repo, beside, first):
    before = {"src/a.js": "run(1);\n", "dist/a.js": "// @generated\nrun(1);\n"}
    found = kinds(repo.after(before, {"dist/a.js": "// @generated\nrun(2);\n", **beside}))
    assert (found[0], "generated" in found) == (first, first != "not-analysed")


ADMIN, GUEST = {"name": "ann", "role": "admin"}, {"name": "bob", "role": "guest"}


@pytest.mark.parametrize(
    ("path", "old", "new", "level"),
    [
        ("users.json", [GUEST], [GUEST | {"role": "admin"}], "high"),
        (
            "users.json",
            [ADMIN, GUEST],
            [ADMIN | {"role": "guest"}, GUEST | {"role": "admin"}],
            "high",
        ),
        ("users.json", [ADMIN], [GUEST, ADMIN | {"city": "Bern"}], "low"),
        ("users.json", {"bob": {"isAdmin": False}}, {"bob": {"isAdmin": True}}, "high"),
        ("plans.json", {"permissions": ["read"]}, {"permissions": ["read", "write"]}, "high"),
        (
            "plans.json",
            {"permissions": ["read", "write"]},
            {"permissions": ["write", "read"]},
            "low",
        ),
        ("config/roles.json", {"guest": ["read"]}, {"guest": ["*"]}, "high"),
        ("roles.json", {"guest": {"label": "Guest"}}, {"guest": {"label": "Visitor"}}, "low"),
        ("messages/de.json", {}, {"menu": {"roles": "Rollen"}}, "low"),
        ("plans.json", {"roles": ["Guest"]}, {"roles": ["Administrator"]}, "high"),
        ("files.json", {"permissions": "0600"}, {"permissions": "0644"}, "low"),
        ("chat.json", [{"role": "user"}], [{"role": "assistant"}], "low"),
        ("tests/users.json", [GUEST], [GUEST | {"role": "admin"}], "low"),
    ],
)
def test_data_that_grants_rights_is_authorization(repo, path, old, new, level):
    assert repo.after({path: json.dumps(old)}, {path: json.dumps(new)}).level == level


def test_data_that_does_not_parse_loses_no_rights(repo):
    text = json.dumps([ADMIN])
    assert kinds(repo.after({"users.json": text}, {"users.json": f"// All.\n[{text}]"})) == ["data"]


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (
            "include/a.h",
            "struct Box { int kept; int last; };",
            "struct Box { int kept; char flag; int last; };",
            "`Box` gains `char flag`, moves `last`, and goes from 8 to 12 bytes",
        ),
        (
            "include/a.h",
            "struct Box { int kept; int (*f)(int, int); };",
            "struct Box { int kept; int (*f)(int); };",
            "`Box` loses `int (*)(int, int) f`, and gains `int (*)(int) f`",
        ),
        (
            "src/lib.rs",
            "pub struct Box { pub kept: Map<u8, u8>, pub size: u8 }",
            "pub struct Box { pub kept: Map<u8, u8>, pub size: u16 }",
            "`Box` loses `pub size: u8`, and gains `pub size: u16`",
        ),
    ],
)
def test_a_layout_shows_only_what_changed(repo, path, old, new, message):
    [shown] = evidence(repo.after({path: old}, {path: new}), "public-api")
    assert shown.message == message
    assert "kept" in shown.values["old"]


def test_a_failure_in_the_base_is_shown(repo, monkeypatch):
    def read_or_fail(path, data):
        if b"old" in data:
            raise MemoryError
        return read_module(path, data)

    monkeypatch.setattr("fold.pipeline.lanes.web.project.read_module", read_or_fail)
    review = repo.after({"a.py": UNSAFE + "old = 1\n"}, {"a.py": UNSAFE})
    assert shown_in_reports(review, "its findings may not be new")
