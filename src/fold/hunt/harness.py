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
from fold.hunt.code import Code
from fold.hunt.consuming import Consumer
from fold.hunt.library import FUZZ_TARGET, Interface
from fold.hunt.lifecycles import Lifecycles
from fold.hunt.parameters import INPUTS, Use, uses_of
from fold.hunt.results import RELEASING
from fold.model.finding import CompileUnit

HELPERS: Final = "fuzz_input.h"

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
    numbers: tuple[int, ...]  # among the choices, where each starts that is a free number
    is_served: bool = False  # the library reads the data through the harness's own functions
    width: int = 0  # the most data that the project passes, if that is only the bytes of a number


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
        known = lifecycles.uses.get(entry.symbol)  # else `uses_of` raises the reason
        self._uses = known or uses_of(entry, lifecycles.records, lifecycles.habits)
        self._code = Code(interface.is_cxx, lifecycles.identifiers)
        self._calls = Calls(self._code, lifecycles, banned)
        self._consumer = Consumer(entry, self._code, self._calls, lifecycles)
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
            self._consumer.use_all(made.objects)
        code.choices = max(code.choices, least_choices)
        return self._finish()

    def _set_up(self) -> None:
        code, functions = self._code, self._lifecycles.set_ups(self._entry)
        if functions:
            code.add("static int ready;")
            with code.scope():
                code.open("if (!ready)")
                code.add("ready = 1;")
                for function in functions:
                    with code.attempt():
                        self._calls.call(function)
        for function in self._lifecycles.resets_before(self._entry):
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
        is_named = uses[self._main].purpose == "path"
        suffixes = self._lifecycles.suffixes(self._entry) if is_named else []
        return given | arguments.inputs(uses, sources, suffixes)

    def _finish(self) -> Harness:
        # In C++, a small header may only name the classes that a caller has to see whole.
        code, entry = self._code, self._entry
        first = self._interface.umbrellas[entry.symbol] if code.is_cxx else entry.header
        unit = self._interface.units[first]
        includes = []
        for header in dict.fromkeys([first, entry.header, *code.headers]):
            name, unit = _include(header, unit)
            includes.append(f'#include "{name}"')
        text, causes = fuzz_target(f"`{entry.name}`", includes, code)
        slot = self._calls.slot(self._entry, self._main)
        is_by_file = self._uses[self._main].purpose in ("path", "file", "descriptor", "istream")
        lengths = (at for at, use in enumerate(self._uses) if use.buffer == self._main)
        widths = (self._lifecycles.habits.width(self._calls.slot(entry, at)) for at in lengths)
        return Harness(
            text,
            unit,
            code.calls,
            code.choices,
            slot,
            is_by_file,
            self._consumer.work,
            causes,
            tuple(code.numbers),
            code.is_served,
            max(widths, default=0),
        )


def fuzz_target(subject: str, includes: list[str], code: Code) -> tuple[str, dict[int, str]]:
    """Its text, and the causes of its lines by their numbers. A program's has no includes."""
    linkage = 'extern "C" ' * code.is_cxx
    definitions = [
        *["static int fuzz_answer; /* of callbacks */"] * bool(code.answer),
        *code.definitions,
    ]
    head = [
        f"/* A fuzz target for {subject}, written by `fold hunt`.",
        "   You may edit it: later hunts build it as it stands. */",
        *["#define FUZZ_PROGRAM"] * (not includes),
        f'#include "{HELPERS}"',
        *includes,
        "",
        *definitions,
        *[""] * bool(definitions),
        f"{linkage}int {FUZZ_TARGET}(const uint8_t *data, size_t size) {{",
        f"{_INDENT}struct fuzz_input input;",
        f"{_INDENT}if (!fuzz_start(&input, data, size, {code.choices}))",
        f"{_INDENT * 2}return 0;",
        *[f"{_INDENT}fuzz_answer = {code.answer};"] * bool(code.answer),
        "",
    ]
    body = [_INDENT * (line.depth + 1) + line.text for line in code.lines]
    causes = {at: it.cause for at, it in enumerate(code.lines, len(head) + 1) if it.cause}
    return "\n".join([*head, *body, f"{_INDENT}return 0;", "}", ""]), causes


def _rank(use: Use) -> tuple[bool, bool, bool]:
    return (
        use.purpose != "source",
        use.purpose == "text",
        not vocabulary.says(use.member.name, vocabulary.RAW_DATA),
    )


def _include(header: str, unit: CompileUnit) -> tuple[str, CompileUnit]:
    """Its name as the project's users write it, and flags by which that is found."""
    folders = [it for it in search_folders(unit) if header.startswith(os.path.join(it, ""))]
    folder = max(folders, key=len, default=os.path.dirname(header))
    name = os.path.relpath(header, folder)
    if '"' in name or not name.isprintable():
        raise Unsupported("the path of its header cannot stand in an `#include`")
    return name, replace(unit, arguments=("-iquote", folder, *unit.arguments))
