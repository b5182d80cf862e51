"""Chooses the functions to start at, and weighs each by the code and the doubts that it reaches."""

import functools
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from typing import Final, final

from fold.confirm.documents import absolute
from fold.confirm.model import Unsupported
from fold.confirm.project import plain_symbol
from fold.frontends.clang.prototypes import Prototype
from fold.hunt import vocabulary
from fold.hunt.commands import name_of, write_command
from fold.hunt.habits import Habits
from fold.hunt.harness import Harness, write_harness
from fold.hunt.library import FUZZ_TARGET, Interface, Library
from fold.hunt.lifecycles import Lifecycles, is_off_limits
from fold.hunt.parameters import INPUTS, is_bytes
from fold.hunt.vocabulary import says
from fold.ir.program import Function
from fold.model.errors import FoldError
from fold.model.finding import CompileUnit, Finding
from fold.model.text import suggestion

# What a doubt of the scan is worth, in operations of code.
_FINDING: Final = 1500
_SUSPECT: Final = 30
_BY_GETTERS: Final = 0.25  # they see only what got through the entry
_SHARED: Final = 0.2  # what is left of the worth of code, for each better entry that reaches it
_BY_FILE: Final = 0.3  # slower, and the library's own buffer may hide a read past the end
_NOT_A_PARSER: Final = 0.2
_BY_PROGRAM: Final = 0.4
_MAIN: Final = "main"
_NO_INPUT: Final = vocabulary.PRODUCES | {"user"}


@dataclass(eq=False)
class Entry:
    name: str  # of its files; unique in a hunt
    function: str
    symbol: str
    path: str  # that defines it
    unit: CompileUnit | None = None  # the project's own fuzz target
    main: CompileUnit | None = None  # of a program, which the harness starts
    write: Callable[[Set[str]], Harness] | None = None  # else this, given what is banned
    harness: Harness | None = None
    reach: dict[str, float] = field(default_factory=dict)  # per function, how much it counts
    weight: float = 0
    is_chosen: bool = False
    obstacle: str = ""
    lack: str = ""  # why some of its runs have to end early

    @property
    def reads_files(self) -> bool:
        """Whether a sample file may be its input."""
        harness = self.harness
        return harness is None or harness.is_by_file or _is_parser(self) or len(harness.work) > 1


@final
class Chooser:
    def __init__(self, library: Library, findings: list[Finding]) -> None:
        self.habits: Habits
        self._library = library
        self._project = project = library.project
        self._symbols = {plain_symbol(it): it for it in reversed(project.program.heads)}
        self._reached = functools.cache(self._reach_of)
        self._doubts: Counter[tuple[str, str]] = Counter()
        for finding in findings:
            place = absolute(project.report, finding.location.path), finding.location.function
            self._doubts[place] += _SUSPECT if finding.evidence.suppressed_by else _FINDING

    def choose(
        self, wanted: Sequence[str], goal: str = "", is_isolated: bool = True
    ) -> list[Entry]:
        """The most promising first, and last those that have an obstacle."""
        library = self._library
        interfaces = library.interfaces(library.public_headers())
        if not any(self._takes_input(it) for each in interfaces for it in each.declared.functions):
            interfaces = library.interfaces([it.path for it in library.units]) or interfaces
        public = [it for interface in interfaces for it in interface.declared.functions]
        hidden = [
            self._function_named(name).path
            for name in wanted
            if name not in (FUZZ_TARGET, _MAIN)
            and not any(_is_named(it.name, name) for it in public)
        ]
        if hidden:
            interfaces = library.interfaces({*library.public_headers(), *hidden})
        symbols = {it.symbol for interface in interfaces for it in interface.declared.functions}
        self.habits = Habits(self._project.program, symbols, library.is_own)
        entries = [self._existing(it) for it in library.fuzz_targets]
        entries = [it for it in entries if not wanted or FUZZ_TARGET in wanted]
        for interface in interfaces:
            entries += self._generated(interface, wanted)
        if not wanted or _MAIN in wanted:
            entries += self._programs(is_isolated)
        _name_apart(entries)
        return self._ranked(self._leading_to(goal, entries) if goal else entries)

    def _leading_to(self, goal: str, entries: list[Entry]) -> list[Entry]:
        self._function_named(goal, "--reaching")
        heads = self._project.program.heads
        found = [it for it in entries if any(_is_named(heads[one].name, goal) for one in it.reach)]
        if not found:
            raise FoldError(
                f"no public function with input leads to `{goal}`; try `--entry {goal}`"
            )
        return found

    def _function_named(self, name: str, flag: str = "--entry") -> Function:
        heads = self._project.program.heads.values()
        found = next((it for it in heads if _is_named(it.name, name)), None)
        if found is None:
            remedy = suggestion(name, {it.name for it in heads}, f"check {flag}")
            raise FoldError(f"no scanned unit defines `{name}`; {remedy}")
        return found

    def _takes_input(self, function: Prototype) -> bool:
        return any(
            is_bytes(it.type) or it.type.inner.kind in ("record", "function")
            for it in function.parameters
        )

    def _existing(self, function: Function) -> Entry:
        unit = self._project.units[self._project.program.units[function.symbol][0]]
        name = os.path.splitext(os.path.basename(unit.path))[0]
        entry = Entry(name, FUZZ_TARGET, function.symbol, function.path, unit)
        entry.reach = dict.fromkeys(self._reached(function.symbol), 1.0)
        return entry

    def _programs(self, is_isolated: bool) -> list[Entry]:
        """Tools and examples that read a file. They show best how the library is used."""
        library, heads, entries = self._library, self._project.program.heads, []
        for symbol in (it for it, head in heads.items() if head.name == _MAIN):
            if harness := write_command(symbol, library):
                main = library.unit_at(self._project.program.units[symbol][0])
                entry = Entry(f"main_{name_of(main)}", _MAIN, symbol, main.path, main=main)
                entry.harness, entry.write = harness, functools.partial(_as_it_is, harness)
                entry.reach = {
                    it: library.is_shipped(heads[it].path) for it in self._reached(symbol)
                }
                entry.obstacle = "a program may write any file; drop --no-sandbox" * (
                    not is_isolated
                )
                entries.append(entry)
        return entries

    def _generated(self, interface: Interface, wanted: Sequence[str]) -> list[Entry]:
        lifecycles = Lifecycles(interface.declared, self.habits, self._reached)
        entries, heads = [], self._project.program.heads
        for function in interface.declared.functions:
            uses = lifecycles.uses.get(function.symbol)
            may_take_input = (
                any(use.purpose in INPUTS for use in uses)
                if uses is not None
                else any(is_bytes(it.type) for it in function.parameters)
            )
            is_wanted = any(_is_named(function.name, name) for name in wanted)
            if not (is_wanted if wanted else may_take_input and not is_off_limits(function)):
                continue
            symbol = self._symbols.get(function.symbol, function.symbol)
            head = heads.get(symbol)
            entry = Entry(
                function.name, function.name, symbol, head.path if head else function.header
            )
            entry.write = functools.partial(write_harness, function, interface, lifecycles)
            try:
                entry.harness = entry.write(frozenset())
            except Unsupported as problem:
                entry.obstacle = str(problem)
            else:
                for called in entry.harness.calls if _is_parser(entry) else ():
                    is_driver = called in entry.harness.work
                    for reached in self._reached(called):
                        entry.reach[reached] = (
                            1 if is_driver else entry.reach.get(reached, _BY_GETTERS)
                        )
                entry.reach |= dict.fromkeys(self._reached(symbol), 1.0)
            entries.append(entry)
        # A static function may rely on its callers' checks, unless a header offers nothing else.
        exported = [it for it in entries if it.symbol not in heads or not heads[it.symbol].internal]
        return entries if wanted or not any(it.harness for it in exported) else exported

    def _reach_of(self, symbol: str) -> dict[str, int]:
        heads = self._project.program.heads
        start = symbol if symbol in heads else self._symbols.get(symbol, symbol)
        return {it: self._operations(it) for it in self._project.reachable([start]) if it in heads}

    def _operations(self, symbol: str) -> int:
        stored = self._project.program.heads[symbol].stored
        return stored.operations if stored else 0

    def _ranked(self, entries: list[Entry]) -> list[Entry]:
        """Each in turn is the one that adds most to those before it."""
        heads = self._project.program.heads
        worth = {
            symbol: float(self._operations(symbol) + self._doubts[head.path, head.name])
            for symbol in {it for entry in entries for it in entry.reach}
            for head in [heads[symbol]]
        }

        def weight(entry: Entry) -> float:
            return _promise(entry) * sum(worth[it] * share for it, share in entry.reach.items())

        waiting, ranked = [it for it in entries if not it.obstacle], []
        while waiting:
            ranked.append(best := max(waiting, key=weight))
            waiting.remove(best)
            best.weight = max(weight(best), 1)
            # The project's own fuzz target may pass a roomy buffer, or set one option only.
            for symbol, share in best.reach.items() if best.harness else ():
                worth[symbol] *= _SHARED**share
        return ranked + [it for it in entries if it.obstacle]


def _as_it_is(harness: Harness, _banned: Set[str]) -> Harness:
    return harness


def _is_parser(entry: Entry) -> bool:
    """A constructor has no verb."""
    *_, owner, name = f"::{entry.function}".split("::")
    is_fed = says(name, vocabulary.TAKES_INPUT) and not says(name, _NO_INPUT)
    is_served = entry.harness is not None and entry.harness.is_served
    return owner == name or is_fed or is_served or says(name, vocabulary.PARSES)


def _promise(entry: Entry) -> float:
    if entry.harness is None or entry.main:
        return _BY_PROGRAM if entry.main else 1
    return (1 if _is_parser(entry) else _NOT_A_PARSER) * (
        _BY_FILE if entry.harness.is_by_file else 1
    )


def _is_named(function: str, name: str) -> bool:
    return f"::{function}".endswith(f"::{name}")


def _name_apart(entries: list[Entry]) -> None:
    """Overloads are numbered. Case does not count, since it may not on the user's disk."""
    taken: set[str] = set()
    for entry in entries:
        stem = name = re.sub(r"\W+", "_", entry.name, flags=re.ASCII)[:100]
        number = 1
        while name.lower() in taken:
            number += 1
            name = f"{stem}-{number}"
        taken.add(name.lower())
        entry.name = name
