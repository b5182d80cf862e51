"""What a file is for, by its path. Its name counts before its folder."""

import posixpath
import re
from typing import Final

from fold.frontends.web.parsing import SUFFIXES
from fold.model.paths import C_FAMILY_SUFFIXES, is_test

CODE: Final = frozenset({"source", "test", "schema"})
WEB: Final = frozenset({"python", "javascript"})

_OTHER_CODE: Final = re.compile(
    r"\.(?:go|java|kts?|scala|cs|fs|rb|php|swift|mm?|lua|p[lm]|sh|bash|zsh|ps1|bat|vue|svelte|astro"
    r"|dart|exs?|erl|hs|ml|zig|r|jl|s|asm|cu|y|l|pyx|pyi|sql|html?|jinja2?|j2|ejs|hbs|pug|inc|def)$"
)
# In order; each is searched for in the path, in lower case.
_KINDS: Final = {
    "lock": r"(?:^|/)(?:[^/]*\.lockb?|[^/]*-lock\.(?:json|ya?ml)|npm-shrinkwrap\.json|go\.sum)$",
    "asset": r"\.(?:png|jpe?g|gif|svg|ico|icns|webp|avif|bmp|tiff?|psd|woff2?|ttf|otf|eot|mp[34]"
    r"|webm|ogg"
    r"|wav|mov|s?css|sass|less)$",
    "docs": r"\.(?:mdx?|markdown|rst|adoc|asciidoc|pdf|tex|texi|rtf|docx?|odt|(?<!so\.)[1-9]|dox"
    r"|pod|org"
    r"|pot?|mo)$"
    r"|(?:^|/)(?:readme|changelog|changes|history|news|licen[sc]e|copying|copyright|notice|authors"
    r"|contributors|thanks|todo|faq|install|doxyfile)(?:[-_][\w-]*)?(?:\.txt|\.html)?$"
    r"|(?:^|/)(?:locales?|lang|i18n|intl"
    r"|translations?)/.*\.(?:json|ya?ml)$",
    "metadata": r"(?:^|/)(?:\.(?:git(?:ignore|keep|attributes|-blame-ignore-revs)|editorconfig"
    r"|mailmap"
    r"|prettier\w*(?:\.\w+)?|clang-format|(?:docker|npm|eslint)ignore)|citation\.cff|funding\.yml"
    r"|version(?:\.txt)?|py\.typed)$|(?:^|/)\.(?:vscode/(?!tasks|launch)|idea/)|/issue_template/",
    "config": r"(?:^|/)(?:cmakelists\.txt|meson_options\.txt|(?:requirements"
    r"|constraints)[^/]*\.(?:txt|in)"
    r"|requirements/[^/]*\.txt|robots\.txt|setup\.py|\.vscode/(?:tasks|launch)\.json)$"
    r"|(?:^|/)docs?/(?:[^/]+/)?conf\.py$",
}
_PATTERNS: Final = {kind: re.compile(pattern) for kind, pattern in _KINDS.items()}
_TEMPLATE: Final = re.compile(r"(?:^|/)(?:templates|views)/.*\.html$")  # even `history.html`
_DOCS_FOLDER: Final = re.compile(r"(?:^|/)(?:docs?|manual|man|documentation)/")
_SCHEMA: Final = re.compile(
    r"(?:^|/)(?:migrations?|migrate|alembic)/(?:.*/)?(?!__init__|env\.)[^/]*\.(?:sql|py|[jt]s|rb)$"
    r"|\.prisma$|(?:^|/)[^/]*(?:schema|structure|migration)[^/]*\.(?:sql|rb)$|(?:^"
    r"|/)v\d+__\w+\.sql$"
)
_CONTRACT: Final = re.compile(
    r"\.(?:proto|graphqls?|gql|thrift)$|(?:openapi|swagger)[^/]*\.(?:json|ya?ml)$"
)
_CONFIG: Final = re.compile(
    r"\.(?:ya?ml|toml|ini|cfg|conf|properties|env|tf|tfvars|hcl|cmake|mk|ac|am|in|gradle|bazel|bzl"
    r"|nix|service|build|plist|vcxproj|sln)$|(?:^|/)(?:\.[^/]+|(?:gnu)?makefile[^/]*"
    r"|dockerfile[^/]*|procfile"
    r"|jenkinsfile|gemfile|go\.mod|pom\.xml|configure|codeowners|[^/]*\.config\.[mc]?[jt]s"
    r"|settings(?:/\w+)?\.py|[^/]*(?:config|settings|package|manifest|vercel)[^/]*\.json)$"
    r"|(?:^|/)config/[^/]*\.json$"
)


def language_of(path: str) -> str:
    """Empty unless Fold analyses it."""
    suffix = posixpath.splitext(path)[1]
    if suffix in SUFFIXES:
        return "python" if suffix.startswith(".py") else "javascript"
    return "rust" if suffix == ".rs" else "c" if suffix in C_FAMILY_SUFFIXES else ""


def kind_of(path: str) -> str:
    lowered, language = path.lower(), language_of(path)
    for kind, pattern in _PATTERNS.items():
        if pattern.search(lowered) and not (kind == "docs" and _TEMPLATE.search(lowered)):
            return kind
    if is_test(path):
        return "test"
    if _CONTRACT.search(lowered):
        return "contract"
    if not language and (lowered.endswith(".txt") or _DOCS_FOLDER.search(lowered)):
        return "docs"
    if _SCHEMA.search(lowered):
        return "schema"
    if _CONFIG.search(lowered):
        return "config"
    has_suffix = "." in posixpath.basename(path)
    return "source" if language or not has_suffix or _OTHER_CODE.search(lowered) else "data"


def is_list(path: str, lines: list[str]) -> bool:
    """A text file whose lines are entries for a program to read, and not sentences."""
    is_named = _PATTERNS["docs"].search(path.lower()) or _DOCS_FOLDER.search(path.lower())
    entries = [line.split() for line in lines if line.strip() and not line.startswith("#")]
    is_short = all(len(it) <= 3 and not it[-1].endswith((".", "!", "?")) for it in entries)
    return path.lower().endswith(".txt") and not is_named and bool(entries) and is_short


def is_named_as_docs(path: str) -> bool:
    """By a bare name alone, which a script may have too."""
    is_bare = "." not in posixpath.basename(path)
    return is_bare and kind_of(path) == "docs" and not _DOCS_FOLDER.search(path.lower())
