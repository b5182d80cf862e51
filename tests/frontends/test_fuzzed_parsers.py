"""Fold's own parsers on damaged input: a result or a clear refusal, and nothing else.

The seed is fixed. `FOLD_FUZZ_ROUNDS=50` searches fifty times as long.
"""

import contextlib
import json
import os
import random
import re
import shlex
import struct
import subprocess

import pytest
from conftest import BUG, TESTS

from fold.confirm.adapters.klee import read_ktest
from fold.confirm.crashes import read_crashes
from fold.confirm.model import Unsupported
from fold.frontends.rust.extract import CrateTask, Request, extract
from fold.model.errors import FoldError
from fold.model.profile import Profile
from fold.pipeline.inputs.database import read_database
from fold.pipeline.inputs.flags import from_cl, meaningful, split_command
from fold.review.change import changes
from fold.review.git import Entry
from fold.review.snapshot import Snapshot

ROUNDS = int(os.environ.get("FOLD_FUZZ_ROUNDS", "1"))
ODD = [
    *(bytes([it]) for it in b"\0\n\r\t \"'\\()[]{}<>,:;=@#-_/.*&\xff"),
    *(b"", b"\xff\xfe", b"\xef\xbb\xbf", b"\xe2\x80\xa8", b"\xd9\xa3", b"\\ud800", b"\\u0000"),
    *(b"null", b"-1", b"9" * 5000, b"(" * 1500, b"a" * 5000, b"\xff\xff\xff\xff"),
]
FLAGS = """
-I -Iinc -isystem -include -imacros -D -DA=1 -U -x -xc c c++ -std=c11 -target --sysroot=/s -arch
-Xclang -Xpreprocessor -Wp,-MD,x -Wp,-DA -Wp, -load -plugin -fplugin=x.so -fpass-plugin=x.so -o
-MF -MD -save-temps -ftime-trace --config=x -mllvm @x -w -- /I /Iinc /DA#1 /FI /Fox /Zp /TP
/clang:-o /clang:-fplugin=x.so /clang:-I /link a.c
"""
SANITIZER_LOG = b"""\
Fold: unbuilt memory is at 0x7000
src/a.c:3:14: runtime error: signed integer overflow: 2147483647 + 1 cannot be represented
    #0 0x55d1 in add /home/me/src/a.c:3:14
==12==ERROR: AddressSanitizer: SEGV on unknown address 0x000000000008 (pc 0x55 T0)
    #0 0x55d2 in get(item*) /home/me/src/a.cpp:9:5
    #1 0x7f00 in __libc_start_main (/lib/libc.so.6+0x27304)
/usr/include/c++/12/optional:484: Assertion 'this->_M_is_engaged()' failed.
==12==ERROR: AddressSanitizer: ABRT on unknown address 0x0c
==12== ERROR: Fold: leak [0123456789abcdef]
==12==WARNING: MemorySanitizer: use-of-uninitialized-value
"""
RUST = """\
pub const LIMIT: usize = 4 * 2;
pub struct Table { items: Vec<u32>, name: Box<str> }
pub enum Shape { Line(u8), Area { wide: i32 } }
impl Table {
    pub fn get(&self, at: usize) -> u32 { unsafe { *self.items.as_ptr().add(at % LIMIT) } }
}
pub fn size(shape: &Shape, parts: &[i32]) -> i32 {
    let scale = |n: i32| n / parts[0];
    match shape { Shape::Line(n) => *n as i32, Shape::Area { wide } => scale(*wide) }
}
pub fn count(table: Table) -> usize { (0..LIMIT).map(|it| it + table.name.len()).sum() }
"""


def damaged(sample, count):
    """A few edits each, at the edges of words."""
    chance, pieces = random.Random(1), re.findall(rb"(?s)\w+| +|.", sample)
    for _ in range(count * ROUNDS):
        edited = pieces[:]
        for _ in range(chance.randint(1, 4)):
            at, length = chance.randrange(len(edited) + 1), chance.choice((0, 1, 1, 2, 8, 30))
            edited[at : at + length] = [chance.choice(chance.choice((ODD, pieces)))]
        data = b"".join(edited)
        yield data[: chance.randrange(len(data) + 1)] if chance.random() < 0.1 else data


def accepted(parse, inputs, refusal=()):
    results = []
    for data in inputs:
        try:
            with contextlib.suppress(refusal):
                results.append(parse(data))
        except Exception as error:
            error.add_note(f"the input: {data!r:.1500}")
            raise
    return results


def test_quoted_words_come_back_from_a_command_line():
    chance = random.Random(1)
    for _ in range(500 * ROUNDS):
        words = ["".join(chance.choices("a \t\\\"'$é", k=chance.randint(1, 6))) for _ in range(3)]
        assert split_command(shlex.join(words), on_windows=False) == words
        assert split_command(subprocess.list2cmdline(words), on_windows=True) == words


def test_no_order_of_flags_lets_one_through_that_writes_or_loads():
    chance = random.Random(1)
    harmless = re.compile(
        r"-(?:[IDUx]|isystem|include|imacros|target|arch|std=|-sysroot=|fms-|fpack)"
    )
    for _ in range(3000 * ROUNDS):
        words = chance.choices(FLAGS.split(), k=chance.randint(1, 6))
        # Values count too: parsing drops `-w` and unknown flags, and so shifts what follows them.
        for flag in meaningful(words) + meaningful(from_cl(words)):
            assert flag[0] not in "-@" or harmless.match(flag), words


def test_databases_and_response_files(project):
    project.write("src/a.c", BUG)
    response = b'-DB="two words" -include x.h @more.rsp\n'
    entries = [
        {"directory": str(project.root), "file": "src/a.c", "command": "ccache cc @more.rsp -Iinc"},
        {"directory": "C:\\b", "file": "..\\src\\a.c", "command": 'cl.exe /I"x y" /DA /Foa.dir\\a'},
        {"file": "b.cpp", "arguments": ["arm-none-eabi-g++", "-x", "c++", "-o", "t.p/b.o"]},
    ]

    def read(files):
        project.write("more.rsp", files[1])
        units = read_database(project.write("compile_commands.json", files[0]), [])
        for unit in units:  # as libclang is handed them
            assert b"\0" not in os.fsencode("".join([unit.path, unit.directory, *unit.arguments]))

    database = json.dumps(entries).encode()
    inputs = [(it, response) for it in damaged(database, 250)]
    inputs += [(database, it) for it in damaged(response, 60)]
    assert 30 < len(accepted(read, inputs, FoldError)) < len(inputs)


def test_sanitizer_logs():
    def read(data):
        return [(it.kind, it.place) for it in read_crashes(data.decode(errors="replace"))]

    assert len(read(SANITIZER_LOG)) == 5
    found = accepted(read, damaged(SANITIZER_LOG, 600))
    assert all(kind for crashes in found for kind, _ in crashes)


def test_ktest_files():
    sample = b"KTEST" + struct.pack(
        ">III4sIIII5sI2s", 3, 1, 4, b"a.bc", 0, 0, 1, 5, b"input", 2, b"hi"
    )
    assert read_ktest(sample) == {"input": b"hi"}
    assert accepted(read_ktest, damaged(sample, 2000), Unsupported)
    for data in (*(sample[:size] for size in range(len(sample))), b"OTHER" + sample[5:]):
        with pytest.raises(Unsupported):
            read_ktest(data)


def test_mir_that_cannot_be_read_costs_only_its_function(project):
    source, mir = project.write("lib.rs", RUST), project.root / "lib.mir"
    flags = "--crate-type=lib --emit=mir -Zmir-include-spans=yes -Zmir-opt-level=0"
    command = ["rustc", *flags.split(), "-Ztrim-diagnostic-paths=no", source.name, "-o", mir]
    subprocess.run(command, cwd=project.root, check=True, env=os.environ | {"RUSTC_BOOTSTRAP": "1"})
    task = CrateTask(str(source), (str(source),), "lib", mir=str(mir), folder=str(project.root))

    def read(data):
        mir.write_bytes(data)
        return extract(task, Request(False, True, True, ()), Profile())

    sample = re.sub(rb"(?m)^ +// (?:\+|mir::).*\n", b"", mir.read_bytes())
    whole = read(sample)
    assert (len(whole.functions), whole.problems) == (6, [])
    units = accepted(read, damaged(sample, 200))
    assert sum(bool(unit.problems and unit.functions) for unit in units) > 10


def test_diffs_account_for_every_line():
    def snapshot(path, data):
        return Snapshot(None, {path: Entry("100644", data.hex())}, {data.hex(): data})

    old = (TESTS / "conftest.py").read_bytes()[:900]

    def compare(new):
        for change in changes(snapshot("a.py", old), snapshot("ab"[len(new) % 2] + ".py", new)):
            kept = sorted(change.kept.items())
            assert [there for _, there in kept] == sorted({there for _, there in kept})
            assert all(
                change.lines[a - 1].strip() == change.old_lines[b - 1].strip() for a, b in kept
            )
            assert len(change.lines) - len(change.added) == len(kept)
            assert len(change.old_lines) - len(change.removed) == len(kept)
            assert 0 <= change.first_line <= len(change.lines)

    accepted(compare, [*damaged(old, 400), *damaged(old.decode().encode("utf-16"), 100)])
