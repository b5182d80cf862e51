"""Each rule of triage refuses its own kind of candidate, and says so."""

import pytest

import fold
from fold.engine.triage.suppressions import RULES

HEAD = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int step(void);
void die(void);
int valid(const char *);
struct s { int a, b, *p; };
"""
CASES = {
    "opaque-exit": "void f(void) { char *p = malloc(1); if (!p) die(); *p = 0; free(p); }",
    "two-decisions": "int f(void) { int x; if (step()) x = 1; return step() ? x : 0; }",
    "callee-answer": "static int *g(struct s *s) { return s->a ? &s->b : 0; }\n"
    "int f(struct s *s) { return *g(s); }",
    "unknown-operand": "int f(struct s *s) { return s->a / s->b; }",
    "guarded-input": "int t[8]; int f(struct s *s) { int c = getchar(); "
    "return c >= 0 && c < s->a ? t[c] : 0; }",
    "inspected-input": 'void f(void) { char *c = getenv("C"); if (c && valid(c)) system(c); }',
    "own-user-path": 'void f(void) { char *p = getenv("P"); if (p) remove(p); }',
    "main-gives-up": "int main(void) { char *p = malloc(1); if (step()) return 1; free(p); }",
    "failed-assertion": "#include <setjmp.h>\njmp_buf runner;\n"
    "_Noreturn void fail_test(void) { longjmp(runner, 1); }\n"
    "void f(void) { char *p = malloc(1); if (step()) fail_test(); free(p); }",
    "defensive-guard": "static void get(struct s *s, int *out) { if (s) *out = s->a; }\n"
    "int f(struct s **s) { int a; get(*s, &a); return a; }",
    "undecided-test": "void expect(int); int f(int *p) { expect(p != 0); return *p; }",
    "whole-records": "int f(const char *data, int size) { int x = 0; if (size < 2) return 0; "
    "for (int i = 0; i < size; i += 2) x ^= data[i + 1]; return x; }",
    "terminator": "void f(char *out, int len, int n) { if (n >= 0 && n <= len) out[n] = 0; }",
    "other-end": "struct c { const char *top; }; int f(struct c *c, const char *data, size_t len) "
    "{ return len < 2 || data + 4 > c->top ? -1 : data[3]; }",
    "loose-guard": "int t[8]; int f(struct s *s) { return s->a < 1000 ? t[s->a] : 0; }",
    "loop-cursor-test": "struct n { struct n *next; int v; };\n"
    "int f(struct n *head) { for (struct n *p = head; p; p = p->next) step(); return head->v; }",
}
LOCKED = """#include <pthread.h>
pthread_mutex_t m, n;
int count;
#define LOCKED(lock, code) pthread_mutex_lock(lock); code; pthread_mutex_unlock(lock);
"""
GUARDED = LOCKED + "".join(f"void g{n}(void) {{ LOCKED(&m, count++) }}\n" for n in range(3))
TESTED = "".join(f"int t{n}(void) {{ if (CALL) return -1; return 0; }}\n" for n in range(4))
# Those of the detectors that run no function.
COMPARED = {
    "caller-unlocks": LOCKED + "static void g(void) { pthread_mutex_lock(&m); "
    "if (step()) return; pthread_mutex_unlock(&m); }\n"
    "void f(void) { g(); pthread_mutex_unlock(&m); }",
    "hands-over-lock": LOCKED + "int lock_it(void) { pthread_mutex_lock(&m); "
    "if (step()) return 1; pthread_mutex_unlock(&m); return 0; }",
    "local-lock": LOCKED + "void f(void) { pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER; "
    "pthread_mutex_lock(&own); if (step()) return; pthread_mutex_unlock(&own); }",
    "caller-may-lock": GUARDED + "static void g(void) { count = 0; }\n"
    "void f(void) { LOCKED(&m, g()) }",
    "recursive-lock": LOCKED + "void g(pthread_mutexattr_t *a) { "
    "pthread_mutexattr_settype(a, 1); pthread_mutex_init(&m, a); }\n"
    "void f(void) { LOCKED(&m, LOCKED(&m, step())) }",
    "aliased-locks": LOCKED + "pthread_mutex_t *p, *q;\n"
    "void f(void) { LOCKED(p, LOCKED(q, step())) }\nvoid g(void) { LOCKED(q, LOCKED(p, step())) }",
    "runs-alone": GUARDED + "void init(void) { count = 0; }",
    "no-thread": GUARDED + "static void g(void) { count = 0; }\nvoid (*hook)(void) = g;",
    "only-writer": LOCKED + "void g(void) { LOCKED(&m, count++)\nLOCKED(&m, count++)\n"
    "LOCKED(&m, count++) }\nint f(void) { return count; }",
    "library-result": '#define CALL remove("a")\n' + TESTED + "int f(void) { CALL; return 0; }",
    "dropped-by-habit": "#include <unistd.h>\n"
    + "".join(f"int {it}(int fd) {{ fsync(fd); return close(fd); }}\n" for it in "fgh"),
    "nobody-to-tell": "#define CALL step()\n" + TESTED + "void f(void) { CALL; }",
}


def scan(project, text, **options):
    return fold.scan(project.write("a.c", HEAD + text), processes=1, **options)


@pytest.mark.parametrize("rule", CASES)
def test_the_rule_alone_keeps_it_from_being_a_finding(project, rule):
    assert rule in RULES
    report = scan(project, CASES[rule], include_suspects=True)
    assert {it.severity for it in report.findings} == {"note"}
    assert any(rule in it.evidence.rests_on for it in report.findings)


@pytest.mark.parametrize("rule", COMPARED)
def test_a_rule_about_locks_or_results_is_counted_and_shown(project, rule):
    options = {"detectors": ["lock", "race", "ignored-result"]}
    plain = scan(project, COMPARED[rule], **options)
    shown = scan(project, COMPARED[rule], include_suspects=True, **options)
    assert plain.findings == []
    assert plain.coverage.suspects[rule] == (3 if rule == "dropped-by-habit" else 1)
    assert (rule, "note") in [(it.evidence.suppressed_by, it.severity) for it in shown.findings]


def test_suspects_are_counted_with_and_without_the_flag(project):
    text = "\n".join(case.replace(" f(", f" f{n}(") for n, case in enumerate(CASES.values()))
    plain, shown = scan(project, text), scan(project, text, include_suspects=True)
    assert plain.findings == []
    assert plain.coverage.suspects == shown.coverage.suspects
    assert sum(plain.coverage.suspects.values()) == len(shown.findings) > len(CASES)


def test_suspects_leave_the_findings_as_they_are(project):
    text = CASES["unknown-operand"] + "\nint g(int n) { int zero = 0; return n / zero; }"
    plain, shown = scan(project, text), scan(project, text, include_suspects=True)
    assert [it for it in shown.findings if not it.evidence.suppressed_by] == plain.findings != []


def test_a_cap_counts_its_hits(project):
    text = "int f(void) { int x = 0; for (int i = 0; i < 1000; i++) x += step(); return x; }"
    assert scan(project, text).coverage.limits["unrolled-iterations"] >= 1
