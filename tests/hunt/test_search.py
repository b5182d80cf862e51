"""What the search gets past. A hunt is repeated until it has, so that no time decides."""

import ctypes
import io
import json
import subprocess
import tarfile
import wave
import zipfile
from types import SimpleNamespace

from test_hunt import HEADER, MOST_HUNTS, STB_IMAGE, faults, hunt, written

from fold.confirm.build import find_compiler
from fold.confirm.formats import starters
from fold.hunt.schedule import next_round, pupils

# Blind mutation passes neither the computed tag nor the checksum, nor then finds the one bad index.
GUARDED = """#include "a.h"
#include <stdint.h>
#include <string.h>
static int is_busy;
static int cell(const unsigned char *data, size_t size) {
    static int cells[3001];
    uint32_t tag, stored, sum = 1;
    uint16_t index;
    volatile uint32_t wanted = 0x1badb002u * 77;
    if (size < 40) return 0;
    memcpy(&tag, data + 20, 4);
    memcpy(&index, data + 30, 2);
    memcpy(&stored, data, 4);
    while (data[39] == 0xff && data[38] == 0xff) sum++;
    if (tag != wanted) return 0;
    for (size_t at = 4; at < size; at++) sum = sum * 0x1000193 ^ data[at];
    return sum != stored || index < 1000 || index > 3001 ? 0 : cells[index];
}
int parse(const unsigned char *data, size_t size) {
    if (is_busy) return 0;
    is_busy = 1;
    int result = cell(data, size);
    is_busy = 0;
    return result;
}
"""


def test_a_tag_a_checksum_an_endless_loop_and_a_limit(project):
    project.write("a.h", HEADER)
    project.write("a.c", GUARDED)
    for _ in range(MOST_HUNTS):
        hunt(project, seconds=2)
        if faults(project):
            break
    assert faults(project) == {("oob", "cell")}
    project.write("a.c", GUARDED.replace("index > 3001", "index > 3000"))
    hunt(project)
    assert (faults(project), written(project, "hunt.json")["unreached"]) == (set(), [])


def test_a_tool_s_output_is_a_sample_and_a_string_of_the_cxx_library_is_seen_into(project):
    scramble = "for (char &it : text) it %s= (char)(state = state * 73 + 5);"
    project.write("a.hpp", "int load(const char *data, unsigned size);\n")
    project.write(
        "a.cpp",
        '#include "a.hpp"\n#include <string>\nint load(const char *data, unsigned size) {\n'
        f"    std::string text(data, size < 12 ? size : 12); unsigned state = 1; {scramble % '-'}\n"
        '    if (text != "only written") return 0;\n'
        '    std::string word = "made"; word += " of parts";\n'
        "    return size > 24 && !word.compare(0, 13, data + 12, 13) ? data[size] : 0;\n}\n",
    )
    project.write(
        "tools/pack.cpp",
        "#include <cstdio>\n#include <string>\nint main(int argc, char **argv) {\n"
        f'    std::string text = "only written"; unsigned state = 1; {scramble % "+"}\n'
        '    return fwrite(text.data(), 1, 12, fopen("packed", "wb")) != 12;\n}\n',
    )
    for _ in range(MOST_HUNTS):
        hunt(project, seconds=3)
        if faults(project):
            break
    assert faults(project) == {("oob", "load")}


class Campaign(SimpleNamespace):
    __hash__, __eq__ = object.__hash__, object.__eq__


def campaign(name, edges, **more):
    entry = SimpleNamespace(name=name, weight=1, harness=None)
    members = sum(1 << 8 * it for it in edges)
    return Campaign(
        **{"entry": entry, "edges": members, "seconds": 1, "dry_rounds": 0, "inputs": 99, **more}
    )


def test_time_goes_to_what_adds_edges_and_still_grows():
    leader, twin = campaign("leader", range(100)), campaign("twin", range(90))
    other = campaign("other", range(100, 130))
    stale = campaign("stale", range(130, 230), dry_rounds=8)
    deaf = campaign("deaf", range(300), inputs=1)
    chosen, _ = next_round([deaf, stale, twin, other, leader], 2, 9)
    assert chosen == [leader, other]
    assert pupils([twin, other, leader]) == [(twin, leader)]


def test_the_starters_are_well_formed(tmp_path):
    def one(signature, at=0):
        return [it for it in starters() if it[at:].startswith(signature)]

    assert json.loads(one(b"{")[0])["a"]
    assert zipfile.ZipFile(io.BytesIO(one(b"PK")[0])).testzip() is None
    with tarfile.open(fileobj=io.BytesIO(one(b"ustar", 257)[0])) as archive:
        assert archive.getnames() == ["a"]
    with wave.open(io.BytesIO(one(b"RIFF")[0])) as sound:
        assert sound.getnframes() == 16
    decoder = tmp_path / "decoder.so"
    flags = "-shared", "-fPIC", "-DSTB_IMAGE_IMPLEMENTATION", "-x", "c"
    subprocess.run([find_compiler().c, *flags, STB_IMAGE, "-lm", "-o", decoder], check=True)
    load, number = ctypes.CDLL(decoder).stbi_load_from_memory, ctypes.byref(ctypes.c_int())
    load.restype = ctypes.c_void_p
    pictures = [
        it for start in (b"\x89PNG", b"GIF", b"BM", b"\xff\xd8", b"P6") for it in one(start)
    ]
    assert [bool(load(it, len(it), number, number, number, 0)) for it in pictures] == [True] * 6
