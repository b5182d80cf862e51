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
_OF_ANOTHER_SYSTEM: Final = re.compile(
    r"/(?:win(?:32|64|dows)?|msvc\w*|vms|os2|android)/[^/]+$", re.I
)
_CHOICE: Final = re.compile(rb"^[ \t]*#[ \t]*cmakedefine(01)?[ \t]+(\w+).*", re.M)
_VARIABLE: Final = re.compile(rb"@\w+@|\$\{\w+\}")
_MARKS: Final = ("EXPORT", "NO_EXPORT", "DEPRECATED", "DEPRECATED_EXPORT", "API")


def write_missing_headers(tree: Tree, texts: Mapping[str, bytes], out_dir: Path) -> list[str]:
    """Gives their folders, if there are any."""
    folder, made = out_dir / GENERATED, dict[Path, bytes]()
    for name in sorted({it for text in texts.values() for it in included_names(text)}):
        base, below = os.path.basename(name), name.removeprefix("../")
        if os.path.isabs(name) or ".." in Path(below).parts:
            continue
        copies = [it for it in tree.files_named(base) if not Path(it).is_relative_to(folder)]
        templates = [it for suffix in _SUFFIXES for it in tree.files_named(base + suffix)]
        if len(copies) == 1 and _is_as_installed(name, copies[0]):
            made[folder / name] = b'#include "%s"\n' % os.fsencode(copies[0])
        elif templates and all(map(_OF_ANOTHER_SYSTEM.search, copies)):
            made[folder / below] = _filled(read_bytes(templates[0]))
        elif _EXPORTS.fullmatch(base) and not copies:
            made[folder / below] = _exports(name, texts)
    for path in made:
        make_folder(path.parent)
    replace_files(made)
    return [str(folder), str(make_folder(folder / "below"))] if made else []


def _is_as_installed(name: str, copy: str) -> bool:
    """Whether a header is named with the folder of its product, which only installing makes."""
    product, *rest = Path(name).parts
    is_own = len(rest) == 1 and rest[0].startswith(product) and not copy.endswith(f"/{name}")
    return is_own and '"' not in copy and copy.isprintable()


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
