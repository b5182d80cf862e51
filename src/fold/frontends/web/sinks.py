"""Whether a call is one that a sink or a rule of a knowledge pack describes."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator
from typing import Final

from fold.frontends.web.knowledge import CallRule, Condition, Sink
from fold.frontends.web.library import Arguments
from fold.frontends.web.values import (
    HOLE,
    PATH,
    Cleared,
    Taint,
    Taints,
    Value,
    after_tests,
    taints_of,
)

_SQL: Final = re.compile(
    r"\bselect\b.*\bfrom\b|\binsert\s+(?:or\s+\w+\s+)?into\b|\bupdate\b.*\bset\b|\bdelete\s+from\b"
    r"|\b(?:drop|create|alter|truncate)\s+(?:table|index|view|user|database)\b|\border\s+by\b"
    r"|\bwhere\b.*(?:=|\blike\b|\bin\b)|^\s*(?:select|pragma)\s",
    re.IGNORECASE | re.DOTALL,
)
_DATABASE_CALL: Final = re.compile(
    r"(?:\b|_)(?:cur|cursor|con|conn|connect|connection|db|database|pool|knex|sequelize|engine"
    r"|sqlite3?|mysql2?|pg)(?:\(\))?\.(?:\w+\(?\)?\.)*(?:exec\w*|query|raw|unsafe|prepare)$",
    re.IGNORECASE,
)
_STREAM: Final = re.compile(
    r"request\.(?:files|FILES)\.(?:get\(\)|\w+)(?:\.stream|\.file)?|io\.BytesIO\(\)"
)
_SHELLS: Final = re.compile(r"(?:ba|z|da|k)?sh|cmd(?:\.exe)?|powershell(?:\.exe)?|pwsh")


def selected(selector: str, holder: Value, arguments: Arguments) -> Value | None:
    """`2.options.key|name`: a position or keyword, then keys; the first that is there."""
    for choice in selector.split("|"):
        head, *keys = choice.split(".")
        given = [holder, *arguments.positional]
        found = given[int(head)] if head.isdecimal() and int(head) < len(given) else None
        found = found or arguments.named.get(head)
        for key in keys:
            found = (found.fields or {}).get(key) if found else None
        if found is not None:
            return found
    return None


def _strings(value: Value) -> list[str]:
    return [it for part in value.items or (value,) for it in part.constants if isinstance(it, str)]


def _holds(condition: Condition, value: Value | None, unsafe: Taints) -> bool:
    if value is None:
        return condition.missing is True
    wanted, limit, texts = condition.equals, condition.shorter_than, _strings(value)
    return (
        not condition.missing
        and condition.untrusted in (None, bool(unsafe))
        and (
            wanted is None
            or any(type(it) is type(wanted) and it == wanted for it in value.constants)
        )
        and all(fnmatch.filter([*texts, value.path], it) for it in condition.matches)
        and (limit is None or any(0 < len(text.encode(errors="replace")) < limit for text in texts))
    )


def _unsafe(taints: Taints, kind: str, cleared: Cleared) -> Taints:
    return tuple(taint for taint in after_tests(taints, cleared) if kind not in taint.safe)


def applies(
    row: Sink | CallRule, holder: Value, arguments: Arguments, cleared: Cleared
) -> Taints | None:
    """None if it does not; otherwise the input that its conditions speak of."""
    found: Taints = ()
    for conditions, is_wanted in ((row.when, True), (row.unless, False)):
        for condition in conditions:
            value = selected(condition.argument, holder, arguments)
            own = (
                value.taints
                if value and value.fields is not None
                else taints_of(filter(None, [value]))
            )
            unsafe = _unsafe(own, row.detector, cleared)
            if _holds(condition, value, unsafe) != is_wanted:
                return None
            found += unsafe if is_wanted and condition.untrusted else ()
    return found


def reaching(
    sink: Sink, written: str, holder: Value, arguments: Arguments, cleared: Cleared
) -> Iterator[Taint]:
    """`written` is the callee as the source spells it."""
    values = [it for name in sink.arguments if (it := selected(name, holder, arguments))]
    if (
        not any(it.every_taint for it in values)
        or applies(sink, holder, arguments, cleared) is None
    ):
        return
    if sink.form == "program":
        values = _run_as_code(values, arguments)
    elif sink.form == "body":
        values = [] if holder.is_plain else body_of(values[0])
    elif sink.form == "sql":
        names = written, f"{holder.path}.{written.rpartition('.')[2]}"
        is_database = any(map(_DATABASE_CALL.search, names))
        values = [it for it in values if not it.is_data and (is_database or _SQL.search(it.text))]
    elif sink.detector == PATH and "0" not in sink.arguments:
        values = [it for it in values if not _STREAM.fullmatch(it.path)]
    for value in values:
        taints = value.taints if value.fields is not None else value.every_taint
        yield from _unsafe(taints, sink.detector, cleared)


def body_of(response: Value) -> list[Value]:
    """A page alone, or first in a tuple with its status and headers."""
    body, *rest = response.items or (response,)
    if rest and not (rest[0].fields is not None or rest[0].text.isdecimal() or rest[0].path):
        return []
    for headers in rest:
        for name, value in (headers.fields or {}).items():
            if str(name).lower() == "content-type" and "html" not in value.text:
                return []
    return [] if body.is_data or body.classes or (response.items and not rest) else [body]


def _run_as_code(values: list[Value], arguments: Arguments) -> list[Value]:
    """Without a shell, only the program's name counts, and what a shell among them is to run."""
    words = [word for value in values for word in value.items or (value,) if word.fields is None]
    options = [arguments.named, *(it.fields_by_name for it in arguments.positional[1:])]
    if any("shell" in it and it["shell"].truth is not False for it in options):
        return words
    if not words:
        return []
    program = words[0].leading or words[0]
    names = [*_strings(program), program.text.split(" ")[0]]
    if any(_SHELLS.fullmatch(posixpath.basename(name)) for name in names):
        return words[:3]
    return [program] if program.text.startswith(HOLE) else []
