"""What the languages' own strings, lists and tables do, where a row of a pack cannot say it."""

import re
import string
from collections.abc import Sequence
from typing import Final, NamedTuple

from msgspec.structs import replace

from fold.frontends.web import guards
from fold.frontends.web.guards import REGEX
from fold.frontends.web.values import (
    CLEAN,
    EVERY_KIND,
    HOLE,
    NORMALIZED,
    PATH,
    UNKNOWN,
    Value,
    any_member,
    clearing,
    concatenated,
    joined,
    joined_all,
    made_safe,
    part_of,
    sequence,
    taints_of,
    with_field,
    with_unknown_member,
)
from fold.model.text import words

_VALIDATING: Final = words("isalnum isalpha isdigit isdecimal isnumeric isidentifier")
_GIVES_NO_TEXT: Final = words(
    "find rfind index rindex count findIndex lastIndexOf charCodeAt codePointAt localeCompare "
    "isspace islower isupper isascii exists is_file is_dir hex hexdigest getTime toFixed"
)
_SAME_TEXT: Final = words(
    "strip lstrip rstrip lower upper casefold encode decode copy trim trimStart trimEnd "
    "toLowerCase toUpperCase toString valueOf normalize"
)
_KEEPS_DATA: Final = words("to_dict dict model_dump slice concat sort reverse flat items entries")
_GETTERS: Final = words("get getlist getAll get_all pop setdefault")
_NUMBERS: Final = words("int float uuid.UUID ipaddress.ip_address")
_IS_VALID: Final = re.compile(r"Number\.is\w+|uuid\.validate|validator\.is(?!URL|Length|Empty)\w+")
_STRICT_SCHEMA: Final = re.compile(
    r"\.(?:number|int|bigint|boolean|enum|nativeEnum|literal|uuid|cuid2?|date|datetime|regex)\(\)"
)
_RESOLVES_HOST: Final = re.compile(
    r"socket\.get(?:hostbyname|addrinfo)|dns\..*(?:lookup|resolve\d?)"
)
_PERCENT: Final = re.compile(r"%(?:\((\w+)\))?[-#0 +\d.*]*([a-zA-Z%])")


class Arguments(NamedTuple):
    positional: list[Value]
    named: dict[str, Value]

    def at(self, position: int) -> Value:
        return self.positional[position] if position < len(self.positional) else CLEAN

    @property
    def every(self) -> list[Value]:
        return [*self.positional, *self.named.values()]


def item(holder: Value, key: object, unknown_name: str) -> Value:
    constant, items = holder.constant, holder.items
    if type(key) is int:
        if isinstance(constant, str) and -len(constant) <= key < len(constant):
            return Value(constant[key])
        if items is not None and -len(items) <= key < len(items):
            return items[key]
    if key is UNKNOWN or (type(key) is int and (items is not None or holder.others)):
        return any_member(holder, unknown_name)
    if holder.fields and key in holder.fields:
        return holder.fields[key]
    if holder.others and holder.fields is not None:
        return any_member(replace(holder, fields=None), str(key))
    return Value(taints=part_of(holder.taints, str(key))) if holder.taints else CLEAN


def percent_formatted(template: Value, values: Value) -> Value:
    given = iter(values.items if values.items is not None else [values])
    pieces, end, text = [], 0, template.text
    for found in _PERCENT.finditer(text):
        if found[2] != "%":
            value = item(values, found[1], "") if found[1] else next(given, values)
            pieces += [Value(text[end : found.start()]), value if found[2] in "sra" else CLEAN]
            end = found.end()
    return _filled(template, [*pieces, Value(text[end:])], [values])


def _formatted(template: Value, arguments: Arguments) -> Value:
    pieces: list[Value] = []
    try:
        for literal, name, specification, _ in string.Formatter().parse(template.text):
            head, *keys = re.split(r"[.\[]", (name or "").replace("]", ""))
            position = int(head) if head.isdecimal() else len(pieces) // 2
            value = arguments.named.get(head) or arguments.named.get("**") or arguments.at(position)
            for key in keys:
                value = item(value, int(key) if key.isdecimal() else key, "")
            is_number = (specification or "s")[-1] in "dfxeg%"
            pieces += [Value(literal), Value("") if name is None else CLEAN if is_number else value]
    except ValueError:
        pieces = [template, *arguments.every]
    return _filled(template, pieces, arguments.every)


def _filled(template: Value, pieces: list[Value], arguments: list[Value]) -> Value:
    if template.constant is not UNKNOWN:
        return concatenated(pieces)
    return Value(sketch=concatenated(pieces).text, taints=taints_of([template, *arguments]))


def _joined_by(separator: Value, parts: Value) -> Value:
    if parts.items is None:
        return Value(sketch=parts.sketch, taints=taints_of([separator, parts]))
    return concatenated([piece for part in parts.items for piece in (separator, part)][1:])


def _replaced(subject: Value, pattern: Value, by: Value, is_regex: bool, is_all: bool) -> Value:
    text, kinds = guards.pattern_of(pattern), list[str]()
    if text is not None and is_all:
        kinds = guards.kinds_removed_by(text if is_regex else re.escape(text))
        has_no_dots = text == (r"\." if is_regex else ".") and "." not in by.text
        kinds += [PATH] if has_no_dots or text in ("..", r"\.\.") else []
    kept = Value(taints=made_safe(subject.taints, kinds))
    return Value(sketch=subject.text, taints=taints_of([kept, by]))


def _split(name: str, text: Value, arguments: Arguments, place: str) -> Value:
    """The last part of a path is a file's name."""
    parts = Value(taints=part_of(text.taints, place))
    if not arguments.every:
        return replace(parts, leading=_first_word(text))
    is_limited, separator = len(arguments.every) > 1, arguments.at(0)
    is_path = separator.constant == "/" or separator.path.endswith(".sep")
    if not is_path or (is_limited and name == "split"):
        return parts
    last = Value(taints=made_safe(part_of(parts.taints, "-1"), [PATH]))
    is_pair = is_limited and arguments.every[1].constant == 1
    return replace(parts, fields=dict.fromkeys((-1, 1) if is_pair else (-1,), last))


def _first_word(text: Value) -> Value | None:
    word, space, _ = text.text.lstrip().partition(" ")
    return Value(word) if space and HOLE not in word else None


def changed_by(name: str, holder: Value, arguments: Arguments) -> tuple[Value, Value] | None:
    """The container after a method that changes it, and the method's result."""
    given, items = arguments.positional, holder.items
    if name in ("append", "push", "add", "unshift", "insert", "extend") and given:
        added = given[0].items if name == "extend" else tuple(given[name == "insert" :])
        position = {"unshift": 0, "insert": given[0].constant}.get(name, len(items or ()))
        if items is not None and added is not None and type(position) is int:
            return sequence([*items[:position], *added, *items[position:]]), CLEAN
        if holder.is_data:
            known = replace(holder, sketch=holder.sketch or "".join(it.text for it in items or ()))
            leading = None if name in ("unshift", "insert") else holder.first
            return replace(with_unknown_member(known, given[-1]), leading=leading), CLEAN
    elif name in ("pop", "shift") and items:
        position = given[0].constant if given else -(name == "pop")
        if type(position) is int and -len(items) <= position < len(items):
            rest = list(items)
            taken = rest.pop(position)
            return sequence(rest), taken
    elif name in ("remove", "sort", "reverse", "splice") and items:
        return with_unknown_member(holder, CLEAN), with_unknown_member(holder, CLEAN)
    elif name == "set" and len(given) > 1 and (key := _key_of(given[:-1])) is not UNKNOWN:
        return with_field(holder, key, given[-1]), CLEAN
    elif name == "update" and holder.is_data:
        return merged_tables(
            [holder, *given[:1], Value(fields=dict(arguments.named.items()))]
        ), CLEAN
    return None


def _key_of(parts: Sequence[Value]) -> object:
    constants = tuple(part.constant for part in parts)
    return UNKNOWN if UNKNOWN in constants else constants[0] if len(parts) == 1 else constants


def merged_tables(tables: Sequence[Value]) -> Value:
    fields = {key: value for table in tables for key, value in (table.fields or {}).items()}
    others = [table.others for table in tables if table.others]
    return Value(
        taints=taints_of(Value(taints=it.every_taint if it.items else it.taints) for it in tables),
        held=taints_of([*fields.values(), *others]),
        others=joined_all(others) if others else None,
        fields=fields,
        is_data=True,
        is_whole=all(table.is_whole for table in tables),
    )


def method(
    name: str, holder: Value, arguments: Arguments, place: str, is_python: bool
) -> Value | None:
    """`place` names a part of the input that has no name of its own."""
    first = arguments.at(0)
    test = _test(name, holder, first)
    if test is not None:
        return test
    if name == "format" and (holder.text != HOLE or holder.taints):
        return _formatted(holder, arguments)
    if name == "join" and (holder.is_data or holder.taints or holder.constant is not UNKNOWN):
        is_list = holder.is_data or first.constant is not UNKNOWN or not arguments.positional
        return _joined_by(first, holder) if is_list else _joined_by(holder, first)
    if name == "sub" and holder.path == REGEX:
        return _replaced(arguments.at(1), holder, first, True, True)
    if name in ("replace", "replaceAll"):
        is_all = name == "replaceAll" or first.is_whole or is_python
        return _replaced(holder, first, arguments.at(1), first.path == REGEX, is_all)
    if name in ("split", "rsplit") and holder.taints and not holder.is_data:
        return _split(name, holder, arguments, place)
    if name == "pop" and not arguments.positional and -1 in (holder.fields or ()):
        return item(holder, -1, place)
    if name in _GETTERS and arguments.positional and (holder.fields or holder.taints):
        compound = _key_of(arguments.positional)
        key = compound if compound in (holder.fields or ()) else first.constant
        if getattr(arguments.named.get("type"), "path", "") in _NUMBERS:
            return CLEAN
        found = item(holder, key, place)
        is_sure = holder.fields is not None and key in holder.fields
        return found if is_sure else joined(found, replace(arguments.at(1), constant=UNKNOWN))
    if name in _SAME_TEXT and (holder.every_taint or holder.text != HOLE):
        is_encoding = name in ("encode", "decode", "copy", "toString")
        return holder if is_encoding else replace(holder, constant=UNKNOWN, sketch=holder.text)
    if name == "concat" and not holder.is_data and holder.text != HOLE:
        return concatenated([holder, *arguments.positional])
    if name == "items" and holder.is_data:
        pair = sequence([Value(taints=part_of(holder.taints, "key")), any_member(holder, place)])
        return Value(held=pair.held, others=pair, is_data=True)
    if name == "keys" and holder.is_data:
        return Value(taints=part_of(holder.taints, place), is_data=True)
    if holder.every_taint and not holder.classes:
        is_data = holder.is_data and name in _KEEPS_DATA
        taints = () if name in _GIVES_NO_TEXT else part_of(holder.every_taint, place)
        return Value(taints=taints, is_data=is_data)
    return None


def _test(name: str, holder: Value, first: Value) -> Value | None:
    if name in _VALIDATING:
        return guards.validated(holder)
    if name in ("includes", "has", "hasOwnProperty", "indexOf"):
        found = guards.contains(holder, first)
        return replace(found, constant=UNKNOWN) if name == "indexOf" else found
    if name in ("startswith", "startsWith", "is_relative_to"):
        return guards.starts_with(holder, first)
    if name in ("endswith", "endsWith"):
        return guards.ends_with(holder, first)
    if name in ("test", "fullmatch") or (
        holder.path == REGEX and name in ("match", "search", "exec")
    ):
        anchors = {"fullmatch": "^$", "match": "^"}.get(name, "")
        return guards.matches(guards.pattern_of(holder), first, anchors)
    if name == "match" and first.path == REGEX:
        return guards.matches(guards.pattern_of(first), holder)
    return None


def function(name: str, arguments: Arguments) -> Value | None:
    first, second = arguments.at(0), arguments.at(1)
    if name in ("re.compile", "RegExp"):
        is_global = name == "re.compile" or "g" in second.text
        return Value(path=REGEX, sketch=guards.pattern_of(first) or "", is_whole=is_global)
    if name in ("re.match", "re.fullmatch", "re.search"):
        anchors = {"re.fullmatch": "^$", "re.match": "^"}.get(name, "")
        return guards.matches(guards.pattern_of(first), second, anchors)
    if name == "re.sub":
        return _replaced(arguments.at(2), first, second, True, True)
    if name == "shlex.split" and first.taints:
        return Value(sketch=first.text, taints=first.taints, leading=_first_word(first))
    if name == "os.path.splitext" and first.taints:
        return sequence([Value(taints=first.taints), Value(taints=made_safe(first.taints, [PATH]))])
    if name in ("os.getenv", "os.environ.get"):
        return Value(maybe=(arguments.named.get("default") or second).constants)
    if name in ("util.promisify", "Object.freeze", "TextEncoder().encode", "Array.from"):
        return first
    if name == "map":
        return Value(taints=() if first.path in _NUMBERS else taints_of([second]), is_data=True)
    if name in ("list", "tuple", "set", "frozenset", "Set"):
        return (
            replace(first, constant=UNKNOWN, is_data=True) if arguments.positional else sequence([])
        )
    if name in ("dict", "Map"):
        named = Value(fields=dict(arguments.named.items()), is_whole=True)
        return merged_tables([*arguments.positional, named])
    if name in ("str", "String", "Buffer.from") and first.text != HOLE:
        return concatenated([first])
    if name == "isinstance" and first.first and second.path in ("str", "bytes"):
        return Value(False)
    if name == "isinstance":
        is_no_path = second.path.startswith("pathlib.") and not first.path.startswith("pathlib.")
        return guards.validated(first) if is_no_path or second.path in _NUMBERS else CLEAN
    if name.startswith("httpx.") and arguments.named.get("transport", CLEAN).classes:
        return CLEAN  # the project's own code decides where its requests go
    if name == "len" and isinstance(first.constant, str):
        return Value(len(first.constant))
    if name in ("any", "all"):
        return quantified(name == "all", first)
    if name == "Number":  # a test of the number is one of the text that it was read from
        return guards.validated(first)
    if name in ("isNaN", "Number.isNaN"):
        return Value(if_false=guards.validated(first).if_true | first.if_true)
    if name.startswith("zod.") and name.endswith((".object", ".strictObject")):
        return Value(path=f"{name}()", fields=first.fields)
    if name == "os.path.commonpath":
        normalized = tuple(it for it in first.every_taint if NORMALIZED in it.safe)
        return Value(path=REGEX, if_true=clearing(normalized, [PATH]))
    if _IS_VALID.fullmatch(name):
        return Value(if_true=guards.validated(first).if_true | first.if_true)
    return None


def parsed_by(schema: Value, data: Value, is_wrapped: bool) -> Value:
    """What Zod lets through: no text of the sender's choosing where the schema rules it out."""
    data = CLEAN if _STRICT_SCHEMA.search(schema.path) else data
    for key, rule in (schema.fields or {}).items():
        data = with_field(data, key, CLEAN) if _STRICT_SCHEMA.search(rule.path) else data
    return with_field(CLEAN, "data", data) if is_wrapped else data


def quantified(is_all: bool, tests: Value) -> Value:
    """What holds for each character or member holds for the whole."""
    if tests.items is not None:
        shown = frozenset().union(*[it.if_true if is_all else it.if_false for it in tests.items])
    else:
        each = tests.if_true if is_all else tests.if_false
        shown = frozenset((origin[:-1] or origin, kind) for origin, kind in each)
    return Value(if_true=shown) if is_all else Value(if_false=shown)


def asserted(name: str, holder: Value, arguments: Arguments) -> Value:
    """Its `if_true` holds once the call returns, since it raises for other input."""
    if name in _NUMBERS:
        return Value(if_true=clearing(arguments.at(0).taints, EVERY_KIND))
    if _RESOLVES_HOST.fullmatch(name):  # which a program does itself only to vet the address
        return guards.host_vetted(arguments.at(0))
    return guards.starts_with(holder, arguments.at(0)) if name.endswith(".relative_to") else CLEAN
