"""Builds the library once, and links it with the harnesses: with all at once, but for programs."""

import itertools
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Final, final

from msgspec.structs import replace

from fold.confirm.documents import write_unless_edited
from fold.confirm.model import Unsupported
from fold.confirm.objects import BUILD_SECONDS, CompileError, Objects, complaint
from fold.confirm.project import plain_symbol
from fold.confirm.sandbox import Sandbox
from fold.confirm.symbols import libraries_for, named, undefined_in, wrapped_by
from fold.frontends.clang.parsing import is_cxx
from fold.hunt.edges import Edges, EdgeSet
from fold.hunt.entries import Entry
from fold.hunt.grammars import source_for
from fold.hunt.harness import HELPERS
from fold.hunt.library import Library
from fold.hunt.providers import Providers
from fold.hunt.remedies import first_error, remedies
from fold.hunt.settings import Settings
from fold.hunt.templates import GENERATED
from fold.hunt.toolchain import (
    DRIVER,
    RUNTIME,
    SEARCH,
    Toolchain,
    rename_main,
    renamed,
    table_of,
)
from fold.ir.program import symbols_among
from fold.model.errors import FoldError
from fold.model.finding import CompileUnit
from fold.system.sources import file_digest, shown_path
from fold.system.writing import make_folder

HARNESSES: Final = "harnesses"

_MOST_REMEDIES: Final = 8
_MOST_REWRITES: Final = 3  # of a harness that does not compile


@dataclass
class Executable:
    """A program has its own, since the names of its variables may be those of another's."""

    path: Path
    main: CompileUnit | None = None
    entries: list[Entry] = field(default_factory=list)  # by their numbers in it
    units: dict[CompileUnit, str] = field(default_factory=dict)  # with their objects
    missing: list[str] = field(default_factory=list)  # symbols that no entry is known to need
    edges: list[int] = field(default_factory=list)  # the number of each counter's edge
    digests: list[str] = field(default_factory=list)  # of the harnesses that it was linked with


@final
class Program:
    def __init__(
        self, library: Library, toolchain: Toolchain, settings: Settings, scratch: Path
    ) -> None:
        self.toolchain = toolchain
        self.harness_folder = settings.folder / HARNESSES
        self.entries: list[Entry] = []
        self.banned: set[str] = set()  # the causes of harness lines that proved wrong
        self.libraries = list(settings.linker_flags)
        self.failures: dict[str, str] = {}  # per unit, why it does not compile
        self.edited: set[str] = set()
        self._library = library
        self._settings = settings
        self._scratch = scratch
        self._sandbox = Sandbox(scratch, settings.is_isolated)
        self.edges = Edges(self._sandbox)
        self._units: dict[CompileUnit, str] = {}  # of the library, with their objects
        self._executables: dict[CompileUnit | None, Executable] = {}  # by their `main`
        self._objects = Objects(settings.folder, self._sandbox)
        self._providers = Providers(library.root, settings.options, toolchain, self._objects)

    def compile_library(self) -> None:
        units = [*self._library.units, *self._generated()]
        with ThreadPoolExecutor(self._settings.processes) as pool:
            for done, made in enumerate(pool.map(self._compile_unit, units), 1):
                self._units |= made
                self._settings.progress("building the library", done, len(units))

    def _generated(self) -> Iterator[CompileUnit]:
        """Each is compiled as the unit nearest to its grammar is."""
        for grammar in self._settings.grammars if self._library.units else ():
            if (source := source_for(grammar, self._settings.folder)).exists():
                near = max(self._library.units, key=lambda it: _nearness(it.path, grammar))
                arguments = *near.arguments, "-iquote", os.path.dirname(grammar)
                yield replace(near, path=str(source), arguments=arguments)

    def _compile_unit(self, unit: CompileUnit) -> dict[CompileUnit, str]:
        """With the flags that have served. Nothing, if none has."""
        try:
            return dict([self._with_remedies(unit)])
        except CompileError as error:
            self.failures[unit.path] = str(error).partition(" | ")[0]
            return {}

    def _with_remedies(self, unit: CompileUnit) -> tuple[CompileUnit, str]:
        """The unit as it compiles, and its object. A remedy is kept if it ends the first error."""
        waiting, errors = iter([unit]), list[CompileError]()
        for _ in range(_MOST_REMEDIES):
            if (tried := next(waiting, None)) is None:
                break
            try:
                return tried, self._objects.make(self.toolchain.compile(tried), tried.directory)
            except CompileError as error:
                if all(first_error(error.output) != first_error(it.output) for it in errors):
                    errors.append(error)
                    stand_ins = self._settings.folder / GENERATED
                    further = remedies(tried, error.output, self._library.root, stand_ins)
                    waiting = itertools.chain(further, waiting)
        raise errors[0]

    def build(self, entries: list[Entry]) -> None:
        """An entry that cannot be built gets its obstacle, and is left out."""
        folder = make_folder(self.harness_folder)
        write_unless_edited(folder / HELPERS, (RUNTIME / HELPERS).read_bytes())
        objects: dict[str, str] = {}
        with ThreadPoolExecutor(self._settings.processes) as pool:
            for entry, made in zip(entries, pool.map(self._compile, entries), strict=True):
                objects[entry.name] = made
                self._settings.progress("building harnesses", len(objects), len(entries))
        for main in dict.fromkeys(it.main for it in entries if not it.obstacle):
            own = [it for it in entries if it.main == main and not it.obstacle]
            self._link_with_all(self.executable_of(own[0]), own, objects)
        self.entries = [it for it in entries if not it.obstacle]

    def executable_of(self, entry: Entry) -> Executable:
        if entry.main not in self._executables:
            path = self._scratch / f"program{len(self._executables)}"
            self._executables[entry.main] = Executable(path, entry.main)
        return self._executables[entry.main]

    def unreached(self, reached: EdgeSet) -> list[str]:
        """The library's functions that have not run, the largest first."""
        heads = self._library.project.program.heads.values()
        own = {it.name for it in heads if self._library.is_own(it.path)}
        return [it for it in self.edges.unreached(reached) if it in own]

    @cached_property
    def _runtime(self) -> list[str]:
        sources = map(str, (DRIVER, SEARCH))
        return [self._objects.make(self.toolchain.compile_plainly(it)) for it in sources]

    @cached_property
    def wrapped(self) -> list[list[str]]:
        """The functions that the driver stands in for, and those that the search does."""
        return list(map(wrapped_by, self._runtime))

    def unit_of(self, entry: Entry) -> CompileUnit:
        if entry.harness is None:
            assert entry.unit is not None
            return entry.unit
        unit = entry.harness.unit
        name = entry.name + (".cpp" if is_cxx(unit) else ".c")
        return replace(unit, path=str(self.harness_folder / name))

    def _compile(self, entry: Entry) -> str:
        for _ in range(_MOST_REWRITES):
            try:
                unit = self._write(entry)
                if entry.unit:
                    unit = entry.unit = self._with_remedies(unit)[0]
                command = self.toolchain.compile(renamed(unit, entry.name))
                made = self._objects.make(command, unit.directory)
            except CompileError as error:
                entry.obstacle = f"its harness does not compile: {str(error).partition(' | ')[0]}"
                if not self._ban_rejected(entry, error.output):
                    return ""
            except Unsupported as problem:
                entry.obstacle = str(problem)
                return ""
            else:
                entry.obstacle = ""
                return made
        return ""

    def _write(self, entry: Entry) -> CompileUnit:
        if entry.write is None:
            return self.unit_of(entry)
        entry.harness = entry.write(frozenset(self.banned))
        unit = self.unit_of(entry)
        text = entry.harness.text.encode(errors="surrogateescape")
        if not write_unless_edited(Path(unit.path), text):
            self.edited.add(entry.name)
            entry.harness = entry.harness._replace(causes={})
        return unit

    def _ban_rejected(self, entry: Entry, output: str) -> bool:
        """The calls on the lines that the compiler names, but for the entry's own."""
        causes = entry.harness.causes if entry.harness else {}
        pattern = rf"{re.escape(self.unit_of(entry).path)}:(\d+):\d+: error"
        blamed = {causes.get(int(line), "") for line in re.findall(pattern, output)}
        rejected = blamed - {"", plain_symbol(entry.symbol)}
        self.banned |= rejected
        return bool(rejected)

    def _link_with_all(
        self, executable: Executable, entries: list[Entry], objects: dict[str, str]
    ) -> None:
        """With all that they turn out to need. Not again, if no harness has changed."""
        digests = [file_digest(objects[it.name]) for it in entries]
        if digests == executable.digests:
            return
        if executable.main and not executable.units:
            self._add_program(executable, entries[0])
        executable.units |= self._units
        executable.entries = [it for it in entries if not it.obstacle]
        while executable.entries and (lacking := self._link(executable, objects)):
            self._provide(executable, lacking)
            executable.entries = [it for it in executable.entries if not it.obstacle]
        if executable.entries:
            executable.edges = self.edges.numbers_in(executable.path)
            executable.digests = [file_digest(objects[it.name]) for it in executable.entries]

    def _add_program(self, executable: Executable, entry: Entry) -> None:
        """Its own units come before the library's, and the one with `main` is the first."""
        project, main = self._library.project, executable.main
        assert main is not None
        homes = (project.program.units.get(it, ()) for it in entry.reach)
        paths = {max(it, key=lambda one: _nearness(one, main.path)) for it in homes if it}
        paths -= {main.path, *self._library.programs, *(it.path for it in self._library.units)}
        own = [main, *(self._library.unit_at(it) for it in sorted(paths))]
        with ThreadPoolExecutor(self._settings.processes) as pool:
            for made in pool.map(self._compile_unit, own):
                executable.units |= made
        if main.path in self.failures:
            entry.obstacle = self._why_broken(main.path)

    def _link(self, executable: Executable, objects: dict[str, str]) -> set[str]:
        """Gives the symbols that are undefined."""
        table, archive = self._scratch / "table.c", self._scratch / "library.a"
        names, units = [it.name for it in executable.entries], list(executable.units.values())
        table.write_text(table_of(names, bool(executable.main)))
        archive.unlink(missing_ok=True)
        inputs = [*self._runtime, f"{table}.o", *map(objects.__getitem__, names)]
        commands = [self.toolchain.compile_plainly(str(table), f"{table}.o")]
        if executable.main:
            inputs.append(str(self._scratch / "main.o"))
            commands.append(rename_main(units.pop(0), inputs[-1]))
        inputs += [str(archive), *self.libraries]
        wrapped, missing = [name for it in self.wrapped for name in it], executable.missing
        commands += [
            ["ar", "rcsT", str(archive), *units],
            self.toolchain.link(inputs, wrapped, missing, str(executable.path)),
        ]
        for command in commands:
            done = self._sandbox.run(command, BUILD_SECONDS)
            if done.status and not undefined_in(done.output) - set(missing):
                problem = f"does not link: {complaint(done.output)}; check the flags after `--`"
                if not executable.main:
                    raise FoldError(f"the library {problem}")
                executable.entries[0].obstacle, executable.entries = f"it {problem}", []
                return set()
        return undefined_in(done.output)

    def _provide(self, executable: Executable, lacking: set[str]) -> None:
        """Adds what defines some of them. If nothing does, the entries that need them go."""
        wanted = {it for it in lacking if not self._broken_home(it)}
        known = {*self.failures, *(unit.path for unit in executable.units)}
        home = executable.main.path if executable.main else self._library.root
        units = self._providers.sources_for(wanted, known, lambda it: _nearness(it, home))
        installed = libraries_for(wanted, self.toolchain.flavour.compiler.c)
        libraries = [it for it in installed if it not in self.libraries]
        executable.units |= units
        self.libraries += libraries
        if units or libraries:
            return
        executable.missing += sorted(lacking)
        project = self._library.project
        for entry in executable.entries:
            roots = [entry.symbol, *(entry.harness.calls if entry.harness else ())]
            needed = [it for it in project.reachable(roots) if plain_symbol(it) in lacking]
            direct = set(roots)
            head = project.program.heads.get(entry.symbol)
            direct.update(symbols_among(head.body.constants) if head and not entry.main else ())
            # A run that calls a missing function is only left. A missing variable would be garbage.
            if fatal := [it for it in needed if it in direct or it in project.program.globals]:
                entry.obstacle = self._why_undefined(list(map(plain_symbol, fatal)))
            elif needed:
                entry.lack = self._why_undefined(list(map(plain_symbol, needed)))

    def _broken_home(self, symbol: str) -> str:
        """The unit that defines it, if that does not compile."""
        homes = self._library.project.program.units.get(symbol, ())
        return next((it for it in homes if it in self.failures), "")

    def _why_broken(self, path: str) -> str:
        remedy = "give --compile-db, or compiler flags after `--`"
        return f"{shown_path(path)} does not compile: {self.failures[path]}; {remedy}"

    def _why_undefined(self, symbols: list[str]) -> str:
        if home := next(filter(None, map(self._broken_home, symbols)), ""):
            return self._why_broken(home)
        remedy = "name the source too, or its library after `--`"
        if self.failures:
            path, failure = min(self.failures.items())
            remedy = f"note that {shown_path(path)} does not compile: {failure}"
        return f"nothing defines {named(symbols)}; {remedy}"


def _nearness(path: str, other: str) -> int:
    return len(os.path.commonpath([path, other]))
