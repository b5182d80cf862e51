"""Stands in for the headers that a build would generate, from what the tree has of them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from fold.hunt.library import included_names
from fold.pipeline.inputs.builds.reading import is_configured
from fold.pipeline.inputs.tree import Tree, is_system_header
from fold.system.sources import read_bytes
from fold.system.writing import make_folder, replace_files

GENERATED: Final = "generated"

_SUFFIXES: Final = (".prebuilt", ".generic", ".dist", ".default", ".in", ".cmake", ".cmake.in")
_EXPORTS: Final = re.compile(r"(\w+?)[_-]exports?\.h(?:pp)?", re.I)
_CHOICE: Final = re.compile(rb"^[ \t]*#[ \t]*cmakedefine(01)?[ \t]+(\w+).*", re.M)
_VARIABLE: Final = re.compile(rb"@\w+@|\$\{\w+\}")
_LINE_OF_ITS_OWN: Final = re.compile(rb"^[ \t]*@\w+@[ \t\r]*$", re.M)
_SIZED: Final = re.compile(rb"typedef[ \t]+@\w+@[ \t]+(\w*?(u?)_?int(8|16|32|64)\w*)")
_MARKS: Final = ("EXPORT", "NO_EXPORT", "DEPRECATED", "DEPRECATED_EXPORT", "API")


def write_missing_headers(
    tree: Tree, texts: Mapping[str, bytes], out_dir: Path, configured: list[str]
) -> list[str]:
    """Gives their folders, if there are any. `configured` holds what the build files explain."""
    folder, made = out_dir / GENERATED, dict[Path, bytes]()
    names = sorted({it for text in texts.values() for it in included_names(text)})
    for name in names:
        below = name.removeprefix("../")
        is_there = any(os.path.isfile(os.path.join(it, name)) for it in configured)
        if is_there or is_system_header(name) or os.path.isabs(name) or ".." in Path(below).parts:
            continue
        if text := _stand_in(name, tree, texts, folder):
            made[folder / below] = text
            names += [it for it in included_names(text) if it not in names]
    for path in made:
        make_folder(path.parent)
    replace_files(made)
    return [str(folder), str(make_folder(folder / "below"))] if made else []


def _stand_in(name: str, tree: Tree, texts: Mapping[str, bytes], folder: Path) -> bytes:
    base = os.path.basename(name)
    copies = [it for it in tree.files_named(base) if not Path(it).is_relative_to(folder)]
    templates = [it for suffix in _SUFFIXES for it in tree.files_named(base + suffix)]
    if len(copies) == 1 and _is_as_installed(name, copies[0]):
        return b'#include "%s"\n' % os.fsencode(copies[0])
    homes = {os.path.dirname(it) for it in templates if it.endswith(".in")}
    is_foreign = bool(homes) and not any(_is_in_use(it, homes, tree, texts) for it in copies)
    if templates and (is_foreign or not copies):
        return _filled(read_bytes(templates[0])) + b"\n"
    return _exports(name, texts) if _EXPORTS.fullmatch(base) and not copies else b""


def _is_in_use(copy: str, homes: set[str], tree: Tree, texts: Mapping[str, bytes]) -> bool:
    """Else it is for some other system. `homes` are the folders of its templates."""
    folder, base = os.path.split(copy)
    beside = (text for path, text in texts.items() if os.path.dirname(path) == folder)
    return (
        folder in (*homes, tree.root)
        or Path(os.path.relpath(copy, tree.root)).parts[0] == "include"
        or is_configured(copy, Path(tree.root))
        or any(base in map(os.path.basename, included_names(text)) for text in beside)
    )


def _is_as_installed(name: str, copy: str) -> bool:
    """Whether a header is named with the folder of its product, which only installing makes."""
    product, *rest = Path(name).parts
    is_own = len(rest) == 1 and rest[0].startswith(product) and not copy.endswith(f"/{name}")
    return is_own and '"' not in copy and copy.isprintable()


def _filled(template: bytes) -> bytes:
    """Every option is off, a number's type is what its name says, and every other value is 0."""
    chosen = _CHOICE.sub(lambda it: b"#define %s 0" % it[2] if it[1] else b"", template)
    typed = _SIZED.sub(
        lambda it: b"typedef __%sINT%s_TYPE__ %s" % (it[2].upper(), it[3], it[1]), chosen
    )
    return _VARIABLE.sub(b"0", _LINE_OF_ITS_OWN.sub(b"", typed))


def _exports(name: str, texts: Mapping[str, bytes]) -> bytes:
    """The marks of a shared library's symbols mean nothing in one program."""
    users = b"".join(text for text in texts.values() if name in included_names(text))
    used = re.findall(rb"\b[A-Z][A-Z\d_]*_(?:%s)\b" % "|".join(_MARKS).encode(), users)
    prefix = os.path.basename(name).upper().encode()
    own = [b"%s_%s" % (re.split(rb"[_-]EXPORT", prefix)[0], it.encode()) for it in _MARKS[:-1]]
    names = sorted(it for it in {*used, *own} if not re.search(rb"define\s+%s\b" % it, users))
    return b"".join(b"#ifndef %s\n#define %s\n#endif\n" % (it, it) for it in names)
