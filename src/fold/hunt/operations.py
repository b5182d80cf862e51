"""What can be done with an object that exists: set its options, work through it, and read it."""

from collections.abc import Iterable
from typing import Final, final

from fold.frontends.clang.prototypes import Prototype
from fold.hunt import vocabulary
from fold.hunt.lifecycles import Lifecycles, is_off_limits
from fold.hunt.parameters import Use, handle_of
from fold.hunt.vocabulary import ends_with, says, words_in
from fold.model.text import words

_NO_READER: Final = (
    vocabulary.CHANGES
    | vocabulary.MAKES
    | vocabulary.FINALIZES
    | vocabulary.RESETS
    | vocabulary.INITIALIZES
)
# A stand-in for one of these would take the input, or the memory, away.
_SERVICES: Final = words(
    "read reader write writer open close seek tell io input alloc allocator malloc free memory",
    "lock unlock compare cmp hash progress update",
)
_COUNTS: Final = words("count num number n")
_SIZES: Final = words("size length len")
_OF_ELEMENTS: Final = words("get at item element entry value nth index by of")


@final
class Operations:
    def __init__(self, lifecycles: Lifecycles) -> None:
        self._lifecycles = lifecycles

    def setters(self, handle: str) -> list[Prototype]:
        """Those that take only a callback, or only an option. The usual ones come first."""

        def is_simple(use: Use) -> bool:
            is_option = use.member.type.kind in ("bool", "enum") or says(
                use.member.name, vocabulary.FLAGS
            )
            return use.purpose in ("callback", "null") or (use.purpose == "number" and is_option)

        found = [
            it
            for it in self._lifecycles.on(handle, is_const=False)
            if says(it.name, words("set")) and not _SERVICES & set(words_in(it.name)[1:])
            if (values := self._lifecycles.uses[it.symbol][it.owner is None :])
            and all(map(is_simple, values))
            if values[0].purpose != "null"
        ]
        return sorted(found, key=lambda it: -self._lifecycles.habits.calls[it.symbol])

    def counter(self, getter: Prototype, handle: str) -> Prototype | None:
        """What says how many indexes there are, as `page_count` does for `get_page`."""
        numbers = [
            it.member.type for it in self._lifecycles.uses[getter.symbol] if it.purpose == "number"
        ]
        if [it.kind for it in numbers] != ["integer"]:
            return None
        wanted, given = _stems(getter.name), _stems(handle) | _OF_ELEMENTS

        def fits(function: Prototype) -> bool:
            stems = _stems(function.name)
            things = stems - _COUNTS - _SIZES - _OF_ELEMENTS
            is_named = bool(stems & _COUNTS and things - given - {words_in(getter.name)[0]})
            is_whole = bool(stems & (_COUNTS | _SIZES)) and wanted <= things | _OF_ELEMENTS
            return things <= wanted and (is_named or is_whole)

        found = [
            it
            for it in self._lifecycles.on(handle, is_const=False)
            if it.result.kind == "integer" and len(it.parameters) == (it.owner is None) and fits(it)
        ]
        return max(found, key=lambda it: len(_stems(it.name)), default=None)

    def receivers(self, handle: str) -> list[Prototype]:
        """They would wait for the world, unless the harness's own functions supply the data."""
        return [
            it
            for it in self._lifecycles.functions.values()
            if it.symbol in self._lifecycles.uses and says(it.name, words("recv receive"))
            if not (
                is_off_limits(it)
                or self._lifecycles.takes_input(it)
                or says(it.name, vocabulary.CHANGES)
            )
            if (subject := it.owner or self._lifecycles.subject(it))
            and handle_of(subject) == handle
        ]

    def drivers(self, handle: str) -> list[Prototype]:
        """What works through the input that an object has been given."""
        return [
            it
            for it in self._lifecycles.on(handle, is_const=False)
            if says(it.name, vocabulary.DRIVES | vocabulary.FINISHES) or self._fills_room(it)
            if not says(it.name, _NO_READER | vocabulary.WRITES | vocabulary.PRODUCES)
            if not self._lifecycles.only_reads(it) and not says(it.name, vocabulary.NEIGHBOUR)
        ]

    def _fills_room(self, function: Prototype) -> bool:
        """Such as `play` or `render`, which give the next samples."""
        return self.is_repeatable(function) and function.symbol in self._lifecycles.habits.calls

    def is_repeatable(self, function: Prototype) -> bool:
        """Whether each call gives a further piece, so that callers make it in a loop."""
        purposes = {use.purpose for use in self._lifecycles.uses[function.symbol]}
        is_read = "room" in purposes and says(function.name, words("read"))
        is_step = says(function.name, words("next")) and function.result.kind != "void"
        is_usual = function.symbol in self._lifecycles.habits.repeated and says(
            function.name, vocabulary.DRIVES
        )
        return is_read or is_step or is_usual or "count" in purposes

    def gives_count(self, function: Prototype) -> bool:
        """Whether its result tells how much of the room it has filled, as no parameter does."""
        uses = self._lifecycles.uses[function.symbol]
        has_room = any(use.purpose in ("room", "count") for use in uses)
        is_told = any(
            use.purpose in ("output", "length") and use.member.type.kind == "pointer"
            for use in uses
        )
        return has_room and not is_told and not self._lifecycles.takes_input(function)

    def getters(self, handle: str, is_const: bool) -> list[Prototype]:
        return [
            it
            for it in self._lifecycles.on(handle, is_const)
            if self._lifecycles.only_reads(it)
            or says(it.name, vocabulary.READS)
            or self.derives(it, handle)
            if not says(it.name, _NO_READER) or self.derives(it, handle)
            if (it.owner or self._lifecycles.subject(it)) and not self._writes_to_itself(it)
            if self._lifecycles.only_reads(it) or not says(it.name, vocabulary.DRIVES)
        ]

    def _writes_to_itself(self, function: Prototype) -> bool:
        """Such as `writer.write_point(point)`, which needs an output that has been opened."""
        objects = [use for use in self._lifecycles.uses[function.symbol] if use.purpose == "object"]
        has_other = len(objects) > (function.owner is None)
        return (
            has_other
            and says(function.name, words("write emit"))
            and not self._lifecycles.only_reads(function)
        )

    def derives(self, function: Prototype, handle: str) -> bool:
        """Whether it makes an object of another type for this one, as a page or an iterator."""
        given = self.handles_given(function)
        is_maker = says(function.name, vocabulary.MAKES) and not says(
            function.name, vocabulary.CHANGES
        )
        is_safe = self._lifecycles.only_reads(function) or not says(
            function.name, vocabulary.CREATES
        )
        return is_maker and is_safe and bool(given) and handle not in given

    def handles_given(self, function: Prototype) -> list[str]:
        outputs = (
            it.member.type.inner
            for it in self._lifecycles.uses[function.symbol]
            if it.purpose == "output"
        )
        return list(filter(None, map(handle_of, (function.result, *outputs))))

    def is_step_of(self, function: Prototype, calls: Iterable[str]) -> bool:
        """Whether it may change the object, and one of the calls has already run it."""
        return not self._lifecycles.only_reads(function) and any(
            function.symbol in self._lifecycles.reach(it) for it in calls
        )

    def resets(self, handle: str) -> list[Prototype]:
        return [
            it
            for it in self._lifecycles.on(handle, is_const=False)
            if ends_with(it.name, vocabulary.RESETS)
            if len(self._lifecycles.uses[it.symbol]) == (it.owner is None)
        ]

    def prerequisites(self, function: Prototype) -> list[Prototype]:
        """What the project's tests and examples always call on the object first."""
        earlier = filter(
            None,
            map(
                self._lifecycles.functions.get,
                self._lifecycles.habits.before.get(function.symbol, ()),
            ),
        )
        return [
            it
            for it in earlier
            if self._lifecycles.needs_no_input(it)
            if not says(it.name, vocabulary.INITIALIZES | vocabulary.FINALIZES | vocabulary.RESETS)
            if not says(it.name, vocabulary.CHANGES | vocabulary.PRODUCES)
            if says(it.name, vocabulary.PREPARES)
        ]


def _stems(name: str) -> set[str]:
    return {it.removesuffix("s") for it in words_in(name)}
