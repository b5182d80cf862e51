"""Whatever state the cache is in, the findings are those of a scan without it."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import DEMO, TESTS

import fold
from fold.model.options import ScanOptions
from fold.pipeline.scan import Scan

HEADER = "#define SIZE {size}\nint shared(int);\nextern int *slot;\n"
# Each function comes in variants, some of which break its callers.
VARIANTS = {
    "a.c": [
        [f"static int divisor(void) {{ return {it}; }}" for it in ("2", "0", "SIZE - 4")],
        [f"static int *find(int k) {{ return {it}; }}" for it in ("slot", "k ? slot : 0", "0")],
        ["int divide(int n) { return n / divisor(); }", "int divide(int n) { return n; }"],
        [f"int shared(int k) {{ return k + {it}; }}" for it in ("0", "4", "*find(0)")],
        ["static int never = 0;", "static int never = 1;"],
        ["int ratio(void) { return 8 / never; }"],
        ["", "void set(void) { never = 3; }"],
    ],
    "b.c": [
        ["int *slot;"],
        ["static int at(int i) { int row[SIZE] = {0}; return row[i]; }"],
        [f"int first(void) {{ return at(shared({it})); }}" for it in (0, 3)],
        ["", "\n\n// moves what follows\n"],
        [f"int twice(int n) {{ if (n {it} 0) return 1; return n > 0 ? 2 : 3; }}" for it in "<>"],
    ],
}

pytestmark = pytest.mark.usefixtures("inside_project")


def scan(*paths, **options):
    return fold.scan(*paths, processes=1, **options)


def entries():
    return [it for it in Path(os.environ["FOLD_CACHE_DIR"]).glob("entries/*/*") if it.is_file()]


@pytest.fixture
def demo(project):
    shutil.copytree(DEMO, project.root / "demo")
    findings = scan("demo").findings
    assert len(findings) > 3
    return findings


@pytest.mark.parametrize("seed", [1, 2])
def test_after_random_edits_the_findings_are_those_of_a_cold_scan(project, seed):
    choices = random.Random(seed)
    chosen = {name: [0] * len(parts) for name, parts in VARIANTS.items()}
    outcomes, reused = set(), 0
    for _ in range(14):
        for name, parts in VARIANTS.items():
            index = choices.randrange(len(parts))
            chosen[name][index] = choices.randrange(len(parts[index]))
            lines = [part[number] for part, number in zip(parts, chosen[name], strict=True)]
            project.write(name, "\n".join(['#include "h.h"', *lines]))
        project.write("h.h", HEADER.format(size=choices.choice([4, 4, 4, 8])))
        warm, cold = scan(scope=["all"]), scan(scope=["all"], no_cache=True)
        assert warm.findings == cold.findings
        assert not cold.coverage.degraded
        outcomes.add(tuple(found.id for found in cold.findings))
        reused += warm.coverage.from_cache
    assert len(outcomes) > 3
    assert reused > 30


def test_an_edit_reaches_callers_only_through_what_they_read(project):
    chain = "int leaf(int n) { return n + %d; }\nint apart(int n) { return n; }\n"
    chain += "int caller(int n) { return leaf(n); }\n"
    project.write("a.c", chain % 1)
    project.write("b.c", "int other(void) { return 1; }\n")
    assert scan().coverage.from_cache == 0
    project.write("a.c", "\n\n" + chain % 1)
    assert scan().coverage.from_cache == 4
    project.write("a.c", chain % 2)
    coverage = scan().coverage
    assert (coverage.units_from_cache, coverage.from_cache) == (1, 2)


def facts_of(**options):
    runs = []
    Scan(ScanOptions(paths=["."], processes=1, **options), None, None).run(
        lambda _, run: runs.append(run)
    )
    return runs[0].program.facts, runs[0].program.declarations


def test_the_facts_from_cached_units_are_those_of_one_pass(project):
    for name in ("room.c", "resources.c", "readers.c"):
        shutil.copy(TESTS / "fixtures" / name, project.root)
    use = "void *make(void); void stop(void);\nvoid use(void) { void *p = make(); stop(); }\n"
    project.write("use.c", use)
    seen = []
    for other in (
        "int other;",
        "#include <stdlib.h>\nvoid *make(void) { return malloc(4); }",
        "#include <setjmp.h>\njmp_buf out;\nvoid stop(void) { longjmp(out, 1); }",
    ):
        project.write("other.c", other)
        seen.append(facts_of())
        assert seen[-1] == facts_of(no_cache=True)
    assert ["use" in it.ownership for it, _ in seen[1:]] == [True, False]
    assert ["use" in it.jumps for it, _ in seen] == [False, False, True]


def test_what_a_callee_leaves_in_a_local_is_no_parameter_of_the_caller(project):
    prototype = "void pick(unsigned char *out);\n"
    project.write("a.c", "int t[4]; void pick(unsigned char *out) { t[out[0] & 3] = 1; }\n")
    body = "{ unsigned *p = 0; pick((unsigned char *)&p); return p ? p[0] : 0; }\n"
    project.write("b.c", f"{prototype}unsigned f(const char *name) {body}unsigned g(void) {body}")
    assert facts_of() == facts_of(no_cache=True)


def test_the_facts_that_a_worker_finds_are_the_same(project, monkeypatch):
    shutil.copy(TESTS / "fixtures" / "resources.c", project.root)
    project.write("stop.c", "void spin(void) { for (;;); }\nvoid stop(void) { spin(); }\n")
    own = facts_of(no_cache=True)
    monkeypatch.setattr("fold.pipeline.session._MOST_FUNCTIONS_IN_DRIVER", 0)
    assert facts_of() == own
    assert own[1]["stop"].no_return


def test_a_secret_in_a_file_that_was_clean_is_found_and_never_kept(project):
    token = "ghp_" + "k3Jd9sLq0Zx7Vb2Nm5Tr8Wy1Pa4Ec6Uh3GiF"
    project.write("a.c", "int one(void) { return 1; }")
    project.write("settings.ini", "token =\n")
    assert not scan().findings
    project.write("settings.ini", f"token = {token}\n")
    for _ in range(2):
        assert [it.detector for it in scan().findings] == ["hardcoded-secret"]
    assert not any(token.encode() in it.read_bytes() for it in entries())


def test_keys_cover_flags_options_models_and_headers_that_appear(project):
    project.write("inc/n.h", "#ifndef N\n#define N 1\n#endif\n")
    text = '#include "n.h"\nvoid die(void);\nint f(int *p) { die(); return *p / N; }\n'
    project.write("src/a.c", text)

    def count(*flags, **options):
        return len(
            scan("src/a.c", compiler_flags=["-I../inc", "-Iinc", *flags], **options).findings
        )

    assert count() == 0
    assert count("-DN=0") == 1
    assert count("-DN=0", models=[{"function": "die", "role": "no-return"}]) == 0
    assert count(include_latent=True) == 1
    project.write("src/n.h", "#define N 0\n")
    assert count() == 1


@pytest.mark.parametrize(
    ("start", "flags", "header"),
    [
        ('#define H "sub/n.h"\n#include H', [], "sub/n.h"),
        ('#define H "sub/n.h"\n#include H', ["-Ilate"], "sub/n.h"),
        ("", ["-Iearly", "-include", "sub/n.h"], "early/sub/n.h"),
        ("", ["-Iearly", "-Ilate", "-include", "sub/n.h"], "early/sub/n.h"),
        ("#include <sub/n.h>", [], ".listed/sub/n.h"),
    ],
)
def test_a_header_that_appears_is_read_however_it_is_named(
    project, monkeypatch, start, flags, header
):
    monkeypatch.setenv("CPATH", str(project.root / ".listed"))
    if "-Ilate" in flags:
        project.write("late/sub/n.h", "#define N 1\n")
    project.write("a.c", start + "\nint g(void) { return 1; }\nint f(int n) { return n / N; }\n")
    assert not scan("a.c", compiler_flags=flags).findings
    assert scan("a.c", compiler_flags=flags).coverage.units_from_cache == 1
    project.write(header, "#define N 0\n")
    assert len(scan("a.c", compiler_flags=flags).findings) == 1


def test_embedded_data_is_read_again(project):
    project.write("a.c", 'int f(int n) { int by =\n#embed "by.bin"\n; return n / by; }\n')
    for data, count in ((b"\1", 0), (b"\0", 1)):
        project.write("by.bin", data)
        assert len(scan("a.c", compiler_flags=["-std=c23"]).findings) == count


def test_it_serves_a_checkout_that_has_moved(project, demo, monkeypatch, tmp_path_factory):
    moved = tmp_path_factory.mktemp("elsewhere")
    shutil.move(project.root / "demo", moved)
    monkeypatch.chdir(moved)
    for options in ({}, {"report_scope": "main-file"}):  # the second links the units again
        report = scan("demo", **options)
        assert report.findings == demo
        assert report.coverage.units_from_cache == report.coverage.units
        assert report.coverage.from_cache == report.coverage.functions


@pytest.mark.parametrize("damage", ["truncated", "flipped", "swapped", "folder"])
def test_damage_costs_only_time(demo, damage):
    files = entries()
    contents = [path.read_bytes() for path in files]
    for path, data, other in zip(files, contents, contents[1:] + contents[:1], strict=True):
        flipped = data[:-3] + bytes([data[-3] ^ 1]) + data[-2:]
        path.write_bytes({"flipped": flipped, "swapped": other}.get(damage, data[: len(data) // 2]))
        if damage == "folder":
            path.unlink()
            path.mkdir()
    report = scan("demo")
    assert report.findings == demo
    assert report.coverage.from_cache == report.coverage.units_from_cache == 0


def test_a_cache_that_cannot_be_written_gives_a_hint(project, demo):
    report = scan("demo", cache_dir=str(project.write("plain-file", "") / "cache"))
    assert report.findings == demo
    assert "cannot be written" in report.coverage.hints[0]


def test_a_full_disk_leaves_no_half_entry(project, demo, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", refuse)
    report = scan("demo", cache_dir="full")
    assert report.findings == demo
    assert "No space left" in report.coverage.hints[0]
    assert not [path for path in Path("full").glob("entries/*/*") if path.is_file()]


def test_scans_at_once_and_a_killed_one_agree(project, demo):
    command = [sys.executable, "-m", "fold", "scan", "demo", "--cache-dir", "busy"]
    scans = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    while scans[0].poll() is None and not any(Path("busy").glob("entries/*/*")):
        pass
    scans[0].kill()
    outputs = [process.communicate()[0] for process in scans]
    assert all(found.id.encode() in output for found in demo for output in outputs[1:])
    assert scan("demo", cache_dir="busy").findings == demo


def test_it_stays_under_its_limit(project):
    for turn in range(3):
        project.write("a.c", "".join(f"int f{n}(void) {{ return {turn}; }}\n" for n in range(120)))
        scan(cache_mib=1)
        assert 0 < sum(path.stat().st_size + 4096 for path in entries()) <= 1 << 20


def test_shared_headers_change_no_finding(monkeypatch):
    cases = TESTS / "fixtures" / "cases"
    files = [cases / "iterator-element-address.cpp", cases / "oob-std-array-reference.cpp"]
    profile = fold.Profile()
    quick = scan(*files, scope=["all"], no_cache=True, profile=profile)
    monkeypatch.setenv("FOLD_PLAIN_PARSE", "1")
    assert profile.counters["units_with_precompiled_headers"] == 2
    assert quick.findings == scan(*files, scope=["all"], no_cache=True).findings != []
