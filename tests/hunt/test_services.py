"""Libraries that get their input through a caller's functions, or that a generator completes."""

import pytest
from test_hunt import faults, hunt, reproduce, witnessed

LOOKUP = "static const int kinds[4] = {1};\n"
KIND = "(head[0] == 'x' ? kinds[head[1] % SLOTS] : 0)"
LIBRARIES = {
    "a callback that counts": {
        "a.h": "int load(void *user, int (*read)(void *user, char *into, int size));\n",
        "a.c": "int load(void *user, int (*read)(void *, char *, int)) {\n"
        "    unsigned char head[2];\n"
        "    return user && read(user, (char *)head, 2) == 2 ? KIND : 0;\n}\n",
    },
    "a receiver, and a callback with flags": {
        "a.h": "typedef long (*receiver)(char *into, size_t size, int flags);\nstruct peer;\n"
        "struct peer *peer_new(receiver recv_callback);\nint peer_recv(struct peer *it);\n",
        "a.c": "static struct peer { receiver take; } one;\n"
        "struct peer *peer_new(receiver take) { one.take = take; return &one; }\n"
        "static int load(unsigned char *head) { return KIND; }\n"
        "int peer_recv(struct peer *it) {\n    unsigned char head[2];\n"
        "    return it->take((char *)head, 2, 0) == 2 ? load(head) : 0;\n}\n",
    },
    "a buffer in a struct with a setting": {
        "a.h": "struct text { enum { NARROW, WIDE } encoding; const void *bytes; size_t size; };\n"
        "int load(const struct text *it);\n",
        "a.c": "int load(const struct text *it) {\n    const unsigned char *head = it->bytes;\n"
        "    return it->encoding == NARROW && it->size > 1 ? KIND : 0;\n}\n",
    },
    "a table of callbacks": {
        "a.h": "struct io { size_t (*read)(void *, size_t, size_t, void *);\n"
        "    int (*seek)(void *, long, int); long (*tell)(void *); };\n"
        "int load(void *source, struct io io);\n",
        "a.c": "int load(void *source, struct io io) {\n    unsigned char head[2];\n"
        "    if (io.seek(source, -2, 2) || io.tell(source) < 0) return 0;\n"
        "    return io.read(head, 2, 1, source) == 1 ? KIND : 0;\n}\n",
    },
    "an abstract reader with a status, and an abstract sink": {
        "a.h": "struct Source { virtual int read(long position, long size, void *into) = 0; };\n"
        "struct Sink { virtual bool write(const void *bytes, size_t size) = 0;\n"
        "    virtual long tell() const = 0; };\n"
        "int load(Source &from, Sink *to);\n",
        "a.cpp": "int load(Source &from, Sink *to) {\n    unsigned char head[2];\n"
        "    if (from.read(0, 2, head) || !to->write(head, 2) || to->tell() != 2) return 0;\n"
        "    return KIND;\n}\n",
    },
    "a constructor that keeps a path, and a listener": {
        "a.h": "struct Listener { virtual void found(int kind) = 0; };\n"
        "class Loader { const char *path; public: Loader(const char *name);\n"
        "    bool read(Listener *listener); };\n",
        "a.cpp": "#include <stdio.h>\nLoader::Loader(const char *name) : path(name) {}\n"
        "static int load(const unsigned char *head) { return KIND; }\n"
        "bool Loader::read(Listener *listener) {\n    unsigned char head[2] = {};\n"
        '    FILE *file = fopen(path, "rb");\n    if (!file) return false;\n'
        "    fread(head, 1, 2, file);\n    fclose(file);\n"
        "    listener->found(load(head));\n    return true;\n}\n",
    },
    "a scanner and a parser that are generated": {
        "a.h": "int parse(const char *text);\nint load(const unsigned char *head);\n",
        "a.c": '#include "rules.tab.h"\n#include "words.h"\n'
        "int a_yylex_destroy(void);\n"
        "int load(const unsigned char *head) { return KIND; }\n"
        "int parse(const char *text) {\n"
        "    SCAN(text);\n    yyparse();\n    return a_yylex_destroy();\n}\n",
        "Makefile.am": "AM_LFLAGS = -Pa_yy\n",
        "api/words.h": "void *a_yy_scan_string(const char *);\n#define SCAN a_yy_scan_string\n",
        "words.l": '%option noyywrap\n%{\n#include "rules.tab.h"\n%}\n%%\n'
        '"xg" return WORD;\n.|\\n ;\n%%\n',
        "rules.y": '%{\n#include "a.h"\n#define yylex a_yylex\nint yylex(void);\n'
        "static void yyerror(const char *text) {}\n%}\n%token WORD\n%%\n"
        'all: WORD { load((const unsigned char *)"xg"); };\n',
    },
}


def write(project, files, slots):
    for name, text in files.items():
        head = f'#include "a.h"\n{LOOKUP}' * name.startswith("a.c")
        head += "#include <stddef.h>\n" * (name == "a.h")
        project.write(name, head + text.replace("KIND", KIND.replace("SLOTS", str(slots))))


@pytest.mark.parametrize("name", LIBRARIES)
def test_the_input_gets_to_the_fault(project, name):
    write(project, LIBRARIES[name], 8)
    project.write("sample", "xg")
    hunt(project, "--seeds", "sample")
    assert faults(project) == {("oob", "load")}
    (finding,) = witnessed(project)
    assert reproduce(finding).returncode == 1
    write(project, LIBRARIES[name], 4)
    assert reproduce(finding).returncode == 0


def test_a_position_is_no_count_of_items(project):
    head = "int load(void *user, int (*read)(void *user, void *into, size_t size, size_t at))"
    body = " { char two[2]; return read(user, two, 2, 40) == 2; }\n"
    write(project, {"a.h": f"{head};\n", "a.c": head + body}, 4)
    project.write("sample", "x" * 100)
    hunt(project, "--seeds", "sample")
    assert witnessed(project) == []
