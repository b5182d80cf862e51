"""What the names in a library's interface suggest about how to call it."""

import functools
import re
from typing import Final

from fold.model.text import words, words_of

CREATES: Final = words("new create make alloc allocate")
MAKES: Final = CREATES | words("open init initialize begin")
COPIES: Final = words("copy dup duplicate clone")
GIVES_AWAY: Final = (
    MAKES | COPIES | words("parse load from decode read scan unpack deserialize compile")
)
LENDS: Final = words("get find lookup next iter peek")
INITIALIZES: Final = words("init initialize initialise setup startup")
DEFAULTS: Final = words("default defaults")
DESTROYS: Final = words(
    "free destroy delete del release close unref decref dispose dealloc deallocate unload"
)
FINALIZES: Final = DESTROYS | words("cleanup fini finalize deinit uninit term terminate end done")
RESETS: Final = words("clear reset")
# Verbs of the call that does the work, once an object has been given its input.
DRIVES: Final = words(
    "parse decode decompress inflate unpack load read slurp process scan deserialize next advance",
    "readf extract eval evaluate",
)
PARSES: Final = DRIVES | words(
    "from open compile uncompress unmarshal feed parser reader decoder tokenize lex",
    "interpret loads loadb loadf exec execute recv dostring",
)
TAKES_INPUT: Final = words("buffer input source memory chunk data expr expression")
PRODUCES: Final = words("compress encode append write compare update pack")
FINISHES: Final = words("finish final complete")
STEPS: Final = words("next advance")
READS: Final = words(
    "get to as is has size length len count type print dump emit write save serialize stringify",
    "encode format render validate verify check copy dup duplicate clone info error root first",
)
PREPARES: Final = DRIVES | FINISHES | READS | words("open begin start seek select prepare")
CHANGES: Final = words(
    "set add append prepend insert remove erase detach replace push pop put update merge swap",
    "move take steal attach register enable disable ref retain incref lock unlock flag",
)
# Such a function is about the world outside, and a hunt neither starts at it nor calls it.
ACTS: Final = words(
    "connect listen bind accept send resolve poll wait sleep loop serve spawn system",
    "kill exit abort die panic fatal unlink rmdir mkdir chdir rename daemon thread log",
)
# Given input, these mostly work on it. Given none, they wait for the world.
RUNS: Final = words("run exec execute recv")
UNPACKS: Final = words("decode decompress uncompress inflate unpack read render extract")
WRITES: Final = words("write save dump print fprint emit put export store to remove delete create")
TAKES_OVER: Final = words("own owned adopt take steal realloc")
UNCHECKED: Final = words("unsafe unchecked internal private")

OUTPUT: Final = words("out output dst dest destination to result target")
RAW_DATA: Final = words("src source buf buffer data in input bytes mem ptr")
CURSOR: Final = words("p pp ptr next in input src cursor pos")
PICTURE: Final = words("pixels image img pcm samples rgb rgba")
UNITS: Final = words("chars elements items read buf buffer out max")
OPTIONS: Final = words("options option opts config settings params parameters")
PATH: Final = words("path filename fname filepath pathname file urlpath")
DESCRIPTOR: Final = words("fd fildes descriptor")
FLAGS: Final = words("flags flag options opts")
INDEX: Final = words("index idx i which nth track page frame")
POSITION: Final = words("index idx i which pos position offset ofs off start nth")
END: Final = words("end last limit")
USER_DATA: Final = words("user userdata ud udata opaque arg cookie context ctx priv closure")
SENTINEL: Final = words("max last count num invalid unknown end force dummy")
NEIGHBOUR: Final = words("sibling parent previous prev")
LIMIT: Final = words("max maximum limit capacity")
VERSION: Final = words("version abi")
RATE: Final = words("rate samplerate frequency freq hz")
POSITIVE: Final = words("width height w h channels threads scale factor depth dpi stride")
MESSAGE: Final = words("error err errbuf errmsg msg message")
ELEMENTS: Final = words("frames samples items elements values")
TEXT: Final = words("text str string line")
FAILURE: Final = words("error invalid")
SUCCESS: Final = words("ok success succeeded noerror")

_RUN_TOGETHER: Final = re.compile(r"(?<=\w\w)(free|destroy|close|open|create|parse|decode)\b")
_LENGTH: Final = re.compile(
    r"\b(?:n|nb|\w*(?:len|length|size|sz|bytes)\d*|count|cnt|cap|capacity|avail)\b"
)


@functools.cache
def words_in(name: str) -> tuple[str, ...]:
    """Of the last part of a qualified name, in lower case."""
    found = _RUN_TOGETHER.sub(r" \1", words_of(name.rpartition("::")[2])).split()
    return tuple(found[1:] if found[1:] and found[0] == "i" else found)  # for `int` or `in`


def says(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(word.rstrip("0123456789") for word in words_in(name))


def ends_with(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words_in(name)[-1:])


def is_length(name: str) -> bool:
    return bool(_LENGTH.search(" ".join(words_in(name)))) and not says(name, POSITION)


def words_beyond(name: str, *others: str) -> int:
    """How many of its words none of the others has, but for those that speak of a release."""
    return len(set(words_in(name)).difference(FINALIZES, *map(words_in, others)))


def likeness(name: str, other: str) -> float:
    """The share of their words that both have."""
    first, second = set(words_in(name)), set(words_in(other))
    return len(first & second) / max(len(first | second), 1)
