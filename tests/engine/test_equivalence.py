"""The equivalence service against gcc, on seeded random functions, rewrites and mutants."""

import ctypes
import random
import re
import subprocess

import pytest

from fold.engine.facts.program import add_facts
from fold.engine.proofs.equivalence import Different, Equal, Side, Unknown, compare
from fold.frontends.clang.extract import extract
from fold.model.finding import CompileUnit
from fold.model.profile import Profile
from fold.pipeline.link import link

PAIRS = 60
PARAMETERS = "unsigned a, unsigned b, unsigned *p, unsigned *q"
EDGES = [0, 1, 2, 3, 7, 8, 9, 31, 255, 256, 2**31 - 1, 2**31, 2**32 - 1]
MUTATIONS = [
    (" < ", " <= "),
    (" + ", " - "),
    (" & ", " | "),
    ("*q", "*p"),
    (r"\b3u", "4u"),
    (" b", " a"),
]


def program_of(tmp_path, text, name="unit.c"):
    path = tmp_path / name
    path.write_text(text)
    program = link([extract(CompileUnit(str(path), str(tmp_path)), lambda _: False, Profile())])
    add_facts(program)
    return program


def expressions(chance, depth):
    """Two spellings of one value."""
    if not depth:
        leaf = chance.choice(["a", "b", "*p", "*q", "3u", "10u"])
        return leaf, leaf
    (a, x), (b, y) = expressions(chance, depth - 1), expressions(chance, chance.randrange(depth))
    return chance.choice(
        [
            (f"( {a} + {b})", f"( {y} + {x})"),
            (f"( {a} - {b})", f"( {x} + ~ {y} + 1u)"),
            (f"( {a} * 4u)", f"( {x} << 2)"),
            (f"( {a} % 8u)", f"( {x} & 7u)"),
            (f"( {a} & {b})", f"~(~ {x} | ~ {y})"),
            (f"( {a} < {b} ? {a} : 3u)", f"( {y} <= {x} ? 3u : {x})"),
        ]
    )


def bodies(chance):
    first, second = [], []
    for _ in range(chance.randint(1, 3)):
        (a, x), (b, y) = expressions(chance, 1), expressions(chance, 2)
        target = chance.choice(["a", "b", "*p", "*q"])
        one, other = chance.choice(
            [
                (f"{target} = {b};", f"{{ unsigned t = {y}; {target} = t; }}"),
                (f"if ( {a} < 10u) return {b};", f"if (10u <= {x}) {{}} else return {y};"),
                (
                    "for (unsigned i = 0; i < b % 4u; i++) a += 3u;",
                    "for (unsigned i = b&3; i; i--) a = a + 3u;",
                ),
            ]
        )
        first.append(one)
        second.append(other)
    a, x = expressions(chance, 2)
    return " ".join([*first, f"return {a};"]), " ".join([*second, f"return {x};"])


def mutated(chance, body):
    places = [
        (m, new)
        for old, new in MUTATIONS
        for m in re.finditer(re.sub(r"[*+]", r"\\\g<0>", old), body)
    ]
    found, new = chance.choice(places)
    return body[: found.start()] + new + body[found.end() :]


def native_runs(library, name):
    chance, runs = random.Random(1), []
    for _ in range(300):
        a, b, p, q = (
            chance.choice([*EDGES, chance.getrandbits(32), chance.randrange(12)]) for _ in "abpq"
        )
        cells = ctypes.c_uint(p), ctypes.c_uint(q)
        pointers = cells[0], cells[chance.random() < 0.7]
        result = library[name](ctypes.c_uint(a), ctypes.c_uint(b), *map(ctypes.byref, pointers))
        runs.append((result, cells[0].value, cells[1].value))
    return runs


def test_verdicts_agree_with_native_runs(tmp_path):
    chance, text = random.Random(7), ""
    for number in range(PAIRS):
        first, second = bodies(chance)
        for kind, body in ("first", first), ("twin", second), ("mutant", mutated(chance, second)):
            text += f"unsigned {kind}{number}({PARAMETERS}) {{ {body} }}\n"
    program = program_of(tmp_path, text)
    subprocess.run(["gcc", "-shared", "-fPIC", "unit.c", "-o", "unit.so"], cwd=tmp_path, check=True)
    library = ctypes.CDLL(str(tmp_path / "unit.so"))
    proved = told_apart = 0
    for number in range(PAIRS):
        expected = native_runs(library, f"first{number}")
        for kind in "twin", "mutant":
            verdict = compare(Side(program, f"first{number}"), Side(program, f"{kind}{number}"))
            agrees = native_runs(library, f"{kind}{number}") == expected
            assert agrees or not isinstance(verdict, Equal), (kind, number)
            assert kind == "mutant" or (agrees and not isinstance(verdict, Different)), number
            proved += kind == "twin" and isinstance(verdict, Equal)
            told_apart += isinstance(verdict, Different)
    assert proved >= PAIRS * 0.8
    assert told_apart >= PAIRS * 0.5


def versions(tmp_path, old, new):
    shared = "int send(int); void note(int *);\n"
    return compare(*(Side(program_of(tmp_path, shared + text), "f") for text in (old, new)))


@pytest.mark.parametrize(
    ("old", "new", "iterations"),
    [
        (
            "int f(int n) { if (n > 0) return send(n * 2); return send(0); }",
            "static int twice(int n) { return n + n; }"
            "int f(int n) { if (n <= 0) return send(0); else return send(twice(n)); }",
            None,
        ),
        (
            "int f(int n) { int s = 0; for (int i = 0; i < n; i++) s += 3; return s; }",
            "int f(int n) { int s = 0; while (n-- > 0) s += 3; return s; }",
            8,
        ),
        (
            "int f(int n) { int kept = n; note(&kept); return kept; }",
            "int f(int n) { int other; other = n; note(&other); n = other; return n; }",
            None,
        ),
    ],
)
def test_two_versions_are_equal(tmp_path, old, new, iterations):
    assert versions(tmp_path, old, new) == Equal(iterations)


def test_a_difference_comes_with_its_input(tmp_path):
    verdict = versions(
        tmp_path, "int f(int n) { return n; }", "int f(int n) { return n - 40 == 9000 ? 0 : n; }"
    )
    assert verdict == Different({"n": "9040"}, "returns 9040", "returns 0")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("void f(int n) { send(n); send(1); }", "void f(int n) { send(1); send(n); }"),
        ("void f(int *p) { send(1); note(p); }", "void f(int *p) { note(p); send(1); }"),
        ("void f(int *p) { *p = 1; send(1); }", "void f(int *p) { send(1); *p = 1; }"),
        (
            "int f(int *p) { send(1); return *p; }",
            "int f(int *p) { int n = *p; send(1); return n; }",
        ),
        ("int f(int a, int b) { return a / b; }", "int f(int a, int b) { return b ? a / b : 0; }"),
        ("int f(volatile int *p) { return *p + *p; }", "int f(volatile int *p) { return 2 * *p; }"),
        (
            "int f(int n) { int s = 0; while (n-- > 0) s = send(s); return s; }",
            "int f(int n) { int s = 0; if (n > 500) return 1;"
            "while (n-- > 0) s = send(s); return s; }",
        ),
    ],
)
def test_what_no_run_can_show_is_unknown(tmp_path, old, new):
    assert isinstance(versions(tmp_path, old, new), Unknown)
