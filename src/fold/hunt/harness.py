"""Writes the fuzz target of one entry: its input, the call, and the use of what was parsed."""

import os
from collections.abc import Set
from typing import Final, NamedTuple, final

from msgspec.structs import replace

from fold.confirm.model import Unsupported
from fold.frontends.clang.includes import search_folders
from fold.frontends.clang.prototypes import Prototype
from fold.hunt import vocabulary
from fold.hunt.calls import Calls
from fold.hunt.code import Code, Line
from fold.hunt.library import FUZZ_TARGET, Interface
from fold.hunt.lifecycles import Lifecycles
from fold.hunt.parameters import INPUTS, Use, handle_of, uses_of
from fold.hunt.results import RELEASING, Object
from fold.model.finding import CompileUnit

HELPERS: Final = "fuzz_input.h"

_MOST_GETTERS: Final = (12, 6)  # of what the entry gives, and of what such a getter gives
_MOST_DRIVERS: Final = 4
_INDENT: Final = "    "


class Harness(NamedTuple):
    text: str
    unit: CompileUnit  # its flags; the path is left to whoever saves the text
    calls: list[str]  # the symbols of the functions that it calls
    choices: int  # bytes at the end of an input
    data_slot: str  # the parameter that gets the data
    is_by_file: bool
    work: list[str]  # the entry, and the calls that go through its input
    causes: dict[int, str]  # per line, the call to do without if the line is wrong


def write_harness(
    entry: Prototype, interface: Interface, lifecycles: Lifecycles, banned: Set[str]
) -> Harness:
    """Raises `Unsupported` if a caller's duties cannot be told."""
    whole = _Writer(entry, interface, lifecycles, frozenset()).write(0)
    if not any(it.removeprefix(RELEASING) in whole.calls for it in banned):
        return whole
    # The data has to end where it did, or the inputs that were kept would mean something else.
    return _Writer(entry, interface, lifecycles, banned).write(whole.choices)


@final
class _Writer:
    def __init__(
        self, entry: Prototype, interface: Interface, lifecycles: Lifecycles, banned: Set[str]
    ) -> None:
        self._entry = entry
        self._interface = interface
        self._lifecycles = lifecycles
        self._uses = uses_of(entry, lifecycles.records)
        self._code = Code(interface.is_cxx, lifecycles.identifiers)
        self._calls = Calls(self._code, lifecycles, banned)
        self._used: set[str] = set()
        self._work = [entry.symbol]  # the calls that go through the input
        self._inputs = [at for at, use in enumerate(self._uses) if use.purpose in INPUTS]
        if not self._inputs:
            raise Unsupported("it takes no buffer, string, stream or path")
        self._main = min(self._inputs, key=lambda at: _rank(self._uses[at]))

    def write(self, least_choices: int) -> Harness:
        code = self._code
        self._set_up()
        with code.scope():
            given = self._pass_inputs()
            if code.is_cxx:
                code.open("try", "} catch (...) {}")
            made = self._calls.call(self._entry, given=given, uses_result=True)
            if made.success:
                code.open(f"if ({made.success})")
            self._used.update(it.handle for it in made.objects)
            for found in made.objects:
                self._use(found, 0)
        code.choices = max(code.choices, least_choices)
        return self._finish()

    def _set_up(self) -> None:
        code, functions = self._code, self._lifecycles.set_ups()
        if functions:
            code.add("static int ready;")
            with code.scope():
                code.open("if (!ready)")
                code.add("ready = 1;")
                for function in functions:
                    with code.attempt():
                        self._calls.call(function)

    def _pass_inputs(self) -> dict[int, str]:
        """The main one gets the data, and any other a part of it."""
        arguments, uses = self._calls.arguments, self._uses
        given, sources = {}, {self._main: "input"}
        for at in (it for it in self._inputs if it != self._main):
            slot = self._calls.slot(self._entry, at)
            if arguments.is_setting(uses[at], slot):
                given[at] = arguments.setting(uses[at], slot)
            else:
                sources[at] = arguments.part(uses[at])
        for at, source in sorted(sources.items()):
            given[at] = arguments.input(uses[at], source)
        for at, use in enumerate(uses):
            if use.buffer in sources:
                size = f"{sources[use.buffer]}.size"
                is_end = use.purpose == "end"
                given[at] = (
                    f"{given[use.buffer]} + {size}" if is_end else arguments.length(use, size)
                )
        return given

    def _use(self, found: Object, depth: int) -> None:
        """Has the library work through the object's input, and then reads the object."""
        code, lifecycles = self._code, self._lifecycles
        with code.scope():
            if found.is_pointer and found.may_be_null:
                code.open(f"if ({found.name})")
            is_own = depth == 0 and not found.is_const
            if is_own:
                self._drive(found)
            getters = lifecycles.getters(found.handle, found.is_const)
            self._first_of(getters, found, depth, _MOST_GETTERS[depth])
            if is_own:
                for function in lifecycles.resets(found.handle)[:1]:
                    with code.attempt():
                        self._consume(function, found, depth, False)

    def _drive(self, found: Object) -> None:
        """The input chooses among the ways to work through it that the project's users take."""
        code, lifecycles = self._code, self._lifecycles
        drivers = [it for it in lifecycles.drivers(found.handle) if self._can_call(it, found)]
        ways = drivers[:1] + [it for it in drivers[1:] if it.symbol in lifecycles.habits.before]
        ways, start, work = ways[:_MOST_DRIVERS], len(code.calls), []
        if ways[1:]:
            code.choices += 1
            code.add(f"unsigned {(way := code.fresh('way'))} = fuzz_byte(&input) % {len(ways)};")
        for number, function in enumerate(ways):
            with code.scope():
                if ways[1:]:
                    code.open(f"if ({way} == {number})")
                self._first_of([function], found, 0, 1, is_driver=True)
            work += code.calls[start:]
            del code.calls[start:]  # each way has to take the first steps itself
        code.calls += work
        self._work += work

    def _can_call(self, function: Prototype, found: Object) -> bool:
        if function.symbol in self._code.calls or self._lifecycles.is_step_of(function, self._work):
            return False
        return self._code.can_write(lambda: self._calls.call(function, found))

    def _first_of(
        self,
        functions: list[Prototype],
        found: Object,
        depth: int,
        most: int,
        is_driver: bool = False,
    ) -> None:
        """Calls those that can be called. One that leads to another type does not count."""
        code = self._code
        for function in functions:
            may_lead_on = depth + 1 < len(_MOST_GETTERS) and self._is_new(
                handle_of(function.result)
            )
            may_lead_on &= not vocabulary.says(function.name, vocabulary.NEIGHBOUR)  # of a root
            is_done = function.symbol in code.calls or self._lifecycles.is_step_of(
                function, self._work
            )
            if (most > 0 or may_lead_on) and not is_done:
                with code.attempt():
                    for earlier in self._lifecycles.prerequisites(function):
                        if earlier.symbol not in code.calls:
                            with code.attempt():
                                self._consume(earlier, found, depth, False)
                    self._consume(function, found, depth, may_lead_on, is_driver)
                    most -= 1

    def _is_new(self, handle: str) -> bool:
        return handle not in self._used and bool(handle and self._lifecycles.getters(handle, False))

    def _consume(
        self,
        function: Prototype,
        found: Object,
        depth: int,
        leads_on: bool,
        is_driver: bool = False,
    ) -> None:
        code, start = self._code, len(self._code.lines)
        repeats = is_driver and self._lifecycles.is_repeatable(function)
        with code.scope():
            if code.is_cxx:
                code.open("try", "} catch (...) {}")
            if repeats:
                more = code.fresh("more")
                code.add(f"int {more} = FUZZ_TURNS;")
                code.open(f"while ({more}-- > 0)")
            made = self._calls.call(function, found, uses_result=leads_on or is_driver)
            if repeats:
                given = (it.name for it in made.objects if it.is_pointer)
                goes_on = made.success or next(given, "")
                code.add(f"if (!({goes_on})) {more} = 0;" if goes_on else f"{more} = 0;")
            for other in made.objects if depth + 1 < len(_MOST_GETTERS) else ():
                if self._is_new(other.handle) and (leads_on or not other.is_pointer):
                    self._used.add(other.handle)
                    if made.success:
                        code.open(f"if ({made.success})")
                    self._use(other, depth + 1)
        if code.is_cxx and len(code.lines) == start + 3:
            head, call, tail = code.lines[start:]
            code.lines[start:] = [Line(head.depth, f"try {{ {call.text} {tail.text}", call.cause)]

    def _finish(self) -> Harness:
        code, unit = self._code, self._interface.units[self._entry.header]
        includes = []
        for header in dict.fromkeys([self._entry.header, *code.headers]):
            name, unit = _include(header, unit)
            includes.append(f'#include "{name}"')
        linkage = 'extern "C" ' * code.is_cxx
        head = [
            f"/* A fuzz target for `{self._entry.name}`, written by `fold hunt`.",
            "   You may edit it: later hunts build it as it stands. */",
            f'#include "{HELPERS}"',
            *includes,
            "",
            *code.definitions,
            *[""] * bool(code.definitions),
            f"{linkage}int {FUZZ_TARGET}(const uint8_t *data, size_t size) {{",
            f"{_INDENT}struct fuzz_input input;",
            f"{_INDENT}if (!fuzz_start(&input, data, size, {code.choices}))",
            f"{_INDENT * 2}return 0;",
            "",
        ]
        body = [_INDENT * (line.depth + 1) + line.text for line in code.lines]
        causes = {at: it.cause for at, it in enumerate(code.lines, len(head) + 1) if it.cause}
        text = "\n".join([*head, *body, f"{_INDENT}return 0;", "}", ""])
        slot = self._calls.slot(self._entry, self._main)
        is_by_file = self._uses[self._main].purpose in ("path", "file", "descriptor", "istream")
        return Harness(text, unit, code.calls, code.choices, slot, is_by_file, self._work, causes)


def _rank(use: Use) -> tuple[bool, bool]:
    return use.purpose == "text", not vocabulary.says(use.member.name, vocabulary.RAW_DATA)


def _include(header: str, unit: CompileUnit) -> tuple[str, CompileUnit]:
    """Its name as the project's users write it, and flags by which that is found."""
    folders = [it for it in search_folders(unit) if header.startswith(os.path.join(it, ""))]
    folder = max(folders, key=len, default=os.path.dirname(header))
    name = os.path.relpath(header, folder)
    if '"' in name or not name.isprintable():
        raise Unsupported("the path of its header cannot stand in an `#include`")
    return name, replace(unit, arguments=("-iquote", folder, *unit.arguments))
