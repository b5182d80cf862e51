"""Which file of the project an import names."""

import json
import posixpath
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Final, final

from fold.model.text import decode_text

_SCRIPT_SUFFIXES: Final = (".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs")
_COMPILED_SUFFIX: Final = re.compile(r"\.[mc]?jsx?$")
_JSON_EXTRAS: Final = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)
_INDEXES: Final = ("index", "__init__")


def short_name(name: str, is_python: bool) -> str:
    """Equal for an import and the path of the file that it names, whatever the search path is."""
    if is_python and "/" not in name and not name.endswith(".py"):
        return name.rpartition(".")[2]
    folder, stem = posixpath.split(name.rstrip("/"))
    stem = stem.partition(".")[0]
    return (posixpath.basename(folder) if stem in _INDEXES else stem).lstrip("@~#$.")


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield path


@final
class Resolver:
    """Paths are relative to the project. `exists` is asked about a folder with a final `/`."""

    def __init__(self, exists: Callable[[str], bool], read: Callable[[str], bytes]) -> None:
        self._exists = exists
        self._read = read
        self._settings: dict[str, tuple[str, dict[str, list[str]]]] = {}

    def python_stem(self, importer: str, name: str) -> str | None:
        """The path of the module or package, without a suffix."""
        relative = name.lstrip(".")
        parts = relative.split(".") if relative else []
        folders = list(_folders_above(importer))
        if name != relative:
            roots = folders[len(name) - len(relative) - 1 :][:1]
        elif not parts or parts[0] in sys.stdlib_module_names:
            return None
        else:
            outside = [it for it in folders if not self._exists(posixpath.join(it, "__init__.py"))]
            roots = list(dict.fromkeys([*outside, "", "src"]))
        stems = (posixpath.join(root, *parts) for root in roots)
        return next(
            (it for it in stems if f"{it}.py" != importer and self.is_python_module(it)), None
        )

    def is_python_module(self, stem: str) -> bool:
        return not stem or self._exists(f"{stem}.py") or self._exists(f"{stem}/")

    def python_file(self, stem: str) -> str | None:
        return next(filter(self._exists, (posixpath.join(stem, "__init__.py"), f"{stem}.py")), None)

    def files(self, importer: str, names: Iterable[str]) -> Iterator[str]:
        """Those of the project that these imports run: in Python, the packages above too."""
        for name in names:
            if not importer.endswith(".py"):
                yield from filter(None, [self.script(importer, name)])
                continue
            ends = [dot.start() for dot in re.finditer(r"(?<=\w)\.|$", name)]
            stems = filter(None, (self.python_stem(importer, name[:end]) for end in ends))
            yield from filter(None, map(self.python_file, stems))

    def script(self, importer: str, name: str) -> str | None:
        if name.startswith("."):
            return self._script_at(posixpath.join(posixpath.dirname(importer), name))
        base, aliases = self._aliases(importer)
        stems = []
        for pattern, targets in aliases.items():
            start = pattern.removesuffix("*")
            if name == pattern or (start != pattern and name.startswith(start)):
                stems += [target.replace("*", name[len(start) :]) for target in targets]
        if name.startswith(("@/", "~/")):
            stems += [f"src/{name[2:]}", name[2:]]
        elif "/" in name and not name.startswith("@"):
            stems.append(name)
        found = (self._script_at(posixpath.join(base, stem)) for stem in stems)
        return next(filter(None, found), None)

    def template(self, renderer: str, name: str, suffixes: tuple[str, ...]) -> str | None:
        """In the nearest folder of templates, or in that of the Django app that starts its name."""
        names = [name] if name.endswith(suffixes) else [name + it for it in suffixes[:3]]
        places = (
            "templates",
            "views",
            f"{name.partition('/')[0]}/templates",
            "app/views",
            "src/views",
        )
        folders = list(_folders_above(renderer))
        roots = [posixpath.join(folder, it) for folder in folders for it in places]
        roots = [
            *folders[: renderer.endswith(suffixes)],
            *(it for it in roots if self._exists(f"{it}/")),
        ]
        paths = (posixpath.normpath(posixpath.join(root, it)) for root in roots for it in names)
        return next(
            (it for it in paths if not it.startswith(("/", "..")) and self._exists(it)), None
        )

    def _script_at(self, given: str) -> str | None:
        given = posixpath.normpath(given)
        stem = _COMPILED_SUFFIX.sub("", given)
        paths = [given] if given.endswith(_SCRIPT_SUFFIXES) else []
        paths += [stem + suffix for suffix in _SCRIPT_SUFFIXES]
        paths += [f"{stem}/index{suffix}".removeprefix("./") for suffix in _SCRIPT_SUFFIXES]
        return next(filter(self._exists, paths), None)

    def _aliases(self, importer: str) -> tuple[str, dict[str, list[str]]]:
        for folder in _folders_above(importer):
            for name in ("tsconfig.json", "jsconfig.json"):
                path = posixpath.join(folder, name)
                if self._exists(path):
                    if path not in self._settings:
                        base, aliases = _path_settings(decode_text(self._read(path)))
                        self._settings[path] = posixpath.join(folder, base), aliases
                    return self._settings[path]
        return "", {}


def _path_settings(text: str) -> tuple[str, dict[str, list[str]]]:
    try:
        for _ in range(2):  # a comment may stand between a last comma and its bracket
            text = _JSON_EXTRAS.sub(lambda it: it[1] or "", text)
        options = json.loads(text)["compilerOptions"]
        aliases = {key: list(map(str, it)) for key, it in options.get("paths", {}).items()}
        return str(options.get("baseUrl", "")), aliases
    except (ValueError, LookupError, TypeError, AttributeError):
        return "", {}  # imports that it would have resolved count as calls that are not followed
