"""Builds the library once, and links it with all harnesses into one program."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Final, final

from msgspec.structs import replace

from fold.confirm.documents import write_unless_edited
from fold.confirm.model import Unsupported
from fold.confirm.objects import BUILD_SECONDS, CompileError, Objects, complaint
from fold.confirm.project import plain_symbol
from fold.confirm.sandbox import Sandbox
from fold.confirm.symbols import named, undefined_in
from fold.frontends.clang.parsing import is_cxx
from fold.hunt.entries import Entry
from fold.hunt.harness import HELPERS
from fold.hunt.library import Library
from fold.hunt.providers import Providers
from fold.hunt.remedies import remedies
from fold.hunt.settings import Settings
from fold.hunt.toolchain import DRIVER, RUNTIME, Toolchain, renamed, table_of
from fold.model.errors import FoldError
from fold.model.finding import CompileUnit
from fold.system.sources import shown_path
from fold.system.writing import make_folder

HARNESSES: Final = "harnesses"

_MOST_REWRITES: Final = 3  # of a harness that does not compile


@final
class Program:
    def __init__(
        self, library: Library, toolchain: Toolchain, settings: Settings, scratch: Path
    ) -> None:
        self.path = scratch / "program"
        self.toolchain = toolchain
        self.harness_folder = settings.folder / HARNESSES
        self.entries: list[Entry] = []  # by their numbers in it
        self.banned: set[str] = set()  # the causes of harness lines that proved wrong
        self.units: dict[CompileUnit, str] = {}  # with their objects
        self.libraries = list(settings.linker_flags)
        self.missing: list[str] = []  # symbols that no entry is known to need
        self.failures: dict[str, str] = {}  # per unit, why it does not compile
        self.edited: set[str] = set()
        self._library = library
        self._settings = settings
        self._scratch = scratch
        self._sandbox = Sandbox(scratch, settings.is_isolated)
        self._objects = Objects(settings.folder, self._sandbox)
        self._providers = Providers(library.root, settings.options, toolchain, self._objects)

    def compile_library(self) -> None:
        units = self._library.units
        with ThreadPoolExecutor(self._settings.processes) as pool:
            for done, made in enumerate(pool.map(self._compile_unit, units), 1):
                self.units |= made
                self._settings.progress("building the library", done, len(units))

    def _compile_unit(self, unit: CompileUnit) -> dict[CompileUnit, str]:
        """With the flags that have served. Nothing, if none has."""

        def make(tried: CompileUnit) -> dict[CompileUnit, str]:
            return {tried: self._objects.make(self.toolchain.compile(tried), tried.directory)}

        try:
            return make(unit)
        except CompileError as error:
            for other in remedies(unit, error.output):
                with contextlib.suppress(CompileError):
                    return make(other)
            self.failures[unit.path] = str(error).partition(" | ")[0]
            return {}

    def build(self, entries: list[Entry]) -> None:
        """An entry that cannot be built gets its obstacle, and is left out."""
        folder = make_folder(self.harness_folder)
        write_unless_edited(folder / HELPERS, (RUNTIME / HELPERS).read_bytes())
        objects: dict[str, str] = {}
        with ThreadPoolExecutor(self._settings.processes) as pool:
            for entry, made in zip(entries, pool.map(self._compile, entries), strict=True):
                objects[entry.name] = made
                self._settings.progress("building harnesses", len(objects), len(entries))
        self.entries = [it for it in entries if not it.obstacle]
        while self.entries and (lacking := self._link(objects)):
            self._provide(lacking)
            self.entries = [it for it in self.entries if not it.obstacle]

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

    def _link(self, objects: dict[str, str]) -> set[str]:
        """Gives the symbols that are undefined."""
        table, archive = self._scratch / "table.c", self._scratch / "library.a"
        table.write_text(table_of([it.name for it in self.entries]))
        archive.unlink(missing_ok=True)
        driver = self._objects.make(self.toolchain.compile_plainly(str(DRIVER)))
        inputs = [driver, f"{table}.o", *(objects[it.name] for it in self.entries), str(archive)]
        for command in (
            ["ar", "rcsT", str(archive), *self.units.values()],
            self.toolchain.compile_plainly(str(table), f"{table}.o"),
            self.toolchain.link([*inputs, *self.libraries], self.missing, str(self.path)),
        ):
            done = self._sandbox.run(command, BUILD_SECONDS)
            if done.status and not undefined_in(done.output) - set(self.missing):
                problem = f"the library does not link: {complaint(done.output)}"
                raise FoldError(f"{problem}; check the flags after `--`")
        return undefined_in(done.output)

    def _provide(self, lacking: set[str]) -> None:
        """Adds what defines some of them. If nothing does, the entries that need them go."""
        wanted = {it for it in lacking if not self._broken_home(it)}
        known = {*self.failures, *(unit.path for unit in self.units)}
        units = self._providers.sources_for(wanted, known)
        libraries = [it for it in self._providers.libraries_for(wanted) if it not in self.libraries]
        self.units |= units
        self.libraries += libraries
        if units or libraries:
            return
        self.missing += sorted(lacking)
        for entry in self.entries:
            roots = [entry.symbol, *(entry.harness.calls if entry.harness else ())]
            reached = map(plain_symbol, self._library.project.reachable(roots))
            if needed := [it for it in reached if it in lacking]:
                entry.obstacle = self._why_undefined(needed)

    def _broken_home(self, symbol: str) -> str:
        """The unit that defines it, if that does not compile."""
        homes = self._library.project.program.units.get(symbol, ())
        return next((it for it in homes if it in self.failures), "")

    def _why_undefined(self, symbols: list[str]) -> str:
        if home := next(filter(None, map(self._broken_home, symbols)), ""):
            remedy = "give --compile-db, or compiler flags after `--`"
            return f"{shown_path(home)} does not compile: {self.failures[home]}; {remedy}"
        remedy = "name the source too, or its library after `--`"
        if self.failures:
            path, failure = min(self.failures.items())
            remedy = f"note that {shown_path(path)} does not compile: {failure}"
        return f"it does not link, since nothing defines {named(symbols)}; {remedy}"
