"""Writes the fuzz target of a program: its `main` gets the data as a file, and some options."""

import re
from collections.abc import Iterable, Set
from pathlib import Path
from typing import Final

from fold.hunt.code import OUTPUT_FILE, Code, c_string
from fold.hunt.harness import Harness, fuzz_target
from fold.hunt.library import Library
from fold.hunt.literals import suffixes_in, texts_in
from fold.hunt.toolchain import RENAMED_MAIN
from fold.ir.program import symbols_among
from fold.model.finding import CompileUnit
from fold.model.paths import is_source
from fold.model.text import words
from fold.system.sources import read_bytes

_READERS: Final = words(
    "fopen fopen64 freopen open open64 gzopen gzopen64 gzdopen read fread fgets getline getdelim "
    "getchar getc fgetc scanf fscanf"
)

_ARGUMENTS: Final = re.compile(rb"\bargv\s*\[\s*(?!0\s*\])|\*\s*(?:\+\+)?\s*argv\b|\bgetopt")
_OPTION: Final = re.compile(r"(--?[A-Za-z][\w-]{0,40})(=?)", re.ASCII)
_LETTERS: Final = re.compile(r"[-+:]?(?:[A-Za-z0-9?]:{0,2}){2,}")
_FILE: Final = re.compile(r"(?:\./)?[A-Za-z][\w-]{1,30}\.[a-z]\w{1,5}", re.ASCII)
_MOST_FILES: Final = 8
_WORD: Final = re.compile(r"[a-z][a-z0-9_-]{0,24}")
_IDLE: Final = words("-h -help --help --version --usage help version")
_MOST_OPTIONS: Final = 96
_OPTIONS_AT_ONCE: Final = 3
_VALUES: Final = ("1", "0", "2", "16", OUTPUT_FILE)


def takes_arguments(source: bytes) -> bool:
    """Whether it looks at them itself, unlike a test that hands them to its framework."""
    return b"main" in source and bool(_ARGUMENTS.search(source))


def files_among(texts: Iterable[str]) -> list[str]:
    """The names of files that a program may open by itself, in its working folder."""
    return [it for it in dict.fromkeys(texts) if _FILE.fullmatch(it) and not is_source(it)][
        :_MOST_FILES
    ]


def options_among(texts: Iterable[str], called: Set[str], compared: Iterable[str]) -> list[str]:
    """Among the strings of a program. A word that its own unit compares may be a command."""
    texts = list(texts)
    found = [it[0] + "1" * len(it[2]) for it in map(_OPTION.fullmatch, texts) if it]
    if not called.isdisjoint(("getopt", "getopt_long")):
        specs = [it for it in texts if _LETTERS.fullmatch(it) and _are_distinct(it)]
        spec = max(specs, key=lambda it: (it.count(":"), not it.islower(), len(it)), default="")
        found += [f"-{it}" for it in spec if it.isalnum()]
    # What a usage line shows, since options are often tested a character at a time.
    found += [
        it for text in texts for it in re.findall(r"(?<=[\s\[,|])--?[A-Za-z][\w-]{0,40}", text)
    ]
    found += [it for it in compared if _WORD.fullmatch(it) and f"--{it}" not in found]
    return [it for it in dict.fromkeys(found) if it not in _IDLE][:_MOST_OPTIONS]


def _are_distinct(letters: str) -> bool:
    return len(set(letters) - {":"}) == len(letters.replace(":", ""))


def name_of(main: CompileUnit) -> str:
    path = Path(main.path)
    return path.parent.name if path.stem == "main" else path.stem


def write_command(symbol: str, library: Library) -> Harness | None:
    """None, if the program does not seem to read a file that it can be given."""
    program = library.project.program
    heads, main = program.heads, library.unit_at(program.units[symbol][0])
    needed = dict.fromkeys(library.project.reachable([symbol]))
    reach = [it for it in needed if it in heads]
    near = [it for it in reach if heads[it].path == heads[symbol].path]
    names = files_among(texts_in(program, near))
    # By name too, since glibc gives `scanf` another symbol.
    declared = [it.name for it in map(program.declarations.get, needed) if it]
    reads = not _READERS.isdisjoint([*needed, *declared]) or any("ifstream" in it for it in needed)
    is_open = names or library.is_shipped(main.path) or takes_arguments(read_bytes(main.path))
    if not (reads and is_open):
        return None
    own = near + [it for it in reach if not library.is_own(heads[it].path)]
    comparing = [it for it in near if "strcmp" in symbols_among(heads[it].body.constants)]
    options = options_among(texts_in(program, own), needed.keys(), texts_in(program, comparing))
    return _written(symbol, main, options, suffixes_in(program, reach), names)


def _written(
    symbol: str, main: CompileUnit, options: list[str], suffixes: list[str], names: list[str]
) -> Harness:
    """With no choice made, it is called with the file alone. That may get one of the `names`."""
    code, name = Code(False, set()), name_of(main)
    code.definitions += [
        f"/* Its `main`, after `objcopy --redefine-sym main={RENAMED_MAIN}`. */",
        f"int {RENAMED_MAIN}(int count, char **words, char **environment);",
        "extern char **environ;",
    ]
    code.add("struct fuzz_command command;")
    path = code.saved("input", suffixes, names)
    code.add(f"fuzz_begin(&command, {c_string(name[:32])}, {path});")
    if options:
        flags = code.table("const char *", "options", ["NULL", *map(c_string, options)])
        values = code.table("const char *", "values", [*["NULL"] * 5, *map(c_string, _VALUES)])
        for _ in range(_OPTIONS_AT_ONCE):
            code.add(f"fuzz_add(&command, {code.pick(flags)});")
            code.add(f"fuzz_add(&command, {code.pick(values)});")
    outputs = ["NULL", *(c_string(OUTPUT_FILE + it) for it in ("", *suffixes))]
    code.add(f"if ({code.choice()} % 8 != 7) fuzz_add(&command, {path});")
    code.add(f"if ({code.choice()} % 8 == 7) fuzz_add(&command, {path});")
    code.add(f"fuzz_add(&command, {code.pick(code.table('const char *', 'outputs', outputs))});")
    code.add(f"{RENAMED_MAIN}(command.count, command.words, environ);", symbol)
    code.add(f"remove({path});")
    text, causes = fuzz_target(f"the program of {c_string(name)}", [], code)
    unit = CompileUnit(f"{name}.c", main.directory, ())
    return Harness(text, unit, [symbol], code.choices, "", True, [symbol], causes, ())
