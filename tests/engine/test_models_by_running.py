"""Each call runs under the sanitizers, and the model must report it exactly if they do."""

import random
import subprocess

import pytest

import fold

HEADERS = (
    "arpa/inet.h dirent.h fcntl.h netdb.h poll.h stdio.h stdlib.h string.h sys/eventfd.h "
    "sys/random.h sys/socket.h unistd.h wchar.h zlib.h iconv.h openssl/bn.h openssl/evp.h sqlite3.h"
)
# Each fills the N bytes that it is told of in `b`. `text` is longer than any N.
WRITERS = [
    "memset(b, 1, N)",
    "memcpy(b, text, N)",
    "memmove(b, text, N)",
    "strncpy(b, text, N)",
    'snprintf(b, N, "%s", text)',
    "strxfrm(b, text + sizeof text - N, N)",
    "read(zeros, b, N)",
    "pread(zeros, b, N, 0)",
    "fread(b, 4, N / 4, stream)",
    "fgets(b, N, lines)",
    "getrandom(b, N, 0)",
    'readlink("link", b, N)',
    "qsort(b, N / 4, 4, order)",
    "poll((struct pollfd *)memset(b, 255, ROOM), N / 8, 0)",
    "mbstowcs((wchar_t *)b, text + sizeof text - N / 4, N / 4)",
    "write(sink, memset(b, 1, ROOM), N)",
]
# What makes a block, and what releases it.
MAKERS = [
    ("malloc(8)", "free"),
    ("strndup(text, 4)", "free"),
    ('realpath(".", NULL)', "free"),
    ("getcwd(NULL, 0)", "free"),
    ("get_current_dir_name()", "free"),
    ('canonicalize_file_name(".")', "free"),
    ('opendir(".")', "closedir"),
    ('gzopen("/dev/null", "r")', "gzclose"),
    ('iconv_open("UTF-8", "ASCII")', "iconv_close"),
    ("BN_new()", "BN_free"),
    ("EVP_MD_CTX_new()", "EVP_MD_CTX_free"),
    ('sqlite3_mprintf("%d", 1)', "sqlite3_free"),
]
DESCRIPTORS = [
    'open("/dev/null", O_RDONLY)',
    "dup(zeros)",
    "eventfd(0, 0)",
    "mkstemp(pattern)",
    "fcntl(zeros, F_DUPFD, 0)",
]
START = """
char text[] = "%s", pattern[] = "XXXXXX";
int zeros, sink;
FILE *stream, *lines;
int order(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }
"""
MAIN = """
int main(int count, char **words) {
    zeros = open("/dev/zero", O_RDONLY), sink = open("/dev/null", O_WRONLY);
    stream = fopen("/dev/zero", "r"), lines = fmemopen(text, sizeof text, "r");
    int next = dup(0);
    close(next);
    cases[atoi(words[1])]();
    return fcntl(next, F_GETFD) != -1;
}
"""


def bodies():
    chance = random.Random(19)
    for call in WRITERS:
        size = 8 * chance.randint(2, 12)
        for room in (size, size - chance.randint(1, 4)):
            filled = call.replace("ROOM", str(room)).replace(" N", f" {size}")
            yield f"_Alignas(8) char b[{room}] = {{0}}; {filled};"
    for make, release in MAKERS:
        yield f"void *it = {make}; if (it) {release}(it);"
        yield f"void *it = {make}; it = NULL;"
    for end in ("sqlite3_close(it);", "it = NULL;"):
        yield f'sqlite3 *it; sqlite3_open(":memory:", &it); {end}'
    for make in DESCRIPTORS:
        yield f"int it = {make}; if (it >= 0) close(it);"
        yield f"int it = {make}; if (it < 0) abort();"


BODIES = list(bodies())


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    """The program, and the cases that a scan reports."""
    folder = tmp_path_factory.mktemp("models")
    (folder / "link").symlink_to("x" * 200)
    lines = ["#define _GNU_SOURCE", *(f"#include <{name}>" for name in HEADERS.split())]
    lines.append(START % ("x" * 200))
    lines += [f"void case{number}(void) {{ {body} }}" for number, body in enumerate(BODIES)]
    names = ", ".join(f"case{number}" for number in range(len(BODIES)))
    (folder / "a.c").write_text("\n".join([*lines, f"void (*cases[])(void) = {{{names}}};", MAIN]))
    build = ["clang-19", "-w", "-fno-builtin", "-fsanitize=address", "a.c", "-o", "a"]
    build += ["-lz", "-lcrypto", "-lsqlite3"]
    subprocess.run(build, cwd=folder, check=True)
    report = fold.scan(folder / "a.c", detectors=["oob", "leak"], processes=1, no_cache=True)
    return folder, {finding.location.function for finding in report.findings}


@pytest.mark.parametrize("number", range(len(BODIES)), ids=BODIES)
def test_the_model_agrees_with_the_library(verdicts, number):
    folder, reported = verdicts
    options = {"ASAN_OPTIONS": "symbolize=0", "LSAN_OPTIONS": "use_stacks=0:use_registers=0"}
    run = subprocess.run([folder / "a", str(number)], cwd=folder, env=options, capture_output=True)
    assert bool(run.returncode) == bool(number % 2), run.stderr.decode()
    assert (f"case{number}" in reported) == bool(run.returncode)
