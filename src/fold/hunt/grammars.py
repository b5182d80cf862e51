"""Runs Flex and Bison where a build would, since a parser is what a hunt most wants to reach."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Final

from fold.confirm.objects import BUILD_SECONDS
from fold.confirm.sandbox import Sandbox
from fold.hunt.library import PROGRAM, included_names, is_beside
from fold.hunt.templates import GENERATED
from fold.model.ids import stable_id
from fold.model.paths import is_source
from fold.pipeline.inputs.walk import walk
from fold.system.sources import read_bytes
from fold.system.writing import make_folder, replace_files

_TOOLS: Final = {".y": "bison", ".yy": "bison", ".ypp": "bison", ".l": "flex", ".ll": "flex"}
_BUILD_FILES: Final = ("Makefile.am", "Makefile.in", "Makefile", "CMakeLists.txt", "meson.build")
_PREFIX: Final = {
    "flex": rb"(?:-P ?|--prefix=)(\w+_\w*)",
    "bison": rb"(?:-p ?|--name-prefix=)(\w+_\w*)",
}
_KEYWORD: Final = re.compile(rb'^(?:<[\w,*]+>)?(?:"([^"\\\n]+)"|([\w-]+)[ \t])', re.MULTILINE)
_MOST_GRAMMARS: Final = 8


def grammars_in(root: str) -> list[str]:
    """Those that have no source of their name beside them, and are no program."""
    listed = list(walk(Path(root)))
    stems = {(os.path.dirname(it.path), _stem(it.path)) for it in listed if is_source(it.name)}
    return [
        it.path
        for it in listed
        if Path(it.name).suffix in _TOOLS and not is_beside(it.name)
        if (os.path.dirname(it.path), _stem(it.path)) not in stems
        if b"\n%%" in (text := read_bytes(it.path)) and not PROGRAM.search(text)
    ][:_MOST_GRAMMARS]


def keywords_of(grammars: Iterable[str]) -> list[bytes]:
    """A scanner looks them up in tables, so no comparison shows them."""
    rules = (
        read_bytes(it).partition(b"\n%%")[2] for it in grammars if _TOOLS[Path(it).suffix] == "flex"
    )
    return [b"".join(it) for text in rules for it in _KEYWORD.findall(text)]


def missing_tools(grammars: list[str]) -> list[str]:
    return sorted({it for path in grammars if not shutil.which(it := _TOOLS[Path(path).suffix])})


def source_for(grammar: str, out_dir: Path) -> Path:
    suffix = ".c" if len(Path(grammar).suffix) == 2 else ".cpp"
    return out_dir / GENERATED / f"{_stem(grammar)}-{stable_id(grammar)[:8]}{suffix}"


def generate(
    grammars: list[str], texts: Mapping[str, bytes], out_dir: Path, is_isolated: bool
) -> list[str]:
    """Gives the folder of the headers, if there are any. A grammar can run commands through M4."""
    users = (*texts.values(), *map(read_bytes, grammars))
    included = {os.path.basename(name) for text in users for name in included_names(text)}
    absent, made = included - set(map(os.path.basename, texts)), dict[Path, bytes]()
    for grammar in (it for it in grammars if not missing_tools([it])):
        tool, stem = _TOOLS[Path(grammar).suffix], _stem(grammar)
        names = [it for it in sorted(absent) if _stem(it) in (stem, "y" * (tool == "bison"))]
        source = source_for(grammar, out_dir)
        header = (names or [f"{source.stem}.h"])[0]  # a name that hides none of the project's
        with tempfile.TemporaryDirectory() as name:
            option = f"--defines={header}" if tool == "bison" else f"--header-file={header}"
            command = [tool, option, *_prefix(grammar, tool), "-o", source.name, grammar]
            if not Sandbox(Path(name).resolve(), is_isolated).run(command, BUILD_SECONDS).status:
                files = [it for it in Path(name).iterdir() if it.is_file() and not it.is_symlink()]
                made |= {source.with_name(it.name): it.read_bytes() for it in files}
    folders = [str(make_folder(out_dir / GENERATED))] if made else []
    replace_files(made)
    return folders


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _prefix(grammar: str, tool: str) -> list[str]:
    """The build may choose the names that the rest of the code calls."""
    text = b"".join(read_bytes(str(Path(grammar).with_name(it))) for it in _BUILD_FILES)
    lines = re.findall(rb"(?im)^.*(?:lex|lflags|bison|yacc|yflags).*", text)
    found = re.search(_PREFIX[tool], b"\n".join(lines))
    return [f"-{'P' if tool == 'flex' else 'p'}{found[1].decode()}"] if found else []
