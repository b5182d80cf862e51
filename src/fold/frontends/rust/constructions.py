"""Pairs a method with a constructor of its type, so that private fields get real values.

Alone, a field may hold whatever an invariant lets it. Right after a safe public constructor it
holds what any caller can bring about, within the constructor's own checks.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from fold.frontends.rust.crate import Crate, Definition
from fold.frontends.rust.selection import is_unchecked, takes_numbers
from fold.frontends.rust.types import head, parse_type, referent

_LARGEST: Final = 30_000  # characters of MIR
_MOST_CONSTRUCTORS: Final = 2
_MOST_METHODS: Final = 12


def made_by(definition: Definition) -> str:
    result = definition.body.types.get(0, "")
    return parse_type(result).first if head(result) in ("Option", "Result") else result


def constructions(crate: Crate) -> Iterator[tuple[Definition, Definition]]:
    """Each constructor, with a method that has an unchecked operation."""
    small = [it for it in crate.definitions if len(it.body.text) < _LARGEST and it.is_public]
    methods: dict[str, list[Definition]] = defaultdict(list)
    for it in small:
        if it.body.names.get(1) == "self" and is_unchecked(it):
            methods[head(referent(it.body.parameters[0]))].append(it)
    constructors: dict[str, list[Definition]] = defaultdict(list)
    for it in filter(takes_numbers, small if methods else ()):
        kind = head(made_by(it))
        is_new = all(head(referent(given)) != kind for given in it.body.parameters)
        if kind in methods and is_new and crate.fields(kind):
            constructors[kind].append(it)
    for kind, found in constructors.items():
        for constructor in found[:_MOST_CONSTRUCTORS]:
            yield from ((constructor, it) for it in methods[kind][:_MOST_METHODS])
