"""The guards, that each of them can fail, and the harnesses on miniature corpora."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

import fold
from fold.benchmark import programs, rewrites
from fold.benchmark.corpora import Request, corpus_named
from fold.detectors.registry import all_detectors

CASES = Path(programs.__file__).with_name("cases")
AVERAGE = (CASES / "programs" / "average.c").read_text()
TASK = """format_version: '2.0'
input_files: '{name}.i'
properties:
  - property_file: ../properties/{property}.prp
    expected_verdict: {verdict}
    {more}
  - property_file: ../properties/unreach-call.prp
    expected_verdict: true
  - property_file: ../properties/coverage-branches.prp
options:
  language: C
  data_model: ILP32
"""


def measure(corpus, path, **request):
    result = corpus_named(corpus).run(Request(path, processes=1, **request), lambda *_: None)
    return result, {(case.case, case.group): case for case in result.document.cases}


@pytest.mark.parametrize(
    "guard", ["metamorphic", "sanitizers", "clang-sa", "structural", "organic"]
)
def test_guard_passes_on_its_own_cases(guard):
    result, _ = measure(guard, None)
    assert result.passed, result.text


def test_every_detector_of_quality_and_redundancy_has_a_structural_case():
    cases = programs.load_programs(CASES / "structural")
    assert {mark.detector for case in cases for mark in case.expected} == {
        name
        for name, rule in all_detectors().items()
        if rule.scope() in ("quality", "redundancy") and not rule.lane()
    }


def test_structural_fails_on_a_lost_positive_and_on_a_noisy_clean_case(project):
    project.write("lost.c", "int used(void) { return 1; } // expect: unused-function\n")
    project.write("noisy.c", "static int idle(void) { return 1; } // expect: unused-function\n")
    result = project.run("benchmark", "structural", ".", "--format=json")
    failed = [case["case"] for case in json.loads(result.stdout)["cases"] if "note" in case]
    assert (result.returncode, failed) == (1, ["lost, positive", "noisy, clean"])


def test_metamorphic_fails_where_a_rewrite_changes_the_findings(project, monkeypatch):
    def break_guard(lines):
        return [line.replace("count == 0", "count == 1") for line in lines]

    monkeypatch.setitem(rewrites.REWRITES, "broken", break_guard)
    project.write("average.c", AVERAGE)
    result, cases = measure("metamorphic", project.root)
    assert not result.passed
    assert [key for key, case in cases.items() if case.note] == [("average, fixed", "broken")]
    assert {group for _, group in cases} >= {*rewrites.REWRITES, "worker count"}


def test_sanitizers_fail_a_label_that_the_run_does_not_bear_out(project):
    project.write("average.c", AVERAGE.replace("arguments: 0", "arguments: 5"))
    project.write("unfixed.c", AVERAGE.replace("count == 0", "count == 1"))
    result, cases = measure("sanitizers", project.root)
    notes = {name: case.note for (name, _), case in cases.items()}
    assert not result.passed
    assert (notes["average, faulty"], notes["unfixed, faulty"]) == (
        "the sanitizers see no fault",
        "",
    )
    assert "division by zero at line 5; Fold gives unexpected" in notes["unfixed, fixed"]


def test_clang_is_evidence_and_only_the_label_can_fail_a_case(project):
    project.write("average.c", AVERAGE)
    result, cases = measure("clang-sa", project.root)
    assert (result.passed, cases["average, faulty", "div-by-zero"].outcomes) == (
        True,
        ["only fold"],
    )
    project.write("average.c", AVERAGE.replace("count < 0", "count <= 0"))
    assert not measure("clang-sa", project.root)[0].passed


def test_organic_fails_on_an_edited_case_or_a_miss_that_is_not_known(project):
    folder = Path(shutil.copytree(CASES / "organic", project.root / "organic"))
    table = folder / "provenance.tsv"
    table.write_text(table.read_text().partition("\tthe null comes")[0])
    project.write("organic/lyrics_line.c", (folder / "lyrics_line.c").read_text() + "\n")
    result, cases = measure("organic", folder)
    failed = [name.split()[0] for (name, _), case in cases.items() if "failed" in case.outcomes]
    assert (result.passed, failed) == (False, ["lyrics_line", "undecodable_key"])


def test_svcomp_scores_each_property_by_its_expected_verdict(project):
    wide = "long __VERIFIER_nondet_long(void); int main(void) { long n = __VERIFIER_nondet_long();"
    freed = "void *malloc(unsigned); void free(void *); int main(void) { char *p = malloc(1);"
    for name, source, wanted, verdict, more in (
        (
            "wraps",
            wide + "return n > 0 && n < 99999 && n * 99999 > 1; }",
            "no-overflow",
            "false",
            "",
        ),
        ("fits", wide + "return n > 0 && n < 9 && n * 9 > 1; }", "no-overflow", "true", ""),
        ("twice", freed + "free(p); free(p); }", "valid-memsafety", "false", "valid-free"),
        ("other", freed + "free(p); free(p); }", "valid-memsafety", "false", "valid-deref"),
        ("wrong", freed + "free(p); return *p; }", "valid-memsafety", "true", ""),
        ("broken", "int main(void) { return missing; }", "valid-memsafety", "true", ""),
    ):
        project.write(f"c/set/{name}.i", source)
        more = more and f"subproperty: {more}"
        task = TASK.format(name=name, property=wanted, verdict=verdict, more=more)
        project.write(f"c/set/{name}.yml", task.replace("\n", "\r\n").encode("utf-8-sig"))
    result, cases = measure("svcomp", project.root / "c")
    scored = {name: it.outcomes for (name, group), it in cases.items() if group != "unreach-call"}
    assert scored == {
        "set/wraps.yml": ["false, found"],
        "set/fits.yml": ["true, quiet"],
        "set/twice.yml": ["false, found"],
        "set/other.yml": ["false, missed"],
        "set/wrong.yml": ["true, alarm"],
        "set/broken.yml": ["not run"],
    }
    assert result.document.counts["unreach-call"]["out of scope"] == 6


def test_cgc_credits_only_what_the_patch_removes(project):
    library = project.write(
        "cgc.c", "int cgc_receive(int f, void *b, long n, long *r) { return 0; }"
    )
    subprocess.run(["gcc", "-shared", library, "-o", project.root / "libcgc.so"], check=True)
    source = project.write(
        "service.c",
        "int cgc_receive(int, void *, long, long *);\n"
        "int main(void) { int n; long got; cgc_receive(0, &n, 4, &got);\n"
        "#ifdef PATCHED\n if (!n) return 0;\n#endif\n return 100u / n; }\n",
    )
    for name, patch in (("Fixed", "-DPATCHED"), ("Unfixed", "-DOTHER")):
        folder = project.write(f"build/challenges/{name}/README", "").parent
        for suffix, flag in (("", "-DOTHER"), ("_patched", patch)):
            linking = f"-L{project.root}", "-lcgc", "-o", folder / (name + suffix)
            subprocess.run(["gcc", flag, source, *linking], check=True)
    cases = measure("cgc", project.root / "build")[1]
    assert [case.outcomes for case in cases.values()] == [["told apart"], ["findings in patched"]]


def test_magma_keeps_reported_reached_and_triggered_apart(project):
    bug = """int {0}(int n) {{
    int d = 0;
#ifdef MAGMA_ENABLE_FIXES
    d = {1};
#endif
#ifdef MAGMA_ENABLE_CANARIES
    MAGMA_LOG("{0}", d == 0);
#endif
    return n / d;
}}
"""
    project.write("targets/toy/repo/a.c", bug.format("TOY001", 1) + bug.format("TOY002", 0))
    for name in ("TOY001", "TOY002", "TOY003"):
        project.write(f"targets/toy/patches/bugs/{name}.patch", "--- a/a.c\n+++ b/a.c\n")
    project.write("workdir/ar/afl/toy/toy/0/monitor/5", "TOY001_R,TOY001_T\n7,0\n")
    packed = project.write("packed/monitor/10", "TOY002_R,TOY002_T\n3,1\n")
    with tarfile.open(project.write("workdir/ar/afl/toy/toy/1/ball.tar", ""), "w") as archive:
        archive.add(packed.parent, "./monitor")
    cases = measure("magma", project.root, manifest=project.root / "workdir")[1]
    assert [case.outcomes for case in cases.values()] == [
        ["reported", "reached"],
        ["reached", "triggered"],
        ["not run"],
    ]
    assert "reached" not in measure("magma", project.root)[0].text


@pytest.mark.parametrize("corpus", ["svcomp", "cgc", "magma", "diff", "sanitizers", "nonesuch"])
def test_an_empty_folder_is_an_error_and_not_a_score(project, corpus):
    with pytest.raises(fold.FoldError):
        measure(corpus, project.root)
