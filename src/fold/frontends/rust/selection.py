"""Which functions can hold a finding. The engine is slower than `rustc`, so it gets only those.

Everything here looks at the text of a body and at the names that it calls, and parses nothing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Final, final

from fold.frontends.rust import flows
from fold.frontends.rust.crate import Crate, Definition
from fold.frontends.rust.types import NUMBERS, is_slice, pointee, referent
from fold.model.text import words

_UNCHECKED: Final = words(
    "get_unchecked get_unchecked_mut split_at_unchecked split_at_mut_unchecked add offset set_len",
    "from_raw_parts from_raw_parts_mut copy copy_nonoverlapping copy_to copy_from write_bytes",
    "copy_to_nonoverlapping copy_from_nonoverlapping from_utf8_unchecked from_u32_unchecked",
    "unwrap_unchecked new_unchecked read_unaligned assume_init uninitialized zeroed",
)
_MAKE_POINTERS: Final = words("as_ptr as_mut_ptr into_raw from_raw from_raw_parts read alloc")
_RELEASE: Final = words(
    "from_raw from_raw_parts dealloc drop_in_place drop push reserve",
    "extend_from_slice append push_str",
)
_BREAK_INVARIANTS: Final = words("set_len drop_in_place assume_init_drop")
_DIVIDE: Final = words("div_euclid rem_euclid div_ceil next_multiple_of wrapping_div wrapping_rem")
_SUBSCRIPTS: Final = words(
    "Index::index IndexMut::index_mut slice::split_at slice::split_at_mut Vec::remove",
    "Vec::swap_remove Vec::insert Vec::split_off",
)
_KNOW_LENGTH: Final = words(
    "len is_empty new with_capacity from_elem into_vec box_assume_init_into_vec_unsafe to_vec clear"
)
_ARRAY: Final = re.compile(r"but the index is \{\}\", const |<\[\w+; \w+\] as ")
_DIVISION: Final = re.compile(r" = (?:Div|Rem)\(.*, (?:move|copy|const 0_)")
_NUMBER_GIVEN: Final = re.compile(r"const (?:-?\d+_[iu]|.*::M(?:AX|IN)\b).*\) -> \[return")
# Without input, a sum or product needs the program's own numbers to overflow, and those of 64 bits
# are too far off. A difference needs no more than a test the wrong way round.
_NARROW_OVERFLOW: Final = re.compile(r"let mut _\d+: \([iu](?:8|16|32), bool\)|::M(?:AX|IN)\b")
_OWN_NUMBER: Final = re.compile(r"\n {8}_\d+ = (?:const (?:-?\d|.*::M(?:AX|IN))|.*Range)")
_TEST: Final = re.compile(r" = (?:Lt|Le|Gt|Ge|Eq)\(.*\n {8}switchInt|::(?:new|is_empty)\(")

# In characters of MIR, of which a line of source makes about a thousand.
_LARGEST_HELPER: Final = 15_000
_LARGEST_PLAIN: Final = 150_000
_FARTHEST_CALLER: Final = 3


def _uses(definition: Definition, methods: frozenset[str]) -> bool:
    return any(c.method in methods and c.key and not c.trait for c in definition.body.callees)


def takes_numbers(definition: Definition) -> bool:
    return any(
        kind in NUMBERS
        or kind.startswith("*")
        or is_slice(pointee(kind))
        or "Vec<" in kind
        or "Range" in kind
        for kind in definition.body.parameters
    )


def _divides(definition: Definition) -> bool:
    text = definition.body.text
    is_checked = "by zero" in text or "of zero" in text
    if any(
        c.key in ("Div::div", "Rem::rem") and referent(c.self_type) in NUMBERS
        for c in definition.body.callees
    ):
        return True
    return (is_checked and bool(_DIVISION.search(text))) or _uses(definition, _DIVIDE)


def _subscripts(definition: Definition) -> bool:
    text = definition.body.text
    return '"index out of bounds' in text or not _SUBSCRIPTS.isdisjoint(definition.called)


def _may_overrun(definition: Definition) -> bool:
    """Without input, only a length that the function knows or asks for can be passed."""
    if not _subscripts(definition):
        return False
    text = definition.body.text
    return bool(
        _uses(definition, _KNOW_LENGTH)
        or (_ARRAY.search(text) and (_OWN_NUMBER.search(text) or _TEST.search(text)))
    )


def _computes(definition: Definition) -> bool:
    return "which would overflow" in definition.body.text


def _may_overflow(definition: Definition) -> bool:
    text = definition.body.text
    if not _computes(definition):
        return False
    return bool(
        ("`{} - {}`" in text and (_TEST.search(text) or _OWN_NUMBER.search(text)))
        or (_NARROW_OVERFLOW.search(text) and _OWN_NUMBER.search(text))
    )


def is_unchecked(definition: Definition) -> bool:
    return definition.has_unsafe_code and _uses(definition, _UNCHECKED)


def _may_dangle(definition: Definition) -> bool:
    if not definition.has_unsafe_code:
        return False
    text = definition.body.text
    if _uses(definition, _RELEASE) or "&raw " in text:
        return True
    return _uses(definition, _MAKE_POINTERS) and (
        "        drop(" in text or "; " in definition.body.header or " = [" in text
    )


def _has_sink(definition: Definition) -> bool:
    declared = definition.crate.declared_sinks
    return any(flows.is_sink(c) or c.path in declared for c in definition.body.callees)


@final
class Selection:
    """`declared` names the user's own sources and entry points."""

    def __init__(self, crate: Crate, declared: frozenset[str]) -> None:
        self._crate = crate
        self._callers: dict[Definition, list[Definition]] = defaultdict(list)
        self.chosen: dict[Definition, None] = {}
        self.too_large: list[Definition] = []
        own = [definition for definition in crate.definitions if definition.file is not None]
        for definition in own:
            for callee in self._callees(definition):
                self._callers[callee].append(definition)
        for definition in own:
            self._consider(definition)
        sources = [
            definition
            for definition in own
            if (declared and definition.name in declared)
            or any(flows.source_of(c) or c.path in declared for c in definition.body.callees)
        ]
        self._follow_input(sources, own)
        self._add_callers(own)
        self.too_large = [found for found in self.too_large if found not in self.chosen]

    def _callees(self, definition: Definition) -> list[Definition]:
        crate = self._crate
        found = [crate.resolve(c) or crate.closure(c.self_type) for c in definition.body.callees]
        return [callee for callee in found if callee is not None]

    def _consider(self, definition: Definition) -> None:
        breaks_invariant = definition.takes_ownership and (
            definition.may_panic
            or definition.calls_unsafe_grower
            or _uses(definition, _BREAK_INVARIANTS)
        )
        if (
            breaks_invariant
            or (definition.has_unsafe_code and definition.is_public and takes_numbers(definition))
            or is_unchecked(definition)
            or _may_dangle(definition)
            or _divides(definition)
            or (self._crate.siblings and _has_sink(definition))
        ):
            self.chosen[definition] = None
        elif _may_overrun(definition) or _may_overflow(definition):
            if len(definition.body.text) > _LARGEST_PLAIN:
                self.too_large.append(definition)
            else:
                self.chosen[definition] = None

    def _above(self, functions: Iterable[Definition], depth: int) -> list[Definition]:
        """These functions and their callers."""
        found = dict.fromkeys(functions)
        for _ in range(depth):
            found |= {caller: None for callee in found for caller in self._callers[callee]}
        return list(found)

    def _follow_input(self, sources: list[Definition], own: list[Definition]) -> None:
        """Up to whoever receives the input, then down to whatever it may harm."""
        receivers = self._above(sources, _FARTHEST_CALLER)
        if not receivers and not self._crate.siblings:
            return
        harmed = [
            d for d in own if d in self.chosen or _has_sink(d) or _computes(d) or _subscripts(d)
        ]
        leading = set(self._above(harmed, _FARTHEST_CALLER))
        if self._crate.siblings:
            receivers += [d for d in self._above(filter(_has_sink, own), 2) if d.is_public]
        reached = dict.fromkeys(receivers)
        for _ in range(_FARTHEST_CALLER):
            reached |= {
                c: None for caller in reached for c in self._callees(caller) if c in leading
            }
        self.chosen |= reached

    def _add_callers(self, own: list[Definition]) -> None:
        """Those that may give a function the value which it cannot take."""
        unchecked = [d for d in self.chosen if is_unchecked(d) and not d.is_public]
        wanted = [d for d in self._above(unchecked, 2) if d.is_public and takes_numbers(d)]
        for callee in own:
            if callee in self.chosen and _may_dangle(callee):
                is_handle = "*" in callee.body.header or callee.owner[1] == "Clone"
                wanted += self._callers[callee] if is_handle else ()
            if self._callers[callee] and (
                _divides(callee) or _subscripts(callee) or _computes(callee) or is_unchecked(callee)
            ):
                is_small = len(callee.body.text) < _LARGEST_HELPER
                for caller in self._callers[callee] if is_small and takes_numbers(callee) else ():
                    text = caller.body.text
                    if len(text) < _LARGEST_HELPER * 2 and (
                        _NUMBER_GIVEN.search(text) or _OWN_NUMBER.search(text)
                    ):
                        wanted.append(caller)
        self.chosen |= dict.fromkeys(wanted)

    def is_needed(self, callee: Definition) -> bool:
        """A helper may hold the check, or make the value, that decides a chosen function."""
        return callee.file is not None and len(callee.body.text) < _LARGEST_HELPER
