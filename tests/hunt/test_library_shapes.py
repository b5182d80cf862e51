"""Libraries of shapes that a first hunt has to cope with, each as small as it can be."""

import pytest
from test_hunt import faults, hunt, reproduce, witnessed, written

from fold.confirm.project import Project
from fold.confirm.symbols import undefined_in
from fold.hunt.entries import Chooser
from fold.hunt.library import Library
from fold.hunt.remedies import remedies
from fold.hunt.samples import find_literals, find_samples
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
int text_measure(const unsigned char *str, size_t *n_bytes);
int text_load(const unsigned char *name, size_t page_size);
int text_take(const unsigned char *str, size_t *n_bytes);
typedef struct calc calc;
calc *calc_new(void);
void calc_set_expr(calc *it, const char *text);
double calc_eval(calc *it);
void image_print(char *out, const void *in, size_t len, size_t max_len);
struct options { void *(*memory_alloc)(size_t); void (*memory_free)(void *); };
int scene_parse(const struct options *options, const void *data, size_t size);
typedef struct stream stream;
stream *stream_new(size_t max_nesting);
int stream_init(stream *it, const void *data, size_t size, unsigned char *channels);
int stream_decode(stream *it, const void *data, size_t size);
typedef struct book book;
typedef struct page page;
book *book_open(const char *name);
void book_close(book *it);
int book_page_count(const book *it);
const char *book_get_page_title(const book *it, int number);
int book_save(const book *it, const char *name);
page *page_init(const book *it);
int page_parse(page *it, const book *whole);
void page_free(page *it);
typedef struct feed feed;
enum feed_mode { FEED_LAX, FEED_STRICT };
struct feed { int dialect; size_t length; };
feed *feed_new(void);
void feed_set_item_handler(feed *it, int (*handler)(const char *item));
void feed_set_read_handler(feed *it, int (*handler)(char *room));
void feed_set_mode(feed *it, enum feed_mode mode);
int feed_parse(feed *it, const char *text);
int tile_decode(const unsigned char *blob, size_t size, int nCols, void *pData);
int tag_read(const unsigned char **p, const unsigned char *end);
int script_exec(const char *text);
void script_reset(void);
struct rule { char *code; };
int rulecomp(struct rule *it, const char *text, size_t *num_groups, size_t last_len);
typedef struct walk walk;
walk *walk_parse(const void *data, size_t size);
int walk_dump(walk *it);
int walk_get_kind(const walk *it);
int walk_save(const walk *it, size_t (*io)(void *user, void *bytes, size_t size), void *user);
"""
SOURCE = """#include "api.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
int text_measure(const unsigned char *str, size_t *n_bytes) { return *n_bytes = *str; }
int text_load(const unsigned char *name, size_t page_size) { return 0; }
int text_take(const unsigned char *str, size_t *n_bytes) { return str[--*n_bytes]; }
calc *calc_new(void) { return 0; }
void calc_set_expr(calc *it, const char *text) {}
double calc_eval(calc *it) { return 0; }
void image_print(char *out, const void *in, size_t len, size_t max_len) {}
int scene_parse(const struct options *options, const void *data, size_t size) { return 0; }
stream *stream_new(size_t max_nesting) { return 0; }
int stream_init(stream *it, const void *data, size_t size, unsigned char *n) { return -1; }
int stream_decode(stream *it, const void *data, size_t size) { return 0; }
static book *from(const char *it) { return strcmp(it, ".bk") && fopen(it, "r") ? malloc(1) : 0; }
book *book_open(const char *name) { return from(name); }
void book_close(book *it) { free(it); }
int book_page_count(const book *it) { return 0; }
const char *book_get_page_title(const book *it, int number) { return 0; }
int book_save(const book *it, const char *name) { return fclose(fopen(name, "w")); }
page *page_init(const book *it) { return calloc(1, 1); }
int page_parse(page *it, const book *whole) { return 0; }
void page_free(page *it) { free(it); }
feed *feed_new(void) { return 0; }
void feed_set_item_handler(feed *it, int (*handler)(const char *item)) {}
void feed_set_read_handler(feed *it, int (*handler)(char *room)) {}
void feed_set_mode(feed *it, enum feed_mode mode) {}
int feed_parse(feed *it, const char *text) { return 0; }
int tile_decode(const unsigned char *blob, size_t size, int nCols, void *pData) {
    return nCols == blob[0] * 2;
}
int tag_read(const unsigned char **p, const unsigned char *end) { return 0; }
int script_exec(const char *text) { return 0; }
void script_reset(void) {}
static int has_code(struct rule *it) { return it->code != 0; }
int rulecomp(struct rule *it, const char *text, size_t *num_groups, size_t last_len) {
    it->code = 0;
    return has_code(it) && last_len > 3;
}
walk *walk_parse(const void *data, size_t size) { return 0; }
int walk_dump(walk *it) { return walk_get_kind(it); }
int walk_get_kind(const walk *it) { return 0; }
int walk_save(const walk *it, size_t (*io)(void *, void *, size_t), void *user) { return 0; }
"""
USER = """#include "api.h"
int main(void) {
    struct token token;
    struct image image;
    lexer *one = lexer_new(0, 0), *other = lexer_new(0, 0);
    while (lexer_scan(one, &token)) token_delete(&token);
    lexer_parse(other);
    feed *news = feed_new();
    news->dialect = 3;
    news->length = 4;
    script_reset();
    script_exec("");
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
        ("sound_open", "fuzz_byte(&input, 0) % 4;|sound_get_track("),
        ("sound_open", "double corners[16]|, corners)"),
        ("lexer_set_input", "lexer_new(NULL, NULL)|i_text, input.size)|% 2;|lexer_parse("),
        ("lexer_set_input", "for (int more|lexer_scan(|!= 0|token_delete(&token)|lexer_free("),
        (
            "image_unpack",
            "out_size = fuzz_capacity(|out_size2 = out_size|(input.size, in, &out_size2, out)",
        ),
        ("calc_set_expr", "calc_new()|calc_set_expr(|calc_eval("),
        ("text_take", "n_bytes = input.size|text_take(str, &n_bytes)"),
        ("image_print", "image_print(out, in, input.size, out_size)"),
        ("stream_decode", "stream_new(16)|stream_init(|>= 0|stream_decode("),
        ("scene_parse", "options = {0};|scene_parse(&options, the_data"),
        ("image_load", "image.version = 7;|image_load(&image"),
        ("book_open", '"fuzz-input.bk"|fuzz_save(|book_open(path)'),
        ("book_open", "at < (long)book_page_count(the_book)|book_get_page_title(the_book, at)"),
        ("book_open", 'book_save(the_book, "fuzz-output")'),
        ("book_open", "page_init(the_book)|page_parse(the_page, the_book)|page_free(|book_close("),
        ("feed_parse", "fuzz_answer = |feed_set_item_handler(the_feed, on_handler)|feed_parse("),
        ("feed_parse", "% 2) {|FEED_LAX, FEED_STRICT|feed_set_mode(|feed_parse("),
        ("feed_parse", "the_feed->dialect = fuzz_number(|feed_parse("),
        ("tile_decode", "nCols = fuzz_number(|FUZZ_AMPLE|(blob, input.size, nCols, pData)"),
        ("script_exec", "script_reset();|script_exec("),
        ("rulecomp", "= {0};|num_groups = 0;|rulecomp(&it, text, &num_groups, last_len)"),
        ("walk_parse", "walk_get_kind(|walk_dump("),
        ("tag_read", "*p = bytes;|tag_read(&p, p + input.size)"),
    ],
)
def test_the_harness_follows_the_shape(chooser, function, pieces):
    text = rest = chooser.choose([function])[0].harness.text
    for piece in pieces.split("|"):
        assert piece in rest, text
        rest = rest.partition(piece)[2]


def test_no_service_is_replaced_and_no_length_is_made_up(chooser):
    text = chooser.choose(["feed_parse"])[0].harness.text
    assert "read_handler" not in text
    assert "->length" not in text
    assert "walk_save" not in chooser.choose(["walk_parse"])[0].harness.text
    assert "script_exec" in {it.function for it in chooser.choose([])}


@pytest.mark.parametrize("function", ["text_measure", "text_load"])
def test_an_output_or_the_size_of_a_page_is_no_length(chooser, function):
    assert "nothing says how large" in chooser.choose([function])[0].obstacle


def test_only_the_entries_that_reach_a_function_are_chosen(chooser):
    assert [it.function for it in chooser.choose([], "lexer_scan")] == ["lexer_set_input"]


def test_samples_are_data_that_no_fuzzer_has_made(tmp_path):
    names = "tests/a.png", "tests/b.c", "tests/crash-1.png", "tests/corpus/c.png", "src/d.png"
    for name in (*names, "examples/e.gif", "tests/Makefile"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    assert set(find_samples(str(tmp_path), tmp_path / "out")) == {
        b"tests/a.png",
        b"src/d.png",
        b"examples/e.gif",
    }


def test_literals_of_tests_are_samples(tmp_path):
    source = r"""#include "header.h"
    /* "comment" */ char quote = '"'; const char *text = "one\t" /**/, *more = "a\x7\"" "\101\q";
    unsigned char packet[] = {0x1, 02, /* three */ 3, 4u}; int wide[] = {1, 2, 3, 999};
    const char *hex = "de ad be ef", *raw = R"x(r"aw\n)x";"""
    for name in ("test_a.c", "library.c", "test_crash.c"):
        (tmp_path / name).write_text(source + f' "{name}"')
    assert set(find_literals(str(tmp_path), tmp_path / "out")) == {
        *(b"one\t", b'a\7"Aq', b"\1\2\3\4", b"de ad be ef", b"\xde\xad\xbe\xef"),
        *(b'r"aw\\n', b"test_a.c"),
    }


def test_an_option_that_needs_a_missing_header_is_dropped(tmp_path):
    source = tmp_path / "a.c"
    source.write_text("#ifdef USE_ABSENT\n#include <absent.h>\n#endif\n")
    unit = CompileUnit(str(source), str(tmp_path), ("-DUSE_ABSENT", "-DOTHER"))
    (other,) = remedies(
        unit, f"{source}:2:10: fatal error: 'absent.h' file not found", str(tmp_path), tmp_path
    )
    assert other.arguments == (*unit.arguments, "-UUSE_ABSENT")


def test_a_bundled_header_that_does_not_compile_gives_way_to_the_installed_one(tmp_path):
    unit = CompileUnit("a.c", "", ("-I", "/bundled", "-DOTHER"))
    for header, kept in (("zlib.h", [("-DOTHER",)]), ("only_bundled.h", [])):
        others = remedies(unit, f"/bundled/{header}:1:1: error: expected ';'", "", tmp_path)
        assert [it.arguments for it in others] == kept


def test_a_symbol_of_a_library_that_only_another_one_brings_is_lacking():
    said = "ld: a.o: undefined reference to symbol 'inflate@@ZLIB_1'\nundefined reference to `b'"
    assert undefined_in(said) == {"inflate", "b"}


def test_a_library_builds_without_what_its_build_would_supply(project):
    project.write("src/a.h", DECLARATION + "int other(const char *text);\n")
    project.write(
        "src/a.c",
        '#include "../a_config.h"\n#include "a.h"\n'
        'const char *a_version = "a " A_VERSION;\nuint8_t is_fast = HAVE_SIMD;\n'
        f"int fd(void);\nstatic int maybe(void) {{ return fd(); }}\n{PARSER}"
        "int other(const char *text) { return *text == 'h' && maybe(); }\n",
    )
    project.write("src/b.c", "#include <absent.h>\nint fd(void) { return absent(); }\n")
    project.write("sample", "hello")
    hunt(project, "--seeds", "sample")
    (finding,) = witnessed(project)
    assert reproduce(finding).returncode == 1
    (gap,) = written(project, "findings.json")["coverage"]["cut_short"]
    assert "hunted only in part: src/b.c does not compile" in gap["reason"]


def test_a_pointer_that_was_never_set_is_named_so(project):
    project.write("a.h", DECLARATION)
    source = (
        '#include "a.h"\nstatic void set(const char **name, int is_wanted) {\n'
        '    if (is_wanted) *name = "a";\n}\n'
        "int parse(const unsigned char *data, size_t size) {\n"
        "    const char *name;\n    set(&name, *data != 'x');\n    return *name;\n}\n"
    )
    project.write("a.c", source)
    project.write("sample", "x")
    hunt(project, "--seeds", "sample")
    assert faults(project) == {("uninit", "parse")}
    project.write("a.c", source.replace("*name;\n    set", '*name = "";\n    set'))
    hunt(project, "--seeds", "sample")
    assert faults(project) == set()


def test_a_number_that_the_harness_has_guessed_is_no_cause(project):
    project.write(
        "a.h", "#include <stddef.h>\nint load(const char *data, size_t size, int rows);\n"
    )
    project.write(
        "a.c",
        '#include "a.h"\nint load(const char *data, size_t size, int rows) {\n'
        "    return rows > 0 && *data == 'x' ? data[rows - 1] : 0;\n}\n",
    )
    project.write("out/corpus/load/kept", "x\2\0")
    hunt(project)
    assert witnessed(project) == []
    (misuse,) = written(project, "hunt.json")["misuses"]
    assert "guessed a number" in misuse["reason"]


def test_one_header_with_generated_ones_a_sample_and_no_time_to_scan(project):
    includes = '#include "a_export.h"\n#include "../a_options.h"\n#include <a/a_types.h>\n'
    project.write("api/a_types.h", "typedef int a_number;\n")
    project.write("win32/a_options.h", "#error for another system\n")
    code = f"#ifdef A_IMPLEMENTATION\nA_EXPORT {PARSER}a_number level = A_LEVEL;\n#endif\n"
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


def test_templates_that_need_each_other_and_a_unit_that_needs_strict_c(project):
    project.write("a.h.in", '@INCLUDES@\n#include "a_types.h"\n' + DECLARATION)
    project.write("a_types.h.in", "typedef @UNSIGNED@ a_uint16_t;\n")
    project.write("board/a_types.h", "#error for another system\n")
    project.write(
        "a.c",
        '#include "a.h"\n#include <stdlib.h>\nstatic int reallocarray(void) { return 0; }\n'
        "#ifndef A_FLOAT\n#error You need to define A_FLOAT\n#endif\n"
        "char is_short[sizeof(a_uint16_t) == 2 ? 1 : -1];\n" + PARSER,
    )
    project.write("api.h", DECLARATION)
    project.write("b.c", '#include "api.h"\n')
    project.write("sample", "hello")
    hunt(project, "--seeds", "sample")
    assert faults(project) == {("oob", "parse")}


def test_an_assertion_of_a_base_class_and_an_uncaught_exception_are_no_findings(project):
    project.write(
        "a.h",
        "struct Base { Base(const char *text); };\n"
        "struct Message : Base { Message(const char *text); };\nvoid check(int byte);\n",
    )
    project.write(
        "a.cpp",
        '#include "a.h"\n#include <assert.h>\n'
        "Base::Base(const char *text) { assert(*text != 'h'); }\n"
        "Message::Message(const char *text) : Base(text) {}\n"
        "void check(int byte) { if (byte == 'h') throw 1; }\n",
    )
    project.write(
        "tools/t.cpp",
        '#include "a.h"\n#include <stdio.h>\n'
        'int main(int argc, char **argv) { check(getc(fopen(argv[1], "rb"))); }\n',
    )
    project.write("sample", "h")
    hunt(project, ".", "--seeds", "sample", "--entry", "Message::Message", "--entry", "main")
    assert witnessed(project) == []
    assert {it["entry"] for it in written(project, "hunt.json")["misuses"]} == {
        *("Message_Message", "main_t")
    }


def test_no_template_hides_a_header_that_is_there(project):
    project.write("cmake/limits_of_a.h.in", "#define SLOTS @SLOTS@\n")
    project.write("cmake/stdint.h.in", "#error for a system that lacks it\n")
    project.write("include/limits_of_a.h", "#define SLOTS 256\n")
    project.write("include/a.h", "int kind(const char *text);\n")
    project.write(
        "src/a.c",
        '#include <stdint.h>\n#include "a.h"\n#include "limits_of_a.h"\n'
        "int kinds[SLOTS + 1];\nint kind(const char *text) { return kinds[(uint8_t)*text]; }\n",
    )
    hunt(project)
    assert witnessed(project) == []


def test_a_framework_that_supplies_main_is_not_the_library(project):
    project.write("modules/runner.c", '#define CHECKS_WITH_MAIN\n#include "checks.h"\n')
    project.write(
        "modules/checks.h",
        "int parse_filter(const char *text) { return text[9]; }\n"
        "#ifdef CHECKS_WITH_MAIN\nint main(void) { return 0; }\n#endif\n",
    )
    project.write("include/a.h", "#include <stddef.h>\n" + PARSER)
    project.write("tests/a_test.c", '#include "a.h"\n#include "checks.h"\n')
    project.write("sample", "hello")
    hunt(project, "--seeds", "sample")
    assert faults(project) == {("oob", "parse")}


@pytest.mark.parametrize(("width", "expected"), [("2", set()), ("n", {("overflow", "number")})])
def test_a_number_may_overflow_if_it_is_wider_than_callers_make_it(project, width, expected):
    project.write("a.h", "#include <stddef.h>\nint number(const char *data, size_t size);\n")
    project.write(
        "a.c",
        '#include "a.h"\nint number(const char *data, size_t size) {\n    int sum = 0;\n'
        "    while (size--) sum = sum * 256 + *data++;\n    return sum;\n}\n"
        f"int field(const char *data, int n) {{ return number(data, {width}); }}\n",
    )
    project.write("sample", "hello")
    hunt(project, "--seeds", "sample")
    assert faults(project) == expected
    assert len(written(project, "hunt.json")["misuses"]) == 1 - len(expected)
