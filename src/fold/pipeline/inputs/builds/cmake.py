"""Follows a project's CMake files as a default configuration for this machine would.

Nothing is run, and no package is found, so optional dependencies are off. A command that is not
known here does nothing.
"""

import contextlib
import glob
import os
import platform
import re
import sys
from collections import ChainMap, defaultdict
from collections.abc import Iterator
from typing import Final, final

from fold.model.paths import is_header, is_source
from fold.model.text import words as word_set
from fold.pipeline.inputs.builds import cmake_checks
from fold.pipeline.inputs.builds.build import Build, as_flags, text_below
from fold.pipeline.inputs.builds.cmake_language import (
    Command,
    Condition,
    Word,
    expanded,
    parse,
    pattern_of,
)

_BUILD_FOLDER: Final = "/<build>"
_SYSTEM: Final = {"linux": "Linux", "darwin": "Darwin", "win32": "Windows"}.get(sys.platform, "")
_PLATFORM: Final = {
    **dict.fromkeys(word_set("MSVC MINGW MSYS CYGWIN WINCE ANDROID IOS EMSCRIPTEN QNX HAIKU"), ""),
    "CMAKE_SYSTEM_NAME": _SYSTEM or platform.system(),
    "WIN32": "1" * (_SYSTEM == "Windows"),
    "UNIX": "1" * (_SYSTEM != "Windows"),
    "APPLE": "1" * (_SYSTEM == "Darwin"),
    "LINUX": "1" * (_SYSTEM == "Linux"),
}
_DEFAULTS: Final = {
    **dict.fromkeys(("CMAKE_C_COMPILER_ID", "CMAKE_CXX_COMPILER_ID"), "Clang"),
    **dict.fromkeys(("CMAKE_BINARY_DIR", "CMAKE_CURRENT_BINARY_DIR"), _BUILD_FOLDER),
    **dict.fromkeys(("Threads_FOUND", "THREADS_FOUND", "PROJECT_IS_TOP_LEVEL"), "1"),
    "CMAKE_USE_PTHREADS_INIT": _PLATFORM["UNIX"],
    "CMAKE_SYSTEM_PROCESSOR": platform.machine(),
    "CMAKE_SIZEOF_VOID_P": "8" if sys.maxsize >> 32 else "4",
    "CMAKE_VERSION": "3.31.0",
}
_LISTING: Final = word_set("set list add_library add_executable target_sources")
_SCOPES: Final = word_set("PRIVATE PUBLIC INTERFACE")
_MOST_STEPS: Final = 200_000
_STEPS_PER_FILE: Final = 50
_DEEPEST: Final = 60


class _Return(Exception):
    pass


@final
class _Target:
    def __init__(self) -> None:
        self.sources: list[str] = []
        self.own: list[str] = []  # definitions
        self.exported: list[str] = []
        self.links: list[str] = []
        self.of_folder: list[str] = []


def read_cmake(root: str) -> Build:
    return _Reader(root).read()


@final
class _Reader:
    def __init__(self, root: str) -> None:
        self._root = root
        self._cache = {**_PLATFORM, **_DEFAULTS, "CMAKE_SOURCE_DIR": root}
        self._variables: ChainMap[str, str] = ChainMap({}, self._cache)
        self._routines: dict[str, tuple[Command, list[str]]] = {}
        self._targets: dict[str, _Target] = defaultdict(_Target)
        self._definitions: list[str] = []  # of the present folder
        self._listed: set[str] = set()  # in code that some options would run on this machine
        self._build = Build()
        self._steps = self._depth = 0

    def read(self) -> Build:
        self._folder(self._root)
        build, targets = self._build, list(self._targets.values())
        for target in reversed(targets):
            build.macros_by_source |= dict.fromkeys(target.sources, self._macros_of(target))
        largest = max(targets, key=lambda it: len(it.sources), default=None)
        build.macros = self._macros_of(largest) if largest else as_flags(self._definitions)
        build.elsewhere -= self._listed.union(build.macros_by_source)
        return build

    def _macros_of(self, target: _Target) -> list[str]:
        names = list(target.links)
        used = []
        for name in names:
            if (other := self._targets.get(name)) is not None:
                used += other.exported
                names += [it for it in dict.fromkeys(other.links) if it not in names]
        return as_flags([*target.of_folder, *target.own, *used])

    def _value(self, name: str) -> str:
        return self._variables.get(name, "")

    def _path(self, name: str) -> str:
        return os.path.normpath(os.path.join(self._value("CMAKE_CURRENT_SOURCE_DIR"), name))

    def _words(self, command: Command) -> list[str]:
        return [word.text for word in expanded(command.words, self._value)]

    @contextlib.contextmanager
    def _scope(self) -> Iterator[None]:
        outer, self._variables = self._variables, self._variables.new_child()
        yield
        self._variables = outer

    def _folder(self, path: str) -> None:
        output = os.path.normpath(os.path.join(_BUILD_FOLDER, os.path.relpath(path, self._root)))
        outer, self._definitions = self._definitions, list(self._definitions)
        with self._scope():
            self._variables.update(CMAKE_CURRENT_SOURCE_DIR=path, CMAKE_CURRENT_BINARY_DIR=output)
            self._file(os.path.join(path, "CMakeLists.txt"))
        self._definitions = self._definitions if path == self._root else outer

    def _file(self, path: str) -> None:
        outer = self._value("CMAKE_CURRENT_LIST_DIR")
        self._variables["CMAKE_CURRENT_LIST_DIR"] = os.path.dirname(path)
        text = text_below(self._root, path)
        self._steps += _STEPS_PER_FILE + len(text) // 100
        with contextlib.suppress(_Return):
            self._run(parse(text))
        self._variables["CMAKE_CURRENT_LIST_DIR"] = outer

    def _run(self, commands: list[Command]) -> None:
        self._depth += 1
        try:
            for command in commands if self._depth < _DEEPEST else ():
                self._steps += 1
                if self._steps > _MOST_STEPS:
                    return
                self._command(command)
        finally:
            self._depth -= 1

    def _command(self, command: Command) -> None:
        name, words = command.name, self._words(command)
        self._listed.update(self._sources_in(command))
        if name == "if":
            self._choose(command.body)
        elif name == "return":
            raise _Return
        elif not words and name not in self._routines:
            return
        elif name in ("function", "macro"):
            self._routines[words[0].lower()] = command, words[1:]
        elif name == "foreach":
            for item in self._items(words[1:]):
                self._variables[words[0]] = item
                self._run(command.body)
        elif found := cmake_checks.answers(name, words, self._value, self._root):
            self._cache.update(found)
        elif name in self._routines:
            self._call(*self._routines[name], words)
        elif name.startswith(("add_", "target_")):
            self._describe(name, words[0], words[1:])
        elif handler := getattr(self, f"_on_{name}", None):
            with contextlib.suppress(IndexError, ValueError):  # CMake would refuse its arguments
                handler(words[0], words[1:])

    def _items(self, words: list[str]) -> list[str]:
        if words[:2] == ["IN", "LISTS"]:
            return [it for name in words[2:] for it in self._value(name).split(";") if it]
        return words[2:] if words[:1] == ["IN"] else [] if words[:1] == ["RANGE"] else words

    def _call(self, routine: Command, parameters: list[str], words: list[str]) -> None:
        given = dict(zip(parameters, words, strict=False))
        given |= {f"ARGV{number}": word for number, word in enumerate(words)}
        given |= {"ARGN": ";".join(words[len(parameters) :]), "ARGV": ";".join(words)}
        if routine.name == "macro":
            self._run(_with_arguments(routine.body, given))
            return
        with self._scope(), contextlib.suppress(_Return):
            self._variables.update(given)
            self._run(routine.body)

    def _choose(self, branches: list[Command]) -> None:
        """A branch that the platform alone rules out lists the files of other platforms."""
        chosen: Command | None = None
        is_settled = False
        for branch in branches:
            by_platform = branch.name == "else" or _decided_by_platform(branch.words)
            if chosen is None and (branch.name == "else" or self._holds(branch.words)):
                chosen = branch
            elif is_settled or by_platform is False:
                self._build.elsewhere.update(self._sources_below(branch))
            else:
                self._listed.update(self._sources_below(branch))
            is_settled |= by_platform is True
        self._run(chosen.body if chosen else [])

    def _holds(self, words: list[Word]) -> bool:
        def test(kind: str, name: str) -> bool:
            if kind in ("EXISTS", "IS_DIRECTORY"):
                return name.startswith(self._root) and os.path.exists(name)
            if kind == "TARGET":
                return name in self._targets
            return kind == "DEFINED" and name in self._variables

        condition = Condition(expanded(words, self._value), self._variables.get, test)
        holds = bool(condition.holds())
        self._note_groups(condition.groups)
        return holds

    def _note_groups(self, groups: tuple[str, ...]) -> None:
        self._variables.update({f"CMAKE_MATCH_{n}": text for n, text in enumerate(groups)})

    def _sources_in(self, command: Command) -> list[str]:
        if command.name != "add_subdirectory" and command.name not in _LISTING:
            return []
        words = self._words(command)
        if command.name == "add_subdirectory":
            return list(map(self._path, words[:1]))
        is_removal = words[:1] == ["REMOVE_ITEM"]
        return [self._path(it) for it in words if is_source(it) and not is_removal]

    def _sources_below(self, block: Command) -> Iterator[str]:
        for command in block.body:
            self._steps += 1
            yield from self._sources_in(command)
            yield from self._sources_below(command)

    def _describe(self, command: str, first: str, rest: list[str]) -> None:
        if command == "add_subdirectory":
            self._folder(self._path(first))
        elif command in ("add_definitions", "add_compile_options"):
            self._definitions += _definitions_among([first, *rest])
        elif command == "add_compile_definitions":
            self._definitions += first, *rest
        elif command in ("add_library", "add_executable", "target_sources"):
            target = self._targets[first]
            target.of_folder = target.of_folder if command[0] == "t" else self._definitions
            target.sources += [self._path(it) for it in ";".join(rest).split(";") if is_source(it)]
            target.links += rest[1:] if rest[:1] == ["ALIAS"] else []
        elif command == "target_link_libraries":
            self._targets[first].links += rest
        elif command in ("target_compile_definitions", "target_compile_options"):
            target, scope = self._targets[first], ""
            for word in ";".join(rest).split(";"):
                scope = word if word in _SCOPES else scope
                if word not in _SCOPES and (command.endswith("definitions") or word[:2] == "-D"):
                    target.own += [word] * (scope != "INTERFACE")
                    target.exported += [word] * (scope != "PRIVATE")

    def _on_set(self, name: str, values: list[str]) -> None:
        if "CACHE" in values:
            if name not in self._cache or "FORCE" in values or "INTERNAL" in values:
                self._cache[name] = ";".join(values[: values.index("CACHE")])
        elif values[-1:] == ["PARENT_SCOPE"]:
            self._variables.maps[1][name] = ";".join(values[:-1])
        else:
            self._variables[name] = ";".join(values)
        if name in ("CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS"):
            self._definitions += _definitions_among(values)

    def _on_set_property(self, scope: str, rest: list[str]) -> None:
        start = rest.index("PROPERTY")
        if rest[start + 1] == "COMPILE_DEFINITIONS":
            names = [it for it in rest[:start] if it != "APPEND"] if scope == "TARGET" else []
            self._definitions += rest[start + 2 :] * (scope == "DIRECTORY")
            for name in names:
                self._targets[name].own += rest[start + 2 :]

    def _on_set_target_properties(self, name: str, rest: list[str]) -> None:
        self._targets[name].own += rest[rest.index("COMPILE_DEFINITIONS") + 1].split(";")

    def _on_unset(self, name: str, _rest: list[str]) -> None:
        self._variables.pop(name, None)

    def _on_option(self, name: str, rest: list[str]) -> None:
        self._cache.setdefault(name, rest[1] if rest[1:] else "OFF")

    def _on_cmake_dependent_option(self, name: str, rest: list[str]) -> None:
        conditions = [list(map(Word, it.split())) for it in rest[2].split(";")]
        self._cache.setdefault(name, rest[1] if all(map(self._holds, conditions)) else rest[3])

    def _on_list(self, action: str, rest: list[str]) -> None:
        name, given = rest[0], rest[1:]
        items = list(filter(None, self._value(name).split(";")))
        if action in ("APPEND", "PREPEND", "INSERT"):
            self._variables[name] = ";".join(items + given[action == "INSERT" :])
        elif action == "REMOVE_ITEM":
            self._variables[name] = ";".join(it for it in items if it not in given)
        elif action == "GET":
            self._variables[given[-1]] = items[int(given[0])]

    def _on_string(self, action: str, rest: list[str]) -> None:
        variables = self._variables
        if action in ("TOUPPER", "TOLOWER", "STRIP"):
            change = {"TOUPPER": str.upper, "TOLOWER": str.lower}.get(action, str.strip)
            variables[rest[1]] = change(rest[0])
        elif action == "APPEND":
            self._on_set(rest[0], [self._value(rest[0]) + "".join(rest[1:])])
        elif action == "REPLACE" and rest[0]:
            variables[rest[2]] = "".join(rest[3:]).replace(rest[0], rest[1][:200])
        elif action == "REGEX" and (pattern := pattern_of(rest[1])):
            if rest[0] == "MATCH":
                found = pattern.search("".join(rest[3:]))
                variables[rest[2]] = found[0] if found else ""
                self._note_groups((found[0], *found.groups("")) if found else ())
            elif rest[0] == "REPLACE":
                with contextlib.suppress(re.error):
                    variables[rest[3]] = pattern.sub(rest[2][:200], "".join(rest[4:]))

    def _on_file(self, action: str, rest: list[str]) -> None:
        if action in ("GLOB", "GLOB_RECURSE"):
            deep = "**" if action == "GLOB_RECURSE" else ""
            wanted = [os.path.split(self._path(it)) for it in rest[1:] if "*" in it]
            patterns = [os.path.join(a, deep, b) for a, b in wanted if a.startswith(self._root)]
            found = (it for pattern in patterns for it in glob.glob(pattern, recursive=True))
            self._variables[rest[0]] = ";".join(sorted(found))
        elif action in ("READ", "STRINGS"):
            text = text_below(self._root, self._path(rest[0]))
            chosen = pattern_of(rest[rest.index("REGEX") + 1] if "REGEX" in rest else "")
            lines = filter(chosen.search, text.splitlines()) if chosen else ()
            self._variables[rest[1]] = text if action == "READ" else ";".join(lines)

    def _on_project(self, name: str, rest: list[str]) -> None:
        version = rest[rest.index("VERSION") + 1] if "VERSION" in rest[:-1] else ""
        parts = zip(("MAJOR", "MINOR", "PATCH"), version.split("."), strict=False)
        known = {"VERSION": version, **{f"VERSION_{part}": number for part, number in parts}}
        known |= {it: self._value(f"CMAKE_CURRENT_{it}") for it in ("SOURCE_DIR", "BINARY_DIR")}
        self._variables.update(
            {f"PROJECT_{key}": it for key, it in known.items()}, PROJECT_NAME=name
        )
        self._cache.update({f"{name}_{key}": it for key, it in known.items()})
        self._cache.setdefault("CMAKE_PROJECT_NAME", name)

    def _on_include(self, name: str, _rest: list[str]) -> None:
        folders = filter(None, self._value("CMAKE_MODULE_PATH").split(";"))
        paths = [self._path(name), *(self._path(f"{it}/{name}.cmake") for it in folders)]
        for path in list(filter(os.path.isfile, paths))[:1]:
            self._file(path)

    def _on_test_big_endian(self, name: str, _rest: list[str]) -> None:
        self._cache[name] = str(int(sys.byteorder == "big"))

    def _on_configure_file(self, template: str, rest: list[str]) -> None:
        output = os.path.normpath(os.path.join(self._value("CMAKE_CURRENT_BINARY_DIR"), rest[0]))
        homes = (os.path.normpath(_BUILD_FOLDER), self._root)
        home = next((it for it in homes if output.startswith(it + os.sep)), None)
        text = text_below(self._root, self._path(template)) if is_header(output) else ""
        if home and text:
            if "COPYONLY" not in rest:
                text = cmake_checks.configured(text, self._value, "@ONLY" in rest)
            self._build.headers[os.path.relpath(output, home)] = text


def _definitions_among(options: list[str]) -> list[str]:
    return re.findall(r"(?<![^\s;])-D(?:\"[^\"]*\"|[^\s;])+", " ".join(options))


def _with_arguments(commands: list[Command], given: dict[str, str]) -> list[Command]:
    """A macro's parameters are no variables: they are replaced in its text."""

    def filled(word: Word) -> Word:
        def value(found: re.Match[str]) -> str:
            return given[found[1]].replace("\\", "\\\\") if found[1] in given else found[0]

        return word._replace(text=re.sub(r"\$\{(\w+)\}", value, word.text))

    return [
        Command(it.name, list(map(filled, it.words)), _with_arguments(it.body, given))
        for it in commands
    ]


def _decided_by_platform(words: list[Word]) -> bool | None:
    """None if the condition also depends on something else."""
    plain = [
        Word(re.sub(r"^\$\{(\w+)\}$", r"\1", it.text)) if "$" in it.text else it for it in words
    ]
    if any("$" in it.text.removesuffix("$") for it in plain):
        return None
    return Condition(plain, _PLATFORM.get, lambda *_: None, lambda it: it.text in _PLATFORM).holds()
