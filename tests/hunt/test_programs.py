"""Hunts that start at a program's `main`."""

import pytest
from test_hunt import faults, hunt, refusal, reproduce, witnessed, written

from fold.hunt.commands import options_among

LIBRARY = """#include "table.h"
int table_cell(struct table *table, int index) { return table->cells[index % 128]; }
"""
# It aborts if it finds anything that an earlier run has left.
TOOL = """#include "table.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static int runs;
int verbose;
int main(int argc, char **argv) {
    for (int option; (option = getopt(argc, argv, "xq:")) != -1;)
        verbose |= option == 'x';
    FILE *file = fopen(argv[optind], "rb");
    if (!file) exit(1);
    if (runs++ || !fopen("left", "wx")) abort();
    struct table table = {calloc(100, 1)};
    if (!table.cells) exit(1);
    int index = getc(file);
    exit(verbose && index > 0 ? table_cell(&table, index) : 0);
}
"""
EXAMPLE = """#include <stdio.h>
double verbose;
int main(int argc, char **argv) { return 9 / (getc(fopen(argv[1], "rb")) - 'h'); }
"""
NO_CHOICES, WITH_X = "\0" * 9, "\1" + "\0" * 8


def write_project(project):
    project.write(
        "table.h", "struct table { char *cells; };\nint table_cell(struct table *, int);\n"
    )
    project.write("table.c", LIBRARY)
    project.write("tools/dump.c", TOOL)
    project.write("examples/show.c", EXAMPLE)
    for name, data in enumerate(("a" + NO_CHOICES, "b" + WITH_X, "hello" + WITH_X)):
        project.write(f"out/corpus/main_dump/{name}", data)
    project.write("out/corpus/main_show/0", "h\0\0\0")


def test_a_tool_runs_afresh_with_its_options_and_an_example_s_own_crash_is_no_finding(project):
    write_project(project)
    hunt(project)
    assert faults(project) == {("oob", "table_cell")}
    record = written(project, "hunt.json")
    assert (record["unrepeatable"], record["unreached"]) == (0, [])
    assert [it["reason"] for it in record["misuses"]] == ["it happens in a test or an example"]
    (finding,) = witnessed(project)
    assert "`main_dump`" in finding["confirmation"]["reason"]
    assert reproduce(finding).returncode == 1
    project.write("table.c", LIBRARY.replace("128", "100"))
    assert reproduce(finding).returncode == 0


def test_too_little_room_in_an_example_is_no_finding(project):
    project.write("put.h", "void put(char *room, int count);\n")
    project.write("put.c", "void put(char *room, int count) { while (count--) *room++ = 1; }\n")
    user = (
        '#include "put.h"\n#include <stdio.h>\nint main(int argc, char **argv) {\n'
        '    char room[99];\n    put(room, getc(fopen(argv[1], "rb")) & 127);\n}\n'
    )
    for folder, expected in (("examples", set()), ("tools", {("oob", "put")})):
        project.write(f"{folder}/{folder[0]}.c", user)
        project.write(f"out/corpus/main_{folder[0]}/0", "h\0\0\0")
        hunt(project, ".", "--entry", "main")
        assert faults(project) == expected
        assert expected or len(written(project, "hunt.json")["misuses"]) == 1


def test_what_an_example_has_released_itself_is_no_finding(project):
    project.write("box.h", "char *box_new(void);\nvoid box_free(char *);\nint box_get(char *);\n")
    project.write(
        "box.c",
        "#include <stdlib.h>\nchar *box_new(void) { return calloc(1, 1); }\n"
        "void box_free(char *it) { free(it); }\nint box_get(char *it) { return *it; }\n",
    )
    user = (
        '#include "box.h"\n#include <stdio.h>\nint main(int argc, char **argv) {\n'
        "    char *box = box_new();\n"
        "    if (getc(fopen(argv[1], \"rb\")) == 'h') box_free(box);\n"
        "    return box && box_get(box);\n}\n"
    )
    for folder, expected in (("examples", set()), ("tools", {("uaf", "box_get")})):
        project.write(f"{folder}/{folder[0]}.c", user)
        project.write(f"out/corpus/main_{folder[0]}/0", "h\0\0\0")
        hunt(project, ".", "--entry", "main")
        assert faults(project) == expected


@pytest.mark.parametrize(
    "reading", ['gzread(gzopen(argv[1], "r"), &byte, 1)', 'scanf("%c", &byte)']
)
def test_a_program_may_read_through_zlib_or_a_format(project, reading):
    project.write(
        "t.c",
        "#include <stdio.h>\n#include <zlib.h>\nint seen[100];\n"
        f"int main(int argc, char **argv) {{\n    char byte = 0;\n    {reading};\n"
        "    return seen[byte & 127];\n}\n",
    )
    project.write("out/corpus/main_t/0", "h\0\0\0")
    hunt(project, ".", "--entry", "main")
    assert faults(project) == {("oob", "main")}


def test_no_program_runs_outside_the_sandbox(project):
    write_project(project)
    assert "a program may write any file; drop --no-sandbox" in refusal(project, "--no-sandbox")


def test_options_come_from_literals_usage_lines_and_getopt():
    texts = ["--level=", "-h", "usage: a [-z] FILE", "rb", "ab:c", "a well-known word"]
    assert options_among(texts, {"getopt"}, ["extract", "%d"]) == [
        *("--level=1", "-a", "-b", "-c", "-z", "extract")
    ]
