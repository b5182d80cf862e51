"""`fold lsp`, as an editor sees it."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import BUG, TESTS, WITH_FOLD
from editor import PATIENCE, Editor
from pygls.workspace import PositionCodec

from fold.lsp.buffers import Buffer
from fold.lsp.projects import Project, project_of
from fold.lsp.suppressing import suppression
from fold.pipeline.results.suppressions import comments_in

FIXED = BUG.replace("= 0", "= 1")
CALLER = "int share(int, int);\nint main(void) { return share(8, 0); }\n"
CALLEE = "\f\nint share(int n, int parts) {\n    /* \U0001f600 */ return n / parts;\n}\n"
IN_NEOVIM = """
local function save(text, count)
  vim.api.nvim_buf_set_lines(0, 1, 2, true, { text })
  vim.cmd("write")
  assert(vim.wait(PATIENCE, function() return #vim.diagnostic.get(0) == count end), text)
  return vim.diagnostic.get(0)[1]
end
assert(vim.wait(PATIENCE, function() return #vim.diagnostic.get(0) == 1 end), "at opening")
save("    int zero = 1;", 0)
local found = save("    int zero = 0;", 1)
io.stdout:write(found.lnum, " ", found.col, " ", found.message)
vim.api.nvim_win_set_cursor(0, { 3, 11 })
vim.ui.select = function(actions, _, choose) choose(actions[1]) end
vim.lsp.buf.code_action()
assert(vim.wait(PATIENCE, function() return vim.api.nvim_buf_line_count(0) == 5 end), "the action")
save("    int zero = 0;", 0)
""".replace("PATIENCE", str(PATIENCE * 1000))


def with_edit(text, edit):
    lines, at = text.split("\n"), edit.range.start
    line = lines[at.line]
    lines[at.line] = line[: at.character] + edit.new_text + line[at.character :]
    return "\n".join(lines)


def test_neovim_with_the_documented_settings(project):
    page = (TESTS.parent / "docs/editors.md").read_text()
    current, older = re.findall(r"(?s)```lua\n(.*?)```", page)
    project.write("init.lua", f"if vim.lsp.enable then\n{current}else\n{older}end\n")
    project.write("steps.lua", IN_NEOVIM)
    project.commit({"a.c": BUG})
    home = {f"XDG_{name}_HOME": str(project.root / ".git") for name in ("CACHE", "STATE", "DATA")}
    done = subprocess.run(
        ["nvim", "--headless", "-n", "-u", "init.lua", "a.c", "+luafile steps.lua", "+quitall!"],
        cwd=project.root,
        env=os.environ | WITH_FOLD | home,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("2 11 `zero`") and "Error" not in done.stderr, done.stderr
    assert "    /* fold: ignore[div-by-zero] */\n    return" in (project.root / "a.c").read_text()


def test_a_fault_across_files_with_its_trace_manual_and_progress(project):
    project.write("main.c", CALLER)
    project.write("my lib/share.c", CALLEE)
    with Editor(project) as editor:
        (found,) = editor.open("my lib/share.c")
        assert (found["code"], found["severity"]) == ("div-by-zero", 1)
        assert found["range"]["start"] == {"line": 2, "character": 20}  # in UTF-16
        first, *_, last = found["relatedInformation"]
        assert first["location"]["uri"] == editor.uri("main.c")
        assert last["location"]["range"] == found["range"]
        editor.wait(lambda it: it.get("params", {}).get("value") == {"kind": "end"})
        kinds = [it["value"]["kind"] for it in editor.told("$/progress")]
        assert (kinds[0], kinds[-1]) == ("begin", "end")
        editor.type("my lib/share.c", f"// not saved\n{CALLEE}")
        assert editor.at("hover", "my lib/share.c", 2) is None
        assert "CWE-369" in editor.at("hover", "my lib/share.c", 3)["contents"]["value"]
        (action,) = editor.at("codeAction", "my lib/share.c", 3)
        (edit,) = action["edit"]["changes"][editor.uri("my lib/share.c")]
        assert edit["range"]["start"] == {"line": 3, "character": 0}
        editor.open("main.c", waits=False)
        editor.save("main.c", CALLER.replace("0", "2"))
        assert editor.diagnostics("my lib/share.c") == []


def test_the_edited_function_is_shown_first_and_its_callers_follow(project):
    caller = "int parts(int);\nint share(void) { return 8 / parts(1); }\n"
    project.write("a.c", f"{caller}int parts(int n) {{ return n; }}\n")

    def lines():
        return [it["range"]["start"]["line"] for it in editor.diagnostics("a.c")]

    with Editor(project) as editor:
        assert editor.open("a.c") == []
        editor.save("a.c", f"{caller}int parts(int n) {{ return n == 7 ? 1 / (n - 7) : 0; }}\n")
        assert (lines(), lines()) == ([2], [1, 2])
        assert len(project.places()) == 2  # the draft has left nothing wrong in the cache
        editor.save("a.c", f"{caller}int parts(int n) {{ return n + 1; }}\n")
        assert (lines(), lines()) == ([1], [])


def test_settings_and_the_baseline_count_and_a_wrong_one_is_named(project):
    project.write("a.c", BUG)
    project.run("scan", "--format", "json", "--output", "found.json")
    project.run("baseline", "create", "found.json", "--output", "fold-baseline.json")
    project.write("fold.toml", "[detectors.div-by-zero]\nseverity = 'note'\n")
    with Editor(project) as editor:
        assert editor.open("a.c") == []
        editor.save("a.c", BUG + BUG.replace("divide", "other"))
        (found,) = editor.diagnostics("a.c")
        assert (found["range"]["start"]["line"], found["severity"]) == (6, 3)
        project.write("fold.toml", "[scan]\nscop = 'all'\n")
        for _ in range(2):
            editor.save("a.c", BUG)
            assert editor.diagnostics("a.c") == []
        (told,) = editor.told("window/showMessage")
        assert "did you mean `scope`?" in told["message"]


def test_a_newer_save_ends_a_scan_and_leaving_ends_all(project, tmp_path_factory, monkeypatch):
    """Clang waits at the pipe for ever, so only a scan that is ended lets go of it."""
    monkeypatch.setenv("TMPDIR", str(scratch := tmp_path_factory.mktemp("scratch")))
    os.mkfifo(pipe := tmp_path_factory.mktemp("pipe") / "pipe")
    hanging = f'#define NAME "{pipe}"\n#include NAME\n{FIXED}'

    def assert_let_go(writer):
        with pytest.raises(BrokenPipeError), writer:
            for _ in range(1 << 16):
                writer.write(b" " * 1024)

    project.write("a.c", hanging)
    with Editor(project) as editor:
        editor.open("a.c", waits=False)
        writer = pipe.open("wb", buffering=0)
        editor.save("a.c", BUG)
        assert len(editor.diagnostics("a.c")) == 1
        assert_let_go(writer)
        editor.save("a.c", hanging)
        writer = pipe.open("wb", buffering=0)
    assert_let_go(writer)
    assert list(scratch.iterdir()) == []


def test_no_build_is_started_and_the_gap_is_shown(project):
    project.write("Cargo.toml", '[package]\nname = "p"\nversion = "0.1.0"\n')
    project.write("build.rs", 'fn main() { std::fs::write("ran", "").unwrap(); }\n')
    project.write("src/lib.rs", "pub fn one() -> u8 { 1 }\n")
    project.write("a.c", BUG)
    with Editor(project) as editor:
        (gap,) = editor.open("src/lib.rs")
    assert (gap["code"], "Cargo was not started" in gap["message"]) == ("coverage", True)
    assert not (project.root / "ran").exists()


def test_which_project_a_file_is_in(project, monkeypatch):
    root = project.root
    monkeypatch.setenv("HOME", str(root))
    project.folder("app").write("fold.toml", "")
    project.write("other/.git/HEAD", "")
    assert project_of(root / "app/src/a.c", [root / "app/src"]) == Project(root / "app")
    assert project_of(root / "other/src/a.c", []) == Project(root / "other")
    assert project_of(root / "a.c", [root]) == Project(root, root / "a.c")
    assert project_of(Path("/usr/include/stdio.h"), [root / "app"]) is None


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.cpp", "{\r\n\tf();\r\n", "{\r\n\t// @\r\n\tf();\r\n"),
        ("a.py", 'if a:\n    run(f"""', 'if a:\n    # @\n    run(f"""'),
        ("a.cpp", "#define F \\\n  f(); \\\n", "#define F \\\n  f(); /* @ */ \\\n"),
        ("a.c", "// fold: ignore[uaf]\nf();", "// fold: ignore[uaf]\nf(); /* @ */"),
        ("a.tsx", "<p>\n  <b html={a} />", "<p>\n  {/* @ */}\n  <b html={a} />"),
        (".env", "\nKEY=a", "\n# @\nKEY=a"),
        ("a.json", '{\n"key": 1}', None),
    ],
)
def test_a_suppression_stands_where_it_harms_nothing(name, text, expected):
    edit = suppression(Buffer("", text, None, PositionCodec()), name, 1, "oob")
    edited = edit and with_edit(text, edit)
    assert edited == (expected and expected.replace("@", "fold: ignore[oob]"))
    if edited:
        line = 2 + edited.count("\n") - text.count("\n")
        comments = comments_in(enumerate(edited.splitlines(), 1))
        assert any(line in it.covers and it.silences("oob") for it in comments)
