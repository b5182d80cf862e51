"""`proved` means it: generated functions that run clean on every input get no such finding.

Each reads one byte, and guards risky operations in ways that may or may not be enough. The
sanitizers say which. `FOLD_TEST_SEEDS=N` tries more programs.
"""

import os
import random
import re
import subprocess

import pytest

import fold

FUNCTIONS = 60
START = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __cplusplus
#include <algorithm>
#include <atomic>
#include <optional>
#include <utility>
#endif
#ifdef INPUT
extern int INPUT;
#define getchar() INPUT
#endif
"""
DRIVER = """#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
int input;
int %s;
int (*const all[])(void) = {%s};
int main(void) {
    for (unsigned n = 0; n < sizeof all / sizeof *all; n++) {
        int status = 1;
        if (!fork()) {
            for (input = EOF; input < 256; input++) all[n]();
            _exit(0);
        }
        wait(&status);
        if (!status) dprintf(1, "f%%u\\n", n);
    }
}
"""
# Each leaves the truth of TEST in `ok`.
CARRIERS = [
    "int ok = TEST;",
    "int ok = 0; if (TEST) ok = 1;",
    "struct { int flag; } s = {TEST}, t = s; int ok = t.flag;",
    "int from = TEST, ok; memcpy(&ok, &from, sizeof ok);",
    "int ok = 0; for (int i = 0; i < 40; i++) if (i == 39 && (TEST)) ok = 1;",
    'int ok = strlen((TEST) ? "y" : "") != 0;',
    'int ok = atoi((TEST) ? "1" : "0");',
    'char text[4]; snprintf(text, 4, "%d", TEST); int ok = text[0] == 49;',
    'int ok = strchr("ab", (TEST) ? 97 : 99) != NULL;',
    "static int kept; kept = TEST; int ok = kept;",
    "union { int i; unsigned u; } w; w.i = TEST; int ok = w.u;",
    "double real = TEST; int ok = real > 0.5;",
]
CXX_CARRIERS = [
    "std::atomic<bool> flag{TEST}; bool ok = flag.load();",
    "auto both = std::make_pair(TEST, 1); bool ok = both.first;",
    "std::optional<int> maybe; if (TEST) maybe = 1; bool ok = maybe != std::nullopt;",
    "bool ok = std::max(0, int(TEST));",
    "bool ok = [&] { return TEST; }();",
    "bool ok = true; try { if (!(TEST)) throw 1; } catch (int) { ok = false; }",
]
# An operation on `v`, and the test that makes it safe if the slack `D` is zero.
RISKS = [
    ("v != D", "if (ok) r = 100 / v;"),
    ("v >= 0 && v < 8 + D", "int a[8] = {0}; if (ok) r = a[v];"),
    ("v >= 0 && v < 32 + D", "if (ok) r = 1u << v;"),
    ("v > -2 && v < 3 + D", "if (ok) r = v * 1000000000;"),
    ("v > 3 - D", "int *p = v > 3 ? &v : NULL; if (ok) r = *p;"),
    ("v >= 0 && v <= 8 + D", "char b[8]; if (ok) memset(b, 0, v);"),
    ("v >= 0 && v <= 8 + D", "char b[8]; if (ok) for (int j = 0; j < v; j++) b[j] = 1;"),
    (
        "v > 3 - D",
        "char *p = (char *)malloc(4); if (!p) return 0; if (v <= 3) free(p); "
        "if (ok) *p = 1; if (v > 3) free(p);",
    ),
    (
        "v > 3 - D",
        "char *p = (char *)malloc(4); if (!p) return 0; if (v <= 3) free(p); if (ok) free(p);",
    ),
]
VALUES = [
    "c",
    "c - #",
    "c % #",
    "c & #",
    "c >> 3",
    "(signed char)c",
    "c * # % 37",
    "c ^ #",
    "c / #",
]


def function(name, carriers, choices):
    test, operation = choices.choice(RISKS)
    test = test.replace("D", choices.choice("001"))
    value = choices.choice(VALUES).replace("#", str(choices.randint(2, 40)))
    helper = f"static int is_{name}(int v) {{ return {test}; }}\n"
    guard = choices.choice(carriers).replace("TEST", choices.choice([test, f"is_{name}(v) != 0"]))
    body = f"int c = getchar(), v = {value}, r = 0;\n{guard}\n{operation}\nreturn r;"
    return f"{helper}int {name}(void) {{\n{body}\n}}\n"


def clean_functions(project, source, names):
    calls = ", ".join(f"{it}(void)" for it in names), ", ".join(names)
    driver = project.write(f"driver{source.suffix}", DRIVER % calls)
    compiler = ["g++", "-std=c++20"] if source.suffix == ".cpp" else ["gcc"]
    flags = ["-w", "-DINPUT=input", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run([*compiler, *flags, source, driver, "-o", project.root / "run"], check=True)
    quiet = {"ASAN_OPTIONS": "detect_leaks=0:symbolize=0", "UBSAN_OPTIONS": "symbolize=0"}
    done = subprocess.run([project.root / "run"], env=quiet, capture_output=True, text=True)
    return set(done.stdout.split())


@pytest.mark.parametrize("suffix", [".c", ".cpp"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("FOLD_TEST_SEEDS", "2"))))
def test_clean_functions_get_no_proved_finding(project, seed, suffix):
    choices, names = random.Random(seed), [f"f{it}" for it in range(FUNCTIONS)]
    carriers = CXX_CARRIERS if suffix == ".cpp" else CARRIERS
    texts = {name: function(name, carriers, choices) for name in names}
    source = project.write(f"generated{suffix}", START + "".join(texts.values()))
    clean = clean_functions(project, source, names)
    report = fold.scan(source, processes=1).by_site()
    proved = {
        re.search(r"f\d+", it.location.function)[0]: it.message
        for it in report.findings
        if it.confidence == "proved"
    }
    assert report.coverage.degraded == []
    assert FUNCTIONS / 2 < len(clean) < FUNCTIONS
    assert proved.keys() - clean, "the check would pass for a scan that proves nothing"
    assert [(proved[it], texts[it]) for it in sorted(clean & proved.keys())] == []
