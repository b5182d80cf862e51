"""The project's files as one analysis sees them, with a record of all that it asked for."""

import posixpath
from typing import Protocol, final

from fold.frontends.web import templates
from fold.frontends.web.imports import Resolver
from fold.frontends.web.knowledge import Knowledge
from fold.frontends.web.scopes import File, Namespace
from fold.frontends.web.values import Value
from fold.ir.web import Module
from fold.model.text import decode_lines


class Project(Protocol):
    def version(self, path: str) -> str:
        """Names the contents; empty if there is no such file, or folder with a final `/`."""

    def read(self, path: str) -> bytes: ...

    def module(self, path: str) -> Module | None: ...


@final
class Modules:
    def __init__(self, project: Project, knowledge: Knowledge) -> None:
        self.knowledge = knowledge
        # Path -> its version, or `+` if only its being there counts.
        self.reads: dict[str, str] = {}
        self.fixed_sources: frozenset[str] = frozenset()  # that the current route makes constant
        self._project = project
        self._resolver = Resolver(self._exists, self._read)
        self._files: dict[str, File | None] = {}
        self._templates: dict[tuple[str, bool], File] = {}
        self._imports: dict[tuple[str, str], Value] = {}

    def _exists(self, path: str) -> bool:
        if path not in self.reads:
            self.reads[path] = "+" if self._project.version(path) else ""
        return bool(self.reads[path])

    def _read(self, path: str) -> bytes:
        self.reads[path] = self._project.version(path)
        return self._project.read(path)

    def file(self, path: str | None) -> File | None:
        if path is None:
            return None
        if path not in self._files:
            self.reads[path] = self._project.version(path)
            module = self._project.module(path)
            self._files[path] = File(path, module) if module else None
        return self._files[path]

    def template(self, renderer: str, name: str, escapes: bool) -> File | None:
        path = self._resolver.template(renderer, name, templates.SUFFIXES)
        if path is not None and (path, escapes) not in self._templates:
            module = templates.read_template(path, decode_lines(self._read(path)), escapes)
            self._templates[path, escapes] = File(path, module)
        return None if path is None else self._templates[path, escapes]

    def used(self) -> dict[str, tuple[list[str], bytes]]:
        """Of each file, the variables that were asked for, and their digest."""
        files = filter(None, self._files.values())
        return {it.path: (sorted(it.asked), it.digest_of(it.asked)) for it in files}

    def imported(self, importer: File, name: str) -> Value:
        key = importer.path, name
        if key not in self._imports:
            self._imports[key] = self._import(importer, name)
        return self._imports[key]

    def _import(self, importer: File, name: str) -> Value:
        if importer.language == "python":
            stem = self._resolver.python_stem(importer.path, name)
            if stem is None:
                return Value(path=name)
            package = self._package(stem)
            # A folder of the same name, such as `flask/` with examples, does not hide a library.
            return Value(path="" if package.file else name, code=(package,))
        file = self.file(self._resolver.script(importer.path, name))
        if file is not None:
            return Value(code=(Namespace(file.path, file),))
        library = name.removeprefix("node:").replace("/", ".")
        return Value(path="request-client" if library == "request" else library, is_module=True)

    def _package(self, stem: str) -> Namespace:
        return Namespace(stem, self.file(self._resolver.python_file(stem)))

    def inner(self, package: Namespace, name: str) -> Value | None:
        stem = posixpath.join(package.stem, name)
        return Value(code=(self._package(stem),)) if self._resolver.is_python_module(stem) else None
