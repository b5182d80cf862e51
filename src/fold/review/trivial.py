"""Changes that leave a file's meaning alone: comments, layout, and what describes a package."""

import json
import posixpath
import re
import tomllib
from typing import Final

from fold.frontends.web.parsing import essence
from fold.review.change import FileChange
from fold.review.kinds import WEB
from fold.review.tokens import tokens_of

_DESCRIPTIVE: Final = re.compile(
    r"_*(?:version|(?:long_)?description|keywords|authors?|author_email|maintainers?|contributors"
    r"|licen[sc]e(?:[-_]files?)?|homepage|repository|bugs|funding|urls?|project_urls|readme"
    r"|classifiers|categories|documentation|copyright)_*",
    re.IGNORECASE,
)
_MANIFESTS: Final = frozenset({"package.json", "composer.json", "pyproject.toml", "Cargo.toml"})
_PACKAGE_TABLES: Final = frozenset({"project", "package", "tool", "poetry", "workspace"})
_DESCRIBING_LINE: Final = re.compile(r"\s*(\w+)\s*=\s*(.*)")
_COMMENTS: Final = {
    r"\.(?:[jt]s|go|java|kts?|scala|cs|swift|dart|php|proto|prisma|jsonc?|gradle|zig|mm?|cu)$": (
        r"//[^\n]*|/\*.*?\*/"
    ),
    r"\.sql$": r"--[^\n]*|/\*.*?\*/",
    r"\.(?:lua|hs)$": r"--\[\[.*?\]\]|--[^\n]*",
    r"\.(?:html?|xml|vue|svelte|astro|ejs|hbs|pug)$": r"<!--.*?-->",
    r"\.(?:s|y|l|inc|def|[ch](?:pp)?\.(?:in|cmake))$": r"/\*.*?\*/",  # `#` starts a directive
    r"\.(?:ini|cfg)$": r"(?<![^\n])[ \t]*[;#][^\n]*",
    "": r"(?<!\S)#(?!!)[^\n]*",
}
# Comments that a compiler, an interpreter or a database obeys.
_DIRECTIVE: Final = re.compile(
    r"//(?:go:|line |export |\s*\+build|>\s*using|\s*swift-tools-version|/\s*<reference)|/\*[!+]"
    r"|#\s*(?:(?:syntax|escape)\s*=|frozen_string_literal|cython:|distutils:|(?:-\*-\s*)?(?:en)?coding"
    r"|cloud-config|[Rr]equires\s+-|SBATCH)|--\s*(?:\+(?:goose|migrate)|migrate:)|<!--(?:#|\[if)"
)
_INDENTED: Final = re.compile(r"\.(?:pyx|pug|hs|fs)$")
_SHELL: Final = re.compile(r"\.(?:sh|bash|zsh|ps1|bat)$|(?:^|/)[^./]+$")
_STRING: Final = r"\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'"


def without_comments(path: str, lines: list[str]) -> str:
    """Lines stay where they are."""
    comment = next(it for name, it in _COMMENTS.items() if re.search(name, path.lower()))
    pattern = re.compile(f"({_STRING})|{comment}", re.DOTALL)
    text = "\n".join(lines)
    if path.endswith(".go") and 'import "C"' in text:
        return text  # the comment above that line is compiled as C

    def kept(found: re.Match[str]) -> str:
        return found[0] if found[1] or _DIRECTIVE.match(found[0]) else "\n" * found[0].count("\n")

    return pattern.sub(kept, text)


def is_only_layout(change: FileChange) -> bool:
    """Or comments."""
    versions = change.old_lines, change.lines
    if change.language in WEB:
        return essence(change.path, change.old_data) == essence(change.path, change.data)
    if change.language:
        old, new = (
            tokens_of("\n".join([*it, ""]), change.language == "rust")[0] for it in versions
        )
        return old == new
    before, after = (document_of(change.path, it) for it in versions)
    if before is not None and after is not None:
        return before == after
    texts = [without_comments(change.path, it) for it in versions]
    if change.kind in ("config", "contract") or _INDENTED.search(change.path):
        # Indentation and line ends have a meaning.
        old, new = ([line.rstrip() for line in it.split("\n") if line.strip()] for it in texts)
    elif _SHELL.search(change.path):  # a space parts two arguments, and a line end two commands
        words = re.compile(rf"(?:{_STRING}|\S)+")
        old, new = (
            [" ".join(words.findall(line)) for line in it.split("\n") if line.strip()]
            for it in texts
        )
    else:
        old, new = (re.findall(rf"{_STRING}|\w+|\S", it) for it in texts)
    return old == new


def document_of(path: str, lines: list[str]) -> object:
    try:
        if path.endswith(".toml"):
            return tomllib.loads("\n".join(lines))
        return json.loads("\n".join(lines)) if path.endswith(".json") else None
    except (ValueError, RecursionError):
        return None  # it is compared as text


def is_only_metadata(change: FileChange) -> bool:
    name = posixpath.basename(change.path)
    if name in _MANIFESTS:
        old, new = (document_of(name, it) for it in (change.old_lines, change.lines))
        return old is not None and _functional(old) == _functional(new)
    lines = [line for line in (*change.added.values(), *change.removed.values()) if line.strip()]
    matches = [_DESCRIBING_LINE.fullmatch(line) for line in lines]
    return bool(lines) and all(
        found
        and _DESCRIPTIVE.fullmatch(found[1])
        and (
            name == "setup.cfg"
            or re.fullmatch(rf"(?:{_STRING}|\[(?:\s*(?:{_STRING}),?)*\]),?\s*", found[2])
        )
        and (name.startswith("setup.") or found[1].startswith("__"))
        for found in matches
    )


def _functional(document: object) -> object:
    if not isinstance(document, dict):
        return document
    return {
        key: _functional(value) if key in _PACKAGE_TABLES else value
        for key, value in document.items()
        if not _DESCRIPTIVE.fullmatch(key)
    }
