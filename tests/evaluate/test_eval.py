"""`fold eval` and `fold quality`. Gates are tried on real reports that a stand-in replays."""

import hashlib
import json
import random
import sys
from pathlib import Path

import pytest
from conftest import BUG, TESTS
from scipy import stats

import fold
from fold.cli.app import run
from fold.evaluate import artifacts, performance
from fold.evaluate.gold import Expected, Gold, score_against
from fold.evaluate.manifest import read_manifest

OTHER = BUG.replace("divide", "share")
REPLAY = """
import sys, time
given = dict(word.split("=", 1) for word in sys.argv if "=" in word)
report = open("replayed.json").read()
profile = '{"phases": {"parse": 1}, "peak_memory_mib": 100}'
exec(open("twist.py").read())
open(given["--output"], "w").write(report)
open(given["--profile"], "w").write(profile)
"""
CHECKED_IN = sorted((TESTS.parent / "benchmarks" / "projects").glob("*.json"))

pytestmark = pytest.mark.usefixtures("inside_project")


@pytest.fixture
def replay(project, monkeypatch):
    """Scans once in this process; `twist` is Python that changes what each later run gives."""
    monkeypatch.setattr(artifacts, "fold_command", lambda: [sys.executable, "-S", "-c", REPLAY])

    def prepare(source=None, twist="", **options):
        if source is not None:
            project.write("a.c", source)
            report = fold.scan(mode="source", processes=1, no_cache=True, **options)
            project.write("replayed.json", fold.render(report, "json"))
        project.write("twist.py", twist)

    prepare(BUG)
    return prepare


def manifest(name="m.json", **changes):
    content = {"schema_version": 1, "project": "p", "lane": "source", "corpus": {"path": "."}}
    Path(name).write_text(json.dumps(content | changes, indent=2))
    return name


def evaluate(*flags, out="out"):
    status = run(["eval", "--project-root=.", "--repeats=2", f"--out-dir={out}", *flags])
    summary = json.loads(Path(out, "summary.json").read_text())
    failed = [gate["name"] for gate in summary["gates"] if not gate["passed"]]
    assert (status == 1) == bool(failed)
    return failed, summary


def dispose(**review):
    run(["baseline", "create", "replayed.json", "--output=known.json"])
    known = json.loads(Path("known.json").read_text())
    known["findings"] = [entry | review for entry in known["findings"]]
    Path("known.json").write_text(json.dumps(known, indent=2))


def test_real_scans_are_stable_and_filed_under_their_hashes(project):
    project.write("src/b.c", BUG)
    project.write("src/c.c", OTHER)
    project.write("src/msgspec.py", "raise SystemExit('a module of the project was imported')")
    name = manifest(corpus={"path": "src"}, analysis={"max_tus": 1}, evaluation={"repeats": 1})
    assert run(["eval", name, "--out-dir=out"]) == 0
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["units"], summary["stability"]["min_jaccard"]) == (["b.c"], 1.0)
    assert [done["mode"] for done in summary["runs"]] == ["serial", "parallel"]
    folder = Path("out", summary["runs"][0]["artifact"])
    digests = {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in folder.iterdir()}
    record = json.loads((folder / "artifact.json").read_text())
    assert (digests.pop("artifact.json"), digests) == (folder.name, record["outputs"])
    assert "--no-cache" in record["command"]
    assert str(project.root / "src" / "b.c") in record["inputs"]
    assert not any(file.stat().st_mode & 0o222 for file in folder.iterdir())
    sarif = (folder / "report.sarif").read_bytes()
    assert len(json.loads(sarif)["runs"][0]["results"]) == 1
    assert summary["report_size"]["estimated_tokens"] == (len(sarif) + 3) // 4
    printed = json.dumps(summary) + Path("out/summary.md").read_text()
    assert "precision" not in printed.lower()
    assert "recall" not in printed.lower()


def test_drift_between_runs_fails_unless_allowed(replay):
    assert evaluate()[0] == []
    replay(BUG + OTHER, "if given['--processes'] != '1': report = report.replace('share', 'x')")
    failed, summary = evaluate()
    stability = summary["stability"]
    assert failed == ["stability"]
    assert (stability["intersection"], stability["union"], stability["churn"]) == (1, 3, 2)
    assert sorted(stability["pairwise_jaccard"]) == [1 / 3] * 4 + [1.0] * 2
    assert evaluate("--allow-finding-drift")[0] == []


def test_only_a_new_finding_fails_the_dispositions(project, replay):
    project.git("init")
    project.git("add", "a.c")
    project.git("commit", "--message", "First")
    dispose(disposition="actionable", rationale="The divisor is always zero.")
    replay("int nothing(void) { return 0; }\n")
    failed, summary = evaluate("--dispositions=known.json")
    trend = summary["dispositions"]["trends"]["actionable"]
    assert (failed, trend) == ([], {"recorded": 1, "persisting": 0, "resolved": 1})
    replay(OTHER + BUG)
    failed, summary = evaluate("--dispositions=known.json")
    found = summary["dispositions"]
    assert (failed, [new["function"] for new in found["new"]]) == (["dispositions"], ["share"])
    assert (found["review_coverage"], found["alerts_per_kloc"]) == (0.5, 250)
    assert found["changed_files"]["new_ids"] == [found["new"][0]["id"]]


def test_dispositions_for_other_units_or_settings_are_named_and_not_compared(project, replay):
    dispose()
    replay(BUG, complexity_threshold=5)
    failed, summary = evaluate("--dispositions=known.json")
    assert summary["dispositions"]["made_for"] == ["another configuration (complexity_threshold)"]
    assert (failed, summary["dispositions"]["persisting"]) == (["dispositions"], [])
    project.write("b.c", "int b(void) { return 1; }")
    replay(BUG)
    assert (
        "another unit set (b.c)" in evaluate("--dispositions=known.json")[1]["gates"][-1]["detail"]
    )
    run(["baseline", "prune", "replayed.json", "--output=known.json"])
    assert evaluate("--dispositions=known.json")[0] == []
    dispose(disposition="false-positive")
    with pytest.raises(fold.FoldError, match=r"findings\[0\].rationale.*needs a rationale"):
        evaluate("--dispositions=known.json")


def test_a_lost_or_unexpected_finding_fails_the_gold(project, replay):
    expected = [{"detector": "div-by-zero", "path": "a.c", "line": 3}]
    expected.append({"detector": "leak", "known_miss": True})
    project.write("gold.json", json.dumps({"schema_version": 1, "findings": expected}))
    failed, summary = evaluate("--gold=gold.json")
    assert (failed, summary["gold"]["precision"], summary["gold"]["recall"]) == ([], 1.0, 0.5)
    replay(BUG + OTHER)
    failed, summary = evaluate("--gold=gold.json")
    assert (failed, summary["gold"]["precision"]) == (["gold"], 0.5)
    replay(BUG.replace("= 0", "= 1"))
    failed, summary = evaluate("--gold=gold.json")
    assert (failed, summary["gold"]["recall"]) == (["gold"], 0)


def test_gold_matching_is_one_to_one_and_the_largest(project):
    project.write("a.c", BUG + OTHER)
    findings = fold.scan(processes=1, no_cache=True).findings
    loose, first = Expected("div-by-zero"), Expected("div-by-zero", line=3)
    assert score_against(Gold(1, [loose, first]), findings).true_positives == 2
    assert score_against(Gold(1, [first, first]), findings).true_positives == 1
    assert score_against(Gold(1, [first], exhaustive=False), findings).precision is None


def test_slow_down_memory_growth_and_drift_fail_against_a_baseline(replay):
    first = evaluate("--processes=1", out="first")[1]["performance"]["serial"]
    against = "--processes=1", "--baseline=first/summary.json"
    lenient = *against, "--wall-regression-pct=1e9"
    assert evaluate(*lenient)[0] == []
    replay(twist="profile = profile.replace('100', '111')")
    failed, summary = evaluate(*lenient)
    memory = summary["baseline"]["performance"]["serial"]["peak_memory_mib"]
    assert failed == ["serial-memory"]
    assert (memory["method"], memory["effect_size"], memory["sign_test_p"]) == ("paired", 1, 0.5)
    slowest = max(first["wall_seconds"]["samples"])
    replay(twist=f"time.sleep({2 * slowest})")
    failed, summary = evaluate(*against, "--repeats=1")
    assert failed == ["serial-time"]
    assert summary["baseline"]["performance"]["serial"]["wall_seconds"]["method"] == "median-only"
    replay(OTHER)
    assert evaluate(*lenient)[0] == ["drift"]
    assert evaluate(*lenient, "--allow-finding-drift")[0] == []
    replay(BUG, detectors=["div-by-zero"])
    assert evaluate(*lenient)[0] == ["baseline"]


def test_solver_time_outs_of_a_real_scan_fail_their_budget(project, replay):
    replay(
        "#include <stdlib.h>\nunsigned f(void) {\n unsigned long a = rand(), b = rand();\n"
        " if (a < 2 || b < 2) return 0;\n return 9 / (a * b - 1000036000099ul);\n}\n",
        per_query_ms=1,
    )
    failed, summary = evaluate()
    assert failed == ["z3-timeouts"]
    assert evaluate(f"--z3-timeout-budget={summary['reliability']['z3_timeouts']}")[0] == []


@pytest.mark.parametrize(
    ("twist", "flags", "gate"),
    [
        ("report = report.replace('\"line\": 3', '\"line\": 99')", [], "location"),
        ("report = report.replace('clang', 'guess')", [], "provenance"),
        ("", ["--max-report-tokens=100"], "report-size"),
    ],
)
def test_malformed_or_oversized_reports_fail(replay, twist, flags, gate):
    replay(twist=twist)
    assert evaluate(*flags)[0] == [gate]


@pytest.mark.parametrize(
    ("twist", "outcome"),
    [
        ("import os; os.kill(os.getpid(), 9)", "crashed"),
        ("1 / 0", "crashed"),
        ("report = report[:50]", "crashed"),
        ("time.sleep(60)", "timed-out"),
        ("", "not-launched"),
    ],
)
def test_a_run_that_goes_wrong_is_a_recorded_result(replay, monkeypatch, twist, outcome):
    replay(twist=twist)
    if not twist:
        monkeypatch.setattr(artifacts, "fold_command", lambda: ["./no-such-program"])
    seconds = 0.2 if outcome == "timed-out" else 60
    failed, summary = evaluate("--processes=1", "--repeats=1", f"--timeout-seconds={seconds}")
    record = json.loads(Path("out", summary["runs"][0]["artifact"], "artifact.json").read_text())
    assert (failed, record["outcome"]) == (["runs"], outcome)


def test_a_cancelled_evaluation_leaves_no_scan_behind(replay):
    note = "import os; open('pid', 'w').write(str(os.getpid()))"
    replay(twist=f"{note}; time.sleep(0.3); os.kill(os.getppid(), 15); time.sleep(60)")
    assert run(["eval", manifest(), "--out-dir=out"]) == 130
    assert not Path("/proc", Path("pid").read_text()).exists()
    assert list(Path("out").rglob("*")) == [Path("out/artifacts")]


def test_a_failed_unit_makes_a_passing_evaluation_incomplete(replay):
    replay(
        twist="""report = report.replace('"failed": [', '"failed": [{"path":"b","reason":"x"}')"""
    )
    assert run(["eval", manifest(), "--out-dir=out"]) == 3


def test_statistics_agree_with_scipy():
    chance = random.Random(7)
    for size in range(2, 40):
        values = [chance.randint(-4, 6) for _ in range(size)] + [1]
        moved = [value for value in values if value]
        rose = sum(value > 0 for value in moved)
        assert performance.sign_test(values) == pytest.approx(
            stats.binomtest(rose, len(moved)).pvalue
        )
        assert performance.summarize(values).iqr == pytest.approx(stats.iqr(values))
        ranks = stats.rankdata([abs(value) for value in moved])
        signed = sum(rank if value > 0 else -rank for rank, value in zip(ranks, moved, strict=True))
        assert performance.rank_biserial(values) == pytest.approx(signed / sum(ranks))
    assert performance.sign_test([0, 0]) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"analysis": {"max_tu": 1}}, ":9: `analysis.max_tu`: unknown key; did you mean `max_tus`"),
        ({"evaluation": {"repeats": "3"}}, ":9: `evaluation.repeats`: expected `int`, got `str`"),
        ({"analysis": {"scopes": ["quality", 2]}}, r":11: `analysis.scopes\[1\]`"),
        ({"analysis": {"detectors": ["leek"]}}, "`analysis.detectors`: .*did you mean `leak`"),
        ({"analysis": {"extra_args": ["--output=x"]}}, r"`analysis.extra_args\[0\]`"),
        ({"lane": "web"}, ":4: `lane`: .*use binary, rust, source"),
        ({"schema_version": 2, "novel": 1}, ":2: `schema_version`: .*upgrade Fold"),
    ],
)
def test_a_faulty_manifest_is_refused_with_the_path_of_the_field(changes, message):
    with pytest.raises(fold.FoldError, match=message):
        read_manifest(Path(manifest(**changes)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_reads_the_same_as_windows_saves_it(project, encoding):
    clean = Path(manifest(corpus={"path": "src/lib", "compile_db": "build/compile_commands.json"}))
    text = clean.read_text().replace("\n", "\r\n").replace("/", "\\\\")
    assert read_manifest(project.write("saved.json", text.encode(encoding))) == read_manifest(clean)


def test_a_missing_corpus_fails_or_is_skipped():
    with pytest.raises(fold.FoldError, match="gone does not exist"):
        run(["eval", manifest(corpus={"path": "gone"}), "--out-dir=out"])
    name = manifest(corpus={"path": "gone", "missing_corpus": "skip"})
    assert run(["eval", name, "--out-dir=out"]) == 0
    assert json.loads(Path("out/summary.json").read_text())["status"] == "skipped"


def test_checked_in_manifests_open_and_cover_every_lane():
    assert {read_manifest(path).lane for path in CHECKED_IN} == {"source", "rust", "binary"}


def quality(*flags):
    status = run(["quality", *flags])
    summary = json.loads(Path(".fold-quality/summary.json").read_text())
    return status, {step["name"]: step for step in summary["steps"]}, summary["estimated_tokens"]


def test_quality_shows_only_what_changed_and_caps_it(project, replay):
    replay(BUG + OTHER)
    dispose()
    manifest(evaluation={"dispositions": "known.json"})
    project.write("fold.toml", '[scan]\nbaseline = "known.json"\n[quality]\nmanifests = ["m.json"]')
    assert quality()[0] == 0
    many = "".join(BUG.replace("divide", f"f{number}") for number in range(13))
    replay(BUG + many, "for line in range(500): print('noise', line, file=sys.stderr)")
    status, steps, tokens = quality()
    assert status == 1
    for step in steps["scan"], steps["1-m"]:
        assert (len(step["new"]), step["new_omitted"]) == (10, 3)
        assert [found["function"] for found in step["resolved"]] == ["share"]
        assert "divide" not in json.dumps(step)
        assert len(step["log_tail"]) == 10
        assert "noise 0\n" in Path(".fold-quality", step["log"]).read_text()
        assert Path(".fold-quality", step["artifacts"][0]).is_file()
    assert 0 < 10 * tokens["summary"] < tokens["full_artifacts"]


def test_file_size_ratchet_holds_old_files_and_refuses_new_ones(project):
    limits = 'paths = ["src/**"]\nmax_lines = 3\nexceptions = {"src/old.c" = 5}'
    project.write("fold.toml", f"[quality]\nscan = false\n[quality.file_size]\n{limits}")
    for old, new, expected in ((5, 3, 0), (6, 3, 1), (5, 4, 1), (4, 3, 0)):
        project.write("src/old.c", "\n" * old)
        project.write("src/new.c", "\n" * new)
        status, steps, _ = quality()
        assert status == expected
    assert "1 exception can be lowered" in steps["file-size"]["detail"]


def test_quality_starts_no_build_and_refuses_a_misspelt_step(project):
    project.write("fold.toml", f'[quality]\nmanifests = ["{manifest(lane="rust")}"]')
    with pytest.raises(fold.FoldError, match="give --allow-build"):
        quality()
    project.write("fold.toml", "[quality]\nmanifest = []")
    with pytest.raises(fold.FoldError, match="did you mean `manifests`"):
        quality()


def test_diff_shows_what_another_fold_finds_differently(project, capfd):
    project.write("code/a.c", OTHER)
    project.write("code/replayed.json", fold.render(fold.scan("code", no_cache=True), "json"))
    project.write("code/twist.py", "")
    project.write("src/fold/__init__.py", "")
    project.write("src/fold/__main__.py", REPLAY)
    project.write("code/a.c", BUG)
    Path("projects").mkdir()
    manifest("projects/a.json", corpus={"path": "../code"})
    manifest("projects/b.json", corpus={"path": "gone"})
    assert run(["benchmark", "diff", "projects", "--base=.", "--processes=1"]) == 0
    printed = capfd.readouterr().out
    assert "1 added, 1 removed" in printed
    assert "+ a.c:3 [div-by-zero]" in printed
    assert "skipped" in printed


def test_a_strangers_manifest_starts_no_compiler_and_writes_no_file(project):
    project.write("a.c", BUG)
    project.write("fold.toml", '[quality]\nscan = false\nmanifests = ["m.json"]')
    manifest(analysis={"extra_args": ["--query-driver=*"]})
    with pytest.raises(fold.FoldError, match="give --allow-build"):
        quality()
    flags = ["--", "-MD", "-MF", str(project.root / "written")]
    manifest(analysis={"extra_args": flags, "processes": 1}, evaluation={"repeats": 1})
    assert quality()[0] == 0
    assert not (project.root / "written").exists()
