"""Which functions can hold a finding. The engine is slower than `rustc`, so it gets only those."""

import re
from typing import Final

from fold.frontends.rust import flows
from fold.frontends.rust.crate import Crate, Definition
from fold.frontends.rust.types import NUMBERS, is_slice, pointee


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_UNCHECKED: Final = _words(
    "get_unchecked get_unchecked_mut split_at_unchecked split_at_mut_unchecked add offset set_len "
    "from_raw_parts from_raw_parts_mut copy copy_nonoverlapping copy_to copy_from write_bytes "
    "copy_to_nonoverlapping copy_from_nonoverlapping from_utf8_unchecked from_u32_unchecked "
    "unwrap_unchecked new_unchecked read_unaligned"
)
_MAKE_POINTERS: Final = _words("as_ptr as_mut_ptr into_raw from_raw from_raw_parts read alloc")
_RELEASE: Final = _words("from_raw dealloc drop_in_place drop push reserve")
_DROP: Final = re.compile(r"\n {8}drop\(")
_DIVISION: Final = re.compile(r" = (?:Div|Rem)\(.*, (?:move|copy|const 0_)")
_ZERO_ARGUMENT: Final = re.compile(r"const 0_[iu]")
_FLAGGED_CALLS: Final = _words(
    "div_euclid rem_euclid div_ceil next_multiple_of wrapping_div wrapping_rem"
)
_SUBSCRIPTS: Final = _words(
    "Index::index IndexMut::index_mut slice::split_at Vec::remove Vec::swap_remove"
)
_LARGEST_SMALL: Final = 12_000  # characters of MIR
_LARGEST_CALLEE: Final = 60_000


def _uses(definition: Definition, methods: frozenset[str]) -> bool:
    return any(c.method in methods and c.key and not c.trait for c in definition.body.callees)


def _has_unchecked(definition: Definition) -> bool:
    return definition.has_unsafe_code and _uses(definition, _UNCHECKED)


def _has_chosen_arguments(definition: Definition) -> bool:
    kinds = definition.body.parameters
    return any(
        k in NUMBERS or k[0] == "*" or is_slice(pointee(k)) or "Vec<" in k or "Range" in k
        for k in kinds
    )


def _has_subscript(definition: Definition) -> bool:
    return '"index out of bounds' in definition.body.text or not _SUBSCRIPTS.isdisjoint(
        definition.called
    )


def _divides(definition: Definition) -> bool:
    text = definition.body.text
    return (("by zero" in text or "of zero" in text) and bool(_DIVISION.search(text))) or _uses(
        definition, _FLAGGED_CALLS
    )


def _has_input(definition: Definition, declared: frozenset[str]) -> bool:
    callees = definition.body.callees
    return definition.name in declared or any(
        flows.source_of(c) or c.path in declared for c in callees
    )


def _may_dangle(definition: Definition) -> bool:
    if not definition.has_unsafe_code:
        return False
    text = definition.body.text
    return _uses(definition, _RELEASE) or (
        (_uses(definition, _MAKE_POINTERS) or "&raw " in text)
        and (bool(_DROP.search(text)) or "&raw " in text)
    )


def _reason(definition: Definition, declared: frozenset[str]) -> str:
    if _has_input(definition, declared):
        return "input"
    if definition.takes_ownership and (
        definition.may_panic or _uses(definition, _words("set_len drop_in_place"))
    ):
        return "ownership"
    if definition.is_public and definition.has_unsafe_code and _has_chosen_arguments(definition):
        return "arguments"
    if _has_unchecked(definition):
        return "unchecked"
    if _may_dangle(definition):
        return "lifetime"
    if _divides(definition):
        return "division"
    if _has_subscript(definition):
        return "subscript"
    if "which would overflow" in definition.body.text:
        return "overflow"
    return ""


def select(crate: Crate, declared: frozenset[str]) -> dict[Definition, str]:
    """Each with the reason. `declared` are the user's sources and entry points."""
    own = [definition for definition in crate.definitions if definition.file is not None]
    return {d: reason for d in own if (reason := _reason(d, declared))}


def is_needed(callee: Definition, caller: Definition, chosen: dict[Definition, str]) -> bool:
    return callee.file is not None and len(callee.body.text) < _LARGEST_SMALL
