"""Per type of a library: what makes an object, and what releases it."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Final, final

from fold.confirm.model import Unsupported
from fold.frontends.clang.prototypes import Declared, Prototype, Type
from fold.hunt import vocabulary
from fold.hunt.habits import Habits
from fold.hunt.parameters import INPUTS, Use, handle_of, uses_of
from fold.hunt.vocabulary import ends_with, likeness, says, words_in
from fold.model.text import words

_MOST_SET_UPS: Final = 2


def is_off_limits(function: Prototype) -> bool:
    """Whether a careful caller would not hand it what a stranger has sent."""
    avoided = vocabulary.ACTS | vocabulary.TAKES_OVER | vocabulary.UNCHECKED
    is_hidden = function.short_name.startswith(("_", "operator")) or any(
        part in ("detail", "details", "internal", "impl") for part in function.name.split("::")
    )
    return function.is_deprecated or is_hidden or says(function.name, avoided)


@final
class Lifecycles:
    def __init__(
        self, declared: Declared, habits: Habits, reach: Callable[[str], dict[str, int]]
    ) -> None:
        """`reach` gives the functions that one leads to, each with its size."""
        self.records = declared.records
        self.defaults = {
            it: name for name, it in declared.constants.items() if says(name, vocabulary.DEFAULTS)
        }
        self.functions = {it.symbol: it for it in declared.functions}
        self.habits = habits
        self.uses: dict[str, list[Use]] = {}
        self.reach = reach
        self._taking: dict[str, list[Prototype]] = defaultdict(list)
        self._giving: dict[str, list[Prototype]] = defaultdict(list)
        for function in declared.functions:
            self._giving[handle_of(function.result)].append(function)
            with contextlib.suppress(Unsupported):
                self.uses[function.symbol] = uses_of(function, declared.records, habits)
        for function in (it for it in declared.functions if it.symbol in self.uses):
            if function.role == "constructor":
                self._find_path(function)
            self._index(function, self.uses[function.symbol])

    def _find_path(self, constructor: Prototype) -> None:
        """An object may only keep a file's name, for a method to open."""
        uses = self.uses[constructor.symbol]
        if (
            uses
            and uses[0].purpose in ("text", "container")
            and says(uses[0].member.name, words("name"))
        ):
            methods = (it for it in self.functions.values() if it.owner == constructor.owner)
            readers = (it for it in methods if it.symbol in self.uses and not self.takes_input(it))
            reached = {
                one
                for it in readers
                if says(it.name, vocabulary.DRIVES)
                for one in self.reach(it.symbol)
            }
            if any(map(self.habits.flows.opens_files, reached)):
                uses[0] = uses[0]._replace(purpose="path")

    @cached_property
    def identifiers(self) -> set[str]:
        """Those of its functions and types, which no variable may hide."""
        spellings = [
            spelling
            for it in self.functions.values()
            for spelling in (it.name, it.result.spelling, *(p.type.spelling for p in it.parameters))
        ]
        return set(re.findall(r"(?<![\w:])(?<!struct )(?<!enum )\w+", " ".join(spellings)))

    def _index(self, function: Prototype, uses: list[Use]) -> None:
        if not self.needs_no_input(function):
            return
        objects = [use.member.type for use in uses if use.purpose == "object"]
        outputs = [use.member.type.inner for use in uses if use.purpose == "output"]
        if function.role == "constructor" and function.owner:
            self._giving[function.owner.name].append(function)
        elif subject := function.owner or next(iter(objects + outputs[:1]), None):
            self._taking[handle_of(subject)].append(function)
        for output in outputs:
            self._giving[handle_of(output)].append(function)

    def needs_no_input(self, function: Prototype) -> bool:
        uses = self.uses.get(function.symbol)
        return (
            uses is not None
            and not is_off_limits(function)
            and not says(function.name, vocabulary.RUNS)
            and all(
                use.purpose not in INPUTS or self._is_settled(function, at)
                for at, use in enumerate(uses)
            )
        )

    def _is_settled(self, function: Prototype, index: int) -> bool:
        """Whether it is a constructor's setting, such as an encoding, and a value is known."""
        slot = self.habits.slot(function.symbol, index, len(function.parameters))
        is_known = slot in self.habits.nulls or bool(self.habits.texts.get(slot))
        is_maker = says(function.name, vocabulary.CREATES) and function.result.kind == "pointer"
        return is_maker and is_known and self.uses[function.symbol][index].purpose == "text"

    def may_be_null(self, function: Prototype, index: int) -> bool:
        slot = self.habits.slot(function.symbol, index, len(function.parameters))
        return function.parameters[index].type.kind == "pointer" and slot in self.habits.nulls

    def _usual_first(self, functions: Iterable[Prototype]) -> list[Prototype]:
        return sorted(
            functions, key=lambda it: (len(self.uses[it.symbol]), -self.habits.calls[it.symbol])
        )

    def set_ups(self, entry: Prototype) -> list[Prototype]:
        """What a program calls once, before anything else of the library."""
        found = [
            it
            for it in self.functions.values()
            if it.role == "function" and not it.parameters and self.needs_no_input(it)
            if ends_with(it.name, vocabulary.INITIALIZES) and it.result.kind != "pointer"
            if it.result.kind != "record"
            if it.header == entry.header or words_in(it.name)[0] in words_in(entry.name)
        ]
        return self._usual_first(found)[:_MOST_SET_UPS]

    def resets_before(self, entry: Prototype) -> list[Prototype]:
        """What its callers call first each time, to clear the library's own variables."""
        earlier = filter(None, map(self.functions.get, self.habits.preludes.get(entry.symbol, ())))
        return [it for it in earlier if says(it.name, vocabulary.RESETS) and it.symbol in self.uses]

    def is_handed_out(self, handle: str) -> bool:
        """Whether callers get it from the library, and so do not fill one in themselves."""
        is_opaque = self.holds_pointers(handle)
        return any(
            it.result.kind == "pointer" or (is_opaque and it.result.name == handle)
            for it in self._giving[handle]
        )

    def makers(self, handle: str, user: Prototype) -> list[Prototype]:
        """What gives a new object without input. Those first that the project takes for `user`."""
        found = self._usual_first(
            it
            for it in self._giving[handle]
            if self.needs_no_input(it) and it.role != "method"
            if it.role == "constructor" or self._is_maker(it)
            if all(
                handle_of(use.member.type) != handle or self.may_be_null(it, at)
                for at, use in enumerate(self.uses[it.symbol])
            )
        )
        return sorted(found, key=lambda it: -self.habits.makers[user.symbol][it.symbol])

    def _is_maker(self, function: Prototype) -> bool:
        """One that is named for its kind alone shows by the release of what it gives."""
        is_released = bool(self.habits.releases.get(self.habits.slot(function.symbol, None)))
        is_named = says(function.name, vocabulary.MAKES | vocabulary.DEFAULTS)
        return is_named or (is_released and not function.parameters)

    def is_plain(self, handle: str) -> bool:
        """Whether it is a struct that a caller can declare and fill in."""
        record = self.records.get(handle)
        if record is None or not record.is_class:
            return record is not None
        # With no constructor, its bare pointers are left to functions, as in C.
        is_bare = record.can_be_local and not record.declares_constructors
        return is_bare and self.holds_pointers(handle)

    def holds_pointers(self, handle: str) -> bool:
        fields = self.records[handle].fields if handle in self.records else ()
        types = (it.type.inner if it.type.kind == "array" else it.type for it in fields)
        return any(it.kind == "pointer" or self.holds_pointers(it.name) for it in types)

    def needs_start(self, handle: str) -> bool:
        """Whether it has an `init`, be that one which takes input."""
        return any(
            says(it.name, vocabulary.INITIALIZES) and handle_of(parameter.type) == handle
            for it in self.functions.values()
            for parameter in it.parameters
        )

    def initializers(self, handle: str) -> list[Prototype]:
        return self._usual_first(
            it
            for it in self._taking[handle]
            if it.role == "function" and says(it.name, vocabulary.INITIALIZES | vocabulary.DEFAULTS)
            if not says(it.name, vocabulary.FAILURE)
        )

    def starters(self, entry: Prototype, handle: str) -> list[Prototype]:
        """The `init` functions with input, one of which has to see an object before the entry."""
        if says(entry.name, vocabulary.INITIALIZES) or not says(entry.name, vocabulary.DRIVES):
            return []
        usual = self.habits.before.get(entry.symbol, ())
        return [
            it
            for it in self.functions.values()
            if it.parameters and handle_of(it.parameters[0].type) == handle
            if says(it.name, vocabulary.INITIALIZES) and it.symbol not in self.reach(entry.symbol)
            if it.symbol in usual or ends_with(it.name, vocabulary.INITIALIZES)
            if it.symbol in self.uses and self.takes_input(it)
        ]

    def concrete(self, handle: str) -> list[str]:
        """For an abstract class, those that derive from it and can be made."""
        is_abstract = handle in self.records and not self.records[handle].can_be_local
        return [
            name
            for name, it in self.records.items()
            if is_abstract and it.can_be_local and self.is_a(name, handle)
        ]

    def suffixes(self, function: Prototype) -> list[str]:
        return self.habits.suffixes(self.reach(function.symbol))

    def is_of_a_part(self, releaser: Prototype, handle: str, maker: Prototype) -> bool:
        """Whether its name speaks of more than the object, as in `archive_close_entry`."""
        return vocabulary.words_beyond(releaser.name, handle, maker.name) > 0

    def releaser(self, handle: str, maker: Prototype, is_local: bool = False) -> Prototype | None:
        """Of those that take the object alone, the one that is named most like its maker."""
        found = [
            it
            for it in self._taking[handle]
            if it.role == "function" and says(it.name, vocabulary.FINALIZES)
            if all(use.purpose == "output" for use in self.uses[it.symbol][1:])
            if not says(it.name, words("at"))  # as in `at_end`
            if not (is_local and self.habits.frees_argument(it.symbol))
            if not says(it.name, vocabulary.READS | vocabulary.CHANGES | vocabulary.INITIALIZES)
        ]
        return max(
            found,
            key=lambda it: (
                not self.is_of_a_part(it, handle, maker),
                self.habits.frees_argument(it.symbol),
                is_local or says(it.name, vocabulary.DESTROYS),
                likeness(it.name, maker.name),
                self.habits.calls[it.symbol],
            ),
            default=None,
        )

    def _with_bases(self, handle: str) -> list[str]:
        found = [handle]
        for name in found:
            found += self.records[name].bases if name in self.records else ()
        return found

    def is_a(self, handle: str, wanted: str) -> bool:
        return wanted in self._with_bases(handle)

    def on(self, handle: str, is_const: bool) -> list[Prototype]:
        """The functions that can be called on the object, those that reach most first."""
        found = [it for name in self._with_bases(handle) for it in self._taking[name]]
        usable = [it for it in found if self.only_reads(it) or not is_const]
        return sorted(usable, key=lambda it: -sum(self.reach(it.symbol).values()))

    def only_reads(self, function: Prototype) -> bool:
        if function.owner is not None:
            return function.is_const
        subject = self.subject(function)
        return subject is not None and (subject.inner.is_const or subject.kind == "record")

    def subject(self, function: Prototype) -> Type | None:
        uses = self.uses[function.symbol]
        return next((use.member.type for use in uses if use.purpose == "object"), None)

    def takes_input(self, function: Prototype) -> bool:
        return any(use.purpose in INPUTS for use in self.uses[function.symbol])

    def converts_to_bool(self, handle: str) -> bool:
        return any(
            it.owner and it.owner.name == handle and it.short_name == "operator bool"
            for it in self.functions.values()
        )
