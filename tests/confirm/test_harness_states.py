"""States that a harness has to make. `@faulty|fixed@` marks where a case's twins differ."""

import re
import subprocess

import pytest
from test_confirm_running import confirm, reproduce

CASES = {
    "a record behind a cast, which points back": {
        "a.c": """struct hidden;
struct stream { struct hidden *state; };
struct state { struct stream *owner; int mode, *extra; };
int step(struct stream *s) {
    struct state *it = (struct state *)s->state;
    if (it->owner != s || it->mode != 4711) return 0;
    int n = it->extra ? 1 : 0;
    return @*it->extra|n@ + n;
}
"""
    },
    "a reader behind an abstract class": {
        "a.cpp": """#include <cstdlib>
#include <cstring>
struct Source { virtual int read(long position, long length, unsigned char *into) const = 0; };
int load(const Source &from) {
    unsigned char head[6];
    if (from.read(3, 6, head) || memcmp(head, "MAGI", 4)) return 0;
    char *name = (char *)malloc(8);
    if ((head[4] << 8 | head[5]) == 0x5034) { @|free(name);@ return -1; }
    free(name);
    return 1;
}
"""
    },
    "a reader callback, and an installed library": {
        "a.c": """#include <stdlib.h>
#include <zlib.h>
struct file { unsigned is_open : 1; int (*read)(void *user, void *into, size_t size); };
int load(struct file *f) {
    unsigned char head[4];
    if (!f->is_open || f->read(0, head, 4) || head[1] != 'x' || !crc32(0, head, 4)) return 0;
    int zero = @0|1@;
    return 1 / zero;
}
"""
    },
    "a public member of a class, whose name is a macro": {
        "a.cpp": """struct Options { int space; };
class Image { public: Options options; Image() { options.space = 1; } int name(); };
#define space options.space
int Image::name() {
    static const int names[4] = {1, 2, 3, 4};
    int found = names[@space|space & 3@];
    return space > 3 ? 0 : found;
}
"""
    },
    "an error that is raised with no handler set": {
        "a.c": """#include <stdlib.h>
_Noreturn void raise_error(void);
int *table(int n) {
    int *made = calloc(4, sizeof *made);
    if (n == 77) { @|free(made);@ raise_error(); }
    return made;
}
""",
        "b.c": """#include <setjmp.h>
#include <stdlib.h>
jmp_buf *handler;
_Noreturn void raise_error(void) { if (handler) longjmp(*handler, 1); exit(1); }
""",
    },
    "a byte that callers only pass on": {
        "a.c": """static const int kinds[100] = {1};
static int kind(const unsigned char *p) { return *p @>|>=@ 100 ? 0 : kinds[*p]; }
int checked(void);
int parse(const unsigned char *text) { return checked() == 12345 ? kind(text) : 0; }
"""
    },
    "a list of unseen code that is empty": {
        "a.c": """#include <stdlib.h>
struct node *first(void);
struct queue { int state; };
void cancel(struct queue *q) {
    if (first()) abort();
    @free(q); q->state = 0|q->state = 0; free(q)@;
}
"""
    },
}


def twin(text, number):
    return re.sub(r"@(.*?)\|(.*?)@", lambda it: it[number], text)


@pytest.mark.parametrize("name", CASES)
def test_the_fault_shows_and_its_twin_passes(project, name):
    for path, text in CASES[name].items():
        project.write(path, twin(text, 1))
    (result,) = confirm(project, "--seconds", 16, scan=CASES[name])
    assert result["state"] == "concrete-witness", result
    reproduce(project, result)
    for path, text in CASES[name].items():
        project.write(path, twin(text, 2))
    script = project.root / "out" / result["artifacts"][0]["path"]
    assert subprocess.run(["sh", script], capture_output=True).returncode == 0


def test_a_list_is_no_cycle_unless_the_code_tests_for_one(project):
    project.write(
        "a.c",
        "#include <stdlib.h>\nstruct node { struct node *next; };\n"
        "void drop(struct node *p) { struct node *n = p->next; free(p); free(n); free(p); }\n",
    )
    confirm(project, "--seconds", 1)
    (harness,) = (project.root / "out").glob("*/harness.c")
    assert "&(*arg_p)" not in harness.read_text()


# The finding of the faulty twin is planted in the correct one.
CORRECT = {
    "a byte that a caller tests": (
        "a.c",
        """static const int kinds[100] = {1};
static int kind(const unsigned char *p) { return *p > 100 ? 0 : kinds[*p]; }
int parse(const unsigned char *text) { return @|*text > 99 ? 0 :@ kind(text); }
""",
    ),
    "a resolved path": (
        "a.c",
        """#include <stdlib.h>
#include <string.h>
char last(const char *name) {
    char path[4096];
    if (!realpath(name, path)) return 0;
    char *slash = strrchr(path, '/');
    return *slash + @!slash|0@;
}
""",
    ),
    "a reader with a position": (
        "a.c",
        """#include <stddef.h>
struct file { int (*read)(void *into, size_t size, size_t at); };
volatile int is_long = @1|0@;
int load(struct file *f) {
    char head[4] = {0};
    return f->read(head, 4, 90) + (is_long ? head[4] : 0);
}
""",
    ),
    "a callback that takes a block over": (
        "a.c",
        """#include <stdlib.h>
volatile int is_busy = @1|0@;
int make(void (*take)(int *), int n) {
    int *made = calloc(1, sizeof *made);
    if (n & 1) { take(made); return 0; }
    if (is_busy) return 1;
    free(made);
    return 2;
}
""",
    ),
    "a public member that methods keep in range": (
        "a.cpp",
        """struct Stack { int top; Stack() : top(0) {} void push(); int peek(); };
void Stack::push() { @|top = (top + 1) % 4;@ }
static const int items[4] = {1};
int Stack::peek() { int found = items[top]; return top > 3 ? 0 : found; }
""",
    ),
}


@pytest.mark.parametrize("name", CORRECT)
def test_a_harness_does_not_make_the_fault(project, name):
    path, text = CORRECT[name]
    project.write(path, twin(text, 1))
    faulty = project.scan(path)["findings"]
    assert faulty
    project.write(path, twin(text, 2))

    def plant(findings):
        findings[:] = faulty

    results = confirm(project, "--seconds", 3, edit=plant, scan=[path])
    assert {it["state"] for it in results} <= {"timeout", "unsupported"}
    assert not any("compile" in it["reason"] for it in results)
