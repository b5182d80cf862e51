"""Stands in for the headers that a build would generate, from what the tree has of them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from fold.hunt.library import included_names
from fold.pipeline.inputs.tree import Tree
from fold.system.sources import read_bytes
from fold.system.writing import make_folder, replace_files

GENERATED: Final = "generated"

_SUFFIXES: Final = (".prebuilt", ".generic", ".dist", ".default", ".in", ".cmake", ".cmake.in")
_EXPORTS: Final = re.compile(r"(\w+?)[_-]exports?\.h(?:pp)?", re.I)
_CHOICE: Final = re.compile(rb"^[ \t]*#[ \t]*cmakedefine(01)?[ \t]+(\w+).*", re.M)
_VARIABLE: Final = re.compile(rb"@\w+@|\$\{\w+\}")
_MARKS: Final = ("EXPORT", "NO_EXPORT", "DEPRECATED", "DEPRECATED_EXPORT", "API")


def write_missing_headers(tree: Tree, texts: Mapping[str, bytes], out_dir: Path) -> str:
    """Gives their folder, if there are any. It is to be searched last."""
    folder, made = out_dir / GENERATED, dict[Path, bytes]()
    for name in sorted({it for text in texts.values() for it in included_names(text)}):
        copies = tree.files_named(base := os.path.basename(name))
        is_there = any(not Path(it).is_relative_to(folder) for it in copies)
        if is_there or os.path.isabs(name) or ".." in Path(name).parts:
            continue
        templates = [it for suffix in _SUFFIXES for it in tree.files_named(base + suffix)]
        if templates:
            made[folder / name] = _filled(read_bytes(templates[0]))
        elif _EXPORTS.fullmatch(base):
            made[folder / name] = _exports(name, texts)
    for path in made:
        make_folder(path.parent)
    replace_files(made)
    return str(folder) if made else ""


def _filled(template: bytes) -> bytes:
    """Every option is off, and every value is 0."""
    chosen = _CHOICE.sub(lambda it: b"#define %s 0" % it[2] if it[1] else b"", template)
    return _VARIABLE.sub(b"0", chosen)


def _exports(name: str, texts: Mapping[str, bytes]) -> bytes:
    """The marks of a shared library's symbols mean nothing in one program."""
    users = b"".join(text for text in texts.values() if name in included_names(text))
    used = re.findall(rb"\b[A-Z][A-Z\d_]*_(?:%s)\b" % "|".join(_MARKS).encode(), users)
    prefix = os.path.basename(name).upper().encode()
    own = [b"%s_%s" % (re.split(rb"[_-]EXPORT", prefix)[0], it.encode()) for it in _MARKS[:-1]]
    names = sorted(it for it in {*used, *own} if not re.search(rb"define\s+%s\b" % it, users))
    return b"".join(b"#ifndef %s\n#define %s\n#endif\n" % (it, it) for it in names)
