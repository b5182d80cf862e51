"""Reads the files that users keep, as editors save them, and says where one is wrong."""

import difflib
import json
import os
import re
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeVar

import msgspec

from fold.model.errors import FoldError
from fold.model.finding import REPORT_SCHEMA_VERSION, Report
from fold.model.text import UTF16_MARKS, decode, suggestion

_Kind = TypeVar("_Kind")
_PROBLEM: Final = re.compile(r"(.*?)(?: - at `(?:key` in `)?\$(.*)`)?", re.DOTALL)
_UNKNOWN_KEY: Final = re.compile(r"Object contains unknown field `(.*)`", re.DOTALL)
_FILLER: Final = re.compile(r"[\s,:]*")
_DECODER: Final = json.JSONDecoder()


class Document(NamedTuple):
    """A JSON file. A field is named as in `analysis.scopes[1]`."""

    path: Path
    text: str
    is_generated: bool = False  # so it is written again, not corrected

    def error(self, field: str, problem: str) -> FoldError:
        line = self.text.count("\n", 0, _offset_of(self.text, field)) + 1
        return FoldError(f"{self.path}:{line}: {f'`{field}`: ' if field else ''}{problem}")

    def portable(self, field: str, path: str) -> str:
        r"""With forward slashes. In JSON, `"src\table.c"` is no path: it holds a tab."""
        if any(character < " " for character in path):
            raise self.error(field, "a single backslash starts an escape; write `/` or `\\\\`")
        return path.replace("\\", "/")

    def content(self, remedy: str) -> Any:
        try:
            return json.loads(self.text, object_pairs_hook=self._without_repeats)
        except json.JSONDecodeError as error:
            fix = "write `/` or `\\\\` in paths" if "escape" in error.msg else "correct it"
            fix = remedy if self.is_generated or not self.text.strip() else fix
            where = f"{self.path}:{error.lineno}"
            raise FoldError(f"{where} is not valid JSON: {error.msg}; {fix}") from error
        except (RecursionError, ValueError) as error:
            raise FoldError(f"{self.path} is not valid JSON: {error}; {remedy}") from error

    def decode(self, kind: type[_Kind], key: str, version: int, remedy: str) -> _Kind:
        """`key` is one that tells this kind of document from others."""
        content = self.content(remedy)
        found = content.get("schema_version") if isinstance(content, dict) else None
        if isinstance(found, int) and found > version:
            problem = f"it has version {found}, and this Fold reads {version}; upgrade Fold"
            raise self.error("schema_version", problem)
        try:
            if isinstance(content, dict) and key in content:
                return msgspec.convert(content, kind)
        except msgspec.ValidationError as error:
            if self.is_generated:
                raise FoldError(f"{self.path} is damaged: {error}; {remedy}") from error
            raise self.error(*explain_invalid(error, kind)) from error
        close = difflib.get_close_matches(key, list(content) if isinstance(content, dict) else [])
        remedy = f"is `{close[0]}` meant to be it?" if close else remedy
        raise FoldError(f"{self.path} holds no `{key}`; {remedy}")

    def _without_repeats(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table = dict(pairs)
        if len(table) < len(pairs):
            keys = [key for key, _ in pairs]
            twice = next(key for key in keys if keys.count(key) > 1)
            raise FoldError(f"{self.path}: one object has `{twice}` twice; keep one")
        return table


def explain_invalid(error: msgspec.ValidationError, kind: type) -> tuple[str, str]:
    """The field, and what is wrong with it."""
    parts = _PROBLEM.fullmatch(str(error))
    assert parts is not None
    problem, field = parts[1], (parts[2] or "").lstrip(".")
    unknown = _UNKNOWN_KEY.fullmatch(problem)
    if unknown is None:
        choices = getattr(_type_at(kind, field), "values", None)
        remedy = f"use {', '.join(map(str, choices))}" if choices else "correct it"
        return field, f"{problem[0].lower()}{problem[1:]}; {remedy}"
    known = [member.name for member in getattr(_type_at(kind, field), "fields", ())]
    return f"{field}.{unknown[1]}".lstrip("."), f"unknown key; {suggestion(unknown[1], known)}"


def _steps(field: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", field)


def _type_at(kind: type, field: str) -> object:
    found: Any = msgspec.inspect.type_info(kind)
    for step in _steps(field):
        members = {member.name: member.type for member in getattr(found, "fields", ())}
        found = members.get(step) or getattr(found, "item_type", None)
        found = getattr(found, "types", [found])[0]  # of an optional
    return found


def _offset_of(text: str, field: str) -> int:
    """Of the field's value in valid JSON, or else of the nearest value around it."""

    def skip(at: int) -> int:
        filler = _FILLER.match(text, at)
        return filler.end() if filler else at

    at = skip(0)
    for step in _steps(field):
        if text[at] not in "[{":
            break
        inner, index = skip(at + 1), 0
        while text[inner] not in "]}":
            name = str(index)
            if text[at] == "{":
                name, end = _DECODER.raw_decode(text, inner)
                inner = skip(end)
            if name == step:
                break
            inner, index = skip(_DECODER.raw_decode(text, inner)[1]), index + 1
        else:
            break
        at = inner
    return at


def open_document(path: Path, remedy: str) -> Document:
    try:
        return document_of(path, path.read_bytes())
    except OSError as error:
        raise FoldError(f"cannot read {path}: {error.strerror}; {remedy}") from error


def document_of(path: Path, data: bytes) -> Document:
    decoded = decode(data)
    if data.startswith(UTF16_MARKS) and not decoded.is_wide:
        raise FoldError(f"{path} is damaged UTF-16; save it as UTF-8")
    return Document(path, decoded.text)


def read_generated(path: Path, kind: type[_Kind], key: str, version: int, remedy: str) -> _Kind:
    document = open_document(path, remedy)._replace(is_generated=True)
    return document.decode(kind, key, version, remedy)


def read_report(path: Path) -> Report:
    remedy = "write it with `fold scan --format json --output FILE`"
    report = read_generated(path, Report, "findings", REPORT_SCHEMA_VERSION, remedy)
    report.directory = report.directory or os.getcwd()
    return report
