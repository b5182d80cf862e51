"""Adds what a library needs to be built whole: its headers as units, and those a build makes."""

import os
import re
from pathlib import Path
from typing import Final

from msgspec.structs import replace

from fold.hunt.grammars import generate, grammars_in, missing_tools
from fold.hunt.library import PROGRAM, included_names, is_beside, name_below
from fold.hunt.settings import Settings
from fold.hunt.templates import write_missing_headers
from fold.model.paths import is_header, is_source
from fold.pipeline.inputs.builds.reading import BuildFiles
from fold.pipeline.inputs.database import find_database
from fold.pipeline.inputs.flags import macros_of
from fold.pipeline.inputs.tree import Tree, flag_for
from fold.pipeline.inputs.walk import project_root, walk
from fold.system.sources import read_bytes

_SWITCH: Final = re.compile(
    rb"^[ \t]*#[ \t]*if(?:def[ \t]+|[ \t]+defined[ \t(]*)(\w+_IMPL(?:EMENTATION)?)\b", re.M
)
_SWITCHED_ON: Final = re.compile(rb"#[ \t]*define[ \t]+\w+_IMPL(?:EMENTATION)?\b")
_MAIN_SWITCHED_ON: Final = re.compile(rb"#[ \t]*define[ \t]+\w+_MAIN\b")
_MOST_HEADERS: Final = 16


def completed(settings: Settings) -> Settings:
    """A compilation database is taken to be complete."""
    options, out_dir = settings.options, settings.folder
    given = [os.path.abspath(it) for it in options.paths or ["."]]
    folders = [it if os.path.isdir(it) else os.path.dirname(it) for it in given]
    root = project_root(Path(os.path.commonpath(folders)))
    if options.compile_db or not all(map(os.path.exists, given)) or find_database(root):
        return settings
    listed = [it.path for home in given if os.path.isdir(home) for it in walk(Path(home))]
    texts = {
        path: read_bytes(path)
        for path in [*given, *listed]
        if (is_source(path) or is_header(path)) and not Path(path).is_relative_to(out_dir)
        if not is_beside(name_below(path, given))
    }
    if not texts:
        return settings
    own = _without_frameworks(texts)
    tree, sources = Tree(root), _library_sources(own)
    headers, macros = _code_in_headers(own, sources)
    flags = [f"-D{it}" for it in macros if not any(it in flag for flag in options.compiler_flags)]
    flags += options.compiler_flags
    builds = BuildFiles(tree, replace(options, compiler_flags=[]))
    configured = builds.header_folders(first := next(iter(sources or texts)))
    if macros_of(flags):  # for a scan, they replace what the build files say; a link needs both
        searched = [word for it in configured for word in (flag_for(it), it)]
        flags = [*builds.macros(first), *flags, *searched]
    grammars = grammars_in(str(root))
    if missing := missing_tools(grammars):
        settings.say(
            f"warning: the project's grammars are left out; install {' and '.join(missing)}"
        )
    folders = generate(grammars, texts, out_dir, settings.is_isolated)
    for made in dict.fromkeys([*folders, *write_missing_headers(tree, texts, out_dir, configured)]):
        flags += "-I", made  # as a system folder, it would hide the library's own types
    paths = [*(options.paths or ["."]), *(it for it in headers if it not in given)]
    options = replace(options, paths=paths if headers else options.paths, compiler_flags=flags)
    return settings._replace(options=options, grammars=grammars)


def _without_frameworks(texts: dict[str, bytes]) -> dict[str, bytes]:
    """A source that only asks a header for `main` runs tests, and the header is their framework."""
    runners = [
        path
        for path, text in texts.items()
        if is_source(path) and b"{" not in text and _MAIN_SWITCHED_ON.search(text)
    ]
    frameworks = {os.path.basename(name) for it in runners for name in included_names(texts[it])}
    return {
        path: text
        for path, text in texts.items()
        if path not in runners and os.path.basename(path) not in frameworks
    }


def _library_sources(texts: dict[str, bytes]) -> list[str]:
    """The largest first."""
    found = [it for it, text in texts.items() if is_source(it) and not PROGRAM.search(text)]
    return sorted(found, key=lambda it: -len(texts[it]))


def _code_in_headers(texts: dict[str, bytes], sources: list[str]) -> tuple[list[str], list[str]]:
    """The headers that are the library, and the macros that switch their code on."""
    largest = len(texts[sources[0]]) if sources else 0
    switches = {
        path: found[1]
        for path, text in texts.items()
        if is_header(path) and len(text) > largest and (found := _SWITCH.search(text))
        if not any(_SWITCHED_ON.search(texts[it]) for it in sources)
    }
    if switches or sources:
        return list(switches), sorted(set(map(os.fsdecode, switches.values())))
    headers = list(filter(is_header, texts))
    inner = {os.path.basename(name) for it in headers for name in included_names(texts[it])}
    return [it for it in headers if os.path.basename(it) not in inner][:_MOST_HEADERS], []
