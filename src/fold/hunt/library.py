"""Tells a library from its tests and tools, and reads the interface that its users see."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Final, NamedTuple, final

from msgspec.structs import replace

from fold.confirm.project import Project, plain_symbol
from fold.frontends.clang.parsing import ExtractionError, is_cxx, without_refused_flags
from fold.frontends.clang.prototypes import Declared, declared_in
from fold.ir.cfg import closure
from fold.ir.program import Function
from fold.model.finding import CompileUnit, Gap
from fold.model.paths import is_auxiliary, is_header, is_source, is_test
from fold.pipeline.inputs.ownership import Checkout
from fold.pipeline.inputs.walk import walk
from fold.pipeline.session import Run
from fold.pipeline.tasks.workers import Lost
from fold.system.sources import read_bytes, shown_path

FUZZ_TARGET: Final = "LLVMFuzzerTestOneInput"
PROGRAM: Final = re.compile(rb"\bmain\s*\([^;{]*\{|" + FUZZ_TARGET.encode())

_BESIDE: Final = re.compile(
    r"(?:^|/)(?:examples?|samples?|demos?|docs?|experimental|bench\w*|(?:oss-?)?fuzz\w*)/", re.I
)
_TOOLS: Final = re.compile(
    r"(?:^|/)(?:tools?|apps?|cli|programs|contrib|bindings|python|platforms)/", re.I
)
_NOT_SHIPPED: Final = re.compile(r"example|demo|bench|test", re.I)
_INTERNAL: Final = re.compile(r"(?:^|[/_.-])(?:internal|private|priv|impl|details?|p)[/_.-]", re.I)
# Some headers leave it to their users to include these, and every harness does.
_PRELUDE: Final = ("-include", "stdint.h", "-include", "stdio.h", "-include", "stdlib.h")
_INCLUDE: Final = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_EXPORTED: Final = re.compile(
    rb"^[ \t]*(?:\w+[ \t*]+){0,3}[A-Z_]*(?:API|EXPORT|DLLIMPORT|PUBLIC)\b[^;#]{0,200}\(",
    re.MULTILINE,
)
_LEAST_EXPORTS: Final = 3
_RARE: Final = 8
_LEAST_SHARE: Final = 0.2  # of the library's code, that a folder of public headers has to serve
_IMPLEMENTATION: Final = re.compile(r"-D\w*_(?:IMPLEMENTATION|IMPL)(?:=.*)?")


def name_below(path: str, homes: Iterable[str]) -> str:
    """From the innermost of them. So what the user has named is never taken for a test."""
    home = max((it for it in homes if Path(path).is_relative_to(it)), key=len, default="/")
    return os.path.relpath(path, home)


def is_beside(name: str) -> bool:
    """Whether a file only uses the library."""
    return is_test(name) or bool(_BESIDE.search(name))


def included_names(text: bytes) -> list[str]:
    return list(map(os.fsdecode, _INCLUDE.findall(text)))


class Interface(NamedTuple):
    """The functions that code in one language can call."""

    declared: Declared
    is_cxx: bool
    units: dict[str, CompileUnit]  # per header, how to compile code that includes it
    umbrellas: dict[str, str]  # per symbol, the header that shows it along with most others


@final
class Library:
    def __init__(self, project: Project, run: Run, root: str) -> None:
        self.project = project
        self.root = root
        self.unreadable: list[Gap] = []
        self._run = run
        self._named = set(map(os.path.abspath, run.options.paths))
        self._includes = {
            unit.path: [os.path.normpath(path) for path in unit.includes] for unit in run.units
        }
        program = project.program
        self._homes = {
            name: {
                path
                for symbol, head in program.heads.items()
                if head.name == name
                for path in program.units[symbol]
            }
            for name in ("main", FUZZ_TARGET)
        }

    @cached_property
    def units(self) -> list[CompileUnit]:
        """Those that are no program, test or example; else the programs, for their functions."""
        scanned = [it for it in self.project.units.values() if it.path in self._includes]
        others = [it for it in scanned if it.path not in self._homes[FUZZ_TARGET]]
        own = [it for it in others if not is_beside(self._name_of(it.path))]
        plain = [it for it in own if it.path not in self._homes["main"]]
        plain = [it for it in plain if not _TOOLS.search(self._name_of(it.path))] or plain
        has_sources = any(not is_header(it.path) for it in plain)
        chosen = [
            it for it in plain if not (has_sources and is_header(it.path)) or it.path in self._named
        ] or own
        return [without_refused_flags(it).source for it in sorted(chosen, key=lambda it: it.path)]

    @property
    def fuzz_targets(self) -> list[Function]:
        return [it for it in self.project.program.heads.values() if it.name == FUZZ_TARGET]

    @property
    def programs(self) -> set[str]:
        """The paths of the units that define `main`."""
        return self._homes["main"]

    def unit_at(self, path: str) -> CompileUnit:
        return without_refused_flags(self.project.units[path]).source

    def is_shipped(self, path: str) -> bool:
        """Whether a file is part of the library or of a tool, and no test or example."""
        name = self._name_of(path)
        is_own = self.is_own(path) and path not in self.programs
        return is_own or not (is_auxiliary(name) or _NOT_SHIPPED.search(name))

    def is_own(self, path: str) -> bool:
        """Whether a file is part of the library, and not of what uses it."""
        return path in self._own_files

    @cached_property
    def _own_files(self) -> set[str]:
        checkout = Checkout(self.root)
        read = {path for unit in self.units for path in self._includes[unit.path]}
        own = {path for path in read if self._is_inside(path) and not checkout.why_foreign(path)}
        return own | {unit.path for unit in self.units}

    def _is_inside(self, path: str) -> bool:
        return Path(path).is_relative_to(self.root)

    def _name_of(self, path: str) -> str:
        return name_below(path, [*self._named, self.root])

    def public_headers(self) -> list[str]:
        """By the first evidence that there is, the strongest first."""
        headers = sorted(filter(is_header, self._own_files))
        open_ = [it for it in headers if not _INTERNAL.search(os.path.relpath(it, self.root))]
        evidence = (
            [it for it in headers if it in self._named],
            self._in_include_folder(open_),
            (used := self._used_outside(open_)) and sorted({*used, *filter(_exports, open_)}),
            open_,
            headers,
        )
        return next(filter(None, evidence), [])

    def _in_include_folder(self, headers: list[str]) -> list[str]:
        """Those of the outermost such folder. One further in belongs to a part of the library."""
        parts = {it: Path(it).relative_to(self.root).parts for it in headers if self._is_inside(it)}
        depths = {it: own.index("include") for it, own in parts.items() if "include" in own}
        found = {it for it, depth in depths.items() if depth == min(depths.values())}
        sizes = {it.path: os.path.getsize(it.path) for it in self.units}
        served = sum(size for it, size in sizes.items() if found & {it, *self._includes[it]})
        return sorted(found) if served >= _LEAST_SHARE * sum(sizes.values()) else []

    def _used_outside(self, headers: list[str]) -> list[str]:
        """What the examples include, else the tests and tools, whether scanned or not."""
        own = {unit.path for unit in self.units}
        users = [it for it in walk(Path(self.root)) if is_source(it.name) and it.path not in own]
        examples = [it for it in users if _BESIDE.search(it.name) and not is_test(it.name)]
        by_name = {os.path.basename(it): it for it in headers}

        def included(path: str) -> list[str]:
            names = included_names(read_bytes(path))
            return [by_name[it] for it in map(os.path.basename, names) if it in by_name]

        for group in (examples, users):
            counts = Counter(header for user in group for header in included(user.path))
            # A few tests look inside.
            usual = [it for it, count in counts.items() if count * _RARE >= max(counts.values())]
            if usual:
                return sorted(closure(usual, {it: included(it) for it in headers}))
        return []

    def interfaces(self, files: Collection[str]) -> list[Interface]:
        """What the files declare. A header that fails alone may be seen through another."""
        users = {path: self._user_of(path) for path in files}
        tasks = [_as_included(path, unit) for path, unit in users.items()]
        with self._run.pool(partial(_read, frozenset(files))) as pool:
            results = dict(pool.map(tasks))
        interfaces = {it: Interface(Declared(), it, {}, {}) for it in (False, True)}
        program = self.project.program
        defined = set(map(plain_symbol, program.heads))
        seen: set[str] = set()
        # A function goes by the smallest header that shows it, and C comes before C++.
        for index in sorted(results, key=lambda it: (is_cxx(tasks[it]), _size(results[it]), it)):
            task, result = tasks[index], results[index]
            if isinstance(result, Lost):
                self.unreadable.append(Gap(shown_path(task.path), result.reason))
                continue
            interface = interfaces[is_cxx(task)]
            interface.units[task.path] = _for_callers(users[task.path], task.path)
            interface.declared.records.update(result.records)
            interface.declared.constants.update(result.constants)
            for function in result.functions:
                interface.umbrellas[function.symbol] = task.path
                is_there = function.symbol in defined or function.role == "constructor"
                if is_there and function.symbol not in seen:
                    seen.add(function.symbol)
                    interface.declared.functions.append(function)
        return [it for it in interfaces.values() if it.declared.functions]

    def _user_of(self, path: str) -> CompileUnit:
        """A unit that compiles the file, in C if there is one."""
        units = [*self.units, *self.project.units.values()]
        users = [it for it in units if path == it.path or path in self._includes.get(it.path, ())]
        return min([it for it in users if it in self.units] or users, key=is_cxx)


def _exports(header: str) -> bool:
    """Whether it marks functions for a shared library."""
    return len(_EXPORTED.findall(read_bytes(header))) >= _LEAST_EXPORTS


def _size(result: Declared | Lost) -> int:
    return 0 if isinstance(result, Lost) else len(result.functions)


def _for_callers(unit: CompileUnit, included: str) -> CompileUnit:
    """A library in one header holds its code only where a macro asks for it."""
    if not is_header(included):
        return unit
    arguments = " \0".join(unit.arguments).replace("-D \0", "-D").split(" \0")
    kept = [it for it in arguments if it and not _IMPLEMENTATION.fullmatch(it)]
    return replace(unit, arguments=tuple(kept))


def _as_included(path: str, unit: CompileUnit) -> CompileUnit:
    language = "c++" if is_cxx(unit) else "c"
    prelude = _PRELUDE if is_header(path) else ()
    arguments = *_for_callers(unit, path).arguments, *prelude, "-x", language
    return replace(unit, path=path, arguments=arguments)


def _read(files: frozenset[str], header: CompileUnit) -> Declared | Lost:
    try:
        return declared_in(header, files.__contains__)
    except ExtractionError as error:
        return Lost(f"it does not compile alone: {error}")
