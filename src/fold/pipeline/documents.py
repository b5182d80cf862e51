"""Files that users keep: read as editors save them, and replaced whole or not at all."""

import contextlib
import difflib
import errno
import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, NamedTuple, TypeVar

import msgspec

from fold.model.errors import FoldError
from fold.model.finding import REPORT_SCHEMA_VERSION, Report
from fold.model.text import decode_text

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
    close = difflib.get_close_matches(unknown[1], known, n=1)
    remedy = f"did you mean `{close[0]}`?" if close else f"use {', '.join(known)}"
    return f"{field}.{unknown[1]}".lstrip("."), f"unknown key; {remedy}"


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
        return Document(path, decode_text(path.read_bytes(), "strict"))
    except OSError as error:
        raise FoldError(f"cannot read {path}: {error.strerror}; {remedy}") from error
    except UnicodeError as error:
        raise FoldError(f"{path} is damaged UTF-16; save it as UTF-8") from error


def read_generated(path: Path, kind: type[_Kind], key: str, version: int, remedy: str) -> _Kind:
    document = open_document(path, remedy)._replace(is_generated=True)
    return document.decode(kind, key, version, remedy)


def read_report(path: Path) -> Report:
    remedy = "write it with `fold scan --format json --output FILE`"
    report = read_generated(path, Report, "findings", REPORT_SCHEMA_VERSION, remedy)
    report.directory = report.directory or os.getcwd()
    return report


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FoldError(f"cannot make {folder}: {error.strerror}; name another folder") from error
    return folder.resolve()


def replace_file(path: Path, text: str) -> None:
    """A write that fails leaves the old file whole. Links are followed, and devices written to."""
    replace_files({path: text})


def replace_files(texts: Mapping[Path, str | bytes]) -> None:
    """None is replaced until all are written, so a full disk leaves no mixture of old and new."""
    unfinished: dict[Path, Path] = {}
    try:
        for path, text in texts.items():
            data = text.encode("utf-8", "backslashreplace") if isinstance(text, str) else text
            target = Path(os.path.realpath(path))
            if path.exists() and not (path.is_file() and _is_on_disk(path)):
                path.write_bytes(data)
                continue
            unfinished[path] = target.with_name(f".{target.name[:200]}.{os.getpid()}.tmp")
            with unfinished[path].open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, unfinished[path])
        for path, written in unfinished.items():
            os.replace(written, os.path.realpath(path))
    except OSError as error:
        remedy = "free some space" if error.errno == errno.ENOSPC else "name another file"
        raise FoldError(f"cannot write {path}: {error.strerror}; {remedy}") from error
    finally:
        for written in unfinished.values():
            with contextlib.suppress(OSError):
                written.unlink()


def _is_on_disk(path: Path) -> bool:
    """`/dev/stdout` may lead to a file, which the shell then still has open."""
    parts = path.absolute().parts
    return parts[1] not in ("dev", "proc") or parts[1:3] == ("dev", "shm")
