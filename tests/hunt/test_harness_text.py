"""What the harnesses say, for the ways in which libraries are usually shaped. Nothing is built."""

import pytest

from fold.confirm.crashes import Frame
from fold.confirm.project import Project
from fold.hunt import seeds
from fold.hunt.entries import Chooser
from fold.hunt.faults import Fault, bare, own_frames
from fold.hunt.library import Library
from fold.hunt.toolchain import split_flags
from fold.model.options import ScanOptions
from fold.pipeline.scan import Scan

HEADER = """#include <stddef.h>
#include <stdio.h>
typedef void *node_t;
typedef struct codec codec;
struct span { const char *start; size_t length; };
struct reader { char *buffer; int state; };
struct events { int (*on_word)(const char *word, void *user); unsigned flags; };
enum status { STATUS_FAILED, STATUS_OK };
enum status node_from_text(const char *text, unsigned length, node_t *node);
void node_free(node_t node);
char *node_print(node_t node);
void node_set_item(node_t node, const char *key, node_t item);
node_t node_get_item(node_t node, int index);
node_t node_new(void);
long span_to_number(struct span text);
int reader_init(struct reader *reader);
void reader_destroy(struct reader *reader);
void reader_set_input(struct reader *reader, const void *data, size_t size);
int reader_begin_reading(struct reader *reader);
int reader_scan(struct reader *reader);
codec *codec_create_encoder(void);
codec *codec_create_decoder(void);
void codec_close(codec *it);
int codec_decode(codec *it, const char *src, char *dst, int src_size, int dst_size);
int words_parse(const char *first, const char *last, const struct events *events, void *user);
int words_read(FILE *stream, struct events *events);
int words_save(const char *path);
int words_peek(const void *header);
int words_connect(const char *address);
typedef char *rope;
rope rope_from_text(const char *text);
rope rope_grow(rope it, size_t size);
void ropefree(rope it);
int codec_get_header(codec *it);
codec *codec_open(const char *path);
void any_free(void *block);
struct page { char *title; };
int page_parse(struct page *page, const char *text, size_t length);
void page_release(struct page *page);
struct binding { const char *name; int value; };
int formula_eval(const char *text, const struct binding *bindings, int count);
"""
SOURCE = """#include "api.h"
#include "helpers.h"
#include <stdlib.h>
#include <string.h>
enum status node_from_text(const char *text, unsigned length, node_t *node) {
    if (length < 9 || text[0] != 'K' || text[1] != 'E' || text[2] != 'Y') return STATUS_FAILED;
    return memcmp(text + 3, "magic", 5) ? STATUS_FAILED : STATUS_OK;
}
void node_free(node_t node) { free(node); }
char *node_print(node_t node) { return strdup("text"); }
void node_set_item(node_t node, const char *key, node_t item) {}
node_t node_get_item(node_t node, int index) { return 0; }
node_t node_new(void) { return calloc(1, 8); }
long span_to_number(struct span text) { return text.length > 1 ? 100 / (text.start[1] - 7) : 0; }
int reader_init(struct reader *reader) { if (!reader) return 0; reader->state = 0; return 1; }
void reader_destroy(struct reader *reader) { free(reader->buffer); }
void reader_set_input(struct reader *reader, const void *data, size_t size) {}
int reader_begin_reading(struct reader *reader) { return 0; }
int reader_scan(struct reader *reader) { return 0; }
codec *codec_create_encoder(void) { return 0; }
codec *codec_create_decoder(void) { return 0; }
void codec_close(codec *it) {}
int codec_decode(codec *it, const char *src, char *dst, int src_size, int dst_size) { return 0; }
int words_parse(const char *a, const char *b, const struct events *events, void *user) { return 0; }
int words_read(FILE *stream, struct events *events) { return 0; }
int words_save(const char *path) { return 0; }
int words_peek(const void *header) { return 0; }
int words_connect(const char *address) { return 0; }
rope rope_from_text(const char *text) { return (char *)calloc(1, 9) + 8; }
rope rope_grow(rope it, size_t size) { return it; }
void ropefree(rope it) { free(it - 8); }
int codec_get_header(codec *it) { return 0; }
codec *codec_open(const char *path) { codec_get_header(0); return 0; }
void any_free(void *block) { free(block); }
int page_parse(struct page *page, const char *text, size_t length) { return 0; }
void page_release(struct page *page) { free(page->title); }
int formula_eval(const char *text, const struct binding *bindings, int count) { return 0; }
void drop(void) { any_free(codec_open("")); }
int helper_parse(const unsigned char *data, size_t size) { return size > 3 && 9 / (data[2] - 7); }
"""
USER = """#include "api.h"
int main(void) {
    struct reader reader;
    char out[8];
    struct binding two[] = {{"x", 1}, {"y", 2}};
    formula_eval("x", two, 2);
    reader_init(&reader);
    reader_begin_reading(&reader);
    reader_scan(&reader);
    return codec_decode(codec_create_decoder(), "", out, 0, 8);
}
"""


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    root = tmp_path_factory.mktemp("library")
    (root / "examples").mkdir()
    files = {"api.h": HEADER, "api.c": SOURCE, "examples/use.c": USER}
    files["helpers.h"] = "int helper_parse(const unsigned char *data, size_t size);\n"
    for name, text in files.items():
        (root / name).write_text(text)
    runs = {}
    options = ScanOptions(
        paths=[str(root)], compiler_flags=[f"-I{root}"], no_cache=True, processes=1
    )
    report = Scan(options, None, None).run(runs.__setitem__)
    project = Project(report, runs["source"])
    chooser = Chooser(Library(project, runs["source"], str(root)), report.findings)
    return chooser, project, runs["source"], {it.function: it for it in chooser.choose([])}


def holds_in_order(entry, *pieces):
    rest = entry.harness.text
    for piece in pieces:
        assert piece in rest, entry.harness.text
        rest = rest.partition(piece)[2]
    return True


@pytest.mark.parametrize(
    ("function", "pieces"),
    [
        (
            "node_from_text",
            "fuzz_bytes(|input.size, &node)|== STATUS_OK|= node_print(node)|free(result)"
            "|node_free(node)|free(text)",
        ),
        ("span_to_number", "text.start = bytes|text.length = input.size|span_to_number(text)"),
        (
            "reader_set_input",
            "reader_init(&reader)|!= 0|reader_set_input(&reader|reader_begin_reading(&reader)"
            "|reader_scan(&reader)|reader_destroy(&reader)",
        ),
        (
            "codec_decode",
            "codec_create_decoder()|dst_size = fuzz_capacity("
            "|src, dst, (int)input.size, (int)dst_size|_close(",
        ),
        ("formula_eval", "formula_eval(text, &bindings, 0)"),
        ("rope_from_text", "= rope_from_text(text)|ropefree("),
        ("codec_open", "codec_open(path.path)|codec_close("),
        ("page_parse", "page = {0}|page_parse(&page, text|page_release(&page)"),
        ("words_parse", "events.on_word = on_word|(first, first + input.size, &events, NULL)"),
        ("words_read", "fuzz_file_of(|fuzz_open(|events.on_word = on_word|words_read(|fclose("),
    ],
)
def test_the_library_is_used_as_a_caller_would(chosen, function, pieces):
    assert holds_in_order(chosen[3][function], *pieces.split("|"))


def test_what_may_be_a_misuse_is_not_called(chosen):
    entries = chosen[3]
    assert "node_get_item" not in entries["node_from_text"].harness.text
    assert "codec_get_header" not in entries["codec_open"].harness.text  # it has been run
    assert {name: it.obstacle for name, it in entries.items() if it.obstacle} == {
        "node_set_item": "nothing says who owns `item` afterwards",
        "words_peek": "nothing says how large `header` has to be",
        "any_free": "nothing says how large `block` has to be",
    }
    assert {"words_connect", "words_save", "rope_grow", "helper_parse"}.isdisjoint(entries)


def test_words_and_seeds_come_from_the_code(chosen):
    chooser, project, run, entries = chosen
    assert {b"magic", b"KEY"} <= set(seeds.words_for(entries["node_from_text"], project.program))
    (hidden,) = chooser.choose(["helper_parse"])
    (data,) = seeds.solved_inputs([hidden], project, run)["helper_parse"]
    assert len(data) > 3
    assert data[2] == 7


def test_a_leak_is_put_at_the_first_caller_that_gives_no_block():
    calls = "xmalloc", "copy_text", "node_new", "parse_list", "parse"
    stack = [Frame(name, "a.c", 1) for name in calls]
    assert own_frames(Fault("leak", "leak", stack, {}, ""), bool) == stack[3:]
    assert own_frames(Fault("leak", "leak", stack[:3], {}, ""), bool) == stack[2:3]
    assert own_frames(Fault("oob", "oob", stack, {}, ""), bool) == stack


def test_flags_go_to_the_compiler_or_the_linker():
    flags = ["-DA=b.a", "-l", "z", "-I", "x", "/lib/b.so.1", "-pthread", "-Wl,-z,now"]
    assert split_flags(flags) == (
        ["-DA=b.a", "-I", "x", "-pthread"],
        ["-lz", "/lib/b.so.1", "-Wl,-z,now"],
    )


@pytest.mark.parametrize(
    ("demangled", "name"),
    [
        ("char* a::(anonymous namespace)::B<std::pair<int, int> >::f<1>(char*) const", "a::B::f"),
        ("a::B::operator()(int)", "a::B::operator()"),
        ("a::B::operator<(a::B const&)", "a::B::operator<"),
        ("a::text[abi:cxx11](int)", "a::text"),
        ("parse_operator", "parse_operator"),
    ],
)
def test_a_frame_is_named_as_the_scan_names_its_function(demangled, name):
    assert bare(demangled) == name
