"""Suppressions, excludes and changed files."""

import os

import pytest
from conftest import BUG

import fold

DIVISION = "int f{0}(int n) {{ int zero = 0; return n / zero; }}"


def test_nolint_is_honoured_and_stale_comments_are_listed(project):
    comments = [
        ("", "// NOLINT", True),
        ("// NOLINTNEXTLINE(div-by-zero)", "", True),
        ("", "/* NOLINT(cert-x, clang-analyzer-core.DivideZero) */", True),
        ("", "// NOLINT(clang-analyzer-*)", True),
        ("", "// NOLINT(readability-*)", False),
        ("// NOLINTBEGIN(fold-div-by-zero)", "", True),
        ("// NOLINTEND(fold-div-by-zero)", "", False),
        ("// fold: ignore[leak] no longer", "", False),
        ("", "// fold: ignore[div-by-zer]", False),
        ("", "// fold: ignore[div-by-zero, clone] that one did not run", True),
        ("", "// NOLINT(fold-oob)", False),
    ]
    lines = [f"{up}\n{DIVISION.format(n)} {on}\n" for n, (up, on, _) in enumerate(comments)]
    report = fold.scan(project.write("a.c", "".join(lines) + "int g; // NOLINT\n"))
    shown = [f"f{n}" for n, (_, _, is_silenced) in enumerate(comments) if not is_silenced]
    assert [finding.location.function for finding in report.findings] == shown
    assert [gap.reason for gap in report.coverage.stale_suppressions] == [
        "line 15: no `leak` finding is left here; remove the comment",
        "line 18: `div-by-zer` is no detector; did you mean `div-by-zero`?",
        "line 22: no `oob` finding is left here; remove the comment",
    ]
    assert "Stale suppressions: 3 comments" in fold.render(report)


@pytest.mark.parametrize("folder", [".", "src"])
def test_excludes_and_vendored_paths_are_relative_to_the_file(project, folder, monkeypatch):
    project.write("fold.toml", "[scan]\nexclude = ['tests', '*.pb.c']\nvendored = 'src\\zip'\n")
    for name in ("tests/t.c", "src/m.pb.c", "src/zip/z.c", "src/zip/z.h"):
        project.write(name, "static inline " + BUG)
    project.write("src/a.c", '#include "zip/z.h"\nint g(void) { return 1 / (divide(1) & 0); }\n')
    monkeypatch.chdir(project.root / folder)
    report = fold.scan(project.root)
    assert [finding.location.function for finding in report.findings] == ["g"]
    assert (report.coverage.units, report.coverage.functions) == (1, 1)


def test_changed_since_keeps_findings_whose_trace_touches_the_change(project):
    project.write("old.c", BUG)
    project.write("user.c", "int step(void);\nint per(int n) { return n / step(); }\n")
    project.write("stép.c", "int step(void) { return 1; }\n")
    assert "needs git and a checkout" in project.error("scan", "--changed-since", "HEAD")
    project.commit()
    assert project.places("--changed-since", "HEAD") == []
    project.write("stép.c", "int step(void) { return 0; }\n")
    project.write("new.c", DIVISION.format(1))
    assert [place[1] for place in project.places("--changed-since", "HEAD")] == ["new.c", "user.c"]
    assert "fetch it" in project.error("scan", "--changed-since", "nowhere")


def test_a_filter_may_leave_one_language_without_files(project):
    project.write("a.c", BUG)
    project.write("b.rs", "fn main() {}\n")
    project.write("c.py", "def main():\n    return 0\n")
    assert project.scan("--path-regex", r"\.c$")["scanned"] == ["a.c"]
    assert project.scan("--path-regex", r"\.py$")["scanned"] == ["c.py"]
    assert "leaves no file" in project.error("scan", "--path-regex", r"\.go$")


@pytest.mark.parametrize("name", ["plain", "a=b"])
def test_changed_since_runs_no_filter_of_the_repository(project, name):
    project.write("a.c", BUG.replace("= 0", "= 1"))
    project.write(".gitattributes", f"*.c filter={name}\n")
    project.commit()
    with (project.root / ".git/config").open("a") as config:
        config.write(f'[filter "{name}"]\nclean = touch ran && cat\nrequired = true\n')
    project.write("a.c", BUG)
    assert len(project.places("--changed-since", "HEAD")) == 1
    assert not (project.root / "ran").exists()


def test_changed_since_sees_into_a_submodule_that_has_moved(project):
    project.write("part/a.c", BUG)
    project.folder("part").commit()
    project.commit()
    assert project.places("--changed-since", "HEAD") == []
    project.write("part/a.c", "\n" + BUG)
    project.folder("part").commit()
    assert len(project.places("--changed-since", "HEAD")) == 1


def test_many_folders_hide_no_source_silently(project, monkeypatch):
    monkeypatch.setattr("fold.pipeline.inputs.walk.MOST_FOLDERS", 4)
    for number in range(6):
        project.write(f"node_modules/{number}/package.json", "")
    project.write("src/deep/a.c", BUG)
    assert len(fold.scan(project.root, processes=1).findings) == 1
    project.write("tools/one/two/b.c", BUG)
    assert "in parts" in fold.scan(project.root, processes=1).coverage.left_out[-1].reason


def test_a_folder_that_cannot_be_listed_is_named_once(project, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    project.write("a.c", BUG)
    project.write("locked/b.c", BUG)
    monkeypatch.setattr(os, "scandir", scandir)  # modes do not stop the superuser
    (gap,) = fold.scan(project.root, processes=1).coverage.left_out
    assert gap.path.endswith("locked")
    assert gap.reason == "the folder cannot be listed: Permission denied"


@pytest.mark.parametrize(
    ("name", "text", "detector"),
    [
        ("a.rs", "fn f() {}\n", "complexity"),
        ("a.py", "A = 1\n", "complexity"),
        ("a.py", "A = 1\n", "hardcoded-secret"),
    ],
)
def test_the_other_walks_say_where_they_stop(project, monkeypatch, name, text, detector):
    def stops():
        report = fold.scan(project.root, processes=1, detectors=[detector])
        return sum("in parts" in gap.reason for gap in report.coverage.left_out)

    monkeypatch.setattr("fold.pipeline.inputs.walk.MOST_FOLDERS", 4)
    project.write(name, text)
    project.write(f"one/two/three/{name}", text)
    assert stops() == 0
    project.write(f"one/two/three/four/{name}", text)
    assert stops() == 1
