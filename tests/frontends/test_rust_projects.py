"""The Rust lane as users meet it: Cargo projects, permission to build, and bad input."""

import json
import os
import shutil
from pathlib import Path

import fold
from fold.frontends.rust import cargo
from fold.frontends.rust.extract import CrateTask, Request, extract
from fold.model.profile import Profile

UNCHECKED = "pub fn at(s: &[u8], i: usize) -> u8 {\n    unsafe { *s.get_unchecked(i) }\n}\n"
PROMISE = "pub struct Cell<T>(T);\nunsafe impl<T> Send for Cell<T> {}\n"
SHELL = """pub fn run(script: &str) {
    std::process::Command::new("sh").arg("-c").arg(script).status().unwrap();
}
"""


def package(project, folder, name, source, more="", file="lib.rs"):
    manifest = f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'
    project.write(f"{folder}/Cargo.toml", manifest)
    project.write(f"{folder}/src/{file}", source)


def listing(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_workspace_is_analysed_together_and_left_as_it_was(project):
    project.write("ws/Cargo.toml", '[workspace]\nmembers = ["app", "my-jobs"]\nresolver = "2"\n')
    package(project, "outside", "outside", UNCHECKED)
    package(project, "ws/my-jobs", "my-jobs", SHELL)
    needs = '[dependencies]\nmy-jobs = { path = "../my-jobs" }\n'
    needs += 'outside = { path = "../../outside" }\n'
    main = "fn main() {\n    my_jobs::run(&std::env::args().nth(1).unwrap());\n}\n"
    package(project, "ws/app", "app", main, needs, "main.rs")
    project.write("ws/Cargo.lock", "version = 3\n")  # out of date, so Cargo rewrites it
    before = listing(project.root)
    report = project.scan("ws", "--allow-build", "--offline")
    assert listing(project.root) == before
    (finding,) = report["findings"]
    assert finding["location"]["path"] == "ws/my-jobs/src/lib.rs"
    assert finding["trace"][0]["path"] == "ws/app/src/main.rs"
    assert (finding["backend"], finding["lane"]) == ("rust", "rust-mir")
    assert finding["evidence"]["cross_tu"]
    assert report["coverage"]["degraded"] == []


def test_build_scripts_run_only_when_allowed(project):
    package(project, "p", "p", UNCHECKED + PROMISE)
    marker = project.root / "ran"
    project.write("p/build.rs", f'fn main() {{ std::fs::write(r"{marker}", "").unwrap(); }}')
    report = project.scan("p")
    assert not marker.exists()
    assert [f["lane"] for f in report["findings"]] == ["tree-sitter"]
    assert "--allow-build" in report["coverage"]["hints"][0]
    assert len(report["coverage"]["degraded"]) == 1

    result = project.run("scan", "p", "--mode", "rust", "--format", "json")
    assert marker.exists()
    assert "build scripts and macros" in result.stderr.splitlines()[0]
    assert [f["location"]["line"] for f in json.loads(result.stdout)["findings"]] == [2, 5]


def test_a_gate_does_not_pass_on_a_crate_that_was_not_built(project):
    package(project, "p", "p", UNCHECKED)
    project.write("p/release.py", "def main():\n    return 0\n")
    result = project.run("scan", "p", "--fail-on", "warning")
    assert result.returncode == 3
    assert "Cargo was not started" in result.stderr


def test_an_excluded_crate_is_not_built(project):
    package(project, "p", "p", UNCHECKED)
    project.write("a.c", "int one(void) { return 1; }\n")
    result = project.run("scan", "--allow-build", "--exclude", "p")
    assert (result.returncode, result.stderr) == (0, "")
    assert "1 function of 1 unit" in result.stdout


def test_packages_under_a_folder_that_the_workspace_excludes_are_analysed(project):
    project.write("Cargo.toml", '[workspace]\nmembers = ["extra/a"]\nexclude = ["extra"]\n')
    for name in "ab":
        package(project, f"extra/{name}", name, UNCHECKED)
    report = fold.scan(project.root, allow_build=True, processes=1)
    assert (len(report.findings), report.coverage.gaps()) == (2, [])


def test_a_cargo_failure_has_its_reason_and_a_remedy(project):
    project.write("Cargo.toml", "[workspace]\n")
    package(project, "a", "a", UNCHECKED)
    [gap] = fold.scan(project.root / "a", allow_build=True, processes=1).coverage.degraded
    assert "believes it's in a workspace" in gap.reason
    assert "`members` or `exclude`" in gap.reason


def test_features_choose_the_code(project):
    source = '#[cfg(feature = "fast")]\n' + UNCHECKED + "pub fn other() {}\n"
    package(project, "p", "p", source, "[features]\nfast = []\n")
    assert project.places("p", "--mode", "rust") == []
    found = project.places("p/src/lib.rs", "--mode", "rust", "--features", "fast")
    assert found == [("unsafe-api", "p/src/lib.rs", 3)]


def test_the_cache_follows_sources_features_and_a_moved_checkout(project):
    source = "pub mod at;\n" + PROMISE
    package(project, "p", "p", source, "[features]\nfast = []\n")
    project.write("p/src/at.rs", UNCHECKED)

    def scan(folder, **options):
        options |= {"mode": "rust", "processes": 1}
        report = fold.scan(project.root / folder, **options)
        assert (
            report.findings == fold.scan(project.root / folder, no_cache=True, **options).findings
        )
        return len(report.findings), report.coverage.units_from_cache

    assert scan("p") == (2, 0)
    assert scan("p") == (2, 1)
    (project.root / "p").rename(project.root / "moved")
    assert scan("moved") == (2, 1)
    project.write("moved/src/at.rs", UNCHECKED.replace("pub fn", "pub unsafe fn"))
    assert scan("moved") == (1, 0)
    project.write("moved/src/lib.rs", f'#[cfg(feature = "fast")]\n{UNCHECKED}')
    assert scan("moved") == (0, 0)
    assert scan("moved", features=["fast"]) == (1, 0)


def test_a_kept_build_spares_dependencies_and_sees_an_edit_with_an_old_time(project, monkeypatch):
    monkeypatch.setenv("FOLD_CARGO_DIR", str(project.root / "p" / "kept"))
    package(project, "needed", "needed", "")
    package(project, "p", "p", UNCHECKED, '[dependencies]\nneeded = { path = "../needed" }\n')
    assert len(project.places("p", "--mode", "rust")) == 1
    (built,) = project.root.glob("p/kept/*/target/**/libneeded*.rmeta")
    before = built.stat().st_mtime_ns
    os.utime(project.write("p/src/lib.rs", UNCHECKED.replace("(i)", "(i % s.len())")), (1, 1))
    assert project.places("p", "--mode", "rust", "--detectors", "unsafe-api") == []
    assert built.stat().st_mtime_ns == before


def test_crate_that_does_not_compile_keeps_its_syntax_findings(project):
    package(project, "p", "p", PROMISE + "pub fn broken() -> u8 { missing }\n")
    report = project.scan("p", "--mode", "rust")
    assert [f["detector"] for f in report["findings"]] == ["unsafe-api"]
    (gap,) = report["coverage"]["degraded"]
    assert "does not compile: src/lib.rs:3: cannot find value `missing`" in gap["reason"]


def test_missing_toolchain_is_named(project):
    project.write("a.rs", PROMISE)
    result = project.run("scan", "a.rs", env=os.environ | {"PATH": str(project.root)})
    assert result.returncode == 0
    assert "`rustc` is not on PATH" in result.stdout
    assert "unsafe-api" in result.stdout


def test_unknown_mir_costs_one_function(tmp_path):
    source = tmp_path / "a.rs"
    source.write_text(UNCHECKED + "pub fn half(a: u8, b: u8) -> u8 { a / b }\n")
    (tmp_path / "build").mkdir()
    (crate,) = cargo.compile_file(source, tmp_path / "build", None).crates
    mir = Path(crate.mir)
    mir.write_text(mir.read_text().replace(" assert(", " insist("))
    task = CrateTask(str(source), crate.files, crate.name, crate.mir, crate.folder)
    unit = extract(task, Request(), Profile())
    assert [function.name for function in unit.functions] == ["at"]
    assert "`half` has MIR that Fold does not know" in unit.problems[0]


def test_visibility_decides_who_must_check(project):
    source = f"mod inner {{\n{UNCHECKED}}}\nmod shown {{\n{UNCHECKED}}}\npub use shown::at;\n"
    source += f"#[doc(hidden)]\npub mod support {{\n{UNCHECKED}}}\n"
    project.write("a.rs", source)
    assert project.places("a.rs") == [("unsafe-api", "a.rs", 8)]
    assert project.places("a.rs", "--detectors", "unchecked-index") == [
        ("unchecked-index", "a.rs", 8)
    ]


def test_ids_survive_moved_lines_and_the_profile_has_its_rows(project):
    project.write("a.rs", UNCHECKED + PROMISE)
    before = project.scan("a.rs", "--profile", "profile.json")["findings"]
    project.write("a.rs", "\n\n" + PROMISE + "// é\n" + UNCHECKED)
    after = project.scan("a.rs")["findings"]
    assert len(before) == 2
    assert {f["id"] for f in before} == {f["id"] for f in after}
    profile = json.loads((project.root / "profile.json").read_text())["lanes"]["rust"]
    assert profile["counters"]["frontend_extraction_ms"] > 0
    assert profile["counters"]["functions_encoded"] == 1
    assert "unsafe-api" in profile["detectors"]


def test_clones_and_complexity_need_no_build(project):
    body = """pub fn {0}({1}: &[u32]) -> Option<u32> {{
    let mut best = *{1}.first()?;
    let mut seen = 0;
    for value in {1} {{
        if *value > best && seen < {2} {{
            best = *value;
        }}
        seen += match value {{ 0 => 0, 1 if best > 1 => 2, _ => 1 }};
    }}
    Some(best)
}}
"""
    package(project, "p", "p", body.format("top", "a", 9) + body.format("peak", "scores", 70))
    report = project.scan("p", "--detectors", "clone,complexity", "--complexity-threshold", "7")
    found = [(f["detector"], f["evidence"]["values"]) for f in report["findings"]]
    assert ("clone", {"type": "2", "score": "1.00"}) in found
    assert found.count(("complexity", {"complexity": "7", "threshold": "7"})) == 2
    assert report["coverage"]["degraded"] == []


def test_declared_sources_and_sinks(project):
    source = """pub mod web { pub fn header() -> String { String::new() } }
pub mod store { pub fn run(_statement: &str) {} }
pub fn handle() {
    store::run(&format!("DROP TABLE {}", web::header()));
}
"""
    project.write("a.rs", source)
    models = '[[models]]\nfunction = "web::header"\nrole = "source"\n'
    models += '[[models]]\nfunction = "store::run"\nrole = "sink"\nkind = "sql"\n'
    project.write("fold.toml", models)
    assert project.places("a.rs") == [("taint-sink", "a.rs", 4)]


def test_every_body_of_a_real_crate_lowers(project):
    name = "smallvec"
    (installed, *_) = sorted(Path("/usr/share/cargo/registry").glob(f"{name}-[0-9]*"))
    shutil.copytree(installed / "src", project.root / "src")
    package(project, ".", name, (installed / "src/lib.rs").read_text())
    report = project.scan("--mode", "rust", "--all-functions", "--profile", "profile.json")
    counters = json.loads((project.root / "profile.json").read_text())["counters"]
    assert counters["functions_encoded"] == counters["mir_bodies"] > 100
    assert (report["coverage"]["degraded"], report["coverage"]["cut_short"]) == ([], [])
    assert {f["location"]["function"] for f in report["findings"]} <= {"SmallVec::insert"}
