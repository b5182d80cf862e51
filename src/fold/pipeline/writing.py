"""Writes files whole or not at all."""

import contextlib
import errno
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from fold.model.errors import FoldError
from fold.report.json import render_json


def make_folder(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FoldError(f"cannot make {folder}: {error.strerror}; name another folder") from error
    return folder.resolve()


def replace_file(path: Path, text: str | bytes) -> None:
    """A write that fails leaves the old file whole. Links are followed, and devices written to."""
    replace_files({path: text})


def write_json(path: Path, document: object) -> None:
    replace_file(path, render_json(document))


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
