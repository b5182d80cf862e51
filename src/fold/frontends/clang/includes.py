"""What a unit reads, and where it looks for it."""

import itertools
import os
import re
from typing import Final

from fold.frontends.clang.library import InclusionVisitor, api, contents_of, text_of
from fold.ir.program import Inputs
from fold.model.finding import CompileUnit
from fold.model.ids import digest

PROJECT_FOLDER_FLAGS: Final = ("-I", "-iquote")
_FOLDER_FLAGS: Final = (*PROJECT_FOLDER_FLAGS, "-isystem", "-idirafter", "-cxx-isystem", "-F")
_USUAL_FOLDERS: Final = ("/usr/local/include", "/usr/include")
_SOUGHT: Final = re.compile(rb"""(?:include|import)(?:_next)?[\s(]*[<"]([^<>"\n]+)[>"]""")
_EMBEDDING: Final = re.compile(rb"#[ \t]*embed\b|__has_embed")
_PROBES_BY_MACRO: Final = re.compile(rb"(?<!define )__has_include(?:_next)?\s*\(\s*\w")
_UNKNOWN: Final = "\0"  # among the names of a file that looks for others which Clang does not list
FOLDER_VARIABLES: Final = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")

_VISITOR: Final = InclusionVisitor(lambda file, _stack, _depth, found: found.append(file))
_sought: dict[bytes, list[str]] = {}  # by the digest of a file

Files = dict[str, tuple[bytes, list[str]]]  # per path, its digest and the names that it includes


def search_folders(source: CompileUnit, flags: tuple[str, ...] = _FOLDER_FLAGS) -> list[str]:
    found = []
    for flag, following in itertools.pairwise((*source.arguments, "")):
        prefix = next((prefix for prefix in flags if flag.startswith(prefix)), None)
        if prefix is not None:
            found.append(absolute(source, flag[len(prefix) :] or following))
    return found


def absolute(source: CompileUnit, path: str) -> str:
    """`..` stays, since it may follow a link."""
    joined = os.path.join(source.directory, path)
    return joined if ".." in joined else os.path.normpath(joined)


def included_files(parsed: int) -> list[int]:
    found: list[int] = []
    api.getInclusions(parsed, _VISITOR, found)
    return list(dict.fromkeys(found))


def project_includes(parsed: int, source: CompileUnit) -> list[str]:
    """The paths of all that it reads, but for the system's headers."""
    paths = (absolute(source, text_of(api.getFileName(it))) for it in included_files(parsed))
    return [os.path.normpath(path) for path in paths if not path.startswith(_USUAL_FOLDERS)]


def files_of(parsed: int, source: CompileUnit, known: Files) -> Files:
    files = dict(known)
    for file in included_files(parsed):
        path = absolute(source, text_of(api.getFileName(file)))
        if path not in files:
            contents = contents_of(parsed, file)
            name = digest(contents)
            if name not in _sought:
                _sought[name] = list(map(os.fsdecode, _SOUGHT.findall(contents)))
                if b"embed" in contents and _EMBEDDING.search(contents):
                    _sought[name].append(_UNKNOWN)
                if not path.startswith(_USUAL_FOLDERS) and _PROBES_BY_MACRO.search(contents):
                    _sought[name].append(_UNKNOWN)
            files[path] = name, _sought[name]
    return files


def inputs_of(
    parsed: int, source: CompileUnit, precompiled: Files, missing: list[str]
) -> Inputs | None:
    """The look-ups include those that failed, and those of `__has_include`. None if not known."""
    files = files_of(parsed, source, precompiled)
    names = {name for _, sought in files.values() for name in sought}.union(missing)
    if _UNKNOWN in names:
        return None
    # A header that a macro or a flag names may have been asked for by any end of its path.
    spelt = {os.path.basename(name) for name in (*names, source.path)}
    for parts in [path.split(os.sep) for path in files if os.path.basename(path) not in spelt]:
        names.update("/".join(parts[start:]) for start in range(1, len(parts)))
    own = search_folders(source)
    for listed in filter(None, map(os.environ.get, FOLDER_VARIABLES)):
        own += [absolute(source, folder) for folder in listed.split(os.pathsep)]
    beside = {os.path.dirname(path) for path in files if not path.startswith(_USUAL_FOLDERS[1])}
    roots = {path.removesuffix("/sys/cdefs.h") for path in files if path.endswith("/sys/cdefs.h")}
    folders = sorted({*own, *beside, *roots, *_USUAL_FOLDERS, source.directory})
    return Inputs({path: name for path, (name, _) in files.items()}, folders, sorted(names))
