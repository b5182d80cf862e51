"""What each parameter of a function is for, from its type, its name and its neighbours."""

import re
from typing import Final, Literal, NamedTuple

from fold.confirm.model import Unsupported
from fold.frontends.clang.prototypes import Member, Prototype, Record, Type
from fold.hunt import vocabulary
from fold.hunt.flows import Flows
from fold.hunt.habits import Habits
from fold.hunt.services import is_source
from fold.hunt.vocabulary import is_length, says, words_in
from fold.model.text import words

Purpose = Literal[
    "bytes", "text", "path", "file", "descriptor", "slice", "container", "istream", "source",
    "room", "array", "sink", "target", "length", "count", "end",
    "object", "output", "number", "callback", "null", "token",
]  # fmt: skip
INPUTS: Final = words("bytes text path file descriptor slice container istream source")

_FILES: Final = words("_IO_FILE __sFILE")
_CONTAINERS: Final = words("std::basic_string std::basic_string_view std::vector std::span")
_ANY_POINTER: Final = re.compile(r"void|ptr|pointer", re.I)
_SIZED_APART: Final = words("page window stack")  # beside a text, their size is a setting
_WORDED: Final = vocabulary.TEXT | {"name"}
_MOST_ELEMENTS_BYTES: Final = 4096


class Use(NamedTuple):
    member: Member
    purpose: Purpose
    buffer: int = -1  # for a length or an end, the parameter that it belongs to


def handle_of(type_: Type) -> str:
    """The name of the library's own type that a parameter or a result stands for, if any."""
    for candidate in (type_, type_.inner)[: 1 if type_.inner.kind == "pointer" else 2]:
        is_opaque = candidate.kind != "record" and not _ANY_POINTER.search(candidate.name)
        if candidate.name and not candidate.is_system and (candidate.kind == "record" or is_opaque):
            return candidate.name
    return ""


def is_bytes(type_: Type) -> bool:
    element = type_.inner
    is_open = type_.kind == "pointer" or (type_.kind == "array" and type_.size < 0)
    is_byte = element.kind == "void" or (element.kind in ("integer", "enum") and element.size == 1)
    return is_open and is_byte and not handle_of(type_)


def is_cursor(type_: Type) -> bool:
    """A pointer into the input, which the call moves on."""
    return type_.kind == "pointer" and is_bytes(type_.inner)


def slice_of(record: Record | None) -> tuple[Member, Member] | None:
    """The pointer and the length, if all else in the record is a setting."""
    fields = [it for it in record.fields if not _is_setting(it)] if record else []
    if record is None or record.is_class or len(fields) != 2:
        return None
    pointer, length = sorted(fields, key=lambda it: not is_bytes(it.type))
    return (pointer, length) if is_bytes(pointer.type) and _is_length(length) else None


def _is_setting(member: Member) -> bool:
    is_named = says(member.name, vocabulary.FLAGS | words("encoding"))
    return member.type.kind in ("enum", "bool") or (member.type.kind == "integer" and is_named)


def uses_of(function: Prototype, records: dict[str, Record], habits: Habits) -> list[Use]:
    """Without the last parameters, where their defaults will do."""
    if function.is_variadic or any("va_list" in it.type.spelling for it in function.parameters):
        raise Unsupported("it takes a variable number of arguments")
    members = list(function.parameters)
    slots = [habits.slot(function.symbol, at, len(members)) for at in range(len(members))]
    limits = {
        at: buffer
        for at, buffer in _limits(members).items()
        if members[at].name != "n" or not habits.flows.is_index(slots[at])
        if members[at].type.kind != "pointer"
        or not (members[buffer].type.inner.is_const and habits.flows.is_only_written(slots[at]))
    }
    while members and members[-1].has_default and not _is_worth_passing(members, limits):
        limits = {at: it for at, it in limits.items() if len(members) - 1 not in (at, it)}
        members.pop()
    uses: list[Use] = []
    for index, member in enumerate(members):
        if index in limits:
            uses.append(Use(member, "end" if is_bytes(member.type) else "length", limits[index]))
        elif index in limits.values():
            uses.append(Use(member, "bytes" if _is_read(function, member, uses) else "room"))
        elif (
            uses
            and uses[-1].purpose in ("output", "array")
            and _is_array(members[index - 1], member)
        ):
            uses[-1:] = Use(members[index - 1], "array"), Use(member, "count", index - 1)
        else:
            purpose = _purpose(function, member, uses, records, habits.flows, slots[index])
            uses.append(Use(member, purpose))
    rooms = (use.member.name for use in uses if use.purpose == "room")
    has_room = any(not says(it, vocabulary.MESSAGE) for it in rooms)
    for use in uses:
        if use.purpose == "text" and has_room and says(use.member.name, vocabulary.RAW_DATA):
            raise Unsupported(_unknown_size(use.member))
    return uses


def _is_worth_passing(members: list[Member], limits: dict[int, int]) -> bool:
    last, index = members[-1], len(members) - 1
    is_flags = last.type.kind == "integer" and says(last.name, vocabulary.FLAGS)
    return is_flags or (index in limits and not members[limits[index]].has_default)


def _is_length(member: Member) -> bool:
    is_size = "size_t" in member.type.spelling and not says(member.name, vocabulary.POSITION)
    is_named = is_length(member.name) or not member.name or (is_size and len(member.name) == 1)
    return member.type.kind == "integer" and member.type.size > 1 and is_named


def _is_array(pointer: Member, count: Member) -> bool:
    """Whether it is room for numbers, and is followed by how many are wanted."""
    is_count = _is_length(count) or says(count.name, vocabulary.ELEMENTS)
    is_room = pointer.type.kind == "pointer" and not is_length(pointer.name)
    is_room &= not says(pointer.name, words("num number"))
    is_wide = pointer.type.inner.size > 1
    is_numeric = (
        is_wide and pointer.type.inner.kind in ("integer", "real") and count.type.kind == "integer"
    )
    return is_count and is_room and is_numeric


def _limits(members: list[Member]) -> dict[int, int]:
    """Per length or end, its buffer: `(a, b, a_size, b_size)`, `(a, size)`, `(size, a)`."""
    marks = "".join(
        "b" if is_bytes(it.type) and not says(it.name, vocabulary.PATH)
        else "c" if is_cursor(it.type)
        else "n" if _is_length(it)
        else "p" if it.type.kind == "pointer" and _is_length(Member(it.name, it.type.inner))
        else "-"
        for it in members
    )  # fmt: skip
    limits: dict[int, int] = {}
    for found in re.finditer("bbnn", marks):
        at = found.start()
        is_crossed = _is_crossed(*members[at : at + 4])
        limits |= {at + 2: at + is_crossed, at + 3: at + 1 - is_crossed}
    for at in (found.start() for found in re.finditer("c[bnp]", marks)):
        pointer, limit = members[at : at + 2]
        is_input = pointer.type.inner.inner.is_const and says(pointer.name, vocabulary.CURSOR)
        if says(limit.name, vocabulary.END) if marks[at + 1] == "b" else is_input:
            limits[at + 1] = at
    for found in re.finditer("(?<!b)nb[np]b(?![np])", marks):
        limits |= {at: at + 1 for at in (found.start(), found.start() + 2)}
    for pattern, step in (("(?=bn)", 1), ("(?=bp)", 1), ("(?=bb)", 1), ("(?<=n)b", -1)):
        for at in (found.start() for found in re.finditer(pattern, marks)):
            buffer, limit = members[at], members[at + step]
            is_free = {at, at + step}.isdisjoint({*limits, *limits.values()})
            fits = {
                "n": buffer.type.inner.is_const or not _counts_others(limit, buffer),
                "p": not _is_text(buffer.type) or says(buffer.name, vocabulary.RAW_DATA),
                "b": says(limit.name, vocabulary.END),
            }
            is_setting = says(limit.name, _SIZED_APART) and says(buffer.name, _WORDED)
            if is_free and fits[marks[at + step]] and not is_setting:
                limits[at + step] = at
    return limits


def _is_crossed(first: Member, second: Member, length: Member, last: Member) -> bool:
    """Whether the lengths come in another order than their buffers, as in `(to, from, n, max)`."""

    def fit(buffer: Member, size: Member) -> int:
        is_capacity = not buffer.type.inner.is_const and says(size.name, vocabulary.LIMIT)
        return is_capacity + len(set(words_in(buffer.name)) & set(words_in(size.name)))

    return fit(first, last) + fit(second, length) > fit(first, length) + fit(second, last)


def _counts_others(count: Member, buffer: Member) -> bool:
    """Such as `nRows` beside `pixels`."""
    first, *rest = words_in(count.name) or ("",)
    is_shared = is_length(" ".join(rest)) or not set(rest).isdisjoint(words_in(buffer.name))
    return first == "n" and bool(rest) and not (is_shared or says(count.name, vocabulary.UNITS))


def _is_read(function: Prototype, buffer: Member, earlier: list[Use]) -> bool:
    """Whether a buffer with a length holds input, or is room for output."""
    if buffer.type.inner.is_const or is_cursor(buffer.type):
        return True
    is_filled = says(function.name, vocabulary.READS) or (
        says(function.name, words("read")) and (function.owner is not None or bool(earlier))
    )
    has_input = any(use.purpose in INPUTS for use in earlier)
    return not (is_filled or has_input or says(buffer.name, vocabulary.OUTPUT))


def _purpose(
    function: Prototype,
    member: Member,
    earlier: list[Use],
    records: dict[str, Record],
    flows: Flows,
    slot: str,
) -> Purpose:
    type_, inner, name = member.type, member.type.inner, member.name
    is_written = says(function.name, vocabulary.WRITES) or says(name, vocabulary.OUTPUT)
    if type_.kind in ("integer", "enum", "bool", "real"):
        is_file = says(name, vocabulary.DESCRIPTOR) or "filehandle" in name.lower()
        if is_file and is_written:
            raise Unsupported("it writes to a descriptor")
        return "descriptor" if is_file else "number"
    is_second = any(use.purpose == "source" for use in earlier)
    is_sink = says(function.name, words("write save dump")) or says(name, vocabulary.OUTPUT)
    if is_source(member, records) and not (is_sink or is_second):
        return "source"
    if inner.kind == "function":
        return "callback"
    if inner.name in _FILES:
        return "sink" if is_written else "file"
    if inner.name in ("std::basic_istream", "std::basic_ostream") and _holds_bytes(inner):
        return "istream" if "istream" in inner.name else "sink"
    is_read_only = inner.is_const or inner is type_
    is_container = inner.name in _CONTAINERS and _holds_bytes(inner) and is_read_only
    opening = flows.opening(slot) if is_container or is_bytes(type_) else ""
    if opening in ("read", "write"):
        return "path" if opening == "read" else "target"
    if opening or is_container or _is_text(type_) or _is_parsed_in_place(function, member):
        is_path = (
            bool(opening)
            or says(name, vocabulary.PATH)
            or (
                vocabulary.ends_with(function.name, words("file"))
                and all(use.purpose not in INPUTS for use in earlier)
            )
        )
        if is_path and is_written:
            return "target"
        return "path" if is_path else "container" if is_container else "text"
    if is_bytes(type_):
        if inner.kind == "void" and any(is_source(it, records) for it in function.parameters):
            return "token"  # the user's data, which a library may refuse if it is null
        follows_callback = any(use.purpose in ("callback", "object") for use in earlier)
        if inner.kind == "void" and follows_callback and _is_user_data(member, earlier):
            return "null"
        has_callback = any(it.type.inner.kind == "function" for it in function.parameters)
        if inner.kind == "void" and has_callback and says(function.name, vocabulary.CREATES):
            return "null"
        if _is_filled(function, member, earlier) and (
            inner.kind != "void" or flows.is_array(slot) or _gives_data(function)
        ):
            return "array"
        raise Unsupported(_unknown_size(member))
    if slice_of(records.get(inner.name)) and is_read_only:
        return "slice"
    if handle_of(type_):
        return "object"
    is_small = type_.kind != "array" or 0 < type_.size <= _MOST_ELEMENTS_BYTES
    if inner is not type_ and is_small and _can_receive(inner):
        is_numbers = type_.kind == "pointer" and inner.kind in ("integer", "real")
        return "array" if is_numbers and flows.is_array(slot) else "output"
    raise Unsupported(f"a harness cannot make a `{type_.spelling}`")


def _is_filled(function: Prototype, buffer: Member, earlier: list[Use]) -> bool:
    """Whether a buffer without a length is room for what the call makes of its input."""
    purposes = {use.purpose for use in earlier}
    is_result = "bytes" in purposes or (
        purposes & INPUTS and not says(buffer.name, vocabulary.RAW_DATA)
    )
    has_subject = function.role == "method" or "object" in purposes
    is_named = says(buffer.name, vocabulary.OUTPUT | vocabulary.PICTURE) and _gives_data(function)
    is_written = is_result or (has_subject and is_named) or says(buffer.name, vocabulary.MESSAGE)
    return is_written and not buffer.type.inner.is_const


def _gives_data(function: Prototype) -> bool:
    return says(function.name, vocabulary.UNPACKS)


def _is_text(type_: Type) -> bool:
    return is_bytes(type_) and type_.inner.is_const and _is_character(type_.inner)


def _is_parsed_in_place(function: Prototype, member: Member) -> bool:
    """A `char *` that is the only one, where a parser takes its text."""
    buffers = [it for it in function.parameters if is_bytes(it.type) or _is_length(it)]
    is_named = says(member.name, vocabulary.TEXT | vocabulary.PATH | words("input src source"))
    is_text = buffers == [member] and _is_character(member.type.inner) and is_named
    return is_text and says(function.name, words("parse load open"))


def _is_character(type_: Type) -> bool:
    spelling = type_.spelling.lower()
    return "char" in spelling and "unsigned" not in spelling and "uchar" not in spelling


def _holds_bytes(container: Type) -> bool:
    return container.target is not None and container.target.size == 1


def _is_user_data(member: Member, earlier: list[Use]) -> bool:
    is_named = says(member.name, vocabulary.USER_DATA | words("cbdata"))
    return is_named or earlier[-1].purpose == "callback"


def _can_receive(inner: Type) -> bool:
    is_plain = inner.kind in ("integer", "enum", "bool", "real", "pointer")
    is_known = inner.name in ("std::basic_string", "std::vector", "timeval", "timespec", "tm")
    return not inner.is_const and (is_plain or is_known)


def _unknown_size(member: Member) -> str:
    return f"nothing says how large `{member.name or member.type.spelling}` has to be"
