"""Libraries of shapes that a first hunt has to cope with, each as small as it can be."""

import pytest
from test_hunt import faults, hunt, reproduce, witnessed, written

from fold.confirm.project import Project
from fold.hunt.entries import Chooser
from fold.hunt.library import Library
from fold.hunt.remedies import remedies
from fold.hunt.samples import find_samples
from fold.model.finding import CompileUnit
from fold.model.options import ScanOptions
from fold.pipeline.scan import Scan

HEADER = """#include <stddef.h>
typedef struct sound sound;
typedef struct lexer lexer;
typedef struct pool pool;
struct image { int version; char *pixels; };
struct token { char *text; };
sound *sound_open(const void *data, size_t size, int sample_rate, char *error);
int sound_close_track(sound *it);
void sound_close(sound *it);
long sound_read(sound *it, short *samples, long frames);
int sound_get_track(const sound *it, int index);
void sound_get_box(const sound *it, double *corners);
lexer *lexer_new(pool *memory, const char *encoding);
void lexer_free(lexer *it);
void lexer_set_input(lexer *it, const char *i_text, size_t i_length);
int lexer_scan(lexer *it, struct token *token);
int lexer_parse(lexer *it);
void token_delete(struct token *token);
int image_load(struct image *image, const void *data, size_t size);
int image_unpack(size_t in_size, const char *in, size_t *out_size, char *out);
struct options { void *(*memory_alloc)(size_t); void (*memory_free)(void *); };
int scene_parse(const struct options *options, const void *data, size_t size);
typedef struct stream stream;
stream *stream_new(size_t max_nesting);
int stream_init(stream *it, const void *data, size_t size, unsigned char *channels);
int stream_decode(stream *it, const void *data, size_t size);
"""
SOURCE = """#include "api.h"
#include <stdlib.h>
struct sound { int tracks; };
struct lexer { int left; };
sound *sound_open(const void *data, size_t size, int rate, char *error) { return calloc(1, 4); }
int sound_close_track(sound *it) { return 0; }
void sound_close(sound *it) { free(it); }
long sound_read(sound *it, short *samples, long frames) { return 0; }
int sound_get_track(const sound *it, int index) { return index < it->tracks; }
void sound_get_box(const sound *it, double *corners) {}
lexer *lexer_new(pool *memory, const char *encoding) { return calloc(1, 4); }
void lexer_free(lexer *it) { free(it); }
void lexer_set_input(lexer *it, const char *text, size_t length) {}
int lexer_scan(lexer *it, struct token *token) {
    if (!it->left) goto error;
    return 1;
error:
    return 0;
}
int lexer_parse(lexer *it) { return it->left; }
void token_delete(struct token *token) { free(token->text); }
int image_load(struct image *image, const void *data, size_t size) { return 0; }
int image_unpack(size_t in_size, const char *in, size_t *out_size, char *out) { return 0; }
int scene_parse(const struct options *options, const void *data, size_t size) { return 0; }
stream *stream_new(size_t max_nesting) { return 0; }
int stream_init(stream *it, const void *data, size_t size, unsigned char *n) { return -1; }
int stream_decode(stream *it, const void *data, size_t size) { return 0; }
"""
USER = """#include "api.h"
int main(void) {
    struct token token;
    struct image image;
    lexer *one = lexer_new(0, 0), *other = lexer_new(0, 0);
    while (lexer_scan(one, &token)) token_delete(&token);
    lexer_parse(other);
    image.version = 7;
    return image_load(&image, "", 0);
}
"""
PARSER = """int parse(const unsigned char *data, size_t size) {
    unsigned hash = 0;
    for (size_t at = 0; at < size; at++)
        hash = hash * 31 + data[at];
    return hash == 0x5e918d2u ? data[size + hash % 2] : 0;
}
"""
DECLARATION = "#include <stddef.h>\nint parse(const unsigned char *data, size_t size);\n"


@pytest.fixture(scope="module")
def chooser(tmp_path_factory):
    root = tmp_path_factory.mktemp("library")
    (root / "examples").mkdir()
    for name, text in {"api.h": HEADER, "api.c": SOURCE, "examples/use.c": USER}.items():
        (root / name).write_text(text)
    runs = {}
    options = ScanOptions(paths=[str(root)], no_cache=True, processes=1)
    report = Scan(options, None, None).run(runs.__setitem__)
    return Chooser(Library(Project(report, runs["source"]), runs["source"], str(root)), [])


@pytest.mark.parametrize(
    ("function", "pieces"),
    [
        ("sound_open", "input.size, 44100, error)|for (int more|FUZZ_COUNT)|> 0|sound_close(the"),
        ("sound_open", "fuzz_byte(&input) % 4;|sound_get_track("),
        ("sound_open", "double corners[16]|, corners)"),
        ("lexer_set_input", "lexer_new(NULL, NULL)|i_text, input.size)|% 2;|lexer_parse("),
        ("lexer_set_input", "for (int more|lexer_scan(|!= 0|token_delete(&token)|lexer_free("),
        ("image_unpack", "out_size = FUZZ_ROOM|image_unpack(input.size, in, &out_size, out)"),
        ("stream_decode", "stream_new(16)|stream_init(|>= 0|stream_decode("),
        ("scene_parse", "options = {0};|scene_parse(&options, the_data"),
        ("image_load", "image.version = 7;|image_load(&image"),
    ],
)
def test_the_harness_follows_the_shape(chooser, function, pieces):
    text = rest = chooser.choose([function])[0].harness.text
    for piece in pieces.split("|"):
        assert piece in rest, text
        rest = rest.partition(piece)[2]


def test_only_the_entries_that_reach_a_function_are_chosen(chooser):
    assert [it.function for it in chooser.choose([], "lexer_scan")] == ["lexer_set_input"]


def test_samples_are_data_that_no_fuzzer_has_made(tmp_path):
    names = "tests/a.png", "tests/b.c", "tests/crash-1.png", "tests/corpus/c.png", "src/d.png"
    for name in (*names, "examples/e.gif", "tests/Makefile"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    assert set(find_samples(str(tmp_path), tmp_path / "out")) == {b"tests/a.png", b"examples/e.gif"}


def test_an_option_that_needs_a_missing_header_is_dropped(tmp_path):
    source = tmp_path / "a.c"
    source.write_text("#ifdef USE_ABSENT\n#include <absent.h>\n#endif\n")
    unit = CompileUnit(str(source), str(tmp_path), ("-DUSE_ABSENT", "-DOTHER"))
    (other,) = remedies(unit, f"{source}:2:10: fatal error: 'absent.h' file not found")
    assert other.arguments == (*unit.arguments, "-UUSE_ABSENT")


def test_one_header_with_generated_ones_a_sample_and_no_time_to_scan(project):
    includes = '#include "a_export.h"\n#include "a_options.h"\n'
    code = f"#ifdef A_IMPLEMENTATION\nA_EXPORT {PARSER}int level = A_LEVEL;\n#endif\n"
    project.write("a.h", includes + DECLARATION + code)
    project.write("a_options.h.in", "#cmakedefine A_FAST\n#define A_LEVEL @LEVEL@\n")
    project.write("tests/use.c", '#include "a.h"\nint main(void) { return 0; }\n')
    project.write("tests/greeting.txt", "hello")
    hunt(project, "--budget-seconds", 0.001)
    assert faults(project) == {("oob", "parse")}


def test_allocations_fail_but_only_the_failing_call_is_judged(project):
    project.write("a.h", DECLARATION)
    project.write(
        "a.c",
        '#include "a.h"\n#include <stdlib.h>\n#include <string.h>\n'
        "int parse(const unsigned char *data, size_t size) {\n"
        "    char *kept = malloc(1);\n    if (!kept) abort();\n"
        "    char *second = malloc(size);\n    if (!second) return -1;\n"
        "    free(second);\n    free(kept);\n    return 0;\n}\n",
    )
    project.write("sample", "x")
    hunt(project, "--seeds", "sample")
    (leak,) = witnessed(project)
    assert leak["detector"] == "leak"
    assert "once an allocation has failed" in leak["confirmation"]["reason"]
    assert reproduce(leak).returncode == 1


def test_a_jump_with_no_target_and_private_flags_are_no_findings(project):
    project.write(
        "a.h",
        "#include <stddef.h>\nint parse(const unsigned char *data, size_t size);\n"
        "int load(const unsigned char *data, size_t size, int flags);\n",
    )
    project.write(
        "a.c",
        '#include "a.h"\n#include <stdlib.h>\nstatic void a_longjmp(void) { abort(); }\n'
        "int parse(const unsigned char *data, size_t size) {\n"
        "    if (*data == 'x') a_longjmp();\n    return 0;\n}\n"
        "int load(const unsigned char *data, size_t size, int flags) {\n"
        "    return flags & 1 ? data[size + *data % 2] : 0;\n}\n",
    )
    project.write("sample", "x")
    project.write("out/corpus/load/kept", "y\1\0")
    hunt(project, "--seeds", "sample")
    assert witnessed(project) == []
    reasons = sorted(it["reason"] for it in written(project, "hunt.json")["misuses"])
    assert [it.split(" it ")[0].split(",")[0] for it in reasons] == [
        "the library reports an error by a jump",
        "with these options",
    ]


def test_a_class_without_a_constructor_is_released_as_a_struct(project):
    project.write(
        "a.hpp",
        "struct State { char *name; virtual ~State() {} };\n"
        "void state_init(State *it);\nvoid state_cleanup(State *it);\n"
        "int state_parse(State *it, const char *text);\n",
    )
    project.write(
        "a.cpp",
        '#include "a.hpp"\n#include <stdlib.h>\n'
        "void state_init(State *it) { it->name = 0; }\n"
        "void state_cleanup(State *it) { free(it->name); }\n"
        "int state_parse(State *it, const char *text) {\n"
        "    if (*text == 'x') it->name = (char *)malloc(1);\n    return 0;\n}\n",
    )
    project.write("sample", "x")
    hunt(project, "--seeds", "sample")
    assert witnessed(project) == []
    assert "state_cleanup(&" in (project.root / "out/harnesses/state_parse.cpp").read_text()


def test_a_class_that_one_header_names_and_another_defines(project):
    project.write("include/load.hpp", "struct Node;\nNode load(const char *text);\n")
    project.write(
        "include/all.hpp", '#include "load.hpp"\nstruct Node { int kind; int get() const; };\n'
    )
    project.write(
        "src/a.cpp",
        '#include "all.hpp"\nNode load(const char *text) { return {*text}; }\n'
        "int Node::get() const { register int it = kind; return it; }\n",
    )
    project.write("sample", "x")
    hunt(project, "--seeds", "sample")
    assert [it["state"] for it in written(project, "hunt.json")["entries"]] == ["run"]


def test_a_crash_in_a_helper_does_not_confirm_what_another_caller_does_there(project):
    project.write("a.h", DECLARATION)
    project.write(
        "a.c",
        '#include "a.h"\n'
        "static int at(const unsigned char *data, size_t index) { return data[index]; }\n"
        "int other(void) { unsigned char two[2] = {0}; return at(two, 2); }\n"
        + PARSER.replace("data[size + hash % 2]", "at(data, size + hash % 2)").replace(
            "0x5e918d2u", "'a'"
        ),
    )
    project.write("seed", "a")
    hunt(project, "a.c", "a.h", "--seeds", "seed")
    report = written(project, "findings.json")["findings"]
    callers = {
        (it["trace"][-2]["function"], it["confidence"] == "concrete-witness")
        for found in report
        for it in (found, *found["merged"])
    }
    assert callers == {("parse", True), ("other", False)}
