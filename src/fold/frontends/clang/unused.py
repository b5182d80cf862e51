"""Functions that are private to their file, and that nothing in it uses.

Clang knows the uses that it compiled, in the library's templates too. The text shows the rest.
"""

from collections.abc import Iterator
from typing import Final

from fold.frontends.clang import kinds
from fold.frontends.clang.library import api, text_of
from fold.frontends.clang.nodes import Node, expansion_offset, file_position, node_of
from fold.frontends.clang.parsing import UNUSED_WARNINGS
from fold.frontends.clang.symbols import is_internal
from fold.frontends.clang.texts import Texts
from fold.ir.outline import Spot

_ENTRY_POINTS: Final = frozenset({"used", "constructor", "destructor"})
_REFERENCES: Final = (kinds.NAME, kinds.MEMBER)


def unused_functions(texts: Texts, main_file: str) -> list[Spot]:
    found = []
    for function in _warned_of(texts.parsed):
        spot = texts.spot(function, function.qualified_name())
        if spot.path != main_file or function.in_macro:
            continue  # another unit, or another use of the macro, may need it
        file = file_position(function.location)[0]
        own = range(expansion_offset(function.start), expansion_offset(function.end))
        if not any(
            offset not in own and _may_use(texts.parsed, file, offset, function)
            for offset in texts.mentions(function)
        ):
            found.append(spot)
    return found


def sealed_functions(texts: Texts, functions: list[Node], main_file: str) -> list[Spot]:
    """Those whose name stands nowhere but in their declarations and in code that was lowered."""
    found = []
    for function in functions:
        if function.kind != kinds.FUNCTION or not is_internal(function) or function.in_macro:
            continue
        spot, file = texts.spot(function, function.spelling), file_position(function.location)[0]
        known = {expansion_offset(it.location) for it in (function, function.canonical)}
        hidden = set(texts.mentions(function)) - known if spot.path == main_file else {-1}
        if hidden <= texts.lowered_names[file] and not function.attributes & _ENTRY_POINTS:
            found.append(spot)
    return found


def needs_library_bodies(parsed: int) -> bool:
    """Whether a function seems unused that a library template may find by its argument's class."""
    return any(
        child.kind == kinds.TYPE_REF
        for function in _warned_of(parsed)
        for parameter in function.arguments
        for child in parameter.walk()
    )


def _warned_of(parsed: int) -> Iterator[Node]:
    for number in range(api.getNumDiagnostics(parsed)):
        diagnostic = api.getDiagnostic(parsed, number)
        option = text_of(api.getDiagnosticOption(diagnostic, None))
        location = api.getDiagnosticLocation(diagnostic)
        api.disposeDiagnostic(diagnostic)
        node = node_of(api.getCursor(parsed, location)) if option in UNUSED_WARNINGS else None
        definition = node.definition if node and node.kind == kinds.FUNCTION else None
        if definition is not None and not definition.spelling.startswith("operator"):
            yield definition


def _may_use(parsed: int, file: int, offset: int, function: Node) -> bool:
    """Unless the name there is being declared, or is known to mean something else."""
    node = node_of(api.getCursor(parsed, api.getLocationForOffset(parsed, file, offset)))
    if node is None or node.spelling != function.spelling:
        return True
    if node.kind < kinds.TYPE_REF:
        return expansion_offset(node.location) != offset
    meant = node.referenced if node.kind in _REFERENCES else None
    return (
        meant is None
        or meant.kind >= kinds.TYPE_REF  # a set of overloads, in a template
        or meant.canonical.identity == function.canonical.identity
    )
