"""What the conventions of C and C++ names suggest. A name alone never makes a finding."""

import functools
import re
from typing import Final

from fold.model.text import words, words_of

_LENGTH: Final = words(
    "len length size sz count cnt num n nb nbytes bytes cap capacity alloc allocated avail",
    "available left remaining remain rem argc",
)
_NOT_A_LENGTH: Final = words("pos position offset off index idx min bit bits elem item block")
_NUMBER_OF: Final = re.compile(r"n(?:um|b|r)?(?![aeiou][a-z]{1,3}s$)[a-z]{3,}[^su]s")  # `nsamples`
_POSITION: Final = words("pos position offset off ofs cursor used written consumed")
_BUFFER: Final = words("buf buffer data input in src")
_COUNT: Final = words("count cnt num n nb argc")
_END: Final = words("end limit lim stop eof")
_READER: Final = words("read fread pread recv receive")
_RELEASE: Final = words(
    "free destroy delete del release close unref decref dispose dealloc deallocate"
)
_FINALIZER: Final = _RELEASE | words(
    "clean cleanup fini finish finalize deinit uninit term terminate end done exit shutdown"
)
_ALLOCATION: Final = re.compile(r"(?:alloc|allocate|strn?dup)(?:\d|_?(?:array|n|f|fn|func|cb))?$")
_CONSTRUCTOR: Final = words(
    "new create make dup clone open init copy load parse build alloc allocate"
)
_TRANSFORMER: Final = words("read decode encode escape unescape expand concat join convert format")
_HANDOVER: Final = words("detach steal swap move take clear reset attach")
_KEEPER: Final = words("add append push insert set put register emplace link")
_REGISTRAR: Final = words("register attach start link queue enqueue submit schedule add insert")
_FILLER: Final = words(
    "add addf addstr addch append put puts putc printf push grow reserve load parse read copy",
    "dup create alloc set sets join joinpath insert open decode encode",
)
_GETTER: Final = words("get peek show next decode parse unpack take")
_ASKING: Final = words("is has get last check clear test on if no to from map translate convert")
_CAPACITY: Final = words("size sz cap capacity bufsize bufsz")
_BYTES: Final = words("buf buffer data ptr bytes payload text str")
_FATAL: Final = re.compile(
    r"die|fatal|panic|abort|exit|throw|raise|assert|bail|jump|jmp|trap|crash|halt|quit|unreach"
)
_EXIT: Final = re.compile(_FATAL.pattern + "|err|fail|usage|term|oom|check|stop|bug")
_WIDTH: Final = re.compile(r"(?<!\d)(?<!utf)(?<!utf_)(?<!base)(?<!crc)(0?8|16|24|32|64)(?!\d)")
_NUMBER: Final = re.compile(r"\b(?:[us]?(?:int|byte|char|short|long|word)|[uisbl]e?\d+)")
_MARGIN: Final = words("min minus slop slack margin fast")  # such an end lies short of the real one
_BIT_FIELD: Final = re.compile(r"\b(?:bits?(?!s? per)|[us]e|[us]?vlc|golomb|varint|[us]?leb)\d*\b")
_DECODER: Final = re.compile(r"[lb]e_?(?:16|24|32|64)_?(?:dec|to)|bytes_?to_?u?int")


@functools.lru_cache(maxsize=1 << 16)
def _words(name: str) -> tuple[str, ...]:
    """Of the last part of a qualified name."""
    return tuple(words_of(re.split(r"::|\.|->", name)[-1]).split())


def is_length(name: str) -> bool:
    parts = _words(name)
    is_said = not _LENGTH.isdisjoint(parts) or "".join(parts).endswith(("len", "size", "count"))
    is_said |= bool(_NUMBER_OF.fullmatch("".join(parts)))
    return is_said and _NOT_A_LENGTH.isdisjoint(parts)


def is_length_of(name: str, buffer: str) -> bool:
    """Whether the name is that of a length, and mentions nothing but this buffer."""
    others = [it for it in _words(name) if it not in _LENGTH and it not in _BUFFER]
    stem = "".join(_words(buffer))[:3]
    return is_length(name) and all(
        it.startswith(stem) or it.endswith(("len", "size")) for it in others
    )


def is_size_of(name: str, buffer: str) -> bool:
    """As `is_length_of`, but `keylen` is not that of `iv`."""
    rest = re.sub("len(?:gth)?|size|sz|bytes|max|^n", "", "".join(_words(name)))
    own = "".join(_words(buffer))
    return is_length_of(name, buffer) and (rest in _BUFFER or rest[:1] in ("", own[:1]))


def is_writer(name: str) -> bool:
    return _words(name)[-1:] in (("write",), ("send",))


def is_count(name: str) -> bool:
    """Whether a length counts elements for certain. A size may count bytes."""
    parts = _words(name)
    return not _COUNT.isdisjoint(parts) or bool(_NUMBER_OF.fullmatch("".join(parts)))


def may_count_bytes(name: str) -> bool:
    """A count beside a pointer to bytes or to `void` is more often one of records."""
    return not is_count(name) or _words(name) == ("n",) or "byte" in name.lower()


def is_element(expression: str) -> bool:
    return expression.startswith("*") or expression.endswith("]")


def is_position(name: str) -> bool:
    return not _POSITION.isdisjoint(_words(name))


def is_link(name: str) -> bool:
    return not {"next", "prev", "previous", "parent", "link"}.isdisjoint(_words(name))


def is_remainder(name: str) -> bool:
    return any(word.startswith(("left", "avail", "rem")) for word in _words(name))


def is_end(name: str) -> bool:
    parts = _words(name)
    if not _MARGIN.isdisjoint(parts):
        return False
    return not _END.isdisjoint(parts) or parts[-1:] in (("bufend",), ("iend",), ("pend",))


def is_reader(name: str) -> bool:
    return not _READER.isdisjoint(_words(name))


def scans(name: str) -> bool:
    return is_reader(name) or not {"readf", "scanf", "unpack"}.isdisjoint(_words(name))


@functools.lru_cache(maxsize=4096)
def bits_read_by(name: str, widest: int) -> int:
    """The width of the number that a function such as `read_u16` gives; 0 for any other."""
    parts, plain = _words(name), re.split(r"::|\.|->", name)[-1].lower()
    text, width = " ".join(parts), _WIDTH.search(plain)
    is_taken = not _GETTER.isdisjoint(parts) and bool(width or reads_bits(name))
    is_read = is_reader(name) and bool(width or reads_bits(name) or _NUMBER.search(text))
    if not (
        is_taken or is_read or _DECODER.search(plain) or converts_bytes(name) or gets_number(name)
    ):
        return 0
    named = 8 if "byte" in text or "char" in text else 16 if "short" in text else widest
    return min(int(width[1]) if width else named, widest)


@functools.lru_cache(maxsize=4096)
def gets_number(name: str) -> bool:
    """As `getULong` does. It is a reader only if it is given bytes."""
    parts = _words(name)
    is_sized = has_width(name) or reads_bits(name)
    return parts[:1] == ("get",) and parts[-1].endswith(("long", "short", "word")) and not is_sized


def converts_bytes(name: str) -> bool:
    """As `ByteVector::toUInt` does."""
    parts = _words(name)
    is_number = parts[:1] == ("to",) and bool(_NUMBER.search(" ".join(parts)))
    return is_number and holds_bytes(name.rpartition("::")[0])


def holds_bytes(class_name: str) -> bool:
    return not {"byte", "bytes", "buf", "buffer", "blob"}.isdisjoint(_words(class_name))


def has_width(name: str) -> bool:
    return bool(_WIDTH.search(name.lower().rpartition(":")[2]))


def bytes_read_by(name: str) -> int:
    """At least, by a function that decodes a number."""
    width = _WIDTH.search(name.lower().rpartition(":")[2])
    last = _words(name)[-1]
    named = 4 if last.endswith(("long", "dword")) else 2 if last.endswith(("short", "word")) else 1
    return int(width[1]) // 8 if width else named


def is_pool(name: str) -> bool:
    """Such an allocator may count items."""
    return "pool" in name.lower()


def reads_bits(name: str) -> bool:
    """Whether it names a field of a bit stream, or a code of varying length."""
    return bool(_BIT_FIELD.search(" ".join(_words(name))))


def is_capacity(name: str) -> bool:
    """Whether a length includes the room for a terminator."""
    return not _CAPACITY.isdisjoint(_words(name))


def is_fill(name: str) -> bool:
    """Whether it says how much of a buffer is in use."""
    return _words(name) in (("count",), ("len",), ("length",), ("used",))


def is_length_beside(name: str, buffer: str) -> bool:
    """Whether two members are named as `data` and `data_length`, or `data` and `size`, are."""
    length, own = ([word for word in _words(it) if word != "m"] for it in (name, buffer))
    rest = [word for word in length if word not in own]
    is_plain = rest in (["len"], ["length"], ["size"])
    return is_plain and bool(own) and (len(length) > len(own) or set(own) <= _BYTES)


def may_not_return(name: str) -> bool:
    return not name or bool(_EXIT.search(name.lower()))


def only_records(name: str) -> bool:
    """As `set_error` and `warn` do. A function to log with may be told to end the program."""
    return not {"set", "warn", "warning", "debug", "trace"}.isdisjoint(_words(name))


def reports_error(name: str) -> bool:
    """As `report_error` does, and not `has_error` or `error_string`."""
    parts = _words(name)
    return parts[-1:] in (("error",), ("err",), ("fail",)) and _ASKING.isdisjoint(parts)


def is_fatal(name: str) -> bool:
    return bool(_FATAL.search(name.lower()))


def is_assertion(name: str) -> bool:
    return any(it.startswith(("assert", "fail", "unreach")) for it in _words(name))


def is_release(name: str) -> bool:
    parts = _words(name)
    return not _RELEASE.isdisjoint(parts) or "".join(parts).endswith(("free", "freef"))


def is_destruction(name: str) -> bool:
    """Whether it ends an object for certain, which dropping a reference does not."""
    return _words(name)[-1:] in (("free",), ("destroy",), ("delete",)) or _words(name)[:1] == (
        "free",
    )


def is_finalizer(name: str) -> bool:
    return "~" in name or is_release(name) or not _FINALIZER.isdisjoint(_words(name))


def ends_ownership(name: str) -> bool:
    return is_finalizer(name) or not _HANDOVER.isdisjoint(_words(name))


def may_keep(name: str) -> bool:
    return not _KEEPER.isdisjoint(_words(name))


def takes_over(name: str) -> bool:
    """Even what it is given as a constant."""
    return not {"own", "owned", "take", "adopt", "steal"}.isdisjoint(_words(name))


def may_keep_first(name: str) -> bool:
    """Whether it may keep the object that it works on, as `timer_start(timer)` does."""
    return not _REGISTRAR.isdisjoint(_words(name))


def sets_up(name: str) -> bool:
    return not {"init", "initialize", "begin", "start", "setup"}.isdisjoint(_words(name))


def is_counterpart(end: str, start: str) -> bool:
    """As `inflateEnd` is of `inflateInit`."""
    return is_finalizer(end) and _words(end)[:1] == _words(start)[:1]


def may_fill(name: str) -> bool:
    """Whether it is likely to allocate in a struct that it is given."""
    return not _FILLER.isdisjoint(_words(name)) and "init" not in _words(name)


@functools.lru_cache(maxsize=4096)
def is_allocation(name: str) -> bool:
    is_named = bool(_ALLOCATION.search("_".join(_words(name)))) and not is_release(name)
    return is_named or is_like_malloc(name)


def is_like_malloc(name: str) -> bool:
    """Whether it is named after an allocator of the C library, which no arena is likely to be."""
    allocators = ("malloc", "calloc", "realloc", "strdup")
    return any(it.endswith(allocators) for it in _words(name)) and not is_release(name)


def is_constructor(name: str) -> bool:
    return is_allocation(name) or not _CONSTRUCTOR.isdisjoint(_words(name))


def is_copier(name: str) -> bool:
    return "".join(_words(name)).endswith(("dup", "dupz", "save", "copy", "clone"))


def may_give_copy(name: str) -> bool:
    return is_constructor(name) or not _TRANSFORMER.isdisjoint(_words(name))


def is_setter(name: str) -> bool:
    return _words(name)[:1] == ("set",)
