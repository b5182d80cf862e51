"""Writes files whole or not at all."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from fold.model.errors import FoldError
from fold.model.json import render_json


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
    try:
        with contextlib.ExitStack() as unfinished:
            for path, text in texts.items():
                data = text.encode("utf-8", "backslashreplace") if isinstance(text, str) else text
                if path.exists() and not (path.is_file() and _is_on_disk(path)):
                    path.write_bytes(data)
                    continue
                target = os.path.realpath(path)
                file = unfinished.enter_context(replacing(target))
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                if os.path.exists(target):
                    shutil.copymode(target, file.name)
    except OSError as error:
        remedy = "free some space" if error.errno == errno.ENOSPC else "name another file"
        raise FoldError(f"cannot write {path}: {error.strerror}; {remedy}") from error


@contextlib.contextmanager
def replacing(target: str, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `target` if the block ends without an error."""
    folder, name = os.path.split(target)
    unfinished = os.path.join(folder, f".{name[:200]}.{os.getpid()}.tmp")
    try:
        with open(unfinished, "wb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            yield file
        os.replace(unfinished, target)
    finally:
        with contextlib.suppress(OSError):
            os.remove(unfinished)


def _is_on_disk(path: Path) -> bool:
    """`/dev/stdout` may lead to a file, which the shell then still has open."""
    parts = path.absolute().parts
    return parts[1] not in ("dev", "proc") or parts[1:3] == ("dev", "shm")
